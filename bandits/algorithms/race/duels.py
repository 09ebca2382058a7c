"""Duels: the evidence, from rounds of pulls, that arm a leads arm b by more than a margin x.

A bet of size u gets a factor f ≥ 0 from each round. Its mean is at most 1 if μ_a − μ_b ≤ x,
whatever the round adds to both means, and it never increases with x. The *wealth* is the product
of the factors, averaged over the sizes in `bets`.

A round gives each pair an *account*, an array that is added up over the rounds, and that is zero
if the round cannot compare the pair. Every function broadcasts over pairs, on the leading axes.
These are the duels of chapter 13:

    a known σ         `normal_account`                        `normal_log_wealth`
    features          `linear_account`, of `fit_round`        `normal_log_wealth`
    [0, 1]            `opening_account`, `bounded_account`    `bounded_log_wealth`
    shared items      `item_account`                          `Bets.log_average`
    signs on items    `sign_log_wealth`

`HeadToHead` turns the last two into an interval on a lead.
"""

import math
from bisect import bisect_left
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandits._checks import Floats, Integers
from bandits._jit import inner
from bandits.rewards import RewardModel
from bandits.stopping.bets import largest_margin


@inner
def log_average(log_wealths: Floats, weights: Floats) -> Floats:
    """ln of the average wealth, from ln of each bet's own along the last axis."""
    # Compiled code takes one pair at a time, as its `max` knows no axis.
    largest = log_wealths.max() if log_wealths.ndim == 1 else log_wealths.max(axis=-1)
    return largest + np.log(np.exp(log_wealths - np.asarray(largest)[..., None]) @ weights)


class Bets(NamedTuple):
    """Sizes in decreasing order, and weights that sum to 1. Stored experiments depend on them."""

    sizes: Floats
    weights: Floats

    def log_average(self, log_wealths: Floats) -> Floats:
        return log_average(log_wealths, self.weights)

    def for_gaps_above(self, gap: float, variance: float) -> "Bets":
        """Without the sizes too small to suit any such gap: the best size is gap/variance."""
        kept = max(int((self.sizes >= 0.7 * gap / variance).sum()), 4)
        return Bets(self.sizes[:kept], self.weights[:kept] / self.weights[:kept].sum())


def _ladder(largest: float, even: int, count: int) -> Bets:
    """Sizes a factor √2 apart. The first `even` weigh the same, and the rest less and less."""
    steps = np.arange(count)
    weights = (3 / (3 + np.maximum(steps + 1 - even, 0))) ** 2
    return Bets(largest * 2.0 ** (-steps / 2), weights / weights.sum())


NORMAL_BETS = _ladder(2.0, even=15, count=43)  # evenly down to 2⁻⁶, and on to 2⁻²⁰
BOUNDED_BETS = _ladder(4.0, even=17, count=45)  # the same, and larger ones for a small variance
ITEM_BETS = _ladder(0.95, even=12, count=28)  # evenly down to 0.02, and on to 0.0001
_FALLING = np.arange(1, 29) ** -1.5  # signs are often all alike, which suits the largest bets
SIGN_BETS = Bets(ITEM_BETS.sizes, _FALLING / _FALLING.sum())


def tie_bets(ladder: Bets, epsilon: float, variance: ArrayLike = 1.0) -> Bets:
    """The weight 0.7 on the size 1.2ε/v, which suits a tie, and 0.3 on sizes above twice that.

    The weights do not depend on the variance v. So the sizes may follow it from round to round.
    """
    largest, n = ladder.sizes[0], max(int((ladder.sizes > 2.4 * epsilon).sum()), 2)
    tie = np.minimum(1.2 * epsilon / np.asarray(variance)[..., None], largest)
    above = largest * np.minimum(2 * tie / largest, 1) ** (np.arange(n) / (n - 1))
    weights = 0.3 * ladder.weights[:n] / ladder.weights[:n].sum()
    return Bets(np.concatenate([above, tie], axis=-1), np.append(weights, 0.7))


