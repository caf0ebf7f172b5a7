"""Who has to play more: few episodes where a verdict is clear, and more for as long as the call is close."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.scorebook import RANDOM, UNTRAINED, Page, Scorebook
from duplex_sdk.results.verdicts import (
    FIRST_EPISODES,
    STALLING,
    Standing,
    beats_random,
    best_of,
    has_improved,
    lead_over,
    stalls,
    standings,
    wilson,
)

# Episodes of one player in one context.
STRIDE = 4  # they go up in multiples of this
FEW_EPISODES = 8  # the least of random play and of a crowd
PATIENT_EPISODES = 64
MOST_EPISODES = 512
# Every look at a close call gives luck another chance. So it is looked at only when it has grown by this much,
# and for each of the first two doublings it has to clear the floor by this share more of its doubt.
LEAST_GROWTH = 1.25
CLEARANCE = 0.1
HOPE = 0.5  # a close call goes on while its lead on the floor is this share of what the most episodes could confirm
RANDOM_ERROR = 0.025  # of the way from random play to the best, which moves a quality of 0.8 by 0.005
RANDOM_SHARE = 0.03  # of training's steps, which random play may take to get there
RANDOM_STEPS = 2000  # which it may take after however short a training
RANDOM_DOUBT = 0.2  # beyond that, it goes on while its standard error is this share of a close call's doubt

Counts = dict[str, int]
"""How many episodes each player should have on a page."""

Wish = tuple[str, int]


class Plan:
    """No player takes more steps than training did, beyond its patient episodes."""

    def __init__(self, book: Scorebook, lineup: Lineup, floor: float, training_steps: int) -> None:
        self.book = book
        self.lineup = lineup
        self.floor = floor
        self.training_steps = training_steps
        self.rivals = list(lineup.personalities)
        self.crowds = [lineup.crowd_player] if lineup.crowd_player else []
        self.players = self.rivals + self.crowds

    def wanted(self, close_calls: bool = True) -> list[tuple[Page, Counts]]:
        """The next episodes to play, or none if every verdict is as clear as it will get."""
        return self._on_each_page(self._first_episodes) or self.to_judge(close_calls)

    def to_judge(self, close_calls: bool = True) -> list[tuple[Page, Counts]]:
        """The same, given that everyone has played."""
        if not has_improved(self.book, self.lineup.trained):
            # One context at a time, since a gain in any one settles it.
            return self._on_each_page(self._against_untrained)[:1]
        return self._on_each_page(self._doubts) if close_calls else []

    def _on_each_page(self, wishes: Callable[[Page], Iterable[Wish]]) -> list[tuple[Page, Counts]]:
        wanted = []
        for page in self.book.pages:
            counts: Counts = {}
            for player, count in wishes(page):
                if count > counts.get(player, episodes_of(page, player)):
                    counts[player] = count
            if counts:
                wanted.append((page, counts))
        return wanted

    def _first_episodes(self, _: Page) -> Iterator[Wish]:
        yield from ((player, FIRST_EPISODES) for player in self.rivals)
        yield from ((player, FEW_EPISODES) for player in (*self.crowds, RANDOM))

    def _against_untrained(self, page: Page) -> Iterator[Wish]:
        """A few episodes show a large gain. It takes more to show a small one, or to say that there is none."""
        played = episodes_of(page, UNTRAINED)
        if played < FIRST_EPISODES:
            yield UNTRAINED, max(2 * played, STRIDE)
            return
        best = best_of(page, self.lineup.trained)
        lead, luck = lead_over(page, best, UNTRAINED)
        if self.book.drift and 0 < lead <= luck:
            yield from ((player, min(2 * played, PATIENT_EPISODES)) for player in (best, UNTRAINED))

    def _doubts(self, page: Page) -> Iterator[Wish]:
        for part in page.parts:
            unmet = (player for player in (*self.rivals, RANDOM) if player not in part.samples)
            yield from (_doubled(page, player, PATIENT_EPISODES) for player in unmet)
        for part in page.finest(self.rivals):
            best = best_of(part, self.rivals)
            if beats_random(part, self.rivals):
                yield from self._rough_baseline(page, part)
                yield from self._close_to_the_floor(page, part)
                yield from self._maybe_stalling(page, part)
            elif part.samples[best].mean_return > part.samples[RANDOM].mean_return:
                yield from (_doubled(page, player, PATIENT_EPISODES) for player in (best, RANDOM))

    def _rough_baseline(self, page: Page, part: Page) -> Iterator[Wish]:
        random = part.samples[RANDOM]
        span = part.samples[best_of(part, self.rivals)].mean_return - random.mean_return
        affordable = max(RANDOM_SHARE * self.training_steps, RANDOM_STEPS) / self._steps_each(page, RANDOM)
        if random.return_error > RANDOM_ERROR * span and 2 * episodes_of(page, RANDOM) <= affordable:
            yield _doubled(page, RANDOM, MOST_EPISODES)

    def _close_to_the_floor(self, page: Page, part: Page) -> Iterator[Wish]:
        held = [player for player in self.lineup.players.values() if self.lineup.difficulty(player) == 1]
        random = part.samples[RANDOM]
        for player, standing in standings(part, held, self.rivals).items():
            if not self._is_open(page, player, standing):
                continue
            # The player and whoever it is compared with go up together, the least known first.
            compared = (player, standing.best, standing.threat)
            count = self._next_count(min(episodes_of(page, each) for each in compared), standing)
            yield from ((each, min(count, self._most(page, player))) for each in compared)
            span = part.samples[standing.best].mean_return - random.mean_return
            if (1 - standing.quality) * random.return_error / span > RANDOM_DOUBT * (standing.quality - standing.low):
                yield _doubled(page, RANDOM, self._most(page, RANDOM))

    def _is_open(self, page: Page, player: str, standing: Standing) -> bool:
        """Whether the player is not yet clear of the floor, and more episodes could make it so."""
        played = episodes_of(page, player)
        doubt_at_most = (standing.quality - standing.low) * np.sqrt(played / self._most(page, player))
        had_its_chance = played >= max(PATIENT_EPISODES, episodes_of(page, standing.best))
        hopeless = had_its_chance and standing.quality - self.floor < HOPE * doubt_at_most
        return standing.quality - _lead_needed(standing, played) < self.floor <= standing.high and not hopeless

    def _next_count(self, played: int, standing: Standing) -> int:
        """The fewest episodes that could confirm a quality like this one, but no more than twice those `played`."""
        needed = _lead_needed(standing, played)
        lead = max(standing.quality - self.floor, needed / 2)
        count = played * max(needed / lead, LEAST_GROWTH)
        return STRIDE * math.ceil(count / STRIDE)

    def _maybe_stalling(self, page: Page, part: Page) -> Iterator[Wish]:
        for player, share in stalls(part, self.rivals, self.floor).items():
            sample = part.samples[player]
            low, high = wilson(share, sample.episodes)
            if share and low < STALLING < high:
                yield _doubled(page, player, 2 * PATIENT_EPISODES)
            elif not sample.timed_out and part.samples[RANDOM].timed_out:  # the first few would miss one stall in eight
                yield player, 2 * FIRST_EPISODES

    def _most(self, page: Page, player: str) -> int:
        affordable = 2 ** np.floor(np.log2(max(self.training_steps / self._steps_each(page, player), 1)))
        return int(np.clip(affordable, PATIENT_EPISODES, MOST_EPISODES))

    def _steps_each(self, page: Page, player: str) -> float:
        """For one episode in every context."""
        return page.samples[player].episode_length * len(self.book.pages) * max(len(page.parts), 1)


def _lead_needed(standing: Standing, played: int) -> float:
    """Over the floor, for a player to stop."""
    doublings = np.clip(np.log2(played / FIRST_EPISODES), 0, 2)
    return (standing.quality - standing.low) * (1 + CLEARANCE * doublings)


def _doubled(page: Page, player: str, most: int) -> Wish:
    return player, min(2 * episodes_of(page, player), most)


def episodes_of(page: Page, player: str) -> int:
    """For each context, where those that the game chooses share a page."""
    return page.samples[player].episodes // max(len(page.parts), 1) if player in page.samples else 0
