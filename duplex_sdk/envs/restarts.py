"""When to replace a game's lost process, and when to give up."""

import logging

from duplex_sdk.errors import GameError

logger = logging.getLogger(__name__)

MAX_LOST_IN_A_ROW = 3
STEADY_STEPS = 1000  # a process that lasts this long begins a new count
MAX_EVALUATION_RESTARTS = 10  # in one round of evaluation, which has to end


class RestartLimit:
    """Counts how often a process is lost. Its owner adds to `steps` while it runs."""

    def __init__(self, what: str, remedy: str) -> None:
        self.what = what
        self.remedy = remedy
        self.in_a_row = 0
        self.steps = 0

    def count(self, loss: Exception, log: str = "") -> None:
        """Report the loss, or raise if it keeps happening."""
        if self.steps >= STEADY_STEPS:
            self.in_a_row = 0
        self.in_a_row += 1
        self.steps = 0
        if self.in_a_row >= MAX_LOST_IN_A_ROW:
            raise GameError(
                f"{self.what} was lost {MAX_LOST_IN_A_ROW} times in a row; the last time it {loss}. "
                f"{self.remedy}. Training can then carry on with --resume.{log}"
            ) from None
        logger.warning("%s %s. Its open episodes are dropped, and it starts again.", self.what, loss)
