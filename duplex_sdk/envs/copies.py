"""Copies of a Gymnasium game in this process, stepped together and reported as flat rows."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import iterate

from duplex_sdk.config import Config
from duplex_sdk.envs.references import is_gymnasium_id, make_env
from duplex_sdk.envs.traits import TraitReader
from duplex_sdk.envs.world import RUNNING, TERMINATED, TRUNCATED
from duplex_sdk.errors import ConfigError, DuplexError, GameError
from duplex_sdk.spaces import Layout, action_fields, observation_fields


class Copies(Protocol):
    """Numbered copies that never reset by themselves. Each call gives one row per copy named, in ascending order."""

    def reset(self, copies: np.ndarray, seeds: np.ndarray) -> np.ndarray: ...
    def send(self, copies: np.ndarray, actions: np.ndarray) -> None: ...
    def receive(self) -> np.ndarray: ...
    def close(self) -> None: ...


@contextmanager
def blaming_the_game() -> Iterator[None]:
    """Show what the user's code raised with its own traceback, the same way in a worker and here."""
    try:
        yield
    except DuplexError:
        raise
    except Exception as error:
        raise GameError(f"The environment or a trait function raised an error:\n{traceback.format_exc()}") from error


class Translator:
    """Converts between a game's own values and flat rows. Making one tries the game out."""

    def __init__(self, config: Config) -> None:
        with blaming_the_game(), make_env(config.env) as env:
            self.action_space = env.action_space
            self.time_limit = env.spec.max_episode_steps if env.spec else None
            self.registration = None
            if env.spec and is_gymnasium_id(config.env.id):
                self.registration = replace(gym.spec(env.spec.id), kwargs=env.spec.kwargs)
            layout = Layout(
                observations=observation_fields(env.observation_space),
                actions=action_fields(env.action_space),
                traits=(),
            )
            first = env.reset(seed=0)
            if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)):
                raise ConfigError("The game's reset() should return (observation, info), as Gymnasium defines it.")
            self.traits = TraitReader(config.traits, layout.observation_names)
        masked = bool(layout.branches) and "action_mask" in first[1]
        self.layout = Layout(
            observations=layout.observations, actions=layout.actions, traits=tuple(self.traits.names), masked=masked
        )
        self._bounds = {field: (np.array(field.low), np.array(field.high)) for field in layout.actions}

    def blank_rows(self, count: int) -> np.ndarray:
        table = np.zeros((count, self.layout.row_size))
        table[:, self.layout.columns["mask"]] = 1
        return table

    def write_senses(self, rows: np.ndarray, observation: Any, info: dict[str, Any], finished: bool = False) -> None:
        """Copy one agent's observation and mask into its row, or a vector environment's into many."""
        start = self.layout.columns["observation"].start
        for field in self.layout.observations:
            values, size = np.asarray(field.pick(observation)), field.size
            if values.size != size * rows.size // self.layout.row_size:
                raise GameError(f"{field.name} has shape {values.shape}, but observation_space says {field.shape}.")
            rows[..., start : start + size] = values.reshape(*rows.shape[:-1], size)
            start += size
        if self.layout.masked and not finished:
            rows[..., self.layout.columns["mask"]] = self._flat_mask(info)
        elif not self.layout.masked and "action_mask" in info and self.layout.branches:
            raise GameError("step() gives info['action_mask'], but reset() does not. Return the mask from both.")

    def game_actions(self, actions: np.ndarray) -> dict[tuple[str | int, ...], np.ndarray]:
        """Each field of the flat actions, by path, in the game's own type and bounds."""
        return {
            field.path: actions[:, columns].clip(*self._bounds[field]).astype(field.dtype).reshape(-1, *field.shape)
            for field, columns in self.layout.action_columns.items()
        }

    def nest(self, fields: dict, index: Any, space: gym.Space | None = None, path: tuple = ()) -> Any:
        """Put the rows at `index` of `game_actions` back into the action space's Dicts and Tuples."""
        if path in fields:
            return fields[path][index]
        space = self.action_space if space is None else space
        if isinstance(space, gym.spaces.Dict):
            return {key: self.nest(fields, index, part, (*path, key)) for key, part in space.items()}
        assert isinstance(space, gym.spaces.Tuple)
        return tuple(self.nest(fields, index, part, (*path, i)) for i, part in enumerate(space))

    def write_outcomes(self, table: np.ndarray, reward: Any, terminated: Any, truncated: Any) -> None:
        columns = self.layout.columns
        table[:, columns["reward"]] = np.reshape(reward, (-1, 1))
        status = np.where(terminated, TERMINATED, np.where(truncated, TRUNCATED, RUNNING))
        table[:, columns["status"]] = status.reshape(-1, 1)
        self.traits.read_observations(table[:, columns["traits"]], table[:, columns["observation"]])

    def _flat_mask(self, info: dict[str, Any]) -> np.ndarray:
        mask, size = info.get("action_mask", []), sum(self.layout.branches)
        flat = np.hstack(mask) if isinstance(mask, tuple) else np.asarray(mask)
        if flat.shape[-1:] != (size,):
            raise GameError(
                f"info['action_mask'] should hold {size} numbers on every step, one for each choice of each branch "
                f"and 1 where allowed, but is {mask!r:.80}."
            )
        return flat != 0


