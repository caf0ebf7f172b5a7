"""Games in worker processes, which simulate while the trainer learns. Losing one costs only its open episodes."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from duplex_sdk.config import Config
from duplex_sdk.envs.python.probe import GameInfo
from duplex_sdk.envs.restarts import RestartLimit
from duplex_sdk.envs.scenes import SceneStep
from duplex_sdk.envs.workers.host import CLOCK, LOST_SCENE, OPEN, RESET, STEP, Link, WorkerLostError, answer, opening
from duplex_sdk.envs.world import ABSENT
from duplex_sdk.spec.contexts import Setting
from duplex_sdk.spec.spaces import Layout

OPENING_PATIENCE = 5  # times the time-out, since a game may load slowly
LEAST_OPENING_SECONDS = 120
NOBODY = -1  # in place of a worker
ID_COLUMNS = 3  # the agent, the group and the team, before a scene's row
REMEDY = "Raise env.timeout if the game is only slow, or else fix it (env.workers: 0 runs it under your debugger)"


class Worker:
    """One worker, and each that replaces it."""

    link: Link
    description: bytes | None

    def __init__(self, connect: Callable[[], Link], order: bytes, timeout: float) -> None:
        self.connect = connect
        self.order = order
        self.timeout = timeout
        self.restart_limit = RestartLimit("A worker", REMEDY)
        self._start()

    def describe(self) -> bytes:
        """Wait until the game is open."""
        while self.description is None:
            try:
                self.description = answer(self.link, max(OPENING_PATIENCE * self.timeout, LEAST_OPENING_SECONDS))
            except WorkerLostError as loss:
                self._replace(loss)
        return self.description

    def tell(self, kind: int, payload: bytes) -> None:
        self.describe()
        self.link.tell(kind, payload)

    def hear(self) -> bytes | None:
        """None if the worker was lost. Its replacement has no open episodes."""
        try:
            self.restart_limit.steps += 1
            return answer(self.link, self.timeout)
        except WorkerLostError as loss:
            self._replace(loss)
            return None

    def reopen(self, order: bytes) -> None:
        """Close its game, and open another in the same process."""
        self.order = order
        self.description = None
        self.link.tell(OPEN, order)

    def close(self) -> None:
        self.link.close(patient=True)

    def _start(self) -> None:
        self.link = self.connect()
        self.reopen(self.order)

    def _replace(self, loss: WorkerLostError) -> None:
        self.link.close(patient=False)
        self.restart_limit.count(loss)
        self._start()


class WorkerCopies:
    """Copy c lives in worker c % workers, so that the load stays even as episodes end.

    A copy whose worker was lost reports every agent ABSENT until it is reset.
    """

    def __init__(self, config: Config, game: GameInfo, workers: int, connect: Callable[[], Link]) -> None:
        self.layout = game.translator.layout
        self.agents = len(game.agents)
        self._order = partial(opening, config, registration=game.registration and game.registration.to_json())
        self._new_worker = partial(Worker, connect, timeout=config.env.timeout)
        self.workers: list[Worker] = []
        self.deal(config.env.copies, workers)

    def deal(self, copies: int, workers: int) -> None:
        """Share out new copies among at least as many workers as before."""
        self.owners = np.arange(copies) % workers
        self.lost = np.zeros(copies, bool)
        orders = [self._order(count=count) for count in np.bincount(self.owners).tolist()]
        for worker, order in zip(self.workers, orders, strict=False):
            worker.reopen(order)
        self.workers += [self._new_worker(order) for order in orders[len(self.workers) :]]

    def seconds_played(self) -> float:
        """How long the first worker has spent in the game, by its own clock."""
        self.workers[0].tell(CLOCK, b"")
        return json.loads(self.workers[0].hear() or b"0")

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        while True:
            self.lost[copies] = False
            self._scatter(RESET, copies, np.column_stack([seeds, contexts]))
            table = self.receive()
            if not self.lost[copies].any():
                return table

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._scatter(STEP, copies, actions.reshape(len(copies), -1))

    def receive(self) -> np.ndarray:
        table = np.zeros((len(self._asked), self.agents, self.layout.row_size))
        table[..., self.layout.columns["status"]] = ABSENT
        for i in self._busy:
            payload = self.workers[i].hear()
            if payload is None:
                self.lost[self.owners == i] = True
            else:
                table[self._asked == i] = np.frombuffer(payload).reshape(-1, *table.shape[1:])
        return table

    def close(self) -> None:
        with ThreadPoolExecutor(len(self.workers)) as threads:  # so that they quit side by side
            list(threads.map(Worker.close, self.workers))

    def _scatter(self, kind: int, copies: np.ndarray, values: np.ndarray) -> None:
        self._asked = np.where(self.lost[copies], NOBODY, self.owners[copies])
        self._busy = sorted({*self._asked.tolist()} - {NOBODY})
        message = np.column_stack([copies // len(self.workers), values]).astype(np.float64)
        for i in self._busy:
            self.workers[i].tell(kind, message[self._asked == i].tobytes())


class WorkerScene:
    """A Unity player beside a worker, which restarts the player itself."""

    def __init__(self, config: Config, connect: Callable[[], Link]) -> None:
        alone = config.env.model_copy(update={"workers": 1, "cluster": None})
        # The worker may have to wait out the player's own time-out, and then start another.
        timeout = config.env.timeout + 2 * config.env.unity.timeout
        self.worker = Worker(connect, opening(config.model_copy(update={"env": alone})), timeout)

    def describe(self) -> tuple[Layout, bool]:
        """The scene's layout, and whether it has two teams."""
        description = json.loads(self.worker.describe())
        self.layout = Layout.model_validate(description["layout"])
        return self.layout, description["two_teams"]

    def reset(self, seed: int, context: Setting) -> None:
        self.worker.tell(RESET, json.dumps([int(seed), context]).encode())

    def send(self, actions: np.ndarray) -> None:
        self.worker.tell(STEP, actions.astype(np.float64).tobytes())

    def receive(self) -> SceneStep | None:
        payload = self.worker.hear()
        if payload is None or payload == LOST_SCENE:
            return None
        rows = np.frombuffer(payload).reshape(-1, ID_COLUMNS + self.layout.row_size)
        agent, group, team = rows[:, :ID_COLUMNS].T.astype(int)
        return SceneStep(agent, group, team, rows[:, ID_COLUMNS:].copy())

    def close(self) -> None:
        self.worker.close()
