"""The layer that turns a personality into the style that the actor is given, through calibration's tables."""

import numpy as np
import torch
from torch import Tensor, nn

from duplex_sdk.errors import ConfigError
from duplex_sdk.networks.anchors import Anchors
from duplex_sdk.spec.personality import PersonalitySpace, at_full_skill, style_size
from duplex_sdk.spec.simplex import Simplex
from duplex_sdk.spec.spaces import Layout
from duplex_sdk.spec.sphere import Sphere

DIAL_SETTINGS = (-1.0, -0.5, 0.0, 0.5, 1.0)
HANDICAP_KNOTS = 11
NEAREST_SHARPNESS = 8.0  # how sharply a latent takes its difficulty's calibration from the nearest character


class BlendCorrection(nn.Module):
    """Mixes some of the steadiest character into the blends that would play badly."""

    def __init__(self, characters: int) -> None:
        super().__init__()
        self.pairs = nn.Buffer(torch.zeros(characters, characters))
        self.steadiest = nn.Buffer(torch.zeros(characters))

    def set(self, pair: tuple[int, int], steadiest: int, share: float) -> None:
        """`share` is for the pair's even blend, and fades to nothing at either character."""
        self.steadiest.copy_(torch.eye(len(self.steadiest))[steadiest])
        self.pairs[pair] = 4 * share

    def forward(self, weights: Tensor) -> Tensor:
        share = ((weights @ self.pairs) * weights).sum(1, keepdim=True).clamp(0, 1)
        return weights + share * (self.steadiest - weights)


class PersonalityLayer(nn.Module):
    """`forward(personality, frame)` gives the actor's style [B, S], and its impairment [B, 1] from 0 to 1."""

    blend_correction: BlendCorrection | None

    def __init__(self, space: PersonalitySpace, characters: int, blend_correction: BlendCorrection | None) -> None:
        super().__init__()
        self.space = space
        self.characters = characters
        self.style_size = style_size(space)
        self.blend_correction = blend_correction
        # What each character's actor is given at evenly spaced settings of each dial, and of the handicap.
        self.dial_curves = nn.Buffer(torch.tensor(DIAL_SETTINGS).repeat(characters, len(space.dials), 1))
        self.impairments = nn.Buffer(torch.linspace(0, 1, HANDICAP_KNOTS).repeat(characters, 1))

    def personalities(self) -> np.ndarray:
        """Each trained character's, with the dials and the handicap at 0."""
        raise NotImplementedError


class SimplexLayer(PersonalityLayer):
    """The style is a weight for each character, then a turn for each dial."""

    def __init__(self, layout: Layout, characters: int, dials: tuple[str, ...] = ()) -> None:
        super().__init__(Simplex(characters, dials), characters, BlendCorrection(characters))
        self.context_columns = layout.frame_columns["context"]
        self.anchors = Anchors(layout.contexts) if layout.context_size else None
        # For each anchor context, the style that each character plays: its own, unless it had to be reined in there.
        self.reins = nn.Buffer(torch.eye(self.style_size).repeat(len(layout.contexts), 1))

    def personalities(self) -> np.ndarray:
        return np.eye(self.characters, self.style_size + 1, dtype=np.float32)

    def rein_in(self, character: int, partner: int, own_share: float, anchors: list[bool]) -> None:
        """At the other anchors, the character goes on playing as it does."""
        pure = torch.eye(self.style_size)
        table = self.reins.view(-1, self.style_size, self.style_size)[:, character]
        styles = self.anchors.values_of(table) if self.anchors else table.clone()
        styles[anchors] = own_share * pure[character] + (1 - own_share) * pure[partner]
        table.copy_(self.anchors.table_for(styles) if self.anchors else styles)

    def forward(self, personality: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
        weights = personality[:, : self.characters]
        handicap = personality[:, self.style_size :]
        impairment = _interpolate(handicap, weights @ self.impairments, HANDICAP_KNOTS)
        parts = [self.blend_correction(weights) if self.blend_correction else weights]
        for dial, column in enumerate(range(self.characters, self.style_size)):
            share = (personality[:, column : column + 1] + 1) / 2
            parts.append(_interpolate(share, weights @ self.dial_curves[:, dial], len(DIAL_SETTINGS)))
        style = torch.cat(parts, 1)
        if self.anchors:
            style = self.anchors(frame[:, self.context_columns], style)
        return style @ self.reins, impairment


class SphereLayer(PersonalityLayer):
    """The style is a latent of length 1. The characters' own `latents` are chosen when training ends."""

    def __init__(self, layout: Layout, characters: int, space: Sphere) -> None:
        super().__init__(space, characters, blend_correction=None)
        self.latents = nn.Buffer(torch.zeros(characters, space.core_size))
        # Where in a frame the game gives each agent's latent, if it does.
        self.supplied = _latent_columns(layout, space.latent_from, space.core_size) if space.latent_from else None

    def personalities(self) -> np.ndarray:
        return at_full_skill(self.latents.cpu().numpy())

    def forward(self, personality: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
        latent = personality[:, : self.style_size]
        handicap = personality[:, self.style_size :]
        if self.supplied:
            is_given = latent.abs().sum(1, keepdim=True) > 0
            latent = torch.where(is_given, latent, frame[:, self.supplied])
        latent = unit(latent)
        nearness = (NEAREST_SHARPNESS * latent @ self.latents.T).softmax(1)
        return latent, _interpolate(handicap, nearness @ self.impairments, HANDICAP_KNOTS)


def unit(vectors: Tensor) -> Tensor:
    """Onto the unit sphere, along the last axis. Zeros stay zeros."""
    return vectors / ((vectors * vectors).sum(-1, keepdim=True) + 1e-12).sqrt()


def _latent_columns(layout: Layout, key: str, size: int) -> slice:
    fitting = {f.name: f for f in layout.fields("numbers") if f.size == size and f.path and not f.whole}
    if f"observation.{key}" not in fitting:
        keys = ", ".join(name.removeprefix("observation.") for name in fitting) or "none"
        raise ConfigError(
            f"algorithm.latent should name a key of a Dict observation that is a Box of {size} numbers; got {key!r}. "
            f"This game has {keys}."
        )
    return layout.frame_columns[fitting[f"observation.{key}"]]


def _interpolate(share: Tensor, knots: Tensor, count: int) -> Tensor:
    """Between `count` knots [N, count] that lie evenly from 0 to 1. [N, 1] → [N, 1]"""
    distances = (share.clamp(0, 1) * (count - 1) - torch.tensor(range(count), dtype=torch.float32)).abs()
    return ((1 - distances).relu() * knots).sum(1, keepdim=True)
