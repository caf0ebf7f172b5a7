"""The experiments of ADAP's thesis, beside the same PPO without the regulariser.

    python benchmarks/adap.py EXPERIMENT [--seeds 0 1 2] [--set KEY=VALUE ...]

Figures come from the ONNX graph on unseen seeds.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from harness import evaluating, options, outcome, trained
from records import record
from suite import UNSEEN_SEEDS

from duplex_sdk import Cast
from duplex_sdk.config import parse_config, to_data
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.games.farm_rules import farm_rules
from duplex_sdk.games.soccer_bots import BOTS

MATCHES, SOCCER_GAMES, SEARCH_GAMES = 100, 1000, 96
FUNCTIONS = {"x² + 0.5": lambda x: x**2 + 0.5, "−x": lambda x: -x, "x − 0.75": lambda x: x - 0.75}
CHANGES = ("far_corner", "wall", "speed", "patience", "poison")
PLAIN = ("algorithm.diversity=0",)
WISHES: dict[str, Callable[..., float]] = {
    "left": lambda seen, *_: -seen[0],
    "right": lambda seen, *_: seen[0],
    "sway": lambda seen, *_: abs(seen[2]),
}


def play(cast: Cast, matches: int, personality: list[float] | None = None, **changes: Any) -> list[Episode]:
    """Each agent's episode in a crowd, or each match's for one personality. `changes` are laid over the config."""
    data = to_data(cast.config) | ({"traits": {}} if "traits" in changes else {})
    seeds = range(UNSEEN_SEEDS[0], UNSEEN_SEEDS[0] + matches)
    with evaluating(cast, parse_config(data, settings=changes)) as evaluator:
        if personality:
            return evaluator.play(np.array([personality]), seeds)[0][0]
        # The thesis's population is the whole sphere, whatever the reach of the crowd that ships.
        crowd = cast.policy.space.crowd(cast.policy.personalities(), reach=1, count=4096, seed=0)
        return [episode for match in evaluator.play_crowd(crowd, seeds, {}) for episode in match]


def mean_return(episodes: list[Episode]) -> float:
    return float(np.mean([episode.score for episode in episodes]))


def functions(cast: Cast) -> dict:
    """Among 200 latents: the share of x at which one is within 0.05, and the best one's RMS error over all x."""
    x = np.linspace(0, 1, 101)
    curves = np.array([cast.act(x[:, None], latent)[:, 0] for latent in cast.model.crowd(200)])
    figures = {}
    for name, function in FUNCTIONS.items():
        errors = np.abs(curves - function(x))
        figures[f"{name}: covered"] = (errors.min(0) <= 0.05).mean()
        figures[f"{name}: error"] = np.sqrt(np.square(errors).mean(1)).min()
    return figures


def goals(cast: Cast) -> dict:
    crowd = play(cast, MATCHES, traits={"goal": {"info": "goal"}})
    paid = np.bincount([round(episode.totals[0]) for episode in crowd], minlength=5)[1:] / MATCHES
    return {"goals that pay 1 or more a match": (paid >= 1).sum(), "agents paid": paid.sum(), "fewest": paid.min()}


def noisy_cartpole() -> gym.Env:
    env = gym.make("CartPole-v1")
    return gym.wrappers.TransformObservation(
        env, lambda seen: np.float32(seen + env.np_random.uniform(-0.25, 0.25, 4)), env.observation_space
    )


def cartpole(cast: Cast) -> dict:
    traits = {"x": {"observation": 0}, "sway": WISHES["sway"]}
    figures = {"crowd's steps": mean_return(play(cast, MATCHES))}
    for name, wish in WISHES.items():
        episodes = play(cast, MATCHES, cast.adapt(reward=wish).personality, traits=traits)
        figures[name] = np.mean([episode.traits[int(name == "sway")] for episode in episodes])
        figures[f"{name}: steps"] = mean_return(episodes)
    noisy = {"id": noisy_cartpole}
    figures["noise: crowd's steps"] = mean_return(play(cast, MATCHES, env=noisy))
    return figures | {"noise: steps": mean_return(play(cast, MATCHES, cast.adapt(env=noisy).personality, env=noisy))}


