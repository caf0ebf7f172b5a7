"""What has been seen of each player in each context. Every figure and verdict is worked out from this."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel

from duplex_sdk.envs.episodes import Episode
from duplex_sdk.spec.contexts import Setting

# The two players that a cast is compared with.
RANDOM = "random play"
UNTRAINED = "untrained network"


class Sample(BaseModel):
    """One player's episodes in one context, summed up. Errors are standard errors of the mean."""

    episodes: int
    mean_return: float
    return_error: float
    episode_length: float
    timed_out: float
    traits: dict[str, float]
    trait_errors: dict[str, float]
    scatter: float
    returns: dict[int, float]  # by seed, since players who met the same luck can be compared more finely
    late_seeds: list[int]  # of the episodes that lasted to the time limit


class Page(BaseModel):
    """The players' samples in one context. Where the game chooses a context, `parts` split them by its choice."""

    context: Setting = {}
    unseen: bool = False  # the context lies outside those of training
    samples: dict[str, Sample] = {}
    parts: list["Page"] = []

    def has(self, players: Collection[str]) -> bool:
        return all(player in self.samples for player in (*players, RANDOM))

    def finest(self, players: Collection[str]) -> list["Page"]:
        """The parts that all of the players met, or failing any, the whole page."""
        return [part for part in self.parts if part.has(players)] or [page for page in [self] if page.has(players)]


class Scorebook(BaseModel):
    """A trained character is entered under training's name for it, and any other player under its personality."""

    seed: int  # the first episode's
    pages: list[Page] = []
    drift: float | None = None  # how far training moved the actor's weights, as a share of their first size

    def finest(self, players: Collection[str]) -> list[Page]:
        return [part for page in self.pages for part in page.finest(players)]

    def unmeasured(self, players: Collection[str]) -> list[Setting]:
        """The contexts that some of the players never met."""
        return [part.context for page in self.pages for part in page.parts or [page] if not part.has(players)]

    def has(self, player: str) -> bool:
        return any(player in page.samples for page in self.pages)

    def random_returns(self) -> tuple[np.ndarray, np.ndarray]:
        """Random play's mean and its error in each context. A whole page stands in for a part that it never met."""
        pages = [part if RANDOM in part.samples else page for page in self.pages for part in page.parts or [page]]
        samples = [page.samples[RANDOM] for page in pages]
        return np.array([each.mean_return for each in samples]), np.array([each.return_error for each in samples])

    def keep_larger(self, other: "Scorebook") -> None:
        """Take over each sample of the same seeds that has more episodes in the `other` book."""
        for page in self.pages:
            for theirs in (theirs for theirs in other.pages if theirs.context == page.context):
                for mine, given in zip([page, *page.parts], [theirs, *theirs.parts], strict=True):
                    for player, sample in given.samples.items():
                        if player not in mine.samples or sample.episodes > mine.samples[player].episodes:
                            mine.samples[player] = sample


def standard_errors(values: np.ndarray) -> np.ndarray:
    """Of the means along the last axis, leaving out whatever is masked."""
    return values.std(-1) / np.sqrt(np.maximum(np.ma.count(values, -1) - 1, 1))


def sample_of(episodes: dict[int, Episode], trait_names: Sequence[str]) -> Sample:
    """`episodes` are by seed."""
    returns = np.array([episode.score for episode in episodes.values()])
    traits = np.array([episode.traits for episode in episodes.values()])
    late_seeds = [seed for seed, episode in episodes.items() if not episode.terminated]
    return Sample(
        episodes=len(episodes),
        mean_return=returns.mean(),
        return_error=float(standard_errors(returns)),
        episode_length=float(np.mean([episode.length for episode in episodes.values()])),
        timed_out=len(late_seeds) / len(episodes),
        traits=dict(zip(trait_names, traits.mean(0), strict=True)),
        trait_errors=dict(zip(trait_names, standard_errors(traits.T), strict=True)),
        scatter=np.linalg.norm(traits - traits.mean(0), axis=1).mean(),
        returns=dict(zip(episodes, returns, strict=True)),
        late_seeds=late_seeds,
    )


def covariance(samples: Sequence[Sample]) -> np.ndarray:
    """Between the players' mean returns. Only the seeds that both played count towards a pair's."""
    columns = {seed: column for column, seed in enumerate({seed for sample in samples for seed in sample.returns})}
    deviations = np.zeros((len(samples), len(columns)))
    for row, sample in zip(deviations, samples, strict=True):
        row[[columns[seed] for seed in sample.returns]] = np.subtract([*sample.returns.values()], sample.mean_return)
        row /= np.sqrt(sample.episodes * max(sample.episodes - 1, 1))
    matrix = deviations @ deviations.T
    np.fill_diagonal(matrix, [sample.return_error**2 for sample in samples])
    return matrix
