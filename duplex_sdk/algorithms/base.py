"""What the rest of the package asks of an algorithm."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from duplex_sdk.algorithms.common.backend import Backend
from duplex_sdk.algorithms.common.collector import Collector
from duplex_sdk.algorithms.common.state import LiveState, State
from duplex_sdk.config import AlgorithmConfig, Config
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.world import Rows
from duplex_sdk.errors import DuplexError
from duplex_sdk.evaluation.measuring import Measurer
from duplex_sdk.networks.policy import Policy
from duplex_sdk.results.figures import Rein
from duplex_sdk.spec.spaces import Layout


class TrainingStats(NamedTuple):
    """For the live table and TensorBoard."""

    players: list[str]  # the table's rows
    columns: dict[str, np.ndarray]  # a number for each player; the first is "return", and NaN until there is one
    cast: dict[str, float]  # such as the spread
    learner: dict[str, float]  # losses and other diagnostics of the latest update


class Learner(Protocol):
    """The training loop calls `observe`, `act` and `learn` in turn, and the game runs during `learn`."""

    @property
    def policy(self) -> Policy:
        """What ships. When training ends, its actor and normaliser hold what was learned."""

    @property
    def collector(self) -> Collector: ...

    def set_baseline(self, episodes: Sequence[Episode], time_limit: int | None) -> None:
        """Take note of random play, before the first step."""

    def observe(self, rows: Rows) -> None:
        """Remember what the agents report."""

    def act(self) -> np.ndarray:
        """Flat actions in the game's units, for those of the observed rows that need a decision."""

    def learn(self, progress: float, idle_share: float = 0) -> None:
        """Make the updates that the steps so far have earned. The last may go on in the background.

        `progress` is the share of the budget that is spent. `idle_share` is the share of the latest turn that went on
        waiting for the game, and is 0 where the run has to repeat.
        """

    def stats(self) -> TrainingStats: ...

    def state(self) -> LiveState:
        """All that changes besides the collector: the very arrays, since a resume restores them in place."""


class Parent(NamedTuple):
    """A run to start warm from."""

    config: Config
    layout: Layout
    state: State  # its learner's


class Algorithm(NamedTuple):
    settings: type[AlgorithmConfig]  # the keys under `algorithm:`
    tuning: Any  # a dataclass of its tuned constants, which every run records
    policy: Callable[[Layout, Config], Policy]
    learner: Callable[[Config, Policy, int, Backend], Learner]  # the number is the game's seats
    # Fixes the characters and fills in the measurer's book. It is given the traits' scales, and the weights of the cast
    # that the run had before, if any. It returns those characters that it reined in.
    finish: Callable[[Measurer, dict[str, float], State], dict[str, Rein]]
    warm_start: Callable[[Any, Parent], None] | None = None  # given its own learner


def whole_state(learner: Learner) -> LiveState:
    """What a checkpoint keeps of a learner."""
    return {**learner.collector.state(), **learner.state()}


def diverged(steps: np.ndarray) -> DuplexError:
    return DuplexError(
        f"Training diverged at step {steps}. Lower algorithm.learning_rate and train into another --out."
    )
