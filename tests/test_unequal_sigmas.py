import numpy as np
import pytest
from scipy.stats import norm

import bandits as b
from bandits import GaussianBandit, characteristic_time, simulate

BANDIT = GaussianBandit([0.5, 1, 0, 0.4], sigma=[0.2, 1, 3, 0.7])


def test_each_arm_has_its_own_noise_pull_by_pull_and_in_phases():
    n, scaled = 2000, []

    def phases(problem, rng):
        for _ in range(n):
            scaled.append((yield [9] * 4) / 3)
        return 0

    simulate(b.Phased(phases), BANDIT, rng=0)
    in_turn = b.Reduction(lambda state, rng: state.t % 4, budget=4 * n)
    single = simulate(in_turn, BANDIT, rng=0, trace=True).traces[0].rewards.reshape(n, 4)
    for rewards in (single, scaled):
        assert np.std(rewards, axis=0) == pytest.approx(BANDIT.sigma, rel=4.5 / np.sqrt(2 * n))


@pytest.mark.parametrize(
    ("told", "proved"), [(None, True), (b.Gaussian("unknown"), True), (b.Gaussian(2.9), False)]
)
def test_only_the_largest_sigma_or_none_is_true_of_all_arms(told, proved):
    assert simulate(b.TopTwo(delta=0.1), BANDIT, rewards=told, max_pulls=4).proved == proved


@pytest.mark.parametrize("sigma", [[1, 3], [1e-6, 5], [1e6, 1e-3], [2, 2]])
def test_two_arms_have_neymans_allocation(sigma):
    optimum = characteristic_time(GaussianBandit([0, 0.5], sigma=sigma))
    assert optimum.value == pytest.approx(2 * sum(sigma) ** 2 / 0.5**2, rel=1e-12)
    assert optimum.weights == pytest.approx(np.divide(sigma, sum(sigma)), rel=1e-9)


def test_the_characteristic_time_is_that_of_a_convex_programme():
    import cvxpy as cp

    weights = cp.Variable(4, nonneg=True)
    variances = cp.multiply(BANDIT.sigma**2, cp.inv_pos(weights))
    times = [2 * (variances[1] + variances[k]) / BANDIT.gaps[k] ** 2 for k in (0, 2, 3)]
    value = cp.Problem(cp.Minimize(cp.maximum(*times)), [cp.sum(weights) == 1]).solve()
    assert characteristic_time(BANDIT).value == pytest.approx(value, rel=1e-6)
    assert characteristic_time(BANDIT).weights == pytest.approx(weights.value, abs=1e-4)


def test_the_uniform_regret_of_two_arms():
    regret = b.uniform_regret(GaussianBandit([0.5, 0], sigma=[0.3, 2]), 20)
    assert regret == pytest.approx(0.5 * norm.sf(0.5 / np.sqrt((0.3**2 + 2**2) / 10)), rel=1e-9)
    with pytest.raises(ValueError, match="within a factor of 10,000"):
        b.uniform_regret(GaussianBandit([0.5, 0], sigma=[1e-9, 1]), 20)


@pytest.mark.parametrize("sigma", [[1], [1, 2, 3], [1, 0], [1, np.inf], [[1, 2]], []])
def test_bad_sigmas_are_named(sigma):
    with pytest.raises(ValueError, match=r"^sigma must (be|have one entry for each arm)"):
        GaussianBandit([0, 1], sigma=sigma)
