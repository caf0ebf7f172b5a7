"""A trained cast, as users hold it."""

import logging
import timeit
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from duplex_sdk.algorithms.registry import algorithm_of
from duplex_sdk.config import Config, Reference, load_document
from duplex_sdk.envs.world import TRAINING_SEEDS
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.evaluation.adaptation import EVALUATIONS, Adaptation, adapt
from duplex_sdk.evaluation.aims import Aim, changed_game
from duplex_sdk.evaluation.expectations import Expectations, Verdict, check_expectations
from duplex_sdk.evaluation.measuring import MOST_EPISODES
from duplex_sdk.evaluation.rollouts import EVALUATION_SEED
from duplex_sdk.export.baking import bake as bake_into
from duplex_sdk.export.graph import Graph
from duplex_sdk.export.manifest import build_manifest, manifest_text, require_replaceable
from duplex_sdk.export.mlagents.graph import mlagents_export
from duplex_sdk.export.verify import verified_graph
from duplex_sdk.results.controls import Controls
from duplex_sdk.results.diagnoses import with_folders
from duplex_sdk.results.figures import Figures
from duplex_sdk.results.shipped import Shipped
from duplex_sdk.runtime import Model, Who
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.storage.keeper import Keeper
from duplex_sdk.system.files import write_atomically

logger = logging.getLogger(__name__)

TIMED_NUMBERS = 4_000_000  # in the largest batch of inputs that is timed


