"""Optimisers as plain tensors and pure steps, so that they compile with the loss."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from duplex_sdk.algorithms.common import flat
from duplex_sdk.algorithms.common.tuning import SHARED


class Adam(NamedTuple):
    """Weights with their optimiser (Kingma and Ba, 2015)."""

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

    def stepped(self, gradient: Tensor, lr: Tensor) -> "Adam":
        after, change = self.change(gradient, lr, SHARED.adam_betas)
        return after._replace(weights=self.weights - change)

    def change(self, gradient: Tensor, lr: Tensor, betas: tuple[float, float]) -> tuple["Adam", Tensor]:
        """The next moments, and what to take from the weights."""
        beta1, beta2 = betas
        steps = self.steps + 1
        momentum = self.momentum.lerp(gradient, 1 - beta1)
        square = self.square.lerp(gradient * gradient, 1 - beta2)
        size = lr * (1 - beta2**steps).sqrt() / (1 - beta1**steps)
        return Adam(self.weights, momentum, square, steps), size * momentum / (square.sqrt() + 1e-9)


class Axes(NamedTuple):
    """A square matrix for each side of each weight matrix, all laid end to end."""

    covariances: Tensor  # of the gradient along that side
    bases: Tensor  # the covariance's eigenvectors, as columns


Side = tuple[str, int]
"""A weight's name, and ROWS or COLUMNS."""

ROWS = -2
COLUMNS = -1


class Soap:
    """SOAP (Vyas et al., 2024): Adam, along the principal axes of each weight matrix's gradient.

    A layer's inputs move together, so that plain Adam crawls along all but a few directions.
    """

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.shapes: dict[Side, torch.Size] = {}
        for name, weight in module.named_parameters():
            is_matrix = name.endswith("weight") and weight.dim() in (2, 3)  # or twins' matrices
            for axis in (ROWS, COLUMNS) if is_matrix else ():
                if (size := weight.shape[axis]) <= SHARED.widest_rotation:
                    self.shapes[name, axis] = torch.Size([*weight.shape[:-2], size, size])

    def first_axes(self, device: torch.device) -> Axes:
        """With these, it is plain Adam."""
        bases = _end_to_end(
            (torch.eye(shape[-1], device=device).expand(shape) for shape in self.shapes.values()), device
        )
        return Axes(torch.zeros_like(bases), bases)

    def by_side(self, vector: Tensor) -> dict[Side, Tensor]:
        """Views of one of the Axes' vectors."""
        pieces = vector.split([shape.numel() for shape in self.shapes.values()]) if self.shapes else ()
        return {side: piece.view(shape) for (side, shape), piece in zip(self.shapes.items(), pieces, strict=True)}

    def stepped(self, adam: Adam, bases: dict[Side, Tensor], gradient: Tensor, lr: Tensor) -> Adam:
        """Adam's moments are kept along the bases, and its weights as the module takes them."""
        adam, change = adam.change(self._turned(gradient, bases), lr, SHARED.soap_betas)
        back = {side: basis.mT for side, basis in bases.items()}
        return adam._replace(weights=adam.weights - self._turned(change, back))

    def noting(self, axes: Axes, gradient: Tensor) -> Axes:
        """With the gradient counted into the covariances."""
        weights = flat.named(self.module, gradient)
        along = (weights[name] if axis == ROWS else weights[name].mT for name, axis in self.shapes)
        latest = _end_to_end((matrix @ matrix.mT for matrix in along), gradient.device)
        return axes._replace(covariances=axes.covariances.lerp(latest, SHARED.covariance_rate))

    def realign(self, adam: Adam, axes: Axes) -> None:
        """Find the bases anew, and carry Adam's moments over to them. In place."""
        covariances = self.by_side(axes.covariances)
        turns = {}
        for side, basis in self.by_side(axes.bases).items():
            covariance = covariances[side]
            size = covariance.amax((ROWS, COLUMNS), keepdim=True).clamp(min=1e-30)
            # Without a ridge, the solver can fail on the many zero eigenvalues of unused units.
            ridge = 1e-6 * torch.eye(basis.shape[-1], device=basis.device)
            new = torch.linalg.eigh(covariance / size + ridge).eigenvectors
            turns[side] = basis.mT @ new
            basis.copy_(new)
        adam.momentum.copy_(self._turned(adam.momentum, turns))
        adam.square.copy_(self._turned(adam.square, {side: turn.square() for side, turn in turns.items()}))

    def _turned(self, vector: Tensor, bases: dict[Side, Tensor]) -> Tensor:
        weights = flat.named(self.module, vector)
        for (name, axis), basis in bases.items():
            weights[name] = basis.mT @ weights[name] if axis == ROWS else weights[name] @ basis
        return _end_to_end(weights.values(), vector.device)


def _end_to_end(tensors: Iterable[Tensor], device: torch.device) -> Tensor:
    return torch.cat([torch.zeros(0, device=device), *(tensor.flatten() for tensor in tensors)])
