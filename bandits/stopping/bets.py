"""The mixture martingales of single arms and of pairs, and the intervals that they give."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from bandits._checks import Floats
from bandits._jit import inner, kernel
from bandits.rewards import RewardModel


def largest_margin(
    log_wealth: Callable[[float], Any], level: float, most: float = 2.0**60, rtol: float = 1e-9
) -> float:
    """Just below where a falling wealth passes `level`, or −∞ if it does not within ±`most`."""
    excess, reach = cache(lambda margin: float(log_wealth(margin)) - level), 1.0
    while excess(-reach) < 0 or excess(reach) > 0:
        if (reach := 16 * reach) > most:
            return -math.inf
    root = scipy.optimize.brentq(excess, -reach, reach, xtol=1e-15, rtol=rtol, maxiter=1000)
    return root - 2 * rtol * abs(root)  # the solver may err either way, and only one is sound


# Bounds on the infimum of a convex function, from its values and slopes.
#
# The caller owns the loop, since a compiled function that takes a function cannot be cached::
#
#     search = start_search(guess, step, low, high)
#     while not is_settled(search, level):
#         search = narrow(search, *value_and_slope(search.probe))

TOLERANCE = 1e-7
MAX_PROBES = 200
NO_LEVEL = math.nan  # no bound ever compares with it, so a search runs on to its tolerance


class Search(NamedTuple):
    """The minimiser is in [low, high], and the infimum in [lower, upper]; f(best) is `upper`."""

    low: float
    high: float
    lower: float
    upper: float
    best: float
    probe: float
    step: float
    probes: int


@inner
def start_search(guess: float, step: float, low: float, high: float) -> Search:
    """Begin at `guess`, thought to be about `step` from the minimiser. The ends may be infinite."""
    return Search(low, high, -math.inf, math.inf, guess, guess, step, 0)


@inner
def narrow(search: Search, value: float, slope: float) -> Search:
    """Take in the function at the probe. Steps double until they overshoot, and then bisect."""
    low, high, lower, upper, best, probe, step, probes = search
    if not (math.isfinite(value) and math.isfinite(slope)):
        return Search(low, high, lower, upper, best, probe, step, MAX_PROBES)
    if value < upper:
        upper, best = value, probe
    if slope > 0:
        high = probe
    else:
        low = probe
    # A convex function lies above its tangent.
    lower = max(lower, value - abs(slope) * (high - low)) if slope != 0 else value
    move = min(step, (high - low) / 2)
    probe += -move if slope > 0 else move
    return Search(low, high, lower, upper, best, probe, 2 * step, probes + 1)


@inner
def is_settled(search: Search, level: float) -> bool:
    """Whether the infimum is known to reach `level`, known to miss it clearly, or known closely."""
    width = search.upper - search.lower
    is_decided = search.lower >= level or width < level - search.upper
    return is_decided or width < TOLERANCE or search.probes >= MAX_PROBES


# The half-normal mixture, for sub-Gaussian rewards rescaled to σ = 1.
#
# A bet of size u on rewards that exceed a mean by s in n pulls is worth exp(us − u²n/2). Bets are
# averaged over half-normal laws, whose precisions η run through `PRECISIONS`.

PRECISIONS = 4.0 ** np.arange(11)


@kernel
def log_half_normal(excess: float, n: float, precision: float) -> tuple[float, float]:
    """ln M and its derivative in s, for M = √(η/(n+η)) · 2Φ(z) exp(z²/2) and z = s/√(n+η)."""
    scale = 1 / math.sqrt(n + precision)
    z = excess * scale
    if z > -35:
        log_tail = z * z / 2 + math.log(math.erfc(-z / math.sqrt(2)))
    else:  # erfc would underflow; its series, cut here, errs downwards by less than 1e-10
        h = 1 / (z * z)
        log_tail = math.log(math.sqrt(2 / math.pi) * (1 - h * (1 - 3 * h * (1 - 5 * h))) / -z)
    slope = scale * (z + math.sqrt(2 / math.pi) * math.exp(-log_tail))
    return log_tail + math.log(math.sqrt(precision) * scale), slope


@kernel
def gaussian_log_wealth(excess: float, n: float) -> float:
    """ln of one arm's mixture, when its rewards exceed the mean bet against by `excess` in all."""
    total = -math.inf
    for precision in PRECISIONS:
        total = np.logaddexp(total, log_half_normal(excess, n, precision)[0])
    return total - math.log(len(PRECISIONS))


