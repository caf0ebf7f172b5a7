"""A run on disk. docs/runs.md describes the files."""

import hashlib
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import safe_open

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.config import Config, load_config, to_yaml
from duplex_sdk.config.paths import stored_beside
from duplex_sdk.envs.code.sources import game_sources
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.spec.spaces import Layout
from duplex_sdk.storage.arrays import pack, reading, unpack
from duplex_sdk.storage.checkpoints import Checkpoints
from duplex_sdk.storage.outcome import Outcome
from duplex_sdk.system.files import write_atomically

FORMAT = 2
CLUTTER = ("*.part", ".DS_Store", "desktop.ini", "Thumbs.db", "lost+found")  # no run would replace any of it
LIBRARIES = ("duplex-sdk", "torch", "numpy", "gymnasium", "onnx", "onnxruntime")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.description, self.config = path / "run.json", path / "config.yaml"
        self.cast, self.checkpoints = path / "cast.safetensors", Checkpoints(path)
        self.events, self.lock = path / "events", path / ".lock"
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
        description = {
            "format": FORMAT,
            "versions": versions,
            "folder": str(self.path.resolve()),
            "game": fingerprint(config) if trains else self._game_in_training(),
            "layout": layout.model_dump(),
        }
        earlier = self.config if self.config.exists() else None
        files = [(self.description, json.dumps(description)), (self.config, to_yaml(config, self.path, earlier))]
        # Against a kill between the two: run.json marks a new folder as a run, and must not relabel an old config.
        write_atomically({path: text.encode() for path, text in (files[::-1] if earlier else files)})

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
        with reading(self.cast), safe_open(self.cast, "numpy") as file:
            return dict(json.loads((file.metadata() or {}).get("game", "{}")))

    def _game_in_training(self) -> dict[str, str]:
        with reading(self.description):
            return dict(json.loads(self.description.read_bytes()).get("game", {}))

    def read_layout(self) -> Layout:
        if not self.description.is_file():
            raise ConfigError(f"{self.path} is not a run: it has no run.json. Give the --out folder of `duplex train`.")
        with reading(self.description):
            description = json.loads(self.description.read_bytes())
            if description["format"] > FORMAT:
                raise DuplexError(f"{self.path} has format {description['format']}. Upgrade duplex-sdk to open it.")
            return Layout.model_validate(description["layout"])

    def read_config(self, settings: Mapping[str, Any] | None = None) -> Config:
        return load_config(self.config, settings=settings)

    def save_cast(self, weights: State, outcome: Outcome) -> None:
        metadata = {"outcome": outcome.model_dump_json(), "game": json.dumps(self._game_in_training())}
        write_atomically({self.cast: pack(weights, metadata)})

    def load_cast(self) -> tuple[State, Outcome]:
        if not self.cast.exists():
            raise DuplexError(
                f"{self.path} has not finished training, or has lost its {self.cast.name}. "
                f"Restore that from a copy, or finish the run with: {self.resume_command}"
            )
        with reading(self.cast):
            weights, metadata = unpack(self.cast)
            return weights, Outcome.model_validate_json(metadata["outcome"], context=weights)

    def steps_saved(self) -> int:
        """How far the latest checkpoint has got; 0 without one that can be read."""
        return self.checkpoints.progress()[0]

    def _holds_anything(self) -> bool:
        names = [path for path in self.path.glob("*") if not any(path.match(pattern) for pattern in CLUTTER)]
        return any(path != self.lock or path.stat().st_size for path in names)


def fingerprint(config: Config) -> dict[str, str]:
    return {key: source.digest for key, source in game_sources(config).items()}
