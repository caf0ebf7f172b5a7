"""Between a game's own values and flat rows."""

from collections.abc import Collection, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import iterate

from duplex_sdk.config import Config
from duplex_sdk.envs.translation.fields import action_fields, observation_fields
from duplex_sdk.envs.translation.traits import TraitReader
from duplex_sdk.envs.world import ABSENT, RUNNING, TERMINATED, TRUNCATED
from duplex_sdk.errors import ConfigError, GameError
from duplex_sdk.spec.inputs import MASK, InputError, observed_mask
from duplex_sdk.spec.spaces import Layout


class Translator:
    """`masked` says that the game gives a mask. `entities` are lists besides those that the config names."""

    def __init__(
        self, config: Config, observations: gym.Space, actions: gym.Space, masked: bool, entities: Collection[str] = ()
    ) -> None:
        self.action_space = actions
        self.contexts = config.context_space
        seen = config.observation
        fields: dict[str, Any] = {
            "observations": observation_fields(observations, [*seen.entities, *entities], seen.history, seen.channels),
            "actions": action_fields(actions),
        }
        bare = Layout(**fields, traits=())
        self.reads_masks = seen.masks and bool(bare.branches)
        self.ignores_mask = masked and bool(bare.branches) and not seen.masks
        self.traits = TraitReader(config.traits, bare)
        anchors = self.contexts.grid(self.contexts.entries)
        self.layout = Layout(
            **fields,
            traits=tuple(self.traits.names),
            masked=self.reads_masks and masked,
            contexts=tuple(tuple(self.contexts.encode(point)) for point in anchors),
        )
        self._actions = [
            (field, columns, np.array(field.low), np.array(field.high))
            for field, columns in self.layout.action_columns.items()
        ]

    def blank_rows(self, *counts: int) -> np.ndarray:
        table = np.zeros((*counts, self.layout.row_size))
        table[..., self.layout.columns["mask"]] = 1
        return table

    def absent_rows(self, *counts: int) -> np.ndarray:
        table = self.blank_rows(*counts)
        table[..., self.layout.columns["status"]] = ABSENT
        return table

    def options(self, context: np.ndarray) -> dict[str, Any]:
        """The keyword arguments that hand a drawn context to `reset`."""
        return {"options": self.contexts.decode(context, self.contexts.drawn)} if self.contexts.drawn else {}

    def write_observation(
        self, rows: np.ndarray, observation: Any, info: dict[str, Any], finished: bool = False
    ) -> None:
        """Copy one agent's observation, context and mask into its row, or a VectorEnv's into many."""
        layout = self.layout
        batch = rows.shape[:-1]
        try:
            for declared, columns in layout.inputs.items():
                rows[..., columns] = declared.read(observation, batch).reshape(*batch, columns.stop - columns.start)
            if self.reads_masks:
                self._write_mask(rows, given_mask(observation, info), finished)
        except InputError as error:
            raise GameError(f"The game's {error}") from None
        if self.contexts.reported:
            infos = [info] if rows.ndim == 1 else [own_info(info, i) for i in range(len(rows))]
            np.atleast_2d(rows)[:, layout.columns["context"]] = [self._reported_context(each) for each in infos]

    def each_observation(self, env: VectorEnv, observations: Any) -> list[Any]:
        """A VectorEnv's observations, copy by copy."""
        try:
            for declared in self.layout.inputs:
                declared.read(observations, (env.num_envs,))
        except InputError as error:
            raise GameError(f"The game's {error}") from None
        return list(iterate(env.observation_space, observations))

    def write_step(self, row: np.ndarray, observation: Any, action: Any, info: dict[str, Any], finished: bool) -> None:
        """What one agent's step led to, but for what `write_outcomes` does for many at once."""
        self.write_observation(row, observation, info, finished)
        if self.traits.info_keys or self.traits.functions:
            traits = row[self.layout.columns["traits"]]
            self.traits.read_info(traits, info)
            self.traits.call_functions(traits, observation, action, info)

    def write_outcomes(self, table: np.ndarray, reward: Any, terminated: Any, truncated: Any) -> None:
        columns = self.layout.columns
        table[:, columns["reward"].start] = reward
        table[:, columns["status"].start] = np.where(terminated, TERMINATED, np.where(truncated, TRUNCATED, RUNNING))
        self.traits.read_observations(table, self.layout)

    def stepped_rows(self, observations: Any, reward: Any, terminated: Any, truncated: Any, info: dict) -> np.ndarray:
        """What a batch of steps led to, but for the traits that are functions."""
        table = self.blank_rows(len(reward))
        self.write_observation(table, observations, info)
        self.write_outcomes(table, reward, terminated, truncated)
        self.traits.read_info(table[:, self.layout.columns["traits"]], info)
        return table

    def game_actions(self, actions: np.ndarray) -> dict[tuple[str | int, ...], np.ndarray]:
        """Each field of the flat actions, by path, in the game's own type and bounds."""
        return {
            field.path: actions[:, columns].clip(low, high).astype(field.dtype).reshape(-1, *field.shape)
            for field, columns, low, high in self._actions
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

    def _reported_context(self, info: dict[str, Any]) -> np.ndarray:
        for entry in self.contexts.reported:
            if entry["info"] not in info:
                raise ConfigError(
                    f"contexts.{entry['name']}: the game's info has no {entry['info']!r}. "
                    "Report it from reset() and from every step()."
                )
        setting = {entry["name"]: info[entry["info"]] for entry in self.contexts.reported}
        return self.contexts.encode(setting, self.contexts.reported)

    def _write_mask(self, rows: np.ndarray, mask: Any, finished: bool) -> None:
        if not self.layout.masked:
            if mask is not None:
                raise GameError("step() gives an action_mask, but reset() does not. Return the mask from both.")
        elif mask is not None or not finished:  # after a time limit it still says what could have followed
            rows[..., self.layout.columns["mask"]] = self.layout.mask.read({MASK: mask}, rows.shape[:-1])


def given_mask(observation: Any, info: Mapping[str, Any]) -> Any:
    """The mask in the observation or else in the info, or None."""
    mask = observed_mask(observation)
    return info.get(MASK) if mask is None else mask


def own_info(info: Mapping[str, Any], copy: int) -> dict[str, Any]:
    """One copy's part of a VectorEnv's info, in which `_KEY` tells which copies have KEY."""
    own: dict[str, Any] = {}
    for key, value in info.items():
        owners = info.get(f"_{key}")
        if str(key).startswith("_") or (owners is not None and not owners[copy]):
            continue
        if isinstance(value, Mapping):
            own[key] = own_info(value, copy)
        elif isinstance(value, list | tuple) or np.ndim(value) > 0:
            own[key] = value[copy]
        else:
            own[key] = value
    return own
