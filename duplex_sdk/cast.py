"""A trained cast, as users hold it."""

import logging
import timeit
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from duplex_sdk.analysis.adaptation import EVALUATIONS, Adaptation, adapt
from duplex_sdk.analysis.aims import Aim, changed_game
from duplex_sdk.analysis.controls import Controls
from duplex_sdk.analysis.diagnoses import diagnose
from duplex_sdk.analysis.evaluation import EPISODES, Evaluator
from duplex_sdk.analysis.expectations import Expectations, Verdict, check_expectations
from duplex_sdk.analysis.figures import Figures, renamed
from duplex_sdk.analysis.names import descriptive_names
from duplex_sdk.analysis.rollouts import EVALUATION_SEED
from duplex_sdk.config import Config, Reference, load_document
from duplex_sdk.envs.opening import open_world
from duplex_sdk.envs.world import TRAINING_SEEDS
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.export.baking import bake as bake_into
from duplex_sdk.export.graph import Graph
from duplex_sdk.export.manifest import build_manifest, manifest_text
from duplex_sdk.export.mlagents import mlagents_export
from duplex_sdk.export.verify import verified_graph
from duplex_sdk.files import write_atomically
from duplex_sdk.policy import Policy
from duplex_sdk.roster import Roster
from duplex_sdk.runtime import Model, Who
from duplex_sdk.training.folder import RunFolder

logger = logging.getLogger(__name__)

TIMED_NUMBERS = 4_000_000  # in the largest batch of inputs that is timed


