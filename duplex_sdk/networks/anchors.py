"""Anything that varies with the context is kept at a few anchor contexts, and interpolated between them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

SHARP = 4.0  # a context at one anchor counts a fiftieth as much at the next


def nearness(contexts: Tensor, anchors: Tensor, sharpness: Tensor | float = SHARP) -> Tensor:
    """Weights [B, A], summing to 1, of contexts [B, C] on anchors [A, C]. `sharpness` may differ by dimension."""
    if len(anchors) == 1:
        return contexts.new_ones(len(contexts), 1)
    return _nearness(contexts, anchors, sharpness / _gaps(anchors).square())


class Anchors(nn.Module):
    """Spreads a style [B, S] over the anchors that its context is near, as [B, A * S], in operators that export."""

    def __init__(self, points: Sequence[Sequence[float]]) -> None:
        super().__init__()
        self.points = nn.Buffer(torch.tensor(points, dtype=torch.float32), persistent=False)
        self.weights = nn.Buffer(SHARP / _gaps(self.points).square(), persistent=False)

    def values_of(self, table: Tensor) -> Tensor:
        """What a context at each anchor gets from a table [A, X]: mostly its own row, and a little of the next ones."""
        return _nearness(self.points, self.points, self.weights) @ table

    def table_for(self, values: Tensor) -> Tensor:
        """The inverse of `values_of`."""
        return torch.linalg.solve(_nearness(self.points, self.points, self.weights), values)

    def forward(self, contexts: Tensor, style: Tensor) -> Tensor:
        return (_nearness(contexts, self.points, self.weights).unsqueeze(2) * style.unsqueeze(1)).flatten(1)


def _gaps(anchors: Tensor) -> Tensor:
    """Distances count in gaps between anchors, so that each dimension's units do not matter."""
    return anchors.sort(0).values.diff(dim=0).amax(0).clamp(min=1e-9)


def _nearness(contexts: Tensor, anchors: Tensor, weights: Tensor) -> Tensor:
    offsets = contexts.unsqueeze(1) - anchors
    return torch.softmax(-(weights * offsets * offsets).sum(2), 1)
