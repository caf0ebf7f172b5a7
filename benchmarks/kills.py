"""Kills a trainer at random moments, resuming each time, and compares its model with an unbroken run's.

python benchmarks/kills.py [KILLS]
"""

import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import train_command
from records import record
from safetensors.numpy import load_file

CONFIG = "samples/racer.yaml"
SETTINGS = ("budget.steps=40000", "algorithm.width=32", "algorithm.steps_per_update=16", "cast.calibrate=false")


def train_with_kills(run: Path, most_kills: int, longest: float) -> int:
    """Bring one run to its end, and return how often it was killed."""
    command = [*train_command(run, CONFIG, *SETTINGS), "--resume"]
    for kills in range(most_kills):
        try:
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=random.uniform(0.3, 1.5) * longest)
        except subprocess.TimeoutExpired:  # which kills it
            continue
        return kills
    subprocess.run(command, check=True, capture_output=True)
    return most_kills


def main(kills: int = 30) -> None:
    with TemporaryDirectory() as folder:
        whole = Path(folder, "whole")
        began = time.perf_counter()
        subprocess.run(train_command(whole, CONFIG, *SETTINGS), check=True, capture_output=True)
        longest = (time.perf_counter() - began) / 3
        expected = load_file(whole / "cast.safetensors")
        figures = {"kills": 0, "runs": 0, "same_model": 0}
        while figures["kills"] < kills:
            run = Path(folder, f"broken-{figures['runs']}")
            figures["kills"] += train_with_kills(run, kills - figures["kills"], longest)
            figures["runs"] += 1
            if all((array == expected[name]).all() for name, array in load_file(run / "cast.safetensors").items()):
                figures["same_model"] += 1
    record("kills", "racer", figures)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
