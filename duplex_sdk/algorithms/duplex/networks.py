"""Both critics, in one batched product per layer."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from duplex_sdk.networks.encoders import Encoder, ObsNormaliser


class TwinLinear(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter((torch.rand(2, inputs, outputs) * 2 - 1) / inputs**0.5)
        self.bias = nn.Parameter((torch.rand(2, 1, outputs) * 2 - 1) / inputs**0.5)

    def forward(self, x: Tensor) -> Tensor:
        product = torch.bmm(x, self.weight)
        return product.add_(self.bias.to(product.dtype))


class Critic(nn.Module):
    """One trunk for all heads: the game's value, the value of entropy, and one successor feature per trait.

    Sticks are inputs. Each choice of each branch of buttons adds its own term to every head, so the expectation
    over buttons is exact and costs one pass, however many combinations there are.
    """

    def __init__(self, encoder: ObsNormaliser, style_size: int, heads: int, width: int) -> None:
        super().__init__()
        self.perception, self.state_size = Encoder(encoder), encoder.size
        inputs, choices = self.perception.size + style_size + encoder.layout.sticks, sum(encoder.layout.branches)
        self.heads, self.outputs = heads, heads * (1 + choices)
        self.first = TwinLinear(inputs, width)
        self.second = TwinLinear(width, width)
        # Narrow products run three times slower unless they fill whole vector registers.
        self.head = TwinLinear(width, math.ceil(self.outputs / 16) * 16)

    def forward(self, situation: Tensor, sticks: Tensor, buttons: Tensor) -> Tensor:
        """`buttons` [B, choices] is one-hot or probabilities in each branch. Returns [2, B, heads]."""
        state, style = situation.tensor_split([self.state_size], 1)
        hidden = torch.cat([self.perception(state), style, sticks], 1).expand(2, -1, -1)
        for layer in (self.first, self.second):
            hidden = layer(hidden)
            hidden = layer_norm(hidden, hidden.shape[-1:]).relu_()
        output = self.head(hidden)[..., : self.outputs].float()
        if not buttons.shape[1]:
            return output
        terms = output[..., self.heads :].unflatten(2, (-1, self.heads))
        return output[..., : self.heads] + (terms * buttons[..., None]).sum(2)
