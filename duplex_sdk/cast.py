"""A trained cast, as users hold it."""

import json
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import torch

from duplex_sdk.analysis.evaluation import EPISODES, Evaluator
from duplex_sdk.analysis.figures import Figures
from duplex_sdk.analysis.rollouts import EVALUATION_SEED, TRAINING_SEEDS
from duplex_sdk.config import Config, Reference, load_config
from duplex_sdk.envs.opening import open_world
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

    def evaluate(
        self, episodes: int = EPISODES, seed: int = EVALUATION_SEED, contexts: Mapping[str, Any] | None = None
    ) -> Figures:
        """Play the ONNX model for `episodes` episodes of each character, on seeds from `seed` up.

        `contexts` gives the values to play by name, as in {"gravity": [5, 20]}; every combination is played.
        """
        if episodes < 1 or not 0 <= seed <= TRAINING_SEEDS - episodes:
            raise ConfigError(f"Evaluate 1 or more episodes, on seeds from 0 to {TRAINING_SEEDS - 1:,}.")
        with closing(open_world(self.config)) as world:
            if world.layout != self.policy.layout:
                raise ConfigError(
                    f"The game's spaces or traits have changed since {self.run} was trained. Train again."
                )
            evaluator = Evaluator(world, self.policy, self.config, self._outcome.trait_scales, contexts)
            evaluator.reins = {character.name: character.reined_in for character in self.figures.characters}
            return evaluator.measure(episodes, seed)

    def export(
        self,
        path: str | PathLike[str],
        target: Literal["onnx", "mlagents"] = "onnx",
        bake: str | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> Path:
        """Write FILE.onnx and its manifest FILE.json, once the model has been checked against the trained policy.

        `bake` names the one character that the model is to play, in `context` if the cast has contexts.
        """
        path = Path(path)
        if path.suffix != ".onnx":
            raise ConfigError(f"The model's file name should end in .onnx; got {path}.")
        manifest = path.with_suffix(".json")
        if manifest.exists() and b'"handicap_index"' not in manifest.read_bytes():
            raise ConfigError(f"The manifest would replace {manifest}, which is something else. Choose another name.")
        model, description = self._for_target(target, bake, context)
        write_atomically({path: model, manifest: json.dumps(description, indent=2, allow_nan=False).encode()})
        return path

    def act(self, observation: Any, who: Who, **options: Any) -> Any:
        """Actions for one NPC or many, exactly as the export gives them. See `runtime.Model.act`."""
        return self.model.act(observation, who, **options)

    @cached_property
    def model(self) -> Model:
        """The export, in memory."""
        return Model(self._graph.model, build_manifest(self._graph, self.config, self.figures))

    def _for_target(self, target: str, bake: str | None, context: Mapping[str, Any] | None) -> tuple[bytes, dict]:
        if target not in ("onnx", "mlagents"):
            raise ConfigError(f"The target should be onnx or mlagents; got {target!r}.")
        if context and bake is None:
            raise ConfigError("A context is fixed only in a baked model. Name a character to bake, or leave it out.")
        baked = None
        if bake is not None:
            baked = {"personality": self.model.personality(bake)}
            if context or self.config.contexts:
                baked["context"] = self.config.situations.encode(context or {})
        if target == "mlagents":
            from duplex_sdk.export.mlagents import mlagents_export

            return mlagents_export(self.policy, self.model.manifest, baked)
        if baked:
            from duplex_sdk.export.baking import bake as bake_into

            return bake_into(self._graph.model, self.model.manifest, baked)
        return self._graph.model, self.model.manifest

    @cached_property
    def _graph(self) -> Graph:
        return verified_graph(self.policy)
