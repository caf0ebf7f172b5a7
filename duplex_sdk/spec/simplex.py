"""Personalities whose core is a weight for each trained character, as DUPLEX's are. See PersonalitySpace."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.even_draws import even_draws

ROUNDING = 1e-6  # how far past its range a caller's arithmetic may leave a number


class Simplex(NamedTuple):
    core_size: int
    dials: tuple[str, ...] = ()

    @property
    def is_one_point(self) -> bool:
        return self.core_size == 1 and not self.dials

    def blend(self, shares: np.ndarray, cores: np.ndarray) -> np.ndarray:
        return shares @ cores

    def normalised(self, cores: np.ndarray) -> np.ndarray:
        totals = cores.sum(-1, keepdims=True)
        fit = (cores >= -ROUNDING).all(-1) & (totals[..., 0] > 0) & np.isfinite(totals[..., 0])
        if not fit.all():
            raise ConfigError(f"Weights are 0 or more, not all 0; got {cores[~fit][0].tolist()} in a personality.")
        return cores / totals

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        # Mostly two or three characters, since an even mix of many is always much the same.
        weights = random.dirichlet(np.full(self.core_size, 1.5 / self.core_size), count)
        return np.hstack([weights, random.uniform(-1, 1, (count, len(self.dials)))])

    def project(self, styles: np.ndarray) -> np.ndarray:
        weights, turns = np.split(styles, [self.core_size], 1)
        # The nearest point of the simplex, which leaves out the characters that were only just in.
        descending = np.sort(weights)[:, ::-1]
        excess = (descending.cumsum(1) - 1) / np.arange(1, self.core_size + 1)
        weights = (weights - excess.max(1, keepdims=True)).clip(min=0)
        return np.hstack([weights, turns.clip(-1, 1)])

    def crowd(self, cast: np.ndarray, reach: float, count: int, seed: int) -> np.ndarray:
        """Each is mostly one character, with up to half of another, and with dials of its own."""
        primes = (n for n in itertools.count(2) if all(n % divisor for divisor in range(2, n)))
        steps = np.sqrt(list(itertools.islice(primes, 3 + len(self.dials)))) % 1
        draws = even_draws(steps, count, seed)
        own = (draws[:, 0] * len(cast)).astype(int)
        partner = (own + 1 + (draws[:, 1] * (len(cast) - 1)).astype(int)) % len(cast)
        mix = reach * draws[:, 2:3] / 2
        crowd = (1 - mix) * cast[own] + mix * cast[partner]
        turns = slice(self.core_size, -1)
        crowd[:, turns] = (1 - reach) * crowd[:, turns] + reach * (draws[:, 3:] - 0.5)
        return crowd.astype(np.float32)

    def written(self, core: Sequence[float], trained_names: Sequence[str]) -> dict[str, Any]:
        return {"blend": {name: weight for name, weight in zip(trained_names, core, strict=True) if weight}}

    def read_latent(self, latent: Sequence[float]) -> np.ndarray:
        raise ConfigError("Only an ADAP cast has latents. Give a blend.")

    def described(self) -> dict[str, Any]:
        return {"latent_size": 0, "latent_from": None}
