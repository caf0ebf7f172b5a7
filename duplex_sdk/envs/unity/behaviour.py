"""A behaviour's sensors and actuators as a layout, and its agents' steps as rows."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from gymnasium import spaces
from mlagents_envs.base_env import (
    ActionSpec,
    ActionTuple,
    BehaviorSpec,
    DecisionSteps,
    DimensionProperty,
    TerminalSteps,
)

from duplex_sdk.config import Config, Trait
from duplex_sdk.config.unity import START_SENSOR
from duplex_sdk.envs.code.loading import blaming_the_game
from duplex_sdk.envs.translator import Translator, own_info
from duplex_sdk.envs.unity.releases import Release
from duplex_sdk.errors import ConfigError, GameError
from duplex_sdk.spec.inputs import MASK
from duplex_sdk.spec.spaces import CONTROL_SENSORS, TRAIT_PREFIX, Sensor


class Behaviour:
    """The agents that share a Behavior Name, in any team. Their sensors are matched by position, as Unity does."""

    def __init__(self, config: Config, name: str, spec: BehaviorSpec, release: Release) -> None:
        self.name, self.spec = name, spec
        self.seen: dict[str, int] = {}
        self.reported: dict[str, int] = {}
        for i, sensor in enumerate(spec.observation_specs):
            if sensor.name.startswith(TRAIT_PREFIX):
                self.reported[sensor.name.removeprefix(TRAIT_PREFIX)] = i
            elif sensor.name not in (*CONTROL_SENSORS.values(), START_SENSOR):
                self.seen[_unused(sensor.name or "sensor", {MASK, *self.seen})] = i
        self._require_reported(config)
        if not config.traits:
            config = config.model_copy(update={"traits": {trait: Trait(info=trait) for trait in self.reported}})
        if config.observation.channels is None:
            laid_out = config.observation.model_copy(update={"channels": release.channels})
            config = config.model_copy(update={"observation": laid_out})

        sensors = {key: spec.observation_specs[i] for key, i in self.seen.items()}
        observations = spaces.Dict([(key, _sensor_space(sensor.shape)) for key, sensor in sensors.items()])
        lists = [key for key, sensor in sensors.items() if DimensionProperty.VARIABLE_SIZE in sensor.dimension_property]
        self.translator = Translator(config, observations, _action_space(spec.action_spec), True, lists)
        keys = {i: key for key, i in self.seen.items()}
        every = [Sensor(name=keys.get(i, s.name), shape=s.shape) for i, s in enumerate(spec.observation_specs)]
        # An export brings the start mark into a scene, which is still the scene that the run was trained on.
        lasting = tuple(sensor for sensor in every if sensor.name != START_SENSOR)
        self.layout = self.translator.layout.model_copy(update={"sensors": lasting})

    def require_alike(self, key: str, spec: BehaviorSpec) -> None:
        """Names may differ, since teams often mirror each other's sensors under their own colours."""
        if _outline(spec) != _outline(self.spec):
            raise ConfigError(
                f"{key} has {_outline(spec)}, but other {self.name} agents have {_outline(self.spec)}. "
                f"Make them alike, or train one team, as in env.unity.behaviour: {key}"
            )

    def rows(
        self, batches: Sequence[DecisionSteps | TerminalSteps], led_here: Sequence[np.ndarray | None]
    ) -> np.ndarray:
        """One table for batches that are not empty. `led_here` has each row's earlier action, for trait functions."""
        translator, table = self.translator, self.translator.blank_rows(sum(map(len, batches)))
        if not batches:
            return table
        sensors = [np.concatenate(parts) for parts in zip(*(steps.obs for steps in batches), strict=True)]
        observation = {key: sensors[i] for key, i in self.seen.items()}
        info = {trait: sensors[i][:, 0] for trait, i in self.reported.items()}
        terminated, interrupted = np.zeros((2, len(table)), bool)
        allowed, end = table[:, self.layout.columns["mask"]], 0
        for steps in batches:
            own = slice(end, end := end + len(steps))
            if isinstance(steps, TerminalSteps):
                terminated[own], interrupted[own] = ~steps.interrupted, steps.interrupted
            elif steps.action_mask is not None:
                allowed[own] = ~np.concatenate(steps.action_mask, 1)  # Unity marks what is forbidden

        self._require_pixels(observation)
        translator.write_senses(table, observation, info, finished=True)  # the masks are in place already
        rewards = np.concatenate([steps.reward + steps.group_reward for steps in batches])
        translator.write_outcomes(table, rewards, terminated, interrupted)
        traits = table[:, self.layout.columns["traits"]]
        translator.traits.read_info(traits, info)
        for i, flat in enumerate(led_here):
            if flat is not None:
                action = translator.nest(translator.game_actions(flat[None]), 0)
                seen = {key: values[i] for key, values in observation.items()}
                with blaming_the_game():
                    translator.traits.call_functions(traits[i], seen, action, own_info(info, i))
        return table

    def action_tuple(self, actions: np.ndarray) -> ActionTuple:
        return ActionTuple(actions[:, : self.layout.sticks], actions[:, self.layout.sticks :])

    def _require_reported(self, config: Config) -> None:
        for section, entries in (("traits", config.traits), ("contexts", config.contexts)):
            for name, entry in entries.items():
                if entry.info is not None and entry.info not in self.reported:
                    raise ConfigError(
                        f"{section}.{name}: {self.name} reports {', '.join(self.reported) or 'no traits'}. "
                        f"Add {entry.info} to the Traits component on its prefab."
                    )

    def _require_pixels(self, observation: dict[str, np.ndarray]) -> None:
        """An uncompressed grid can hold any numbers, which would not survive being remembered as pixels."""
        for field in self.layout.fields("image"):
            image = observation[str(field.path[0])]
            if not 0 <= image.min() <= image.max() <= 1:
                raise GameError(
                    f"The sensor {field.path[0]} holds values from {image.min():g} to {image.max():g}. "
                    "Scale a camera's or a grid's values to lie from 0 to 1."
                )


def _unused(name: str, taken: set[str]) -> str:
    """A release build lets sensors share a name. The second `eye` becomes `eye_2`."""
    return next(key for n in count(1) if (key := f"{name}_{n}" if n > 1 else name) not in taken)


def _sensor_space(shape: tuple[int, ...]) -> spaces.Box:
    return spaces.Box(0, 1, shape) if len(shape) == 3 else spaces.Box(-np.inf, np.inf, shape)


def _action_space(spec: ActionSpec) -> spaces.Dict:
    families: dict[str, spaces.Space] = {}
    if spec.continuous_size:
        families["continuous"] = spaces.Box(-1, 1, (spec.continuous_size,))
    if spec.discrete_branches:
        families["discrete"] = spaces.MultiDiscrete(spec.discrete_branches)
    return spaces.Dict(families)


def _outline(spec: BehaviorSpec) -> str:
    sticks, branches = spec.action_spec
    shapes = [list(sensor.shape) for sensor in spec.observation_specs]
    return f"sensors {shapes}, {sticks} continuous actions and branches {list(branches)}"
