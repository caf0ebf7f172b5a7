"""Choosing where and how the updates run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from duplex_sdk.algorithms.common.compiled import GraphedStep, NativeStep, Step, has_compiler
from duplex_sdk.config import Config
from duplex_sdk.errors import ConfigError

CUDA_FROM_WIDTH = 512  # below this, a step is too small to gain from a GPU
COMPILE_FROM_STEPS = 100_000  # shorter runs end before compiling has paid off
COMPILE_FROM_MINUTES = 1


@dataclass(frozen=True)
class Backend:
    device: torch.device
    bfloat16: bool
    native: bool

    def precision(self) -> torch.autocast:
        """For a step's passes through its networks."""
        return torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def bind(self, function: Callable[..., Tensor], state: Any, settings: str) -> Step:
        """The step, as fast as it runs here. `settings` must spell out all that it reads besides its arguments."""
        if self.device.type == "cuda":
            return GraphedStep(function, state)
        return NativeStep(function, state, f"{settings}{self}") if self.native else Step(function, state)


def choose_backend(config: Config) -> Backend:
    if config.device == "cuda" and not torch.cuda.is_available():
        raise ConfigError("device: torch finds no CUDA GPU. Install torch's CUDA build, or leave device out.")
    wide = config.algorithm.width >= CUDA_FROM_WIDTH
    if config.device == "cuda" or (config.device == "auto" and wide and torch.cuda.is_available()):
        return Backend(torch.device("cuda"), bfloat16=False, native=False)

    if config.compile and not has_compiler():
        raise ConfigError("compile: no C++ compiler was found. Install one, or leave compile out.")
    short = config.budget.spent(COMPILE_FROM_STEPS, 60 * COMPILE_FROM_MINUTES) > 1
    wanted = not short if config.compile is None else config.compile
    # Other processors only emulate bfloat16, which is slower than float32.
    has_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    bfloat16 = config.precision == "auto" and has_bfloat16 and config.algorithm.gains_from_bfloat16
    return Backend(torch.device("cpu"), bfloat16, native=wanted and has_compiler())
