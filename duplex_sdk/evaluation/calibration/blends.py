"""Finding the blends that play badly, and correcting those that can be."""

from itertools import combinations

import numpy as np

from duplex_sdk.evaluation.calibration.rounds import Round
from duplex_sdk.results.controls import WeakBlend
from duplex_sdk.results.figures import character_name

CORRECTIONS = (0, 0.25, 0.5, 0.75)  # shares of the best character, tried in turn
MOST_PAIRS = 28

Pair = tuple[int, int]


def pairs_to_try(characters: int) -> list[Pair]:
    pairs = list(combinations(range(characters), 2))
    return pairs if len(pairs) <= MOST_PAIRS else []


def correct_blends(round_: Round) -> list[Pair]:
    """Mix into each even blend as little of the best character as holds the floor. Returns the pairs still in doubt."""
    pairs = pairs_to_try(len(round_.characters))
    correction = round_.layer.blend_correction
    if correction is None:
        return pairs
    best = int(round_.qualities(round_.cast).argmax())
    reached = dict.fromkeys(pairs, -np.inf)
    for share in CORRECTIONS:
        short = [pair for pair in pairs if reached[pair] < round_.floor]
        if not short or (share and not round_.has_time_for(len(short))):
            break
        blends = (1 - share) * _even_blends(round_, short) + share * round_.characters[best]
        for pair, quality in zip(short, round_.qualities(round_.play(blends), caution=1), strict=True):
            if quality > reached[pair]:
                reached[pair] = quality
                correction.set(pair, best, share)
    return [pair for pair in pairs if reached[pair] < round_.least]


def weak_blends(round_: Round, pairs: list[Pair]) -> list[WeakBlend]:
    if not pairs:
        return []
    records = round_.play(_even_blends(round_, pairs))
    judged = zip(pairs, round_.qualities(records), round_.qualities(records, caution=-1), strict=True)
    return [
        WeakBlend(characters=(character_name(i), character_name(j)), quality=quality)
        for (i, j), quality, at_best in judged
        if at_best < round_.least
    ]


def _even_blends(round_: Round, pairs: list[Pair]) -> np.ndarray:
    return round_.characters[np.array(pairs)].mean(1)
