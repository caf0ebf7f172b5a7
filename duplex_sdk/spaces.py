"""A game's observations and actions as flat numbers, described so that a run opens without the game."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from pydantic import BaseModel

from duplex_sdk.errors import ConfigError

MAX_OBSERVATION_SIZE = 4096
MAX_ACTION_BOUND = 1e30


class Field(BaseModel, frozen=True):
    """One array of an observation or action: one input or output of the exported model."""

    name: str
    path: tuple[str | int, ...]
    shape: tuple[int, ...]
    dtype: str
    whole: bool  # choices rather than amounts
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def choices(self) -> list[int]:
        """How many values each number can take; empty for amounts."""
        return [int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True)] if self.whole else []

    def pick(self, value: Any) -> Any:
        """This field's part of a nested Gymnasium value."""
        for key in self.path:
            value = value[key]
        return value


class Layout(BaseModel, frozen=True):
    """Everything about a game that fixes the shape of its networks.

    A flat action holds the sticks (continuous numbers) and then one choice per branch of buttons.
    """

    observations: tuple[Field, ...]
    actions: tuple[Field, ...]
    traits: tuple[str, ...]
    masked: bool = False
    contexts: tuple[tuple[float, ...], ...] = ((),)  # points that cover the contexts of training

    @cached_property
    def observation_names(self) -> list[str]:
        return [f"{field.name}.{i}" for field in self.observations for i in range(field.size)]

    @property
    def context_size(self) -> int:
        return len(self.contexts[0])

    @cached_property
    def sticks(self) -> int:
        return sum(field.size for field in self.actions if not field.whole)

    @cached_property
    def branches(self) -> list[int]:
        return [count for field in self.actions for count in field.choices]

    @property
    def action_size(self) -> int:
        return self.sticks + len(self.branches)

    @cached_property
    def action_columns(self) -> dict[Field, slice]:
        """Where each field lies in a flat action, in that order."""
        ordered = sorted(self.actions, key=lambda field: field.whole)
        return lay_out({field: field.size for field in ordered})

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Where each part lies in the row that an agent reports."""
        return lay_out(
            {
                "status": 1,
                "reward": 1,
                "traits": len(self.traits),
                "observation": len(self.observation_names),
                "context": self.context_size,
                "mask": sum(self.branches),
            }
        )

    @property
    def senses(self) -> slice:
        """The observation and the context, side by side."""
        return slice(self.columns["observation"].start, self.columns["context"].stop)

    @property
    def row_size(self) -> int:
        return self.columns["mask"].stop


def lay_out(sizes: dict[Any, int]) -> dict[Any, slice]:
    """Consecutive slices of the given sizes."""
    return {
        key: slice(end - size, end) for (key, size), end in zip(sizes.items(), accumulate(sizes.values()), strict=True)
    }


def observation_fields(space: Space) -> tuple[Field, ...]:
    fields = tuple(_fields(space, "observation", ()))
    size = sum(sum(field.choices) or field.size for field in fields)
    if not 0 < size <= MAX_OBSERVATION_SIZE:
        raise ConfigError(
            f"The observation has {size:,} numbers; 1 to {MAX_OBSERVATION_SIZE:,} are supported. "
            "Give the agent positions, speeds or ray distances rather than pixels."
        )
    # Bounds of amounts are often infinite, which JSON cannot hold, and the normaliser does not need them.
    return tuple(field if field.whole else field.model_copy(update={"low": (), "high": ()}) for field in fields)


def action_fields(space: Space) -> tuple[Field, ...]:
    fields = tuple(_fields(space, "action", ()))
    for field in fields:
        if not field.whole and np.dtype(field.dtype).kind != "f":
            raise ConfigError(f"{field.name} is a Box of {field.dtype}. Use MultiDiscrete for whole-number actions.")
        for dimension, (low, high) in enumerate(zip(field.low, field.high, strict=True)):
            if max(-low, high) > MAX_ACTION_BOUND:
                raise ConfigError(
                    f"{field.name} has no usable bounds in dimension {dimension}: [{low:g}, {high:g}]. "
                    "Give the action space the range that the game really uses, such as Box(-1, 1, ...)."
                )
    return fields


def _fields(space: Space, name: str, path: tuple[str | int, ...]) -> Iterator[Field]:
    low: Any
    high: Any
    match space:
        case spaces.Dict() | spaces.Tuple():
            for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
                yield from _fields(part, f"{name}.{key}", (*path, key))
            return
        case spaces.Box():
            low, high = space.low, space.high
        case spaces.Discrete():
            low, high = space.start, space.start + space.n - 1
        case spaces.MultiDiscrete():
            low, high = space.start, space.start + space.nvec - 1
        case spaces.MultiBinary():
            low, high = np.zeros(space.shape), np.ones(space.shape)
        case _:
            raise ConfigError(
                f"{name} is a {type(space).__name__} space, which has no fixed size. "
                "Use Box, Discrete, MultiDiscrete or MultiBinary, alone or in a Dict or Tuple."
            )
    yield Field(
        name=name,
        path=path,
        shape=np.shape(low),
        dtype=str(space.dtype),
        whole=not isinstance(space, spaces.Box),
        low=np.ravel(low).tolist(),
        high=np.ravel(high).tolist(),
    )
