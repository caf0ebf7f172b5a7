"""simple_spread as Stable-Baselines3 takes it. Runs in the peers' own environment."""

import numpy as np
from mpe2 import simple_spread_v4
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv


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
