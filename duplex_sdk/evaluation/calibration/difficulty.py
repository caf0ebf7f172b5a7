"""Finding how much each character has to be impaired to keep a given share of its advantage over random play."""

from typing import NamedTuple

import numpy as np
import torch

from duplex_sdk.evaluation.calibration.rounds import Round

FIRST_IMPAIRMENTS = np.array([0.15, 0.3, 0.45, 0.6, 0.8])
AIMS = np.array([0.8, 0.65, 0.5, 0.35, 0.2])  # shares of the return, near which later passes measure
HANDICAP = -1  # its column in a personality


class Curves(NamedTuple):
    """Measured points, as [character, point]."""

    impairments: np.ndarray
    shares: np.ndarray  # of the character's own return above random play

    def impairments_for(self, wanted: np.ndarray) -> np.ndarray:
        return np.array([impairments_for(wanted, *curve) for curve in zip(*self, strict=True)])


def rough_curves(round_: Round) -> Curves:
    episodes = round_.episodes // 3
    curves = _measured(round_, np.tile(FIRST_IMPAIRMENTS, (len(round_.cast), 1)), episodes)
    return _refined(round_, curves, episodes)


def calibrate_difficulty(round_: Round, rough: Curves) -> None:
    table = round_.layer.impairments
    wanted = np.linspace(1, 0, table.shape[1])[1:]  # a handicap of 0 stays unimpaired
    table[:, 1:] = torch.from_numpy(_refined(round_, rough, round_.episodes).impairments_for(wanted))


def impairments_for(wanted: np.ndarray, impairments: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Invert a noisy falling curve: the impairment for a share is how much of the curve lies above that share."""
    order = impairments.argsort()
    curve = np.interp(np.linspace(0, 1, 1001), [0, *impairments[order], 1], [1, *shares[order], 0])
    return (curve > wanted[:, None]).mean(1)


def _refined(round_: Round, curves: Curves, episodes: int) -> Curves:
    """A return often falls off a cliff, so each pass measures where the ones before found it."""
    more = _measured(round_, curves.impairments_for(AIMS), episodes)
    return Curves(np.hstack([curves.impairments, more.impairments]), np.hstack([curves.shares, more.shares]))


def _measured(round_: Round, impairments: np.ndarray, episodes: int) -> Curves:
    evaluator = round_.evaluator
    seeds = evaluator.seeds(round_.seeds[0], episodes)

    def above_random(returns: np.ndarray) -> np.ndarray:
        return np.ma.filled((returns - round_.random).mean((1, 2)), 0)

    own = above_random(evaluator.returns(round_.cast)[..., : len(seeds)]).clip(min=1e-12)
    sweeps = round_.sweep(HANDICAP, impairments, seeds)
    left = np.array([above_random(evaluator.returns(records)) for records in sweeps])
    return Curves(impairments, left / own[:, None])
