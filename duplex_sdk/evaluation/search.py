"""Finding the best point of a space from noisy scores, without gradients. After ADAP's latent search."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

BATCH = 8  # points scored at once, and the number of finalists
COMPETING = 0.25  # of the evaluations, to tell the finalists apart; the rest explore
FRESH = 1 / 3  # of those that explore; the rest move one of the best so far
NUDGE, JUMP = 0.05, 0.5  # the least and the most reach of a move
HEATS = (8, 4, 2)  # finalists left in each

Scorer = Callable[[np.ndarray, range], np.ndarray]
"""Each point's mean score over some numbered trials. One trial of one point is an evaluation.

A trial brings every point the same luck, as far as the scorer can arrange it.
"""


class Space(Protocol):
    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Points from all over the space."""

    def project(self, points: np.ndarray) -> np.ndarray:
        """Bring points that were moved back into the space."""


class Sphere(NamedTuple):
    size: int

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        return self.project(random.normal(size=(count, self.size)))

    def project(self, points: np.ndarray) -> np.ndarray:
        return points / np.linalg.norm(points, axis=1, keepdims=True)


class Blends(NamedTuple):
    """A weight for each character, then a setting for each dial."""

    characters: int
    dials: int

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        # Mostly two or three characters, since an even mix of many is always much the same.
        weights = random.dirichlet(np.full(self.characters, 1.5 / self.characters), count)
        return np.hstack([weights, random.uniform(-1, 1, (count, self.dials))])

    def project(self, points: np.ndarray) -> np.ndarray:
        weights, dials = np.split(points, [self.characters], 1)
        # The nearest point of the simplex, which leaves out the characters that were only just in.
        excess = (np.sort(weights)[:, ::-1].cumsum(1) - 1) / np.arange(1, self.characters + 1)
        return np.hstack([(weights - excess.max(1, keepdims=True)).clip(min=0), dials.clip(-1, 1)])


class Found(NamedTuple):
    best: np.ndarray
    start_scores: np.ndarray
    evaluations: int
    span: float  # from the worst point's first score to the best's


def search(score: Scorer, space: Space, starts: np.ndarray, evaluations: int, random: np.random.Generator) -> Found:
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
        points, scores = np.vstack([points, moved]), np.append(scores, score(moved, range(1)))

    trials, totals, finalists = range(1), scores, points
    for size in HEATS:
        kept, trials = _ranked(totals)[:size], range(trials.stop, trials.stop + each_heat // size)
        finalists = finalists[kept]
        totals = totals[kept] + len(trials) * score(finalists, trials)
    spent = len(points) + each_heat * len(HEATS)
    return Found(finalists[totals.argmax()], scores[: len(starts)], spent, float(np.ptp(scores)))


def _ranked(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")
