"""Reading each step's traits from the observation, from `info`, or from the designer's function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from duplex_sdk.config import Trait
from duplex_sdk.envs.references import find_function
from duplex_sdk.errors import ConfigError


class TraitReader:
    def __init__(self, traits: dict[str, Trait], observation_names: list[str]) -> None:
        self.names = list(traits) or observation_names
        self.observed: dict[int, int] = {} if traits else {i: i for i in range(len(observation_names))}
        self.info_keys: dict[int, str] = {}
        self.functions: dict[int, Callable[..., Any]] = {}
        for column, (name, trait) in enumerate(traits.items()):
            if trait.observation is not None:
                self.observed[column] = _observation_column(name, trait.observation, observation_names)
            elif trait.info is not None:
                self.info_keys[column] = trait.info
            elif trait.function is not None:
                self.functions[column] = find_function(trait.function)

    def read_observations(self, traits: np.ndarray, observations: np.ndarray) -> None:
        traits[:, list(self.observed)] = observations[:, list(self.observed.values())]

    def read_info(self, traits: np.ndarray, info: dict[str, Any]) -> None:
        """Fill one agent's row from its info, or many rows from a vector environment's."""
        for column, key in self.info_keys.items():
            if key not in info:
                raise ConfigError(
                    f"traits.{self.names[column]}: the game's info has no {key!r} on some step; it has "
                    f"{', '.join(map(str, info)) or 'no keys'}. Report it on every step, as 0 where nothing happened."
                )
            self._write(traits, column, info[key])

    def call_functions(self, traits: np.ndarray, observation: Any, action: Any, info: dict[str, Any]) -> None:
        for column, function in self.functions.items():
            self._write(traits, column, function(observation, action, info))

    def _write(self, traits: np.ndarray, column: int, value: Any) -> None:
        try:
            traits[..., column] = value if isinstance(value, float) else np.reshape(value, traits.shape[:-1]) + 0.0
        except (TypeError, ValueError):
            raise ConfigError(
                f"traits.{self.names[column]} should be one number per step, but is {value!r:.80}. "
                "Use a function trait to reduce it to one."
            ) from None


def _observation_column(trait: str, wanted: str, names: list[str]) -> int:
    """Find an index into all of the observation's numbers, a Dict's KEY, or KEY.INDEX."""
    if f"observation.{wanted}" in names:
        return names.index(f"observation.{wanted}")
    if f"observation.{wanted}.0" in names and f"observation.{wanted}.1" not in names:
        return names.index(f"observation.{wanted}.0")
    if wanted.isdecimal() and int(wanted) < len(names):
        return int(wanted)
    first, last = (name.removeprefix("observation.") for name in (names[0], names[-1]))
    raise ConfigError(f"traits.{trait}: the observation has no number {wanted!r}. Choose from {first} to {last}.")
