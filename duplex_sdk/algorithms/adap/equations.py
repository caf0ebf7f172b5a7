"""PPO's and ADAP's objectives as pure functions. B is a batch of states, L a set of latents."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

SMOOTHING = 0.05
CLIP = 0.2


def advantages(
    rewards: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    terminated: np.ndarray,
    following: np.ndarray,
    discount: float,
    decay: float,
) -> np.ndarray:
    """Generalised advantage estimates (Schulman et al., 2016): A = δ + γ λ A′, with δ = r + γ V′ − V.

    Steps [B] lie in any order. `before` and `after` are V and V′, and `following` is the index of the same agent's
    next step, or the step's own where there is none.
    """
    total = rewards + discount * np.where(terminated, 0, after) - before
    weight = discount * decay * (following != np.arange(len(following)))
    while weight.any():  # each turn doubles how far ahead the sums reach
        total, weight, following = total + weight * total[following], weight * weight[following], following[following]
    return total


def log_likelihood(mean: Tensor, log_std: Tensor, log_chances: Sequence[Tensor], drawn: Tensor) -> Tensor:
    """Of unsquashed sticks and each branch's index, up to a constant; squashing would cancel in any ratio. [B]"""
    sticks, picks = drawn.tensor_split([mean.shape[1]], 1)
    total = (-((sticks - mean) / log_std.exp()).square() / 2 - log_std).sum(1)
    for i, branch in enumerate(log_chances):
        total = total + (branch * (picks[:, i : i + 1] == torch.arange(branch.shape[1], device=drawn.device))).sum(1)
    return total


def entropy(log_std: Tensor, log_chances: Sequence[Tensor]) -> Tensor:
    """Up to a constant. [B]"""
    return log_std.sum(1) - sum((branch.exp() * branch).sum(1) for branch in log_chances)


def clipped_objective(log_ratio: Tensor, advantage: Tensor) -> Tensor:
    """PPO (Schulman et al., 2017): the mean of min(r A, clip(r) A)."""
    ratio = log_ratio.clamp(max=10).exp()
    return torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage).mean()


def sameness(mean: Tensor, std: Tensor, chances: Sequence[Tensor]) -> Tensor:
    """ADAP's regulariser (Derek and Isola, 2021): the mean of exp(−KL(π_i ‖ π_j)) over states and pairs i ≠ j.

    The policies are [L, B, ...]. They are smoothed first, so that no difference in what is never done can count.
    """
    std = std + SMOOTHING
    gap = (std[:, None].square() + (mean[:, None] - mean).square()) / (2 * std.square())
    divergence = (std.log() - std[:, None].log() + gap - 0.5).sum(-1)
    for branch in chances:
        smooth = (branch + SMOOTHING) / (1 + SMOOTHING * branch.shape[-1])
        divergence = divergence + (smooth[:, None] * (smooth[:, None].log() - smooth.log())).sum(-1)
    latents = len(mean)
    return ((-divergence).exp().mean(-1).sum() - latents) / (latents * (latents - 1))  # each is the same as itself
