"""Starting a learner from another run's, in a game that has changed. Inputs and traits are matched by name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from duplex_sdk.algorithms.base import Parent, whole_state
from duplex_sdk.algorithms.common import flat
from duplex_sdk.algorithms.common.state import State, restore, snapshot
from duplex_sdk.algorithms.common.tuning import SHARED
from duplex_sdk.algorithms.duplex.learner import DuplexLearner
from duplex_sdk.algorithms.duplex.networks import new_policy
from duplex_sdk.algorithms.duplex.settings import DuplexSettings
from duplex_sdk.algorithms.duplex.update import Update
from duplex_sdk.config import Config
from duplex_sdk.spec.spaces import Layout

VECTORS = {  # each of the state's weight vectors, and the network that it is for
    "params.actor.weights": "actor",
    "params.ema_actor": "actor",
    "exploring_actor": "actor",
    "shipped_actor": "actor",
    "params.critic.weights": "critic",
    "params.target_critic": "critic",
}
AS_THEY_WERE = ("game.horizon", "horizon.stretch", "params.log_alpha.weights")


class Axis(NamedTuple):
    """The axis of a weight that follows the game, and a name for each place along it."""

    number: int
    names: list


def start_warm(learner: DuplexLearner, parent: Parent) -> None:
    """The run then begins where pushes have settled, so that each character practises the style that it has."""
    state = snapshot(whole_state(learner))
    _carry_networks(state, learner, parent)
    _carry_statistics(state, learner, parent)
    _carry_controller(state, learner.layout, parent)
    for key in AS_THEY_WERE:
        state[key][...] = parent.state[key]
    state["controller.ramp"][...] = 1
    state["progress_offset"][...] = SHARED.settling
    restore(whole_state(learner), state)
    learner.refresh(0)


def _carry_networks(state: State, learner: DuplexLearner, parent: Parent) -> None:
    old = Update(new_policy(parent.layout, parent.config), DuplexSettings.of(parent.config), learner.backend)
    axes = _named_axes(learner.update, learner.config)
    old_axes = _named_axes(old, parent.config)
    for vector, network in VECTORS.items():
        weights = flat.named(getattr(learner.update, network), torch.from_numpy(state[vector]))
        old_weights = flat.named(getattr(old, network), torch.tensor(parent.state[vector]))
        for name, weight in weights.items():
            label = "list_reader.own.weight" if name.endswith(".own.weight") else f"{network}.{name}"
            if label not in axes:
                weight.copy_(old_weights[name])
                continue
            weight.zero_()  # what is new starts with no effect
            if name in old_weights:
                axis = axes[label]
                before = old_weights[name].numpy().swapaxes(axis.number, -1)
                _carry(weight.numpy().swapaxes(axis.number, -1), axis.names, before, old_axes[label].names)


def _carry_statistics(state: State, learner: DuplexLearner, parent: Parent) -> None:
    layout = learner.layout
    columns = {
        "game.obs": (_obs_names(layout, learner.config), _obs_names(parent.layout, parent.config)),
        "game.cumulants": ([None, *layout.traits], [None, *parent.layout.traits]),
    }
    for key in ("hyper.value_centre", "hyper.value_scale"):
        _carry(state[key], [0, 1, *layout.traits], parent.state[key], [0, 1, *parent.layout.traits])
    for statistic in ("count", "mean", "variance"):
        for moments, (names, old_names) in columns.items():
            _carry(state[f"{moments}.{statistic}"], names, parent.state[f"{moments}.{statistic}"], old_names)
        for key in (f"game.obs.{field.name}.{statistic}" for field in layout.fields("entities")):
            state[key][...] = parent.state[key]


def _carry_controller(state: State, layout: Layout, parent: Parent) -> None:
    def in_these_contexts(key: str) -> np.ndarray:
        saved = parent.state[key]
        return saved if layout.contexts == parent.layout.contexts else saved.mean(0, keepdims=True)

    for key in ("controller.directions", "controller.centres"):
        _carry(state[key], layout.traits, in_these_contexts(key), parent.layout.traits)
    for key in (key for key in state if key.startswith("controller.constraint.")):
        state[key][...] = in_these_contexts(key)


def _carry(now: np.ndarray, names: Sequence, before: np.ndarray, old_names: Sequence) -> None:
    """Copy along the last axis whatever both have."""
    places = {name: i for i, name in enumerate(old_names)}
    kept = [i for i, name in enumerate(names) if name in places]
    now[..., kept] = before[..., [places[names[i]] for i in kept]]


def _obs_names(layout: Layout, config: Config) -> list:
    entries = config.context_space.entries
    contexts = [(entry["name"], choice) for entry in entries for choice in entry.get("choices", [0])]
    return [*layout.observation_names, *contexts]


def _named_axes(update: Update, config: Config) -> dict[str, Axis]:
    """For each weight whose shape follows the game."""
    layout = update.layout
    normaliser = update.policy.normaliser
    obs = _obs_names(layout, config)
    choices = zip(normaliser.choice_columns.tolist(), normaliser.choice_values.tolist(), strict=True)
    plain = [obs[column] for column in normaliser.amounts.tolist()] + [(obs[c], value) for c, value in choices]
    read_features = update.actor.encoder.size // normaliser.history - len(plain)  # of lists and images
    frame = [*plain, *range(read_features)]
    styles = [*range(config.cast.size), *config.dials]
    inputs = [*((age, name) for age in range(normaliser.history) for name in frame), *styles]
    outputs = [(choice, head) for choice in range(1 + sum(layout.branches)) for head in (0, 1, *layout.traits)]
    return {
        "actor.first.weight": Axis(1, inputs),
        "actor.gate.weight": Axis(1, styles),
        "critic.first.weight": Axis(1, [*inputs, *(("stick", i) for i in range(layout.sticks))]),
        "critic.head.weight": Axis(2, outputs),
        "critic.head.bias": Axis(2, outputs),
        "list_reader.own.weight": Axis(1, plain),
    }
