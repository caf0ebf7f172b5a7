"""The two ends of a policy that learn nothing: raw frames to a state, and the actor's choice to the game's units."""

import numpy as np
import torch
from torch import Tensor, nn

from duplex_sdk.spec.spaces import Layout

OBSERVATION_CLIP = 10.0  # in standard deviations


class ObsNormaliser(nn.Module):
    """Turns frames into a state: amounts are standardised, choices one-hot encoded, and pixels scaled to [0, 1].

    In each frame's part of the state, the plain numbers come first, then the entity lists, then the images.
    """

    mean: Tensor
    scale: Tensor
    heeded: Tensor | None

    def __init__(self, layout: Layout, history: int) -> None:
        super().__init__()
        self.layout = layout
        self.history = history
        amounts, choices = _plain_columns(layout)
        self.only_amounts = len(amounts) == layout.frame_size
        self.amounts = nn.Buffer(torch.tensor(amounts, dtype=torch.long), persistent=False)
        self.choice_columns = nn.Buffer(torch.tensor([c for c, _ in choices], dtype=torch.long), persistent=False)
        self.choice_values = nn.Buffer(torch.tensor([value for _, value in choices]), persistent=False)

        # The parts of one frame's state. An entity gains a number that says whether it is there.
        self.sizes = [len(amounts) + len(choices)]
        self.sizes += [field.size + field.shape[0] for field in layout.fields("entities")]
        self.sizes += [field.size for field in layout.fields("image")]
        self.size = history * sum(self.sizes)

        numbers = layout.frame_columns["context"].stop
        self.mean = nn.Buffer(torch.zeros(numbers))
        self.scale = nn.Buffer(torch.ones(numbers))
        self.register_buffer("heeded", None)

    def ignore(self, columns: slice) -> None:
        """Leave some amounts out of the state, by reading them as zeros."""
        heeded = torch.ones_like(self.mean)
        heeded[columns] = 0
        self.register_buffer("heeded", heeded, persistent=False)

    def forward(self, obs: Tensor) -> Tensor:
        """`obs` holds each row's frames side by side, oldest first."""
        if self.history == 1:
            return self._normalise(obs)
        return self._normalise(obs.reshape(-1, self.layout.frame_size)).reshape(-1, self.size)

    def with_statistics(self, obs: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
        """For a traced step, which has to be handed every tensor that changes."""
        return torch.func.functional_call(self, {"mean": mean, "scale": scale}, obs)

    def _normalise(self, frames: Tensor) -> Tensor:
        columns = self.layout.frame_columns
        images = self.layout.fields("image")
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
            raw = numbers[:, columns[field]].reshape(-1, *field.shape)
            present = (raw.abs().sum(2, keepdim=True) > 0).float()
            entities = standard[:, columns[field]].reshape(-1, *field.shape) * present
            parts.append(torch.cat([entities, present], 2).flatten(1))
        parts += [frames[:, columns[field]] / field.high[0] for field in images]
        return torch.cat(parts, 1)


class ActionScaler(nn.Module):
    """Rescales what the actor chose into the game's own ranges."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        low, high = np.array(layout.action_bounds)
        is_stick = np.arange(layout.action_size) < layout.sticks
        self.offset = _constant(np.where(is_stick, (low + high) / 2, low))
        self.span = _constant(np.where(is_stick, (high - low) / 2, 1))
        # Rounded inwards, so that a saturated float32 action stays inside float64 bounds.
        low32 = low.astype(np.float32)
        high32 = high.astype(np.float32)
        low32 = np.where((low32 < low) & (low < high), np.nextafter(low32, high32), low32)
        high32 = np.where((high32 > high) & (low < high), np.nextafter(high32, low32), high32)
        self.low = _constant(low32)
        self.high = _constant(high32)

    def forward(self, chosen: Tensor) -> Tensor:
        return torch.minimum(torch.maximum(self.offset + self.span * chosen, self.low), self.high)


def _plain_columns(layout: Layout) -> tuple[list[int], list[tuple[int, float]]]:
    """The columns of a frame that hold amounts, and a (column, value) for each value that a choice can take."""
    columns = layout.frame_columns
    amounts: list[int] = []
    choices: list[tuple[int, float]] = []
    for field in layout.fields("numbers"):
        start = columns[field].start
        if not field.whole:
            amounts += range(start, columns[field].stop)
        for i, count in enumerate(field.choices):
            choices += [(start + i, field.low[i] + value) for value in range(count)]
    amounts += range(columns["context"].start, columns["context"].stop)
    return amounts, choices


def _constant(values: np.ndarray) -> nn.Buffer:
    return nn.Buffer(torch.tensor(values, dtype=torch.float32), persistent=False)
