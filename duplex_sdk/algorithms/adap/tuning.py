"""Every tuned constant of ADAP. Each run records them in its run.json."""

from dataclasses import dataclass

from duplex_sdk.algorithms.common.schedule import Linear


@dataclass(frozen=True)
class AdapTuning:
    # PPO
    clip_range: float = 0.2  # ε
    max_grad_norm: float = 0.5  # of each network
    lr_decay: Linear = Linear((0.3, 1), (1, 0.05))  # the share of the learning rate that is left, by the run's stage
    longest_rollout: float = 1 / 8  # of the budget, or a short run in a slow game would end before it learned
    output_gain: float = 0.01  # of the actor's last layer at first, so that every action begins about as likely

    # The regulariser, as the paper has it
    latent_size: int = 3
    compared_latents: int = 10
    compared_states: int = 30
    smoothing: float = 0.05  # added to each probability, and to each standard deviation
    coefficient: float = 0.1  # at algorithm.diversity 1

    # Choosing the characters when training ends
    candidates: int = 48  # at least
    candidates_each: int = 3  # for each character
    selection_effort: float = 0.25  # of training's steps
    least_episodes: int = 4  # of each candidate
    safety: float = 0.2  # a candidate passes this share of the way from the floor to the best
    caution: float = 1.5  # and by this many standard errors
    replacements: int = 3  # times that characters who then cannot be confirmed are replaced


TUNING = AdapTuning()
