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


def flat_mask(mask: Any, buttons: Iterable[Path] = ()) -> np.ndarray:
    """A mask that is flat already, or nested as Gymnasium's `sample` takes it. `buttons` gives a Dict's order."""
    if isinstance(mask, Mapping):
        mask = tuple(pick(mask, path) for path in buttons) or tuple(mask.values())
    if isinstance(mask, tuple) and any(part is None or not np.isscalar(part) for part in mask):
        return np.concatenate([flat_mask(part) for part in mask if part is not None], -1)
    return np.asarray(mask)
