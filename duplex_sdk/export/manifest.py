"""The JSON file beside a model, which tells an engine how to use it. docs/export.md gives the format."""

import json
from typing import Any

from duplex_sdk.analysis.controls import Controls
from duplex_sdk.analysis.figures import Figures
from duplex_sdk.config import Config
from duplex_sdk.export.graph import OPSET, Graph
from duplex_sdk.export.verify import reference_pairs, tolerances
from duplex_sdk.policy import DIAL_SETTINGS
from duplex_sdk.roster import Roster
from duplex_sdk.runtime import FORMAT


def build_manifest(
    graph: Graph, config: Config, figures: Figures, controls: Controls, roster: Roster
) -> dict[str, Any]:
    """`figures` and `controls` cover the trained characters that ship, under the roster's names."""
    policy, ids = graph.policy, {name: own for own, name in roster.names.items()}
    measured = {
        character.name: character.model_dump()
        | {"id": ids.get(character.name), "dial_values": {dial.name: dial.values[i] for dial in controls.dials}}
        for i, character in enumerate(figures.characters)
    }
    works = {dial.name: dial.works for dial in controls.dials}
    return {
        "format": FORMAT,
        "opset": OPSET,
        "plays": config.cast.plays,
        "characters": [
            {"name": name, "personality": vector.tolist()} | measured.get(name, {})
            for name, vector in roster.vectors.items()
        ],
        "dials": [
            {"name": name, "index": policy.characters + i, "works": works.get(name, True), "settings": [*DIAL_SETTINGS]}
            for i, name in enumerate(config.dials)
        ],
        "handicap_index": policy.style_size,
        "latent_size": config.latent_size,
        "latent_from": config.adap.latent if config.latent_size else None,
        "contexts": [_describe_context(entry) for entry in config.situations.entries],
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


def _describe_context(entry: dict[str, Any]) -> dict[str, Any]:
    values = {"choices": list(map(str, entry["choices"]))} if "choices" in entry else {"range": list(entry["range"])}
    return {"name": entry["name"], "index": entry["index"]} | values
