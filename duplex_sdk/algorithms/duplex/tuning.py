"""Every tuned constant of DUPLEX and DOMiNO. Each run records them in its run.json.

They are ours: the paper's values were not available. Lags and rates are in units of the run's age, so that a lag of
0.1 is a tenth of the steps so far, whatever the budget.
"""

from dataclasses import dataclass, field

from duplex_sdk.algorithms.common.schedule import Linear


@dataclass(frozen=True)
class Manner:
    """How boldly to learn."""

    lr_share: float
    tau: float  # how far the target critic moves in each round
    steps_per_update: tuple[float, float]  # until the lead is level, and from then on
    roaming: float  # what is left of the roamers' share, unless they are searching for a rare prize


@dataclass(frozen=True)
class DuplexTuning:
    # SAC
    narrow_width: int = 64  # which learns a small game as well as the usual width, in half the time
    narrow_inputs: int = 16  # the most numbers in such a game's observations, contexts and style
    updates_per_round: int = 4  # that share one sampling and one pass of the target networks
    policy_delay: int = 2  # critic steps for each actor step
    ema_window: int = 200  # the actor that ships is the mean of about the last hundredth of the actors so far
    first_temperatures: tuple[float, float] = (0.05, 0.3)  # α of sticks and buttons; colder, a button settles too soon
    actor_share: Linear = Linear((0, 1), (1 / 3, 1))  # of the learning rate, held back and not
    temperature_lr: float = 6  # times the learning rate, since α takes one step in a round
    least_log_temperature: float = -12
    most_log_temperature: float = -1  # any hotter, and precise play would not pay
    realignment_rounds: int = 25  # between two findings of SOAP's bases
    first_realignments: tuple[int, ...] = (1, 4, 12)
    value_scale: float = 0.5  # a critic's output of 1 stands for this many standard deviations of its targets
    least_value_scale: float = 4  # in a step's units
    trait_weight: float = 0.5  # of all traits together in the critic's loss, beside 1 for the game

    # The horizon, in steps
    first_horizons: tuple[int, int] = (20, 250)  # the least and the most
    sparse_horizon: float = 0.5  # of an episode, where random play finds nothing
    goal_horizon: float = 1.5  # times the length of an episode that ends with a prize
    least_prize: float = 4  # in standard deviations of the reward
    goal_rate: float = 0.1  # of the running mean of that length
    pace_rate: float = 0.1  # of the running means of early and late reward, for each episode
    least_late_share: float = 1.4  # times the horizon; a shorter episode shows too little of what comes after it
    short_sighted: float = 0.2  # late reward under this share of early reward lengthens the horizon
    least_early_pace: float = 0.1  # in standard deviations of the reward; any less is no sign of anything
    pace_errors: float = 3  # standard errors, which it has to exceed as well
    lasting_episodes: int = 32  # for which that has to go on, and for at least
    lasting_generations: int = 2  # episodes in each seat
    horizon_growth: float = 1.2  # for each such episode after those
    return_steps: int = 3  # the most
    sparse_return_steps: int = 6
    steady_share: float = 0.6  # of the steps in which the state changes beyond recognition
    trait_discount: float = 0.98  # the most; further ahead, ψ is more noise than style

    # When learning begins, and its pace
    warmup_steps: int = 4000  # any sooner, and the actor settles on the first thing that works
    least_warmup: int = 500
    longest_warmup: float = 0.1  # of the budget
    long_episode: int = 300  # steps
    opening_episode: int = 150  # steps, after which the first episodes of a long game begin again
    opening_steps: int = 16_000  # of the run, for which they do
    longest_opening: float = 0.2  # of the budget
    alone: Manner = Manner(lr_share=1, tau=0.4, steps_per_update=(4, 8), roaming=1)
    # Others who learn in the same match make every reward noisy, and a quick critic would learn that noise.
    in_company: Manner = Manner(lr_share=1 / 3, tau=0.1, steps_per_update=(12, 16), roaming=0)
    usual_idle_share: float = 0.25  # of the time; waiting longer than this for the game earns spare updates
    idle_gain: float = 0.05
    most_spare_updates: float = 2  # for each step

    # Roaming
    hold_chance: float = 0.1  # of beginning a hold at any step
    hold_tail: float = 2  # a hold lasts over n steps with chance n^(−1 / this)
    longest_hold: int = 60
    roaming_shares: tuple[float, float] = (0.1, 0.3)  # of episodes; a sparse game begins with the most
    rising_roaming: float = 0.25  # what is left of the share while the lead is rising by itself
    roaming_rate: float = 0.1  # of the running mean of the roamers' returns

    # Searching a sparse game
    novelty_neighbours: int = 8
    novelty_references: int = 256  # the rows of a round among which they are found
    curiosity: Linear = Linear((0, 4), (1, 0))  # the share of the reward that is novelty, by the finds so far
    search_patience: Linear = Linear((0.2, 0.3), (1, 0))  # by the budget spent, with no find
    lasting_patience: Linear = Linear((0.5, 0.6), (1, 0))  # and with some
    trail_steps: int = 64  # before each find, which are replayed more often than the rest
    trail_share: float = 0.05  # of each batch
    curious_log_temperature: float = 2  # the most; a cold actor would keep to the few novelties that it knows
    most_heat: float = 4  # times more or less than the actor's own noise, while finds are few
    enough_finds: int = 32  # after which exploring cools as in any game

    # Steady hands, except for a lead that could die and no longer does
    steady_entropy: Linear = Linear((0, 4000), (0.25, -1))  # the most for each stick, by the updates so far
    steadiness: Linear = Linear((0.4, 0.8), (1, 0))  # by the lead's episodes, as a share of a long one

    # Schedules over the run's stage, from 0 to 1
    # By the lead's trend. A lead that is still learning gets a head start, since a weak lead lets everyone pass.
    diversity_start: dict[str, float] = field(default_factory=lambda: {"flat": 0.45, "rising": 0.3, "level": 0})
    lr_decay: Linear = Linear((0.6, 1), (1, 0.05))  # the share of the learning rate that is left
    stick_target_entropy: Linear = Linear((0, 0.7), (0.25, -1.25))  # noise finds a style, and precision masters it
    last_cooling: Linear = Linear((0.7, 0.9), (0, -1.25))  # on top of that, so that a stick can go all the way
    button_target_entropy: Linear = Linear((0, 0.7), (0.8, 0.1))  # of the most that the allowed choices can have
    roaming: Linear = Linear((0.5, 0.7), (1, 0))
    strictness: Linear = Linear((0.6, 0.8), (0, 1))  # of the floor; a new style plays badly until it is practised

    # Which styles are practised
    rated_share: float = 0.35  # of episodes, which the actor that ships plays as a pure character
    blend_share: float = 0.2  # of the other styles
    dial_share: float = 0.3
    relabel_share: Linear = Linear((0, 1), (0.5, 0.3))  # by the ramp: as characters part, they teach each other less

    # The diversity controller
    refresh_steps: int = 256
    longest_refresh: float = 0.033  # the most age that one counts for
    ramp_time: float = 0.23  # to bring diversity in
    direction_lag: float = 0.16
    centre_lag: float = 0.08
    best_lag: float = 0.16  # v̂ rises at once but sinks slowly, so that a stumbling lead does not lower the bar
    recent_episodes: int = 256  # among which the characters look for room
    worth_sharpness: float = 4  # the power of its quality by which an episode under the floor counts
    loyalty: float = 0.3  # how much more room counts along a character's present direction
    constancy: float = 2.0  # how much the way to room counts, beside the way from the neighbour in one context
    direction_candidates: int = 64  # for each character, of which its first direction is chosen
    reach: float = 0.5  # ψ earns nothing beyond these standard deviations from a character's usual traits
    dial_push: float = 0.25  # of the cast's reward per step, for each standard deviation of the trait
    dial_span: float = 1.0  # from a character's usual trait to a dial's end, in standard deviations

    # Running means of episodes
    episode_memory: float = 0.05
    least_episodes: float = 1.5  # remembered however long ago they were
    range_sharpness: float = 1.0  # episodes are scarce, and one at a range's middle says much about its ends too

    # DUPLEX's constraint
    margin: float = 0.3  # of the way from the floor to the best: training aims this far above the floor
    strength: float = 9.0  # of the diversity value, beside λ χ
    boost_rate: float = 7  # how fast a push grows while there is room above the floor
    most_boost: float = 8
    least_gap: float = 1.0  # the least |v_d| in equation 3, in standard deviations of the traits
    steepness: float = 0.8  # k, in units of 1 / (1 − ρ)
    beta_rate: float = 12.0  # how fast β moves to cancel a lasting error
    beta_range: tuple[float, float] = (2, 5)  # under ρ and over 1, in units of 1 − ρ
    constraint_lag: float = 0.06  # of λ and χ

    # DOMiNO's constraint: the best of a search on the racer
    multiplier_lr: float = 600.0
    multiplier_limit: float = 4
    domino_strength: float = 2.0


TUNING = DuplexTuning()
