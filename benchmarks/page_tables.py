"""Which results each table of docs/benchmarks.md shows."""

from collections.abc import Iterable, Mapping
from statistics import geometric_mean

from cells import BLANK, Cell, Table, Writer, cell, listed, peer_median, peer_names, peer_seconds, ranged, time_ratio
from records import load
from suite import FURTHER_GAMES, GAMES, UNTUNED_GAMES

BEST = {"Best return": listed("best_return")}
QUALITY = {"Worst quality": listed("worst_quality", ".3f")}
SPREAD = {"Spread": listed("spread", ".2f")}


def grid(benchmark: str, corner: str, rows: Mapping[str, str], columns: Mapping[str, Writer]) -> Table:
    """`rows` gives the name of the results for each line's label."""
    lines = {label: [cell(benchmark, name, write) for write in columns.values()] for label, name in rows.items()}
    return Table([corner, *columns], lines)


def casts() -> Table:
    rows = {
        "The racer: 4 characters, 200k steps": "racer",
        "… with no diversity reward": "racer-no-diversity",
        "… with a floor of 0.9": "racer-floor-0.9",
        "… with a floor of 0.7": "racer-floor-0.7",
        "… with a floor of 0.5": "racer-floor-0.5",
        "… with 32 characters": "racer-size-32",
        "Walker2d: 6 characters, 1M steps": "walker",
        "… with no diversity reward, on one seed": "walker-no-diversity",
        "Ant: 6 characters, 1.5M steps": "ant",
    }
    return grid("casts", "Cast", rows, BEST | QUALITY | SPREAD | {"Closest pair": listed("closest_pair", ".2f")})


def arena() -> Table:
    columns = {"Lead's return": listed("lead_return")} | BEST | QUALITY
    columns |= {"Spread": listed("spread", "#.2g"), "Recognised": listed("recognised", ".1%")}
    rows = {"DUPLEX": "arena", "… with no diversity reward": "arena-no-diversity"}
    table = grid("arena", "Cast", rows, columns)
    rival = grid("casts", "Cast", {"ADAP, 4M steps": "arena-adap"}, columns)
    return Table(table.header, {**table.lines, **rival.lines})


def floor() -> Table:
    columns = {
        "Characters": ranged("characters"),
        "Confirmed": listed("confirmed"),
        "Most episodes needed": listed("most_episodes"),
        "Worst confirmed quality": listed("worst_claimed", ".3f"),
        "On fresh episodes": listed("worst_fresh", ".3f"),
        "Confirmed, but under the floor": listed("wrongly_confirmed"),
    }
    return grid("floor", "Game", {row.name.capitalize(): row.name for row in load("floor")}, columns)


def controls() -> Table:
    figures = {
        "Worst quality of the characters themselves": listed("worst_quality", ".3f"),
        "Worst of the 15 even blends": listed("worst_blend", ".3f"),
        "When the character changes every 100 steps": listed("switching", ".3f"),
        "Worst of the 60 dial settings": listed("worst_setting", ".3f"),
        "Dial settings under 0.75": listed("weak_settings"),
        "Characters, of 6, whose trait follows a dial all the way": ranged("*: monotone"),
        **{
            f"Share of its return that a character keeps at difficulty {x}": ranged(f"difficulty {x}: *", ".2f")
            for x in (0.3, 0.7)
        },
    }
    games = {"Walker2d": "walker-dials", "Arena": "arena-dials"}
    lines = {label: [cell("controls", name, write) for name in games.values()] for label, write in figures.items()}
    return Table(["Figure", *games], lines)


def warm() -> Table:
    columns = BEST | QUALITY | {"Characters, of 6, most like their old selves": listed("still_themselves")}
    return grid("controls", "Start", {"Warm": "warm", "Cold": "cold"}, columns)


def multitask() -> Table:
    kinds = {"DUPLEX": "duplex", "no diversity reward": "no-diversity", "DOMiNO": "domino", "one SAC policy": "single"}
    rows = {f"{body}, {label}": f"{body.lower()}-{kind}" for body in ("Walker", "Ant") for label, kind in kinds.items()}
    columns = {
        "Best return": ranged("*: best_return"),
        "Worst quality": ranged("*: worst_quality", ".2f"),
        "Spread": ranged("*: spread", ".2f"),
        "Unseen jump": listed("unseen jump: return"),
        "Unseen walk": listed("unseen walk: return"),
    }
    return grid("multitask", "Cast", rows, columns)


def ablations() -> Table:
    parts = {
        "DUPLEX": "",
        "DOMiNO": "-domino",
        "No dynamic scale": "-no-dynamic_scale",
        "No soft bound": "-no-soft_bound",
        "No entropy term in ψ": "-no-successor_entropy",
        "The critics' minimum for ψ": "-no-successor_mean",
    }
    racer = QUALITY | SPREAD
    walker = BEST | QUALITY | SPREAD
    lines = {
        label: [cell("casts", f"racer{part}", write) for write in racer.values()]
        + [cell("casts", f"walker-short{part}", write) for write in walker.values()]
        for label, part in parts.items()
    }
    return Table(
        ["Variant", "Racer: worst quality", "Spread", "Walker2d: best return", "Worst quality", "Spread"], lines
    )


