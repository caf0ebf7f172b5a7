"""Failures that a user can fix. The command line prints them without a traceback."""


class DuplexError(Exception):
    """Something failed; the message names the cause and the fix."""

    exit_code = 1


class ConfigError(DuplexError, ValueError):
    """The config, an argument or the environment's spaces cannot be used as given."""

    exit_code = 2


class GameError(DuplexError):
    """The user's environment or trait function raised, or gave a number that is not finite."""
