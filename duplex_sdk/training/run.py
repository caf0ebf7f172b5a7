"""One run from start to finish: the folder, the game, the loop, and the evaluation that confirms the cast."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import torch
from rich.console import Console

from duplex_sdk.algorithms.adap.learner import AdapLearner
from duplex_sdk.algorithms.duplex.learner import DuplexLearner
from duplex_sdk.algorithms.duplex.warm import start_warm
from duplex_sdk.algorithms.engine import Engine, choose_engine
from duplex_sdk.algorithms.learning import Learner
from duplex_sdk.algorithms.state import as_arrays, part
from duplex_sdk.analysis.auditions import audition
from duplex_sdk.analysis.controls import Calibrator, Controls
from duplex_sdk.analysis.evaluation import Evaluator
from duplex_sdk.analysis.names import descriptive_names
from duplex_sdk.analysis.reins import confirm
from duplex_sdk.config import Config, to_data, to_yaml
from duplex_sdk.envs.opening import open_world
from duplex_sdk.envs.world import World
from duplex_sdk.errors import ConfigError
from duplex_sdk.files import write_atomically
from duplex_sdk.policy import Policy
from duplex_sdk.roster import Roster, first_roster
from duplex_sdk.training.folder import Outcome, RunFolder
from duplex_sdk.training.loop import run_loop
from duplex_sdk.training.monitor import Monitor

FREE_ON_RESUME = ("also_evaluate", "budget", "device", "compile", "precision")


def new_learner(config: Config, policy: Policy, seats: int, engine: Engine) -> Learner:
    return (AdapLearner if config.latent_size else DuplexLearner)(config, policy, seats, engine)


def train_run(
    config: Config, folder: RunFolder, resume: bool, console: Console, parent: RunFolder | None = None
) -> None:
    """`parent` is a run to start warm from."""
    with folder.claimed(resume):
        folder.drop_damaged_checkpoint()
        if folder.started:
            _require_same_run(config, folder.read_config())
        if folder.cast.exists():
            outcome = folder.load_cast()[1]
            if config.budget.spent(outcome.steps, outcome.seconds) >= 1:
                if (stored := folder.read_config()).also_evaluate != config.also_evaluate:
                    stored = stored.model_copy(update={"also_evaluate": config.also_evaluate})
                    write_atomically({folder.config: to_yaml(stored).encode()})
                console.print(f"{folder.path} is already finished. Raise the budget to train it further.")
                return
        with closing(open_world(config)) as world, _own_torch_settings(config.seed):
            if folder.started:
                folder.read_layout().require_same(world.layout)
            policy = Policy(world.layout, config)
            learner = new_learner(config, policy, world.seats, choose_engine(config))
            if parent and not folder.started:
                layout = parent.read_layout()
                if not isinstance(learner, DuplexLearner) or parent.read_config().latent_size:
                    raise ConfigError("--from is not for ADAP runs. Meet a changed game with `duplex adapt`.")
                Roster(parent.characters, config)  # refuses now what would not fit the new cast
                start_warm(learner, parent.read_config(), layout, part(parent.load_checkpoint(), "learner"))
            folder.describe(config, world.layout)
            if not folder.started:
                folder.characters.unlink(missing_ok=True)  # left by a warm start that never saved
                if parent and parent.characters.exists():
                    write_atomically({folder.characters: parent.characters.read_bytes()})
            if learner.engine.native:
                console.print("Compiling for this game: about half a minute the first time, and no time after that.")
            learner.warm_up()
            with closing(Monitor(learner, folder.events, console)) as monitor:
                seconds = run_loop(config, world, learner, folder, monitor)

            _finish(config, world, learner, seconds, folder, console)


def _finish(
    config: Config, world: World, learner: Learner, seconds: float, folder: RunFolder, console: Console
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
    outcome = Outcome(steps=steps, seconds=seconds, trait_scales=scales, figures=figures, controls=controls)
    if not folder.characters.exists():
        write_atomically({folder.characters: first_roster(descriptive_names(figures))})
    folder.save_cast(as_arrays(policy.state_dict()), outcome)


def _require_same_run(new: Config, old: Config) -> None:
    """Nothing that shapes what is learned may change when a run resumes."""
    before, now = to_data(old), to_data(new)
    before["cast"]["calibrate"] = now["cast"]["calibrate"]
    for env in (before["env"], now["env"]):
        env["workers"] = env["cluster"] = env["timeout"] = None
        if "unity" in env:  # the editor or any build will do, as long as the spaces are the same
            env["id"], env["unity"] = None, {key: env["unity"].get(key) for key in ("behaviour", "parameters")}
    if changed := [key for key in now if key not in FREE_ON_RESUME and now[key] != before[key]]:
        raise ConfigError(
            f"Cannot resume with changes to {' and '.join(changed)}. "
            "Leave the config out to use the run's own, or carry its characters into a new run with --from."
        )


@contextmanager
def _own_torch_settings(seed: int) -> Iterator[None]:
    """Seed torch and tune it for small networks, leaving the caller's settings as they were."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # products this small lose more to threads than they gain, and workers need the cores
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow
    try:
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
