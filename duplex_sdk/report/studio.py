"""`duplex studio`: a page on this computer where the exported model plays while the designer moves its controls."""

import asyncio
import socket
import webbrowser
from contextlib import closing
from typing import Annotated, Any, TypeVar

import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, ValidationError

from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.report.background import measure_saved
from duplex_sdk.report.camera import Camera
from duplex_sdk.report.cast_protocol import CastLike
from duplex_sdk.report.panels import StudioPanels
from duplex_sdk.report.playback import Playback, usual_context
from duplex_sdk.report.tabs import Tabs
from duplex_sdk.report.templates import render
from duplex_sdk.results.diagnoses import with_folders

LOOPBACK = "127.0.0.1"
PIXELS = 720
MOST_RATE = 30
MOST_FRAMES = 16  # in one answer
LAST_SEED = 2**31 - 1

Turn = Annotated[float, Field(ge=-1, le=1)]


class Order(BaseModel, extra="forbid", strict=True, allow_inf_nan=False):
    """What the page may send."""


class Part(Order):
    """A character goes by its personality, since its name may pass to another while it plays."""

    personality: list[Turn]
    weight: float = Field(gt=0, le=1)


class Controls(Order):
    blend: list[Part] = Field(min_length=1)
    dials: list[Turn]
    difficulty: float = Field(ge=0, le=1)


class FromTab(Order):
    tab: str = Field(max_length=64)


class Start(FromTab):
    seed: int = Field(ge=0, le=LAST_SEED)
    context: dict[str, bool | float | str] = {}


class Play(FromTab):
    controls: Controls
    frames: int = Field(ge=1, le=MOST_FRAMES)


class Save(Order):
    name: str
    controls: Controls


class Measure(Order):
    name: str


AnyOrder = TypeVar("AnyOrder", bound=Order)


class Studio:
    """Answers the page. No handler awaits while it holds a game, which keeps their graphics on one thread."""

    def __init__(self, cast: CastLike) -> None:
        self.cast = cast
        self.panels = StudioPanels(cast)
        self.model = cast.model  # is given personalities, so it serves whatever becomes of characters.yaml
        self.first = self._playback(safe=None)
        self.tabs = Tabs(self.first, lambda: self._playback(self.first.camera.safe))
        self.measuring = asyncio.Lock()  # two tabs may save at once, and the run keeps one set of figures

    def look(self) -> None:
        """Find out whether the game can be played and seen."""
        self.first.start(self.panels.shipped.figures.seed, usual_context(self.cast.config))

    def close(self) -> None:
        self.tabs.close()

    async def page(self, _: web.Request) -> web.Response:
        parts = self.panels.parts()
        html = render(
            "studio.html",
            self.cast,
            self.panels.shipped,
            parts=parts,
            playback=self.first,
            context=usual_context(self.cast.config),
            last_seed=LAST_SEED,
            most_frames=MOST_FRAMES,
        )
        headers = {"X-Frame-Options": "DENY", "Cache-Control": "no-store"}
        return web.Response(text=html, content_type="text/html", headers=headers)

    async def follow(self, request: web.Request) -> web.Response:
        await _read(request, Order)
        return web.json_response(self.panels.parts())

    async def start(self, request: web.Request) -> web.Response:
        order = await _read(request, Start)
        contexts = self.cast.config.context_space
        context = contexts.decode(contexts.encode(order.context, contexts.drawn), contexts.drawn)  # checked and typed
        return web.json_response([self.tabs.claim(order.tab).start(order.seed, context)])

    async def play(self, request: web.Request) -> web.Response:
        order = await _read(request, Play)
        personality = self._personality(order.controls)
        playback = self.tabs.game(order.tab)
        frames = []
        for _ in range(order.frames):
            frames.append(playback.advance(personality) | playback.readings())
            if frames[-1]["over"]:
                break
        return web.json_response({"frames": frames, "trouble": playback.camera.trouble})

    async def leave(self, request: web.Request) -> web.Response:
        self.tabs.leave((await _read(request, FromTab)).tab)
        return web.json_response({})

    async def save(self, request: web.Request) -> web.Response:
        order = await _read(request, Save)
        self.cast.save_personality(order.name, self._personality(order.controls).tolist(), measure=False)
        return web.json_response(self.panels.parts())

    async def measure(self, request: web.Request) -> web.Response:
        """Answers with the problems of a character that has just been saved."""
        order = await _read(request, Measure)
        async with self.measuring:
            problems = await measure_saved(self.cast, order.name)
        problems = [with_folders(problem, self.cast.run) for problem in problems]
        return web.json_response(render("problems.html", self.cast, self.panels.shipped, problems=problems))

    def _playback(self, safe: bool | None) -> Playback:
        return Playback(self.cast, self.model, Camera(self.cast.config, PIXELS, safe), MOST_RATE)

    def _personality(self, controls: Controls) -> np.ndarray:
        config = self.cast.config
        size = self.model.manifest["handicap_index"] + 1
        if len(controls.dials) != len(config.dials) or any(len(part.personality) != size for part in controls.blend):
            raise ConfigError("This page shows another cast. Reload it.")
        weights = np.array([part.weight for part in controls.blend])
        shares = weights / weights.sum()
        styles = np.array([part.personality[: size - 1 - len(config.dials)] for part in controls.blend])
        style = self.cast.policy.space.blend(shares, styles)
        return np.array([*style, *controls.dials, 1 - controls.difficulty], np.float32)


def serve(cast: CastLike, port: int = 0, open_browser: bool = True) -> None:
    """Serve the studio until Ctrl-C. Port 0 takes any that is free."""
    if cast.config.env.player:
        raise ConfigError(
            "The studio cannot show a Unity game. Export the cast, and move its controls in the Unity package's "
            "Inspector while the scene plays."
        )
    with _listen(port) as listener, closing(Studio(cast)) as studio:
        studio.look()
        port = listener.getsockname()[1]
        app = web.Application(middlewares=[_only_from_own_page(port), _errors_as_text])
        app.router.add_get("/", studio.page)
        for action in (studio.follow, studio.start, studio.play, studio.leave, studio.save, studio.measure):
            app.router.add_post(f"/{action.__name__}", action)

        def announce(_: str) -> None:
            print(f"The studio is at http://{LOOPBACK}:{port}/ until you press Ctrl-C.", flush=True)
            if open_browser:
                webbrowser.open(f"http://{LOOPBACK}:{port}/")

        web.run_app(app, sock=listener, print=announce, access_log=None, shutdown_timeout=1, handler_cancellation=True)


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
