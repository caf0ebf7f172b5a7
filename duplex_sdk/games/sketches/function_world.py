"""FunctionWorld, as a plot."""

from typing import Any

import numpy as np

from duplex_sdk.games.function_world import FunctionWorld, functions
from duplex_sdk.games.sketches.strokes import OWN, OWN_FAINT, Drawing, Scenery, stroke

WIDTH = 5  # x is stretched, to make the plot about square
X = np.linspace(0, 1, 21)
CURVE = "#9aa3af"


class FunctionSketch:
    """The three functions, and the answer given."""

    rate = 1
    scenery = Scenery(
        view=(-0.2, -2.2, WIDTH + 0.4, 4.4),
        ground="#1b2028",
        strokes=[stroke(CURVE, 0.04, *WIDTH * X + 1j * y) for y in functions(X).T],
        key={"right answers": CURVE},
    )

    def __init__(self, game: FunctionWorld) -> None:
        self.x = WIDTH * game.x.item()

    def draw(self, info: dict[str, Any]) -> Drawing:
        answer = stroke(OWN, 0.25, self.x + 1j * info.get("y", 0), shown="y" in info)
        return Drawing([], [stroke(OWN_FAINT, 0.02, self.x - 2j, self.x + 2j), answer])
