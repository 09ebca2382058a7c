"""Top-two sampling: toss a coin between the leader and its most dangerous rival."""

import math

from bandits._checks import Floats
from bandits._jit import Cache, Constant, Stream, Struct, kernel
from bandits.algorithms.strategy import Sampling, Strategy
from bandits.core.protocol import NoMemory, Sampler, SamplingRule, StoppingRule
from bandits.core.state import Problem, State, random_argmax
from bandits.theory.divergence import bernoulli_pair


class TopTwo(Strategy):
    """Pull the empirical leader or its challenger, until a stopping rule certifies the leader.

    Against each rival b, a statistic Z_b measures the evidence that b is not better than the
    leader by ε. The challenger has the least Z_b + ln N_b, and the logarithm keeps an arm from
    being starved. A coin picks the leader with probability equal to its share of that evidence,
    so there is nothing to tune. Pending trials count as pulls, which spreads a batch over the
    arms. Ties are broken at random, and a pull costs O(K).

    With the default stopping rule, the error probability is proved to be at most δ for every reward
    model. The number of pulls is measured, not proved. The challenger is that of Jourdan et al.
    (2022), and the coin that of You et al. (2023).

    Parameters
    ----------
    delta : float
        The largest acceptable chance of error.
    epsilon : float
        An arm within this much of the best is a correct answer. At 0, tied best arms will usually
        keep it running for ever.
    stopping : str or stopping rule

    Examples
    --------
    >>> from bandits import BernoulliBandit, TopTwo, simulate
    >>> runs = simulate(TopTwo(delta=0.01), BernoulliBandit([0.2, 0.7, 0.4]), runs=3, rng=0)
    >>> runs.recommendation.tolist()
    [1, 1, 1]
    """

    label = "Top-two"

    def __init__(
        self, *, delta: float, epsilon: float = 0, stopping: str | StoppingRule = "mixture"
    ) -> None:
        super().__init__(Sampling(self._sampler), stopping, delta=delta, epsilon=epsilon)

    def _sampler(self, problem: Problem) -> Sampler:
        rewards, n_arms, epsilon = problem.rewards, problem.n_arms, self.epsilon
        if rewards.binary:
            return Sampler(_choose, _Binary(n_arms, epsilon=epsilon))
        if rewards.bounded:
            low, high = rewards.low, rewards.high
            return Sampler(_choose, _InRange(n_arms, epsilon=epsilon, low=low, high=high))
        if (sigma := rewards.noise_bound) is None:
            return Sampler(_choose, _Rivals(n_arms, epsilon=epsilon))
        return Sampler(_choose, _KnownSigma(n_arms, epsilon=epsilon, variance=sigma**2))


class _Rivals(Struct):
    """For Gaussian rewards of unknown σ. A model that says more has a subclass that uses it."""

    epsilon: Constant[float]
    danger: Cache[Floats]
    shares: Cache[Floats]
    sizes: Cache[Floats]  # at which `log_sizes` were worked out
    log_sizes: Cache[Floats]

    def duel(self, state: State, a: int, n_a: float, b: int, n_b: float) -> tuple[float, float]:
        """Z_b, and the leader's share of it."""
        lead = state.means[a] - state.means[b] + self.epsilon
        variance_a, variance_b = self.variances(state, a, b, lead)
        spread = variance_a * n_b + variance_b * n_a
        if spread <= 0:
            return 0.0, n_b / (n_a + n_b)
        inverse = 1 / spread
        return lead * lead * n_a * n_b * inverse / 2, variance_a * n_b * inverse

    def variances(self, state: State, a: int, b: int, lead: float) -> tuple[float, float]:
        """Spread about the rival hypothesis: a variance low by luck must not end the matter."""
        variance_a = state.deviations[a] / state.counts[a] + lead * lead / 2
        variance_b = state.deviations[b] / state.counts[b] + lead * lead / 2
        return variance_a, variance_b

    def log_size(self, b: int, n_b: float) -> float:
        if self.sizes[b] != n_b:
            self.sizes[b], self.log_sizes[b] = n_b, math.log(n_b)
        return self.log_sizes[b]


@kernel
def _choose(state: State, rivals: _Rivals, rng: Stream) -> int:
    a = random_argmax(state.means, rng)
    n_a = float(state.counts[a] + state.pending[a])
    for b in range(state.counts.size):
        if b != a:
            n_b = float(state.counts[b] + state.pending[b])
            z, rivals.shares[b] = rivals.duel(state, a, n_a, b, n_b)
            rivals.danger[b] = -(z + rivals.log_size(b, n_b))
    rivals.danger[a] = -math.inf
    challenger = random_argmax(rivals.danger, rng)
    return a if rng.random() < rivals.shares[challenger] else challenger


class _KnownSigma(_Rivals):
    variance: Constant[float]

    def variances(self, state: State, a: int, b: int, lead: float) -> tuple[float, float]:
        return self.variance, self.variance


class _Binary(_Rivals):
    def duel(self, state: State, a: int, n_a: float, b: int, n_b: float) -> tuple[float, float]:
        term_a, term_b = bernoulli_pair(n_a, state.means[a], n_b, state.means[b], self.epsilon)
        if 0 < term_a + term_b < math.inf:
            return term_a + term_b, term_a / (term_a + term_b)
        return 0.0, n_b / (n_a + n_b)


class _InRange(_Rivals):
    low: Constant[float]
    high: Constant[float]

    def variances(self, state: State, a: int, b: int, lead: float) -> tuple[float, float]:
        variance_a = self.with_unseen(state, a, state.means[a] - self.low, lead)
        variance_b = self.with_unseen(state, b, self.high - state.means[b], lead)
        return variance_a, variance_b

    def with_unseen(self, state: State, k: int, room: float, lead: float) -> float:
        """Arm k's variance, with what rare rewards at the adverse end, `room` away, would add.

        They might be one in N_k, or common enough to undo half of the lead.
        """
        return state.deviations[k] / state.counts[k] + room * max(room / state.counts[k], lead / 2)


class EvenSplit(SamplingRule):
    """Pull the arms in turn: the baseline against which adaptive sampling is measured."""

    def prepare(self, problem: Problem) -> Sampler:
        return Sampler(_in_turn, NoMemory())


@kernel
def _in_turn(state: State, memory: NoMemory, rng: Stream) -> int:
    return state.t % len(state.counts)
