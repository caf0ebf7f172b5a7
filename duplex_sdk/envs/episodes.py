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
    def __init__(self, layout: Layout, seats: int) -> None:
        self.sums = np.zeros((seats, 2 + len(layout.traits)))  # length, reward, traits

    def add(self, rows: Rows) -> list[Episode]:
        """Count the rows in, and return the episodes that they end."""
        status = rows.status
        stepped = status != FIRST
        self.sums[rows.seat[stepped]] += np.column_stack([stepped, rows["reward"], rows["traits"]])[stepped]
        episodes = []
        for i in np.flatnonzero(status > RUNNING):
            seat = int(rows.seat[i])
            (length, score), traits = self.sums[seat, :2], self.sums[seat, 2:]
            ending = bool(status[i] == TERMINATED)
            match, context = int(rows.match[i]), rows["context"][i]
            means, last = traits / length, rows["reward"][i, 0]
            episodes.append(Episode(seat, match, score, int(length), means, context, ending, traits.copy(), last))
        self.sums[rows.seat[~stepped]] = 0
        return episodes
