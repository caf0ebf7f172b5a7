"""How many more episodes the work outside training may play."""

import math
from collections.abc import Callable, Sequence

from duplex_sdk.envs.episodes import Episode

OUTSIDE_SHARE = 1 / 3  # of training's steps

Deadline = Callable[[int, bool], float]
"""Given the steps played so far, and whether overtime counts, the steps that there is still time for."""


class Allowance:
    """Verdicts take all the episodes that they need, if there is time. The controls share what is then left."""

    def __init__(self, steps: float = math.inf, episode_steps: float = 1, deadline: Deadline | None = None) -> None:
        """`episode_steps` stands in until an episode has been played. Steps are those of all agents."""
        self.steps = steps
        self.episode_steps = episode_steps
        self.deadline = deadline
        self.ran_out = False  # whether anything was left undone for want of time
        self._spent = 0
        self._squares = 0

    def spend(self, matches: Sequence[Sequence[Episode]]) -> None:
        for match in matches:
            steps = sum(episode.length for episode in match)
            self._spent += steps
            self._squares += steps**2
        # Weighted by length, or the short episodes of poor players would make the cast's look cheap.
        self.episode_steps = self._squares / self._spent

    @property
    def spare(self) -> float:
        """The episodes that are left for work that can make do with fewer."""
        return min(max(self.steps - self._spent, 0) / self.episode_steps, self.in_time())

    def in_time(self, overtime: bool = False) -> float:
        """The episodes that there is time for."""
        return self.deadline(self._spent, overtime) / self.episode_steps if self.deadline else math.inf

    def grants(self, episodes: float) -> bool:
        """Whether there is time for these episodes, with overtime.

        Work asks in the order of its importance, so after one refusal all the rest is refused too.
        """
        self.ran_out |= episodes > self.in_time(overtime=True)
        return not self.ran_out
