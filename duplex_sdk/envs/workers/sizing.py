"""How many workers a game repays. Each one adds to the cost of every step, so a quick game does best with one."""

import math
import time
from contextlib import ExitStack

import numpy as np

from duplex_sdk.config import Config
from duplex_sdk.envs.python.probe import GameInfo, match_world
from duplex_sdk.envs.teams import random_actions
from duplex_sdk.envs.workers.pipes import local_link
from duplex_sdk.envs.workers.pool import WorkerCopies

TIMED_STEPS = 32
TIMED_SECONDS = 0.05  # a slow game shows its cost in fewer steps
HANDLING_SECONDS = 75e-6  # of a timed step: a worker spends it once, however many copies it has
LEAST_SHARE_SECONDS = 400e-6  # of work for each worker in a step of all copies


def sized_for_game(config: Config, game: GameInfo, most: int) -> WorkerCopies:
    """The game is timed in the first worker, where a crash or a hang does not end the trainer."""
    alone = config.model_copy(update={"env": config.env.model_copy(update={"copies": 1})})
    copies = WorkerCopies(alone, game, 1, local_link)
    with ExitStack() as on_failure:
        on_failure.callback(copies.close)
        seconds = _step_seconds(alone, game, copies)
        copies.deal(config.env.copies, workers_for(seconds, config.env.copies, most))
        on_failure.pop_all()
    return copies


def workers_for(step_seconds: float, copies: int, most: int) -> int:
    work = copies * (step_seconds - HANDLING_SECONDS)
    return max(1, min(math.floor(work / LEAST_SHARE_SECONDS), most))


def _step_seconds(config: Config, game: GameInfo, copies: WorkerCopies) -> float:
    """The mean over a moment of random play, with its resets, which may be the greater cost."""
    random = np.random.default_rng(0)
    world = match_world(config, game, lambda: copies)
    rows = world.start([0], restart=True)
    deadline = time.perf_counter() + TIMED_SECONDS
    steps = 1  # the reset
    while steps < TIMED_STEPS and time.perf_counter() < deadline:
        world.send(random_actions(world.layout, rows["mask"][rows.deciding], random))
        rows = world.receive()
        steps += 1
    return copies.seconds_played() / steps
