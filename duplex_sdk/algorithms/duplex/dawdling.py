"""In a sparse game that is won by ending it, a style must not pay more for a step than wasting that step costs.

Or the character would go on with its style for ever, and the floor would learn of that only at the time limit.
"""

from typing import NamedTuple

import numpy as np

from duplex_sdk.algorithms.duplex.tuning import TUNING


class Dawdling(NamedTuple):
    step_cost: float  # in the critic's units
    traits: np.ndarray  # of the latest steps [rows, K]

    def strongest_pushes(self, directions: np.ndarray, usual_traits: np.ndarray) -> np.ndarray:
        """`directions` are what a push of 1 pays for a unit of each trait. [..., K], [..., K] → [...]"""
        best_steps = np.quantile(directions @ self.traits.T, TUNING.best_steps, axis=-1)
        wages = best_steps - (directions * usual_traits).sum(-1)
        return TUNING.dawdling_wage * self.step_cost / wages.clip(min=1e-3)


def step_cost(value: float, idle_reward: float, discount: float) -> float:
    """What a step that gets nowhere loses: V − (r + γ V)."""
    return max((1 - discount) * value - idle_reward, 0)
