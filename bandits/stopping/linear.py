"""Stopping rules for arms with features, and the intervals that go with them.

With A = Σ x xᵀ over the pulls and θ̂ the least-squares estimate, the mixture's evidence against
yᵀθ ≤ yᵀθ̂ − g, in units of the noise, is

    E(y, g) = mean over η of exp(g² / (2 yᵀ(A⁻¹ + η A⁻²) y)) / √det(I + A/η).

The probability that any true statement of that form ever has evidence 1/δ against it is at most δ.
One eigendecomposition of A serves every η and every y.

The other three rules differ in their thresholds for Chernoff's log likelihood ratio,

    Z = min over rivals j of ((x_i − x_j)ᵀθ̂ + ε)² / (2σ² ‖x_i − x_j‖² in A⁻¹).

A leader i that is more than ε below the best has Z ≤ ‖θ̂ − θ‖² in A over 2σ², whatever was pulled.
"""

import math

import numpy as np
import scipy
from numpy.typing import ArrayLike

from bandits._checks import Booleans, Floats, Matrix, matrix, non_negative, positive
from bandits._jit import Constant, RunState, Stream, Struct, inner, kernel
from bandits._span import balanced_coordinates, span_coordinates
from bandits.core.protocol import CONTINUE, Stopper, StoppingRule, SubGaussian, Verdict
from bandits.core.state import Problem, State, first_argmax
from bandits.rewards import RewardModel
from bandits.theory.least_squares import diagonalise, fitted_means

PRIOR_PRECISIONS = 4.0 ** np.arange(-1, 10)
PRIOR_PRECISION = 0.1  # the ratio rule's one η, where the longest of the whitened arms is 1 long
_WORST_CONDITION = 1e6
_LEAST_RIDGE = 1e-9  # as a share of A's largest eigenvalue; it dwarfs one that rounding has lost

# In units of the noise. Its square cannot overflow, and a lower lead only understates the evidence.
_LARGEST_LEAD = 1e100

Fit = tuple[Floats, Floats, Floats]  # A's eigenvalues, the whitened arms in its basis, their means


def whiten(features: ArrayLike) -> Floats:
    """The arms in a basis of their span where Σ x xᵀ is a multiple of I and the longest is 1 long.

    A change of units, or any other invertible linear map of the features, only rotates the result,
    so one prior suits every problem. Equal arms stay equal, and a zero arm stays zero.
    """
    arms = matrix("features", features)
    if not arms.any():
        raise ValueError("features must not all be 0: every arm would have mean 0")
    arms = balanced_coordinates(arms)
    return arms / np.linalg.norm(arms, axis=1).max()


@kernel
def log_weights(eigenvalues: Floats) -> Floats:
    """For each η, the logarithm of its share of the prior over √det(I + A/η)."""
    weights = np.zeros(len(PRIOR_PRECISIONS))
    for j in range(len(weights)):
        weights[j] = -math.log(len(weights))
        for i in range(len(eigenvalues)):
            weights[j] -= math.log1p(eigenvalues[i] / PRIOR_PRECISIONS[j]) / 2
    return weights


@kernel
def weakest_rival(
    eigenvalues: Floats, rotated: Floats, means: Floats, leader: int, epsilon: float, sigma: float
) -> tuple[int, float]:
    """The rival with the least evidence against its beating `leader` by ε, and the log evidence.

    A must be invertible. A copy of the leader is no rival; with no other, this is (leader, ∞).
    """
    weights = log_weights(eigenvalues)
    rival, least = leader, math.inf
    for b in range(len(rotated)):
        variance = shrinkage = 0.0  # yᵀA⁻¹y and yᵀA⁻²y
        for i in range(len(eigenvalues)):
            y = rotated[leader, i] - rotated[b, i]
            variance += y * y / eigenvalues[i]
            shrinkage += (y / eigenvalues[i]) ** 2
        if variance > 0:
            if not math.isfinite(means[leader] - means[b]):  # a sum has overflowed
                return b, -math.inf
            lead = min(max(means[leader] - means[b] + epsilon, 0.0) / sigma, _LARGEST_LEAD)
            evidence = _log_evidence(lead, variance, shrinkage, weights)
            if evidence < least:
                rival, least = b, evidence
    return rival, least


@inner
def _log_evidence(lead: float, variance: float, shrinkage: float, weights: Floats) -> float:
    largest, total = -math.inf, 0.0
    for j in range(len(weights)):
        term = weights[j] + lead * lead / (2 * (variance + PRIOR_PRECISIONS[j] * shrinkage))
        if term > largest:
            largest, total = term, total * math.exp(largest - term) + 1
        else:
            total += math.exp(term - largest)
    return largest + math.log(total)


