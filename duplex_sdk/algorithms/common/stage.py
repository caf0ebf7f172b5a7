"""How far along its schedules a run is. A larger budget makes the spent share fall, but the stage holds."""

# Training so far was only a trial if it is under this share of all the learning that the new budget allows.
TRIAL_SHARE, BRIEF_TRIAL_SHARE = 1 / 32, 1 / 8
BRIEF_UPDATES = 2000


def was_trial(share: float, updates: int) -> bool:
    """Whether too little has been learned to be worth keeping at the cost of a cold and settled run."""
    return not updates or share < (BRIEF_TRIAL_SHARE if updates < BRIEF_UPDATES else TRIAL_SHARE)
