"""What a model may be given. Training and the runtime both check their inputs here, so they accept the same ones."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from duplex_sdk.spec.nesting import Path, mask_parts, pick

MASK = "action_mask"
LARGEST = float(np.finfo(np.float32).max)
PIXEL_SLACK = 0.5 / 255  # of the brightest value; less than this is rounded away when an image is remembered

Limits = Mapping[str, Any] | None
"""An input's `limits` in a manifest: its `kind`, with `low` and `high`, or with a mask's `branches`."""


class InputError(ValueError):
    """A value has the wrong form. Training blames the game for it, and the runtime its caller."""


class Input:
    """One part of an observation, or any other array of numbers. Without limits, all finite numbers will do."""

    def __init__(self, name: str, path: Path, shape: Sequence[int], limits: Limits = None) -> None:
        self.name = name
        self.path = path
        self.shape = tuple(shape)
        self.kind = limits["kind"] if limits else "numbers"
        self.low = np.array(limits["low"] if limits else [])
        self.high = np.array(limits["high"] if limits else [])

    def read(self, whole: Any, batch: tuple[int, ...] | None = None) -> np.ndarray:
        """This input's array in `whole`, of shape `batch` + its own. Without `batch`, for one NPC or any number."""
        try:
            value = pick(whole, self.path)
        except (KeyError, IndexError, TypeError):
            value = None
        if value is None:
            raise InputError(f"{self.name} is missing. Give it, with shape {list(self.shape)} for each NPC.")
        array = _numbers(self.name, value)
        if self.shape == (1,) and not array.ndim:
            array = array[None]
        return _shaped(self.name, array, self.shape, batch)

    def faults(self, rows: np.ndarray) -> np.ndarray:
        """Which of the flat rows [N, size] break the limits."""
        if self.kind == "pixels":
            slack = PIXEL_SLACK * self.high[0]
            return ~((rows.min(1) >= -slack) & (rows.max(1) <= self.high[0] + slack))
        return ~np.logical_and.reduce(self._allowed(rows), 1)

    def explain(self, row: np.ndarray) -> str:
        """What is wrong with a row that has a fault."""
        if not finite(row).all():
            return f"{self.name} holds NaN, infinity or a number too large for float32. Make it finite."
        if self.kind == "pixels":
            return (
                f"{self.name} holds values from {row.min():g} to {row.max():g}, but is declared as an image from 0 to "
                f"{self.high[0]:g}. Scale the picture to that range."
            )
        i = self._allowed(row).argmin()
        name = f"{self.name}.{i}" if self.shape else self.name
        return (
            f"{name} is {row[i]:.10g}, but its declared choices are the whole numbers from {self.low[i]:.0f} to "
            f"{self.high[i]:.0f}. Give one of them, or train with a space that holds it."
        )

    def _allowed(self, values: np.ndarray) -> np.ndarray:
        if self.kind == "choices":
            return (values >= self.low) & (values <= self.high) & (values == np.floor(values))
        return finite(values)


class Mask:
    """The action mask. `buttons` are the paths of the action's choices. `branches` is empty where it is not known."""

    name = MASK
    kind = "mask"

    def __init__(self, size: int, branches: Sequence[int], buttons: Sequence[Path]) -> None:
        self.shape = (size,)
        self.branches = list(branches)
        self.buttons = buttons
        self.starts = np.cumsum([0, *branches[:-1]])
        self.ends = set(accumulate(branches) if branches else range(size + 1))

    def read(self, whole: Mapping[str, Any], batch: tuple[int, ...] | None = None) -> np.ndarray:
        """The flat mask, from any of its forms under the key MASK."""
        mask = whole.get(MASK)
        try:
            return _shaped(MASK, self._flat(mask), self.shape, batch)
        except (ValueError, KeyError):
            branches = f" (the branches have {self.branches} choices)" if len(self.branches) > 1 else ""
            raise InputError(
                f"{MASK} should hold {self.shape[0]} numbers on every step, one for each choice of each branch"
                f"{branches} and 1 where allowed, but is {shown(mask)}. "
                "A MultiBinary button has two: released, pressed."
            ) from None

    def faults(self, rows: np.ndarray) -> np.ndarray:
        allowed = rows == 1
        open_branches = np.logical_or.reduceat(allowed, self.starts, 1)
        return (allowed != rows).any(1) | ~open_branches.all(1)

    def explain(self, row: np.ndarray) -> str:
        odd = row[(row != 0) & (row != 1)]
        if len(odd):
            return f"{MASK} holds {odd[0]:g}. Give 1 or True where a choice is allowed, and 0 or False where it is not."
        return f"{MASK} forbids a whole branch. Allow one choice."

    def _flat(self, mask: Any) -> np.ndarray:
        parts = [_numbers(MASK, part) for part in mask_parts(mask, self.buttons)]
        if len(parts) == 1:
            row_for_each_branch = parts[0].ndim == 2 and [parts[0].shape[1]] * len(parts[0]) == self.branches
            return parts[0].ravel() if row_for_each_branch else parts[0]
        if all(part.shape == self.shape for part in parts):  # one for each NPC, as VectorEnv.call gives them
            return np.stack(parts)
        flat = np.concatenate(parts, -1)
        if not self.ends.issuperset(accumulate(part.shape[-1] for part in parts)):
            raise InputError("The parts are not the branches.")
        return flat


def observed_mask(observation: Any) -> Any:
    """The mask in a Dict observation, where PettingZoo's games often keep it, or None."""
    return observation.get(MASK) if isinstance(observation, Mapping) else None


def finite(values: np.ndarray) -> np.ndarray:
    """Which values stay finite as float32."""
    return np.abs(values) <= np.float32(LARGEST)


def shown(value: Any) -> str:
    """A value on part of one line."""
    return " ".join(repr(value)[:400].split())[:80]


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value)
        return array if array.dtype.kind in "biuf" else _from_objects(array)
    except (ValueError, TypeError):
        raise InputError(f"{name} should be an array of numbers, but is {shown(value)}.") from None


def _from_objects(array: np.ndarray) -> np.ndarray:
    if array.dtype != object:
        raise TypeError
    return array.astype(np.float64)


def _shaped(name: str, array: np.ndarray, shape: tuple[int, ...], batch: tuple[int, ...] | None) -> np.ndarray:
    fits = shape in (array.shape, array.shape[1:]) if batch is None else array.shape == batch + shape
    if not fits:
        raise InputError(
            f"{name} has shape {list(array.shape)}, but its declared shape is {list(shape)} for each NPC. "
            "Make the two agree."
        )
    return array
