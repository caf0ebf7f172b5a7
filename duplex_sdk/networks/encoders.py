"""From raw frames to what the networks' hidden layers take in."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from duplex_sdk.spec.spaces import Field, Layout

OBSERVATION_CLIP = 10.0
LIST_WIDTH, IMAGE_WIDTH = 32, 64
PATCHES = 12  # along an image's longer side, so that the cost hardly grows with its size


class ObsNormaliser(nn.Module):
    """Turns frames into a state, and learns nothing: amounts are standardised, and choices one-hot encoded.

    In each frame's part of the state, the plain numbers come first, then the entity lists, then the images.
    """

    mean: Tensor
    scale: Tensor
    heeded: Tensor | None

    def __init__(self, layout: Layout, history: int) -> None:
        super().__init__()
        self.layout, self.history, columns = layout, history, layout.frame_columns
        numbers = range(columns["context"].stop)
        amounts: list[int] = []
        choices: list[tuple[int, float]] = []
        for field in layout.fields("numbers"):
            if not field.whole:
                amounts += numbers[columns[field]]
            for i, count in enumerate(field.choices):
                choices += [(columns[field].start + i, field.low[i] + value) for value in range(count)]
        amounts += numbers[columns["context"]]
        # An entity gains a number that says whether it is there.
        self.sizes = [len(amounts) + len(choices), *(f.size + f.shape[0] for f in layout.fields("entities"))]
        self.sizes += [field.size for field in layout.fields("image")]
        self.size, self.only_amounts = history * sum(self.sizes), len(amounts) == layout.frame_size
        self.amounts = nn.Buffer(torch.tensor(amounts, dtype=torch.long), persistent=False)
        self.choice_columns = nn.Buffer(torch.tensor([c for c, _ in choices], dtype=torch.long), persistent=False)
        self.choice_values = nn.Buffer(torch.tensor([value for _, value in choices]), persistent=False)
        self.mean, self.scale = nn.Buffer(torch.zeros(len(numbers))), nn.Buffer(torch.ones(len(numbers)))
        self.register_buffer("heeded", None)

    def ignore(self, columns: slice) -> None:
        """Leave some amounts out of the state, by reading them as zeros."""
        heeded = torch.ones_like(self.mean)
        heeded[columns] = 0
        self.register_buffer("heeded", heeded, persistent=False)

    def forward(self, senses: Tensor) -> Tensor:
        """`senses` holds each row's frames side by side, oldest first."""
        if self.history == 1:
            return self._encode(senses)
        return self._encode(senses.reshape(-1, self.layout.frame_size)).reshape(-1, self.size)

    def _encode(self, frames: Tensor) -> Tensor:
        columns, images = self.layout.frame_columns, self.layout.fields("image")
        numbers = frames[:, : columns["context"].stop] if images else frames
        standard = ((numbers - self.mean) / self.scale).clamp(-OBSERVATION_CLIP, OBSERVATION_CLIP)
        if self.heeded is not None:
            standard = standard * self.heeded
        if self.only_amounts:
            return standard
        parts = [standard.index_select(1, self.amounts)] if len(self.amounts) else []
        if len(self.choice_values):
            parts.append((numbers.index_select(1, self.choice_columns) == self.choice_values).float())
        for field in self.layout.fields("entities"):
            present = (numbers[:, columns[field]].reshape(-1, *field.shape).abs().sum(2, keepdim=True) > 0).float()
            entities = standard[:, columns[field]].reshape(-1, *field.shape) * present
            parts.append(torch.cat([entities, present], 2).flatten(1))
        return torch.cat(parts + [frames[:, columns[field]] / field.high[0] for field in images], 1)


class ListReader(nn.Module):
    """Reads each entity beside the agent's own numbers, and pools them, so that their order cannot matter."""

    size = 2 * LIST_WIDTH

    def __init__(self, field: Field, plain_size: int) -> None:
        super().__init__()
        self.slots, self.features = field.shape[0], field.shape[1] + 1
        self.first, self.second = nn.Linear(self.features, LIST_WIDTH), nn.Linear(LIST_WIDTH, LIST_WIDTH)
        self.own = nn.Linear(plain_size, LIST_WIDTH, bias=False) if plain_size else None

    def forward(self, flat: Tensor, plain: Tensor) -> Tensor:
        entities = flat.reshape(-1, self.slots, self.features)
        hidden = self.first(entities) if self.own is None else self.first(entities) + self.own(plain)[:, None]
        hidden = self.second(hidden.relu()).relu() * entities[..., -1:]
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
        self.first = nn.Conv2d(field.channels, 16, patch, patch, (margins[0], margins[1]))
        self.second = nn.Conv2d(16, 32, 3, 2, 1)
        self.last = nn.Linear(32 * math.prod(grid), IMAGE_WIDTH)
        for layer in (self.first, self.second):  # so that a small sprite on a dark ground is not drowned out
            nn.init.orthogonal_(layer.weight, math.sqrt(2))
            nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, flat: Tensor, _: Tensor) -> Tensor:
        image = flat.reshape(-1, *self.shape)
        hidden = self.second(self.first(image.permute(0, 3, 1, 2) if self.channels_last else image).relu()).relu()
        return layer_norm(self.last(hidden.flatten(1)), [IMAGE_WIDTH]).tanh()


class Encoder(nn.Module):
    """The learned readers of a state's lists and images. Plain numbers pass through."""

    def __init__(self, encoder: ObsNormaliser) -> None:
        super().__init__()
        layout, self.sizes = encoder.layout, encoder.sizes
        readers: list[ListReader | ImageReader] = [ListReader(f, self.sizes[0]) for f in layout.fields("entities")]
        readers += map(ImageReader, layout.fields("image"))
        self.readers = nn.ModuleList(readers)
        self.size = encoder.history * (self.sizes[0] + sum(reader.size for reader in readers))

    def forward(self, state: Tensor) -> Tensor:
        if not self.readers:
            return state
        frames, start = state.reshape(-1, sum(self.sizes)), self.sizes[0]
        plain = frames[:, :start]
        parts = [plain] if start else []
        for reader, size in zip(self.readers, self.sizes[1:], strict=True):
            parts.append(reader(frames[:, start : start + size], plain).float())
            start += size
        return torch.cat(parts, 1).reshape(-1, self.size)
