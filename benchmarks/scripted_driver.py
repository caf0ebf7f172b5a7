"""The scripted driver's distance on the episodes that score the racer casts: python benchmarks/scripted_driver.py"""

import numpy as np
from casts import SCORING_SEED

from duplex_sdk.games import racer
from duplex_sdk.games.driver import drive

game = racer.Racer(20)
observations, _ = game.reset(seed=SCORING_SEED)
metres, contact = np.zeros((2, game.num_envs))
for _ in range(racer.STEPS):
    observations, reward, *_, info = game.step(drive(observations))
    metres += reward
    contact += info["contact"] / racer.STEPS
print(f"The scripted driver covers {metres.mean():.0f} m, touching traffic {contact.mean():.1%} of the time.")
