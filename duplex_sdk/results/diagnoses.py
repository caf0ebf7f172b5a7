"""What went wrong with a cast, in plain words, with a remedy that fits the evidence.

In the commands, RUN stands for the run's folder and NEW for another, since a manifest and a report name no folders.
"""

import math
import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from duplex_sdk.config import Config
from duplex_sdk.errors import some
from duplex_sdk.results.controls import Controls, DialResponse
from duplex_sdk.results.figures import CharacterFigures, Figures, describe_context
from duplex_sdk.results.verdicts import FIRST_EPISODES, STALLING, has_room

TIGHT_SHARE = 0.4  # a character with no more of its own style than this was lost to the floor
LEAST_USEFUL_STEPS = 50_000


@dataclass(frozen=True)
class Diagnosis:
    figures: Figures
    controls: Controls
    config: Config
    made: Collection[str]  # the characters that the designer made
    steps: int  # of training
    seconds: float  # as budget.minutes counts them
    hurried: bool = False  # the finish left something undone for want of time
    undecided: bool = False  # and more episodes would still settle some verdict
    calibrated: bool = True
    still_rising: bool = False  # the lead was, when training ended
    updated: bool = True  # whether training changed the network at all
    changed_files: Sequence[str] = ()  # of the game, since training
    figures_are_current: bool = True  # measured in the game as it now is

    def problems(self) -> list[str]:
        """A duplicate or a constant trait counts only if it is so in every context; a miss counts in any."""
        figures = self.figures
        problems = [*self.changed_game(), *self._nothing_learned(), *self._out_of_time()]
        if self.still_rising and figures.learned:
            problems.append(
                "The lead was still improving when training ended, so the floor is measured against a weaker player "
                f"than this game allows. {self._train_longer}."
            )
        if figures.not_measured:
            problems.append(self.not_measured(figures.not_measured))
        for character in figures.characters:
            problems += self.about(character)
        problems += [
            f"The game chose {describe_context(context)} too seldom to measure. Play more episodes with "
            "`duplex evaluate RUN --episodes 200`, or remove that context's `info` so that training chooses it."
            for context in figures.unmeasured
        ]
        problems += [*self._weak_mixtures(), *self._constant_traits()]
        return problems + [problem for dial in self.controls.dials for problem in self._idle_dial(dial)]

    def about(self, character: CharacterFigures) -> list[str]:
        """The problems of one character."""
        problems = list(self._duplicate(character))
        if self.figures.learned and character.difficulty == 1:
            problems = [*self._under_floor(character.name), *self._stalling(character.name), *problems]
            if character.reined_in and character.reined_in.own_share <= TIGHT_SHARE:
                lost = "most" if character.reined_in.own_share else "all"
                problems.append(
                    f"The floor is too tight for {character.name}: keeping it cost {lost} of the style. "
                    f"{self._lower_floor}, or {_lower(self._train_longer)}."
                )
        return problems

    @staticmethod
    def not_measured(names: Sequence[str]) -> str:
        return f"Nothing is known yet of how {some(names)} would play. Run `duplex evaluate RUN`, and then export."

    @property
    def _parts(self) -> list[Figures]:
        return [part for part in self.figures.by_context if not part.unseen] or [self.figures]

    @property
    def _train_longer(self) -> str:
        budget = self.config.budget
        steps = max(2 * self.steps, LEAST_USEFUL_STEPS)
        minutes = math.ceil(self.seconds / 60 * steps / max(self.steps, 1))
        limits = []
        if budget.steps and steps > budget.steps:
            limits.append(f"--set budget.steps={steps}")
        if budget.minutes and minutes > budget.minutes:
            limits.append(f"--set budget.minutes={minutes}")
        return f"Train for longer with `duplex train --out RUN --resume {' '.join(limits)}`"

    @property
    def _lower_floor(self) -> str:
        return f"Lower the floor with {_new_run(f'cast.quality_floor={max(self.figures.quality_floor - 0.1, 0):.2g}')}"

    def changed_game(self) -> Iterator[str]:
        if self.changed_files:
            figures = (
                "These figures are from the game as it is now."
                if self.figures_are_current
                else "These figures are from the game as it was; `duplex evaluate RUN` measures it as it is."
            )
            yield f"The game has changed since this cast was trained: {some(self.changed_files)}. {figures}"

    def _nothing_learned(self) -> Iterator[str]:
        if not self.updated:
            yield f"Nothing was learned: the budget ended before the network's first update. {self._train_longer}."
        elif self.undecided:
            return
        elif not self.figures.learned and self.figures.episodes < FIRST_EPISODES:
            yield "These are too few episodes to tell whether anything was learned. Run `duplex evaluate RUN`."
        elif not self.figures.learned:
            yield (
                "Nothing was learned: no character clearly beats random play and an untrained network. "
                f"{self._train_longer}, or check the reward."
            )
        else:
            for part in (part for part in self._parts if not part.learned):
                yield f"Nobody clearly beats random play{_where(part)}. {self._train_longer}, or check the reward."

    def _out_of_time(self) -> Iterator[str]:
        if not (self.hurried and self.updated):
            return
        undone = []
        unconfirmed = [c.name for c in self.figures.characters if c.difficulty == 1 and not c.meets_floor]
        if self.undecided and not self.figures.learned:
            undone.append("to tell whether anything was learned")
        elif self.undecided and unconfirmed:
            undone.append(f"to confirm the quality floor for {some(unconfirmed)}")
        if self.config.cast.calibrate and not self.calibrated:
            undone.append("to calibrate the controls")
        if self.figures.crowd_return is None:
            undone.append("to try a crowd")
        yield (
            f"budget.minutes left too little time {', or '.join(undone) or 'for all of the last checks'}. "
            "To complete the cast without training it further, run "
            f"`duplex train --out RUN --resume --set budget.minutes=null --set budget.steps={self.steps}`."
        )

    def _in_contexts(self, name: str) -> Iterator[tuple[Figures, CharacterFigures]]:
        return ((part, own) for part in self._parts for own in part.characters if own.name == name and part.learned)

    def _under_floor(self, name: str) -> Iterator[str]:
        misses = [(part, own) for part, own in self._in_contexts(name) if not own.meets_floor]
        if not misses:
            return
        part, own = min(misses, key=lambda miss: miss[1].quality)
        floor = self.figures.quality_floor
        where = _where(part) + _and_others(len(misses) - 1)
        interval = f"{own.quality:.3f} ({own.quality_low:.3f} to {own.quality_high:.3f}) against {floor:g}"
        if name in self.made:
            remedy = "Bring its line in characters.yaml nearer to a trained character, or give it a difficulty under 1"
        else:
            remedy = f"{self._train_longer}, or delete its line in characters.yaml"
        if own.quality < floor:
            surely = "is" if own.quality_high < floor else "is probably"
            yield f"{name} {surely} under the quality floor{where}: {interval}. {remedy}."
        elif not self.undecided:
            yield (
                f"{name} is too near the quality floor to confirm{where}: {interval}, in {own.episodes} episodes. "
                f"More may settle it, as in `duplex evaluate RUN --episodes {max(4 * own.episodes, 200)}`. "
                f"Otherwise, {_lower(remedy)}."
            )

    def _stalling(self, name: str) -> Iterator[str]:
        for part, own in sorted(self._in_contexts(name), key=lambda each: -each[1].stalled):
            surest = min(part.characters, key=lambda character: character.timed_out)
            if own.stalled >= STALLING and surest.timed_out <= own.stalled / 2:
                remedy = "Change its line in characters.yaml" if name in self.made else self._train_longer
                yield (
                    f"{name} stalls{_where(part)}: it runs out of time in {own.stalled:.0%} of its episodes, where "
                    f"{surest.name} does so in {surest.timed_out:.0%}. {remedy}, or have the game's reward punish "
                    "running out of time."
                )
                return

    def _duplicate(self, character: CharacterFigures) -> Iterator[str]:
        if not character.duplicate_of or (self.undecided and character.episodes < FIRST_EPISODES):
            return
        floor = self.figures.quality_floor
        diversity = self.config.algorithm.diversity
        if character.name in self.made or character.duplicate_of in self.made:
            remedy = "Change its blend or its dials"
        elif not self.figures.learned:
            remedy = self._train_longer
        elif character.reined_in or not has_room(character.quality, floor):
            remedy = f"The floor holds it back. {self._lower_floor}"
        else:
            push = _new_run(f"algorithm.diversity={2 * diversity or 1:g}")
            remedy = f"It has quality to spare. Push the characters further apart with {push}, add traits"
        yield f"{character.name} duplicates {character.duplicate_of}. {remedy}, or delete its line in characters.yaml."

    def _weak_mixtures(self) -> Iterator[str]:
        figures = self.figures
        weak = self.controls.weak_blends
        if not figures.learned:
            return
        if figures.crowd_quality_high is not None and figures.crowd_quality_high < figures.quality_floor:
            yield (
                f"A crowd of this cast is under the quality floor: {figures.crowd_quality:.3f} against "
                f"{figures.quality_floor:g}. Drop its weakest characters from characters.yaml, or "
                f"{_lower(self._train_longer)}."
            )
        if weak:
            pairs = [f"{' with '.join(blend.characters)} ({blend.quality:.2f})" for blend in weak]
            yield (
                f"Some even blends are under the quality floor: {some(pairs, 3)}. Blend other characters, or save "
                "the blend as a character to have it measured."
            )

    def _constant_traits(self) -> Iterator[str]:
        constant = self.figures.constant_traits
        # Among the observation's numbers, which stand in where no traits are named, some are bound to be constant.
        varied = any(set(character.traits) - set(constant) for character in self.figures.characters)
        if constant and (self.config.traits or not varied):
            yield (
                f"Nobody, random play included, ever changed {some(constant)}. "
                "Check how the game reports it, or choose traits that a player can change."
            )

    def _idle_dial(self, dial: DialResponse) -> Iterator[str]:
        idle = [i for i, moves in enumerate(dial.moves) if not moves]
        if not idle:
            return
        who = "" if len(idle) == len(dial.moves) else f" for {some([dial.characters[i] for i in idle])}"
        if dial.name in self.figures.constant_traits:
            remedy = "No player ever changed that trait. Check how the game reports it"
        elif self.figures.learned and all(dial.held_back[i] for i in idle):
            remedy = f"Turning it further costs more than the floor allows. {self._lower_floor}"
        else:
            remedy = f"The network has not learned to turn it. {self._train_longer}"
        yield f"The dial {dial.name} does nothing{who}. {remedy}, or take the dial away."


def with_folders(problem: str, run: Path) -> str:
    """The problem, with commands that can be pasted."""
    names = (run.with_name(f"{run.name}-{number}") for number in count(2)) if run.name else iter([Path("new-run")])
    new = next(name for name in names if not name.exists())
    folders = {"RUN": run, "RUN/config.yaml": run / "config.yaml", "NEW": new}

    def fill(command: re.Match[str]) -> str:
        words = command[1].split(" ")
        return "`" + " ".join(_quoted(folders[word]) if word in folders else word for word in words) + "`"

    return re.sub(r"`(duplex [^`]*)`", fill, problem)


def _quoted(path: Path) -> str:
    plain = re.fullmatch(r"[\w./\\:=,+-]+", str(path))
    return str(path) if plain else f'"{path}"' if os.name == "nt" else shlex.quote(str(path))


def _new_run(setting: str) -> str:
    return f"`duplex train RUN/config.yaml --out NEW --set {setting}`"


def _where(part: Figures) -> str:
    return f" with {describe_context(part.context)}" if part.context else ""


def _and_others(others: int) -> str:
    return f" and in {others} more of the contexts" if others else ""


def _lower(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
