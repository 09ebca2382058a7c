import numpy as np
import pytest
from scipy.stats import binomtest, norm

from bandits import LinearBandit, XYOracle, oracle_complexity, simulate
from bandits.datasets import soare_bandit


def test_table_1_of_xu_honda_and_sugiyama():
    """Their design matrix starts at the identity, which is worth one pull of each arm."""
    runs = simulate(XYOracle(delta=0.05), soare_bandit(5, 0.01), runs=2, rng=0)
    assert runs.counts[0].tolist() == runs.counts[1].tolist()
    assert runs.stopping_time[0] == pytest.approx(2_742_457, abs=12)
    np.testing.assert_allclose(runs.counts[0], [13646, 2728606, 68, 68, 68, 1], atol=12)


def test_it_stops_at_the_first_pull_that_brings_every_width_below_its_gap():
    bandit = soare_bandit(3, 0.5)
    arms, weights, counts = bandit.features, oracle_complexity(bandit).weights, np.ones(4, int)
    y = arms[0] - arms[1:]
    while True:
        variances = np.sum(y @ np.linalg.inv(arms.T * counts @ arms) * y, axis=1)
        level = np.log(6 * counts.sum() ** 2 * 4 / (np.pi**2 * 0.05))
        if (8 * level * variances <= bandit.gaps[1:] ** 2).all():
            break
        counts[np.argmin(counts / weights)] += 1
    assert simulate(XYOracle(delta=0.05), bandit).counts[0].tolist() == counts.tolist()


def test_its_answer_comes_from_the_rewards():
    """Told that there is almost no noise, it pulls each arm once, and so errs often."""
    bandit = LinearBandit(np.eye(2), [1, 0])
    runs = simulate(XYOracle(delta=0.05, noise_bound=1e-3), bandit, runs=400, rng=0)
    assert binomtest(int(runs.errors.sum()), 400, norm.cdf(-1 / np.sqrt(2))).pvalue > 1e-4
