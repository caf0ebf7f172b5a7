"""What the built-in games share: many matches in one set of arrays, each with a seed of its own."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import iterate


def restarting(matches: int, seed: Any, options: dict[str, Any] | None) -> Iterator[tuple[int, np.random.Generator]]:
    """The matches that a vector reset restarts, each with its random numbers.

    Takes one seed or one for each match; `options["reset_mask"]` restarts only some.
    """
    chosen = (options or {}).get("reset_mask", np.ones(matches))
    for match in np.flatnonzero(chosen).tolist():
        if isinstance(seed, int):
            yield match, np.random.default_rng(seed + match)
        else:
            yield match, np.random.default_rng(None if seed is None else seed[match])


def settings_of(match: int, matches: int, usual: dict[str, Any], options: dict[str, Any] | None) -> dict[str, Any]:
    """One match's value of each setting. An option replaces the usual value, with one for all matches or for each."""
    given = usual | (options or {})
    return {name: np.broadcast_to(np.array(given[name], object), matches)[match] for name in usual}


class Solo(gym.Env):
    """One match of a vectorised game, as an ordinary Gymnasium environment."""

    def __init__(self, game: VectorEnv) -> None:
        self.game = game
        self.observation_space = game.single_observation_space
        self.action_space = game.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**31)) if seed is None else seed
        return self._only(*self.game.reset(seed=seed, options=options))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = {key: np.array([part]) for key, part in action.items()} if isinstance(action, dict) else [action]
        observations, rewards, terminated, truncated, infos = self.game.step(actions)
        observation, info = self._only(observations, infos)
        return observation, rewards.item(), terminated.item(), truncated.item(), info

    def _only(self, observations: Any, infos: dict[str, np.ndarray]) -> tuple[Any, dict[str, Any]]:
        info = {key: values.item() if values.ndim == 1 else values[0] for key, values in infos.items()}
        return next(iterate(self.game.observation_space, observations)), info
