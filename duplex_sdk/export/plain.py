"""The export for any ONNX runtime, from which the other targets start."""

from typing import Any

from duplex_sdk.export.baking import Baked, bake
from duplex_sdk.export.graph import Graph


def plain_export(plain: Graph, manifest: dict[str, Any], baked: Baked | None) -> tuple[bytes, dict[str, Any]]:
    if baked:
        return bake(plain.model, manifest, baked)
    return plain.model, manifest
