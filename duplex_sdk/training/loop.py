"""The one training loop: act, learn while the game runs, and save now and then."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from duplex_sdk.algorithms.base import Learner, whole_state
from duplex_sdk.algorithms.common.state import join, part, restore, snapshot
from duplex_sdk.config import Config
from duplex_sdk.config.schema import Budget
from duplex_sdk.envs.episodes import Tally
from duplex_sdk.envs.world import TRAINING_SEEDS, Rows, World
from duplex_sdk.storage.arrays import reading
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.training.monitor import Moment, Monitor
from duplex_sdk.training.stopping import Stopping
from duplex_sdk.training.timekeeper import Timekeeper

SAVE_EVERY_SECONDS = 60
SAVE_EVERY_SHARE = 0.1  # of the budget


def run_loop(
    timekeeper: Timekeeper, world: World, learner: Learner, folder: RunFolder, monitor: Monitor, warm: bool = False
) -> None:
    """Train until its part of the budget is spent, from the checkpoint if there is one."""
    config = timekeeper.config
    stopping = Stopping(learner)
    if folder.started:
        rows = _restore(config, world, learner, stopping, folder)
    else:
        folder.checkpoints.load_replay(learner.collector.replay, 0)
        rows = _start(config, world, 0)
        if warm:  # or a resume would begin cold
            _save(world, learner, stopping, folder, rows, 0.0)

    tally = Tally(world.layout, world.seats)
    may_use_idle_time = config.budget.minutes or config.budget.is_open  # a budget in steps alone has to repeat
    idle_share = 0.0
    timekeeper.begin_training()
    progress = _progress(timekeeper, stopping, folder, monitor)
    saved = Moment(progress, timekeeper.training_seconds)
    with _stop_requests() as stop:
        while progress < 1:
            learner.observe(rows)
            world.send(learner.act())
            learner.learn(progress, idle_share if may_use_idle_time else 0)
            timekeeper.begin_waiting()
            rows = world.receive()
            idle_share = timekeeper.lap()
            if learner.collector.wants_new_episodes:
                learner.collector.wants_new_episodes = False
                rows = _start(config, world, int(learner.collector.steps))
            for episode in tally.add(rows) if timekeeper.is_limited else ():
                timekeeper.note_episode(episode.length)
            seconds = timekeeper.training_seconds
            progress = _progress(timekeeper, stopping, folder, monitor)
            monitor.tick(progress, seconds, is_open=timekeeper.config.budget.is_open)

            is_stopped = stop.is_set()
            due = seconds - saved.seconds > SAVE_EVERY_SECONDS or progress - saved.progress > SAVE_EVERY_SHARE
            if due or is_stopped or progress >= 1:
                began = time.perf_counter()
                _save(world, learner, stopping, folder, rows, seconds)
                monitor.saving_seconds += time.perf_counter() - began
                saved = Moment(progress, seconds)
            if is_stopped:
                monitor.console.print(
                    f"Stopped and saved up to step {folder.steps_saved():,}. "
                    f"To carry on, pass the same out with resume=True, or run: {folder.resume_command}",
                    soft_wrap=True,
                )
                raise KeyboardInterrupt


def _progress(timekeeper: Timekeeper, stopping: Stopping, folder: RunFolder, monitor: Monitor) -> float:
    """A run without a budget is given one here. It is stored, so that from then on the run is like any other."""
    config = timekeeper.config
    by_budget = timekeeper.progress(int(stopping.learner.collector.steps))
    if not config.budget.is_open:
        return by_budget
    progress = stopping.progress()
    if steps := stopping.budget_steps:
        timekeeper.config = config.model_copy(update={"budget": Budget(steps=steps)})
        folder.describe(timekeeper.config, folder.read_layout(), trains=False)
        monitor.plan_end(f"Training stops at {steps:,} steps, because {stopping.reason}.")
    return progress


def _start(config: Config, world: World, steps: int) -> Rows:
    seeds = TRAINING_SEEDS + np.random.default_rng([config.seed, steps]).integers(2**29, size=world.matches)
    return world.start(seeds.tolist(), restart=True)


def _save(world: World, learner: Learner, stopping: Stopping, folder: RunFolder, rows: Rows, seconds: float) -> None:
    loop = {
        "seat": rows.seat,
        "table": rows.table,
        "match": rows.match,
        "seconds": np.array(seconds),
        "random": torch.get_rng_state().numpy(),
    }
    state = join(
        loop=loop, world=world.state(), stopping=snapshot(stopping.state()), learner=snapshot(whole_state(learner))
    )
    folder.checkpoints.save(state, learner.collector.replay)


def _restore(config: Config, world: World, learner: Learner, stopping: Stopping, folder: RunFolder) -> Rows:
    state = folder.checkpoints.load(fresh=join(stopping=stopping.state(), learner=snapshot(whole_state(learner))))
    with reading(folder.checkpoints.files()[0]):
        folder.checkpoints.load_replay(learner.collector.replay, int(state["learner.replay.count"]))
        restore(whole_state(learner), part(state, "learner"))
        restore(stopping.state(), part(state, "stopping"))
        rows = Rows(world.layout, state["loop.seat"], state["loop.table"], state["loop.match"])
        if not world.restore(part(state, "world")):
            rows = _start(config, world, int(learner.collector.steps))
        torch.set_rng_state(torch.tensor(state["loop.random"]))
        return rows


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that the loop stops where it can save. A second one stops at once."""
    stop = threading.Event()

    def request(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    kinds = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {kind: signal.signal(kind, request) for kind in kinds}
    try:
        yield stop
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
