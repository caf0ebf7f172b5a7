"""A Unity player as a Scene: it runs while the trainer learns, and is started again if it dies."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from duplex_sdk.config import Config
from duplex_sdk.envs.restarts import RestartLimit
from duplex_sdk.envs.scenes import SceneStep
from duplex_sdk.envs.unity.behaviour import Behaviour
from duplex_sdk.envs.unity.player import Player
from duplex_sdk.envs.unity.server import PlayerLostError
from duplex_sdk.spec.contexts import Setting

DECIDING, FINISHED = range(2)  # as get_steps returns them
SEED_PARAMETER = "duplex_seed"
SEED_RANGE = 2**24  # parameters are float32, which holds whole numbers this far


def parameters(config: Config, seed: int, context: Setting) -> dict[str, float]:
    """Unity takes its own seed only at launch, so each reset's goes as a parameter, for scenes that care to repeat."""
    values = {SEED_PARAMETER: seed % SEED_RANGE, **config.env.unity.parameters}
    for name, value in context.items():
        choices = config.contexts[name].choices
        values[name] = choices.index(value) if choices else value
    return values


class UnityScene:
    """`launch` starts a player from a seed. `rivals` is the key of the second team, in a game of two."""

    def __init__(
        self, config: Config, behaviour: Behaviour, rivals: str | None, launch: Callable[[int], Player]
    ) -> None:
        self.config = config
        self.behaviour = behaviour
        self.rivals = rivals
        self.launch = launch
        self.player: Player | None = None
        self.restart_limit = RestartLimit(
            "The Unity player", "Fix the scene, or raise env.unity.timeout if it is only slow"
        )
        self._keys_met = 0
        self._keys: list[str] = []
        # mlagents-envs waits for the player inside each call, so the calls are made from a thread.
        self._thread = ThreadPoolExecutor(1)
        self._pending: Future[SceneStep]
        self._deciding: dict[str, np.ndarray] = {}  # the agents of the last report, by key
        self._actions: dict[int, np.ndarray] = {}  # each agent's latest, if there are trait functions to take it

    def reset(self, seed: int, context: Setting) -> None:
        self.player = self.player or self.launch(seed)
        self._pending = self._thread.submit(self._reset, self.player, parameters(self.config, seed, context))

    def send(self, actions: np.ndarray) -> None:
        assert self.player is not None
        self._pending = self._thread.submit(self._step, self.player, actions.copy())

    def receive(self) -> SceneStep | None:
        try:
            return self._pending.result()
        except PlayerLostError as loss:
            assert self.player is not None
            log = self.player.stop(patient=False)
            self.player = None
            self.restart_limit.count(loss, log)
            return None

    def close(self) -> None:
        if self.player:
            self.player.stop(patient=True)
        self._thread.shutdown()

    def _reset(self, player: Player, values: dict[str, float]) -> SceneStep:
        self._actions = {}
        self._keys = []
        self._keys_met = 0
        player.reset(values)
        return self._read(player)

    def _step(self, player: Player, actions: np.ndarray) -> SceneStep:
        batches = {}
        first = 0
        for key, agents in self._deciding.items():
            own = actions[first : first + len(agents)]
            batches[key] = self.behaviour.action_tuple(own)
            first += len(agents)
            if self.behaviour.translator.traits.functions:
                self._actions.update(zip(agents.tolist(), own, strict=True))
        player.step(batches)
        self.restart_limit.steps += 1
        return self._read(player)

    def _read(self, player: Player) -> SceneStep:
        env = player.env
        self._meet_new_teams(player)
        self._deciding = {key: env.get_steps(key)[DECIDING].agent_id for key in self._keys}
        both = [(key, env.get_steps(key)[kind]) for kind in (FINISHED, DECIDING) for key in self._keys]
        batches = []
        agents = []
        groups = []
        teams = []
        for key, steps in both:
            if len(steps):
                batches.append(steps)
                agents += steps.agent_id.tolist()
                groups += steps.group_id
                teams += [key == self.rivals] * len(steps)
        led_here = [self._actions.pop(agent, None) for agent in agents] if self._actions else []
        agent, group, team = np.array([agents, groups, teams], int)
        return SceneStep(agent, group, team, self.behaviour.rows(batches, led_here))

    def _meet_new_teams(self, player: Player) -> None:
        """A team is known only once one of its agents has reported."""
        specs = player.env.behavior_specs
        if len(specs) != self._keys_met:
            self._keys_met = len(specs)
            self._keys = player.keys_of(self.behaviour.name)
            for key in self._keys:
                self.behaviour.require_alike(key, specs[key])
