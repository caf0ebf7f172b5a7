"""The one table of what a cast can be exported for."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

from duplex_sdk.errors import ConfigError

if TYPE_CHECKING:
    from duplex_sdk.export.baking import Baked
    from duplex_sdk.export.graph import Graph

# Exporters are named, not imported, so that `duplex --help` can list the targets without loading torch.
TARGETS = {
    "onnx": "duplex_sdk.export.plain:plain_export",
    "mlagents": "duplex_sdk.export.mlagents.graph:mlagents_export",
}
DEFAULT_TARGET = "onnx"


class Exporter(Protocol):
    def __call__(self, plain: "Graph", manifest: dict[str, Any], baked: "Baked | None") -> tuple[bytes, dict[str, Any]]:
        """The checked ONNX model for one target and its manifest, from the plain export's graph and manifest.

        A model that `runtime.Model` cannot play names its target under the manifest's key `target`.
        """


def exporter_for(target: str) -> Exporter:
    if target not in TARGETS:
        raise ConfigError(f"The target should be {' or '.join(TARGETS)}; got {target!r}.")
    return resolve_name(TARGETS[target])