# The duel for sub-Gaussian rewards, rescaled to σ = 1, with or without features.
#
# A round estimates μ_a − μ_b by D, with precision p. Its factor is exp(up(D − x) − u²p/2), so the
# account is the two numbers (pD, p).

# Below these fractions, a singular value and a part outside the design's range are rounding error.
_LEAST_SINGULAR_VALUE = 1e-9
_OUT_OF_RANGE = 1e-10


@inner
def normal_account(n_a: ArrayLike, sum_a: ArrayLike, n_b: ArrayLike, sum_b: ArrayLike) -> Floats:
    """(pD, p), for the difference D of two averages and p = 1/(1/n_a + 1/n_b)."""
    n_a, n_b = np.asarray(n_a), np.asarray(n_b)
    both = np.maximum(n_a + n_b, 1)
    w_a, w_b = n_b / both, n_a / both
    return np.stack((w_a * np.asarray(sum_a) - w_b * np.asarray(sum_b), n_a * w_a), axis=-1)


@inner
def normal_log_factors(account: Floats, margin: ArrayLike, u: Floats) -> Floats:
    """ln of the own wealth of each bet, for the sizes `u`."""
    lead, precision = account[..., :1], account[..., 1:]
    return u * (lead - np.asarray(margin)[..., None] * precision) - u * u / 2 * precision


def normal_log_wealth(account: Floats, margin: ArrayLike, bets: Bets = NORMAL_BETS) -> Floats:
    """ln W(x), for x = `margin`."""
    return bets.log_average(normal_log_factors(account, margin, bets.sizes))


class Fit(NamedTuple):
    """Least squares on one round, whose design matrix is A."""

    theta: Floats
    root: Floats  # A⁺ = root @ root.T
    unseen: Floats  # its columns span the directions about which the round says nothing

    def sees(self, directions: Floats) -> np.ndarray:
        """Whether each direction lies in the range of A."""
        outside = np.square(directions @ self.unseen).sum(axis=-1)
        return outside <= _OUT_OF_RANGE**2 * np.square(directions).sum(axis=-1)


def fit_round(features: Floats, counts: Integers, sums: Floats) -> Fit:
    """Fit one round. The features must be well scaled, as `balanced_coordinates` leaves them."""
    pulled = counts > 0
    weights = np.sqrt(counts[pulled])
    design = weights[:, None] * features[pulled]
    by_arm, values, axes = np.linalg.svd(design, full_matrices=len(design) < design.shape[1])
    rank = int((values > _LEAST_SINGULAR_VALUE * values.max(initial=0)).sum())
    root = axes[:rank].T / values[:rank]
    return Fit(root @ (by_arm[:, :rank].T @ (sums[pulled] / weights)), root, axes[rank:].T)


def linear_account(fit: Fit, directions: Floats) -> Floats:
    """(pD, p) for y = x_a − x_b, with D = yᵀθ̂ and p = 1/(yᵀA⁺y). It is zero out of A's range."""
    variance = np.square(directions @ fit.root).sum(axis=-1)
    precision = 1 / np.where(fit.sees(directions) & (variance > 0), variance, np.inf)
    return np.stack([precision * (directions @ fit.theta), precision], axis=-1)


# The duel for rewards rescaled to [0, 1], from a round's totals.
#
# With w_a = n_b/(n_a + n_b), w_b = n_a/(n_a + n_b), p = n_a w_a and a centre c, the factor is
#
#     exp(−upx) · Π over a's rewards (1 + u w_a (X − c)) · Π over b's (1 − u w_b (X − c)).
#
# Its logarithm is a *gain*, less x times a *stake*. The account has four rows, with a column for
# each bet: the gain and the stake, and then those of the opening round, which has no centre.

_MOST_LOST = 0.9  # of a bet's wealth, on one reward
_OPENING_CENTRES = np.sin(np.pi * (np.arange(32) + 0.5) / 64) ** 2


class Tally(NamedTuple):
    """One arm's n rewards in one round.

    `deviations` is Σ (X − average)². Infinity stands for unknown, which loses nothing if the
    rewards are all 0 or 1.
    """

    n: np.ndarray | float
    total: np.ndarray | float
    deviations: np.ndarray | float = np.inf


