"""A scripted driver for the racer: the bar that a trained lead has to clear."""

import numpy as np

from duplex_sdk.games import racer, track

# In metres.
VERGE = 1.5  # kept from the edge of the road
BLOCKING = 20  # how far ahead a car counts as in the way
BERTH = 0.5  # left beside a car that is passed


def drive(
    observations: np.ndarray,
    cornering: float = 1.25,
    braking: float = 5.5,
    apex: float = 220.0,
    aim: float = 27.0,
    gain: float = 1.4,
    swerve: float = 1.05,
) -> np.ndarray:
    """Brakes for bends, cuts to their inside and steers round traffic, seeing only what a policy sees."""
    forward, sideways, offset, sine, cosine = observations[:, :5].T
    bends, cars = np.split(observations[:, 5:], [len(racer.LOOK_AHEAD)], 1)
    ahead, beside, _ = np.split(cars, 3, 1)

    corner_speeds = cornering * racer.GRIP / np.maximum(np.abs(bends), 1e-4)
    wanted_speed = np.sqrt(corner_speeds + 2 * braking * racer.LOOK_AHEAD).min(1)

    lane = np.clip(apex * bends[:, :3].mean(1), VERGE - track.HALF_WIDTH, track.HALF_WIDTH - VERGE)
    blocker = offset + beside[:, 0]
    blocked = (ahead[:, 0] > 0) & (ahead[:, 0] < BLOCKING) & (np.abs(blocker - lane) < racer.CAR_WIDTH)
    passing_lane = blocker - np.sign(blocker) * (racer.CAR_WIDTH + BERTH)
    lane += np.where(blocked, swerve, 0) * (passing_lane - lane)

    course = np.arctan2(sine, cosine) + np.arctan2(sideways, forward + 1)
    turn_rate = forward * bends[:, :2].mean(1) + gain * (np.arctan2(lane - offset, aim) - course)
    return np.clip(np.column_stack([turn_rate / racer.TURN_RATE, wanted_speed - forward]), -1, 1)
