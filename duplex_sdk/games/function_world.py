"""A game of one step with three right answers, vectorised in numpy. docs/games.md gives the rules."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from duplex_sdk.games.vectorised import Solo, restarting

OBSERVATIONS = spaces.Box(0, 1, (1,), np.float32)
ACTIONS = spaces.Box(-2, 2, (1,), np.float32)


def functions(x: np.ndarray) -> np.ndarray:
    """[point, function]"""
    return np.column_stack([x**2 + 0.5, -x, x - 0.75])


class FunctionWorld(VectorEnv):
    """Many separate questions: given x, name a y on any of the functions."""

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}

    def __init__(self, num_envs: int = 1) -> None:
        self.num_envs = num_envs
        self.x = np.zeros((num_envs, 1), np.float32)
        self.single_action_space = ACTIONS
        self.single_observation_space = OBSERVATIONS
        self.action_space = batch_space(ACTIONS, num_envs)
        self.observation_space = batch_space(OBSERVATIONS, num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        for match, random in restarting(self.num_envs, seed, options):
            self.x[match] = random.random()
        return self.x.copy(), {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        y = np.asarray(actions, float)
        distances = np.abs(functions(self.x) - y)
        over = np.ones(self.num_envs, bool)
        info = {"function": distances.argmin(1), "distance": distances.min(1), "y": y[:, 0]}
        return self.x.copy(), -(info["distance"] ** 2), over, ~over, info


def solo_function_world() -> Solo:
    return Solo(FunctionWorld())
