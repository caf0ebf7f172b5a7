"""The cast that ships, with its figures. The terminal, the report, the studio, tests and the manifest all read this."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass

import numpy as np

from duplex_sdk.results.controls import Controls, DialResponse
from duplex_sdk.results.diagnoses import Diagnosis
from duplex_sdk.results.figures import CharacterFigures, Figures
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.verdicts import STANDARD_ERRORS


@dataclass(frozen=True, eq=False)
class Shipped:
    """As characters.yaml was at one moment. Everything is under the names that ship, in the file's order."""

    vectors: dict[str, np.ndarray]  # each character's personality
    ids: dict[str, str | None]  # training's name for a trained character
    figures: Figures  # the same as `Cast.figures`
    controls: Controls  # the same as `Cast.controls`
    crowd_reach: float  # how far a crowd may stray from the characters, from 0 to 1
    calibrated: bool  # whether the dials, blends and difficulty were calibrated
    lineup: Lineup
    diagnosis: Diagnosis

    @property
    def characters(self) -> list[str]:
        return list(self.vectors)

    def problems_of(self, name: str) -> list[str]:
        if name in self.figures.not_measured:
            return [self.diagnosis.not_measured([name])]
        return self.diagnosis.about(next(character for character in self.figures.characters if character.name == name))


def shipped_controls(controls: Controls, players: Mapping[str, str], figures: Figures) -> Controls:
    """Calibration's results for the trained characters among `players`, which gives each name's player."""
    characters = {character.name: character for character in figures.characters}
    first_names = {player: name for name, player in reversed(list(players.items()))}
    weak_blends = [
        blend.model_copy(update={"characters": tuple(first_names[player] for player in blend.characters)})
        for blend in controls.weak_blends
        if all(player in first_names for player in blend.characters)
    ]
    return Controls(
        dials=[_shipped_dial(dial, players, characters) for dial in controls.dials], weak_blends=weak_blends
    )


def _shipped_dial(
    dial: DialResponse, players: Mapping[str, str], characters: Mapping[str, CharacterFigures]
) -> DialResponse:
    rows = {name: dial.characters.index(player) for name, player in players.items() if player in dial.characters}
    by_character = dial.model_dump(exclude={"name", "characters", "settings"})
    picked = {field: [copy(values[row]) for row in rows.values()] for field, values in by_character.items()}
    shipped = dial.model_copy(update=picked | {"characters": list(rows)})
    # At 0 a dial leaves the character as it is, whose own figures rest on more episodes.
    middle = dial.settings.index(0)
    for row, character in enumerate(characters[name] for name in rows):
        shipped.values[row][middle] = character.traits[dial.name]
        shipped.value_errors[row][middle] = character.trait_errors[dial.name]
        shipped.qualities[row][middle] = character.quality
        shipped.quality_errors[row][middle] = (character.quality_high - character.quality_low) / (2 * STANDARD_ERRORS)
    return shipped
