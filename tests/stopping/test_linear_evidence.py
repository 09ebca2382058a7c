import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from bandits.stopping.linear import (
    PRIOR_PRECISIONS,
    diagonalise,
    estimated_means,
    fit,
    linear_intervals,
    weakest_rival,
    whiten,
    widths,
)

ARMS = whiten([[1.0, 0.0], [0.0, 1.0], [0.9, 0.4]])


def log_terms(design, score):
    """ln M for each prior precision, from the definition, with score = Σ x ξ / σ."""
    identity = np.eye(len(design))
    return np.array(
        [
            score @ np.linalg.solve(design + eta * identity, score) / 2
            - np.linalg.slogdet(identity + design / eta).logabsdet / 2
            for eta in PRIOR_PRECISIONS
        ]
    )


def log_mean(terms):
    return special.logsumexp(terms) - math.log(len(terms))


def package_log_evidence(arms, counts, lead):
    """The evidence for arm 0 against arm 1 at a given lead."""
    eigenvalues, rotated = diagonalise(arms, np.array(counts, dtype=float))
    return weakest_rival(eigenvalues, rotated[:2].copy(), np.array([lead, 0.0]), 0, 0.0, 1.0)[1]


@pytest.mark.parametrize("pulls", [1.0, 7.0, 300.0])
def test_mean_of_the_martingale_is_one(pulls):
    # In one dimension nothing is lost to the half-space, so the evidence is the martingale itself.
    arms = np.array([[1.0], [0.0]])
    eigenvalues, rotated = diagonalise(arms, np.array([pulls, 0.0]))
    # The integrand is a mixture of Gaussians of many widths, so the grid is logarithmic.
    scores = np.exp(np.arange(-25, 6.5, 0.1))
    evidence = [
        weakest_rival(eigenvalues, rotated, np.array([z / pulls**0.5, 0.0]), 0, 0.0, 1.0)[1]
        for z in scores
    ]
    mean = 2 * 0.1 * np.sum(scores * np.exp(evidence + stats.norm.logpdf(scores)))
    assert mean == pytest.approx(1, abs=1e-8)


def test_one_pull_keeps_the_mean_in_two_dimensions():
    design, score, x = np.array([[5.0, 2.0], [2.0, 3.0]]), np.array([1.5, -2.0]), ARMS[2]
    nodes, weights = special.roots_hermitenorm(60)
    after = [log_mean(log_terms(design + np.outer(x, x), score + xi * x)) for xi in nodes]
    mean = weights @ np.exp(after) / weights.sum()
    assert mean == pytest.approx(math.exp(log_mean(log_terms(design, score))), rel=1e-10)


@pytest.mark.parametrize("counts", [(5, 5, 5), (10**6, 3, 0), (2, 10**5, 40), (1, 1, 10**7)])
@pytest.mark.parametrize("z_score", [0.5, 4, 30])
def test_evidence_against_brute_force_over_the_half_space(counts, z_score):
    design, y = ARMS.T @ (np.array(counts)[:, None] * ARMS), ARMS[0] - ARMS[1]
    lead = z_score * math.sqrt(y @ np.linalg.solve(design, y))
    along = np.array([-y[1], y[0]])

    def terms(step):  # at the θ on the boundary with θ̂ − θ = lead·y/|y|² + step·along
        return log_terms(design, design @ (lead * y / (y @ y) + step * along))

    def least(function):
        return optimize.minimize_scalar(function, bracket=(-1, 1), tol=1e-10).fun

    each = [least(lambda step, j=j: terms(step)[j]) for j in range(len(PRIOR_PRECISIONS))]
    evidence = package_log_evidence(ARMS, counts, lead)
    assert evidence == pytest.approx(log_mean(each), rel=1e-6, abs=1e-6)
    assert evidence <= least(lambda step: log_mean(terms(step))) + 1e-6


def test_weakest_rival_is_the_minimum_over_pairs_with_epsilon_and_sigma():
    rng = np.random.default_rng(0)
    arms, counts = whiten(rng.normal(size=(6, 3))), rng.integers(1, 500, 6).astype(float)
    means = np.array([1.0, 0.7, 0.9, 0.2, 0.8, 0.5])
    pairs = []
    for b in range(1, 6):
        order = [0, b, *(k for k in range(1, 6) if k != b)]
        pairs.append(package_log_evidence(arms[order], counts[order], (1 - means[b] + 0.3) / 0.5))
    rival, evidence = weakest_rival(*diagonalise(arms, counts), means, 0, 0.3, 0.5)
    assert (rival, evidence) == (1 + np.argmin(pairs), pytest.approx(min(pairs)))


