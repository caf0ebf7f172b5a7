"""Copies of a game in this process, stepped together and reported as flat rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import iterate
from pettingzoo import ParallelEnv

from duplex_sdk.envs.code.loading import blaming_the_game
from duplex_sdk.envs.python import calls
from duplex_sdk.envs.python.masks import agent_mask_method, mask_method, with_mask
from duplex_sdk.envs.translation.translator import Translator, own_info
from duplex_sdk.envs.world import FIRST
from duplex_sdk.errors import GameError


class SeparateCopies:
    """One gymnasium.Env per copy. `ask_masks` says that its masks come from `action_masks()`."""

    def __init__(self, envs: Sequence[gym.Env], translator: Translator, ask_masks: bool) -> None:
        self.envs = envs
        self.translator = translator
        self.masks = [mask_method(env) if ask_masks else None for env in envs]

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        translator = self.translator
        table = self.translator.blank_rows(len(copies))
        with blaming_the_game():
            for row, copy, seed, context in zip(table, copies, seeds, contexts, strict=True):
                observation, info = calls.reset(self.envs[copy], seed=int(seed), **translator.options(context))
                translator.write_observation(row, observation, with_mask(info, self.masks[copy]))
        return table[:, None]

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._copies = copies
        self._actions = actions[:, 0]

    def receive(self) -> np.ndarray:
        translator = self.translator
        table = translator.blank_rows(len(self._copies))
        fields = translator.game_actions(self._actions)
        outcomes = []
        with blaming_the_game():
            for i, copy in enumerate(self._copies):
                action = translator.nest(fields, i)
                observation, reward, terminated, truncated, info = calls.step(self.envs[copy], action)
                if not terminated:
                    info = with_mask(info, self.masks[copy])
                translator.write_step(table[i], observation, action, info, terminated or truncated)
                outcomes.append((reward, terminated, truncated))
            translator.write_outcomes(table, *zip(*outcomes, strict=True))
        return table[:, None]

    def close(self) -> None:
        for env in self.envs:
            env.close()


class _Outcome(NamedTuple):
    """What one step gave one agent."""

    reward: float
    terminated: bool
    truncated: bool


class ParallelCopies:
    """One PettingZoo game per copy."""

    def __init__(self, envs: Sequence[ParallelEnv], translator: Translator, ask_masks: bool) -> None:
        self.envs = envs
        self.translator = translator
        self.masks = [agent_mask_method(env) if ask_masks else None for env in envs]
        self.numbers = {agent: i for i, agent in enumerate(envs[0].possible_agents)}
        self.seen: list[dict] = [{} for _ in envs]  # each living agent's latest observation and info

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        table = self.translator.absent_rows(len(copies), len(self.numbers))
        with blaming_the_game():
            for rows, copy, seed, context in zip(table, copies, seeds, contexts, strict=True):
                self.seen[copy] = {}
                first = calls.reset(self.envs[copy], seed=int(seed), **self.translator.options(context))
                self._spawn(copy, rows, *first)
        return table

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._copies = copies
        self._actions = actions

    def receive(self) -> np.ndarray:
        table = self.translator.absent_rows(len(self._copies), len(self.numbers))
        rows = table.reshape(-1, table.shape[2])  # a view, with a row for each seat
        fields = self.translator.game_actions(np.concatenate(self._actions))
        stepped: list[int] = []
        outcomes: list[_Outcome] = []
        with blaming_the_game():
            for i, copy in enumerate(self._copies):
                seats = {agent: i * len(self.numbers) + self.numbers[agent] for agent in self.seen[copy]}
                moves = {agent: self.translator.nest(fields, seat) for agent, seat in seats.items()}
                stepped += seats.values()
                outcomes += self._step(copy, table[i], moves)
            stepped_rows = rows[stepped]
            self.translator.write_outcomes(stepped_rows, *zip(*outcomes, strict=True))
            rows[stepped] = stepped_rows
        return table

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _step(self, copy: int, rows: np.ndarray, moves: dict) -> list[_Outcome]:
        """Step one copy, and write what its agents see into their rows. Returns an outcome for each move."""
        env = self.envs[copy]
        seen = self.seen[copy]
        observations, rewards, terminations, truncations, infos = calls.step_parallel(env, dict(moves))
        outcomes = []
        for agent, move in moves.items():
            # A game may drop an agent without a last word, which is then a death where it last stood.
            last_observation, last_info = seen[agent]
            observation = observations.get(agent, last_observation)
            info = calls.as_info(infos[agent]) if agent in infos else self._without_traits(last_info)
            truncated = calls.flag("truncated", truncations.get(agent))
            dropped = agent not in env.agents and not truncated
            terminated = calls.flag("terminated", terminations.get(agent)) or dropped
            finished = terminated or truncated
            if finished:
                del seen[agent]
            else:
                seen[agent] = observation, info
            if agent in env.agents:
                info = with_mask(info, self.masks[copy], agent)
            self.translator.write_step(rows[self.numbers[agent]], observation, move, info, finished)
            outcomes.append(_Outcome(calls.one_reward(rewards.get(agent, 0)), terminated, truncated))

        newcomers = {
            agent: observation
            for agent, observation in observations.items()
            if not (agent in moves or terminations.get(agent) or truncations.get(agent))
        }
        self._spawn(copy, rows, newcomers, infos)
        return outcomes

    def _without_traits(self, info: dict) -> dict:
        return info | dict.fromkeys(self.translator.traits.info_keys.values(), 0)

    def _spawn(self, copy: int, rows: np.ndarray, observations: dict, infos: dict) -> None:
        for agent in self.envs[copy].agents:
            if agent not in self.numbers:
                raise GameError(f"The agent {agent!r} is not among the game's possible_agents. Add it there.")
            if agent in observations:
                row = rows[self.numbers[agent]]
                observation = observations[agent]
                info = calls.as_info(infos.get(agent, {}))
                self.seen[copy][agent] = observation, info
                self.translator.write_observation(row, observation, with_mask(info, self.masks[copy], agent))
                row[self.translator.layout.columns["status"]] = FIRST


class VectorCopies:
    """All copies in one vectorised game, which steps the idle ones too."""

    def __init__(self, env: gym.vector.VectorEnv, translator: Translator) -> None:
        self.env = env
        self.translator = translator

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        by_copy = dict(zip(copies.tolist(), seeds.tolist(), strict=True))
        every_seed: Any = [by_copy.get(copy) for copy in range(self.env.num_envs)]
        options: dict[str, Any] = {"reset_mask": np.array([seed is not None for seed in every_seed])}
        for copy, context in zip(by_copy, contexts, strict=True):
            for name, value in self.translator.options(context).get("options", {}).items():
                options.setdefault(name, [None] * self.env.num_envs)[copy] = value
        table = self.translator.blank_rows(self.env.num_envs)
        with blaming_the_game():
            self.translator.write_observation(table, *calls.reset(self.env, seed=every_seed, options=options))
        return table[copies, None]

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._copies = copies
        self._actions = np.zeros((self.env.num_envs, actions.shape[2]))
        self._actions[copies] = actions[:, 0]

    def receive(self) -> np.ndarray:
        with blaming_the_game():
            return self._step()[self._copies, None]

    def close(self) -> None:
        self.env.close()

    def _step(self) -> np.ndarray:
        translator = self.translator
        actions = translator.nest(translator.game_actions(self._actions), slice(None))
        observations, reward, terminated, truncated, info = calls.step_vector(self.env, actions)
        table = translator.stepped_rows(observations, reward, terminated, truncated, info)
        if translator.traits.functions:
            traits = table[:, translator.layout.columns["traits"]]
            each_observation = iterate(self.env.observation_space, observations)
            each_action = iterate(self.env.action_space, actions)
            for i, (observation, action) in enumerate(zip(each_observation, each_action, strict=True)):
                translator.traits.call_functions(traits[i], observation, action, own_info(info, i))
        return table
