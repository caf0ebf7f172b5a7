"""Holding a cast with a SimplexLayer to the floor, by reining in each character where it cannot be confirmed."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.evaluation.measuring import FIRST_EPISODES, Measurer
from duplex_sdk.evaluation.rollouts import CONFIRMATION_SEED
from duplex_sdk.results.figures import Rein, character_name
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.quality import quality
from duplex_sdk.results.scorebook import RANDOM, Page, standard_errors
from duplex_sdk.results.verdicts import best_of, falling_short, has_improved, worst_standings

OWN_SHARES = (0.85, 0.7, 0.55, 0.4, 0.25)  # of a reined character's style; the rest is its partner's
PARTNERS = 3  # the best players, among whom a character finds the one that steadies it most
PROMISE = 0.15  # of the way from the floor to the best: a blend that reaches less is not worth confirming


class Blend(NamedTuple):
    partner: int
    own_share: float


def enforce_floor(measurer: Measurer, *_: object) -> dict[str, Rein]:
    """Blend each character that cannot be confirmed with a stronger one, as little as will do. Changes the policy.

    The blends are chosen on seeds of their own, so the book's figures are never from the episodes that chose them.
    It serves as an Algorithm's `finish`, of whose arguments it needs only the first.
    """
    evaluator = measurer.evaluator
    book = measurer.book
    lineup = Lineup.of_trained(evaluator.policy.personalities())
    floor = evaluator.config.cast.quality_floor
    measurer.settle(lineup)
    if not has_improved(book, lineup.trained):
        return {}
    unreined = Evaluator(evaluator.world, deepcopy(evaluator.policy), evaluator.config)
    unreined.graph = evaluator.graph
    blends: dict[tuple[int, int], Blend] = {}  # by page and character
    spent: set[tuple[int, int]] = set()
    while True:
        changed = set()
        for number, page in enumerate(book.pages):
            parts = page.finest(lineup.trained)
            qualities = worst_standings(parts, lineup.trained)[0]
            for own in falling_short(parts, lineup.trained, floor):
                if (number, own) in spent:
                    continue
                partners = [i for i in np.argsort(-qualities)[:PARTNERS].tolist() if qualities[i] > qualities[own]]
                steady = [i for i in partners if (number, i) not in blends]
                if blend := _next_blend(unreined, page, own, steady, blends.get((number, own))):
                    blends[number, own] = blend
                    _apply(evaluator, page, own, blend)
                    changed.add(own)
                else:
                    spent.add((number, own))
        if not changed:
            return _reins(book.pages, blends)
        evaluator.export(book.seed)
        for own in changed:
            measurer.forget(character_name(own))
        measurer.settle(lineup)


def _next_blend(unreined: Evaluator, page: Page, own: int, partners: list[int], last: Blend | None) -> Blend | None:
    """The least tightening that promises to hold the floor; failing that, the best one, if any helps."""
    pure = unreined.policy.personalities()
    floor = unreined.config.cast.quality_floor
    shares = [share for share in OWN_SHARES if last is None or share < last.own_share]
    if not (partners and shares):
        return None
    trained = [character_name(i) for i in range(len(pure))]
    best = trained.index(best_of(page, trained))
    seeds = unreined.seeds(CONFIRMATION_SEED, FIRST_EPISODES)

    def returns(personalities: list[np.ndarray]) -> np.ndarray:
        records = unreined.play(np.array(personalities), seeds, [page.context])
        return np.array([[episode.score for episode in record[0]] for record in records])

    def mixed(blend: Blend) -> np.ndarray:
        return blend.own_share * pure[own] + (1 - blend.own_share) * pure[blend.partner]

    (bar,) = returns([pure[best]])
    random = page.samples[RANDOM].mean_return
    tried: dict[Blend, float] = {}
    for share in shares:
        candidates = [Blend(partner, share) for partner in partners]
        tried_returns = returns([mixed(blend) for blend in candidates])
        luck = np.minimum(standard_errors(tried_returns), standard_errors(tried_returns - bar))
        cautious = quality(tried_returns.mean(1) - luck, bar.mean(), random)
        if cautious.max() >= floor + PROMISE * (1 - floor):
            return candidates[cautious.argmax()]
        tried |= zip(candidates, tried_returns.mean(1), strict=True)
    strongest = max(tried, key=tried.__getitem__)
    return strongest if tried[strongest] > returns([mixed(last) if last else pure[own]]).mean() else None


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
