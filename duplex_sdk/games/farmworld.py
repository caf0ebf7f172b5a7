"""Agents that stay alive by hunting chickens and mining towers, vectorised in numpy. docs/games.md gives the rules."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from duplex_sdk.games.batched import Dice, OneMatch, Outcome
from duplex_sdk.games.farm_rules import FarmRules, farm_map, farm_rules

UP, RIGHT, DOWN, LEFT, MINE, ATTACK = range(6)
WAYS = 4  # to walk or to face
CHICKEN, TOWER, AGENT = range(3)  # in the order of a damage profile
UNLOCKED = -1
# What a cell holds in place of a unit.
GROUND = -1
WALL = -2
SIGHT = 2  # cells, each way
CHANNELS = ("ground", "agent", "tower", "chicken", "health", "facing")
GROUND_CHANNEL = CHANNELS.index("ground")
KIND_CHANNELS = slice(CHANNELS.index("agent"), CHANNELS.index("chicken") + 1)
HEALTH_CHANNEL = CHANNELS.index("health")
FACING_CHANNEL = CHANNELS.index("facing")
VIEW_SIZE = (2 * SIGHT + 1) ** 2 * len(CHANNELS)


class Farmworld:
    """Many separate farms. Units are [match, unit]: the agents, then the chickens, then the towers.

    All farms lie in one flat grid, each inside a wall as thick as an agent can see. A cell holds a unit's flat index.
    """

    def __init__(self, matches: int, rules: FarmRules) -> None:
        self.rules = rules
        self.dice = Dice(matches)
        self.agents = [f"farmer_{i}" for i in range(rules.agents)]
        self.teams = [0] * rules.agents
        self.action_space: Space = spaces.Discrete(6)
        self.observation_space: Space = spaces.Box(0, 1, (VIEW_SIZE,), np.float32)
        if rules.profile_points:
            profile = spaces.Box(-1, 1, (3,), np.float32)
            self.observation_space = spaces.Dict({"view": self.observation_space, "profile": profile})
        self._build_map(matches)
        self._build_units(matches)

    def _build_map(self, matches: int) -> None:
        rules = self.rules
        self.side = rules.size + 2 * SIGHT
        ground, self.home, self.field = (np.pad(area, SIGHT).ravel() for area in farm_map(rules))
        self.bare = np.where(ground, GROUND, WALL)
        self.grids = np.tile(self.bare, (matches, 1))
        self.grid = self.grids.reshape(-1)
        self.strides = np.array([-self.side, 1, self.side, -1])
        reach = np.arange(-SIGHT, SIGHT + 1)
        self.window = (reach[:, None] * self.side + reach).ravel()

    def _build_units(self, matches: int) -> None:
        rules = self.rules
        self.kind = np.repeat([AGENT, CHICKEN, TOWER], [rules.agents, rules.chickens, rules.towers])
        self.full = np.array([rules.chicken_health, rules.tower_health, rules.max_health or rules.health])[self.kind]
        self.yields = np.array([rules.chicken_yield, rules.tower_yield, rules.agent_yield])
        self.cooldowns = np.array([rules.chicken_cooldown, rules.tower_cooldown, 0])
        shape = matches, len(self.kind)
        self.cell = np.zeros(shape, int)
        self.away = np.zeros(shape, int)
        self.health = np.zeros(shape)  # a unit is on the grid while it has some
        self.facing = np.zeros((matches, rules.agents), int)
        self.lock = np.zeros((matches, rules.agents), int)
        self.profile = np.ones((matches, rules.agents, 3))
        self.playing = np.zeros((matches, rules.agents), bool)
        self.steps = np.zeros(matches, int)

        # How each unit looks, and then WALL and GROUND.
        self.looks = np.zeros((self.health.size + 2, len(CHANNELS)), np.float32)
        self.unit_looks = self.looks[:WALL].reshape(*shape, -1)
        self.looks[GROUND, GROUND_CHANNEL] = 1
        self.unit_looks[..., KIND_CHANNELS] = self.kind[:, None] == [AGENT, TOWER, CHICKEN]

    def reset(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        rules = self.rules
        self.dice.seed(matches, seeds)
        self.grids[matches] = self.bare
        self._scatter(matches, np.arange(rules.agents), self.home)
        self._scatter(matches, np.arange(rules.agents, len(self.kind)), self.field)
        self.health[matches] = np.where(self.kind == AGENT, rules.health, self.full)
        self.facing[matches] = WAYS * self.dice.roll(rules.agents, matches)
        self.lock[matches] = UNLOCKED
        self.playing[matches] = True
        self.steps[matches] = 0
        if rules.profile_points:
            self._draw_profiles(matches)
        self._paint()

    def step(self, actions: np.ndarray) -> Outcome:
        rules = self.rules
        count = self.rules.agents
        units = len(self.kind)
        rolls = self.dice.roll(2 * units)
        luck = rolls[:, :units].ravel()  # settles who gets what several want
        whim = rolls[:, units:]
        present = self.health > 0
        before = self.cell[:, :count].copy()
        hits, meals = self._strike(actions, luck)
        self._feed(meals)
        self._remove(present & (self.health <= 0))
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
            "moved": (self.cell[:, :count] != before).astype(float),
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

    def _scatter(self, matches: np.ndarray, units: np.ndarray, area: np.ndarray) -> None:
        """Put the units on random free cells of the area."""
        cells = matches[:, None] * self.side**2 + np.flatnonzero(area)
        draws = self.dice.roll(cells.shape[1], matches)
        draws[self.grid[cells] != GROUND] += 1  # so that taken cells come last
        chosen = np.take_along_axis(cells, draws.argsort(1)[:, : len(units)], 1)
        self.cell[matches[:, None], units] = chosen
        self.grid[chosen] = matches[:, None] * len(self.kind) + units

    def _draw_profiles(self, matches: np.ndarray) -> None:
        """Each agent gets one of the ways to split its points among the three kinds of target."""
        points = self.rules.profile_points
        splits = np.array([(a, b, points - a - b) for a in range(points + 1) for b in range(points + 1 - a)])
        self.profile[matches] = splits[(len(splits) * self.dice.roll(self.rules.agents, matches)).astype(int)]

    def _feed(self, meals: np.ndarray) -> None:
        count = self.rules.agents
        fed = np.minimum(self.health[:, :count] + meals - self.rules.hunger, self.full[:count])
        survives = self.health[:, :count] > 0  # a meal does not undo a deadly blow
        self.health[:, :count] = np.where(survives, fed, 0)

    def _remove(self, fallen: np.ndarray) -> None:
        match, unit = np.nonzero(fallen)
        self.grid[self.cell[match, unit]] = GROUND
        self.away[match, unit] = self.cooldowns[self.kind[unit]]

    def _strike(self, actions: np.ndarray, luck: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All blows land at once, on the cells faced. Returns the hits on each kind, and the health each agent won."""
        rules = self.rules
        health = self.health.reshape(-1)
        units = len(self.kind)
        match, agent = np.nonzero(self.playing & (actions >= MINE))
        target = self.grid[self.cell[match, agent] + self.strides[self.facing[match, agent]]]
        kind = self.kind[target % units]
        broken = (kind == TOWER) & (health[target] <= rules.tower_health / 2)
        lands = (target >= 0) & (broken == (actions[match, agent] == MINE))
        match, agent, target, kind, broken = (part[lands] for part in (match, agent, target, kind, broken))
        hits = np.zeros((3, *actions.shape))
        meals = np.zeros(actions.shape)
        hits[kind, match, agent] = 1

        damage = self.profile[match, agent, kind] * np.where(kind == AGENT, rules.agent_damage, 1)
        lock = self.lock[match, agent]
        locked_out = (lock != UNLOCKED) & (lock != kind) & (kind != AGENT)
        damage[locked_out] = 0
        np.subtract.at(health, target, damage)
        standing = target[(kind == TOWER) & ~broken]
        health[standing] = np.maximum(health[standing], rules.tower_health / 2)

        killers = np.flatnonzero((health[target] <= 0) & (damage > 0))
        killers = killers[_luckiest(target[killers], luck[match[killers] * units + agent[killers]])]
        match = match[killers]
        agent = agent[killers]
        kind = kind[killers]
        meals[match, agent] = self.yields[kind]
        if rules.locking:
            self.lock[match[kind != AGENT], agent[kind != AGENT]] = kind[kind != AGENT]
        return hits, meals

    def _walk(self, actions: np.ndarray, whim: np.ndarray, luck: np.ndarray) -> None:
        rules = self.rules
        count = self.rules.agents
        walking = self.playing & (actions < MINE)
        self.facing = np.where(walking, actions, self.facing)
        chickens = whim[:, count : count + rules.chickens]
        wants = np.hstack([walking, chickens < rules.chicken_moves])
        # Given that a whim is under the chance, its share of the chance is a fresh random number.
        chicken_ways = (WAYS * chickens / (rules.chicken_moves or 1)).clip(max=WAYS - 1).astype(int)
        ways = np.hstack([self.facing, chicken_ways])
        match, unit = np.nonzero(wants & (self.health[:, : wants.shape[1]] > 0))
        cells = self.cell[match, unit] + self.strides[ways[match, unit]]
        allowed = (unit < count) | self.field[cells % self.side**2]
        movers, cells = self._claim((match * len(self.kind) + unit)[allowed], cells[allowed], luck)
        self.grid[self.cell.flat[movers]] = GROUND
        self.grid[cells] = movers
        self.cell.flat[movers] = cells

    def _respawn(self, whim: np.ndarray, luck: np.ndarray) -> None:
        """Food whose cell is taken tries again on the next step."""
        gone = (self.health <= 0) & (self.kind != AGENT) & self.playing.any(1, keepdims=True)
        match, unit = np.nonzero(gone & (self.away <= 0))
        self.away[gone] -= 1
        cells = self.cell[match, unit]
        if self.rules.respawn == "anywhere":
            free = ((self.grids[match] == GROUND) & self.field).cumsum(1)
            cells = match * self.side**2 + (free > (whim[match, unit] * free[:, -1])[:, None]).argmax(1)
        born, cells = self._claim(match * len(self.kind) + unit, cells, luck)
        self.grid[cells] = born
        self.cell.flat[born] = cells
        self.health.flat[born] = self.full[born % len(self.kind)]

    def _claim(self, units: np.ndarray, cells: np.ndarray, luck: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The units that get the cells they want, and those cells."""
        free = np.flatnonzero(self.grid[cells] == GROUND)
        winners = free[_luckiest(cells[free], luck[units[free]])]
        return units[winners], cells[winners]

    def _paint(self) -> None:
        self.unit_looks[..., HEALTH_CHANNEL] = self.health / self.full
        self.unit_looks[:, : self.rules.agents, FACING_CHANNEL] = (self.facing + 1) / WAYS


def parallel_env(rules: str = "base", **changes: Any) -> OneMatch:
    """`rules` names a preset, and the other arguments change its numbers."""
    return OneMatch(partial(Farmworld, rules=farm_rules(rules, changes)))


def _luckiest(wanted: np.ndarray, luck: np.ndarray) -> np.ndarray:
    """For each thing wanted, the index of the one claim that wins it."""
    order = np.lexsort((luck, wanted))
    ranked = wanted[order]
    first = np.ones(len(order), bool)
    first[1:] = ranked[1:] != ranked[:-1]
    return order[first]
