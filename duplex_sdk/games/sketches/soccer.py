"""Soccer, from above."""

from typing import Any

import numpy as np

from duplex_sdk.games.sketches.strokes import AMBER, OWN, RED, Drawing, Scenery, grid, stroke
from duplex_sdk.games.soccer import COLUMNS, GOAL_ROWS, ROWS, Soccer, mirrored

SIDES = "#7fd4ff", RED
MOUTH = -1j * (np.array(GOAL_ROWS) + np.array([-0.4, 0.4]))


class SoccerSketch:
    """Each player is ringed in the colour of the goal that it defends."""

    rate = 3
    scenery = Scenery(
        view=(-1.5, -ROWS, COLUMNS + 2, ROWS + 1),
        ground="#1b2a22",
        strokes=[
            *grid("#35564a", 0.03, (1 - ROWS) * 1j, COLUMNS, ROWS),
            *(stroke(side, 0.14, *MOUTH + x) for side, x in zip(SIDES, (-0.6, COLUMNS - 0.4), strict=True)),
        ],
        key={"ball": AMBER, "left side": SIDES[0], "right side": SIDES[1]},
    )

    def __init__(self, game: Soccer) -> None:
        self.game = game

    def draw(self, info: dict[str, Any]) -> Drawing:
        game = self.game
        holder = self.game.holder[0]
        places = np.array([game.column[0, 0], mirrored(game.column[0, 1])]) - 1j * game.row[0]
        scored = info.get(game.agents[holder], {}).get("won")
        shapes = []
        for side, place in zip(SIDES, places, strict=True):
            shapes += [stroke(side, 0.62, place), stroke(OWN, 0.48, place)]
        forward = 1 if holder == 0 else -1
        ball = places[holder] + forward * (0.95 if scored else 0.36)
        return Drawing([], [*shapes, stroke(AMBER, 0.24, ball)])
