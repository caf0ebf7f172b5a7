"""The arena, from above."""

from typing import Any

import numpy as np

from duplex_sdk.games import arena
from duplex_sdk.games.sketches.strokes import AMBER, GREEN, OWN, OWN_FAINT, RED, WHITE, Drawing, Scenery, Stroke, stroke

BRUTE = "#b5645c"
GUNNER = "#9aa3af"
COVER = "#27423a"


class ArenaSketch:
    """Follows one skirmish."""

    EDGE = arena.HALF_WIDTH + 1
    rate = round(1 / arena.TICK)
    scenery = Scenery(
        view=(-EDGE, -EDGE, 2 * EDGE, 2 * EDGE),
        ground="#1b2028",
        strokes=[
            stroke("#3a424f", 0.1, *arena.HALF_WIDTH * 1.06 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j])),
            *(stroke(COVER, 2 * arena.COVER_RADIUS, place) for place in arena.COVER),
        ],
        key={"brute": BRUTE, "gunner": GUNNER, "coin": AMBER, "cover": COVER, "enemy's blow": RED},
    )

    def __init__(self, game: arena.Arena) -> None:
        self.game = game
        self._remember()

    def draw(self, info: dict[str, Any]) -> Drawing:
        game = self.game
        place = self.game.place[0]
        marks = [stroke(OWN_FAINT, 0.15, self.place, place)]
        if info.get("loot"):
            marks.append(stroke(AMBER + "70", 0.3, place))
        coins = [stroke(AMBER, 0.55, coin) for coin in game.coins[0]]
        shapes = [*coins, *self._enemies(place), *self._player(place, bool(info.get("attacks")))]
        self._remember()
        return Drawing(marks, shapes)

    def _remember(self) -> None:
        """A step wipes out who was aimed at and who was about to strike."""
        game = self.game
        self.place = game.place[0]
        self.wind_up = game.wind_up[0].copy()
        self.target = game.enemies[0, np.where(game.away[0], np.inf, abs(game.enemies[0] - self.place)).argmin()]

    def _enemies(self, place: complex) -> list[Stroke]:
        game = self.game
        shapes = []
        struck = (self.wind_up == arena.WIND_UP - 1) & (abs(game.enemies[0] - place) < arena.ENEMY_REACH)
        for i, enemy in enumerate(game.enemies[0]):
            colour = GUNNER if arena.GUNNER[i] else BRUTE
            size = 0.8 if arena.GUNNER[i] else 1.1
            present = game.away[0, i] == 0
            shapes += [
                stroke(RED, 0.12, enemy, place, shown=struck[i]),
                stroke(colour + "40", size + game.wind_up[0, i] / arena.WIND_UP[i], enemy, shown=present),
                stroke(colour, size, enemy, shown=present),
            ]
        return shapes

    def _player(self, place: complex, attacked: bool) -> list[Stroke]:
        sword = abs(self.target - self.place) < arena.SWORD_REACH
        dodging = self.game.cooldowns[0, arena.DODGE] >= arena.COOLDOWNS[arena.DODGE] - arena.DODGE_STEPS
        bar = place - 0.7 + 1j
        health = max(self.game.health[0], 0) / arena.HEALTH
        return [
            stroke(WHITE, 0.4 if sword else 0.1, place, self.target, shown=attacked),
            stroke(WHITE + "40", 2.2, place, shown=dodging),
            stroke(WHITE, 1.2, place),
            stroke(OWN, 0.95, place),
            stroke("#00000080", 0.2, bar, bar + 1.4),
            stroke(GREEN, 0.2, bar, bar + 1.4 * health, shown=health > 0),
        ]
