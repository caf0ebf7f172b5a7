"""The low-discrepancy sequence that spreads a crowd evenly. The Unity package has the same."""

import numpy as np

SEED_STRIDE = 7919  # places in the sequence from one seed's crowd to the next
SEED_PERIOD = 16_777_213  # a prime; any further along, the sequence has too few digits left to tell NPCs apart


def even_draws(steps: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Numbers [count, steps] from 0 to 1. Each column advances by its own irrational step."""
    folded = abs(int(seed)) % SEED_PERIOD * (-1 if seed < 0 else 1)  # as C#'s remainder does it
    places = folded * SEED_STRIDE + 1.0 + np.arange(count)
    return (0.5 + places[:, None] * steps) % 1
