"""When to replace a game's lost process, and when to give up."""

import logging

from duplex_sdk.errors import GameError

logger = logging.getLogger(__name__)

MAX_LOSSES, STEADY_STEPS = 3, 1000  # one that lasts this long is forgiven the losses before it
MOST_LOSSES = 10  # in one round of evaluation, which has to end


class RestartLimit:
    def __init__(self, what: str, remedy: str) -> None:
        self.what, self.remedy = what, remedy
        self.in_a_row = self.steps = 0

    def count(self, loss: Exception, log: str = "") -> None:
        """Report the loss, or raise if it keeps happening."""
        self.in_a_row, self.steps = 1 + self.in_a_row * (self.steps < STEADY_STEPS), 0
        if self.in_a_row >= MAX_LOSSES:
            raise GameError(
                f"{self.what} was lost {MAX_LOSSES} times in a row; the last time it {loss}. "
                f"{self.remedy}. Training can then carry on with --resume.{log}"
            ) from None
        logger.warning("%s %s. Its open episodes are dropped, and it starts again.", self.what, loss)
