"""Arms whose features differ only by rounding are one arm, to everything that reads features."""

from functools import partial

import numpy as np
import pytest

import bandits as b

ALGORITHMS = [
    partial(b.LinGapE, norm_bound=2),
    partial(b.LinearTopTwo, stopping="linear-likelihood-ratio"),
    *[b.LinearTopTwo, b.LinGame, b.LazyTrackAndStop, b.RAGE, b.Race],
    *[b.XYStatic, b.XYAdaptive, b.XYOracle],
]
ANGLES = np.linspace(0, 2 * np.pi, 4)
ROUNDED = {
    "a sum": np.array([[1, 0.3], [0, 1], [1, 0.1 + 0.2]]),
    "a full turn": np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]),
    "twenty roundings": np.array([[1, 0.3], [0, 1], [1 + 20 * 2.0**-52, 0.3]]),
}


@pytest.fixture(params=ROUNDED)
def exact_and_rounded(request):
    rounded = ROUNDED[request.param]
    assert (rounded[0] != rounded[-1]).any()
    return np.vstack([rounded[:-1], rounded[0]]), rounded


@pytest.mark.parametrize("make", ALGORITHMS)
def test_an_algorithm_makes_the_same_pulls(make, exact_and_rounded):
    exact, rounded = (
        b.simulate(make(delta=0.05), b.LinearBandit(x, [1, 0]), runs=3, rng=0, max_pulls=10**5)
        for x in exact_and_rounded
    )
    assert (rounded.capped, rounded.errors.sum()) == (0, 0)
    assert rounded.counts.tolist() == exact.counts.tolist()


def test_the_complexity_is_the_same(exact_and_rounded):
    exact, rounded = (b.lingape_complexity(b.LinearBandit(x, [1, 0])) for x in exact_and_rounded)
    assert rounded == pytest.approx(exact)
    assert np.isfinite(exact)


@pytest.mark.parametrize("method", ["top-two", "race"])
def test_an_experiment_takes_the_same_trials(method, exact_and_rounded):
    def run(features):
        options = {"features": features, "trust_features": True, "method": method, "budget": 2000}
        arms, rng = range(len(features)), np.random.default_rng(0)
        experiment = b.Experiment(arms, rewards=b.Gaussian(1), delta=0.05, rng=0, **options)
        return experiment.run(lambda arm: rng.normal(features[arm, 0]))

    exact, rounded = map(run, exact_and_rounded)
    assert (rounded.state, rounded.counts) == ("certified", exact.counts)


@pytest.mark.parametrize(
    "features",
    [
        [[1, 1e-30], [1, 2e-30]],  # a feature in tiny units
        [[1, 1.7e12], [1, 1.7e12 + 1]],  # times in milliseconds
        [[0.3, 1], [0.1 + 0.2, 2], [0.3, 3]],  # one column alone makes no copy
    ],
)
def test_arms_that_really_differ_are_left_as_they_are(features):
    assert b.LinearBandit(features, [0, 1]).features.tolist() == features
