import pickle

import numpy as np
import pytest
from scipy.stats import chisquare

from bandits import (
    MOSS,
    UCB,
    BernoulliBandit,
    Bounded,
    Gaussian,
    GaussianBandit,
    Reduction,
    ReplayBandit,
    Strategy,
    simulate,
)
from bandits._jit import Stream
from bandits.core.state import Problem, new_state, record

LEVEL = 1e-5


def bonus(policy, counts, budget):
    if isinstance(policy, UCB):
        return np.sqrt(4 * np.log(counts.sum()) / counts)
    return np.sqrt(4 / counts * np.log(budget / (len(counts) * counts)).clip(min=0))


@pytest.mark.parametrize("policy", [MOSS(), UCB()], ids=repr)
@pytest.mark.parametrize("n_arms", [2, 7, 33])
@pytest.mark.parametrize(("rewards", "sigma"), [(Gaussian(0.7), 0.7), (Bounded(-1, 3), 2)])
def test_each_pull_has_the_largest_index(policy, n_arms, rewards, sigma):
    budget = 400
    table = np.random.default_rng(0).uniform(-1, 2, (n_arms, budget))
    table += np.linspace(0, 1, n_arms)[:, None]
    bandit = ReplayBandit(table, rewards=rewards)
    runs = simulate(Reduction(policy, budget=budget), bandit, runs=2, workers=1, trace=True)
    pulls, sums, counts = list(range(n_arms)), table[:, 0].copy(), np.ones(n_arms, int)
    while len(pulls) < budget:
        arm = np.argmax(sums / counts + sigma * bonus(policy, counts, budget))
        sums[arm] += table[arm, counts[arm]]
        counts[arm] += 1
        pulls.append(arm)
    assert [trace.pulls.tolist() for trace in runs.traces] == [pulls, pulls]
    assert runs.capped == 0


@pytest.mark.parametrize("policy", [MOSS(), UCB()], ids=repr)
def test_tied_indices_are_pulled_equally_often(policy):
    means = np.array([1, 0, 1, 1, 0, 1, 1])
    runs = simulate(Reduction(policy, budget=8), BernoulliBandit(means), runs=1000, rng=0)
    extra = (runs.counts - 1).sum(axis=0)
    assert not extra[means == 0].any()
    assert chisquare(extra[means == 1]).pvalue > LEVEL


def test_the_recommendation_is_drawn_in_proportion_to_the_counts():
    algorithm = Reduction(lambda state, rng: 1, budget=5)
    runs = simulate(algorithm, GaussianBandit([9, 0, 0]), runs=1000, rng=0)
    assert (runs.counts == [1, 3, 1]).all()
    assert chisquare(np.bincount(runs.recommendation), [200, 600, 200]).pvalue > LEVEL


def test_moss_catches_up_when_several_results_arrive_between_calls():
    problem, rng = Problem(3, Gaussian(1)), Stream(np.random.PCG64(0))
    state, sampler = new_state(problem), MOSS(horizon=3).prepare(problem)
    for arm, reward in enumerate([3.0, 2.0, 1.0]):
        record(state, arm, reward)
    assert sampler(state, rng) == 0
    record(state, 2, 9.0)
    record(state, 1, 2.0)
    assert sampler(state, rng) == 2


def test_one_moss_serves_several_budgets():
    policy = MOSS()
    algorithms = [pickle.loads(pickle.dumps(Reduction(policy, budget=t))) for t in (10, 99)]
    assert [algorithm.sampling.horizon for algorithm in algorithms] == [10, 99]


@pytest.mark.parametrize("policy", [MOSS(), UCB()], ids=repr)
def test_bad_input_is_named(policy):
    bandit = GaussianBandit([0, 1, 2])
    with pytest.raises(ValueError, match=r"needs a known sigma: rewards must"):
        simulate(Reduction(policy, budget=9), bandit, rewards=Gaussian("unknown"))
    with pytest.raises(ValueError, match="budget must"):
        simulate(Reduction(policy, budget=2), bandit)
    with pytest.raises(TypeError, match="policy must"):
        Reduction(type(policy), budget=9)
    with pytest.raises(TypeError, match="policy must"):
        Reduction("moss", budget=9)


def test_moss_needs_a_horizon_outside_a_reduction():
    with pytest.raises(ValueError, match="horizon must"):
        simulate(Strategy(MOSS(), "union", delta=0.1), GaussianBandit([0, 1]))
