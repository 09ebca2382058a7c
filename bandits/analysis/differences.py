"""How far one arm's mean is above another's: bounds for all the periods at once, or for one look.

Chapter 14 has the proofs. Inside, rewards are rescaled: to σ = 1, or to [0, 1].
"""

import math
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from bandits._checks import Floats, Integers
from bandits.algorithms.race import duels
from bandits.algorithms.race.duels import Tally
from bandits.analysis.table import Tallies
from bandits.rewards import RewardModel
from bandits.stopping.bets import largest_margin

# Where a duel begins afresh: at every period at first, and then a tenth further each time.
_STARTS = np.unique(np.floor(10 * 1.1 ** np.arange(100)).astype(int)) - 10
_SAMPLED = 1000  # periods, at most


class Difference(NamedTuple):
    estimate: float  # NaN if the two arms never shared a period
    low: float
    high: float
    precision: float  # Σ 1/(1/n_a + 1/n_b): the estimate's variance is σ² over this

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def crossed(self) -> bool:
        return self.low > self.high

    @property
    def is_astray(self) -> bool:
        """Whether the estimate has left its bounds, as it must have if they cross."""
        return self.estimate < self.low or self.estimate > self.high


class Duel:
    """The race's duel of arm a against arm b, read after any of the periods.

    At the margin x, ln of a bet's wealth is its gain less x times its stake. With bounded rewards
    the opening period's factor is apart.
    """

    def __init__(self, a: Tally, b: Tally, bounded: bool, epsilon: float = 0) -> None:
        self.shared = np.flatnonzero(np.minimum(a.n, b.n))
        ladder = duels.BOUNDED_BETS if bounded else duels.NORMAL_BETS
        self.bets = duels.tie_bets(ladder, epsilon) if epsilon else ladder
        if bounded:
            accounts = duels.bounded_accounts(a, b, epsilon)
            self._first = int(accounts[:, 3, 0].argmax())
            self._opening = accounts[self._first].copy()
            self._gains, self._stakes = accounts[:, 0].cumsum(axis=0), accounts[:, 1].cumsum(axis=0)
        else:
            accounts = duels.normal_account(a.n, a.total, b.n, b.total).cumsum(axis=0)
            self._first, self._opening = 0, np.zeros((4, 1))
            self._gains = duels.normal_log_factors(accounts, 0, self.bets.sizes)
            self._stakes = accounts[:, 1:] * self.bets.sizes

    def log_factors(self, margin: float, periods: Integers) -> Floats:
        """ln of each bet's own wealth after each of `periods`, which are counted from 0."""
        factors = self._gains[periods] - margin * self._stakes[periods]
        factors += duels.bounded_log_factors(self._opening, margin)
        factors[periods < self._first] = 0
        return factors

    def log_wealth(self, margin: float, periods: Integers) -> Any:
        return self.bets.log_average(self.log_factors(margin, periods))

    def largest_margin(self, periods: Integers, level: float, known: float) -> float:
        """The largest margin, from `known` up, at which the wealth reaches `level` in `periods`."""
        # The best single bet, in a sample of the periods, shows where the record is likely to be.
        tried = periods[:: -1 - len(periods) // _SAMPLED]
        gains = self._gains[tried] + (self._opening[2] + np.log(self.bets.weights) - level)
        promise = (gains / (self._stakes[tried] + self._opening[3])).max(axis=1)
        while len(periods):  # each solution rules out most of the other periods
            best = tried[promise.argmax()]
            margin = largest_margin(partial(self.log_wealth, periods=best), level, rtol=1e-15)
            known = max(known, margin)
            wealths = self.log_wealth(max(known, -1e150), periods)
            ahead = (wealths > level) & (periods != best)
            periods = tried = periods[ahead]
            promise = wealths[ahead]
        return known


class Differences:
    """Comparisons of arms, in the rewards' units. Each bound fails with chance `delta` at most."""

    def __init__(self, tallies: Tallies, rewards: RewardModel, delta: float) -> None:
        self.level, self._bounded, self._unit = -math.log(delta), rewards.bounded, rewards.unit
        totals = (tallies.sums - rewards.origin * tallies.counts) / self._unit
        self.rescaled = np.array([tallies.counts, totals, tallies.deviations / self._unit**2])

    def between(self, a: int, b: int) -> Difference:
        """Arm a's mean minus arm b's, on the whole table."""
        return self.over_time(a, b, [self.rescaled.shape[1]])[0]

    def later_half(self) -> Self:
        later = copy(self)
        later.rescaled = self.rescaled[:, self.rescaled.shape[1] // 2 :]
        return later

    def over_time(self, a: int, b: int, ends: Sequence[int]) -> list[Difference]:
        """The same after each of an increasing list of numbers of periods."""
        sums = duels.normal_account(*self.rescaled[:2, :, a], *self.rescaled[:2, :, b])
        leads, precisions = sums.cumsum(axis=0)[np.subtract(ends, 1)].T
        estimates = leads / np.where(precisions > 0, precisions, np.nan)
        rows = [estimates, self._lower_bounds(a, b, ends), -self._lower_bounds(b, a, ends)]
        return list(map(Difference, *(self._unit * np.array(rows)).tolist(), precisions.tolist()))

    def wealths(self, a: int, b: int, epsilon: float, end: int) -> tuple[Floats, Floats]:
        """ln W(0) after each of the first `end` periods, and the most that ln W(−ε) has been."""
        duel, periods = self._duel(a, b, end, epsilon / self._unit), np.arange(end)
        at_zero = duel.log_wealth(0, periods)
        at_epsilon = duel.log_wealth(-epsilon / self._unit, periods) if epsilon else at_zero
        return at_zero, np.maximum.accumulate(at_epsilon)

    def ever_beats(self, a: int, b: int, margin: float, after: int) -> bool:
        """Whether a has beaten b by the margin in some stretch of the periods after so many.

        One gambler stakes 1/(j(j + 1)) of her money on the duel that begins at the j-th start.
        """
        periods = np.arange(after - 1, self.rescaled.shape[1])
        duel = self._duel(a, b)
        factors = duel.log_factors(margin / self._unit, periods)
        starts = _STARTS[: _STARTS.searchsorted(len(periods) - 1)]
        j = np.arange(1, len(starts) + 1)[:, np.newaxis]
        stakes = np.logaddexp.accumulate(-np.log(j * (j + 1)) - factors[starts])
        begun = starts.searchsorted(np.arange(1, len(periods)))
        return bool((duel.bets.log_average(stakes[begun - 1] + factors[1:]) >= self.level).any())

    def _duel(self, a: int, b: int, end: int | None = None, epsilon: float = 0) -> Duel:
        first, second = (Tally(*self.rescaled[:, :end, arm]) for arm in (a, b))
        return Duel(first, second, self._bounded, epsilon)

    def _lower_bounds(self, a: int, b: int, ends: Sequence[int]) -> Floats:
        """After each of `ends` periods, the largest margin by which a has ever beaten b."""
        duel, bounds = self._duel(a, b), [-1 if self._bounded else -math.inf]
        for periods in np.split(duel.shared, duel.shared.searchsorted(ends))[:-1]:
            bounds.append(duel.largest_margin(periods, self.level, bounds[-1]))
        return np.array(bounds[1:], float)


class OneLook(Differences):
    """The same for one period whose counts were fixed beforehand, by Bernstein's inequality."""

    def wealths(self, a: int, b: int, epsilon: float, end: int) -> tuple[Floats, Floats]:
        """There is no gambler here, so a pair is either settled or not."""
        low = self._unit * self._lower_bounds(a, b, [1])
        return np.where(low > 0, np.inf, -np.inf), np.where(low > -epsilon, np.inf, -np.inf)

    def _lower_bounds(self, a: int, b: int, ends: Sequence[int]) -> Floats:
        n, totals, deviations = self.rescaled[:, 0, [a, b]]
        least = -1 if self._bounded else -math.inf
        if not n.all():
            return np.array([least])
        averages, level = totals / n, self.level - math.log(0.9)
        sigma, reach = np.ones(2), 0  # sub-Gaussian noise needs no second term
        if self._bounded:  # each σ is bounded at a twentieth of the risk
            deviations = np.minimum(deviations, totals * (1 - averages)).clip(0)
            slack = np.sqrt((self.level + math.log(20)) / (4 * np.maximum(n // 2, 1)))
            sigma = np.minimum(slack + np.sqrt(slack**2 + deviations / np.maximum(n - 1, 1)), 0.5)
            reach = 1 / n.min()
        radius = math.sqrt(2 * level * (sigma**2 / n).sum()) + level * reach / 3
        return np.array([max(averages[0] - averages[1] - radius, least)])
