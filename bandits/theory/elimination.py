"""The schedules of the elimination algorithms, and their exact errors on a few Bernoulli arms.

The joint law of the survivors' successes is carried from phase to phase, as one array with an
axis per survivor. Its size is the pulls per arm to the power K, so K must be small.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from bandits._checks import Floats, integer, of_type
from bandits.instances import BernoulliBandit
from bandits.theory.regret import checked_budget

Arms = tuple[int, ...]

_MOST_ARMS = 6
_MOST_CELLS = 2 * 10**7


class Phase(NamedTuple):
    """Pull each surviving arm `pulls` more times, then keep the best `keep` of them."""

    pulls: int
    keep: int


def log_bar(n_arms: int) -> Fraction:
    """1/2 + 1/2 + 1/3 + ... + 1/K, as a fraction so that ceilings are exact."""
    return Fraction(1, 2) + sum(Fraction(1, i) for i in range(2, n_arms + 1))


def rejects_schedule(n_arms: int, budget: int) -> list[Phase]:
    """The K - 1 phases of Successive Rejects. Each survivor has at least one pull."""
    share = (checked_budget(budget, n_arms) - n_arms) / log_bar(n_arms)
    phases, pulled = [], 0
    for survivors in range(n_arms, 1, -1):
        total = max(1, math.ceil(share / survivors))
        phases.append(Phase(pulls=total - pulled, keep=survivors - 1))
        pulled = total
    return phases


def halving_schedule(n_arms: int, budget: int) -> list[Phase]:
    """The ⌈log₂ K⌉ phases of Sequential Halving."""
    n_phases = math.ceil(math.log2(n_arms))
    budget = checked_budget(budget)
    if budget < n_arms * n_phases:
        raise ValueError(
            f"budget must be at least K ceil(log2 K) = {n_arms * n_phases} "
            f"for Sequential Halving on {n_arms} arms, not {budget}"
        )
    phases, survivors = [], n_arms
    while survivors > 1:
        keep = math.ceil(survivors / 2)
        phases.append(Phase(pulls=budget // (survivors * n_phases), keep=keep))
        survivors = keep
    return phases


def rejects_error(bandit: BernoulliBandit, budget: int) -> float:
    """The probability that Successive Rejects recommends a suboptimal arm."""
    return _error(bandit, rejects_schedule(bandit.n_arms, budget), forget=False)


def halving_error(bandit: BernoulliBandit, budget: int) -> float:
    """The probability that Sequential Halving recommends a suboptimal arm."""
    return _error(bandit, halving_schedule(bandit.n_arms, budget), forget=True)


def _error(bandit: BernoulliBandit, phases: list[Phase], *, forget: bool) -> float:
    of_type("bandit", bandit, BernoulliBandit, "a BernoulliBandit")
    survivors, pulled = integer("the number of arms", bandit.n_arms, maximum=_MOST_ARMS), 0
    for pulls, keep in phases:
        pulled = pulls if forget else pulled + pulls
        if (pulled + 1) ** survivors > _MOST_CELLS:
            raise ValueError(
                f"budget must leave at most {_MOST_CELLS:,} outcomes a phase for an exact answer, "
                f"but {survivors} arms with {pulled} pulls each have more: simulate instead"
            )
        survivors = keep

    laws = {tuple(range(bandit.n_arms)): np.ones((1,) * bandit.n_arms)}
    for pulls, keep in phases:
        next_laws: dict[Arms, Floats] = defaultdict(lambda: np.zeros(()))
        for arms, law in laws.items():
            if forget:
                law = law.sum(keepdims=True)
            law = _after_pulls(law, bandit.means[list(arms)], pulls)
            for kept, kept_law in _after_elimination(law, keep):
                remaining = tuple(arms[axis] for axis in kept)
                next_laws[remaining] = next_laws[remaining] + kept_law
        laws = next_laws
    return float(sum(law.sum() for (arm,), law in laws.items() if bandit.gaps[arm] > 0))


def _after_pulls(law: Floats, means: Floats, pulls: int) -> Floats:
    """Add an independent binomial to each axis."""
    before = np.arange(len(law))
    added = np.arange(len(law) + pulls) - before[:, None]
    for mean in means:
        # The first axis is consumed and its successor appended, so a full turn restores the order.
        law = np.tensordot(law, scipy.stats.binom.pmf(added, pulls, mean), axes=(0, 0))
    return law


def _after_elimination(law: Floats, keep: int) -> Iterator[tuple[Arms, Floats]]:
    """Each set of axes that may be kept, with the law of its successes on that event."""
    scores = np.indices(law.shape, dtype=np.int16, sparse=True)
    for kept in combinations(range(law.ndim), keep):
        dropped = tuple(axis for axis in range(law.ndim) if axis not in kept)
        cut = reduce(np.minimum, [scores[axis] for axis in kept])
        ranked = reduce(np.maximum, [scores[axis] for axis in dropped]) <= cut
        places = sum((scores[axis] == cut).astype(np.int8) for axis in kept)
        tied = places + sum((scores[axis] == cut).astype(np.int8) for axis in dropped)
        ways = scipy.special.comb(*np.indices((law.ndim + 1, law.ndim + 1)))[tied, places]
        yield kept, (law * ranked / ways).sum(axis=dropped)
