"""What went wrong with a cast, in plain words and with a remedy."""

from collections.abc import Sequence

from duplex_sdk.analysis.figures import Figures, describe_context

TIGHT_SHARE = 0.4  # a character with no more of its own style than this was lost to the floor


def diagnose(figures: Figures, idle_dials: Sequence[str] = ()) -> list[str]:
    """A duplicate or a constant trait counts only if it is so in every context; a miss counts in any."""
    problems, floor = [], figures.quality_floor
    for part in [part for part in figures.by_context if not part.unseen] or [figures]:
        where = f" with {describe_context(part.context)}" if part.context else ""
        if not part.learned:
            problems.append(f"No character clearly beats random play{where}. Train for longer, or check the reward.")
        problems += [
            f"{character.name} is under the quality floor{where}: {character.quality:.3f} against {floor:g}. "
            "Train for longer, or lower cast.quality_floor."
            for character in part.characters
            if not character.meets_floor and character.difficulty == 1
        ]
    least = figures.random_return + floor * (figures.best_return - figures.random_return)
    if figures.learned and figures.crowd_return is not None and figures.crowd_return < least:
        problems.append(
            f"A crowd of random latents is under the quality floor: it returns {figures.crowd_return:.5g} against "
            f"{least:.5g}. Train for longer, lower algorithm.diversity, or ship only the characters."
        )
    problems += [
        f"{character.name} duplicates {character.duplicate_of}. "
        "Train for longer, add traits, lower cast.quality_floor or use a smaller cast."
        for character in figures.characters
        if character.duplicate_of and character.difficulty == 1
    ]
    problems += [
        f"The game chose {describe_context(context)} too seldom to measure. Evaluate more episodes, or draw it instead."
        for context in figures.unmeasured
    ]
    squeezed = [
        character.name
        for character in figures.characters
        if character.reined_in and character.reined_in.own_share <= TIGHT_SHARE
    ]
    if squeezed and figures.learned:
        problems.append(
            f"The floor is too tight for {', '.join(squeezed)}: keeping it cost most of the style. "
            "Lower cast.quality_floor, or train for longer."
        )
    if figures.constant_traits:
        problems.append(
            f"Nobody, random play included, ever changed {', '.join(figures.constant_traits)}. "
            "Check how the game reports it, or choose traits that a player can change."
        )
    return problems + [
        f"The dial {name} does nothing. Either no player can change it, or none can without falling under the floor. "
        "Lower cast.quality_floor, train for longer, or take its dial away."
        for name in idle_dials
    ]
