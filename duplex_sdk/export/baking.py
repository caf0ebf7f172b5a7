"""Fixes one personality and context inside a model, so that the game need not supply them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from duplex_sdk.runtime import Model, open_session

Baked = Mapping[str, ArrayLike]
"""The constant vector of each input that goes: `personality`, and `context` where there is one."""


def bake(model: bytes, manifest: dict[str, Any], baked: Baked) -> tuple[bytes, dict[str, Any]]:
    """The model and its manifest without the baked inputs, checked against the model as it was."""
    vectors = {name: np.asarray(vector, np.float32).reshape(1, -1) for name, vector in baked.items()}
    session = open_session(model)
    references = []
    for pair in manifest["references"]:
        inputs = {name: values for name, values in pair["inputs"].items() if name not in vectors}
        feed = {name: np.array(values, np.float32) for name, values in inputs.items()} | vectors
        outputs = zip(pair["outputs"], session.run(list(pair["outputs"]), feed), strict=True)
        references.append({"inputs": inputs, "outputs": {name: output.tolist() for name, output in outputs}})

    manifest = manifest | {
        "baked": {name: vector[0].tolist() for name, vector in vectors.items()},
        "characters": [c for c in manifest["characters"] if np.allclose(c["personality"], vectors["personality"])],
        "dials": [],
        "weak_blends": [],
        "contexts": [],
        "inputs": [port for port in manifest["inputs"] if port["name"] not in vectors],
        "references": references,
    }
    model = _freeze(model, vectors)
    Model(model, manifest).self_check()
    return model, manifest


def _freeze(model: bytes, vectors: dict[str, np.ndarray]) -> bytes:
    """Replace each input by its one row, repeated for every NPC."""
    proto = onnx.load_from_string(model)
    graph = proto.graph
    inputs = [value for value in graph.input if value.name not in vectors]
    constants = {"baked.first": np.array([0], np.int64), "baked.once": np.array([1], np.int64)}
    constants |= {f"baked.{name}": vector for name, vector in vectors.items()}
    nodes = [
        helper.make_node("Shape", [inputs[0].name], ["baked.shape"]),
        helper.make_node("Gather", ["baked.shape", "baked.first"], ["baked.count"]),
        helper.make_node("Concat", ["baked.count", "baked.once"], ["baked.repeats"], axis=0),
        *(helper.make_node("Tile", [f"baked.{name}", "baked.repeats"], [name]) for name in vectors),
    ]
    weights = [*graph.initializer, *(numpy_helper.from_array(array, name) for name, array in constants.items())]
    graph.CopyFrom(helper.make_graph([*nodes, *graph.node], graph.name, inputs, graph.output, weights))
    onnx.checker.check_model(proto, full_check=True)
    return proto.SerializeToString()
