"""Every setting and its default. docs/config.md explains them."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, PlainValidator, model_validator
from pydantic_core import PydanticCustomError

DEFAULT_MINUTES = 10


def _check_reference(value: Any) -> Any:
    if callable(value) or (isinstance(value, str) and value.strip()):
        return value
    raise ValueError("expected a name such as Walker2d-v5, package.module:function or file.py:function")


def _name_reference(value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"{value.__module__}:{getattr(value, '__qualname__', '<object>')}"


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Reference = Annotated[str | Callable[..., Any], PlainValidator(_check_reference), PlainSerializer(_name_reference)]
Whole = Annotated[int, BeforeValidator(_refuse_boolean)]
Number = Annotated[float, BeforeValidator(_refuse_boolean)]
Plays = Literal["action", "sampled_action"]


class Section(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        """Refuse unknown keys with a suggestion, and give those left empty their defaults."""
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                close = get_close_matches(str(key).lower(), cls.model_fields, n=1)
                hint = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(cls.model_fields)}."
                raise PydanticCustomError("unknown_key", "unknown key. {hint}", {"key": key, "hint": hint})
        return {key: value for key, value in data.items() if value is not None}


class EnvConfig(Section):
    id: Reference
    kwargs: dict[str, Any] = {}
    copies: Whole = Field(default=16, ge=1, le=1024)
    workers: Whole | None = Field(default=None, ge=0, le=256)
    max_episode_steps: Whole = Field(default=10_000, ge=1)


class Trait(Section):
    observation: str | None = None
    info: str | None = None
    function: Reference | None = None
    dial: bool = False

    @model_validator(mode="before")
    @classmethod
    def _bare_function(cls, data: Any) -> Any:
        return {"function": data} if callable(data) else data

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.observation, self.info, self.function)) != 1:
            raise ValueError("give exactly one of observation, info and function, as in {observation: 0}")
        return self


class CastConfig(Section):
    size: Whole = Field(default=4, ge=1, le=64)
    quality_floor: Number = Field(default=0.8, ge=0, lt=1)
    plays: Plays = "action"


class AlgorithmConfig(Section):
    name: Literal["duplex", "domino"] = "duplex"
    diversity: Number = Field(default=1.0, ge=0)
    discount: Number | None = Field(default=None, ge=0, lt=1)
    width: Whole = Field(default=128, ge=8, le=2048)
    batch_size: Whole = Field(default=256, ge=8, le=8192)
    learning_rate: Number = Field(default=1e-3, gt=0, le=1)
    steps_per_update: Number = Field(default=8, ge=0.05)
    return_steps: Whole = Field(default=3, ge=1, le=20)
    warmup_steps: Whole = Field(default=4000, ge=1)
    replay_size: Whole | None = Field(default=None, ge=10_000)
    dynamic_scale: bool = True
    soft_bound: bool = True
    successor_entropy: bool = True
    successor_mean: bool = True


class Budget(Section):
    minutes: Number | None = Field(default=None, gt=0)
    steps: Whole | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _some_limit(self) -> Self:
        if self.minutes is None and self.steps is None:
            object.__setattr__(self, "minutes", DEFAULT_MINUTES)
        return self

    def spent(self, steps: int, seconds: float) -> float:
        """The share of the budget that is gone, by whichever limit is nearer."""
        return max(steps / self.steps if self.steps else 0, seconds / 60 / self.minutes if self.minutes else 0)


class Config(Section):
    env: EnvConfig
    traits: dict[str, Trait] = {}
    cast: CastConfig = CastConfig()
    algorithm: AlgorithmConfig = AlgorithmConfig()
    budget: Budget = Budget()
    seed: Whole = Field(default=0, ge=0, lt=2**32)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    compile: bool | None = None
    precision: Literal["auto", "float32"] = "auto"

    @property
    def dials(self) -> list[str]:
        return [name for name, trait in self.traits.items() if trait.dial]
