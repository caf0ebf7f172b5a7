"""Training state as named arrays, which is all that a checkpoint stores."""

from collections.abc import Mapping

import numpy as np
import torch

State = dict[str, np.ndarray]


def join(**parts: Mapping[str, np.ndarray]) -> State:
    return {f"{prefix}.{name}": array for prefix, part in parts.items() for name, array in part.items()}


def part(state: State, prefix: str) -> State:
    return {name.removeprefix(f"{prefix}."): array for name, array in state.items() if name.startswith(f"{prefix}.")}


def overwrite(live: State, saved: State) -> None:
    """Restore in place, so that every view of the live arrays sees the saved values. Any not saved start afresh."""
    for name, array in live.items():
        array[...] = saved.get(name, array)


def as_arrays(tensors: Mapping[str, torch.Tensor]) -> State:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def overwrite_tensors(live: Mapping[str, torch.Tensor], saved: State) -> None:
    for name, array in saved.items():
        live[name].copy_(torch.tensor(array))
