"""Who plays each episode of training: a character on trial, by the policy that would ship, or an explorer."""

import numpy as np
import torch

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.duplex.styles import draw_styles
from duplex_sdk.envs.world import FIRST, UNRATED, Rows
from duplex_sdk.networks.policy import Policy

TRIAL_SHARE = 0.35  # of episodes
EXPLORING = -1


class Casting:
    def __init__(self, policy: Policy, seats: int) -> None:
        self.characters, self.style_size = policy.characters, policy.style_size
        self.styles = np.zeros((seats, self.style_size), np.float32)
        self.on_trial = np.full(seats, EXPLORING)  # the character that each seat tries out
        self.matches, self.trials = np.full(seats, UNRATED), np.zeros((), np.int64)

    def styles_for(self, rows: Rows) -> np.ndarray:
        """Casts the episodes that begin. A finished row keeps the style that played it."""
        styles, first = self.styles[rows.seat], rows.status == FIRST
        self.matches[rows.seat[~first]] = rows.match[~first]
        for i in np.flatnonzero(first):
            styles[i] = self._cast(rows.seat[i], rows.match[i])
        return styles

    def state(self) -> State:
        return {"styles": self.styles, "on_trial": self.on_trial, "trials": self.trials}

    def _cast(self, seat: int, match: int) -> np.ndarray:
        """A team is tried out as one character, or its reward would not tell who earned it. Explorers each differ."""
        uniform = torch.rand(1, 6 + self.style_size - self.characters)
        if match == UNRATED:
            self.on_trial[seat] = EXPLORING
        elif len(mates := np.flatnonzero(self.matches == match)):
            self.on_trial[seat] = self.on_trial[mates[0]]
        # Nobody is pushed until everybody has been tried, which would take most of a run if episodes are long.
        elif uniform[0, 0] < TRIAL_SHARE * (1 + (self.trials < self.characters)):
            self.on_trial[seat] = self.trials % self.characters
            self.trials += 1
        else:
            self.on_trial[seat] = EXPLORING
        self.matches[seat] = match
        if self.on_trial[seat] == EXPLORING:
            self.styles[seat] = draw_styles(uniform[:, 1:], self.characters)[0].numpy()
        else:
            self.styles[seat] = np.arange(self.style_size) == self.on_trial[seat]
        return self.styles[seat]
