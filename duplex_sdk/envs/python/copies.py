"""Copies of a game in this process, stepped together and reported as flat rows."""

from collections.abc import Sequence
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

from duplex_sdk.envs.code.loading import blaming_the_game
from duplex_sdk.envs.python import calls as results
from duplex_sdk.envs.python.masks import agent_mask_method, mask_method, with_mask
from duplex_sdk.envs.translator import Translator
from duplex_sdk.envs.world import FIRST
from duplex_sdk.errors import GameError


class Copies(Protocol):
    """Numbered copies that never reset by themselves, named in ascending order.

    Actions and rows are [copy, agent, ...], for every agent that the game can have. One that is not there is ABSENT.
    """

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray: ...
    def send(self, copies: np.ndarray, actions: np.ndarray) -> None: ...
    def receive(self) -> np.ndarray: ...
    def close(self) -> None: ...


class SeparateCopies:
    """One gymnasium.Env per copy. `ask_masks` says that its masks come from `action_masks()`."""

    def __init__(self, envs: Sequence[gym.Env], translator: Translator, ask_masks: bool) -> None:
        self.envs, self.translator = envs, translator
        self.masks = [mask_method(env) if ask_masks else None for env in envs]

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        translator, table = self.translator, self.translator.blank_rows(len(copies))
        with blaming_the_game():
            for row, copy, seed, context in zip(table, copies, seeds, contexts, strict=True):
                observation, info = results.reset(self.envs[copy], seed=int(seed), **translator.options(context))
                translator.write_senses(row, observation, with_mask(info, self.masks[copy]))
        return table[:, None]

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._pending = copies, actions[:, 0]

    def receive(self) -> np.ndarray:
        (copies, actions), translator = self._pending, self.translator
        table, fields, outcomes = translator.blank_rows(len(copies)), translator.game_actions(actions), []
        with blaming_the_game():
            for i, copy in enumerate(copies):
                action = translator.nest(fields, i)
                observation, reward, terminated, truncated, info = results.step(self.envs[copy], action)
                info = info if terminated else with_mask(info, self.masks[copy])
                translator.write_step(table[i], observation, action, info, terminated or truncated)
                outcomes.append((reward, terminated, truncated))
            translator.write_outcomes(table, *zip(*outcomes, strict=True))
        return table[:, None]

    def close(self) -> None:
        for env in self.envs:
            env.close()


class ParallelCopies:
    """One PettingZoo game per copy."""

    def __init__(self, envs: Sequence[ParallelEnv], translator: Translator, ask_masks: bool) -> None:
        self.envs, self.translator = envs, translator
        self.masks = [agent_mask_method(env) if ask_masks else None for env in envs]
        self.numbers = {agent: i for i, agent in enumerate(envs[0].possible_agents)}
        self.seen: list[dict] = [{} for _ in envs]  # each living agent's latest observation and info

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        table = self.translator.absent_rows(len(copies), len(self.numbers))
        with blaming_the_game():
            for rows, copy, seed, context in zip(table, copies, seeds, contexts, strict=True):
                self.seen[copy] = {}
                first = results.reset(self.envs[copy], seed=int(seed), **self.translator.options(context))
                self._spawn(copy, rows, *first)
        return table

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._pending = copies, actions

    def receive(self) -> np.ndarray:
        (copies, actions), translator = self._pending, self.translator
        table = translator.absent_rows(len(copies), len(self.numbers))
        fields = translator.game_actions(np.concatenate(actions))
        stepped, outcomes = list[int](), []
        with blaming_the_game():
            for i, copy in enumerate(copies):
                env, seen = self.envs[copy], self.seen[copy]
                places = {agent: i * len(self.numbers) + self.numbers[agent] for agent in seen}
                moves = {agent: translator.nest(fields, place) for agent, place in places.items()}
                observations, rewards, deaths, cuts, infos = results.step_parallel(env, dict(moves))
                for agent, move in moves.items():
                    # A game may drop an agent without a last word, which is then a death where it last stood.
                    observation, info = seen[agent]
                    info = (
                        results.as_info(infos[agent])
                        if agent in infos
                        else info | dict.fromkeys(translator.traits.info_keys.values(), 0)
                    )
                    seen[agent] = observations.get(agent, observation), info
                    cut = results.flag("truncated", cuts.get(agent))
                    dead = results.flag("terminated", deaths.get(agent)) or (agent not in env.agents and not cut)
                    observation, info = seen.pop(agent) if dead or cut else seen[agent]
                    if self.masks[copy] and agent in env.agents:
                        info = with_mask(info, self.masks[copy], agent)
                    translator.write_step(table[i, self.numbers[agent]], observation, move, info, dead or cut)
                    outcomes.append((results.one_reward(rewards.get(agent, 0)), dead, cut))
                stepped += places.values()
                newcomers = {a: o for a, o in observations.items() if not (a in moves or deaths.get(a) or cuts.get(a))}
                self._spawn(copy, table[i], newcomers, infos)
            rows = table.reshape(-1, table.shape[2])
            translator.write_outcomes(outcome_rows := rows[stepped], *zip(*outcomes, strict=True))
            rows[stepped] = outcome_rows
        return table

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _spawn(self, copy: int, rows: np.ndarray, observations: dict, infos: dict) -> None:
        for agent in self.envs[copy].agents:
            if agent not in self.numbers:
                raise GameError(f"The agent {agent!r} is not among the game's possible_agents. Add it there.")
            if agent in observations:
                row = rows[self.numbers[agent]]
                self.seen[copy][agent] = observations[agent], results.as_info(infos.get(agent, {}))
                observation, info = self.seen[copy][agent]
                self.translator.write_senses(row, observation, with_mask(info, self.masks[copy], agent))
                row[self.translator.layout.columns["status"]] = FIRST


class VectorCopies:
    """All copies in one vectorised game, which steps the idle ones too."""

    def __init__(self, env: gym.vector.VectorEnv, translator: Translator) -> None:
        self.env, self.translator = env, translator

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        by_copy = dict(zip(copies.tolist(), seeds.tolist(), strict=True))
        every_seed: Any = [by_copy.get(copy) for copy in range(self.env.num_envs)]
        options: dict[str, Any] = {"reset_mask": np.array([seed is not None for seed in every_seed])}
        for copy, context in zip(by_copy, contexts, strict=True):
            for name, value in self.translator.options(context).get("options", {}).items():
                options.setdefault(name, [None] * self.env.num_envs)[copy] = value
        table = self.translator.blank_rows(self.env.num_envs)
        with blaming_the_game():
            self.translator.write_senses(table, *results.reset(self.env, seed=every_seed, options=options))
        return table[copies, None]

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._copies, self._actions = copies, np.zeros((self.env.num_envs, actions.shape[2]))
        self._actions[copies] = actions[:, 0]

    def receive(self) -> np.ndarray:
        with blaming_the_game():
            return self.translator.step_vector(self.env, self._actions)[self._copies, None]

    def close(self) -> None:
        self.env.close()
