import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from duplex_sdk.games import arena
from duplex_sdk.games.fighter import TACTICS, score

STILL = {"move": np.zeros((1, 2)), "attack": [0], "dodge": [0], "heal": [0]}


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_arena_follows_gymnasiums_rules():
    check_env(gym.make("duplex/Arena-v0").unwrapped, skip_render_check=True)


def test_several_ways_of_playing_win_and_standing_still_does_not():
    for tactics in TACTICS.values():
        assert score(tactics, 30, seed=0)[1].mean() > 0.8
    idle = TACTICS["looter"]._replace(loot=0, caution=0)
    assert not score(idle, 30, seed=0)[1].any()


def test_a_button_is_masked_until_it_has_cooled_down():
    game = arena.Arena()
    game.reset(seed=0)
    allowed = [game.step(STILL | {"dodge": [1]})[4]["action_mask"][0, 3] for _ in range(17)]
    assert np.flatnonzero(allowed).tolist() == [7, 15]


@pytest.mark.parametrize(("place", "wounded"), [(5 + 5j, False), (5 + 2j, True)])
def test_cover_stops_gunners(place, wounded):
    game = arena.Arena()
    game.reset(seed=0)
    game.place[:], game.enemies[:], game.away[:] = place, 0, 99 * ~arena.GUNNER
    for _ in range(25):
        game.step(STILL)
    assert (game.health[0] < arena.HEALTH) == wounded
