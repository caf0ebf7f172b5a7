"""How rows of results become the cells of a table. A `style` is a format such as .2f."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from statistics import median
from typing import NamedTuple

from records import Row, load

NOT_MEASURED = "not measured"
NOT_PASSED = "did not pass"
BLANK = "–"

Writer = Callable[[list[Row]], str]


class Cell(NamedTuple):
    text: str
    rows: Sequence[Row] = ()  # where the text comes from


class Table(NamedTuple):
    header: Sequence[str]
    lines: Mapping[str, Sequence[Cell]]  # by the text of the first column


def cell(benchmark: str, names: str, write: Writer) -> Cell:
    """From the rows whose names match a pattern."""
    rows = [row for row in load(benchmark) if fnmatchcase(row.name, names)]
    return Cell(write(rows) if rows else BLANK, rows)


def listed(figure: str, style: str = ".0f") -> Writer:
    """The figure for each seed from 0 up. A seed that lacks it leaves a dash, so that the others keep their places."""

    def write(rows: list[Row]) -> str:
        values = {row.seed or 0: row.figures[figure] for row in rows if figure in row.figures}
        return _by_seed({seed: NOT_PASSED if value is None else format(value, style) for seed, value in values.items()})

    return write


def ranged(figures: str, style: str = ".0f") -> Writer:
    """The least and the most, over all seeds, of the figures that match a pattern."""

    def write(rows: list[Row]) -> str:
        found = [value for row in rows for name, value in row.figures.items() if fnmatchcase(name, figures)]
        values = [value for value in found if value is not None]
        if not values:
            return BLANK
        ends = dict.fromkeys(format(end(values), style) for end in (min, max))
        return " to ".join(ends)

    return write


def fastest(rows: list[Row]) -> dict[int, Row]:
    """For each seed, the quickest peer that passed, or else the one that was given the longest."""

    def rank(row: Row) -> tuple[int, float]:
        return (0, _seconds(row)) if row.figures["passed"] else (1, -_seconds(row))

    seeds = {row.seed or 0 for row in rows}
    return {seed: min((row for row in rows if row.seed == seed), key=rank) for seed in sorted(seeds)}


def peer_seconds(rows: list[Row]) -> str:
    return _by_seed({seed: _time(_seconds(row), [row]) for seed, row in fastest(rows).items()})


def peer_median(rows: list[Row]) -> str:
    """A run that was stopped would have taken longer, so a median that it could have raised is only a lower bound."""
    best = list(fastest(rows).values())
    middle = median(map(_seconds, best))
    upper_middle = sorted(map(_seconds, best))[len(best) // 2]
    return _time(middle, [row for row in best if _seconds(row) <= upper_middle])


def time_ratio(rows: list[Row]) -> float | None:
    """A game's median seconds for a cast, over its peer's for one policy. A stopped peer counts as its limit."""
    peers = [row for row in load("peers") if row.details["game"] == rows[0].name]
    if not peers:
        return None
    return median(row.figures["seconds"] or 0 for row in rows) / median(map(_seconds, fastest(peers).values()))


def peer_names(rows: list[Row]) -> str:
    names = [row.details["candidate"] for row in fastest(rows).values() if row.figures["passed"]]
    return "; ".join(dict.fromkeys(names)) or BLANK


def markdown(table: Table) -> str:
    lines = [table.header, ["---"] * len(table.header)]
    for label, cells in table.lines.items():
        # One "not measured" speaks for a line that has no results at all.
        measured = any(each.rows for each in cells)
        texts = [each.text for each in cells] if measured else [NOT_MEASURED] + [BLANK] * (len(cells) - 1)
        lines.append([label, *texts])
    rows = [row for cells in table.lines.values() for each in cells for row in each.rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n*{caption(rows)}*"


def caption(rows: list[Row]) -> str:
    origins = dict.fromkeys(
        f"at commit {row.commit} ({row.machine}{'; transcribed' if row.transcribed else ''})" for row in rows
    )
    return f"Measured {', and '.join(origins)}." if origins else "Not measured."


def _by_seed(texts: dict[int, str]) -> str:
    return ", ".join(texts.get(seed, BLANK) for seed in range(max(texts, default=0) + 1))


def _seconds(row: Row) -> float:
    return row.figures["cpu_seconds"] or 0


def _time(seconds: float, runs: list[Row]) -> str:
    return f"{seconds:.0f}" if all(run.figures["passed"] for run in runs) else f"over {seconds:.0f}"
