import math

import numpy as np
import pytest
from scipy.optimize import minimize

from bandits import GaussianBandit, LinearBandit, characteristic_time, oracle_complexity
from bandits.datasets import soare_bandit
from bandits.theory.designs import differences, dual_bound, g_design, xy_design
from bandits.theory.widths import squared_norms


@pytest.mark.parametrize(
    ("d", "angle", "expected"), [(2, 0.01, 10100.083), (5, 0.01, 10100.836), (5, 0.1, 110.86250)]
)
def test_soare_instances_to_eight_digits(d, angle, expected):
    design = oracle_complexity(soare_bandit(d, angle))
    assert f"{design.value:.8g}" == f"{expected:.8g}"
    assert design.lower_bound == pytest.approx(design.value, rel=1e-8)


@pytest.mark.parametrize("d", [2, 5])
def test_a_tiny_angle_matches_the_closed_form_for_the_closest_pair(d):
    angle = 1e-4
    versine = 2 * np.sin(angle / 2) ** 2
    design = oracle_complexity(soare_bandit(d, angle))
    assert design.value == pytest.approx(((versine + np.sin(angle)) / (2 * versine)) ** 2, rel=1e-6)
    assert design.weights[0] == pytest.approx(versine / (versine + np.sin(angle)), rel=1e-2)


@pytest.mark.parametrize("means", [[1, 0], [1, 0, 0, 0, 0], [1, 0.8, 0.5, 0], [0, 0.9, 0, 1, 0, 0]])
def test_on_the_canonical_basis_c_star_is_twice_h_oracle(means):
    design = oracle_complexity(LinearBandit(np.eye(len(means)), means))
    expected = characteristic_time(GaussianBandit(means))
    assert 2 * design.value == pytest.approx(expected.value, rel=1e-9)
    np.testing.assert_allclose(design.weights, expected.weights, atol=1e-4)


@pytest.mark.parametrize(
    ("n_arms", "rank", "d"), [(8, 3, 3), (5, 5, 36), (30, 25, 36), (200, 4, 4)]
)
def test_kiefer_wolfowitz(n_arms, rank, d):
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(n_arms, rank)) @ rng.normal(size=(rank, d))
    design = g_design(arms)
    assert design.value == pytest.approx(rank, rel=1e-6)
    assert design.lower_bound == pytest.approx(rank, rel=1e-6)
    assert squared_norms(arms, design.weights, arms).max() == pytest.approx(design.value)


def test_xy_design_agrees_with_a_general_optimiser():
    arms = np.random.default_rng(1).normal(size=(9, 3))
    pairs = np.array([x - other for x in arms for other in arms])

    def slack(point):
        inverse = np.linalg.inv(arms.T * point[1:] @ arms)
        return np.r_[point[0] - np.sum(pairs @ inverse * pairs, axis=1), 1 - point[1:].sum()]

    solution = minimize(
        lambda point: point[0],
        np.r_[50, np.full(9, 1 / 9)],
        method="SLSQP",
        bounds=[(1e-9, None)] * 10,
        constraints={"type": "ineq", "fun": slack},
    )
    assert xy_design(arms).value == pytest.approx(solution.fun, rel=1e-5)


def test_the_value_covers_directions_that_the_solver_never_saw():
    arms = np.random.default_rng(2).normal(size=(60, 4))
    design = xy_design(arms)
    worst = squared_norms(arms, design.weights, differences(arms)).max()
    assert worst == pytest.approx(design.value)
    assert worst == pytest.approx(design.lower_bound, rel=1e-7)


def test_a_rough_design_is_within_its_tolerance_of_the_exact_one():
    arms = np.random.default_rng(4).normal(size=(20, 4))
    rough = xy_design(arms, tolerance=0.01)
    assert rough.lower_bound <= xy_design(arms).value <= rough.value <= 1.01 * rough.lower_bound


def test_no_dual_point_exceeds_the_optimum():
    rng = np.random.default_rng(3)
    arms = np.eye(3)  # G-optimal value 3, with witnesses z = y and equal multipliers
    assert dual_bound(arms, arms, np.full(3, 0.1), 7 * arms)[0] == pytest.approx(3)
    for _ in range(100):
        witnesses = arms + 0.1 * rng.normal(size=(3, 3))
        assert dual_bound(arms, arms, rng.uniform(0.9, 1, 3), witnesses)[0] <= 3


@pytest.mark.parametrize("scale", [1e-4, 1e4, [1e4, 1e-4, 1]])
def test_units_do_not_matter(scale):
    bandit = soare_bandit(3, 0.01)
    scaled = LinearBandit(bandit.features * scale, bandit.theta / scale)
    assert oracle_complexity(scaled).value == pytest.approx(oracle_complexity(bandit).value)


def test_copies_and_unused_dimensions_change_nothing():
    padded = LinearBandit([[1, 0, 0], [0, 1, 0], [1, 0, 0], [0, 1, 0]], [1, 0.5, 7])
    assert oracle_complexity(padded).value == pytest.approx(16)


def test_a_zero_arm_is_a_rival_but_is_never_worth_pulling():
    design = oracle_complexity(LinearBandit([[2], [0]], [0.25]))
    assert design.value == pytest.approx(4)
    np.testing.assert_allclose(design.weights, [1, 0], atol=1e-8)


def test_ties_cost_infinity_and_a_single_distinct_arm_nothing():
    assert oracle_complexity(LinearBandit(np.eye(3), [1, 1, 0])).value == math.inf
    assert oracle_complexity(LinearBandit([[1, 2], [1, 2]], [1, 1])).value == 0
    assert oracle_complexity(LinearBandit([[0], [0]], [1])).value == 0


def test_changing_a_result_does_not_change_the_next():
    xy_design(np.eye(2)).weights[:] = 0
    assert xy_design(np.eye(2)).weights.tolist() == [0.5, 0.5]


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="bandit"):
        oracle_complexity(GaussianBandit([1, 0]))
    for features in ([[1, np.inf]], [1, 2], [[]]):
        with pytest.raises(ValueError, match="features"):
            g_design(features)
    for candidates in ([0, 2], [-1, 0], [0.5], []):
        with pytest.raises(ValueError, match="candidates"):
            xy_design(np.eye(2), candidates)
