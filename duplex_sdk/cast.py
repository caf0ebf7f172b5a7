"""A trained cast, as users hold it."""

import logging
import timeit
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from duplex_sdk.algorithms.registry import algorithm_of
from duplex_sdk.config import Config, Reference, load_document
from duplex_sdk.envs.world import TRAINING_SEEDS
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.evaluation.adaptation import EVALUATIONS, Adaptation, adapt
from duplex_sdk.evaluation.aims import Aim, changed_game
from duplex_sdk.evaluation.expectations import Expectations, Verdict, check_expectations
from duplex_sdk.evaluation.planning import MOST_EPISODES
from duplex_sdk.evaluation.rollouts import EVALUATION_SEED
from duplex_sdk.export.baking import Baked
from duplex_sdk.export.graph import Graph
from duplex_sdk.export.manifest import build_manifest, manifest_text, require_replaceable
from duplex_sdk.export.targets import DEFAULT_TARGET, exporter_for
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
MOST_TIMED_NPCS = 1000


class Cast:
    """A trained cast, which you can measure, test, add to and export. Get one from `train` or `Cast.load`.

    It follows the run's `characters.yaml`: when you edit that file, the next thing that you ask of the cast shows the
    edit. While the file has a mistake in it, whatever needs the characters raises a `ConfigError` that explains it.

    Attributes:
        run: The run's folder.
        config: The config that the cast was trained with, with every default filled in.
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
        """Open a finished run. Your game is not imported until a call needs to play it.

        Args:
            run: The folder that `train` wrote.
            env: The game, or a dict of keys of the config's `env` section. You need it only if you gave `train` a
                Python object that a run cannot store, such as a lambda.
            traits: The config's `traits` section, if you gave `train` trait functions that a run cannot store.

        Returns:
            The cast as it was when training last finished.

        Raises:
            ConfigError: The folder is not a run, or one of its YAML files has a mistake.
            DuplexError: The run has not finished training, is damaged, or was written by a newer release.
        """
        folder = RunFolder(Path(run))
        folder.read_layout()  # first, so that a wrong folder or a newer format is named as such
        if env and not isinstance(env, dict):
            env = {"id": env}
        config = folder.read_config({"env": env or {}, "traits": traits or {}})
        if config.env.cluster:  # which may be long gone, and evaluation is short
            config = config.model_copy(update={"env": config.env.model_copy(update={"cluster": None, "workers": None})})
        return cls(folder, config)

    @property
    def shipped(self) -> Shipped:
        """The cast that an export would now hold, with what has been measured of it. This never runs the game."""
        return self._keeper.shipped()

    @property
    def characters(self) -> list[str]:
        """The names of the characters that ship, in the order of `characters.yaml`."""
        return self.shipped.characters

    @property
    def figures(self) -> Figures:
        """The latest figures that the run has kept. This never runs the game."""
        return self.shipped.figures

    @property
    def controls(self) -> Controls:
        """What each dial was measured to do, and which blends play under the quality floor."""
        return self.shipped.controls

    @property
    def model(self) -> Model:
        """The model that `export` would write, held in memory and ready to play."""
        shipped = self.shipped
        if self._model is None or self._model[0] is not shipped:
            manifest = build_manifest(self._graph, self.config, shipped)
            self._model = (shipped, Model(self._graph.model, manifest))
        return self._model[1]

    def evaluate(
        self, episodes: int | None = None, seed: int = EVALUATION_SEED, contexts: Mapping[str, Any] | None = None
    ) -> Figures:
        """Play every character with the exported model, on seeds that training never used.

        Unless you give `seed` or `contexts`, or play only a few episodes, the run keeps the result, so that the report
        and the manifest show it too.

        Args:
            episodes: How many episodes each character plays in each context. By default, each plays until it is
                clear whether it meets the quality floor.
            seed: The first episode's seed. Later episodes count up from it.
            contexts: The values to play, by the context's name, such as `{"gravity": [5, 20]}`. Every combination is
                played. By default, they are the contexts of training and those of the config's `also_evaluate`.

        Returns:
            The figures of these episodes.

        Raises:
            ConfigError: An argument is out of range, or the game's spaces are not those of training.
            GameError: The game or a trait function failed.
        """
        last_first_seed = TRAINING_SEEDS - (episodes or MOST_EPISODES)
        if (episodes is not None and episodes < 1) or not 0 <= seed <= last_first_seed:
            raise ConfigError(f"Evaluate 1 or more episodes, on seeds from 0 to {TRAINING_SEEDS - 1:,}.")
        return self._keeper.evaluate(episodes, seed, contexts)

    def measure(self) -> Figures:
        """Play only the characters that have no figures yet, or everyone if the game has changed.

        Returns:
            The cast's figures. If the game cannot be played, or is a Unity game, the characters without figures are
            listed in `not_measured`.
        """
        return self._keeper.measure()

    def test(self, expectations: str | PathLike[str]) -> list[Verdict]:
        """Check your expectations of the cast, by playing the exported model.

        Args:
            expectations: The path of a YAML file of [expectations](testing.md).

        Returns:
            One verdict for each expectation and each character that it is about. A failed expectation raises nothing.

        Raises:
            ConfigError: The file has a mistake, or names a character or a trait that the cast lacks.
            GameError: The game or a trait function failed.
        """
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
        """Search for the personality that does best at a changed game or aim, and save it as a character.

        Nothing is trained. The search maximises a score, which is the return unless you give `reward` or `traits`.

        Args:
            name: The new character's name. By default it is `adapted`, with a number if that name is taken.
            env: Another game to play, or a dict of changes to the config's `env` section.
            config: The path of another config, whose game is played instead of the run's.
            overrides: Changes to the game, written as for `--set`, such as `["env.kwargs.wind=2"]`.
            contexts: The values to play, by the context's name, such as `{"gravity": [20]}`.
            opponent: A bot to beat in a game with two teams, as a function or as `file.py:function`.
            reward: Another reward to earn: a function of `(observation, action, info)`, or `file.py:function`.
            traits: The values that traits should come near, such as `{"speed": 3}`.
            evaluations: About how many personalities the search tries, from 50 to 10,000.
            episodes: How many episodes each of them plays. By default it is 4 or more.
            seed: The seed for the search's own choices.
            keep: Save the winner even if it misses the values in `traits`, or is worse than a trained character.

        Returns:
            How the winner played beside the best trained character, and whether it was saved.

        Raises:
            ConfigError: The name is taken, an argument is out of range, the game's spaces are not those of training,
                or the cast has only one character and no dials.
            GameError: The game, the opponent or the reward failed.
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
        problems = self.save_personality(name, found.personality)
        return found.model_copy(update={"saved": True, "problems": problems})

    def save_character(
        self, name: str, blend: Mapping[str, float], dials: Mapping[str, float] | None = None, difficulty: float = 1.0
    ) -> list[str]:
        """Add a character to the run's `characters.yaml`, and so to every later export. Then measure how it plays.

        Args:
            name: The new character's name.
            blend: How much of each character goes into it, such as `{"lead": 1, "character-2": 3}`.
            dials: Its setting of each dial, from -1 to 1. A dial that you leave out is at 0.
            difficulty: The share that it keeps of its advantage over random play, from 0 to 1.

        Returns:
            The new character's problems, such as being under the quality floor. They are also logged as warnings.

        Raises:
            ConfigError: The name is taken, a character or a dial is unknown, or a number is out of range.
        """
        self._keeper.roster().save(name, blend, dials or {}, difficulty)
        return self._problems_of_new(name)

    def save_personality(self, name: str, personality: Sequence[float], *, measure: bool = True) -> list[str]:
        """Add a character to the run's `characters.yaml` from a personality vector.

        Args:
            name: The new character's name.
            personality: Its vector, such as one from `Model.personality` or a row of `Model.crowd`.
            measure: Play the new character at once. Otherwise it has no figures until you call `measure`.

        Returns:
            The new character's problems, which are also logged as warnings. There are none if it is not measured.

        Raises:
            ConfigError: The name is taken, or a number is out of range.
        """
        self._keeper.roster().save_personality(name, personality)
        return self._problems_of_new(name) if measure else []

    def report(self, path: str | PathLike[str] | None = None) -> Path:
        """Write the [cast report](report.md), which is one HTML file that needs no network.

        Args:
            path: The file to write, whose name ends in `.html`. By default it is `report.html` in the run's folder.

        Returns:
            The path of the report.

        Raises:
            ConfigError: The name does not end in `.html`, or the file exists and is not a cast report.
            GameError: The game cannot be filmed, and the report would replace one that has replays.
        """
        from duplex_sdk.report.page import write_report  # late, since matplotlib is slow to load

        return write_report(self, path)

    def studio(self, port: int = 0, open_browser: bool = True) -> None:
        """Serve a page on this computer where the cast plays while you move its controls, until you press Ctrl-C.

        Args:
            port: The port to serve it on. With 0, any free port is taken.
            open_browser: Open the page in your browser.

        Raises:
            ConfigError: The port is in use, or the game is a Unity game.
            GameError: The game failed as it started.
        """
        from duplex_sdk.report.studio import serve  # late, since aiohttp is slow to load

        serve(self, port, open_browser)

    def export(
        self,
        path: str | PathLike[str],
        target: str = DEFAULT_TARGET,
        bake: str | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> Path:
        """Write the ONNX model and its manifest, once the model has been checked against the trained network.

        Args:
            path: The model's file, whose name ends in `.onnx`. The manifest goes beside it, and ends in `.json`.
            target: What will run the model: `onnx` for any ONNX runtime, or `mlagents` for the Behavior Parameters
                of Unity ML-Agents.
            bake: The name of one character. The model then plays only that character, and has no personality input.
            context: With `bake`, the value of each context to fix in the model, such as `{"gravity": 10}`.

        Returns:
            The path of the model.

        Raises:
            ConfigError: The target, the character or a context is unknown, or either file would replace something
                that is not an earlier export.
            DuplexError: The model failed its check. Nothing is written.
        """
        exporter = exporter_for(target)
        path = Path(path)
        if path.suffix != ".onnx":
            raise ConfigError(f"The model's file name should end in .onnx; got {path}.")
        manifest = path.with_suffix(".json")
        require_replaceable(path, manifest)
        self._keeper.look_at_game()
        baked = self._baked_inputs(bake, context)
        model, description = exporter(self._graph, self.model.manifest, baked)
        write_atomically({path: model, manifest: manifest_text(description).encode()})
        return path

    def latency(self) -> dict[int, float]:
        """Time the model on one core of this computer.

        Returns:
            The seconds that one decision takes, by the number of NPCs. It is timed for one, and for up to 1,000.
        """
        one_npc = {name: np.float32(rows) for name, rows in self.model.manifest["references"][0]["inputs"].items()}
        numbers_each = sum(row.size for row in one_npc.values())
        many = int(np.clip(TIMED_NUMBERS // numbers_each, 2, MOST_TIMED_NPCS))
        outputs = [port.name for port in self._graph.outputs if port.path[0] == self.config.cast.plays]
        seconds = {}
        for npcs in (1, many):
            feed = {name: row.repeat(npcs, 0) for name, row in one_npc.items()}
            decide = partial(self.model.session.run, outputs, feed)
            seconds[npcs] = min(timeit.repeat(decide, number=1, repeat=5))
        return seconds

    def act(self, observation: Any, who: Who, **options: Any) -> Any:
        """Choose actions for one NPC or for many, exactly as the exported model does.

        Args:
            observation: What the game gave, for one NPC or as a batch.
            who: A character's name, a blend or a personality vector, or a list with one of those for each NPC.
            **options: `context`, `action_mask`, `npc` and `sampled`, as for [`Model.act`](#modelact).

        Returns:
            Actions that are ready for the game's `step`.

        Raises:
            ConfigError: An input is missing, or does not fit the model.
        """
        return self.model.act(observation, who, **options)

    def _problems_of_new(self, name: str) -> list[str]:
        self.measure()
        problems = self.shipped.problems_of(name)
        for problem in problems:
            logger.warning(with_folders(problem, self.run))
        return problems

    def _baked_inputs(self, character: str | None, context: Mapping[str, Any] | None) -> Baked | None:
        if character is None:
            if context:
                raise ConfigError(
                    "A context is fixed only in a baked model. Name a character to bake, or leave it out."
                )
            return None
        baked = {"personality": self.model.personality(character)}
        if context or self.config.contexts:
            baked["context"] = self.config.context_space.encode(context or {})
        return baked

    @cached_property
    def _graph(self) -> Graph:
        return verified_graph(self.policy)
