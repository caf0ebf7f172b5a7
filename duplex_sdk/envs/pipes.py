"""A worker on this computer, reached through its standard input and output."""

import os
import signal
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO

from duplex_sdk.envs.remote import CLOSE, Host, Message, WorkerLostError

HEADER = struct.Struct("<BI")
QUIT_SECONDS, WATCH_SECONDS = 5, 0.25


class PipeLink:
    def __init__(self) -> None:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-m", __name__]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self.deadline, self.hung = float("inf"), False
        threading.Thread(target=self._watch, daemon=True).start()

    def tell(self, kind: int, payload: bytes) -> None:
        assert self.process.stdin is not None
        with suppress(OSError):  # a worker that is gone is reported when its answer is due
            _write(self.process.stdin, kind, payload)

    def hear(self, seconds: float) -> Message:
        assert self.process.stdout is not None
        self.deadline = time.monotonic() + seconds
        message, self.deadline = _read(self.process.stdout), float("inf")
        if message is None:
            code = self.process.wait()
            raise WorkerLostError(f"gave no answer in {seconds:g} s" if self.hung else f"crashed with exit code {code}")
        return message

    def close(self, patient: bool) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.communicate(timeout=QUIT_SECONDS if patient else 0.01)  # closes its input, which ends it
        self.process.kill()
        self.process.wait()

    def _watch(self) -> None:
        """Windows cannot wait on a pipe with a time limit, so a worker that overruns is ended, which ends the read."""
        while self.process.returncode is None:
            time.sleep(WATCH_SECONDS)
            if time.monotonic() > self.deadline:
                self.hung = True
                self.process.kill()


def _write(pipe: IO[bytes], kind: int, payload: bytes) -> None:
    pipe.write(HEADER.pack(kind, len(payload)) + payload)
    pipe.flush()


def _read(pipe: IO[bytes]) -> Message | None:
    if len(header := pipe.read(HEADER.size)) == HEADER.size:
        kind, size = HEADER.unpack(header)
        if len(payload := pipe.read(size)) == size:
            return kind, payload
    return None


def _serve() -> None:
    for kind in (signal.SIGINT, signal.SIGTERM):  # these are for the trainer, which saves first
        signal.signal(kind, signal.SIG_IGN)
    answers, host = os.fdopen(os.dup(sys.stdout.fileno()), "wb"), Host()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a game that prints cannot garble an answer
    with suppress(BrokenPipeError), answers:
        while order := _read(sys.stdin.buffer):
            _write(answers, *host.handle(*order))
    host.handle(CLOSE, b"")


if __name__ == "__main__":
    _serve()
