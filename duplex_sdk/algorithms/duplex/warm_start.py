"""Starting a learner from another run's, in a game that has changed. Inputs and traits are matched by name."""

from collections.abc import Sequence

import numpy as np
import torch

from duplex_sdk.algorithms.common import flat
from duplex_sdk.algorithms.common.state import State, overwrite, part
from duplex_sdk.algorithms.duplex.controller import SETTLING
from duplex_sdk.algorithms.duplex.learner import DuplexLearner
from duplex_sdk.algorithms.duplex.update import Update
from duplex_sdk.config import Config
from duplex_sdk.errors import ConfigError
from duplex_sdk.networks.policy import Policy
from duplex_sdk.spec.spaces import Layout

CHANGED = "Cannot start from a run with a change to {}. Undo it, or train without --from."


def misfit(config: Config, old: Config) -> str | None:
    """Why a run with this config cannot start from one with the old, as far as the configs show."""
    if config.latent_size or old.latent_size:
        return (
            "--from is not for ADAP runs. Train without it, or fit an ADAP cast to a changed game with `duplex adapt`."
        )
    for what, current, former in (
        ("cast.size", config.cast.size, old.cast.size),
        ("algorithm.name", config.algorithm.name, old.algorithm.name),
        ("algorithm.width", config.algorithm.width, old.algorithm.width),
        ("observation.history", config.observation.history, old.observation.history),
        ("observation.entities", set(config.observation.entities), set(old.observation.entities)),
    ):
        if current != former:
            return CHANGED.format(what)
    return None


def start_warm(learner: DuplexLearner, old_config: Config, old_layout: Layout, saved: State) -> None:
    """The run then begins where pushes have settled, so that each character practises the style that it has."""
    config, layout, live = learner.config, learner.layout, learner.state()
    for what, current, former in (
        ("the actions", layout.actions, old_layout.actions),
        ("the images and entity lists", layout.fields("image", "entities"), old_layout.fields("image", "entities")),
    ):
        if current != former:
            raise ConfigError(CHANGED.format(what))

    if not {field.name for field in layout.observations} & {field.name for field in old_layout.observations}:
        before_now = (", ".join(field.name for field in each.observations) for each in (old_layout, layout))
        raise ConfigError(
            "Cannot start from a run that saw {}, since the game now gives {}. Inputs are matched by name, so keep "
            "the old ones where they were, or train without --from.".format(*before_now)
        )

    old = Update(Policy(old_layout, old_config), old_config, learner.engine)
    labels, old_labels = _labels(learner.update, config), _labels(old, old_config)
    for name, kind in (("actor", "actor"), ("shipped", "actor"), ("critic", "critic"), ("target", "critic")):
        weights = flat.named(getattr(learner.update, kind), torch.from_numpy(live[f"networks.{name}"]))
        before = flat.named(getattr(old, kind), torch.tensor(saved[f"networks.{name}"]))
        for key, now in weights.items():
            label = f"{kind}.{key}" if f"{kind}.{key}" in labels else key.partition("readers.")[2].partition(".")[2]
            if label not in labels:
                now.copy_(before[key])
                continue
            now.zero_()  # what is new starts with no effect
            if key in before:
                (axis, names), old_names = labels[label], old_labels[label][1]
                _carry(now.numpy().swapaxes(axis, -1), names, before[key].numpy().swapaxes(axis, -1), old_names)

    columns = {
        "senses": (_sense_names(layout, config), _sense_names(old_layout, old_config)),
        "gains": ([None, *layout.traits], [None, *old_layout.traits]),
    }
    for moments, (names, old_names) in columns.items():
        overwrite({k: v for k, v in part(live, moments).items() if "." in k}, part(saved, moments))  # the lists'
        for key in (f"{moments}.{statistic}" for statistic in ("count", "mean", "variance")):
            _carry(live[key], names, np.broadcast_to(saved[key], len(old_names)), old_names)
    for key in ("coach.headings", "coach.centres", *(key for key in live if key.startswith("coach.balance"))):
        steering = saved[key] if layout.contexts == old_layout.contexts else saved[key].mean(0, keepdims=True)
        if steering.ndim == 3:
            _carry(live[key], layout.traits, steering, old_layout.traits)
        else:
            live[key][...] = steering
    overwrite({key: live[key] for key in ("horizon", "level.recent", "networks.log_temperature")}, saved)
    live["coach.ramp"][...], live["coach.progress"][...], live["head_start"][...] = 1, SETTLING, SETTLING
    learner.restore(live)
    learner.take_stock(0)


def _carry(now: np.ndarray, names: Sequence, before: np.ndarray, old_names: Sequence) -> None:
    """Copy along the last axis whatever both have."""
    places = {name: i for i, name in enumerate(old_names)}
    kept = [i for i, name in enumerate(names) if name in places]
    now[..., kept] = before[..., [places[names[i]] for i in kept]]


def _sense_names(layout: Layout, config: Config) -> list:
    contexts = [
        (entry["name"], choice) for entry in config.context_space.entries for choice in entry.get("choices", [0])
    ]
    return [*layout.observation_names, *contexts]


def _labels(update: Update, config: Config) -> dict[str, tuple[int, list]]:
    """For each weight whose shape follows the game: that axis, and a name for each place along it."""
    layout, encoder = update.layout, update.policy.encoder
    senses = _sense_names(layout, config)
    plain: list = [senses[column] for column in encoder.amounts.tolist()]
    plain += zip([senses[c] for c in encoder.choice_columns.tolist()], encoder.choice_values.tolist(), strict=True)
    frame = [*plain, *range(update.actor.perception.size // encoder.history - len(plain))]
    styles = [*range(config.cast.size), *config.dials]
    inputs = [*((age, name) for age in range(encoder.history) for name in frame), *styles]
    outputs = [(choice, head) for choice in range(1 + sum(layout.branches)) for head in (0, 1, *layout.traits)]
    return {
        "actor.first.weight": (1, inputs),
        "actor.gate.weight": (1, styles),
        "critic.first.weight": (1, [*inputs, *(("stick", i) for i in range(layout.sticks))]),
        "critic.head.weight": (2, outputs),
        "critic.head.bias": (2, outputs),
        "own.weight": (1, plain),  # of any list's reader
    }
