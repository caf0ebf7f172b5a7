"""Copies of a game in worker processes, so that they simulate while the trainer learns.

Workers are fresh interpreters that get the config as JSON and trade raw arrays over pipes. Unlike multiprocessing,
that pickles nothing and does not import the user's script again, so scripts need no `__main__` guard.
"""

import json
import os
import signal
import struct
import subprocess
import sys
from contextlib import suppress
from typing import IO

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from duplex_sdk.config import Config, parse_config, to_data
from duplex_sdk.envs.tryout import Tryout, separate_copies, try_out
from duplex_sdk.errors import ConfigError, DuplexError, GameError

OPEN, RESET, STEP, DONE, CONFIG_ERROR, GAME_ERROR = range(6)
HEADER = struct.Struct("<BI")


class WorkerCopies:
    """Copy c lives in worker c % workers, so that the load stays even as episodes end."""

    def __init__(self, config: Config, game: Tryout, workers: int) -> None:
        self.shape = (len(game.agents), game.translator.layout.row_size)
        # An id may have been registered by something that only this process imported.
        spec = game.registration
        order = {"config": to_data(config), "registration": spec and spec.to_json()}
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-m", __name__]
        self.workers = [
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
            for _ in range(workers)
        ]
        for i, worker in enumerate(self.workers):
            count = len(range(i, config.env.copies, workers))
            self._tell(worker, OPEN, json.dumps(order | {"count": count}).encode())

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        self._scatter(RESET, copies, np.column_stack([seeds, contexts]))
        return self.receive()

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._scatter(STEP, copies, actions.reshape(len(copies), -1))

    def receive(self) -> np.ndarray:
        table = np.empty((len(self._owners), *self.shape))
        for i in np.unique(self._owners):
            table[self._owners == i] = np.frombuffer(self._hear(self.workers[i])).reshape(-1, *self.shape)
        return table

    def close(self) -> None:
        for worker in self.workers:
            try:
                worker.communicate(timeout=5)  # closes its input, which ends it
            except subprocess.TimeoutExpired:
                worker.kill()
                worker.wait()

    def _scatter(self, kind: int, copies: np.ndarray, values: np.ndarray) -> None:
        local, self._owners = np.divmod(copies, len(self.workers))
        message = np.column_stack([local, values]).astype(np.float64)
        for i in np.unique(self._owners):
            self._tell(self.workers[i], kind, message[self._owners == i].tobytes())

    @staticmethod
    def _tell(worker: subprocess.Popen, kind: int, payload: bytes) -> None:
        assert worker.stdin is not None
        with suppress(OSError):  # a worker that is gone is reported when its answer is due
            _write(worker.stdin, kind, payload)

    @staticmethod
    def _hear(worker: subprocess.Popen) -> bytes:
        assert worker.stdout is not None
        message = _read(worker.stdout)
        if message is None:
            raise GameError(
                f"The environment crashed its worker process (exit code {worker.wait()}). "
                "Set env.workers to 0 to run it in the trainer's own process, under a debugger."
            )
        kind, payload = message
        if kind != DONE:
            raise (ConfigError if kind == CONFIG_ERROR else GameError)(payload.decode())
        return payload


def _write(pipe: IO[bytes], kind: int, payload: bytes) -> None:
    pipe.write(HEADER.pack(kind, len(payload)) + payload)
    pipe.flush()


def _read(pipe: IO[bytes]) -> tuple[int, bytes] | None:
    if header := pipe.read(HEADER.size):
        kind, size = HEADER.unpack(header)
        return kind, pipe.read(size)
    return None


def _serve(orders: IO[bytes], answers: IO[bytes]) -> None:
    if (opening := _read(orders)) is None:
        return
    order = json.loads(opening[1])
    config = parse_config(order["config"])
    if order["registration"]:
        spec = EnvSpec.from_json(order["registration"])
        gym.registry[spec.id] = spec
    tried = try_out(config)
    layout, agents = tried.translator.layout, len(tried.agents)
    game = separate_copies(config, tried, order["count"])
    try:
        while message := _read(orders):
            kind, payload = message
            width = 1 + layout.context_size if kind == RESET else agents * layout.action_size
            values = np.frombuffer(payload).reshape(-1, 1 + width)
            copies = values[:, 0].astype(int)
            if kind == RESET:
                table = game.reset(copies, values[:, 1], values[:, 2:])
            else:
                game.send(copies, values[:, 1:].reshape(len(copies), agents, -1))
                table = game.receive()
            _write(answers, DONE, table.tobytes())
    finally:
        game.close()


def _main() -> None:
    for kind in (signal.SIGINT, signal.SIGTERM):  # these are for the trainer, which saves first
        signal.signal(kind, signal.SIG_IGN)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a game that prints cannot garble an answer
    with suppress(BrokenPipeError), answers:
        try:
            _serve(sys.stdin.buffer, answers)
        except DuplexError as error:
            _write(answers, CONFIG_ERROR if isinstance(error, ConfigError) else GAME_ERROR, str(error).encode())


if __name__ == "__main__":
    _main()
