"""Replay of agent rows, linked into episodes so that agents may report at any time and in any order."""

from typing import NamedTuple

import numpy as np
import psutil
import torch
from torch import Tensor

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.common.tuning import SHARED
from duplex_sdk.envs.world import FIRST, Rows
from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.spaces import Layout

NONE = -1
USUAL_ROWS = 10**6
USUAL_BYTES = 10**9  # not a share of memory, so that it does not change the result
FREE_SHARE = 0.8


def fitting_capacity(asked: int | None, width: int, pixels: int = 0, steps: int | None = None) -> int:
    """The rows to keep: as many as asked for, and by default fewer where rows are wide. `steps` is the run's length."""
    capacity = asked or min(USUAL_ROWS, USUAL_BYTES // _row_bytes(width, pixels))
    require_room(asked or min(capacity, steps or capacity), width, pixels, "algorithm.replay_size")
    return capacity


def rollout_capacity(steps: int, history: int, seats: int) -> int:
    """The rows for one rollout, even of one-step episodes, with the report that overfills it and its earlier frames."""
    return 2 * steps + (3 + history) * seats


def require_room(rows: int, width: int, pixels: int, setting: str, rows_each: int = 1) -> None:
    """`setting` is the one to lower, and takes `rows_each` rows for each that it counts."""
    row_bytes = _row_bytes(width, pixels)
    free = psutil.virtual_memory().available
    if rows * row_bytes > FREE_SHARE * free:
        raise ConfigError(
            f"Remembered steps would take {rows * row_bytes / 1e9:.2g} GB, and {free / 1e9:.2g} GB of memory is free. "
            f"Close other programs, or set {setting} to {free // 2 // row_bytes // rows_each} or less."
        )


def _row_bytes(width: int, pixels: int) -> int:
    return 4 * width + pixels + 16


class Windows(NamedTuple):
    """Runs of one agent's consecutive steps. One that reaches the end of what was played is shorter than the rest."""

    first: Tensor  # the row on which each began [count, width]
    last: Tensor  # and that on which it ended
    obs: Tensor  # [2, count, ...]; at each window's start, and at its end
    cumulants: Tensor  # each step's reward and traits [count, steps, 1 + K]
    taken: Tensor  # [count, steps]; 1 for a step that is real


class Replay:
    """A ring of rows. Each row is stored once and never changed, so a checkpoint only appends the new ones.

    Rows have serial numbers; row n lies at n % capacity. Pixels are kept apart, as bytes, and an agent's earlier
    frames are found by the links, so that none is stored twice.
    """

    def __init__(
        self, capacity: int, width: int, layout: Layout, history: int, seats: int, device: torch.device
    ) -> None:
        self.capacity = capacity
        self.layout = layout
        self.history = history
        self.table = torch.empty(capacity, width, device=device)
        steps = [np.full(field.size, field.high[0] / 255) for field in layout.fields("image")]
        self.pixel_step = torch.tensor(np.concatenate([[], *steps]), dtype=torch.float32, device=device)
        self.pixels = torch.empty(capacity, len(self.pixel_step), dtype=torch.uint8, device=device)
        self.previous = np.empty(capacity, np.int64)  # the serial number of the same agent's row before
        self.following = np.empty(capacity, np.int64)  # the position of its row after, or the row's own
        self.count = np.zeros((), np.int64)
        self.first = 0  # no row before this was ever held
        self.steps = 0  # the links made since then
        self.open = np.full(seats, NONE)  # the row on which each seat last decided

    def add(self, rows: Rows, table: np.ndarray) -> np.ndarray:
        """Store `table`, which holds `rows` and whatever the learner keeps beside them. Returns their positions."""
        deciding = rows.deciding
        serials = self.count + np.arange(len(rows))
        chunk = {"table": table, "previous": np.where(rows.status == FIRST, NONE, self.open[rows.seat])}
        if len(self.pixel_step):
            chunk["pixels"] = (rows["pixels"] / self.pixel_step.cpu().numpy()).round().clip(0, 255).astype(np.uint8)
        self.append(chunk)
        self.open[rows.seat[~deciding]] = NONE
        self.open[rows.seat[deciding]] = serials[deciding]
        return serials % self.capacity

    def append(self, chunk: State) -> None:
        """Store rows with their links, leaving out links to rows that are gone."""
        previous = chunk["previous"]
        positions = (self.count + np.arange(len(previous))) % self.capacity
        self.count += len(previous)
        for name, store in self._stores().items():
            store[torch.from_numpy(positions)] = torch.from_numpy(chunk[name]).to(store)
        self.previous[positions] = previous
        self.following[positions] = positions
        linked = previous >= self.oldest
        self.following[previous[linked] % self.capacity] = positions[linked]
        self.steps += int(linked.sum())

    def begin_at(self, serial: int) -> None:
        """Forget every row, and number the next one `serial`."""
        self.count[...] = serial
        self.first = serial
        self.steps = 0

    @property
    def oldest(self) -> int:
        return max(self.first, int(self.count) - self.capacity)

    def since(self, serial: int) -> State:
        """The rows from `serial` on that are still held, and their links, as `append` takes them."""
        positions = np.arange(max(serial, self.oldest), int(self.count)) % self.capacity
        chunk = {name: _rows(store, positions).cpu().numpy() for name, store in self._stores().items()}
        return chunk | {"previous": self.previous[positions]}

    def steps_since(self, serial: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions at which each step began and ended, for those that ended on row `serial` or later."""
        ends = np.arange(max(serial, self.oldest), int(self.count)) % self.capacity
        ends = ends[self.previous[ends] >= self.oldest]
        return self.previous[ends] % self.capacity, ends

    def obs(self, positions: np.ndarray) -> Tensor:
        """What the policy is shown at these rows: frames side by side, with an episode's first for any before it."""
        trail = [positions]
        while len(trail) < self.history:
            before = self.previous[trail[0]]
            trail.insert(0, np.where(before >= self.oldest, before % self.capacity, trail[0]))
        positions = np.stack(trail, 1).ravel()
        frames = _rows(self.table[:, self.layout.obs_columns], positions)
        if len(self.pixel_step):
            frames = torch.cat([frames, _rows(self.pixels, positions) * self.pixel_step], 1)
        return frames.view(-1, self.history * self.layout.frame_size)

    def trail(self, seat: int, length: int) -> np.ndarray:
        """The serial numbers of the seat's latest rows, repeated if its episode has fewer."""
        serials = [self.open[seat]]
        while len(serials) < length and serials[-1] >= self.oldest:
            serials.append(self.previous[serials[-1] % self.capacity])
        return np.resize([serial for serial in serials if serial >= self.oldest] or NONE, length)

    def sample(self, count: int, steps: int, favoured: np.ndarray | None = None) -> Windows:
        """Recent rows are likelier, since the later steps of a window are only as good as the policy that played.

        The `favoured` serial numbers, as far as they are still held, are spread evenly among the rest.
        """
        starts = np.empty(0, np.int64)
        while len(starts) < count:
            uniform = torch.rand(count + count // 8, dtype=torch.float64).numpy()
            ages = uniform**SHARED.recency * (self.count - self.oldest)
            drawn = (self.count - 1 - ages.astype(np.int64)) % self.capacity
            has_next = self.following[drawn] != drawn
            starts = np.concatenate([starts, drawn[has_next]])
        path = np.empty((count, steps + 1), np.int64)
        path[:, 0] = starts[:count]
        if favoured is not None:
            held = favoured[favoured >= self.oldest] % self.capacity
            path[np.linspace(0, count - 1, len(held), dtype=int), 0] = held
        for step in range(steps):
            path[:, step + 1] = self.following[path[:, step]]
        return Windows(
            first=_rows(self.table, path[:, 0]),
            last=_rows(self.table, path[:, -1]),
            obs=self.obs(path[:, [0, -1]].T.ravel()).view(2, count, -1),
            cumulants=_rows(self.table[:, self.layout.cumulant_columns], path[:, 1:].ravel()).view(count, steps, -1),
            taken=torch.from_numpy(path[:, 1:] != path[:, :-1]).to(self.table),
        )

    def state(self) -> State:
        return {"count": self.count, "open": self.open}

    def _stores(self) -> dict[str, Tensor]:
        return {"table": self.table} | ({"pixels": self.pixels} if len(self.pixel_step) else {})


def _rows(store: Tensor, positions: np.ndarray) -> Tensor:
    return store.index_select(0, torch.from_numpy(positions).to(store.device))
