"""Showing training as it happens: a live table, and TensorBoard events."""

import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event

from duplex_sdk.algorithms.base import Learner
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.results.figures import character_name, nearest_distances
from duplex_sdk.results.verdicts import quality

REFRESH_SECONDS = 1.0
HEADINGS = {"return": "return", "quality": "quality", "freedom": "freedom (lambda)"}


class Monitor:
    def __init__(self, learner: Learner, events: Path, console: Console) -> None:
        self.learner, self.console = learner, console
        events.mkdir(exist_ok=True)
        # Not SummaryWriter, whose thread dies on a full disk and then blocks the trainer for good.
        self.writer = EventsWriter(str(events / "events"), f".{time.time_ns()}")
        self.live = Live(console=console, auto_refresh=False, transient=True)
        self.first: tuple[float, float] | None = None  # progress and seconds when this process took over
        self.shown_seconds, self.shown_tenth, self.saving_seconds = -np.inf, 0, 0.0

    def tick(self, progress: float, seconds: float) -> None:
        self.first = self.first or (progress, seconds)
        if seconds - self.shown_seconds < REFRESH_SECONDS and progress < 1:
            return
        self.shown_seconds, steps = seconds, int(self.learner.steps)
        characters, cast = self._measure()
        cast["steps_per_second"] = steps / max(seconds, 1e-9)
        cast["saving_share"] = self.saving_seconds / max(seconds - self.first[1], 1e-9)
        scalars = {f"cast/{name}": value for name, value in cast.items()}
        scalars |= {f"learner/{name}": value for name, value in self.learner.metrics().items()}
        table = Table("character", *(HEADINGS[name] for name in characters), box=box.SIMPLE_HEAD)
        for i, values in enumerate(zip(*characters.values(), strict=True)):
            player = "population" if self.learner.policy.latent_size else character_name(i)
            if np.isnan(values[0]):
                table.add_row(player, *"-" * len(values))
                continue
            table.add_row(player, f"{values[0]:.5g}", *(f"{share:.2f}" for share in values[1:]))
            scalars |= {f"{name}/{player}": value for name, value in zip(characters, values, strict=True)}
        with suppress(OSError):  # the next checkpoint says if the disk is full
            summary = {"value": [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]}
            self.writer.write_event(Event(wall_time=time.time(), step=steps, summary=summary))
            self.writer.flush()

        gone = progress - self.first[0]
        left = timedelta(seconds=round((seconds - self.first[1]) * max(1 - progress, 0) / gone)) if gone else "?"
        spread = f"spread {cast['spread']:.3g}, " if "spread" in cast else ""
        status = (
            f"{min(progress, 1):.0%}, {steps:,} steps, {cast['steps_per_second']:,.0f} steps/s, {spread}{left} left"
        )
        if self.console.is_terminal:
            self.live.start()
            self.live.update(Group(table, status), refresh=True)
        elif int(10 * progress) > self.shown_tenth:  # a log file gets ten tables rather than hundreds
            self.shown_tenth = int(10 * progress)
            self.console.print(table, status)

    def close(self) -> None:
        self.live.stop()
        with suppress(OSError):
            self.writer.close()

    def _measure(self) -> tuple[dict[str, np.ndarray], dict[str, float]]:
        """Columns with a number for each player, and numbers for the whole cast."""
        form = self.learner.form()
        if isinstance(form, float):
            return {"return": np.array([form])}, {}
        returns, traits, random_return, freedom = form
        tried = ~np.isnan(returns)
        qualities = quality(returns, np.max(returns, where=tried, initial=random_return), random_return)
        characters = {"return": returns, "quality": qualities, "freedom": freedom}
        traits = traits[tried] if tried.any() else traits
        return characters, {"spread": nearest_distances(traits).mean(), "diversity": float(equations.diversity(traits))}
