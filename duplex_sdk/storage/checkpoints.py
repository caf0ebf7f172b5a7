"""The part of a run that training goes on from: two checkpoints, and the chunks of replay that they need."""

import logging
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from duplex_sdk.algorithms.common.replay import Replay
from duplex_sdk.algorithms.common.state import State
from duplex_sdk.errors import DuplexError
from duplex_sdk.storage.arrays import pack, reading, unpack
from duplex_sdk.storage.migration import migrated_checkpoint
from duplex_sdk.system.files import DRAFT, FileHeldError, discard, write_atomically

logger = logging.getLogger(__name__)


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self.run = run
        self.replay = run / "replay"
        self.latest = run / "checkpoint.safetensors"
        self.older = run / "checkpoint.older.safetensors"
        self.saved_rows = self.needed_from = 0
        self.abandoned: list[Path] = []  # chunks that were written after the checkpoint, and are being played again

    def files(self) -> list[Path]:
        """The furthest first. That is `older` only if `latest` could not be replaced."""
        return sorted((path for path in (self.latest, self.older) if path.exists()), key=_progress, reverse=True)

    def progress(self) -> tuple[int, float]:
        """The steps and seconds of training that are saved; none without a checkpoint that can be read."""
        return max(map(_progress, self.files()), default=(0, 0.0))

    def save(self, state: State, replay: Replay) -> None:
        """Append replay's new rows, replace the checkpoint but keep the last, and drop rows that neither needs."""
        self.abandoned = [chunk for chunk in self.abandoned if not discard(chunk)]
        first = max(self.saved_rows, replay.oldest)
        rows = {}
        if first < replay.count:
            rows[self.replay / f"{first:012}-{replay.count:012}.safetensors"] = pack(replay.since(first))
        try:
            self._write(rows, pack(state))
        except FileHeldError:
            logger.warning("Could not save to %s this time. Close the program that has its files open.", self.run)
            return
        except OSError as error:
            raise DuplexError(
                f"Cannot save to {self.run}: {error.strerror}. The last checkpoint is whole; "
                "make room or mend the disk, and carry on with --resume."
            ) from None
        self.abandoned = [chunk for chunk in self.abandoned if chunk not in rows]
        for _, end, chunk in self._chunks():
            if end <= self.needed_from:
                discard(chunk)
        self.saved_rows = int(replay.count)
        self.needed_from = replay.oldest

    def load(self, fresh: State | None = None) -> State:
        """`fresh` is a new run's state, from which an older format takes what it lacks."""
        if not (files := self.files()):
            raise DuplexError(
                f"{self.latest} is missing, and training goes on from it. Restore it from a copy, or train a new run."
            )
        with reading(files[0]):
            stored = unpack(files[0])
            return migrated_checkpoint(stored.arrays, fresh or {}) if stored.format == 1 else stored.arrays

    def tidy(self, finished: bool) -> None:
        """Clear up after a kill. A damaged checkpoint goes only where that costs the time between two saves."""
        for draft in (*self.run.glob(f"checkpoint{DRAFT}"), *self.replay.glob(DRAFT)):
            discard(draft)
        files = self.files()
        is_first = len(self._chunks()) <= 1 and not finished
        for path in files if len(files) > 1 or is_first else ():
            try:
                with reading(path):
                    unpack(path)
            except DuplexError:
                logger.warning("%s is damaged, so training goes on without it.", path)
                path.replace(path.with_suffix(".damaged"))
                return

    def load_replay(self, replay: Replay, count: int) -> None:
        """Refill an empty replay up to the checkpoint's `count` rows. Rows up to a damaged chunk are lost."""
        replay.begin_at(max(0, count - replay.capacity))
        self.abandoned = [chunk for _, end, chunk in self._chunks() if end > count and not discard(chunk)]
        for first, end, chunk in self._chunks():
            if replay.count < end <= count:
                with suppress(DuplexError), reading(chunk):
                    rows = unpack(chunk).arrays
                    skip = max(int(replay.count) - first, 0)
                    if first > replay.count:
                        replay.begin_at(first)
                    replay.append({name: part[skip:] for name, part in rows.items()})
        if replay.count < count:
            replay.begin_at(count)
        if replay.oldest > max(0, count - replay.capacity):
            logger.warning(
                "Some of %s is damaged or missing, so training goes on with fewer remembered steps.", self.replay
            )
        self.saved_rows = count
        self.needed_from = replay.oldest

    def _write(self, rows: dict[Path, bytes], checkpoint: bytes) -> None:
        """Where another program has one of the two checkpoints open, the other takes the new state."""
        with suppress(FileHeldError):
            return write_atomically(rows | {self.latest: checkpoint}, {self.latest: self.older})
        with suppress(FileHeldError):
            return write_atomically(rows | {self.older: checkpoint})
        return write_atomically(rows | {self.latest: checkpoint})

    def _chunks(self) -> list[tuple[int, int, Path]]:
        chunks = sorted(self.replay.glob(f"{'[0-9]' * 12}-{'[0-9]' * 12}.safetensors"))
        return [(int(chunk.stem[:12]), int(chunk.stem[13:]), chunk) for chunk in chunks]


def _progress(checkpoint: Path) -> tuple[int, float]:
    with suppress(OSError, SafetensorError), safe_open(checkpoint, "numpy") as file:
        return int(file.get_tensor("learner.steps")), float(file.get_tensor("loop.seconds"))
    return 0, 0.0
