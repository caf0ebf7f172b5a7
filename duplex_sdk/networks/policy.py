"""The one network that ships: raw observations and a personality in, the game's own actions out."""

import numpy as np
import torch
from torch import Tensor, nn

from duplex_sdk.config import AdapConfig, Config
from duplex_sdk.errors import ConfigError
from duplex_sdk.networks.actor import Actor, GatedActor, LatentActor
from duplex_sdk.networks.anchors import Anchors
from duplex_sdk.networks.encoders import ObsNormaliser
from duplex_sdk.spec.spaces import Layout

DIAL_SETTINGS = (-1.0, -0.5, 0.0, 0.5, 1.0)
HANDICAP_KNOTS = 11
KINSHIP = 8.0  # how sharply a latent takes its difficulty's calibration from the nearest character
HESITATION = 12.0  # added at a full lapse to the logit of each branch's first choice, which is usually to do nothing


class ActionScaler(nn.Module):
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
    """A whole cast. A personality is a style, then a handicap.

    DUPLEX's style is one weight per character and one value per dial. ADAP's is a latent: a point on the unit sphere.
    """

    def __init__(self, layout: Layout, config: Config) -> None:
        super().__init__()
        self.layout, self.characters = layout, config.cast.size
        self.latent_size, settings = config.latent_size, config.algorithm
        self.style_size = self.latent_size or self.characters + len(config.dials)
        self.encoder = ObsNormaliser(layout, config.observation.history)
        # The frames before the latest, and a number that is 1 once they are filled in.
        self.history_size = (self.encoder.history - 1) * layout.frame_size + (self.encoder.history > 1)
        self.actor: Actor
        self.supplied: slice | None = None  # where in a frame the game gives each agent's latent
        if isinstance(settings, AdapConfig):
            multiplicative = settings.model == "multiplicative"
            self.actor = LatentActor(self.encoder, self.latent_size, settings.width, multiplicative)
            self.latents = nn.Buffer(torch.zeros(self.characters, self.latent_size))  # chosen when training ends
            if settings.latent:
                self.supplied = _latent_columns(layout, settings.latent, self.latent_size)
                self.encoder.ignore(self.supplied)  # or the network could do without the latent
        else:
            self.actor = GatedActor(self.encoder, self.style_size, settings.width)
        self.decoder = ActionScaler(layout)
        # For each anchor context, the style that each character plays: its own, unless it had to be reined in there.
        self.styles = nn.Buffer(torch.eye(self.style_size).repeat(len(layout.contexts), 1))
        self.anchors = Anchors(layout.contexts) if layout.context_size else None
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
        if self.latent_size:
            return np.pad(self.latents.cpu().numpy(), [(0, 0), (0, 1)])
        return np.eye(self.characters, self.style_size + 1, dtype=np.float32)

    def character_latents(self) -> np.ndarray | None:
        """An ADAP cast's."""
        return self.latents.cpu().numpy() if self.latent_size else None

    def forward(self, frame: Tensor, personality: Tensor, mask: Tensor, history: Tensor) -> tuple[Tensor, ...]:
        """The deterministic and the sampled flat action, and the next history. A new NPC's history is all zeros."""
        senses = frame
        if self.history_size:
            filled = history[:, -1:]
            past = torch.where(filled > 0.5, history[:, :-1], torch.cat([frame] * (self.encoder.history - 1), 1))
            senses = torch.cat([past, frame], 1)
            history = torch.cat([senses[:, self.layout.frame_size :], 0 * filled + 1], 1)
        style, lapse = (self._on_sphere if self.latent_size else self._calibrated)(personality, frame)
        # A lapse first dulls perception, which leaves a style its posture and habits, and at last stills the hands.
        output = self.actor(self.encoder(senses) * (1 - lapse), style)
        output = output * (1 - lapse * lapse) + self.idling * lapse * lapse
        deterministic = self.actor.choose(output, mask)
        sampled = self.actor.choose(output, mask, randomness=output.new_ones(1))
        return self.decoder(deterministic), self.decoder(sampled), history

    def _calibrated(self, personality: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
        weights, handicap = personality[:, : self.characters], personality[:, self.style_size :]
        lapse = _interpolate(handicap, weights @ self.lapses, HANDICAP_KNOTS)
        steadying = ((weights @ self.steadying) * weights).sum(1, keepdim=True).clamp(0, 1)
        parts = [weights + steadying * (self.steadiest - weights)]
        for dial in range(self.style_size - self.characters):
            turn = personality[:, self.characters + dial : self.characters + dial + 1]
            parts.append(_interpolate((turn + 1) / 2, weights @ self.turns[:, dial], len(DIAL_SETTINGS)))
        style = torch.cat(parts, 1)
        if self.anchors:
            style = self.anchors(frame[:, self.layout.frame_columns["context"]], style)
        return style @ self.styles, lapse

    def _on_sphere(self, personality: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
        latent, handicap = personality[:, : self.latent_size], personality[:, self.latent_size :]
        if self.supplied:
            latent = torch.where(latent.abs().sum(1, keepdim=True) > 0, latent, frame[:, self.supplied])
        latent = unit(latent)
        kin = (KINSHIP * latent @ self.latents.T).softmax(1)
        return latent, _interpolate(handicap, kin @ self.lapses, HANDICAP_KNOTS)


def unit(vectors: Tensor) -> Tensor:
    """Onto the unit sphere, along the last axis. Zeros stay zeros."""
    return vectors / ((vectors * vectors).sum(-1, keepdim=True) + 1e-12).sqrt()


def _latent_columns(layout: Layout, key: str, size: int) -> slice:
    fitting = {f.name: f for f in layout.fields("numbers") if f.size == size and f.path and not f.whole}
    if f"observation.{key}" not in fitting:
        keys = ", ".join(name.removeprefix("observation.") for name in fitting) or "none"
        raise ConfigError(
            f"algorithm.latent should name a key of a Dict observation that is a Box of {size} numbers; got {key!r}. "
            f"This game has {keys}."
        )
    return layout.frame_columns[fitting[f"observation.{key}"]]


def _interpolate(share: Tensor, knots: Tensor, count: int) -> Tensor:
    """Between `count` knots [N, count] that lie evenly from 0 to 1. [N, 1] → [N, 1]"""
    distances = (share.clamp(0, 1) * (count - 1) - torch.tensor(range(count), dtype=torch.float32)).abs()
    return ((1 - distances).relu() * knots).sum(1, keepdim=True)
