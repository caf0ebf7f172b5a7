import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from duplex_sdk.games import racer, track
from duplex_sdk.games.driver import drive


def race(driver):
    game = racer.Racer(8)
    observations, _ = game.reset(seed=0)
    steps = []
    for _ in range(racer.STEPS):
        observations, reward, _, truncated, info = game.step(driver(observations))
        steps.append(info | {"reward": reward})
    assert truncated.all()
    return {name: np.mean([step[name] for step in steps]) for name in steps[0]}


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_racer_follows_gymnasiums_api():
    check_env(gym.make("duplex/Racer-v0").unwrapped, skip_render_check=True)


def test_no_bend_is_tighter_than_the_track_is_wide():
    assert np.abs(track.CURVATURE).max() * (track.HALF_WIDTH + racer.GRASS) < 0.7
    assert track.CURVATURE.mean() * track.LAP == pytest.approx(2 * np.pi, rel=1e-3)


def test_the_scripted_driver_laps_and_needs_its_brakes():
    careful, flat_out = race(drive), race(lambda seen: drive(seen, cornering=100))
    assert careful["reward"] * racer.STEPS > track.LAP
    assert flat_out["reward"] < 0.9 * careful["reward"]
    assert flat_out["slip"] > careful["slip"]
    assert 0 < careful["contact"] < race(lambda seen: drive(seen, swerve=0))["contact"]
