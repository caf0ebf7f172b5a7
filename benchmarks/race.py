"""Seconds until six different Walker2d characters pass 3000, beside tuned SBX's one: python benchmarks/race.py

Each side is a new process with every core, timed from its launch. The cast's checkpoints are played afterwards,
and then the finished cast, which is the only one that a user can export. Compiled code is cached beforehand.
"""

import subprocess
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from harness import headline, options, train_command, unseen_figures
from peer_environment import peer_command
from records import ROOT, record
from safetensors.torch import load
from suite import UNSEEN_SEEDS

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
    book = Scorebook(seed=UNSEEN_SEEDS[0], pages=pages_for(config, evaluator.grid))
    Measurer(evaluator, book, 0).play(book.pages[0], lineup, dict.fromkeys([*lineup.trained, RANDOM], episodes))
    return summarise(book, lineup, config.cast.quality_floor, dict.fromkeys(config.traits, 1.0), {})


def cast_time(run: Path, seed: int, steps: int) -> dict[str, float | None]:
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
            if hopeful and passes(figures := measure(evaluator, len(UNSEEN_SEEDS))):
                return {"seconds": seconds, "steps": int(state["learner.steps"]), **headline(figures)}
    figures = unseen_figures(Cast.load(run))
    return {"seconds": whole_time if passes(figures) else None, "steps": steps, **headline(figures)}


def peer_time(seed: int, limit: float) -> dict[str, float | None]:
    command = peer_command("peer.py", "race", seed, GOAL)
    began = time.time()
    try:
        steps = int(subprocess.check_output(command, timeout=limit))
    except subprocess.TimeoutExpired:
        return {"seconds": None}
    return {"seconds": time.time() - began, "steps": steps}


def main() -> None:
    parser = options(__doc__, seeds=range(5))
    parser.add_argument("--steps", type=int, default=300_000, help="the cast's budget")
    parser.add_argument("--limit", type=float, default=240, help="seconds after which SBX is stopped")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with TemporaryDirectory() as run:
        checkpoints(Path(run), "budget.steps=16", "compile=true")
    for seed in arguments.seeds:
        with TemporaryDirectory() as run:
            record("race", f"cast of {arguments.steps} steps", cast_time(Path(run), seed, arguments.steps), seed)
        record("race", "SBX", peer_time(seed, arguments.limit), seed)


if __name__ == "__main__":
    main()
