"""What the pages need of a cast. They cannot import `Cast` itself, since it calls them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from duplex_sdk.config import Config
from duplex_sdk.networks.policy import Policy
from duplex_sdk.results.figures import Figures
from duplex_sdk.results.shipped import Shipped
from duplex_sdk.runtime import Model


class CastLike(Protocol):
    """`duplex_sdk.Cast` is one, and describes these."""

    run: Path
    config: Config
    policy: Policy

    @property
    def shipped(self) -> Shipped: ...

    @property
    def model(self) -> Model: ...

    def measure(self) -> Figures: ...

    def save_personality(self, name: str, personality: Sequence[float], *, measure: bool = True) -> list[str]: ...
