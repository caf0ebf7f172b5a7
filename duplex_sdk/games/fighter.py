"""Scripted fighters for the arena: the bar that a trained lead has to clear, and proof that several ways win."""

from typing import NamedTuple

import numpy as np

from duplex_sdk.games import arena

CLOSE = 3  # metres, within which a brute is one to keep away from
DODGE_WITHIN = 1.5  # steps before a blow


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
    health = seen["self"][:, 2]
    to_cover = seen["self"][:, 6:8]
    in_cover = seen["self"][:, 9:] > 0
    to_coin = seen["loot"][:, 0, :2]
    to_enemy = seen["enemies"][:, 0, :2]
    distance = seen["enemies"][:, 0, 2]
    gunner = seen["enemies"][..., 3] > 0
    wind_up = seen["enemies"][..., 5]

    steps_left = (1 - wind_up) * np.where(gunner, arena.WIND_UP.max(), arena.WIND_UP.min())
    wishes = {
        "attack": distance < tactics.attack_range,
        "dodge": ((steps_left < DODGE_WITHIN) & ~(gunner & in_cover)).any(1),
        "heal": health <= arena.HEALTH - arena.HEALING,
    }
    ready = mask[:, 1::2]
    buttons = {name: np.where(wishes[name], ready[:, i], 0) for i, name in enumerate(arena.BUTTONS)}

    brute_is_close = (distance < CLOSE) & ~gunner[:, 0]
    pull = tactics.enemy - np.where(brute_is_close, tactics.caution, 0)
    move = tactics.loot * to_coin + pull[:, None] * to_enemy + tactics.cover * to_cover
    move = np.where(buttons["attack"][:, None], to_enemy, move)
    return {"move": move / np.linalg.norm(move, axis=1, keepdims=True).clip(min=1e-6), **buttons}


def score(tactics: Tactics, matches: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each match's return, and whether it was won."""
    game = arena.Arena(matches)
    seen, info = game.reset(seed=seed)
    returns = np.zeros(matches)
    wins = np.zeros(matches)
    playing = np.ones(matches, bool)
    while playing.any():
        seen, reward, dead, over, info = game.step(fight(seen, info["action_mask"], tactics))
        returns[playing] += reward[playing]
        wins[playing] += info["won"][playing]
        playing &= ~(dead | over)
    return returns, wins
