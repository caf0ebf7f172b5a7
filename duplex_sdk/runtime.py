"""Plays an exported cast with numpy and onnxruntime alone."""

import json
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from duplex_sdk.contexts import Contexts
from duplex_sdk.crowd import draw_crowd
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.nesting import flat_mask, nest, pick
from duplex_sdk.sphere import blend_latents

FORMAT = 1
TOLERANCE = 1e-4

Who = str | int | Sequence[str | int] | np.ndarray
"""A character's name or number, one of those for each NPC, or personality vectors: one, or one for each NPC."""


class Model:
    """An exported cast. Use `Model.load("cast.onnx")`."""

    def __init__(self, graph: bytes, manifest: dict[str, Any]) -> None:
        if manifest["format"] > FORMAT:
            raise DuplexError(f"This model has format {manifest['format']}. Upgrade duplex-sdk to run it.")
        self.manifest = manifest
        self.characters: list[str] = [character["name"] for character in manifest["characters"]]
        self.session = open_session(graph)
        self._personalities = np.array([character["personality"] for character in manifest["characters"]], np.float32)
        self._latent_size: int = manifest.get("latent_size", 0)
        self._numbers: dict[Any, int] = {key: i for i in range(len(self.characters)) for key in (i, str(i))}
        self._numbers |= {entry["id"]: i for i, entry in enumerate(manifest["characters"]) if entry.get("id")}
        self._numbers |= {name: i for i, name in enumerate(self.characters)}
        self._contexts = Contexts(manifest.get("contexts", []))
        self._inputs = {spec["name"]: spec for spec in manifest["inputs"]}
        outputs = [spec for spec in manifest["outputs"] if spec["path"][0] == "action"]
        self._buttons = [spec["path"][1:] for spec in outputs if spec["dtype"] == "int64"]
        self._histories: dict[Hashable, np.ndarray] = {}

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Model":
        """Open FILE.onnx and its manifest FILE.json, and check that they belong together."""
        path = Path(path)
        try:
            graph, manifest = path.read_bytes(), json.loads(path.with_suffix(".json").read_bytes())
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
        character: str | int | Mapping[str, float],
        dials: Mapping[str, float] | None = None,
        difficulty: float | None = None,
    ) -> np.ndarray:
        """The vector for a character, or for a blend such as {"lead": 1, "character-2": 3}.

        `difficulty` is the share of its score that it keeps. Left out, it and the dials stay as the character has them.
        """
        blend: Mapping[Any, float] = character if isinstance(character, Mapping) else {character: 1}
        weights = np.array(list(blend.values()), np.float32)
        if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
            raise ConfigError(f"A blend needs weights of 0 or more, not all 0; got {dict(blend)}.")
        shares, parts = weights / weights.sum(), self._personalities[[self._number(name) for name in blend]]
        vector = shares @ parts
        if self._latent_size:
            vector[: self._latent_size] = blend_latents(shares, parts[:, : self._latent_size])
        known = {dial["name"]: dial["index"] for dial in self.manifest["dials"]}
        for name, value in (dials or {}).items():
            if name not in known:
                raise ConfigError(f"There is no dial {name!r}. This model has {', '.join(known) or 'none'}.")
            vector[known[name]] = _within(f"The dial {name}", value, -1)
        if difficulty is not None:
            vector[self.manifest["handicap_index"]] = 1 - _within("The difficulty", difficulty, 0)
        return vector

    def dial_for(self, character: str | int, dial: str, value: float) -> float:
        """The setting at which the character's trait is nearest to `value`, in the game's own units."""
        values = self.manifest["characters"][self._number(character)].get("dial_values", {}).get(dial)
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
        reach = self.manifest.get("crowd_reach", 1)
        return draw_crowd(self._personalities, self._latent_size, len(self.manifest["dials"]), reach, count, seed)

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

        `context` gives each context's value by name: once, or in a list with an entry for each NPC.
        `npc` is any id, or one for each NPC; a model that stacks frames keeps a history under it.
        `sampled` overrides the manifest's choice between the deterministic and the sampled action.
        """
        for name, value in {"context": context, "action_mask": action_mask}.items():
            if value is not None and name not in self._inputs:
                raise ConfigError(f"This model has no {name} input, and would ignore it. Leave it out.")
        personality = self._vectors(who)
        if "baked" in self.manifest and not np.allclose(personality, self.manifest["baked"]["personality"]):
            raise ConfigError(f"This model plays only {self.characters[0]}. Export it without --bake to choose.")
        if action_mask is None and isinstance(observation, Mapping):
            action_mask = observation.get("action_mask")  # where PettingZoo's games often keep it
        given = {
            "observation": observation,
            "personality": personality,
            "context": self._context(context),
            "action_mask": None if action_mask is None else flat_mask(action_mask, self._buttons),
        }
        feed = {name: _tensor(spec, given) for name, spec in self._inputs.items() if name != "history"}
        first = self.manifest["inputs"][0]
        alone = feed[first["name"]].ndim == len(first["shape"])
        count = 1 if alone else len(feed[first["name"]])
        npcs: Any = [npc] if alone else npc
        if remembers := "history" in self._inputs:
            feed["history"] = self._recall(npcs)
        for name, tensor in feed.items():
            if tensor.ndim == len(self._inputs[name]["shape"]):
                feed[name] = np.repeat(tensor[None], count, 0)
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

    def _vectors(self, who: Who) -> np.ndarray:
        if isinstance(who, str | int | np.integer):
            return self._personalities[self._number(who)]
        if isinstance(who, np.ndarray) and who.dtype.kind == "f":
            return who
        names = who.tolist() if isinstance(who, np.ndarray) else who
        if not (len(names) and isinstance(names[0], str)) and np.asarray(who).dtype.kind == "f":
            return np.asarray(who, np.float32)
        try:
            return self._personalities.take(np.fromiter(map(self._numbers.__getitem__, names), int, len(names)), 0)
        except KeyError as unknown:
            raise self._no_such(unknown.args[0]) from None

    def _number(self, character: Any) -> int:
        if character not in self._numbers:
            raise self._no_such(character)
        return self._numbers[character]

    def _no_such(self, character: Any) -> ConfigError:
        return ConfigError(f"There is no character {str(character)!r}. This cast has {', '.join(self.characters)}.")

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
        blank = np.zeros(self._inputs["history"]["shape"], np.float32)
        return np.array([self._histories.get(npc, blank) for npc in npcs]).reshape(-1, len(blank))


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the network is small, and a game needs its other cores
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _tensor(spec: dict[str, Any], given: dict[str, Any]) -> np.ndarray:
    try:
        value = pick(given, spec["path"])
    except (KeyError, IndexError, TypeError):
        value = None
    if value is None:
        raise ConfigError(f"This model needs {spec['name']}, with shape {spec['shape']} for each NPC.")
    tensor = np.asarray(value, np.float32)
    if spec["shape"] not in (list(tensor.shape), list(tensor.shape[1:])):
        raise ConfigError(f"{spec['name']} has shape {list(tensor.shape)}; each NPC's should be {spec['shape']}.")
    if not np.isfinite(tensor).all():
        raise ConfigError(f"{spec['name']} holds NaN or infinity. Give the model finite numbers.")
    return tensor


def _within(what: str, value: float, low: int) -> float:
    if not low <= value <= 1:
        raise ConfigError(f"{what} goes from {low} to 1; got {value}.")
    return value