def most_squares(n: np.ndarray, total: Floats, deviations: ArrayLike) -> Floats:
    """Σ X², or the total where the deviations are unknown."""
    return np.minimum(deviations + total**2 / np.maximum(n, 1), total)


def pooled_centre(count: ArrayLike, total: ArrayLike) -> Floats:
    """The average of the pair's rewards in *earlier* rounds, shrunk off 0 and 1."""
    return (np.asarray(total) + 0.5) / (np.asarray(count) + 1)


def pooled_variance(count: ArrayLike, total: ArrayLike, squares: ArrayLike) -> Floats:
    """Their variance, shrunk alike. For rewards that are 0 or 1 it is c(1 − c), at the centre c."""
    variance = pooled_centre(count, squares) - pooled_centre(count, total) ** 2
    return np.maximum(variance, 1e-16)


def bounded_account(a: Tally, b: Tally, centre: ArrayLike, bets: Bets = BOUNDED_BETS) -> Floats:
    """The account of a round whose centre was fixed before any of its rewards was seen."""
    a, b, c = _per_bet(a), _per_bet(b), np.asarray(centre)[..., None]
    w_a, w_b = _weights(a, b)
    u = _lowered(bets, np.maximum(w_a * c, w_b * (1 - c)))
    gain, stake = _gain(a, b, u, w_a, w_b, c), u * (w_a * a.n)
    account = np.zeros((*gain.shape[:-1], 4, gain.shape[-1]))
    account[..., 0, :], account[..., 1, :] = gain, stake
    return account


def opening_account(a: Tally, b: Tally, bets: Bets = BOUNDED_BETS) -> Floats:
    """The account of a round with no earlier rewards to centre it. A duel may have only one.

    Its factor is ½ + ½ × (the average of f over 32 centres), so it costs at most half the wealth.
    """
    a, b = _per_bet(a), _per_bet(b)
    w_a, w_b = _weights(a, b)
    u = _lowered(bets, np.maximum(w_a, w_b))  # for every centre alike, so they share one stake
    centres = _OPENING_CENTRES.reshape(-1, *[1] * np.broadcast(u, *a, *b).ndim)
    gains = _gain(a, b, u, w_a, w_b, centres)
    largest = gains.max(axis=0)
    account = np.zeros((*largest.shape[:-1], 4, largest.shape[-1]))
    account[..., 2, :] = largest + np.log(np.exp(gains - largest).mean(axis=0))
    account[..., 3, :] = u * w_a * a.n
    return account


def bounded_accounts(a: Tally, b: Tally, epsilon: float = 0.0) -> Floats:
    """Each round's account, for one pair whose rounds run along the first axis.

    With ε > 0, the bets are the `tie_bets`.
    """
    pair = np.array([a, b], float)
    n, total, deviations = pair.transpose(1, 0, 2)
    squares = most_squares(n, total, deviations)
    earlier = [np.append(0, x.sum(axis=0)[:-1].cumsum()) for x in (n, total, squares)]
    bets = opening = BOUNDED_BETS
    if epsilon:
        bets, opening = (tie_bets(bets, epsilon, v) for v in (pooled_variance(*earlier), 0.25))
    accounts = bounded_account(a, b, pooled_centre(*earlier[:2]), bets)
    first = np.count_nonzero(earlier[0] == 0) - 1  # the round of the pair's first rewards
    accounts[first] = opening_account(Tally(*pair[0, :, first]), Tally(*pair[1, :, first]), opening)
    return accounts


def bounded_log_factors(account: Floats, margin: ArrayLike) -> Floats:
    """ln of each bet's own wealth."""
    x = np.asarray(margin)[..., None]
    factors = account[..., 0, :] - x * account[..., 1, :]
    if account[..., 3, :].any():
        factors += np.logaddexp(0, account[..., 2, :] - x * account[..., 3, :]) - np.log(2)
    return factors


def bounded_log_wealth(account: Floats, margin: ArrayLike, bets: Bets = BOUNDED_BETS) -> Floats:
    """ln W(x), for x = `margin`."""
    return bets.log_average(bounded_log_factors(account, margin))


