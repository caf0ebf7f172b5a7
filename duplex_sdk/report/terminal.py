"""A cast's figures as a table."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from duplex_sdk.results.diagnoses import with_folders
from duplex_sdk.results.figures import Figures, Rein, describe_context

MOST_TRAITS = 4  # more would not fit in 80 columns
SUMMARY = ("best return", "worst quality", "spread", "closest pair")


def new_console(quiet: bool = False) -> Console:
    """A console that prints users' names and paths as they are, never as markup."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True, quiet=quiet)


def print_figures(console: Console, figures: Figures, run: Path) -> None:
    if figures.characters:
        _print_characters(console, figures)
    print_problems(console, figures.problems, run)


def _print_characters(console: Console, figures: Figures) -> None:
    traits = list(figures.characters[0].traits)
    ranges = np.ptp([list(character.traits.values()) for character in figures.characters], axis=0)
    shown = [traits[i] for i in sorted(np.argsort(-ranges)[:MOST_TRAITS])]
    console.print(_character_table(figures, shown))
    if len(shown) < len(traits):
        console.print(
            f"These {len(shown)} of {len(traits)} traits differ most; `duplex evaluate --json` gives them all."
        )
    _print_summary(console, figures)
    if figures.by_context:
        console.print("Above, returns and traits are means over the contexts, and quality is the worst in any of them.")
        console.print(_context_table(figures))
    for character in figures.characters:
        if character.reined_in:
            console.print(_describe_rein(character.name, character.reined_in))


def _character_table(figures: Figures, traits: list[str]) -> Table:
    table = Table("character", "return", "quality", *traits, box=box.SIMPLE_HEAD, collapse_padding=True)
    table.columns[0].no_wrap = True
    for column in table.columns[1:]:
        column.justify = "right"
        column.overflow = "fold"
    for character in figures.characters:
        means = [f"{character.traits[name]:.3g}" for name in traits]
        table.add_row(character.name, f"{character.mean_return:.5g}", _quality(figures, character.quality), *means)
    return table


def _print_summary(console: Console, figures: Figures) -> None:
    most = max(character.episodes for character in figures.characters)
    episodes = f"{figures.episodes} to {most}" if most > figures.episodes else most
    noun = "episode" if most == 1 else "episodes"
    console.print(
        f"Spread {figures.spread:.3g}, closest pair {figures.closest_pair:.3g}, scatter {figures.scatter:.3g}. "
        f"Random play returns {figures.random_return:.5g}. Each character played {episodes} {noun}."
    )
    if figures.crowd_return is not None:
        console.print(f"A crowd, in which each agent has a personality of its own, returns {figures.crowd_return:.5g}.")


def _describe_rein(name: str, rein: Rein) -> str:
    blended = f"To stay above the quality floor, {name} is blended with {rein.towards}"
    if rein.where:
        return f"{blended} in {len(rein.where)} of the contexts. It keeps at least {rein.own_share:.0%} of its style."
    return f"{blended}. It keeps {rein.own_share:.0%} of its style."


def print_problems(console: Console, problems: Sequence[str], run: Path) -> None:
    for problem in problems:
        console.print(with_folders(problem, run), style="yellow")


def print_sweep(console: Console, runs: Sequence[tuple[Mapping[str, object], Figures | None]]) -> None:
    table = Table(*runs[0][0], *SUMMARY, "problems", box=box.SIMPLE_HEAD, collapse_padding=True)
    for settings, figures in runs:
        cells = [*_summary(figures), str(len(figures.problems))] if figures else ["failed"]
        table.add_row(*map(str, settings.values()), *cells)
    for column in table.columns:
        column.overflow = "fold"
    console.print(table)


def _context_table(figures: Figures) -> Table:
    table = Table("context", *SUMMARY, box=box.SIMPLE_HEAD)
    for part in figures.by_context:
        context = describe_context(part.context)
        if part.unseen:
            context += " (outside training)"
        table.add_row(context, *_summary(part))
    return table


def _quality(figures: Figures, quality: float) -> str:
    """A share of the way to a best that learned nothing would mislead."""
    return f"{quality:.2f}" if figures.learned else "-"


def _summary(of: Figures) -> list[str]:
    return [f"{of.best_return:.5g}", _quality(of, of.worst_quality), f"{of.spread:.3g}", f"{of.closest_pair:.3g}"]