def test_a_deficit_is_no_evidence():
    assert package_log_evidence(ARMS, (50, 50, 50), -10.0) < 0


@pytest.mark.parametrize("delta", [0.99, 0.2, 1e-3, 1e-200])
@pytest.mark.parametrize("counts", [(1, 1, 0), (10**6, 3, 0), (400, 900, 10**4)])
def test_width_is_where_the_evidence_reaches_the_level(counts, delta):
    eigenvalues, rotated = diagonalise(ARMS, np.array(counts, dtype=float))
    (width,) = widths(eigenvalues, rotated[:1] - rotated[1], delta)
    assert package_log_evidence(ARMS, counts, width) == pytest.approx(-math.log(delta), rel=1e-9)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(seed=st.integers(0, 10**6), n_arms=st.integers(2, 6), dimension=st.integers(1, 5))
def test_intervals_ignore_the_units_and_the_basis_of_the_features(seed, n_arms, dimension):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n_arms, dimension))
    counts, sums = rng.integers(1, 100, n_arms), rng.normal(size=n_arms)
    redundant = features @ rng.normal(size=(dimension, dimension + 2))
    rescaled = redundant * 10.0 ** rng.choice([-8, -4, 0, 4, 8], dimension + 2)
    np.testing.assert_allclose(
        linear_intervals(fit(rescaled, counts, sums), 2, 0.1),
        linear_intervals(fit(features, counts, sums), 2, 0.1),
        rtol=1e-7,
    )


def test_estimates_are_least_squares():
    rng = np.random.default_rng(1)
    features, pulls, rewards = rng.normal(size=(7, 3)), rng.integers(0, 5, 60), rng.normal(size=60)
    theta = np.linalg.lstsq(features[pulls], rewards)[0]
    counts, sums = np.bincount(pulls, minlength=7), np.bincount(pulls, rewards, minlength=7)
    np.testing.assert_allclose(estimated_means(features, counts, sums), features @ theta)


def test_intervals_of_a_design_that_does_not_span():
    features = [[1, 2, 0], [0, 1, 1], [1, 3, 1], [5, 0, 1], [0, 0, 0], [1, 2, 0]]
    counts, sums = [30, 10**6, 0, 0, 0, 0], [15, 2 * 10**6, 0, 0, 0, 0]
    intervals = linear_intervals(fit(features, counts, sums), 1, 0.1)
    np.testing.assert_allclose(
        estimated_means(features, counts, sums), [0.5, 2, 2.5, np.nan, 0, 0.5]
    )
    assert np.isfinite(intervals[:3]).all()
    assert intervals[3:].tolist() == [[-np.inf, np.inf], [0, 0], intervals[0].tolist()]


def test_no_data_gives_the_whole_line():
    assert (
        linear_intervals(fit(np.eye(2), [0, 0], [0, 0]), 1, 0.1).tolist() == [[-np.inf, np.inf]] * 2
    )


def test_intervals_scale_with_the_noise():
    unit = linear_intervals(fit(ARMS, [9, 4, 20], [3, 1, 8]), 1, 0.1)
    np.testing.assert_allclose(
        linear_intervals(fit(ARMS, [9, 4, 20], [15, 5, 40]), 5, 0.1), 5 * unit
    )


def test_whitened_arms_are_isotropic_and_keep_every_linear_relation():
    features = np.random.default_rng(2).normal(size=(8, 3)) * [1e-4, 1, 1e4]
    arms = whiten(features)
    np.testing.assert_allclose(arms.T @ arms / (arms[:, 0] @ arms[:, 0]), np.eye(3), atol=1e-12)
    assert np.linalg.norm(arms, axis=1).max() == pytest.approx(1)
    np.testing.assert_allclose(arms @ np.linalg.lstsq(arms, features)[0], features, rtol=1e-9)


@pytest.mark.parametrize("features", [[[0, 0], [0, 0]], [[1, np.nan], [0, 1]]])
def test_bad_features_are_refused(features):
    with pytest.raises(ValueError, match="features"):
        fit(features, [1, 1], [0, 0])