def _per_bet(tally: Tally) -> Tally:
    return Tally(*(np.asarray(field, float)[..., None] for field in tally))


def _weights(a: Tally, b: Tally) -> tuple[Floats, Floats]:
    both = np.maximum(np.add(a.n, b.n), 1)
    return b.n / both, a.n / both


def _lowered(bets: Bets, worst_loss: Floats) -> Floats:
    """The sizes, lowered where a bet of size 1 may lose so much that theirs would be ruined."""
    return np.minimum(bets.sizes, _MOST_LOST / np.maximum(worst_loss, 1e-99))


def _gain(a: Tally, b: Tally, u: Floats, w_a: Floats, w_b: Floats, centre: Floats) -> Floats:
    """Betting that b's rewards are low is betting that 1 − X is high."""
    mirrored = Tally(b.n, np.subtract(b.n, b.total), b.deviations)
    return _least_gain(a, u, w_a, centre) + _least_gain(mirrored, u, w_b, 1 - centre)


def _least_gain(tally: Tally, u: Floats, w: Floats, centre: Floats) -> Floats:
    """Jensen's lower bound on Σ ln(1 + uw(X − c)): as if S²/Q rewards were Q/S, and the rest 0."""
    n, total = np.asarray(tally.n), np.maximum(tally.total, 0)
    some = np.where(total > 0, total, 1)
    high = np.minimum(some / np.maximum(n, 1) + np.maximum(tally.deviations, 0) / some, 1)  # Q/S
    highs = total / high
    return highs * np.log1p(u * (w * (high - centre))) + (n - highs) * np.log1p(u * (-w * centre))


# The duel on shared items, with scores rescaled to [0, 1] and correlated in any way.
#
# With d = X_a − X_b, an item's factor is 1 − u + u(1 + d)/(1 + m), where m bounds the mean of d
# given the past. That is not linear in the margin, so an account serves one margin only.

_ROUNDING = 1e-12  # of a sum of differences, for each item
_ITEMS_AT_ONCE = 128


def item_account(
    differences: Floats,
    margin: ArrayLike,
    *,
    lead: ArrayLike = 0.0,
    seen: Integers | int = 0,
    n_items: float = math.inf,
    bets: Bets = ITEM_BETS,
) -> Floats:
    """ln of each bet's factors on the next items, whose `differences` run along the last axis.

    `n_items` is the size of the benchmark, or infinity if every item is fresh. The pair has `seen`
    items already, on which its differences sum to `lead`. ln W(x) is `bets.log_average(account)`.
    """
    mean = np.asarray(margin)[..., None]
    if n_items < math.inf:
        before = np.asarray(lead)[..., None] + differences.cumsum(axis=-1) - differences
        mean = (n_items * mean - before) / (n_items - seen - np.arange(differences.shape[-1]))
    all_returns = (1 + differences) / (1 + np.clip(mean, -0.999, 1)) - 1
    account = np.zeros((*all_returns.shape[:-1], len(bets.weights)))
    for start in range(0, all_returns.shape[-1], _ITEMS_AT_ONCE):
        returns = all_returns[..., start : start + _ITEMS_AT_ONCE]
        account += np.log1p(bets.sizes * returns[..., None]).sum(axis=-2)
    return account


def wins_outright(lead: ArrayLike, seen: int, n_items: float, margin: ArrayLike) -> np.ndarray:
    """Whether a leads by more than the margin on the whole benchmark, whatever the rest holds."""
    least = np.asarray(lead) / n_items - (1 - seen / n_items)
    return least > np.asarray(margin) + _ROUNDING


def signs(first: Floats, second: Floats, margin: float) -> Floats:
    """sign(X_a − X_b − x), which is 0 if a score is NaN or both are the same infinity."""
    with np.errstate(invalid="ignore", over="ignore"):
        excess = first - second - margin
    return 1.0 * (excess > 0) - (excess < 0)


