"""A designer's expectations of a cast, checked by playing the export. docs/controls.md gives the file's format."""

from collections.abc import Iterator
from contextlib import closing
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from duplex_sdk.config import Config, Trait
from duplex_sdk.config.section import Number, Section, Whole
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.open import open_world
from duplex_sdk.errors import ConfigError
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.evaluation.rollouts import EVALUATION_SEED
from duplex_sdk.networks.policy import Policy
from duplex_sdk.results.quality import quality
from duplex_sdk.results.shipped import Shipped
from duplex_sdk.results.verdicts import wilson

EVERYONE = "everyone"
BUILT_IN = ("return", "quality", "length")
RESAMPLES = 2000
NOTHING_LEARNED = "Nothing was learned, so quality means nothing."


def _percent(value: Any) -> Any:
    return float(value.strip()[:-1]) / 100 if isinstance(value, str) and value.strip().endswith("%") else value


Share = Annotated[Number, BeforeValidator(_percent)]


class Expectation(Section):
    who: str = EVERYONE
    mean: str | None = None  # over an episode's steps
    total: str | None = None
    at_least: Share | None = None
    at_most: Share | None = None
    times: str | None = None  # makes the bounds multiples of this character's figure

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.mean is None) == (self.total is None):
            raise ValueError("say what to measure with either mean or total, as in {total: won, at_least: 70%}")
        if self.at_least is None and self.at_most is None:
            raise ValueError("give at_least, at_most or both")
        if self.times in (EVERYONE, self.who):
            raise ValueError("times should name one other character")
        return self

    @property
    def measure(self) -> str:
        return self.mean or self.total or ""

    def claim(self, who: str) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        limits = " and ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
        measure = f"total {self.total}" if self.total else self.mean
        return f"{who}: {measure} {limits}" + (f" times {self.times}'s" if self.times else "")


class Expectations(Section):
    expect: list[Expectation] = Field(min_length=1)
    episodes: Whole = Field(default=50, ge=10, le=10_000)
    confidence: Share = Field(default=0.95, ge=0.5, le=0.999)


class Verdict(NamedTuple):
    """`holds` or `fails` where the whole interval says so, and otherwise `unsure`."""

    claim: str  # the expectation, in words
    outcome: Literal["holds", "fails", "unsure"]
    measured: float  # the value that was measured
    low: float  # the lower end of its interval
    high: float  # the upper end
    note: str = ""  # anything more to know about the outcome

    def __str__(self) -> str:
        measured = f"measured {self.measured:.3g} ({self.low:.3g} to {self.high:.3g})"
        return f"{self.outcome:6}  {self.claim}; {measured}" + (f". {self.note}" if self.note else "")


def check_expectations(wishes: Expectations, policy: Policy, config: Config, shipped: Shipped) -> list[Verdict]:
    """On the seeds that the cast's own figures come from, and against the same best."""
    cast = shipped.vectors
    lineup = shipped.lineup
    for wish in wishes.expect:
        for name in {wish.who, wish.times} - {None, EVERYONE, *cast}:
            raise ConfigError(f"The expectations name {name!r}, but this cast has {', '.join(cast)}.")
        if list(cast) == [wish.times]:
            raise ConfigError(f"An expectation compares everyone with {wish.times}, but there is nobody else.")
    measures = [wish.measure for wish in wishes.expect if wish.measure not in BUILT_IN or wish.measure in config.traits]
    traits = {name: _source(name, config, policy) for name in measures}
    with closing(open_world(config.model_copy(update={"traits": traits or config.traits}), policy.layout)) as world:
        policy.layout.require_same(world.layout, traits=False)
        evaluator = Evaluator(world, policy, config)
        players = list(lineup.players.values())
        seeds = evaluator.seeds(EVALUATION_SEED, wishes.episodes)
        evaluator.export(seeds[0])
        if any(wish.measure == "quality" for wish in wishes.expect):  # a dropped character may still be the best
            players += [player for player in lineup.trained if player not in players]
        records = evaluator.play(np.array([lineup.personalities[player] for player in players]), seeds)
        random = evaluator.play_at_random(seeds)

    def value(wish: Expectation, episode: Episode) -> float:
        if wish.measure not in traits:
            return episode.length if wish.measure == "length" else episode.score
        return (episode.totals if wish.total else episode.traits)[world.layout.traits.index(wish.measure)]

    verdicts: list[Verdict] = []
    for wish in wishes.expect:
        values = np.array([[[value(wish, e) for e in part] for part in record] for record in (*records, random)], float)
        is_quality = wish.measure == "quality" and wish.measure not in traits
        if is_quality:  # which is that of the worst context, also among those that the game chooses
            values = evaluator.returns([*records, random])
        for verdict in _judge(wish, list(cast), values, is_quality, (1 - wishes.confidence) / 2):
            hollow = is_quality and wish.at_least is not None and not shipped.figures.learned
            verdicts.append(verdict._replace(outcome="fails", note=NOTHING_LEARNED) if hollow else verdict)
    return verdicts


