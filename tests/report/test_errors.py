import numpy as np
import pytest
from scipy import stats

from bandits.report import mean_and_error, ratio_and_error


def test_the_error_of_a_mean_is_scipys():
    samples = np.random.default_rng(0).exponential(size=7)
    assert mean_and_error(samples) == pytest.approx((samples.mean(), stats.sem(samples)))


def test_the_error_of_a_ratio_is_the_jackknifes():
    rng = np.random.default_rng(0)
    n = 2000
    b = rng.gamma(3, size=n)
    a = 2 * b + rng.exponential(size=n)
    left_out = (a.sum() - a) / (b.sum() - b)
    ratio, error = ratio_and_error(a, b)
    assert ratio == pytest.approx(a.sum() / b.sum())
    # The two estimates differ by a relative O(1/n).
    assert error == pytest.approx(np.sqrt((n - 1) * left_out.var()), rel=10 / n)


def test_samples_without_an_error_are_refused():
    with pytest.raises(ValueError, match="number of samples must be a whole number of at least 2"):
        mean_and_error([1])
    with pytest.raises(ValueError, match="one entry for each entry of a: 2, not 3"):
        ratio_and_error([1, 2], [1, 2, 3])
    with pytest.raises(ValueError, match="b must have a mean other than 0"):
        ratio_and_error([1, 2], [1, -1])
