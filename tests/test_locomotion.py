"""The Walker and Ant multitask games."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from conftest import load_config
from gymnasium.utils.env_checker import check_env

import duplex_sdk
from duplex_sdk import ConfigError
from duplex_sdk.games.sketches import sketched

SAMPLES = Path(__file__).parents[1] / "samples"
IDS = ["duplex/WalkerMultitask-v0", "duplex/AntMultitask-v0"]


def thrown(game, height, velocity, **options):
    """A game whose body is let go at this height above its start, with this velocity forwards and up."""
    env = gym.make(game)
    env.reset(seed=0, options=options)
    state, up = env.unwrapped.game.states[0], env.unwrapped.game.body.root
    state.qpos[up] += height
    state.qvel[[0, up]] = velocity
    return env


def rest(env):
    return env.step(np.zeros(env.action_space.shape, np.float32))


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("game", IDS)
def test_gymnasiums_checker_passes_and_the_game_is_drawn(game):
    check_env(gym.make(game).unwrapped, skip_render_check=True)
    (env := sketched(gym.make(game))).reset(seed=0)
    before = env.drawing
    env.step(env.action_space.high)
    assert len(env.drawing.shapes) == len(before.shapes) > 10
    assert env.drawing != before


@pytest.mark.parametrize("game", IDS)
def test_only_a_jumper_is_paid_for_flying_forward(game):
    rewards = [rest(thrown(game, 0.5, (3, 0), task=task))[1] for task in ("walk", "jump")]
    assert rewards == pytest.approx([0.2, 1.2])


def test_on_the_ground_a_walker_is_paid_more_for_speed():
    walk, jump = (rest(thrown(IDS[0], -0.035, (1, 0), task=task))[1] - 0.2 for task in ("walk", "jump"))
    assert jump == pytest.approx(0.4 * walk)
    assert walk > 0.3


@pytest.mark.parametrize("gravity", [4, 18])
def test_gravity_is_each_episodes_own(gravity):
    env = thrown(IDS[0], 0.5, (0, 0), gravity=gravity)
    assert rest(env)[0][9] == pytest.approx(-gravity * 0.02, abs=0.01)


def test_the_ceiling_stops_a_leap():
    def top_of_head(ceiling):
        env = thrown(IDS[0], 0, (0, 5), ceiling=ceiling)
        return max(rest(env)[0][0] for _ in range(25)) + 0.25

    assert top_of_head(1.9) == pytest.approx(1.9, abs=0.06)
    assert top_of_head(5) > 2.5


def test_an_unknown_task_is_named():
    with pytest.raises(ConfigError, match="walk or jump; got 'fly'"):
        gym.make(IDS[0]).reset(options={"task": "fly"})


def test_the_samples_carry_the_papers_unseen_settings():
    walker, ant = (load_config(SAMPLES / f"{body}_multitask.yaml") for body in ("walker", "ant"))
    for config, heavier in ((walker, 1.46), (ant, 1.4)):
        (jump, walk), (least, most) = config.also_evaluate, config.contexts["gravity"].range
        assert (jump["task"], walk["task"]) == ("jump", "walk")
        assert (jump["gravity"], walk["gravity"]) == pytest.approx((0.54 * least, heavier * most))
    assert walker.also_evaluate[1]["ceiling"] == pytest.approx(0.8 * walker.contexts["ceiling"].range[0])
    assert duplex_sdk.check(SAMPLES / "walker_multitask.yaml").warnings == []
