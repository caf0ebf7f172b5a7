"""Gymnasium's nested Dicts and Tuples, taken apart and put together by each array's path."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

Path = Sequence[str | int]


def pick(value: Any, path: Path) -> Any:
    return reduce(getitem, path, value)


def nest(leaves: Sequence[tuple[Path, Any]]) -> Any:
    """The value that holds each leaf at its path. Keys that count from 0 make a tuple, and any others a dict."""
    first_path, first_leaf = leaves[0]
    if not first_path:
        return first_leaf
    branches: dict[str | int, list[tuple[Path, Any]]] = {}
    for path, leaf in leaves:
        branches.setdefault(path[0], []).append((path[1:], leaf))
    parts = {key: nest(branch) for key, branch in branches.items()}
    return tuple(parts.values()) if list(parts) == list(range(len(parts))) else parts


def mask_parts(mask: Any, buttons: Sequence[Path]) -> list[Any]:
    """The arrays of a mask that is flat, or nested as Gymnasium's `sample` takes it. `buttons` gives a Dict's order."""
    if isinstance(mask, Mapping):
        keys: Iterable = dict.fromkeys(path[0] for path in buttons if path) or mask
    elif _is_nested(mask):
        keys = [i for i, part in enumerate(mask) if part is not None]
    else:
        return [mask]
    parts = []
    for key in keys:
        inner = [path[1:] for path in buttons if path and path[0] == key]
        parts += mask_parts(mask[key], inner)
    return parts


def _is_nested(mask: Any) -> bool:
    """A list stands for a tuple where its parts could not be the rows of one array."""
    if isinstance(mask, list):
        return len({len(part) if isinstance(part, Sized) else None for part in mask}) > 1
    return isinstance(mask, tuple) and not all(map(np.isscalar, mask))
