"""Tuned SAC on Walker2d-v5 from SBX or Stable-Baselines3. Runs in the peers' own environment."""

import argparse
import importlib
import time

import numpy as np
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize

COPIES, UPDATES_PER_ROUND = 12, 4
TUNED = {"n_steps": 3, "learning_rate": 1e-3, "tau": 0.01, "ent_coef": "auto_0.1", "learning_starts": 5000}


def make(library: str, seed: int) -> object:
    env = VecNormalize(make_vec_env("Walker2d-v5", COPIES, seed=seed), norm_reward=False)
    network: dict = {"net_arch": [128, 128]}
    # Stable-Baselines3 has neither a policy delay nor layer normalisation.
    own = {"policy_delay": 2, "policy_kwargs": network | {"layer_norm": True}} if library == "sbx" else {}
    settings = TUNED | {"policy_kwargs": network} | own
    return importlib.import_module(library).SAC(
        "MlpPolicy", env, gradient_steps=UPDATES_PER_ROUND, seed=seed, **settings
    )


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
    model.learn(TUNED["learning_starts"] + 10 * COPIES)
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
