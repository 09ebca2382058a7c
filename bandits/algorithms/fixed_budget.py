"""Algorithms that spend a fixed budget in batches: on all arms alike, or on fewer and fewer."""

from functools import partial

import numpy as np

from bandits._checks import Floats, Integers
from bandits.core.protocol import Outcome, PhasedAlgorithm, PhasedRun, Phases
from bandits.core.state import Problem
from bandits.rewards import RewardModel
from bandits.theory.elimination import Phase, halving_schedule, rejects_schedule
from bandits.theory.regret import checked_budget, uniform_counts


class FixedBudget(PhasedAlgorithm):
    budget: int

    def __init__(self, *, budget: int) -> None:
        self.budget = checked_budget(budget)

    def proved(self, rewards: RewardModel) -> bool:
        """Whether its error bound is proved for such rewards. It certifies no single answer."""
        return True


def best_first(arms: Integers, scores: Floats, rng: np.random.Generator) -> Integers:
    """`arms` by decreasing score, with ties in random order. `scores` covers all arms."""
    return arms[np.lexsort((rng.random(len(arms)), -scores[arms]))]


class UniformExploration(FixedBudget):
    """Pull the arms in turn, then recommend the best empirical mean, with ties at random.

    Round t = 1, 2, ... pulls arm ``t % K``, so spare pulls go to arms 1, 2, and so on.
    `uniform_regret` gives the simple regret exactly. See Bubeck, Munos and Stoltz (2009).

    Parameters
    ----------
    budget : int
        The number of pulls, at least one for each arm.

    Examples
    --------
    >>> from bandits import GaussianBandit, UniformExploration, simulate
    >>> runs = simulate(UniformExploration(budget=13), GaussianBandit([0, 0, 9]), rng=0)
    >>> runs.counts, runs.recommendation
    (array([[4, 5, 4]]), array([2]))
    """

    label = "Uniform"

    def prepare(self, problem: Problem) -> PhasedRun:
        arms = np.arange(problem.n_arms)

        def run(rng: np.random.Generator, max_pulls: int) -> Phases:
            counts = uniform_counts(problem.n_arms, min(self.budget, max_pulls))
            leader = best_first(arms, (yield counts) / counts, rng)[0]
            return Outcome(leader, counts, stopped=self.budget <= max_pulls)

        return run


def eliminate(
    rng: np.random.Generator, max_pulls: int, *, n_arms: int, phases: list[Phase], forget: bool
) -> Phases:
    """In each phase pull the survivors equally and keep the best, until one is left.

    With `forget`, a phase ranks by its own rewards alone. A phase that would pass `max_pulls` is
    shortened to fit, and ends the run.
    """
    survivors = np.arange(n_arms)
    counts, sums, room = np.zeros(n_arms, np.int64), np.zeros(n_arms), max_pulls
    for planned, keep in phases:
        pulls = min(planned, room // len(survivors))
        if pulls > 0:
            batch = np.zeros(n_arms, np.int64)
            batch[survivors] = pulls
            sums = (0 if forget else sums) + (yield batch)
            counts += batch
            room -= pulls * len(survivors)
        # The survivors have equal counts, so their sums rank them as their means do.
        survivors = best_first(survivors, sums, rng)[:keep]
        if pulls < planned:
            return Outcome(survivors[0], counts, stopped=False)
    return Outcome(survivors[0], counts, stopped=True)


class SuccessiveRejects(FixedBudget):
    """Drop the empirically worst arm after each of K − 1 phases, with ties at random.

    Phase j brings each survivor up to ⌈(T − K) / (ℓ (K + 1 − j))⌉ pulls, and to at least one,
    where ℓ = 1/2 + 1/2 + 1/3 + ... + 1/K. Rewards are kept from phase to phase.
    It is due to Audibert, Bubeck and Munos (2010).

    Parameters
    ----------
    budget : int
        T, at least the number of arms. It is never exceeded; up to K pulls may be left unused.

    Examples
    --------
    >>> from bandits import GaussianBandit, SuccessiveRejects, simulate
    >>> runs = simulate(SuccessiveRejects(budget=100), GaussianBandit([0, 9, 5]), rng=0)
    >>> runs.counts, runs.recommendation
    (array([[25, 37, 37]]), array([1]))
    """

    label = "Successive Rejects"

    def prepare(self, problem: Problem) -> PhasedRun:
        phases = rejects_schedule(problem.n_arms, self.budget)
        return partial(eliminate, n_arms=problem.n_arms, phases=phases, forget=False)


class SequentialHalving(FixedBudget):
    """Keep the better half of the arms after each of ⌈log₂ K⌉ phases, with ties at random.

    The phases share the budget equally, and each ranks the arms by its own rewards alone.
    It is due to Karnin, Koren and Somekh (2013).

    Parameters
    ----------
    budget : int
        At least K⌈log₂ K⌉. It is never exceeded; rounding may leave some pulls unused.

    Examples
    --------
    >>> from bandits import GaussianBandit, SequentialHalving, simulate
    >>> runs = simulate(SequentialHalving(budget=80), GaussianBandit([0, 9, 5, 1]), rng=0)
    >>> runs.counts, runs.recommendation
    (array([[10, 30, 30, 10]]), array([1]))
    """

    label = "Sequential Halving"

    def proved(self, rewards: RewardModel) -> bool:
        """Whether its error bound is proved for such rewards: its authors treat bounded ones."""
        return rewards.bounded

    def prepare(self, problem: Problem) -> PhasedRun:
        phases = halving_schedule(problem.n_arms, self.budget)
        return partial(eliminate, n_arms=problem.n_arms, phases=phases, forget=True)
