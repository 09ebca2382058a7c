import math

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import simpson
from scipy.special import logsumexp, stdtr

from bandits.core.state import State
from bandits.stopping.bets import (
    NO_LEVEL,
    pair_level,
    student_least_log_evidence,
    student_log_wealth,
)
from bandits.stopping.mixture import UnknownSigmaBets

ETA = 4.0 ** np.arange(11)


def log_terms(x, n, variance):
    """ln T for each precision: a ratio of two densities of the t statistic."""
    t = np.asarray(x)[..., None] * math.sqrt((n - 1) / variance)
    return stats.t.logpdf(t, n - 1, scale=np.sqrt(1 + n / ETA)) - stats.t.logpdf(t, n - 1)


def log_one_sided(x, n, variance):
    """The martingale that the rule bounds: T, times twice the chance that the bet is positive."""
    x = np.asarray(x)
    share = (x**2 / (x**2 + variance))[..., None] * n / (n + ETA)
    positive = stdtr(n, np.sign(x)[..., None] * np.sqrt(n * share / (1 - share)))
    return logsumexp(log_terms(x, n, variance), b=2 * positive / 11, axis=-1)


def plain_log_wealth(x, n, variance):
    log_t = logsumexp(log_terms(x, n, variance), b=1 / 11, axis=-1)
    log_at_zero = logsumexp(log_terms(0.0, n, variance), b=1 / 11)
    return np.maximum(0, log_t + np.log(2 - np.exp(log_at_zero - log_t)))


@pytest.mark.parametrize("n", [2, 5, 12])
def test_the_wealth_is_just_below_a_martingale_of_mean_one(n):
    angle = np.linspace(-np.pi / 2, np.pi / 2, 2001)[1:-1]
    x = np.tan(angle)  # the average over the standard deviation; its angle has density cosⁿ⁻²
    density = np.cos(angle) ** (n - 2)
    log_martingale = log_one_sided(x, n, 1.0)
    mean = simpson(np.exp(log_martingale) * density) / simpson(density)
    assert mean == pytest.approx(1, abs=1e-4)  # the two ends of the range are left out

    ours = np.array([student_log_wealth(value, float(n), 1.0) for value in x[x >= 0]])
    exact = np.maximum(log_martingale[x >= 0], 0)
    assert (ours <= exact + 1e-12).all()
    assert (np.exp(exact) - np.exp(ours) < 1).all()


@pytest.mark.parametrize(
    "arms", [(2, 1, 2, 1), (30, 1, 50, 4), (4, 1e-4, 10**5, 9), (10**6, 1, 9, 0.2), (12, 1, 12, 1)]
)
@pytest.mark.parametrize("z", [1.0, 6.0, 30.0])
def test_the_infimum_agrees_with_brute_force(arms, z):
    n_a, variance_a, n_b, variance_b = arms = tuple(map(float, arms))
    lead = z * math.sqrt(variance_a / n_a + variance_b / n_b)
    near = np.geomspace(1e-6, 0.5, 1500)
    x = lead * np.r_[0, near, 1 - near, 1]
    sums = plain_log_wealth(x, n_a, variance_a) + plain_log_wealth(lead - x, n_b, variance_b)
    least = sums.min()

    lower, upper, _ = student_least_log_evidence(*arms, lead, NO_LEVEL)
    assert least - 0.27 < lower <= least + 1e-9 < upper + 0.02
    assert student_least_log_evidence(*arms, lead, least - 0.02)[0] >= least - 0.02
    assert student_least_log_evidence(*arms, lead, least + 1e-6)[0] < least + 1e-6
    rows = {"counts": [n_a, n_b], "deviations": [n_a * variance_a, n_b * variance_b]}
    state = State(2, unpulled=0, means=[lead, 0], **rows)
    assert not UnknownSigmaBets(level=least - 0.02, epsilon=0).falls_short(state, 0, 1)


@pytest.mark.parametrize("chance", [0.9, 0.05, 1e-200])
def test_the_level_is_a_quantile_of_the_gamma_law(chance):
    assert pair_level(-math.log(chance)) == pytest.approx(stats.gamma(2).isf(chance))
