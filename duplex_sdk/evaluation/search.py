"""Finding the best point of a space from noisy scores, without gradients. After ADAP's latent search."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from duplex_sdk.spec.personality import PersonalitySpace

BATCH = 8  # points scored at once, and the number of finalists
COMPETING = 0.25  # of the evaluations, to tell the finalists apart; the rest explore
FRESH = 1 / 3  # of those that explore; the rest move one of the best so far
NUDGE = 0.05  # the least reach of a move
JUMP = 0.5  # the most
HEATS = (8, 4, 2)  # finalists left in each

Scorer = Callable[[np.ndarray, range], np.ndarray]
"""Each point's mean score over some numbered trials. One trial of one point is an evaluation.

A trial brings every point the same luck, as far as the scorer can arrange it.
"""


class Found(NamedTuple):
    best: np.ndarray
    start_scores: np.ndarray
    evaluations: int
    span: float  # from the worst point's first score to the best's


def search(
    score: Scorer, space: PersonalitySpace, starts: np.ndarray, evaluations: int, random: np.random.Generator
) -> Found:
    """Explore from `starts` on one trial, then let the best few compete on new ones. Ties go to the earlier point."""
    each_heat = BATCH * max(round(COMPETING * evaluations / len(HEATS) / BATCH), 1)
    exploring = evaluations - each_heat * len(HEATS)
    opening = max(int(FRESH * exploring), len(starts))
    points = np.vstack([starts, space.draw(opening + -opening % BATCH - len(starts), random)])
    scores = score(points, range(1))
    while len(points) + BATCH <= exploring:
        # The better a point, the more often it is moved.
        parents = points[_ranked(scores)[(BATCH * random.random(BATCH) ** 2).astype(int)]]
        reach = NUDGE * (JUMP / NUDGE) ** random.random((BATCH, 1))
        moved = space.project(parents + reach * random.uniform(-1, 1, parents.shape))
        points = np.vstack([points, moved])
        scores = np.append(scores, score(moved, range(1)))

    trials = range(1)
    totals = scores
    finalists = points
    for size in HEATS:
        kept = _ranked(totals)[:size]
        trials = range(trials.stop, trials.stop + each_heat // size)
        finalists = finalists[kept]
        totals = totals[kept] + len(trials) * score(finalists, trials)
    spent = len(points) + each_heat * len(HEATS)
    return Found(finalists[totals.argmax()], scores[: len(starts)], spent, float(np.ptp(scores)))


def _ranked(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")