def _judge(wish: Expectation, names: list[str], values: np.ndarray, is_quality: bool, tail: float) -> Iterator[Verdict]:
    """`values` is [player, context, seed], with any dropped characters and then the random policy last."""
    # Seeds are resampled, since everyone played the same ones in every context. The first draw is the sample itself.
    seeds = values.shape[2]
    draws = np.random.default_rng(0).multinomial(seeds, np.full(seeds, 1 / seeds), RESAMPLES)
    counts = np.vstack([np.ones(seeds), draws]).T
    met = ~np.ma.getmaskarray(values)
    means = np.ma.divide(np.ma.filled(values, 0) @ counts, met @ counts)
    worst_or_mean = quality(means, means[:-1].max(0), means[-1]).min(1) if is_quality else means.mean(1)
    figures = np.ma.filled(worst_or_mean, 0)
    if wish.times is not None:
        if (reference := figures[names.index(wish.times)])[0] < 0:
            raise ConfigError(
                f"{wish.times}'s {wish.measure} is negative, so its multiples mislead. Use quality or a bound."
            )
        figures = _ratio(figures, reference)
    for who, figure, own in zip(names, figures, values, strict=False):
        if who == wish.who or (wish.who == EVERYONE and who != wish.times):
            is_count = wish.times is None and not is_quality
            low, high = np.quantile(figure, (tail, 1 - tail), method="nearest")
            if is_count and wish.total and np.isin(own, (0, 1)).all():
                low, high = wilson(own.mean(), seeds, tail)
            verdict = Verdict(wish.claim(who), _outcome(wish, low, high), figure[0], low, high)
            yield _never_or_always(wish, verdict, own, tail) if is_count else verdict


def _never_or_always(wish: Expectation, verdict: Verdict, values: np.ndarray, tail: float) -> Verdict:
    """No interval lies within a bound at the very end of a range. One exception breaks it, and without any it holds."""
    never = wish.at_most == 0 and (wish.at_least or 0) <= 0 and (values >= 0).all()
    always = wish.at_least == 1 and (wish.at_most or 1) >= 1 and np.isin(values, (0, 1)).all()
    if not (never or always):
        return verdict
    exceptions = np.count_nonzero(values != (0 if never else 1))
    if exceptions:
        return verdict._replace(outcome="fails", note=f"{exceptions} of {values.size} episodes broke it.")
    rare = wilson(0, values.shape[1], tail)[1]
    note = f"None of {values.size} episodes broke it, though up to {rare:.1%} of others still could."
    return verdict._replace(outcome="holds", note=note)


def _ratio(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(own == other, 1, own / other)


def _outcome(wish: Expectation, low: float, high: float) -> Literal["holds", "fails", "unsure"]:
    least = -np.inf if wish.at_least is None else wish.at_least
    most = np.inf if wish.at_most is None else wish.at_most
    return "holds" if least <= low and high <= most else "fails" if high < least or low > most else "unsure"


def _source(name: str, config: Config, policy: Policy) -> Trait:
    """A trait of the cast, a number of the observation, or else a key of the game's info."""
    if name in config.traits:
        return config.traits[name]
    observed = name in policy.layout.observation_names
    return Trait(observation=name.removeprefix("observation.")) if observed else Trait(info=name)
