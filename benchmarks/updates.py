"""Updates per second on Walker2d-v5, beside SBX and Stable-Baselines3: python benchmarks/updates.py

All use two hidden layers of 128, batches of 256 and 3-step returns, and their times include sampling from replay.
"""

import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import torch
from peer_environment import peer_command
from records import ROOT, record
from torch.utils.flop_counter import FlopCounterMode

from duplex_sdk.algorithms.duplex import learner as learning
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.algorithms.registry import algorithm_settings
from duplex_sdk.config import load_config
from duplex_sdk.envs.open import open_world
from duplex_sdk.evaluation.rollouts import play_at_random
from duplex_sdk.training.run import new_learner

SECONDS, REPEATS = 1.5, 3
# Name: (policy delay, overrides). Stable-Baselines3 has no policy delay, so it is compared with a delay of 1.
OURS = {
    "default": (2, []),
    "float32": (2, ["precision=float32"]),
    "no compiler": (2, ["compile=false"]),
    "no compiler, float32": (2, ["compile=false", "precision=float32"]),
    "delay 1": (1, []),
    "delay 1, no compiler": (1, ["compile=false"]),
    "2 characters": (2, ["cast.size=2"]),
    "32 characters": (2, ["cast.size=32"]),
}


def ready_learner(overrides: list[str]) -> learning.DuplexLearner:
    config = load_config(ROOT / "samples/walker.yaml", ["env.workers=0", *overrides], algorithms=algorithm_settings())
    with closing(open_world(config)) as world:
        learner = new_learner(config, world)
        assert isinstance(learner, learning.DuplexLearner)
        learner.set_baseline(play_at_random(world, learner.policy, range(world.matches)), world.time_limit)
        rows = world.start(range(world.matches), restart=True)
        while not learner.updates:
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
    torch.set_num_threads(1)  # as in training, where the other cores simulate
    torch.set_flush_denormal(True)
    learners = {name: ready_learner(overrides) for name, (_, overrides) in OURS.items()}
    with FlopCounterMode(display=False) as counter:
        learners["no compiler, float32"].learn_round()
    matrix = torch.randn(256, 256)

    rates: dict[str, list[float]] = {}
    for _ in range(REPEATS):  # interleaved, since a machine's speed drifts
        for name, learner in learners.items():
            learning.TUNING = replace(TUNING, policy_delay=OURS[name][0])
            rates.setdefault(name, []).append(TUNING.updates_per_round * per_second(learner.learn_round))
        rates.setdefault("products", []).append(per_second(lambda: matrix @ matrix))
        for library in ("sbx", "stable_baselines3"):
            rates.setdefault(library, []).append(
                float(subprocess.check_output(peer_command("peer.py", "updates", library, 3)))
            )

    rate = {name: statistics.median(values) for name, values in rates.items()}
    product_flops = rate.pop("products") * 2 * 256**3
    update_flops = counter.get_total_flops() / TUNING.updates_per_round
    record("updates", "updates a second", rate)
    record("updates", "GFLOP", {"in an update": update_flops / 1e9, "a second on one core": product_flops / 1e9})


if __name__ == "__main__":
    main()
