"""Filling in the pages under web/, with the colours and numbers that they share."""

import colorsys
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from duplex_sdk.config import to_data
from duplex_sdk.errors import some
from duplex_sdk.report.cast_protocol import CastLike
from duplex_sdk.results.controls import DialResponse
from duplex_sdk.results.shipped import Shipped

# Each reads on a white page, on a dark game, and under white text.
PALETTE = ("#2f7de1", "#e8710a", "#12a06b", "#d6409f", "#8b5cf6", "#0e9fb5", "#b8900a", "#e5484d")
GOLDEN_TURN = 0.382


def colour(character: int) -> str:
    if character < len(PALETTE):
        return PALETTE[character]
    shade = colorsys.hls_to_rgb(character * GOLDEN_TURN % 1, (0.38, 0.46, 0.54)[character % 3], 0.5)
    return "#" + bytes(round(255 * part) for part in shade).hex()


def numbers(shipped: Shipped) -> dict[str, int]:
    """Each character's place in characters.yaml, which gives its colour and is its number in an export."""
    return {name: i for i, name in enumerate(shipped.characters)}


def dial_fault(dial: DialResponse) -> str:
    """A few words on whom a dial fails to move; none if it moves everyone."""
    still = [name for name, moves in zip(dial.characters, dial.moves, strict=True) if not moves]
    if not still:
        return ""
    return f"does not move {some(still)}" if any(dial.moves) else "moves no trained character"


def commands(text: str) -> Markup:
    """A message, with its commands set as code."""
    parts = re.split(r"`(duplex [^`]*)`", text)
    return Markup().join(Markup("<code>{}</code>").format(part) if i % 2 else part for i, part in enumerate(parts))


def number(value: float) -> str:
    """Three figures, or all the whole ones, with a true minus sign."""
    whole = value == 0 or 99.95 <= abs(value) < 1e9
    return f"{value:{'z,.0f' if whole else '#.3g'}}".replace("-", "−")


def render(page: str, cast: CastLike, shipped: Shipped, **values: Any) -> str:
    loader = PackageLoader(__package__, "web")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"number": number, "colour": colour, "percent": "{:z.0%}".format, "some": some}
    pages.filters |= {"commands": commands, "dial_fault": dial_fault}
    pages.globals["source"] = lambda name: Markup(loader.get_source(pages, name)[0])
    game = re.sub(r".*[\\/](?=.*\.py:)", "", to_data(cast.config)["env"]["id"])  # a shared page shows no folders
    about = {
        "cast": cast,
        "figures": shipped.figures,
        "shipped": shipped,
        "numbers": numbers(shipped),
        "run": cast.run.resolve().name,
        "game": game,
    }
    return pages.get_template(page).render(about | values)
