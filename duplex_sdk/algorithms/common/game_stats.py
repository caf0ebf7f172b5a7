"""What training finds out about the game itself: its scales, its endings, and how far ahead to look."""

from collections.abc import Sequence

import numpy as np
import torch

from duplex_sdk.algorithms.common.replay import Replay
from duplex_sdk.algorithms.common.state import State, join
from duplex_sdk.algorithms.common.statistics import Endings, Events, Moments, SenseScales, ValueOffset
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.world import FIRST, TERMINATED
from duplex_sdk.spec.spaces import Layout

DISCOUNTS = (0.95, 0.99)  # within these, the critic looks a fifth of an episode ahead
FINALE_DISCOUNT = 0.996  # the most, in a game that pays mainly at its end
USUAL_EPISODE = 500  # steps, for a game that shows no time limit
FINALE = 20  # an ending that is worth this many steps is what the game is about


class GameStats:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.senses, self.endings = layout, SenseScales(layout), Endings()
        self.gains, self.level, self.events = Moments(1 + len(layout.traits)), ValueOffset(), Events(len(layout.traits))
        self.horizon, self.measured_rows = np.zeros((), np.int64), np.zeros((), np.int64)
        self.finale = np.zeros((), bool)

    def add_random_play(self, episodes: Sequence[Episode], time_limit: int | None) -> None:
        for episode in episodes:
            self.endings.add(episode)
        time_limit = time_limit or max((episode.length for episode in episodes if not episode.terminated), default=0)
        self.horizon[...] = self.endings.longest if self.endings.fixed_length else time_limit or USUAL_EPISODE
        ended = [episode for episode in episodes if episode.terminated]
        steps = sum(abs(episode.score - episode.last_reward) / episode.length for episode in ended)
        self.finale[...] = sum(abs(episode.last_reward) for episode in ended) > FINALE * steps

    def add_new_rows(self, replay: Replay) -> None:
        columns, chunk = self.layout.columns, replay.since(int(self.measured_rows))
        self.measured_rows[...] = replay.count
        rows, linked = chunk["table"], chunk["previous"] >= replay.oldest
        before = replay.table[torch.from_numpy(chunk["previous"][linked] % replay.capacity)].cpu().numpy()
        self.events.add(rows[linked, columns["traits"]], before[:, columns["traits"]])
        self.senses.add(rows[:, self.layout.senses])
        status = rows[:, columns["status"].start]
        gains = rows[status != FIRST, columns["reward"].start : columns["traits"].stop]
        self.gains.add(gains)
        self.level.add(gains[:, 0], status == TERMINATED)

    def discount(self, chosen: float | None) -> float:
        least, most = DISCOUNTS
        fitting = np.clip(1 - 5 / int(self.horizon), least, FINALE_DISCOUNT if self.finale else most)
        return float(fitting) if chosen is None else chosen

    def trait_scales(self) -> dict[str, float]:
        """A large difference in each trait, in its own units."""
        return dict(zip(self.layout.traits, self.gains.scale()[1:] / self.events.sharpness(), strict=True))

    def state(self) -> State:
        own = {"horizon": self.horizon, "finale": self.finale, "measured_rows": self.measured_rows}
        parts = ("senses", "gains", "level", "endings", "events")
        return own | join(**{name: getattr(self, name).state() for name in parts})
