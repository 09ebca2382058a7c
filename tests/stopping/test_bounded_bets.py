import itertools
import math

import numpy as np
import pytest
from scipy.special import logsumexp

from bandits.stopping.bets import (
    NO_LEVEL,
    bounded_least_log_evidence,
    bounded_log_evidence,
    least_gains,
)

INDEX = np.arange(31)
C = np.exp(2.0 ** (3 - INDEX / 2)) - 1
WEIGHTS = 2.0 ** (-abs(INDEX[:, None] - INDEX) / 2)
WEIGHTS /= WEIGHTS.sum()
SCRATCH = np.empty((4, 31))


def gains(rewards):
    return np.log1p(np.outer(rewards, C)).sum(axis=0)


def plain_log_evidence(m, gains_a, n_a, gains_b, n_b, epsilon):
    log_a = gains_a - n_a * np.log1p(np.outer(m, C))
    log_b = gains_b - n_b * np.log1p(np.outer(1 - epsilon - m, C))
    return logsumexp(log_a[:, :, None] + log_b[:, None, :], b=WEIGHTS, axis=(1, 2))


@pytest.mark.parametrize(
    ("values", "chances_a", "chances_b"),
    [([0, 1], [0.7, 0.3], [0.55, 0.45]), ([0.1, 0.4, 1], [0.5, 0.3, 0.2], [0.1, 0.6, 0.3])],
)
def test_the_evidence_has_mean_one_on_a_tree_of_adaptive_pulls(values, chances_a, chances_b):
    chances = [chances_a, chances_b]
    mean_a, mean_b = np.dot(chances, values)
    total = 0.0
    for path in itertools.product(range(len(values)), repeat=5):
        seen, chance = ([], []), 1.0
        for outcome in path:
            arm = int(sum(seen[0]) > 0.3 * len(seen[0]))  # leave the leader alone while it is lucky
            seen[arm].append(values[outcome])
            chance *= chances[arm][outcome]
        x_a, x_b = np.array(seen[0]), np.array(seen[1])
        arms = (gains(x_a), float(len(x_a))), (gains(1 - x_b), float(len(x_b)))
        total += chance * math.exp(bounded_log_evidence(mean_a, *arms, mean_b - mean_a, SCRATCH)[0])
    assert total == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(("n_a", "n_b"), [(1, 1), (60, 90), (2, 10**6), (10**7, 30)])
@pytest.mark.parametrize(
    ("rate_a", "rate_b", "epsilon"), [(0.6, 0.4, 0), (0.02, 0, 0), (1, 1, 0.1), (0, 0, 0.03)]
)
def test_the_infimum_agrees_with_brute_force(n_a, n_b, rate_a, rate_b, epsilon):
    gains_a, gains_b = n_a * rate_a * np.log1p(C), n_b * (1 - rate_b) * np.log1p(C)
    pair = (gains_a, float(n_a)), (gains_b, float(n_b)), float(epsilon)
    low, high = 0, 1 - epsilon
    for _ in range(16):
        m = np.linspace(low, high, 13)
        values = plain_log_evidence(m, gains_a, n_a, gains_b, n_b, epsilon)
        low, high = m[max(values.argmin() - 1, 0)], m[min(values.argmin() + 1, 12)]
    least = values.min()

    assert least - 1e-5 < bounded_least_log_evidence(*pair, NO_LEVEL, SCRATCH).lower < least + 1e-6
    assert bounded_least_log_evidence(*pair, least - 1e-3, SCRATCH).lower >= least - 1e-3
    assert bounded_least_log_evidence(*pair, least + 1e-3, SCRATCH).lower < least + 1e-3


def from_totals(rewards):
    return least_gains(len(rewards), rewards.mean(), len(rewards) * rewards.var())


@pytest.mark.parametrize("shape", [(0.2, 0.2), (1, 30), (12, 12), (30, 1)])
def test_two_moments_bound_the_gains_from_below(shape):
    rewards = np.random.default_rng(0).beta(*shape, size=50)
    assert (from_totals(rewards) <= gains(rewards) * (1 + 1e-12)).all()


@pytest.mark.parametrize("rewards", [[0, 1, 1, 0, 0], [0, 0], [0.3, 0, 0.3]])
def test_the_bound_is_exact_if_the_rewards_that_are_not_zero_are_equal(rewards):
    assert from_totals(np.array(rewards)) == pytest.approx(gains(rewards))
