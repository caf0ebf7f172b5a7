"""The stand-in player as a test sees it: a program to name in a config, and a journal of what it was told."""

import io
import json
import shlex
import socket
import sys
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import psutil
import stand_in_player

import duplex_sdk
from duplex_sdk.config import parse_config
from duplex_sdk.envs.open import open_world

SCRIPT = """
import os, sys
os.environ["OMP_NUM_THREADS"] = "1"
sys.path[:0] = {folders!r}
import stand_in_player
stand_in_player.main({order!r})
"""


def write_program(folder, script):
    """A file that this system can run, named as Unity would name it."""
    if sys.platform == "win32":
        # As pip makes a console script: its launcher, the interpreter's path, and a zip file for that to run.
        launcher = (files("pip._vendor.distlib") / "t64.exe").read_bytes()
        program = folder / "Player.exe"
        program.write_bytes(launcher + f'#!"{sys.executable}"\n'.encode() + zipped(script))
    else:
        program = folder / "Player.x86_64"
        program.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", script])} "$@"\n')
        program.chmod(0o755)
    return program


def zipped(script):
    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        archive.writestr("__main__.py", script)
    return content.getvalue()


class Build:
    """`fates` gives what becomes of each launch in turn: "crash", "hang" or "quit", and how many steps after a reset.

    Step -1 is before it has connected. `version` is that of its ML-Agents package. `options` go to the scene.
    With `helper`, each launch starts another program and leaves it running.
    """

    def __init__(self, folder, scene, fates=(), version="3.0.0", helper=False, **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.journal = folder / "journal.jsonl"
        order = {"scene": scene, "options": options, "fates": fates, "version": version, "helper": helper}
        order["journal"] = str(self.journal)
        folders = [str(Path(duplex_sdk.__file__).parents[1]), str(Path(__file__).parent)]
        self.path = write_program(folder, SCRIPT.format(folders=folders, order=json.dumps(order)))
        self.journal.write_text("")
        self.id = f"unity:{self.path}"

    def open(self, *overrides, **settings):
        return closing(open_world(parse_config({"env": {"id": self.id}}, overrides, settings)))

    def events(self, kind):
        return stand_in_player.read_journal(self.journal, kind)

    def survivors(self):
        return [launch["pid"] for launch in self.events("launch") if psutil.pid_exists(launch["pid"])]


def reports(world, steps, action=0.0, after=None):
    """The first report, or those to go on `after`, and `steps` more. Every agent takes the same action."""
    heard = list(after or [world.start([0, 1000], restart=True)])
    for _ in range(steps):
        world.send(np.full((heard[-1].deciding.sum(), world.layout.action_size), action))
        heard.append(world.receive())
    return heard


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
