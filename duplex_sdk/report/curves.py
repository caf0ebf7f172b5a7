"""Learning curves, read back from the TensorBoard events that training wrote."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from tensorboardX.proto.event_pb2 import Event

MOST_POINTS = 60
# A record is its length and a checksum, then its bytes and another checksum.
HEADER = struct.Struct("<QI")
CHECKSUM_BYTES = 4


def read_curves(events: Path) -> dict[str, np.ndarray]:
    """Each tag's [steps, values], averaged down to a number of points that a plot can show."""
    curves: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for path in sorted(events.glob("events.out.tfevents.*")):
        for event in _events(path.read_bytes()):
            for value in event.summary.value:
                points = curves[value.tag]
                while points and points[-1][0] >= event.step:  # lost in a crash, and played again on resuming
                    points.pop()
                points.append((event.step, value.simple_value))
    return {tag: _thinned(np.array(points)) for tag, points in curves.items()}


def _events(records: bytes) -> Iterator[Event]:
    """Up to the first that is half-written, as the last of a killed run may be."""
    end = 0
    while end + HEADER.size < len(records):
        start = end + HEADER.size
        end = start + HEADER.unpack_from(records, end)[0] + CHECKSUM_BYTES
        if end > len(records):
            return
        try:
            yield Event.FromString(records[start : end - CHECKSUM_BYTES])
        except DecodeError:
            return


def _thinned(points: np.ndarray) -> np.ndarray:
    return np.transpose([group.mean(0) for group in np.array_split(points, min(len(points), MOST_POINTS))])