class Cast:
    """Comes from `duplex_sdk.train` or `Cast.load`.

    `figures` and `controls` are those measured when training ended, for the trained characters that ship.
    """

    def __init__(self, folder: RunFolder, config: Config) -> None:
        self.run, self.config = folder.path, config
        with torch.random.fork_rng([]):
            self.policy = Policy(folder.read_layout(), config).requires_grad_(False)
        weights, self._outcome = folder.load_cast()
        if folder.steps_saved() > self._outcome.steps:
            logger.warning(
                "%s has trained on since it last finished. This is the cast of step %d; finish the run with --resume.",
                folder.path,
                self._outcome.steps,
            )
        try:
            # A cast without calibration's tables keeps the ones that change nothing.
            self.policy.load_state_dict(self.policy.state_dict() | {k: torch.tensor(v) for k, v in weights.items()})
        except RuntimeError:
            raise DuplexError(f"{folder.config} does not fit the trained network. Undo any edits to it.") from None
        self._roster_file = folder.characters
        self._roster_text: bytes | None = None
        self._read_roster()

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

    def evaluate(
        self, episodes: int = EPISODES, seed: int = EVALUATION_SEED, contexts: Mapping[str, Any] | None = None
    ) -> Figures:
        """Play the ONNX model for `episodes` episodes of each character, on seeds from `seed` up.

        `contexts` gives the values to play by name, as in {"gravity": [5, 20]}; every combination is played.
        Without it, they are the contexts of training and the config's `also_evaluate`.
        """
        if episodes < 1 or not 0 <= seed <= TRAINING_SEEDS - episodes:
            raise ConfigError(f"Evaluate 1 or more episodes, on seeds from 0 to {TRAINING_SEEDS - 1:,}.")
        self._read_roster()
        grids = [contexts] if contexts else [{}, *self.config.also_evaluate]
        settings = [setting for chosen in grids for setting in self.config.situations.drawn_grid(chosen)]
        grid = [setting for i, setting in enumerate(settings) if setting not in settings[:i]]
        with closing(open_world(self.config, self.policy.layout)) as world:
            self.policy.layout.require_same(world.layout)
            evaluator = Evaluator(world, self.policy, self.config, self._outcome.trait_scales, grid)
            evaluator.reins = {character.name: character.reined_in for character in self.figures.characters}
            best, vector = self._best()
            players = self._roster.vectors | ({} if best in self._roster.names else {best: vector})
            figures = renamed(evaluator.measure(episodes, seed, players), {name: name for name in self.characters})
            return self._diagnosed(figures)

    def test(self, expectations: str | PathLike[str]) -> list[Verdict]:
        """Check a file of expectations by playing the ONNX model."""
        wishes = load_document(Path(expectations), Expectations)
        self._read_roster()
        return check_expectations(wishes, self.policy, self.config, self._roster.vectors, self._best()[1])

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
    ) -> Adaptation:
        """Search for the personality that does best, with no training, and save it as the character `name`.

        The game is the run's or that of the file `config`, changed by `overrides` (as `--set` takes them), `env` (a
        game, or keys of the env section) and `opponent`. Best means the highest return, unless `reward` gives another
        as a function of (observation, action, info), or `traits` gives values to come near.
        """
        self._read_roster()
        name = self._roster.free_name("adapted") if name is None else name
        self._roster.require_free(name)
        changed = self.config.model_copy(update={"env": changed_game(self.config, config, overrides, env, opponent)})
        aim = Aim(changed, self.policy.layout, self._outcome.trait_scales, reward, traits or {})
        trained = [self._roster.names.get(own, own) for own in self._roster.ids]
        found = adapt(self.policy, aim, name, trained, contexts, evaluations, episodes, seed)
        self._read_roster()
        self._roster.save_personality(name, found.personality)
        self._read_roster()
        return found

    def save_character(
        self, name: str, blend: Mapping[str, float], dials: Mapping[str, float] | None = None, difficulty: float = 1.0
    ) -> None:
        """Add a named setting to the run's characters.yaml, and so to every later export."""
        self._read_roster()
        self._roster.save(name, blend, dials or {}, difficulty)
        self._read_roster()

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
        if manifest.exists() and b'"handicap_index"' not in manifest.read_bytes():
            raise ConfigError(f"The manifest would replace {manifest}, which is something else. Choose another name.")
        self._read_roster()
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

    @cached_property
    def model(self) -> Model:
        """The export, in memory."""
        return Model(
            self._graph.model, build_manifest(self._graph, self.config, self.figures, self.controls, self._roster)
        )

    def _best(self) -> tuple[str, np.ndarray]:
        """The trained character that sets the bar for quality, even if it was dropped."""
        best = int(np.argmax([character.mean_return for character in self._outcome.figures.characters]))
        return self._roster.ids[best], self.policy.personalities()[best]

    def _read_roster(self) -> None:
        """Again before each use, since the designer may have edited it."""
        outcome, text = self._outcome, self._roster_file.read_bytes() if self._roster_file.exists() else b""
        if text == self._roster_text:
            return
        first_names = descriptive_names(outcome.figures)
        latents = self.policy.personalities()[:, :-1] if self.config.latent_size else None
        self._roster = roster = Roster(self._roster_file, self.config, first_names, latents)
        names = roster.names or {"lead": "lead"}  # with only made characters left, the lead's figures are the cast's
        kept = [i for i, own in enumerate(roster.ids) if own in names]
        dials = [
            dial.model_copy(update={key: [getattr(dial, key)[i] for i in kept] for key in ("values", "qualities")})
            for dial in outcome.controls.dials
        ]
        self.characters, self.controls = list(roster.vectors), Controls(dials=dials)
        self.figures = self._diagnosed(renamed(outcome.figures, names))
        self._roster_text = text
        self.__dict__.pop("model", None)

    def _diagnosed(self, figures: Figures) -> Figures:
        idle = [dial.name for dial in self.controls.dials if not dial.works]
        return figures.model_copy(update={"problems": diagnose(figures, idle)})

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
            return mlagents_export(self.policy, self.model.manifest, baked)
        if baked:
            return bake_into(self._graph.model, self.model.manifest, baked)
        return self._graph.model, self.model.manifest

    @cached_property
    def _graph(self) -> Graph:
        return verified_graph(self.policy)
