"""Updates per second on Walker2d-v5, beside SBX and Stable-Baselines3: python benchmarks/updates.py

All use batches of 256 and 3-step returns, and two hidden layers of 128 unless named otherwise. Their times include
sampling from replay.
"""

import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import torch
from peer_environment import peer_command
from records import ROOT, record

from duplex_sdk.algorithms.duplex.learner import DuplexLearner
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.algorithms.registry import algorithm_settings
from duplex_sdk.config import load_config
from duplex_sdk.envs.open import open_world
from duplex_sdk.evaluation.rollouts import play_at_random
from duplex_sdk.training.run import new_learner

SECONDS, REPEATS, RETURN_STEPS = 1.5, 3, 3
OURS = {
    "default": [],
    "width 64": ["algorithm.width=64"],
    "not compiled": ["compile=false"],
    "32 characters": ["cast.size=32"],
}


def ready_learner(overrides: list[str]) -> DuplexLearner:
    config = load_config(ROOT / "samples/walker.yaml", ["env.workers=0", *overrides], algorithms=algorithm_settings())
    with closing(open_world(config)) as world:
        learner = new_learner(config, world)
        assert isinstance(learner, DuplexLearner)
        learner.set_baseline(play_at_random(world, learner.policy, range(world.matches)), world.time_limit)
        rows = world.start(range(world.matches), restart=True)
        while not learner.rounds.updates:
            learner.observe(rows)
            world.send(learner.act())
            learner.learn(0)
            rows = world.receive()
    return learner


def per_second(action: Callable[[], object]) -> float:
    began, count = time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        action()
        count += 1
    return count / (time.perf_counter() - began)


def main() -> None:
    torch.set_num_threads(1)  # as in training, where the critic and the actor have a thread each
    torch.set_flush_denormal(True)
    learners = {name: ready_learner(overrides) for name, overrides in OURS.items()}

    rates: dict[str, list[float]] = {}
    for _ in range(REPEATS):  # interleaved, since a machine's speed drifts
        for name, learner in learners.items():
            rounds = per_second(partial(learner.rounds.start, RETURN_STEPS))
            learner.rounds.finish()
            rates.setdefault(name, []).append(TUNING.updates_per_round * rounds)
        for library in ("sbx", "stable_baselines3"):
            rates.setdefault(library, []).append(float(subprocess.check_output(peer_command("peer.py", library, 3))))

    record("updates", "updates a second", {name: statistics.median(values) for name, values in rates.items()})


if __name__ == "__main__":
    main()
