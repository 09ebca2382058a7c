"""Stop when the bets that the leader beats each rival have won enough."""

import math
from functools import partial
from typing import cast

import numpy as np

from bandits._checks import Floats, Matrix
from bandits._jit import Cache, Constant, RunState, Stream, Struct, inner, kernel
from bandits.core.protocol import CONTINUE, Stopper, StoppingRule, Verdict
from bandits.core.state import NO_ARM, Problem, State, any_equal, leader
from bandits.rewards import RewardModel
from bandits.stopping import bets
from bandits.stopping.bets import BETS, LOG_ODDS, N_BETS

_GROWTH = 1.02  # of the counts, before a cheap bound must be worked out again

Infimum = tuple[float, float, float]  # a lower and an upper bound on inf ln E; the upper's point


class _GaussianBets(Struct):
    level: Constant[float]
    scale: Constant[float] = 1.0  # σ, the unit of ε and of leads
    epsilon: Constant[float]
    refuser: Cache[int] = 0  # the rival that refused last, and so is likely to refuse again
    minimiser: Cache[float] = 0.0  # where its evidence was least

    def note(self, state: State) -> None:
        """The state holds all that these bets need."""

    def pair(self, state: State, a: int, b: int, epsilon: float) -> tuple[float, float, float]:
        """The two counts, and the lead with ε added."""
        lead = (state.means[a] - state.means[b]) / self.scale + epsilon
        return float(state.counts[a]), float(state.counts[b]), lead

    def remember_refusal(self, state: State, a: int, b: int, minimiser: float) -> None:
        self.refuser, self.minimiser = b, minimiser

    def refuse_at_a_glance(self, state: State, a: int) -> bool:
        """A shortcut: whether a cheap upper bound on some rival's evidence is short."""
        b, n_arms = self.refuser, state.counts.size
        for _ in range(n_arms):
            if b != a and self.falls_short(state, a, b):
                self.refuser = b
                return True
            b = b + 1 if b + 1 < n_arms else 0
        # Any point gives an upper bound, and the last refuser's minimiser moves slowly.
        return b != a and self.evidence_at(self.minimiser, state, a, b) < self.level

    def falls_short(self, state: State, a: int, b: int) -> bool:
        raise NotImplementedError

    def evidence_at(self, x: float, state: State, a: int, b: int) -> float:
        raise NotImplementedError


class KnownSigmaBets(_GaussianBets):
    # The last `short_below`, and the counts from which it holds.
    short_below: Cache[float] = 0.0
    n_a: Cache[float] = 0.0
    n_b: Cache[float] = 0.0

    def evidence(self, state: State, a: int, b: int, epsilon: float, level: float) -> Infimum:
        n_a, n_b, lead = self.pair(state, a, b, epsilon)
        search = bets.gaussian_least_log_evidence(n_a, n_b, lead, level)
        return search.lower, search.upper, search.best

    def falls_short(self, state: State, a: int, b: int) -> bool:
        n_a, n_b, lead = self.pair(state, a, b, self.epsilon)
        z = lead * lead * n_a * n_b / (2 * (n_a + n_b))
        holds = self.n_a <= n_a <= self.n_a * _GROWTH and self.n_b <= n_b <= self.n_b * _GROWTH
        if z < self.level or (holds and z < self.short_below):
            return True
        self.n_a, self.n_b = n_a, n_b
        self.short_below = bets.short_below(n_a, n_b, lead, self.level, _GROWTH)
        return z < self.short_below

    def evidence_at(self, x: float, state: State, a: int, b: int) -> float:
        n_a, n_b, lead = self.pair(state, a, b, self.epsilon)
        return bets.gaussian_log_evidence(x, n_a, n_b, lead)[0]


