"""The tuned constants that all learners share. Every run records them in its run.json."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SharedTuning:
    # The discount, unless the config gives one
    horizons_in_episode: int = 5  # the critic looks this fraction of an episode ahead
    least_discount: float = 0.95
    most_discount: float = 0.99
    most_terminal_discount: float = 0.996  # in a game that pays mainly at its end
    terminal_reward_steps: int = 20  # an ending that is worth this many steps is what the game is about
    usual_episode: int = 500  # steps, for a game that shows no time limit

    # Running statistics
    value_offset_steps: int = 25_000  # the memory of what a state has lately been worth
    event_sharpness: float = 4.0  # how much more a rare event's deviation counts, as if 16 steps were averaged
    event_shares: tuple[float, float] = (
        0.25,
        0.35,
    )  # of steps: under the first a trait is an event, over the second not

    # Replay
    recency: float = 2.5  # the power of a uniform draw that gives a row's age; half of all are from the newest 18%

    # Training so far was only a trial if it is under this share of all the learning that a raised budget allows
    trial_share: float = 1 / 32
    brief_trial_share: float = 1 / 8  # with fewer than `brief_updates`
    brief_updates: int = 2000


SHARED = SharedTuning()
