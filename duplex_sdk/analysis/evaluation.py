"""Playing a cast's ONNX graph on unseen seeds, and reining in characters that miss the floor."""

from collections.abc import Sequence

import numpy as np
import onnxruntime
import torch

from duplex_sdk.analysis.figures import Figures, Rein, character_name, mean_and_error, qualities, summarise
from duplex_sdk.analysis.rollouts import CONFIRMATION_SEED, EVALUATION_SEED, play, play_at_random
from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.world import Rows, World
from duplex_sdk.export.verify import verified_graph
from duplex_sdk.policy import Policy

EPISODES = 20
OWN_SHARES = (0.85, 0.7, 0.55, 0.4, 0.25)  # of a reined character's style; the rest is its partner's
PARTNERS = 3  # the best scorers, among whom a character finds the one that steadies it most
SAFETY = 0.2  # of the way from the floor to the best, for mishaps too rare to show in these episodes
STANDARD_ERRORS = 1.5


class Evaluator:
    def __init__(self, world: World, policy: Policy, config: Config, trait_scales: dict[str, float]) -> None:
        self.world, self.policy, self.cast, self.trait_scales = world, policy, config.cast, trait_scales
        self.reins: dict[str, Rein | None] = {}

    def measure(self, episodes: int, seed: int) -> Figures:
        return self._summarise(*self._play_everyone(range(seed, seed + episodes)), seed)

    def confirm(self) -> Figures:
        """Blend each character that is not safely above the floor with a stronger one, as little as will do.

        Changes the policy. The figures are never from the episodes that chose the blends.
        """
        seeds = range(CONFIRMATION_SEED, CONFIRMATION_SEED + EPISODES)
        cast, random = self._play_everyone(seeds)
        pure, styles = self.policy.personalities(), self.policy.styles.clone()
        own_returns = np.array([mean_and_error(episodes)[0] for episodes in cast])
        partners = np.argsort(-own_returns)[:PARTNERS]
        for share in OWN_SHARES:
            short = np.flatnonzero(self._falls_short(cast, random))
            pairs = [(i, j) for i in short for j in partners if own_returns[j] > own_returns[i]]
            if not pairs:
                break
            blends = np.array([share * pure[i] + (1 - share) * pure[j] for i, j in pairs])
            for (i, j), blend, episodes in zip(pairs, blends, self._play(blends, seeds), strict=True):
                if mean_and_error(episodes)[0] > mean_and_error(cast[i])[0]:
                    cast[i], styles[i] = episodes, torch.from_numpy(blend[: len(styles)])
                    self.reins[character_name(int(i))] = Rein(towards=character_name(j), own_share=share)
        if not self.reins:
            return self._summarise(cast, random, CONFIRMATION_SEED)
        self.policy.styles.copy_(styles)
        return self.measure(EPISODES, EVALUATION_SEED)

    def _falls_short(self, cast: list[list[Episode]], random: list[Episode]) -> np.ndarray:
        returns, errors = np.transpose([mean_and_error(episodes) for episodes in cast])
        random_return = mean_and_error(random)[0]
        quality, span = qualities(returns, random_return), max(returns.max() - random_return, 1e-12)
        # Characters play the same seeds, so only the luck that they do not share with the best one matters.
        scores = np.array([[episode.score for episode in episodes] for episodes in cast])
        doubt = np.minimum(errors, (scores - scores[returns.argmax()]).std(1) / np.sqrt(EPISODES - 1)) / span
        floor = self.cast.quality_floor
        return quality - STANDARD_ERRORS * doubt < floor + SAFETY * (1 - floor)

    def _play_everyone(self, seeds: Sequence[int]) -> tuple[list[list[Episode]], list[Episode]]:
        onnxruntime.set_seed(seeds[0])  # so that sampled actions repeat too
        self.graph = verified_graph(self.policy)
        return self._play(self.policy.personalities(), seeds), play_at_random(self.world, self.policy, seeds)

    def _play(self, personalities: np.ndarray, seeds: Sequence[int]) -> list[list[Episode]]:
        def player(rows: Rows, episode: np.ndarray) -> np.ndarray:
            senses = rows.table[:, rows.layout.senses]
            return self.graph.act(senses, personalities[episode // len(seeds)], rows["mask"], self.cast.plays)

        episodes = play(self.world, player, list(seeds) * len(personalities))
        return [episodes[first : first + len(seeds)] for first in range(0, len(episodes), len(seeds))]

    def _summarise(self, cast: list[list[Episode]], random: list[Episode], seed: int) -> Figures:
        return summarise(cast, random, self.trait_scales, self.cast.quality_floor, seed, self.reins)
