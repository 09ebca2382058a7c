"""The race by the median: any real scores on shared items, compared by who wins each item."""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import product

import numpy as np

from bandits._checks import Floats, Integers
from bandits.algorithms.race.duels import HeadToHead, sign_log_wealth, signs
from bandits.algorithms.race.evidence import Round
from bandits.algorithms.race.field import BaseRace, difference_threshold
from bandits.core.state import Problem
from bandits.rewards import Median

MOST_ARMS = 2000  # every pair keeps a tally
_FALSE_CYCLE = 1e-3


def median_threshold(n_arms: int, top: int, delta: float) -> float:
    """ln(U/δ), for a union over the possible answers, or over the pairs if they are fewer."""
    return math.log(min(math.comb(n_arms, top), n_arms * (n_arms - 1))) - math.log(delta)


class MedianRace(BaseRace):
    """The leaders are certified when each has won the duel of signs against every other arm.

    Wins need not put the arms in an order, so no arm is dropped for good. It rests while all the
    leaders have beaten it, and returns if they change. On seeds it then joins the next round. On a
    list it first scores the items that it `missed`. A `cycle` of wins certifies nothing.
    """

    items: float

    def __init__(self, problem: Problem, *, delta: float, epsilon: float = 0, top: int = 1) -> None:
        super().__init__(problem, top)
        if (n_arms := problem.n_arms) > MOST_ARMS:
            raise ValueError(f"Median() takes at most {MOST_ARMS:,} arms, not {n_arms:,}")
        self.threshold = median_threshold(n_arms, top, delta)
        self._epsilon, self._seen = epsilon, 0
        self._rows = [np.empty(0)] * n_arms  # NaN for a seed that the arm sat out
        # For each pair, at the margin −ε: the sum of its signs, their number, and its most wealth.
        self._sums, self._shared, self._wealths = np.zeros((3, n_arms, n_arms))
        self._lost_to: dict[int, set[int]] = defaultdict(set)  # by more than ε, beyond doubt

    def plan(self, rng: np.random.Generator, *, pending: Integers | int = 0) -> Integers:
        """As for `RaceState`. It leaves out the items that an arm has missed."""
        is_over = self.certified or bool(self.cycle)
        return self._even_counts(self.pulls + pending) * (not is_over)

    def missed(self) -> dict[int, range]:
        """The positions that returning arms must score, for `catch_up`, before the next round.

        An arm at most doubles its scores at a time, since it may be beaten on the way.
        """
        if self.items == math.inf or self.certified or self.cycle:
            return {}
        ends = {arm: len(self._rows[arm]) for arm in np.flatnonzero(self.survivors).tolist()}
        return {arm: range(n, min(2 * n, self._seen)) for arm, n in ends.items() if n < self._seen}

    def catch_up(self, scores: dict[int, Floats]) -> None:
        """Take in the scores at all the positions that `missed` gave."""
        self._add({arm: (len(self._rows[arm]), row) for arm, row in scores.items()})

    def count(self, round_: Round) -> None:
        """Take in the next round. A resting arm may be in it, if that leaves no gap in a list."""
        self._check_items(round_)
        if self.missed():
            raise ValueError("an arm that returns must first catch up on the items that it missed")
        assert round_.scores is not None
        start, self._seen = self._seen, self._seen + round_.scores.shape[1]
        self.rounds += 1
        rows = zip(np.flatnonzero(round_.counts).tolist(), round_.scores, strict=True)
        is_list = self.items < math.inf
        self._add({k: (start, row) for k, row in rows if not is_list or self.pulls[k] == start})

    def recall(self) -> None:
        """Arms return by themselves, as the lead changes."""

    def least_epsilon(self) -> Callable[[], float]:
        """As for `RaceState`, against the resting arms too."""
        rows, leaders = self._rows.copy(), self.leaders
        pairs = product(leaders, np.delete(np.arange(len(rows)), leaders))
        duels = [(rows[a], rows[b], Median(), self.items) for a, b in pairs]
        return lambda: max(0.0, *(-HeadToHead(*duel).interval(self.threshold)[0] for duel in duels))

    def _add(self, scores: dict[int, tuple[int, Floats]]) -> None:
        """Take in each arm's new scores, from a position on, and tally them against the rest."""
        first = min(start for start, _ in scores.values())
        last = max(start + len(row) for start, row in scores.values())
        arms = [k for k, row in enumerate(self._rows) if len(row) > first or k in scores]
        table = np.array([_padded(self._rows[k][first:last], last - first) for k in arms])
        for a, (start, row) in scores.items():
            others = table[:, start - first : start - first + len(row)]
            self._sums[a, arms] += signs(row, others, -self._epsilon).sum(axis=1)
            self._sums[arms, a] += signs(others, row, -self._epsilon).sum(axis=1)
            self._shared[a, arms] += (~np.isnan(others)).sum(axis=1)
            self._shared[arms, a], others[arms.index(a)] = self._shared[a, arms], row
            self._rows[a] = np.append(_padded(self._rows[a], start), row)
            self.pulls[a] += len(row)
        if not (self.certified or self.cycle):
            self._settle()

    def _settle(self) -> None:
        """Rank the arms by their worst standardised sum of signs, sparing m − 1, and duel."""
        z = self._sums / np.sqrt(np.maximum(self._shared, 1))
        worst = np.partition(z + np.diag(np.full(len(z), np.inf)), self.top - 1)[:, self.top - 1]
        order = np.lexsort((-z.sum(axis=1), -worst))
        while True:
            is_leader = np.isin(order, self._choose_leaders(order.tolist()))
            leaders, rivals = order[is_leader], order[~is_leader]
            if self.cycle or not sum(self._loses(a, b) for a, b in product(leaders, rivals)):
                break
        wealths = self._wealths[np.ix_(leaders, rivals)]
        self._open, self.statistic = (wealths < self.threshold) | bool(self.cycle), wealths.min()
        is_resting = ~self._open.any(axis=0)
        self.ranking = np.append(leaders, rivals[~is_resting])
        self.dropped_in[self.ranking] = -1
        self.dropped_in[rivals[is_resting & self.survivors[rivals]]] = self.rounds

    def _choose_leaders(self, order: list[int]) -> list[int]:
        """The best arms that lost to none outside them. If there are too few, find the `cycle`."""
        leaders: set[int] = set()
        for arm in order:
            chosen, newcomers = set(leaders), {arm}
            while newcomers and len(chosen) <= self.top:
                chosen |= newcomers
                newcomers = set().union(*(self._lost_to[k] for k in newcomers)) - chosen
            if len(leaders := chosen if len(chosen) <= self.top else leaders) == self.top:
                return list(leaders)
        # Each arm that is left has lost to another such arm, so a walk among them must come round.
        walk = [next(arm for arm in order if arm not in leaders)]
        while (arm := min(self._lost_to[walk[-1]] - leaders)) not in walk:
            walk.append(arm)
        self.cycle = walk[walk.index(arm) :]
        return order[: self.top]

    def _loses(self, a: int, b: int) -> bool:
        """Bring an open duel up to date, and say whether a has lost it beyond doubt."""
        if self._wealths[a, b] >= self.threshold:
            return False
        n = min(len(self._rows[a]), len(self._rows[b]))
        d = signs(self._rows[a][:n], self._rows[b][:n], -self._epsilon)
        if d.sum() >= 0:  # a draw on the whole list counts for both
            self._wealths[a, b] = math.inf if n == self.items else sign_log_wealth(d, self.items)
        elif sign_log_wealth(-d, self.items) >= difference_threshold(len(self._rows), _FALSE_CYCLE):
            self._lost_to[a].add(int(b))
        return b in self._lost_to[a]


def _padded(row: Floats, length: int) -> Floats:
    return np.append(row, np.full(length - len(row), np.nan))
