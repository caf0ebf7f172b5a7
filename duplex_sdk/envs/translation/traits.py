"""Reading each step's traits from the observation, from `info`, or from the designer's function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from duplex_sdk.config import Trait
from duplex_sdk.envs.code.loading import find_function
from duplex_sdk.errors import ConfigError, some
from duplex_sdk.spec.inputs import shown
from duplex_sdk.spec.spaces import Field, Layout


class TraitReader:
    """Without traits in the config, they are the observation's numbers, and the means of its lists and images."""

    def __init__(self, traits: dict[str, Trait], layout: Layout) -> None:
        self.names = list(traits)
        # Where each trait comes from, by its column.
        self.observed: dict[int, int] = {}
        self.info_keys: dict[int, str] = {}
        self.functions: dict[int, Callable[..., Any]] = {}
        self.averaged: list[Field] = []  # each channel's mean is a trait, after the observed ones
        for column, (name, trait) in enumerate(traits.items()):
            if trait.observation is not None:
                self.observed[column] = _observation_column(name, trait.observation, layout.observation_names)
            elif trait.info is not None:
                self.info_keys[column] = trait.info
            elif trait.function is not None:
                self.functions[column] = find_function(trait.function)
        if not traits:
            self._use_observation(layout)
        self._targets = np.array(list(self.observed), int)
        self._sources = np.array(list(self.observed.values()), int)

    def read_observations(self, table: np.ndarray, layout: Layout) -> None:
        traits = table[:, layout.columns["traits"]]
        numbers = table[:, layout.columns["observation"]]
        traits[:, self._targets] = numbers.take(self._sources, 1)
        start = len(self.observed)
        for field in self.averaged:
            values = table[:, layout.observation_columns[field]]
            traits[:, start : start + field.channels] = _channel_means(field, values)
            start += field.channels

    def read_info(self, traits: np.ndarray, info: dict[str, Any]) -> None:
        """Fill one agent's row from its info, or many rows from a VectorEnv's."""
        for column, key in self.info_keys.items():
            if key not in info:
                keys = some(list(map(str, info)), 12) or "no keys"
                raise ConfigError(
                    f"traits.{self.names[column]}: the game's info has no {key!r} on some step; it has {keys}. "
                    "Report it on every step, as 0 where nothing happened."
                )
            self._write(traits, column, info[key])

    def call_functions(self, traits: np.ndarray, observation: Any, action: Any, info: dict[str, Any]) -> None:
        for column, function in self.functions.items():
            self._write(traits, column, function(observation, action, info))

    def _use_observation(self, layout: Layout) -> None:
        self.names = [f"{field.name}.{i}" for field in layout.fields("numbers") for i in range(field.size)]
        place_of = {name: i for i, name in enumerate(layout.observation_names)}
        self.observed = {column: place_of[name] for column, name in enumerate(self.names)}
        self.averaged = layout.fields("entities", "image")
        self.names += [f"{field.name}.mean.{i}" for field in self.averaged for i in range(field.channels)]

    def _write(self, traits: np.ndarray, column: int, value: Any) -> None:
        try:
            # Adding 0.0 refuses text, which numpy would otherwise parse.
            traits[..., column] = value if isinstance(value, float) else np.reshape(value, traits.shape[:-1]) + 0.0
        except (TypeError, ValueError):
            raise ConfigError(
                f"traits.{self.names[column]} should be one number per step, but is {shown(value)}. "
                "Use a function trait to reduce it to one."
            ) from None


def _channel_means(field: Field, values: np.ndarray) -> np.ndarray:
    """[row, channel], over an image's pixels or a list's entities."""
    count = field.size // field.channels
    if field.channels_last:
        return values.reshape(-1, count, field.channels).mean(1)
    return values.reshape(-1, field.channels, count).mean(2)


def _observation_column(trait: str, wanted: str, names: list[str]) -> int:
    """Find an index into all of the observation's numbers, a Dict's KEY, or KEY.INDEX."""
    if f"observation.{wanted}" in names:
        return names.index(f"observation.{wanted}")
    if f"observation.{wanted}.0" in names and f"observation.{wanted}.1" not in names:
        return names.index(f"observation.{wanted}.0")
    if wanted.isdecimal() and int(wanted) < len(names):
        return int(wanted)
    if not names:
        raise ConfigError(f"traits.{trait}: the observation holds only pixels. Read the trait from info or a function.")
    first = names[0].removeprefix("observation.")
    last = names[-1].removeprefix("observation.")
    raise ConfigError(f"traits.{trait}: the observation has no number {wanted!r}. Choose from {first} to {last}.")
