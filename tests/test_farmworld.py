import numpy as np
import pytest

from duplex_sdk.games.farm_rules import PRESETS, farm_rules
from duplex_sdk.games.farmworld import ATTACK, DOWN, GROUND, LEFT, MINE, RIGHT, SIGHT, UP, Farmworld, parallel_env


def farm(agents, chickens=(), towers=(), seed=0, rules="base", **changes):
    """Units at the given (row, column), with agents facing right and chickens that stand still."""
    counts = {"agents": len(agents), "chickens": len(chickens), "towers": len(towers)}
    game = Farmworld(1, farm_rules(rules, {"chicken_moves": 0, "respawn": "in_place"} | counts | changes))
    game.reset(np.array([0]), np.array([seed]))
    game.cell[0] = (np.array([*agents, *chickens, *towers]) + SIGHT) @ [game.side, 1]
    game.grid[:], game.facing[:] = game.bare, RIGHT
    game.grid[game.cell[0]] = np.arange(len(game.kind))
    return game


def many(rules, matches=50):
    game = Farmworld(matches, farm_rules(rules, {}))
    game.reset(np.arange(matches), np.arange(matches))
    return game


def told(game, key, *steps):
    """The first agent's info on each step. A step is its action, or one for each agent."""
    return [game.step(np.array([np.atleast_1d(actions)])).info[key][0, 0] for actions in steps]


def places(game):
    return np.stack(np.divmod(game.cell % game.side**2, game.side), -1) - SIGHT


def test_an_agent_that_never_eats_lives_as_many_steps_as_it_has_health():
    env, rewards = parallel_env(agents=1), []
    env.reset(seed=0)
    while env.agents:
        _, reward, dead, late, _ = env.step({"farmer_0": UP})
        rewards.append(reward["farmer_0"])
    assert (rewards, dead, late) == ([0.1] * 20, {"farmer_0": True}, {"farmer_0": False})


def test_a_chicken_takes_two_attacks_and_a_tower_an_attack_and_then_a_mine():
    assert told(farm([(0, 0)], chickens=[(0, 1)]), "food", MINE, ATTACK, MINE, ATTACK) == [0, 0, 0, 6]
    steps = MINE, ATTACK, ATTACK, MINE
    assert told(farm([(0, 0)], towers=[(0, 1)]), "food", *steps) == [0, 0, 0, 6]
    assert told(farm([(0, 0)], towers=[(0, 1)]), "tower_hits", *steps) == [0, 1, 0, 1]


@pytest.mark.parametrize(("most", "health"), [(None, [19, 20]), (50, [19, 24])])
def test_food_restores_health_up_to_the_maximum(most, health):
    assert told(farm([(0, 0)], [(0, 1)], max_health=most), "health", ATTACK, ATTACK) == health


@pytest.mark.parametrize("cooldown", [0, 1, 3])
def test_food_is_away_for_its_cooldown(cooldown):
    hits = told(farm([(0, 0)], [(0, 1)], cooldown=cooldown), "chicken_hits", *[ATTACK] * (3 + cooldown))
    assert hits == [1, 1, *[0] * cooldown, 1]


def test_a_blocked_move_still_turns_and_the_first_food_locks():
    steps = ATTACK, ATTACK, DOWN, ATTACK, MINE, RIGHT, ATTACK, ATTACK
    for locking, food in ((False, [4, 4, 4]), (True, [4, 0, 4])):
        game = farm([(0, 0)], [(0, 1)], [(1, 0)], rules="niche", cooldown=1, locking=locking)
        assert told(game, "food", *steps)[1::3] == food


def test_a_locked_agents_blows_do_nothing_to_the_other_food():
    game = farm([(0, 0)], [(0, 1)], [(1, 0)], rules="niche")
    assert told(game, "tower_hits", ATTACK, ATTACK, DOWN, ATTACK, ATTACK)[3:] == [1, 1]
    assert game.health[0, 2] == 2


def test_one_agent_gets_a_cell_or_a_meal_that_two_want_and_it_may_be_either():
    walks = [farm([(0, 0), (0, 2)], seed=seed).step(np.array([[RIGHT, LEFT]])) for seed in range(12)]
    assert {tuple(walk.info["moved"][0]) for walk in walks} == {(0, 1), (1, 0)}
    games = [farm([(0, 0), (1, 1)], [(0, 1)], seed=seed) for seed in range(12)]
    for game in games:
        game.facing[0, 1] = UP
    assert {tuple(game.step(np.array([[ATTACK, ATTACK]])).info["food"][0]) for game in games} == {(0, 6), (6, 0)}


def test_a_profile_sets_the_damage_and_is_observed_at_unit_length():
    game = farm([(0, 0), (0, 1)], [(1, 0)], rules="traits")
    game.profile[0, 0] = 3, 0, 2
    assert told(game, "agent_hits", (ATTACK, MINE)) == [1]
    assert game.health[0, 1] == 30 - 2 * 5 - 1
    assert told(game, "food", (DOWN, MINE), (ATTACK, MINE), (ATTACK, MINE)) == [0, 0, 6]
    seen = game.observe(np.array([0]), np.array([0]))
    assert seen["profile"][0] == pytest.approx(np.array([0.5, -2.5, -0.5]) / np.sqrt(6.75))
    profiles = np.unique(many("traits").profile.reshape(-1, 3), axis=0)
    assert profiles.sum(1).tolist() == [5] * 21


def test_the_view_shows_each_cell_around_the_agent():
    game = farm([(0, 1)], [(0, 2)], [(2, 0)])
    told(game, "food", ATTACK)
    expected = np.zeros((5, 5, 6))
    expected[2:, 1:, 0] = 1
    expected[2, 2], expected[2, 3], expected[4, 1] = (0, 1, 0, 0, 0.95, 0.5), (0, 0, 0, 1, 0.5, 0), (0, 0, 1, 0, 1, 0)
    assert game.observe(np.array([0]), np.array([0]))[0] == pytest.approx(expected.ravel())


def test_a_cast_trained_on_base_fits_every_change():
    spaces = {name: (game.observation_space, game.action_space) for name in PRESETS for game in [many(name, 1)]}
    assert [name for name in PRESETS if spaces[name] != spaces["base"]] == ["traits"]


def test_the_wall_is_passed_only_at_its_gap():
    for row, column in ((2, 4), (1, 6)):
        game = farm([(row, 4)], rules="wall")
        told(game, "moved", RIGHT, RIGHT)
        assert places(game)[0, 0].tolist() == [row, column]


def test_the_far_corner_keeps_its_food():
    game = many("far_corner")
    assert places(game)[:, 0].max() == 2
    start = game.cell.copy()
    for _ in range(30):
        game.step(np.full((50, 1), MINE))
    assert places(game)[:, 1:].min() == 12
    assert (game.cell != start)[:, 1:11].mean() > 0.5


@pytest.mark.parametrize("rules", ["base", "speed"])
def test_the_grid_holds_each_living_unit_once(rules):
    game, random, meals = many(rules), np.random.default_rng(0), 0
    for _ in range(25):
        meals += game.step(random.integers(6, size=game.playing.shape)).info["food"].sum()
        alive = np.flatnonzero(game.health > 0)
        assert np.array_equal(game.grid[game.cell.flat[alive]], alive)
        assert (game.grid > GROUND).sum() == len(alive)
    assert meals > 0
