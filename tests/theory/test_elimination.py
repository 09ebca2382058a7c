from itertools import permutations, product
from math import comb, factorial, prod

import pytest

from bandits import BernoulliBandit, GaussianBandit
from bandits.theory.elimination import (
    halving_error,
    halving_schedule,
    rejects_error,
    rejects_schedule,
)
from bandits.theory.fixed_budget import uniform_error


def enumerated_error(means, phases, sums, forget):
    """Branch on every survivor's successes, and on every order in which ties might fall."""
    if not phases:
        return means[next(iter(sums))] < max(means)
    (n, keep), error = phases[0], 0
    for successes in product(range(n + 1), repeat=len(sums)):
        new = dict(zip(sums, successes, strict=True))
        chance = prod(
            comb(n, s) * means[k] ** s * (1 - means[k]) ** (n - s) for k, s in new.items()
        )
        totals = new if forget else {k: sums[k] + new[k] for k in sums}
        for order in permutations(sums):
            kept = {k: totals[k] for k in sorted(order, key=totals.get)[-keep:]}
            later = enumerated_error(means, phases[1:], kept, forget)
            error += chance * later / factorial(len(sums))
    return error


@pytest.mark.parametrize(
    ("means", "budget"), [([0.3, 0.7, 0.5], 13), ([0.5, 0.1, 0.6, 0.4], 9), ([1, 0.9, 0], 7)]
)
@pytest.mark.parametrize(
    ("error", "schedule", "forget"),
    [(rejects_error, rejects_schedule, False), (halving_error, halving_schedule, True)],
)
def test_errors_match_enumeration(means, budget, error, schedule, forget):
    start = dict.fromkeys(range(len(means)), 0)
    expected = enumerated_error(means, schedule(len(means), budget), start, forget)
    assert error(BernoulliBandit(means), budget) == pytest.approx(expected, rel=1e-10)


def test_on_two_arms_both_are_uniform_exploration():
    bandit = BernoulliBandit([0.3, 0.8])
    expected = pytest.approx(uniform_error(bandit, 400), rel=1e-9, abs=0)
    assert rejects_error(bandit, 402) == expected
    assert halving_error(bandit, 400) == expected


@pytest.mark.parametrize("error", [rejects_error, halving_error])
def test_what_cannot_be_computed_is_refused(error):
    with pytest.raises(ValueError, match="simulate instead"):
        error(BernoulliBandit([0.1, 0.2, 0.3, 0.4]), 10_000)
    with pytest.raises(ValueError, match="simulate instead"):
        error(BernoulliBandit([0.1, 0.2]), 100_000)
    with pytest.raises(ValueError, match="number of arms must be at most 6"):
        error(BernoulliBandit([0.5] * 7), 30)
    with pytest.raises(TypeError, match="BernoulliBandit"):
        error(GaussianBandit([0, 1]), 10)
