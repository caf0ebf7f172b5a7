"""Which scorebook speaks for a run: training's own, or a later one that `figures.json` keeps."""

import hashlib
import json
import logging
import re
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from duplex_sdk.config import Config, to_data
from duplex_sdk.results.scorebook import Scorebook
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.storage.outcome import GameVersion, Outcome
from duplex_sdk.system.files import write_atomically

logger = logging.getLogger(__name__)

RULES = ("id", "kwargs", "max_episode_steps", "teams", "team_spirit", "opponent")  # the env settings that shape play


class _Kept(BaseModel):
    cast: str  # a digest, since a run that has trained on makes the book worthless
    game: GameVersion
    book: Scorebook


class Measurements:
    def __init__(self, folder: RunFolder, config: Config, outcome: Outcome) -> None:
        self.folder = folder
        self.config = config
        self.outcome = outcome
        self.file = folder.path / "figures.json"
        self._cast = _digest(outcome.model_dump_json(include={"steps", "seconds", "calibrated", "book"}))
        self._kept: _Kept | None = None
        self._stamp: tuple[int, int] | None = None
        self.look_at_game()

    def look_at_game(self) -> None:
        """Again before each use that plays or ships the cast, since the designer may have edited the game."""
        self.game = game_version(self.folder, self.config)
        self.changed_files = self.folder.changed_game_files(self.config)

    def current(self) -> Scorebook | None:
        """The latest book of this cast in the game as it now is."""
        with suppress(OSError, ValidationError):  # without the file, the cast is only measured again
            status = self.file.stat()
            if (stamp := (status.st_mtime_ns, status.st_size)) != self._stamp:
                self._kept = _Kept.model_validate_json(self.file.read_bytes())
                self._stamp = stamp
        if self._kept and self._kept.cast == self._cast and self._kept.game.stands_for(self.game):
            return self._kept.book
        return self.outcome.book if self.outcome.game and self.outcome.game.stands_for(self.game) else None

    def latest(self) -> Scorebook:
        return self.current() or self.outcome.book

    def keep(self, book: Scorebook) -> None:
        self._kept = _Kept(cast=self._cast, game=self.game, book=book)
        try:
            if self.file.exists() and not self.file.read_bytes().startswith(b'{"cast":"'):
                raise FileExistsError(None, "it is a file of someone else's")
            write_atomically({self.file: self._kept.model_dump_json().encode()})
        except OSError as error:
            logger.warning("Cannot keep these figures in %s (%s), so other commands lack them.", self.file, error)


def game_version(folder: RunFolder, config: Config) -> GameVersion:
    data = to_data(config)
    env = data["env"] | ({"id": data["env"]["unity"]["parameters"]} if config.env.player else {})  # any build will do
    text = json.dumps([*(env.get(key) for key in RULES), data["traits"], data["cast"]["plays"]], default=str)
    # A project that was moved or copied is still the same game, and so is one with 1.0 for 1.
    rules = json.loads(re.sub(r'"[^"]*[\\/](?=[^"]*\.py:)', '"', text), parse_int=float)
    return GameVersion(settings=_digest(json.dumps(rules)), files=folder.game_digest(config))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
