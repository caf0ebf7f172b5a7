"""The stand-in player as a test sees it: a program to name in a config, and a journal of what it was told."""

import json
import shlex
import socket
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import stand_in_player

import duplex_sdk
from duplex_sdk.config import parse_config
from duplex_sdk.envs.open import open_world


class Build:
    """`fates` gives what becomes of each launch in turn: "crash", "hang" or "quit", and how many steps after a reset.

    Step -1 is before it has connected. `version` is that of its ML-Agents package. `options` go to the scene.
    """

    def __init__(self, folder, scene, fates=(), version="3.0.0", **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.journal = folder / "Player.x86_64", folder / "journal.jsonl"
        order = {"scene": scene, "options": options, "fates": fates, "version": version, "journal": str(self.journal)}
        root = shlex.quote(str(Path(duplex_sdk.__file__).parents[1]))
        command = shlex.join([sys.executable, stand_in_player.__file__, json.dumps(order)])
        self.path.write_text(f'#!/bin/sh\nPYTHONPATH={root} OMP_NUM_THREADS=1 exec {command} "$@"\n')
        self.path.chmod(0o755)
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
