"""Camera and grid observations, channels last (Unity package 2) or first (package 3 and later)."""

import io
from collections.abc import Iterator, Sequence

import numpy as np
from mlagents_envs.base_env import DimensionProperty
from mlagents_envs.communicator_objects.observation_pb2 import PNG, ObservationProto
from PIL import Image

from duplex_sdk.errors import GameError

PNG_END = b"\0\0\0\0IEND\xae\x42\x60\x82"  # an empty last chunk and its checksum


def decode_image(observation: ObservationProto, expected_shape: Sequence[int] | None = None) -> np.ndarray:
    """One agent's image, in the shape that its sensor declares."""
    name = observation.name
    shape = tuple(expected_shape or observation.shape)
    if observation.compression_type != PNG:
        return np.array(observation.float_data.data, np.float32).reshape(shape)

    planes = np.concatenate(list(_pictures(observation.compressed_data)))
    size = planes.shape[1:]
    # Unity marks the axes along which a picture can be shifted, so the channels are the axis without a mark.
    marked_first = observation.dimension_properties[:1] == [DimensionProperty.NONE]
    first = shape[1:] == size and (marked_first or shape[:2] != size)
    image = _channels(planes, observation.compressed_channel_mapping, shape[0 if first else 2])
    image = image if first else np.moveaxis(image, 0, 2)
    if image.shape != shape:
        raise GameError(
            f"The sensor {name} declares the shape {list(shape)} but sent a picture of {list(image.shape)}. "
            "Give it the same size on every agent, and keep that size during play."
        )
    return image


def _pictures(data: bytes) -> Iterator[np.ndarray]:
    """A sensor with more than three channels sends several PNG files, end to end."""
    for file in data.split(PNG_END)[:-1]:
        with Image.open(io.BytesIO(file + PNG_END), formats=["PNG"]) as picture:
            yield np.moveaxis(np.atleast_3d(np.asarray(picture, np.float32)), 2, 0) / 255


def _channels(planes: np.ndarray, mapping: Sequence[int], count: int) -> np.ndarray:
    """`mapping` gives each plane's channel: -1 is padding, and planes that share one are averaged into grey."""
    if not mapping:
        return planes.mean(0, keepdims=True) if count == 1 else planes[:count]
    channel = np.array(mapping)
    return np.stack([planes[channel == i].mean(0) for i in range(channel.max() + 1)])
