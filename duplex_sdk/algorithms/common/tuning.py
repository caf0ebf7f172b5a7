"""The tuned constants that all learners share. Every run records them in its run.json."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SharedTuning:
    # The usual discount, unless the config gives one
    horizons_in_episode: int = 5  # the critic looks this fraction of an episode ahead
    least_discount: float = 0.95
    most_discount: float = 0.99
    most_terminal_discount: float = 0.996  # in a game that pays mainly at its end
    terminal_reward_steps: int = 20  # an ending that is worth this many steps is what the game is about
    usual_episode: int = 500  # steps, for a game that shows no time limit

    # Whether a game is sparse
    alike_returns: float = 0.08  # the share of their size within which most random returns lie, if they teach nothing
    least_alike: int = 4  # episodes, which it takes to say so
    largest_wage: float = 3  # that counts towards that size, in standard deviations of the reward

    # Running statistics
    event_sharpness: float = 4.0  # how much more a rare event's deviation counts, as if 16 steps were averaged
    event_shares: tuple[float, float] = (0.25, 0.35)  # of steps: under the first a trait is an event

    # The optimisers
    adam_betas: tuple[float, float] = (0.9, 0.999)
    soap_betas: tuple[float, float] = (0.9, 0.99)
    widest_rotation: int = 256  # a longer side of a weight matrix costs more to turn than that gains
    covariance_rate: float = 0.05  # of the way to the latest gradient's, in each round

    # The learning curve
    stretch_episodes: int = 4  # the fewest from which a point on it is made
    stretch_bins: int = 4  # after which a point is made however noisy it is
    proving_episodes: int = 8  # the fewest that can show a gain over random play
    proving_bins: int = 6  # all of whose episodes count towards that: the latest quarter of the steps
    proving_errors: float = 4  # standard errors, which is many because the curve is looked at again and again
    length_rate: float = 0.25  # of the running mean of episode length
    least_generations: float = 2  # episodes in each seat, before which the curve cannot be level
    dying_patience: int = 125_000  # steps, before which a lead that keeps dying is not taken to be level
    least_gain: float = 0.05  # of the way from random play; a curve that gains less has levelled off
    late_share: float = 0.8  # of a run, after which a gain shows that it ended too soon
    level_after: float = 1.3  # times the step of its last such gain

    # Replay
    recency: float = 2.5  # the power of a uniform draw that gives a row's age; half of all are from the newest 18%

    settling: float = 0.6  # of a budget; from here styles keep their direction, so that nobody ends between two

    # Training so far was only a trial if it is under this share of all the learning that a raised budget allows
    trial_share: float = 1 / 32
    brief_trial_share: float = 1 / 8  # with fewer than `brief_updates`
    brief_updates: int = 2000


SHARED = SharedTuning()
