"""Choosing where and how the updates run."""

from dataclasses import dataclass

import torch

from duplex_sdk.algorithms.common.compiled import GraphedStep, NativeStep, Step, has_compiler
from duplex_sdk.config import Config
from duplex_sdk.errors import ConfigError

CUDA_FROM_WIDTH = 512  # below this, a step is too small to gain from a GPU
ADAP_BFLOAT16_FROM = 2**15  # batch size x width; below this, converting costs more than the products gain
COMPILE_FROM_STEPS = 100_000  # shorter runs end before compiling has paid off
COMPILE_FROM_MINUTES = 1


@dataclass(frozen=True)
class Backend:
    device: torch.device
    bfloat16: bool
    native: bool

    def precision(self) -> torch.autocast:
        return torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def speed_up(self, step: Step, settings: str) -> Step:
        """`settings` must spell out everything that the step reads besides its arguments."""
        if self.device.type == "cuda":
            return GraphedStep(step)
        return NativeStep(step, f"{settings}{self}") if self.native else step


def choose_backend(config: Config) -> Backend:
    if config.device == "cuda" and not torch.cuda.is_available():
        raise ConfigError("device: torch finds no CUDA GPU. Install torch's CUDA build, or leave device out.")
    wide = config.algorithm.width >= CUDA_FROM_WIDTH
    if config.device == "cuda" or (config.device == "auto" and wide and torch.cuda.is_available()):
        return Backend(torch.device("cuda"), bfloat16=False, native=False)

    if config.compile and not has_compiler():
        raise ConfigError("compile: no C++ compiler was found. Install one, or leave compile out.")
    short = config.budget.spent(COMPILE_FROM_STEPS, 60 * COMPILE_FROM_MINUTES) > 1
    native = has_compiler() and (not short if config.compile is None else config.compile)
    # Other processors only emulate bfloat16, which is slower than float32.
    bfloat16 = config.precision == "auto" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    small = config.latent_size and config.algorithm.batch_size * config.algorithm.width < ADAP_BFLOAT16_FROM
    return Backend(torch.device("cpu"), bfloat16 and not small, native)