def widths(eigenvalues: Floats, directions: Floats, delta: float) -> Floats:
    """For each row y of `directions`, given in the eigenbasis of A, the g with E(y, g) = 1/δ.

    It is 0 for y = 0, and infinite if y leaves the span of the pulls.
    """
    explored, unexplored = eigenvalues > 0, _is_unexplored(eigenvalues, directions)
    regular = ~unexplored & directions.any(axis=1)
    y, spectrum = directions[regular][:, explored], eigenvalues[explored, None]
    slopes = 1 / (2 * y**2 @ (1 / spectrum + PRIOR_PRECISIONS / spectrum**2))
    weights = log_weights(eigenvalues) + math.log(delta)
    # ln(δE) is convex in g², so Newton's steps from above stay above the root: never too narrow.
    squares = (-weights / slopes).min(axis=1)
    for _ in range(8):
        terms = weights + slopes * squares[:, None]
        slope = (scipy.special.softmax(terms, axis=1) * slopes).sum(axis=1)
        squares -= scipy.special.logsumexp(terms, axis=1) / slope
    result = np.where(unexplored, math.inf, 0.0)
    result[regular] = np.sqrt(squares)
    return result


def estimated_means(features: ArrayLike, counts: ArrayLike, sums: ArrayLike) -> Floats:
    """Each arm's least-squares mean; NaN for an arm outside the span of those that were pulled."""
    eigenvalues, rotated, means = fit(features, counts, sums)
    return np.where(_is_unexplored(eigenvalues, rotated), math.nan, means)


def linear_intervals(fitted: Fit, sigma: float, delta: float) -> Floats:
    """A row (low, high) for each arm. With probability 1 − δ, all hold their means at all times.

    So do those of any differences of arms. Outside the span of the pulls it is (−∞, ∞).
    """
    eigenvalues, rotated, means = fitted
    return means[:, None] + sigma * widths(eigenvalues, rotated, delta)[:, None] * [-1, 1]


def fit(features: ArrayLike, counts: ArrayLike, sums: ArrayLike) -> Fit:
    eigenvalues, rotated = diagonalise(whiten(features), np.array(counts, float))
    return eigenvalues, rotated, fitted_means(eigenvalues, rotated, np.array(sums, float))


def _is_unexplored(eigenvalues: Floats, directions: Floats) -> Booleans:
    outside = np.linalg.norm(directions[:, eigenvalues == 0], axis=1)
    return outside > 1e-9 * np.linalg.norm(directions, axis=1)


def linear_certifiable_epsilon(fitted: Fit, sigma: float, delta: float) -> float:
    """The least ε at which the leader is certified now; infinite until the pulls span the arms."""
    eigenvalues, rotated, means = fitted
    leads = eigenvalues, rotated - rotated[means.argmax()], means - means.max()
    return float(linear_intervals(leads, sigma, delta).max()) if eigenvalues[0] > 0 else math.inf


class _Test(Struct):
    """Each threshold is a subclass with its own `beta`. No arm is longer than 1."""

    arms: Constant[Matrix]
    sigma: Constant[float]
    epsilon: Constant[float]
    level: Constant[float]  # ln(1/δ)
    ridge: Constant[float] = 0.0
    look_every: Constant[float]
    next_look: RunState[float] = 0.0
    statistic: RunState[float] = 0.0  # at the last look, as is the threshold
    threshold: RunState[float] = math.inf

    def beta(self, t: int, eigenvalues: Floats) -> float:
        raise NotImplementedError

    def evidence(self, eigenvalues: Floats, rotated: Floats, means: Floats, a: int) -> float:
        """Z, from the arms in the eigenbasis of A. A copy of the leader `a` is no rival."""
        least = math.inf
        for b in range(means.size):
            variance = 0.0
            for i in range(eigenvalues.size):
                y = rotated[a, i] - rotated[b, i]
                variance += y * y / eigenvalues[i]
            if not math.isfinite(means[a] - means[b]):  # a sum has overflowed
                return 0.0
            if variance > 0:
                lead = (means[a] - means[b] + self.epsilon) / self.sigma
                least = min(least, lead * lead / (2 * variance))
        return least


class _Mixture(_Test):
    def beta(self, t: int, eigenvalues: Floats) -> float:
        return self.level

    def evidence(self, eigenvalues: Floats, rotated: Floats, means: Floats, a: int) -> float:
        return weakest_rival(eigenvalues, rotated, means, a, self.epsilon, self.sigma)[1]


