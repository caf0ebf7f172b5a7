"""The one network that ships: raw observations and a personality in, the game's own actions out."""

import numpy as np
import torch
from torch import Tensor, nn

from duplex_sdk.config import Config
from duplex_sdk.spaces import Layout

OBSERVATION_CLIP = 10.0
LOG_STD_RANGE = (-5.0, 1.0)
FORBIDDEN = -1e9  # finite, so that a mask of all zeros gives no NaN


class Encoder(nn.Module):
    """Standardises amounts and one-hot encodes choices, in the observation and the context."""

    mean: Tensor
    scale: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        amounts: list[int] = []
        choices: list[tuple[int, float]] = []
        start = 0
        for field in layout.observations:
            if not field.whole:
                amounts += range(start, start + field.size)
            for i, count in enumerate(field.choices):
                choices += [(start + i, field.low[i] + value) for value in range(count)]
            start += field.size
        amounts += range(start, start + layout.context_size)
        self.size = len(amounts) + len(choices)
        self.has_choices = bool(choices)
        self.amounts = nn.Buffer(torch.tensor(amounts, dtype=torch.long), persistent=False)
        self.choice_columns = nn.Buffer(torch.tensor([c for c, _ in choices], dtype=torch.long), persistent=False)
        self.choice_values = nn.Buffer(torch.tensor([value for _, value in choices]), persistent=False)
        self.mean = nn.Buffer(torch.zeros(start + layout.context_size))
        self.scale = nn.Buffer(torch.ones(start + layout.context_size))

    def forward(self, senses: Tensor) -> Tensor:
        state = ((senses - self.mean) / self.scale).clamp(-OBSERVATION_CLIP, OBSERVATION_CLIP)
        if not self.has_choices:
            return state
        one_hot = (senses.index_select(1, self.choice_columns) == self.choice_values).float()
        return torch.cat([state.index_select(1, self.amounts), one_hot], 1) if len(self.amounts) else one_hot


class Actor(nn.Module):
    """Maps a state and a style (the personality less its handicap) to a distribution over actions."""

    def __init__(self, layout: Layout, state_size: int, style_size: int, width: int) -> None:
        super().__init__()
        self.sticks, self.branches = layout.sticks, layout.branches
        self.first = nn.Linear(state_size + style_size, width)
        self.second = nn.Linear(width, width)
        # Multiplying lets a style switch whole features off, which adding alone learns slowly.
        self.gate = nn.Linear(style_size, width, bias=False)
        self.head = nn.Linear(width, 2 * self.sticks + sum(self.branches))
        nn.init.zeros_(self.gate.weight)

    def forward(self, state: Tensor, style: Tensor) -> Tensor:
        hidden = self.first(torch.cat([state, style], 1)).relu()
        hidden = self.second(hidden).relu() * (1 + self.gate(style))
        return self.head(hidden).float()

    def gaussian(self, output: Tensor) -> tuple[Tensor, Tensor]:
        """The sticks' mean and log standard deviation, before squashing."""
        low, high = LOG_STD_RANGE
        return output[:, : self.sticks], low + (high - low) * (output[:, self.sticks : 2 * self.sticks] + 1).sigmoid()

    def logits(self, output: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """One tensor for each branch of buttons."""
        if not self.branches:
            return ()
        return torch.where(mask > 0.5, output[:, 2 * self.sticks :], FORBIDDEN).split(self.branches, 1)

    def choose(self, output: Tensor, mask: Tensor, randomness: Tensor | None = None) -> Tensor:
        """Sticks in [-1, 1], then each branch's index. Rows whose `randomness` is 1 are sampled."""
        parts = []
        if self.sticks:
            mean, log_std = self.gaussian(output)
            if randomness is not None:
                mean = mean + randomness * log_std.exp() * torch.randn_like(mean)
            parts.append(mean.tanh())
        for logits in self.logits(output, mask):
            if randomness is not None:  # the Gumbel-max trick
                logits = logits - randomness * (-torch.rand_like(logits).clamp(1e-9, 1 - 1e-6).log()).log()
            parts.append(logits.argmax(1, keepdim=True).float())
        return torch.cat(parts, 1)

    def choose_at_random(self, mask: Tensor) -> Tensor:
        """Uniform over the sticks' range and over the allowed choices."""
        chosen = self.choose(mask.new_zeros(len(mask), self.head.out_features), mask, randomness=mask.new_ones(1))
        chosen[:, : self.sticks].uniform_(-1, 1)
        return chosen


class Decoder(nn.Module):
    """Rescales what the actor chose into the game's own ranges."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        low = np.concatenate([field.low for field in layout.action_columns])
        high = np.concatenate([field.high for field in layout.action_columns])
        stick = np.arange(layout.action_size) < layout.sticks
        # Rounded inwards, so that a saturated float32 action stays inside float64 bounds.
        low32, high32 = low.astype(np.float32), high.astype(np.float32)
        low32 = np.where((low32 < low) & (low < high), np.nextafter(low32, high32), low32)
        high32 = np.where((high32 > high) & (low < high), np.nextafter(high32, low32), high32)
        self.offset, self.span, self.low, self.high = (
            nn.Buffer(torch.tensor(values, dtype=torch.float32), persistent=False)
            for values in (np.where(stick, (low + high) / 2, low), np.where(stick, (high - low) / 2, 1), low32, high32)
        )

    def forward(self, chosen: Tensor) -> Tensor:
        return torch.minimum(torch.maximum(self.offset + self.span * chosen, self.low), self.high)


class Policy(nn.Module):
    """A whole cast. A personality is one weight per character, one value per dial, then a handicap."""

    def __init__(self, layout: Layout, config: Config) -> None:
        super().__init__()
        self.layout, self.characters = layout, config.cast.size
        self.style_size = self.characters + len(config.dials)
        self.encoder = Encoder(layout)
        self.actor = Actor(layout, self.encoder.size, self.style_size, config.algorithm.width)
        self.decoder = Decoder(layout)
        # Row i is the style that character i plays: its own, unless it had to be reined in towards another.
        self.styles = nn.Buffer(torch.eye(self.style_size))

    def personalities(self) -> np.ndarray:
        """Each character's personality, with the dials and the handicap at 0."""
        return np.eye(self.characters, self.style_size + 1, dtype=np.float32)

    def forward(self, senses: Tensor, personality: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The deterministic and the sampled flat action."""
        style, handicap = personality[:, : self.style_size], personality[:, self.style_size :]
        # A handicap dulls perception, which weakens sticks and buttons alike.
        output = self.actor(self.encoder(senses) * (1 - handicap), style @ self.styles)
        deterministic = self.actor.choose(output, mask)
        sampled = self.actor.choose(output, mask, randomness=output.new_ones(1))
        return self.decoder(deterministic), self.decoder(sampled)
