"""A top-down racer with traffic, vectorised in numpy. docs/games.md gives the rules."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from duplex_sdk.games import track
from duplex_sdk.games.vectorised import Solo, restarting

# Metres, seconds and radians throughout.
TICK, STEPS = 0.1, 250
ENGINE, BRAKES, TOP_SPEED = 9.0, 14.0, 40.0
GRIP, TURN_RADIUS, TURN_RATE = 15.0, 7.0, 1.8
GRASS, GRASS_DRAG = 2.0, 1.2
CAR_LENGTH, CAR_WIDTH = 4.5, 2.2
TRAFFIC, TRAFFIC_SPEEDS = 12, (9.0, 13.0)
CONTACT_DRAG, SHOVE = 0.25, 2.5
LOOK_AHEAD = np.array([0.0, 8, 16, 26, 38, 52])
CARS_SEEN, SIGHT = 3, 50.0

ACTIONS = gym.spaces.Box(-1, 1, (2,), np.float32)
OBSERVATIONS = gym.spaces.Box(-np.inf, np.inf, (5 + len(LOOK_AHEAD) + 3 * CARS_SEEN,), np.float32)


class Racer(VectorEnv):
    """Many separate races. Actions are steering (positive is left) and pedal (negative brakes)."""

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}

    def __init__(self, num_envs: int = 1) -> None:
        self.num_envs = num_envs
        self.single_action_space, self.single_observation_space = ACTIONS, OBSERVATIONS
        self.action_space, self.observation_space = (batch_space(space, num_envs) for space in (ACTIONS, OBSERVATIONS))
        self.along, self.offset, self.heading, self.steps = np.zeros((4, num_envs))
        self.velocity = np.zeros(num_envs, complex)  # forward + i x leftward, as the car sees it
        self.traffic_along, self.traffic_offset, self.traffic_lane, self.traffic_speed = np.zeros(
            (4, num_envs, TRAFFIC)
        )

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        for race, random in restarting(self.num_envs, seed, options):
            self.along[race], self.offset[race] = random.uniform(0, track.LAP), random.uniform(-3, 3)
            self.velocity[race], self.heading[race], self.steps[race] = 12, 0, 0
            slots = np.arange(TRAFFIC) + random.uniform(0.3, 0.7, TRAFFIC)
            self.traffic_along[race] = self.along[race] + slots * track.LAP / TRAFFIC
            self.traffic_lane[race] = self.traffic_offset[race] = random.uniform(-5.5, 5.5, TRAFFIC)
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
        hold = TICK * GRIP * (1 - 0.4 * braking)
        sideways = velocity.imag - np.clip(0.7 * velocity.imag, -hold, hold)
        self.velocity = (forward + 1j * sideways) * (1 - TICK * GRASS_DRAG * (np.abs(self.offset) > track.HALF_WIDTH))

        self.heading += turn
        moved, bend = TICK * self.velocity * np.exp(1j * self.heading), track.curvature(self.along)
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
        self.velocity *= 1 - TICK * CONTACT_DRAG * contact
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
        cars = np.minimum(ahead[nearest], SIGHT), beside[nearest] * seen, self.traffic_speed[nearest] * seen
        return np.column_stack([*own, road, *cars]).astype(np.float32)


def solo_racer() -> Solo:
    return Solo(Racer(1))
