"""LUCB: pull the leader and the most optimistic rival until their confidence bounds part."""

import math

from bandits._checks import Floats, Integers
from bandits._jit import Cache, Constant, RunState, Stream, Struct, kernel
from bandits.algorithms.strategy import Sampling, Strategy
from bandits.core.protocol import CONTINUE, Sampler, Stopper, StoppingRule, SubGaussian, Verdict
from bandits.core.state import NO_ARM, Problem, State, any_equal, leader, random_argmax


class LUCB(Strategy):
    """The algorithm of Kalyanakrishnan, Tewari, Auer and Stone (2012), with a simpler radius.

    An arm with N results has the radius σ √(2 ln(2K N(N+1)/δ)/N). Each round pulls the empirical
    leader, then the rival with the highest upper bound; ties are broken at random. It stops once
    the leader's lower bound, plus ε, is above every other upper bound. It is proved for
    sub-Gaussian rewards with a known σ, which is half the range if they are bounded.

    Parameters
    ----------
    delta : float
        The largest acceptable chance of error.
    epsilon : float
        An arm within this much of the best is a correct answer.

    Examples
    --------
    >>> from bandits import LUCB, GaussianBandit, simulate
    >>> simulate(LUCB(delta=0.01), GaussianBandit([0, 1, 0]), rng=0).recommendation.tolist()
    [1]
    """

    label = "LUCB"

    def __init__(self, *, delta: float, epsilon: float = 0) -> None:
        super().__init__(Sampling(self._sampler), LUCBStopping(delta=delta, epsilon=epsilon))

    def _sampler(self, problem: Problem) -> Sampler:
        """It can leave a poor arm alone for ever, so another stopping rule may never stop."""
        return Sampler(_choose, _bounds(problem, self.delta))


class LUCBStopping(SubGaussian, StoppingRule):
    """Stop when the leader's lower bound, plus ε, is above every other arm's upper bound."""

    name = "lucb"

    def prepare(self, problem: Problem) -> Stopper:
        return Stopper(_check, _bounds(problem, self.delta, self.epsilon))


class _Bounds(Struct):
    sigma: Constant[float]
    log_odds: Constant[float]  # ln(2K/δ)
    epsilon: Constant[float]
    radii: Cache[Floats]
    counts: Cache[Integers]  # at which `radii` were worked out
    upper: Cache[Floats]
    queued_rival: RunState[int] = NO_ARM

    def radius(self, state: State, k: int) -> float:
        if self.counts[k] != state.counts[k]:
            self.counts[k], n = state.counts[k], float(state.counts[k])
            self.radii[k] = self.sigma * math.sqrt(2 * (self.log_odds + math.log(n * (n + 1))) / n)
        return self.radii[k]


def _bounds(problem: Problem, delta: float, epsilon: float = 0) -> _Bounds:
    log_odds = math.log(2 * problem.n_arms) - math.log(delta)
    sigma = problem.sigma_for("LUCB")
    return _Bounds(problem.n_arms, sigma=sigma, log_odds=log_odds, epsilon=epsilon)


@kernel
def _choose(state: State, rule: _Bounds, rng: Stream) -> int:
    if rule.queued_rival != NO_ARM:
        rival, rule.queued_rival = rule.queued_rival, NO_ARM
        return rival
    a = random_argmax(state.means, rng)
    for k in range(state.means.size):
        rule.upper[k] = -math.inf if k == a else state.means[k] + rule.radius(state, k)
    rule.queued_rival = random_argmax(rule.upper, rng)
    return a


@kernel
def _check(state: State, rule: _Bounds, rng: Stream, exact: bool) -> Verdict:
    if state.unpulled > 0:
        return CONTINUE, -math.inf, 0.0
    a, highest = leader(state), -math.inf
    for k in range(state.means.size):
        if k != a:
            highest = max(highest, state.means[k] + rule.radius(state, k))
    margin = state.means[a] - rule.radius(state, a) + rule.epsilon - highest
    return (any_equal(state, a, rng) if margin > 0 else CONTINUE), margin, 0.0
