"""A top-down skirmish with cover, loot and scripted enemies, vectorised in numpy. docs/games.md gives the rules."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from duplex_sdk.games.vectorised import Solo, restarting, settings_of

# Metres, and steps of TICK seconds. Places are complex numbers.
TICK = 0.2
STEPS = 250
HALF_WIDTH = 10.0
WINNING_SCORE = 120.0
COVER = np.array([5 + 5j, -5 + 5j, -5 - 5j, 5 - 5j])
COVER_RADIUS = 2.0
HEALTH = 20.0
HEALING = 4.0
SPEED = 1.0
WOUND_COST = 1.0
BUTTONS = ("attack", "dodge", "heal")
COOLDOWNS = np.array([5, 8, 20])
ATTACK, DODGE, HEAL = range(3)
ATTACK_STEPS = 3
DODGE_STEPS = 2
SWORD_REACH = 2.0
BOW_REACH = 9.0
SWORD_DAMAGE = 4.0
COINS = 6
COINS_SEEN = 2
GRASP = 1.3
ENEMY_HEALTH = 8.0
RESPAWN_STEPS = 5
GUNNER = np.array([False, False, True, True])  # the others are brutes
ENEMY_SPEED = np.where(GUNNER, 0.3, 0.5)
ENEMY_STANCE = np.where(GUNNER, 6.0, 0.8)
ENEMY_REACH = np.where(GUNNER, 8.0, 1.5)
WIND_UP = np.where(GUNNER, 10, 5)
SPOTS = 64  # drawn at the start of a match, where coins and enemies appear in turn
# Counts are scaled so that their means over a match are rates, about as large as the range in metres.
EVENT_SCALE = 50.0
COVER_SCALE = 10.0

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
        self.enemy_damage = np.zeros(num_envs)
        self.bow_damage = np.zeros(num_envs)
        self.coin_value = np.zeros(num_envs)
        self.single_action_space = ACTIONS
        self.single_observation_space = OBSERVATIONS
        self.action_space = batch_space(ACTIONS, num_envs)
        self.observation_space = batch_space(OBSERVATIONS, num_envs)
        self.place = np.zeros(num_envs, complex)
        self.spots = np.zeros((num_envs, SPOTS), complex)
        self.health = np.zeros(num_envs)
        self.score = np.zeros(num_envs)
        self.steps = np.zeros(num_envs, int)
        self.next_spot = np.zeros(num_envs, int)
        self.cooldowns = np.zeros((num_envs, len(BUTTONS)), int)
        self.coins = np.zeros((num_envs, COINS), complex)
        self.enemies = np.zeros((num_envs, len(GUNNER)), complex)
        self.enemy_health = np.zeros((num_envs, len(GUNNER)))
        self.wind_up = np.zeros((num_envs, len(GUNNER)))
        self.away = np.zeros((num_envs, len(GUNNER)))  # steps until a slain enemy is back
        self.matches = np.arange(num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[dict, dict[str, Any]]:
        for match, random in restarting(self.num_envs, seed, options):
            spots = random.uniform(1 - HALF_WIDTH, HALF_WIDTH - 1, (SPOTS, 2)) @ [1, 1j]
            self.spots[match] = spots
            self.place[match] = spots[-1] / 3
            self.coins[match] = spots[:COINS]
            self.enemies[match] = _at_the_wall(spots[-1 - len(GUNNER) : -1])
            self.next_spot[match] = COINS
            self.health[match] = HEALTH
            self.enemy_health[match] = ENEMY_HEALTH
            balance = settings_of(match, self.num_envs, self.usual, options)
            self.enemy_damage[match] = balance["enemy_damage"]
            self.bow_damage[match] = balance["bow_damage"]
            self.coin_value[match] = balance["coin_value"]
            for counter in (self.score, self.steps, self.cooldowns, self.wind_up, self.away):
                counter[match] = 0
        return self._observe(), {"action_mask": self._mask()}

    def step(self, actions: dict[str, Any]) -> tuple[dict, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        pressed = (np.column_stack([actions[name] for name in BUTTONS]) > 0) & self._ready()
        self.cooldowns = np.where(pressed, COOLDOWNS, self.cooldowns)
        attacking, dodged, healed = pressed.T
        dodging = self.cooldowns[:, DODGE] > COOLDOWNS[DODGE] - DODGE_STEPS
        stick = np.asarray(actions["move"]) @ [1, 1j]
        dealt = self._attack(attacking, stick)
        self._move(stick)
        taken = np.abs(self.coins - self.place[:, None]) < GRASP
        self.coins[taken] = self._fresh_spots(taken)
        covered = np.abs(COVER - self.place[:, None]).min(1) < COVER_RADIUS
        wounds = np.where(dodging, 0, self._let_enemies_act(covered))
        self.health = np.minimum(self.health + np.where(healed, HEALING, 0), HEALTH) - wounds
        self.cooldowns = np.maximum(self.cooldowns - 1, 0)
        self.steps += 1

        reward = dealt + self.coin_value * taken.sum(1) - WOUND_COST * wounds
        self.score += reward
        dead = self.health <= 0
        over = self.steps >= STEPS
        won = over & ~dead & (self.score >= WINNING_SCORE)
        info = {
            "range": self._distances().min(1).clip(max=HALF_WIDTH),
            "attacks": np.where(attacking, EVENT_SCALE, 0),
            "cover": np.where(covered, COVER_SCALE, 0),
            "loot": EVENT_SCALE * taken.sum(1),
            "dodges": np.where(dodged, EVENT_SCALE, 0),
            "won": won.astype(float),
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
        damage = np.where(distances[target] < SWORD_REACH, SWORD_DAMAGE, self.bow_damage * aim)
        dealt = np.where(attacking, np.minimum(damage, self.enemy_health[target]), 0)
        self.enemy_health[target] -= dealt
        slain = self.enemy_health <= 0
        self.enemies[slain] = _at_the_wall(self._fresh_spots(slain))
        self.enemy_health[slain] = ENEMY_HEALTH
        self.away[slain] = RESPAWN_STEPS
        self.wind_up[slain] = 0
        return dealt

    def _move(self, stick: np.ndarray) -> None:
        # Attacking roots the player, so that fighting and looting compete for time.
        rooted = self.cooldowns[:, ATTACK] > COOLDOWNS[ATTACK] - ATTACK_STEPS
        speed = np.where(rooted, 0, SPEED)
        self.place = _inside(self.place + speed * stick / np.maximum(np.abs(stick), 1))

    def _let_enemies_act(self, covered: np.ndarray) -> np.ndarray:
        """Each closes in to its stance, winds up while in reach, and strikes. Returns the damage."""
        distances = self._distances()
        present = self.away == 0
        approach = np.where(present, np.clip(distances - ENEMY_STANCE, 0, ENEMY_SPEED), 0)
        self.enemies += approach * _direction(self.place[:, None] - self.enemies)
        self.wind_up = np.where(distances < ENEMY_REACH, self.wind_up + 1, 0)
        striking = self.wind_up >= WIND_UP
        self.wind_up[striking] = 0
        self.away[~present] -= 1
        return self.enemy_damage * (striking & ~(GUNNER & covered[:, None])).sum(1)

    def _fresh_spots(self, needed: np.ndarray) -> np.ndarray:
        turns = self.next_spot[:, None] + needed.cumsum(1) - 1
        self.next_spot += needed.sum(1)
        return self.spots[needed.nonzero()[0], turns[needed] % SPOTS]

    def _observe(self) -> dict[str, np.ndarray]:
        parts = {"enemies": self._enemies_seen(), "loot": self._loot_seen(), "self": self._own_state()}
        return {name: part.astype(np.float32) for name, part in parts.items()}

    def _own_state(self) -> np.ndarray:
        to_cover = COVER[np.abs(COVER - self.place[:, None]).argmin(1)] - self.place
        in_cover = np.abs(to_cover) < COVER_RADIUS
        return np.column_stack(
            [self.place.real, self.place.imag, self.health, self.cooldowns, *_bearing(to_cover), in_cover]
        )

    def _enemies_seen(self) -> np.ndarray:
        """Nearest first. One that is away is all zeros."""
        offsets = self.enemies - self.place[:, None]
        gunner = np.broadcast_to(GUNNER, offsets.shape)
        enemies = np.stack([*_bearing(offsets), gunner, self.enemy_health, self.wind_up / WIND_UP], 2)
        enemies[self.away > 0] = 0
        return enemies[self.matches[:, None], self._distances().argsort(1)]

    def _loot_seen(self) -> np.ndarray:
        offsets = self.coins - self.place[:, None]
        nearest = np.abs(offsets).argsort(1)[:, :COINS_SEEN]
        return np.stack(_bearing(offsets[self.matches[:, None], nearest]), 2)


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