@kernel
def gaussian_log_evidence(x: float, n_a: float, n_b: float, lead: float) -> tuple[float, float]:
    """ln E and its derivative in x, at the mean m that lies x below the leader's average.

    `lead` is the leader's average, less the rival's, plus ε.
    """
    largest, total, slope = -math.inf, 0.0, 0.0
    for precision in PRECISIONS:
        log_a, slope_a = log_half_normal(n_a * x, n_a, precision)
        log_b, slope_b = log_half_normal(n_b * (lead - x), n_b, precision)
        term = log_a + log_b
        if term > largest:
            shrink = math.exp(largest - term)
            largest, total, slope = term, total * shrink, slope * shrink
        weight = math.exp(term - largest)
        total += weight
        slope += weight * (n_a * slope_a - n_b * slope_b)
    return largest + math.log(total / len(PRECISIONS)), slope / total


@kernel
def gaussian_least_log_evidence(n_a: float, n_b: float, lead: float, level: float) -> Search:
    """Bound the infimum of ln E over m, closely enough to compare it with `level`."""
    pooled = lead * n_b / (n_a + n_b)
    search = start_search(pooled, 0.25 / math.sqrt(n_a + n_b), -math.inf, math.inf)
    while not is_settled(search, level):
        value, slope = gaussian_log_evidence(search.probe, n_a, n_b, lead)
        search = narrow(search, value, slope)
    return search


@kernel
def short_below(n_a: float, n_b: float, lead: float, level: float, growth: float) -> float:
    """A value of the likelihood-ratio statistic z below which inf ln E < `level`.

    It holds for any lead, until a count has grown by the factor `growth`, and is sharpest near
    `lead`. No mixture beats the best bets in hindsight, so ln E ≤ z. More closely, at the pooled
    mean, with Φ ≤ 1 and w = η/(n + η), a term of E is at most 4√(w_a w_b) exp(z − y). As the counts
    grow, w falls, and y/z falls by at most growth². That bound rises with z, but no faster.
    """
    share_a = n_b / (n_a + n_b)
    z, total = lead * lead * n_a * share_a / 2, 0.0
    for precision in PRECISIONS:
        w_a, w_b = precision / (n_a + precision), precision / (n_b + precision)
        y = z * (share_a * w_a + (1 - share_a) * w_b) / growth**2
        total += 4 * math.sqrt(w_a * w_b) * math.exp(-y)
    log_bound = z + np.log(total / len(PRECISIONS))
    return max(level, z + level - log_bound) if -math.inf < log_bound < level else level


# The scale-free mixture, for Gaussian rewards of unknown variance.
#
# The half-normal mixture, conditioned on all that does not depend on the unit of measurement, is a
# martingale that is free of σ. It is at least 2T(x) − T(0), where T is Lai's two-sided martingale
# and x ≥ 0 is the average less the mean bet against. A `variance` here divides by n.

_ROUNDING = 2.0**-52
_MAX_CELLS = 100_000
_COARSE = 0.25  # how close the lower bound is, when no level is in reach


def pair_level(log_odds: float) -> float:
    """The ℓ with ℓ − ln(1 + ℓ) = `log_odds`. Lambert's W would lose its digits near 0.

    Two independent Exp(1) variables exceed it in sum with chance exp(−log_odds).
    """
    return scipy.optimize.brentq(lambda u: u - math.log1p(u) - log_odds, 0, 2 * log_odds + 4)


@kernel
def sample_variance(n: float, mean: float, deviations: float) -> float:
    """The variance, or 0 if rounding in the sum of n equal rewards could account for it."""
    return deviations / n if deviations / n > (n * _ROUNDING * mean) ** 2 else 0.0


@kernel
def student_log_wealth(x: float, n: float, variance: float) -> float:
    """ln(2T(x) − T(0)), or 0 if that is more: the martingale started at 1."""
    q = 1 / (1 + variance / (x * x))
    # The first precision has the largest exponent, so no later term can overflow.
    largest, total, at_zero = -math.inf, 0.0, 0.0
    for precision in PRECISIONS:
        exponent = -n / 2 * math.log1p(-q * n / (n + precision))
        weight = math.sqrt(precision / (n + precision))
        largest = max(largest, exponent)
        total += weight * math.exp(exponent - largest)
        at_zero += weight
    average = (2 * total - at_zero * math.exp(-largest)) / len(PRECISIONS)
    return max(0.0, largest + math.log(average))