class UnknownSigmaBets(_GaussianBets):
    def evidence(self, state: State, a: int, b: int, epsilon: float, level: float) -> Infimum:
        n_a, n_b, lead = self.pair(state, a, b, epsilon)
        variance_a = bets.sample_variance(n_a, state.means[a], state.deviations[a])
        variance_b = bets.sample_variance(n_b, state.means[b], state.deviations[b])
        if not (variance_a > 0 and variance_b > 0 and lead > 0):
            return 0.0, 0.0, 0.0
        return bets.student_least_log_evidence(n_a, variance_a, n_b, variance_b, lead, level)

    def falls_short(self, state: State, a: int, b: int) -> bool:
        """By the bound ln T(x) ≤ n x²/(2 variance)."""
        n_a, n_b, lead = self.pair(state, a, b, self.epsilon)
        spread = state.deviations[a] / n_a**2 + state.deviations[b] / n_b**2
        return lead * lead / (2 * spread) + math.log(4) < self.level

    def evidence_at(self, x: float, state: State, a: int, b: int) -> float:
        n_a, n_b, lead = self.pair(state, a, b, self.epsilon)
        variance_a, variance_b = state.deviations[a] / n_a, state.deviations[b] / n_b
        return bets.student_log_evidence(min(x, lead), n_a, variance_a, n_b, variance_b, lead)


# The mixture rule's evidence for bounded rewards, kept with no logarithm on most pulls.
#
# The evidence needs each arm's gains Σ ln(1 + cX), on X and on 1 − X. For binary rewards they are
# ln(1 + c) ΣX, which for other rewards in [0, 1] is a lower bound.
#
# The shortcut is a *witness*: a leader, a rival and a mean m at which the evidence was last found
# short. Its wealths are kept up to date by multiplication, and for as long as they stay short no
# search for the infimum could certify.

_SETTLE_EVERY = 64  # the product cannot overflow in this many pulls
_FLOOR = 1e-100  # a wealth that underflowed could never recover; one held up only errs upwards


class OneSidedBets(Struct):
    """The bets that means are high, which are bets on X; or that they are low, on 1 − X."""

    origin: Constant[float]  # the reward that counts as 0
    unit: Constant[float]  # negative for 1 − X
    binary: Constant[bool]
    settled: RunState[Matrix]  # for each arm and bet, the gains up to some pull
    recent: RunState[Matrix]  # Π(1 + cX) − 1 over the rewards since
    looked_up: Cache[Floats]
    witness: Cache[int] = NO_ARM
    witness_mean: Cache[float] = 0.0
    witness_wealth: Cache[Floats]

    def note(self, state: State) -> None:
        arm, x = state.last_arm, (state.last_reward - self.origin) / self.unit
        if not self.binary:
            self.multiply_gains(arm, state.counts[arm], x)
        if arm == self.witness:
            self.multiply_witness(x)

    def multiply_gains(self, arm: int, count: int, x: float) -> None:
        settled, recent = self.settled, self.recent
        for i in range(N_BETS):
            recent[arm, i] += (1 + recent[arm, i]) * BETS[i] * x
        if count % _SETTLE_EVERY == 0:
            for i in range(N_BETS):
                settled[arm, i] += math.log1p(recent[arm, i])
                recent[arm, i] = 0.0

    def gains(self, state: State, arm: int) -> bets.Gains:
        """The arm's gains, which the next look-up overwrites."""
        wins = (state.sums[arm] - self.origin * state.counts[arm]) / self.unit
        for i in range(N_BETS):
            if self.binary:
                self.looked_up[i] = wins * LOG_ODDS[i]
            else:
                self.looked_up[i] = self.settled[arm, i] + math.log1p(self.recent[arm, i])
        return self.looked_up, float(state.counts[arm])

    def appoint_witness(self, state: State, arm: int, mean: float) -> float:
        """Follow the wealths against `mean`, over their largest. Return ln of the largest."""
        self.witness, self.witness_mean, wealth = arm, mean, self.witness_wealth
        gains, n = self.gains(state, arm)
        largest = bets.fill_wealth(wealth, gains, n, mean)
        for i in range(N_BETS):
            wealth[i] = max(wealth[i], _FLOOR)
        return largest

    def multiply_witness(self, x: float) -> None:
        wealth, mean = self.witness_wealth, self.witness_mean
        for i in range(N_BETS):
            wealth[i] = max(wealth[i] * (1 + BETS[i] * x) / (1 + BETS[i] * mean), _FLOOR)


