"""`duplex report`: everything known of a cast, as one HTML file that needs no network."""

import math
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from duplex_sdk.analysis.contrasts import STANDARD_ERRORS, Contrasts
from duplex_sdk.analysis.controls import DialResponse
from duplex_sdk.errors import ConfigError
from duplex_sdk.files import write_atomically
from duplex_sdk.report.curves import read_curves
from duplex_sdk.report.plots import plot_lines, plot_map
from duplex_sdk.report.replays import Replays, film_replays
from duplex_sdk.report.templates import render
from duplex_sdk.training.folder import RunFolder

if TYPE_CHECKING:
    from duplex_sdk.cast import Cast

MOST_TRAITS = 5  # on a card, and beside the map
STEPS = "steps of training"
UNFINISHED = "There are no replays: the game stopped the program while it was being filmed. Try on a desktop."


def write_report(cast: "Cast", path: str | PathLike[str] | None = None) -> Path:
    """Write the report to `path`, by default report.html in the run's folder."""
    file = Path(path or cast.run / "report.html")
    if file.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"The report's file name should end in .html; got {file}.")
    contents = _contents(cast)

    def write(replays: Replays | str) -> None:
        write_atomically({file: render("report.html", cast, replays=replays, **contents).encode()})

    write(UNFINISHED)  # filming runs the game's graphics, and nothing that they do may cost the report
    write(film_replays(cast))
    return file


def _contents(cast: "Cast") -> dict[str, Any]:
    names, contrasts = [character.name for character in cast.figures.characters], Contrasts(cast.figures)
    cast_map = contrasts.map()
    return {
        "contrasts": contrasts,
        "standard_errors": STANDARD_ERRORS,
        "most_traits": MOST_TRAITS,
        "card_columns": 4 if len(names) % 3 and len(names) > 3 else 3,
        "replay_columns": max(math.ceil(math.sqrt(len(cast.characters))), 2),
        "map": cast_map,
        "map_plot": plot_map(cast_map, names) if len(names) > 1 else None,
        "dials": [(dial, *_dial_plots(dial, cast.figures.quality_floor)) for dial in cast.controls.dials],
        "curves": _curves(cast),
    }


def _dial_plots(dial: DialResponse, floor: float) -> tuple[Markup, Markup]:
    values = {i: (dial.settings, row) for i, row in enumerate(dial.values)}
    qualities = {i: (dial.settings, 100 * np.array(row)) for i, row in enumerate(dial.qualities)}
    return (
        plot_lines(values, "setting", dial.name, dots=True),
        plot_lines(qualities, "setting", "quality (%)", ("floor", 100 * floor), dots=True),
    )


def _curves(cast: "Cast") -> dict[str, Markup]:
    curves = read_curves(RunFolder(cast.run).events)
    random = ("random play", cast.figures.random_return)
    if "return/population" in curves:  # ADAP picks its characters only after training
        return {"The population's score": plot_lines({None: curves["return/population"]}, STEPS, "score", random)}
    ids = {entry["name"]: entry.get("id") for entry in cast.model.manifest["characters"]}  # training's own names
    tags = [f"return/{ids.get(character.name, character.name)}" for character in cast.figures.characters]
    scores = {i: curves[tag] for i, tag in enumerate(tags) if tag in curves}
    if not scores:
        return {}
    plots = {"Score": plot_lines(scores, STEPS, "score", random)}
    if len(tags) > 1:
        plots["How far apart the characters are"] = plot_lines({None: curves["cast/spread"]}, STEPS, "spread")
    return plots
