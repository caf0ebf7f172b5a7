"""Figures and verdicts from episodes, on worked numbers."""

import numpy as np
import pytest

from duplex_sdk.envs.episodes import Episode
from duplex_sdk.results.contrasts import Contrasts
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.names import corrected_names, descriptive_names
from duplex_sdk.results.scorebook import RANDOM, Page, Scorebook, sample_of
from duplex_sdk.results.summary import summarise
from duplex_sdk.results.verdicts import wilson


def episodes(returns, traits=(0, 0), finished=True):
    """Each argument is one for all episodes, or one for each."""
    count = max(np.size(returns), len(np.atleast_2d(traits)), np.size(finished))
    columns = np.broadcast_to(returns, count), np.tile(traits, (count // len(np.atleast_2d(traits)), 1))
    each = zip(*columns, np.broadcast_to(finished, count), strict=True)
    return [Episode(0, 0, score, 1, np.array(trait, float), np.zeros(0), ended) for score, trait, ended in each]


def figures_of(*cast, random=None, names="xy", characters=None):
    lineup = Lineup.of_trained(np.eye(len(cast), len(cast) + 1))
    played = dict(zip(lineup.trained, cast, strict=True)) | {RANDOM: random or episodes(np.zeros(500))}
    samples = {player: sample_of(dict(enumerate(own)), names) for player, own in played.items()}
    book = Scorebook(seed=0, pages=[Page(samples=samples)])
    return summarise(book, lineup.shipping(characters) if characters else lineup, 0.8, dict.fromkeys(names, 1), {})


def test_figures_on_worked_numbers_with_negative_returns():
    cast = episodes(-20, [[-1, 0], [1, 0]]), episodes(-28, [[3, 4], [3, 4]]), episodes(-60, [[3, 3], [3, 7]])
    result = figures_of(*cast, random=episodes([-100, -100]))
    assert [character.quality for character in result.characters] == pytest.approx([1, 0.9, 0.5])
    assert (result.spread, result.closest_pair, result.scatter) == pytest.approx((7 / 3, 1, 1))
    assert [character.duplicate_of for character in result.characters] == [None, None, "character-1"]


def test_a_cast_no_better_than_random_play_does_not_pass():
    result = figures_of(episodes([-1, -1]))
    assert (result.worst_quality, result.learned, result.characters[0].meets_floor) == (0, False, False)


def test_an_interval_on_worked_numbers():
    """8 falls in 64 episodes: an error of 0.0417, Student's t of 2.0405, and 3 q / 64 for mishaps that did not show."""
    character = figures_of(episodes(np.ones(64)), episodes(np.arange(64) >= 8)).characters[1]
    assert character.quality == 0.875
    assert character.quality_low == pytest.approx(0.875 - np.hypot(2.0405 * 0.04167, 3 * 0.875 / 64), abs=1e-4)
    assert character.quality_high == pytest.approx(0.875 + 2.0405 * 0.04167, abs=1e-4)
    assert not character.meets_floor


@pytest.mark.parametrize(("count", "confirmed"), [(16, False), (64, True)])
def test_a_few_faultless_episodes_do_not_confirm_a_close_call(count, confirmed):
    result = figures_of(episodes(np.ones(count)), episodes(np.full(count, 0.86)))
    assert [character.meets_floor for character in result.characters] == [True, confirmed]


def test_a_handful_of_episodes_claims_no_more_than_it_shows():
    once = figures_of(episodes([10]), episodes([3]))
    assert (once.learned, once.characters[1].quality_high) == (False, 1)
    assert not figures_of(episodes([2, 5, 8])).learned  # 2.9 standard errors above random play
    assert figures_of(episodes([9, 10, 11])).learned


def test_luck_that_players_share_does_not_count_against_them():
    luck = np.random.default_rng(0).uniform(0, 2, 64)
    assert figures_of(episodes(luck), episodes(0.9 * luck)).characters[1].meets_floor
    assert not figures_of(episodes(luck), episodes(0.9 * luck[::-1])).characters[1].meets_floor


def test_few_characters_that_are_truly_under_the_floor_are_confirmed():
    """They fall in 22% of their episodes, so their quality is 0.78."""
    random = np.random.default_rng(0)
    for count in (16, 64):
        cast = [episodes(np.ones(count)), *(episodes(random.random(count) > 0.22) for _ in range(300))]
        characters = figures_of(*cast).characters[1:]
        assert np.mean([character.quality >= 0.8 for character in characters]) > 0.25
        assert np.mean([character.meets_floor for character in characters]) < 0.03


@pytest.mark.parametrize(("late_return", "stalled"), [(2, 0.2), (12, 0)])
def test_running_out_of_time_is_stalling_only_where_finishing_pays(late_return, stalled):
    finished = np.arange(20) >= 4
    result = figures_of(episodes(np.full(20, 10)), episodes(np.where(finished, 10, late_return), finished=finished))
    assert [(c.timed_out, c.stalled) for c in result.characters] == [(0, 0), (0.2, stalled)]


def test_the_figures_are_those_of_the_characters_that_ship():
    characters = {"B": "character-2", "New": np.full(4, 0.25), "A": "character-1", "A again": "character-1"}
    result = figures_of(*(episodes([score] * 2) for score in (10, 9, 8)), characters=characters)
    assert [(c.name, c.quality, c.duplicate_of) for c in result.characters] == [
        ("B", 0.8, None),
        ("A", 0.9, "B"),
        ("A again", 0.9, "B"),
    ]
    assert (result.not_measured, result.best_return) == (["New"], 10)


def leaning(*values):
    return figures_of(*(episodes([1, 1], [value]) for value in values), random=episodes([0], [0]), names=["lean"])


def test_a_middle_value_is_neither_high_nor_low():
    assert descriptive_names(leaning(-1, 0.2, 1)) == ["lead", "plain", "high-lean"]
    assert descriptive_names(leaning(0, 0.9, 1)) == ["lead", "plain", "high-lean"]
    assert [d.words for d in Contrasts(leaning(0, 0.1, 0.2, 0.9, 1)).distinctions(3)] == ["High"]


def test_only_descriptive_names_that_have_become_false_are_corrected():
    given = {0: "lead", 1: "low-lean", 2: "high-lean"}
    assert corrected_names(leaning(0, -1, 1), given, given.values()) == {}
    assert corrected_names(leaning(0, 1, -1), given, given.values()) == {
        "low-lean": "high-lean",
        "high-lean": "low-lean",
    }
    assert corrected_names(leaning(0, 1, -1), {1: "low-profile", 2: "plain"}, ["low-lean"]) == {"plain": "low-lean-2"}


def test_wilsons_interval_on_worked_numbers():
    assert wilson(0.8, 10, 0.025) == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_wilsons_interval_reaches_the_ends_exactly():
    assert {(wilson(0, count)[0], wilson(1, count)[1]) for count in (30, 50, 1000)} == {(0, 1)}


def test_a_character_no_better_than_random_play_casts_no_doubt_on_the_others():
    luck = np.random.default_rng(0).normal(size=64)
    result = figures_of(episodes(10 + luck), episodes(9.5 + luck), episodes(0.01 + luck[::-1] - luck.mean()))
    assert [character.meets_floor for character in result.characters] == [True, True, False]


def test_deaths_do_not_hide_stalling_and_a_survivor_does_not_stall():
    returns = np.array([-60] * 3 + [25] * 17)
    stuck = np.arange(20) >= 15
    racers = figures_of(episodes(returns), episodes(np.where(stuck, 20, returns), finished=~stuck))
    assert racers.characters[1].stalled == 0.25
    faller, survivor, idler = episodes([11] * 4), episodes([10] * 4, finished=False), episodes([2] * 4, finished=False)
    assert [character.stalled for character in figures_of(faller, survivor, idler).characters] == [0, 0, 1]
