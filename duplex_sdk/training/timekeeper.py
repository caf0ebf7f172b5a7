"""Sharing `budget.minutes` out between starting, training and finishing."""

import math
import time
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from duplex_sdk.config import Config

# Shares of the time that the command has.
STARTING = 0.04  # for random play
OUTSIDE = 0.25  # for all but training, unless one episode for each player takes longer
LEAST_TRAINING = 0.25
OVERTIME = 0.08  # which the finish may add to complete something

RECENT_EPISODES = 16
CLOSING_SECONDS = 1.0  # to save the cast, stop the game and leave
# About how many episodes a whole finish plays for each character in each context, and for each of its dials.
FINISH_EPISODES = 120
DIAL_EPISODES = 30


class Spent(NamedTuple):
    """How far a run had got when this command began."""

    steps: int = 0
    training_seconds: float = 0.0
    finished_training_seconds: float = 0.0  # the part of them that went into its finished cast
    finished_seconds: float = 0.0  # all that the commands up to that cast took

    @property
    def seconds(self) -> float:
        """What counts against the budget. Starting a command that was then interrupted does not."""
        return self.finished_seconds + max(self.training_seconds - self.finished_training_seconds, 0)


class Timekeeper:
    """All that a run decides by the clock. Without `budget.minutes`, it only counts."""

    def __init__(
        self, config: Config, before: Spent, began: float, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        """`began` is when the command did, by the `clock`."""
        self.config = config
        self.before = before
        self.began = began
        self.clock = clock
        self.limit = 60 * (config.budget.minutes or math.inf)
        self.share = self.limit - before.finished_seconds  # for the cast that is now being made
        # A finish that is asked for after the time has gone takes as long as it needs.
        self.is_limited = 0 < self.share < math.inf
        self.training_seconds = before.training_seconds
        self.step_seconds = 0.0  # of play without learning
        self.episode_length = 0.0
        self.agents = 1.0  # in an episode, whose steps all count
        self.starting_seconds = 0.0
        self._by_time = 0.0
        self._mark = began
        self._last_lap = 0.0
        self._waiting_since = began

    @property
    def seconds(self) -> float:
        """How much of the budget has gone."""
        return self.before.seconds + self.clock() - self.began

    @property
    def charged_seconds(self) -> float:
        """The same, but all of the budget once the clock has ended training, so that the run stays finished."""
        return max(self.seconds, self.limit) if self.ended_training else self.seconds

    @property
    def episode_steps(self) -> float:
        return self.agents * self.episode_length

    @property
    def ended_training(self) -> bool:
        return self._by_time >= 1

    def starting_steps(self) -> float:
        """How many steps of random play there is time for."""
        return STARTING * self.share / self.step_seconds if self.is_limited else math.inf

    def begin_training(self) -> None:
        self._mark = self.clock()
        self.starting_seconds = self._mark - self.began

    def begin_waiting(self) -> None:
        self._waiting_since = self.clock()

    def lap(self) -> float:
        """Count the time since the last lap as training. Returns the share of it that went on waiting for the game."""
        now = self.clock()
        took = now - self._mark
        env = self.config.env
        patience = env.unity.timeout if env.player else env.timeout
        # A hung worker or a sleeping computer costs the run nothing. A game that is always this slow does.
        if took >= patience > self._last_lap:
            self.began += took
        else:
            self.training_seconds += took
        self._mark = now
        self._last_lap = took
        return min((now - self._waiting_since) / took, 1) if took else 0

    def progress(self, steps: int) -> float:
        """The share of training that is done, by whichever limit is nearer. It never falls."""
        if steps and self.training_seconds:  # playing alone cannot be slower than playing and learning
            self.step_seconds = min(self.step_seconds, self.training_seconds / steps)
        end = self.before.finished_training_seconds + self.for_training()
        self._by_time = max(self._by_time, self.training_seconds / end if self.share > 0 else 1)
        return max(self._by_time, self.config.budget.spent(steps, 0))

    def for_training(self) -> float:
        """The seconds that are left for training by the start and the finish."""
        if not self.is_limited:
            return math.inf
        finish = min(self.whole_finish(), OUTSIDE * self.share - self.starting_seconds)
        left = self.share - self.starting_seconds - max(finish, self.least_finish())
        return max(left, LEAST_TRAINING * self.share)

    def least_finish(self) -> float:
        """The seconds that it takes to see each character play once."""
        return self.finish_of(1)

    def whole_finish(self) -> float:
        return self.finish_of(FINISH_EPISODES + DIAL_EPISODES * len(self.config.dials))

    def finish_of(self, episodes: int) -> float:
        """The seconds of a finish in which each character plays these episodes in each context."""
        return CLOSING_SECONDS + episodes * self._players * self.episode_steps * self.step_seconds

    def note_episode(self, length: int) -> None:
        """One of training's, which show how long the finish's will be."""
        self.episode_length += (length - self.episode_length) / RECENT_EPISODES

    def begin_finish(self) -> None:
        self._mark = self.clock()

    def steps_left(self, played: int, overtime: bool) -> float:
        """How many more steps the finish has time for, at the pace of those that it has `played`."""
        if not self.is_limited:
            return math.inf
        left = self.limit - CLOSING_SECONDS - self.seconds + (OVERTIME * self.share if overtime else 0)
        step_seconds = (self.clock() - self._mark) / played if played else self.step_seconds
        return max(left, 0) / step_seconds

    @cached_property
    def _players(self) -> int:
        contexts = self.config.context_space
        return self.config.cast.size * len(contexts.drawn_grid()) * len(contexts.grid(contexts.reported))
