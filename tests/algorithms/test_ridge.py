from fractions import Fraction

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bandits import Gaussian
from bandits._span import span_coordinates
from bandits.algorithms.lingape import Ridge
from bandits.core.state import Problem, new_state, record
from bandits.datasets import soare_bandit


@numba.njit
def feed(state, ridge, arms, means, rng):
    for arm in arms:
        record(state, arm, means[arm] + rng.standard_normal())
        if state.t == 1 or not ridge.add_pull(arm, state.last_reward):
            ridge.solve_afresh(state)


def exact_solve(matrix, right):
    """Gauss–Jordan in rational arithmetic: the solution and the determinant."""
    rows, determinant = np.hstack([matrix, right]), 1
    for c in range(len(rows)):
        determinant *= rows[c, c]
        pivot_row = rows[c] / rows[c, c]
        rows -= np.outer(rows[:, c], pivot_row)
        rows[c] = pivot_row
    return rows[:, len(rows) :], determinant


def check_against_exact_arithmetic(features, means, arms, rtol):
    state = new_state(Problem(len(features), Gaussian(1)))
    columns = span_coordinates(features).T
    ridge = Ridge(len(features), features=columns, solved=0 * columns, regularization=0.5)
    feed(state, ridge, arms, means, np.random.default_rng(0))

    exactly = np.vectorize(Fraction)
    x, identity = exactly(features), exactly(np.eye(features.shape[1]))
    solved, determinant = exact_solve(identity / 2 + x.T * state.counts.astype(object) @ x, x.T)
    gram = x @ solved
    estimates = (gram @ exactly(state.sums)).astype(float)
    leader, arms = ridge.leader, range(len(features))
    variances = gram.diagonal() - 2 * gram[leader] + gram[leader, leader]

    leads = [ridge.lead(k) for k in arms]
    assert_allclose(leads, estimates - estimates[leader], atol=rtol * abs(estimates).max())
    assert_allclose([ridge.variance(k) for k in arms], variances.astype(float), rtol=rtol)
    leverages = gram.diagonal().astype(float)
    assert_allclose([ridge.leverage(k) for k in arms], leverages, rtol=rtol)
    log_determinant = np.log(float(determinant * 2 ** features.shape[1]))
    tracked = ridge.log_determinant + ridge.log_growth
    assert tracked == pytest.approx(log_determinant, rel=rtol, abs=1e-9)
    covariances = (gram[2] - gram[leader]).astype(float)
    assert_allclose(ridge.covariances(2), covariances, atol=rtol * abs(covariances).max())


def test_ten_million_updates_agree_with_an_exact_solve():
    bandit = soare_bandit(3, 0.01)
    # Each of these is one rank-one update of A⁻¹Xᵀ, as no arm is pulled twice running.
    arms = np.tile(np.arange(4, dtype=np.int8), 2_500_000)
    check_against_exact_arithmetic(bandit.features, bandit.features[:, 1], arms, rtol=1e-9)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_close_arms_keep_their_precision_in_any_units(scale):
    bandit = soare_bandit(3, 1e-4)
    arms = np.repeat(np.array([0, 1, 2, 3, 1, 0, 1], np.int8), [1, 1, 1, 1, 500_000, 50, 300_000])
    check_against_exact_arithmetic(bandit.features * scale, bandit.means, arms, rtol=1e-6)


@pytest.mark.parametrize("n_pulls", [3, 40, 5000])
def test_duplicate_zero_and_too_few_arms(n_pulls):
    rng = np.random.default_rng(n_pulls)
    features = rng.standard_normal((3, 6))[[0, 1, 2, 0, 0]] * [[1], [1], [1], [1], [0]]
    arms = rng.integers(5, size=n_pulls, dtype=np.int8)
    check_against_exact_arithmetic(features, np.array([1.0, 0, 0.9, 1, 0]), arms, rtol=1e-9)
