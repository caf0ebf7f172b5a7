"""A run on disk. docs/runs.md describes the files."""

import hashlib
import json
import logging
import platform
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from duplex_sdk.algorithms.replay import Replay
from duplex_sdk.algorithms.state import State
from duplex_sdk.config import Config, load_config, to_yaml
from duplex_sdk.envs.sources import game_sources
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.files import write_atomically
from duplex_sdk.spaces import Layout
from duplex_sdk.training.outcome import Outcome

logger = logging.getLogger(__name__)

FORMAT = 2
CLUTTER = re.compile(r"\.lock|.*\.part|\.DS_Store|desktop\.ini|Thumbs\.db|lost\+found")  # none of it is anyone's work
LIBRARIES = ("duplex-sdk", "torch", "numpy", "gymnasium", "onnx", "onnxruntime")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.description, self.config = path / "run.json", path / "config.yaml"
        self.checkpoint, self.cast = path / "checkpoint.safetensors", path / "cast.safetensors"
        self.replay, self.events, self.lock = path / "replay", path / "events", path / ".lock"
        self.older_checkpoint = path / "checkpoint.older.safetensors"
        self.characters = path / "characters.yaml"
        self.saved_rows = self.needed_from = 0

    @property
    def started(self) -> bool:
        """Whether there is any training to lose. A run that failed before it first saved may be begun again."""
        return any(path.exists() for path in (self.checkpoint, self.older_checkpoint, self.cast))

    @contextmanager
    def claimed(self, resume: bool) -> Iterator[None]:
        """Hold the folder for one trainer, refusing any that holds something to lose."""
        if self.description.exists():
            if self.started and not resume:
                raise ConfigError(f"{self.path} already holds a run. Add --resume, or choose another --out.")
        elif self.path.is_file() or any(not CLUTTER.fullmatch(path.name) for path in self.path.glob("*")):
            raise ConfigError(f"{self.path} holds files that are not a run. Choose a new or empty folder for --out.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.lock).acquire(blocking=False)
        except Timeout:
            raise ConfigError(f"Another trainer is using {self.path}. Stop it, or choose another --out.") from None
        with lock:
            yield

    def describe(self, config: Config, layout: Layout) -> None:
        versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
        description = {
            "format": FORMAT,
            "versions": versions,
            "folder": str(self.path.resolve()),
            "game": fingerprint(config),
            "layout": layout.model_dump(),
        }
        text = to_yaml(config, self.path)
        write_atomically({self.description: json.dumps(description).encode(), self.config: text.encode()})

    def changed_game_files(self, config: Config) -> list[str]:
        """The names of the game's files that differ from those of training. Absent files are not among them."""
        trained, sources = self.trained_game(), game_sources(config)
        changed = (source for key, source in sources.items() if trained.get(key, source.digest) != source.digest)
        return sorted({source.file.name for source in changed})

    def game_digest(self, config: Config) -> str | None:
        """Changes whenever a file of the game does. None if the game has no files of the user's at hand."""
        digests = fingerprint(config)
        return hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()[:16] if digests else None

    def trained_game(self) -> dict[str, str]:
        """The fingerprint of the game that the finished cast, or else the checkpoint, learned. Format 1 has none."""
        if not self.cast.exists():
            return self._game_in_training()
        with _reading(self.cast), safe_open(self.cast, "numpy") as file:
            return dict(json.loads((file.metadata() or {}).get("game", "{}")))

    def _game_in_training(self) -> dict[str, str]:
        with _reading(self.description):
            return dict(json.loads(self.description.read_bytes()).get("game", {}))

    def read_layout(self) -> Layout:
        if not self.description.is_file():
            raise ConfigError(f"{self.path} is not a run: it has no run.json. Give the --out folder of `duplex train`.")
        with _reading(self.description):
            description = json.loads(self.description.read_bytes())
            if description["format"] > FORMAT:
                raise DuplexError(f"{self.path} has format {description['format']}. Upgrade duplex-sdk to open it.")
            return Layout.model_validate(description["layout"])

    def read_config(self, settings: Mapping[str, Any] | None = None) -> Config:
        return load_config(self.config, settings=settings)

    def save_cast(self, weights: State, outcome: Outcome) -> None:
        metadata = {"outcome": outcome.model_dump_json(), "game": json.dumps(self._game_in_training())}
        write_atomically({self.cast: _pack(weights, metadata)})

    def load_cast(self) -> tuple[State, Outcome]:
        if not self.cast.exists():
            raise DuplexError(f"{self.path} has not finished training. Finish it with `duplex train --resume`.")
        with _reading(self.cast):
            weights, metadata = _unpack(self.cast)
            return weights, Outcome.model_validate_json(metadata["outcome"])

    def steps_saved(self) -> int:
        """How far the latest checkpoint has got; 0 without one that can be read."""
        with suppress(OSError, SafetensorError), safe_open(self.checkpoint, "numpy") as file:
            return int(file.get_tensor("learner.steps"))
        return 0

    def save_checkpoint(self, state: State, replay: Replay) -> None:
        """Append replay's new rows, replace the checkpoint but keep the last, and drop rows that neither needs."""
        first, files = max(self.saved_rows, replay.oldest), {}
        if first < replay.count:
            files[self.replay / f"{first:012}-{replay.count:012}.safetensors"] = _pack(replay.since(first))
        try:
            write_atomically(files | {self.checkpoint: _pack(state)}, {self.checkpoint: self.older_checkpoint})
        except OSError as error:
            raise DuplexError(
                f"Cannot save to {self.path}: {error.strerror}. The last checkpoint is whole; "
                "make room or mend the disk, and carry on with --resume."
            ) from None
        for _, end, chunk in self._chunks():
            if end <= self.needed_from:
                chunk.unlink()
        self.saved_rows, self.needed_from = int(replay.count), replay.oldest

    def drop_damaged_checkpoint(self) -> None:
        """Only where that costs no more than the time between two saves."""
        if self.checkpoint.exists():
            self.read_layout()  # a newer format only looks damaged
        is_first = len(self._chunks()) <= 1 and not self.cast.exists()
        if self.checkpoint.exists() and (self.older_checkpoint.exists() or is_first):
            try:
                self.load_checkpoint()
            except DuplexError:
                logger.warning("%s is damaged, so training goes on from before it.", self.checkpoint)
                self.checkpoint.replace(self.checkpoint.with_suffix(".damaged"))

    def load_checkpoint(self) -> State:
        for path in (self.checkpoint, self.older_checkpoint):
            if path.exists():
                with _reading(path):
                    return _unpack(path)[0]
        raise DuplexError(f"{self.checkpoint} is missing, and training goes on from it. Restore it from a copy.")

    def load_replay(self, replay: Replay, count: int) -> None:
        """Refill an empty replay up to the checkpoint's `count` rows. Rows up to a damaged chunk are lost."""
        replay.begin_at(max(0, count - replay.capacity))
        for first, end, chunk in self._chunks():
            if end > count:  # written after the checkpoint, and about to be played again
                chunk.unlink()
            elif end > replay.count:
                with suppress(DuplexError), _reading(chunk):
                    rows, skip = _unpack(chunk)[0], max(int(replay.count) - first, 0)
                    if first > replay.count:
                        replay.begin_at(first)
                    replay.append({name: part[skip:] for name, part in rows.items()})
        if replay.count < count:
            replay.begin_at(count)
        if replay.oldest > max(0, count - replay.capacity):
            logger.warning(
                "Some of %s is damaged or missing, so training goes on with fewer remembered steps.", self.replay
            )
        self.saved_rows, self.needed_from = count, replay.oldest

    def _chunks(self) -> list[tuple[int, int, Path]]:
        chunks = sorted(self.replay.glob(f"{'[0-9]' * 12}-{'[0-9]' * 12}.safetensors"))
        return [(int(chunk.stem[:12]), int(chunk.stem[13:]), chunk) for chunk in chunks]


def fingerprint(config: Config) -> dict[str, str]:
    return {key: source.digest for key, source in game_sources(config).items()}


def _pack(arrays: State, metadata: dict[str, str] | None = None) -> bytes:
    # safetensors writes an array's memory as it lies, so a strided view has to be copied first.
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return save(arrays, {**(metadata or {}), "crc32": _checksum(arrays)})


def _unpack(path: Path) -> tuple[State, dict[str, str]]:
    with safe_open(path, "numpy") as file:
        arrays, metadata = {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    if "crc32" in metadata and metadata["crc32"] != _checksum(arrays):
        raise ValueError("its checksum is wrong")
    return arrays, metadata


def _checksum(arrays: State) -> str:
    crc = 0
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].reshape(-1).data, crc)
    return str(crc)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise DuplexError(f"{path} is damaged or half-written ({reason}). Restore it from a copy.") from None
