"""What a sketch is made of."""

from typing import Any, NamedTuple, Protocol

# These two stand for the colour of whoever is playing.
OWN = "own"
OWN_FAINT = "own-faint"
WHITE = "#ffffff"
RED = "#ff5147"
AMBER = "#ffc933"
GREEN = "#7be36a"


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


class Sketch(Protocol):
    """Follows the first match of a game through one episode."""

    rate: int  # steps a second
    scenery: Scenery

    def draw(self, info: dict[str, Any]) -> Drawing: ...


def stroke(colour: str, width: float, *places: complex, shown: bool = True) -> Stroke:
    """One that is not `shown` keeps its place among a drawing's shapes."""
    points = [round(float(part), 2) for place in places for part in (place.real, place.imag)]
    return Stroke(colour, round(float(width), 2) if shown else 0.0, points)


def grid(colour: str, width: float, corner: complex, columns: int, rows: int) -> list[Stroke]:
    """The borders of cells one unit wide. `corner` is the middle of the bottom left one."""
    start = corner - 0.5 - 0.5j
    across = [stroke(colour, width, start + row * 1j, start + row * 1j + columns) for row in range(rows + 1)]
    return across + [stroke(colour, width, start + i, start + i + rows * 1j) for i in range(columns + 1)]
