"""Training state as named arrays, which is all that a checkpoint stores."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

State = dict[str, np.ndarray]
LiveState = Mapping[str, np.ndarray | Tensor]
"""The very arrays that training changes. A number is kept as an array of no dimensions, so that it can be here too."""

Value = TypeVar("Value")


class StateError(ValueError):
    """Saved arrays do not fit the live ones."""


def join(**parts: Mapping[str, Value]) -> dict[str, Value]:
    return {f"{prefix}.{name}": array for prefix, part in parts.items() for name, array in part.items()}


def part(state: Mapping[str, Value], prefix: str) -> dict[str, Value]:
    return {name.removeprefix(f"{prefix}."): array for name, array in state.items() if name.startswith(f"{prefix}.")}


def snapshot(live: LiveState) -> State:
    """As numpy arrays, which on a CPU share their memory with the live ones."""
    return {name: array.detach().cpu().numpy() if isinstance(array, Tensor) else array for name, array in live.items()}


def restore(live: LiveState, saved: State) -> None:
    """In place, so that every view sees the saved values. A missing or unknown name would reset state unnoticed."""
    if missing := sorted(live.keys() - saved.keys()):
        raise StateError(f"it lacks {missing[0]}, which the learner needs")
    if unknown := sorted(saved.keys() - live.keys()):
        raise StateError(f"{unknown[0]} is unknown to the learner")
    for name, array in live.items():
        if tuple(array.shape) != saved[name].shape:
            raise StateError(f"{name} has shape {saved[name].shape}, not {tuple(array.shape)}")
        if isinstance(array, Tensor):
            array.detach().copy_(torch.tensor(saved[name]))
        else:
            array[...] = saved[name]


def named_tensors(tree: Any) -> dict[str, Tensor]:
    """The tensors of nested NamedTuples, under names such as actor.momentum."""
    named: dict[str, Tensor] = {}
    for name, value in tree._asdict().items():
        named |= {name: value} if isinstance(value, Tensor) else join(**{name: named_tensors(value)})
    return named


def rebuilt(tree: Any, tensors: Iterator[Tensor]) -> Any:
    """The same NamedTuples, with the next of `tensors` in each place."""
    return next(tensors) if isinstance(tree, Tensor) else tree._make(rebuilt(value, tensors) for value in tree)
