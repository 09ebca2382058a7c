"""Kullback–Leibler divergences, and the likelihood-ratio statistic of a pair of arms."""

import math

from bandits._jit import inner, kernel


@kernel
def bernoulli_kl(p: float, q: float) -> float:
    """kl(p, q), with 0 ln 0 = 0."""
    # log1p keeps the digits that matter when p and q are close.
    successes = p * math.log1p((p - q) / q) if p > 1e-16 * q else 0.0
    failures = (1 - p) * math.log1p((q - p) / (1 - q)) if 1 - p > 1e-16 * (1 - q) else 0.0
    return max(successes + failures, 0.0)


def risk_kl(delta: float) -> float:
    """kl(δ, 1 − δ), written so that it survives 1 − δ rounding to 1."""
    return (1 - 2 * delta) * math.log((1 - delta) / delta)


@kernel
def gaussian_pair(n_a: float, mean_a: float, n_b: float, mean_b: float, epsilon: float) -> float:
    """The evidence against μ_a ≤ μ_b − ε, for unit variances."""
    lead = max(mean_a - mean_b + epsilon, 0.0)
    return lead**2 * n_a * n_b / (2 * (n_a + n_b))


@kernel
def bernoulli_pair(
    n_a: float, mean_a: float, n_b: float, mean_b: float, epsilon: float
) -> tuple[float, float]:
    """The evidence against μ_a ≤ μ_b − ε, as arm a's term and arm b's.

    Their sum is the least value over m of n_a kl(mean_a, m) + n_b kl(mean_b, m + ε).
    """
    if mean_a - mean_b + epsilon <= 0:
        return 0.0, 0.0
    if epsilon >= 1:
        return math.inf, math.inf
    m = (n_a * mean_a + n_b * (mean_b - epsilon)) / (n_a + n_b)
    if epsilon > 0:
        m = _shifted_minimiser(n_a, mean_a, n_b, mean_b, epsilon, m)
    return n_a * bernoulli_kl(mean_a, m), n_b * bernoulli_kl(mean_b, min(m + epsilon, 1.0))


@inner
def _shifted_minimiser(
    n_a: float, mean_a: float, n_b: float, mean_b: float, epsilon: float, m: float
) -> float:
    """Newton's method from `m` on the convex objective, bisecting when it leaves the bracket."""
    left, right = max(mean_b - epsilon, 0.0), min(mean_a, 1 - epsilon)
    while right - left > 1e-13:
        if not left < m < right:
            m = (left + right) / 2
        u = m + epsilon
        slope = n_a * (m - mean_a) / (m * (1 - m)) + n_b * (u - mean_b) / (u * (1 - u))
        curvature = n_a * (mean_a / m**2 + (1 - mean_a) / (1 - m) ** 2)
        curvature += n_b * (mean_b / u**2 + (1 - mean_b) / (1 - u) ** 2)
        if slope**2 < 1e-14 * curvature:  # twice what is left to gain
            return m
        left, right = (left, m) if slope > 0 else (m, right)
        m -= slope / curvature
    return (left + right) / 2
