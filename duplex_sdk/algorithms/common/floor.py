"""Holding a cast with a SimplexLayer to the floor, by reining in each character where it cannot be confirmed."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.evaluation.measuring import Measurer
from duplex_sdk.evaluation.planning import STRIDE
from duplex_sdk.evaluation.rollouts import CONFIRMATION_SEED
from duplex_sdk.results.figures import Rein, character_name
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.quality import quality
from duplex_sdk.results.scorebook import RANDOM, Page, standard_errors
from duplex_sdk.results.verdicts import (
    FIRST_EPISODES,
    best_of,
    clearly_under,
    falling_short,
    has_improved,
    worst_standings,
)

OWN_SHARES = (0.85, 0.7, 0.55, 0.4, 0.25)  # of a reined character's style; the rest is its partner's
LAST_RESORTS = (0.1, 0)  # for one that is under the floor, and not only too near it to confirm
PARTNERS = 3  # the best players, among whom a character finds the one that steadies it most
REINING_EPISODES = 80  # about what it takes to find one blend and to confirm it
PROMISE = 0.15  # of the way from the floor to the best: a blend that reaches less is not worth confirming


class Blend(NamedTuple):
    partner: int
    own_share: float


def enforce_floor(measurer: Measurer, *_: object) -> dict[str, Rein]:
    """Blend each character that cannot be confirmed with a stronger one, as little as will do. Changes the policy.

    The blends are chosen on seeds of their own, so the book's figures are never from the episodes that chose them.
    It serves as an Algorithm's `finish`, of whose arguments it needs only the first.
    """
    lineup = Lineup.of_trained(measurer.evaluator.policy.personalities())
    measurer.settle(lineup, close_calls=False)
    if not has_improved(measurer.book, lineup.trained):
        return {}
    reining = Reining(measurer, lineup.trained)
    # Clear misses come first, since close calls could take all the time that there is.
    while reining.tighten(clearly_under):
        measurer.settle(lineup, close_calls=False)
    measurer.settle(lineup)
    while reining.tighten(falling_short):
        measurer.settle(lineup)
    return _reins(measurer.book.pages, reining.blends)


class Reining:
    def __init__(self, measurer: Measurer, trained: list[str]) -> None:
        self.measurer = measurer
        self.trained = trained
        unreined = copy(measurer.evaluator)  # which keeps the export as it is at first
        self.trials = [Trials(unreined, page) for page in measurer.book.pages]
        self.blends: dict[tuple[int, int], Blend] = {}  # by page and character
        self.spent: set[tuple[int, int]] = set()  # those that no further blend helps

    def tighten(self, who: Callable[[list[Page], list[str], float], list[int]]) -> bool:
        """Give the next blend to the characters that `who` names on each page. Returns whether any has changed."""
        evaluator = self.measurer.evaluator
        floor = evaluator.config.cast.quality_floor
        changed: list[tuple[Page, int]] = []
        for number, page in enumerate(self.measurer.book.pages):
            parts = page.finest(self.trained)
            qualities = worst_standings(parts, self.trained)[0]
            for own in who(parts, self.trained, floor):
                owed = REINING_EPISODES * len(evaluator.reported) * (len(changed) + 1)
                if (number, own) in self.spent or not evaluator.allowance.grants(owed):
                    continue
                partners = [i for i in np.argsort(-qualities)[:PARTNERS].tolist() if qualities[i] > qualities[own]]
                steady = [i for i in partners if (number, i) not in self.blends]
                shares = OWN_SHARES + LAST_RESORTS if qualities[own] < floor else OWN_SHARES
                if blend := self.trials[number].next_blend(own, steady, shares, self.blends.get((number, own))):
                    self.blends[number, own] = blend
                    _apply(evaluator, page, own, blend)
                    changed.append((page, own))
                else:
                    self.spent.add((number, own))
        if changed:
            evaluator.export(self.measurer.book.seed)
        for page, own in changed:
            self.measurer.forget(character_name(own), [page])
        return bool(changed)


class Trials:
    """Trying blends in one context, each on no more seeds than it takes to turn it down."""

    def __init__(self, unreined: Evaluator, page: Page) -> None:
        self.unreined = unreined
        self.page = page
        self.pure = unreined.policy.personalities()
        self.seeds = unreined.seeds(CONFIRMATION_SEED, FIRST_EPISODES)

    def next_blend(self, own: int, partners: list[int], shares: Sequence[float], last: Blend | None) -> Blend | None:
        """The least tightening that promises to hold the floor; failing that, the best one, if any helps."""
        floor = self.unreined.config.cast.quality_floor
        random = self.page.samples[RANDOM].mean_return
        shares = [share for share in shares if last is None or share < last.own_share]
        if not (partners and shares):
            return None
        few = len(self.unreined.seeds(0, STRIDE))
        tried: dict[Blend, float] = {}  # mean returns
        for share in shares:
            candidates = [Blend(partner, share) for partner in partners]
            glimpses = self._returns(own, candidates, self.seeds[:few])
            blend = candidates[glimpses.mean(1).argmax()]
            returns = glimpses[glimpses.mean(1).argmax()]
            if quality(returns.mean(), self.bar[:few].mean(), random) >= floor or share == shares[-1]:
                returns = np.append(returns, self._returns(own, [blend], self.seeds[few:]))
                luck = min(standard_errors(returns), standard_errors(returns - self.bar))
                if quality(returns.mean() - luck, self.bar.mean(), random) >= floor + PROMISE * (1 - floor):
                    return blend
                tried[blend] = returns.mean()
        strongest = max(tried, key=tried.__getitem__)
        return strongest if tried[strongest] > self._returns(own, [last or Blend(own, 1)], self.seeds).mean() else None

    @cached_property
    def bar(self) -> np.ndarray:
        """The best character's returns."""
        trained = [character_name(i) for i in range(len(self.pure))]
        best = trained.index(best_of(self.page, trained))
        return self._returns(best, [Blend(best, 1)], self.seeds)[0]

    def _returns(self, own: int, blends: list[Blend], seeds: range) -> np.ndarray:
        mixed = [share * self.pure[own] + (1 - share) * self.pure[partner] for partner, share in blends]
        records = self.unreined.play(np.array(mixed), seeds, [self.page.context])
        return np.array([[episode.score for episode in record[0]] for record in records])


def _apply(evaluator: Evaluator, page: Page, own: int, blend: Blend) -> None:
    policy = evaluator.policy
    contexts = evaluator.contexts
    here = [contexts.decode(np.array(anchor), contexts.drawn) == page.context for anchor in policy.layout.contexts]
    policy.personality.rein_in(own, blend.partner, blend.own_share, here)


def _reins(pages: list[Page], blends: dict[tuple[int, int], Blend]) -> dict[str, Rein]:
    reins = {}
    for own in sorted({own for _, own in blends}):
        numbers = sorted(number for number, character in blends if character == own)
        tightest = min((blends[number, own] for number in numbers), key=lambda blend: blend.own_share)
        where = [pages[number].context for number in numbers if pages[number].context]
        reins[character_name(own)] = Rein(
            towards=character_name(tightest.partner), own_share=tightest.own_share, where=where
        )
    return reins
