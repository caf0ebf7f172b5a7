"""What a scorebook's episodes are enough to say: who holds the floor, who stalls, and whether anything was learned."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from duplex_sdk.results.quality import quality
from duplex_sdk.results.scorebook import RANDOM, UNTRAINED, Page, Sample, Scorebook, covariance

STANDARD_ERRORS = 2  # either side of a mean, which is about a 95% interval
TAIL = NormalDist().cdf(-STANDARD_ERRORS)
FIRST_EPISODES = 16  # of a character in each context; fewer seldom settle anything
UNSEEN_MISHAPS = 3  # the rule of three: what n episodes never showed may still happen in 3 of n
CONTENDING = 0.5  # the quality from which a rival might turn out to be the best
ROOM = 0.5  # of the way from the floor to the best
STALLING = 0.1  # the share of episodes from which running out of time is a habit
BARELY_TRAINED = 0.25  # a drift of the weights that about 200 updates give
LEAST_GAIN = 0.02  # of the way from random play to the best, over an untrained network
LEAST_EARLY_GAIN = 0.25  # the same, for a network that is barely trained


class Standing(NamedTuple):
    """A player's quality, and the interval that holds it."""

    quality: float
    low: float
    high: float
    best: str
    threat: str  # the rival that gives `low`: the best, or one too little known to rule out that it is


def standings(page: Page, players: Sequence[str], rivals: Sequence[str]) -> dict[str, Standing]:
    """Each player against the best of the `rivals`."""
    everyone = list(dict.fromkeys([*rivals, *players, RANDOM]))
    samples = [page.samples[player] for player in everyone]
    means = np.array([sample.mean_return for sample in samples])
    episodes = np.array([sample.episodes for sample in samples])
    bars = means[: len(rivals)]
    random = means[-1]
    best = int(bars.argmax())
    if bars[best] <= random:
        return dict.fromkeys(players, Standing(0, 0, 0, rivals[best], rivals[best]))

    # [player, rival]: q = (x − r) / (b − r) moves as x − q b − (1 − q) r does, over b − r.
    q = quality(means[:, None], bars, random)
    shared = _cautious_covariance(samples)
    variance = (
        shared.diagonal()[:, None]
        + q**2 * shared.diagonal()[: len(rivals)]
        + (1 - q) ** 2 * shared[-1, -1]
        - 2 * q * shared[:, : len(rivals)]
        - 2 * (1 - q) * shared[:, -1:]
        + 2 * q * (1 - q) * shared[-1, : len(rivals)]
    )
    contenders = quality(bars, bars[best], random) >= CONTENDING
    luck = STANDARD_ERRORS * np.sqrt(variance.clip(min=0)) / np.where(contenders, bars - random, np.inf)
    mishaps = UNSEEN_MISHAPS * np.abs(q) / episodes[:, None]
    np.fill_diagonal(mishaps, 0)  # nobody falls behind itself
    lows = np.where(contenders, q - np.hypot(luck, mishaps), np.inf)

    found = {}
    for player in players:
        i = everyone.index(player)
        high = q[i, best] + luck[i, best] if episodes[i] > 1 else max(q[i, best], 1)
        high = min(high, 1) if player in rivals else high
        found[player] = Standing(q[i, best], lows[i].min(), high, rivals[best], rivals[lows[i].argmin()])
    return found


