"""Calibrating dials, blends and difficulty by playing them. What is found goes into the policy's personality layer."""

import numpy as np

from duplex_sdk.evaluation.calibration.blends import correct_blends, pairs_to_try, weak_blends
from duplex_sdk.evaluation.calibration.dials import calibrate_dial, dial_response
from duplex_sdk.evaluation.calibration.difficulty import calibrate_difficulty, rough_curves
from duplex_sdk.evaluation.calibration.rounds import Round
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.evaluation.rollouts import CALIBRATION_SEED
from duplex_sdk.results.controls import Controls
from duplex_sdk.results.figures import character_name
from duplex_sdk.results.scorebook import Scorebook

EFFORT = 0.06  # of training's steps, for one play of every character at one setting
LEAST_EPISODES = 3
MOST_EPISODES = 16
SETTINGS_TRIED = 10  # about, of the difficulty and of each dial
SECOND_ROUND_SEED = CALIBRATION_SEED + 10_000


class Calibrator:
    def __init__(self, evaluator: Evaluator, book: Scorebook, trait_scales: dict[str, float], steps: int) -> None:
        """`book` holds the trained characters in the evaluator's contexts, and `steps` are training's."""
        self.evaluator = evaluator
        self.book = book
        self.trait_scales = trait_scales
        names = [character_name(i) for i in range(evaluator.policy.characters)]
        one_each = sum(page.samples[name].episode_length for page in book.pages for name in names)
        self.episodes = int(np.clip(EFFORT * steps / one_each, LEAST_EPISODES, MOST_EPISODES))

    @property
    def cost(self) -> int:
        """About how many episodes `calibrate` plays."""
        policy = self.evaluator.policy
        settings = policy.characters * SETTINGS_TRIED * (1 + len(policy.space.dials))
        settings += len(pairs_to_try(policy.characters))
        return settings * len(self.evaluator.grid) * len(self.evaluator.seeds(0, self.episodes))

    def calibrate(self) -> Controls:
        """The first round finds the corrections. The second, on other seeds, measures the corrected model."""
        dials = self.evaluator.policy.space.dials
        first = Round(self.evaluator, self.book, CALIBRATION_SEED, self.episodes)
        curves = rough_curves(first)
        held_back = {dial: calibrate_dial(first, dial) for dial in dials}
        doubtful = correct_blends(first)

        second = Round(self.evaluator, self.book, SECOND_ROUND_SEED, self.episodes)
        calibrate_difficulty(second, curves)
        controls = Controls(
            dials=[dial_response(second, dial, self.trait_scales[dial], held_back[dial]) for dial in dials],
            weak_blends=weak_blends(second, doubtful),
        )
        self.evaluator.export(self.book.seed)
        return controls
