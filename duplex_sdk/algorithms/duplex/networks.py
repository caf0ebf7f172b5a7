"""DUPLEX's actor, and its twin critics."""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from duplex_sdk.config import Config
from duplex_sdk.networks.actor import Actor
from duplex_sdk.networks.encoders import Encoder
from duplex_sdk.networks.inputs import ObsNormaliser
from duplex_sdk.networks.personality import SimplexLayer
from duplex_sdk.networks.policy import Policy
from duplex_sdk.spec.spaces import Layout

REGISTER = 16  # narrow products run three times slower unless they fill whole vector registers


def new_policy(layout: Layout, config: Config) -> Policy[SimplexLayer]:
    layer = SimplexLayer(layout, config.cast.size, tuple(config.dials))
    new_actor = partial(GatedActor, style_size=layer.style_size, width=config.algorithm.width)
    return Policy(layout, config.observation.history, layer, new_actor)


class GatedActor(Actor):
    """π(a | s, c, z). The style also multiplies, which lets it switch whole features off; adding learns that slowly."""

    def __init__(self, normaliser: ObsNormaliser, style_size: int, width: int) -> None:
        super().__init__(normaliser)
        self.first = nn.Linear(self.encoder.size + style_size, width)
        self.second = nn.Linear(width, width)
        self.gate = nn.Linear(style_size, width, bias=False)
        self.head = nn.Linear(width, self.outputs)
        nn.init.zeros_(self.gate.weight)

    def forward(self, state: Tensor, style: Tensor) -> Tensor:
        hidden = self.first(torch.cat([self.encoder(state), style], 1)).relu()
        hidden = self.second(hidden).relu() * (1 + self.gate(style))
        return self.head(hidden).float()


class Heads(NamedTuple):
    """A critic's outputs [B, 2 + K], by name."""

    value: Tensor  # Q of the game's reward [B]
    entropy: Tensor  # H, the discounted sum of −α log π [B]
    successors: Tensor  # ψ, the discounted sum of each trait [B, K]

    @classmethod
    def of(cls, outputs: Tensor) -> "Heads":
        return cls(outputs[:, 0], outputs[:, 1], outputs[:, 2:])


class TwinLinear(nn.Module):
    """Two linear layers in one batched product."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter((torch.rand(2, inputs, outputs) * 2 - 1) / inputs**0.5)
        self.bias = nn.Parameter((torch.rand(2, 1, outputs) * 2 - 1) / inputs**0.5)

    def forward(self, x: Tensor) -> Tensor:
        product = torch.bmm(x, self.weight)
        return product + self.bias.to(product.dtype)


class Critic(nn.Module):
    """Both critics, each with one trunk for all of its Heads.

    Sticks are inputs. Each choice of each branch of buttons adds its own term to every head, so the expectation
    over buttons is exact and costs one pass, however many combinations there are.
    """

    def __init__(self, normaliser: ObsNormaliser, style_size: int, width: int) -> None:
        super().__init__()
        layout = normaliser.layout
        self.state_size = normaliser.size
        self.heads = 2 + len(layout.traits)
        self.outputs = self.heads * (1 + sum(layout.branches))
        self.encoder = Encoder(normaliser)
        self.first = TwinLinear(self.encoder.size + style_size + layout.sticks, width)
        self.second = TwinLinear(width, width)
        padded = math.ceil(self.outputs / REGISTER) * REGISTER
        self.head = TwinLinear(width, padded)
        # Which outputs belong to each choice, and to each head. Products with these are faster than short sums.
        places = torch.arange(padded)
        choices = torch.arange(self.outputs // self.heads)
        self.choice_outputs = nn.Buffer((places // self.heads == choices[:, None]).float(), persistent=False)
        is_used = places < self.outputs
        self.head_outputs = nn.Buffer(torch.eye(self.heads)[places % self.heads] * is_used[:, None], persistent=False)

    def rescale(self, weights: dict[str, Tensor], factor: Tensor, shift: Tensor) -> None:
        """Change the weights in place, so that each head gives `factor` times what it did, plus `shift`."""
        for name in ("head.weight", "head.bias"):
            weights[name][..., : self.outputs] *= factor.repeat(self.outputs // self.heads)
        weights["head.bias"][..., : self.heads] += shift

    def forward(self, critic_input: Tensor, sticks: Tensor, buttons: Tensor) -> Tensor:
        """[2, B, heads], from the state and the style side by side. `buttons` is one-hot, or probabilities."""
        state, style = critic_input.tensor_split([self.state_size], 1)
        hidden = torch.cat([self.encoder(state), style, sticks], 1).expand(2, -1, -1)
        for layer in (self.first, self.second):
            hidden = layer(hidden)
            hidden = layer_norm(hidden, hidden.shape[-1:]).relu()
        output = self.head(hidden).float()
        if buttons.shape[1]:
            output = output * (torch.cat([torch.ones_like(buttons[:, :1]), buttons], 1) @ self.choice_outputs)
        return output @ self.head_outputs
