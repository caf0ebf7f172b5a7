"""ADAP's two actors, and its value network."""

from functools import partial

from torch import Tensor, nn

from duplex_sdk.algorithms.adap.settings import AdapSettings
from duplex_sdk.algorithms.adap.tuning import TUNING
from duplex_sdk.config import Config
from duplex_sdk.networks.actor import Actor
from duplex_sdk.networks.encoders import Encoder
from duplex_sdk.networks.inputs import ObsNormaliser
from duplex_sdk.networks.personality import SphereLayer
from duplex_sdk.networks.policy import Policy
from duplex_sdk.spec.spaces import Layout
from duplex_sdk.spec.sphere import Sphere


def new_policy(layout: Layout, config: Config) -> Policy[SphereLayer]:
    settings = AdapSettings.of(config)
    layer = SphereLayer(layout, config.cast.size, Sphere(TUNING.latent_size, settings.latent))
    new_actor = partial(LatentActor, width=settings.width, multiplicative=settings.model == "multiplicative")
    policy = Policy(layout, config.observation.history, layer, new_actor)
    if layer.supplied:
        policy.normaliser.ignore(layer.supplied)  # or the network could do without the latent
    return policy


class LatentActor(Actor):
    """Latents [L, 1, Z] give outputs [L, B, ...], and each state is read only once for them all."""

    def __init__(self, normaliser: ObsNormaliser, width: int, multiplicative: bool) -> None:
        super().__init__(normaliser)
        self.width = width
        self.multiplicative = multiplicative
        self.first = nn.Linear(self.encoder.size, width)
        if multiplicative:
            self.mixer = nn.Linear(width, TUNING.latent_size * width)
        else:
            self.mixer = nn.Linear(TUNING.latent_size, width, bias=False)
        self.second = nn.Linear(width, width)
        self.head = nn.Linear(width, self.outputs)
        for layer in (self.first, self.mixer, self.second):
            nn.init.orthogonal_(layer.weight)
        nn.init.orthogonal_(self.head.weight, TUNING.output_gain)
        nn.init.zeros_(self.head.get_parameter("bias"))

    def forward(self, state: Tensor, latent: Tensor) -> Tensor:
        hidden = self.first(self.encoder(state))
        if self.multiplicative:  # h + M z, where M = tanh(W₂ h)
            hidden = hidden.tanh()
            matrix = self.mixer(hidden).tanh().reshape(-1, TUNING.latent_size, self.width)
            hidden = hidden + (matrix * latent.unsqueeze(-1)).sum(-2)
        else:  # the same as one layer over the state and the latent side by side
            hidden = (hidden + self.mixer(latent)).tanh()
        return self.head(self.second(hidden).tanh()).float()


class Value(nn.Module):
    """V(s, z), in standardised returns. It shares nothing with the actor, whose diversity that would wash out."""

    def __init__(self, normaliser: ObsNormaliser, width: int) -> None:
        super().__init__()
        self.encoder = Encoder(normaliser)
        self.first = nn.Linear(self.encoder.size, width)
        self.latent = nn.Linear(TUNING.latent_size, width, bias=False)
        self.second = nn.Linear(width, width)
        self.head = nn.Linear(width, 1)

    def forward(self, state: Tensor, latent: Tensor) -> Tensor:
        hidden = (self.first(self.encoder(state)) + self.latent(latent)).relu()
        return self.head(self.second(hidden).relu()).float()[:, 0]
