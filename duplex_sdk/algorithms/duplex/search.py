"""Something to play for until a sparse game has paid: being where play has seldom been (Liu and Abbeel, 2021)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from duplex_sdk.algorithms.common.game_stats import GameStats
from duplex_sdk.algorithms.common.replay import Replay
from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.envs.episodes import Episode


class Search:
    """Follows the finds of a sparse game, which are the episodes that clearly beat random play's."""

    def __init__(self, game: GameStats, replay: Replay) -> None:
        self.game = game
        self.replay = replay
        self.trails = np.zeros((TUNING.enough_finds, TUNING.trail_steps), np.int64)  # the rows that led to each
        self.bar = np.zeros(())
        self.finds = np.zeros((), np.int64)
        self.latest = np.zeros(2, np.int64)  # the match and the row of the latest
        self.patience = np.ones(())  # what is left of the curiosity, in a game that has other things to teach

    def set_baseline(self, episodes: Sequence[Episode]) -> None:
        low, high = np.quantile([episode.score for episode in episodes], [0.2, 0.8])
        self.bar[...] = high + 2 * (high - low)

    def follow(self, spent: float) -> None:
        """A game may have no prize to find, but only costs or deaths to avoid. A find may have been a fluke."""
        game = self.game
        if game.cumulants.variance[0] > 0 or (game.has_paid and not game.endings.fixed_length):
            patience = TUNING.lasting_patience if self.finds else TUNING.search_patience
            self.patience[...] = min(patience.at(spent), self.patience.item())

    def is_find(self, episode_return: float) -> bool:
        return bool(self.game.is_sparse and episode_return > self.bar)

    def note(self, episode: Episode) -> None:
        """Before the episode's last row is stored. Teammates that end together have made one find."""
        moment = [episode.match, int(self.replay.count)]
        if self.is_seeking and self.is_find(episode.score) and moment != self.latest.tolist():
            self.latest[...] = moment
            self.trails[self.finds] = self.replay.trail(episode.seat, TUNING.trail_steps)
            self.finds += 1

    def reminders(self, rows: int) -> np.ndarray | None:
        """Steps on the way to a find, for a sample of so many `rows`. Among all the others, they would be lost."""
        if not (self.is_seeking and self.finds):
            return None
        found = self.trails[: int(self.finds)].ravel()
        return found[torch.randint(len(found), (int(TUNING.trail_share * rows),)).numpy()]

    @property
    def curiosity(self) -> float:
        """The share of the reward that is novelty. Before a find, the game's own would only teach keeping still."""
        return self.patience.item() * TUNING.curiosity.at(int(self.finds)) if self.game.is_sparse else 0

    @property
    def is_seeking(self) -> bool:
        """Whether finds are still too few to learn the game from, unless there seem to be none to make."""
        return bool(self.game.is_sparse and self.finds < TUNING.enough_finds and (self.finds or self.patience))

    def state(self) -> State:
        return {name: getattr(self, name) for name in ("bar", "finds", "latest", "patience", "trails")}


def novelty(starts: Tensor, ends: Tensor) -> Tensor:
    """How far each window's end lies from the nearest states that play visits. [B, X], [B, X] → [B]

    It is never more than the way from its own start, or standing at a rare sight would pay for ever.
    The result is in standard deviations about the mean.
    """
    distances = torch.cdist(ends, starts[: TUNING.novelty_references])
    nearest = distances.topk(min(TUNING.novelty_neighbours, len(starts)), largest=False).values.mean(1)
    remoteness = torch.minimum(nearest, (ends - starts).norm(dim=1)).log1p()
    return (remoteness - remoteness.mean()) / remoteness.std().clamp(min=1e-3)
