"""Plays an exported cast with numpy and onnxruntime alone."""

import json
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import getitem
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from duplex_sdk.errors import ConfigError, DuplexError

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

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Model":
        """Open FILE.onnx and its manifest FILE.json, and check that they belong together."""
        path = Path(path)
        try:
            model = cls(path.read_bytes(), json.loads(path.with_suffix(".json").read_bytes()))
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
        handicap: float = 0.0,
    ) -> np.ndarray:
        """The vector for a character, or for a blend such as {"lead": 1, "character-2": 3}."""
        blend: Mapping[Any, float] = character if isinstance(character, Mapping) else {character: 1}
        weights = np.array(list(blend.values()), np.float32)
        if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
            raise ConfigError(f"A blend needs weights of 0 or more, not all 0; got {dict(blend)}.")
        vector = weights / weights.sum() @ self._personalities[[self._number(name) for name in blend]]
        known = {dial["name"]: dial["index"] for dial in self.manifest["dials"]}
        for name, value in (dials or {}).items():
            if name not in known:
                raise ConfigError(f"There is no dial {name!r}. This model has {', '.join(known) or 'none'}.")
            vector[known[name]] = _within(f"The dial {name}", value, -1)
        vector[self.manifest["handicap_index"]] = _within("The handicap", handicap, 0)
        return vector

    def act(
        self, observation: Any, who: Who, *, context: Any = None, action_mask: Any = None, sampled: bool | None = None
    ) -> Any:
        """Actions ready for `env.step`, for one NPC or for a batch of them, nested as the game's spaces are.

        `sampled` overrides the manifest's choice between the deterministic and the sampled action.
        """
        given = {"observation": observation, "personality": self._vectors(who)}
        if isinstance(action_mask, tuple):  # one array for each branch, as Gymnasium has it
            action_mask = np.hstack(action_mask)
        for name, value in {"context": context, "action_mask": action_mask}.items():
            if value is not None and not any(spec["name"] == name for spec in self.manifest["inputs"]):
                raise ConfigError(f"This model was trained without {name}, and would ignore it. Leave it out.")
            given[name] = value
        feed = {spec["name"]: _tensor(spec, given) for spec in self.manifest["inputs"]}
        first = self.manifest["inputs"][0]
        alone = feed[first["name"]].ndim == len(first["shape"])
        count = 1 if alone else len(feed[first["name"]])
        for spec in self.manifest["inputs"]:
            tensor = feed[spec["name"]]
            if tensor.ndim == len(spec["shape"]):
                feed[spec["name"]] = np.repeat(tensor[None], count, 0)
            elif len(tensor) != count:
                hint = " Whole numbers name characters; write a vector as floats." * (spec["name"] == "personality")
                raise ConfigError(f"{spec['name']} has {len(tensor)} rows, but the observation has {count}.{hint}")

        plays = self.manifest["plays"] if sampled is None else "sampled_action" if sampled else "action"
        specs = [spec for spec in self.manifest["outputs"] if spec["path"][0] == plays]
        outputs = self.session.run([spec["name"] for spec in specs], feed)
        return _nest([(spec["path"][1:], out[0] if alone else out) for spec, out in zip(specs, outputs, strict=True)])

    def self_check(self) -> None:
        """Raise unless the model gives the manifest's reference outputs."""
        for pair in self.manifest["references"]:
            feed = {name: np.array(values, np.float32) for name, values in pair["inputs"].items()}
            outputs = self.session.run(list(pair["outputs"]), feed)
            for (name, expected), actual in zip(pair["outputs"].items(), outputs, strict=True):
                if not np.allclose(actual, expected, rtol=TOLERANCE, atol=self.manifest["tolerance"]):
                    raise DuplexError(f"The model's {name} is not what its manifest expects. Export the run again.")

    def _vectors(self, who: Who) -> np.ndarray:
        array = np.asarray(who)
        if array.dtype.kind == "f":
            return array
        distinct, index = np.unique(np.asarray(who, object).astype(str), return_inverse=True)
        return self._personalities[[self._number(name) for name in distinct.tolist()]][index.reshape(array.shape)]

    def _number(self, character: str | int) -> int:
        name = str(character)
        if name in self.characters:
            return self.characters.index(name)
        if name.isdecimal() and int(name) < len(self.characters):
            return int(name)
        raise ConfigError(f"There is no character {name!r}. This cast has {', '.join(self.characters)}.")


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the network is small, and a game needs its other cores
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _tensor(spec: dict[str, Any], given: dict[str, Any]) -> np.ndarray:
    try:
        value = reduce(getitem, spec["path"], given)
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


def _nest(leaves: list[tuple[list, np.ndarray]]) -> Any:
    """Rebuild Dicts and Tuples from each leaf's path."""
    if not leaves[0][0]:
        return leaves[0][1]
    keys = dict.fromkeys(path[0] for path, _ in leaves)
    parts = {key: _nest([(path[1:], leaf) for path, leaf in leaves if path[0] == key]) for key in keys}
    return tuple(parts.values()) if list(parts) == list(range(len(parts))) else parts
