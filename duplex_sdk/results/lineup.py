"""Who is measured: the characters that ship, the trained ones that set the bar, and a crowd of them."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from duplex_sdk.results.figures import character_name


class Lineup(NamedTuple):
    """A player is a personality's entry in the scorebook, which stays the same when its character is renamed."""

    players: dict[str, str]  # by the name that ships, in the order that ships
    personalities: dict[str, np.ndarray]  # by player; a trained character is here even if it was dropped
    trained: list[str]
    crowd: np.ndarray | None = None  # its individuals

    @classmethod
    def of_trained(cls, personalities: np.ndarray) -> "Lineup":
        trained = [character_name(i) for i in range(len(personalities))]
        return cls({name: name for name in trained}, dict(zip(trained, personalities, strict=True)), trained)

    def shipping(self, characters: Mapping[str, str | np.ndarray]) -> "Lineup":
        """With these characters, each of them training's name for a trained one, or else a personality."""
        players = {}
        personalities = {name: self.personalities[name] for name in self.trained}
        for name, who in characters.items():
            players[name] = who if isinstance(who, str) else _entry("personality", who)
            if not isinstance(who, str):
                personalities[players[name]] = who
        return Lineup(players, personalities, self.trained)

    @property
    def crowd_player(self) -> str | None:
        return None if self.crowd is None else _entry("crowd", self.crowd)

    def difficulty(self, player: str) -> float:
        return round(1 - float(self.personalities[player][-1]), 6)


def _entry(kind: str, numbers: np.ndarray) -> str:
    millionths = np.rint(np.asarray(numbers, float) * 1e6).astype("<i8")
    return f"{kind} {hashlib.sha256(millionths.tobytes()).hexdigest()[:16]}"
