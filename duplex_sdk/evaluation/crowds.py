"""Holding a cast's crowd to the floor, by drawing its individuals nearer to the characters."""

from functools import partial

import numpy as np

from duplex_sdk.evaluation.measuring import Measurer
from duplex_sdk.evaluation.planning import FEW_EPISODES
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.quality import quality
from duplex_sdk.results.scorebook import RANDOM, Page, Scorebook
from duplex_sdk.results.verdicts import FIRST_EPISODES, beats_random, best_of, has_improved, standings, wilson
from duplex_sdk.spec.personality import PersonalitySpace

REACHES = (1.0, 0.55, 0.3, 0.15, 0.05)
MOST_EPISODES = 128  # of one crowd in one context
INDIVIDUALS = 1024
POOR = 0.25  # an episode this far under the floor is a poor one
FEW = 0.01  # the share of its episodes by which a crowd may clearly have more poor ones than its worst character


def with_crowd(lineup: Lineup, space: PersonalitySpace, reach: float) -> Lineup:
    """With the crowd that its export would give, at full skill, since a difficulty is the designer's own choice."""
    cast = np.array([lineup.personalities[player] for player in lineup.players.values()], np.float32)
    cast[:, -1] = 0
    return lineup._replace(crowd=space.crowd(cast, reach, INDIVIDUALS, seed=0))


def fit_crowd(measurer: Measurer) -> float:
    """The widest reach at which a crowd of the trained characters is seen to hold the floor."""
    policy = measurer.evaluator.policy
    cast = Lineup.of_trained(policy.personalities())
    if not (has_improved(measurer.book, cast.trained) or measurer.evaluator.allowance.ran_out):
        return REACHES[0]
    for reach in REACHES[:-1]:
        lineup = with_crowd(cast, policy.space, reach)
        if _holds(measurer, lineup):
            return reach
        measurer.forget(str(lineup.crowd_player))
    return REACHES[-1]


def _holds(measurer: Measurer, lineup: Lineup) -> bool:
    """A crowd plays on while it is in doubt, as far as the allowance goes. One that stays in doubt is too wide."""
    evaluator = measurer.evaluator
    allowance = evaluator.allowance
    crowd = str(lineup.crowd_player)
    too_wide = partial(_too_wide, measurer.book, crowd, lineup.trained, evaluator.config.cast.quality_floor)
    played = 0
    count = int(np.clip(allowance.spare / evaluator.context_count, FEW_EPISODES, 2 * FIRST_EPISODES))
    while allowance.grants((count - played) * evaluator.context_count):
        for page in measurer.book.pages:
            measurer.play(page, lineup, {crowd: count})
        if too_wide(in_doubt=False):
            return False
        if not too_wide(in_doubt=True):
            return True
        played = count
        count *= 2
        if count > np.clip(played + allowance.spare / evaluator.context_count, 2 * FIRST_EPISODES, MOST_EPISODES):
            return False
    return False


def _too_wide(book: Scorebook, crowd: str, trained: list[str], floor: float, in_doubt: bool) -> bool:
    """`in_doubt` is the answer for a crowd whose episodes leave it open."""
    for page in (page for page in book.finest([*trained, crowd]) if beats_random(page, trained)):
        standing = standings(page, [crowd, *trained], trained)
        own = standing[crowd]
        weakest = min((standing[player] for player in trained), key=lambda each: each.low)
        if weakest.low < floor:  # drawing a crowd in cannot make it surer than its characters
            short = own.high < min(weakest.quality, floor)
        elif in_doubt:
            short = own.quality - (own.high - own.quality) < floor
        else:
            short = own.high < floor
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
