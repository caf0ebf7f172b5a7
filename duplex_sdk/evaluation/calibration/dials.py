"""Setting how far each dial turns for each character, and measuring what it then does."""

import numpy as np

from duplex_sdk.evaluation.calibration.rounds import Round
from duplex_sdk.evaluation.evaluator import Record
from duplex_sdk.networks.personality import DIAL_SETTINGS
from duplex_sdk.results.controls import DialResponse
from duplex_sdk.results.figures import VISIBLE, character_name
from duplex_sdk.results.scorebook import standard_errors
from duplex_sdk.results.verdicts import STANDARD_ERRORS

TURNS = np.linspace(0, 1, 4)  # tried on each side of a dial
DOUBT_EPISODES = (8, 16, 32)  # for as long as it is unclear whether a dial moves a character
MIDDLE = DIAL_SETTINGS.index(0)


def calibrate_dial(round_: Round, dial: str) -> list[bool]:
    """Each end goes as far as quality allows, and each half setting halfway there in the game's units.

    Returns, for each character, whether quality held the dial back.
    """
    curves = round_.layer.dial_curves[:, round_.layer.space.dials.index(dial)]
    held_back = [False] * len(curves)
    for side in (-1, 1):
        turns = np.tile(side * TURNS[1:], (len(curves), 1))
        for i, records in enumerate(round_.sweep(_column(round_, dial), turns)):
            good_enough = [True, *(round_.qualities(records, caution=1) >= round_.least)]
            allowed = np.logical_and.accumulate(good_enough)
            held_back[i] = held_back[i] or not allowed.all()
            values = _values(round_, dial, [round_.cast[i], *records]).mean(1)
            gains = np.maximum.accumulate(side * (values - values[0]))[allowed]
            halfway = np.interp(gains[-1] / 2, gains, TURNS[allowed]) if gains[-1] > 0 else 0
            curves[i, DIAL_SETTINGS.index(side)] = side * TURNS[gains.argmax()]
            curves[i, DIAL_SETTINGS.index(side / 2)] = side * halfway
    return held_back


def dial_response(round_: Round, dial: str, trait_scale: float, held_back: list[bool]) -> DialResponse:
    settings = np.tile(np.delete(DIAL_SETTINGS, MIDDLE), (len(round_.cast), 1))
    turned = round_.sweep(_column(round_, dial), settings)
    sweeps = [[*records[:MIDDLE], own, *records[MIDDLE:]] for own, records in zip(round_.cast, turned, strict=True)]
    values = np.array([_values(round_, dial, sweep) for sweep in sweeps])  # [character, setting, episode]
    qualities = np.array([round_.qualities(sweep) for sweep in sweeps])
    cautious = np.array([round_.qualities(sweep, caution=1) for sweep in sweeps])
    return DialResponse(
        name=dial,
        characters=[character_name(i) for i in range(len(sweeps))],
        settings=list(DIAL_SETTINGS),
        values=values.mean(2).tolist(),
        value_errors=standard_errors(values).tolist(),
        qualities=qualities.tolist(),
        quality_errors=(qualities - cautious).tolist(),
        moves=[_moves(round_, dial, i, own[-1] - own[0], VISIBLE * trait_scale) for i, own in enumerate(values)],
        held_back=held_back,
    )


def _moves(round_: Round, dial: str, character: int, gaps: np.ndarray, visible: float) -> bool:
    """`gaps` are from one end of the dial to the other, episode by episode. More are played while it is unclear."""
    ends = round_.characters[[character, character]]
    ends[:, _column(round_, dial)] = -1, 1
    played = len(round_.seeds)
    for episodes in DOUBT_EPISODES:
        seeds = round_.evaluator.seeds(round_.seeds[0], episodes)[played:]
        if seeds and round_.evaluator.allowance.grants(len(ends) * len(seeds) * len(round_.evaluator.grid)):
            low, high = _values(round_, dial, round_.evaluator.play(ends, seeds))
            gaps = np.append(gaps, high - low)
            played += len(seeds)
        luck = STANDARD_ERRORS * standard_errors(gaps)
        if abs(gaps.mean() - visible) >= luck:
            break
    return bool(gaps.mean() > max(visible, luck))


def _column(round_: Round, dial: str) -> int:
    """In a personality."""
    space = round_.layer.space
    return space.core_size + space.dials.index(dial)


def _values(round_: Round, dial: str, records: list[Record]) -> np.ndarray:
    """The dial's trait as [record, episode], over all contexts."""
    trait = round_.evaluator.policy.layout.traits.index(dial)
    return np.array([[episode.traits[trait] for part in record for episode in part] for record in records])
