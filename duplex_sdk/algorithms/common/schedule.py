"""Settings that change as a run goes on."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Linear:
    """Goes from the first value to the second `between` two points, and is level on either side."""

    between: tuple[float, float]
    values: tuple[float, float]

    def at(self, point: float | np.ndarray) -> float:
        return float(np.interp(point, self.between, self.values))


def approach(smoothed: np.ndarray, latest: np.ndarray, elapsed: float, lag: float) -> None:
    """Move an exponential moving average in place. `elapsed` and `lag` are in the same unit."""
    smoothed += -np.expm1(-elapsed / lag) * (latest - smoothed)
