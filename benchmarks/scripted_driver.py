"""The scripted driver's distance on the episodes that measure the racer casts: python benchmarks/scripted_driver.py"""

import numpy as np
from records import record
from suite import UNSEEN_SEEDS

from duplex_sdk.games import racer
from duplex_sdk.games.driver import drive


def main() -> None:
    game = racer.Racer(len(UNSEEN_SEEDS))
    observations = game.reset(seed=UNSEEN_SEEDS[0])[0]
    metres, contact = np.zeros((2, game.num_envs))
    for _ in range(racer.STEPS):
        observations, reward, _dead, _over, info = game.step(drive(observations))
        metres += reward
        contact += info["contact"] / racer.STEPS
    record("scripted_driver", "racer", {"metres": metres.mean(), "contact": contact.mean()})


if __name__ == "__main__":
    main()
