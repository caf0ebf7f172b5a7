"""MultiGoal, from above."""

from typing import Any

import numpy as np

from duplex_sdk.games.multigoal import MultiGoal
from duplex_sdk.games.sketches.strokes import AMBER, OWN, OWN_FAINT, Drawing, Scenery, grid, stroke

GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


class GoalSketch:
    """Agents leave trails, and a goal shrinks as it fills."""

    rate = 5

    def __init__(self, game: MultiGoal) -> None:
        self.game = game
        size = game.rules.size
        corner = -game.centre
        # Each agent keeps to its own spot in a cell, so that a crowd in one cell looks like a crowd.
        order = np.arange(len(game.agents))
        self.spots = 0.4 * np.sqrt(order / len(order)) * np.exp(1j * GOLDEN_ANGLE * order)
        self.places = self.spots
        self.goals = game.goals @ [1, 1j]
        self.scenery = Scenery(
            view=(corner - 1, corner - 1, size + 1, size + 1),
            ground="#1b2028",
            strokes=[
                *grid("#2c3138", 0.05, corner * (1 + 1j), size, size),
                *(stroke(AMBER + "30", 2.2, goal) for goal in self.goals),
            ],
            key={"goal": AMBER},
        )

    def draw(self, info: dict[str, Any]) -> Drawing:
        game = self.game
        before = self.places
        self.places = game.place[0] @ [1, 1j] + self.spots
        widths = 2.2 * np.sqrt(game.room[0] / game.rules.capacity)
        goals = [stroke(AMBER, width, goal) for width, goal in zip(widths, self.goals, strict=True)]
        trails = [stroke(OWN_FAINT, 0.05, *ends) for ends in zip(before, self.places, strict=True)]
        return Drawing(trails, goals + [stroke(OWN, 0.4, place) for place in self.places])
