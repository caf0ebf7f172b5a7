"""Where there is room for each character: the traits that good episodes have reached, farthest from everyone else's.

Equation 2 alone pushes a character straight away from its neighbour, even into a trait's limit, where it stays a twin.
"""

import numpy as np

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.envs.episodes import Episode


class RecentEpisodes:
    """A ring of anyone's latest episodes, explorers' included."""

    def __init__(self, traits: int) -> None:
        self.returns = np.zeros(TUNING.recent_episodes)
        self.traits = np.zeros((TUNING.recent_episodes, traits))
        self.anchors = np.zeros(TUNING.recent_episodes, np.int64)  # the nearest to each one's context
        self.count = np.zeros((), np.int64)

    def add(self, episode: Episode, anchor: int) -> None:
        place = self.count % len(self.returns)
        self.returns[place] = episode.score
        self.traits[place] = episode.traits
        self.anchors[place] = anchor
        self.count += 1

    def held(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        filled = slice(int(self.count))
        return self.returns[filled], self.traits[filled], self.anchors[filled]

    def state(self) -> State:
        return {"returns": self.returns, "traits": self.traits, "anchors": self.anchors, "count": self.count}


def ways_to_room(places: np.ndarray, headings: np.ndarray, reached: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """For each character, ψ_i − ψ_j as it would be at the episode that raises its term of equation 1 most.

    `places` are the characters' mean traits and `headings` their present directions [N, K]. `reached` are episodes'
    traits [E, K], each with its `worth` from 0 to 1. Whoever has most room chooses first, and the others keep away.
    """
    places = places.copy()
    ways = np.zeros_like(places)
    apart = np.linalg.norm(places[:, None] - places, axis=-1) + np.diag(np.full(len(places), np.inf))
    for own in 1 + np.argsort(-apart.min(1)[1:], kind="stable"):  # the lead stays where it is
        gaps = reached[:, None] - np.delete(places, own, 0)
        distances = np.linalg.norm(gaps, axis=-1)
        nearest = gaps[np.arange(len(reached)), distances.argmin(1)]
        # Room along its present heading counts for more, so that it does not turn for every lucky episode.
        room = worth * (distances.min(1) + TUNING.loyalty * nearest @ headings[own])
        ways[own] = nearest[room.argmax()]
        places[own] = reached[room.argmax()]
    return ways
