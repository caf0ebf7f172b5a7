"""The `algorithm:` section. Each algorithm adds its own keys in a subclass, which the reader of a config is handed."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol, Self

from pydantic import Field, create_model

from duplex_sdk.config.section import Number, Section, Whole

DEFAULT = "duplex"


class _HasAlgorithm(Protocol):
    @property
    def algorithm(self) -> "AlgorithmConfig": ...


class AlgorithmConfig(Section):
    """What every algorithm has."""

    name: str = DEFAULT
    diversity: Number = Field(default=1.0, ge=0)
    discount: Number | None = Field(default=None, ge=0, lt=1)
    width: Whole = Field(default=128, ge=8, le=2048)
    batch_size: Whole = Field(default=256, ge=8, le=8192)
    learning_rate: Number = Field(default=1e-3, gt=0, le=1)

    @classmethod
    def of(cls, config: _HasAlgorithm) -> Self:
        """The config's section, typed as this algorithm's."""
        assert isinstance(config.algorithm, cls)
        return config.algorithm

    @property
    def steps_before_learning(self) -> int:
        return 0

    def fitted(self, inputs: int) -> Self:
        """With the defaults that depend on how many numbers the networks take in. A new run stores these."""
        return self

    def require_fit(self, characters: int, dials: list[str]) -> None:
        """Raise ValueError, with the fix, for a cast that the algorithm cannot train."""


class UnreadAlgorithm(AlgorithmConfig, extra="allow"):
    """The section as it was written, for whoever only plays the game and knows no algorithms."""


Algorithms = Mapping[str, type[AlgorithmConfig]]
"""Each algorithm's settings, by name."""


def read_algorithm(section: Any, algorithms: Algorithms | None) -> AlgorithmConfig:
    if algorithms is None or not isinstance(section, dict):
        return UnreadAlgorithm.model_validate(section)
    names: Any = Literal[tuple(algorithms)]
    named: Any = create_model("Named", __base__=Section, name=(names, DEFAULT))
    name = named.model_validate({"name": section.get("name")}).name
    own = algorithms[name]
    for other, settings in algorithms.items():
        foreign = [key for key in section if key in settings.model_fields and key not in own.model_fields]
        if foreign:
            raise ValueError(
                f"only {other} has {', '.join(foreign)}, and this is {name}. Set algorithm.name to {other}, or leave "
                "them out; a run that has begun keeps its algorithm"
            )
    return own.model_validate(section | {"name": name})
