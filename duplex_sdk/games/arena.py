"""A top-down skirmish with cover, loot and scripted enemies, vectorised in numpy. docs/games.md gives the rules."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from duplex_sdk.games.vectorised import Solo, restarting

# Metres, and steps of TICK seconds. Places are complex numbers.
TICK, STEPS, HALF_WIDTH, WINNING_SCORE = 0.2, 250, 10.0, 120.0
COVER, COVER_RADIUS = np.array([5 + 5j, -5 + 5j, -5 - 5j, 5 - 5j]), 2.0
HEALTH, HEALING, SPEED, WOUND_COST = 20.0, 4.0, 1.0, 1.0
BUTTONS, COOLDOWNS = ("attack", "dodge", "heal"), np.array([5, 8, 20])
ATTACK_STEPS, DODGE_STEPS = 3, 2
SWORD_REACH, BOW_REACH, SWORD_DAMAGE = 2.0, 9.0, 4.0
COINS, COINS_SEEN, GRASP = 6, 2, 1.3
ENEMY_HEALTH, RESPAWN_STEPS = 8.0, 5
GUNNER = np.array([False, False, True, True])  # the others are brutes
ENEMY_SPEED, ENEMY_STANCE = np.where(GUNNER, 0.3, 0.5), np.where(GUNNER, 6.0, 0.8)
ENEMY_REACH, WIND_UP = np.where(GUNNER, 8.0, 1.5), np.where(GUNNER, 10, 5)
SPOTS = 64  # drawn at the start of a match, where coins and enemies appear in turn

ACTIONS = spaces.Dict({"move": spaces.Box(-1, 1, (2,), np.float32), **{name: spaces.Discrete(2) for name in BUTTONS}})
SHAPES = {"self": (10,), "enemies": (len(GUNNER), 6), "loot": (COINS_SEEN, 3)}
OBSERVATIONS = spaces.Dict({name: spaces.Box(-np.inf, np.inf, shape, np.float32) for name, shape in SHAPES.items()})


class Arena(VectorEnv):
    """Many separate skirmishes. The arguments are the balance values, which `reset` also takes as options."""

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}

    def __init__(
        self, num_envs: int = 1, enemy_damage: float = 1.5, bow_damage: float = 3.0, coin_value: float = 2.5
    ) -> None:
        self.num_envs = num_envs
        self.usual = {"enemy_damage": enemy_damage, "bow_damage": bow_damage, "coin_value": coin_value}
        self.enemy_damage, self.bow_damage, self.coin_value = np.zeros((3, num_envs))
        self.single_action_space, self.single_observation_space = ACTIONS, OBSERVATIONS
        self.action_space, self.observation_space = (batch_space(space, num_envs) for space in (ACTIONS, OBSERVATIONS))
        self.place, self.spots = np.zeros(num_envs, complex), np.zeros((num_envs, SPOTS), complex)
        self.health, self.score = np.zeros((2, num_envs))
        self.steps, self.next_spot = np.zeros((2, num_envs), int)
        self.cooldowns = np.zeros((num_envs, len(BUTTONS)), int)
        self.coins, self.enemies = np.zeros((num_envs, COINS), complex), np.zeros((num_envs, len(GUNNER)), complex)
        self.enemy_health, self.wind_up, self.away = np.zeros((3, num_envs, len(GUNNER)))
        self.matches = np.arange(num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[dict, dict[str, Any]]:
        for match, random in restarting(self.num_envs, seed, options):
            spots = self.spots[match] = random.uniform(1 - HALF_WIDTH, HALF_WIDTH - 1, (SPOTS, 2)) @ [1, 1j]
            self.place[match], self.coins[match] = spots[-1] / 3, spots[:COINS]
            self.enemies[match], self.next_spot[match] = _at_the_wall(spots[-1 - len(GUNNER) : -1]), COINS
            self.health[match], self.enemy_health[match] = HEALTH, ENEMY_HEALTH
            for name, usual in self.usual.items():
                getattr(self, name)[match] = np.broadcast_to((options or {}).get(name, usual), self.num_envs)[match]
            for counter in (self.score, self.steps, self.cooldowns, self.wind_up, self.away):
                counter[match] = 0
        return self._observe(), {"action_mask": self._mask()}

    def step(self, actions: dict[str, Any]) -> tuple[dict, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        pressed = (np.column_stack([actions[name] for name in BUTTONS]) > 0) & self._ready()
        self.cooldowns = np.where(pressed, COOLDOWNS, self.cooldowns)
        attacking, dodged, healed = pressed.T
        dodging = self.cooldowns[:, 1] > COOLDOWNS[1] - DODGE_STEPS
        stick = np.asarray(actions["move"]) @ [1, 1j]
        dealt = self._attack(attacking, stick)
        self._move(stick)
        taken = np.abs(self.coins - self.place[:, None]) < GRASP
        self.coins[taken] = self._fresh_spots(taken)
        covered = np.abs(COVER - self.place[:, None]).min(1) < COVER_RADIUS
        wounds = self._let_enemies_act(covered) * ~dodging
        self.health = np.minimum(self.health + HEALING * healed, HEALTH) - wounds
        self.cooldowns = np.maximum(self.cooldowns - 1, 0)
        self.steps += 1

        reward = dealt + self.coin_value * taken.sum(1) - WOUND_COST * wounds
        self.score += reward
        dead, over = self.health <= 0, self.steps >= STEPS
        # Counts are scaled so that their means over a match are rates, about as large as the range in metres.
        info = {
            "range": self._distances().min(1).clip(max=HALF_WIDTH),
            "attacks": 50.0 * attacking,
            "cover": 10.0 * covered,
            "loot": 50.0 * taken.sum(1),
            "dodges": 50.0 * dodged,
            "won": 1.0 * (over & ~dead & (self.score >= WINNING_SCORE)),
            "action_mask": self._mask(),
        }
        return self._observe(), reward, dead, over & ~dead, info

    def _distances(self) -> np.ndarray:
        return np.where(self.away > 0, np.inf, np.abs(self.enemies - self.place[:, None]))

    def _ready(self) -> np.ndarray:
        useful = [self._distances().min(1) < BOW_REACH, np.ones(self.num_envs, bool), self.health < HEALTH]
        return (self.cooldowns == 0) & np.column_stack(useful)

    def _mask(self) -> np.ndarray:
        """Release, then press, for each button in turn."""
        mask = np.ones((self.num_envs, 2 * len(BUTTONS)), np.int8)
        mask[:, 1::2] = self._ready()
        return mask

    def _attack(self, attacking: np.ndarray, stick: np.ndarray) -> np.ndarray:
        """Strike the nearest enemy: with the sword if it is in reach, and else with the bow, which the stick aims."""
        distances = self._distances()
        target = self.matches, distances.argmin(1)
        aim = (_direction(stick) * _direction(self.enemies[target] - self.place).conj()).real.clip(min=0)
        damage = attacking * np.where(distances[target] < SWORD_REACH, SWORD_DAMAGE, self.bow_damage * aim)
        dealt = np.minimum(damage, self.enemy_health[target])
        self.enemy_health[target] -= dealt
        slain = self.enemy_health <= 0
        self.enemies[slain] = _at_the_wall(self._fresh_spots(slain))
        self.enemy_health[slain], self.away[slain], self.wind_up[slain] = ENEMY_HEALTH, RESPAWN_STEPS, 0
        return dealt

    def _move(self, stick: np.ndarray) -> None:
        # Attacking roots the player, so that fighting and looting compete for time.
        speed = SPEED * (self.cooldowns[:, 0] <= COOLDOWNS[0] - ATTACK_STEPS)
        self.place = _inside(self.place + speed * stick / np.maximum(np.abs(stick), 1))

    def _let_enemies_act(self, covered: np.ndarray) -> np.ndarray:
        """Each closes in to its stance, winds up while in reach, and strikes. Returns the damage."""
        distances, present = self._distances(), self.away == 0
        approach = np.clip(distances - ENEMY_STANCE, 0, ENEMY_SPEED) * present
        self.enemies += approach * _direction(self.place[:, None] - self.enemies)
        self.wind_up = np.where(distances < ENEMY_REACH, self.wind_up + 1, 0)
        striking = self.wind_up >= WIND_UP
        self.wind_up[striking] = 0
        self.away -= ~present
        return self.enemy_damage * (striking & ~(GUNNER & covered[:, None])).sum(1)

    def _fresh_spots(self, needed: np.ndarray) -> np.ndarray:
        turns = self.next_spot[:, None] + needed.cumsum(1) - 1
        self.next_spot += needed.sum(1)
        return self.spots[needed.nonzero()[0], turns[needed] % SPOTS]

    def _observe(self) -> dict[str, np.ndarray]:
        rows, place = self.matches[:, None], self.place[:, None]
        cover = COVER[np.abs(COVER - place).argmin(1)] - self.place
        in_cover = np.abs(cover) < COVER_RADIUS
        own = self.place.real, self.place.imag, self.health, self.cooldowns, *_bearing(cover), in_cover
        traits = *_bearing(self.enemies - place), GUNNER + 0 * self.away, self.enemy_health, self.wind_up / WIND_UP
        enemies = (np.stack(traits, 2) * (self.away == 0)[..., None])[rows, self._distances().argsort(1)]
        coins = (self.coins - place)[rows, np.abs(self.coins - place).argsort(1)[:, :COINS_SEEN]]
        parts = {"enemies": enemies, "loot": np.stack(_bearing(coins), 2), "self": np.column_stack(own)}
        return {name: part.astype(np.float32) for name, part in parts.items()}


def solo_arena(**balance: float) -> Solo:
    return Solo(Arena(1, **balance))


def _direction(offsets: np.ndarray) -> np.ndarray:
    return offsets / np.maximum(np.abs(offsets), 1e-6)


def _bearing(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    direction = _direction(offsets)
    return direction.real, direction.imag, np.abs(offsets)


def _inside(places: np.ndarray) -> np.ndarray:
    return places.real.clip(-HALF_WIDTH, HALF_WIDTH) + 1j * places.imag.clip(-HALF_WIDTH, HALF_WIDTH)


def _at_the_wall(spots: np.ndarray) -> np.ndarray:
    return _inside(2 * HALF_WIDTH * _direction(spots))
