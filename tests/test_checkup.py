"""What `check` refuses, names and advises, and that `train` agrees."""

import itertools
import json
import time
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from conftest import small_config, train_small
from games import Game, box, with_spaces
from gymnasium import spaces, wrappers
from gymnasium.vector import SyncVectorEnv
from pettingzoo import AECEnv

import duplex_sdk
from duplex_sdk import Cast, ConfigError, GameError
from duplex_sdk.algorithms.common.statistics import Moments
from duplex_sdk.envs.open import open_world
from duplex_sdk.errors import some

BOARD = spaces.Box(0, 1, (8, 8, 12))


def warnings_of(game, **settings):
    return " ".join(duplex_sdk.check(game, **settings).warnings)


@pytest.mark.parametrize(
    ("game", "name"),
    [
        (lambda: wrappers.TimeLimit(wrappers.NormalizeObservation(Game()), 9), "NormalizeObservation"),
        (lambda: wrappers.NormalizeReward(Game()), "NormalizeReward"),
        (lambda: wrappers.ClipAction(Game()), "ClipAction"),
        (lambda: wrappers.vector.NormalizeObservation(SyncVectorEnv([Game])), "NormalizeObservation"),
        (lambda: wrappers.vector.NormalizeReward(SyncVectorEnv([Game])), "NormalizeReward"),
        (lambda: SyncVectorEnv([lambda: wrappers.NormalizeObservation(Game())]), "NormalizeObservation"),
    ],
)
def test_wrappers_that_would_make_the_cast_or_its_figures_wrong_are_refused(run, game, name):
    for attempt in (duplex_sdk.check, partial(train_small, out=run)):
        with pytest.raises(ConfigError, match=f"{name} .*Remove the wrapper"):
            attempt(game)


def test_other_wrappers_are_named_unless_they_change_nothing():
    warnings = warnings_of(lambda: wrappers.TimeLimit(wrappers.RescaleAction(Game(), np.float32(0), np.float32(1)), 9))
    assert "wrappers: RescaleAction." in warnings


def test_a_stored_run_plays_on_in_a_game_that_a_new_run_would_refuse(run, caplog):
    train_small(Game, run, "cast.size=1", steps=50)
    cast = Cast.load(run, env=lambda: wrappers.NormalizeObservation(Game()))
    assert cast.evaluate(episodes=2).best_return == 5
    assert "NormalizeObservation rescales" in caplog.text


class Board(Game):
    observation_space, action_space = BOARD, spaces.Discrete(2)

    def observe(self):
        return self.np_random.random(BOARD.shape, np.float32)

    def action_masks(self):
        return [1, 0]


def test_a_format_1_run_keeps_its_axes_and_its_lack_of_a_mask(run, caplog):
    train_small(Board, run, "cast.size=1", "observation={channels: first, masks: false}", steps=50)
    description = json.loads((run / "run.json").read_bytes())
    del description["layout"]["observations"][0]["channels_last"]
    (run / "run.json").write_text(json.dumps(description | {"format": 1}))
    lines = (run / "config.yaml").read_text().splitlines()
    (run / "config.yaml").write_text("\n".join(line for line in lines if not line.startswith(("  chann", "  masks"))))
    caplog.clear()

    assert len(Cast.load(run, env=Board).evaluate(episodes=2).characters[0].traits) == 8
    assert "trained without it" in caplog.text
    layout = train_small(Board, run, "cast.size=1", steps=100, resume=True).policy.layout
    assert (layout.observations[0].channels, layout.masked) == (8, False)


@pytest.mark.parametrize(
    ("shape", "setting", "channels"),
    [
        ((8, 8, 12), None, 12),
        ((20, 10, 10), None, 20),
        ((16, 10, 3), None, 3),
        ((3, 16, 10), None, 3),
        ((8, 8, 12), "first", 8),
        ((20, 10, 10), {"map": "last"}, 10),
    ],
)
def test_an_images_channels_are_guessed_or_set(shape, setting, channels):
    game = partial(with_spaces, spaces.Dict(map=spaces.Box(0, 1, shape)), box(0, 1))
    layout = open_world(small_config(game, observation={"channels": setting})).layout
    assert layout.observations[0].channels == len(layout.traits) == channels


def test_check_says_which_axis_it_took():
    assert "image of 8 x 8 with 12 channels last" in str(duplex_sdk.check(Board))


def test_a_picture_of_fractions_that_is_declared_up_to_255_is_refused(run):
    class Dim(Board):
        observation_space = spaces.Box(0, 255, BOARD.shape, np.uint8)

    for attempt in (duplex_sdk.check, partial(train_small, out=run)):
        with pytest.raises(GameError, match=r"rounded away.*Box\(0, 1\)"):
            attempt(Dim)


