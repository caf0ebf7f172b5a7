"""The report's plots, as SVG whose text is left for the browser to set."""

import io
import warnings
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.transforms import Bbox

from duplex_sdk.report.templates import colour
from duplex_sdk.results.contrasts import Map

INK = "#1c2128"
MUTED = "#667080"
RULE = "#e4e7ec"
STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "duplex",  # so that the same cast gives the same file
    "text.parse_math": False,
    "font.size": 10,
    "axes.edgecolor": RULE,
    "axes.labelcolor": INK,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": RULE,
    **{f"{axis}tick.labelcolor": MUTED for axis in "xy"},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
}
LONGEST_LABEL = 56
DOT_POINTS = 17
SIDES = (
    ((0, 11), "center", "bottom"),
    ((0, -12), "center", "top"),
    ((12, 0), "left", "center"),
    ((-12, 0), "right", "center"),
)

Arguments = ParamSpec("Arguments")


def _as_svg(plot: Callable[Arguments, Axes]) -> Callable[Arguments, Markup]:
    @wraps(plot)
    def draw(*arguments: Arguments.args, **options: Arguments.kwargs) -> Markup:
        text = io.StringIO()
        with style.context(STYLE, after_reset=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has fonts that matplotlib lacks
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure = plot(*arguments, **options).figure
            assert isinstance(figure, Figure)
            figure.savefig(text, format="svg", metadata=metadata, transparent=True)
        return Markup("<svg" + text.getvalue().partition("<svg")[2])  # matplotlib has escaped every name

    return draw


@_as_svg
def plot_map(cast: Map, names: Mapping[int, str]) -> Axes:
    """`names` are those on the map, in its order, by their characters' numbers."""
    axes = _new_axes(cast.across, cast.up, height=4.1)
    if cast.kept is None:
        axes.margins(0.17)
    else:  # mixtures of traits have no units, but their distances should be true
        axes.set_aspect("equal", "datalim")
        # With room around the dots, and never so close that characters who differ only by luck fly apart.
        axes.update_datalim([(-1, 0), (1, 0), *1.3 * cast.places])
        axes.tick_params(labelbottom=False, labelleft=False)
    for i, (x, y) in zip(names, cast.places, strict=True):
        dot, *_ = axes.plot(x, y, "o", markersize=DOT_POINTS, color=colour(i), markeredgecolor="white")
        number = axes.text(x, y, str(i), color="white", size=8, weight="bold", ha="center", va="center_baseline")
        dot.set(gid=f"who-{i}-dot", zorder=3 + i)
        number.set(gid=f"who-{i}-number", zorder=3.5 + i)
    _name_dots(axes, cast.places, names)
    return axes


@_as_svg
def plot_lines(
    lines: Mapping[Any, Any], across: str, up: str, level: tuple[str, float] | None = None, dots: bool = False
) -> Axes:
    """[x values, y values] by character's number, or under None for the cast, and a named level to compare with.

    A third row gives the margins of an interval.
    """
    axes = _new_axes(across, up, height=2.9)
    for i, (x, y, *margins) in lines.items():
        marker = "o" if dots or len(x) == 1 else ""
        shade = INK if i is None else colour(i)
        name = None if i is None else f"who-{i}-line"
        axes.plot(x, y, color=shade, linewidth=1.7 if len(lines) < 12 else 1, marker=marker, markersize=3.5, gid=name)
        for margin in margins:
            axes.fill_between(x, y - margin, y + margin, color=shade, alpha=0.14, linewidth=0, gid=f"who-{i}-band")
    if level:
        axes.axhline(level[1], color=MUTED, linewidth=1, dashes=(4, 3))
        axes.text(1, level[1], level[0], transform=axes.get_yaxis_transform(), ha="right", va="bottom", color=MUTED)
    if not dots:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return axes


def _new_axes(across: str, up: str, height: float) -> Axes:
    axes = Figure(figsize=(5.4, height), layout="constrained").add_subplot()
    axes.set(xlabel=_shortened(across), ylabel=_shortened(up))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return axes


def _name_dots(axes: Axes, places: np.ndarray, names: Mapping[int, str]) -> None:
    """Put each name on the first side of its dot that has room. In a crowd, the dot's number has to do."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.draw_without_rendering()
    radius = DOT_POINTS / 2 * figure.dpi / 72
    taken = [Bbox([centre - radius, centre + radius]) for centre in axes.transData.transform(places)]
    for place, (i, name) in zip(places, names.items(), strict=True):
        for offset, ha, va in SIDES:
            label = axes.annotate(_shortened(name), place, offset, textcoords="offset points", ha=ha, va=va, size=9)
            label.set(color=INK, gid=f"who-{i}-name", in_layout=False)
            box = label.get_window_extent()
            if not box.count_overlaps(taken) and axes.bbox.count_contains(box.corners()) == 4:
                taken.append(box)
                break
            label.remove()


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"
