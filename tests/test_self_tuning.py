"""What training works out from the game itself: when to learn, how to explore, how far to look, and when to stop."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from conftest import IN_PROCESS, small_config, train_small
from games import Game, TwoRoutes, box

import duplex_sdk
from duplex_sdk.algorithms.common.curve import LearningCurve
from duplex_sdk.algorithms.common.game_stats import GameStats
from duplex_sdk.algorithms.duplex.aims import ways_to_room
from duplex_sdk.algorithms.duplex.constraints import CastStats, SoftBound
from duplex_sdk.algorithms.duplex.horizon import Horizon
from duplex_sdk.algorithms.duplex.pacing import Pacer
from duplex_sdk.algorithms.duplex.settings import DuplexSettings
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.world import TRAINING_SEEDS
from duplex_sdk.storage.arrays import unpack
from duplex_sdk.storage.folder import RunFolder

TINY = ["algorithm.width=32", "algorithm.batch_size=64", "algorithm.replay_size=50000", "cast.calibrate=false"]


def train(game, run, *overrides, **settings):
    """With the defaults for all that follows the game."""
    config = {"env": {"id": game, **IN_PROCESS}}
    return duplex_sdk.train(config, run, overrides=[*TINY, *overrides], **{"quiet": True} | settings)


def saved(run, name):
    return RunFolder(run).checkpoints.load()[f"learner.{name}"]


def episode_of(score, length, terminated=False, last_reward=0.0):
    return Episode(0, 0, score, length, np.empty(0), np.empty(0), terminated, last_reward=last_reward)


def curve_of(returns, noise=0.0, random_length=10, **ending):
    """`returns` gives the mean return at each step, of 100,000."""
    random = np.random.default_rng(0)
    curve = LearningCurve()
    curve.set_baseline([episode_of(score, random_length) for score in noise * random.standard_normal(32)])
    for steps in range(100, 100_000, 100):
        score = returns(steps) + noise * random.standard_normal()
        curve.add(steps, episode_of(score, 25, **ending))
    return curve


@pytest.mark.parametrize("noise", [0, 10])
@pytest.mark.parametrize(
    ("returns", "trend", "is_still_rising"),
    [
        (lambda steps: 0, "flat", False),
        (lambda steps: min(steps / 200, 100), "level", False),
        (lambda steps: steps / 1000, "rising", True),
        (lambda steps: 100 if 20_000 < steps < 50_000 else 50, "level", False),
    ],
)
def test_a_curve_is_read_through_noise(returns, trend, is_still_rising, noise):
    curve = curve_of(returns, noise)
    assert (curve.trend(100_000), curve.is_still_rising(100_000)) == (trend, is_still_rising)


@pytest.mark.parametrize(
    ("change", "trend"),
    [
        ({}, "rising"),
        ({"last_reward": 90}, "level"),
        ({"terminated": False}, "level"),
        ({"random_length": 99}, "level"),
    ],
)
def test_a_lead_that_keeps_dying_is_not_yet_taken_to_be_level(change, trend):
    curve = curve_of(lambda steps: 100, **{"terminated": True, "last_reward": 4} | change)
    assert (curve.trend(100_000), curve.trend(200_000)) == (trend, "level")


def test_luck_is_seldom_taken_for_learning():
    fooled = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        curve = LearningCurve()
        curve.set_baseline([episode_of(score, 25) for score in random.standard_normal(32)])
        trends = set()
        for steps in range(256, 30_000, 256):
            curve.add(steps, episode_of(random.standard_normal(), 25))
            trends.add(curve.trend(steps))
        fooled += trends != {"flat"}
    assert fooled <= 1


def test_a_scene_has_only_as_many_seats_as_agents(run):
    train(partial(gym.make_vec, "CartPole-v1", 3), run, "cast.size=1", "budget.steps=100")
    assert saved(run, "curve.seats") == 3


class Orchard(Game):
    """Picking fruit pays at once. If it `withers`, each pick also costs a little in every later step."""

    observation_space = box(-np.inf, np.inf, 2)

    def __init__(self, withers):
        super().__init__(100)
        self.withers = withers

    def reset(self, **options):
        self.health = 1.0
        return super().reset(**options)

    def earn(self, action):
        picked = float(action[0] + 1) / 2
        if self.withers:
            self.health = max(self.health - 0.06 * picked**4, 0)
        return picked * self.health + 0.2 * self.np_random.normal()

    def observe(self):
        return np.array([self.health, self.np_random.normal()], np.float32)


@pytest.mark.parametrize("withers", [True, False])
def test_the_horizon_grows_only_where_play_spends_its_future(run, withers, monkeypatch):
    monkeypatch.setitem(vars(TUNING), "first_horizons", (3, 3))
    train(partial(Orchard, withers), run, "cast.size=1", "budget.steps=6000", "env.copies=4")
    assert (saved(run, "hyper.discounts")[0] > 0.7) == withers


@pytest.mark.parametrize(("spell", "grows"), [(16, False), (64, True)])
def test_a_beginners_passing_spell_of_late_mishaps_leaves_the_horizon_alone(spell, grows):
    game = GameStats(open_world(small_config(Game)).layout)
    game.add_random_play([episode_of(0, 1000)], 1000)
    horizon = Horizon(DuplexSettings(), game, seats=16)
    horizon.openings[:] = 100  # 1 a step until the first horizon
    for episode_return in [100] * spell + [150] * 64:
        horizon.note_pace(0, 150, episode_return)
    assert horizon.discount == pytest.approx(0.999 if grows else 0.99)


@pytest.mark.parametrize(("length", "is_cut"), [(1000, True), (250, False)])
def test_the_first_episodes_of_a_long_game_begin_again(run, length, is_cut):
    class Noisy(Game):
        def earn(self, action):
            return float(action[0])

    train(partial(Noisy, length), run, "cast.size=1", "budget.steps=2000", "env.copies=1")
    (chunk, *others) = sorted((run / "replay").iterdir())
    starts = np.flatnonzero(np.concatenate([unpack(each).arrays["previous"] for each in (chunk, *others)]) < 0)
    assert (np.diff(starts)[0] < 200) == is_cut
    assert np.diff(starts).max() == length + 1


def test_the_opening_ends_even_if_no_episode_lasts_long_enough_to_be_cut(run):
    class Shrinking(Game):
        def reset(self, seed, **options):
            self.length = 5 if seed >= TRAINING_SEEDS else 400
            return super().reset(seed=seed)

        def earn(self, action):
            return float(action[0])

    train(Shrinking, run, "cast.size=1", "budget.steps=2000")
    assert saved(run, "game.weighted_length") == 400
    assert saved(run, "sampler.ratings") > 0


@pytest.mark.parametrize(
    ("settings", "idle_share", "least", "most"),
    [({}, 0, 0.25, 0.25), ({}, 0.9, 2, 2.25), ({"steps_per_update": 8}, 0.9, 0.125, 0.125)],
)
def test_time_spent_waiting_for_the_game_goes_to_learning(settings, idle_share, least, most):
    pacer = Pacer(DuplexSettings(warmup_steps=1, **settings))
    for steps in range(16, 3200, 16):
        owed = pacer.owed.item()
        pacer.earn(steps, 0.5, idle_share)
    assert least <= (pacer.owed - owed) / 16 <= most


def test_a_twin_at_a_traits_limit_is_sent_where_good_episodes_have_been():
    places = np.array([[0.0, 0], [0, 0], [3, 0]])
    headings = np.array([[0.0, 0], [-1, 0], [1, 0]])
    reached = np.array([[0.0, 0], [3.2, 0], [0, 1], [0, -5]])
    ways = ways_to_room(places, headings, reached, worth=np.array([1, 1, 1, 0.01]))
    assert ways.tolist() == [[0, 0], [0, 1], [3.2, 0]]


def test_a_push_grows_only_while_there_is_room_above_the_floor():
    bound = SoftBound(small_config(Game), (1, 2))
    qualities = np.array([[0.99, 0.82]])
    cast = CastStats(
        values=qualities,
        best=np.ones((1, 1)),
        qualities=qualities,
        pace=np.ones((1, 1)),
        gaps=np.zeros((1, 2, 1)),
        elapsed=0.02,
        ramp=1,
        rated=np.ones((1, 1), bool),
        strictness=np.zeros((1, 1)),
    )
    for _ in range(30):
        bound.weigh(cast)
    assert bound.boost.tolist() == [[TUNING.most_boost, 1]]


@pytest.mark.parametrize("algorithm", ["duplex", "adap"])
def test_a_run_without_a_budget_ends_by_itself_and_stays_finished(run, capsys, algorithm):
    own = ["algorithm={name: adap, width: 32, rollout_steps: 256, batch_size: 64}"] if algorithm == "adap" else TINY
    settings = {"overrides": [*own, "cast={size: 2, calibrate: false}", "traits.lane.observation=0"], "resume": True}
    config = {"env": {"id": TwoRoutes, **IN_PROCESS}}
    cast = duplex_sdk.train(config, run, **settings)
    steps = RunFolder(run).steps_saved()
    assert "because the lead has levelled off" in " ".join(capsys.readouterr().out.split())
    assert cast.figures.best_return > 7
    assert cast.config.budget.steps == pytest.approx(steps, abs=32)
    duplex_sdk.train(config, run, **settings)
    assert "already finished" in capsys.readouterr().out


def test_a_run_without_a_budget_gives_up_on_a_game_that_pays_nothing(run, capsys, monkeypatch):
    monkeypatch.setattr("duplex_sdk.training.stopping.HOPELESS_STEPS", 1000)
    cast = train(Game, run, "cast.size=1", quiet=False)
    assert "has not got beyond random play" in " ".join(capsys.readouterr().out.split())
    assert "Nothing was learned" in cast.figures.problems[0]


def test_a_lead_that_was_cut_short_is_named_and_gets_its_learning_rate_back(run, monkeypatch):
    monkeypatch.setattr(LearningCurve, "is_still_rising", lambda *_: True)
    cast = train_small(TwoRoutes, run, "cast.size=2", steps=2000)
    assert any("still improving" in problem and "--resume" in problem for problem in cast.figures.problems)
    directions, rates = saved(run, "controller.directions"), []
    monkeypatch.setattr(
        "duplex_sdk.training.monitor.Monitor.tick",
        lambda monitor, *_, **__: rates.append(monitor.learner.update.state.hyper.lr.item()),
    )
    train_small(TwoRoutes, run, "cast.size=2", steps=5000, resume=True)
    assert max(rates) == pytest.approx(3e-3)
    assert np.array_equal(saved(run, "controller.directions"), directions)


def test_a_run_keeps_the_settings_that_its_config_left_to_the_defaults(run, tmp_path):
    config = {"env": {"id": TwoRoutes, **IN_PROCESS}, "cast": {"size": 1, "calibrate": False}}
    settings = {"quiet": True, "budget": {"steps": 100}}
    assert duplex_sdk.train(config, tmp_path / "new", **settings).config.algorithm.width == 64
    duplex_sdk.train(config, run, algorithm={"width": 128, "steps_per_update": 8}, **settings)
    resumed = duplex_sdk.train(config, run, resume=True, quiet=True, budget={"steps": 200}).config.algorithm
    assert (resumed.width, resumed.steps_per_update) == (128, 8)
    assert duplex_sdk.train(config, tmp_path / "warm", start_from=run, **settings).config.algorithm.width == 128