class Cast:
    """Comes from `duplex_sdk.train` or `Cast.load`.

    `characters`, `figures`, `controls` and `model` follow the run's characters.yaml as the designer edits it.
    """

    def __init__(self, folder: RunFolder, config: Config) -> None:
        self.run = folder.path
        self.config = config
        with torch.random.fork_rng([]):
            self.policy = algorithm_of(config).policy(folder.read_layout(), config).requires_grad_(False)
        weights, self._outcome = folder.load_cast()
        if folder.steps_saved() > self._outcome.steps:
            logger.warning(
                "%s has trained on since it last finished. This is the cast of step %d; finish the run with --resume.",
                folder.path,
                self._outcome.steps,
            )
        try:
            self.policy.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        except RuntimeError:
            raise DuplexError(f"{folder.config} does not fit the trained network. Undo any edits to it.") from None
        self._keeper = Keeper(folder, config, self.policy, self._outcome)
        self._model: tuple[Shipped, Model] | None = None

    @classmethod
    def load(cls, run: str | PathLike[str], env: Reference | dict | None = None, traits: dict | None = None) -> "Cast":
        """Open a finished run. Nothing that its config names is imported until `evaluate`.

        `env` and `traits` hand over again what was given to `train` as Python objects.
        """
        folder = RunFolder(Path(run))
        folder.read_layout()  # first, so that a wrong folder or a newer format is named as such
        settings = {"env": env if isinstance(env, dict) else {"id": env} if env else {}, "traits": traits or {}}
        config = folder.read_config(settings)
        if config.env.cluster:  # which may be long gone, and evaluation is short
            config = config.model_copy(update={"env": config.env.model_copy(update={"cluster": None, "workers": None})})
        return cls(folder, config)

    @property
    def shipped(self) -> Shipped:
        """The cast that an export would now hold, with what has been measured of it. This never runs the game."""
        return self._keeper.shipped()

    @property
    def characters(self) -> list[str]:
        return self.shipped.characters

    @property
    def figures(self) -> Figures:
        return self.shipped.figures

    @property
    def controls(self) -> Controls:
        return self.shipped.controls

    @property
    def model(self) -> Model:
        """The export, in memory."""
        shipped = self.shipped
        if self._model is None or self._model[0] is not shipped:
            self._model = shipped, Model(self._graph.model, build_manifest(self._graph, self.config, shipped))
        return self._model[1]

    def evaluate(
        self, episodes: int | None = None, seed: int = EVALUATION_SEED, contexts: Mapping[str, Any] | None = None
    ) -> Figures:
        """Play the ONNX model on seeds from `seed` up: `episodes` for each character, or until each verdict is clear.

        `contexts` gives the values to play by name, as in {"gravity": [5, 20]}; every combination is played.
        Without it, they are the contexts of training and the config's `also_evaluate`. Unless `seed` or `contexts`
        is given, the run keeps the result, so that the report and the manifest show it too.
        """
        if (episodes is not None and episodes < 1) or not 0 <= seed <= TRAINING_SEEDS - (episodes or MOST_EPISODES):
            raise ConfigError(f"Evaluate 1 or more episodes, on seeds from 0 to {TRAINING_SEEDS - 1:,}.")
        return self._keeper.evaluate(episodes, seed, contexts)

    def measure(self) -> Figures:
        """Play only the characters that have no figures yet, or everyone if the game has changed.

        Where the game cannot be played, or is Unity's, they stay in the figures' `not_measured`.
        """
        return self._keeper.measure()

    def test(self, expectations: str | PathLike[str]) -> list[Verdict]:
        """Check a file of expectations by playing the ONNX model."""
        wishes = load_document(Path(expectations), Expectations)
        self.measure()
        for problem in self.shipped.diagnosis.changed_game():
            logger.warning(with_folders(problem, self.run))
        return check_expectations(wishes, self.policy, self.config, self.shipped)

    def adapt(
        self,
        name: str | None = None,
        *,
        env: Reference | Mapping[str, Any] | None = None,
        config: str | PathLike[str] | None = None,
        overrides: Sequence[str] = (),
        contexts: Mapping[str, Any] | None = None,
        opponent: Reference | None = None,
        reward: Reference | None = None,
        traits: Mapping[str, Any] | None = None,
        evaluations: int = EVALUATIONS,
        episodes: int | None = None,
        seed: int = 0,
        keep: bool = False,
    ) -> Adaptation:
        """Search for the personality that does best, with no training, and save it as the character `name`.

        The game is the run's or that of the file `config`, changed by `overrides` (as `--set` takes them), `env` (a
        game, or keys of the env section) and `opponent`. Best means the highest return, unless `reward` gives another
        as a function of (observation, action, info), or `traits` gives values to come near. A winner that misses those
        values, or is worse than a trained character, is saved only with `keep`.
        """
        roster = self._keeper.roster()
        name = roster.free_name("adapted") if name is None else name
        roster.require_free(name)
        changed = self.config.model_copy(update={"env": changed_game(self.config, config, overrides, env, opponent)})
        aim = Aim(changed, self.policy.layout, self._outcome.trait_scales, reward, traits or {})
        trained = [roster.names.get(own, own) for own in roster.ids]
        found = adapt(self.policy, aim, name, trained, contexts, evaluations, episodes, seed)
        if found.missed and not keep:
            return found
        return found.model_copy(update={"saved": True, "problems": self.save_personality(name, found.personality)})

    def save_character(
        self, name: str, blend: Mapping[str, float], dials: Mapping[str, float] | None = None, difficulty: float = 1.0
    ) -> list[str]:
        """Add a named setting to the run's characters.yaml, and so to every later export.

        The new character is measured, and its problems, such as missing the floor, are logged and returned.
        """
        self._keeper.roster().save(name, blend, dials or {}, difficulty)
        return self._problems_of_new(name)

    def save_personality(self, name: str, personality: Sequence[float]) -> list[str]:
        """The same as `save_character`, for a personality vector."""
        self._keeper.roster().save_personality(name, personality)
        return self._problems_of_new(name)

    def report(self, path: str | PathLike[str] | None = None) -> Path:
        """Write the cast report, one HTML file that needs no network. By default it is the run's report.html."""
        from duplex_sdk.report.page import write_report

        return write_report(self, path)

    def studio(self, port: int = 0, open_browser: bool = True) -> None:
        """Serve the live page on this computer, until Ctrl-C."""
        from duplex_sdk.report.studio import serve

        serve(self, port, open_browser)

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
        require_replaceable(path, manifest)
        self._keeper.look_at_game()
        model, description = self._for_target(target, bake, context)
        write_atomically({path: model, manifest: manifest_text(description).encode()})
        return path

    def latency(self) -> dict[int, float]:
        """Seconds for the model to decide on one core, by the number of NPCs: one, and as many as 1,000."""
        one = {name: np.float32(rows) for name, rows in self.model.manifest["references"][0]["inputs"].items()}
        outputs = [port.name for port in self._graph.outputs if port.path[0] == self.config.cast.plays]
        seconds = {}
        for npcs in (1, int(np.clip(TIMED_NUMBERS // sum(row.size for row in one.values()), 2, 1000))):
            run = partial(self.model.session.run, outputs, {name: row.repeat(npcs, 0) for name, row in one.items()})
            seconds[npcs] = min(timeit.repeat(run, number=1, repeat=5))
        return seconds

    def act(self, observation: Any, who: Who, **options: Any) -> Any:
        """Actions for one NPC or many, exactly as the export gives them. See `runtime.Model.act`."""
        return self.model.act(observation, who, **options)

    def _problems_of_new(self, name: str) -> list[str]:
        self.measure()
        problems = self.shipped.problems_of(name)
        for problem in problems:
            logger.warning(with_folders(problem, self.run))
        return problems

    def _for_target(self, target: str, bake: str | None, context: Mapping[str, Any] | None) -> tuple[bytes, dict]:
        if target not in ("onnx", "mlagents"):
            raise ConfigError(f"The target should be onnx or mlagents; got {target!r}.")
        if context and bake is None:
            raise ConfigError("A context is fixed only in a baked model. Name a character to bake, or leave it out.")
        baked = None
        if bake is not None:
            baked = {"personality": self.model.personality(bake)}
            if context or self.config.contexts:
                baked["context"] = self.config.context_space.encode(context or {})
        if target == "mlagents":
            return mlagents_export(self.policy, self.model.manifest, baked)
        if baked:
            return bake_into(self._graph.model, self.model.manifest, baked)
        return self._graph.model, self.model.manifest

    @cached_property
    def _graph(self) -> Graph:
        return verified_graph(self.policy)
