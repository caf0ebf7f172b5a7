"""Filming every character on the same seed, small enough to go inside the report."""

import base64
import gzip
import json
import time
from contextlib import closing
from typing import NamedTuple

from duplex_sdk.errors import DuplexError
from duplex_sdk.games.sketches import Scenery
from duplex_sdk.report.camera import Camera
from duplex_sdk.report.cast_protocol import CastLike
from duplex_sdk.report.playback import Frame, Playback, usual_context
from duplex_sdk.results.shipped import Shipped
from duplex_sdk.spec.contexts import Setting

MOST_RATE = 15  # frames a second
MOST_FRAMES = 450  # for one character
LEAST_FRAMES = 60
PICTURES = 1000  # for the whole cast; sketches are too small to need rationing
SECONDS = 10  # of filming pictures, for the whole cast
PIXELS = 400  # along a picture's longer side
CROWD = 12  # a cast with more characters gets smaller pictures
CROWD_PIXELS = 240


class Replays(NamedTuple):
    context: Setting
    scenery: Scenery | None
    cut: bool  # some episode goes on after its film ends
    packed: str  # the JSON that web/report.js plays, gzipped, in base64


def film_replays(cast: CastLike, shipped: Shipped) -> Replays | str:
    """The replays, or one line on why there are none."""
    if cast.config.env.player:
        return "There are no replays: a Unity game draws itself. Watch the exported cast in Unity."
    pixels = PIXELS if len(shipped.characters) <= CROWD else CROWD_PIXELS
    model = cast.model
    try:
        with closing(Playback(cast, model, Camera(cast.config, pixels), MOST_RATE)) as playback:
            return _film_everyone(shipped, playback, usual_context(cast.config))
    except DuplexError as error:  # the rest of the report does not need the game
        return f"There are no replays: the game could not be played. {str(error).strip().splitlines()[-1]}"


def _film_everyone(shipped: Shipped, playback: Playback, context: Setting) -> Replays | str:
    camera = playback.camera
    names = shipped.characters
    length = MOST_FRAMES if camera.scenery else min(max(PICTURES // len(names), LEAST_FRAMES), MOST_FRAMES)
    films: list[list[Frame]] = []
    for name in names:
        film = [playback.start(shipped.figures.seed, context)]
        deadline = time.monotonic() + SECONDS / len(names)
        while not (film[-1]["over"] or len(film) == length or camera.trouble):
            film.append(playback.advance(shipped.vectors[name]))
            if not (films or camera.scenery) and time.monotonic() > deadline:  # the first film sets everyone's length
                length = max(len(film), LEAST_FRAMES)
        if camera.trouble:
            return f"There are no replays: {camera.trouble}"
        films.append(film)
    return _packed(films, playback, context)


def _packed(films: list[list[Frame]], playback: Playback, context: Setting) -> Replays:
    camera = playback.camera
    show = {"scenery": camera.scenery and camera.scenery._asdict(), "rate": playback.rate, "films": films}
    packed = gzip.compress(json.dumps(show, separators=(",", ":")).encode(), compresslevel=6, mtime=0)
    cut = not all(film[-1]["over"] for film in films)
    return Replays(context, camera.scenery, cut, base64.b64encode(packed).decode())