def sign_log_wealth(d: Floats, n_items: float) -> float:
    """ln of the most that the wealth has been, item by item, against E d ≤ 0 for the signs `d`."""
    if wins_outright(d.sum(), len(d), n_items, 0):
        return math.inf
    lead, seen = d.cumsum() - d, np.arange(len(d))[:, None]
    factors = item_account(d[:, None], 0, lead=lead, seen=seen, n_items=n_items, bets=SIGN_BETS)
    return SIGN_BETS.log_average(factors.cumsum(axis=0)).max(initial=0)


class HeadToHead:
    """The lead of `first` over `second`: in the mean if the scores are bounded, else the median.

    Each row follows the race's order, for as long as it likes, with NaN where there is no score.
    The duels read the items before the first gap in either row, so that it cannot matter which
    scores somebody chose to add. `n_items` is the length of the list, or infinity for seeds.
    """

    def __init__(self, first: Floats, second: Floats, rewards: RewardModel, n_items: float) -> None:
        self._rewards, self._n_items, self._rows = rewards, n_items, (first, second)
        n = min(len(first), len(second))
        is_shared = ~(np.isnan(first[:n]) | np.isnan(second[:n]))
        self._prefix = int(np.append(is_shared, False).argmin())
        with np.errstate(invalid="ignore", over="ignore"):  # the same infinity twice gives NaN
            self.leads = (first[:n] - second[:n])[is_shared]  # on every item that both have
        self.wins, self.losses = int((self.leads > 0).sum()), int((self.leads < 0).sum())

    @property
    def estimate(self) -> float:
        """The lead on the items that both have, or NaN."""
        is_mean = self._rewards.bounded and self.leads.size
        return float(self.leads.mean()) if is_mean else _median(self.leads)

    def interval(self, threshold: float) -> tuple[float, float]:
        """Each end holds at all times, except with probability exp(−threshold)."""
        mirror = HeadToHead(self._rows[1], self._rows[0], self._rewards, self._n_items)
        least, most = self._least_possible(), -mirror._least_possible()
        ends = np.array([self._low(threshold), -mirror._low(threshold)])
        low, high = ends.clip(least, most).tolist()
        return low, high

    def wins_on_fresh_items(self, epsilon: float, threshold: float) -> bool:
        """Whether `first` would have won at the margin −ε, had the items been a sample."""
        if self._rewards.bounded:
            margin = -epsilon / self._rewards.unit
            return self._log_wealth(self.leads, math.inf, margin) >= threshold
        return sign_log_wealth(signs(self.leads, np.zeros(1), -epsilon), math.inf) >= threshold

    def _low(self, threshold: float) -> float:
        """The largest margin by which `first` has won the duel."""
        leads, n_items = self.leads[: self._prefix], self._n_items
        if self._rewards.bounded:
            log_wealth = partial(self._log_wealth, leads, n_items)
            return self._rewards.unit * largest_margin(log_wealth, threshold, most=1)

        def is_too_high(value: float) -> bool:  # for a margin just below it
            d = 1.0 * (leads >= value) - (leads < value)
            return sign_log_wealth(d, n_items) < threshold

        values = np.unique(leads[~np.isnan(leads)])
        return np.append(-math.inf, values)[bisect_left(values, True, key=is_too_high)]

    def _log_wealth(self, leads: Floats, n_items: float, margin: float) -> float:
        account = item_account(leads / self._rewards.unit, margin, n_items=n_items)
        return float(ITEM_BETS.log_average(account))

    def _least_possible(self) -> float:
        """The lead, if every score that is missing goes against `first`."""
        low, high, n = self._rewards.low, self._rewards.high, self._n_items
        if n == math.inf:
            return low - high
        if not self._rewards.bounded:
            median = _median(np.append(self.leads, np.full(int(n) - len(self.leads), -math.inf)))
            return -math.inf if math.isnan(median) else median
        first, second = (row[~np.isnan(row)] for row in self._rows)
        return math.fsum([*first, *-second, (n - len(first)) * low, (len(second) - n) * high]) / n


def _median(leads: Floats) -> float:
    leads = leads[~np.isnan(leads)]
    with np.errstate(invalid="ignore", over="ignore"):
        return float(np.median(leads)) if leads.size else math.nan
