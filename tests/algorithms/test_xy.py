"""What all three XY strategies must do."""

import pickle
from functools import partial

import numpy as np
import pytest

from bandits import (
    Bounded,
    Gaussian,
    GaussianBandit,
    LinearBandit,
    XYAdaptive,
    XYOracle,
    XYStatic,
    simulate,
)
from bandits.algorithms.xy import least_pulls
from bandits.datasets import soare_bandit

RNG = np.random.default_rng(0)
AWKWARD = {
    "fewer arms than dimensions": LinearBandit(RNG.normal(size=(4, 36)), RNG.normal(size=36)),
    "dependent arms in a subspace": LinearBandit(
        RNG.normal(size=(7, 3)) @ RNG.normal(size=(3, 6)), RNG.normal(size=6)
    ),
    "copies of the best arm": LinearBandit([[0.3, 1], [1, 0.1], [1, 0.1], [0.3, 1]], [1, 0]),
    "a zero arm is best": LinearBandit([[1, 0], [0, 0], [0, 1]], [-1, -0.5]),
    "only zero arms": LinearBandit([[0], [0]], [1]),
    "sign noise": LinearBandit([[0, 1], [1, 0], [0.5, 0.5]], [0.5, -0.5], noise="sign"),
}


@pytest.fixture(
    params=[XYStatic, XYOracle, XYAdaptive, partial(XYAdaptive, eliminate="per-phase")],
    ids=["static", "oracle", "permanent", "per-phase"],
)
def make(request):
    return partial(request.param, delta=0.05)


@pytest.mark.parametrize("bandit", AWKWARD.values(), ids=AWKWARD)
def test_awkward_arms_get_the_right_answer(make, bandit):
    runs = simulate(make(), bandit, runs=3, rng=0)
    may_cycle = getattr(make(), "eliminate", None) == "per-phase"
    assert runs.stopped.all() or may_cycle
    assert not runs.simple_regret.any()


def test_a_tiny_angle_gets_the_right_answer(make):
    runs = simulate(make(), soare_bandit(3, 1e-4), runs=3, rng=0, max_pulls=1e14)
    assert runs.stopped.all()
    assert not runs.recommendation.any()


def test_a_feature_in_tiny_units_is_not_lost_beside_one_in_huge_units(make):
    units = np.array([1e9, 1e-9])
    bandit = LinearBandit(np.array([[1, 0], [0, 1], [0.5, 0.4]]) * units, [1, 2] / units)
    runs = simulate(make(), bandit, rng=0)
    assert (runs.stopped[0], runs.recommendation[0]) == (True, 1)


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_units_do_not_matter(make, scale):
    arms, theta = np.array([[1, 0], [0, 1.5], [0.8, 0.3]]), np.array([1, 0.0])
    plain, scaled = (
        simulate(make(), LinearBandit(arms * s, theta / s), runs=3, rng=0) for s in (1, scale)
    )
    np.testing.assert_allclose(scaled.stopping_time, plain.stopping_time, rtol=0.01)


@pytest.mark.parametrize("cap", [3, 4, 50, 10**6])
def test_a_tie_ends_at_the_cap_with_either_arm(make, cap):
    runs = simulate(make(), LinearBandit(np.eye(3), [9, 9, 0]), runs=20, rng=0, max_pulls=cap)
    assert not runs.stopped.any()
    assert (runs.stopping_time == cap).all()
    assert set(runs.recommendation) == {0, 1}


def test_noise_bound_stands_in_for_the_model(make):
    bandit = soare_bandit(2, 0.3)
    told = simulate(make(), bandit, rng=0, rewards=Gaussian(2))
    given = simulate(pickle.loads(pickle.dumps(make(noise_bound=2))), bandit, rng=0)
    assert given.counts.tolist() == told.counts.tolist()
    assert given.stopping_time != simulate(make(), bandit, rng=0).stopping_time


def test_proved_needs_a_true_noise_bound(make):
    assert make().proved(Bounded(-1, 1))
    assert make(noise_bound=2).proved(Bounded(-1, 1))
    assert not make(noise_bound=0.5).proved(Bounded(-1, 1))
    assert not make(noise_bound=2).proved(Gaussian("unknown"))


def test_bad_input_is_named(make):
    with pytest.raises(ValueError, match="delta"):
        make(delta=1)
    with pytest.raises(ValueError, match="noise_bound"):
        make(noise_bound=0)
    with pytest.raises(ValueError, match="noise_bound"):
        simulate(make(), soare_bandit(2, 0.1), rewards=Gaussian("unknown"))
    with pytest.raises(ValueError, match="features"):
        simulate(make(), GaussianBandit([1, 0]))


def test_least_pulls_agrees_with_counting():
    for first in range(1, 70):
        found = least_pulls(lambda n: 1 / n, 1 / first, start=3, cap=50)
        assert found == min(max(first, 3), 51)
