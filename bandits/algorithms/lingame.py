"""LinGame (Degenne, Ménard, Shang and Valko, 2020): learn the oracle's design by playing a game."""

import math

import numpy as np

from bandits._checks import Floats, Integers, Matrix, positive
from bandits._jit import Cache, Constant, RunState, Stream, Struct, kernel
from bandits._span import COPY_DISTANCE, span_coordinates
from bandits.algorithms.strategy import Sampling, Strategy
from bandits.algorithms.tracking import track
from bandits.core.protocol import Sampler, StoppingRule
from bandits.core.state import NO_ARM, Problem, State, first_argmax
from bandits.stopping.linear import ridge_threshold, whiten
from bandits.theory.least_squares import combine, forms, gram, invert, products

_FIRST_GAP = 0.01  # AdaHedge's, so that its first rate is finite
_DESIGN_RIDGE = 1e-9  # a learner's design may be singular, to the precision of a float
_MOST_GAINS = 2**20


class LinGame(Strategy):
    """Find the best arm of a linear bandit without ever solving for a design.

    Each round an online learner, AdaHedge, proposes a design. Nature answers with the parameter
    that is hardest to tell from the estimate, under that design, and has another best arm. Each arm
    is credited, optimistically, with what it would reveal of the difference, and the arm that lags
    most behind the sum of the designs is pulled. Every leader has its own learner.

    Soundness is the stopping rule's. The defaults are those of the experiments of Degenne, Ménard,
    Shang and Valko (2020), on whitened features: a ridge of 1, and ln t both for the optimism and
    as the cap on a gain.

    Parameters
    ----------
    delta : float
        The allowed probability of a wrong answer.
    epsilon : float, default 0
        An answer within `epsilon` of the best mean is right.
    stopping : str or stopping rule, default "linear-mixture"
        The authors' experiments use ``"linear-heuristic"``, and their theorem `RidgeStopping`.
    norm_bound : float, optional
        M, a bound on ‖θ‖. If it is given, the ridge, the optimism and the cap are those of the
        authors' theorem of asymptotic optimality. Nature is still not confined to that ball.

    Notes
    -----
    A pull costs O(K d² + d³), where d is the rank of the features. Ties go to the lowest index.
    Beyond 1,024 arms, leaders share 2²⁰/K learners, and one that changes hands starts afresh.

    Examples
    --------
    >>> from bandits import LinearBandit, LinGame, simulate
    >>> bandit = LinearBandit([[1, 0], [0, 1], [0.95, 0.3]], [2, 0])
    >>> simulate(LinGame(delta=0.01), bandit, runs=3, rng=0).recommendation
    array([0, 0, 0])
    """

    label = "LinGame"

    def __init__(
        self,
        *,
        delta: float,
        epsilon: float = 0,
        stopping: str | StoppingRule = "linear-mixture",
        norm_bound: float | None = None,
    ) -> None:
        self._bound = None if norm_bound is None else positive("norm_bound", norm_bound)
        sampling = Sampling(self._sampler, linear=True)
        super().__init__(sampling, stopping, delta=delta, epsilon=epsilon)

    def _sampler(self, problem: Problem) -> Sampler:
        features, sigma = problem.features_for("LinGame"), problem.sigma_for("LinGame")
        arms, settings = whiten(features), {"ridge": 1.0}
        if self._bound is not None:
            longest, bound = np.linalg.norm(features, axis=1).max(), self._bound / sigma
            ridge = 2 * (1 + math.log(len(arms))) * len(arms) * longest**2 + bound**2
            arms, bias = span_coordinates(features) / longest, bound * math.sqrt(ridge / 2)
            cap = 2 * (longest * bound) ** 2
            settings = {"ridge": ridge / longest**2, "bias": bias, "cap": cap}
        n_arms, rank = arms.shape
        rows = min(n_arms, _MOST_GAINS // n_arms)
        learners = _Learners(rows, leaders=np.full(rows, NO_ARM), gains=np.zeros((rows, n_arms)))
        game = _Game(
            n_arms,
            arms=arms.T,
            sigma=sigma,
            epsilon=self.epsilon / sigma,
            learners=learners,
            rivals=arms.T,
            **settings,
            **dict.fromkeys(["design", "inverse", "planned"], np.zeros((rank, rank))),
            **dict.fromkeys(["theta", "direction"], np.zeros(rank)),
        )
        return Sampler(_choose, game)


class _Learners(Struct):
    """AdaHedge, with a row for each leader."""

    leaders: RunState[Integers]
    gains: RunState[Matrix]  # Γ, each arm's total
    gaps: RunState[Floats]  # D, the total by which the mixed gain has exceeded the average

    def row(self, leader: int) -> int:
        row = leader % self.leaders.size
        if self.leaders[row] != leader:
            self.leaders[row], self.gaps[row] = leader, _FIRST_GAP
            self.gains[row] = 0.0
        return row


@kernel
def _soft_maximum(gains: Floats, rate: float, weights: Floats) -> float:
    """(1/r) ln Σ exp(r Γ_k). The terms, scaled to sum to 1, go into `weights`."""
    largest, total = gains[first_argmax(gains)], 0.0
    for k in range(gains.size):
        weights[k] = math.exp(max(rate * (gains[k] - largest), -100.0))
        total += weights[k]
    for k in range(gains.size):
        weights[k] /= total
    return largest + math.log(total) / rate


class _Game(Struct):
    """Rewards are in units of the noise, and the arms, which are columns, at most 1 long."""

    arms: Constant[Matrix]
    sigma: Constant[float]
    epsilon: Constant[float]
    ridge: Constant[float]
    bias: Constant[float] = 0.0  # this and the cap are 0 unless the settings are the theorem's
    cap: Constant[float] = 0.0
    learners: RunState[_Learners]
    owed: RunState[Floats]
    counted: Cache[Integers]  # the pulls that are in `design`
    design: Cache[Matrix]  # A
    inverse: Cache[Matrix]  # (A + ηI)⁻¹
    planned: Cache[Matrix]  # Λ⁻¹
    rivals: Cache[Matrix]  # the leader less each arm
    theta: Cache[Floats]
    direction: Cache[Floats]
    means: Cache[Floats]
    weights: Cache[Floats]
    variances: Cache[Floats]
    shifts: Cache[Floats]
    scratch: Cache[Floats]

    def estimate(self, state: State) -> None:
        """Each arm's mean under the ridge estimate θ̂ = (A + ηI)⁻¹ Σ S_k x_k."""
        arms, rank = self.arms, self.theta.size
        for k in range(self.counted.size):
            new, self.counted[k] = state.counts[k] - self.counted[k], state.counts[k]
            self.scratch[k] = state.sums[k] / self.sigma
            for i in range(rank if new else 0):
                for j in range(rank):
                    self.design[i, j] += new * arms[i, k] * arms[j, k]
        invert(self.design, self.ridge, self.inverse)
        combine(arms, self.scratch, self.direction)
        products(self.direction, self.inverse, self.theta)
        products(self.theta, arms, self.means)

    def respond(self, leader: int) -> None:
        """Nature's best response λ to the design in `weights`; `shifts` gets each x_kᵀ(θ̂ − λ)."""
        arms, means, rank = self.arms, self.means, self.theta.size
        gram(arms, self.weights, self.planned)
        invert(self.planned, _DESIGN_RIDGE, self.planned)
        for i in range(rank):
            for k in range(means.size):
                self.rivals[i, k] = arms[i, leader] - arms[i, k]
        forms(self.planned, self.rivals, self.variances)
        rival, least, step = leader, math.inf, 0.0
        for k in range(means.size):
            lead, variance = means[leader] - means[k] + self.epsilon, self.variances[k]
            # The second term is the most that a copy of the leader, which is no rival, could have.
            if variance > COPY_DISTANCE**2 / _DESIGN_RIDGE and lead * lead < least * variance:
                rival, least, step = k, lead * lead / variance, lead / variance
        for i in range(rank):
            self.theta[i] = step * self.rivals[i, rival]
        products(self.theta, self.planned, self.direction)
        products(self.direction, arms, self.shifts)


@kernel
def _choose(state: State, game: _Game, rng: Stream) -> int:
    game.estimate(state)
    leader, learners = first_argmax(game.means), game.learners
    row = learners.row(leader)
    gains, rate = learners.gains[row], math.log(game.means.size) / learners.gaps[row]
    before = _soft_maximum(gains, rate, game.weights)
    game.respond(leader)

    optimism = cap = math.log(state.t)
    if game.cap > 0:
        optimism = ridge_threshold(state.t, 3 * optimism, game.theta.size, game.ridge, game.bias)
        cap = game.cap
    forms(game.inverse, game.arms, game.variances)
    average = 0.0
    for k in range(gains.size):
        bonus = math.sqrt(2 * optimism * max(game.variances[k], 0.0))
        gain = min(cap, (abs(game.shifts[k]) + bonus) ** 2 / 2)
        gains[k] += gain
        average += game.weights[k] * gain
    learners.gaps[row] += _soft_maximum(gains, rate, game.scratch) - before - average
    return track(game.owed, game.weights)
