"""The networks that map a state and a style (a personality less its handicap) to a distribution over actions."""

import torch
from torch import Tensor, nn

from duplex_sdk.networks.encoders import Encoder, ObsNormaliser

LOG_STD_RANGE = (-5.0, 1.0)
FORBIDDEN = -1e9  # finite, so that a mask of all zeros gives no NaN


class Actor(nn.Module):
    """What the outputs mean: the sticks' means, their spreads, then the buttons' logits. Each model adds its layers."""

    def __init__(self, encoder: ObsNormaliser) -> None:
        super().__init__()
        self.sticks, self.branches = encoder.layout.sticks, encoder.layout.branches
        self.outputs, self.perception = 2 * self.sticks + sum(self.branches), Encoder(encoder)

    def gaussian(self, output: Tensor) -> tuple[Tensor, Tensor]:
        """The sticks' mean and log standard deviation, before squashing."""
        low, high = LOG_STD_RANGE
        return output[:, : self.sticks], low + (high - low) * (output[:, self.sticks : 2 * self.sticks] + 1).sigmoid()

    def logits(self, output: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """One tensor for each branch of buttons."""
        if not self.branches:
            return ()
        return torch.where(mask > 0.5, output[:, 2 * self.sticks :], FORBIDDEN).split(self.branches, 1)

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
                logits = logits - randomness * (-torch.rand_like(logits).clamp(1e-9, 1 - 1e-6).log()).log()
            parts.append(logits.argmax(1, keepdim=True).float())
        return torch.cat(parts, 1)

    def choose_at_random(self, mask: Tensor) -> Tensor:
        """Uniform over the sticks' range and over the allowed choices."""
        chosen = self.choose(mask.new_zeros(len(mask), self.outputs), mask, randomness=mask.new_ones(1))
        chosen[:, : self.sticks].uniform_(-1, 1)
        return chosen


class GatedActor(Actor):
    """DUPLEX's."""

    def __init__(self, encoder: ObsNormaliser, style_size: int, width: int) -> None:
        super().__init__(encoder)
        self.first = nn.Linear(self.perception.size + style_size, width)
        self.second = nn.Linear(width, width)
        # Multiplying lets a style switch whole features off, which adding alone learns slowly.
        self.gate = nn.Linear(style_size, width, bias=False)
        self.head = nn.Linear(width, self.outputs)
        nn.init.zeros_(self.gate.weight)

    def forward(self, state: Tensor, style: Tensor) -> Tensor:
        hidden = self.first(torch.cat([self.perception(state), style], 1)).relu()
        hidden = self.second(hidden).relu() * (1 + self.gate(style))
        return self.head(hidden).float()


class LatentActor(Actor):
    """ADAP's two models. Latents [L, 1, Z] give outputs [L, B, ...], and each state is read only once for them all."""

    def __init__(self, encoder: ObsNormaliser, latent_size: int, width: int, multiplicative: bool) -> None:
        super().__init__(encoder)
        self.multiplicative, self.shape = multiplicative, (latent_size, width)
        self.first = nn.Linear(self.perception.size, width)
        self.mixer = nn.Linear(width, latent_size * width) if multiplicative else nn.Linear(*self.shape, bias=False)
        self.second, self.head = nn.Linear(width, width), nn.Linear(width, self.outputs)
        for layer, gain in ((self.first, 1), (self.mixer, 1), (self.second, 1), (self.head, 0.01)):
            nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(self.head.get_parameter("bias"))

    def forward(self, state: Tensor, latent: Tensor) -> Tensor:
        hidden = self.first(self.perception(state))
        if self.multiplicative:  # h + M z, where M = tanh(W₂ h)
            hidden = hidden.tanh()
            hidden = hidden + (self.mixer(hidden).tanh().reshape(-1, *self.shape) * latent.unsqueeze(-1)).sum(-2)
        else:  # the same as one layer over the state and the latent side by side
            hidden = (hidden + self.mixer(latent)).tanh()
        return self.head(self.second(hidden).tanh()).float()
