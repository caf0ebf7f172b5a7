"""Failures that a user can fix. The command line prints them without a traceback."""

from collections.abc import Sequence


class DuplexError(Exception):
    """Something failed that you can put right. The message names the cause and the fix.

    Catch this to catch the other two errors as well. The `duplex` command prints the message and exits with 1.
    """

    exit_code = 1


class ConfigError(DuplexError, ValueError):
    """The config, an argument, one of your YAML files or the game's spaces cannot be used as given.

    It is also a `ValueError`. The `duplex` command prints the message and exits with 2.
    """

    exit_code = 2


class GameError(DuplexError):
    """Your game or one of your trait functions raised an error, hung, or gave a number that is not finite.

    The `duplex` command prints the message and exits with 1.
    """


def some(names: Sequence[str], most: int = 5) -> str:
    """A list short enough for a message: "a, b, c and 87 more"."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
