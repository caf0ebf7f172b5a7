"""Playing a cast's ONNX graph on unseen seeds."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import onnxruntime
import torch

from duplex_sdk.analysis.figures import Figures, Rein, over_contexts, standard_errors, summarise
from duplex_sdk.analysis.rollouts import Player, play, play_agents, play_at_random
from duplex_sdk.anchors import nearness
from duplex_sdk.config import Config
from duplex_sdk.contexts import Setting
from duplex_sdk.envs.episodes import Episode, team_episode
from duplex_sdk.envs.world import FIRST, Rows, World
from duplex_sdk.export.graph import Inputs
from duplex_sdk.export.verify import verified_graph
from duplex_sdk.policy import Policy

EPISODES = 20
SAFETY = 0.2  # of the way from the floor to the best, for mishaps too rare to show in these episodes
STANDARD_ERRORS = 1.5

Record = list[list[Episode]]
"""One player's episodes in each context of the grid."""


class Evaluator:
    """Plays in every context of a grid: by default each choice, and each range's ends and middle."""

    def __init__(
        self,
        world: World,
        policy: Policy,
        config: Config,
        trait_scales: dict[str, float],
        grid: list[Setting] | None = None,
    ) -> None:
        self.world, self.policy, self.cast, self.trait_scales = world, policy, config.cast, trait_scales
        self.contexts = config.situations
        self.grid, self.reported = grid or self.contexts.drawn_grid(), self.contexts.grid(self.contexts.reported)
        self.reins: dict[str, Rein | None] = {}

    def seeds(self, first: int, episodes: int) -> range:
        """Contexts that the game chooses share the episodes, so there are that many more."""
        return range(first, first + episodes * len(self.reported))

    def scores(self, records: Sequence[Record]) -> np.ndarray:
        """[player, context, episode]. Where the game chooses the context, the episodes of other ones are masked."""
        scores = np.array([[[episode.score for episode in episodes] for episodes in record] for record in records])
        if len(self.reported) == 1:
            return scores
        nearest = np.array([[self._nearest_report(episodes) for episodes in record] for record in records])
        elsewhere = nearest[:, :, None] != np.arange(len(self.reported))[:, None]
        every = np.ma.array(np.broadcast_to(scores[:, :, None], elsewhere.shape), mask=elsewhere)
        return every.reshape(len(records), -1, scores.shape[2])

    def measure(self, episodes: int, seed: int, cast: Mapping[str, np.ndarray] | None = None) -> Figures:
        """`cast` gives personalities by name, in place of the trained characters."""
        records = self.play_everyone(self.seeds(seed, episodes), list(cast.values()) if cast else None)
        difficulties = {name: round(1 - float(z[-1]), 6) for name, z in (cast or {}).items()}
        figures = self.summarise(*records, seed, difficulties)
        if self.policy.latent_size:
            crowd = map(team_episode, self.play_crowd(self.seeds(seed, episodes)))
            figures.crowd_return = float(np.mean([match.score for match in crowd]))
        return figures

    def export(self, seed: int) -> None:
        """From here on, play the policy as it now is."""
        onnxruntime.set_seed(seed)  # so that sampled actions repeat too
        self.graph = verified_graph(self.policy)

    def play_everyone(
        self, seeds: Sequence[int], personalities: list[np.ndarray] | None = None
    ) -> tuple[list[Record], Record]:
        """The cast and the random policy. Exports the policy as it now is."""
        self.export(seeds[0])
        cast = self.play(np.array(personalities or self.policy.personalities()), seeds)
        return cast, [play_at_random(self.world, self.policy, seeds, context) for context in self.grid]

    def play(self, personalities: np.ndarray, seeds: Sequence[int], grid: list[Setting] | None = None) -> list[Record]:
        player = self._player(lambda _, match: personalities[match // len(seeds)])
        played = [play(self.world, player, list(seeds) * len(personalities), context) for context in grid or self.grid]
        firsts = range(0, len(played[0]), len(seeds))
        return [[episodes[first : first + len(seeds)] for episodes in played] for first in firsts]

    def play_crowd(self, seeds: Sequence[int]) -> list[list[Episode]]:
        """ADAP's population as it trained: each agent with a latent of its own. The agents' episodes, by match."""
        random, worn = np.random.default_rng(seeds[0]), np.zeros((self.world.seats, self.policy.style_size + 1))

        def dress(rows: Rows, _: np.ndarray) -> np.ndarray:
            born = rows.seat[rows.status == FIRST]
            if not self.policy.supplied:
                worn[born, :-1] = random.standard_normal((len(born), self.policy.latent_size))
            return worn[rows.seat]

        player, seen = self._player(dress), [c for c in self.grid if not self.contexts.unseen(c)] or self.grid
        return [match for context in seen for match in play_agents(self.world, player, seeds, context)]

    def _player(self, personalities: Callable[[Rows, np.ndarray], np.ndarray]) -> Player:
        histories = np.zeros((self.world.seats, self.policy.history_size), np.float32)

        def player(rows: Rows, match: np.ndarray) -> np.ndarray:
            histories[rows.seat[rows.status == FIRST]] = 0
            inputs = Inputs(rows.frames, personalities(rows, match), rows["mask"], histories[rows.seat])
            actions, histories[rows.seat] = self.graph.act(inputs, self.cast.plays)
            return actions

        return player

    def falls_short(self, cast: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        """Which players are not safely above the floor, from their scores and random play's mean in each context."""
        returns = cast.mean(2)
        span = (returns.max(0) - baseline).clip(min=1e-12)
        # Characters play the same seeds, so only the luck that they do not share with the best one matters.
        best = cast[returns.argmax(0), np.arange(len(span))]
        doubt = np.minimum(standard_errors(cast), np.ma.filled(standard_errors(cast - best), np.inf))
        floor = self.cast.quality_floor
        quality = (returns - baseline - STANDARD_ERRORS * doubt) / span
        return np.ma.filled(quality.min(1), 1) < floor + SAFETY * (1 - floor)

    def summarise(
        self, cast: list[Record], random: Record, seed: int, difficulties: Mapping[str, float] | None = None
    ) -> Figures:
        parts, floor = [], self.cast.quality_floor
        for cell, drawn in enumerate(self.grid):
            for reported, (*players, baseline) in self._by_report([record[cell] for record in (*cast, random)]):
                figures = summarise(players, baseline, self.trait_scales, floor, seed, self.reins, difficulties)
                context = drawn | reported
                parts.append(figures.model_copy(update={"context": context, "unseen": self.contexts.unseen(context)}))
        measured = [part.context for part in parts]
        missed = [drawn | told for drawn in self.grid for told in self.reported if drawn | told not in measured]
        return over_contexts(parts).model_copy(update={"unmeasured": missed})

    def _nearest_report(self, episodes: list[Episode]) -> np.ndarray:
        anchors = torch.tensor(np.array([self.contexts.encode(each, self.contexts.reported) for each in self.reported]))
        met = torch.tensor(np.array([episode.context for episode in episodes]))
        return nearness(met * anchors.any(0), anchors).argmax(1).numpy()

    def _by_report(self, players: list[list[Episode]]) -> list[tuple[Setting, list[list[Episode]]]]:
        """The episodes nearest to each context that the game reports, where every player met it."""
        nearest = [self._nearest_report(episodes) for episodes in players]
        groups = []
        for number, context in enumerate(self.reported):
            chosen = [np.flatnonzero(each == number) for each in nearest]
            if count := min(map(len, chosen)):
                groups.append(
                    (context, [[own[i] for i in at[:count]] for own, at in zip(players, chosen, strict=True)])
                )
        return groups or [({}, players)]