class Gauge(Game):
    """Shows a bit as `base` plus or minus `swing`, and pays for naming it."""

    observation_space, action_space = box(-np.inf, np.inf, 2, np.float64), spaces.Discrete(2)

    def __init__(self, base=0, swing=1, dtype=np.float64, pay=1):
        super().__init__(4)
        self.base, self.swing, self.dtype, self.pay = base, swing, dtype, pay

    def observe(self):
        self.bit = self.np_random.integers(2)
        return np.array([self.steps, self.base + self.swing * (2 * self.bit - 1)], self.dtype)

    def earn(self, action):
        return self.pay * float(action == self.bit)


def test_tiny_observations_are_learned(run, caplog):
    assert train_small(partial(Gauge, swing=1e-9), run, "cast.size=1", steps=1600).figures.best_return > 3.6
    assert "too fine" not in caplog.text


def test_rounding_noise_is_not_scaled_up():
    moments = Moments(3)
    moments.add(np.array([[0, 1, 0], [2e-9, 1 + 2e-7, 2e-16]]))
    assert moments.scale() == pytest.approx([1e-9, 1, 1], abs=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_check_names_what_float32_cannot_resolve(dtype):
    assert "changes in observation.1 are too fine" in warnings_of(partial(Gauge, 1.8e9, 50, dtype))


def test_train_names_what_float32_cannot_resolve(run, caplog):
    traits = {"clock": lambda seen, *_: seen[1]}
    train_small(partial(Gauge, 1.8e9, 50, pay=1e-9), run, "cast.size=1", steps=50, traits=traits)
    assert "changes in trait clock, observation.1 are too fine" in caplog.text
    assert "Rewards reach only 1e-09" in caplog.text


def test_check_says_when_the_budget_ends_before_learning_starts():
    class Slow(Gauge):
        def earn(self, action):
            time.sleep(1e-4)
            return super().earn(action)

    assert "budget.steps ends by then" in warnings_of(Gauge, budget={"steps": 400})
    assert "budget.minutes ends by then" in warnings_of(Slow, budget={"minutes": 0.005})
    assert warnings_of(Gauge) == ""


def test_check_says_why_a_game_does_not_repeat_where_it_can_tell():
    class Counting(Game):
        def __init__(self, counter=None):
            super().__init__()
            self.counter = counter or itertools.count()

        def earn(self, action):
            return next(self.counter)

    assert "A new copy does" in warnings_of(Counting)
    assert "Look for" in warnings_of(partial(Counting, itertools.count()))


def test_long_lists_of_names_are_cut():
    assert [some(list("abc"), 3), some(list("abcde"), 3)] == ["a, b, c", "a, b, c and 2 more"]
    assert "t4 and 87 more." in warnings_of(Gauge, traits={f"t{i}": lambda *_: 0.0 for i in range(92)})


def showing(space):
    return with_spaces(space, box(0, 1))


def test_the_advice_for_stacked_frames_and_for_text_works():
    picture, mission = spaces.Box(0, 255, (32, 32, 3), np.uint8), spaces.Dict(x=box(0, 1), mission=spaces.Text(9))
    with pytest.raises(ConfigError, match=r"observation\.history: 4"):
        duplex_sdk.check(lambda: wrappers.FrameStackObservation(showing(picture), 4))
    assert open_world(small_config(partial(showing, picture), "observation.history=4")).layout.pixels == 3072
    with pytest.raises(ConfigError, match="FilterObservation"):
        duplex_sdk.check(partial(showing, mission))
    filtered = open_world(small_config(lambda: wrappers.FilterObservation(showing(mission), ["x"])))
    assert filtered.layout.observation_names == ["observation.x.0"]


@pytest.mark.parametrize(
    ("game", "advice"),
    [
        (type("Corridor", (), {"__module__": "gym.core"}), "old gym package.*shimmy"),
        (AECEnv, "turn-based.*not supported"),
        (type("Together", (AECEnv,), {"metadata": {"is_parallelizable": True}}), "aec_to_parallel"),
        ("unregistered-v0", "highway_env:highway-fast-v0"),
        (lambda: showing(gym.spaces.Box(0, 255, (457, 120, 3), np.uint8)), r"supersuit\.resize_v1"),
    ],
)
def test_a_game_of_another_kind_gets_a_way_over(game, advice):
    with pytest.raises(ConfigError, match=advice):
        duplex_sdk.check({"env": {"id": game}})
