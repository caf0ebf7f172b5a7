"""Reading an exported model's manifest, of any format. docs/export.md gives the keys."""

import math
from typing import Any

from duplex_sdk.errors import DuplexError
from duplex_sdk.spec.inputs import MASK, Input, Mask

FORMAT = 2
FORMAT_1_LACKS: dict[str, Any] = {"calibrated": None, "crowd_reach": 1.0, "weak_blends": []}


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest in the present format."""
    if manifest["format"] > FORMAT:
        raise DuplexError(f"This model has format {manifest['format']}. Upgrade duplex-sdk to run it.")
    return _from_format_1(manifest) if manifest["format"] == 1 else manifest


def declared_inputs(manifest: dict[str, Any]) -> dict[str, Input | Mask]:
    """What each input accepts, by name."""
    inputs: dict[str, Input | Mask] = {}
    for port in manifest["inputs"]:
        if port["name"] == MASK:
            buttons = [output["path"][1:] for output in _buttons(manifest)]
            inputs[MASK] = Mask(port["shape"][0], port["limits"]["branches"], buttons)
        else:
            inputs[port["name"]] = Input(port["name"], port["path"], port["shape"], port["limits"])
    return inputs


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 measured no crowds or blends, and declared no ranges. A mask's branches are known if there is one."""
    one_branch = sum(math.prod(output["shape"]) for output in _buttons(manifest)) == 1
    inputs = []
    for port in manifest["inputs"]:
        mask = {"kind": "mask", "branches": port["shape"] if one_branch else []}
        inputs.append({"limits": mask if port["name"] == MASK else None} | port)
    return FORMAT_1_LACKS | manifest | {"format": FORMAT, "inputs": inputs}


def _buttons(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    return [port for port in manifest["outputs"] if port["path"][0] == "action" and port["dtype"] == "int64"]
