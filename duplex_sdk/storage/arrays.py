"""Named arrays as a safetensors file, with a checksum."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.errors import DuplexError


def pack(arrays: State, metadata: dict[str, str] | None = None) -> bytes:
    # safetensors writes an array's memory as it lies, so a strided view has to be copied first.
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return save(arrays, {**(metadata or {}), "crc32": _checksum(arrays)})


def unpack(path: Path) -> tuple[State, dict[str, str]]:
    with safe_open(path, "numpy") as file:
        arrays, metadata = {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    if "crc32" in metadata and metadata["crc32"] != _checksum(arrays):
        raise ValueError("its checksum is wrong")
    return arrays, metadata


def _checksum(arrays: State) -> str:
    crc = 0
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].reshape(-1).data, crc)
    return str(crc)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise DuplexError(f"{path} is damaged or half-written ({reason}). Restore it from a copy.") from None
