"""Tiny games whose right answers are known."""

import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def box(low, high, size=1, dtype=np.float32):
    return spaces.Box(low, high, (size,), dtype)


class Game(gym.Env):
    """Counts its steps and ends after `length`. Subclasses say what is seen and what an action earns."""

    observation_space, action_space = box(-np.inf, np.inf), box(-1, 1)

    def __init__(self, length=5, ending="truncated"):
        self.length, self.ending = length, ending

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), self.report()

    def step(self, action):
        assert self.action_space.contains(action), action
        self.steps += 1
        reward, over = self.earn(action), self.steps >= self.length
        ending = over and self.ending == "terminated", over and self.ending == "truncated"
        return self.observe(), reward, *ending, self.report()

    def observe(self):
        return np.array([self.steps], np.float32)

    def earn(self, action):
        return 1.0

    def report(self):
        return {}


class TwoRoutes(Game):
    """Walk to the lane at +1, which pays 1 a step, or to the one at -1, which pays `worse`. Between them is nothing."""

    observation_space = box(-np.inf, np.inf, 2)

    def __init__(self, worse=0.9, shift=0.0, ending="truncated"):
        super().__init__(8, ending)
        self.worse, self.shift = worse, shift

    def reset(self, **options):
        self.x = 0.0
        return super().reset(**options)

    def earn(self, action):
        self.x = float(np.clip(self.x + action[0], -1, 1))
        return self.shift + self.x**4 * (1 if self.x > 0 else self.worse)

    def observe(self):
        return np.array([self.x, self.steps], np.float32)


class Odd(Game):
    """Observations near 1000 in one reused array, one of them constant; lopsided actions, one of them fixed."""

    observation_space = box(-np.inf, np.inf, 3, np.float64)
    action_space = spaces.Box(np.array([0, -3, 0.1, -0.1]), np.array([10, -1, 0.1, 0.1]), dtype=np.float64)

    def __init__(self):
        super().__init__()
        self.seen = np.full(3, 1000.0)

    def observe(self):
        self.seen[:2] = 1000 + self.steps, 1000 + self.np_random.normal()
        return self.seen

    def earn(self, action):
        assert action.dtype == np.float64
        return action[3] - abs(action[0] - 7) / 10


class Gamepad(Game):
    """Pays for copying a cue with the stick and another with a button. The best-paid button is often forbidden."""

    observation_space = spaces.Dict([("side", box(-1, 1)), ("lamp", spaces.Discrete(3, start=1))])
    action_space = spaces.Dict([("move", box(-2, 2)), ("jump", spaces.Discrete(4, start=1))])

    def observe(self):
        self.side, self.lamp = self.np_random.uniform(-1, 1), int(self.np_random.integers(1, 4))
        self.forbidden = self.np_random.random() < 0.7
        return {"side": np.array([self.side], np.float32), "lamp": self.lamp}

    def report(self):
        return {"action_mask": np.array([1, 1, 1, not self.forbidden], np.int8)}

    def earn(self, action):
        assert not (self.forbidden and action["jump"] == 4)
        return (action["jump"] == self.lamp) + 2.0 * (action["jump"] == 4) - abs(action["move"][0] - self.side)


class Poisoned(Game):
    """Goes wrong in one way at step 7 of each episode whose seed is at least `from_seed`."""

    def __init__(self, fault, from_seed=0):
        super().__init__(10)
        self.fault, self.from_seed = fault, from_seed

    def strikes(self, fault):
        return self.fault == fault and self.steps == 7 and self.np_random_seed >= self.from_seed

    def observe(self):
        return np.array([np.nan if self.strikes("observation") else 0], np.float32)

    def earn(self, action):
        if self.strikes("raise"):
            raise RuntimeError("the bridge is out")
        if self.strikes("exit"):
            os._exit(3)
        return np.nan if self.strikes("reward") else 1.0

    def report(self):
        return {"mood": np.inf if self.strikes("trait") else 0.0}


class Slow(Game):
    def earn(self, action):
        time.sleep(0.005)
        return 1.0


class CrashesOnce(Game):
    """Makes the file `fuse` at its first step, and crashes."""

    def __init__(self, fuse):
        super().__init__()
        self.fuse = Path(fuse)

    def earn(self, action):
        if not self.fuse.exists():
            self.fuse.touch()
            os._exit(9)
        return 1.0


def with_spaces(observation_space, action_space):
    """A game that only has these spaces, and shows random observations."""
    game = Game()
    game.observation_space, game.action_space = observation_space, action_space
    game.observe = observation_space.sample
    return game
