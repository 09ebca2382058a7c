import math
import pickle

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import rel_entr
from scipy.stats import binomtest, chisquare

from bandits import (
    Bernoulli,
    BernoulliBandit,
    Bounded,
    EmpiricalBandit,
    Gaussian,
    GaussianBandit,
    MixtureStopping,
    ReplayBandit,
    TopTwo,
    characteristic_time,
    simulate,
)
from bandits._jit import Stream
from bandits.core.state import Problem, new_state, record

MODELS = [Gaussian(0.5), Gaussian("unknown"), Bernoulli(), Bounded(0, 1)]


def prepared(rewards, results, epsilon=0):
    problem = Problem(len(results), rewards)
    state = new_state(problem)
    for arm, values in enumerate(results):
        for value in values:
            record(state, arm, float(value))
    return state, TopTwo(delta=0.1, epsilon=epsilon).sampling.prepare(problem)


def choices(state, sampler, n=2000):
    rng = Stream(np.random.PCG64(0))
    return np.bincount([sampler(state, rng) for _ in range(n)], minlength=len(state.counts))


def coins(successes, n):
    return [1] * successes + [0] * (n - successes)


@pytest.mark.parametrize(("epsilon", "challenger"), [(0, 1), (1.5, 2)])
def test_the_gaussian_challenger_and_coin(epsilon, challenger):
    means, n = np.array([3, 2.8, 1.6, 2.9]), np.array([120, 40, 10, 100])
    index = (3 - means + epsilon) ** 2 / (2 * 2**2 * (1 / 120 + 1 / n)) + np.log(n)
    assert 1 + index[1:].argmin() == challenger
    results = [[mean] * count for mean, count in zip(means, n, strict=True)]
    picked = choices(*prepared(Gaussian(2), results, epsilon))
    assert picked[0] + picked[challenger] == 2000
    assert binomtest(picked[0], 2000, n[challenger] / (120 + n[challenger])).pvalue > 1e-4


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_the_bernoulli_coin_is_the_leaders_share_of_the_evidence(epsilon):
    def terms(m):
        leader = 50 * (rel_entr(0.2, m) + rel_entr(0.8, 1 - m))
        return leader, 100 * (rel_entr(0.01, m + epsilon) + rel_entr(0.99, 1 - m - epsilon))

    best = minimize_scalar(lambda m: sum(terms(m)), bounds=(0, 1 - epsilon))
    picked = choices(*prepared(Bernoulli(), [coins(10, 50), coins(1, 100)], epsilon))
    assert binomtest(picked[0], 2000, terms(best.x)[0] / best.fun).pvalue > 1e-4


def test_the_pulls_approach_the_optimal_allocation():
    bandit = GaussianBandit([1, 0.5, 0.3, 0], sigma=2)
    counts = simulate(TopTwo(delta=1e-300), bandit, runs=4, rng=0).counts.sum(axis=0)
    assert counts / counts.sum() == pytest.approx(characteristic_time(bandit).weights, abs=0.02)


@pytest.mark.parametrize("rewards", [Gaussian("unknown"), Bounded(-40, 40)])
def test_a_noisy_arm_is_pulled_more_than_a_quiet_one(rewards):
    picked = choices(*prepared(rewards, [[-20, 20.2] * 200, [-1, 1] * 200]))
    assert picked[0] > 1700


def test_near_the_top_of_the_range_the_leader_needs_more_pulls():
    """The rival has little room to surprise upwards; the leader has much to surprise downwards."""
    bandit = EmpiricalBandit([[0.98, 0.99], [0.96, 0.97]], low=0, high=1)
    counts = simulate(TopTwo(delta=0.05), bandit, runs=5, rng=0).counts
    assert (counts[:, 0] > 3 * counts[:, 1]).all()


@pytest.mark.parametrize("rewards", MODELS)
def test_a_best_arm_that_starts_badly_is_not_starved(rewards):
    table = (np.random.default_rng(0).random((3, 20_000)) < [[0.6], [0.5], [0.49]]).astype(float)
    table[0, :6] = 0
    runs = simulate(TopTwo(delta=0.01), ReplayBandit(table, rewards=rewards), rng=0)
    assert runs.stopped[0]
    assert runs.recommendation[0] == 0


@pytest.mark.parametrize("rewards", MODELS)
def test_pending_trials_spread_a_batch_over_the_close_rivals(rewards):
    results = [coins(12, 20), coins(10, 20), coins(10, 21), coins(9, 20), coins(0, 200)]
    (state, sampler), rng = prepared(rewards, results), Stream(np.random.PCG64(0))
    for _ in range(100):
        sampler.reset()
        arm = sampler(state, rng)
        state.pending[arm] += 1
    assert state.pending[:4].min() >= 8
    assert state.pending[4] == 0


@pytest.mark.parametrize("rewards", MODELS)
@pytest.mark.parametrize("value", [0, 1])
def test_ties_are_broken_at_random(rewards, value):
    assert chisquare(choices(*prepared(rewards, [[value]] * 4))).pvalue > 1e-4


@pytest.mark.parametrize("rewards", MODELS)
def test_ten_thousand_arms(rewards):
    bandit = BernoulliBandit(np.linspace(0, 1, 10_000))
    runs = simulate(TopTwo(delta=0.1), bandit, rewards=rewards, rng=0, max_pulls=10_200)
    assert runs.stopping_time[0] == 10_200
    assert runs.counts.max() < 20


def test_a_stopping_rule_must_agree_with_the_options_and_it_pickles():
    rule = MixtureStopping(delta=0.1, epsilon=0.2)
    algorithm = pickle.loads(pickle.dumps(TopTwo(delta=0.1, epsilon=0.2, stopping=rule)))
    assert algorithm.sampling.prepare(Problem(2, Gaussian(1))).memory.epsilon == 0.2
    with pytest.raises(ValueError, match="delta"):
        TopTwo(delta=0.05, epsilon=0.2, stopping=rule)
    with pytest.raises(ValueError, match="epsilon"):
        TopTwo(delta=0.1, epsilon=-math.ulp(0))
