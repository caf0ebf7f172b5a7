"""The JSON file beside a model, which tells an engine how to use it. docs/export.md gives the format."""

import json
from pathlib import Path
from typing import Any

from duplex_sdk.config import Config
from duplex_sdk.errors import ConfigError
from duplex_sdk.export.graph import OPSET, Graph
from duplex_sdk.export.verify import reference_pairs, tolerances
from duplex_sdk.networks.personality import DIAL_SETTINGS
from duplex_sdk.results.shipped import Shipped
from duplex_sdk.runtime import FORMAT


def build_manifest(graph: Graph, config: Config, shipped: Shipped) -> dict[str, Any]:
    policy = graph.policy
    figures = shipped.figures
    controls = shipped.controls
    works = {dial.name: dial.works for dial in controls.dials}
    return {
        "format": FORMAT,
        "opset": OPSET,
        "plays": config.cast.plays,
        "characters": [_describe_character(shipped, name) for name in shipped.characters],
        "dials": [
            {"name": name, "index": policy.characters + i, "works": works.get(name), "settings": [*DIAL_SETTINGS]}
            for i, name in enumerate(config.dials)
        ],
        "calibrated": shipped.calibrated,
        "weak_blends": [blend.model_dump(mode="json") for blend in controls.weak_blends],
        "crowd_reach": shipped.crowd_reach,
        "handicap_index": policy.style_size,
        **policy.space.described(),
        "contexts": [_describe_context(entry) for entry in config.context_space.entries],
        "figures": figures.model_dump(exclude={"characters"}),
        "inputs": [port.describe() for port in graph.inputs],
        "outputs": [port.describe() for port in graph.outputs],
        "tolerance": float(tolerances(policy).max()),
        "references": reference_pairs(graph),
    }


def manifest_text(manifest: dict[str, Any]) -> str:
    """Indented for reading, but for the references, whose images would take a line for each pixel."""
    head = json.dumps({key: value for key, value in manifest.items() if key != "references"}, indent=2, allow_nan=False)
    return f'{head[:-2]},\n  "references": {json.dumps(manifest["references"], allow_nan=False)}\n}}\n'


def require_replaceable(model: Path, manifest: Path) -> None:
    """Only an earlier export may be replaced."""
    if manifest.exists() and b'"handicap_index"' not in manifest.read_bytes():
        raise ConfigError(f"The manifest would replace {manifest}, which is something else. Choose another name.")
    if model.exists() and not (manifest.exists() or b"/policy/actor/" in model.read_bytes()):  # our layers' names
        raise ConfigError(f"{model} is not a model that `duplex export` wrote. Choose another name, or delete it.")


def _describe_character(shipped: Shipped, name: str) -> dict[str, Any]:
    entry = {"name": name, "personality": shipped.vectors[name].tolist()}
    measured = {character.name: character for character in shipped.figures.characters}
    if name not in measured:
        return entry
    rows = [(dial, dial.characters.index(name)) for dial in shipped.controls.dials if name in dial.characters]
    entry |= measured[name].model_dump()
    entry["id"] = shipped.ids[name]
    entry["dial_values"] = {dial.name: dial.values[row] for dial, row in rows}
    entry["dial_works"] = {dial.name: dial.moves[row] for dial, row in rows}
    return entry


def _describe_context(entry: dict[str, Any]) -> dict[str, Any]:
    values = {"choices": list(map(str, entry["choices"]))} if "choices" in entry else {"range": list(entry["range"])}
    return {"name": entry["name"], "index": entry["index"]} | values
