"""Every setting and its default. docs/config.md explains them."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    SerializeAsAny,
    ValidationInfo,
    field_validator,
    model_validator,
)

from duplex_sdk.config.algorithm import AlgorithmConfig, read_algorithm
from duplex_sdk.config.section import Number, Section, Whole
from duplex_sdk.config.unity import UnityConfig
from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.contexts import Contexts

UNITY = "unity:"
EDITOR = "editor"


def _check_reference(value: Any) -> Any:
    if callable(value) or hasattr(value, "num_envs") or (isinstance(value, str) and value.strip()):
        return value
    raise ValueError("expected a name such as Walker2d-v5, package.module:function or file.py:function")


def _name_reference(value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"{value.__module__}:{getattr(value, '__qualname__', '<object>')}"


Reference = Annotated[str | Callable[..., Any], PlainValidator(_check_reference), PlainSerializer(_name_reference)]
Plays = Literal["action", "sampled_action"]
Channels = Literal["first", "last"]


class EnvConfig(Section):
    id: Reference
    kwargs: dict[str, Any] = {}
    copies: Whole = Field(default=16, ge=1, le=1024)
    workers: Whole | None = Field(default=None, ge=0, le=256)
    cluster: str | None = None
    timeout: Number = Field(default=60, gt=0)
    max_episode_steps: Whole = Field(default=10_000, ge=1)
    teams: list[list[str]] | None = None
    team_spirit: Number = Field(default=0, ge=0, le=1)
    opponent: Reference | None = None
    unity: UnityConfig = UnityConfig()

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        if self.teams and len(self.teams) != 2:
            raise ValueError("teams should list two teams, as in [[red_0, red_1], [blue_0, blue_1]], or be []")
        if self.unity != UnityConfig() and self.player is None:
            raise ValueError("the unity section needs a Unity game: write id: unity:editor or id: unity:PATH")
        return self

    @property
    def player(self) -> str | None:
        """For a Unity game, `editor` or the built player's path."""
        return self.id.removeprefix(UNITY) if isinstance(self.id, str) and self.id.startswith(UNITY) else None


class ObservationConfig(Section):
    history: Whole = Field(default=1, ge=1, le=16)
    entities: list[str] = []
    channels: Channels | dict[str, Channels] | None = None
    masks: bool = True

    @field_validator("channels", mode="wrap")
    @classmethod
    def _known_axes(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(value)
        except ValueError:
            raise ValueError("expected first or last, or one for each image, as in {eye: last, map: first}") from None


class Context(Section):
    range: tuple[Number, Number] | None = None
    choices: list[bool | int | float | str] | None = None
    info: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.range is None) == (self.choices is None):
            raise ValueError("give either a range or choices, as in {range: [5, 15]} or {choices: [walk, jump]}")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("a range goes from a lower number to a higher one")
        if self.choices is not None and not 2 <= len(self.choices) == len(set(map(str, self.choices))):
            raise ValueError("give two or more choices, each once")
        return self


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
        sources = [source for source in (self.observation, self.info, self.function) if source is not None]
        if len(sources) != 1:
            raise ValueError("give exactly one of observation, info and function, as in {observation: 0}")
        return self


class CastConfig(Section):
    size: Whole = Field(default=4, ge=1, le=64)
    quality_floor: Number = Field(default=0.8, ge=0, lt=1)
    plays: Plays = "action"
    calibrate: bool = True


class Budget(Section):
    minutes: Number | None = Field(default=None, gt=0)
    steps: Whole | None = Field(default=None, ge=1)

    @property
    def is_open(self) -> bool:
        """Whether the run decides for itself when to end."""
        return self.minutes is None and self.steps is None

    def spent(self, steps: int, seconds: float) -> float:
        """The share of the budget that is gone, by whichever limit is nearer."""
        by_steps = steps / self.steps if self.steps else 0
        by_time = seconds / (60 * self.minutes) if self.minutes else 0
        return max(by_steps, by_time)


class Config(Section):
    env: EnvConfig
    observation: ObservationConfig = ObservationConfig()
    traits: dict[str, Trait] = {}
    contexts: dict[str, Context] = {}
    also_evaluate: list[dict[str, Any]] = []
    cast: CastConfig = CastConfig()
    algorithm: SerializeAsAny[AlgorithmConfig] = Field(default={}, validate_default=True)
    budget: Budget = Budget()
    seed: Whole = Field(default=0, ge=0, lt=2**32)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    compile: bool | None = None
    precision: Literal["auto", "float32"] = "auto"

    @field_validator("traits", "contexts", mode="before")
    @classmethod
    def _distinct_names(cls, section: Any) -> Any:
        if isinstance(section, dict) and len(set(map(str, section))) < len(section):
            raise ValueError("two names differ only in their quotes. Rename one")
        return section

    @field_validator("also_evaluate")
    @classmethod
    def _known_contexts(cls, grids: list[dict[str, Any]], info: ValidationInfo) -> list[dict[str, Any]]:
        if "contexts" not in info.data:  # they have errors of their own
            return grids
        for chosen in grids:
            try:
                _context_space(info.data["contexts"]).drawn_grid(chosen)
            except ConfigError as error:
                raise ValueError(str(error)) from None
        return grids

    @field_validator("algorithm", mode="before")
    @classmethod
    def _own_settings(cls, section: Any, info: ValidationInfo) -> AlgorithmConfig:
        """The context of validation is the Algorithms."""
        settings = read_algorithm(section, info.context)
        if "cast" in info.data and "traits" in info.data:  # or they have errors of their own
            settings.require_fit(info.data["cast"].size, _dials(info.data["traits"]))
        return settings

    @property
    def dials(self) -> list[str]:
        return _dials(self.traits)

    @property
    def context_space(self) -> Contexts:
        return _context_space(self.contexts)


def _dials(traits: dict[str, Trait]) -> list[str]:
    return [name for name, trait in traits.items() if trait.dial]


def _context_space(contexts: dict[str, Context]) -> Contexts:
    return Contexts([{"name": name} | kind.model_dump(exclude_none=True) for name, kind in contexts.items()])
