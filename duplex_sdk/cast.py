"""A trained cast, as users hold it."""

import json
from contextlib import closing
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from duplex_sdk.analysis.evaluation import EPISODES, Evaluator
from duplex_sdk.analysis.figures import Figures
from duplex_sdk.analysis.rollouts import EVALUATION_SEED, TRAINING_SEEDS
from duplex_sdk.config import Config, Reference, load_config
from duplex_sdk.envs.gymnasium_world import GymnasiumWorld
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.export.graph import Graph
from duplex_sdk.export.manifest import build_manifest
from duplex_sdk.export.verify import verified_graph
from duplex_sdk.files import write_atomically
from duplex_sdk.policy import Policy
from duplex_sdk.runtime import Model, Who
from duplex_sdk.training.folder import RunFolder


class Cast:
    """Comes from `duplex_sdk.train` or `Cast.load`. `figures` are those measured when training ended."""

    def __init__(self, folder: RunFolder, config: Config) -> None:
        self.run, self.config = folder.path, config
        with torch.random.fork_rng([]):
            self.policy = Policy(folder.read_layout(), config).requires_grad_(False)
        weights, self._outcome = folder.load_cast()
        try:
            self.policy.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        except RuntimeError:
            raise DuplexError(f"{folder.config} does not fit the trained network. Undo any edits to it.") from None
        self.figures = self._outcome.figures
        self.characters = [character.name for character in self.figures.characters]

    @classmethod
    def load(cls, run: str | PathLike[str], env: Reference | dict | None = None, traits: dict | None = None) -> "Cast":
        """Open a finished run. Nothing that its config names is imported until `evaluate`.

        `env` and `traits` hand over again what was given to `train` as Python objects.
        """
        folder = RunFolder(Path(run))
        folder.read_layout()  # first, so that a wrong folder or a newer format is named as such
        settings = {"env": env if isinstance(env, dict) else {"id": env} if env else {}, "traits": traits or {}}
        return cls(folder, load_config(folder.config, settings=settings))

    def evaluate(self, episodes: int = EPISODES, seed: int = EVALUATION_SEED) -> Figures:
        """Play the ONNX model for `episodes` episodes of each character, on seeds from `seed` up."""
        if episodes < 1 or not 0 <= seed <= TRAINING_SEEDS - episodes:
            raise ConfigError(f"Evaluate 1 or more episodes, on seeds from 0 to {TRAINING_SEEDS - 1:,}.")
        with closing(GymnasiumWorld(self.config)) as world:
            if world.layout != self.policy.layout:
                raise ConfigError(
                    f"The game's spaces or traits have changed since {self.run} was trained. Train again."
                )
            evaluator = Evaluator(world, self.policy, self.config, self._outcome.trait_scales)
            evaluator.reins = {character.name: character.reined_in for character in self.figures.characters}
            return evaluator.measure(episodes, seed)

    def export(self, path: str | PathLike[str]) -> Path:
        """Write FILE.onnx and its manifest FILE.json, once the model has been checked against the trained policy."""
        path = Path(path)
        if path.suffix != ".onnx":
            raise ConfigError(f"The model's file name should end in .onnx; got {path}.")
        manifest = path.with_suffix(".json")
        if manifest.exists() and b'"handicap_index"' not in manifest.read_bytes():
            raise ConfigError(f"The manifest would replace {manifest}, which is something else. Choose another name.")
        text = json.dumps(self.model.manifest, indent=2, allow_nan=False)
        write_atomically({path: self._graph.model, manifest: text.encode()})
        return path

    def act(self, observation: Any, who: Who, **options: Any) -> Any:
        """Actions for one NPC or many, exactly as the export gives them. See `runtime.Model.act`."""
        return self.model.act(observation, who, **options)

    @cached_property
    def model(self) -> Model:
        """The export, in memory."""
        return Model(self._graph.model, build_manifest(self._graph, self.config, self.figures))

    @cached_property
    def _graph(self) -> Graph:
        return verified_graph(self.policy)
