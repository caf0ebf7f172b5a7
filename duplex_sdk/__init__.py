"""Train a cast of NPCs that are all good at a game and visibly different, and ship it as one ONNX file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from duplex_sdk.errors import ConfigError, DuplexError, GameError

if TYPE_CHECKING:
    from duplex_sdk.api import check, train
    from duplex_sdk.cast import Cast
    from duplex_sdk.sweeps import sweep

__all__ = ["Cast", "ConfigError", "DuplexError", "GameError", "check", "sweep", "train"]

_HOMES = {"Cast": "cast", "check": "api", "sweep": "sweeps", "train": "api"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the runtime, the workers and `duplex --help` never import torch.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