@kernel
def student_log_evidence(
    x: float, n_a: float, variance_a: float, n_b: float, variance_b: float, lead: float
) -> float:
    """The two arms' log wealths, if the leader's average is `x` too high: 0 ≤ x ≤ `lead`."""
    return student_log_wealth(x, n_a, variance_a) + student_log_wealth(lead - x, n_b, variance_b)


@kernel
def student_least_log_evidence(
    n_a: float, variance_a: float, n_b: float, variance_b: float, lead: float, level: float
) -> tuple[float, float, float]:
    """Lower and upper bounds on the infimum of `student_log_evidence`, and the x of the upper one.

    There may be several minima, but one term rises and the other falls. So [0, lead] is swept by
    cells, each bounded by its worst ends and halved until that bound reaches `level`, or nearly
    the least value seen.
    """
    best = lead / (1 + variance_b * n_a / (variance_a * n_b))  # the likeliest split of the lead
    lower, upper = math.inf, student_log_evidence(best, n_a, variance_a, n_b, variance_b, lead)
    left, width, at_left = 0.0, lead / 8, 0.0
    for _ in range(_MAX_CELLS):
        right = min(left + width, lead)
        rising = student_log_wealth(right, n_a, variance_a)
        falling = student_log_wealth(lead - right, n_b, variance_b)
        if rising + falling < upper:
            upper, best = rising + falling, right
        if at_left + falling < (level if upper >= level else upper - _COARSE):
            width /= 2
            continue
        lower = min(lower, at_left + falling)
        if right == lead:
            return lower, upper, best
        left, width, at_left = right, 1.5 * width, rising
    return -math.inf, upper, best


# The betting mixture, for rewards rescaled to [0, 1].
#
# A bet c > 0 that an arm's mean is above m multiplies the wealth by (1 + cX)/(1 + cm) at each pull.
# The numerators do not involve m, so an arm is summed up by its *gains*, Σ ln(1 + cX) for each c in
# `BETS`. A bet that the mean is low is the same bet on 1 − X.

Gains = tuple[Floats, float]  # with their number of pulls; a rival's are on 1 − X

N_BETS = 31
SCRATCH_ROWS = 4
LOG_ODDS = 2.0 ** (3 - np.arange(N_BETS) / 2)  # how far a bet shifts a coin's log odds
BETS = np.expm1(LOG_ODDS)

# The leader's bet i and the rival's bet j have a weight proportional to DECAY ** |i − j|.
DECAY = math.sqrt(0.5)
_TOTAL_WEIGHT = sum(DECAY ** abs(i - j) for i in range(N_BETS) for j in range(N_BETS))


def least_gains(n: float, mean: float, deviations: float) -> Floats:
    """A lower bound on the gains from the sum S and the sum of squares Q: (S²/Q) ln(1 + cQ/S).

    It is Jensen's inequality, and is exact for rewards that are all 0 or 1.
    """
    total = n * mean
    if total <= 0:
        return np.zeros(N_BETS)
    size = mean + deviations / total  # Q/S
    return total / size * np.log1p(BETS * size)


@kernel
def fill_wealth(wealth: Floats, gains: Floats, n: float, mean: float) -> float:
    """Write each bet's wealth against `mean`, over the largest. Return ln of the largest."""
    largest = -math.inf
    for i in range(N_BETS):
        wealth[i] = gains[i] - n * math.log1p(BETS[i] * mean)
        largest = max(largest, wealth[i])
    for i in range(N_BETS):
        wealth[i] = math.exp(wealth[i] - largest)
    return largest


@inner
def mix(p: Floats, q: Floats) -> float:
    """Σ w_ij p_i q_j, in one pass: the weights are geometric in |i − j|."""
    total, earlier_p, earlier_q = 0.0, 0.0, 0.0
    for i in range(N_BETS):
        total += p[i] * (q[i] + earlier_q) + q[i] * earlier_p
        earlier_p = DECAY * (earlier_p + p[i])
        earlier_q = DECAY * (earlier_q + q[i])
    return total / _TOTAL_WEIGHT


