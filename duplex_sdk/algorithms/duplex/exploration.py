"""Roaming: explorers that now and then hold a random action for a heavy-tailed time (Dabney et al., 2021).

Noise that is drawn anew at each step cancels out, and never gets a car up a hill or a player across a map.
"""

import numpy as np
import torch
from torch import Tensor

from duplex_sdk.algorithms.common.curve import Trend
from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.networks.actor import Actor
from duplex_sdk.spec.spaces import Layout


class Roamers:
    def __init__(self, layout: Layout, seats: int) -> None:
        self.layout = layout
        self.is_roaming = np.zeros(seats, bool)  # in this episode
        self.held = np.zeros((seats, layout.action_size), np.float32)
        self.left = np.zeros(seats, np.int64)  # steps of the hold
        self.heat = np.ones(seats, np.float32)  # times the actor's own noise, in this episode
        self.share = np.zeros(())  # of the explorers' episodes that roam
        self.gain = np.zeros(())  # the running mean of their returns above random play's

    def begin(self, seats: np.ndarray, may_roam: np.ndarray, is_seeking: bool) -> None:
        """One rare prize takes precise play to reach and another blind luck, so seekers differ in their noise."""
        self.is_roaming[seats] = may_roam & (torch.rand(len(seats)).numpy() < self.share)
        self.left[seats] = 0
        self.heat[seats] = TUNING.most_heat ** (2 * torch.rand(len(seats)).numpy() - 1) if is_seeking else 1

    def end(self, seat: int, gain: float) -> None:
        if self.is_roaming[seat]:
            self.gain += TUNING.roaming_rate * (gain - self.gain)

    def set_share(self, lead_gain: float, trend: Trend, freedom: float) -> None:
        """As many roam as is cheap: most while the lead does no better, and few once roaming throws its skill away."""
        if trend == "rising":
            freedom *= TUNING.rising_roaming
        kept = self.gain.item() / lead_gain if lead_gain > 1e-6 else 1
        self.share[...] = freedom * np.clip(kept, *TUNING.roaming_shares)

    def override(self, seats: np.ndarray, chosen: Tensor, actor: Actor, mask: Tensor, chance: float) -> Tensor:
        """`chosen`, but for those who hold an action. `chance` is that of beginning to at any step."""
        if not self.is_roaming[seats].any():
            return chosen
        start_draw, length_draw = torch.rand(2, len(seats)).numpy()
        self.left[seats[~self._is_allowed(seats, mask)]] = 0
        starts = self.is_roaming[seats] & (self.left[seats] == 0) & (start_draw < chance)
        if starts.any():
            self.held[seats[starts]] = actor.choose_at_random(mask).cpu().numpy()[starts]
            self.left[seats[starts]] = np.minimum((1 - length_draw[starts]) ** -TUNING.hold_tail, TUNING.longest_hold)
        holds = self.left[seats] > 0
        self.left[seats[holds]] -= 1
        return torch.from_numpy(np.where(holds[:, None], self.held[seats], chosen.cpu().numpy())).to(chosen)

    def state(self) -> State:
        return {
            "is_roaming": self.is_roaming,
            "held": self.held,
            "left": self.left,
            "heat": self.heat,
            "share": self.share,
            "gain": self.gain,
        }

    def _is_allowed(self, seats: np.ndarray, mask: Tensor) -> np.ndarray:
        """Whether the mask still allows every button that each seat holds."""
        picks = self.held[seats, self.layout.sticks :].astype(int) + np.cumsum([0, *self.layout.branches])[:-1]
        return np.take_along_axis(mask.cpu().numpy(), picks, 1).min(1, initial=1) > 0.5
