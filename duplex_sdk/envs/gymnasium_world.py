"""A Gymnasium game as a World: one seat per copy, every episode begun from a seed of its own."""

import json
from collections.abc import Sequence
from functools import partial

import numpy as np

from duplex_sdk.config import Config
from duplex_sdk.envs.copies import Copies, SeparateCopies, Translator, VectorCopies
from duplex_sdk.envs.workers import WorkerCopies
from duplex_sdk.envs.world import RUNNING, TRUNCATED, Rows
from duplex_sdk.errors import ConfigError, GameError
from duplex_sdk.machine import cores

LARGEST = float(np.finfo(np.float32).max)
MAX_DEFAULT_WORKERS = 8


class GymnasiumWorld:
    def __init__(self, config: Config) -> None:
        translator = Translator(config)
        self.layout, self.seats = translator.layout, config.env.copies
        self.max_steps = config.env.max_episode_steps
        self.time_limit = translator.time_limit
        self._open = partial(_open_copies, config, translator)
        self.copies = self._open()
        self.seeds = np.zeros(self.seats, np.int64)
        self.lengths = np.zeros(self.seats, np.int64)
        # Each open episode's actions: with its seed, they bring it back without pickling the game.
        self.journal = np.zeros((self.seats, 256, self.layout.action_size), np.float32)
        self.latest = np.zeros((self.seats, self.layout.row_size))

    def start(self, seeds: Sequence[int], restart: bool) -> Rows:
        self.restart, self.playing = restart, np.arange(len(seeds))
        self.seeds[self.playing] = seeds
        return Rows(self.layout, self.playing, self._reset(self.playing))

    def send(self, actions: np.ndarray) -> None:
        self.copies.send(self.playing, actions)
        if self.restart:
            if self.lengths.max() == self.journal.shape[1]:
                self.journal = np.concatenate([self.journal, np.zeros_like(self.journal)], 1)
            self.journal[self.playing, self.lengths[self.playing]] = actions
        self.lengths[self.playing] += 1

    def receive(self) -> Rows:
        rows = Rows(self.layout, self.playing, self._checked(self.playing, self.copies.receive()))
        rows.status[(rows.status == RUNNING) & (self.lengths[self.playing] >= self.max_steps)] = TRUNCATED
        finished = self.playing[~rows.deciding]
        if not len(finished):
            return rows
        if not self.restart:
            self.playing = self.playing[rows.deciding]
            return rows
        self.seeds[finished] += 1
        ended = rows.where(~rows.deciding)
        self._reset(finished)
        return Rows(self.layout, np.concatenate([finished, self.playing]), np.vstack([ended.table, self.latest]))

    def state(self) -> dict[str, np.ndarray]:
        journal = self.journal[:, : self.lengths.max() + 1]
        return {"seeds": self.seeds, "lengths": self.lengths, "journal": journal, "latest": self.latest}

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        try:
            return self._play_again(state)
        except GameError:  # where the game goes differently this time, it may refuse an action that it took before
            self.copies.close()
            self.copies = self._open()
            return False

    def close(self) -> None:
        self.copies.close()

    def _play_again(self, state: dict[str, np.ndarray]) -> bool:
        seeds, lengths = state["seeds"].tolist(), state["lengths"]
        self.start(seeds, restart=True)
        # Episodes rejoin one by one and arrive together, since a vectorised game cannot leave a copy waiting.
        for left in range(lengths.max(), -1, -1):
            if len(joining := np.flatnonzero(lengths == left)):
                self._reset(joining)
            if left:
                seats = np.flatnonzero(lengths >= left)
                self.copies.send(seats, state["journal"][seats, lengths[seats] - left])
                rows = Rows(self.layout, seats, self._checked(seats, self.copies.receive()))
                if not rows.deciding.all():
                    return False
        self.lengths, self.journal = lengths.copy(), state["journal"].copy()
        return np.array_equal(self.latest, state["latest"])

    def _reset(self, seats: np.ndarray) -> np.ndarray:
        self.lengths[seats] = 0
        return self._checked(seats, self.copies.reset(seats, self.seeds[seats]))

    def _checked(self, seats: np.ndarray, table: np.ndarray) -> np.ndarray:
        """Stop at a bad number at once, before it reaches the networks and hides where it came from."""
        if not np.abs(table).max() <= LARGEST:
            names = ["status", "the reward", *(f"trait {name}" for name in self.layout.traits)]
            names += self.layout.observation_names
            bad = ~(np.abs(table) <= LARGEST)
            row = bad.any(1).argmax()
            column = np.flatnonzero(bad[row])[-1]  # the last, since a trait may only repeat the observation
            raise GameError(f"{self._place(seats[row])}: {names[column]} is {table[row, column]}. Make it finite.")
        if self.layout.masked:
            rows = Rows(self.layout, seats, table)
            allowed = np.add.reduceat(rows["mask"], np.cumsum([0, *self.layout.branches[:-1]]), axis=1)
            if len(stuck := seats[(allowed == 0).any(1) & rows.deciding]):
                raise GameError(f"{self._place(stuck[0])}: action_mask forbids a whole branch. Allow one choice.")
        self.latest[seats] = table
        return table

    def _place(self, seat: int) -> str:
        return f"Environment {seat}, step {self.lengths[seat]} of the episode with seed {self.seeds[seat]}"


def _open_copies(config: Config, translator: Translator) -> Copies:
    workers = config.env.workers
    if not workers and VectorCopies.available(translator):
        return VectorCopies(config, translator, config.env.copies)
    portable = _workers_can_find(config, translator)
    if workers is None:
        workers = min(cores(), MAX_DEFAULT_WORKERS) if portable and cores() > 1 else 0
    elif workers and not portable:
        raise ConfigError(
            "env.workers: a worker cannot reach an environment or trait that exists only in this process. "
            "Name them as file.py:function with plain kwargs, or leave env.workers out."
        )
    if workers:
        return WorkerCopies(config, translator, min(workers, config.env.copies))
    return SeparateCopies(config, translator, config.env.copies)


def _workers_can_find(config: Config, translator: Translator) -> bool:
    """Whether a fresh interpreter would build the same game from the config's text alone."""
    references = [config.env.id, *(trait.function for trait in config.traits.values() if trait.function)]
    if any(callable(reference) or reference.startswith("__main__:") for reference in references):
        return False
    spec = translator.registration
    if spec and (not isinstance(spec.entry_point, str) or spec.entry_point.startswith("__main__:")):
        return False
    if spec and spec.additional_wrappers:
        return False
    kwargs = spec.kwargs if spec else config.env.kwargs
    try:
        return json.loads(json.dumps(kwargs)) == kwargs
    except TypeError:
        return False
