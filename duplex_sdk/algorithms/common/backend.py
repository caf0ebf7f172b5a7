"""Choosing where and how the updates run."""

from dataclasses import dataclass
from typing import Any

import torch

from duplex_sdk.algorithms.common.steps import GraphedStep, OnnxStep, Step, StepFunction
from duplex_sdk.config import Config
from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.spaces import Layout

CUDA_FROM_WIDTH = 512  # below this, a step is too small to gain from a GPU


@dataclass(frozen=True)
class Backend:
    device: torch.device
    bfloat16: bool
    native: bool

    def precision(self) -> torch.autocast:
        """For a step's passes through its networks."""
        return torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def bind(self, function: StepFunction, state: Any) -> Step:
        """The step, as fast as it runs here."""
        if self.device.type == "cuda":
            return GraphedStep(function, state)
        return OnnxStep(function, state) if self.native else Step(function, state)


def choose_backend(config: Config, layout: Layout) -> Backend:
    if config.device == "cuda" and not torch.cuda.is_available():
        raise ConfigError("device: torch finds no CUDA GPU. Install torch's CUDA build, or leave device out.")
    wide = config.algorithm.width >= CUDA_FROM_WIDTH
    if config.device == "cuda" or (config.device == "auto" and wide and torch.cuda.is_available()):
        return Backend(torch.device("cuda"), bfloat16=False, native=False)

    # ONNX Runtime has no gradient of a convolution, and an image's products dwarf the cost of running eagerly.
    native = config.compile is not False and not layout.pixels
    # Other processors only emulate bfloat16, which is slower than float32.
    has_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    bfloat16 = config.precision == "auto" and has_bfloat16 and bool(layout.pixels)
    return Backend(torch.device("cpu"), bfloat16, native)
