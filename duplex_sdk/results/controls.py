"""What calibration measured of a cast's dials and blends."""

from pydantic import BaseModel


class DialResponse(BaseModel):
    """Measured after calibration, on other seeds. Lists are [character][setting], and values in the game's units."""

    name: str  # the dial's name
    characters: list[str]  # those that it was measured on
    settings: list[float]  # the settings that were measured
    values: list[list[float]]  # the trait's mean at each setting
    value_errors: list[list[float]]  # standard errors
    qualities: list[list[float]]  # the quality at each setting
    quality_errors: list[list[float]]  # standard errors
    moves: list[bool]  # from end to end, the dial clearly and visibly moves the character's trait
    held_back: list[bool]  # the floor kept the dial from turning further

    @property
    def works(self) -> bool | None:
        """Whether it moves every character that it was measured on."""
        return all(self.moves) if self.moves else None


class WeakBlend(BaseModel):
    """Two characters whose even blend plays under the floor."""

    characters: tuple[str, str]  # their names
    quality: float  # the quality of the even blend


class Controls(BaseModel):
    dials: list[DialResponse] = []  # what each dial was measured to do
    weak_blends: list[WeakBlend] = []  # the pairs of characters that blend badly
