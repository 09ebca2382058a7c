"""The characteristic time c*, the constant of the KL lower bound, and its allocation α*.

The solvers find the ratios x_b = α*_b / α*_a of each arm to the unique best arm a, so x_a = 1. At
the optimum all rivals are equally hard to rule out (Garivier and Kaufmann, 2016).
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from bandits._checks import Floats, of_type
from bandits._jit import kernel
from bandits.instances import Bandit, BernoulliBandit, GaussianBandit, LinearBandit
from bandits.theory.designs import oracle_complexity
from bandits.theory.divergence import bernoulli_kl, bernoulli_pair, gaussian_pair


class Allocation(NamedTuple):
    """An optimal way to share pulls among the arms.

    Attributes
    ----------
    value : float
        The optimum.
    weights : ndarray
        Each arm's share of the pulls.
    """

    value: float
    weights: Floats


def characteristic_time(bandit: Bandit) -> Allocation:
    """The constant c* and the allocation α* of the lower bound E τ ≥ c* kl(δ, 1 − δ), at ε = 0.

    Parameters
    ----------
    bandit : GaussianBandit, BernoulliBandit, or LinearBandit with Gaussian noise
        If each arm has its own σ, the bound holds even for a learner who knows them all.

    Returns
    -------
    Allocation
        `value` is c* and `weights` is α*. If best arms tie, c* is infinite and α* is uniform.

    Examples
    --------
    >>> from bandits import GaussianBandit, characteristic_time
    >>> optimum = characteristic_time(GaussianBandit([1, 0, 0, 0, 0]))
    >>> round(optimum.value, 6), optimum.weights.round(3)
    (18.0, array([0.333, 0.167, 0.167, 0.167, 0.167]))
    """
    if isinstance(bandit, LinearBandit) and bandit.noise == "gaussian":
        oracle = oracle_complexity(bandit)
        return Allocation(2 * bandit.sigma**2 * oracle.value, oracle.weights)
    wanted = "a GaussianBandit, a BernoulliBandit or a LinearBandit with Gaussian noise"
    of_type("bandit", bandit, GaussianBandit | BernoulliBandit, wanted)
    a, b = np.argsort(-bandit.means)[:2]
    gap = bandit.gaps[b]
    if gap == 0:
        return Allocation(math.inf, np.full(bandit.n_arms, 1 / bandit.n_arms))
    if isinstance(bandit, GaussianBandit):
        sigmas = np.full(bandit.n_arms, bandit.sigma)
        x = _ratios_for_any_sigmas(bandit.gaps, sigmas, a, b)
        cost = gaussian_pair(1.0, gap / sigmas[a], x[b] * (sigmas[a] / sigmas[b]) ** 2, 0.0, 0.0)
    else:
        x, means = np.empty(bandit.n_arms), bandit.means.copy()
        gaussian_ratios(-bandit.gaps / gap, a, 1.0, x)
        if not bernoulli_ratios(means, a, x, np.empty((2, bandit.n_arms))):
            raise ValueError(f"bandit has best arms {gap:g} apart, too close to compute c* for")
        cost = sum(bernoulli_pair(1.0, means[a], x[b], means[b], 0.0))
    return Allocation(float(x.sum() / cost), x / x.sum())


def _ratios_for_any_sigmas(gaps: Floats, sigmas: Floats, a: int, b: int) -> Floats:
    """Every rival k has one cost Δ_k² / 2(σ_a²/α_a + σ_k²/α_k), and Σ α_k²/σ_k² = α_a²/σ_a².

    Write y_k = α_k σ_a² / α_a σ_k². The unknown is u = y_b, for the nearest rival b.
    """
    relative, squares = (sigmas / sigmas[a]) ** 2, (gaps / gaps[b]) ** 2
    squares[a] = math.inf

    def y(u: float) -> Floats:
        return 1 / (squares / u + squares - 1)  # with 0 for a itself

    most = 2 / math.sqrt(relative[b])
    u = scipy.optimize.brentq(lambda u: relative @ y(u) ** 2 - 1, most * 1e-30, most, xtol=1e-300)
    return np.where(np.arange(len(gaps)) == a, 1.0, relative * y(u))


@kernel
def gaussian_moments(
    means: Floats, a: int, gap: float, v: float, x: Floats
) -> tuple[float, float, float]:
    """Set x_b = 1/(v Δ_b²/gap² − 1), and return the rivals' Σ x_b, Σ x_b² and Σ x_b³.

    `gap` is the least Δ_b. For Gaussian arms the optimum has Σ x_b² = 1, at some v ≥ 2. The formula
    leaves x_a at −1.
    """
    first, second, third, top = 0.0, 0.0, 0.0, means[a]
    for b in range(means.size):
        x[b] = ratio = gap**2 / (v * (top - means[b]) ** 2 - gap**2)
        if b != a:
            first, second, third = first + ratio, second + ratio**2, third + ratio * ratio * ratio
    return first, second, third


@kernel
def newton_step(v: float, squares: float, cubes: float) -> float:
    """The next v. (Σ x_b²)^(−1/2) is concave and nearly linear in v, so any start converges."""
    return max(v * (1 + squares * (math.sqrt(squares) - 1) / (squares + cubes)), 2.0)


@kernel
def gaussian_ratios(means: Floats, a: int, gap: float, x: Floats) -> None:
    """Fill `x` for Gaussian arms of a common variance."""
    v, error = 2.0, math.inf
    while error > 1e-15 * means.size:
        _, squares, cubes = gaussian_moments(means, a, gap, v, x)
        v, error = newton_step(v, squares, cubes), abs(squares - 1)
    x[a] = 1.0


@kernel
def bernoulli_ratios(means: Floats, a: int, x: Floats, scratch: Floats) -> bool:
    """Refine the positive guess `x` for Bernoulli arms, and say whether it converged.

    With m_b the weighted mean (μ_a + x_b μ_b)/(1 + x_b), p_b = kl(μ_a, m_b) and q_b = kl(μ_b, m_b),
    the costs p_b + x_b q_b share one value y, and Σ p_b/q_b = 1. This is Newton's method on all
    those equations at once. `scratch` is 2 × K.
    """
    cost, cost_slope = scratch[0], scratch[1]
    x[a] = 1.0
    for _ in range(200):
        numerator, denominator = 1.0, 0.0
        for b in range(means.size):
            if b != a:
                m = (means[a] + x[b] * means[b]) / (1 + x[b])
                p, q = bernoulli_kl(means[a], m), bernoulli_kl(means[b], m)
                cost[b], cost_slope[b] = p + x[b] * q, q
                # The derivative of p/q with respect to the cost.
                rate = cost[b] * (m - means[b]) ** 2 / (m * (1 - m) * (1 + x[b]) * (q * q * q))
                numerator += rate * cost[b] - p / q
                denominator += rate
        y, change = numerator / denominator, 0.0
        if not y > 0:
            return False
        for b in range(means.size):
            if b != a:
                step = (y - cost[b]) / (cost_slope[b] * x[b])
                x[b] *= min(max(1 + step, 0.25), 4.0)
                change = max(change, abs(step))
        if change < 1e-6:  # the next step would be its square
            return True
    return False
