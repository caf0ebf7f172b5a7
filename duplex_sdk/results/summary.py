"""From a scorebook to the figures of the characters that ship."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from duplex_sdk.results.figures import VISIBLE, CharacterFigures, Figures, Rein, nearest_distances
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.scorebook import RANDOM, Page, Sample, Scorebook
from duplex_sdk.results.verdicts import beats_random, best_of, has_improved, stalls, standings

ROUNDING = 1e-9  # of a trait's size


def summarise(
    book: Scorebook, lineup: Lineup, floor: float, trait_scales: Mapping[str, float], reins: Mapping[str, Rein]
) -> Figures:
    """`reins` are under training's names. The figures have no `problems` yet."""
    rivals = [player for player in lineup.personalities if book.has(player)]
    improved = has_improved(book, lineup.trained)
    parts = []
    for page in book.finest(rivals):
        learned = improved and beats_random(page, rivals)
        characters = _characters(page, lineup, rivals, floor, learned, reins)
        _mark_duplicates(characters, trait_scales)
        parts.append(_in_context(page, lineup, rivals, characters, learned, floor, book.seed))
    whole = _over_contexts(parts) if parts[0].context else parts[0]
    not_measured = [name for name, player in lineup.players.items() if player not in rivals]
    return whole.model_copy(update={"not_measured": not_measured, "unmeasured": book.unmeasured(rivals)})


def _characters(
    page: Page, lineup: Lineup, rivals: list[str], floor: float, learned: bool, reins: Mapping[str, Rein]
) -> list[CharacterFigures]:
    standing = standings(page, rivals, rivals)
    stalled = stalls(page, rivals, floor)
    first_names = {player: name for name, player in reversed(lineup.players.items())}
    characters = []
    for name, player in lineup.players.items():
        if player not in rivals:
            continue
        rein = reins.get(player)
        characters.append(
            CharacterFigures(
                name=name,
                quality=standing[player].quality,
                quality_low=standing[player].low,
                quality_high=standing[player].high,
                meets_floor=bool(learned and standing[player].low >= floor),
                duplicate_of=None,
                reined_in=rein and rein.model_copy(update={"towards": first_names.get(rein.towards, rein.towards)}),
                stalled=stalled[player],
                difficulty=lineup.difficulty(player),
                **page.samples[player].model_dump(exclude={"scatter", "returns", "late_seeds"}),
            )
        )
    return characters


def _mark_duplicates(characters: list[CharacterFigures], trait_scales: Mapping[str, float]) -> None:
    """A duplicate is a character that no trait tells apart from an earlier one of the same difficulty."""
    means = np.array([list(character.traits.values()) for character in characters])
    variances = np.array([np.square([*c.trait_errors.values()]) * (c.episodes - 1) for c in characters])
    least = VISIBLE * np.array(list(trait_scales.values()))
    for i, character in enumerate(characters):
        noise = np.maximum(np.sqrt((variances[i] + variances[:i]) / 2), least)
        alike = np.flatnonzero((np.abs(means[i] - means[:i]) <= noise).all(1))
        twins = (characters[j].name for j in alike if characters[j].difficulty == character.difficulty)
        character.duplicate_of = next(twins, None)


def _in_context(
    page: Page,
    lineup: Lineup,
    rivals: list[str],
    characters: list[CharacterFigures],
    learned: bool,
    floor: float,
    seed: int,
) -> Figures:
    random = page.samples[RANDOM]
    best = page.samples[best_of(page, rivals)]
    crowd_player = lineup.crowd_player or ""
    crowd = standings(page, [crowd_player], rivals)[crowd_player] if crowd_player in page.samples else None
    shipped = [page.samples[lineup.players[character.name]] for character in characters] or [best]
    distances = nearest_distances(np.array([list(sample.traits.values()) for sample in shipped]))
    return Figures(
        characters=characters,
        episodes=min(sample.episodes for sample in shipped),
        seed=seed,
        quality_floor=floor,
        random_return=random.mean_return,
        random_error=random.return_error,
        best_return=best.mean_return,
        worst_quality=min((character.quality for character in characters if character.difficulty == 1), default=1),
        spread=distances.mean(),
        closest_pair=distances.min(),
        scatter=float(np.mean([sample.scatter for sample in shipped])),
        crowd_return=page.samples[crowd_player].mean_return if crowd else None,
        crowd_quality=crowd.quality if crowd else None,
        crowd_quality_high=crowd.high if crowd else None,
        learned=learned,
        constant_traits=_constant_traits(random, [page.samples[player] for player in rivals]),
        context=page.context,
        unseen=page.unseen,
    )


def _constant_traits(random: Sample, others: Sequence[Sample]) -> list[str]:
    def still(sample: Sample, name: str, value: float) -> bool:
        return abs(sample.traits[name] - value) + sample.trait_errors[name] <= ROUNDING * abs(value)

    return [name for name, value in random.traits.items() if all(still(s, name, value) for s in (random, *others))]


def _over_contexts(parts: list[Figures]) -> Figures:
    """Returns and traits are means over the contexts of training, and quality is the worst among them."""
    seen = [part for part in parts if not part.unseen] or parts
    with_crowd = [part for part in seen if part.crowd_return is not None]
    whole = {
        **_means(seen, "random_return", "best_return", "spread", "scatter"),
        **_least(seen, "episodes", "worst_quality", "closest_pair"),
        **(
            _means(with_crowd, "crowd_return") | _least(with_crowd, "crowd_quality", "crowd_quality_high")
            if with_crowd
            else {}
        ),
        "random_error": _error_of_mean([part.random_error for part in seen]),
        "characters": [_character_over_contexts(each) for each in zip(*(p.characters for p in seen), strict=True)],
        "learned": any(part.learned for part in seen),
        "constant_traits": [name for name in seen[0].constant_traits if all(name in p.constant_traits for p in seen)],
    }
    return seen[0].model_copy(update=whole | {"context": {}, "unseen": False, "by_context": parts})


def _character_over_contexts(each: Sequence[CharacterFigures]) -> CharacterFigures:
    first = each[0]
    changes = {
        **_means(each, "mean_return", "episode_length", "timed_out", "stalled"),
        **_least(each, "episodes", "quality", "quality_low", "quality_high", "meets_floor"),
        "return_error": _error_of_mean([character.return_error for character in each]),
        "traits": {name: float(np.mean([character.traits[name] for character in each])) for name in first.traits},
        "trait_errors": {name: _error_of_mean([c.trait_errors[name] for c in each]) for name in first.traits},
        "duplicate_of": first.duplicate_of if all(character.duplicate_of for character in each) else None,
    }
    return first.model_copy(update=changes)


def _means(things: Sequence[BaseModel], *names: str) -> dict[str, Any]:
    return {name: float(np.mean([getattr(thing, name) for thing in things])) for name in names}


def _least(things: Sequence[BaseModel], *names: str) -> dict[str, Any]:
    return {name: min(getattr(thing, name) for thing in things) for name in names}


def _error_of_mean(errors: Sequence[float]) -> float:
    return float(np.linalg.norm(errors) / len(errors))
