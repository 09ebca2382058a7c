"""Track-and-Stop (Garivier and Kaufmann, 2016)."""

import math

import numpy as np

from bandits._checks import Floats, Matrix, one_of
from bandits._jit import Cache, Constant, Stream, Struct, inner, kernel
from bandits.algorithms.strategy import Sampling, Strategy, stopping_rule
from bandits.core.protocol import Sampler, Stopper, StoppingRule
from bandits.core.state import NO_ARM, Problem, State
from bandits.rewards import RewardModel
from bandits.theory import characteristic_time as optimum

_DEFAULTS = "union", "garivier-kaufmann", "mixture"  # the first that is proved is taken


class TrackAndStop(Strategy):
    """Pull so that the counts follow α* of the estimated means, and stop on enough evidence.

    An arm with too few pulls is pulled first. Otherwise the pull goes to the arm that maximises
    t α*_k − N_k, with a uniform α* while the lead is shared. Ties go to the lowest index.
    It is due to Garivier and Kaufmann (2016).

    Parameters
    ----------
    delta : float
        The probability of error that is allowed.
    stopping : stopping rule or str, optional
        By default ``"union"`` for Gaussian rewards of known σ, ``"garivier-kaufmann"`` for
        Bernoulli rewards, and ``"mixture"`` for the rest. Each is proved there.
    forced_exploration : {"sqrt", "garivier-kaufmann"}
        An arm has too few pulls when N ≤ √t, or when N < √t − K/2.

    Examples
    --------
    >>> from bandits import GaussianBandit, TrackAndStop, simulate
    >>> runs = simulate(TrackAndStop(delta=0.01), GaussianBandit([0.5, 1, 0]), runs=3, rng=0)
    >>> runs.recommendation
    array([1, 1, 1])
    """

    label = "Track-and-Stop"

    def __init__(
        self,
        *,
        delta: float,
        stopping: StoppingRule | str | None = None,
        forced_exploration: str = "sqrt",
    ) -> None:
        rule = _DefaultStopping(delta=delta) if stopping is None else stopping
        super().__init__(Sampling(self._sampler), rule, delta=delta)
        allowed = ("sqrt", "garivier-kaufmann")
        self.forced_exploration = one_of("forced_exploration", forced_exploration, allowed)

    def _sampler(self, problem: Problem) -> Sampler:
        """Bounded rewards are tracked as Bernoulli ones, and unknown variances as equal ones."""
        n_arms, rewards = problem.n_arms, problem.rewards
        offset = n_arms / 2 if self.forced_exploration == "garivier-kaufmann" else 0
        if not rewards.bounded:
            return Sampler(_track_gaussian, _Tracker(n_arms, offset=offset))
        scale = {"origin": rewards.origin, "unit": rewards.unit}
        tracker = _BernoulliTracker(n_arms, offset=offset, scratch=np.zeros((2, n_arms)), **scale)
        return Sampler(_track_bernoulli, tracker)


class _DefaultStopping(StoppingRule):
    name = "default"

    def proved(self, rewards: RewardModel) -> bool:
        return True

    def prepare(self, problem: Problem) -> Stopper:
        rules = (stopping_rule(name, self.delta) for name in _DEFAULTS)
        return next(rule for rule in rules if rule.proved(problem.rewards)).prepare(problem)


class _Tracker(Struct):
    offset: Constant[float]  # 0, or K/2
    least_count: Cache[int] = 0
    ratios: Cache[Floats]  # x_k = α*_k / α*_a, for the leader a
    root: Cache[float] = 2.0  # the v of `gaussian_moments`, in the last round

    def too_few(self, count: int, t: int) -> bool:
        """N ≤ √t, or N + K/2 < √t, in squares, which are exact."""
        square = (count + self.offset) ** 2
        return square < t if self.offset > 0 else square <= t

    def forced(self, state: State) -> bool:
        """Whether some arm has too few pulls. Counts only grow, so an old minimum often says no."""
        if self.too_few(self.least_count, state.t):
            self.least_count = state.counts.min()
        return self.too_few(self.least_count, state.t)

    def settled_early(self, state: State, a: int, gap: float) -> int:
        """A shortcut: Newton's steps from the last root, until more could not change the arm.

        The ratios are moved to the root to first order. What remains, in a difference of two
        weights, is below error². It gives `NO_ARM` if two arms are too nearly tied for that.
        """
        x, error = self.ratios, math.inf
        while error > 1e-8:
            total, squares, cubes = optimum.gaussian_moments(state.means, a, gap, self.root, x)
            self.root = optimum.newton_step(self.root, squares, cubes)
            error, step = abs(squares - 1), (squares - 1) / (2 * (squares + cubes))
            total = 1 + total - step * (total + squares)
            arm, margin = _most_behind(state, x, total, step)
            if error < 0.1 and error**2 * state.t * total <= margin:
                return arm
        return NO_ARM


@kernel
def _track_gaussian(state: State, tracker: _Tracker, rng: Stream) -> int:
    a, gap = _lead(state.means)
    if tracker.forced(state) or gap**2 == 0:
        return int(state.counts.argmin())
    arm = tracker.settled_early(state, a, gap)
    if arm != NO_ARM:
        return arm
    optimum.gaussian_ratios(state.means, a, gap, tracker.ratios)
    return _most_behind(state, tracker.ratios, tracker.ratios.sum())[0]


class _BernoulliTracker(_Tracker):
    origin: Constant[float]
    unit: Constant[float]
    means: Cache[Floats]  # rescaled to [0, 1]
    solved_for: Cache[int] = NO_ARM  # the leader of `ratios`, which start the next solve
    scratch: Cache[Matrix]


@kernel
def _track_bernoulli(state: State, tracker: _BernoulliTracker, rng: Stream) -> int:
    means, x = tracker.means, tracker.ratios
    for k in range(means.size):
        means[k] = min(max((state.means[k] - tracker.origin) / tracker.unit, 0.0), 1.0)
    a, gap = _lead(means)
    if tracker.forced(state) or gap == 0:
        return int(state.counts.argmin())
    if tracker.solved_for != a:
        optimum.gaussian_ratios(means, a, gap, x)
    solved = optimum.bernoulli_ratios(means, a, x, tracker.scratch)
    tracker.solved_for = a if solved else NO_ARM
    # It fails only when rounding hides the lead, which then counts as shared.
    return _most_behind(state, x, x.sum())[0] if solved else int(state.counts.argmin())


@inner
def _lead(means: Floats) -> tuple[int, float]:
    """The leader, and how far it is ahead of the runner-up."""
    a, first, second = 0, means[0], -math.inf
    for k in range(1, means.size):
        second = max(second, min(first, means[k]))
        if means[k] > first:
            a, first = k, means[k]
    return a, first - second


@inner
def _most_behind(state: State, x: Floats, total: float, step: float = 0.0) -> tuple[int, float]:
    """The arm that maximises t α_k − N_k, and `total` times its margin over the next.

    Here α_k = x_k / total, once a `step` towards the root has been taken.
    """
    arm, first, second = 0, -math.inf, -math.inf
    for k in range(x.size):
        behind = state.t * abs(x[k] * (1 - step * (1 + x[k]))) - total * state.counts[k]
        second = max(second, min(first, behind))
        if behind > first:
            arm, first = k, behind
    return arm, first - second
