"""From a trained network to a finished cast: the floor, the controls, the figures and the names."""

import logging
import math

from rich.console import Console

from duplex_sdk.algorithms.base import Learner
from duplex_sdk.algorithms.common.state import snapshot
from duplex_sdk.algorithms.registry import algorithm_of
from duplex_sdk.envs.world import World
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.evaluation.allowance import OUTSIDE_SHARE, Allowance
from duplex_sdk.evaluation.calibration import Calibrator
from duplex_sdk.evaluation.crowds import fit_crowd, with_crowd
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.evaluation.measuring import Measurer, evaluation_grid, pages_for
from duplex_sdk.evaluation.rollouts import EVALUATION_SEED
from duplex_sdk.results.controls import Controls
from duplex_sdk.results.figures import Figures
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.names import corrected_names, descriptive_names
from duplex_sdk.results.roster import Roster, first_roster
from duplex_sdk.results.scorebook import RANDOM, Scorebook
from duplex_sdk.results.summary import summarise
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.storage.measurements import game_version
from duplex_sdk.storage.outcome import Outcome
from duplex_sdk.system.files import write_atomically
from duplex_sdk.training.baseline import Baseline
from duplex_sdk.training.timekeeper import Timekeeper

logger = logging.getLogger(__name__)


def finish(
    timekeeper: Timekeeper,
    world: World,
    learner: Learner,
    baseline: Baseline,
    folder: RunFolder,
    console: Console,
    parent: RunFolder | None,
) -> None:
    """What matters most comes first, in case time runs out. `parent` is the run that this one started warm from."""
    timekeeper.begin_finish()
    config = timekeeper.config
    console.print("Confirming the cast on unseen episodes.")
    policy = learner.policy.cpu()
    scales = learner.collector.game.trait_scales()
    steps = int(learner.collector.steps)
    weights, former = next((run.load_cast() for run in (folder, parent) if run and run.cast.exists()), ({}, None))
    # Where the clock ended training, it is time that the finish has to keep to.
    spare = math.inf if timekeeper.ended_training else OUTSIDE_SHARE * steps - baseline.steps
    allowance = Allowance(spare, timekeeper.episode_steps, timekeeper.steps_left)
    evaluator = Evaluator(world, policy, config, allowance=allowance)
    book = Scorebook(seed=EVALUATION_SEED, pages=pages_for(config, evaluator.grid))
    measurer = Measurer(evaluator, book, steps)
    for page, episodes in zip(book.pages, baseline.episodes, strict=True):
        measurer.enter(page, RANDOM, episodes)
    reins = algorithm_of(config).finish(measurer, scales, weights)
    controls = _calibrate(measurer, scales, console) if config.cast.calibrate else None
    crowd_reach = fit_crowd(measurer)

    trained = Lineup.of_trained(policy.personalities())
    book.pages = pages_for(config, evaluation_grid(config), book.pages)
    measurer.settle(with_crowd(trained, policy.space, crowd_reach))
    figures = summarise(book, trained, config.cast.quality_floor, scales, reins)
    names = former.names if former else None
    if not folder.characters.exists():
        names = descriptive_names(figures)
        write_atomically({folder.characters: first_roster(names)})
    try:
        roster = Roster(folder.characters, policy.space, policy.personalities())
    except ConfigError:  # a slip in characters.yaml must not cost the run; opening the cast will name it
        pass
    else:
        names = _correct_names(roster, figures, names, console)
        measurer.settle(with_crowd(trained.shipping(roster.characters), policy.space, crowd_reach))
    outcome = Outcome(
        steps=steps,
        seconds=timekeeper.training_seconds,
        budget_seconds=timekeeper.charged_seconds,
        hurried=allowance.ran_out,
        still_rising=learner.collector.curve.is_still_rising(steps),
        trait_scales=scales,
        trained_on=folder.read_description().game,
        book=book,
        game=game_version(folder, config),
        reins=reins,
        controls=controls or Controls(),
        calibrated=controls is not None,
        crowd_reach=crowd_reach,
        names=names,
    )
    folder.save_cast(snapshot(policy.state_dict()), outcome)


def _calibrate(measurer: Measurer, trait_scales: dict[str, float], console: Console) -> Controls | None:
    """None if there is no time for it."""
    allowance = measurer.evaluator.allowance
    calibrator = Calibrator(measurer, trait_scales)
    if not allowance.grants(calibrator.least_cost):
        return None
    console.print(
        "Calibrating the controls. Training is saved; to finish without this, stop and add "
        "--resume --set cast.calibrate=false."
    )
    return calibrator.calibrate()


def _correct_names(roster: Roster, figures: Figures, ours: list[str] | None, console: Console) -> list[str]:
    """Rename the characters whose names, which training wrote, are no longer true. Returns training's names now."""
    given = {roster.ids.index(own): name for own, name in roster.names.items() if ours is None or name in ours}
    renamed = corrected_names(figures, given, roster.recipes)
    changes = ", ".join(f"{old} to {new}" for old, new in renamed.items())
    try:
        if renamed:
            roster.rename(renamed)
            console.print(
                f"Some names no longer fitted their characters. In {roster.path}, training changed {changes}."
            )
    except (DuplexError, OSError):  # which must not cost the run
        logger.warning(
            "Some names no longer fit their characters, and %s could not be changed. Change %s.", roster.path, changes
        )
        renamed = {}
    return [renamed.get(name, name) for name in given.values()]
