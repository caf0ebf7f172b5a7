"""Runs mlagents-envs beside a current protobuf, which onnx needs, without touching its installed files.

Its message modules were generated for a protobuf that let them build descriptors by hand, and raise on any later one.
Each also carries its schema as bytes, which is all that today's protobuf needs to make the same classes.
"""

import ast
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.internal import builder

from duplex_sdk.errors import ConfigError

MESSAGE_MODULES = "mlagents_envs.communicator_objects.*_pb2"


class MessageImporter:
    """Makes a message module from the schema in its file, and never runs the file."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        found = PathFinder.find_spec(name, path) if fnmatchcase(name, MESSAGE_MODULES) else None
        loader: Any = self
        return found and ModuleSpec(name, loader, origin=found.origin)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        schema = _schema(Path(module.__spec__.origin))
        for dependency in descriptor_pb2.FileDescriptorProto.FromString(schema).dependency:
            import_module(dependency.removesuffix(".proto").replace("/", ".") + "_pb2")
        module.DESCRIPTOR = descriptor_pool.Default().AddSerializedFile(schema)
        builder.BuildMessageAndEnumDescriptors(module.DESCRIPTOR, vars(module))
        builder.BuildTopDescriptorsAndMessages(module.DESCRIPTOR, module.__name__, vars(module))


def repair_mlagents_envs() -> None:
    """Call before anything imports `mlagents_envs`."""
    if find_spec("mlagents_envs") is None:
        raise ConfigError(
            "Training in Unity needs mlagents-envs. Install this package with its extra: duplex-sdk[unity]."
        )
    sys.meta_path.insert(0, MessageImporter())
    # Each release decodes camera images in one layout only, and which one Unity sends depends on its package version.
    decoder = import_module("duplex_sdk.envs.unity.images").decode_image
    vars(import_module("mlagents_envs.rpc_utils"))["_observation_to_np_array"] = decoder


def _schema(file: Path) -> bytes:
    nodes = ast.walk(ast.parse(file.read_bytes()))
    value = next(node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "serialized_pb")
    if isinstance(value, ast.Call):  # the older generator wrote text, and a call that encodes it
        return ast.literal_eval(value.args[0]).encode("latin-1")
    return ast.literal_eval(value)
