"""Finding how much each character has to be impaired to keep a given share of its advantage over random play.

Every episode is played at an impairment of its own, and a falling curve is fitted through them all.
"""

from typing import NamedTuple

import numpy as np
import torch

from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.results.figures import character_name
from duplex_sdk.results.scorebook import RANDOM, Scorebook

LEAST_EPISODES = 24  # of each character, over all contexts; with fewer, a difficulty is often off by over 0.1
MOST_EPISODES = 128
SHARE = 0.8  # of the episodes to spare, which leaves some for the crowd
OFFSETS = (0.5, 0.9)  # for each pass, where it aims within each of its equal stretches of the curve
HANDICAP = -1  # its column in a personality


class Point(NamedTuple):
    impairment: float
    share: float  # of the character's own return above random play
    weight: float  # that return, which differs between contexts


def calibrate_difficulty(evaluator: Evaluator, book: Scorebook) -> None:
    """A return often falls off a cliff, so the second pass plays where the first found it falling."""
    table = evaluator.policy.personality.impairments
    each = np.clip(SHARE * evaluator.allowance.spare / len(table), LEAST_EPISODES, MOST_EPISODES)
    turns = np.arange(int(each / len(OFFSETS)))
    curves: list[list[Point]] = [[] for _ in table]
    for number, offset in enumerate(OFFSETS):
        _measure(evaluator, book, curves, aims=(turns + offset) / len(turns), turns=turns + number * len(turns))
    wanted = np.linspace(1, 0, table.shape[1])[1:]  # a handicap of 0 stays unimpaired
    table[:, 1:] = torch.tensor(np.array([fitted_impairments(wanted, curve) for curve in curves]))


def fitted_impairments(wanted: np.ndarray, points: list[Point]) -> np.ndarray:
    """The impairments that leave the `wanted` shares, by isotonic regression."""
    blocks: list[np.ndarray] = []  # of neighbouring points, as weighted sums of 1, impairment and share
    for point in sorted(points):
        block = point.weight * np.array([1, point.impairment, point.share])
        while blocks and blocks[-1][2] / blocks[-1][0] < block[2] / block[0]:  # until the curve falls
            block += blocks.pop()
        blocks.append(block)
    weights, impairments, shares = np.reshape(blocks, (-1, 3)).T
    return impairments_for(wanted, impairments / weights, shares / weights)


def impairments_for(wanted: np.ndarray, impairments: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Invert a falling curve: the impairment for a share is how much of the curve lies above that share."""
    order = impairments.argsort()
    curve = np.interp(np.linspace(0, 1, 1001), [0, *impairments[order], 1], [1, *shares[order], 0])
    return (curve > wanted[:, None]).mean(1)


def _measure(
    evaluator: Evaluator, book: Scorebook, curves: list[list[Point]], aims: np.ndarray, turns: np.ndarray
) -> None:
    """Add to each character's curve a point where it is expected to keep each of the `aims`. Contexts take turns."""
    # [aim, character], so that a batch holds episodes of like length.
    personalities = np.tile(evaluator.policy.personalities(), (len(aims), 1, 1))
    personalities[..., HANDICAP] = np.transpose([fitted_impairments(aims, curve) for curve in curves])
    page_numbers = (turns[:, None] + np.arange(len(curves))) % len(book.pages)
    for number in np.unique(page_numbers):
        page = book.pages[number]
        random = page.samples[RANDOM].mean_return
        samples = [page.samples[character_name(i)] for i in range(len(curves))]
        places = np.argwhere(page_numbers == number)
        seeds = [book.seed + int(turns[aim]) % samples[i].episodes for aim, i in places]
        episodes = evaluator.play_each(personalities[page_numbers == number], seeds, page.context)
        for (aim, i), seed, episode in zip(places, seeds, episodes, strict=True):
            # The character has played this seed at full skill, which shows how much of the score is the seed's luck.
            luck = aims[aim] * (samples[i].returns[seed] - samples[i].mean_return)
            advantage = samples[i].mean_return - random
            if advantage > 0:
                share = (episode.score - luck - random) / advantage
                curves[i].append(Point(personalities[aim, i, HANDICAP], share, advantage))
