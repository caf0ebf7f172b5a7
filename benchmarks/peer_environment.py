"""The peers live in an environment of their own, made on first use, so that JAX never mixes with the package."""

import os
import subprocess
import venv
from importlib.metadata import version
from pathlib import Path

FOLDER = Path(__file__).parents[1] / ".venv-peers"
PYTHON = FOLDER / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def peer_command(script: str, *arguments: object) -> list[str]:
    """The command that runs a peer's script, with the same torch, Gymnasium and MuJoCo as here."""
    if not (FOLDER / "ready").exists():
        venv.create(FOLDER, with_pip=True)
        same = [f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "gymnasium", "mujoco")]
        subprocess.run(
            [PYTHON, "-m", "pip", "install", "--quiet", *same, "sbx-rl", "imageio", "mpe2", "box2d"], check=True
        )
        (FOLDER / "ready").touch()
    return [str(word) for word in (PYTHON, Path(__file__).with_name(script), *arguments)]
