"""Measuring a saved character in a process of its own, so that the studio's game plays on undisturbed."""

import asyncio
import subprocess
import sys
from contextlib import suppress

import psutil
from gymnasium.vector import VectorEnv

from duplex_sdk.config import Config
from duplex_sdk.report.cast_protocol import CastLike
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.system.processes import descendants, kill, python_for


async def measure_saved(cast: CastLike, name: str) -> list[str]:
    """Measure whoever has no figures yet, and give the problems of the character `name`."""
    if isinstance(cast.config.env.id, VectorEnv):
        return [
            f"{name} is not measured yet, because the studio is playing the only copy of your game. "
            "Call cast.measure() once you have stopped the studio."
        ]
    if _run_names_the_game(cast):
        await _measure_in_another_process(cast)
    # Nothing is left to play, unless the game exists only in this process. Then the page has to wait for it.
    cast.measure()
    shipped = cast.shipped
    return shipped.problems_of(name) if name in shipped.characters else []  # it may have been renamed meanwhile


def _run_names_the_game(cast: CastLike) -> bool:
    """Whether another process that opens the run plays the same game. It cannot if that is a Python object."""
    return _game(RunFolder(cast.run).read_config()) == _game(cast.config)


async def _measure_in_another_process(cast: CastLike) -> None:
    """The other process leaves its figures in the run, where the cast finds them. Cancelling this ends it."""
    command = [sys.executable, "-P", "-m", "duplex_sdk", "measure", "--", str(cast.run)]
    silent = subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        *command, env=python_for("duplex_sdk")["env"], stdin=silent, stdout=silent, stderr=silent
    )
    try:
        await process.wait()
    except asyncio.CancelledError:
        with suppress(psutil.NoSuchProcess):
            child = psutil.Process(process.pid)
            kill([child, *descendants(child)])
        await process.wait()
        raise


def _game(config: Config) -> tuple:
    kwargs = repr(config.env.kwargs)  # which may hold arrays, and those do not compare
    return config.env.id, kwargs, config.env.opponent, config.traits
