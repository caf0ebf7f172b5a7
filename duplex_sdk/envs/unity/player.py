"""One launch of a build, or one press of Play in the editor, driven through mlagents-envs."""

import atexit
import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlagents_envs.base_env import ActionTuple
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityException
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfig, EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from duplex_sdk.envs.unity.builds import RunningBuild
from duplex_sdk.envs.unity.server import LoopbackServer, PlayerLostError
from duplex_sdk.errors import GameError

logger = logging.getLogger(__name__)


class Connection(UnityEnvironment):
    """mlagents-envs on our server. It is given no file to launch, since it mangles paths such as `my.app/Game`."""

    def __init__(self, server: LoopbackServer, **options: Any) -> None:
        self._get_communicator = lambda *_: server
        try:
            super().__init__(**options)
        finally:
            atexit.unregister(self._close)  # the player closes the server, and this would keep every dead one alive


class Player:
    """`program` is None for the editor. Any call may raise PlayerLostError."""

    env: Connection

    def __init__(self, program: Path | None, port: int, timeout: float, graphics: bool) -> None:
        self.build: RunningBuild | None = None
        self.server = LoopbackServer(port, timeout, self._check_alive)
        self._parameters, self._statistics = EnvironmentParametersChannel(), StatsSideChannel()
        if program is None:
            logger.warning("Press Play in the Unity editor. Listening on port %d.", self.server.port)
            return
        try:
            self.build = RunningBuild(program, self.server.port, graphics)
        except BaseException:
            self.server.close()
            raise

    def connect(self, seed: int, time_scale: float) -> None:
        engine = EngineConfigurationChannel()
        engine.set_configuration(EngineConfig.default_config()._replace(time_scale=time_scale))
        with self._blaming_the_scene():
            self.env = Connection(self.server, seed=seed, side_channels=[engine, self._parameters, self._statistics])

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
        """Returns the end of a build's log."""
        self.server.close()
        build, self.build = self.build, None
        return build.stop(patient) if build else ""

    def _check_alive(self) -> None:
        if (build := self.build) and (code := build.process.poll()) is not None:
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