def worst_standings(pages: Sequence[Page], players: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each player's quality and the low end of its interval, in the worst context where there is any skill to keep."""
    figures = [np.ones((len(players), 2))]
    for page in (page for page in pages if beats_random(page, players)):
        figures.append(np.array([(each.quality, each.low) for each in standings(page, players, players).values()]))
    qualities, lows = np.min(figures, 0).T
    return qualities, lows


def has_room(qualities: Any, floor: float) -> Any:
    """Whether a quality is so far above the floor that the floor is not what holds it back."""
    return qualities >= floor + ROOM * (1 - floor)


def falling_short(pages: Sequence[Page], players: Sequence[str], floor: float) -> list[int]:
    """The places of those who are not confirmed because of how they play, rather than because the game is noisy."""
    qualities, lows = worst_standings(pages, players)
    return np.flatnonzero((lows < floor) & ~has_room(qualities, floor)).tolist()


def clearly_under(pages: Sequence[Page], players: Sequence[str], floor: float) -> list[int]:
    """The places of those whose whole interval is under the floor in some context."""
    found = [standings(page, players, players) for page in pages if beats_random(page, players)]
    return [i for i, player in enumerate(players) if any(standing[player].high < floor for standing in found)]


def lead_over(page: Page, player: str, other: str) -> tuple[float, float]:
    """How far one player's mean return is above another's, and how much of that luck could explain."""
    samples = [page.samples[player], page.samples[other]]
    lead = samples[0].mean_return - samples[1].mean_return
    if min(sample.episodes for sample in samples) == 1:  # which shows nothing of how returns vary
        return lead, np.inf
    contrast = np.array([1, -1])
    variance = contrast @ _cautious_covariance(samples) @ contrast
    return lead, STANDARD_ERRORS * np.sqrt(max(variance, 0))


def _cautious_covariance(samples: Sequence[Sample]) -> np.ndarray:
    """Few episodes may understate their own error, so each is widened to Student's t, by the Cornish-Fisher series."""
    freedom = np.array([max(sample.episodes - 1, 1) for sample in samples])
    square = STANDARD_ERRORS**2
    widening = 1 + (square + 1) / (4 * freedom) + (5 * square**2 + 16 * square + 3) / (96 * freedom**2)
    return covariance(samples) * np.outer(widening, widening)


def best_of(page: Page, players: Sequence[str]) -> str:
    return max(players, key=lambda player: page.samples[player].mean_return)


def beats_random(page: Page, players: Sequence[str]) -> bool:
    lead, luck = lead_over(page, best_of(page, players), RANDOM)
    return lead > luck


def has_improved(book: Scorebook, players: Sequence[str]) -> bool:
    """Whether, in any context, the best clearly beats an untrained network, which itself often beats random play."""
    if book.drift is None:
        return True
    for page in (page for page in book.pages if UNTRAINED in page.samples):
        best = best_of(page, players)
        lead, luck = lead_over(page, best, UNTRAINED)
        reached = page.samples[best].mean_return
        span = reached - page.samples[RANDOM].mean_return
        # A hazard that only random play meets makes the span huge, so for a trained cast its own return counts too.
        least = LEAST_EARLY_GAIN * span if book.drift < BARELY_TRAINED else LEAST_GAIN * min(span, abs(reached))
        if book.drift and lead > max(luck, least):
            return True
    return False


def stalls(page: Page, players: Sequence[str], floor: float) -> dict[str, float]:
    """The share of each player's episodes that ran out of time and paid for it. In a game of survival, none do."""
    best = page.samples[best_of(page, players)]
    shares = {}
    for player in players:
        sample = page.samples[player]
        late = set(sample.late_seeds)
        if ended := [value for seed, value in sample.returns.items() if seed not in late]:
            # The median, since a few deaths would pull a mean below the late episodes.
            usual = np.median(ended)
            shares[player] = sum(sample.returns[seed] < usual for seed in late) / sample.episodes
        else:  # it has no ending of its own to compare with
            poor = quality(sample.mean_return, best.mean_return, page.samples[RANDOM].mean_return) < floor
            shares[player] = sample.timed_out if poor and best.timed_out < STALLING else 0.0
    return shares


def wilson(rate: float, episodes: int, tail: float = TAIL) -> tuple[float, float]:
    """The interval for a rate, which admits doubt even when every episode went the same way."""
    pull = NormalDist().inv_cdf(tail) ** 2 / episodes
    reach = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    low = 0.0 if rate == 0 else (rate + pull / 2 - reach) / (1 + pull)
    high = 1.0 if rate == 1 else (rate + pull / 2 + reach) / (1 + pull)
    return low, high
