"""What a finished run stores beside its weights."""

from typing import Any

from pydantic import BaseModel, ValidationInfo, model_validator

from duplex_sdk.results.controls import Controls
from duplex_sdk.results.figures import Rein
from duplex_sdk.results.scorebook import Scorebook
from duplex_sdk.storage.migration import outcome_of_format_1


class GameVersion(BaseModel, frozen=True):
    """Digests of what decides a game's results."""

    settings: str
    files: str | None  # None where the game has no files of the user's at hand

    def stands_for(self, now: "GameVersion") -> bool:
        return self.settings == now.settings and now.files in (None, self.files)


class Outcome(BaseModel, extra="forbid"):
    """What is known of a finished cast. The characters are under training's names."""

    steps: int
    seconds: float
    trait_scales: dict[str, float]
    book: Scorebook
    game: GameVersion | None  # in which the book was measured
    reins: dict[str, Rein]
    controls: Controls
    calibrated: bool
    crowd_reach: float
    names: list[str] | None  # those in characters.yaml that training wrote, if that is known

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, data: Any, info: ValidationInfo) -> Any:
        """The context of validation is the cast's weights."""
        return outcome_of_format_1(data, info.context or {}) if "figures" in data else data