class _Determinant(_Test):
    def beta(self, t: int, eigenvalues: Floats) -> float:
        log_det = 0.0
        for i in range(eigenvalues.size):
            log_det += math.log1p(eigenvalues[i] / PRIOR_PRECISION)
        return (1 + PRIOR_PRECISION / eigenvalues[0]) * (log_det / 2 + self.level)


class _Heuristic(_Test):
    def beta(self, t: int, eigenvalues: Floats) -> float:
        return math.log(1 + math.log(t)) + self.level


class _Regularised(_Test):
    bias: Constant[float]

    def beta(self, t: int, eigenvalues: Floats) -> float:
        return ridge_threshold(t, self.level, eigenvalues.size, self.ridge, self.bias)


@inner
def ridge_threshold(t: int, level: float, rank: int, ridge: float, bias: float) -> float:
    """`RidgeStopping`'s threshold for L = 1, where `level` is ln(1/δ) and `bias` (M/σ) √(η/2)."""
    return (math.sqrt(level + rank / 2 * math.log1p(t / (ridge * rank))) + bias) ** 2


@kernel
def _check(state: State, rule: _Test, rng: Stream, exact: bool) -> Verdict:
    if state.t >= rule.next_look:
        rule.next_look = state.t * (1 + rule.look_every)
        eigenvalues, rotated = diagonalise(rule.arms, state.counts)
        if eigenvalues[0] > 0 or rule.ridge > _LEAST_RIDGE * eigenvalues[-1]:
            for i in range(eigenvalues.size):
                eigenvalues[i] += rule.ridge
            means = fitted_means(eigenvalues, rotated, state.sums)
            a = first_argmax(means)
            rule.statistic = rule.evidence(eigenvalues, rotated, means, a)
            rule.threshold = rule.beta(state.t, eigenvalues)
            if rule.statistic >= rule.threshold and math.isfinite(rule.threshold):
                return a, rule.statistic, rule.threshold
    return CONTINUE, rule.statistic, rule.threshold


class LinearStoppingRule(SubGaussian, StoppingRule):
    linear = True
    _kind: type[_Test]

    def __init__(self, *, delta: float, epsilon: float = 0, look_every: float = 0.01) -> None:
        super().__init__(delta=delta, epsilon=epsilon)
        self.look_every = non_negative("look_every", look_every)

    def prepare(self, problem: Problem) -> Stopper:
        # Not `stopping=`, which the user of an `Experiment` never wrote.
        user = f"the {self.name} rule"
        test = self._test(
            problem.features_for(user),
            sigma=problem.sigma_for(user),
            epsilon=self.epsilon,
            level=-math.log(self.delta),
            look_every=self.look_every,
        )
        return Stopper(_check, test, every_arm=False)

    def _test(self, features: Floats, **shared: float) -> _Test:
        return self._kind(arms=whiten(features), **shared)


class LinearMixtureStopping(LinearStoppingRule):
    """Stop a linear bandit once the evidence against every rival has reached 1/δ.

    The answer is more than `epsilon` below the best with probability at most `delta`, under any
    sampling rule, if the means are linear in the features and the noise is sub-Gaussian with the
    reward model's constant. It needs no ridge and no bound on θ, and the units of the features do
    not matter. It waits until the pulled arms span all the others. Arms with equal features count
    as one, and the first of them is returned. Its name in a `Strategy` is ``"linear-mixture"``.
    It averages the martingale of Abbasi-Yadkori, Pál and Szepesvári (2011) over several priors.

    The cost grows with the rank of the features. If they are linearly independent they say nothing
    about the means, and `MixtureStopping` is the cheaper rule. The bets are sized for up to about a
    million pulls in each direction; beyond that the rule is as sound, but slower than it could be.

    Parameters
    ----------
    delta : float
    epsilon : float, default 0
    look_every : float, default 0.01
        A look costs O(K d² + d³), so the next is taken once the number of results has grown by
        this share. With 0 the rule looks after every result. A trace shows the latest look.

    Examples
    --------
    >>> from bandits import LinearBandit, LinearMixtureStopping, Strategy, simulate
    >>> def in_turn(state, rng):
    ...     return state.t % 3
    >>> strategy = Strategy(in_turn, LinearMixtureStopping(delta=0.01))
    >>> bandit = LinearBandit([[1, 0], [0, 1], [-1, 1]], [2, 0])
    >>> simulate(strategy, bandit, runs=3, rng=0).recommendation
    array([0, 0, 0])
    """

    name = "linear-mixture"

    def _test(self, features: Floats, **shared: float) -> _Test:
        return _Mixture(arms=whiten(features), threshold=shared["level"], **shared)


