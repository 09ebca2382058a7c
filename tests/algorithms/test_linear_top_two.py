import pickle

import numpy as np
import pytest

from bandits import (
    Gaussian,
    GaussianBandit,
    LinearBandit,
    LinearMixtureStopping,
    LinearTopTwo,
    MixtureStopping,
    simulate,
)
from bandits._jit import Stream
from bandits.core.state import Problem, new_state, record
from bandits.datasets import soare_bandit

FEATURES = np.random.default_rng(0).normal(size=(7, 3))
THETA = np.array([1.0, -0.5, 0.3])


def run(bandit, runs=5, **options):
    algorithm = LinearTopTwo(delta=0.01, **options)
    return simulate(algorithm, bandit, runs=runs, rng=0, max_pulls=10**6, workers=1)


def batch(features, means, counts, size, epsilon=0):
    """The trials that a real experiment would ask for, with none of them answered."""
    problem = Problem(len(features), Gaussian(1), np.array(features, dtype=float))
    sampler = LinearTopTwo(delta=0.1, epsilon=epsilon).sampling.prepare(problem)
    state, rng = new_state(problem), Stream(np.random.PCG64(0))
    for arm in np.repeat(range(len(means)), counts):
        record(state, arm, float(means[arm]))
    for _ in range(size):
        sampler.reset()
        arm = sampler(state, rng)
        state.pending[arm] += 1
    return state.pending


def test_pulls_follow_the_closed_form_ratio_on_the_soare_instance():
    runs = run(soare_bandit(2, 0.02), runs=10)
    share = (1 - np.cos(0.02)) / (1 - np.cos(0.02) + np.sin(0.02))
    assert runs.stopped.all()
    assert not runs.errors.any()
    assert runs.counts[:, 0].sum() / runs.stopping_time.sum() == pytest.approx(share, rel=0.2)


@pytest.mark.parametrize("units", [1e-4, 1e4, [1e-4, 1, 1e4]])
def test_the_units_of_the_features_change_no_pull(units):
    rescaled = run(LinearBandit(FEATURES * units, THETA / units))
    np.testing.assert_array_equal(rescaled.counts, run(LinearBandit(FEATURES, THETA)).counts)


def test_the_units_of_the_rewards_change_no_pull():
    rescaled = run(LinearBandit(FEATURES, 50 * THETA, sigma=50), epsilon=5)
    expected = run(LinearBandit(FEATURES, THETA), epsilon=0.1)
    np.testing.assert_array_equal(rescaled.counts, expected.counts)


def test_features_that_do_not_span_change_no_pull():
    padded = np.column_stack([FEATURES, FEATURES.sum(axis=1), np.zeros(7)])
    runs = run(LinearBandit(padded, [*THETA, 0, 9]))
    np.testing.assert_array_equal(runs.counts, run(LinearBandit(FEATURES, THETA)).counts)


@pytest.mark.parametrize(
    ("features", "theta"),
    [
        ([[1, 0], [1, 0], [0, 1], [0, 0], [0, 1]], [1, 0.5]),
        ([[1, 0], [0, 0], [0, 1]], [-1, -0.5]),
        ([[3, 1], [3, 1]], [1, 0]),
    ],
    ids=["the best arm twice", "the zero arm is best", "only copies"],
)
def test_copies_and_zero_arms_do_not_keep_it_from_stopping(features, theta):
    runs = run(LinearBandit(features, theta))
    assert runs.stopped.all()
    assert not runs.simple_regret.any()


def test_a_tie_needs_epsilon():
    tie = LinearBandit(np.eye(3), [1, 1, 0])
    assert run(tie, epsilon=0.2).stopped.all()
    assert simulate(LinearTopTwo(delta=1e-4), tie, rng=0, max_pulls=20_000).capped == 1


def test_an_unlucky_best_arm_is_not_starved_by_a_tie_above_it():
    pending = batch(np.eye(3), means=[0.5, 0.49, -1], counts=[20_000, 20_000, 1], size=5)
    assert pending[2] == 5


def test_a_batch_is_shared_among_equal_rivals_and_the_leader():
    pending = batch(np.eye(4), means=[0.5, 0, 0, 0], counts=[50] * 4, size=120)
    assert np.ptp(pending[1:]) <= 1
    assert pending.min() >= 20


def test_epsilon_moves_pulls_from_a_close_rival_to_a_little_known_one():
    arguments = {"means": [1, 0.99, 0], "counts": [2000, 2000, 30], "size": 1}
    assert batch(np.eye(3), **arguments)[2] == 0
    assert batch(np.eye(3), **arguments, epsilon=0.3)[2] == 1


def test_a_run_does_not_depend_on_the_workers_or_on_pickling():
    algorithm, bandit = LinearTopTwo(delta=0.1), LinearBandit(FEATURES / 4, THETA, noise="sign")
    one = simulate(algorithm, bandit, runs=6, rng=4, workers=1)
    two = simulate(pickle.loads(pickle.dumps(algorithm)), bandit, runs=4, rng=4, workers=2)
    np.testing.assert_array_equal(one.counts[:4], two.counts)


def test_mixture_names_the_rule_that_it_names_everywhere():
    assert isinstance(LinearTopTwo(delta=0.1).stopping, LinearMixtureStopping)
    with pytest.warns(UserWarning, match="ignores the features"):
        assert isinstance(LinearTopTwo(delta=0.1, stopping="mixture").stopping, MixtureStopping)


def test_refuses_a_bandit_without_features():
    with pytest.raises(ValueError, match="needs arms with features"):
        run(GaussianBandit([1, 0]))
