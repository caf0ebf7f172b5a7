"""The keys under `algorithm:` for duplex and domino. docs/config.md explains them."""

from typing import Self

from pydantic import Field

from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.config import AlgorithmConfig
from duplex_sdk.config.section import Number, Whole


class DuplexSettings(AlgorithmConfig):
    learning_rate: Number = Field(default=3e-3, gt=0, le=1)
    steps_per_update: Number | None = Field(default=None, ge=0.05)
    return_steps: Whole | None = Field(default=None, ge=1, le=20)
    warmup_steps: Whole | None = Field(default=None, ge=1)
    replay_size: Whole | None = Field(default=None, ge=10_000)
    # The paper's ablations
    dynamic_scale: bool = True
    soft_bound: bool = True
    successor_entropy: bool = True
    successor_mean: bool = True
    per_context: bool = True

    def fitted(self, inputs: int) -> Self:
        if "width" in self.model_fields_set or inputs > TUNING.narrow_inputs:
            return self
        return self.model_copy(update={"width": TUNING.narrow_width})

    @property
    def steps_before_learning(self) -> int:
        return self.warmup_steps or TUNING.least_warmup
