"""Seconds until six different Walker2d characters pass 3000, beside tuned SBX's one: python benchmarks/race.py

Each side is a new process with every core, timed from its launch. The cast's checkpoints are scored afterwards,
and then the finished cast, which is the only one that a user can export. Compiled code is cached beforehand.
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
from casts import ROOT, SCORING_SEED, train_command
from peer_environment import peer_command
from safetensors.torch import load

from duplex_sdk import Cast
from duplex_sdk.algorithms.common.flat import flatten
from duplex_sdk.algorithms.registry import algorithm_of, algorithm_settings
from duplex_sdk.config import load_config
from duplex_sdk.envs.open import open_world
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.evaluation.measuring import Measurer, pages_for
from duplex_sdk.results.figures import Figures
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.scorebook import RANDOM, Scorebook
from duplex_sdk.results.summary import summarise

GOAL, SPREAD = 3000, 0.2
EPISODES = 20
HEADLINE = {"best_return", "worst_quality", "spread"}
CONFIG = ROOT / "samples/walker.yaml"


def checkpoints(run: Path, *overrides: str) -> tuple[dict[float, bytes], float]:
    """Each checkpoint of a `duplex train` by the seconds after launch at which it was on disk, and its whole time."""
    file, saved, began = run / "checkpoint.safetensors", {}, time.time()
    with subprocess.Popen(train_command(run, CONFIG, *overrides), stdout=subprocess.DEVNULL) as trainer:
        while trainer.poll() is None:
            time.sleep(0.5)
            if file.exists() and (seconds := file.stat().st_mtime - began) not in saved:
                saved[seconds] = file.read_bytes()
    if trainer.returncode:
        raise subprocess.CalledProcessError(trainer.returncode, trainer.args)
    return saved, time.time() - began


def passes(figures: Figures) -> bool:
    least = min(character.mean_return for character in figures.characters)
    return least > GOAL and figures.spread >= SPREAD and figures.worst_quality >= figures.quality_floor


def measure(evaluator: Evaluator, episodes: int) -> Figures:
    """The policy as it now is."""
    config, lineup = evaluator.config, Lineup.of_trained(evaluator.policy.personalities())
    book = Scorebook(seed=SCORING_SEED, pages=pages_for(config, evaluator.grid))
    Measurer(evaluator, book, 0).play(book.pages[0], lineup, dict.fromkeys([*lineup.trained, RANDOM], episodes))
    return summarise(book, lineup, config.cast.quality_floor, dict.fromkeys(config.traits, 1.0), {})


def cast_time(run: Path, seed: int, steps: int) -> tuple[float, int]:
    config = load_config(CONFIG, algorithms=algorithm_settings())
    saved, whole_time = checkpoints(run, f"seed={seed}", f"budget.steps={steps}", "cast.calibrate=false")
    with closing(open_world(config)) as world:
        policy = algorithm_of(config).policy(world.layout, config)
        evaluator = Evaluator(world, policy, config)
        for seconds, checkpoint in saved.items():
            state = load(checkpoint)
            flatten(policy.actor).copy_(state["learner.params.ema_actor"])
            policy.normaliser.mean.copy_(state["learner.hyper.obs_mean"])
            policy.normaliser.scale.copy_(state["learner.hyper.obs_scale"])
            # Two episodes rule out the hopeless checkpoints cheaply; that can only make the time longer.
            glance = measure(evaluator, 2)
            hopeful = glance.best_return > GOAL and glance.spread > 0.9 * SPREAD and glance.worst_quality > 0.6
            if hopeful and passes(measure(evaluator, EPISODES)):
                return seconds, int(state["learner.steps"])
    figures = Cast.load(run).evaluate(EPISODES, SCORING_SEED)
    print(f"After {whole_time:.0f} s: {figures.model_dump(include=HEADLINE)}", file=sys.stderr)
    return whole_time if passes(figures) else math.inf, steps


def peer_time(seed: int, limit: float) -> tuple[float, int]:
    command, began = peer_command("peer.py", "race", seed, GOAL), time.time()
    try:
        steps = int(subprocess.check_output(command, timeout=limit))
    except subprocess.TimeoutExpired:
        return math.inf, 0
    return time.time() - began, steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--steps", type=int, default=300_000, help="the cast's budget")
    parser.add_argument("--limit", type=float, default=240, help="seconds after which SBX is stopped")
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    print("| Seed | Cast: seconds | steps | SBX: seconds | steps |\n" + "|---" * 5 + "|")
    times = []
    with TemporaryDirectory() as run:
        checkpoints(Path(run), "budget.steps=16", "compile=true")
    for seed in arguments.seeds:
        with TemporaryDirectory() as run:
            ours, theirs = cast_time(Path(run), seed, arguments.steps), peer_time(seed, arguments.limit)
        times.append((ours[0], theirs[0]))
        print(f"| {seed} | {ours[0]:.0f} | {ours[1]:,} | {theirs[0]:.0f} | {theirs[1]:,} |", flush=True)
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    ratio = f"{ours / theirs:.2f}" if theirs < math.inf else f"under {ours / arguments.limit:.2f}"
    print(f"Medians: {ours:.0f} s and {theirs:.0f} s, a ratio of {ratio}. inf is a run that did not pass in time.")


if __name__ == "__main__":
    main()
