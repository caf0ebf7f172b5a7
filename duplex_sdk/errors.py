"""Failures that a user can fix. The command line prints them without a traceback."""

from collections.abc import Sequence


class DuplexError(Exception):
    """Something failed; the message names the cause and the fix."""

    exit_code = 1


class ConfigError(DuplexError, ValueError):
    """The config, an argument or the environment's spaces cannot be used as given."""

    exit_code = 2


class GameError(DuplexError):
    """The user's environment or trait function raised, or gave a number that is not finite."""


def some(names: Sequence[str], most: int = 5) -> str:
    """A list short enough for a message: "a, b, c and 87 more"."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
