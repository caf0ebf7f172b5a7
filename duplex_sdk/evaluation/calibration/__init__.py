"""Calibrating dials, blends and difficulty by playing them. What is found goes into the policy's personality layer."""

import numpy as np

from duplex_sdk.evaluation.calibration import difficulty
from duplex_sdk.evaluation.calibration.blends import correct_blends, pairs_to_try, weak_blends
from duplex_sdk.evaluation.calibration.dials import calibrate_dial, dial_response
from duplex_sdk.evaluation.calibration.rounds import Round
from duplex_sdk.evaluation.measuring import Measurer
from duplex_sdk.evaluation.rollouts import CALIBRATION_SEED
from duplex_sdk.results.controls import Controls
from duplex_sdk.results.figures import character_name
from duplex_sdk.results.verdicts import FIRST_EPISODES

LEAST_EPISODES = 3  # of one blend, or of one setting of a dial
DIAL_SETTINGS_TRIED = 10  # for each character
DIFFICULTY_SETTINGS = 4  # a character's difficulty gets as many episodes as this many settings do


class Calibrator:
    """Shares out the episodes that the evaluator's allowance has to spare."""

    def __init__(self, measurer: Measurer, trait_scales: dict[str, float]) -> None:
        """The `measurer` has played the trained characters."""
        self.measurer = measurer
        self.evaluator = measurer.evaluator
        self.trait_scales = trait_scales
        policy = self.evaluator.policy
        settings = len(pairs_to_try(policy.characters))
        settings += policy.characters * DIAL_SETTINGS_TRIED * len(policy.space.dials)
        one_each = settings * self.evaluator.context_count
        share = self.evaluator.allowance.spare / (one_each + policy.characters * DIFFICULTY_SETTINGS)
        self.episodes = int(np.clip(share, LEAST_EPISODES, FIRST_EPISODES))
        self.least_cost = one_each * self.episodes + policy.characters * difficulty.LEAST_EPISODES

    def calibrate(self) -> Controls:
        """The first round finds the corrections. The second, on other seeds, measures the corrected model."""
        evaluator = self.evaluator
        book = self.measurer.book
        dials = evaluator.policy.space.dials
        seeds = evaluator.seeds(book.seed, self.episodes)
        cast = [self.measurer.record(character_name(i), len(seeds)) for i in range(evaluator.policy.characters)]
        first = Round(evaluator, book, seeds, cast)
        held_back = {dial: calibrate_dial(first, dial) for dial in dials}
        doubtful = correct_blends(first)

        controls = Controls()
        if dials or doubtful:
            evaluator.export(CALIBRATION_SEED)
            seeds = evaluator.seeds(CALIBRATION_SEED, self.episodes)
            second = Round(evaluator, book, seeds, evaluator.play(first.characters, seeds))
            controls.dials = [dial_response(second, dial, self.trait_scales[dial], held_back[dial]) for dial in dials]
            controls.weak_blends = weak_blends(second, doubtful)
        difficulty.calibrate_difficulty(evaluator, book)
        evaluator.export(book.seed)
        return controls
