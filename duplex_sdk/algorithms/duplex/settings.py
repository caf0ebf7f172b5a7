"""The keys under `algorithm:` for duplex and domino. docs/config.md explains them."""

from pydantic import Field

from duplex_sdk.config import AlgorithmConfig
from duplex_sdk.config.section import Number, Whole


class DuplexSettings(AlgorithmConfig):
    steps_per_update: Number = Field(default=8, ge=0.05)
    return_steps: Whole = Field(default=3, ge=1, le=20)
    warmup_steps: Whole = Field(default=4000, ge=1)
    replay_size: Whole | None = Field(default=None, ge=10_000)
    # The paper's ablations
    dynamic_scale: bool = True
    soft_bound: bool = True
    successor_entropy: bool = True
    successor_mean: bool = True
    per_context: bool = True

    @property
    def steps_before_learning(self) -> int:
        return self.warmup_steps
