"""Agents that stay alive by hunting chickens and mining towers, vectorised in numpy. docs/games.md gives the rules."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from duplex_sdk.games.batched import Dice, OneMatch, Outcome
from duplex_sdk.games.farm_rules import FarmRules, farm_map, farm_rules

UP, RIGHT, DOWN, LEFT, MINE, ATTACK = range(6)
CHICKEN, TOWER, AGENT = range(3)  # in the order of a damage profile
UNLOCKED = -1
GROUND, WALL = -1, -2  # in place of a unit
SIGHT = 2  # cells, each way
CHANNELS = ("ground", "agent", "tower", "chicken", "health", "facing")
VIEW_SIZE = (2 * SIGHT + 1) ** 2 * len(CHANNELS)


class Farmworld:
    """Many separate farms. Units are [match, unit]: the agents, then the chickens, then the towers.

    All farms lie in one flat grid, each inside a wall as thick as an agent can see. A cell holds a unit's flat index.
    """

    def __init__(self, matches: int, rules: FarmRules) -> None:
        self.rules, self.dice = rules, Dice(matches)
        self.agents, self.teams = [f"farmer_{i}" for i in range(rules.agents)], [0] * rules.agents
        self.action_space: Space = spaces.Discrete(6)
        self.observation_space: Space = spaces.Box(0, 1, (VIEW_SIZE,), np.float32)
        if rules.profile_points:
            profile = spaces.Box(-1, 1, (3,), np.float32)
            self.observation_space = spaces.Dict({"view": self.observation_space, "profile": profile})

        self.side = rules.size + 2 * SIGHT
        ground, self.home, self.field = (np.pad(area, SIGHT).ravel() for area in farm_map(rules))
        self.bare = np.where(ground, GROUND, WALL)
        self.grids = np.tile(self.bare, (matches, 1))
        self.grid = self.grids.reshape(-1)
        self.strides = np.array([-self.side, 1, self.side, -1])
        reach = np.arange(-SIGHT, SIGHT + 1)
        self.window = (reach[:, None] * self.side + reach).ravel()

        self.kind = np.repeat([AGENT, CHICKEN, TOWER], [rules.agents, rules.chickens, rules.towers])
        self.full = np.array([rules.chicken_health, rules.tower_health, rules.max_health or rules.health])[self.kind]
        self.yields = np.array([rules.chicken_yield, rules.tower_yield, rules.agent_yield])
        self.cooldowns = np.array([rules.chicken_cooldown, rules.tower_cooldown, 0])
        shape = matches, len(self.kind)
        self.cell, self.away = np.zeros((2, *shape), int)
        self.health = np.zeros(shape)  # a unit is on the grid while it has some
        self.facing, self.lock = np.zeros((2, matches, rules.agents), int)
        self.profile = np.ones((matches, rules.agents, 3))
        self.playing, self.steps = np.zeros((matches, rules.agents), bool), np.zeros(matches, int)

        # How each unit looks, and then WALL and GROUND.
        self.looks = np.zeros((self.health.size + 2, len(CHANNELS)), np.float32)
        self.unit_looks = self.looks[:WALL].reshape(*shape, -1)
        self.looks[GROUND, 0], self.unit_looks[..., 1:4] = 1, self.kind[:, None] == [AGENT, TOWER, CHICKEN]

    def reset(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        rules, count = self.rules, self.rules.agents
        self.dice.seed(matches, seeds)
        self.grids[matches] = self.bare
        for area, units in ((self.home, np.arange(count)), (self.field, np.arange(count, len(self.kind)))):
            cells = matches[:, None] * self.side**2 + np.flatnonzero(area)
            order = (self.dice.roll(cells.shape[1], matches) + (self.grid[cells] != GROUND)).argsort(1)
            chosen = self.cell[matches[:, None], units] = np.take_along_axis(cells, order[:, : len(units)], 1)
            self.grid[chosen] = matches[:, None] * len(self.kind) + units
        self.health[matches] = np.where(self.kind == AGENT, rules.health, self.full)
        self.facing[matches], self.lock[matches] = 4 * self.dice.roll(count, matches), UNLOCKED
        self.playing[matches], self.steps[matches] = True, 0
        if points := rules.profile_points:
            splits = np.array([(a, b, points - a - b) for a in range(points + 1) for b in range(points + 1 - a)])
            self.profile[matches] = splits[(len(splits) * self.dice.roll(count, matches)).astype(int)]
        self._paint()

    def step(self, actions: np.ndarray) -> Outcome:
        rules, count, units = self.rules, self.rules.agents, len(self.kind)
        rolls = self.dice.roll(2 * units)
        luck, whim = rolls[:, :units].ravel(), rolls[:, units:]  # luck settles who gets what several want
        present, before = self.health > 0, self.cell[:, :count].copy()
        hits, meals = self._strike(actions, luck)
        fed = self.health[:, :count] + meals - rules.hunger
        survives = self.health[:, :count] > 0  # a meal does not undo a deadly blow
        self.health[:, :count] = np.minimum(fed, self.full[0]) * survives
        match, unit = np.nonzero(present & (self.health <= 0))
        self.grid[self.cell[match, unit]], self.away[match, unit] = GROUND, self.cooldowns[self.kind[unit]]
        self._walk(actions, whim, luck)
        self._respawn(whim, luck)
        self._paint()

        self.steps += 1
        dead = self.health[:, :count] <= 0
        late = ~dead & (self.steps >= rules.steps)[:, None]
        self.playing &= ~(dead | late)
        info = {
            "chicken_hits": hits[CHICKEN],
            "tower_hits": hits[TOWER],
            "agent_hits": hits[AGENT],
            "moved": 1.0 * (self.cell[:, :count] != before),
            "food": meals,
            "health": self.health[:, :count].clip(min=0),
        }
        return Outcome(np.full(dead.shape, rules.reward), dead, late, info)

    def observe(self, matches: np.ndarray, agents: np.ndarray) -> Any:
        around = self.grid.take(self.cell[matches, agents][:, None] + self.window)
        view = self.looks.take(around, 0).reshape(-1, VIEW_SIZE)
        if not self.rules.profile_points:
            return view
        centred = self.profile[matches, agents] - self.rules.profile_points / 2
        profile = centred / np.linalg.norm(centred, axis=1, keepdims=True)
        return {"profile": profile.astype(np.float32), "view": view}

    def _strike(self, actions: np.ndarray, luck: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All blows land at once, on the cells faced. Returns the hits on each kind, and the health each agent won."""
        rules, health, units = self.rules, self.health.reshape(-1), len(self.kind)
        match, agent = np.nonzero(self.playing & (actions >= MINE))
        target = self.grid[self.cell[match, agent] + self.strides[self.facing[match, agent]]]
        kind = self.kind[target % units]
        broken = (kind == TOWER) & (health[target] <= rules.tower_health / 2)
        lands = (target >= 0) & (broken == (actions[match, agent] == MINE))
        match, agent, target, kind, broken = (part[lands] for part in (match, agent, target, kind, broken))
        hits, meals = np.zeros((3, *actions.shape)), np.zeros(actions.shape)
        hits[kind, match, agent] = 1

        damage = self.profile[match, agent, kind] * np.where(kind == AGENT, rules.agent_damage, 1)
        lock = self.lock[match, agent]
        damage *= (lock == UNLOCKED) | (lock == kind) | (kind == AGENT)
        np.subtract.at(health, target, damage)
        standing = target[(kind == TOWER) & ~broken]
        health[standing] = np.maximum(health[standing], rules.tower_health / 2)

        killers = np.flatnonzero((health[target] <= 0) & (damage > 0))
        killers = killers[_luckiest(target[killers], luck[match[killers] * units + agent[killers]])]
        match, agent, kind = match[killers], agent[killers], kind[killers]
        meals[match, agent] = self.yields[kind]
        if rules.locking:
            self.lock[match[kind != AGENT], agent[kind != AGENT]] = kind[kind != AGENT]
        return hits, meals

    def _walk(self, actions: np.ndarray, whim: np.ndarray, luck: np.ndarray) -> None:
        rules, count = self.rules, self.rules.agents
        walking = self.playing & (actions < MINE)
        self.facing = np.where(walking, actions, self.facing)
        chickens = whim[:, count : count + rules.chickens]
        wants = np.hstack([walking, chickens < rules.chicken_moves])
        # Given that a whim is under the chance, its share of the chance is a fresh random number.
        ways = np.hstack([self.facing, (4 * chickens / (rules.chicken_moves or 1)).clip(max=3).astype(int)])
        match, unit = np.nonzero(wants & (self.health[:, : wants.shape[1]] > 0))
        cells = self.cell[match, unit] + self.strides[ways[match, unit]]
        allowed = (unit < count) | self.field[cells % self.side**2]
        movers, cells = self._claim((match * len(self.kind) + unit)[allowed], cells[allowed], luck)
        self.grid[self.cell.flat[movers]] = GROUND
        self.grid[cells], self.cell.flat[movers] = movers, cells

    def _respawn(self, whim: np.ndarray, luck: np.ndarray) -> None:
        """Food whose cell is taken tries again on the next step."""
        gone = (self.health <= 0) & (self.kind != AGENT) & self.playing.any(1, keepdims=True)
        match, unit = np.nonzero(gone & (self.away <= 0))
        self.away -= gone
        cells = self.cell[match, unit]
        if self.rules.respawn == "anywhere":
            free = ((self.grids[match] == GROUND) & self.field).cumsum(1)
            cells = match * self.side**2 + (free > (whim[match, unit] * free[:, -1])[:, None]).argmax(1)
        born, cells = self._claim(match * len(self.kind) + unit, cells, luck)
        self.grid[cells], self.cell.flat[born], self.health.flat[born] = born, cells, self.full[born % len(self.kind)]

    def _claim(self, units: np.ndarray, cells: np.ndarray, luck: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The units that get the cells they want, and those cells."""
        free = np.flatnonzero(self.grid[cells] == GROUND)
        winners = free[_luckiest(cells[free], luck[units[free]])]
        return units[winners], cells[winners]

    def _paint(self) -> None:
        self.unit_looks[..., 4] = self.health / self.full
        self.unit_looks[:, : self.rules.agents, 5] = (self.facing + 1) / 4


def parallel_env(rules: str = "base", **changes: Any) -> OneMatch:
    """`rules` names a preset, and the other arguments change its numbers."""
    return OneMatch(partial(Farmworld, rules=farm_rules(rules, changes)))


def _luckiest(wanted: np.ndarray, luck: np.ndarray) -> np.ndarray:
    """For each thing wanted, the index of the one claim that wins it."""
    order = np.lexsort((luck, wanted))
    ranked, first = wanted[order], np.ones(len(order), bool)
    first[1:] = ranked[1:] != ranked[:-1]
    return order[first]
