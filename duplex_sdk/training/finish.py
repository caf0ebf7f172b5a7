"""From a trained network to a finished cast: the floor, the controls, the figures and the names."""

from rich.console import Console

from duplex_sdk.algorithms.learning import Learner
from duplex_sdk.algorithms.state import as_arrays
from duplex_sdk.analysis.auditions import audition
from duplex_sdk.analysis.controls import Calibrator, Controls
from duplex_sdk.analysis.evaluation import Evaluator
from duplex_sdk.analysis.names import descriptive_names
from duplex_sdk.analysis.reins import confirm
from duplex_sdk.config import Config
from duplex_sdk.envs.world import World
from duplex_sdk.files import write_atomically
from duplex_sdk.roster import first_roster
from duplex_sdk.training.folder import RunFolder
from duplex_sdk.training.outcome import Outcome


def finish(
    config: Config,
    world: World,
    learner: Learner,
    seconds: float,
    folder: RunFolder,
    console: Console,
    parent: RunFolder | None,
) -> None:
    console.print("Confirming the cast on unseen episodes.")
    policy, scales, steps = learner.policy.cpu(), learner.survey.trait_scales(), int(learner.steps)
    evaluator = Evaluator(world, policy, config, scales)
    if config.latent_size:
        # A run that has trained on keeps the characters that it had, where they are still good enough.
        figures = audition(evaluator, steps, folder.load_cast()[0]["latents"] if folder.cast.exists() else None)
    else:
        figures = confirm(evaluator)
    controls = Controls()
    if config.cast.calibrate:
        calibrator = Calibrator(evaluator, figures, config.dials, steps)
        console.print(
            f"Calibrating the controls on about {calibrator.cost:,} episodes. Training is saved; to finish without "
            "this, stop and add --resume --set cast.calibrate=false."
        )
        controls = calibrator.calibrate()
    outcome = Outcome(
        steps=steps,
        seconds=seconds,
        trait_scales=scales,
        figures=figures,
        controls=controls,
        calibrated=config.cast.calibrate,
    )
    if not folder.characters.exists():
        write_atomically({folder.characters: first_roster(descriptive_names(figures))})
    folder.save_cast(as_arrays(policy.state_dict()), outcome)
