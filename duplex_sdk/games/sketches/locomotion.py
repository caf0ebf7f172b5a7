"""The walker and the ant, from the side, with the view following them."""

from typing import Any

import numpy as np

from duplex_sdk.games.locomotion import Locomotion
from duplex_sdk.games.sketches.strokes import AMBER, OWN, OWN_FAINT, Drawing, Scenery, stroke

HALF_WIDTH = 2
FLOOR = "#5d6a66"


class LocomotionSketch:
    """Limbs on the far side are faint, and marks on the floor slide by, a metre apart."""

    scenery = Scenery(
        view=(-HALF_WIDTH, -0.2, 2 * HALF_WIDTH, 2.8),
        ground="#1b2028",
        strokes=[stroke(FLOOR, 0.04, -HALF_WIDTH - 0.02j, HALF_WIDTH - 0.02j)],
        key={"ceiling": AMBER},
    )

    def __init__(self, game: Locomotion) -> None:
        self.game = game
        self.rate = round(1 / game.tick)

    def draw(self, info: dict[str, Any]) -> Drawing:
        game = self.game
        state = self.game.states[0]
        along = state.qpos[0]
        ceiling = state.mocap_pos[0, 2] * 1j
        ends = (game.bones()[0] - [along, 0, 0]) @ [1, 0, 1j]
        far = np.isin(np.arange(len(game.limbs)), game.body.far_limbs)
        limbs = [
            stroke(OWN_FAINT if far[i] else OWN, 2 * game.radii[i], *ends[:, i]) for i in np.argsort(~far, stable=True)
        ]
        metres = np.arange(-HALF_WIDTH, HALF_WIDTH + 1) - along % 1
        floor = [stroke(FLOOR, 0.04, x - 0.02j, x - 0.14j) for x in metres]
        return Drawing([], [*floor, stroke(AMBER, 0.02, ceiling - HALF_WIDTH, ceiling + HALF_WIDTH), *limbs])
