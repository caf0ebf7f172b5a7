"""What calibration measured of a cast's dials and blends."""

from pydantic import BaseModel


class DialResponse(BaseModel):
    """Measured after calibration, on other seeds. Lists are [character][setting], and values in the game's units."""

    name: str
    characters: list[str]
    settings: list[float]
    values: list[list[float]]
    value_errors: list[list[float]]  # standard errors
    qualities: list[list[float]]
    quality_errors: list[list[float]]
    moves: list[bool]  # from end to end, the dial clearly and visibly moves the character's trait
    held_back: list[bool]  # the floor kept the dial from turning further

    @property
    def works(self) -> bool | None:
        """Whether it moves every character that it was measured on."""
        return all(self.moves) if self.moves else None


class WeakBlend(BaseModel):
    """Two characters whose even blend plays under the floor."""

    characters: tuple[str, str]
    quality: float


class Controls(BaseModel):
    dials: list[DialResponse] = []
    weak_blends: list[WeakBlend] = []
