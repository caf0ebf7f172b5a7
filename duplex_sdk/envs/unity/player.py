"""One launch of a build, or one press of Play in the editor, driven through mlagents-envs."""

import atexit
import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from mlagents_envs.base_env import ActionTuple
from mlagents_envs.communicator_objects.observation_pb2 import ObservationProto
from mlagents_envs.communicator_objects.unity_input_pb2 import UnityInputProto
from mlagents_envs.communicator_objects.unity_rl_output_pb2 import UnityRLOutputProto
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityException
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfig, EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from duplex_sdk.config.schema import UnityConfig
from duplex_sdk.envs.unity.builds import RunningBuild
from duplex_sdk.envs.unity.releases import Release
from duplex_sdk.envs.unity.server import LoopbackServer, PlayerLostError
from duplex_sdk.errors import GameError

logger = logging.getLogger(__name__)

SEED_LIMIT = 2**31


class Connection(UnityEnvironment):
    """mlagents-envs on our server. It is given no file to launch, since it mangles paths such as `my.app/Game`."""

    def __init__(self, server: LoopbackServer, **options: Any) -> None:
        self._get_communicator = lambda *_: server
        try:
            super().__init__(**options)
        finally:
            atexit.unregister(self._close)  # the player closes the server, and this would keep every dead one alive
        self.release = Release(server.greeting.rl_initialization_output.package_version)

    def _update_state(self, output: UnityRLOutputProto) -> None:
        if self.release.scrambles:
            for image in self._images(output):
                self.release.unscramble(image)
        super()._update_state(output)

    def _images(self, output: UnityRLOutputProto) -> Iterator[ObservationProto]:
        for key, spec in self._env_specs.items():
            shapes = [sensor.shape for sensor in spec.observation_specs]
            if key in output.agentInfos and any(len(shape) == 3 for shape in shapes):
                for agent in output.agentInfos[key].value:
                    yield from (sensor for sensor in agent.observations if len(sensor.shape) == 3)

    def _generate_step_input(self, vector_action: Mapping[str, ActionTuple]) -> UnityInputProto:
        """The stock way copies numpy's numbers one at a time, and twice, which takes a third of a step."""
        message = super()._generate_step_input({})
        for key, batch in vector_action.items():
            for sticks, choices in zip(batch.continuous.tolist(), batch.discrete.tolist(), strict=True):
                message.rl_input.agent_actions[key].value.add(continuous_actions=sticks, discrete_actions=choices)
        return message


def behaviour_name(key: str) -> str:
    """Each team of a behaviour has its own key, such as `Guard?team=1`."""
    return key.partition("?team=")[0]


class Player:
    """`program` is None for the editor. Making one does not wait for it; any later call may raise PlayerLostError."""

    def __init__(self, program: Path | None, settings: UnityConfig, port: int, graphics: bool, seed: int) -> None:
        self.settings = settings
        self.seed = seed
        self.build: RunningBuild | None = None
        self.server = LoopbackServer(port, settings.timeout, self._check_alive)
        self._parameters = EnvironmentParametersChannel()
        self._statistics = StatsSideChannel()
        if program is None:
            logger.warning("Press Play in the Unity editor. Listening on port %d.", self.server.port)
            return
        with ExitStack() as on_failure:
            on_failure.callback(self.server.close)
            self.build = RunningBuild(program, self.server.port, graphics)
            on_failure.pop_all()

    @cached_property
    def env(self) -> Connection:
        engine = EngineConfigurationChannel()
        engine.set_configuration_parameters(**self.settings.model_dump(include=set(EngineConfig._fields)))
        channels = [engine, self._parameters, self._statistics]
        return Connection(
            self.server, seed=self.seed % SEED_LIMIT, side_channels=channels, num_areas=self.settings.areas
        )

    def keys_of(self, behaviour: str) -> list[str]:
        """The teams that have reported so far. `behaviour` is a name, or one team's key."""
        return sorted(key for key in self.env.behavior_specs if behaviour in (key, behaviour_name(key)))

    def reset(self, parameters: Mapping[str, float]) -> None:
        for name, value in parameters.items():
            self._parameters.set_float_parameter(name, value)
        with self._blaming_the_scene():
            self.env.reset()

    def step(self, actions: Mapping[str, ActionTuple]) -> None:
        """Behaviours that are left out get zeros."""
        for behaviour, batch in actions.items():
            self.env.set_actions(behaviour, batch)
        with self._blaming_the_scene():
            self.env.step()
        self._statistics.get_and_reset_stats()  # they name no agent, so cannot be traits; unread, they pile up

    def stop(self, patient: bool) -> str:
        """Returns the end of a build's log, as the last lines of a message."""
        build = self.build
        self.build = None
        log = build.stop(self.server.close, patient) if build else ""
        self.server.close()
        return f"\nThe player's log ends:\n{log}" if log else ""

    def _check_alive(self) -> None:
        build = self.build  # another thread may stop it meanwhile
        code = build.process.poll() if build else None
        if code is not None:
            raise PlayerLostError(f"exited with code {code}")

    @contextmanager
    def _blaming_the_scene(self) -> Iterator[None]:
        try:
            yield
        except (UnityException, RuntimeError) as error:  # the second is how mlagents-envs refuses NaN and infinity
            raise GameError(next(self._bad_numbers(), f"The Unity scene cannot be read: {error}")) from error

    def _bad_numbers(self) -> Iterator[str]:
        """mlagents-envs does not say whose number it refused."""
        for behaviour, agents in self.server.latest.rl_output.agentInfos.items():
            for agent in agents.value:
                numbers = [("the reward", agent.reward), ("the group reward", agent.group_reward)]
                for sensor in agent.observations:
                    numbers += [(f"{sensor.name}.{i}", value) for i, value in enumerate(sensor.float_data.data)]
                for name, value in numbers:
                    if not math.isfinite(value):
                        yield f"Unity behaviour {behaviour}, agent {agent.id}: {name} is {value}. Make it finite."
