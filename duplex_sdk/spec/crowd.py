"""A crowd: any number of personalities that all differ, spread evenly around a cast, as in the Unity package."""

import itertools

import numpy as np

from duplex_sdk.spec.sphere import EVEN_STEPS, latents_at

SEED_STRIDE = 7919  # places in the sequence from one seed's crowd to the next
SEED_PERIOD = 16_777_213  # a prime; any further along, the sequence has too few digits left to tell NPCs apart


def draw_crowd(cast: np.ndarray, latent_size: int, dials: int, reach: float, count: int, seed: int) -> np.ndarray:
    """Personalities [count, Z] around those of the `cast`. At a `reach` of 0 they would be its characters."""
    if latent_size:
        crowd = _on_sphere(cast[:, :latent_size], reach, _even_draws(EVEN_STEPS, count, seed))
    else:
        primes = (n for n in itertools.count(2) if all(n % divisor for divisor in range(2, n)))
        steps = np.sqrt(list(itertools.islice(primes, 3 + dials))) % 1
        crowd = _among_blends(cast, reach, _even_draws(steps, count, seed))
    return crowd.astype(np.float32)


def _even_draws(steps: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A low-discrepancy sequence [count, steps] from 0 to 1."""
    folded = abs(int(seed)) % SEED_PERIOD * (-1 if seed < 0 else 1)  # as C#'s remainder does it
    return (0.5 + (folded * SEED_STRIDE + 1.0 + np.arange(count))[:, None] * steps) % 1


def _on_sphere(latents: np.ndarray, reach: float, draws: np.ndarray) -> np.ndarray:
    """Points all over the sphere, each drawn in towards its nearest character."""
    if not latents.any(1).all():  # the game supplies the latents
        return np.zeros((len(draws), latents.shape[1] + 1))
    points = latents_at(draws)
    mixed = reach * points + (1 - reach) * latents[(points @ latents.T).argmax(1)]
    return np.pad(mixed / np.linalg.norm(mixed, axis=1, keepdims=True), [(0, 0), (0, 1)])


def _among_blends(cast: np.ndarray, reach: float, draws: np.ndarray) -> np.ndarray:
    """Each is mostly one character, with up to half of another, and with dials of its own."""
    size, turns = len(cast), draws[:, 3:] - 0.5
    own = (draws[:, 0] * size).astype(int)
    partner = (own + 1 + (draws[:, 1] * (size - 1)).astype(int)) % size
    mix = reach * draws[:, 2:3] / 2
    crowd = (1 - mix) * cast[own] + mix * cast[partner]
    dials = slice(-1 - turns.shape[1], -1)
    crowd[:, dials] = (1 - reach) * crowd[:, dials] + reach * turns
    return crowd
