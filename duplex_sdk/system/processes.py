"""What this computer offers, and starting and ending processes on it."""

import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

import psutil

# A process in a group of its own misses Ctrl-C, which is for the trainer to act on once it has saved.
OWN_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


def cores() -> int:
    """The cores that this process may use."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def python_for(module: str) -> dict[str, Any]:
    """Arguments for subprocess that run a module in a fresh interpreter, which finds all that this one does."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"}
    return {"args": [sys.executable, "-P", "-m", module, str(os.getpid())], "env": environment}


def adopt_path(folders: list[str]) -> None:
    """Find modules where another process does."""
    sys.path += [folder for folder in folders if folder not in sys.path]


def descendants(process: psutil.Process) -> list[psutil.Process]:
    """Ask while it lives, since they cannot be found once it has gone."""
    with suppress(psutil.NoSuchProcess):
        return process.children(recursive=True)
    return []


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
