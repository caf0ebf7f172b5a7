"""Which sensors a model for ML-Agents reads. Unity sorts an agent's sensors by name, and feeds them by position."""

import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.sensors import CONTROL_SENSORS, START_SENSOR, TRAIT_PREFIX
from duplex_sdk.spec.spaces import Field, Layout

START = "start"
SUPPLIED_SENSORS = CONTROL_SENSORS | {START: START_SENSOR}


class Slot(NamedTuple):
    """One sensor's place in the model. Outside Unity the game's sensors have no names yet."""

    name: str | None
    shape: tuple[int, ...]
    path: tuple[str | int, ...]  # of the default export's input that it stands for


def sensor_slots(layout: Layout, controls: Mapping[str, int]) -> list[Slot]:
    """`controls` gives the size of the personality, the context and the start mark, where the game supplies them."""
    appended = [Slot(name, (controls[key],), (key,)) for key, name in SUPPLIED_SENSORS.items() if key in controls]
    if not layout.sensors:
        return [Slot(None, _unity_shape(f), ("observation", *f.path)) for f in layout.observations] + appended

    seen = {field.path for field in layout.observations}
    scene = [
        Slot(s.name, s.shape, ("observation", s.name) if (s.name,) in seen else ("unused",)) for s in layout.sensors
    ]
    own = [slot for slot in scene if not _is_ours(str(slot.name))]
    for place, slot in enumerate(own):
        if scene[place] != slot or (appended and _may_sort_late(str(slot.name))):
            raise ConfigError(
                f"Unity may sort the sensor {slot.name!r} after those of the Duplex package, and would then feed the "
                "model the wrong ones. Give it a name that starts with a letter from A to Y, and train again."
            )
    if not appended:
        # ML-Agents ignores a sensor past the model's last but throws without one before it, so this plays either way.
        return own
    # The personality's sensors take their sizes from this export, whatever they had in training.
    return [slot for slot in scene if slot.name not in CONTROL_SENSORS.values()] + appended


def _unity_shape(field: Field) -> tuple[int, ...]:
    if field.kind == "image" and field.channels_last:
        return (field.channels, *field.shape[:2])
    return (field.size,) if field.kind == "numbers" else field.shape


def _is_ours(name: str) -> bool:
    return name.startswith(TRAIT_PREFIX) or name in CONTROL_SENSORS.values()


def _may_sort_late(name: str) -> bool:
    """Unity's order depends on its platform, so this only trusts Latin letters and digits, less accents and case."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold())) >= "zz"
