"""A worker on this computer, reached through its standard input and output."""

import gc
import os
import signal
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import psutil

from duplex_sdk.envs.workers.host import CLOSE, Host, Message, WorkerLostError
from duplex_sdk.system.processes import OWN_GROUP, descendants, kill, python_for

HEADER = struct.Struct("<BI")  # a message's kind and size
STDIN, STDOUT, STDERR = range(3)
QUIT_SECONDS = 5
WATCH_SECONDS = 0.25


class PipeLink:
    def __init__(self) -> None:
        self.process = psutil.Popen(**python_for(__name__), stdin=subprocess.PIPE, stdout=subprocess.PIPE, **OWN_GROUP)
        self.deadline = float("inf")
        self.hung = False
        threading.Thread(target=self._watch, daemon=True).start()

    def tell(self, kind: int, payload: bytes) -> None:
        assert self.process.stdin is not None
        with suppress(OSError):  # a worker that is gone is reported when its answer is due
            _write(self.process.stdin, kind, payload)

    def hear(self, seconds: float) -> Message:
        assert self.process.stdout is not None
        self.deadline = time.monotonic() + seconds
        message = _read(self.process.stdout)
        if message is None:
            code = self.process.wait()
            raise WorkerLostError(f"gave no answer in {seconds:g} s" if self.hung else f"crashed with exit code {code}")
        self.deadline = float("inf")
        return message

    def close(self, patient: bool) -> None:
        family = [self.process, *descendants(self.process)]
        with suppress(subprocess.TimeoutExpired):
            self.process.communicate(timeout=QUIT_SECONDS if patient else 0.01)  # the end of its orders asks it to quit
        kill(family)
        self.process.wait()

    def _watch(self) -> None:
        """Windows cannot wait on a pipe with a time limit, so a worker that overruns is ended, which ends the read."""
        while self.process.returncode is None:
            time.sleep(WATCH_SECONDS)
            if time.monotonic() > self.deadline:
                self.hung = True
                kill([*descendants(self.process), self.process])


_spares: list[PipeLink] = []


def local_link() -> PipeLink:
    return _spares.pop(0) if _spares else PipeLink()


@contextmanager
def spare_workers(count: int) -> Iterator[None]:
    """Start workers before their game is known, so that they load while this process does."""
    _spares.extend(PipeLink() for _ in range(count))
    try:
        yield
    finally:
        dismiss_spares()


def dismiss_spares() -> None:
    while _spares:
        _spares.pop().close(patient=False)


def _write(pipe: IO[bytes], kind: int, payload: bytes) -> None:
    pipe.write(HEADER.pack(kind, len(payload)) + payload)
    pipe.flush()


def _read(pipe: IO[bytes]) -> Message | None:
    """None once the other end has gone."""
    header = pipe.read(HEADER.size)
    if len(header) < HEADER.size:
        return None
    kind, size = HEADER.unpack(header)
    payload = pipe.read(size)
    return (kind, payload) if len(payload) == size else None


def _serve(trainer: psutil.Process) -> None:
    # The trainer saves first. Unlike ignoring the signal, a handler is not passed on to programs that the game starts.
    signal.signal(signal.SIGTERM, lambda *_: None)
    threading.Thread(target=_follow, args=(trainer,), daemon=True).start()
    orders, answers = _private_pipes()
    host = Host()
    gc.freeze()  # or quitting spends most of its time on searching the imported modules for garbage
    with suppress(BrokenPipeError):
        while order := _read(orders):
            _write(answers, *host.handle(*order))
    host.handle(CLOSE, b"")


def _private_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Keep the pipes from the game and its children, which might print into one, read one or hold one open."""
    orders = os.fdopen(os.dup(STDIN), "rb")
    answers = os.fdopen(os.dup(STDOUT), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, STDIN)
    os.dup2(STDERR, STDOUT)
    sys.stdout = sys.stderr

    def let_go() -> None:
        os.dup2(nothing, orders.fileno())
        os.dup2(nothing, answers.fileno())

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=let_go)
    return orders, answers


def _follow(trainer: psutil.Process) -> None:
    """A worker that hangs would never find out from its pipe that the trainer was killed."""
    with suppress(psutil.NoSuchProcess):
        while trainer.is_running() and trainer.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    time.sleep(QUIT_SECONDS)
    kill([*descendants(psutil.Process()), psutil.Process()])


if __name__ == "__main__":
    _serve(psutil.Process(int(sys.argv[1])))
