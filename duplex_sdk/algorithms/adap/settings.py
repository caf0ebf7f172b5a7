"""The keys under `algorithm:` for adap. docs/config.md explains them."""

from typing import Literal

from pydantic import Field

from duplex_sdk.config import AlgorithmConfig
from duplex_sdk.config.section import Number, Whole


class AdapSettings(AlgorithmConfig):
    model: Literal["multiplicative", "concatenation"] = "multiplicative"
    latent: str | None = None
    rollout_steps: Whole = Field(default=4096, ge=8, le=2**20)
    passes: Whole = Field(default=4, ge=1, le=100)
    entropy: Number = Field(default=0.01, ge=0)
    trace_decay: Number = Field(default=0.95, ge=0, le=1)

    def require_fit(self, characters: int, dials: list[str]) -> None:
        if dials:
            raise ValueError("adap has no dials. Remove `dial: true` from the traits, or train with duplex")
        if self.latent and characters != 1:
            raise ValueError("the game gives each agent its latent, so there are no others to cast. Set cast.size to 1")
