"""What each character has lately achieved, in each context."""

import numpy as np
import torch

from duplex_sdk.algorithms.anchors import nearness
from duplex_sdk.algorithms.state import State
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.spaces import Layout

MEMORY = 0.03  # as a share of the run
LEAST_EPISODES = 1.5  # remembered however long ago they were


class Ledger:
    """Running means of return, episode length and traits, as [anchor context, player, ...]."""

    def __init__(self, layout: Layout, players: int) -> None:
        self.anchors = torch.tensor(layout.contexts, dtype=torch.float32)
        shape = (len(layout.contexts), players)
        self.means, self.evidence = np.zeros((*shape, 2 + len(layout.traits))), np.zeros(shape)
        self.scores, self.lengths, self.traits = self.means[..., 0], self.means[..., 1], self.means[..., 2:]

    def add(self, player: int, episode: Episode) -> None:
        weight = nearness(torch.tensor(episode.context[None], dtype=torch.float32), self.anchors)[0].numpy()
        self.evidence[:, player] += weight
        rate = weight / np.maximum(self.evidence[:, player], 1e-12)
        seen = np.array([episode.score, episode.length, *episode.traits])
        self.means[:, player] += rate[:, None] * (seen - self.means[:, player])

    def forget(self, elapsed: float) -> None:
        kept = self.evidence * np.exp(-elapsed / MEMORY)
        self.evidence[...] = np.minimum(self.evidence, np.maximum(kept, LEAST_EPISODES))

    def state(self) -> State:
        return {"means": self.means, "evidence": self.evidence}
