"""PPO's and ADAP's objectives as pure functions. B is a batch of states, L a set of latents."""

import numpy as np
import torch
from torch import Tensor

from duplex_sdk.networks.actor import Distribution


def gae(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    terminated: np.ndarray,
    following: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """Generalised advantage estimates (Schulman et al., 2016): A = δ + γ λ A′, with δ = r + γ V′ − V.

    Steps [B] lie in any order. `following` is the index of the same agent's next step, or else the step's own.
    """
    advantages = rewards + gamma * np.where(terminated, 0, next_values) - values
    weight = np.where(following != np.arange(len(following)), gamma * gae_lambda, 0.0)
    while weight.any():  # each turn doubles how far ahead the sums reach
        advantages = advantages + weight * advantages[following]
        weight = weight * weight[following]
        following = following[following]
    return advantages


def clipped_objective(log_ratio: Tensor, advantage: Tensor, clip_range: float) -> Tensor:
    """PPO (Schulman et al., 2017): the mean of min(r A, clip(r) A)."""
    ratio = log_ratio.clamp(max=10).exp()
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip_range, 1 + clip_range) * advantage).mean()


def approx_kl(log_ratio: Tensor) -> Tensor:
    """KL(old ‖ new), estimated as the mean of (r − 1) − log r, which is never negative."""
    return (log_ratio.clamp(max=10).exp() - 1 - log_ratio).mean()


def clip_fraction(log_ratio: Tensor, clip_range: float) -> Tensor:
    return ((log_ratio.exp() - 1).abs() > clip_range).float().mean()


def explained_variance(values: np.ndarray, returns: np.ndarray) -> float:
    """1 for a perfect value network, and 0 for one that is no better than the mean."""
    return float(1 - np.var(returns - values) / np.var(returns)) if np.var(returns) > 0 else 0.0


def sameness(policies: Distribution, smoothing: float) -> Tensor:
    """ADAP's regulariser (Derek and Isola, 2021): the mean of exp(−KL(π_i ‖ π_j)) over states and pairs i ≠ j.

    The policies are [L, B, ...]. They are smoothed first, so that no difference in what is never done can count.
    """
    mean = policies.mean
    std = policies.log_std.exp() + smoothing
    gap = (std[:, None].square() + (mean[:, None] - mean).square()) / (2 * std.square())
    kl = (std.log() - std[:, None].log() + gap - 0.5).sum(-1)
    for branch in policies.log_probs:
        probs = (branch.exp() + smoothing) / (1 + smoothing * branch.shape[-1])
        kl = kl + (probs[:, None] * (probs[:, None].log() - probs.log())).sum(-1)
    latents = len(mean)
    return ((-kl).exp().mean(-1).sum() - latents) / (latents * (latents - 1))  # each is the same as itself
