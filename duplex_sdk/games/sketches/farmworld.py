"""Farmworld, from above."""

from typing import Any

import numpy as np

from duplex_sdk.games.farm_rules import farm_map
from duplex_sdk.games.farmworld import CHICKEN, SIGHT, TOWER, UNLOCKED, Farmworld
from duplex_sdk.games.sketches.strokes import AMBER, GREEN, OWN, RED, WHITE, Drawing, Scenery, grid, stroke

FOODS = {CHICKEN: AMBER, TOWER: "#9aa3af"}
STONE = "#5b4636"
FACINGS = np.array([1j, 1, -1j, -1])


class FarmSketch:
    """An agent's ring shows the food that it is locked to, and its bar the health that it has left."""

    rate = 6

    def __init__(self, game: Farmworld) -> None:
        self.game = game
        size = game.rules.size
        walls = [stroke(STONE, 0.95, column - 1j * row) for row, column in np.argwhere(~farm_map(game.rules)[0])]
        self.scenery = Scenery(
            view=(-1, -size, size + 1, size + 1),
            ground="#1b2a22",
            strokes=grid("#27423a", 0.04, (1 - size) * 1j, size, size) + walls,
            key={"chicken": FOODS[CHICKEN], "tower": FOODS[TOWER], "blow": RED} | ({"wall": STONE} if walls else {}),
        )

    def draw(self, info: dict[str, Any]) -> Drawing:
        game = self.game
        shapes = []
        names = self.game.agents
        rows, columns = np.divmod(game.cell[0], game.side)
        places = columns - SIGHT - 1j * (rows - SIGHT)
        shares = (game.health[0] / game.full).clip(min=0)
        for place, share, kind in list(zip(places, shares, game.kind, strict=True))[len(names) :]:
            height = 0.18j if kind == TOWER else 0
            shapes.append(stroke(FOODS[kind], 0.2 + 0.3 * share, place - height, place + height, shown=share > 0))
        for i, name in enumerate(names):
            place = places[i]
            alive = shares[i] > 0
            facing = FACINGS[game.facing[0, i]]
            struck = any(info.get(name, {}).get(f"{kind}_hits") for kind in ("chicken", "tower", "agent"))
            bar = place - 0.35 + 0.46j
            shapes += [
                stroke(RED if struck else WHITE, 0.14, place, place + facing * (0.8 if struck else 0.44), shown=alive),
                stroke(WHITE if game.lock[0, i] == UNLOCKED else FOODS[game.lock[0, i]], 0.7, place, shown=alive),
                stroke(OWN, 0.5, place, shown=alive),
                stroke(GREEN, 0.09, bar, bar + 0.7 * shares[i], shown=alive),
            ]
        return Drawing([], shapes)
