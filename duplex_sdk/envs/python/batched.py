"""All copies of a built-in game of several agents, stepped in one set of arrays."""

import numpy as np

from duplex_sdk.envs.code.loading import blaming_the_game
from duplex_sdk.envs.translation.translator import Translator, own_info
from duplex_sdk.envs.world import FIRST
from duplex_sdk.games.batched import BatchedGame


class BatchedCopies:
    """Gives the rows that ParallelCopies would for the game's OneMatch. It steps the idle copies too."""

    def __init__(self, game: BatchedGame, translator: Translator) -> None:
        self.game = game
        self.translator = translator

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        self.game.reset(copies, seeds)
        index, agent = np.nonzero(self.game.playing[copies])
        rows = self.translator.blank_rows(len(index))
        self.translator.write_observation(rows, self.game.observe(copies[index], agent), {})
        rows[:, self.translator.layout.columns["status"]] = FIRST
        return rows.reshape(len(copies), len(self.game.agents), -1)

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._copies = copies
        self._actions = np.zeros(self.game.playing.shape, int)
        (choices,) = self.translator.game_actions(actions.reshape(-1, 1)).values()  # the action is one Discrete
        self._actions[copies] = choices.reshape(len(copies), -1)

    def receive(self) -> np.ndarray:
        acting = self.game.playing[self._copies]
        index, agent = np.nonzero(acting)
        seats = self._copies[index], agent
        outcome = self.game.step(self._actions)
        info = {key: values[seats] for key, values in outcome.info.items()}
        rows = self.translator.stepped_rows(
            self.game.observe(*seats), outcome.reward[seats], outcome.terminated[seats], outcome.truncated[seats], info
        )
        if self.translator.traits.functions:
            self._call_trait_functions(rows, self._actions[seats], info)
        if acting.all():
            return rows.reshape(*acting.shape, -1)
        table = self.translator.absent_rows(*acting.shape)
        table[index, agent] = rows
        return table

    def close(self) -> None:
        pass

    def _call_trait_functions(self, rows: np.ndarray, actions: np.ndarray, info: dict[str, np.ndarray]) -> None:
        layout = self.translator.layout
        with blaming_the_game():
            for i, row in enumerate(rows):
                traits = row[layout.columns["traits"]]
                self.translator.traits.call_functions(
                    traits, layout.observations_in(row), actions[i], own_info(info, i)
                )
