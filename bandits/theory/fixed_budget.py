"""The probability of a wrong answer on a fixed budget: complexities, bounds and exponents."""

import math

import numpy as np

from bandits._checks import Floats
from bandits.instances import BernoulliBandit, GaussianBandit
from bandits.theory.elimination import log_bar
from bandits.theory.regret import uniform_recommendation


def complexities(gaps: Floats) -> tuple[float, float]:
    """H₁ = Σ 1/Δ² and H₂ = max i/Δ² over ranks i, the best arm taking the runner-up's gap.

    Both are infinite when the best arm is tied.
    """
    ranked = np.sort(gaps)
    ranked[0] = ranked[1]
    if ranked[0] == 0:
        return math.inf, math.inf
    ranks = np.arange(1, len(gaps) + 1)
    return float(np.sum(1 / ranked**2)), float(np.max(ranks / ranked**2))


def uniform_error(bandit: BernoulliBandit | GaussianBandit, budget: int) -> float:
    """The exact probability that uniform exploration recommends a suboptimal arm."""
    return float(uniform_recommendation(bandit, budget) @ (bandit.gaps > 0))


def uniform_error_bound(gaps: Floats, budget: int) -> float:
    """Σ exp(-⌊T/K⌋Δ²) over the suboptimal arms, for rewards in [0, 1]."""
    return float(np.exp(-(budget // len(gaps)) * gaps[gaps > 0] ** 2).sum())


def rejects_error_bound(gaps: Floats, budget: int) -> float:
    """Audibert, Bubeck and Munos's bound for Successive Rejects, for rewards in [0, 1]."""
    n_arms, (_, h2) = len(gaps), complexities(gaps)
    return math.comb(n_arms, 2) * math.exp(-(budget - n_arms) / (float(log_bar(n_arms)) * h2))


def halving_error_bound(gaps: Floats, budget: int) -> float:
    """Karnin, Koren and Somekh's bound for Sequential Halving, for rewards in [0, 1]."""
    n_phases, (_, h2) = math.log2(len(gaps)), complexities(gaps)
    return 3 * n_phases * math.exp(-budget / (8 * h2 * n_phases))


def static_exponent(means: Floats, weights: Floats) -> float:
    """The limit of ln(1/error)/T when Bernoulli arms are pulled in fixed positive proportions.

    It is the least over rivals b and levels x of α_* kl(x, μ_*) + α_b kl(x, μ_b), whose
    minimum over x has a closed form. The best arm must be unique.
    """
    best = np.argmax(means)
    rivals = np.arange(len(means)) != best
    total = weights[best] + weights[rivals]
    share = weights[best] / total
    successes = means[best] ** share * means[rivals] ** (1 - share)
    failures = (1 - means[best]) ** share * (1 - means[rivals]) ** (1 - share)
    with np.errstate(divide="ignore"):
        return float(np.min(-total * np.log(successes + failures)))
