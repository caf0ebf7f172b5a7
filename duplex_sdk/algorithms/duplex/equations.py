"""The equations of DUPLEX and DOMiNO as pure functions. docs/algorithm.md numbers and explains them.

Shapes: B rows, N characters, K traits; leading dimensions (contexts, say) are carried along.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus


def nearest_gap(means: np.ndarray) -> np.ndarray:
    """ψ_i − ψ_j, with j the nearest other character. [..., N, K] → [..., N, K]; zero for a cast of one."""
    gaps = means[..., :, None, :] - means[..., None, :, :]
    distances = np.linalg.norm(gaps, axis=-1) + np.diag(np.full(means.shape[-2], np.inf))
    return np.take_along_axis(gaps, distances.argmin(-1)[..., None, None], -2)[..., 0, :]


def diversity(means: np.ndarray) -> np.ndarray:
    """Equation 1: 1/(2n) Σ_i min_{j≠i} ‖ψ_i − ψ_j‖². [..., N, K] → [...]"""
    return np.square(nearest_gap(means)).sum(-1).mean(-1) / 2


def diversity_value(successors: Tensor, entropy: Tensor, w: Tensor, reach: Tensor) -> Tensor:
    """Equation 2, summed over time: r_d = φ · w gives Q_d = ψ · w + H ‖w‖. [B, K], [B], [B, K], [] → [B]

    ψ earns nothing beyond `reach` along w, or a character could give up the game for one extreme trait.
    H is the entropy term of equation 5, which is the same in every component and so is learned once.
    The paper weighs it by Σw; but where that is under −1 entropy is punished, and the temperature runs away.
    """
    norm = w.square().sum(1).sqrt()
    return torch.minimum((successors * w).sum(1), reach * norm) + entropy * norm


def dial_value(successors: Tensor, turns: Tensor, weights: Tensor, spans: Tensor) -> Tensor:
    """A dial asks for ψ = turn x span, and pays for the way there but not beyond. [B, D], [B, D], [B, D], [D] → [B]

    `weights` are in proportion to the turn; its root makes a half turn nearly as firm, while 0 still asks for nothing.
    """
    firmness = weights / turns.abs().sqrt().clamp(min=1e-6)
    way = torch.minimum(turns.sign() * successors, turns.abs() * spans)
    return (firmness * way).sum(1)


def intrinsic_scale(game_value: np.ndarray, diversity_value: np.ndarray, rho: float, least: float) -> np.ndarray:
    """Equation 3: χ' = |v_e / v_d| (1 − ρ). |v_d| counts as at least `least`, since it starts at zero."""
    return np.abs(game_value) / np.maximum(np.abs(diversity_value), least) * (1 - rho)


def soft_lower_bound(value: np.ndarray, best: np.ndarray, beta: np.ndarray, steepness: float) -> np.ndarray:
    """Equation 4: λ = σ(k (v − β v̂) / |v̂ + l|), on values measured above the random policy's."""
    return sigmoid(steepness * (value - beta * best) / np.abs(best + 1e-8))


def multiplier_gradient(mu: np.ndarray, quality: np.ndarray, rho: float) -> np.ndarray:
    """DOMiNO: the gradient in μ of σ(μ) (v − ρ v̂), with values in units of v̂."""
    return sigmoid(mu) * sigmoid(-mu) * (quality - rho)


def n_step_return(cumulants: Tensor, taken: Tensor, discount: Tensor) -> Tensor:
    """Σ γ^t x_t over the steps taken. [B, n, X], [B, n], [X] → [B, X]"""
    times = torch.arange(taken.shape[1], device=taken.device)
    return (cumulants * taken[..., None] * discount ** times[:, None]).sum(1)


def window_weights(steps: Tensor, terminated: Tensor, discount: Tensor) -> tuple[Tensor, Tensor]:
    """Σ γ^t over a window's n steps, and the weight of the bootstrap: γ^n, or 0 after a termination.

    A time limit is no termination: the game would have gone on. [B, 1], [B, 1], [X] → [B, X], [B, X]
    """
    decay = discount**steps
    return (1 - decay) / (1 - discount), decay * (1 - terminated.float())


def merge_twins(twins: Tensor, successor_mean: bool = True) -> Tensor:
    """The lesser game value, as in SAC, but the mean of the rest (equation 5). [2, B, X] → [B, X]

    A trait may be pushed up or down, so its minimum would be no more cautious, only biased.
    """
    least = torch.minimum(twins[0], twins[1])
    return torch.cat([least[:, :1], twins.mean(0)[:, 1:]], 1) if successor_mean else least


def bootstrapped_target(returns: Tensor, bootstrap: Tensor, next_values: Tensor, entropy_bonus: Tensor) -> Tensor:
    """Equation 5 and SAC's target at once, for the heads (Q, H, ψ): y = x + γ (next − α log π).

    The bonus −α log π goes to the first two. [B, X], [B, X], [B, X], [B] → [B, X]
    """
    soft_values = torch.cat([next_values[:, :2] + entropy_bonus[:, None], next_values[:, 2:]], 1)
    return returns + bootstrap * soft_values


def squashed_gaussian(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """a = tanh(μ + σ ε), and log π(a). [B, A] each → [B, A], [B]"""
    raw = mean + log_std.exp() * noise
    log_slope = 2 * (math.log(2) - raw - softplus(-2 * raw))  # log(1 − tanh²), without cancellation
    return raw.tanh(), (-0.5 * noise**2 - log_std - 0.5 * math.log(2 * math.pi) - log_slope).sum(1)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / 2)
