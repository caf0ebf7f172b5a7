"""The settings of the update that follow the run and the game. `progress` is the stage of the run, from 0 to 1."""

import numpy as np

TRAIT_DISCOUNT = 0.98  # further ahead, ψ is more noise than style
BUTTON_ENTROPY = (0.8, 0.1)  # first and last, as shares of the most that the allowed choices can have


def cooling(progress: float) -> float:
    """The share of the learning rate that is left."""
    return float(np.interp(progress, (0.6, 1), (1, 0.05)))


def stick_entropy(progress: float) -> float:
    """Noise helps to find a good way to play and a style, and precision to master it."""
    return float(np.interp(progress, (0, 0.7), (0.25, -1.25)))


def button_entropy(progress: float) -> float:
    """Buttons, like sticks, begin loose and end precise."""
    return float(np.interp(progress, (0, 0.7), BUTTON_ENTROPY))


def centring(progress: float) -> float:
    """The share of the values' level that is taken off. A critic that is steady too soon settles for standing still."""
    return float(np.interp(progress, (0.25, 0.5), (0, 1)))


def relabel_share(ramp: float) -> float:
    """The more that characters differ, the less one's steps can teach another."""
    return float(np.interp(ramp, (0, 1), (0.5, 0.3)))


def discounts(game: float, traits: int) -> np.ndarray:
    """γ for the reward, then for each trait."""
    return np.array([game, *[min(game, TRAIT_DISCOUNT)] * traits])
