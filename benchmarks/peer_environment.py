"""The peers live in an environment of their own, made on first use, so that JAX never mixes with the package."""

import json
import os
import subprocess
import venv
from importlib.metadata import version
from pathlib import Path

FOLDER = Path(__file__).parents[1] / ".venv-peers"
PYTHON = FOLDER / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
READY = FOLDER / "ready"  # lists the packages once they are installed
PACKAGES = ["sbx-rl", "imageio", "mpe2", "box2d", "minigrid"]


def peer_command(script: str, *arguments: object) -> list[str]:
    """The command that runs a peer's script, with the same torch, Gymnasium and MuJoCo as here."""
    if not READY.exists() or READY.read_text().split() != PACKAGES:
        venv.create(FOLDER, with_pip=True)
        same = [f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "gymnasium", "mujoco")]
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *same, *PACKAGES], check=True)
        READY.write_text(" ".join(PACKAGES))
    return [str(word) for word in (PYTHON, Path(__file__).with_name(script), *arguments)]


def peer_versions() -> dict[str, str]:
    """The versions of the libraries that a peer's speed depends on."""
    names = {"torch", "jax", "numpy", "gymnasium", "mujoco", "stable_baselines3", *PACKAGES}
    listed = json.loads(subprocess.check_output([PYTHON, "-m", "pip", "list", "--format=json"]))
    return {package["name"]: package["version"] for package in listed if package["name"].lower() in names}
