"""What training finds out about the game itself: its scales, its endings, and how far ahead to look."""

from collections.abc import Sequence

import numpy as np
import torch

from duplex_sdk.algorithms.common.replay import Replay
from duplex_sdk.algorithms.common.state import State, join
from duplex_sdk.algorithms.common.statistics import Endings, Events, Moments, ObsMoments
from duplex_sdk.algorithms.common.tuning import SHARED
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.world import FIRST
from duplex_sdk.spec.spaces import Layout


class GameStats:
    """A step's cumulants are its reward r and then its traits φ: all that a critic sums over time."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.obs = ObsMoments(layout)
        self.changes = Moments(len(self.obs.numbers.mean))  # of the same numbers, from one step to the next
        self.cumulants = Moments(1 + len(layout.traits))
        self.endings = Endings()
        self.events = Events(len(layout.traits))
        self.horizon = np.array(SHARED.usual_episode, np.int64)  # steps in a long episode
        self.weighted_length = np.zeros(())  # of random play's episodes, each counted by its steps
        self.pays_at_end = np.zeros((), bool)
        self.is_sparse = np.zeros((), bool)  # whether random play finds nothing to learn from
        self.has_company = np.zeros((), bool)  # whether several of the learner's agents play in one match
        self.measured_rows = np.zeros((), np.int64)

    def add_random_play(self, episodes: Sequence[Episode], time_limit: int | None) -> None:
        for episode in episodes:
            self.endings.add(episode)
        lengths = [episode.length for episode in episodes]
        self.weighted_length[...] = np.average(lengths, weights=lengths)
        longest_cut = max((episode.length for episode in episodes if not episode.terminated), default=0)
        if self.endings.fixed_length:
            self.horizon[...] = self.endings.longest
        else:
            self.horizon[...] = time_limit or longest_cut or SHARED.usual_episode
        ended = [episode for episode in episodes if episode.terminated]
        on_the_way = sum(abs(episode.score - episode.last_reward) / episode.length for episode in ended)
        at_the_end = sum(abs(episode.last_reward) for episode in ended)
        self.pays_at_end[...] = at_the_end > SHARED.terminal_reward_steps * on_the_way
        self.is_sparse[...] = are_alike(episodes)

    def add_new_rows(self, replay: Replay) -> None:
        columns = self.layout.columns
        chunk = replay.since(int(self.measured_rows))
        self.measured_rows[...] = replay.count
        rows = chunk["table"]
        self.obs.add(rows[:, self.layout.obs_columns])

        linked = chunk["previous"] >= replay.oldest
        before = replay.table[torch.from_numpy(chunk["previous"][linked] % replay.capacity)].cpu().numpy()
        self.changes.add(rows[linked, self.layout.obs_columns] - before[:, self.layout.obs_columns])
        self.events.add(rows[linked, columns["traits"]], before[:, columns["traits"]])

        status = rows[:, columns["status"].start]
        cumulants = rows[status != FIRST, self.layout.cumulant_columns]
        self.cumulants.add(cumulants)

    @property
    def has_paid(self) -> bool:
        """Whether any reward so far was not 0."""
        return bool(self.cumulants.mean[0] != 0 or self.cumulants.variance[0] > 0)

    def discount(self, chosen: float | None) -> float:
        """γ: the config's, or one that fits the length of an episode."""
        if chosen is not None:
            return chosen
        most = SHARED.most_terminal_discount if self.pays_at_end else SHARED.most_discount
        return float(np.clip(1 - SHARED.horizons_in_episode / int(self.horizon), SHARED.least_discount, most))

    def persistence(self) -> float:
        """In how many steps the observation's numbers lose their likeness to what they were: 1 / (1 − correlation)."""
        numbers = self.obs.numbers
        varies = np.sqrt(numbers.variance) > numbers.resolution
        lost = self.changes.variance[varies] / (2 * numbers.variance[varies])
        return 1 / lost.mean() if lost.any() else np.inf

    def trait_scales(self) -> dict[str, float]:
        """A large difference in each trait, in its own units."""
        return dict(zip(self.layout.traits, self.cumulants.scale()[1:] / self.events.sharpness(), strict=True))

    def state(self) -> State:
        names = "horizon", "weighted_length", "pays_at_end", "is_sparse", "has_company", "measured_rows"
        own = {name: getattr(self, name) for name in names}
        return own | join(
            obs=self.obs.state(),
            changes=self.changes.state(),
            cumulants=self.cumulants.state(),
            endings=self.endings.state(),
            events=self.events.state(),
        )


def are_alike(episodes: Sequence[Episode]) -> bool:
    """Whether the returns differ too little to learn from."""
    if len(episodes) < SHARED.least_alike:  # as in a slow game with little time
        return False
    low, usual, high = np.quantile([episode.score for episode in episodes], [0.2, 0.5, 0.8])
    # A constant wage makes any returns look alike, so their size counts only as far as the reward varies.
    varying = np.std([each.last_reward for each in episodes]) * np.mean([each.length for each in episodes])
    return bool(high - low <= SHARED.alike_returns * min(abs(usual), SHARED.largest_wage * varying))
