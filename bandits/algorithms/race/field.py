"""The field of a race, by the mean or by the median: who leads, who is in, and who is out."""

import math
from collections.abc import Sequence

import numpy as np

from bandits._checks import Booleans, Integers
from bandits.algorithms.race.evidence import Round
from bandits.core.state import Problem

GROWTH = 0.03  # a round's pulls, as a fraction of all those before it
MOST_PAIRS = 10**5  # arms × top


class BaseRace:
    """A race plans a round, and counts a finished one.

    Count rounds in the order in which they were planned, whole. A round's counts may come from
    `plan` or from anywhere else, but must be fixed before any of its rewards is seen. Everything
    here is a function of what has been counted, and `plan` changes nothing.
    """

    ranking: Integers  # the surviving arms, best first; it stands still once they are `certified`
    dropped_in: Integers  # how many rounds had been counted when each arm was dropped, or −1
    statistic: float  # ln of the wealth in the least settled duel
    threshold: float  # which that reaches at the end
    cycle: Sequence[int] = ()  # arms that end the race, as each loses to the next by more than ε

    def __init__(self, problem: Problem, top: int) -> None:
        n_choices = problem.n_arms if problem.targets is None else len(problem.targets)
        check_field(n_choices, top)
        self.top, self.items, self.statistic = top, problem.n_items, 0.0
        self.rounds, self.pulls = 0, np.zeros(problem.n_arms, np.int64)
        self.ranking, self.dropped_in = np.arange(n_choices), np.full(n_choices, -1)
        self._open = np.ones((top, n_choices - top), bool)  # leaders × rivals

    @property
    def certified(self) -> bool:
        """Whether no other arm is more than ε better than one of the `leaders`."""
        return not self._open.any()

    @property
    def leaders(self) -> Integers:
        return self.ranking[: self.top]

    @property
    def survivors(self) -> Booleans:
        return self.dropped_in < 0

    def _even_counts(self, asked: Integers) -> Integers:
        """The same number of further pulls, or of the items that come next, for every survivor."""
        begun = asked.max()
        more = max(round(GROWTH * begun), 1)
        return self.survivors * int(min(more, (self.items or math.inf) - begun))

    def _check_items(self, round_: Round) -> None:
        is_missing = self.items != math.inf and not round_.counts[self.ranking].all()
        if round_.scores is None or is_missing:
            raise ValueError("a round of shared items needs every survivor's score on each item")
        if self.items is not None and self.pulls.max() + round_.scores.shape[1] > self.items:
            raise ValueError(f"the round goes past the last of the {self.items} items")


def check_field(n_arms: int, top: int) -> None:
    if top >= n_arms:
        raise ValueError(f"top must be less than the number of arms, {n_arms}, not {top}")
    if (pairs := n_arms * top) > MOST_PAIRS:
        raise ValueError(f"in a race, arms × top may be {MOST_PAIRS:,} at most, not {pairs:,}")


def difference_threshold(n_arms: int, delta: float) -> float:
    """ln(K(K − 1)/δ): the data choose the leader, so each side of every pair is covered."""
    return math.log(n_arms * (n_arms - 1)) - math.log(delta)
