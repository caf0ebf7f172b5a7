"""A copy of the game for each of the studio's tabs, so that no tab plays on in another's episode."""

from collections.abc import Callable
from contextlib import ExitStack

from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.report.playback import Playback

MOST_GAMES = 4


class Tabs:
    """Once there is no further game to be had, a new tab takes that of the tab which has been idle longest."""

    def __init__(self, first: Playback, make: Callable[[], Playback]) -> None:
        self._make = make
        self._most = MOST_GAMES
        self._spare = [first]
        self._games: dict[str, Playback] = {}  # in the order of their last use

    def claim(self, tab: str) -> Playback:
        """The tab's game, for a new episode."""
        if tab not in self._games:
            if not self._spare and len(self._games) < self._most:
                self._make_spare()
            if not self._spare:
                self.leave(next(iter(self._games)))
            self._games[tab] = self._spare.pop()
        return self.game(tab)

    def game(self, tab: str) -> Playback:
        """The game in which the tab's episode is under way."""
        if tab not in self._games:
            raise ConfigError(
                f"This tab's episode has ended: the studio was restarted, or more than {self._most} of its tabs were "
                "playing. Press Play to start another."
            )
        self._games[tab] = self._games.pop(tab)
        return self._games[tab]

    def leave(self, tab: str) -> None:
        if tab in self._games:
            self._spare.append(self._games.pop(tab))

    def close(self) -> None:
        with ExitStack() as games:
            for game in (*self._spare, *self._games.values()):
                games.callback(game.close)

    def _make_spare(self) -> None:
        """Some games exist only once: they hold a port, or they were handed over as an object."""
        try:
            new = self._make()
        except DuplexError:
            new = None
        if new and all(new.game is not other.game for other in self._games.values()):
            self._spare.append(new)
        else:
            self._most = len(self._games)
