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
from duplex_sdk.spec.inputs import MASK, Input, InputError, Mask, observed_mask
from duplex_sdk.spec.manifests import FORMAT, declared_inputs, migrated
from duplex_sdk.spec.nesting import nest
from duplex_sdk.spec.who import Character, Personalities, Who

__all__ = ["FORMAT", "TOLERANCE", "Model", "Who", "open_session"]

TOLERANCE = 1e-4


class Model:
    """An exported cast. Use `Model.load("cast.onnx")`."""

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
        """Open FILE.onnx and its manifest FILE.json, and check that they belong together."""
        path = Path(path)
        try:
            graph = path.read_bytes()
            manifest = json.loads(path.with_suffix(".json").read_bytes())
            if manifest.get("target") == "mlagents":
                raise ConfigError(f"{path} is for Unity's Behavior Parameters. Export it without --target mlagents.")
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
        """The vector for a character, or for a blend such as {"lead": 1, "character-2": 3}.

        `difficulty` is the share of its score that it keeps. Left out, it and the dials stay as the character has them.
        A blend of two characters that were measured to mix badly logs a warning, once.
        """
        return self._personalities.blend(character, dials, difficulty)

    def dial_for(self, character: str | int, dial: str, value: float) -> float:
        """The setting at which the character's trait is nearest to `value`, in the game's own units."""
        entry = self.manifest["characters"][self._personalities.number(character)]
        values = entry.get("dial_values", {}).get(dial)
        if values is None:
            raise ConfigError(
                f"The dial {dial!r} was not measured on {character}. Name a dial and a trained character."
            )
        settings = next(entry["settings"] for entry in self.manifest["dials"] if entry["name"] == dial)
        return float(np.interp(value, np.maximum.accumulate(values), settings))

    def crowd(self, count: int, seed: int = 0) -> np.ndarray:
        """Personalities [count, Z] that all differ: each mostly one character, with some of another, and its own dials.

        An ADAP crowd covers the whole sphere instead, or is all zeros where the game supplies the latents.
        They come from a low-discrepancy sequence, so that they spread evenly, and the Unity package gives the same.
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
        """Actions ready for `env.step`, for one NPC or for a batch of them, nested as the game's spaces are.

        `who` is a character, a blend or a personality vector, or a list with one of those for each NPC.
        `context` gives each context's value by name: once, or in a list with an entry for each NPC.
        `npc` is any id, or one for each NPC; a model that stacks frames keeps a history under it.
        `sampled` overrides the manifest's choice between the deterministic and the sampled action.
        """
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
            feed = {name: _tensor(declared, given) for name, declared in self._inputs.items() if name != "history"}
        except InputError as error:
            raise ConfigError(str(error)) from None
        first = self.manifest["inputs"][0]
        alone = feed[first["name"]].ndim == len(first["shape"])
        count = 1 if alone else len(feed[first["name"]])
        npcs: Any = [npc] if alone else npc
        if remembers := "history" in self._inputs:
            feed["history"] = self._recall(npcs)
        for name, tensor in feed.items():
            if tensor.ndim == len(self._inputs[name].shape):
                feed[name] = tensor[None].repeat(count, 0)
            elif len(tensor) != count:
                hint = " Whole numbers name characters; write a vector as floats." * (name == "personality")
                what = "npc" if name == "history" else name
                raise ConfigError(f"{what} has {len(tensor)} rows, but the observation has {count}.{hint}")

        plays = self.manifest["plays"] if sampled is None else "sampled_action" if sampled else "action"
        specs = [spec for spec in self.manifest["outputs"] if spec["path"][0] == plays]
        outputs = self.session.run([spec["name"] for spec in specs] + ["next_history"] * remembers, feed)
        if remembers:
            self._histories.update(zip(npcs, map(np.copy, outputs.pop()), strict=True))
        return nest([(spec["path"][1:], out[0] if alone else out) for spec, out in zip(specs, outputs, strict=True)])

    def reset(self, npc: Hashable = None) -> None:
        """Forget an NPC's history when it dies or its episode ends. Without an id, forget everyone's."""
        if npc is None:
            self._histories.clear()
        self._histories.pop(npc, None)

    def self_check(self) -> None:
        """Raise unless the model gives the manifest's reference outputs."""
        for pair in self.manifest["references"]:
            feed = {name: np.array(values, np.float32) for name, values in pair["inputs"].items()}
            outputs = self.session.run(list(pair["outputs"]), feed)
            for (name, expected), actual in zip(pair["outputs"].items(), outputs, strict=True):
                if not np.allclose(actual, expected, rtol=TOLERANCE, atol=self.manifest["tolerance"]):
                    raise DuplexError(f"The model's {name} is not what its manifest expects. Export the run again.")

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
    rows = array.reshape(-1, math.prod(declared.shape))
    if (faults := declared.faults(rows)).any():
        raise InputError(declared.explain(rows[faults.argmax()]))
    return array.astype(np.float32, copy=False)
