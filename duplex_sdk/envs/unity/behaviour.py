"""A behaviour's sensors and actuators as a layout, and its agents' steps as rows."""

from collections.abc import Sequence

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
from duplex_sdk.envs.code.loading import blaming_the_game
from duplex_sdk.envs.translation.translator import Translator, own_info
from duplex_sdk.envs.unity.releases import Release
from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.inputs import MASK
from duplex_sdk.spec.sensors import CONTROL_SENSORS, START_SENSOR, TRAIT_PREFIX
from duplex_sdk.spec.spaces import Sensor


class Behaviour:
    """The agents that share a Behavior Name, in any team. Their sensors are matched by position, as Unity does."""

    def __init__(self, config: Config, name: str, spec: BehaviorSpec, release: Release) -> None:
        self.name = name
        self.spec = spec
        # Each sensor's position: those that the policy sees, and those that report a trait.
        self.seen: dict[str, int] = {}
        self.reported: dict[str, int] = {}
        for i, sensor in enumerate(spec.observation_specs):
            if sensor.name.startswith(TRAIT_PREFIX):
                self.reported[sensor.name.removeprefix(TRAIT_PREFIX)] = i
            elif sensor.name not in (*CONTROL_SENSORS.values(), START_SENSOR):
                self.seen[_unused(sensor.name or "sensor", {MASK, *self.seen})] = i
        self._require_reported(config)
        self.translator = self._translator(self._completed(config, release))
        self.layout = self.translator.layout.model_copy(update={"sensors": self._lasting_sensors()})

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
        translator = self.translator
        table = self.translator.blank_rows(sum(map(len, batches)))
        if not batches:
            return table
        sensors = [np.concatenate(parts) for parts in zip(*(steps.obs for steps in batches), strict=True)]
        observation = {key: sensors[i] for key, i in self.seen.items()}
        info = {trait: sensors[i][:, 0] for trait, i in self.reported.items()}
        terminated, interrupted = _endings(batches)
        self._write_masks(table, batches)
        translator.write_observation(table, observation, info, finished=True)  # the masks are in place already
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

    def _completed(self, config: Config, release: Release) -> Config:
        """The config, with the scene's own traits and order of channels wherever it names none."""
        traits = config.traits or {trait: Trait(info=trait) for trait in self.reported}
        channels = config.observation.channels or release.channels
        observation = config.observation.model_copy(update={"channels": channels})
        return config.model_copy(update={"traits": traits, "observation": observation})

    def _translator(self, config: Config) -> Translator:
        sensors = {key: self.spec.observation_specs[i] for key, i in self.seen.items()}
        observations = spaces.Dict([(key, _sensor_space(sensor.shape)) for key, sensor in sensors.items()])
        lists = [key for key, sensor in sensors.items() if DimensionProperty.VARIABLE_SIZE in sensor.dimension_property]
        return Translator(config, observations, _action_space(self.spec.action_spec), masked=True, entities=lists)

    def _lasting_sensors(self) -> tuple[Sensor, ...]:
        """All but the start mark, which an export brings into the scene."""
        keys = {i: key for key, i in self.seen.items()}
        return tuple(
            Sensor(name=keys.get(i, sensor.name), shape=sensor.shape)
            for i, sensor in enumerate(self.spec.observation_specs)
            if sensor.name != START_SENSOR
        )

    def _write_masks(self, table: np.ndarray, batches: Sequence[DecisionSteps | TerminalSteps]) -> None:
        first = 0
        for steps in batches:
            if isinstance(steps, DecisionSteps) and steps.action_mask is not None:
                forbidden = np.concatenate(steps.action_mask, 1)
                table[first : first + len(steps), self.layout.columns["mask"]] = ~forbidden
            first += len(steps)

    def _require_reported(self, config: Config) -> None:
        for section, entries in (("traits", config.traits), ("contexts", config.contexts)):
            for name, entry in entries.items():
                if entry.info is not None and entry.info not in self.reported:
                    raise ConfigError(
                        f"{section}.{name}: {self.name} reports {', '.join(self.reported) or 'no traits'}. "
                        f"Add {entry.info} to the Traits component on its prefab."
                    )


def _endings(batches: Sequence[DecisionSteps | TerminalSteps]) -> tuple[np.ndarray, np.ndarray]:
    """For each agent of the batches, whether the game ended its episode, and whether a time limit did."""
    finished = np.concatenate([np.full(len(steps), isinstance(steps, TerminalSteps)) for steps in batches])
    interrupted = np.concatenate(
        [steps.interrupted if isinstance(steps, TerminalSteps) else np.zeros(len(steps), bool) for steps in batches]
    )
    return finished & ~interrupted, interrupted


def _unused(name: str, taken: set[str]) -> str:
    """A release build lets sensors share a name. The second `eye` becomes `eye_2`."""
    key = name
    number = 1
    while key in taken:
        number += 1
        key = f"{name}_{number}"
    return key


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
