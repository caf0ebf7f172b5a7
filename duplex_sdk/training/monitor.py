"""Showing training as it happens: a live table, and TensorBoard events."""

import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event

from duplex_sdk.algorithms.base import Learner, TrainingStats

REFRESH_SECONDS = 1.0


class Moment(NamedTuple):
    progress: float
    seconds: float


class Monitor:
    def __init__(self, learner: Learner, events: Path, console: Console) -> None:
        self.learner = learner
        self.console = console
        events.mkdir(exist_ok=True)
        # Not SummaryWriter, whose thread dies on a full disk and then blocks the trainer for good.
        self.writer = EventsWriter(str(events / "events"), f".{time.time_ns()}")
        self.live = Live(console=console, auto_refresh=False, transient=True)
        self.first: Moment | None = None  # when this process took over
        self.shown_seconds = -np.inf
        self.shown_tenth = 0
        self.saving_seconds = 0.0
        self.printed_steps = 0
        self.reason = ""  # why the run ends, if that was its own decision

    def plan_end(self, reason: str) -> None:
        """For a run that has given itself a budget."""
        self.first = None
        self.reason = reason

    def tick(self, progress: float, seconds: float, is_open: bool = False) -> None:
        """`is_open` says that the run has no budget yet."""
        self.first = self.first or Moment(progress, seconds)
        if seconds - self.shown_seconds < REFRESH_SECONDS and progress < 1:
            return
        self.shown_seconds = seconds
        steps = int(self.learner.collector.steps)
        stats = self.learner.stats()
        speed = steps / max(seconds, 1e-9)
        saving_share = self.saving_seconds / max(seconds - self.first.seconds, 1e-9)
        self._log(steps, stats._replace(cast=stats.cast | {"steps_per_second": speed, "saving_share": saving_share}))

        spread = f"spread {stats.cast['spread']:.3g}, " if "spread" in stats.cast else ""
        status = f"{steps:,} steps, {speed:,.0f} steps/s, {spread}"
        if is_open:
            status += "until the lead levels off"
        else:
            status = f"{min(progress, 1):.0%}, {status}{_time_left(self.first, Moment(progress, seconds))} left"
        # A log file gets a few tables rather than hundreds.
        is_due = steps >= 2 * self.printed_steps if is_open else int(10 * progress) > self.shown_tenth
        if self.console.is_terminal:
            self.live.start()
            self.live.update(Group(_table(stats), status), refresh=True)
        elif is_due:
            self.shown_tenth = int(10 * progress)
            self.printed_steps = steps
            self.console.print(_table(stats), status)

    def close(self) -> None:
        self.live.stop()
        if self.reason:
            self.console.print(self.reason)
        with suppress(OSError):
            self.writer.close()

    def _log(self, steps: int, stats: TrainingStats) -> None:
        scalars = {f"cast/{name}": value for name, value in stats.cast.items()}
        scalars |= {f"learner/{name}": value for name, value in stats.learner.items()}
        for i in np.flatnonzero(~np.isnan(stats.columns["return"])):
            scalars |= {f"{name}/{stats.players[i]}": column[i] for name, column in stats.columns.items()}
        summary = {"value": [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]}
        with suppress(OSError):  # the next checkpoint says if the disk is full
            self.writer.write_event(Event(wall_time=time.time(), step=steps, summary=summary))
            self.writer.flush()


def _table(stats: TrainingStats) -> Table:
    table = Table("character", *stats.columns, box=box.SIMPLE_HEAD)
    for player, mean_return, *shares in zip(stats.players, *stats.columns.values(), strict=True):
        if np.isnan(mean_return):
            table.add_row(player, *["-"] * len(stats.columns))
        else:
            table.add_row(player, f"{mean_return:.5g}", *(f"{share:.2f}" for share in shares))
    return table


def _time_left(first: Moment, now: Moment) -> str:
    if now.progress == first.progress:
        return "?"
    pace = (now.seconds - first.seconds) / (now.progress - first.progress)
    return str(timedelta(seconds=round(pace * max(1 - now.progress, 0))))
