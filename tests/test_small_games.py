"""The rules of Soccer, MultiGoal and FunctionWorld."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from duplex_sdk.config import parse_config
from duplex_sdk.envs.open import open_world
from duplex_sdk.games import multigoal
from duplex_sdk.games.function_world import FunctionWorld
from duplex_sdk.games.soccer import BACK, COIN, FORWARD, STAND, UP, Soccer, SoccerRules
from duplex_sdk.games.soccer_bots import BOTS


def kick_off(matches, draw_chance=1e-9, **state):
    game = Soccer(matches, SoccerRules(draw_chance=draw_chance))
    game.reset(game.matches, game.matches)
    for name, value in state.items():
        getattr(game, name)[:] = value
    return game


def play(game, *actions):
    return game.step(np.tile(actions, (len(game.matches), 1)))


def bots_step(game, *names):
    seen = (game.observe(game.matches, np.full_like(game.matches, side)) for side in (0, 1))
    moves = [[BOTS[name](own, np.ones(5)) for own in side] for name, side in zip(names, seen, strict=True)]
    return game.step(np.transpose(moves))


@pytest.mark.parametrize(("row", "holder", "reward"), [(1, 1, 1), (2, 1, 1), (0, 1, 0), (3, 1, 0), (1, 0, 0)])
def test_a_goal_needs_the_ball_and_a_middle_row(row, holder, reward):
    outcome = play(kick_off(1, column=(3, 4), row=(0, row), holder=holder), STAND, FORWARD)
    assert outcome.reward.tolist() == [[-reward, reward]]
    assert outcome.terminated.tolist() == [[bool(reward)] * 2]


@pytest.mark.parametrize("holder", [0, 1])
def test_moving_into_the_rival_fails_and_leaves_it_the_ball(holder):
    info = play(kick_off(1, column=(2, 1), row=1, holder=holder), FORWARD, STAND).info
    assert (info["advance"].tolist(), info["has_ball"].tolist()) == ([[2, 1]], [[0, 1]])


def test_either_player_may_move_first_and_one_step_in_twenty_is_a_draw():
    outcome = play(kick_off(4000, 0.05, row=1), FORWARD, FORWARD)
    assert np.array_equal(outcome.info["advance"] - 1, outcome.info["has_ball"])
    assert outcome.info["has_ball"].mean(0) == pytest.approx([0.5, 0.5], abs=0.03)
    assert outcome.terminated.mean() == pytest.approx(0.05, abs=0.015)


def test_both_players_see_the_pitch_from_their_own_side():
    game = kick_off(1, column=(0, 1), row=(0, 2), holder=1)
    play(game, BACK, UP)
    left, right = game.observe(np.array([0, 0]), np.array([0, 1]))[:, :COIN]
    assert np.flatnonzero(left).tolist() == [0, 20 + 5 + 3]
    assert np.flatnonzero(right).tolist() == [5 + 1, 20 + 4, 40]


def test_the_oscillators_patrol_their_columns():
    game = kick_off(1, row=1)
    steps = [bots_step(game, "oscillate_0", "oscillate_1").info for _ in range(4)]
    assert [info["row"][0].tolist() for info in steps] == [[1, 2], [2, 1], [1, 2], [2, 1]]
    assert steps[-1]["advance"].tolist() == [[0, 1]]


@pytest.mark.parametrize("rival", [name for name in BOTS if name != "rule_based"])
def test_the_rule_based_bot_beats_the_others(rival):
    game, lead = kick_off(100, 0.05), 0
    for _ in range(25):
        playing = game.playing[:, 0].copy()
        lead += bots_step(game, "rule_based", rival).reward[playing, 0].sum()
    assert lead > 10


def test_soccer_has_two_teams_even_if_random_play_never_scores():
    world = open_world(parse_config({"env": {"id": "duplex/Soccer-v0", "kwargs": {"draw_chance": 1}}}))
    assert world.world.teams.tolist() == [0, 1]


@pytest.mark.parametrize(("ways", "paid"), [(1, [30, 10]), (4, [0, 10, 10, 10, 10])])
def test_each_goal_pays_ten_agents(ways, paid):
    env, goals, total = multigoal.parallel_env(), {}, 0
    env.reset(seed=0)
    routes = [(0, 1), (0, 3), (2, 3), (2, 1)]
    for step in range(20):
        moves = {name: routes[i % ways][step % 2] for i, name in enumerate(env.possible_agents)}
        _, rewards, _, _, infos = env.step(moves)
        goals |= {name: info["goal"] for name, info in infos.items()}
        total += sum(rewards.values())
    assert (np.bincount(list(goals.values())).tolist(), total, env.agents) == (paid, 10 * ways, [])
    assert ways == 1 or list(goals.values()) == [1, 2, 3, 4] * 10


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_function_world_follows_gymnasiums_rules():
    check_env(gym.make("duplex/FunctionWorld-v0").unwrapped, skip_render_check=True)


def test_function_world_pays_by_the_nearest_function():
    game = FunctionWorld(3)
    game.x[:] = 0.5
    _, reward, over, _, info = game.step([[1.0], [-0.5], [-0.15]])
    assert (info["function"].tolist(), over.all()) == ([0, 1, 2], True)
    assert info["distance"] == pytest.approx([0.25, 0, 0.1])
    assert reward == pytest.approx([-0.0625, 0, -0.01])
