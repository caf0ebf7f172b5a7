"""Seeing a game: sketches of the built-in ones, and any other's own `render()`."""

import base64
import inspect
import io
import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator
from PIL import Image

from duplex_sdk.config import Config, EnvConfig, parse_config, to_data
from duplex_sdk.envs.code.loading import blaming_the_game, find_function, is_gymnasium_id
from duplex_sdk.envs.python.making import make_env
from duplex_sdk.envs.python.probe import first_reset
from duplex_sdk.games.sketches import Sketched, sketched
from duplex_sdk.system.processes import python_for

USUAL_RATE = 20  # steps a second, for a game that does not say
REHEARSAL_SECONDS = 120
NO_RENDER = "the game's render() gives no picture. Have it return an RGB array when render_mode is 'rgb_array'."
CRASHES = "the game's render() crashes or hangs here. It may need a display or OpenGL; try on a desktop."


class Camera:
    """Makes the game that it looks at. Once it has no more pictures to give, `trouble` says why.

    `safe` is whether the game's graphics leave the process alive, if an earlier camera has found that out.
    """

    def __init__(self, config: Config, pixels: int, safe: bool | None = None) -> None:
        self.pixels = pixels  # along a picture's longer side, at most
        with blaming_the_game():
            self.env = sketched(make_env(config.env))
        self.scenery = self.env.scenery if isinstance(self.env, Sketched) else None
        self.safe = bool(self.scenery or _survives_rehearsal(config)) if safe is None else safe
        self.trouble = None if self.safe else CRASHES
        if not (self.scenery or self.trouble):
            try:
                rendering = _rendering_env(config.env)
            except Exception as error:  # some games open their window as they are made
                self.trouble = _explain(error)
            else:
                if rendering is not self.env:
                    self.env.close()
                self.env = rendering
        self.rate = getattr(self.env, "metadata", {}).get("render_fps") or USUAL_RATE

    def look(self) -> dict[str, Any]:
        """The game as it stands, in the form that web/screen.js draws."""
        if isinstance(self.env, Sketched):
            return self.env.drawing._asdict()
        if not self.trouble:
            try:
                return {"picture": _as_data_url(self.env.render(), self.pixels)}
            except Exception as error:
                self.trouble = _explain(error)
        return {}


def _rendering_env(config: EnvConfig) -> Any:
    """The game, asked for pictures: by its argument if it has one, and otherwise by its attribute."""
    if _takes_render_mode(config):
        return make_env(config.model_copy(update={"kwargs": config.kwargs | {"render_mode": "rgb_array"}}))
    env = make_env(config)
    with suppress(AttributeError):  # it may be read-only
        env.unwrapped.render_mode = "rgb_array"
    return env


def _takes_render_mode(config: EnvConfig) -> bool:
    maker: Any = config.id
    if is_gymnasium_id(maker):
        spec = gym.registry.get(maker.rpartition(":")[2])
        maker = spec and (load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point)
    elif isinstance(maker, str):
        maker = find_function(maker)
    return "render_mode" in config.kwargs or (callable(maker) and "render_mode" in inspect.signature(maker).parameters)


def _as_data_url(picture: Any, pixels: int) -> str:
    if isinstance(picture, tuple | list) and picture:  # a VectorEnv gives one for each copy
        picture = picture[0]
    if np.ndim(picture) not in (2, 3):
        raise NotImplementedError
    image = Image.fromarray(np.asarray(picture, np.uint8)).convert("RGB")
    file = io.BytesIO()
    image.thumbnail((pixels, pixels), Image.Resampling.HAMMING, reducing_gap=1)
    image.save(file, "WEBP", quality=70, method=0)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


def _explain(error: Exception) -> str:
    if isinstance(error, NotImplementedError):
        return NO_RENDER
    reason = " ".join(str(error).split())
    return f"the game's render() failed ({type(error).__name__}: {reason:.160}). It may need a display or a package."


def _survives_rehearsal(config: Config) -> bool:
    """Graphics libraries that find no display may end the whole process, so another one tries first."""
    order = json.dumps(to_data(config)).encode()
    try:
        done = subprocess.run(**python_for(__name__), input=order, capture_output=True, timeout=REHEARSAL_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0


def _rehearse() -> None:
    with suppress(Exception):  # whatever can be caught here can be caught, and explained, by the caller
        config = parse_config(json.load(sys.stdin))
        env = _rendering_env(config.env)
        first_reset(config, env)
        env.render()
    os._exit(0)  # how the graphics shut down does not matter


if __name__ == "__main__":
    _rehearse()
