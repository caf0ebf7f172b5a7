from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import psutil
import pytest
from conftest import small_config, train_small
from games import Game, Gamepad, Poisoned, box, with_spaces
from gymnasium import spaces

import duplex_sdk
from duplex_sdk import ConfigError, GameError
from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.python.copies import SeparateCopies, VectorCopies
from duplex_sdk.envs.workers.pool import WorkerCopies
from duplex_sdk.envs.world import TRAINING_SEEDS
from duplex_sdk.evaluation.rollouts import play


def steady_play(config, kind=object, seeds=range(5)):
    with closing(open_world(config)) as world:
        assert isinstance(world.copies, kind)
        episodes = play(world, lambda rows, _: np.full((len(rows), world.layout.action_size), 0.25), seeds)
    return [(episode.score, episode.length, episode.traits.tolist()) for episode in episodes]


def test_traits_come_from_observations_info_and_functions():
    class Reporting(Game):
        def report(self):
            return {"mood": 0 if self.steps == 1 else 0.5}  # an int at first

    traits = {"count": {"observation": 0}, "mood": {"info": "mood"}, "sum": lambda seen, action, _: seen[0] + action[0]}
    assert steady_play(small_config(Reporting, traits=traits)) == [(5, 5, [3, 0.4, 3.25])] * 5


@pytest.mark.parametrize(
    ("trait", "message"),
    [
        ({"observation": 1}, "no number '1'. Choose from 0 to 0"),
        ({"info": "anger"}, "no 'anger'.*it has mood"),
        ({"function": "games:nothing"}, "games has no nothing"),
        ({"function": lambda *_: [1, 2]}, "one number"),
        ({"function": lambda *_: None}, "one number"),
    ],
)
def test_a_trait_that_cannot_be_read_is_named(trait, message):
    with pytest.raises(ConfigError, match=message):
        duplex_sdk.check(partial(Poisoned, None), traits={"x": trait})


@pytest.mark.parametrize("bound", [np.inf, 3.4e38])
def test_unbounded_actions_are_refused_before_training(run, bound):
    space = spaces.Box(np.float32([-1, -bound]), np.float32([1, bound]))
    with pytest.raises(ConfigError, match=r"dimension 1.*Box\(-1, 1"):
        train_small(lambda: with_spaces(box(0, 1), space), run)
    assert not (run / "run.json").exists()


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (lambda: with_spaces(spaces.Dict(chat=spaces.Text(5)), box(0, 1)), r"observation\.chat is a Text"),
        (lambda: with_spaces(box(0, 1), box(0, 3, dtype=np.int64)), "MultiDiscrete"),
        (lambda: with_spaces(box(0, 1, 10**5), box(0, 1)), "100,000 numbers"),
        (lambda: 3, "gymnasium.Env"),
        (lambda game=Game(): game, "same game twice"),  # noqa: B008
        ("CartPol-v1", "CartPole"),
        ("missing.py:make", "no file"),
        ("missing.module:make", "Cannot import"),
    ],
)
def test_games_that_cannot_be_trained_say_why(env, message):
    with pytest.raises(ConfigError, match=message):
        duplex_sdk.check({"env": {"id": env}})


def test_a_mask_that_forbids_everything_is_refused():
    class Stuck(Gamepad):
        def report(self):
            return {"action_mask": np.zeros(4)}

    with pytest.raises(GameError, match="forbids a whole branch"):
        duplex_sdk.check(Stuck)


def test_a_mask_that_reset_leaves_out_is_not_ignored():
    class Late(Gamepad):
        def report(self):
            return super().report() if self.steps else {}

        def earn(self, action):
            return 0

    with pytest.raises(GameError, match="Return the mask from both"):
        duplex_sdk.check(Late)


def test_check_warns_when_few_episodes_fit_in_the_budget():
    short, ample = (duplex_sdk.check(partial(Game, 100), budget={"steps": n}).warnings for n in (5000, 50_000))
    assert ["Few episodes" in str(warnings) for warnings in (short, ample)] == [True, False]


@pytest.mark.parametrize(
    ("fault", "field"), [("observation", "observation.0"), ("reward", "the reward"), ("trait", "trait mood")]
)
def test_a_bad_number_stops_at_once_and_is_named(run, fault, field):
    with pytest.raises(GameError, match=rf"Copy 0 of the game, step 7 .*: {field} is (nan|inf)"):
        train_small(partial(Poisoned, fault, TRAINING_SEEDS), run, traits={"mood": {"info": "mood"}})
    assert (run / "checkpoint.safetensors").exists()
    assert (
        train_small(partial(Poisoned, None), run, traits={"mood": {"info": "mood"}}, resume=True).figures.best_return
        == 10
    )


def test_an_endless_game_is_cut_off():
    assert steady_play(small_config(partial(Game, np.inf), "env.max_episode_steps=9"))[0][1] == 9


def test_workers_and_vectorised_games_play_the_same_episodes_as_single_ones():
    settings = {"traits": {"slip": {"info": "slip"}, "speed": {"observation": 0}}}
    vectorised = steady_play(small_config("duplex/Racer-v0", "env.copies=3", **settings), VectorCopies)
    in_workers = steady_play(small_config("duplex/Racer-v0", "env.copies=3", "env.workers=2", **settings), WorkerCopies)
    single = steady_play(small_config(lambda: gym.make("duplex/Racer-v0"), **settings), SeparateCopies)
    assert in_workers == single
    assert [score for score, *_ in vectorised] == pytest.approx([score for score, *_ in single])
    assert len({score for score, *_ in single}) == 5


def test_workers_find_an_id_registered_only_here():
    gym.register("LocalOnly-v0", "games:Game", max_episode_steps=3)
    assert steady_play(small_config("LocalOnly-v0", "env.workers=1"), WorkerCopies)[0][:2] == (3, 3)


def test_workers_find_a_printing_game_in_a_path_with_a_space(tmp_path):
    folder = tmp_path / "my game"
    folder.mkdir()
    (folder / "neighbour.py").write_text("from games import Game")
    (folder / "random.py").write_text(
        "from neighbour import Game\n"
        "class Loud(Game):\n"
        "    def earn(self, action):\n"
        "        print('step')\n"
        "        return self.np_random.random()\n"
    )
    episodes = steady_play(small_config(f"{folder / 'random.py'}:Loud", "env.workers=2"), WorkerCopies)
    assert len({score for score, *_ in episodes}) == 5


@pytest.mark.parametrize(
    ("fault", "message"), [("raise", r'(?s)games\.py", line.*the bridge is out'), ("exit", "exit code 3")]
)
def test_a_failing_worker_is_reported_and_leaves_no_process(run, fault, message):
    with pytest.raises(GameError, match=message):
        train_small("games:Poisoned", run, "env.workers=2", f"env.kwargs.fault={fault}")
    assert [child for child in psutil.Process().children() if "duplex_sdk.envs.workers.pipes" in child.cmdline()] == []
