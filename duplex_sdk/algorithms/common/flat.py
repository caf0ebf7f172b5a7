"""A network's weights as one vector, so that an optimiser step is a few operations however many layers it has."""

from typing import Any, NamedTuple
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


class Adam(NamedTuple):
    """Weights with their optimiser (Kingma and Ba, 2015), on plain tensors so that it compiles with the loss."""

    weights: Tensor
    momentum: Tensor
    square: Tensor
    steps: Tensor

    @classmethod
    def of(cls, weights: Tensor) -> "Adam":
        return cls(weights, torch.zeros_like(weights), torch.zeros_like(weights), weights.new_zeros(1))

    def differentiable(self) -> Tensor:
        """The weights, to compute a loss from."""
        return self.weights.detach().requires_grad_()

    def step(self, gradient: Tensor, lr: Tensor) -> None:
        steps = self.steps.add_(1)
        momentum = self.momentum.lerp_(gradient, 0.1)  # β₁ = 0.9
        square = self.square.lerp_(gradient * gradient, 0.001)  # β₂ = 0.999
        size = lr * (1 - 0.999**steps).sqrt() / (1 - 0.9**steps)
        self.weights.sub_(size * momentum / (square.sqrt() + 1e-9))
