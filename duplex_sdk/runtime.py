"""Plays an exported cast with numpy and onnxruntime alone."""

import json
import math
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.spec.contexts import Contexts
from duplex_sdk.spec.inputs import MASK, Input, InputError, Mask, finite, observed_mask
from duplex_sdk.spec.manifests import FORMAT, declared_inputs, migrated
from duplex_sdk.spec.nesting import nest
from duplex_sdk.spec.who import Character, Personalities, Who

__all__ = ["FORMAT", "TOLERANCE", "Model", "Who", "open_session"]

TOLERANCE = 1e-4


class Model:
    """An exported cast, which plays without torch. Get one from `Model.load` or `Cast.model`.

    Attributes:
        characters: The characters' names, in the order of their numbers.
        manifest: The contents of the model's [manifest](export.md).
        session: The onnxruntime session that runs the model.
    """

    def __init__(self, graph: bytes, manifest: dict[str, Any]) -> None:
        self.manifest = migrated(manifest)
        self.session = open_session(graph)
        self._personalities = Personalities(self.manifest)
        self.characters = self._personalities.names
        self._contexts = Contexts(self.manifest["contexts"])
        self._inputs = declared_inputs(self.manifest)
        self._histories: dict[Hashable, np.ndarray] = {}

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Model":
        """Open an exported model and its manifest, and check that they belong together.

        Args:
            path: The `.onnx` file. Its manifest has to lie beside it, under the same name with `.json`.

        Returns:
            The model, ready to play.

        Raises:
            ConfigError: One of the two files is missing, or the model was exported for another target than `onnx`.
            DuplexError: The files are damaged, do not belong together, or were written by a newer release.
        """
        path = Path(path)
        try:
            graph = path.read_bytes()
            manifest = json.loads(path.with_suffix(".json").read_bytes())
            if "target" in manifest:
                raise ConfigError(
                    f"{path} is for another program to play. "
                    f"To play it here, export it without --target {manifest['target']}."
                )
            model = cls(graph, manifest)
            model.self_check()
        except FileNotFoundError as error:
            raise ConfigError(f"There is no {error.filename}. Keep the .onnx and its .json side by side.") from None
        except DuplexError:
            raise
        except Exception as error:  # onnxruntime's errors share no base class
            raise DuplexError(f"{path} or its manifest is damaged ({error}). Export the run again.") from error
        return model

    def personality(
        self,
        character: Character,
        dials: Mapping[str, float] | None = None,
        difficulty: float | None = None,
    ) -> np.ndarray:
        """Make the personality vector of a character or a blend, to pass to `act` as `who`.

        If you blend two characters that were measured to play badly together, a warning is logged once.

        Args:
            character: A character's name or number, or a blend such as `{"lead": 1, "character-2": 3}`.
            dials: Settings from -1 to 1, by the dial's name. A dial that you leave out stays as the character has it.
            difficulty: The share that it keeps of its advantage over random play, from 0 to 1.
                By default it stays as the character has it.

        Returns:
            The vector.

        Raises:
            ConfigError: A character or a dial is unknown, or a number is out of range.
        """
        return self._personalities.blend(character, dials, difficulty)

    def dial_for(self, character: str | int, dial: str, value: float) -> float:
        """Find the setting of a dial that brings a character's trait nearest to a value.

        Args:
            character: A trained character's name or number.
            dial: The dial's name, which is that of its trait.
            value: The value that you want, in the game's own units.

        Returns:
            The setting, from -1 to 1.

        Raises:
            ConfigError: The character is unknown, or the dial was not measured on it.
        """
        entry = self.manifest["characters"][self._personalities.number(character)]
        values = entry.get("dial_values", {}).get(dial)
        if values is None:
            raise ConfigError(
                f"The dial {dial!r} was not measured on {character}. Name a dial and a trained character."
            )
        settings = next(entry["settings"] for entry in self.manifest["dials"] if entry["name"] == dial)
        return float(np.interp(value, np.maximum.accumulate(values), settings))

    def crowd(self, count: int, seed: int = 0) -> np.ndarray:
        """Make personalities for a crowd, which all differ and are spread evenly.

        Each is mostly one character, with some of another, and has its own dial settings. An ADAP crowd is drawn from
        the whole population instead, or is all zeros if the game supplies the personalities.

        Args:
            count: How many NPCs there are.
            seed: Which crowd you get. The Unity package gives the same crowd for the same seed.

        Returns:
            One personality vector in each row, to pass to `act` as `who`.
        """
        personalities = self._personalities
        return personalities.space.crowd(personalities.cast, self.manifest["crowd_reach"], count, seed)

    def act(
        self,
        observation: Any,
        who: Who,
        *,
        context: Any = None,
        action_mask: Any = None,
        npc: Hashable | Sequence[Hashable] | np.ndarray = None,
        sampled: bool | None = None,
    ) -> Any:
        """Choose actions for one NPC, or for a batch of them.

        Args:
            observation: What the game gave, nested as its observation space is. For a batch, each array has one row
                for each NPC.
            who: A character's name or number, a blend or a personality vector, or a list with one for each NPC.
            context: Each context's value by name, such as `{"gravity": 10}`, or a list with one such dict for each
                NPC. A cast that was trained with contexts needs it.
            action_mask: Which discrete actions are allowed, if the cast was trained with a mask and the observation
                does not hold it.
            npc: Any id for the NPC, or a list with one for each NPC. A model that remembers its last frames needs it,
                and keeps each NPC's frames under its id.
            sampled: True to draw each action at random, by how likely the character is to take it, and False for its
                likeliest action. By default the config's `cast.plays` decides.

        Returns:
            Actions that are ready for the game's `step`, nested as its action space is.

        Raises:
            ConfigError: An input is missing, has the wrong shape or is out of range, or a character is unknown.
        """
        feed = self._read_inputs(observation, who, context, action_mask)
        first = self.manifest["inputs"][0]
        alone = feed[first["name"]].ndim == len(first["shape"])
        count = 1 if alone else len(feed[first["name"]])
        npcs: Any = [npc] if alone else npc
        ports = self._action_ports(sampled)
        names = [port["name"] for port in ports]
        if "history" in self._inputs:
            feed["history"] = self._recall(npcs)
            *actions, histories = self.session.run([*names, "next_history"], self._batched(feed, count))
            self._histories.update(zip(npcs, map(np.copy, histories), strict=True))
        else:
            actions = self.session.run(names, self._batched(feed, count))
        if alone:
            actions = [action[0] for action in actions]
        return nest([(port["path"][1:], action) for port, action in zip(ports, actions, strict=True)])

    def reset(self, npc: Hashable = None) -> None:
        """Forget an NPC's last frames. Call it when the NPC dies or its episode ends.

        Args:
            npc: The id that you gave to `act`. Without one, every NPC's frames are forgotten.
        """
        if npc is None:
            self._histories.clear()
        self._histories.pop(npc, None)

    def self_check(self) -> None:
        """Check that the model gives the actions that its manifest records. `load` does this for you.

        Raises:
            DuplexError: The model gives other actions.
        """
        for pair in self.manifest["references"]:
            feed = {name: np.array(values, np.float32) for name, values in pair["inputs"].items()}
            outputs = self.session.run(list(pair["outputs"]), feed)
            for (name, expected), actual in zip(pair["outputs"].items(), outputs, strict=True):
                if not np.allclose(actual, expected, rtol=TOLERANCE, atol=self.manifest["tolerance"]):
                    raise DuplexError(f"The model's {name} is not what its manifest expects. Export the run again.")

    def _read_inputs(self, observation: Any, who: Who, context: Any, action_mask: Any) -> dict[str, np.ndarray]:
        """Every input but the history, checked, each for one NPC or for a batch."""
        for name, value in {"context": context, "action_mask": action_mask}.items():
            if value is not None and name not in self._inputs:
                raise ConfigError(f"This model has no {name} input, and would ignore it. Leave it out.")
        try:
            given = {
                "observation": observation,
                "personality": self._personalities.vectors(who),
                "context": self._context(context),
                MASK: observed_mask(observation) if action_mask is None else action_mask,
            }
            return {name: _tensor(declared, given) for name, declared in self._inputs.items() if name != "history"}
        except InputError as error:
            raise ConfigError(str(error)) from None

    def _batched(self, feed: dict[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
        """The inputs with a row for each NPC. What was given once counts for all of them."""
        batch = {}
        for name, tensor in feed.items():
            if tensor.ndim == len(self._inputs[name].shape):
                tensor = tensor[None].repeat(count, 0)
            if len(tensor) != count:
                argument = "npc" if name == "history" else name
                message = f"{argument} has {len(tensor)} rows, but the observation has {count}."
                if name == "personality":
                    message += " Whole numbers name characters; write a vector as floats."
                raise ConfigError(message)
            batch[name] = tensor
        return batch

    def _action_ports(self, sampled: bool | None) -> list[dict[str, Any]]:
        plays = self.manifest["plays"]
        if sampled is not None:
            plays = "sampled_action" if sampled else "action"
        return [port for port in self.manifest["outputs"] if port["path"][0] == plays]

    def _context(self, context: Any) -> Any:
        if isinstance(context, Mapping):
            return self._contexts.encode(context)
        if isinstance(context, list) and context and isinstance(context[0], Mapping):
            return [self._contexts.encode(each) for each in context]
        return context

    def _recall(self, npcs: Any) -> np.ndarray:
        if not isinstance(npcs, Sequence | np.ndarray) or isinstance(npcs, str) or any(npc is None for npc in npcs):
            raise ConfigError(
                "This model remembers each NPC's last frames. Pass npc=, an id for each NPC, "
                "and call reset(npc) when its episode ends."
            )
        blank = np.zeros(self._inputs["history"].shape, np.float32)
        return np.array([self._histories.get(npc, blank) for npc in npcs]).reshape(-1, len(blank))


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the network is small, and a game needs its other cores
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _tensor(declared: Input | Mask, given: dict[str, Any]) -> np.ndarray:
    array = declared.read(given)
    if declared.kind != "numbers" or not finite(array).all():  # checking row by row is slower
        rows = array.reshape(-1, math.prod(declared.shape))
        faults = declared.faults(rows)
        if faults.any():
            raise InputError(declared.explain(rows[faults.argmax()]))
    return array.astype(np.float32, copy=False)
