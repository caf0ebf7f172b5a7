"""What the benchmarks share: their options, training a cast once, and playing it on unseen seeds."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from records import ROOT, commit
from suite import UNSEEN_SEEDS

import duplex_sdk
from duplex_sdk import Cast
from duplex_sdk.config import Config
from duplex_sdk.envs.open import open_world
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.results.figures import Figures
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.storage.outcome import Outcome

RUNS = ROOT / "runs/benchmarks"
COST = "cost.json"  # written last, so it also marks a run as finished


def options(description: str | None, seeds: Sequence[int] = (0, 1, 2)) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=seeds, help="of training")
    return parser


def train_command(run: Path, config: str | Path, *overrides: str) -> list[str]:
    settings = [word for override in overrides for word in ("--set", override)]
    return [sys.executable, "-m", "duplex_sdk", "train", str(ROOT / config), "--out", str(run), *settings]


def trained(name: str, seed: int, config: str | Path, *overrides: str) -> Cast:
    """A run is kept under its commit, so that it is trained once and never stands in for other code."""
    run = RUNS / commit() / f"{name}-{seed}"
    if not (run / COST).exists():
        shutil.rmtree(run, ignore_errors=True)  # what a broken-off run left would spoil the timing
        measured = _watch(train_command(run, config, *overrides, f"seed={seed}"))
        (run / COST).write_text(json.dumps(measured))
    return Cast.load(run)


def cost(cast: Cast) -> dict[str, float]:
    """The seconds and the peak megabytes of the command that trained it."""
    return json.loads((cast.run / COST).read_text())


def outcome(run: Path) -> Outcome:
    return RunFolder(run).load_cast()[1]


def steps_per_second(config: dict[str, Any], overrides: Sequence[str] = ()) -> float:
    with TemporaryDirectory() as folder:
        duplex_sdk.train(config, folder, overrides=overrides, quiet=True)
        ended = outcome(Path(folder))
    return ended.steps / ended.seconds


def unseen_figures(cast: Cast) -> Figures:
    return cast.evaluate(len(UNSEEN_SEEDS), UNSEEN_SEEDS[0])


def headline(figures: Figures) -> dict[str, float]:
    whole = figures.model_dump(include={"best_return", "worst_quality", "spread", "closest_pair", "scatter"})
    return {"lead_return": figures.characters[0].mean_return} | whole


@contextmanager
def evaluating(cast: Cast, config: Config | None = None) -> Iterator[Evaluator]:
    """Plays the cast's export, in its own game or in that of `config`."""
    config = config or cast.config
    with closing(open_world(config)) as world:
        evaluator = Evaluator(world, cast.policy, config)
        evaluator.export(UNSEEN_SEEDS[0])
        yield evaluator


def _watch(command: list[str]) -> dict[str, float]:
    """Run a command, and read the memory of its whole process tree every second."""
    began = time.perf_counter()
    cpu_before = _children_cpu_seconds()
    peak = 0
    trainer = psutil.Popen(command, stdout=sys.stderr)
    while trainer.poll() is None:
        with suppress(psutil.Error):  # a process may end while it is being read
            peak = max(peak, sum(p.memory_info().rss for p in [trainer, *trainer.children(recursive=True)]))
        with suppress(psutil.TimeoutExpired):
            trainer.wait(1)
    if trainer.returncode:
        raise subprocess.CalledProcessError(trainer.returncode, command)
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "cpu_seconds": _children_cpu_seconds() - cpu_before, "megabytes": peak / 10**6}


def _children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
