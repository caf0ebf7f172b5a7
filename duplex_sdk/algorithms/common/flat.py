"""A network's weights as one vector, so that an optimiser step is a few operations however many layers it has."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.utils import parameters_to_vector, vector_to_parameters


def flatten(module: nn.Module) -> Tensor:
    """One vector that the module's parameters are views of from now on."""
    vector = parameters_to_vector(module.requires_grad_(False).parameters())
    vector_to_parameters(vector, module.parameters())
    return vector


def named(module: nn.Module, vector: Tensor) -> dict[str, Tensor]:
    """Views of `vector`, as the module's parameters."""
    shapes = {name: parameter.shape for name, parameter in module.named_parameters()}
    pieces = vector.split([shape.numel() for shape in shapes.values()])
    return {name: piece.view(shape) for (name, shape), piece in zip(shapes.items(), pieces, strict=True)}


def call(module: nn.Module, vector: Tensor, *inputs: Tensor) -> Any:
    """Run the module with the weights in `vector`."""
    return functional_call(module, named(module, vector), inputs, tie_weights=False)


def adam_state(name: str, vector: Tensor) -> dict[str, Tensor]:
    zeros = {f"{name}_{moment}": torch.zeros_like(vector) for moment in ("momentum", "square")}
    return {name: vector, **zeros, f"{name}_steps": vector.new_zeros(1)}


def adam_step(state: dict[str, Tensor], name: str, gradient: Tensor, rate: Tensor) -> None:
    """Adam (Kingma and Ba, 2015), on plain tensors so that it compiles together with the loss."""
    steps = state[f"{name}_steps"].add_(1)
    momentum = state[f"{name}_momentum"].lerp_(gradient, 0.1)
    square = state[f"{name}_square"].lerp_(gradient * gradient, 0.001)
    size = rate * (1 - 0.999**steps).sqrt() / (1 - 0.9**steps)
    state[name].sub_(size * momentum / (square.sqrt() + 1e-9))
