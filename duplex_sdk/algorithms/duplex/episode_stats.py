"""What each character has lately achieved, in each context."""

import numpy as np
import torch

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.duplex.settings import DuplexSettings
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.networks.anchors import SHARP, nearness
from duplex_sdk.spec.spaces import Layout


class EpisodeStats:
    """Running means of return, episode length and traits, as [anchor context, player, ...]."""

    def __init__(self, config: Config, layout: Layout, players: int) -> None:
        self.anchors = torch.tensor(layout.contexts, dtype=torch.float32)
        self.sharpness = torch.zeros(layout.context_size)  # at 0, every episode counts alike at every anchor
        if DuplexSettings.of(config).per_context:
            ranges = [entry["index"] for entry in config.context_space.entries if "range" in entry]
            self.sharpness[:] = SHARP
            self.sharpness[ranges] = TUNING.range_sharpness
        self.counts = np.zeros((len(layout.contexts), players))  # of the episodes that are still remembered
        self.means = np.zeros((*self.counts.shape, 2 + len(layout.traits)))
        self.returns = self.means[..., 0]
        self.lengths = self.means[..., 1]
        self.traits = self.means[..., 2:]

    def shares(self, episode: Episode) -> np.ndarray:
        """How much the episode counts at each anchor: 1 at the nearest."""
        context = torch.tensor(episode.context[None], dtype=torch.float32)
        weight = nearness(context, self.anchors, self.sharpness)[0].numpy()
        return weight / weight.max()

    def add(self, player: int, episode: Episode) -> None:
        weight = self.shares(episode)
        self.counts[:, player] += weight
        step_size = weight / np.maximum(self.counts[:, player], 1e-12)
        seen = np.array([episode.score, episode.length, *episode.traits])
        self.means[:, player] += step_size[:, None] * (seen - self.means[:, player])

    def forget(self, elapsed: float) -> None:
        kept = self.counts * np.exp(-elapsed / TUNING.episode_memory)
        self.counts[...] = np.minimum(self.counts, np.maximum(kept, TUNING.least_episodes))

    def state(self) -> State:
        return {"means": self.means, "counts": self.counts}
