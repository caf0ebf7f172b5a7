"""What every learner keeps of the game: its replay, the open episodes' sums, and the game's statistics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from duplex_sdk.algorithms.common.curve import LearningCurve
from duplex_sdk.algorithms.common.game_stats import GameStats
from duplex_sdk.algorithms.common.replay import Replay
from duplex_sdk.algorithms.common.state import State, join
from duplex_sdk.envs.episodes import Episode, Tally
from duplex_sdk.envs.world import FIRST, UNRATED, Rows
from duplex_sdk.networks.policy import Policy
from duplex_sdk.spec.spaces import Layout, lay_out


def stored_columns(layout: Layout, **extras: int) -> dict[str, slice]:
    """Where a replay's rows hold the game's own `row`, and each of a learner's `extras`, given by its width."""
    return lay_out({"row": layout.columns["pixels"].start, **extras})  # replay keeps the pixels apart


def row_width(columns: dict[str, slice]) -> int:
    return max(part.stop for part in columns.values())


class Deciding(NamedTuple):
    """The agents that are waiting for an action."""

    seats: np.ndarray
    positions: np.ndarray  # in replay
    table: Tensor  # their stored rows


class Collector:
    def __init__(
        self, policy: Policy, seats: int, columns: dict[str, slice], capacity: int, device: torch.device
    ) -> None:
        """`columns` come from `stored_columns`, and `capacity` is the rows that replay holds."""
        self.policy = policy
        self.layout = policy.layout
        self.columns = columns
        self.device = device
        self.replay = Replay(capacity, row_width(columns), self.layout, policy.normaliser.history, seats, device)
        self.tally = Tally(self.layout, seats)
        self.game = GameStats(self.layout)
        self.curve = LearningCurve()  # the learner adds the episodes that show how well it plays
        self.wants_new_episodes = False  # a learner sets it to have the loop drop the open ones
        self.steps = np.zeros((), np.int64)  # of all agents, as the budget counts them

    def set_baseline(self, episodes: Sequence[Episode], time_limit: int | None) -> None:
        self.game.add_random_play(episodes, time_limit)
        self.curve.set_baseline(episodes)

    def add(self, rows: Rows, **extras: np.ndarray) -> Deciding:
        """Store the rows, with those of the extras that are known before acting."""
        table = np.zeros((len(rows), self.replay.table.shape[1]), np.float32)
        table[:, self.columns["row"]] = rows.table[:, self.columns["row"]]
        for name, values in extras.items():
            table[:, self.columns[name]] = values
        positions = self.replay.add(rows, table)
        self.steps += np.count_nonzero(rows.status != FIRST)
        deciding = rows.deciding
        self.curve.seats[...] = max(int(self.curve.seats), int(deciding.sum()))
        if not self.game.has_company and (rows.status == FIRST).any():
            rated = rows.match[deciding & (rows.match != UNRATED)]
            self.game.has_company[...] = len(np.unique(rated)) < len(rated)
        return Deciding(rows.seat[deciding], positions[deciding], torch.from_numpy(table[deciding]).to(self.device))

    def record(self, deciding: Deciding, **extras: Tensor) -> None:
        """Store the extras that acting gave, such as the action itself."""
        positions = torch.from_numpy(deciding.positions)
        for name, values in extras.items():
            self.replay.table[positions, self.columns[name]] = values

    def stored(self, name: str, positions: np.ndarray) -> Tensor:
        """[positions, width] of one of the learner's extras, or of one of the layout's columns, such as "reward"."""
        columns = self.columns[name] if name in self.columns else self.layout.columns[name]
        return self.replay.table[:, columns][positions]

    def new_steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Where in replay each step since `update_statistics` began and ended.

        A step's action is on its first row, and its reward and traits are on its last.
        """
        return self.replay.steps_since(int(self.game.measured_rows))

    def states(self, positions: np.ndarray) -> Tensor:
        """What an actor takes in at these rows of replay."""
        return self.policy.normaliser(self.replay.obs(positions))

    def update_statistics(self) -> None:
        """Count the new rows into the game's statistics, and have the policy normalise by them."""
        self.game.add_new_rows(self.replay)
        mean, scale = self.game.obs.mean_and_scale()
        self.policy.normaliser.mean.copy_(torch.from_numpy(mean))
        self.policy.normaliser.scale.copy_(torch.from_numpy(scale))

    def state(self) -> State:
        """All but replay's rows, which a checkpoint stores by themselves, and the normaliser, which is the policy's."""
        return {"steps": self.steps, "tally": self.tally.sums} | join(
            replay=self.replay.state(), game=self.game.state(), curve=self.curve.state()
        )
