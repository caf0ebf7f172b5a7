"""Something to play for until a sparse game has paid: being where play has seldom been (Liu and Abbeel, 2021)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from duplex_sdk.algorithms.common.game_stats import GameStats
from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.envs.episodes import Episode


class Search:
    """Counts the finds of a sparse game: the episodes that clearly beat random play's."""

    def __init__(self, game: GameStats) -> None:
        self.game = game
        self.bar = np.zeros(())
        self.finds = np.zeros((), np.int64)

    def set_baseline(self, episodes: Sequence[Episode]) -> None:
        low, high = np.quantile([episode.score for episode in episodes], [0.2, 0.8])
        self.bar[...] = high + 2 * (high - low)

    def is_find(self, episode_return: float) -> bool:
        return bool(self.game.is_sparse and episode_return > self.bar)

    def note(self, episode_return: float) -> None:
        self.finds += self.is_find(episode_return)

    @property
    def curiosity(self) -> float:
        """The share of the reward that is novelty. Before a find, the game's own would only teach keeping still."""
        return TUNING.curiosity.at(int(self.finds)) if self.game.is_sparse else 0

    @property
    def is_seeking(self) -> bool:
        """Whether finds are still too few to learn the game from."""
        return bool(self.game.is_sparse and self.finds < TUNING.enough_finds)

    def state(self) -> State:
        return {"bar": self.bar, "finds": self.finds}


def novelty(states: Tensor, visited: Tensor) -> Tensor:
    """How far each state lies from its nearest visited ones, in standard deviations about the mean. [B, X] → [B]"""
    neighbours = min(TUNING.novelty_neighbours, len(visited))
    remoteness = torch.cdist(states, visited).topk(neighbours, largest=False).values.mean(1).log1p()
    return (remoteness - remoteness.mean()) / remoteness.std().clamp(min=1e-3)