class LinearLikelihoodRatioStopping(LinearStoppingRule):
    """Stop a linear bandit once the likelihood ratio of least squares passes a proved threshold.

    The threshold is (1 + η/λ) ln(√det(I + A/η) / δ), where A = Σ x xᵀ over the pulls, λ is its
    least eigenvalue and η = 0.1. It is that of Jedra and Proutiere (2020), with the observed λ
    in place of a bound on it. The features are whitened first, so their units do not matter.

    The answer is more than `epsilon` below the best with probability at most `delta`, under any
    sampling rule, if the means are linear in the features and the noise is sub-Gaussian with the
    reward model's constant. Its name in a `Strategy` is ``"linear-likelihood-ratio"``.

    Parameters
    ----------
    delta : float
    epsilon : float, default 0
    look_every : float, default 0.01
        As for `LinearMixtureStopping`.

    Examples
    --------
    >>> from bandits import LinearBandit, LinearLikelihoodRatioStopping, LinearTopTwo, simulate
    >>> algorithm = LinearTopTwo(delta=0.01, stopping=LinearLikelihoodRatioStopping(delta=0.01))
    >>> simulate(algorithm, LinearBandit([[1, 0], [0, 1], [-1, 1]], [2, 0]), rng=0).recommendation
    array([0])
    """

    name, _kind = "linear-likelihood-ratio", _Determinant


class LinearHeuristicStopping(LinearStoppingRule):
    """The same ratio against ln((1 + ln t)/δ), as most papers' experiments do. It is not proved.

    Its name in a `Strategy` is ``"linear-heuristic"``.

    Parameters
    ----------
    delta : float
    epsilon : float, default 0
    look_every : float, default 0.01
        As for `LinearMixtureStopping`.

    Examples
    --------
    >>> from bandits import Gaussian, LinearHeuristicStopping
    >>> LinearHeuristicStopping(delta=0.01).proved(Gaussian(1))
    False
    """

    name, _kind = "linear-heuristic", _Heuristic

    def proved(self, rewards: RewardModel) -> bool:
        return False


class RidgeStopping(LinearStoppingRule):
    """The likelihood ratio of ridge regression, against the threshold of LinGame's theorem.

    That is (√(ln(1/δ) + (d/2) ln(1 + tL²/(ηd))) + (M/σ) √(η/2))², for arms of rank d and length
    at most L (Degenne, Ménard, Shang and Valko 2020). It is proved under any sampling rule.
    Its ridge depends on the features' units, so their condition number may be at most 10⁶.

    Parameters
    ----------
    delta : float
    epsilon : float, default 0
    norm_bound : float
        M, a bound on the Euclidean norm of θ. `simulate` refuses one that is too low.
    regularization : float, default 1
        The ridge η.
    look_every : float, default 0.01
        As for `LinearMixtureStopping`.

    Examples
    --------
    >>> from bandits import LinearBandit, LinearTopTwo, RidgeStopping, simulate
    >>> algorithm = LinearTopTwo(delta=0.01, stopping=RidgeStopping(delta=0.01, norm_bound=2))
    >>> simulate(algorithm, LinearBandit([[1, 0], [0, 1], [-1, 1]], [2, 0]), rng=0).recommendation
    array([0])
    """

    name = "ridge"
    norm_bound: float

    def __init__(
        self,
        *,
        delta: float,
        epsilon: float = 0,
        norm_bound: float,
        regularization: float = 1,
        look_every: float = 0.01,
    ) -> None:
        super().__init__(delta=delta, epsilon=epsilon, look_every=look_every)
        self.norm_bound = positive("norm_bound", norm_bound)
        self.regularization = positive("regularization", regularization)

    def _test(self, features: Floats, **shared: float) -> _Test:
        spreads = np.linalg.svd(features, compute_uv=False)[: whiten(features).shape[1]]
        if spreads[0] > _WORST_CONDITION * spreads[-1]:
            raise ValueError(
                f"RidgeStopping needs features of condition number at most {_WORST_CONDITION:,.0f}"
                ". Put them in like units, or use stopping='linear-likelihood-ratio'"
            )
        longest = np.linalg.norm(features, axis=1).max()
        return _Regularised(
            arms=span_coordinates(features) / longest,
            ridge=self.regularization / longest**2,
            bias=self.norm_bound / shared["sigma"] * math.sqrt(self.regularization / 2),
            **shared,
        )
