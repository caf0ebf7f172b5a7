"""What a search is after: the game to play, and how an episode of it is scored."""

import math
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from duplex_sdk.config import Config, EnvConfig, Reference, Trait, load_config, parse_config
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.spaces import Layout

REWARD = "(reward)"  # the trait that carries another reward, after the cast's own


def changed_game(
    config: Config,
    file: str | PathLike[str] | None,
    overrides: Sequence[str],
    env: Reference | Mapping[str, Any] | None,
    opponent: Reference | None,
) -> EnvConfig:
    """The run's `env` section, or that of another config file, with the changes laid over it."""
    for override in overrides:
        if override.partition("=")[0].strip().split(".")[0] != "env":
            raise ConfigError(
                f"--set {override}: a search can change only the game, as in --set env.kwargs.level=2. "
                "Other settings need a new run."
            )
    base = config.env if file is None else load_config(Path(file)).env
    changes = dict(env) if isinstance(env, Mapping) else {} if env is None else {"id": env}
    changes |= {} if opponent is None else {"opponent": opponent}
    game = parse_config({"env": dict(base) | {"unity": dict(base.unity)}}, overrides, {"env": changes}).env
    for name in (entry["name"] for entry in config.context_space.drawn):
        for now, before in ((game.kwargs, config.env.kwargs), (game.unity.parameters, config.env.unity.parameters)):
            if name in now and now[name] != before.get(name):
                raise ConfigError(
                    f"{name} is a context, which each episode sets anew. Use --context {name}={now[name]}."
                )
    return game


class Aim:
    """Scores an episode by the game's return, by another `reward`, or by how near its traits come to `targets`."""

    def __init__(
        self,
        config: Config,
        layout: Layout,
        trait_scales: Mapping[str, float],
        reward: Reference | None,
        targets: Mapping[str, Any],
    ) -> None:
        if reward is not None and targets:
            raise ConfigError("Aim for either a reward or trait values. For both, put the traits into the reward.")
        self.config = config
        self.traits = list(layout.traits)
        self.rewarded = reward is not None
        self.targets = np.array([_target(name, value, self.traits) for name, value in targets.items()])
        self.columns = [self.traits.index(name) for name in targets]
        self.scales = np.array([trait_scales[name] or 1 for name in targets])
        if reward is not None:
            # Naming one trait turns off the default ones, so those are named too.
            observed = set(layout.observation_names)
            traits = config.traits or {
                name: Trait(observation=name.removeprefix("observation.")) for name in self.traits if name in observed
            }
            extra = parse_config({"env": {"id": config.env.id}, "traits": {REWARD: {"function": reward}}}).traits
            # A worker cannot reach a function that exists only in this process.
            env = config.env.model_copy(update={"workers": None}) if callable(reward) else config.env
            self.config = config.model_copy(update={"traits": traits | extra, "env": env})
            self.traits = list(traits)

    @property
    def measure(self) -> str:
        return "reward" if self.rewarded else "nearness" if self.columns else "return"

    def score(self, episode: Episode) -> float:
        if self.columns:
            return -float(np.linalg.norm((episode.traits[self.columns] - self.targets) / self.scales))
        return episode.totals[-1] if self.rewarded else episode.score


def _target(name: str, value: Any, traits: list[str]) -> float:
    if name not in traits:
        close = get_close_matches(name, traits, n=8, cutoff=0)
        raise ConfigError(f"There is no trait {name!r} to aim for. The nearest names are {', '.join(close)}.")
    try:
        if math.isfinite(float(value)):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ConfigError(f"The target for {name} should be a finite number, in the game's own units; got {value!r:.80}.")
