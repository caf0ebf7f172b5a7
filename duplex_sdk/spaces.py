"""A game's observations and actions as flat numbers, described so that a run opens without the game."""

import math
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

import numpy as np
from gymnasium import Space, spaces
from pydantic import BaseModel, model_validator

from duplex_sdk.errors import ConfigError, some
from duplex_sdk.inputs import MASK as MASK
from duplex_sdk.inputs import Input, Limits, Mask
from duplex_sdk.nesting import nest, pick

MAX_OBSERVATION_SIZE = 4096
MAX_IMAGE_SIZE = 2**17  # numbers in all images and frames together
LEAST_IMAGE_SIDE = 8  # a smaller grid is learned as well from its plain numbers
MAX_ACTION_SIZE, MAX_ACTION_BOUND = 1024, 1e30
# The sensors of our Unity package, in Unity's order. They are no part of the observation.
TRAIT_PREFIX, CONTROL_SENSORS = "zz_trait_", {"context": "zzz_context", "personality": "zzz_personality"}


class Field(BaseModel, frozen=True):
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

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, data: Any) -> Any:
        """Format 1 did not store an image's axes, and took the shorter end of its shape for the channels."""
        if isinstance(data, dict) and data.get("kind") == "image" and len(data["shape"]) == 3:
            return {"channels_last": data["shape"][2] <= data["shape"][0]} | data
        return data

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


class Layout(BaseModel, frozen=True):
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
        ignored = set() if traits else {"traits"}
        if now.model_dump(exclude=ignored) != self.model_dump(exclude=ignored):
            raise ConfigError(
                "The game's spaces, traits or contexts have changed since this run was trained. "
                "Undo that, or carry its characters into a new run with `duplex train --from`."
            )

    def observations_in(self, rows: np.ndarray) -> Any:
        """One row's observation as the game gave it, or many rows' as a batch."""
        parts = [(field, rows[..., columns].astype(field.dtype)) for field, columns in self.observation_columns.items()]
        return nest([(field.path, part.reshape((*rows.shape[:-1], *field.shape))[()]) for field, part in parts])

    def flat_actions(self, actions: Any, count: int) -> np.ndarray:
        return np.hstack([np.reshape(pick(actions, field.path), (count, field.size)) for field in self.action_columns])

    @cached_property
    def action_bounds(self) -> list[list[float]]:
        """The lowest and the highest flat action."""
        return [[x for field in self.action_columns for x in getattr(field, end)] for end in ("low", "high")]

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
    def senses(self) -> slice:
        """The observation and the context, side by side."""
        return slice(self.columns["observation"].start, self.columns["context"].stop)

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
        columns: dict[Field, slice] = {}
        for part, kinds in (("observation", ("numbers", "entities")), ("pixels", ("image",))):
            columns |= lay_out({field: field.size for field in self.fields(*kinds)}, self.columns[part].start)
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
        return limited | ({self.mask: self.columns["mask"]} if self.masked else {})


def lay_out(sizes: dict[Any, int], start: int = 0) -> dict[Any, slice]:
    """Consecutive slices of the given sizes."""
    ends = accumulate(sizes.values())
    return {key: slice(start + end - size, start + end) for (key, size), end in zip(sizes.items(), ends, strict=True)}


def observation_fields(
    space: Space, entities: Collection[str] = (), history: int = 1, channels: str | Mapping[str, str] | None = None
) -> tuple[Field, ...]:
    """`entities` and the keys of `channels` name fields, with or without the leading `observation.`."""
    fields = [field for field in _fields(space, "observation", ()) if field.path != (MASK,)]
    names = {name: field for field in fields for name in (field.name, field.name.removeprefix("observation."))}
    for name in entities:
        if name not in names or names[name].whole or len(names[name].shape) != 2:
            lists = some([field.name for field in fields if len(field.shape) == 2 and not field.whole])
            raise ConfigError(
                f"observation.entities: {name} is not a Box of shape (most entities, numbers for each). "
                f"This game has {lists or 'none; give the list a Box of its own in a Dict'}."
            )
    fields = [_classified(field, field in [names[name] for name in entities]) for field in fields]
    fields = _with_axes(fields, channels)
    _require_learnable_size(fields, history)
    return tuple(fields)


def _with_axes(fields: list[Field], channels: str | Mapping[str, str] | None) -> list[Field]:
    images = [field.name for field in fields if field.kind == "image" and len(field.shape) == 3]
    chosen: dict[str, str | None] = dict.fromkeys(images, channels if isinstance(channels, str) else None)
    for key, end in channels.items() if isinstance(channels, Mapping) else ():
        name = key if key in images else f"observation.{key}"
        if name not in images:
            raise ConfigError(
                f"The game has no image {key} with channels, which observation.channels or the trained run expects. "
                f"It has {some(images) or 'none'}."
            )
        chosen[name] = end
    return [
        field.model_copy(update={"channels_last": (chosen[field.name] or _likely_channels(field.shape)) == "last"})
        if field.name in images
        else field
        for field in fields
    ]


