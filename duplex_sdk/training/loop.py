"""The one training loop: act, learn while the game runs, and save now and then."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from duplex_sdk.algorithms.base import Learner
from duplex_sdk.algorithms.common.state import join, part
from duplex_sdk.config import Config
from duplex_sdk.envs.world import TRAINING_SEEDS, UNRATED, Rows, World
from duplex_sdk.evaluation.rollouts import BASELINE_SEED, play_at_random
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.training.monitor import Monitor

BASELINE_EPISODES = 32
SAVE_EVERY_SECONDS, SAVE_EVERY_SHARE = 60, 0.1


def run_loop(config: Config, world: World, learner: Learner, folder: RunFolder, monitor: Monitor) -> float:
    """Train until the budget is spent, from the checkpoint if there is one. Returns the seconds of training."""
    if folder.started:
        rows, seconds = _restore(config, world, learner, folder)
    else:
        folder.checkpoints.load_replay(learner.replay, 0)
        seeds, grid = range(BASELINE_SEED, BASELINE_SEED + BASELINE_EPISODES), config.context_space.drawn_grid()
        baseline = [episode for context in grid for episode in play_at_random(world, learner.policy, seeds, context)]
        learner.meet_random_policy(baseline, world.time_limit)
        rows, seconds = _start(config, world, 0), 0.0
        if learner.head_start:  # or a resume would begin cold
            _save(world, learner, folder, rows, seconds)

    saved_seconds, saved_progress = seconds, (progress := config.budget.spent(int(learner.steps), seconds))
    patience = config.env.unity.timeout if config.env.player else config.env.timeout
    last_took = 0.0
    with _stop_requests() as stop:
        while progress < 1:
            began = time.perf_counter()
            world.send(learner.act(rows))
            learner.learn(progress)
            rows = world.receive()
            took = time.perf_counter() - began
            # A hung worker or a sleeping computer was not training. A game that is always this slow is.
            seconds += 0 if took >= patience > last_took else took
            last_took = took
            progress = config.budget.spent(int(learner.steps), seconds)
            monitor.tick(progress, seconds)

            stopping = stop.is_set()
            due = seconds - saved_seconds > SAVE_EVERY_SECONDS or progress - saved_progress > SAVE_EVERY_SHARE
            if due or stopping or progress >= 1:
                began = time.perf_counter()
                _save(world, learner, folder, rows, seconds)
                monitor.saving_seconds += time.perf_counter() - began
                saved_seconds, saved_progress = seconds, progress
            if stopping:
                monitor.console.print(
                    f"Stopped and saved up to step {folder.steps_saved():,}. "
                    f"To carry on, pass the same out with resume=True, or run: {folder.resume_command}",
                    soft_wrap=True,
                )
                raise KeyboardInterrupt
    return seconds


def _start(config: Config, world: World, steps: int) -> Rows:
    seeds = TRAINING_SEEDS + np.random.default_rng([config.seed, steps]).integers(2**29, size=world.matches)
    return world.start(seeds.tolist(), restart=True)


def _save(world: World, learner: Learner, folder: RunFolder, rows: Rows, seconds: float) -> None:
    loop = {
        "seat": rows.seat,
        "table": rows.table,
        "match": rows.match,
        "seconds": np.array(seconds),
        "random": torch.get_rng_state().numpy(),
    }
    folder.checkpoints.save(join(loop=loop, world=world.state(), learner=learner.state()), learner.replay)


def _restore(config: Config, world: World, learner: Learner, folder: RunFolder) -> tuple[Rows, float]:
    state = folder.checkpoints.load()
    folder.checkpoints.load_replay(learner.replay, int(state["learner.replay.count"]))
    learner.restore(part(state, "learner"))
    if world.restore(part(state, "world")):
        match = state.get("loop.match", np.full_like(state["loop.seat"], UNRATED))
        rows = Rows(world.layout, state["loop.seat"], state["loop.table"], match)
    else:
        rows = _start(config, world, int(learner.steps))
    torch.set_rng_state(torch.tensor(state["loop.random"]))
    return rows, float(state["loop.seconds"])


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
