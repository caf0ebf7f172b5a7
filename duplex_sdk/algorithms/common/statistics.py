"""Running statistics that bring any game's rewards, traits and observations to a common scale."""

import numpy as np

from duplex_sdk.algorithms.common.state import State, join
from duplex_sdk.algorithms.common.tuning import SHARED
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.spec.spaces import Layout

FLOAT32_NOISE = 1e-6  # as a share of a number
FLOAT64_NOISE = 1e-13  # what a simulation leaves where it means 0


class Moments:
    """The mean and spread of each column, over all rows so far."""

    def __init__(self, columns: int) -> None:
        self.count = np.zeros(columns)
        self.mean = np.zeros(columns)
        self.variance = np.zeros(columns)

    def add(self, rows: np.ndarray) -> None:
        if len(rows):
            rows = rows.astype(np.float64)
            self.count += len(rows)
            share = len(rows) / self.count
            shift = rows.mean(0) - self.mean
            self.variance += share * (rows.var(0) - self.variance + (1 - share) * shift**2)
            self.mean += share * shift

    @property
    def resolution(self) -> np.ndarray:
        """The spread under which a column counts as constant, since scaling it up would only magnify rounding."""
        return FLOAT32_NOISE * np.abs(self.mean) + FLOAT64_NOISE

    def scale(self, centre: np.ndarray | float | None = None) -> np.ndarray:
        """The root mean square about `centre`, by default the mean; 1 for a column that never leaves it."""
        scale = np.sqrt(self.variance + (0 if centre is None else (self.mean - centre) ** 2))
        return np.where(scale > self.resolution, scale, 1)

    def state(self) -> State:
        return {"count": self.count, "mean": self.mean, "variance": self.variance}


class ObsMoments:
    """The centre and scale of each number that the policy sees. The entities that are in a list share theirs."""

    def __init__(self, layout: Layout) -> None:
        self.columns = layout.frame_columns
        self.numbers = Moments(self.columns["context"].stop)
        self.lists = {field: Moments(field.channels) for field in layout.fields("entities")}

    def add(self, numbers: np.ndarray) -> None:
        self.numbers.add(numbers)
        for field, moments in self.lists.items():
            entities = numbers[:, self.columns[field]].reshape(-1, field.channels)
            moments.add(entities[entities.any(1)])

    def mean_and_scale(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.numbers.mean.copy()
        scale = self.numbers.scale()
        for field, moments in self.lists.items():
            slots = field.shape[0]
            mean[self.columns[field]] = np.tile(moments.mean, slots)
            scale[self.columns[field]] = np.tile(moments.scale(), slots)
        return mean, scale

    def state(self) -> State:
        return self.numbers.state() | join(**{field.name: moments.state() for field, moments in self.lists.items()})


class Events:
    """Finds the traits that count events, such as shots or pickups: mostly zero, and seldom otherwise twice running.

    An event's step-to-step spread is nearly all noise, which would make a doubled rate look like no difference.
    """

    def __init__(self, traits: int) -> None:
        self.counts = np.zeros((3, traits))  # of steps, of those with the trait, and of those with it twice running

    def add(self, traits: np.ndarray, before: np.ndarray) -> None:
        self.counts += np.count_nonzero([np.ones_like(traits), traits, traits * before], axis=1)

    def sharpness(self) -> np.ndarray:
        """How many times more a standard deviation of each trait should count."""
        steps, happened, repeated = self.counts
        shares = np.maximum(happened / steps.clip(min=1), repeated / happened.clip(min=1))
        return np.interp(shares, SHARED.event_shares, (SHARED.event_sharpness, 1))

    def state(self) -> State:
        return {"counts": self.counts}


class Endings:
    """Finds out whether an agent can change the length of its episode.

    If not, adding a constant to every reward changes nothing, and the critic learns far better without it.
    If so, that constant is the reward for staying alive, and has to stay.
    """

    def __init__(self) -> None:
        self.first_termination = np.full((), np.inf)
        self.longest = np.zeros(())

    def add(self, episode: Episode) -> None:
        self.longest[...] = max(self.longest.item(), episode.length)
        if episode.terminated:
            self.first_termination[...] = min(self.first_termination.item(), episode.length)

    @property
    def fixed_length(self) -> bool:
        return bool(self.first_termination >= self.longest)

    def state(self) -> State:
        return {"first_termination": self.first_termination, "longest": self.longest}
