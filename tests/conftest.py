import subprocess
from functools import partial

import pytest
import torch
from wine import UNDER_WINE

import duplex_sdk
from duplex_sdk import config as configs
from duplex_sdk.algorithms.registry import algorithm_of, algorithm_settings

torch.set_num_threads(1)

parse_config = partial(configs.parse_config, algorithms=algorithm_settings())
load_config = partial(configs.load_config, algorithms=algorithm_settings())

# Small enough to learn a tiny game in seconds.
SMALL = ["algorithm.width=32", "algorithm.batch_size=64", "algorithm.warmup_steps=200", "algorithm.replay_size=20000"]
SMALL += ["algorithm.steps_per_update=4", "cast.calibrate=false"]
ADAP = ["algorithm={name: adap, width: 32, batch_size: 64, rollout_steps: 256, learning_rate: 3e-3}"]
ADAP += ["cast.calibrate=false"]
IN_PROCESS = {"workers": 0}  # starting workers takes longer than a tiny game's training; their own tests ask for them


def pytest_addoption(parser):
    parser.addoption(
        "--default-workers", action="store_true", help="leave env.workers at its default in tiny trainings"
    )


def pytest_configure(config):
    if config.getoption("--default-workers"):
        IN_PROCESS.clear()
    if UNDER_WINE:  # Ray ends its processes with Ctrl-Break, which Wine cannot send
        subprocess.Popen.send_signal = lambda process, _: process.kill()


def small_config(game, *overrides, **settings):
    return parse_config({"env": {"id": game}}, [*SMALL, *overrides], settings)


def new_policy(layout, config):
    return algorithm_of(config).policy(layout, config)


def train_small(game, out, *overrides, steps=400, **settings):
    overrides = [*SMALL, f"budget.steps={steps}", *overrides]
    return duplex_sdk.train({"env": {"id": game, **IN_PROCESS}}, out, overrides=overrides, **{"quiet": True} | settings)


def adap_config(game, *overrides):
    return parse_config({"env": {"id": game}}, [*ADAP, *overrides])


def train_adap(game, out, *overrides, steps=400, **settings):
    overrides = [*ADAP, f"budget.steps={steps}", *overrides]
    return duplex_sdk.train({"env": {"id": game, **IN_PROCESS}}, out, overrides=overrides, quiet=True, **settings)


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"
