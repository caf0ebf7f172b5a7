"""The result files. Every benchmark records its rows here, and the manual's tables and plot are made from them."""

import json
import os
import platform
import shlex
import subprocess
import sys
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import psutil
from pydantic import BaseModel

from duplex_sdk.system.files import write_atomically

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks/results"
CODE = ("duplex_sdk", "samples", "benchmarks", ":!benchmarks/results")
LIBRARIES = ("torch", "gymnasium", "mujoco")


class Row(BaseModel, extra="forbid"):
    """One measurement. Its name and seed tell it from the others in its file."""

    name: str
    seed: int | None = None
    figures: dict[str, float | None]  # None is a goal that was not reached
    details: dict[str, Any] = {}  # what no table shows
    command: str
    commit: str
    machine: str
    versions: dict[str, str]
    date: date | None
    transcribed: bool = False  # copied from a printed table, with its precision and no date


def record(benchmark: str, name: str, figures: Mapping[str, Any], seed: int | None = None, **details: Any) -> None:
    """Store and print what the running script has measured."""
    installed = {package.name: package.version for package in distributions() if package.name in LIBRARIES}
    row = Row(
        name=name,
        seed=seed,
        figures=dict(figures),
        details=details,
        command=command_line(sys.argv),
        commit=commit(),
        machine=machine(),
        versions={"python": platform.python_version()} | installed,
        date=date.today(),
    )
    store(benchmark, row)
    print(row.model_dump_json(include={"name", "seed", "figures"}), flush=True)


def store(benchmark: str, row: Row) -> None:
    """Replace the row of the same name and seed, or add one. Each has a line to itself, for short diffs."""
    rows = {(each.name, each.seed): each for each in (*load(benchmark), row)}
    lines = ",\n".join(each.model_dump_json(exclude_defaults=True) for each in rows.values())
    write_atomically({RESULTS / f"{benchmark}.json": f"[\n{lines}\n]\n".encode()})


def load(benchmark: str) -> list[Row]:
    file = RESULTS / f"{benchmark}.json"
    return [Row.model_validate(row) for row in json.loads(file.read_bytes())] if file.exists() else []


def command_line(words: list[str]) -> str:
    """As it is typed in the repository's root. A file from elsewhere keeps only its name."""
    return shlex.join(["python", f"benchmarks/{Path(words[0]).name}", *map(_without_local_folders, words[1:])])


@cache
def commit() -> str:
    """The last commit that changed the code, so that committing results does not outdate the runs behind them."""
    last = subprocess.check_output(["git", "log", "-1", "--format=%h", "--", *CODE], cwd=ROOT, text=True).strip()
    edits = subprocess.check_output(["git", "status", "--porcelain", "--", *CODE], cwd=ROOT)
    return f"{last}-edited" if edits else last


def machine() -> str:
    import torch  # here, so that making the tables does not wait for it

    processor = torch.cpu.get_capabilities()["cpu_name"]
    gigabytes = psutil.virtual_memory().total / 2**30
    return f"{processor}, {os.cpu_count()} cores, {gigabytes:.0f} GB, {platform.system()}"


def _without_local_folders(word: str) -> str:
    if not (Path(word).is_absolute() or word.startswith("..")):
        return word
    path = Path(word).resolve()
    return path.relative_to(ROOT).as_posix() if path.is_relative_to(ROOT) else path.name
