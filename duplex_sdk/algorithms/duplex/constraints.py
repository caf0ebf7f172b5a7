"""How much each character cares for the game, and how much for being different. DUPLEX and DOMiNO differ only here."""

from typing import NamedTuple

import numpy as np

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.config import Config

MARGIN = 0.3  # of the way from the floor to the best: training aims this far above the floor
STRENGTH = 9.0
LEAST_GAP = 1.0  # in standard deviations of the traits
STEEPNESS = 0.8  # k, in units of 1 / (1 − ρ)
CORRECTION = 16.0  # how fast β moves to cancel a lasting error
SMOOTHING = 0.04  # as a share of the run
MULTIPLIER_RATE, DOMINO_STRENGTH = 1000.0, 2.0  # the best of a search on the racer


class Standing(NamedTuple):
    """The cast as the coach sees it. Arrays are [anchor context, character, ...], in the critic's units."""

    values: np.ndarray  # return above the random policy's
    best: np.ndarray  # v̂
    pace: np.ndarray  # the cast's mean reward per step above the random policy's
    gaps: np.ndarray  # ψ_i − ψ_j
    elapsed: float  # the share of the run since the last look
    ramp: float  # how far diversity has been brought in
    strictness: np.ndarray  # how far the time for trying out new styles is over


def aim(floor: float) -> float:
    return floor + MARGIN * (1 - floor)


def approach(smoothed: np.ndarray, latest: np.ndarray, elapsed: float, lag: float = SMOOTHING) -> None:
    smoothed += -np.expm1(-elapsed / lag) * (latest - smoothed)


class SoftBound:
    """DUPLEX: the game always counts in full, and diversity by λ χ."""

    def __init__(self, config: Config, shape: tuple[int, int]) -> None:
        self.settings, self.floor = config.duplex, config.cast.quality_floor
        self.freedom, self.scale = np.zeros(shape), np.zeros(shape)  # λ and χ
        self.share = np.full(shape, aim(self.floor))  # β

    def weigh(self, cast: Standing) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the game's value and of the diversity value."""
        room, quality = 1 - self.floor, cast.values / cast.best
        # The sigmoid alone settles wherever its pull and the game's cancel, which is not at the floor.
        self.share -= CORRECTION * cast.elapsed * cast.strictness * (quality - aim(self.floor)).clip(-room, room)
        self.share.clip(self.floor - 2 * room, 1 + 5 * room, out=self.share)
        if self.settings.soft_bound:
            freedom = equations.soft_lower_bound(cast.values, cast.best, self.share, STEEPNESS / room)
        else:
            freedom = (quality > aim(self.floor)).astype(float)
        approach(self.freedom, freedom, cast.elapsed)

        # By each character's own gap: twins are pushed hardest, and one that has found a style is left to master it.
        scale = equations.intrinsic_scale(cast.pace, np.linalg.norm(cast.gaps, axis=-1), self.floor, LEAST_GAP)
        approach(self.scale, scale if self.settings.dynamic_scale else np.full_like(scale, room / 2), cast.elapsed)
        return np.ones_like(freedom), STRENGTH * self.freedom * self.scale

    def state(self) -> State:
        return {"freedom": self.freedom, "scale": self.scale, "share": self.share}


class Lagrangian:
    """DOMiNO: σ(μ) for the game and 1 − σ(μ) for diversity, with μ descending the constraint."""

    def __init__(self, config: Config, shape: tuple[int, int]) -> None:
        self.floor = config.cast.quality_floor
        self.multiplier = np.zeros(shape)  # μ

    @property
    def freedom(self) -> np.ndarray:
        return equations.sigmoid(-self.multiplier)

    def weigh(self, cast: Standing) -> tuple[np.ndarray, np.ndarray]:
        gradient = equations.multiplier_gradient(self.multiplier, cast.values / cast.best, aim(self.floor))
        self.multiplier -= MULTIPLIER_RATE * cast.elapsed * cast.ramp * gradient
        self.multiplier.clip(-4, 4, out=self.multiplier)
        # Its diversity reward is φ · (ψ_i − ψ_j) as it stands, so the push grows with the gap.
        return 1 - cast.ramp * self.freedom, DOMINO_STRENGTH * self.freedom * np.linalg.norm(cast.gaps, axis=-1)

    def state(self) -> State:
        return {"multiplier": self.multiplier}