def niche(cast: Cast) -> dict:
    crowd = play(cast, MATCHES)
    hits = np.array([episode.totals for episode in crowd if episode.totals.any()])
    shares = hits / hits.sum(1, keepdims=True)
    bits = -(shares * np.log2(shares.clip(min=1e-12))).sum(1)
    return {"return": mean_return(crowd), "entropy": bits.mean(), "hunters": (shares[:, 0] > 0.5).mean()}


def profiles(cast: Cast) -> dict:
    """For the agents with 4 or 5 points in one target: the share of their hits that land on it, and everyone else's."""
    targets = ("chicken", "tower", "agent")
    traits = {name: {"info": f"{name}_hits"} for name in targets}
    crowd = play(cast, 3 * MATCHES, traits=traits | {str(i): {"observation": f"profile.{i}"} for i in range(3)})
    hits, strong = np.array([e.totals[:3] for e in crowd]), np.array([e.traits[3:] for e in crowd]) > 0.4
    figures = {"return": mean_return(crowd)}
    for i, name in enumerate(targets):
        for label, who in ((f"{name}s: own", strong[:, i]), (f"{name}s: others'", ~strong[:, i])):
            figures[label] = hits[who, i].sum() / max(hits[who].sum(), 1)
    return figures


def changes(cast: Cast) -> dict:
    """Steps lived after `duplex adapt`, and the slowest of those commands."""
    figures, seconds = {"base return": mean_return(play(cast, MATCHES))}, []
    for rules in CHANGES:
        name, began = f"{rules}-{time.time_ns()}", time.perf_counter()
        command = ["adapt", str(cast.run), "--name", name, "--set", f"env.kwargs.rules={rules}"]
        subprocess.run([sys.executable, "-m", "duplex_sdk", *command], check=True, stdout=sys.stderr)
        seconds.append(time.perf_counter() - began)
        winner = Cast.load(cast.run).model.personality(name).tolist()
        episodes = play(cast, MATCHES, winner, env={"kwargs": {"rules": rules}})
        figures[rules] = float(np.mean([episode.length for episode in episodes]))
        figures[f"{rules}: health"] = farm_rules(rules, {}).health
    return figures | {"slowest search s": max(seconds)}


def soccer(cast: Cast) -> dict:
    """Wins minus losses after a search against each rival."""
    rivals: dict[str, Callable[..., Any]] = dict(BOTS)
    plain = Cast.load(cast.run.with_name(cast.run.name.replace("-adap-", "-ppo-"))).model
    if cast.config.algorithm.diversity:
        # A bot has no memory, so a member of the population is drawn for each move.
        members = plain.crowd(100)
        rivals["PPO"] = lambda seen, _: plain.act(seen, members[int(seen[-1] * 99.99)])
    figures = {}
    for name, rival in rivals.items():
        winner = cast.adapt(opponent=rival, episodes=SEARCH_GAMES).personality
        figures[name] = SOCCER_GAMES * mean_return(play(cast, SOCCER_GAMES, winner, env={"opponent": rival}))
    return figures


EXPERIMENTS: dict[str, tuple[str, Callable[[Cast], dict]]] = {
    "functions": ("samples/function_world.yaml", functions),
    "goals": ("samples/multigoal.yaml", goals),
    "cartpole": ("benchmarks/cartpole.yaml", cartpole),
    "niche": ("samples/farmworld_niche.yaml", niche),
    "profiles": ("samples/farmworld_traits.yaml", profiles),
    "changes": ("samples/farmworld.yaml", changes),
    "soccer": ("samples/soccer.yaml", soccer),
}
ROWS = {"ppo": PLAIN, "adap": (), "concatenation": ("algorithm.model=concatenation",)}


def measure(experiment: str, row: str, seed: int, overrides: list[str]) -> None:
    config, figures_of = EXPERIMENTS[experiment]
    name = "-".join([experiment, row, *overrides])
    cast = trained(name, seed, config, *ROWS[row], "cast.calibrate=false", *overrides)
    record("adap", name, figures_of(cast) | {"training s": outcome(cast.run).seconds}, seed)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=["ppo", "adap"])
    parser.add_argument("--set", nargs="+", default=[], dest="overrides")
    arguments = parser.parse_args()
    for row in arguments.rows:
        for seed in arguments.seeds:
            measure(arguments.experiment, row, seed, arguments.overrides)


if __name__ == "__main__":
    main()
