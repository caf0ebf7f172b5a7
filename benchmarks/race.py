"""Seconds until six different Walker2d characters pass 3000, beside tuned SBX's one: python benchmarks/race.py

Each side is a new process with every core, timed from its launch. The cast's checkpoints are scored afterwards.
"""

import argparse
import math
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from casts import ROOT, SCORING_SEED
from peer_environment import peer_command
from safetensors.torch import load

from duplex_sdk.algorithms.flat import flatten
from duplex_sdk.analysis.evaluation import EPISODES, Evaluator
from duplex_sdk.analysis.figures import Figures
from duplex_sdk.config import load_config
from duplex_sdk.envs.gymnasium_world import GymnasiumWorld
from duplex_sdk.policy import Policy

GOAL, SPREAD = 3000, 0.2
CONFIG = ROOT / "samples/walker.yaml"


def checkpoints(seed: int, steps: int) -> list[tuple[float, bytes]]:
    """Each checkpoint of a `duplex train`, with the seconds after launch at which it was on disk."""
    with TemporaryDirectory() as run:
        file, saved = Path(run, "checkpoint.safetensors"), {}
        settings = ["--set", f"seed={seed}", "--set", f"budget.steps={steps}"]
        began = time.time()
        command = [sys.executable, "-m", "duplex_sdk", "train", CONFIG, "--out", run, *settings]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as trainer:
            while trainer.poll() is None:
                time.sleep(0.5)
                if file.exists() and (seconds := file.stat().st_mtime - began) not in saved:
                    saved[seconds] = file.read_bytes()
    return list(saved.items())


def passes(figures: Figures) -> bool:
    least = min(character.mean_return for character in figures.characters)
    return least > GOAL and figures.spread >= SPREAD and figures.worst_quality >= figures.quality_floor


def cast_time(seed: int, steps: int) -> tuple[float, int]:
    config, saved = load_config(CONFIG), checkpoints(seed, steps)
    with closing(GymnasiumWorld(config)) as world:
        policy = Policy(world.layout, config)
        evaluator = Evaluator(world, policy, config, dict.fromkeys(world.layout.traits, 1.0))
        for seconds, checkpoint in saved:
            state = load(checkpoint)
            flatten(policy.actor).copy_(state["learner.networks.shipped"])
            policy.encoder.mean.copy_(state["learner.networks.sense_mean"])
            policy.encoder.scale.copy_(state["learner.networks.sense_scale"])
            # Two episodes rule out the hopeless checkpoints cheaply; that can only make the time longer.
            glance = evaluator.measure(2, SCORING_SEED)
            hopeful = glance.best_return > GOAL and glance.spread > 0.9 * SPREAD
            if hopeful and passes(evaluator.measure(EPISODES, SCORING_SEED)):
                return seconds, int(state["learner.steps"])
    return math.inf, steps


def peer_time(seed: int, limit: float) -> tuple[float, int]:
    command, began = peer_command("race", seed, GOAL), time.time()
    try:
        steps = int(subprocess.check_output(command, timeout=limit))
    except subprocess.TimeoutExpired:
        return math.inf, 0
    return time.time() - began, steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--steps", type=int, default=200_000, help="the cast's budget")
    parser.add_argument("--limit", type=float, default=240, help="seconds after which SBX is stopped")
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    print("| Seed | Cast: seconds | steps | SBX: seconds | steps |\n" + "|---" * 5 + "|")
    times = []
    for seed in arguments.seeds:
        ours, theirs = cast_time(seed, arguments.steps), peer_time(seed, arguments.limit)
        times.append((ours[0], theirs[0]))
        print(f"| {seed} | {ours[0]:.0f} | {ours[1]:,} | {theirs[0]:.0f} | {theirs[1]:,} |", flush=True)
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    print(f"Medians: {ours:.0f} s and {theirs:.0f} s, a ratio of {ours / theirs:.2f}. inf is a run that never passed.")


if __name__ == "__main__":
    main()
