"""What the training loop asks of an algorithm."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from duplex_sdk.algorithms.common.backend import Backend
from duplex_sdk.algorithms.common.game_stats import GameStats
from duplex_sdk.algorithms.common.replay import Replay
from duplex_sdk.algorithms.common.state import State
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.world import Rows
from duplex_sdk.errors import DuplexError
from duplex_sdk.networks.policy import Policy


class Form(NamedTuple):
    """How each character has lately played in training."""

    returns: np.ndarray  # NaN until tried
    traits: np.ndarray
    random_return: float
    freedom: np.ndarray  # λ


class Learner(Protocol):
    policy: Policy
    engine: Backend
    replay: Replay
    survey: GameStats
    steps: np.ndarray
    head_start: np.ndarray  # the share of the schedule that a warm start skips

    def meet_random_policy(self, episodes: Sequence[Episode], time_limit: int | None) -> None:
        """Take note of the baseline that values are measured above, and of how far ahead to look."""

    def warm_up(self) -> None:
        """Compile the steps now, on blanks, so that it does not count against a time budget."""

    def act(self, rows: Rows) -> np.ndarray:
        """Remember the rows, and return the actions of those that need a decision."""

    def learn(self, progress: float) -> None:
        """Make the updates that the steps so far have earned."""

    def form(self) -> Form | float:
        """ADAP has no characters yet, and gives its population's recent return."""

    def metrics(self) -> dict[str, float]: ...

    def state(self) -> State:
        """Everything but replay's rows."""

    def restore(self, state: State) -> None: ...


def diverged(steps: np.ndarray) -> DuplexError:
    return DuplexError(
        f"Training diverged at step {steps}. Lower algorithm.learning_rate and train into another --out."
    )
