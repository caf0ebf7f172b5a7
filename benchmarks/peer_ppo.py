"""Tuned PPO from Stable-Baselines3 on the games of outside.py. Runs in the peers' own environment.

Prints the training seconds and the return at each check, as JSON. Checks are off the clock.
"""

import json
import sys
import time
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from mpe2 import simple_spread_v4
from peer_candidates import CARTPOLE, SB3, SPREAD, quick_ppo
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize
from suite import UNSEEN_SEEDS

# Game: copies, steps between checks, settings. The first two are RL Baselines3 Zoo's for these games.
TUNED: dict[str, tuple[int, int, dict[str, Any]]] = {
    "CartPole-v1": (8, 2048, CARTPOLE),
    "LunarLander-v3": (
        16,
        32_768,
        {"n_steps": 1024, "gae_lambda": 0.98, "gamma": 0.999, "n_epochs": 4, "ent_coef": 0.01},
    ),
    "simple_spread": (16, 24_000, quick_ppo(SB3, **SPREAD).settings),
}


class Spread(DummyVecEnv):
    """Each agent of each match as one environment, so that they share one policy."""

    def __init__(self, matches: int) -> None:
        self.games = [simple_spread_v4.parallel_env() for _ in range(matches)]
        game = self.games[0]
        self.agents = game.possible_agents
        VecEnv.__init__(
            self, matches * len(self.agents), game.observation_space("agent_0"), game.action_space("agent_0")
        )

    def get_attr(self, name: str, indices: object = None) -> list:
        return [None] * self.num_envs

    def reset(self) -> np.ndarray:
        seeds = self._seeds[:: len(self.agents)]
        return np.concatenate(
            [list(game.reset(seed=seed)[0].values()) for game, seed in zip(self.games, seeds, strict=True)]
        )

    def step_wait(self) -> tuple:
        seen, rewards, dones, infos = [], [], [], []
        for game, actions in zip(self.games, self.actions.reshape(len(self.games), -1), strict=True):
            observations, earned, *_ = game.step(dict(zip(self.agents, actions, strict=True)))
            over = not game.agents
            infos += [
                {"terminal_observation": last, "TimeLimit.truncated": True} if over else {}
                for last in observations.values()
            ]
            seen += (game.reset()[0] if over else observations).values()
            rewards += earned.values()
            dones += [over] * len(self.agents)
        return np.array(seen), np.array(rewards), np.array(dones), infos


def mean_return(model: PPO, name: str) -> float:
    """The deterministic policy's mean return on the seeds that measure the cast."""
    env = Spread(1) if name == "simple_spread" else DummyVecEnv([lambda: gym.make(name)])
    scales, total = model.get_vec_normalize_env(), 0.0
    for seed in UNSEEN_SEEDS:
        env.seed(seed)
        seen, done = env.reset(), [False]
        while not done[0]:
            seen, reward, done, _ = env.step(
                model.predict(scales.normalize_obs(seen) if scales else seen, deterministic=True)[0]
            )
            total += float(reward.mean())
    return total / len(UNSEEN_SEEDS)


def train(name: str, seed: int, goal: float, most_seconds: float) -> None:
    torch.set_num_threads(1)
    copies, steps, settings = TUNED[name]
    env = (
        VecNormalize(Spread(copies), gamma=settings["gamma"]) if name == "simple_spread" else make_vec_env(name, copies)
    )
    model, seconds, curve = PPO("MlpPolicy", env, seed=seed, device="cpu", **settings), 0.0, []
    while not curve or (seconds < most_seconds and curve[-1][1] < goal):
        began = time.perf_counter()
        model.learn(steps, reset_num_timesteps=False)
        seconds += time.perf_counter() - began
        curve.append((seconds, mean_return(model, name)))
    print(json.dumps(curve))


if __name__ == "__main__":
    train(sys.argv[1], int(sys.argv[2]), *map(float, sys.argv[3:]))