def _likely_channels(shape: tuple[int, ...]) -> str:
    """The end that is left over beside a square, or else the shorter one."""
    first, middle, last = shape
    if middle in (first, last):
        return "last" if middle == first else "first"
    return "last" if last <= first else "first"


def _require_learnable_size(fields: list[Field], history: int) -> None:
    numbers = {field: sum(field.choices) or field.size for field in fields if field.kind != "image"}
    images = [field for field in fields if field.kind == "image"]
    pixels = history * sum(field.size for field in images)
    if not sum(numbers.values()) + pixels:
        raise ConfigError("The observation is empty. Give the agent at least one number to see.")
    if sum(numbers.values()) > MAX_OBSERVATION_SIZE:
        largest = max(numbers, key=numbers.__getitem__)
        raise ConfigError(
            f"The observation has {sum(numbers.values()):,} numbers, most of them in {largest.name}; "
            f"{MAX_OBSERVATION_SIZE:,} are supported. {_how_to_shrink(largest.path, largest.shape, largest.dtype)}"
        )
    if pixels > MAX_IMAGE_SIZE:
        largest = max(images, key=lambda field: field.size)
        raise ConfigError(
            f"{some([field.name for field in images])}: {pixels:,} values in {history} frames; {MAX_IMAGE_SIZE:,} are "
            f"supported. {_how_to_shrink(largest.path, largest.shape, largest.dtype, is_image=True)}"
        )


def _how_to_shrink(path: tuple[str | int, ...], shape: tuple[int, ...], dtype: str, is_image: bool = False) -> str:
    if len(shape) == 4:
        return (
            "If it is a stack of frames, give one frame at a time, without a wrapper such as FrameStackObservation, "
            f"and set observation.history: {shape[0]}."
        )
    if not is_image:
        return (
            "Use fewer. If it is a picture, declare it as a Box from 0 to 255 or from 0 to 1, of shape "
            f"(height, width, channels) with sides of {LEAST_IMAGE_SIDE} or more."
        )
    if path or dtype != "uint8" or shape[2:] not in ((), (1,), (3,)):  # which the wrappers cannot resize
        return "Have the game give a smaller picture."
    return (
        "Shrink the picture, as with gymnasium.wrappers.ResizeObservation(env, (64, 64)), which needs opencv-python, "
        "or for a PettingZoo game supersuit.resize_v1(env, 64, 64)."
    )


def _classified(field: Field, is_list: bool) -> Field:
    if field.whole:
        return field
    # Bounds of amounts are often infinite, which JSON cannot hold, and the normaliser does not need them.
    changes: dict[str, Any] = {"low": (), "high": ()}
    sides, bounds = sorted(field.shape)[-2:], (min(field.low, default=0), max(field.high, default=0))
    grey, coloured = len(field.shape) == 2 and field.dtype == "uint8", len(field.shape) == 3
    if is_list:
        changes["kind"] = "entities"
    elif (grey or coloured) and sides[0] >= LEAST_IMAGE_SIDE and bounds in ((0, 1), (0, 255)):
        changes |= {"kind": "image", "high": bounds[1:]}
    return field.model_copy(update=changes)


def action_fields(space: Space) -> tuple[Field, ...]:
    fields = tuple(_fields(space, "action", ()))
    if (outputs := sum(sum(field.choices) or field.size for field in fields)) > MAX_ACTION_SIZE:
        raise ConfigError(
            f"The action has {outputs:,} sticks and choices; {MAX_ACTION_SIZE:,} are supported. "
            "Split a large Discrete into the branches of a MultiDiscrete."
        )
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
            raise ConfigError(_unsupported(space, name, path))
    if np.size(low) > MAX_IMAGE_SIZE:  # before its bounds are copied
        shape = np.shape(low)
        raise ConfigError(
            f"{name} holds {np.size(low):,} numbers; {MAX_OBSERVATION_SIZE:,} are supported, or {MAX_IMAGE_SIZE:,} in "
            f"an image. {_how_to_shrink(path, shape, str(space.dtype), is_image=len(shape) > 1)}"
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


def _unsupported(space: Any, name: str, path: tuple[str | int, ...]) -> str:
    kind = type(space)
    if not isinstance(space, Space):
        return f"The space of {name} is a {kind.__module__}.{kind.__name__}. Build it from gymnasium.spaces."
    problem = (
        f"{name} is a {kind.__name__}, which a network cannot take. "
        "Use Box, Discrete, MultiDiscrete or MultiBinary, alone or in a Dict or Tuple."
    )
    if not name.startswith("observation"):
        return problem
    if isinstance(space, spaces.Sequence | spaces.Graph):
        return f"{problem} For a list of things, use a Box padded with zeros, and name it in observation.entities."
    if len(path) == 1:
        return f"{problem} Or leave it out, as gymnasium.wrappers.FilterObservation(env, KEYS_TO_KEEP) does."
    return problem
