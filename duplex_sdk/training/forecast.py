"""What a budget will buy in a game, and whether that is enough."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from duplex_sdk.algorithms.base import Learner
from duplex_sdk.envs.world import World
from duplex_sdk.results.verdicts import FIRST_EPISODES
from duplex_sdk.training.timekeeper import OUTSIDE, STARTING, Timekeeper

TRIAL_STEPS = 512  # with learning
TRIAL_SECONDS = 2.0
LEAST_ROUNDS = 10  # of episodes in each copy of the game
CONFIRMING_EPISODES = 2 * FIRST_EPISODES  # of each character, if none is near the floor


class Forecast(NamedTuple):
    """From a moment of random play and of training. A cast's episodes may be longer or shorter than random play's."""

    steps: int  # of training
    episodes: int  # of training
    training_minutes: float
    minutes: float  # of the whole command
    is_open: bool = False  # there is no budget, and the figures are for a minute of training

    def __str__(self) -> str:
        if self.is_open:
            return (
                f"without a budget, training goes on until the lead levels off; a minute buys about "
                f"{_rounded(self.steps):,} steps, or {_rounded(self.episodes):,} episodes like random play's"
            )
        return (
            f"the budget buys about {_rounded(self.steps):,} steps, or {_rounded(self.episodes):,} episodes like "
            f"random play's, in about {self.minutes:.3g} minutes, of which {self.training_minutes:.3g} go to training"
        )


def training_pace(world: World, learner: Learner, timekeeper: Timekeeper) -> float:
    """The seconds that a step of training takes: with learning, unless the game is too slow to get that far."""
    clock = timekeeper.clock
    steps = learner.collector.steps
    warmup = timekeeper.config.algorithm.steps_before_learning
    rows = world.start(range(world.matches), restart=True)
    began = clock()
    since_steps = 0
    since = began
    while not steps or (steps < warmup + 2 * TRIAL_STEPS and clock() - began < TRIAL_SECONDS):
        learner.observe(rows)
        if not since_steps and steps >= warmup + TRIAL_STEPS:  # the first updates take longer, since they compile
            since_steps = int(steps)
            since = clock()
        world.send(learner.act())
        learner.learn(min(int(steps) / (warmup + TRIAL_STEPS), 1) / 2)
        rows = world.receive()
    learner.observe(rows)
    return (clock() - since) / max(int(steps) - since_steps, 1)


def forecast(timekeeper: Timekeeper, pace: float) -> Forecast:
    """`timekeeper` has seen the start of a run, and `pace` is training's."""
    budget = timekeeper.config.budget
    if budget.is_open:
        return Forecast(int(60 / pace), int(60 / pace / timekeeper.episode_steps), 1, 1, is_open=True)
    steps = min(budget.steps or math.inf, timekeeper.for_training() / pace)
    training = steps * pace
    usual = timekeeper.starting_seconds + training + timekeeper.finish_of(2 * CONFIRMING_EPISODES)
    least = timekeeper.starting_seconds + training + timekeeper.least_finish()
    seconds = max(min(usual, timekeeper.limit) if steps == budget.steps else timekeeper.limit, least)
    return Forecast(int(steps), int(steps / timekeeper.episode_steps), training / 60, seconds / 60)


def budget_warnings(timekeeper: Timekeeper, expected: Forecast, copies: int) -> Iterator[str]:
    """`copies` of the game play at once."""
    config = timekeeper.config
    if expected.is_open:
        return
    limit = "budget.steps" if expected.steps == config.budget.steps else "budget.minutes"
    warmup = config.algorithm.steps_before_learning
    if expected.steps <= warmup:
        yield (
            f"Learning starts after {warmup:,} steps (algorithm.warmup_steps), and {limit} ends by then, so nothing "
            "would be learned. Raise it to many times that."
        )
    if expected.episodes < LEAST_ROUNDS * copies:
        yield (
            f"Few episodes fit in {limit}, and training needs whole episodes to judge the characters. "
            f"Raise {limit}, or lower env.copies."
        )
    confirming = timekeeper.finish_of(CONFIRMING_EPISODES)
    if timekeeper.starting_seconds + confirming > timekeeper.limit - 60 * expected.training_minutes:
        enough = math.ceil((timekeeper.starting_seconds + confirming) / (OUTSIDE - STARTING) / 60)
        yield (
            f"budget.minutes leaves too little time to confirm the quality floor, which takes this game about "
            f"{confirming / 60:.2g} minutes. Raise it to {enough} or more, or add workers. Otherwise, training ends "
            "with a command that confirms and calibrates the cast."
        )


def _rounded(count: int) -> int:
    """To two significant figures."""
    return round(count, 2 - len(str(count)))
