"""From names, blends and raw numbers to the personality vectors of an exported cast."""

import logging
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from duplex_sdk.errors import ConfigError, some
from duplex_sdk.spec.inputs import Input, InputError, shown
from duplex_sdk.spec.personality import space_of
from duplex_sdk.spec.simplex import ROUNDING

logger = logging.getLogger(__name__)

SUBSTANTIAL = 0.2  # the share of a blend from which a character counts as part of it

Character = str | int | Mapping[str, float]
"""A character's name or number, or a blend such as {"lead": 1, "character-2": 3}."""

Who = Character | Sequence[Character] | Sequence[float] | np.ndarray
"""A character or a personality vector, or one of those for each NPC."""


class Personalities:
    """The characters and dials of one manifest."""

    def __init__(self, manifest: dict[str, Any]) -> None:
        characters = manifest["characters"]
        self.names: list[str] = [character["name"] for character in characters]
        self.cast = np.array([character["personality"] for character in characters], np.float32)
        self._numbers: dict[Any, int] = {key: i for i in range(len(characters)) for key in (i, str(i))}
        self._numbers |= {character["id"]: i for i, character in enumerate(characters) if character.get("id")}
        self._numbers |= {name: i for i, name in enumerate(self.names)}
        self._dials: dict[str, int] = {dial["name"]: dial["index"] for dial in manifest["dials"]}
        self.space = space_of(manifest)
        self._baked = "baked" in manifest
        self._unwarned = list(manifest["weak_blends"])
        self._input = Input("personality", (), (self.cast.shape[1],))
        self._core = slice(self.space.core_size)

    def number(self, character: Any) -> int:
        if not isinstance(character, Hashable) or character not in self._numbers:
            raise ConfigError(f"There is no character {str(character)!r:.80}. This cast has {some(self.names, 12)}.")
        return self._numbers[character]

    def blend(
        self, character: Character, dials: Mapping[str, float] | None = None, difficulty: float | None = None
    ) -> np.ndarray:
        blend: Mapping[Any, float] = character if isinstance(character, Mapping) else {self.number(character): 1}
        numbers = [self.number(name) for name in blend]
        weights = np.array([weight if isinstance(weight, Real) else np.nan for weight in blend.values()], float)
        if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
            raise ConfigError(f"A blend needs weights of 0 or more, not all 0; got {dict(blend)}.")
        shares = weights / weights.sum()
        parts = self.cast[numbers]
        vector = (shares @ parts).astype(np.float32)
        vector[self._core] = self.space.blend(shares, parts[:, self._core])
        for name, value in (dials or {}).items():
            if name not in self._dials:
                raise ConfigError(f"There is no dial {name!r}. This model has {', '.join(self._dials) or 'none'}.")
            vector[self._dials[name]] = _within(f"The dial {name}", value, -1)
        if difficulty is not None:
            vector[-1] = 1 - _within("The difficulty", difficulty, 0)
        self._warn_if_weak(np.bincount(numbers, shares, len(self.names)))
        return vector

    def vectors(self, who: Who) -> np.ndarray:
        """One vector, or a row for each NPC."""
        vectors = self._resolve(who)
        if self._baked and not np.allclose(vectors, self.cast[0]):
            raise ConfigError(f"This model plays only {self.names[0]}. Export it without --bake to choose.")
        return vectors

    def _resolve(self, who: Any) -> np.ndarray:
        if isinstance(who, np.ndarray):
            if who.dtype.kind == "f":
                return self._normalised(who)
            who = who.tolist()
        if isinstance(who, Mapping):
            return self.blend(who)
        if isinstance(who, str) or not isinstance(who, Sequence):
            return self.cast[self.number(who)]
        kinds = set(map(type, who))
        if any(issubclass(kind, float | np.floating) for kind in kinds):
            return self._normalised(who)
        if all(issubclass(kind, str | int | np.integer) for kind in kinds) and self._numbers.keys() >= set(who):
            return self.cast[list(map(self._numbers.__getitem__, who))]  # the quick way, for a large batch of names
        return np.array([self._resolve(_as_one(each)) for each in who])

    def _normalised(self, raw: Any) -> np.ndarray:
        """Raw vectors, with weights that sum to 1 or a latent of length 1."""
        vectors = self._input.read(raw).astype(np.float64)
        if self._baked:  # its manifest does not say which numbers are dials
            return vectors
        vectors[..., self._core] = self.space.normalised(vectors[..., self._core])
        for name, index in self._dials.items():
            _require_within(f"The dial {name}", vectors[..., index], -1)
        _require_within("The handicap", vectors[..., -1], 0)
        return vectors

    def _warn_if_weak(self, shares: np.ndarray) -> None:
        blended = {name for name, share in zip(self.names, shares, strict=True) if share >= SUBSTANTIAL}
        weak_pairs = [weak for weak in self._unwarned if blended.issuperset(weak["characters"])]
        for weak in weak_pairs:
            self._unwarned.remove(weak)
            logger.warning(
                "An even blend of %s and %s was measured at a quality of %.0f%%, under the floor. "
                "Lean this blend further towards one of them, or blend others.",
                *weak["characters"],
                100 * weak["quality"],
            )


def _as_one(entry: Any) -> Any:
    """One NPC's entry in a list. Numbers in a row of their own can only be a vector."""
    if isinstance(entry, str) or not isinstance(entry, Sequence | np.ndarray):
        return entry
    if np.ndim(entry) != 1 or np.asarray(entry).dtype.kind not in "iuf":
        raise InputError(f"Give each NPC a character, a blend or a personality vector; got {shown(entry)}.")
    return np.asarray(entry, float)


def _require_within(what: str, values: np.ndarray, low: int) -> None:
    fit = (values >= low - ROUNDING) & (values <= 1 + ROUNDING)
    if not fit.all():
        raise ConfigError(f"{what} goes from {low} to 1; got {values[~fit].flat[0]:g} in a personality.")


def _within(what: str, value: float, low: int) -> float:
    if not (isinstance(value, Real) and low <= value <= 1):
        raise ConfigError(f"{what} goes from {low} to 1; got {value!r}.")
    return value
