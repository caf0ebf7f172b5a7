"""Filling in a scorebook: few episodes where a verdict is clear, and more for as long as the call is close."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode, team_episode
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.evaluation.untrained import drift, play_untrained
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.scorebook import RANDOM, UNTRAINED, Page, Scorebook, sample_of
from duplex_sdk.results.verdicts import (
    STALLING,
    beats_random,
    best_of,
    has_improved,
    lead_over,
    stalls,
    standings,
    wilson,
)
from duplex_sdk.spec.contexts import Setting

# Episodes of one player in one context. They double from the first count, so that a measurement repeats exactly.
FIRST_EPISODES = 16
PATIENT_EPISODES = 64
MOST_EPISODES = 512
RANDOM_ERROR = 0.025  # of the way from random play to the best, which moves a quality of 0.8 by 0.005
HOPE = 0.5  # a close call goes on while its lead on the floor is this share of what the most episodes could confirm


class Plan:
    """Decides who has to play more. No player takes more steps than training did, beyond its patient episodes."""

    def __init__(self, book: Scorebook, lineup: Lineup, floor: float, training_steps: int) -> None:
        self.book = book
        self.lineup = lineup
        self.floor = floor
        self.training_steps = training_steps
        self.rivals = list(lineup.personalities)
        self.players = self.rivals + ([lineup.crowd_player] if lineup.crowd_player else [])

    def wanted(self) -> Iterator[tuple[Page, dict[str, int]]]:
        """Pages on which some players need more episodes, and how many each should then have."""
        for page in self.book.pages:
            if missing := [player for player in (*self.players, RANDOM) if player not in page.samples]:
                yield page, dict.fromkeys(missing, FIRST_EPISODES)
        if not all(page.has(self.players) for page in self.book.pages):
            return
        if not has_improved(self.book, self.lineup.trained):
            yield from self._against_untrained()
            return
        for page in self.book.pages:
            counts: dict[str, int] = defaultdict(int)
            for player, count in self._doubts(page):
                counts[player] = max(counts[player], count)
            if more := {player: count for player, count in counts.items() if count > episodes_of(page, player)}:
                yield page, more

    def _against_untrained(self) -> Iterator[tuple[Page, dict[str, int]]]:
        """One context at a time, since a gain in any one settles it."""
        for page in self.book.pages:
            best = best_of(page, self.lineup.trained)
            if UNTRAINED not in page.samples:
                yield page, {UNTRAINED: FIRST_EPISODES}
                return
            played = episodes_of(page, UNTRAINED)
            lead, luck = lead_over(page, best, UNTRAINED)
            if self.book.drift and 0 < lead <= luck and played < PATIENT_EPISODES:
                yield page, dict.fromkeys((best, UNTRAINED), 2 * played)
                return

    def _doubts(self, page: Page) -> Iterator[tuple[str, int]]:
        """Players whose figures leave a verdict open, each with the episodes that it should have next."""
        for part in page.parts:
            yield from (
                self._doubled(page, p, PATIENT_EPISODES) for p in (*self.rivals, RANDOM) if p not in part.samples
            )
        for part in page.finest(self.rivals):
            best = best_of(part, self.rivals)
            span = part.samples[best].mean_return - part.samples[RANDOM].mean_return
            if not beats_random(part, self.rivals):
                yield from (self._doubled(page, player, PATIENT_EPISODES) for player in (best, RANDOM) if span > 0)
                continue
            if part.samples[RANDOM].return_error > RANDOM_ERROR * span:
                yield self._doubled(page, RANDOM, self._most(page, RANDOM))
            yield from self._close_to_the_floor(page, part)
            yield from self._maybe_stalling(page, part)

    def _maybe_stalling(self, page: Page, part: Page) -> Iterator[tuple[str, int]]:
        for player, share in stalls(part, self.rivals, self.floor).items():
            sample = part.samples[player]
            low, high = wilson(share, sample.episodes)
            if share and low < STALLING < high:
                yield self._doubled(page, player, 2 * PATIENT_EPISODES)
            elif not sample.timed_out and part.samples[RANDOM].timed_out:  # the first few would miss one stall in eight
                yield player, 2 * FIRST_EPISODES

    def _close_to_the_floor(self, page: Page, part: Page) -> Iterator[tuple[str, int]]:
        held = [p for p in self.lineup.players.values() if self.lineup.difficulty(p) == 1]
        held += [p for p in self.players[len(self.rivals) :] if p in part.samples]
        for player, standing in standings(part, held, self.rivals).items():
            played = episodes_of(page, player)
            most = self._most(page, player)
            doubt_at_most = (standing.quality - standing.low) * np.sqrt(played / most)
            had_its_chance = played >= max(PATIENT_EPISODES, episodes_of(page, standing.best))
            hopeless = had_its_chance and standing.quality - self.floor < HOPE * doubt_at_most
            if standing.low < self.floor <= standing.high and not hopeless:
                # The player and whoever it is compared with go up together, the least known first.
                compared = (player, standing.best, standing.threat)
                count = min(2 * min(episodes_of(page, each) for each in compared), most)
                yield from ((each, count) for each in compared)

    def _doubled(self, page: Page, player: str, most: int) -> tuple[str, int]:
        return player, min(2 * episodes_of(page, player), most)

    def _most(self, page: Page, player: str) -> int:
        steps_each = page.samples[player].episode_length * len(self.book.pages) * max(len(page.parts), 1)
        affordable = 2 ** np.floor(np.log2(max(self.training_steps / steps_each, 1)))
        return int(np.clip(affordable, PATIENT_EPISODES, MOST_EPISODES))


class Measurer:
    """Plays what a plan asks for, and enters it in the book."""

    def __init__(self, evaluator: Evaluator, book: Scorebook, training_steps: int) -> None:
        self.evaluator = evaluator
        self.book = book
        self.training_steps = training_steps
        self._episodes: dict[tuple[str, str], list[Episode]] = defaultdict(list)  # by context and player
        evaluator.export(book.seed)
        book.drift = drift(evaluator.policy, evaluator.config)

    def settle(self, lineup: Lineup) -> None:
        """Play until every verdict is clear, or more episodes would not make it so."""
        plan = Plan(self.book, lineup, self.evaluator.config.cast.quality_floor, self.training_steps)
        while wanted := list(plan.wanted()):
            for page, counts in wanted:
                self.play(page, lineup, counts)

    def play_everyone(self, lineup: Lineup, episodes: int) -> None:
        """Exactly these episodes of the characters and the crowd, and what else it takes to judge them."""
        plan = Plan(self.book, lineup, self.evaluator.config.cast.quality_floor, self.training_steps)
        wanted = [(page, dict.fromkeys([*plan.players, RANDOM], episodes)) for page in self.book.pages]
        while wanted:
            for page, counts in wanted:
                self.play(page, lineup, counts)
            baselines = (
                (page, {p: n for p, n in more.items() if p not in plan.players}) for page, more in plan.wanted()
            )
            wanted = [(page, counts) for page, counts in baselines if counts]

    def play(self, page: Page, lineup: Lineup, counts: dict[str, int]) -> None:
        """Bring each player up to its count of episodes."""
        parts = max(len(page.parts), 1)
        while True:
            rounds: dict[range, list[str]] = defaultdict(list)  # who plays which seeds next
            for player, count in counts.items():
                played = len(self._episodes[str(page.context), player]) // parts
                if played < count:
                    upto = min(max(2 ** played.bit_length(), FIRST_EPISODES), count)
                    rounds[self.evaluator.seeds(self.book.seed, upto)[played * parts :]].append(player)
            if not rounds:
                return
            for seeds, players in rounds.items():
                for player, episodes in self._play_round(page, lineup, players, seeds).items():
                    self._episodes[str(page.context), player] += episodes
                    self._enter(page, player)

    def forget(self, player: str) -> None:
        """For a character that the policy has changed."""
        for page in self.book.pages:
            self._episodes.pop((str(page.context), player), None)
            for each in (page, *page.parts):
                each.samples.pop(player, None)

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

    def _enter(self, page: Page, player: str) -> None:
        played = self._episodes[str(page.context), player]
        traits = self.evaluator.policy.layout.traits
        episodes = dict(enumerate(played, self.book.seed))
        page.samples[player] = sample_of(episodes, traits)
        reports = self.evaluator.nearest_report(played) if page.parts else np.empty(0)
        for number, part in enumerate(page.parts):
            met = {seed: episodes[seed] for seed, report in zip(episodes, reports, strict=True) if report == number}
            if met:
                part.samples[player] = sample_of(met, traits)


def episodes_of(page: Page, player: str) -> int:
    """For each context, where those that the game chooses share a page."""
    return page.samples[player].episodes // max(len(page.parts), 1)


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
