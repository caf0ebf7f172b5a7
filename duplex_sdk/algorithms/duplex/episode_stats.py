"""What each character has lately achieved, in each context."""

import numpy as np
import torch

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.networks.anchors import SHARP, nearness
from duplex_sdk.spec.spaces import Layout

MEMORY = 0.03  # as a share of the run
LEAST_EPISODES = 1.5  # remembered however long ago they were
RANGE_SHARPNESS = 1.0  # episodes are scarce, and one at a range's middle says much about its ends too


class Ledger:
    """Running means of return, episode length and traits, as [anchor context, player, ...]."""

    def __init__(self, config: Config, layout: Layout, players: int) -> None:
        self.sharpness = torch.full((layout.context_size,), SHARP)
        self.sharpness[[entry["index"] for entry in config.context_space.entries if "range" in entry]] = RANGE_SHARPNESS
        self.sharpness *= config.duplex.per_context  # or every episode counts alike at every anchor
        self.anchors = torch.tensor(layout.contexts, dtype=torch.float32)
        shape = (len(layout.contexts), players)
        self.means, self.evidence = np.zeros((*shape, 2 + len(layout.traits))), np.zeros(shape)
        self.scores, self.lengths, self.traits = self.means[..., 0], self.means[..., 1], self.means[..., 2:]

    def add(self, player: int, episode: Episode) -> None:
        context = torch.tensor(episode.context[None], dtype=torch.float32)
        weight = nearness(context, self.anchors, self.sharpness)[0].numpy()
        weight = weight / weight.max()
        self.evidence[:, player] += weight
        rate = weight / np.maximum(self.evidence[:, player], 1e-12)
        seen = np.array([episode.score, episode.length, *episode.traits])
        self.means[:, player] += rate[:, None] * (seen - self.means[:, player])

    def forget(self, elapsed: float) -> None:
        kept = self.evidence * np.exp(-elapsed / MEMORY)
        self.evidence[...] = np.minimum(self.evidence, np.maximum(kept, LEAST_EPISODES))

    def state(self) -> State:
        return {"means": self.means, "evidence": self.evidence}
