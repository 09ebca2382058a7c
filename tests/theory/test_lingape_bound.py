import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bandits import GaussianBandit, LinearBandit, lingape_complexity
from bandits.datasets import soare_bandit
from bandits.theory.ratios import complexity_terms

TWO_ARMS = LinearBandit(np.eye(2), [1, 0])  # H₀ = 36


@pytest.mark.parametrize(
    ("dimension", "angle", "expected"),
    [(2, 0.01, 90900.743), (5, 0.01, 90918.743), (5, 0.1, 1008.6754)],
)
def test_reference_values(dimension, angle, expected):
    assert lingape_complexity(soare_bandit(dimension, angle)) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("epsilon", [0, 0.2, 5])
def test_closed_form_for_independent_arms(epsilon):
    bandit = LinearBandit(np.eye(4), [1, 0.9, 0.5, 0])
    gaps = np.array([0.1, 0.1, 0.5, 1])
    expected = 2 / np.maximum(epsilon, (epsilon + gaps) / 3) ** 2
    assert_allclose(complexity_terms(bandit, epsilon=epsilon), expected)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_closed_form_at_a_tiny_angle(scale):
    angle = 1e-4
    bandit = LinearBandit(soare_bandit(2, angle).features * scale, [2 / scale, 0])
    gap = 4 * math.sin(angle / 2) ** 2
    assert lingape_complexity(bandit) == pytest.approx(9 * (0.5 + math.sin(angle) / gap) ** 2)


def test_a_tie_costs_infinity_unless_the_arms_are_the_same():
    assert lingape_complexity(LinearBandit(np.eye(3), [1, 1, 0])) == math.inf
    assert lingape_complexity(LinearBandit(np.eye(2), [1, 1]), epsilon=1) == pytest.approx(4)
    assert lingape_complexity(LinearBandit([[1], [1], [0]], [1])) in (
        pytest.approx(9),
        pytest.approx(18),  # the two copies may each serve one pair
    )


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="epsilon"):
        lingape_complexity(TWO_ARMS, epsilon=-1)
    with pytest.raises(TypeError, match="bandit"):
        lingape_complexity(GaussianBandit([1, 0]))
