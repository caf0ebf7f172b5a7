"""Filling in a scorebook, by playing what a plan asks for."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode, team_episode
from duplex_sdk.evaluation.evaluator import Evaluator, Record
from duplex_sdk.evaluation.planning import STRIDE, Counts, Plan, episodes_of
from duplex_sdk.evaluation.untrained import drift, play_untrained
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.scorebook import RANDOM, UNTRAINED, Page, Scorebook, sample_of
from duplex_sdk.results.verdicts import FIRST_EPISODES, best_of, has_improved
from duplex_sdk.spec.contexts import Setting


class Measurer:
    def __init__(self, evaluator: Evaluator, book: Scorebook, training_steps: int) -> None:
        self.evaluator = evaluator
        self.book = book
        self.training_steps = training_steps
        self._episodes: dict[tuple[str, str], list[Episode]] = defaultdict(list)  # by context and player
        evaluator.export(book.seed)
        book.drift = drift(evaluator.policy, evaluator.config)

    def settle(self, lineup: Lineup, close_calls: bool = True) -> None:
        """Play until every verdict is clear, or more episodes would not make it so, or time runs out."""
        plan = Plan(self.book, lineup, self.evaluator.config.cast.quality_floor, self.training_steps)
        self._glance(lineup)
        allowance = self.evaluator.allowance
        while not allowance.ran_out and (wanted := plan.wanted(close_calls)):
            asked = sum(count - episodes_of(page, p) for page, counts in wanted for p, count in counts.items())
            asked *= len(self.evaluator.reported)
            share = 1 if allowance.grants(asked) else min(allowance.in_time() / asked, 1)
            for page, counts in wanted:
                granted = {p: int(np.interp(share, [0, 1], [episodes_of(page, p), n])) for p, n in counts.items()}
                self.play(page, lineup, granted)

    def play_everyone(self, lineup: Lineup, episodes: int) -> None:
        """Exactly these episodes of the characters and the crowd, and what else it takes to judge them."""
        plan = Plan(self.book, lineup, self.evaluator.config.cast.quality_floor, self.training_steps)
        wanted = [(page, dict.fromkeys([*plan.players, RANDOM], episodes)) for page in self.book.pages]
        while wanted:
            for page, counts in wanted:
                self.play(page, lineup, counts)
            baselines = (
                (page, {p: n for p, n in more.items() if p not in plan.players}) for page, more in plan.to_judge()
            )
            wanted = [(page, counts) for page, counts in baselines if counts]

    def play(self, page: Page, lineup: Lineup, counts: Counts) -> None:
        """Bring each player up to its count of episodes."""
        rounds: dict[range, list[str]] = defaultdict(list)  # who plays which seeds
        for player, count in counts.items():
            played = len(self._episodes[str(page.context), player])
            if seeds := self.evaluator.seeds(self.book.seed, count)[played:]:
                rounds[seeds].append(player)
        for seeds, players in rounds.items():
            for player, episodes in self._play_round(page, lineup, players, seeds).items():
                self.enter(page, player, episodes)

    def enter(self, page: Page, player: str, new: list[Episode]) -> None:
        """Add the player's episodes on the book's next seeds."""
        played = self._episodes[str(page.context), player]
        played += new
        traits = self.evaluator.policy.layout.traits
        episodes = dict(enumerate(played, self.book.seed))
        page.samples[player] = sample_of(episodes, traits)
        reports = self.evaluator.nearest_report(played) if page.parts else np.empty(0)
        for number, part in enumerate(page.parts):
            met = {seed: episodes[seed] for seed, report in zip(episodes, reports, strict=True) if report == number}
            if met:
                part.samples[player] = sample_of(met, traits)

    def record(self, player: str, seeds: int | None = None) -> Record:
        """What the player has played in each context of the evaluator's grid, on so many of the first seeds."""
        return [self._episodes[str(context), player][:seeds] for context in self.evaluator.grid]

    def forget(self, player: str, pages: Sequence[Page] | None = None) -> None:
        """For a character that the policy has changed, on these pages or else on all."""
        for page in pages or self.book.pages:
            self._episodes.pop((str(page.context), player), None)
            for each in (page, *page.parts):
                each.samples.pop(player, None)

    def _glance(self, lineup: Lineup) -> None:
        """Where time is too short for a character's first episodes, give each as many as fit, and at least one."""
        pages = self.book.pages
        new = [[player for player in (*lineup.personalities, RANDOM) if player not in page.samples] for page in pages]
        one_each = (sum(map(len, new)) + 1) * len(self.evaluator.reported)  # the one more is the untrained network
        allowance = self.evaluator.allowance
        if not any(new) or (allowance.in_time() >= FIRST_EPISODES * one_each and not allowance.ran_out):
            return
        count = 0
        for share in (0.5, 1):  # in two goes, since the first shows how long they really take
            count = int(np.clip(count + share * allowance.in_time() / one_each, 1, FIRST_EPISODES))
            for page, players in zip(pages, new, strict=True):
                self.play(page, lineup, dict.fromkeys(players, count))
        if count > 1 and not has_improved(self.book, lineup.trained):
            self.play(pages[0], lineup, {UNTRAINED: min(count, STRIDE)})

    def _play_round(self, page: Page, lineup: Lineup, players: list[str], seeds: range) -> dict[str, list[Episode]]:
        evaluator = self.evaluator
        context = page.context
        others: dict[str | None, Callable[[], list[Episode]]] = {
            RANDOM: lambda: evaluator.play_at_random(seeds, [context])[0],
            UNTRAINED: lambda: play_untrained(
                evaluator, lineup.personalities[best_of(page, lineup.trained)], seeds, context
            ),
        }
        if (crowd := lineup.crowd) is not None:
            others[lineup.crowd_player] = lambda: list(map(team_episode, evaluator.play_crowd(crowd, seeds, context)))
        played = {player: others[player]() for player in players if player in others}
        if characters := [player for player in players if player not in others]:
            records = evaluator.play(np.array([lineup.personalities[p] for p in characters]), seeds, [context])
            played |= {player: record[0] for player, record in zip(characters, records, strict=True)}
        return played


def pages_for(config: Config, grid: Sequence[Setting], known: Sequence[Page] = ()) -> list[Page]:
    """A page for each drawn context of the grid: the `known` one, or else a blank."""
    contexts = config.context_space
    reported = contexts.grid(contexts.reported) if contexts.reported else []
    pages = []
    for drawn in grid:
        parts = [Page(context=drawn | told, unseen=contexts.unseen(drawn)) for told in reported]
        blank = Page(context=drawn, unseen=contexts.unseen(drawn), parts=parts)
        pages.append(next((page for page in known if page.context == drawn), blank))
    return pages


def evaluation_grid(config: Config) -> list[Setting]:
    """The contexts of training, and then those of `also_evaluate`."""
    settings = [
        setting for chosen in ({}, *config.also_evaluate) for setting in config.context_space.drawn_grid(chosen)
    ]
    return [setting for i, setting in enumerate(settings) if setting not in settings[:i]]
