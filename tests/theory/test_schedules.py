import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bandits.theory.elimination import halving_schedule, rejects_schedule
from bandits.theory.regret import uniform_counts

seeded = settings(derandomize=True, deadline=None, max_examples=60)


def spent(n_arms, phases):
    survivors = [n_arms] + [phase.keep for phase in phases]
    assert survivors[-1] == 1
    return sum(phase.pulls * size for phase, size in zip(phases, survivors, strict=False))


@pytest.mark.parametrize("budget", range(4, 14))
def test_uniform_counts_are_those_of_the_round_robin(budget):
    pulls = [t % 4 for t in range(1, budget + 1)]
    assert uniform_counts(4, budget).tolist() == [pulls.count(arm) for arm in range(4)]


def test_schedules_worked_by_hand():
    # With four arms the normaliser is 19/12, so that 38 pulls give exactly 24/4, 24/3 and 24/2.
    assert rejects_schedule(4, 42) == [(6, 3), (2, 2), (4, 1)]
    assert rejects_schedule(3, 3) == [(1, 2), (0, 1)]
    assert halving_schedule(5, 100) == [(6, 3), (11, 2), (16, 1)]


@seeded
@given(st.integers(2, 70), st.integers(0, 500) | st.integers(0, 10**15))
def test_no_schedule_overspends_or_wastes_more_than_rounding(n_arms, spare):
    budget = n_arms + spare
    assert spare <= spent(n_arms, rejects_schedule(n_arms, budget)) <= budget
    least = n_arms * math.ceil(math.log2(n_arms))
    phases = halving_schedule(n_arms, least + spare)
    assert spare < spent(n_arms, phases) <= least + spare
    assert phases[0].pulls >= 1


def test_halving_needs_one_pull_of_each_arm_in_its_first_phase():
    with pytest.raises(ValueError, match=r"budget must be at least .* 15 "):
        halving_schedule(5, 14)
