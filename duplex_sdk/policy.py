"""The one network that ships: raw observations and a personality in, the game's own actions out."""

import numpy as np
import torch
from torch import Tensor, nn

from duplex_sdk.config import Config
from duplex_sdk.perception import Encoder, Perception
from duplex_sdk.spaces import Layout

LOG_STD_RANGE = (-5.0, 1.0)
FORBIDDEN = -1e9  # finite, so that a mask of all zeros gives no NaN
DIAL_SETTINGS = (-1.0, -0.5, 0.0, 0.5, 1.0)
HANDICAP_KNOTS = 11
HESITATION = 12.0  # added at a full lapse to the logit of each branch's first choice, which is usually to do nothing


class Actor(nn.Module):
    """Maps a state and a style (the personality less its handicap) to a distribution over actions."""

    def __init__(self, encoder: Encoder, style_size: int, width: int) -> None:
        super().__init__()
        self.sticks, self.branches = encoder.layout.sticks, encoder.layout.branches
        self.perception = Perception(encoder)
        self.first = nn.Linear(self.perception.size + style_size, width)
        self.second = nn.Linear(width, width)
        # Multiplying lets a style switch whole features off, which adding alone learns slowly.
        self.gate = nn.Linear(style_size, width, bias=False)
        self.head = nn.Linear(width, 2 * self.sticks + sum(self.branches))
        nn.init.zeros_(self.gate.weight)

    def forward(self, state: Tensor, style: Tensor) -> Tensor:
        hidden = self.first(torch.cat([self.perception(state), style], 1)).relu()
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
        low, high = np.array(layout.action_bounds)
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
        self.encoder = Encoder(layout, config.observation.history)
        # The frames before the latest, and a number that is 1 once they are filled in.
        self.history_size = (self.encoder.history - 1) * layout.frame_size + (self.encoder.history > 1)
        self.actor = Actor(self.encoder, self.style_size, config.algorithm.width)
        self.decoder = Decoder(layout)
        # Row i is the style that character i plays: its own, unless it had to be reined in towards another.
        self.styles = nn.Buffer(torch.eye(self.style_size))
        # Calibration's results: what the network is given at evenly spaced settings of each dial and of the handicap,
        # and how much of the steadiest character a blend of each pair takes.
        self.turns = nn.Buffer(torch.tensor(DIAL_SETTINGS).repeat(self.characters, len(config.dials), 1))
        self.lapses = nn.Buffer(torch.linspace(0, 1, HANDICAP_KNOTS).repeat(self.characters, 1))
        self.steadying = nn.Buffer(torch.zeros(self.characters, self.characters))
        self.steadiest = nn.Buffer(torch.zeros(self.characters))
        idling = [0.0] * 2 * layout.sticks + [HESITATION * (i == 0) for count in layout.branches for i in range(count)]
        self.idling = nn.Buffer(torch.tensor(idling), persistent=False)

    def personalities(self) -> np.ndarray:
        """Each character's personality, with the dials and the handicap at 0."""
        return np.eye(self.characters, self.style_size + 1, dtype=np.float32)

    def forward(self, frame: Tensor, personality: Tensor, mask: Tensor, history: Tensor) -> tuple[Tensor, ...]:
        """The deterministic and the sampled flat action, and the next history. A new NPC's history is all zeros."""
        senses = frame
        if self.history_size:
            filled = history[:, -1:]
            past = torch.where(filled > 0.5, history[:, :-1], torch.cat([frame] * (self.encoder.history - 1), 1))
            senses = torch.cat([past, frame], 1)
            history = torch.cat([senses[:, self.layout.frame_size :], 0 * filled + 1], 1)
        style, lapse = self._calibrated(personality)
        # A lapse first dulls perception, which leaves a style its posture and habits, and at last stills the hands.
        output = self.actor(self.encoder(senses) * (1 - lapse), style @ self.styles)
        output = output * (1 - lapse * lapse) + self.idling * lapse * lapse
        deterministic = self.actor.choose(output, mask)
        sampled = self.actor.choose(output, mask, randomness=output.new_ones(1))
        return self.decoder(deterministic), self.decoder(sampled), history

    def _calibrated(self, personality: Tensor) -> tuple[Tensor, Tensor]:
        weights, handicap = personality[:, : self.characters], personality[:, self.style_size :]
        lapse = _interpolate(handicap, weights @ self.lapses, HANDICAP_KNOTS)
        steadying = ((weights @ self.steadying) * weights).sum(1, keepdim=True).clamp(0, 1)
        parts = [weights + steadying * (self.steadiest - weights)]
        for dial in range(self.style_size - self.characters):
            turn = personality[:, self.characters + dial : self.characters + dial + 1]
            parts.append(_interpolate((turn + 1) / 2, weights @ self.turns[:, dial], len(DIAL_SETTINGS)))
        return torch.cat(parts, 1), lapse


def _interpolate(share: Tensor, knots: Tensor, count: int) -> Tensor:
    """Between `count` knots [N, count] that lie evenly from 0 to 1. [N, 1] → [N, 1]"""
    distances = (share.clamp(0, 1) * (count - 1) - torch.tensor(range(count), dtype=torch.float32)).abs()
    return ((1 - distances).relu() * knots).sum(1, keepdim=True)
