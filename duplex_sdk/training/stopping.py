"""When a run without a budget ends. It watches its own progress, and gives itself a budget once that has stopped."""

import numpy as np

from duplex_sdk.algorithms.base import Learner
from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.common.tuning import SHARED

PATIENCE = 2.4  # times the step of the lead's last gain
SPREAD_PATIENCE = 1.25  # times the step of the spread's last gain
SPREAD_GAIN = 1.15  # times its record
HOPELESS_STEPS = 300_000  # without getting anywhere
LOOK_STEPS = 256  # between two looks


class Stopping:
    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.looked_steps = 0
        self.settling_steps = float(HOPELESS_STEPS)  # at which the run will begin to settle, unless it gains more
        self.widest_spread = np.zeros(())
        self.spread_steps = np.zeros((), np.int64)  # at which the spread last gained

    def progress(self) -> float:
        """It falls back whenever the run gains something."""
        steps = int(self.learner.collector.steps)
        if steps >= self.looked_steps + LOOK_STEPS:
            self.looked_steps = steps
            self._look(steps)
        return SHARED.settling * min(steps / self.settling_steps, 1)

    @property
    def budget_steps(self) -> int | None:
        """The budget that the run gives itself, once it is time to settle."""
        steps = int(self.learner.collector.steps)
        return round(steps / SHARED.settling) if steps >= self.settling_steps else None

    @property
    def reason(self) -> str:
        reached = self.learner.collector.curve.reached()
        if reached is None:
            return "the lead has not got beyond random play"
        spread = ", and the characters have stopped moving apart" if self.widest_spread else ""
        return f"the lead has levelled off since about step {reached:,.0f}{spread}"

    def state(self) -> State:
        return {"widest_spread": self.widest_spread, "spread_steps": self.spread_steps}

    def _look(self, steps: int) -> None:
        curve = self.learner.collector.curve
        reached = curve.reached()
        if reached is None:
            self.settling_steps = HOPELESS_STEPS
            return
        spread = self.learner.stats().cast.get("spread", 0)
        if curve.trend(steps) == "rising":  # characters that are still learning differ only by chance
            self.widest_spread[...] = 0
        elif spread > SPREAD_GAIN * self.widest_spread:
            self.widest_spread[...] = spread
            self.spread_steps[...] = steps
        self.settling_steps = max(PATIENCE * reached, SPREAD_PATIENCE * int(self.spread_steps))
