"""Gymnasium's nested Dicts and Tuples, taken apart and put together by each array's path."""

from collections.abc import Iterable, Mapping, Sequence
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


def flat_mask(mask: Any, buttons: Sequence[Path]) -> np.ndarray:
    """A mask that is flat already, or nested as Gymnasium's `sample` takes it. `buttons` gives a Dict's order."""
    if isinstance(mask, Mapping):
        keys: Iterable = dict.fromkeys(path[0] for path in buttons if path) or mask
    elif isinstance(mask, tuple) and not all(map(np.isscalar, mask)):
        keys = [i for i, part in enumerate(mask) if part is not None]
    else:
        return np.asarray(mask)
    inner = ([path[1:] for path in buttons if tuple(path[:1]) == (key,)] for key in keys)
    return np.concatenate([flat_mask(mask[key], paths) for key, paths in zip(keys, inner, strict=True)], -1)
