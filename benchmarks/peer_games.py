"""The suite's games as Stable-Baselines3 takes them. Runs in the peers' own environment."""

import runpy
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from suite import GAMES


class FlatArena(DummyVecEnv):
    """The vectorised arena with one flat action: the stick, then a number for each button, pressed when positive.

    The game ignores a masked press, and the observation ends with the mask, so the peer knows all that a cast knows.
    """

    def __init__(self, matches: int) -> None:
        self.game = gym.make_vec(f"duplex_sdk.games:{GAMES['Arena'].id}", matches)
        self.buttons = [name for name in self.game.single_action_space if name != "move"]
        width = self.flatten(*self.game.reset(seed=0)).shape[1]
        actions = gym.spaces.Box(-1, 1, (2 + len(self.buttons),))
        VecEnv.__init__(self, matches, gym.spaces.Box(-np.inf, np.inf, (width,)), actions)

    def get_attr(self, name: str, indices: object = None) -> list:
        return [None] * self.num_envs

    def flatten(self, observations: dict[str, np.ndarray], info: dict[str, Any]) -> np.ndarray:
        parts = [*observations.values(), info["action_mask"][:, 1::2]]
        return np.hstack([part.reshape(len(part), -1) for part in parts])

    def reset(self) -> np.ndarray:
        self.random = np.random.default_rng(self._seeds[0])
        return self.flatten(*self.game.reset(seed=self._seeds[0]))

    def step_wait(self) -> tuple:
        presses = dict(zip(self.buttons, self.actions[:, 2:].T > 0, strict=True))
        observations, rewards, dead, timed_out, info = self.game.step({"move": self.actions[:, :2], **presses})
        seen = self.flatten(observations, info)
        over = dead | timed_out
        infos: list[dict] = [{} for _ in over]
        for match in np.flatnonzero(over):
            infos[match] = {"terminal_observation": seen[match], "TimeLimit.truncated": timed_out[match]}
        if over.any():
            seed = int(self.random.integers(2**31))
            seen = self.flatten(*self.game.reset(seed=seed, options={"reset_mask": over}))
        return seen, rewards, over, infos


def flat_game(source: str) -> gym.Env:
    file, _, function = source.rpartition(":")
    game = runpy.run_path(file)[function]() if file.endswith(".py") else gym.make(source)
    if isinstance(game.observation_space, gym.spaces.Box):
        return game
    return gym.wrappers.DtypeObservation(gym.wrappers.FlattenObservation(game), np.float32)


def open_matches(source: str, matches: int) -> VecEnv:
    if source == GAMES["Arena"].id:
        return FlatArena(matches)
    if source == GAMES["simple_spread"].id:
        from peer_spread import Spread  # imported here so that the other games are not charged for mpe2

        return Spread(matches)
    return DummyVecEnv([partial(flat_game, source)] * matches)
