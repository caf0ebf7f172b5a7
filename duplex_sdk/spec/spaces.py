"""A game's observations and actions as flat numbers, described so that a run opens without the game."""

import math
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.inputs import Input, Limits, Mask
from duplex_sdk.spec.nesting import nest, pick
from duplex_sdk.spec.sensors import CONTROL_SENSORS


class Field(BaseModel, frozen=True, extra="forbid"):
    """One array of an observation or action: one input or output of the exported model."""

    name: str
    path: tuple[str | int, ...]
    shape: tuple[int, ...]
    dtype: str
    whole: bool  # choices rather than amounts
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()  # for an image, the one value of its brightest pixel
    kind: Literal["numbers", "entities", "image"] = "numbers"
    channels_last: bool = True  # false only for an image of channels x height x width

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def choices(self) -> list[int]:
        """How many values each number can take; empty for amounts."""
        return [int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True)] if self.whole else []

    @property
    def limits(self) -> Limits:
        """What an observation's values are held to. Amounts may stray past a Box's bounds, and are standardised."""
        if self.kind == "image":
            return {"kind": "pixels", "low": [0.0], "high": list(self.high)}
        return {"kind": "choices", "low": list(self.low), "high": list(self.high)} if self.whole else None

    @property
    def channels(self) -> int:
        """An image's colours, or the numbers that describe one entity."""
        if self.kind == "image" and len(self.shape) == 2:
            return 1
        return self.shape[-1 if self.channels_last else 0]


class Sensor(BaseModel, frozen=True):
    """One of a Unity agent's sensors, whether or not the policy sees it."""

    name: str
    shape: tuple[int, ...]


class Layout(BaseModel, frozen=True, extra="forbid"):
    """Everything about a game that fixes the shape of its networks.

    A flat action holds the sticks (continuous numbers) and then one choice per branch of buttons.
    A frame is all that the policy is shown at one step: the observation's numbers, the context, then any pixels.
    """

    observations: tuple[Field, ...]
    actions: tuple[Field, ...]
    traits: tuple[str, ...]
    masked: bool = False
    contexts: tuple[tuple[float, ...], ...] = ((),)  # points that cover the contexts of training
    sensors: tuple[Sensor, ...] = ()  # in Unity's order, for a game in Unity

    def require_same(self, now: "Layout", *, traits: bool = True) -> None:
        if now._as_learned(traits) != self._as_learned(traits):
            raise ConfigError(
                "The game's spaces, traits or contexts have changed since this run was trained. "
                "Undo that, or train a new run. If the actions and images are as they were, `duplex train --from` "
                "carries the characters into it."
            )

    def _as_learned(self, traits: bool) -> dict[str, Any]:
        """What a trained policy depends on. A scene gains and loses the control sensors with Personality Sensor."""
        parts = self.model_dump(exclude=set() if traits else {"traits"})
        parts["sensors"] = [sensor for sensor in self.sensors if sensor.name not in CONTROL_SENSORS.values()]
        return parts

    def observations_in(self, rows: np.ndarray) -> Any:
        """One row's observation as the game gave it, or many rows' as a batch."""
        leaves = []
        for field, columns in self.observation_columns.items():
            values = rows[..., columns].astype(field.dtype).reshape((*rows.shape[:-1], *field.shape))
            leaves.append((field.path, values[()]))  # an array of no dimensions becomes a number
        return nest(leaves)

    def flat_actions(self, actions: Any, count: int) -> np.ndarray:
        return np.hstack([np.reshape(pick(actions, field.path), (count, field.size)) for field in self.action_columns])

    @cached_property
    def action_bounds(self) -> list[list[float]]:
        """The lowest and the highest flat action."""
        low = [bound for field in self.action_columns for bound in field.low]
        high = [bound for field in self.action_columns for bound in field.high]
        return [low, high]

    def fields(self, *kinds: str) -> list[Field]:
        return [field for field in self.observations if field.kind in kinds]

    @cached_property
    def observation_names(self) -> list[str]:
        return [f"{field.name}.{i}" for field in self.fields("numbers", "entities") for i in range(field.size)]

    @property
    def column_names(self) -> list[str]:
        """What to call a row's numbers, as far as the end of the observation's."""
        return ["status", "the reward", *(f"trait {name}" for name in self.traits), *self.observation_names]

    @property
    def pixels(self) -> int:
        return sum(field.size for field in self.fields("image"))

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
                "pixels": self.pixels,
            }
        )

    @property
    def obs_columns(self) -> slice:
        """The observation and the context, side by side."""
        return slice(self.columns["observation"].start, self.columns["context"].stop)

    @property
    def cumulant_columns(self) -> slice:
        """The reward and the traits, side by side."""
        return slice(self.columns["reward"].start, self.columns["traits"].stop)

    @property
    def row_size(self) -> int:
        return self.columns["pixels"].stop

    @cached_property
    def frame_columns(self) -> dict[Field | str, slice]:
        """Where each field, and the context, lies in a frame."""
        numbers = {field: field.size for field in self.fields("numbers", "entities")}
        return lay_out(numbers | {"context": self.context_size} | {f: f.size for f in self.fields("image")})

    @property
    def frame_size(self) -> int:
        return sum(field.size for field in self.observations) + self.context_size

    @cached_property
    def observation_columns(self) -> dict[Field, slice]:
        """Where each field lies in a row."""
        numbers = {field: field.size for field in self.fields("numbers", "entities")}
        images = {field: field.size for field in self.fields("image")}
        columns = lay_out(numbers, self.columns["observation"].start) | lay_out(images, self.columns["pixels"].start)
        return {field: columns[field] for field in self.observations}

    @cached_property
    def inputs(self) -> dict[Input, slice]:
        """What each field accepts, and where it lies in a row."""
        return {Input(f.name, f.path, f.shape, f.limits): columns for f, columns in self.observation_columns.items()}

    @cached_property
    def mask(self) -> Mask:
        return Mask(sum(self.branches), self.branches, [field.path for field in self.actions if field.whole])

    @cached_property
    def limited(self) -> dict[Input | Mask, slice]:
        """The inputs that have to be more than finite, and where they lie in a row."""
        limited: dict[Input | Mask, slice] = {each: at for each, at in self.inputs.items() if each.kind != "numbers"}
        if self.masked:
            limited[self.mask] = self.columns["mask"]
        return limited


def lay_out(sizes: dict[Any, int], start: int = 0) -> dict[Any, slice]:
    """Consecutive slices of the given sizes."""
    slices = {}
    for key, size in sizes.items():
        slices[key] = slice(start, start + size)
        start += size
    return slices
