"""The one network that ships: raw observations and a personality in, the game's own actions out."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from duplex_sdk.networks.actor import Actor
from duplex_sdk.networks.inputs import ActionScaler, ObsNormaliser
from duplex_sdk.networks.personality import PersonalityLayer
from duplex_sdk.spec.personality import PersonalitySpace
from duplex_sdk.spec.spaces import Layout

HESITATION = 12.0  # added, when fully impaired, to the logit of each branch's first choice, which is usually to idle

Layer = TypeVar("Layer", bound=PersonalityLayer)


class Policy(nn.Module, Generic[Layer]):
    """A whole cast. An algorithm chooses its personality layer and its actor, and trains the actor."""

    def __init__(
        self, layout: Layout, history: int, personality: Layer, new_actor: Callable[[ObsNormaliser], Actor]
    ) -> None:
        super().__init__()
        self.layout = layout
        self.personality = personality
        self.new_actor = new_actor  # kept, so that a cast can be compared with an untrained network
        self.normaliser = ObsNormaliser(layout, history)
        self.actor = new_actor(self.normaliser)
        self.scaler = ActionScaler(layout)
        # The frames before the latest, and a number that is 1 once they are filled in.
        self.history_size = (history - 1) * layout.frame_size + 1 if history > 1 else 0
        self.idle_output = nn.Buffer(_idle_output(layout), persistent=False)

    @property
    def space(self) -> PersonalitySpace:
        return self.personality.space

    @property
    def characters(self) -> int:
        return self.personality.characters

    @property
    def style_size(self) -> int:
        return self.personality.style_size

    def personalities(self) -> np.ndarray:
        """Each trained character's, with the dials and the handicap at 0."""
        return self.personality.personalities()

    def forward(self, frame: Tensor, personality: Tensor, mask: Tensor, history: Tensor) -> tuple[Tensor, ...]:
        """The deterministic and the sampled flat action, and the next history. A new NPC's history is all zeros."""
        obs, history = self._remember(frame, history) if self.history_size else (frame, history)
        style, impairment = self.personality(personality, frame)
        # Impairment first dulls perception, which leaves a style its posture and habits, and at last stills the hands.
        output = self.actor(self.normaliser(obs) * (1 - impairment), style)
        output = output * (1 - impairment * impairment) + self.idle_output * impairment * impairment
        deterministic = self.actor.choose(output, mask)
        sampled = self.actor.choose(output, mask, randomness=output.new_ones(1))
        return self.scaler(deterministic), self.scaler(sampled), history

    def _remember(self, frame: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """All the frames to look at, and the next history. An episode's first frame stands in for any before it."""
        filled = history[:, -1:]
        repeated = torch.cat([frame] * (self.normaliser.history - 1), 1)
        obs = torch.cat([torch.where(filled > 0.5, history[:, :-1], repeated), frame], 1)
        ones = 0 * filled + 1
        return obs, torch.cat([obs[:, self.layout.frame_size :], ones], 1)


def _idle_output(layout: Layout) -> Tensor:
    output = [0.0] * (2 * layout.sticks)
    for choices in layout.branches:
        output += [HESITATION] + [0.0] * (choices - 1)
    return torch.tensor(output)
