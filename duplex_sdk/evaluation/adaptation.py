"""Searching a trained cast for the personality that best meets an aim, and confirming it on fresh seeds."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from pydantic import BaseModel, computed_field

from duplex_sdk.envs.open import open_world
from duplex_sdk.errors import ConfigError
from duplex_sdk.evaluation.aims import Aim
from duplex_sdk.evaluation.evaluator import Evaluator, Record
from duplex_sdk.evaluation.search import BATCH, search
from duplex_sdk.networks.policy import Policy
from duplex_sdk.results.scorebook import standard_errors
from duplex_sdk.results.verdicts import STANDARD_ERRORS
from duplex_sdk.spec.personality import at_full_skill

# Far above the other evaluations' seeds, and under training's.
SEARCH_SEED = 100_000_000
WINNER_SEED = 90_000_000
EVALUATIONS = 100
EVALUATION_LIMITS = (50, 10_000)
MOST_EPISODES = 1000
LEAST_EPISODES = 4  # in one evaluation, by default
CONFIRMING = 6  # evaluations' worth of episodes, for the winner and for each rival
RIVALS = 3  # trained characters that are confirmed too, since one evaluation cannot tell which is the best
LEAST_GAIN = 0.01  # of the range of the candidates' scores, for a game with no luck in it
NEAR = 0.25  # how close a trait has to come to its target, in its standard deviations
MOST_TRAITS = 6  # in words
MEASURES = {
    "return": "The score is the game's return.",
    "reward": "The score is an episode's sum of your reward.",
    "nearness": "The score is minus the distance from the target traits, in their standard deviations.",
}


class Showing(BaseModel):
    """How one personality played on the confirmation's seeds."""

    name: str  # the character's name
    personality: list[float]  # its vector
    score: float  # the mean of what the search maximises
    error: float  # the score's standard error
    mean_return: float  # the mean return of the game's own reward, whatever the aim
    episode_length: float  # the mean number of steps
    traits: dict[str, float]  # each trait's mean


class Adaptation(Showing):
    """The winner of a search, beside the best trained character on the same seeds."""

    best_trained: Showing  # how the best trained character played
    gain: float  # the winner's score minus that character's
    gain_error: float  # the gain's standard error
    better: bool  # the winner is better by more than luck explains
    worse: bool  # it is worse by more than luck explains
    measure: str  # what the score is: return, reward or nearness
    targets: dict[str, float]  # the values that you asked of traits
    missed_targets: list[str]  # the traits that did not come near them
    evaluations: int  # how many the search spent
    episodes: int  # how many confirmed the winner, in each context
    saved: bool = False  # whether the winner was added to characters.yaml
    problems: list[str] = []  # the saved character's problems in the run's own game

    @computed_field  # type: ignore[prop-decorator]
    @property
    def missed(self) -> bool:
        """Whether the search failed at its aim."""
        return self.worse or bool(self.missed_targets)

    def __str__(self) -> str:
        rival = self.best_trained
        lines = [
            f"After {self.evaluations} evaluations, on {self.episodes} fresh episodes (± one standard error):",
            f"  {self._line(self)}",
            f"  {self._line(rival)}",
            MEASURES[self.measure],
            f"{self.name} is {self._verdict} than the best trained character, {rival.name}: "
            f"{self.gain:+.3g} ± {self.gain_error:.2g}.",
        ]
        if not self.better:
            lines[-1] += " Try more evaluations or episodes, or train on this game."
        if self.missed_targets:
            misses = (f"{name} is {self.traits[name]:.3g}, not {self.targets[name]:g}" for name in self.missed_targets)
            lines.append(f"The aim was missed: {'; '.join(misses)}. The search found nobody who came nearer.")
        return "\n".join(lines)

    @property
    def _verdict(self) -> str:
        if self.better or self.worse:
            return "better" if self.better else "worse"
        return "not clearly better" if self.gain > 0 else "no better"

    def _line(self, who: Showing) -> str:
        parts = [f"score {who.score:.4g} ± {who.error:.2g}"]
        if self.measure != "return":
            parts.append(f"return {who.mean_return:.4g}")
        parts.append(f"{who.episode_length:.0f} steps")
        parts += [f"{name} {who.traits[name]:.3g}" for name in list(self.targets) or list(self.traits)[:MOST_TRAITS]]
        return f"{who.name}: {', '.join(parts)}"


