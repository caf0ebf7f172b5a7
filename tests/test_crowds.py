"""What holds for every built-in game of several agents."""

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pettingzoo.utils import BaseParallelWrapper

from duplex_sdk.config import parse_config
from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.python.batched import BatchedCopies
from duplex_sdk.envs.python.copies import ParallelCopies
from duplex_sdk.envs.python.making import make_env
from duplex_sdk.envs.teams import random_actions
from duplex_sdk.errors import ConfigError
from duplex_sdk.games.farm_rules import PRESETS

FARM, SOCCER, GOALS = "duplex/Farmworld-v0", "duplex/Soccer-v0", "duplex/MultiGoal-v0"
GAMES = {name: ({"id": FARM, "kwargs": {"rules": name, "steps": 25}}, "chicken_hits") for name in PRESETS}
GAMES["soccer"] = {"id": SOCCER, "opponent": "duplex_sdk.games.soccer_bots:random"}, "has_ball"
GAMES["multigoal"] = {"id": GOALS, "kwargs": {"agents": 12, "goal_offset": 1, "capacity": 2}}, "goal"


def make(env):
    return make_env(parse_config({"env": env}).env)


def world_of(name, **changes):
    env, key = GAMES[name]
    traits = {"told": {"info": key}, "seen": {"observation": 3}, "worked_out": {"function": worked_out}}
    return open_world(parse_config({"env": env | {"copies": 3} | changes, "traits": traits}))


def worked_out(observation, action, info):
    return np.sum(observation["view"] if isinstance(observation, dict) else observation) + action + sum(info.values())


def play(world, rows, steps, seed=0):
    random, reports = np.random.default_rng(seed), [rows]
    while world.playing and len(reports) <= steps:
        world.send(random_actions(world.layout, reports[-1]["mask"][reports[-1].deciding], random))
        reports.append(world.receive())
    return reports


def as_arrays(reports):
    return [(rows.seat, rows.table, rows.match) for rows in reports]


@pytest.mark.parametrize("name", GAMES)
def test_each_game_follows_pettingzoos_rules(name):
    env = make(GAMES[name][0])
    parallel_api_test(env, 30)
    parallel_seed_test(lambda: make(GAMES[name][0]), 30)
    observations, _ = env.reset(seed=0)
    while env.agents:
        assert all(seen in env.observation_space(agent) for agent, seen in observations.items())
        observations, *_ = env.step({agent: env.action_space(agent).sample() for agent in env.agents})


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize("name", GAMES)
def test_matches_stepped_together_give_the_rows_of_matches_stepped_apart(name, restart):
    wrapped = {"id": lambda: BaseParallelWrapper(make(GAMES[name][0])), "kwargs": {}}
    worlds = world_of(name), world_of(name, **wrapped)
    assert [type(getattr(world, "world", world).copies) for world in worlds] == [BatchedCopies, ParallelCopies]
    seeds = [5, 2**30 + 70, 900][: 2 + restart]
    together, apart = (as_arrays(play(world, world.start(seeds, restart), 35)) for world in worlds)
    np.testing.assert_equal(together, apart)


@pytest.mark.parametrize("name", GAMES)
def test_open_matches_come_back_exactly(name):
    world, again = world_of(name), world_of(name)
    rows = play(world, world.start([1, 100, 202], restart=True), 33)[-1]
    assert again.restore({key: np.copy(part) for key, part in world.state().items()})
    np.testing.assert_equal(as_arrays(play(again, rows, 10)), as_arrays(play(world, rows, 10)))


@pytest.mark.parametrize(
    ("game", "kwargs", "message"),
    [
        (FARM, {"rules": "nice"}, "Choose from base, niche"),
        (FARM, {"chicken": 3}, "chicken is no rule. Choose from size"),
        (FARM, {"towers": -1}, "towers is -1"),
        (FARM, {"size": 5}, "do not fit"),
        (FARM, {"max_health": 10}, "Raise it to 20"),
        (SOCCER, {"draw_chance": 0}, "greater than 0"),
        (GOALS, {"size": 16}, "Raise size to 17"),
    ],
)
def test_bad_rules_are_named(game, kwargs, message):
    with pytest.raises(ConfigError, match=message):
        make({"id": game, "kwargs": kwargs})


@pytest.mark.parametrize("action", [6, -1, None])
def test_an_action_outside_the_space_is_refused(action):
    env = make(GAMES["poison"][0])
    env.reset()
    with pytest.raises(ValueError, match=r"farmer_0's action .* Discrete\(6\)"):
        env.step({"farmer_0": action})
