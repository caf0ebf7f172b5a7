"""All copies of a built-in game of several agents, stepped in one set of arrays."""

import numpy as np

from duplex_sdk.envs.code.loading import blaming_the_game
from duplex_sdk.envs.translator import Translator, own_info
from duplex_sdk.envs.world import FIRST
from duplex_sdk.games.batched import Crowd


class BatchedCopies:
    """Gives the rows that ParallelCopies would for the game's OneMatch. It steps the idle copies too."""

    def __init__(self, game: Crowd, translator: Translator) -> None:
        self.game, self.translator = game, translator

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        self.game.reset(copies, seeds)
        index, agent = np.nonzero(self.game.playing[copies])
        rows = self.translator.blank_rows(len(index))
        self.translator.write_senses(rows, self.game.observe(copies[index], agent), {})
        rows[:, self.translator.layout.columns["status"]] = FIRST
        return rows.reshape(len(copies), len(self.game.agents), -1)

    def send(self, copies: np.ndarray, actions: np.ndarray) -> None:
        self._copies, self._actions = copies, np.zeros(self.game.playing.shape, int)
        self._actions[copies] = self.translator.game_actions(actions.reshape(-1, 1))[()].reshape(len(copies), -1)

    def receive(self) -> np.ndarray:
        game, translator, layout = self.game, self.translator, self.translator.layout
        acting = game.playing[self._copies]
        index, agent = np.nonzero(acting)
        seats = self._copies[index], agent
        reward, dead, late, everyones = game.step(self._actions)
        info = {key: values[seats] for key, values in everyones.items()}
        rows = translator.stepped_rows(game.observe(*seats), reward[seats], dead[seats], late[seats], info)
        with blaming_the_game():
            for i, action in enumerate(self._actions[seats]) if translator.traits.functions else ():
                traits = rows[i, layout.columns["traits"]]
                translator.traits.call_functions(traits, layout.observations_in(rows[i]), action, own_info(info, i))
        if acting.all():
            return rows.reshape(*acting.shape, -1)
        table = translator.absent_rows(*acting.shape)
        table[index, agent] = rows
        return table

    def close(self) -> None:
        pass
