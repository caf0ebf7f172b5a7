"""The learned first layers for entity lists and images. Each network has its own."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from duplex_sdk.networks.inputs import ObsNormaliser
from duplex_sdk.spec.spaces import Field

LIST_WIDTH = 32
IMAGE_WIDTH = 64
PATCHES = 12  # along an image's longer side, so that the cost hardly grows with its size


class ListReader(nn.Module):
    """Reads each entity beside the agent's own numbers, and pools them, so that their order cannot matter."""

    size = 2 * LIST_WIDTH

    def __init__(self, field: Field, plain_size: int) -> None:
        super().__init__()
        self.slots = field.shape[0]
        self.features = field.shape[1] + 1
        self.first = nn.Linear(self.features, LIST_WIDTH)
        self.second = nn.Linear(LIST_WIDTH, LIST_WIDTH)
        self.own = nn.Linear(plain_size, LIST_WIDTH, bias=False) if plain_size else None

    def forward(self, flat: Tensor, plain: Tensor) -> Tensor:
        entities = flat.reshape(-1, self.slots, self.features)
        hidden = self.first(entities)
        if self.own is not None:
            hidden = hidden + self.own(plain)[:, None]
        present = entities[..., -1:]
        hidden = self.second(hidden.relu()).relu() * present
        # The maximum picks one entity out, and the sum counts them.
        return torch.cat([hidden.amax(1), hidden.sum(1) / math.sqrt(self.slots)], 1)


class ImageReader(nn.Module):
    size = IMAGE_WIDTH

    def __init__(self, field: Field) -> None:
        super().__init__()
        self.channels_last = field.channels_last
        sides = field.shape[:2] if self.channels_last else field.shape[1:]
        self.shape = (*sides, field.channels) if self.channels_last else field.shape
        patch = max(2, math.ceil(max(sides) / PATCHES))
        margins = [math.ceil(-side % patch / 2) for side in sides]
        grid = [math.ceil((side + 2 * margin) // patch / 2) for side, margin in zip(sides, margins, strict=True)]
        self.first = nn.Conv2d(field.channels, 16, patch, stride=patch, padding=(margins[0], margins[1]))
        self.second = nn.Conv2d(16, 32, 3, stride=2, padding=1)
        self.last = nn.Linear(32 * math.prod(grid), IMAGE_WIDTH)
        for layer in (self.first, self.second):  # so that a small sprite on a dark ground is not drowned out
            nn.init.orthogonal_(layer.weight, math.sqrt(2))
            nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, flat: Tensor, _: Tensor) -> Tensor:
        image = flat.reshape(-1, *self.shape)
        if self.channels_last:
            image = image.permute(0, 3, 1, 2)
        hidden = self.second(self.first(image).relu()).relu()
        return layer_norm(self.last(hidden.flatten(1)), [IMAGE_WIDTH]).tanh()


class Encoder(nn.Module):
    """Turns a state into `size` features, by a reader for each list and image. Plain numbers pass through."""

    def __init__(self, normaliser: ObsNormaliser) -> None:
        super().__init__()
        layout = normaliser.layout
        self.sizes = normaliser.sizes
        readers: list[ListReader | ImageReader] = [ListReader(f, self.sizes[0]) for f in layout.fields("entities")]
        readers += map(ImageReader, layout.fields("image"))
        self.readers = nn.ModuleList(readers)
        self.size = normaliser.history * (self.sizes[0] + sum(reader.size for reader in readers))

    def forward(self, state: Tensor) -> Tensor:
        if not self.readers:
            return state
        frames = state.reshape(-1, sum(self.sizes))
        start = self.sizes[0]
        plain = frames[:, :start]
        parts = [plain] if start else []
        for reader, size in zip(self.readers, self.sizes[1:], strict=True):
            parts.append(reader(frames[:, start : start + size], plain).float())
            start += size
        return torch.cat(parts, 1).reshape(-1, self.size)
