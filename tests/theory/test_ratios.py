from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bandits import optimal_ratio
from bandits.datasets import soare_bandit


@pytest.mark.parametrize(
    ("dimension", "angle", "first_weight", "value"),
    [
        (2, 0.01, 0.0049751656, 1.0099914e-4),
        (5, 0.01, 0.0049751656, 1.0099914e-4),
        (5, 0.1, 0.047656877, 0.010989172),
    ],
)
def test_reference_values(dimension, angle, first_weight, value):
    ratio = optimal_ratio(soare_bandit(dimension, angle).features, 0, dimension)
    assert ratio.value == pytest.approx(value, rel=1e-7)
    assert ratio.weights[0] == pytest.approx(first_weight, rel=1e-7)


@pytest.mark.parametrize("scale", [1, 1e-4, 1e4, [1e4, 1e-4, 1], [1e-4, 1e4, 1]])
@pytest.mark.parametrize("angle", [1, 1e-2, 1e-4])
def test_closed_form_at_any_angle_and_in_any_units(angle, scale):
    sizes = np.array([2 * np.sin(angle / 2) ** 2, np.sin(angle), 0, 0])
    ratio = optimal_ratio(soare_bandit(3, angle).features * scale, 0, 3)
    assert ratio.value == pytest.approx(sizes.sum() ** 2, rel=1e-7)
    assert_allclose(ratio.weights, sizes / sizes.sum(), rtol=1e-6)


def test_agrees_with_the_convex_problem():
    features = np.random.default_rng(0).standard_normal((7, 3))
    for i, j in [(0, 1), (2, 5), (6, 3)]:
        alpha = cp.Variable(7, nonneg=True)
        variance = cp.matrix_frac(features[i] - features[j], features.T @ cp.diag(alpha) @ features)
        least = cp.Problem(cp.Minimize(variance), [cp.sum(alpha) == 1]).solve(cp.CLARABEL)
        assert optimal_ratio(features, i, j).value == pytest.approx(least, rel=1e-5)


def test_weights_attain_the_value_at_rank_25_of_36():
    rng = np.random.default_rng(0)
    coordinates = rng.standard_normal((300, 25))
    features = coordinates @ rng.standard_normal((25, 36))
    ratio = optimal_ratio(features, 3, 7)
    design = coordinates.T * ratio.weights @ coordinates
    direction = coordinates[3] - coordinates[7]
    solved = np.linalg.lstsq(design, direction)[0]
    assert_allclose(design @ solved, direction, atol=1e-8)
    assert direction @ solved == pytest.approx(ratio.value)
    assert ratio.value == pytest.approx(optimal_ratio(coordinates, 3, 7).value)


def test_independent_arms_share_the_pulls_exactly():
    features = np.random.default_rng(0).standard_normal((4, 9))
    for i, j in combinations(range(4), 2):
        ratio = optimal_ratio(features, i, j)
        assert ratio.value == pytest.approx(4)
        assert_array_equal(ratio.weights, np.isin(range(4), [i, j]) / 2)


def test_duplicate_and_zero_arms():
    features = [[1, 0], [1, 0], [0, 0], [0, 2]]
    assert optimal_ratio(features, 0, 1).value == optimal_ratio(features, 2, 2).value == 0
    assert_array_equal(optimal_ratio(features, 0, 1).weights, [0.5, 0.5, 0, 0])
    assert optimal_ratio(features, 3, 2).value == pytest.approx(1)
    assert_array_equal(optimal_ratio(features, 3, 2).weights, [0, 0, 0, 1])
    assert optimal_ratio(np.zeros((2, 3)), 0, 1).value == 0


def test_a_pair_with_many_solutions_gets_the_same_one_in_either_order():
    features = [[1, 0], [0, 1], [0.5, 0.5], [0, 0]]
    assert optimal_ratio(features, 2, 3).value == pytest.approx(1)
    assert_array_equal(optimal_ratio(features, 2, 3).weights, optimal_ratio(features, 3, 2).weights)


@pytest.mark.parametrize(
    ("features", "i", "j", "name"),
    [
        (np.eye(2), 0, 2, "j"),
        (np.eye(2), -1, 1, "i"),
        (np.eye(2), 0.5, 1, "i"),
        ([1, 2], 0, 1, "features"),
        ([[1, np.nan], [0, 1]], 0, 1, "features"),
        (np.zeros((2, 0)), 0, 1, "features"),
    ],
)
def test_bad_input_is_named(features, i, j, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        optimal_ratio(features, i, j)
