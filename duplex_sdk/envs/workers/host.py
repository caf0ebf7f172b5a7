"""A game in another process: the orders that it takes, and the worker's side of carrying them out.

A worker is a fresh interpreter that gets the config as JSON and trades raw arrays. Unlike multiprocessing, that does
not import the user's script again, so scripts need no `__main__` guard.
"""

import json
import sys
import time
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from duplex_sdk.config import Config, parse_config, to_data
from duplex_sdk.envs.python.probe import probe_game, separate_copies
from duplex_sdk.envs.scenes import Scene
from duplex_sdk.errors import ConfigError, DuplexError, GameError
from duplex_sdk.system.processes import adopt_path

OPEN, RESET, STEP, CLOCK, CLOSE = range(5)
DONE, CONFIG_ERROR, GAME_ERROR = range(3)

LOST_SCENE = b"?"  # a worker's answer in place of a step

Message = tuple[int, bytes]


class WorkerLostError(Exception):
    """The worker is gone or silent. The message completes the sentence "A worker ..."."""


class Link(Protocol):
    """The way to one worker. Each order is answered once."""

    def tell(self, kind: int, payload: bytes) -> None: ...

    def hear(self, seconds: float) -> Message:
        """Raises WorkerLostError."""

    def close(self, patient: bool) -> None: ...


def opening(config: Config, **details: Any) -> bytes:
    return json.dumps({"config": to_data(config), "path": list(map(str, sys.path)), **details}).encode()


def answer(link: Link, seconds: float) -> bytes:
    """What a worker gives back, or the error that it met."""
    kind, payload = link.hear(seconds)
    if kind == CONFIG_ERROR:
        raise ConfigError(payload.decode())
    if kind == GAME_ERROR:
        raise GameError(payload.decode())
    return payload


class Host:
    """Holds some copies of a game, or one Unity player, inside a worker."""

    def __init__(self) -> None:
        self.guest: _Copies | _Player | None = None

    def handle(self, kind: int, payload: bytes) -> Message:
        try:
            if kind == OPEN:
                self.handle(CLOSE, b"")  # any game that it held before
                self.guest = None
                order = json.loads(payload)
                adopt_path(order["path"])
                config = parse_config(order["config"])
                self.guest = _Player(config) if config.env.player else _Copies(config, order)
                return DONE, self.guest.description
            if self.guest is None:  # no game has opened, so there is nothing to close
                return DONE, b""
            return DONE, self.guest.handle(kind, payload)
        except DuplexError as error:
            failure = CONFIG_ERROR if isinstance(error, ConfigError) else GAME_ERROR
            return failure, str(error).encode()


class _Copies:
    """Each row of an order names a copy, then gives its seed and context, or its agents' actions."""

    description = b""

    def __init__(self, config: Config, order: dict[str, Any]) -> None:
        if order["registration"]:  # an id may have been registered by something that only the trainer imported
            spec = EnvSpec.from_json(order["registration"])
            gym.registry[spec.id] = spec
        game = probe_game(config)
        self.layout = game.translator.layout
        self.agents = len(game.agents)
        self.copies = separate_copies(config, game, order["count"])
        self.seconds = 0.0  # spent playing

    def handle(self, kind: int, payload: bytes) -> bytes:
        if kind == CLOSE:
            self.copies.close()
            return b""
        if kind == CLOCK:
            return json.dumps(self.seconds).encode()
        began = time.perf_counter()
        table = self._play(kind, payload)
        self.seconds += time.perf_counter() - began
        return table.tobytes()

    def _play(self, kind: int, payload: bytes) -> np.ndarray:
        width = 1 + self.layout.context_size if kind == RESET else self.agents * self.layout.action_size
        values = np.frombuffer(payload).reshape(-1, 1 + width)
        copies = values[:, 0].astype(int)
        if kind == RESET:
            return self.copies.reset(copies, values[:, 1], values[:, 2:])
        self.copies.send(copies, values[:, 1:].reshape(len(copies), self.agents, -1))
        return self.copies.receive()


class _Player:
    """Each row of an answer gives an agent, its group and its team, and then that agent's row."""

    def __init__(self, config: Config) -> None:
        from duplex_sdk.envs.unity.world import open_unity_world  # it needs the unity extra

        world = open_unity_world(config)
        self.scene: Scene = world.scenes[0]
        self.layout = world.layout
        self.description = json.dumps({"layout": world.layout.model_dump(), "two_teams": world.two_teams}).encode()

    def handle(self, kind: int, payload: bytes) -> bytes:
        if kind == CLOSE:
            self.scene.close()
            return b""
        if kind == RESET:
            self.scene.reset(*json.loads(payload))
        else:
            self.scene.send(np.frombuffer(payload).reshape(-1, self.layout.action_size))
        step = self.scene.receive()
        return LOST_SCENE if step is None else np.column_stack(step).astype(np.float64).tobytes()
