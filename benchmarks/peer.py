"""Tuned SAC on Walker2d-v5 from SBX or Stable-Baselines3. Runs in the peers' own environment."""

import argparse
import importlib
import time

import numpy as np
from peer_candidates import SAC, quick_sac
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize

COPIES = quick_sac().copies
UPDATES_PER_ROUND = SAC["gradient_steps"]
SETTINGS = {"sbx": quick_sac().settings, "stable_baselines3": SAC | {"policy_kwargs": {"net_arch": [128, 128]}}}


def make(library: str, seed: int) -> BaseAlgorithm:
    env = VecNormalize(make_vec_env("Walker2d-v5", COPIES, seed=seed), norm_reward=False)
    return importlib.import_module(library).SAC("MlpPolicy", env, seed=seed, **SETTINGS[library])


def race(seed: int, goal: float) -> None:
    """Train until the latest episodes, one for each copy, average `goal`, and print the steps taken."""
    model = make("sbx", seed)

    def not_there_yet(*_: dict) -> bool:
        latest = [episode["r"] for episode in model.ep_info_buffer][-COPIES:]
        return len(latest) < COPIES or np.mean(latest) < goal

    model.learn(10**7, not_there_yet)
    print(model.num_timesteps)


def updates_per_second(library: str, seconds: float) -> None:
    model = make(library, 0)
    model.learn(SAC["learning_starts"] + 10 * COPIES)
    model.set_logger(configure(None, []))
    began, updates = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        model.train(gradient_steps=UPDATES_PER_ROUND, batch_size=256)
        updates += UPDATES_PER_ROUND
    print(updates / (time.perf_counter() - began))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=["race", "updates"])
    parser.add_argument("what", help="a seed for race, a library for updates")
    parser.add_argument("amount", type=float, help="the return to pass, or the seconds to measure")
    arguments = parser.parse_args()
    if arguments.task == "race":
        race(int(arguments.what), arguments.amount)
    else:
        updates_per_second(arguments.what, arguments.amount)
