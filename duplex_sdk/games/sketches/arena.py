"""The arena, from above."""

from typing import Any

import numpy as np

from duplex_sdk.games import arena
from duplex_sdk.games.sketches.strokes import AMBER, OWN, OWN_FAINT, RED, WHITE, Drawing, Scenery, Stroke, stroke


class ArenaSketch:
    """Follows one skirmish."""

    BRUTE, GUNNER, COVER = "#b5645c", "#9aa3af", "#27423a"
    EDGE = arena.HALF_WIDTH + 1
    rate = round(1 / arena.TICK)
    scenery = Scenery(
        view=(-EDGE, -EDGE, 2 * EDGE, 2 * EDGE),
        ground="#1b2028",
        strokes=[
            stroke("#3a424f", 0.1, *arena.HALF_WIDTH * 1.06 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j])),
            *map(stroke, [COVER] * len(arena.COVER), [2 * arena.COVER_RADIUS] * len(arena.COVER), arena.COVER),
        ],
        key={"brute": BRUTE, "gunner": GUNNER, "coin": AMBER, "cover": COVER, "enemy's blow": RED},
    )

    def __init__(self, game: arena.Arena) -> None:
        self.game = game
        self._remember()

    def draw(self, info: dict[str, Any]) -> Drawing:
        game, place = self.game, self.game.place[0]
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
        self.place, self.wind_up = game.place[0], game.wind_up[0].copy()
        self.target = game.enemies[0, np.where(game.away[0], np.inf, abs(game.enemies[0] - self.place)).argmin()]

    def _enemies(self, place: complex) -> list[Stroke]:
        game, shapes = self.game, []
        struck = (self.wind_up == arena.WIND_UP - 1) & (abs(game.enemies[0] - place) < arena.ENEMY_REACH)
        for i, enemy in enumerate(game.enemies[0]):
            colour, size = (self.GUNNER, 0.8) if arena.GUNNER[i] else (self.BRUTE, 1.1)
            present = game.away[0, i] == 0
            shapes += [
                stroke(RED, 0.12 * struck[i], enemy, place),
                stroke(colour + "40", present * (size + game.wind_up[0, i] / arena.WIND_UP[i]), enemy),
                stroke(colour, present * size, enemy),
            ]
        return shapes

    def _player(self, place: complex, attacked: bool) -> list[Stroke]:
        sword = abs(self.target - self.place) < arena.SWORD_REACH
        dodging = self.game.cooldowns[0, 1] >= arena.COOLDOWNS[1] - arena.DODGE_STEPS
        bar, health = place - 0.7 + 1j, max(self.game.health[0], 0) / arena.HEALTH
        return [
            stroke(WHITE, attacked * (0.4 if sword else 0.1), place, self.target),
            stroke(WHITE + "40", 2.2 * dodging, place),
            stroke(WHITE, 1.2, place),
            stroke(OWN, 0.95, place),
            stroke("#00000080", 0.2, bar, bar + 1.4),
            stroke("#7be36a", 0.2 * (health > 0), bar, bar + 1.4 * health),
        ]
