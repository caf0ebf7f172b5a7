"""What differs between releases of Unity's ML-Agents package, whose version a player gives at the handshake."""

import re

import numpy as np
from mlagents_envs.communicator_objects.observation_pb2 import PNG, ObservationProto

from duplex_sdk.errors import GameError

FIRST_WITH_SENTIS = (3, 0, 0)  # it also put channels first
LAST_TO_SCRAMBLE = (4, 0, 0)


class Release:
    def __init__(self, version: str) -> None:
        self.version = version
        self.numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))  # as in 3.0.0-exp.1

    @property
    def imports_models(self) -> bool:
        """Barracuda, which earlier releases import with, lacks Split and misreads the axes of ReduceSum."""
        return self.numbers >= FIRST_WITH_SENTIS

    @property
    def channels(self) -> str:
        """Which end of an image's shape counts its channels."""
        return "first" if self.numbers >= FIRST_WITH_SENTIS else "last"

    @property
    def scrambles(self) -> bool:
        """Whether it sends the trainer an uncompressed image channels last, under a shape that says channels first."""
        return FIRST_WITH_SENTIS <= self.numbers <= LAST_TO_SCRAMBLE

    def unscramble(self, image: ObservationProto) -> None:
        """Put an image from a release that `scrambles` in the order in which the game will show it to a model."""
        channels, height, width = image.shape
        if image.compression_type == PNG or channels == 1 or height * width == 1:
            return
        if self.numbers == LAST_TO_SCRAMBLE:  # copies from Unity's repository kept this version after the fix
            raise GameError(
                f"The sensor {image.name} sends several channels uncompressed, which ML-Agents {self.version} may "
                "scramble. Set its Compression to PNG, or upgrade the ML-Agents package to a later release."
            )
        values = image.float_data.data
        values[:] = np.reshape(values, (-1, channels)).T.ravel().tolist()
