"""Reading a game's Gymnasium spaces into fields, and refusing those that cannot be learned."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from duplex_sdk.errors import ConfigError, some
from duplex_sdk.spec.inputs import MASK
from duplex_sdk.spec.spaces import Field

MAX_OBSERVATION_SIZE = 4096
MAX_IMAGE_SIZE = 2**17  # numbers in all images and frames together
LEAST_IMAGE_SIDE = 8  # a smaller grid is learned as well from its plain numbers
MAX_ACTION_SIZE = 1024
MAX_ACTION_BOUND = 1e30


def observation_fields(
    space: Space, entities: Collection[str] = (), history: int = 1, channels: str | Mapping[str, str] | None = None
) -> tuple[Field, ...]:
    """`entities` and the keys of `channels` name fields, with or without the leading `observation.`."""
    fields = [field for field in _fields(space, "observation", ()) if field.path != (MASK,)]
    lists = [_entity_list(name, fields) for name in entities]
    fields = [_classified(field, is_list=field in lists) for field in fields]
    fields = _with_axes(fields, channels)
    _require_learnable_size(fields, history)
    return tuple(fields)


def _entity_list(name: str, fields: list[Field]) -> Field:
    tables = [field for field in fields if len(field.shape) == 2 and not field.whole]
    for field in tables:
        if name in (field.name, field.name.removeprefix("observation.")):
            return field
    found = some([field.name for field in tables]) or "none; give the list a Box of its own in a Dict"
    raise ConfigError(
        f"observation.entities: {name} is not a Box of shape (most entities, numbers for each). This game has {found}."
    )


def _with_axes(fields: list[Field], channels: str | Mapping[str, str] | None) -> list[Field]:
    """The fields, with each image told which end of its shape counts its channels."""
    images = [field.name for field in fields if field.kind == "image" and len(field.shape) == 3]
    chosen = _chosen_ends(images, channels)
    placed = []
    for field in fields:
        if field.name in images:
            end = chosen.get(field.name) or _likely_channels(field.shape)
            field = field.model_copy(update={"channels_last": end == "last"})
        placed.append(field)
    return placed


def _chosen_ends(images: list[str], channels: str | Mapping[str, str] | None) -> dict[str, str]:
    if isinstance(channels, str):
        return dict.fromkeys(images, channels)
    chosen = {}
    for key, end in (channels or {}).items():
        name = key if key in images else f"observation.{key}"
        if name not in images:
            raise ConfigError(
                f"The game has no image {key} with channels, which observation.channels or the trained run expects. "
                f"It has {some(images) or 'none'}."
            )
        chosen[name] = end
    return chosen


def _likely_channels(shape: tuple[int, ...]) -> str:
    """The end that is left over beside a square, or else the shorter one."""
    first, middle, last = shape
    if middle in (first, last):
        return "last" if middle == first else "first"
    return "last" if last <= first else "first"


def _width(field: Field) -> int:
    """How many inputs or outputs of a network the field takes: one for each amount, or for each choice."""
    return sum(field.choices) if field.whole else field.size


def _require_learnable_size(fields: list[Field], history: int) -> None:
    numbers = {field: _width(field) for field in fields if field.kind != "image"}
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
    sides = sorted(field.shape)[-2:]
    bounds = (min(field.low, default=0), max(field.high, default=0))
    grey = len(field.shape) == 2 and field.dtype == "uint8"
    coloured = len(field.shape) == 3
    if is_list:
        changes["kind"] = "entities"
    elif (grey or coloured) and sides[0] >= LEAST_IMAGE_SIDE and bounds in ((0, 1), (0, 255)):
        changes |= {"kind": "image", "high": bounds[1:]}
    return field.model_copy(update=changes)


def action_fields(space: Space) -> tuple[Field, ...]:
    fields = tuple(_fields(space, "action", ()))
    outputs = sum(_width(field) for field in fields)
    if outputs > MAX_ACTION_SIZE:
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
            parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
            for key, part in parts:
                yield from _fields(part, f"{name}.{key}", (*path, key))
            return
        case spaces.Box():
            low = space.low
            high = space.high
        case spaces.Discrete():
            low = space.start
            high = space.start + space.n - 1
        case spaces.MultiDiscrete():
            low = space.start
            high = space.start + space.nvec - 1
        case spaces.MultiBinary():
            low = np.zeros(space.shape)
            high = np.ones(space.shape)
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
