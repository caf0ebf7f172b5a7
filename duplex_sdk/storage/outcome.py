"""What a finished run stores beside its weights."""

from pydantic import BaseModel

from duplex_sdk.results.controls import Controls
from duplex_sdk.results.figures import Rein
from duplex_sdk.results.scorebook import Scorebook


class GameVersion(BaseModel, frozen=True):
    """Digests of what decides a game's results."""

    settings: str
    files: str | None  # None where the game has no files of the user's at hand

    def stands_for(self, now: "GameVersion") -> bool:
        return self.settings == now.settings and now.files in (None, self.files)


class Outcome(BaseModel):
    """What is known of a finished cast. The characters are under training's names."""

    steps: int
    seconds: float  # of training alone
    budget_seconds: float  # of all the commands that led to this cast, as budget.minutes counts them
    hurried: bool  # the finish left something undone for want of time
    still_rising: bool  # the lead was, when training ended
    trait_scales: dict[str, float]
    trained_on: dict[str, str]  # the fingerprint of the game's files
    book: Scorebook
    game: GameVersion | None  # in which the book was measured
    reins: dict[str, Rein]
    controls: Controls
    calibrated: bool
    crowd_reach: float
    names: list[str] | None  # those in characters.yaml that training wrote, if that is known
