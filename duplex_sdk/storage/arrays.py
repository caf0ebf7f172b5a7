"""Named arrays as a safetensors file, with a checksum and the format that they are in."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.errors import DuplexError

FORMAT = 2  # of a run. Each file says its own, since a run that trains on replaces them one at a time.


class Unpacked(NamedTuple):
    arrays: State
    metadata: dict[str, str]
    format: int


def pack(arrays: State, **metadata: str) -> bytes:
    # safetensors writes an array's memory as it lies, so a strided view has to be copied first.
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return save(arrays, metadata | {"format": str(FORMAT), "crc32": _checksum(arrays)})


def unpack(path: Path) -> Unpacked:
    with safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        metadata = file.metadata()
    if metadata["crc32"] != _checksum(arrays):
        raise ValueError("its checksum is wrong")
    return Unpacked(arrays, metadata, int(metadata.get("format", 1)))


def _checksum(arrays: State) -> str:
    crc = 0
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].reshape(-1).data, crc)
    return str(crc)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DuplexError:
        raise
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise DuplexError(f"{path} is damaged or half-written ({reason}). Restore it from a copy.") from None
