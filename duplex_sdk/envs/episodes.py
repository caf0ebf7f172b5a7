"""Adding up each agent's episode as its rows arrive."""

from typing import NamedTuple

import numpy as np

from duplex_sdk.envs.world import FIRST, RUNNING, TERMINATED, Rows
from duplex_sdk.spec.spaces import Layout


class Episode(NamedTuple):
    seat: int
    match: int
    score: float  # the return
    length: int
    traits: np.ndarray  # means over the episode
    context: np.ndarray
    terminated: bool
    totals: np.ndarray = np.empty(0)  # the traits' sums
    last_reward: float = 0.0


def team_episode(members: list[Episode]) -> Episode:
    """A match as its average agent had it."""
    if len(members) == 1:
        return members[0]
    return members[0]._replace(
        score=float(np.mean([member.score for member in members])),
        length=round(np.mean([member.length for member in members])),
        traits=np.mean([member.traits for member in members], 0),
        totals=np.mean([member.totals for member in members], 0),
        terminated=any(member.terminated for member in members),
    )


class Tally:
    """The running sums of each seat's open episode."""

    def __init__(self, layout: Layout, seats: int) -> None:
        self.sums = np.zeros((seats, 2 + len(layout.traits)))  # length, reward, traits

    def add(self, rows: Rows) -> list[Episode]:
        """Count the rows in, and return the episodes that they end."""
        status = rows.status
        stepped = status != FIRST
        amounts = rows.table[stepped, : self.sums.shape[1]]
        amounts[:, 0] = 1  # a step for the length, in place of the status
        self.sums[rows.seat[stepped]] += amounts
        episodes = [self._episode(rows, row) for row in (status > RUNNING).nonzero()[0].tolist()]
        self.sums[rows.seat[~stepped]] = 0
        return episodes

    def _episode(self, rows: Rows, last_row: int) -> Episode:
        seat = int(rows.seat[last_row])
        length, episode_return = self.sums[seat, :2]
        totals = self.sums[seat, 2:].copy()
        return Episode(
            seat=seat,
            match=int(rows.match[last_row]),
            score=episode_return,
            length=int(length),
            traits=totals / length,
            context=rows["context"][last_row],
            terminated=bool(rows.status[last_row] == TERMINATED),
            totals=totals,
            last_reward=rows["reward"][last_row, 0],
        )
