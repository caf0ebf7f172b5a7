"""What the built-in games of several agents share: arrays of [match, agent], and one match as a PettingZoo game."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from gymnasium import Space
from pettingzoo import ParallelEnv
from pydantic import BaseModel, ValidationError

from duplex_sdk.errors import ConfigError


class Outcome(NamedTuple):
    """Of one step, by [match, agent]. It means nothing for an agent that was not playing."""

    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, np.ndarray]


class BatchedGame(Protocol):
    """Many matches that never reset by themselves. Each depends on nothing but its own seed and actions.

    Every agent begins with its match, and has one Discrete action.
    """

    agents: list[str]
    teams: list[int]  # each agent's, 0 or 1
    observation_space: Space
    action_space: Space
    playing: np.ndarray  # [match, agent]

    def reset(self, matches: np.ndarray, seeds: np.ndarray) -> None: ...
    def step(self, actions: np.ndarray) -> Outcome: ...

    def observe(self, matches: np.ndarray, agents: np.ndarray) -> Any:
        """A batch of observations, one for each pair of a match and an agent."""


class Rules(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A game's numbers, each of which `env.kwargs` may set."""

    @classmethod
    def read(cls, kwargs: dict[str, Any]) -> Self:
        try:
            return cls(**kwargs)
        except ValidationError as error:
            fault = error.errors()[0]
            name = fault["loc"][0]
            if fault["type"] == "extra_forbidden":
                raise ConfigError(f"env.kwargs.{name} is no rule. Choose from {', '.join(cls.model_fields)}.") from None
            raise ConfigError(f"env.kwargs.{name} is {fault['input']!r}. {fault['msg']}.") from None


class Dice:
    """A SplitMix64 stream for each match. numpy's generators would need a Python call for each match and step."""

    STRIDE = np.uint64(0x9E3779B97F4A7C15)

    def __init__(self, matches: int) -> None:
        self.states = np.zeros(matches, np.uint64)

    def seed(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self.states[matches] = self._mixed(seeds.astype(np.uint64))

    def roll(self, count: int, matches: np.ndarray | slice = slice(None)) -> np.ndarray:
        """[match, count] numbers from 0 up to 1."""
        states = self.states[matches, None] + self.STRIDE * np.arange(1, count + 1, dtype=np.uint64)
        self.states[matches] = states[:, -1]
        return (self._mixed(states) >> np.uint64(11)).view(np.int64) * 2.0**-53  # the 53 bits of a float

    @staticmethod
    def _mixed(bits: np.ndarray) -> np.ndarray:
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
        return bits ^ (bits >> np.uint64(31))


class OneMatch(ParallelEnv):
    """One match of a BatchedGame, as a PettingZoo game. `make` gives the same game with any number of matches."""

    render_mode = None

    def __init__(self, make: Callable[[int], BatchedGame]) -> None:
        self.make = make
        self.game = make(1)
        self.random = np.random.default_rng()
        self.metadata = {"name": type(self.game).__name__, "render_modes": []}
        self.possible_agents = list(self.game.agents)
        self.agents = list[str]()

    def observation_space(self, agent: str) -> Space:
        return self.game.observation_space

    def action_space(self, agent: str) -> Space:
        return self.game.action_space

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        if seed is None:
            seed = int(self.random.integers(2**31))
        self.random = np.random.default_rng(seed)
        self.game.reset(np.array([0]), np.array([seed]))
        self.agents = list(self.possible_agents)
        return self._observe(dict(enumerate(self.agents))), {name: {} for name in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        acting = {i: name for i, name in enumerate(self.possible_agents) if self.game.playing[0, i]}
        chosen = np.zeros(self.game.playing.shape, int)
        for i, name in acting.items():
            if actions.get(name) not in self.game.action_space:
                raise ValueError(f"{name}'s action is {actions.get(name)!r}. Give one of {self.game.action_space}.")
            chosen[0, i] = actions[name]
        outcome = self.game.step(chosen)
        self.agents = [name for i, name in acting.items() if self.game.playing[0, i]]
        rewards = {name: outcome.reward[0, i].item() for i, name in acting.items()}
        terminated = {name: outcome.terminated[0, i].item() for i, name in acting.items()}
        truncated = {name: outcome.truncated[0, i].item() for i, name in acting.items()}
        infos = {name: {key: values[0, i].item() for key, values in outcome.info.items()} for i, name in acting.items()}
        return self._observe(acting), rewards, terminated, truncated, infos

    def _observe(self, names: dict[int, str]) -> dict[str, Any]:
        seen = self.game.observe(np.zeros(len(names), int), np.array(list(names), int))
        if isinstance(seen, dict):
            seen = [dict(zip(seen, parts, strict=True)) for parts in zip(*seen.values(), strict=True)]
        return dict(zip(names.values(), seen, strict=True))