def adapt(
    policy: Policy,
    aim: Aim,
    name: str,
    trained_names: Sequence[str],
    contexts: Mapping[str, Any] | None,
    evaluations: int,
    episodes: int | None,
    seed: int,
) -> Adaptation:
    """`episodes` make one evaluation; by default, as many as fill the game's copies."""
    config = aim.config
    if policy.space.is_one_point:
        raise ConfigError("A cast of one with no dials has nothing to search. Train a larger cast, or add dials.")
    _require_sensible(evaluations, episodes, seed)
    grid = config.context_space.drawn_grid(contexts)
    with closing(open_world(config, policy.layout)) as world:
        try:
            policy.layout.require_same(world.layout, traits=False)
        except ConfigError:
            raise ConfigError(
                "This game's observations or actions are not those that the cast was trained on, so it cannot play. "
                "Keep the spaces the same, or carry the characters into a new run with `duplex train --from`."
            ) from None
        evaluator = Evaluator(world, policy, config, grid)
        evaluator.export(seed)
        # An even number, since two teams change sides from one seed to the next.
        each = episodes or max(LEAST_EPISODES, min(world.matches, config.env.copies) // (2 * BATCH) * 2)

        def play(styles: np.ndarray, first: int, trials: range) -> list[Record]:
            seeds = range(first + each * trials.start, first + each * trials.stop)
            return evaluator.play(at_full_skill(styles), seeds)

        def score(styles: np.ndarray, trials: range) -> np.ndarray:
            return _scores(aim, play(styles, SEARCH_SEED, trials)).mean(1)

        trained = policy.personalities()[:, :-1]
        found = search(score, policy.space, trained, evaluations, np.random.default_rng(seed))
        rivals = np.argsort(-found.start_scores, kind="stable")[:RIVALS]
        styles = np.vstack([found.best, trained[rivals]])
        records = play(styles, WINNER_SEED, range(CONFIRMING))

    scores = _scores(aim, records)
    names = [name, *(trained_names[i] for i in rivals)]
    best = 1 + int(scores[1:].mean(1).argmax())
    winner, rival = (_showing(aim, names[i], styles[i], records[i], scores[i]) for i in (0, best))
    gain = winner.score - rival.score
    gain_error = float(standard_errors(scores[0] - scores[best]))
    # A gain within luck is no gain, nor is a sliver in a game that has no luck.
    clear = max(STANDARD_ERRORS * gain_error, LEAST_GAIN * found.span)
    return Adaptation(
        **dict(winner),
        best_trained=rival,
        gain=gain,
        gain_error=gain_error,
        better=gain > clear and not np.array_equal(styles[0], styles[best]),
        worse=-gain > STANDARD_ERRORS * gain_error and not np.array_equal(styles[0], styles[best]),
        missed_targets=_missed_targets(aim, records[0]),
        measure=aim.measure,
        targets={aim.traits[column]: target for column, target in zip(aim.columns, aim.targets, strict=True)},
        evaluations=found.evaluations,
        episodes=scores.shape[1],
    )


def _require_sensible(evaluations: int, episodes: int | None, seed: int) -> None:
    least, most = EVALUATION_LIMITS
    if not least <= evaluations <= most:
        raise ConfigError(f"A search takes from {least} to {most:,} evaluations; got {evaluations}.")
    if episodes is not None and not 1 <= episodes <= MOST_EPISODES:
        raise ConfigError(f"An evaluation takes from 1 to {MOST_EPISODES:,} episodes; got {episodes}.")
    if not 0 <= seed < 2**32:
        raise ConfigError(f"The seed goes from 0 to {2**32 - 1:,}; got {seed}.")


def _scores(aim: Aim, records: list[Record]) -> np.ndarray:
    """[player, seed], averaged over the contexts."""
    return np.mean([[[aim.score(episode) for episode in part] for part in record] for record in records], 1)


def _missed_targets(aim: Aim, record: Record) -> list[str]:
    values = np.array([episode.traits[aim.columns] for part in record for episode in part])
    leeway = np.maximum(NEAR * aim.scales, STANDARD_ERRORS * standard_errors(values.T))
    return [aim.traits[aim.columns[i]] for i in np.flatnonzero(np.abs(values.mean(0) - aim.targets) > leeway)]


def _showing(aim: Aim, name: str, style: np.ndarray, record: Record, scores: np.ndarray) -> Showing:
    episodes = [episode for part in record for episode in part]
    return Showing(
        name=name,
        personality=[*style.tolist(), 0],
        score=scores.mean(),
        error=float(standard_errors(scores)),
        mean_return=float(np.mean([episode.score for episode in episodes])),
        episode_length=float(np.mean([episode.length for episode in episodes])),
        traits=dict(zip(aim.traits, np.mean([episode.traits for episode in episodes], 0), strict=False)),
    )
