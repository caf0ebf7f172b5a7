"""How far along its schedules a run is. A larger budget makes the spent share fall, but the stage holds."""

from duplex_sdk.algorithms.common.tuning import SHARED


def was_trial(share: float, updates: int) -> bool:
    """Whether too little has been learned to be worth keeping at the cost of a cold and settled run."""
    least = SHARED.brief_trial_share if updates < SHARED.brief_updates else SHARED.trial_share
    return not updates or share < least
