"""`duplex report`: everything known of a cast, as one HTML file that needs no network."""

import math
import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from duplex_sdk.errors import ConfigError, GameError
from duplex_sdk.report.cast_protocol import CastLike
from duplex_sdk.report.curves import read_curves
from duplex_sdk.report.films import Replays, film_replays
from duplex_sdk.report.plots import plot_lines, plot_map
from duplex_sdk.report.templates import numbers, render
from duplex_sdk.results.contrasts import Contrasts
from duplex_sdk.results.controls import DialResponse
from duplex_sdk.results.shipped import Shipped
from duplex_sdk.results.verdicts import STANDARD_ERRORS
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.system.files import write_atomically

MOST_TRAITS = 5  # on a card, and beside the map
STEPS = "steps of training"
UNFINISHED = (
    "There are no replays: filming did not finish. If it was interrupted, run `duplex report` again. "
    "If the game's graphics ended the program, try on a desktop."
)
# Marks in a report's text. Names cannot imitate them, since their < is escaped.
OURS = re.compile(r'<!doctype html>(?>.*?<body>)\s*<header>\s*<div>\s*<p class="kind">Duplex · Cast report<', re.S)
FILMED = '<script id="films"'
DRAFT = '<p id="unfinished"'


def write_report(cast: CastLike, path: str | PathLike[str] | None = None) -> Path:
    """Write the report to `path`, by default report.html in the run's folder."""
    file = Path(path or cast.run / "report.html")
    earlier = _earlier_report(file)
    cast.measure()
    shipped = cast.shipped
    contents = _contents(cast, shipped)

    def write(replays: Replays | str) -> None:
        html = render("report.html", cast, shipped, replays=replays, draft=replays == UNFINISHED, **contents)
        write_atomically({file: html.encode()})

    if not earlier or DRAFT in earlier:
        write(UNFINISHED)  # filming runs the game's graphics, which may end the process
    replays = film_replays(cast, shipped)
    if isinstance(replays, str) and FILMED in earlier:
        raise GameError(
            f"{replays}\nThe earlier report in {file} has replays, so it was left as it is. "
            "For a report without them, delete that file or choose another with --out."
        )
    write(replays)
    return file


def _earlier_report(file: Path) -> str:
    """The text that a new report would replace. Raises unless that is a report too, or nothing."""
    if file.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"The report's file name should end in .html; got {file}.")
    text = file.read_text("utf-8", "replace") if file.is_file() else ""
    if file.is_dir() or (text and not OURS.match(text)):
        raise ConfigError(f"{file} is not a cast report, and would be lost. Move it, or choose another with --out.")
    return text


def _contents(cast: CastLike, shipped: Shipped) -> dict[str, Any]:
    figures = shipped.figures
    count = len(shipped.characters)
    measured = {numbers(shipped)[character.name]: character.name for character in figures.characters}
    contrasts = Contrasts(figures) if measured else None
    # A single trait is drawn against quality, which means nothing until something was learned.
    mapped = contrasts and len(measured) > 1 and (figures.learned or len(contrasts.traits) > 1)
    cast_map = contrasts.map() if contrasts and mapped else None
    return {
        "contrasts": contrasts,
        "standard_errors": STANDARD_ERRORS,
        "most_traits": MOST_TRAITS,
        "card_columns": 4 if count % 3 and count > 3 else 3,
        "replay_columns": max(math.ceil(math.sqrt(count)), 2),
        "map": cast_map,
        "map_plot": cast_map and plot_map(cast_map, measured),
        "dials": {dial.name: (dial, *_dial_plots(dial, shipped)) for dial in shipped.controls.dials if dial.characters},
        **_curves(cast, shipped),
    }


def _dial_plots(dial: DialResponse, shipped: Shipped) -> tuple[Markup, Markup | None]:
    def lines(means: list[list[float]], errors: list[list[float]], unit: float) -> dict[int, Any]:
        rows = zip(dial.characters, unit * np.array(means), unit * STANDARD_ERRORS * np.array(errors), strict=True)
        return {numbers(shipped)[name]: (dial.settings, mean, margin) for name, mean, margin in rows}

    response = plot_lines(lines(dial.values, dial.value_errors, 1), "setting", dial.name, dots=True)
    if not shipped.figures.learned:
        return response, None
    qualities = lines(dial.qualities, dial.quality_errors, 100)
    floor = 100 * shipped.figures.quality_floor
    return response, plot_lines(qualities, "setting", "quality (%)", ("floor", floor), dots=True)


def _curves(cast: CastLike, shipped: Shipped) -> dict[str, Any]:
    """A plot for each kind of curve that training wrote, by its title, and the characters that have a line there."""
    curves = read_curves(RunFolder(cast.run).events)
    random = ("random play", shipped.figures.random_return)
    trained = [name for name in shipped.characters if f"return/{shipped.ids[name]}" in curves]
    has_population = "return/population" in curves  # from which the characters were picked after training
    plots = {}
    if has_population:
        plots["The population's return"] = plot_lines({None: curves["return/population"]}, STEPS, "return", random)
    if trained:
        returns = {numbers(shipped)[name]: curves[f"return/{shipped.ids[name]}"] for name in trained}
        plots["Return"] = plot_lines(returns, STEPS, "return", random)
    if "cast/spread" in curves and cast.config.cast.size > 1:
        plots["How far apart the trained characters are"] = plot_lines({None: curves["cast/spread"]}, STEPS, "spread")
    return {"curves": plots, "with_curves": trained, "has_population": has_population}
