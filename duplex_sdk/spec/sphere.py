"""ADAP's personalities, which lie on the unit sphere. All zeros stands for the latent that the game supplies."""

import numpy as np

from duplex_sdk.errors import ConfigError

CANCELLED = 1e-3  # a shorter mix has no direction to speak of
# Roberts' R2 sequence. Roots of primes, as other crowds use, bunch up on a sphere at a few hundred.
EVEN_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


def blend_latents(shares: np.ndarray, latents: np.ndarray) -> np.ndarray:
    """The weighted mean, put back on the sphere. `shares` sum to 1."""
    mix = shares @ latents
    if not latents[shares > 0].any():
        return mix
    if (length := np.linalg.norm(mix)) < CANCELLED:
        raise ConfigError("The characters of this blend are opposites, and cancel out. Give one of them more weight.")
    return mix / length


def latents_at(draws: np.ndarray) -> np.ndarray:
    """Turns even draws from the unit square [N, 2] into even ones from the sphere [N, 3]."""
    height, angle = 2 * draws[:, 0] - 1, 2 * np.pi * draws[:, 1]
    radius = np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
