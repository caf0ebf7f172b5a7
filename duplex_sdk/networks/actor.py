"""What every actor has: an encoder at its start, and at its end a distribution over sticks and buttons."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from duplex_sdk.networks.encoders import Encoder
from duplex_sdk.networks.inputs import ObsNormaliser

LOG_STD_RANGE = (-5.0, 1.0)
FORBIDDEN = -1e9  # finite, so that a mask of all zeros gives no NaN


class Distribution(NamedTuple):
    """A Gaussian over the sticks before squashing, and a categorical for each branch of buttons."""

    mean: Tensor
    log_std: Tensor
    log_probs: list[Tensor]

    def log_prob(self, action: Tensor) -> Tensor:
        """Of unsquashed sticks and each branch's index, up to a constant; squashing would cancel in any ratio. [B]"""
        sticks, picks = action.tensor_split([self.mean.shape[1]], 1)
        total = (-((sticks - self.mean) / self.log_std.exp()).square() / 2 - self.log_std).sum(1)
        for i, branch in enumerate(self.log_probs):
            one_hot = picks[:, i : i + 1] == torch.arange(branch.shape[1], device=action.device)
            total = total + (branch * one_hot).sum(1)
        return total

    def entropy(self) -> Tensor:
        """Up to a constant. [B]"""
        return self.log_std.sum(1) - sum((branch.exp() * branch).sum(1) for branch in self.log_probs)


class Actor(nn.Module):
    """An algorithm adds its layers, and `forward(state, style)`, which gives `outputs` numbers for each row.

    Those are the sticks' means, then their spreads, then the buttons' logits.
    """

    def __init__(self, normaliser: ObsNormaliser) -> None:
        super().__init__()
        self.sticks = normaliser.layout.sticks
        self.branches = normaliser.layout.branches
        self.outputs = 2 * self.sticks + sum(self.branches)
        self.encoder = Encoder(normaliser)

    def gaussian(self, output: Tensor) -> tuple[Tensor, Tensor]:
        """The sticks' mean and log standard deviation, before squashing."""
        low, high = LOG_STD_RANGE
        mean = output[:, : self.sticks]
        spread = output[:, self.sticks : 2 * self.sticks]
        return mean, low + (high - low) * (spread + 1).sigmoid()

    def logits(self, output: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """One tensor for each branch of buttons."""
        if not self.branches:
            return ()
        return torch.where(mask > 0.5, output[:, 2 * self.sticks :], FORBIDDEN).split(self.branches, 1)

    def distribution(self, output: Tensor, mask: Tensor) -> Distribution:
        return Distribution(*self.gaussian(output), [logits.log_softmax(1) for logits in self.logits(output, mask)])

    def choose(self, output: Tensor, mask: Tensor, randomness: Tensor | None = None, squash: bool = True) -> Tensor:
        """Sticks, squashed to [-1, 1], then each branch's index. Rows whose `randomness` is 1 are sampled."""
        parts = []
        if self.sticks:
            mean, log_std = self.gaussian(output)
            if randomness is not None:
                mean = mean + randomness * log_std.exp() * torch.randn_like(mean)
            parts.append(mean.tanh() if squash else mean)
        for logits in self.logits(output, mask):
            if randomness is not None:  # the Gumbel-max trick
                uniform = torch.rand_like(logits).clamp(1e-9, 1 - 1e-6)
                logits = logits - randomness * (-uniform.log()).log()
            parts.append(logits.argmax(1, keepdim=True).float())
        return torch.cat(parts, 1)

    def choose_at_random(self, mask: Tensor) -> Tensor:
        """Uniform over the sticks' range and over the allowed choices."""
        chosen = self.choose(mask.new_zeros(len(mask), self.outputs), mask, randomness=mask.new_ones(1))
        chosen[:, : self.sticks].uniform_(-1, 1)
        return chosen
