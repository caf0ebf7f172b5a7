"""A run on disk. docs/runs.md describes the files."""

import hashlib
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.common.tuning import SHARED
from duplex_sdk.algorithms.registry import algorithm_of, algorithm_settings
from duplex_sdk.config import Config, load_config, to_yaml
from duplex_sdk.config.paths import stored_beside
from duplex_sdk.envs.code.sources import game_sources
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.spec.spaces import Layout
from duplex_sdk.storage.arrays import FORMAT, pack, reading, unpack
from duplex_sdk.storage.checkpoints import Checkpoints
from duplex_sdk.storage.migration import migrated_description, migrated_outcome, migrated_weights
from duplex_sdk.storage.outcome import Outcome
from duplex_sdk.system.files import write_atomically

CLUTTER = ("*.part", ".DS_Store", "desktop.ini", "Thumbs.db", "lost+found")  # no run would replace any of it
LIBRARIES = ("duplex-sdk", "torch", "numpy", "gymnasium", "onnx", "onnxruntime")

Stored = TypeVar("Stored", bound=BaseModel)


class Description(BaseModel):
    """run.json"""

    format: int
    versions: dict[str, str]
    folder: str | None  # where it was written, by which a run that was moved alone still finds its game
    game: dict[str, str]  # the fingerprint of the files that the checkpoint learned
    tuning: dict[str, Any]
    layout: Layout


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.description = path / "run.json"
        self.config = path / "config.yaml"
        self.cast = path / "cast.safetensors"
        self.checkpoints = Checkpoints(path)
        self.events = path / "events"
        self.lock = path / ".lock"
        self.characters = path / "characters.yaml"
        self.resume_command = f'duplex train --out "{path}" --resume'

    @property
    def started(self) -> bool:
        """Whether there is any training to lose. A run that failed before it first saved may be begun again."""
        return self.cast.exists() or bool(self.checkpoints.files())

    def require_own(self) -> None:
        """Raise unless the folder is new, empty or a run."""
        if stored_beside(self.config) or (self.started and self.description.exists()):
            self.read_layout()  # names a damaged or a newer run as such
        elif self.path.is_file() or self._holds_anything():
            raise ConfigError(f"{self.path} holds files that are not a run. Choose a new or empty folder for --out.")

    @contextmanager
    def claimed(self, resume: bool) -> Iterator[None]:
        """Hold the folder for one trainer, refusing any that holds something to lose."""
        self.require_own()
        if self.started and not resume:
            raise ConfigError(
                f"{self.path} already holds a run. Choose another --out, or carry it on with: {self.resume_command}"
            )
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.lock).acquire(blocking=False)
        except Timeout:
            raise ConfigError(f"Another trainer is using {self.path}. Stop it, or choose another --out.") from None
        with lock:
            self.checkpoints.tidy(finished=self.cast.exists())
            yield

    def describe(self, config: Config, layout: Layout, trains: bool = True) -> None:
        """Store the config and the spaces. The game's fingerprint is taken only if the run `trains` from here."""
        versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
        description = Description(
            format=FORMAT,
            versions=versions,
            folder=str(self.path.resolve()),
            game=fingerprint(config) if trains else self.read_description().game,
            tuning=asdict(SHARED) | asdict(algorithm_of(config).tuning) if trains else self.read_description().tuning,
            layout=layout,
        )
        earlier = self.config if self.config.exists() else None
        files = [
            (self.description, json.dumps(description.model_dump())),
            (self.config, to_yaml(config, self.path, earlier)),
        ]
        # Against a kill between the two: run.json marks a new folder as a run, and must not relabel an old config.
        write_atomically({path: text.encode() for path, text in (files[::-1] if earlier else files)})

    def changed_game_files(self, config: Config) -> list[str]:
        """The names of the game's files that differ from those of training. Absent files are not among them."""
        trained = self.trained_game()
        sources = game_sources(config)
        changed = (source for key, source in sources.items() if trained.get(key, source.digest) != source.digest)
        return sorted({source.file.name for source in changed})

    def game_digest(self, config: Config) -> str | None:
        """Changes whenever a file of the game does. None if the game has no files of the user's at hand."""
        digests = fingerprint(config)
        return hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()[:16] if digests else None

    def trained_game(self) -> dict[str, str]:
        """The fingerprint of the game that the finished cast, or else the checkpoint, learned. Format 1 has none."""
        return self.load_cast()[1].trained_on if self.cast.exists() else self.read_description().game

    def read_description(self) -> Description:
        if not self.description.is_file():
            raise ConfigError(f"{self.path} is not a run: it has no run.json. Give the --out folder of `duplex train`.")
        with reading(self.description):
            stored = json.loads(self.description.read_bytes())
            if stored["format"] > FORMAT:
                raise DuplexError(f"{self.path} has format {stored['format']}. Upgrade duplex-sdk to open it.")
            return _strictly(Description, migrated_description(stored) if stored["format"] == 1 else stored)

    def read_layout(self) -> Layout:
        return self.read_description().layout

    def read_config(self, settings: Mapping[str, Any] | None = None) -> Config:
        return load_config(self.config, settings=settings, algorithms=algorithm_settings())

    def save_cast(self, weights: State, outcome: Outcome) -> None:
        write_atomically({self.cast: pack(weights, outcome=outcome.model_dump_json())})

    def load_cast(self) -> tuple[State, Outcome]:
        if not self.cast.exists():
            raise DuplexError(
                f"{self.path} has not finished training, or has lost its {self.cast.name}. "
                f"Restore that from a copy, or finish the run with: {self.resume_command}"
            )
        with reading(self.cast):
            weights, metadata, format_ = unpack(self.cast)
            outcome = json.loads(metadata["outcome"])
            if format_ == 1:
                return migrated_weights(weights), Outcome.model_validate(migrated_outcome(outcome, weights))
            return weights, _strictly(Outcome, outcome)

    def steps_saved(self) -> int:
        """How far the latest checkpoint has got; 0 without one that can be read."""
        return self.checkpoints.progress()[0]

    def _holds_anything(self) -> bool:
        names = [path for path in self.path.glob("*") if not any(path.match(pattern) for pattern in CLUTTER)]
        return any(path != self.lock or path.stat().st_size for path in names)


def _strictly(kind: type[Stored], data: Any) -> Stored:
    """A default in place of a missing key would change the run unnoticed."""
    stored = kind.model_validate(data, extra="forbid")
    if stored.model_dump(exclude_unset=True) != stored.model_dump():
        raise ValueError("a key is missing")
    return stored


def fingerprint(config: Config) -> dict[str, str]:
    return {key: source.digest for key, source in game_sources(config).items()}