@inner
def bounded_log_evidence(
    m: float, leader: Gains, rival: Gains, epsilon: float, scratch: Floats
) -> tuple[float, float]:
    """ln E(m) and its derivative. `scratch` has `SCRATCH_ROWS` rows of `N_BETS` to work in."""
    (gains_a, n_a), (gains_b, n_b) = leader, rival
    p, q, dp, dq = scratch[0], scratch[1], scratch[2], scratch[3]
    mirrored = 1 - epsilon - m
    log_scale = fill_wealth(p, gains_a, n_a, m) + fill_wealth(q, gains_b, n_b, mirrored)
    for i in range(N_BETS):
        dp[i] = -p[i] * n_a * BETS[i] / (1 + BETS[i] * m)
        dq[i] = q[i] * n_b * BETS[i] / (1 + BETS[i] * mirrored)
    total = mix(p, q)
    return log_scale + math.log(total), (mix(dp, q) + mix(p, dq)) / total


@inner
def bounded_least_log_evidence(
    leader: Gains, rival: Gains, epsilon: float, level: float, scratch: Floats
) -> Search:
    """Bound the infimum of ln E over 0 ≤ m ≤ 1 − ε, closely enough to compare it with `level`.

    ε must be below 1.
    """
    (gains_a, n_a), (gains_b, n_b) = leader, rival
    # The smallest bet gains almost exactly c ΣX, which gives the pooled mean to start from.
    pooled = (n_b * (1 - epsilon) + (gains_a[-1] - gains_b[-1]) / BETS[-1]) / (n_a + n_b)
    guess = min(max(pooled, 0.0), 1 - epsilon)
    search = start_search(guess, 0.25 / math.sqrt(n_a + n_b), 0.0, 1 - epsilon)
    while not is_settled(search, level):
        value, slope = bounded_log_evidence(search.probe, leader, rival, epsilon, scratch)
        search = narrow(search, value, slope)
    return search


def mean_intervals(
    rewards: RewardModel, counts: ArrayLike, means: ArrayLike, deviations: ArrayLike, delta: float
) -> Floats:
    """A row (low, high) for each arm. With probability 1 − δ, all hold their means at all times.

    Each end is the mean against which the arm's one-sided mixture has won 2K/δ. The mixture
    stopping rule tests pairs of arms, so it can stop while these intervals still overlap.
    `deviations` are the sums of squared deviations from the averages.
    """
    counts = np.asarray(counts, float)
    # Rounding can put an average just outside the range, and a sum of squares just below 0.
    means = np.where(counts > 0, means, 0.0).clip(rewards.low, rewards.high)
    deviations = counts * means * (1 - means) if rewards.binary else np.maximum(deviations, 0)
    level = math.log(2 * len(counts)) - math.log(delta)

    @cache  # among thousands of arms, many have the same statistics
    def interval(n: float, mean: float, deviation: float) -> tuple[float, float]:
        if not rewards.bounded:
            radius = _radius(rewards.noise_bound, n, mean, deviation, level)
            return mean - radius, mean + radius
        low, high, unit = rewards.low, rewards.high, rewards.unit
        return (
            low + unit * _least_mean(n, (mean - low) / unit, deviation / unit**2, level),
            high - unit * _least_mean(n, (high - mean) / unit, deviation / unit**2, level),
        )

    return np.array([interval(*arm) for arm in zip(counts, means, deviations, strict=True)])


def _radius(sigma: float | None, n: float, mean: float, deviations: float, level: float) -> float:
    brentq = scipy.optimize.brentq
    if n == 0:
        return math.inf
    if sigma is not None:
        # At this excess, the mixture's term for η = 1 has reached the level by itself.
        most = math.sqrt((n + 1) * (2 * level + math.log((n + 1) * len(PRECISIONS) ** 2)))
        return sigma / n * brentq(lambda excess: gaussian_log_wealth(excess, n) - level, 0, most)
    variance = sample_variance(n, mean, deviations)
    # A few rewards can only win so much, however far off the mean is.
    if variance == 0 or student_log_wealth(math.inf, n, 1.0) <= level:
        return math.inf
    angle = brentq(lambda angle: student_log_wealth(np.tan(angle), n, 1.0) - level, 0, math.pi / 2)
    return math.sqrt(variance) * math.tan(angle)  # a tangent spares the search for a bracket


def _least_mean(n: float, mean: float, deviations: float, level: float) -> float:
    gains, wealth = least_gains(n, mean, deviations), np.empty(N_BETS)

    def excess(m: float) -> float:  # of ln of the wealth, averaged evenly over the bets
        return fill_wealth(wealth, gains, n, m) + math.log(wealth.sum() / N_BETS) - level

    return scipy.optimize.brentq(excess, 0.0, mean, xtol=1e-15) if excess(0.0) > 0 else 0.0
