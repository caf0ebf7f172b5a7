"""The lead's returns so far, and what they say: whether it has got anywhere, and whether it is still rising."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.common.tuning import SHARED
from duplex_sdk.envs.episodes import Episode

Trend = Literal["flat", "rising", "level"]
"""A flat curve has never clearly left random play's return."""

BIN_GROWTH = 1.05  # each bin of steps ends this many times later than it begins
BINS = 512  # enough for 10¹⁰ steps


class Stretch(NamedTuple):
    """Consecutive bins, with enough episodes between them to say something."""

    steps: float  # at which it ends
    mean: float
    error: float  # the standard error of the mean


class LearningCurve:
    def __init__(self) -> None:
        self.seats = np.zeros((), np.int64)  # the most agents that have played at once
        self.episode_length = np.zeros(())  # of the latest
        self.dying = np.zeros(())  # the share of the latest that were earning well until they ended
        self.bins = np.zeros((BINS, 3))  # the count, the sum and the sum of squares of returns above random play's
        self.random = np.zeros(2)  # random play's mean return, and its standard error
        self.random_length = np.zeros(())

    def set_baseline(self, episodes: Sequence[Episode]) -> None:
        returns = [episode.score for episode in episodes]
        self.random[...] = np.mean(returns), np.std(returns) / np.sqrt(len(returns))
        self.random_length[...] = np.mean([episode.length for episode in episodes])

    def add(self, steps: int, episode: Episode) -> None:
        self.episode_length += SHARED.length_rate * (episode.length - self.episode_length)
        self.dying += SHARED.length_rate * (self._died(episode) - self.dying)
        gain = episode.score - self.random[0]
        self.bins[int(np.log(max(steps, 1)) / np.log(BIN_GROWTH))] += 1, gain, gain**2

    def reached(self) -> float | None:
        """The step by which the lead first played about as well as it ever has. None while the curve is flat."""
        stretches = self._stretches()
        if not (stretches and self._beats_random()):
            return None
        surest = max(each.mean - each.error for each in stretches)
        first = next(each for each in stretches if each.mean - each.error >= surest - SHARED.least_gain * abs(surest))
        # A lead that has had only a few episodes in each seat has had no chance to get further.
        soonest = SHARED.least_generations * int(self.seats) * self.episode_length.item()
        # One that still dies has more to gain, and often stays level for long before it finds out how.
        return max(first.steps, soonest, SHARED.dying_patience if self.dying > 0.5 else 0)

    def trend(self, steps: int) -> Trend:
        reached = self.reached()
        if reached is None:
            return "flat"
        return "level" if steps > SHARED.level_after * reached else "rising"

    def is_still_rising(self, steps: int) -> bool:
        """Whether the lead clearly gained in the last fifth of these steps."""
        stretches = self._stretches()
        earlier = [each for each in stretches if each.steps <= SHARED.late_share * steps]
        if not earlier or self.reached() is None:
            return False
        last = stretches[-1]
        before = max(earlier, key=lambda each: each.mean)
        gain = last.mean - before.mean - 2 * np.hypot(last.error, before.error)
        return bool(gain > SHARED.least_gain * abs(last.mean))

    def state(self) -> State:
        names = "seats", "bins", "random", "random_length", "episode_length", "dying"
        return {name: getattr(self, name) for name in names}

    def _beats_random(self) -> bool:
        """By all of its latest episodes together, since among many short stretches some are lucky."""
        last = int(np.flatnonzero(self.bins[:, 0])[-1])
        sums = np.cumsum(self.bins[last::-1], 0)  # from the latest back
        enough = int(np.searchsorted(sums[:, 0], SHARED.proving_episodes))
        if enough == len(sums):
            return False
        mean, error = _mean_and_error(sums[min(max(enough, SHARED.proving_bins), last)])
        return bool(mean > SHARED.proving_errors * np.hypot(error, self.random[1]) + 1e-9)

    def _stretches(self) -> list[Stretch]:
        """Each is as short as gives a precise mean, or else as long as a stretch may be."""
        stretches = []
        sums = np.zeros(3)
        began = 0
        for index in np.flatnonzero(self.bins[:, 0]).tolist():
            began = began if sums[0] else index
            sums = sums + self.bins[index]
            if sums[0] < SHARED.stretch_episodes:
                continue
            mean, error = _mean_and_error(sums)
            if error <= SHARED.least_gain * abs(mean) / 2 or index - began >= SHARED.stretch_bins:
                stretches.append(Stretch(BIN_GROWTH ** (index + 1), mean, error))
                sums = np.zeros(3)
        return stretches

    def _died(self, episode: Episode) -> bool:
        """Whether an ending without a prize took away a steady income. Ending sooner than random play is arriving."""
        income = (episode.score - episode.last_reward) / episode.length
        is_prize = episode.last_reward > SHARED.terminal_reward_steps * income
        return bool(episode.terminated and income > 0 and not is_prize and episode.length > self.random_length)


def _mean_and_error(sums: np.ndarray) -> tuple[float, float]:
    count, total, squares = sums.tolist()
    mean = total / count
    return mean, (max(squares / count - mean**2, 0) / (count - 1)) ** 0.5
