"""Anything that varies with the context is kept at a few anchor contexts, and interpolated between them."""

import torch
from torch import Tensor

SHARP = 4.0  # a context at one anchor counts a fiftieth as much at the next


def nearness(contexts: Tensor, anchors: Tensor, sharpness: Tensor | float = SHARP) -> Tensor:
    """Weights [B, A], summing to 1, of contexts [B, C] on anchors [A, C]. `sharpness` may differ by dimension."""
    if len(anchors) == 1:
        return contexts.new_ones(len(contexts), 1)
    # Distances count in gaps between anchors, so that each dimension's units do not matter.
    gap = anchors.sort(0).values.diff(dim=0).amax(0).clamp(min=1e-9)
    return torch.softmax(-(sharpness * ((contexts[:, None] - anchors) / gap).square()).sum(2), 1)
