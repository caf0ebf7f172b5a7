"""A tiny game that can draw itself, or fail to."""

import os

import gymnasium as gym
import numpy as np
from games import TwoRoutes

SCRIPT = "</script><script>window.ran=1</script>$x$速"


class Painted(TwoRoutes):
    """Its picture is redder with each step. The wind is added to every reward."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, render_mode=None, fault=None):
        super().__init__()
        self.render_mode, self.fault = render_mode, fault

    def reset(self, *, seed=None, options=None):
        self.shift = (options or {}).get("wind", 0)
        return super().reset(seed=seed)

    def earn(self, action):
        if self.fault == "step" and self.steps == 3:
            raise RuntimeError("the bridge is out")
        return super().earn(action)

    def render(self):
        if self.fault == "raise" and self.steps == 2:
            raise RuntimeError("no paint\nleft")
        if self.fault == "Ctrl-C" and self.steps == 2:
            raise KeyboardInterrupt
        if self.fault == "crash" or (self.fault == "crash later" and self.steps == 2):
            os._exit(134)
        if self.render_mode == "rgb_array" and self.fault != "blank":
            return np.full((20, 30, 3), (30 * self.steps, 0, 0), np.uint8)
        return None


def painted_vector(render_mode=None):
    return gym.vector.SyncVectorEnv([lambda: Painted(render_mode)] * 2)
