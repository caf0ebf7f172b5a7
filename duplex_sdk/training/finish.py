"""From a trained network to a finished cast: the floor, the controls, the figures and the names."""

import logging

from rich.console import Console

from duplex_sdk.algorithms.base import Learner
from duplex_sdk.algorithms.common.state import snapshot
from duplex_sdk.algorithms.registry import algorithm_of
from duplex_sdk.config import Config
from duplex_sdk.envs.world import World
from duplex_sdk.errors import ConfigError, DuplexError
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
from duplex_sdk.results.scorebook import Scorebook
from duplex_sdk.results.summary import summarise
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.storage.measurements import game_version
from duplex_sdk.storage.outcome import Outcome
from duplex_sdk.system.files import write_atomically

logger = logging.getLogger(__name__)


def finish(
    config: Config,
    world: World,
    learner: Learner,
    seconds: float,
    folder: RunFolder,
    console: Console,
    parent: RunFolder | None,
) -> None:
    """`parent` is the run that this one started warm from."""
    console.print("Confirming the cast on unseen episodes.")
    policy = learner.policy.cpu()
    scales = learner.collector.game.trait_scales()
    steps = int(learner.collector.steps)
    weights, former = next((run.load_cast() for run in (folder, parent) if run and run.cast.exists()), ({}, None))
    evaluator = Evaluator(world, policy, config)
    book = Scorebook(seed=EVALUATION_SEED, pages=pages_for(config, evaluator.grid))
    measurer = Measurer(evaluator, book, steps)
    reins = algorithm_of(config).finish(measurer, scales, weights)
    controls = Controls()
    if config.cast.calibrate:
        calibrator = Calibrator(evaluator, book, scales, steps)
        console.print(
            f"Calibrating the controls on about {calibrator.cost:,} episodes. Training is saved; to finish without "
            "this, stop and add --resume --set cast.calibrate=false."
        )
        controls = calibrator.calibrate()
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
        seconds=seconds,
        trait_scales=scales,
        trained_on=folder.read_description().game,
        book=book,
        game=game_version(folder, config),
        reins=reins,
        controls=controls,
        calibrated=config.cast.calibrate,
        crowd_reach=crowd_reach,
        names=names,
    )
    folder.save_cast(snapshot(policy.state_dict()), outcome)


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
