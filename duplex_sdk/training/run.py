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
from duplex_sdk.algorithms.state import part
from duplex_sdk.config import Config, to_data, to_yaml
from duplex_sdk.envs.opening import open_world
from duplex_sdk.errors import ConfigError
from duplex_sdk.files import write_atomically
from duplex_sdk.policy import Policy
from duplex_sdk.roster import Roster
from duplex_sdk.training.finish import finish
from duplex_sdk.training.folder import RunFolder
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
                    write_atomically({folder.config: to_yaml(stored, folder.path).encode()})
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

            finish(config, world, learner, seconds, folder, console, parent)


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
