"""The two kinds of personality, and the one place that tells them apart.

A personality is a core, then a setting for each dial, then a handicap. The core and the dials together are its style.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from duplex_sdk.spec.simplex import Simplex
from duplex_sdk.spec.sphere import Sphere


class PersonalitySpace(Protocol):
    """Where a cast's personalities lie: a Simplex of weights, or a Sphere of latents."""

    @property
    def core_size(self) -> int: ...

    @property
    def dials(self) -> tuple[str, ...]: ...

    @property
    def is_one_point(self) -> bool:
        """Whether it holds only one style."""

    def blend(self, shares: np.ndarray, cores: np.ndarray) -> np.ndarray:
        """The core between these. `shares` sum to 1."""

    def normalised(self, cores: np.ndarray) -> np.ndarray:
        """Cores [..., core_size] as a user gave them, brought into the space. Raises ConfigError if they cannot be."""

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Styles from all over the space."""

    def project(self, styles: np.ndarray) -> np.ndarray:
        """The nearest styles in the space, for ones that a search has moved."""

    def crowd(self, cast: np.ndarray, reach: float, count: int, seed: int) -> np.ndarray:
        """Personalities that all differ, spread evenly around the `cast`'s. At a `reach` of 0 they would be its own."""

    def written(self, core: Sequence[float], trained_names: Sequence[str]) -> dict[str, Any]:
        """The core as keys of a line in characters.yaml."""

    def read_latent(self, latent: Sequence[float]) -> np.ndarray:
        """The core for the key `latent` of such a line."""

    def described(self) -> dict[str, Any]:
        """Its keys in a manifest, which `space_of` reads."""


def space_of(manifest: Mapping[str, Any]) -> PersonalitySpace:
    if manifest["latent_size"]:
        return Sphere(manifest["latent_size"], manifest["latent_from"])
    dials = tuple(dial["name"] for dial in manifest["dials"])
    return Simplex(manifest["handicap_index"] - len(dials), dials)


def style_size(space: PersonalitySpace) -> int:
    return space.core_size + len(space.dials)


def at_full_skill(styles: np.ndarray) -> np.ndarray:
    """Personalities with these styles [N, S] and no handicap."""
    return np.pad(styles, [(0, 0), (0, 1)])
