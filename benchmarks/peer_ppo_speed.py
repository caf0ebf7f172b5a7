"""The steps a second of Stable-Baselines3's PPO, for adap_speed.py. Runs in the peers' own environment."""

import sys
import time

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env


def main(game: str, passes: int, steps: int, copies: int, rollout: int, batch: int, width: int) -> None:
    torch.set_num_threads(1)
    settings = {"n_steps": rollout // copies, "batch_size": batch, "policy_kwargs": {"net_arch": [width, width]}}
    model = PPO("MlpPolicy", make_vec_env(game, copies), n_epochs=passes, device="cpu", **settings)
    began = time.perf_counter()
    model.learn(steps)
    print(steps / (time.perf_counter() - began))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
