import math

import numpy as np
import pytest
from scipy.special import erfcx
from scipy.stats import binom, binomtest, t

from bandits import Bernoulli, Bounded, Gaussian
from bandits.stopping import bets
from bandits.stopping.bets import largest_margin, mean_intervals


def test_a_gaussian_end_is_where_the_mixture_has_won_2k_over_delta():
    low, high = mean_intervals(Gaussian(3), [50, 1, 1], [2, 0, 0], [0, 0, 0], 0.1)[0]
    eta, excess = 4.0 ** np.arange(11), 50 * (2 - low) / 3
    wealth = np.sqrt(eta / (50 + eta)) * erfcx(-excess / np.sqrt(2 * (50 + eta)))
    assert wealth.mean() == pytest.approx(2 * 3 / 0.1)
    assert high - 2 == pytest.approx(2 - low)


@pytest.mark.parametrize("rate", [0.04, 0.5])
def test_the_exact_chance_that_a_bernoulli_interval_ever_misses(rate):
    """Dynamic programming over the paths that have not missed yet."""
    covered, delta = np.ones(1), 0.4
    for n in range(1, 61):
        covered = np.convolve(covered, [1 - rate, rate])
        for s in np.flatnonzero(covered):
            low, high = mean_intervals(Bernoulli(), [n], [s / n], [s - s * s / n], delta)[0]
            covered[s] *= low <= rate <= high
    assert 1e-9 < 1 - covered.sum() <= delta


def test_they_are_wider_than_intervals_for_a_fixed_sample_but_not_by_much():
    low, high = mean_intervals(Bernoulli(), [400], [0.1], [36], 0.05)[0]
    fixed = binomtest(40, 400).proportion_ci(0.95)
    assert low < fixed.low < fixed.high < high < low + 2 * (fixed.high - fixed.low)

    low, high = mean_intervals(Gaussian("unknown"), [100], [5], [99 * 4], 0.05)[0]
    assert 1 < (high - 5) / (t.isf(0.025, 99) * 2 / 10) < 2


def test_intervals_without_sigma_rarely_ever_miss():
    rewards, misses = np.random.default_rng(0).normal(7, 30, (200, 300)), 0
    sizes = range(2, 301, 7)
    # The radius is in proportion to the standard deviation.
    radii = [mean_intervals(Gaussian("unknown"), [n], [0], [n], 0.3)[0, 1] for n in sizes]
    for n, radius in zip(sizes, radii, strict=True):
        misses |= abs(rewards[:, :n].mean(axis=1) - 7) > radius * rewards[:, :n].std(axis=1)
    assert misses.any()
    assert binom.cdf(misses.sum(), 200, 0.3) < 1e-3


def test_low_variance_narrows_a_bounded_interval_and_units_do_not_matter():
    wide, narrow = mean_intervals(Bounded(0, 1), [200, 200], [0.3, 0.3], [42, 0.5], 0.05)
    assert wide[0] < narrow[0] < 0.3 < narrow[1] < wide[1]
    rescaled = mean_intervals(Bounded(-2, 8), [200, 200], [1, 1], [4200, 50], 0.05)
    assert rescaled == pytest.approx(10 * np.array([wide, narrow]) - 2)


@pytest.mark.parametrize(
    ("rewards", "count", "deviations", "whole"),
    [
        (Gaussian(1), 0, 0, [-math.inf, math.inf]),
        (Gaussian("unknown"), 2, 0.5, [-math.inf, math.inf]),
        (Gaussian("unknown"), 500, 0, [-math.inf, math.inf]),
        (Gaussian("unknown"), 500, 1e-28, [-math.inf, math.inf]),
        (Gaussian("unknown"), 500, -1e-33, [-math.inf, math.inf]),
        (Bounded(1, 5), 0, 0, [1, 5]),
    ],
)
def test_too_little_data_rules_nothing_out(rewards, count, deviations, whole):
    mean = 2.0 if count else math.nan
    assert mean_intervals(rewards, [count], [mean], [deviations], 0.05).tolist() == [whole]


def test_bernoulli_intervals_do_not_trust_the_deviations():
    coins = mean_intervals(Bounded(0, 1), [200], [0.3], [42], 0.05)
    assert mean_intervals(Bernoulli(), [200], [0.3], [0], 0.05) == pytest.approx(coins)


def test_an_average_may_leave_the_range_by_rounding():
    assert mean_intervals(Bounded(0, 0.1), [3], [(0.1 + 0.1 + 0.1) / 3], [0], 0.05)[0, 1] == 0.1


def test_constant_rewards_at_the_ends_of_the_range():
    zeros, ones = mean_intervals(Bernoulli(), [10**9, 10**9], [0, 1], [0, 0], 0.05)
    assert zeros[0] == 0 < zeros[1] < 1e-7
    assert ones == pytest.approx(1 - zeros[::-1], abs=1e-11)


@pytest.mark.parametrize("root", [-200, -0.3, 0, 17, 300, -300])
def test_a_bracket_is_widened_until_it_holds_the_crossing_or_passes_its_limit(root):
    margin = largest_margin(lambda x: 2 + root - x, 2, most=256)
    assert margin == (pytest.approx(root, abs=1e-12, rel=3e-9) if abs(root) < 256 else -np.inf)


@pytest.mark.parametrize("rtol", [1e-4, 1e-9])
def test_the_largest_margin_is_one_at_which_the_duel_is_won(rtol):
    for root in np.random.default_rng(0).normal(0, 30, 50):
        margin = largest_margin(lambda x, root=root: x <= root, 0.5, rtol=rtol)
        assert 0 <= root - margin <= 4 * rtol * abs(root)


@pytest.mark.parametrize("n", [1e9, 1e12])
def test_a_very_narrow_bounded_interval_is_still_where_the_mixture_has_won(n):
    low, high = mean_intervals(Bounded(0, 1), [n], [0.7], [0], 0.05)[0]
    assert low < 0.7 < high
    # Every reward is 0.7, so a bet c wins the factor (1 + 0.7c)/(1 + c low) at each pull.
    wealths = np.exp(n * np.log1p(bets.BETS * (0.7 - low) / (1 + bets.BETS * low)))
    assert wealths.mean() == pytest.approx(2 / 0.05, rel=0.01)


def test_an_interval_without_sigma_is_the_same_uncompiled(monkeypatch):
    arm = Gaussian("unknown"), [100], [5], [400], 0.05
    compiled = mean_intervals(*arm)
    plain = getattr(bets.student_log_wealth, "py_func", bets.student_log_wealth)
    monkeypatch.setattr(bets, "student_log_wealth", np.errstate(all="ignore")(plain))
    assert mean_intervals(*arm) == pytest.approx(compiled)
