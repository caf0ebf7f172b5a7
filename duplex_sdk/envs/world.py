"""The interface between a game and everything that plays it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from duplex_sdk.errors import GameError
from duplex_sdk.spec.contexts import Setting
from duplex_sdk.spec.inputs import LARGEST, finite
from duplex_sdk.spec.spaces import Layout

FIRST, RUNNING, TRUNCATED, TERMINATED, ABSENT = range(5)
# In place of a match's number.
UNRATED = -1
OPPONENT = -2
# Training's episodes have seeds from here up, so evaluation can use any below and be sure that they are unseen.
TRAINING_SEEDS = 2**30


def opponent_team(seed: Any) -> Any:
    """In a game of two teams, the fixed opponent takes each side in turn. Takes a seed or an array of them."""
    return seed % 2


def is_self_play(seed: Any) -> Any:
    """Whether a seed of training is among the half on which the cast plays itself, and not the fixed opponent."""
    return seed % 4 > 1


@dataclass(frozen=True)
class Rows:
    """What some agents report. Any number may report at a time, in any order.

    `seat` is a small id that stays with an agent for its episode, and may be reused afterwards. A seat that finishes
    and starts again appears twice, the finished row first. A row's reward and traits belong to the step that led to
    it, so they are zero in a FIRST row. A finished row holds the true final observation.

    `match` is shared by agents that share one result, as a team is. An episode that says nothing about an agent's
    skill, such as one against its own kind, is UNRATED.
    """

    layout: Layout
    seat: np.ndarray
    table: np.ndarray
    match: np.ndarray

    def __getitem__(self, part: str) -> np.ndarray:
        return self.table[:, self.layout.columns[part]]

    def __add__(self, later: "Rows") -> "Rows":
        return Rows(
            self.layout,
            np.concatenate([self.seat, later.seat]),
            np.concatenate([self.table, later.table]),
            np.concatenate([self.match, later.match]),
        )

    def __len__(self) -> int:
        return len(self.seat)

    @property
    def status(self) -> np.ndarray:
        return self.table[:, self.layout.columns["status"].start]

    @property
    def deciding(self) -> np.ndarray:
        return self.status <= RUNNING

    @property
    def frames(self) -> np.ndarray:
        return np.hstack([self.table[:, self.layout.obs_columns], self["pixels"]])

    def where(self, keep: np.ndarray) -> "Rows":
        return Rows(self.layout, self.seat[keep], self.table[keep], self.match[keep])

    def check(self, place: Callable[[int], str]) -> None:
        """Stop at a bad number at once, before it reaches the networks and hides where it came from.

        `place` says where in the game a seat is, for the message.
        """
        self._check_limits(place)
        self._check_finite(place)

    def _check_limits(self, place: Callable[[int], str]) -> None:
        for declared, columns in self.layout.limited.items():
            # No decision is ever made on an episode's last row.
            faults = declared.faults(self.table[:, columns]) & self.deciding
            if faults.any():
                row = faults.argmax()
                raise GameError(f"{place(self.seat[row])}: {declared.explain(self.table[row, columns])}")

    def _check_finite(self, place: Callable[[int], str]) -> None:
        if -LARGEST <= self.table.min(initial=0) <= self.table.max(initial=0) <= LARGEST:
            return
        names = self.layout.column_names
        bad = ~finite(self.table)
        row = bad.any(1).argmax()
        column = np.flatnonzero(bad[row])[-1]  # the last, since a trait may only repeat the observation
        name = names[column] if column < len(names) else "a pixel or the mask"
        raise GameError(f"{place(self.seat[row])}: {name} is {self.table[row, column]}. Make it finite.")


class World(Protocol):
    """Many agents playing one game. Between `send` and `receive` the game may run while the caller learns."""

    layout: Layout
    seats: int
    matches: int  # the most that `start` takes at once
    time_limit: int | None  # steps in the longest episode, if the game declares it

    @property
    def playing(self) -> bool:
        """False once the matches of a `start` without `restart` are over."""

    def start(self, seeds: Sequence[int], restart: bool, context: Setting | None = None) -> Rows:
        """Begin a match for each seed, in the given context or else in drawn ones.

        With `restart`, each is followed by another for ever. Without, they are numbered 0, 1, ...
        A game that is seeded only as a whole uses the first seeds for its scenes.
        """

    def send(self, actions: np.ndarray) -> None:
        """Give one flat action, in the game's units, to each deciding row of the last report."""

    def receive(self) -> Rows:
        """Wait for the next report."""

    def state(self) -> dict[str, np.ndarray]:
        """What `restore` needs to bring the open episodes back."""

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        """Bring the open episodes back. False if the game does not repeat, and has to be started again."""

    def close(self) -> None: ...
