"""The built-in games as round-ended strokes, which a browser draws at any size with no OpenGL."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from duplex_sdk.games import arena, racer, track
from duplex_sdk.games.vectorised import Solo

OWN, OWN_FAINT = "own", "own-faint"  # stand for the colour of whoever is playing
WHITE, RED, AMBER = "#ffffff", "#ff5147", "#ffc933"
BRAKING = 0.3  # of full pedal, from which the brake light shows


class Stroke(NamedTuple):
    """A line through points, or a disc at one point. One of no width is not drawn."""

    colour: str
    width: float
    points: list[float]  # x, y, x, y, ...


class Scenery(NamedTuple):
    """What never moves."""

    view: tuple[float, float, float, float]  # left, bottom, width, height
    ground: str
    strokes: list[Stroke]
    key: dict[str, str]  # what each colour shows


class Drawing(NamedTuple):
    marks: list[Stroke]  # what the last step left on the ground
    shapes: list[Stroke]  # what moves, always in the same order


def stroke(colour: str, width: float, *places: complex) -> Stroke:
    points = [round(float(part), 2) for place in places for part in (place.real, place.imag)]
    return Stroke(colour, round(float(width), 2), points)


class RacerSketch:
    """Follows one race."""

    TRAFFIC = "#9aa3af"
    rate = round(1 / racer.TICK)
    scenery = Scenery(
        view=(-112, -66, 228, 132),
        ground="#1b2a22",
        strokes=[
            stroke(colour, 2 * track.HALF_WIDTH + kerb, *track.position(np.linspace(0, track.LAP, 200), 0))
            for colour, kerb in (("#5d6a66", 1.2), ("#2c3138", 0))
        ],
        key={"traffic": TRAFFIC, "braking": RED, "touching traffic": AMBER},
    )

    def __init__(self, game: racer.Racer) -> None:
        self.game, self.place = game, track.position(game.along, game.offset)[0]

    def draw(self, info: dict[str, Any]) -> Drawing:
        game, before = self.game, self.place
        along = np.append(game.along[0], game.traffic_along[0])
        offset = np.append(game.offset[0], game.traffic_offset[0])
        places = track.position(along, offset)
        # Round ends add the car's width to its length.
        noses = (track.position(along, offset + 1) - places) * -0.5j * (racer.CAR_LENGTH - racer.CAR_WIDTH)
        noses[0] *= np.exp(1j * game.heading[0])
        own, *traffic = zip(places - noses, places + noses, strict=True)
        self.place = places[0]

        marks = [stroke(OWN, 0.8, before, self.place)]
        if info.get("braking", 0) > BRAKING:
            marks.append(stroke(RED, 2.2, before))
        if info.get("contact"):
            marks.append(stroke(AMBER, 2.2, before))
        cars = [stroke(self.TRAFFIC, racer.CAR_WIDTH, *ends) for ends in traffic]
        player = stroke(WHITE, racer.CAR_WIDTH + 1.6, *own), stroke(OWN, racer.CAR_WIDTH + 0.4, *own)
        return Drawing(marks, [*cars, *player])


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


class Sketched(gym.Wrapper):
    """A built-in game that keeps a `drawing` of its latest step."""

    def __init__(self, env: gym.Env, game: Any) -> None:
        super().__init__(env)
        self.game, self.kind = game, SKETCHES[type(game)]
        self.scenery, self.metadata = self.kind.scenery, {"render_fps": self.kind.rate}

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = super().reset(**options)
        self.sketch = self.kind(self.game)
        self.drawing = self.sketch.draw(info)
        return observation, info

    def step(self, action: Any) -> Any:
        outcome = super().step(action)
        self.drawing = self.sketch.draw(outcome[-1])
        return outcome


def sketched(env: Any) -> Any:
    """The game with its sketch if it is a built-in one, and otherwise as it came."""
    inner = env.unwrapped
    return Sketched(env, inner.game) if isinstance(inner, Solo) and type(inner.game) in SKETCHES else env


SKETCHES: dict[type, type[RacerSketch | ArenaSketch]] = {racer.Racer: RacerSketch, arena.Arena: ArenaSketch}
