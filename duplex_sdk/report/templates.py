"""Filling in the pages under web/, with the colours and numbers that they share."""

import colorsys
import re
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from duplex_sdk.config import to_data

if TYPE_CHECKING:
    from duplex_sdk.cast import Cast

# Each reads on a white page, on a dark game, and under white text.
PALETTE = ("#2f7de1", "#e8710a", "#12a06b", "#d6409f", "#8b5cf6", "#0e9fb5", "#b8900a", "#e5484d")
GOLDEN_TURN = 0.382


def colour(character: int) -> str:
    if character < len(PALETTE):
        return PALETTE[character]
    shade = colorsys.hls_to_rgb(character * GOLDEN_TURN % 1, (0.38, 0.46, 0.54)[character % 3], 0.5)
    return "#" + bytes(round(255 * part) for part in shade).hex()


def lineup(cast: "Cast") -> dict[int, str]:
    """Everyone who ships, by the number that gives its colour: the measured characters, then the designer's own."""
    names = dict.fromkeys([*(character.name for character in cast.figures.characters), *cast.characters])
    return {i: name for i, name in enumerate(names) if name in cast.characters}


def number(value: float) -> str:
    """Three figures, or all the whole ones, with a true minus sign."""
    whole = value == 0 or 99.95 <= abs(value) < 1e9
    return f"{value:{'z,.0f' if whole else '#.3g'}}".replace("-", "−")


def render(page: str, cast: "Cast", **values: Any) -> str:
    loader = PackageLoader(__package__, "web")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"number": number, "colour": colour, "percent": "{:.0%}".format}
    pages.globals["source"] = lambda name: Markup(loader.get_source(pages, name)[0])
    game = re.sub(r".*[\\/](?=.*\.py:)", "", to_data(cast.config)["env"]["id"])  # a shared page shows no folders
    about = {
        "cast": cast,
        "figures": cast.figures,
        "lineup": lineup(cast),
        "run": cast.run.resolve().name,
        "game": game,
    }
    return pages.get_template(page).render(about | values)
