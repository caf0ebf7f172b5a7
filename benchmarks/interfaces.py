"""Times each command and the runtime on a small cast and on one ten times as large.

python benchmarks/interfaces.py
"""

import json
import subprocess
import sys
import time
import timeit
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np

from duplex_sdk.runtime import Model

SIZES = {"small": (3, 20), "large": (30, 200)}  # characters, and numbers observed
COMMANDS = {
    "help": "--help",
    "check": "check cast.yaml",
    "train": "train cast.yaml --out run",
    "evaluate": "evaluate run",
    "test": "test run expect.yaml",
    "report": "report run",
    "export": "export run --out cast.onnx",
    "export for ML-Agents": "export run --target mlagents --out agent.onnx",
}


class Drift(gym.Env):
    """Pays for keeping the first two of many wandering numbers near zero."""

    action_space = gym.spaces.Box(-1, 1, (2,))

    def __init__(self, size: int) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.steps, self.state = 0, self.np_random.normal(size=self.observation_space.shape)
        return self.state, {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.steps, self.state = self.steps + 1, 0.9 * self.state + self.np_random.normal(0, 0.1, len(self.state))
        self.state[:2] += 0.3 * action
        return self.state, -float(np.abs(self.state[:2]).sum()), False, self.steps == 50, {}


def command(folder: Path, *words: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "duplex_sdk", *words], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def runtime_overhead(model: Model, npcs: int) -> dict[str, float]:
    """The runtime, with a name for each NPC, against onnxruntime on inputs that are ready."""
    names = [model.characters[i % len(model.characters)] for i in range(npcs)]
    seen = np.random.default_rng(0).normal(size=(npcs, *model.manifest["inputs"][0]["shape"])).astype(np.float32)
    feed = {"observation": seen, "personality": np.array([model.personality(name) for name in names])}
    calls = partial(model.act, seen, names), partial(model.session.run, ["action"], feed)
    ours, bare = np.median([[timeit.timeit(call, number=5) / 5 for call in calls] for _ in range(60)], 0)
    return {f"act {npcs}: ms": 1000 * ours, f"act {npcs}: times bare": ours / bare}


def measure(folder: Path, characters: int, size: int) -> dict[str, float]:
    env = {"id": f"{__file__}:Drift", "kwargs": {"size": size}}
    config = {"env": env, "cast": {"size": characters}, "budget": {"steps": 20_000}}
    (folder / "cast.yaml").write_text(json.dumps(config))
    (folder / "expect.yaml").write_text("expect: [{mean: length, at_least: 1}]")
    figures = {f"{name}: s": command(folder, *line.split()) for name, line in COMMANDS.items()}
    file = folder / "cast.onnx"
    model = Model.load(file)
    figures["model: kB"] = file.stat().st_size / 1000
    figures["load: ms"] = 1000 * timeit.timeit(lambda: Model.load(file), number=1)
    return figures | runtime_overhead(model, 1) | runtime_overhead(model, 1000)


def main() -> None:
    from records import record  # here, because each timed command imports this file for its game

    for name, sizes in SIZES.items():
        with TemporaryDirectory() as folder:
            record("interfaces", name, measure(Path(folder), *sizes))


if __name__ == "__main__":
    main()
