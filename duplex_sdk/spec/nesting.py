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
    if not leaves[0][0]:
        return leaves[0][1]
    keys = dict.fromkeys(path[0] for path, _ in leaves)
    parts = {key: nest([(path[1:], leaf) for path, leaf in leaves if path[0] == key]) for key in keys}
    return tuple(parts.values()) if list(parts) == list(range(len(parts))) else parts


def mask_parts(mask: Any, buttons: Sequence[Path]) -> list[Any]:
    """The arrays of a mask that is flat, or nested as Gymnasium's `sample` takes it. `buttons` gives a Dict's order."""
    if isinstance(mask, Mapping):
        keys: Iterable = dict.fromkeys(path[0] for path in buttons if path) or mask
    elif _is_nested(mask):
        keys = [i for i, part in enumerate(mask) if part is not None]
    else:
        return [mask]
    inner = ([path[1:] for path in buttons if tuple(path[:1]) == (key,)] for key in keys)
    return [part for key, paths in zip(keys, inner, strict=True) for part in mask_parts(mask[key], paths)]


def _is_nested(mask: Any) -> bool:
    """A list stands for a tuple where its parts could not be the rows of one array."""
    if isinstance(mask, list):
        return len({len(part) if isinstance(part, Sized) else None for part in mask}) > 1
    return isinstance(mask, tuple) and not all(map(np.isscalar, mask))
