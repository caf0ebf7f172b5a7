"""Train one peer until it passes a goal, and print what that took, as JSON. Runs in the peers' own environment."""

import argparse
import importlib
import json
import time
from collections.abc import Sequence

import numpy as np
from peer_candidates import ENDLESS, Candidate, candidates
from peer_games import open_matches
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecNormalize
from suite import UNSEEN_SEEDS, Game

GLANCE = 4  # episodes, of which one must reach the goal for the rest to be played
CHECK_GROWTH = 1.04  # from the time of one check to that of the next


class Referee(BaseCallback):
    """Checks the deterministic policy off the clock, and ends training at the goal or at the limit."""

    def __init__(self, game: Game, limit: float) -> None:
        super().__init__()
        self.game = game
        self.limit = limit
        self.matches: dict = {}
        self.checking_cpu = 0.0
        self.checking_wall = 0.0
        self.next_check = 0.0
        self.passed = False
        self.curve: list[tuple[float, int, float]] = []

    def seconds(self) -> float:
        """CPU seconds since the process was launched, without the checks."""
        return time.process_time() - self.checking_cpu

    def returns(self, seeds: Sequence[int]) -> np.ndarray:
        """One match's return for each seed, as the mean over its agents."""
        seen = {}
        for seed in seeds:
            if seed not in self.matches:
                self.matches[seed] = open_matches(self.game.id, 1)
            self.matches[seed].seed(seed)
            seen[seed] = self.matches[seed].reset()
        totals = dict.fromkeys(seeds, 0.0)
        while playing := list(seen):
            observations = self.training_env.normalize_obs(np.concatenate(list(seen.values())))
            actions = self.model.predict(observations, deterministic=True)[0]
            for seed, action in zip(playing, np.split(actions, len(playing)), strict=True):
                seen[seed], rewards, over, _ = self.matches[seed].step(action)
                totals[seed] += float(rewards.mean())
                if over.all():
                    del seen[seed]
        return np.array(list(totals.values()))

    def check(self) -> None:
        seconds = self.seconds()
        began = time.perf_counter()
        returns = self.returns(UNSEEN_SEEDS[:GLANCE])
        if returns.max() >= self.game.goal:
            returns = np.append(returns, self.returns(UNSEEN_SEEDS[GLANCE:]))
        self.passed = bool(returns.mean() >= self.game.goal)
        self.curve.append((round(seconds, 1), self.model.num_timesteps, round(returns.mean(), 2)))
        self.next_check = seconds * CHECK_GROWTH
        self.checking_wall += time.perf_counter() - began
        self.checking_cpu = time.process_time() - seconds

    def _on_rollout_start(self) -> None:
        # A check before the first step would take compiling off the clock.
        if self.model.num_timesteps and self.seconds() >= self.next_check:
            self.check()

    def _on_step(self) -> bool:
        return not self.passed and self.seconds() < self.limit


def make_peer(candidate: Candidate, game: Game, seed: int) -> BaseAlgorithm:
    env = VecNormalize(
        open_matches(game.id, candidate.copies),
        norm_obs=candidate.scale_observations,
        norm_reward=candidate.scale_rewards,
        gamma=candidate.settings.get("gamma", 0.99),
    )
    algorithm = getattr(importlib.import_module(candidate.library), candidate.algorithm)
    return algorithm("MlpPolicy", env, seed=seed, device="cpu", **candidate.settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("source")
    parser.add_argument("goal", type=float)
    parser.add_argument("candidate")
    parser.add_argument("seed", type=int)
    parser.add_argument("limit", type=float, help="CPU seconds")
    arguments = parser.parse_args()
    game = Game(arguments.source, arguments.goal)
    referee = Referee(game, arguments.limit)
    peer = make_peer(candidates(arguments.name)[arguments.candidate], game, arguments.seed)
    peer.learn(ENDLESS, referee, log_interval=None)
    result = {
        "passed": referee.passed,
        "cpu_seconds": round(min(referee.seconds(), arguments.limit), 2),
        "steps": peer.num_timesteps,
        "checking_wall_seconds": round(referee.checking_wall, 1),
        "curve": referee.curve[::-5][::-1],  # every fifth check, up to the last
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
