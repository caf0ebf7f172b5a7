"""Personalities whose core is a latent on the unit sphere, as ADAP's are. See PersonalitySpace."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.even_draws import even_draws

CANCELLED = 1e-3  # a shorter mix has no direction to speak of
# Roberts' R2 sequence. Roots of primes, as a simplex's crowd uses, bunch up on a sphere at a few hundred.
EVEN_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


class Sphere(NamedTuple):
    core_size: int
    latent_from: str | None = None  # the observation's key, if the game gives latents; all zeros then stands for those

    @property
    def dials(self) -> tuple[str, ...]:
        return ()

    @property
    def is_one_point(self) -> bool:
        return False

    def blend(self, shares: np.ndarray, cores: np.ndarray) -> np.ndarray:
        """The weighted mean, put back on the sphere."""
        mix = shares @ cores
        if not cores[shares > 0].any():
            return mix
        length = np.linalg.norm(mix)
        if length < CANCELLED:
            raise ConfigError(
                "The characters of this blend are opposites, and cancel out. Give one of them more weight."
            )
        return mix / length

    def normalised(self, cores: np.ndarray) -> np.ndarray:
        lengths = np.sqrt((cores * cores).sum(-1))
        fit = np.isfinite(lengths) & ((lengths > 0) | (self.latent_from is not None))
        if not fit.all():
            raise ConfigError(
                f"A latent needs finite numbers, not all 0; got {cores[~fit][0].tolist()} in a personality."
            )
        return cores / np.where(lengths > 0, lengths, 1)[..., None]

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        return self.project(random.normal(size=(count, self.core_size)))

    def project(self, styles: np.ndarray) -> np.ndarray:
        return styles / np.linalg.norm(styles, axis=1, keepdims=True)

    def crowd(self, cast: np.ndarray, reach: float, count: int, seed: int) -> np.ndarray:
        """Points all over the sphere, each drawn in towards its nearest character."""
        crowd = np.zeros((count, self.core_size + 1), np.float32)
        if self.latent_from is None:
            latents = cast[:, : self.core_size]
            points = latents_at(even_draws(EVEN_STEPS, count, seed))
            nearest = latents[(points @ latents.T).argmax(1)]
            crowd[:, : self.core_size] = self.project(reach * points + (1 - reach) * nearest)
        return crowd

    def written(self, core: Sequence[float], trained_names: Sequence[str]) -> dict[str, Any]:
        return {"latent": list(core)}

    def read_latent(self, latent: Sequence[float]) -> np.ndarray:
        if len(latent) != self.core_size or not (any(latent) or self.latent_from):
            raise ConfigError(f"A latent needs {self.core_size} numbers, not all 0.")
        return np.array(latent) / (math.hypot(*latent) or 1)

    def described(self) -> dict[str, Any]:
        return {"latent_size": self.core_size, "latent_from": self.latent_from}


def latents_at(draws: np.ndarray) -> np.ndarray:
    """Turns even draws from the unit square [N, 2] into even ones from the sphere [N, 3]."""
    height = 2 * draws[:, 0] - 1
    angle = 2 * np.pi * draws[:, 1]
    radius = np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
