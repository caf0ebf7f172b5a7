"""The styles z that training practises, and who plays each episode: a character that is being rated, or an explorer."""

import numpy as np
import torch
from torch import Tensor

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.envs.world import FIRST, UNRATED, Rows

EXPLORING = -1
STYLE_DRAWS = 5  # uniform numbers that one style takes, besides one for each dial


def draw_styles(uniform: Tensor, characters: int) -> Tensor:
    """Characters, blends of two, and turned dials. Uniform noise [B, 5 + dials] → styles [B, characters + dials]"""
    own_draw, partner_draw, mix, blend_draw, dial_draw = uniform[:, :STYLE_DRAWS].split(1, 1)
    # The lead is drawn twice as often as any other, since it sets the bar for all.
    own = (own_draw * (characters + 1) - 1).floor().clamp(min=0)
    # Half of the blends are with the lead, who is the likeliest partner for a character that is reined in.
    partner = ((2 * partner_draw - 1).clamp(min=0) * characters).floor()
    mix = torch.where(blend_draw < TUNING.blend_share, mix, 0)
    index = torch.arange(characters, device=uniform.device)
    weights = torch.where(own == index, 1 - mix, 0) + torch.where(partner == index, mix, 0)
    turns = torch.where(dial_draw < TUNING.dial_share, 2 * uniform[:, STYLE_DRAWS:] - 1, 0)
    return torch.cat([weights, turns], 1)


class StyleSampler:
    """Gives each agent a style for its episode. A rated one is a pure character, played by the actor that ships."""

    def __init__(self, characters: int, style_size: int, seats: int) -> None:
        self.characters = characters
        self.style_size = style_size
        self.styles = np.zeros((seats, style_size), np.float32)
        self.rated_character = np.full(seats, EXPLORING)
        self.matches = np.full(seats, UNRATED)
        self.ratings = np.zeros((), np.int64)  # how many have begun; the characters take turns

    def styles_for(self, rows: Rows, rates: bool) -> np.ndarray:
        """Draws for the episodes that begin. A finished row keeps the style that played it."""
        styles = self.styles[rows.seat]
        begins = rows.status == FIRST
        self.matches[rows.seat[~begins]] = rows.match[~begins]
        for i in np.flatnonzero(begins):
            styles[i] = self._begin(rows.seat[i], rows.match[i] if rates else UNRATED)
        return styles

    def state(self) -> State:
        return {"styles": self.styles, "rated_character": self.rated_character, "ratings": self.ratings}

    def _begin(self, seat: int, match: int) -> np.ndarray:
        uniform = torch.rand(1, 1 + STYLE_DRAWS + self.style_size - self.characters)
        character = self._character_to_rate(match, uniform[0, 0])
        self.rated_character[seat] = character
        self.matches[seat] = match
        if character == EXPLORING:
            self.styles[seat] = draw_styles(uniform[:, 1:], self.characters)[0].numpy()
        else:
            self.styles[seat] = np.arange(self.style_size) == character
        return self.styles[seat]

    def _character_to_rate(self, match: int, draw: Tensor) -> int:
        """A team is rated as one character, or its reward would not tell who earned it. Explorers each differ."""
        if match == UNRATED:
            return EXPLORING
        if len(mates := np.flatnonzero(self.matches == match)):
            return int(self.rated_character[mates[0]])
        # Nobody is pushed until everybody has been rated, which would take most of a run if episodes are long.
        share = 2 * TUNING.rated_share if self.ratings < self.characters else TUNING.rated_share
        if draw >= share:
            return EXPLORING
        self.ratings += 1
        return (int(self.ratings) - 1) % self.characters
