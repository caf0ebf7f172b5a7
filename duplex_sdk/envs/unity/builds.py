"""Finding a built player's program, and running it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import psutil

from duplex_sdk.errors import ConfigError
from duplex_sdk.system.processes import OWN_GROUP, descendants, kill

SUFFIXES = {"win32": ".exe", "darwin": ".app"}
LINUX_SUFFIX = ".x86_64"
QUIT_SECONDS = 5
LOG_BYTES = 4000
LOG_LINES = 12


def find_program(build: Path, platform: str = sys.platform) -> Path:
    """The file to run for a build named by its program or its folder. Without a suffix, one config suits any system."""
    suffix = SUFFIXES.get(platform, LINUX_SUFFIX)
    programs = _players_at(build, suffix)
    if len(programs) == 1 and programs[0].is_dir():  # a Mac's .app
        programs = [path for path in programs[0].glob("Contents/MacOS/*") if not path.name.startswith(".")]
    if len(programs) == 1:
        return programs[0]
    names = ", ".join(sorted(path.name for path in programs))
    found = f"several Unity players ({names})" if programs else "no Unity player"
    raise ConfigError(
        f"env.id: found {found} at {build}. Build the scene for this system and name the {suffix} that Unity "
        "wrote, or use unity:editor to train in the editor."
    )


def _players_at(build: Path, suffix: str) -> list[Path]:
    with_suffix = Path(f"{build}{suffix}")
    named = with_suffix if with_suffix.exists() else build
    if named.is_dir() and named.suffix != ".app":
        return [path for path in named.glob(f"*{suffix}") if not path.name.startswith("UnityCrashHandler")]
    return [named] if named.exists() else []


class RunningBuild:
    """A player's process and its log."""

    def __init__(self, program: Path, port: int, graphics: bool) -> None:
        command = [str(program), "--mlagents-port", str(port), "-logFile", "-"]
        if not graphics:
            command += ["-batchmode", "-nographics"]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self.process = psutil.Popen(
                command, stdin=subprocess.DEVNULL, stdout=self._log, stderr=subprocess.STDOUT, **OWN_GROUP
            )
        except OSError as error:
            self._log.close()
            fix = f'Run: chmod +x "{program}"' if isinstance(error, PermissionError) else "Build it for this system."
            raise ConfigError(f"env.id: cannot run {program}: {error.strerror}. {fix}") from None

    def stop(self, ask_to_quit: Callable[[], None], patient: bool) -> str:
        """End the player and all that it started; if `patient`, give it time to quit. Returns the end of its log."""
        family = [self.process, *descendants(self.process)]
        ask_to_quit()
        psutil.wait_procs([self.process], QUIT_SECONDS if patient else 0)
        kill(family)
        self.process.wait()
        with self._log as log:
            size = log.seek(0, os.SEEK_END)
            log.seek(max(size - LOG_BYTES, 0))
            return "\n".join(log.read().decode(errors="replace").splitlines()[-LOG_LINES:])
