"""What may change when a run resumes, and what to tell whoever asks for more than that."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from duplex_sdk.config import Config, to_data
from duplex_sdk.config.paths import with_paths
from duplex_sdk.config.schema import Budget
from duplex_sdk.errors import ConfigError
from duplex_sdk.storage.folder import RunFolder, fingerprint
from duplex_sdk.training.timekeeper import Spent
from duplex_sdk.training.warm import misfit

FREE = ("also_evaluate", "budget", "device", "compile", "precision")
TUNED = ("width", "learning_rate", "steps_per_update", "return_steps", "warmup_steps")
FREE_KEYS = {"cast": ("calibrate",), "env": ("workers", "cluster", "timeout"), "algorithm": ("replay_size",)}


def continuing(new: Config, old: Config) -> Config:
    """What `new` leaves to the defaults of its day, or to the run itself, stays as the run has it."""
    own = new.algorithm
    left_out = [key for key in TUNED if key in type(own).model_fields and key not in own.model_fields_set]
    kept = old.algorithm.model_dump(include=set(left_out)) if own.name == old.algorithm.name else {}
    budget = old.budget if new.budget.is_open else new.budget
    return new.model_copy(update={"algorithm": own.model_copy(update=kept), "budget": budget})


def require_same_run(new: Config, old: Config, folder: RunFolder) -> None:
    """Nothing that shapes what is learned may change. The game's files may have moved."""
    same_files = fingerprint(new) in (fingerprint(old), folder.trained_game())
    changed = list(_differences(_binding(old, same_files), _binding(new, same_files)))
    if not changed:
        return
    remedy = "For the change, train into another --out"
    if not misfit(new, old) and folder.checkpoints.files():
        remedy += f'; if the game keeps its actions, --from "{folder.path}" carries the characters over'
    raise ConfigError(
        f"Cannot resume with changes to {' and '.join(changed[:5])}. {remedy}. "
        f"To carry on without it, run: {folder.resume_command}"
    )


def spent_on(folder: RunFolder) -> Spent:
    steps, seconds = folder.checkpoints.progress()
    if not folder.cast.exists():
        return Spent(steps, seconds)
    outcome = folder.load_cast()[1]
    return Spent(steps, seconds, outcome.seconds, outcome.budget_seconds)


def extended(new: Budget, old: Budget, steps: int, seconds: float) -> Budget:
    """Whoever raises one limit of a run that the other has ended wants it to go on, so that other is dropped."""
    by_steps = new.model_copy(update={"minutes": None})
    by_minutes = new.model_copy(update={"steps": None})
    if new == old or old.spent(steps, seconds) < 1 or new.spent(steps, seconds) < 1:
        return new
    if new.steps == old.steps and new.minutes and by_minutes.spent(steps, seconds) < 1:
        return by_minutes
    if new.minutes == old.minutes and new.steps and by_steps.spent(steps, seconds) < 1:
        return by_steps
    return new


def finished_notice(budget: Budget, steps: int, seconds: float, folder: RunFolder) -> str:
    reached = []
    raised = ""
    if budget.steps and steps >= budget.steps:
        reached.append(f"budget.steps ({budget.steps:,})")
        raised += f" --set budget.steps={2 * steps}"
    if budget.minutes and seconds >= 60 * budget.minutes:
        reached.append(f"budget.minutes ({budget.minutes:g})")
        raised += f" --set budget.minutes={math.ceil(2 * seconds / 60)}"
    return (
        f"{folder.path} is already finished: its {steps:,} steps in {seconds / 60:.1f} minutes reached "
        f"{' and '.join(reached)}. To train it further, run: {folder.resume_command}{raised}"
    )


def _binding(config: Config, same_files: bool) -> dict[str, Any]:
    data = {key: value for key, value in to_data(config).items() if key not in FREE}
    for section, keys in FREE_KEYS.items():
        data[section] = {key: value for key, value in data[section].items() if key not in keys}
    if config.env.player:  # the editor or any build will do, as long as the spaces are the same
        data["env"] |= {
            "id": None,
            "unity": {key: data["env"]["unity"].get(key) for key in ("behaviour", "parameters")},
        }
    return with_paths(data, lambda path: Path(path).name) if same_files else data


def _differences(before: dict[str, Any], now: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key in before | now:
        if isinstance(before.get(key), dict) and isinstance(now.get(key), dict):
            yield from _differences(before[key], now[key], f"{prefix}{key}.")
        elif before.get(key, ...) != now.get(key, ...):
            yield f"{prefix}{key}"
