"""When learning begins, and how many updates the steps since then have earned."""

import numpy as np

from duplex_sdk.algorithms.common.curve import Trend
from duplex_sdk.algorithms.common.game_stats import GameStats
from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.duplex.settings import DuplexSettings
from duplex_sdk.algorithms.duplex.tuning import TUNING, Manner


class Pacer:
    def __init__(self, settings: DuplexSettings) -> None:
        self.settings = settings
        self.counted_steps = np.zeros((), np.int64)
        self.owed = np.zeros(())  # updates
        self.steps_per_update = np.array(float(TUNING.alone.steps_per_update[0]))
        self.spare_updates = np.zeros(())  # for each step, in the time that would be spent waiting for the game
        self.has_begun = np.zeros((), bool)

    def is_opening(self, game: GameStats, steps: int, progress: float) -> bool:
        """Whether episodes are still being cut short.

        A clumsy beginner spends most of a long episode wherever it got stuck, and would learn to play from there.
        A cheetah then runs on its back, and a biped gets nowhere.
        """
        is_long = game.weighted_length > TUNING.long_episode
        is_early = steps < TUNING.opening_steps and progress < TUNING.longest_opening
        return bool(is_long and is_early and not game.is_sparse)

    def follow(self, trend: Trend, manner: Manner) -> None:
        self.steps_per_update[...] = manner.steps_per_update[trend == "level"]

    def earn(self, steps: int, progress: float, idle_share: float) -> None:
        """`idle_share` is how much of the latest time went on waiting for the game."""
        new_steps = steps - self.counted_steps
        self.counted_steps[...] = steps
        if not self.has_begun:
            self.has_begun[...] = self._warmed_up(steps, progress)
        elif self.settings.steps_per_update:
            self.owed += new_steps / self.settings.steps_per_update
        else:
            rate = 1 / self.steps_per_update + self.spare_updates
            self.owed += new_steps * rate
            self.spare_updates += TUNING.idle_gain * rate * (idle_share - TUNING.usual_idle_share)
            self.spare_updates.clip(0, TUNING.most_spare_updates, out=self.spare_updates)

    def state(self) -> State:
        names = "counted_steps", "owed", "steps_per_update", "spare_updates", "has_begun"
        return {name: getattr(self, name) for name in names}

    def _warmed_up(self, steps: int, progress: float) -> bool:
        if self.settings.warmup_steps:
            return steps >= self.settings.warmup_steps
        return steps >= TUNING.warmup_steps or (progress >= TUNING.longest_warmup and steps >= TUNING.least_warmup)
