"""Train three guards in a game of your own, export them, and play the export: python samples/own_game.py"""

from typing import Any

import gymnasium as gym
import numpy as np

import duplex_sdk
from duplex_sdk.runtime import Model


class Escort(gym.Env):
    """A guard earns its pay anywhere about two metres from a wandering merchant."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))  # where the guard is, seen from the merchant
    action_space = gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.uniform(-1, 1, 2), 0
        return self.place.astype(np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.place += action + self.np_random.normal(0, 0.1, 2)
        self.steps += 1
        reward = np.exp(-((np.linalg.norm(self.place) - 2) ** 2))
        return self.place.astype(np.float32), reward, False, self.steps == 20, {"ahead": self.place[0]}


def to_the_left(observation: np.ndarray, action: np.ndarray, info: dict[str, Any]) -> float:
    return observation[1]


cast = duplex_sdk.train(
    Escort,
    traits={"ahead": {"info": "ahead"}, "left": to_the_left},
    cast={"size": 3},
    budget={"steps": 20_000},
)
cast.export("guards.onnx")

model = Model.load("guards.onnx")  # from here on, only numpy and onnxruntime are needed
print("From the same spot, the guards head off by", model.act(np.zeros((3, 2)), model.characters), sep="\n")
