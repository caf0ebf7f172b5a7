"""`duplex studio`: a page on this computer where the exported model plays while the designer moves its controls."""

import socket
import webbrowser
from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, ValidationError

from duplex_sdk.analysis.contrasts import Contrasts
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.report.playback import Playback, usual_context
from duplex_sdk.report.templates import render

if TYPE_CHECKING:
    from duplex_sdk.cast import Cast

LOOPBACK = "127.0.0.1"
PIXELS, MOST_RATE = 720, 30
MOST_FRAMES = 16  # in one answer
MOST_TRAITS = 8
LAST_SEED = 2**31 - 1


class Order(BaseModel, extra="forbid", strict=True, allow_inf_nan=False):
    """What the page may send."""


class Controls(Order):
    blend: dict[str, float]
    dials: dict[str, float] = {}
    difficulty: float = 1.0


class Start(Order):
    seed: int = Field(ge=0, le=LAST_SEED)
    context: dict[str, bool | float | str] = {}


class Play(Order):
    controls: Controls
    frames: int = Field(ge=1, le=MOST_FRAMES)


class Save(Order):
    name: str
    controls: Controls


AnyOrder = TypeVar("AnyOrder", bound=Order)


class Studio:
    """Answers the page. No handler awaits while it holds the game, which keeps its graphics on one thread."""

    def __init__(self, cast: "Cast", playback: Playback) -> None:
        self.cast, self.playback = cast, playback
        self.contrasts = Contrasts(cast.figures)
        self.traits = sorted(
            {*self.contrasts.telling(MOST_TRAITS), *map(self.contrasts.traits.index, cast.config.dials)}
        )
        playback.start(cast.figures.seed, usual_context(cast.config))  # finds out whether the game can be seen

    async def page(self, _: web.Request) -> web.Response:
        html = render(
            "studio.html",
            self.cast,
            playback=self.playback,
            contrasts=self.contrasts,
            scales={trait: self._scale(trait) for trait in self.traits},
            context=usual_context(self.cast.config),
            last_seed=LAST_SEED,
            most_frames=MOST_FRAMES,
        )
        return web.Response(text=html, content_type="text/html", headers={"X-Frame-Options": "DENY"})

    async def start(self, request: web.Request) -> web.Response:
        order, contexts = await _read(request, Start), self.cast.config.situations
        context = contexts.decode(contexts.encode(order.context, contexts.drawn), contexts.drawn)  # checked and typed
        return web.json_response([self.playback.start(order.seed, context)])

    async def play(self, request: web.Request) -> web.Response:
        order, playback = await _read(request, Play), self.playback
        controls, frames = order.controls, []
        personality = self.cast.model.personality(controls.blend, controls.dials, difficulty=controls.difficulty)
        for _ in range(order.frames):
            frames.append(playback.advance(personality) | {"traits": playback.traits[self.traits].tolist()})
            if frames[-1]["over"]:
                break
        return web.json_response({"frames": frames, "trouble": playback.camera.trouble})

    async def save(self, request: web.Request) -> web.Response:
        order = await _read(request, Save)
        self.cast.save_character(order.name, **order.controls.model_dump())
        return web.json_response({"rows": render("lineup.html", self.cast)})

    def _scale(self, trait: int) -> tuple[float, float]:
        """A trait's lowest and highest, over the cast and the whole reach of its dial."""
        dials = [dial for dial in self.cast.controls.dials if dial.name == self.contrasts.traits[trait]]
        values = [value for dial in dials for row in dial.values for value in row]
        values += [self.contrasts.low[trait], self.contrasts.high[trait]]
        return min(values), max(values)


def serve(cast: "Cast", port: int = 0, open_browser: bool = True) -> None:
    """Serve the studio until Ctrl-C. Port 0 takes any that is free."""
    if cast.config.env.player:
        raise ConfigError(
            "The studio cannot show a Unity game. Export the cast, and move its controls in the Unity package's "
            "Inspector while the scene plays."
        )
    with _listen(port) as listener, closing(Playback(cast, PIXELS, MOST_RATE)) as playback:
        studio, port = Studio(cast, playback), listener.getsockname()[1]
        app = web.Application(middlewares=[_only_from_own_page(port), _errors_as_text])
        app.router.add_get("/", studio.page)
        for action in (studio.start, studio.play, studio.save):
            app.router.add_post(f"/{action.__name__}", action)

        def announce(_: str) -> None:
            print(f"The studio is at http://{LOOPBACK}:{port}/ until you press Ctrl-C.", flush=True)
            if open_browser:
                webbrowser.open(f"http://{LOOPBACK}:{port}/")

        web.run_app(app, sock=listener, print=announce, access_log=None, shutdown_timeout=1)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot use port {port} ({error}). Choose another --port, or leave it out.") from None


def _only_from_own_page(port: int) -> Any:
    """Any site that the designer visits can send requests here, or point its own host name at this computer."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        own = host.removesuffix(f":{port}") in (LOOPBACK, "localhost")
        if not own or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text=f"The studio answers only its own page. Open http://{LOOPBACK}:{port}/.")
        return await handler(request)

    return guard


@web.middleware
async def _errors_as_text(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (DuplexError, OSError) as error:
        return web.Response(status=400 if isinstance(error, ConfigError) else 500, text=str(error))


async def _read(request: web.Request, kind: type[AnyOrder]) -> AnyOrder:
    if request.content_type != "application/json":  # which another site cannot send without asking first
        raise ConfigError(f"Send the request as application/json, not {request.content_type}.")
    try:
        return kind.model_validate_json(await request.read())
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'request'}: {fault['msg']}." for fault in error.errors())
        raise ConfigError(" ".join(faults)) from None
