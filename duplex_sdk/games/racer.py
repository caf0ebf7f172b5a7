"""A top-down racer with traffic, vectorised in numpy. docs/games.md gives the rules."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from duplex_sdk.games import track
from duplex_sdk.games.vectorised import Solo, restarting

# Metres, seconds and radians throughout.
TICK = 0.1
STEPS = 250
ENGINE = 9.0
BRAKES = 14.0
TOP_SPEED = 40.0
GRIP = 15.0
TURN_RADIUS = 7.0
TURN_RATE = 1.8
GRIP_LOST_BRAKING = 0.4  # at full pedal
SLIP_CANCELLED = 0.7  # the share of sideways speed that tyres with grip take away in a step
START_SPEED = 12
START_OFFSET = 3  # the most, to either side
GRASS = 2.0
GRASS_DRAG = 1.2
CAR_LENGTH = 4.5
CAR_WIDTH = 2.2
TRAFFIC = 12
TRAFFIC_SPEEDS = (9.0, 13.0)
TRAFFIC_OFFSET = 5.5  # of its outermost lanes
CONTACT_DRAG = 0.25
SHOVE = 2.5
LOOK_AHEAD = np.array([0.0, 8, 16, 26, 38, 52])
CARS_SEEN = 3
SIGHT = 50.0

ACTIONS = gym.spaces.Box(-1, 1, (2,), np.float32)
OBSERVATIONS = gym.spaces.Box(-np.inf, np.inf, (5 + len(LOOK_AHEAD) + 3 * CARS_SEEN,), np.float32)


class Racer(VectorEnv):
    """Many separate races. Actions are steering (positive is left) and pedal (negative brakes)."""

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}

    def __init__(self, num_envs: int = 1) -> None:
        self.num_envs = num_envs
        self.single_action_space = ACTIONS
        self.single_observation_space = OBSERVATIONS
        self.action_space = batch_space(ACTIONS, num_envs)
        self.observation_space = batch_space(OBSERVATIONS, num_envs)
        self.along = np.zeros(num_envs)
        self.offset = np.zeros(num_envs)
        self.heading = np.zeros(num_envs)
        self.steps = np.zeros(num_envs)
        self.velocity = np.zeros(num_envs, complex)  # forward + i x leftward, as the car sees it
        self.traffic_along = np.zeros((num_envs, TRAFFIC))
        self.traffic_offset = np.zeros((num_envs, TRAFFIC))
        self.traffic_lane = np.zeros((num_envs, TRAFFIC))
        self.traffic_speed = np.zeros((num_envs, TRAFFIC))

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        for race, random in restarting(self.num_envs, seed, options):
            self.along[race] = random.uniform(0, track.LAP)
            self.offset[race] = random.uniform(-START_OFFSET, START_OFFSET)
            self.velocity[race] = START_SPEED
            self.heading[race] = 0
            self.steps[race] = 0
            slots = np.arange(TRAFFIC) + random.uniform(0.3, 0.7, TRAFFIC)
            self.traffic_along[race] = self.along[race] + slots * track.LAP / TRAFFIC
            self.traffic_lane[race] = random.uniform(-TRAFFIC_OFFSET, TRAFFIC_OFFSET, TRAFFIC)
            self.traffic_offset[race] = self.traffic_lane[race]
            self.traffic_speed[race] = random.uniform(*TRAFFIC_SPEEDS, TRAFFIC)
        return self._observe(), {}

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        steering, pedal = np.clip(actions, -1, 1).astype(float).T
        braking = np.maximum(-pedal, 0)
        progress = self._drive(steering, np.maximum(pedal, 0), braking)
        contact = self._move_traffic()
        self.steps += 1
        info = {
            "line": self.offset.copy(),
            "braking": braking,
            "slip": np.degrees(np.abs(np.angle(self.velocity + 1))),  # the 1 keeps a standing car at zero
            "contact": contact.astype(float),
            "speed": np.abs(self.velocity),
        }
        return self._observe(), progress, np.zeros(self.num_envs, bool), self.steps >= STEPS, info

    def _drive(self, steering: np.ndarray, throttle: np.ndarray, braking: np.ndarray) -> np.ndarray:
        turn = TICK * steering * np.minimum(np.abs(self.velocity) / TURN_RADIUS, TURN_RATE)
        velocity = self.velocity * np.exp(-1j * turn)
        forward = velocity.real + TICK * ENGINE * throttle * (1 - velocity.real / TOP_SPEED)
        forward -= np.clip(forward, -TICK * BRAKES * braking, TICK * BRAKES * braking)
        # Tyres cancel only so much sideways speed, and less while braking. The rest is a drift.
        hold = TICK * GRIP * (1 - GRIP_LOST_BRAKING * braking)
        sideways = velocity.imag - np.clip(SLIP_CANCELLED * velocity.imag, -hold, hold)
        self.velocity = forward + 1j * sideways
        on_grass = np.abs(self.offset) > track.HALF_WIDTH
        self.velocity[on_grass] *= 1 - TICK * GRASS_DRAG

        self.heading += turn
        moved = TICK * self.velocity * np.exp(1j * self.heading)
        bend = track.curvature(self.along)
        progress = moved.real / (1 - bend * self.offset)
        self.along += progress
        self.heading -= bend * progress
        barrier = track.HALF_WIDTH + GRASS
        self.offset = np.clip(self.offset + moved.imag, -barrier, barrier)
        return progress

    def _move_traffic(self) -> np.ndarray:
        """A car that is hit gives way, and later returns to its lane."""
        self.traffic_along += TICK * self.traffic_speed
        ahead, beside = self._traffic_gaps()
        touching = (np.abs(ahead) < CAR_LENGTH) & (np.abs(beside) < CAR_WIDTH)
        self.traffic_offset += TICK * np.where(
            touching, SHOVE * np.sign(beside), self.traffic_lane - self.traffic_offset
        )
        contact = touching.any(1)
        self.velocity[contact] *= 1 - TICK * CONTACT_DRAG
        return contact

    def _traffic_gaps(self) -> tuple[np.ndarray, np.ndarray]:
        behind = 2 * CAR_LENGTH  # a car stays in sight this far behind
        ahead = (self.traffic_along - self.along[:, None] + behind) % track.LAP - behind
        return ahead, self.traffic_offset - self.offset[:, None]

    def _observe(self) -> np.ndarray:
        ahead, beside = self._traffic_gaps()
        nearest = np.arange(self.num_envs)[:, None], ahead.argsort(1)[:, :CARS_SEEN]
        seen = ahead[nearest] < SIGHT
        own = self.velocity.real, self.velocity.imag, self.offset, np.sin(self.heading), np.cos(self.heading)
        road = track.curvature(self.along[:, None] + LOOK_AHEAD)
        cars = [
            np.minimum(ahead[nearest], SIGHT),
            np.where(seen, beside[nearest], 0),
            np.where(seen, self.traffic_speed[nearest], 0),
        ]
        return np.column_stack([*own, road, *cars]).astype(np.float32)


def solo_racer() -> Solo:
    return Solo(Racer(1))
