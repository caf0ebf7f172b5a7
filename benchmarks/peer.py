"""How fast SBX's or Stable-Baselines3's SAC updates on Walker2d-v5. Runs in the peers' own environment."""

import argparse
import importlib
import time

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
    parser.add_argument("library", choices=SETTINGS)
    parser.add_argument("seconds", type=float)
    arguments = parser.parse_args()
    updates_per_second(arguments.library, arguments.seconds)
