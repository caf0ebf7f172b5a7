"""The styles that training practises: characters, blends of two, and turned dials."""

import torch
from torch import Tensor

BLEND_SHARE = 0.2
DIAL_SHARE = 0.3


def draw_styles(uniform: Tensor, characters: int) -> Tensor:
    """Turn uniform noise [B, 5 + dials] into styles [B, characters + dials]."""
    first, second, mix, blended, dialled = uniform[:, :5].split(1, 1)
    index = torch.arange(characters, device=uniform.device)
    mix = mix * (blended < BLEND_SHARE)
    # Half of the blends are with the lead, who is the likeliest partner for a character that is reined in.
    partner = ((2 * second - 1).clamp(min=0) * characters).floor()
    # The lead is drawn twice as often as any other, since it sets the bar for all.
    own = (first * (characters + 1) - 1).floor().clamp(min=0)
    weights = (1 - mix) * (own == index) + mix * (partner == index)
    return torch.cat([weights, (2 * uniform[:, 5:] - 1) * (dialled < DIAL_SHARE)], 1)
