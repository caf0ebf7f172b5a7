"""Replay of agent rows, linked into episodes so that agents may report at any time and in any order."""

import numpy as np
import psutil
import torch
from torch import Tensor

from duplex_sdk.algorithms.state import State
from duplex_sdk.envs.world import FIRST, Rows
from duplex_sdk.errors import ConfigError

NONE = -1
RECENCY = 2.5  # the power of a uniform draw that gives a row's age; half of all draws are from the newest 18%
USUAL_ROWS, USUAL_BYTES = 10**6, 10**9  # not a share of memory, so that a run resumes alike on any computer


def fitting_capacity(asked: int | None, width: int) -> int:
    """The rows to keep: as many as asked for if they fit in memory, and by default fewer where rows are wide."""
    row_bytes, memory = 4 * width + 16, psutil.virtual_memory().total
    if asked and asked * row_bytes > memory / 2:
        raise ConfigError(
            f"Replay would take {asked * row_bytes / 1e9:.1f} GB of this computer's {memory / 1e9:.0f} GB. "
            f"Set algorithm.replay_size to {memory // 4 // row_bytes} or less, or leave it out."
        )
    return asked or min(USUAL_ROWS, USUAL_BYTES // row_bytes)


class Replay:
    """A ring of rows. Each row is stored once and never changed, so a checkpoint only appends the new ones.

    Rows have serial numbers; row n lies at n % capacity.
    """

    def __init__(self, capacity: int, width: int, seats: int, device: torch.device) -> None:
        self.capacity = capacity
        self.table = torch.empty(capacity, width, device=device)
        self.previous = np.empty(capacity, np.int64)  # the serial number of the same agent's row before
        self.following = np.empty(capacity, np.int64)  # the position of its row after, or the row's own
        self.count = np.zeros((), np.int64)
        self.open = np.full(seats, NONE)  # the row on which each seat last decided

    def add(self, rows: Rows, table: np.ndarray) -> None:
        """Store `table`, which holds `rows` and whatever the learner keeps beside them."""
        deciding = rows.deciding
        serials = self.count + np.arange(len(rows))
        self.append(table, np.where(rows.status == FIRST, NONE, self.open[rows.seat]))
        self.open[rows.seat[~deciding]] = NONE
        self.open[rows.seat[deciding]] = serials[deciding]

    def append(self, table: np.ndarray, previous: np.ndarray, oldest: int = 0) -> None:
        """Store rows with their links, leaving out links to rows that are gone or older than `oldest`."""
        positions = (self.count + np.arange(len(table))) % self.capacity
        self.count += len(table)
        self.table[torch.from_numpy(positions)] = torch.from_numpy(table).to(self.table)
        self.previous[positions], self.following[positions] = previous, positions
        linked = previous >= max(oldest, self.oldest)
        self.following[previous[linked] % self.capacity] = positions[linked]

    @property
    def oldest(self) -> int:
        return max(0, int(self.count) - self.capacity)

    def since(self, serial: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows from `serial` on that are still held, and their links, as `append` takes them."""
        positions = np.arange(max(serial, self.oldest), int(self.count)) % self.capacity
        return self.table[torch.from_numpy(positions)].cpu().numpy(), self.previous[positions]

    def sample(self, count: int, steps: int) -> tuple[Tensor, Tensor]:
        """Windows [count, steps + 1, width] of one agent's consecutive rows, and which steps [count, steps] are real.

        Recent rows are favoured, since the later steps of a window are only as good as the policy that played them.
        A window that reaches the end of an episode, or of what has been played, repeats its last row.
        """
        starts = np.empty(0, np.int64)
        while len(starts) < count:
            ages = torch.rand(count + count // 8, dtype=torch.float64).numpy() ** RECENCY * (self.count - self.oldest)
            drawn = (self.count - 1 - ages.astype(np.int64)) % self.capacity
            starts = np.concatenate([starts, drawn[self.following[drawn] != drawn]])
        path = np.empty((count, steps + 1), np.int64)
        path[:, 0] = starts[:count]
        for step in range(steps):
            path[:, step + 1] = self.following[path[:, step]]
        windows = self.table.index_select(0, torch.from_numpy(path.ravel()).to(self.table.device))
        return windows.view(count, steps + 1, -1), torch.from_numpy(path[:, 1:] != path[:, :-1]).to(self.table)

    def state(self) -> State:
        return {"count": self.count, "open": self.open}
