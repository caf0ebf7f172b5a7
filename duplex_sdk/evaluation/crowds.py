"""Holding a cast's crowd to the floor, by drawing its individuals nearer to the characters."""

import numpy as np

from duplex_sdk.evaluation.measuring import FIRST_EPISODES, Measurer
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.quality import quality
from duplex_sdk.results.scorebook import RANDOM, Page, Scorebook
from duplex_sdk.results.verdicts import beats_random, best_of, has_improved, standings, wilson
from duplex_sdk.spec.personality import PersonalitySpace

REACHES = (1.0, 0.55, 0.3, 0.15, 0.05)
INDIVIDUALS = 1024
POOR = 0.25  # an episode this far under the floor is a poor one
FEW = 0.01  # the share of its episodes by which a crowd may clearly have more poor ones than its worst character


def with_crowd(lineup: Lineup, space: PersonalitySpace, reach: float) -> Lineup:
    """With the crowd that its export would give, at full skill, since a difficulty is the designer's own choice."""
    cast = np.array([lineup.personalities[player] for player in lineup.players.values()], np.float32)
    cast[:, -1] = 0
    return lineup._replace(crowd=space.crowd(cast, reach, INDIVIDUALS, seed=0))


def fit_crowd(measurer: Measurer) -> float:
    """The widest reach at which a crowd of the trained characters holds the floor."""
    config = measurer.evaluator.config
    book = measurer.book
    cast = Lineup.of_trained(measurer.evaluator.policy.personalities())
    if not has_improved(book, cast.trained):
        return REACHES[0]
    for reach in REACHES[:-1]:
        lineup = with_crowd(cast, measurer.evaluator.policy.space, reach)
        crowd = str(lineup.crowd_player)
        for page in book.pages:  # a first look, which most crowds that are too wide already fail
            measurer.play(page, lineup, {crowd: FIRST_EPISODES})
        if not _too_wide(book, crowd, cast.trained, config.cast.quality_floor, settled=False):
            measurer.settle(lineup)
            if not _too_wide(book, crowd, cast.trained, config.cast.quality_floor, settled=True):
                return reach
        measurer.forget(crowd)
    return REACHES[-1]


def _too_wide(book: Scorebook, crowd: str, trained: list[str], floor: float, settled: bool) -> bool:
    for page in (page for page in book.finest([*trained, crowd]) if beats_random(page, trained)):
        standing = standings(page, [crowd, *trained], trained)
        weakest = min((standing[player] for player in trained), key=lambda each: each.low)
        if weakest.low < floor:  # drawing a crowd in cannot make it surer than its characters
            short = standing[crowd].high < min(weakest.quality, floor)
        else:
            short = (standing[crowd].low if settled else standing[crowd].high) < floor
        # A good mean is not enough, since it can hide a few individuals who cannot play at all.
        usual = max(_poor_share(page, player, trained, floor) for player in trained)
        if short or wilson(_poor_share(page, crowd, trained, floor), page.samples[crowd].episodes)[0] > usual + FEW:
            return True
    return False


def _poor_share(page: Page, player: str, trained: list[str], floor: float) -> float:
    best = page.samples[best_of(page, trained)].mean_return
    random = page.samples[RANDOM].mean_return
    returns = np.array([*page.samples[player].returns.values()])
    return float(np.mean(quality(returns, best, random) < floor - POOR))
