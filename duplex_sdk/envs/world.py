"""The interface between a game and everything that plays it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from duplex_sdk.spaces import Layout

FIRST, RUNNING, TRUNCATED, TERMINATED = range(4)


@dataclass(frozen=True)
class Rows:
    """What some agents report. Any number may report at a time, in any order.

    `seat` is a small id that stays with an agent for its episode, and may be reused afterwards. A seat that finishes
    and starts again appears twice, the finished row first. A row's reward and traits belong to the step that led to
    it, so they are zero in a FIRST row. A finished row holds the true final observation.
    """

    layout: Layout
    seat: np.ndarray
    table: np.ndarray

    def __getitem__(self, part: str) -> np.ndarray:
        return self.table[:, self.layout.columns[part]]

    def __len__(self) -> int:
        return len(self.seat)

    @property
    def status(self) -> np.ndarray:
        return self.table[:, self.layout.columns["status"].start]

    @property
    def deciding(self) -> np.ndarray:
        return self.status <= RUNNING

    def where(self, keep: np.ndarray) -> "Rows":
        return Rows(self.layout, self.seat[keep], self.table[keep])


class World(Protocol):
    """Many agents playing one game. Between `send` and `receive` the game may run while the caller learns."""

    layout: Layout
    seats: int
    time_limit: int | None  # steps in the longest episode, if the game declares it

    def start(self, seeds: Sequence[int], restart: bool) -> Rows:
        """Begin an episode for each seed, in seats 0, 1, ... With `restart`, a seat goes on to its seed + 1."""

    def send(self, actions: np.ndarray) -> None:
        """Give one flat action, in the game's units, to each deciding row of the last report."""

    def receive(self) -> Rows:
        """Wait for the next report."""

    def state(self) -> dict[str, np.ndarray]:
        """What `restore` needs to bring the open episodes back."""

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        """Bring the open episodes back. False if the game does not repeat, and has to be started again."""

    def close(self) -> None: ...
