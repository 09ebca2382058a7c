"""The exact simple regret of uniform exploration, from the law of the empirical leader.

Arms with the same mean and count (or standard error) form one class and are computed once.
"""

import math

import numpy as np
import scipy

from bandits._checks import Floats, Integers, integer, of_type
from bandits.instances import BernoulliBandit, GaussianBandit

LARGEST_BUDGET = 2**53  # floats hold every integer up to here, so counts and sums stay exact
# exp(-745) is the smallest float: beyond these reaches every term is zero.
_GAUSSIAN_REACH = 40.0  # in standard deviations
_BERNOULLI_REACH = 20.0  # in units of 1/√n, by Hoeffding's inequality
_NODES = 32
_CELLS_AT_ONCE = 2**16
# Products of two counts must fit in 64 bits.
_MOST_BERNOULLI_PULLS = 10**9
_MOST_SIGMA_RATIO = 10**4  # the integral's grid grows with it


def checked_budget(budget: object, n_arms: int = 2) -> int:
    """The budget as an integer, provided that it pays for one pull of each arm."""
    pulls = integer("budget", budget, maximum=LARGEST_BUDGET)
    if pulls < n_arms:
        raise ValueError(f"budget must be at least the number of arms, {n_arms}, not {budget}")
    return pulls


def uniform_counts(n_arms: int, budget: int) -> Integers:
    """The counts after pulling arm ``t % n_arms`` in each round t = 1, ..., `budget`."""
    each, spare = divmod(checked_budget(budget, n_arms), n_arms)
    counts = np.full(n_arms, each, dtype=np.int64)
    counts[1 : spare + 1] += 1
    return counts


def uniform_regret(bandit: BernoulliBandit | GaussianBandit, budget: int) -> float:
    """The simple regret of uniform exploration, computed without simulation.

    Ties between empirical means are broken at random. Tiny regrets keep their relative
    precision. The cost grows with the number of distinct means, so thousands of equal arms are
    cheap, and for Bernoulli arms with the square root of the pulls per arm.

    Parameters
    ----------
    bandit : BernoulliBandit or GaussianBandit
        The instance.
    budget : int
        The number of pulls: at least one per arm, and at most 1e9 per Bernoulli arm.

    Returns
    -------
    float
        The expected gap of the arm that ``UniformExploration(budget=budget)`` recommends.

    Examples
    --------
    >>> from bandits import BernoulliBandit, uniform_regret
    >>> round(uniform_regret(BernoulliBandit([0.6, 0.4]), 10), 4)
    0.0533
    """
    return float(uniform_recommendation(bandit, budget) @ bandit.gaps)


def uniform_recommendation(bandit: BernoulliBandit | GaussianBandit, budget: int) -> Floats:
    """For each arm, the probability that uniform exploration recommends it."""
    wanted = "a BernoulliBandit or a GaussianBandit"
    of_type("bandit", bandit, BernoulliBandit | GaussianBandit, wanted)
    counts = uniform_counts(bandit.n_arms, budget)
    if isinstance(bandit, GaussianBandit):
        if np.max(bandit.sigma) > _MOST_SIGMA_RATIO * np.min(bandit.sigma):
            raise ValueError("bandit must have sigmas within a factor of 10,000 of each other")
        return _gaussian_leader(bandit.means, bandit.sigma / np.sqrt(counts))
    if counts.max() > _MOST_BERNOULLI_PULLS:
        raise ValueError(f"budget must be at most 1e9 pulls per Bernoulli arm, not {budget}")
    return _bernoulli_leader(bandit.means, counts)


def _gaussian_leader(means: Floats, standard_errors: Floats) -> Floats:
    """P(arm k has the largest empirical mean) = ∫ density_k(x) Π_{j≠k} cdf_j(x) dx."""
    means, standard_errors, sizes, class_of_arm = _classes(means, standard_errors)
    spreads = standard_errors[:, None]
    # The integrand is smooth and vanishes at both ends, so a plain sum converges geometrically.
    step = spreads.min() / 16
    reach = math.ceil(_GAUSSIAN_REACH * spreads.max() / step)
    gaps = (means.max() - means)[:, None]
    leads = np.zeros(len(means))
    for levels in _pieces(-reach, reach, len(means)):
        z = (levels * step + gaps) / spreads
        log_cdf = scipy.special.log_ndtr(z)
        others_below = sizes @ log_cdf - log_cdf
        leads += (np.exp(others_below - z**2 / 2) * (step / spreads)).sum(axis=1)
    return leads[class_of_arm] / math.sqrt(2 * math.pi)


def _bernoulli_leader(means: Floats, counts: Integers) -> Floats:
    """P(arm k has the largest empirical mean and wins the draw among those tied with it)."""
    means, counts, sizes, class_of_arm = _classes(means, counts)
    leads, n_and_p = np.zeros(len(means)), (counts[:, None], means[:, None])
    reach = _BERNOULLI_REACH / math.sqrt(counts.min())
    for n in np.unique(counts):
        fewest = max(0, math.floor(n * (means.max() - reach)))
        most = min(n, math.ceil(n * (means.max() + reach)))
        for successes in _pieces(fewest, most, len(means)):
            # Integer division compares s/n with another arm's frequency without rounding.
            matching, remainder = np.divmod(successes * counts[:, None], n)
            at_most = scipy.stats.binom.cdf(matching, *n_and_p)
            equal = scipy.stats.binom.pmf(matching, *n_and_p) * (remainder == 0)
            leads += (counts == n) * _wins(at_most, equal, sizes)
    return leads[class_of_arm]


def _wins(at_most: Floats, equal: Floats, sizes: Integers) -> Floats:
    """Sum over levels (columns) of the chance that a given arm of each class (row) wins there.

    Give each arm a uniform ticket and let the lowest win a tie. Given that no arm exceeds the
    level, arm j is at it with probability q_j, and arm k wins with q_k ∫ Π_{j≠k} (1 - s q_j) ds.
    """
    none_above = np.prod(at_most ** sizes[:, None], axis=0)
    possible = none_above > 0
    tied = np.minimum(equal[:, possible] / at_most[:, possible], 1)
    # The product is below exp(s - s Σq). Ending at e^-40 lets few nodes serve any number of arms.
    end = 40 / np.maximum(sizes @ tied - 1, 40)
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    integral = np.zeros_like(tied)
    for node, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        log_beaten = np.log1p(-node * end * tied)
        integral += weight * end * np.exp(sizes @ log_beaten - log_beaten)
    return (tied * integral) @ none_above[possible]


def _classes(means: Floats, trait: np.ndarray) -> tuple[Floats, np.ndarray, Integers, Integers]:
    _, first, class_of_arm, sizes = np.unique_all(np.rec.fromarrays([means, trait]))
    return means[first], trait[first], sizes, class_of_arm


def _pieces(first: int, last: int, n_classes: int) -> list[Integers]:
    """The integers from `first` to `last`, in pieces that keep the working arrays small."""
    levels = np.arange(first, last + 1)
    return np.array_split(levels, math.ceil(len(levels) / max(1, _CELLS_AT_ONCE // n_classes)))