def adap() -> Table:
    # The experiment, what its line is called, its cells, and what the thesis reports.
    figures = [
        ("functions", "the best personality's error, over three curves", ranged("*: error", ".2f"), "All three fit"),
        ("goals", "goals that are visited", listed("goals that pay 1 or more a match"), "4, against at most 2"),
        ("cartpole", "mean position after a search for the left", listed("left", ".2f"), "Only ADAP adapts"),
        ("niche", "return", listed("return", ".1f"), "19.2, against 17.6"),
        ("niche", "agents that mainly hunt chickens", listed("hunters", ".0%"), BLANK),
        (
            "profiles",
            "share of a tower specialist's hits on towers",
            listed("towers: own", ".2f"),
            "Each attacks what it is good at",
        ),
        ("changes", "steps lived behind a wall, on 40 health", listed("wall"), "Only ADAP solves it"),
        ("changes", "steps lived with poison, on 20 health", listed("poison"), "Only ADAP solves it"),
        ("soccer", "net wins in 1,000 games against the rule-based bot", listed("rule_based"), "ADAP wins"),
        ("soccer", "net wins against plain PPO", listed("PPO"), "ADAP wins"),
    ]
    lines = {
        f"`{name}`: {label}": [cell("adap", f"{name}-adap", write), cell("adap", f"{name}-ppo", write), Cell(thesis)]
        for name, label, write, thesis in figures
    }
    return Table(["Experiment", "ADAP", "Plain PPO", "The thesis"], lines)


def _suite(games: Iterable[str], more: dict[str, Writer]) -> Table:
    columns = {
        "Steps": ranged("steps", ",.0f"),
        "Goal": ranged("goal", "g"),
        "Lead's return": listed("lead_return", ".4g"),
        "Worst quality": listed("worst_quality", ".2f"),
        "Recognised": listed("recognised", ".0%"),
        "Seconds": listed("seconds"),
    }
    return grid("suite", "Game", {game: game for game in games}, columns | more)


def suite() -> Table:
    outside = FURTHER_GAMES | UNTUNED_GAMES
    games = dict.fromkeys([*GAMES, *(row.name for row in load("suite") if row.name not in outside)])
    table = _suite(games, {"Times the peer's": lambda rows: f"{ratio:.2f}" if (ratio := time_ratio(rows)) else BLANK})
    timed = [line[-1].rows for line in table.lines.values() if line[-1].text != BLANK]
    mean = Cell(f"{geometric_mean(map(time_ratio, timed)):.2f}", timed[0]) if timed else Cell(BLANK)
    return Table(table.header, {**table.lines, "Geometric mean": [*[Cell("")] * (len(table.header) - 2), mean]})


def untuned() -> Table:
    return _suite(UNTUNED_GAMES, {})


def further() -> Table:
    return _suite(FURTHER_GAMES, {})


def budgets() -> Table:
    rows = {"CartPole, no budget": "none", "LunarLander, 1 minute": "minute", "Pendulum at 10 ms, 3 minutes": "slow"}
    columns = {"Seconds": listed("seconds"), "Steps": listed("steps"), "Lead's return": listed("lead_return")}
    return grid("budgets", "Game and budget", rows, columns)


def peers() -> Table:
    goals = {name: game.goal for name, game in GAMES.items()}
    goals |= {row.details["game"]: row.figures["goal"] for row in load("peers")}
    columns = {
        "Median CPU seconds": peer_median,
        "By seed": peer_seconds,
        "Fastest peer": peer_names,
        "Runs": lambda rows: str(len(rows)),
    }
    return grid("peers", "Game and goal", {f"{game}, {goal:g}": f"{game}: *" for game, goal in goals.items()}, columns)


def speed() -> Table:
    def updates(learner: str) -> Cell:
        return cell("updates", "updates a second", listed(learner))

    def steps(learner: str) -> Cell:
        return cell("adap_speed", "CartPole-v1, 4 passes", listed(learner, ",.0f"))

    workers = cell("workers", "pipes", ranged("*"))
    lines = {
        "`updates.py`: updates a second, beside SBX": [updates("default"), updates("sbx")],
        "… beside Stable-Baselines3, which has no policy delay": [updates("default"), updates("stable_baselines3")],
        "… at a width of 64, which small games get": [updates("width 64"), Cell(BLANK)],
        "… with 32 characters": [updates("32 characters"), Cell(BLANK)],
        "… with `compile: false`": [updates("not compiled"), Cell(BLANK)],
        "`adap_speed.py`: ADAP's steps a second, beside Stable-Baselines3": [steps("multiplicative"), steps("SB3")],
        "… with the same network": [steps("concatenation"), steps("SB3")],
        "`workers.py`: steps a second with 1 to 16 workers, if a step takes 20 ms": [workers, Cell(BLANK)],
    }
    return Table(["Figure", "This SDK", "The peer"], lines)


TABLES = {
    table.__name__: table
    for table in (
        suite,
        untuned,
        further,
        peers,
        budgets,
        casts,
        arena,
        floor,
        controls,
        warm,
        multitask,
        ablations,
        adap,
        speed,
    )
}
