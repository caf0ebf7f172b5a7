"""The search alone, on scores whose best point is known."""

import numpy as np
import pytest

from duplex_sdk.evaluation.search import BATCH, search
from duplex_sdk.spec.simplex import Simplex
from duplex_sdk.spec.sphere import Sphere

SPACES = {
    "sphere": (Sphere(3), np.eye(3), np.array([-2, -1, -2]) / 3),
    "blends": (Simplex(3, ("dial",)), np.eye(3, 4), np.array([0.4, 0, 0.6, -0.7])),
}


def misses(space, starts, goal, noise=0.0, sees=True):
    """How far from the goal twenty searches end."""
    distances = []
    for seed in range(20):
        random = np.random.default_rng(seed)

        def score(points, trials, random=random):
            luck = noise * random.normal(size=(len(trials), len(points))).mean(0)
            return luck + 100 * np.sin(trials).mean() - sees * np.linalg.norm(points - goal, axis=1)

        distances.append(np.linalg.norm(search(score, space, starts, 100, random).best - goal))
    return np.array(distances)


@pytest.mark.parametrize("name", SPACES)
def test_it_finds_the_best_point_through_noise_but_not_from_noise_alone(name):
    assert misses(*SPACES[name]).mean() < 0.1
    assert misses(*SPACES[name], noise=0.2).mean() < 0.3
    assert misses(*SPACES[name], noise=0.2, sees=False).mean() > 0.6


@pytest.mark.parametrize("name", SPACES)
def test_a_start_that_nothing_beats_wins(name):
    space, starts, _ = SPACES[name]
    assert not misses(space, starts, starts[1]).any()
    assert not misses(space, starts, starts[0], sees=False).any()


@pytest.mark.parametrize("evaluations", [50, 64, 100, 1000])
def test_it_keeps_to_its_budget_in_whole_batches_and_inside_the_space(evaluations):
    sizes = []

    def score(points, trials):
        sizes.append(len(points) * len(trials))
        assert np.allclose(points[:, :3].sum(1), 1)
        assert (points >= [0, 0, 0, -1]).all()
        assert (points <= 1 + 1e-12).all()
        return points[:, 0] + points[:, 3]

    found = search(score, Simplex(3, ("dial",)), np.eye(3, 4), evaluations, np.random.default_rng(0))
    assert evaluations - BATCH < found.evaluations == sum(sizes) <= evaluations
    assert not any(size % BATCH for size in sizes)
