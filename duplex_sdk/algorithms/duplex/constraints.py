"""How much each character cares for the game, and how much for being different. DUPLEX and DOMiNO differ only here."""

from typing import NamedTuple, Protocol

import numpy as np

from duplex_sdk.algorithms.common.schedule import approach
from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.algorithms.duplex.settings import DuplexSettings
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.config import Config


class CastStats(NamedTuple):
    """Arrays are [anchor context, character, ...]."""

    values: np.ndarray  # v: return above the random policy's
    best: np.ndarray  # v̂
    qualities: np.ndarray  # v / v̂
    pace: np.ndarray  # v_e: the cast's mean reward per step above the random policy's, in the critic's units
    gaps: np.ndarray  # ψ_i − ψ_j, in the critic's units
    elapsed: float  # how much older the run has grown since the last refresh, as a share of its age
    ramp: float  # how far diversity has been brought in
    rated: np.ndarray  # whether every character has been rated there
    strictness: np.ndarray  # how far the time for trying out new styles is over


class Constraint(Protocol):
    def __init__(self, config: Config, shape: tuple[int, int]) -> None: ...

    @property
    def lambda_(self) -> np.ndarray:
        """How free each character is to differ, from 0 to 1."""

    def weigh(self, cast: CastStats) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the game's value and of the diversity value."""

    def state(self) -> State: ...


def target_quality(rho: float) -> float:
    return rho + TUNING.margin * (1 - rho)


class SoftBound:
    """DUPLEX: the game always counts in full, and diversity by λ χ."""

    def __init__(self, config: Config, shape: tuple[int, int]) -> None:
        self.settings = DuplexSettings.of(config)
        self.rho = config.cast.quality_floor
        self.lambda_ = np.zeros(shape)
        self.chi = np.zeros(shape)
        self.boost = np.ones(shape)
        self.beta = np.full(shape, target_quality(self.rho))

    def weigh(self, cast: CastStats) -> tuple[np.ndarray, np.ndarray]:
        self._correct_beta(cast)
        self._use_room(cast)
        approach(self.lambda_, self._latest_lambda(cast), cast.elapsed, TUNING.constraint_lag)
        approach(self.chi, self._latest_chi(cast), cast.elapsed, TUNING.constraint_lag)
        return np.ones_like(self.chi), TUNING.strength * self.boost * self.lambda_ * self.chi

    def state(self) -> State:
        return {"lambda": self.lambda_, "chi": self.chi, "beta": self.beta, "boost": self.boost}

    def _correct_beta(self, cast: CastStats) -> None:
        """The sigmoid alone settles wherever its pull and the game's cancel, which is not at the floor."""
        room = 1 - self.rho
        error = (cast.qualities - target_quality(self.rho)).clip(-room, room)
        self.beta -= TUNING.beta_rate * cast.elapsed * cast.strictness * error
        under, over = TUNING.beta_range
        self.beta.clip(self.rho - under * room, 1 + over * room, out=self.beta)

    def _use_room(self, cast: CastStats) -> None:
        """λ is at most 1, so by itself it leaves the room above the floor unused wherever a style comes cheap."""
        target = target_quality(self.rho)
        room = np.where(cast.rated, ((cast.qualities - target) / (1 - target)).clip(-2, 1), 0)
        room = np.where(room > 0, room * (1 - cast.strictness), room)
        self.boost *= np.exp(TUNING.boost_rate * cast.elapsed * cast.ramp * room)
        self.boost.clip(1, TUNING.most_boost, out=self.boost)

    def _latest_lambda(self, cast: CastStats) -> np.ndarray:
        if not self.settings.soft_bound:
            return (cast.qualities > target_quality(self.rho)).astype(float)
        return equations.soft_lower_bound(cast.values, cast.best, self.beta, TUNING.steepness / (1 - self.rho))

    def _latest_chi(self, cast: CastStats) -> np.ndarray:
        """By each character's own gap: twins are pushed hardest, and one with a style is left to master it."""
        if not self.settings.dynamic_scale:
            return np.full_like(self.chi, (1 - self.rho) / 2)
        return equations.intrinsic_scale(cast.pace, np.linalg.norm(cast.gaps, axis=-1), self.rho, TUNING.least_gap)


class Lagrangian:
    """DOMiNO: σ(μ) for the game and 1 − σ(μ) for diversity, with μ descending the constraint."""

    def __init__(self, config: Config, shape: tuple[int, int]) -> None:
        self.rho = config.cast.quality_floor
        self.mu = np.zeros(shape)

    @property
    def lambda_(self) -> np.ndarray:
        return equations.sigmoid(-self.mu)

    def weigh(self, cast: CastStats) -> tuple[np.ndarray, np.ndarray]:
        gradient = equations.multiplier_gradient(self.mu, cast.qualities, target_quality(self.rho))
        self.mu -= TUNING.multiplier_lr * cast.elapsed * cast.ramp * gradient
        self.mu.clip(-TUNING.multiplier_limit, TUNING.multiplier_limit, out=self.mu)
        # Its diversity reward is φ · (ψ_i − ψ_j) as it stands, so the push grows with the gap.
        diversity = TUNING.domino_strength * self.lambda_ * np.linalg.norm(cast.gaps, axis=-1)
        return 1 - cast.ramp * self.lambda_, diversity

    def state(self) -> State:
        return {"mu": self.mu}
