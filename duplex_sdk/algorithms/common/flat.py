"""A network's weights as one vector, so that an optimiser step is a few operations however many layers it has."""

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.utils import parameters_to_vector, vector_to_parameters

# Walking a module's parameters takes as long as a small layer does, so each module is walked once.
_SHAPES: WeakKeyDictionary[nn.Module, dict[str, torch.Size]] = WeakKeyDictionary()


def flatten(module: nn.Module) -> Tensor:
    """One vector that the module's parameters are views of from now on."""
    vector = parameters_to_vector(module.requires_grad_(False).parameters())
    vector_to_parameters(vector, module.parameters())
    return vector


def named(module: nn.Module, vector: Tensor) -> dict[str, Tensor]:
    """Views of `vector`, as the module's parameters."""
    if module not in _SHAPES:
        _SHAPES[module] = {name: parameter.shape for name, parameter in module.named_parameters()}
    shapes = _SHAPES[module]
    pieces = vector.split([shape.numel() for shape in shapes.values()])
    return {name: piece.view(shape) for (name, shape), piece in zip(shapes.items(), pieces, strict=True)}


def call(module: nn.Module, vector: Tensor, *inputs: Tensor) -> Any:
    """Run the module with the weights in `vector`."""
    return functional_call(module, named(module, vector), inputs, tie_weights=False)
