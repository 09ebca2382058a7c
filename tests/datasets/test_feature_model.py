from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare
from sklearn.linear_model import Ridge

from bandits.datasets import fit_feature_model, interactions

WINDOWS = {"best_window": (0.3, 0.5), "other_window": (-0.2, 0.1)}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (500, 3))
    return features, rng.random(500) < (1 + features @ [0.5, -0.3, 0.1]) / 2


@pytest.fixture(scope="module")
def model(table):
    return fit_feature_model(*table, **WINDOWS)


@pytest.mark.parametrize("regularization", [0.01, 50])
def test_the_fit_is_ridge_regression_on_signs(table, regularization):
    features, liked = table
    expected = Ridge(regularization, fit_intercept=False).fit(features, 2.0 * liked - 1).coef_
    for outcomes in (liked, liked.astype(int).tolist(), 2 * liked - 1):
        model = fit_feature_model(features, outcomes, regularization=regularization, **WINDOWS)
        np.testing.assert_allclose(model.theta, expected, rtol=1e-10)


def test_instances_follow_the_recipe(model):
    rng = np.random.default_rng(1)
    rows = set(map(tuple, model.features))
    for n_arms in (2, 5, 25):
        bandit = model.sample_bandit(n_arms, rng=rng)
        *others, best = np.sort(bandit.features @ model.theta)
        assert 0.3 < best < 0.5
        assert -0.2 < min(others) <= max(others) < 0.1
        assert len(set(map(tuple, bandit.features)) & rows) == n_arms
        assert bandit.noise == "sign"
        np.testing.assert_array_equal(bandit.theta, model.theta)


def test_the_best_arm_has_no_favourite_position(model):
    rng = np.random.default_rng(2)
    positions = [model.sample_bandit(4, rng=rng).means.argmax() for _ in range(200)]
    assert chisquare(np.bincount(positions, minlength=4)).pvalue > 1e-5


def test_the_seed_decides_the_instance(model):
    first, again, other = (model.sample_bandit(5, rng=seed).features for seed in (3, 3, 4))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_repeated_rows_count_once():
    features, outcomes = np.repeat(np.eye(3), 4, axis=0), [1, 1, 1, 0] + [1, 0, 0, 0] * 2
    model = fit_feature_model(features, outcomes, best_window=(0, 1), other_window=(-1, 0))
    assert np.linalg.matrix_rank(model.sample_bandit(3, rng=0).features) == 3
    with pytest.raises(ValueError, match=r"n_arms=4 .* hold 1 and 2 distinct rows"):
        model.sample_bandit(4)


def test_windows_can_be_replaced(model):
    model.sample_bandit(2, rng=0)
    moved = replace(model, best_window=(-0.1, 0), other_window=(-0.5, -0.3))
    assert -0.1 < moved.sample_bandit(5, rng=0).means.max() < 0


def test_interactions_are_kronecker_products():
    left, right = np.random.default_rng(5).normal(size=(2, 4, 3))
    expected = [np.kron(a, b[:2]) for a, b in zip(left, right, strict=True)]
    np.testing.assert_array_equal(interactions(left, right[:, :2]), expected)
    with pytest.raises(ValueError, match="one row for each row of left: 4, not 1"):
        interactions(left, right[:1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outcomes": [1, 2]}, "outcomes must be all 0 or 1"),
        ({"outcomes": [0, -1]}, "outcomes must be all 0 or 1"),
        ({"outcomes": [1]}, "one row for each outcome: 1,"),
        ({"features": [[1], [np.nan]]}, "features must be finite"),
        ({"regularization": 0}, "regularization"),
        ({"best_window": (0.5, 0.3)}, "best_window must be"),
        ({"other_window": (-2, 0)}, "other_window must be"),
        ({"best_window": (0, 1)}, "best_window must lie above"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        fit_feature_model(**({"features": [[1], [2]], "outcomes": [0, 1]} | WINDOWS | change))