class BoundedBets(Struct):
    level: Constant[float]
    scale: Constant[float]  # the length of the range, the unit of ε
    epsilon: Constant[float]
    high: RunState[OneSidedBets]
    low: RunState[OneSidedBets]
    refuser: Cache[int] = 0  # the rival that refused last, and so is likely to refuse again
    witness_level: Cache[float] = 0.0  # exp(level), in the unit of the witness's wealths
    scratch: Cache[Matrix]

    def note(self, state: State) -> None:
        self.high.note(state)
        self.low.note(state)

    def evidence(self, state: State, a: int, b: int, epsilon: float, level: float) -> Infimum:
        if epsilon >= 1:  # no arm can be that far behind
            return math.inf, math.inf, math.nan
        of_a, of_b = self.high.gains(state, a), self.low.gains(state, b)
        search = bets.bounded_least_log_evidence(of_a, of_b, epsilon, level, self.scratch)
        return search.lower, search.upper, search.best

    def remember_refusal(self, state: State, a: int, b: int, m: float) -> None:
        of_leader = self.high.appoint_witness(state, a, m)
        of_rival = self.low.appoint_witness(state, b, 1 - self.epsilon - m)
        self.refuser, self.witness_level = b, np.exp(self.level - of_leader - of_rival)

    def refuse_at_a_glance(self, state: State, a: int) -> bool:
        """The shortcut: whether the witness shows that `a` cannot be certified yet."""
        p, q = self.high.witness_wealth, self.low.witness_wealth
        return a == self.high.witness and bets.mix(p, q) < self.witness_level


def bounded_bets(rewards: RewardModel, n_arms: int, level: float, epsilon: float) -> BoundedBets:
    binary, scale = rewards.binary, rewards.unit
    gains = np.zeros((0 if binary else n_arms, N_BETS))
    side = partial(OneSidedBets, N_BETS, binary=binary, settled=gains, recent=gains)
    high, low = side(origin=rewards.low, unit=scale), side(origin=rewards.high, unit=-scale)
    shared = {"level": level, "scale": scale, "epsilon": epsilon / scale}
    return BoundedBets(high=high, low=low, scratch=np.zeros((bets.SCRATCH_ROWS, N_BETS)), **shared)


_AnyBets = KnownSigmaBets | UnknownSigmaBets | BoundedBets

_MARGIN = 1e-6  # to certify, the lower bound must clear the level by more than rounding could
_HOPELESS = 1e10  # standard errors; if σ is unknown, a few rewards can only win so much


class MixtureStopping(StoppingRule):
    """Certify the empirical leader once a mixture martingale has ruled out every rival.

    For each rival, the evidence E(m) multiplies a bet that the leader's mean is above m by a bet
    that the rival's is below m + ε, averaged over the sizes of the bets. The rule stops when
    inf E(m) ≥ (K − 1)/δ for every rival. Whatever the sampling rule, the chance that it ever
    recommends an arm more than ε below the best is at most δ. This is proved for:

    - ``Gaussian(sigma)``, and any other σ-sub-Gaussian noise;
    - ``Bernoulli()`` and ``Bounded(low, high)``, where it profits from low rates and low variance;
    - ``Gaussian("unknown")``, at a higher level. The rewards must then be exactly Gaussian, and it
      does not stop while some arm's rewards are all equal.

    The bets are sized for gaps down to about a thousandth of σ, or of the range. For smaller gaps
    the rule is as sound, but slower than it could be. The method of mixtures is Robbins's (1970).

    Parameters
    ----------
    delta : float
        The largest acceptable chance of error.
    epsilon : float
        An arm within this much of the best is a correct answer.

    Examples
    --------
    >>> from bandits import GaussianBandit, MixtureStopping, TrackAndStop, simulate
    >>> algorithm = TrackAndStop(delta=0.01, stopping=MixtureStopping(delta=0.01))
    >>> simulate(algorithm, GaussianBandit([0, 1, 0]), rng=0).recommendation.tolist()
    [1]
    """

    name = "mixture"

    def proved(self, rewards: RewardModel) -> bool:
        return True

    def prepare(self, problem: Problem) -> Stopper:
        rewards, level = problem.rewards, math.log(problem.n_arms - 1) - math.log(self.delta)
        if rewards.bounded:
            return Stopper(_check, bounded_bets(rewards, problem.n_arms, level, self.epsilon))
        if (sigma := rewards.noise_bound) is None:
            level = bets.pair_level(level)
            return Stopper(_check, UnknownSigmaBets(level=level, epsilon=self.epsilon))
        gambler = KnownSigmaBets(level=level, epsilon=self.epsilon / sigma, scale=sigma)
        return Stopper(_check, gambler)


