"""Every tuned constant of DUPLEX and DOMiNO. Each run records them in its run.json.

Times and lags are shares of the run. They are ours: the paper's values were not available.
"""

from dataclasses import dataclass

from duplex_sdk.algorithms.common.schedule import Linear


@dataclass(frozen=True)
class DuplexTuning:
    # SAC
    tau: float = 0.04  # how far the target critic moves at each actor step
    policy_delay: int = 2  # critic steps for each actor step
    updates_per_round: int = 4  # that share one sampling and one pass of the target networks
    ema_window: int = 100  # the actor that ships is the mean of about the last hundredth of the actors so far
    first_temperatures: tuple[float, float] = (0.05, 0.3)  # α of sticks and buttons; colder, a button settles too soon
    log_temperature_range: tuple[float, float] = (-12, 2)
    trait_discount: float = 0.98  # the most; further ahead, ψ is more noise than style

    # Schedules over the run's stage, from 0 to 1
    lr_decay: Linear = Linear((0.6, 1), (1, 0.05))  # the share of the learning rate that is left
    stick_target_entropy: Linear = Linear((0, 0.7), (0.25, -1.25))  # noise finds a style, and precision masters it
    button_target_entropy: Linear = Linear((0, 0.7), (0.8, 0.1))  # of the most that the allowed choices can have
    value_centring: Linear = Linear((0.25, 0.5), (0, 1))  # a critic that is steady too soon settles for standing still
    strictness: Linear = Linear((0.6, 0.8), (0, 1))  # of the floor; a new style plays badly until it is practised

    # Which styles are practised
    rated_share: float = 0.35  # of episodes, which the actor that ships plays as a pure character
    blend_share: float = 0.2  # of the other styles
    dial_share: float = 0.3
    relabel_share: Linear = Linear((0, 1), (0.5, 0.3))  # by the ramp: as characters part, they teach each other less

    # The diversity controller
    refresh_steps: int = 256
    diversity_start: float = 0.25  # any earlier starves the lead
    diversity_start_updates: int = 10_000  # or after these, whichever comes first
    ramp_time: float = 0.14  # to bring diversity in
    settling: float = 0.6  # from here pushes keep their direction, so that nobody ends between two styles
    direction_lag: float = 0.1
    centre_lag: float = 0.05
    best_lag: float = 0.1  # v̂ rises at once but sinks slowly, so that a stumbling lead does not lower the bar
    constancy: float = 2.0  # how much a character's direction in all contexts counts beside that in one
    direction_candidates: int = 64  # for each character, of which its first direction is chosen
    reach: float = 0.5  # ψ earns nothing beyond these standard deviations from a character's usual traits
    dial_push: float = 0.25  # of the cast's reward per step, for each standard deviation of the trait
    dial_span: float = 1.0  # from a character's usual trait to a dial's end, in standard deviations

    # Running means of episodes
    episode_memory: float = 0.03
    least_episodes: float = 1.5  # remembered however long ago they were
    range_sharpness: float = 1.0  # episodes are scarce, and one at a range's middle says much about its ends too

    # DUPLEX's constraint
    margin: float = 0.3  # of the way from the floor to the best: training aims this far above the floor
    strength: float = 9.0  # of the diversity value, beside λ χ
    least_gap: float = 1.0  # the least |v_d| in equation 3, in standard deviations of the traits
    steepness: float = 0.8  # k, in units of 1 / (1 − ρ)
    beta_rate: float = 16.0  # how fast β moves to cancel a lasting error
    beta_range: tuple[float, float] = (2, 5)  # under ρ and over 1, in units of 1 − ρ
    constraint_lag: float = 0.04  # of λ and χ

    # DOMiNO's constraint: the best of a search on the racer
    multiplier_lr: float = 1000.0
    multiplier_limit: float = 4
    domino_strength: float = 2.0


TUNING = DuplexTuning()
