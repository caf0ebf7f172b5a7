"""Playing a cast's ONNX graph on unseen seeds."""

from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime
import torch

from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode, team_episode
from duplex_sdk.envs.world import FIRST, Rows, World
from duplex_sdk.evaluation.allowance import Allowance
from duplex_sdk.evaluation.rollouts import RANDOM_STREAM, Player, play_agents, random_player
from duplex_sdk.export.graph import Inputs
from duplex_sdk.export.verify import verified_graph
from duplex_sdk.networks.anchors import nearness
from duplex_sdk.networks.policy import Policy
from duplex_sdk.spec.contexts import Setting

Record = list[list[Episode]]
"""One player's episodes in each context of the grid."""

Network = Callable[[Inputs, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Gives flat actions and the next histories, for some rows and the index of the match that each is in."""


class Evaluator:
    """Plays in every context of a grid: by default each choice, and each range's ends and middle."""

    def __init__(
        self,
        world: World,
        policy: Policy,
        config: Config,
        grid: list[Setting] | None = None,
        allowance: Allowance | None = None,
    ) -> None:
        self.world = world
        self.policy = policy
        self.config = config
        self.contexts = config.context_space
        self.grid = grid or self.contexts.drawn_grid()
        self.reported = self.contexts.grid(self.contexts.reported)
        self.allowance = allowance or Allowance()

    @property
    def context_count(self) -> int:
        """Those of the grid, each with every one that the game chooses."""
        return len(self.grid) * len(self.reported)

    def seeds(self, first: int, episodes: int) -> range:
        """Contexts that the game chooses share the episodes, so there are that many more."""
        return range(first, first + episodes * len(self.reported))

    def returns(self, records: Sequence[Record]) -> np.ndarray:
        """[player, context, episode]. Where the game chooses the context, the episodes of other ones are masked."""
        returns = np.array([[[episode.score for episode in episodes] for episodes in record] for record in records])
        if len(self.reported) == 1:
            return returns
        nearest = np.array([[self.nearest_report(episodes) for episodes in record] for record in records])
        elsewhere = nearest[:, :, None] != np.arange(len(self.reported))[:, None]
        every = np.ma.array(np.broadcast_to(returns[:, :, None], elsewhere.shape), mask=elsewhere)
        return every.reshape(len(records), -1, returns.shape[2])

    def nearest_report(self, episodes: Sequence[Episode]) -> np.ndarray:
        """For each episode, the place in `reported` of the context that the game chose."""
        anchors = torch.tensor(np.array([self.contexts.encode(each, self.contexts.reported) for each in self.reported]))
        met = torch.tensor(np.array([episode.context for episode in episodes]))
        return nearness(met * anchors.any(0), anchors).argmax(1).numpy()

    def export(self, seed: int) -> None:
        """From here on, play the policy as it now is."""
        onnxruntime.set_seed(seed)  # so that sampled actions repeat too
        self.graph = verified_graph(self.policy, folded=False)

    def play(self, personalities: np.ndarray, seeds: Sequence[int], grid: list[Setting] | None = None) -> list[Record]:
        """Each personality on each seed."""
        each = personalities.repeat(len(seeds), 0)
        played = [self.play_each(each, list(seeds) * len(personalities), context) for context in grid or self.grid]
        firsts = range(0, len(each), len(seeds))
        return [[episodes[first : first + len(seeds)] for episodes in played] for first in firsts]

    def play_each(
        self, personalities: np.ndarray, seeds: Sequence[int], context: Setting, network: Network | None = None
    ) -> list[Episode]:
        """Each personality on the one seed in its place. `network` stands in for the export."""
        return self._play(self._player(lambda _, match: personalities[match], network), seeds, context)

    def play_at_random(self, seeds: Sequence[int], grid: list[Setting] | None = None) -> Record:
        return [self._play(random_player(self.policy, seeds), seeds, context) for context in grid or self.grid]

    def play_crowd(self, crowd: np.ndarray, seeds: Sequence[int], context: Setting) -> list[list[Episode]]:
        """Each agent is an individual of the crowd. Gives the agents' episodes, match by match."""
        generators = [np.random.default_rng([seed, RANDOM_STREAM]) for seed in seeds]
        worn = np.zeros((self.world.seats, crowd.shape[1]), np.float32)

        def dress(rows: Rows, match: np.ndarray) -> np.ndarray:
            for row in np.flatnonzero(rows.status == FIRST):
                worn[rows.seat[row]] = generators[match[row]].choice(crowd)
            return worn[rows.seat]

        return self._play_agents(self._player(dress), seeds, context)

    def _play(self, player: Player, seeds: Sequence[int], context: Setting) -> list[Episode]:
        return list(map(team_episode, self._play_agents(player, seeds, context)))

    def _play_agents(self, player: Player, seeds: Sequence[int], context: Setting) -> list[list[Episode]]:
        matches = play_agents(self.world, player, seeds, context)
        self.allowance.spend(matches)
        return matches

    def _player(
        self, personalities: Callable[[Rows, np.ndarray], np.ndarray], network: Network | None = None
    ) -> Player:
        histories = np.zeros((self.world.seats, self.policy.history_size), np.float32)
        act = network or (lambda inputs, _: self.graph.act(inputs, self.config.cast.plays))

        def player(rows: Rows, match: np.ndarray) -> np.ndarray:
            histories[rows.seat[rows.status == FIRST]] = 0
            inputs = Inputs(rows.frames, personalities(rows, match), rows["mask"], histories[rows.seat])
            actions, histories[rows.seat] = act(inputs, match)
            return actions

        return player
