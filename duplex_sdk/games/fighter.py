"""Scripted fighters for the arena: the bar that a trained lead has to clear, and proof that several ways win."""

from typing import NamedTuple

import numpy as np

from duplex_sdk.games import arena


class Tactics(NamedTuple):
    """How strongly a fighter is drawn to each thing, and from how far it attacks."""

    loot: float
    enemy: float
    cover: float
    caution: float  # the push away from a brute that is close
    attack_range: float


TACTICS = {
    "all-rounder": Tactics(loot=1, enemy=0, cover=0, caution=0, attack_range=3),
    "brawler": Tactics(loot=0, enemy=1, cover=0, caution=0, attack_range=arena.BOW_REACH),
    "archer": Tactics(loot=0, enemy=0, cover=1, caution=0, attack_range=arena.BOW_REACH),
    "looter": Tactics(loot=1, enemy=0, cover=0, caution=0.5, attack_range=0),
}


def fight(seen: dict[str, np.ndarray], mask: np.ndarray, tactics: Tactics) -> dict[str, np.ndarray]:
    """Dodges blows that are about to land and heals when that wastes nothing, seeing only what a policy sees."""
    own, nearest, coin = seen["self"], seen["enemies"][:, 0], seen["loot"][:, 0]
    distance, gunner, wind_up = nearest[:, 2], seen["enemies"][..., 3] > 0, seen["enemies"][..., 5]
    pull = tactics.enemy - tactics.caution * (distance < 3) * ~gunner[:, 0]
    move = tactics.loot * coin[:, :2] + pull[:, None] * nearest[:, :2] + tactics.cover * own[:, 6:8]
    steps_left = (1 - wind_up) * np.where(gunner, arena.WIND_UP.max(), arena.WIND_UP.min())
    threatened = ((steps_left < 1.5) & ~(gunner & (own[:, 9:] > 0))).any(1)
    wishes = distance < tactics.attack_range, threatened, own[:, 2] <= arena.HEALTH - arena.HEALING
    buttons = {
        name: wish * mask[:, 2 * i + 1] for i, (name, wish) in enumerate(zip(arena.BUTTONS, wishes, strict=True))
    }
    move = np.where(buttons["attack"][:, None], nearest[:, :2], move)
    return {"move": move / np.linalg.norm(move, axis=1, keepdims=True).clip(min=1e-6), **buttons}


def score(tactics: Tactics, matches: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each match's return, and whether it was won."""
    game = arena.Arena(matches)
    seen, info = game.reset(seed=seed)
    returns, wins, playing = np.zeros(matches), np.zeros(matches), np.ones(matches, bool)
    while playing.any():
        seen, reward, dead, over, info = game.step(fight(seen, info["action_mask"], tactics))
        returns, wins = returns + playing * reward, wins + playing * info["won"]
        playing &= ~(dead | over)
    return returns, wins