@kernel
def _check(state: State, gambler: _AnyBets, rng: Stream, exact: bool) -> Verdict:
    gambler.note(state)
    if state.unpulled > 0:
        return CONTINUE, -math.inf, gambler.level
    a = leader(state)
    statistic = _least_evidence(state, gambler, a) if exact else math.inf
    if gambler.refuse_at_a_glance(state, a) or not _certified(state, gambler, a):
        return CONTINUE, statistic, gambler.level
    # An arm with the same count and mean may have another spread, so it needs its own check.
    twin = any_equal(state, a, rng)
    return (twin if twin == a or _certified(state, gambler, twin) else a), statistic, gambler.level


@inner
def _certified(state: State, gambler: _AnyBets, a: int) -> bool:
    """The rule itself: whether `a` has beaten every rival. The last to refuse is asked first."""
    n_arms, level = state.counts.size, gambler.level + _MARGIN
    for i in range(gambler.refuser, gambler.refuser + n_arms):
        b = i % n_arms
        if b != a:
            lower, _, minimiser = _evidence(state, gambler, a, b, gambler.epsilon, level)
            if not lower >= level:
                gambler.remember_refusal(state, a, b, minimiser)
                return False
    return True


@inner
def _least_evidence(state: State, gambler: _AnyBets, a: int) -> float:
    least = math.inf
    for b in range(state.counts.size):
        if b != a:
            least = min(least, _evidence(state, gambler, a, b, gambler.epsilon, bets.NO_LEVEL)[1])
    return least


@partial(kernel, inline=False)
def _evidence(
    state: State, gambler: _AnyBets, a: int, b: int, epsilon: float, level: float
) -> Infimum:
    return gambler.evidence(state, a, b, epsilon, level)


def certifiable_epsilon(state: State, problem: Problem, stopper: Stopper) -> float:
    """The least ε at which the mixture rule would certify the leader now; infinite if none.

    With probability 1 − δ the leader is within this much of the best, at all times at once. The
    `stopper` must have seen every result.
    """
    if state.unpulled > 0:
        return math.inf
    gambler = cast(_AnyBets, stopper.memory)
    a, level = leader(state), gambler.level + _MARGIN
    spread = problem.rewards.noise_bound or np.sqrt(abs(state.deviations) / state.counts)
    errors = spread / np.sqrt(state.counts)
    if not errors.all():
        return math.inf

    def beats(b: int, epsilon: float) -> bool:
        return _evidence(state, gambler, a, b, epsilon / gambler.scale, level)[0] >= level

    def least_above(short: float, b: int) -> float:
        """To four digits: nearer the boundary, a certificate gets very dear."""
        error = errors[a] + errors[b]
        return -error * bets.largest_margin(
            lambda z: -error * z > short and beats(b, -error * z), 0.5, most=_HOPELESS, rtol=1e-4
        )

    # The evidence grows with ε, so only a rival that is unbeaten so far needs a search.
    epsilon = 0.0
    for b in np.argsort(-state.means - 4 * errors).tolist():
        if b != a and epsilon < math.inf and not beats(b, epsilon):
            epsilon = least_above(epsilon, b)
    return float(min(epsilon, problem.rewards.high - problem.rewards.low))