class SeparateCopies:
    """One gymnasium.Env per copy."""

    def __init__(self, config: Config, translator: Translator, count: int) -> None:
        self.translator = translator
        with blaming_the_game():
            self.envs = [make_env(config.env) for _ in range(count)]
        if len({id(env.unwrapped) for env in self.envs}) < count:
            raise ConfigError("env.id returned the same environment twice. It should make a new one on each call.")

    def reset(self, copies: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        table = self.translator.blank_rows(len(copies))
        with blaming_the_game():
            for row, copy, seed in zip(table, copies, seeds, strict=True):
                self.translator.write_senses(row, *self.envs[copy].reset(seed=int(seed)))
        return table

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._pending = copies, actions

    def receive(self) -> np.ndarray:
        (copies, actions), translator = self._pending, self.translator
        table, fields, outcomes = translator.blank_rows(len(copies)), translator.game_actions(actions), []
        traits = table[:, translator.layout.columns["traits"]]
        with blaming_the_game():
            for i, copy in enumerate(copies):
                action = translator.nest(fields, i)
                observation, reward, terminated, truncated, info = self.envs[copy].step(action)
                translator.write_senses(table[i], observation, info, terminated or truncated)
                translator.traits.read_info(traits[i], info)
                translator.traits.call_functions(traits[i], observation, action, info)
                outcomes.append((np.asarray(reward).item(), bool(terminated), bool(truncated)))
            translator.write_outcomes(table, *zip(*outcomes, strict=True))
        return table

    def close(self) -> None:
        for env in self.envs:
            env.close()


class VectorCopies:
    """All copies in one vectorised game, which steps the idle ones too."""

    def __init__(self, config: Config, translator: Translator, count: int) -> None:
        self.translator = translator
        self.env = gym.make_vec(str(config.env.id), count, **config.env.kwargs)

    @staticmethod
    def available(translator: Translator) -> bool:
        """Whether the id registers a vector environment whose copies can be reset, and seeded, one by one."""
        entry = translator.registration and translator.registration.vector_entry_point
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        return getattr(creator, "metadata", {}).get("autoreset_mode") == AutoresetMode.DISABLED

    def reset(self, copies: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        by_copy = dict(zip(copies.tolist(), seeds.tolist(), strict=True))
        every_seed: Any = [by_copy.get(copy) for copy in range(self.env.num_envs)]
        chosen = np.array([seed is not None for seed in every_seed])
        table = self.translator.blank_rows(self.env.num_envs)
        with blaming_the_game():
            self.translator.write_senses(table, *self.env.reset(seed=every_seed, options={"reset_mask": chosen}))
        return table[copies]

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._copies, self._actions = copies, np.zeros((self.env.num_envs, actions.shape[1]))
        self._actions[copies] = actions

    def receive(self) -> np.ndarray:
        translator, env = self.translator, self.env
        table = translator.blank_rows(env.num_envs)
        traits = table[:, translator.layout.columns["traits"]]
        actions = translator.nest(translator.game_actions(self._actions), slice(None))
        with blaming_the_game():
            observations, reward, terminated, truncated, info = env.step(actions)
            translator.write_senses(table, observations, info)
            translator.write_outcomes(table, reward, terminated, truncated)
            translator.traits.read_info(traits, info)
            if translator.traits.functions:
                each = zip(
                    iterate(env.observation_space, observations), iterate(env.action_space, actions), strict=True
                )
                for i, (observation, action) in enumerate(each):
                    own_info = {key: values[i] for key, values in info.items()}
                    translator.traits.call_functions(traits[i], observation, action, own_info)
        return table[self._copies]

    def close(self) -> None:
        self.env.close()
