"""The one owner of a run's cast as it ships. It follows characters.yaml and the game, and measures what is missing."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from duplex_sdk.config import Config
from duplex_sdk.envs.open import open_world
from duplex_sdk.errors import DuplexError
from duplex_sdk.evaluation.crowds import with_crowd
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.evaluation.measuring import Measurer, evaluation_grid, pages_for
from duplex_sdk.evaluation.planning import Plan, episodes_of
from duplex_sdk.evaluation.rollouts import EVALUATION_SEED
from duplex_sdk.networks.policy import Policy
from duplex_sdk.results.diagnoses import Diagnosis
from duplex_sdk.results.figures import Figures
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.names import descriptive_names
from duplex_sdk.results.roster import Roster
from duplex_sdk.results.scorebook import RANDOM, Scorebook
from duplex_sdk.results.shipped import Shipped, shipped_controls
from duplex_sdk.results.summary import summarise
from duplex_sdk.results.verdicts import FIRST_EPISODES
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.storage.measurements import Measurements
from duplex_sdk.storage.outcome import Outcome

logger = logging.getLogger(__name__)


class Keeper:
    def __init__(self, folder: RunFolder, config: Config, policy: Policy, outcome: Outcome) -> None:
        self.folder = folder
        self.config = config
        self.policy = policy
        self.outcome = outcome
        self.measurements = Measurements(folder, config, outcome)
        self.trained = Lineup.of_trained(policy.personalities())
        self._sources: tuple = ()  # what `_shipped` was made from
        self.shipped()

    def look_at_game(self) -> None:
        self.measurements.look_at_game()

    def roster(self) -> Roster:
        """As the file now is. Without one, the characters have descriptive names."""
        file = self.folder.characters
        names = [] if file.exists() else descriptive_names(self._summarise(self.outcome.book, self.trained))
        return Roster(file, self.policy.space, self.policy.personalities(), names)

    def shipped(self) -> Shipped:
        file = self.folder.characters
        book = self.measurements.latest()
        sources = (file.read_bytes() if file.exists() else None, book, self.measurements.changed_files)
        if sources != self._sources:
            is_current = book is self.measurements.current()
            if is_current:  # `also_evaluate` may have lost some contexts since
                grid = evaluation_grid(self.config)
                book = book.model_copy(update={"pages": [page for page in book.pages if page.context in grid]})
            self._shipped = self._ship(book, is_current)
            self._sources = sources
        return self._shipped

    def measure(self) -> Figures:
        self.look_at_game()
        lineup = self.shipped().lineup
        known = self.measurements.current()
        pages = pages_for(self.config, evaluation_grid(self.config), known.pages if known else ())
        book = Scorebook(seed=EVALUATION_SEED, pages=pages, drift=known.drift if known else None).model_copy(deep=True)
        plan = Plan(book, lineup, self.config.cast.quality_floor, self.outcome.steps)
        # A Unity game would have to be launched, or wait for the designer to press Play.
        if plan.wanted() and not self.config.env.player:
            try:
                with self._measurer(book) as measurer:
                    measurer.settle(lineup)
                self.measurements.keep(book)
            except DuplexError as error:
                logger.warning("The cast could not be measured. %s", str(error).strip().splitlines()[-1])
        return self.shipped().figures

    def evaluate(self, episodes: int | None, seed: int, contexts: Mapping[str, Any] | None) -> Figures:
        self.look_at_game()
        usual = seed == EVALUATION_SEED and not contexts
        lineup = self.shipped().lineup
        grid = self.config.context_space.drawn_grid(contexts) if contexts else evaluation_grid(self.config)
        book = Scorebook(seed=seed, pages=pages_for(self.config, grid))
        known = self.measurements.current() if usual else None
        with self._measurer(book) as measurer:
            if episodes is None:
                self._play_as_before(measurer, lineup, known)
                measurer.settle(lineup)
            else:
                measurer.play_everyone(lineup, episodes)
        if known and episodes:  # which may be fewer than a verdict needed
            larger = book.model_copy(deep=True)
            larger.keep_larger(known)
            self.measurements.keep(larger)
        elif usual and (episodes is None or episodes >= FIRST_EPISODES):
            self.measurements.keep(book)
        return self._ship(book, is_current=True).figures

    @staticmethod
    def _play_as_before(measurer: Measurer, lineup: Lineup, known: Scorebook | None) -> None:
        """So that a game that has not changed gives the figures that the run already shows."""
        players = {*lineup.personalities, lineup.crowd_player, RANDOM}
        for page in measurer.book.pages:
            for before in (before for before in known.pages if before.context == page.context) if known else ():
                counts = {player: episodes_of(before, player) for player in before.samples if player in players}
                measurer.play(page, lineup, counts)

    @contextmanager
    def _measurer(self, book: Scorebook) -> Iterator[Measurer]:
        with closing(open_world(self.config, self.policy.layout)) as world:
            self.policy.layout.require_same(world.layout)
            yield Measurer(Evaluator(world, self.policy, self.config), book, self.outcome.steps)

    def _summarise(self, book: Scorebook, lineup: Lineup) -> Figures:
        return summarise(book, lineup, self.config.cast.quality_floor, self.outcome.trait_scales, self.outcome.reins)

    def _ship(self, book: Scorebook, is_current: bool) -> Shipped:
        roster = self.roster()
        outcome = self.outcome
        lineup = with_crowd(self.trained.shipping(roster.characters), self.policy.space, outcome.crowd_reach)
        figures = self._summarise(book, lineup)
        controls = shipped_controls(outcome.controls, lineup.players, figures)
        # A second line for a trained character is the designer's own making.
        ids = dict.fromkeys(roster.vectors) | {name: own for own, name in roster.names.items()}
        diagnosis = Diagnosis(
            figures,
            controls,
            self.config,
            made=[name for name, own in ids.items() if own is None],
            steps=outcome.steps,
            seconds=outcome.budget_seconds,
            hurried=outcome.hurried,
            undecided=outcome.hurried and bool(Plan(book, self.trained, figures.quality_floor, outcome.steps).wanted()),
            calibrated=outcome.calibrated,
            still_rising=outcome.still_rising,
            updated=book.drift != 0,
            changed_files=self.measurements.changed_files,
            figures_are_current=is_current,
        )
        figures.problems = diagnosis.problems()
        return Shipped(
            roster.vectors, ids, figures, controls, outcome.crowd_reach, outcome.calibrated, lineup, diagnosis
        )
