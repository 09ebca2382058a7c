"""Stop when the likelihood-ratio statistic Z_t reaches a threshold β_t(δ).

Z_t is Gaussian for Gaussian rewards, and Bernoulli for bounded ones rescaled to [0, 1].
"""

import math
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from bandits._checks import Floats, integer, probability
from bandits._jit import Cache, Constant, Stream, Struct, kernel
from bandits.core.protocol import CONTINUE, Stopper, StoppingRule, Verdict
from bandits.core.state import Problem, State, any_equal, leader
from bandits.rewards import RewardModel
from bandits.stopping.bets import pair_level
from bandits.theory.divergence import bernoulli_pair, gaussian_pair


class _Test(Struct):
    """Each threshold is a subclass with its own `beta`, which must never fall as t grows."""

    constant: Constant[float]  # the term of β that holds δ
    bounded: Constant[bool] = False
    origin: Constant[float] = 0.0
    inverse_unit: Constant[float] = 1.0
    epsilon: Constant[float] = 0.0  # rescaled, as the means are
    last_threshold: Cache[float] = 0.0
    weakest: Cache[int] = 0  # the rival that had the least evidence against it

    def beta(self, t: Any, n_arms: int) -> Any:
        raise NotImplementedError

    def mean(self, state: State, k: int) -> float:
        return (state.means[k] - self.origin) * self.inverse_unit

    def z(self, state: State, a: int, b: int) -> float:
        n_a, n_b = float(state.counts[a]), float(state.counts[b])
        mean_a, mean_b = self.mean(state, a), self.mean(state, b)
        if not self.bounded:
            return gaussian_pair(n_a, mean_a, n_b, mean_b, self.epsilon)
        mean_a, mean_b = min(max(mean_a, 0.0), 1.0), min(max(mean_b, 0.0), 1.0)  # rounding only
        term_a, term_b = bernoulli_pair(n_a, mean_a, n_b, mean_b, self.epsilon)
        return term_a + term_b

    def refused_again(self, state: State, a: int) -> bool:
        """A shortcut. Thresholds grow, so one rival below an earlier one settles the matter."""
        return self.weakest != a and self.z(state, a, self.weakest) < self.last_threshold


class _Union(_Test):
    def beta(self, t: Any, n_arms: int) -> Any:
        return n_arms * np.log(t * t + t) + self.constant


class _GarivierKaufmann(_Test):
    def beta(self, t: float, n_arms: int) -> float:
        return math.log(2 * t * (n_arms - 1)) + self.constant


class _KaufmannKoolen(_Test):
    def beta(self, t: float, n_arms: int) -> float:
        return 4 * math.log(4 + math.log(t / 2)) + self.constant


class _Heuristic(_Test):
    def beta(self, t: float, n_arms: int) -> float:
        return np.log(1 + np.log(t)) + self.constant


class _Naive(_Test):
    def beta(self, t: float, n_arms: int) -> float:
        return self.constant


@kernel
def _check(state: State, test: _Test, rng: Stream, exact: bool) -> Verdict:
    a, n_arms = leader(state), state.counts.size
    if not (exact or state.unpulled) and test.refused_again(state, a):
        return CONTINUE, 0.0, test.last_threshold
    z = 0.0 if state.unpulled else math.inf
    for b in range(n_arms):
        z_b = test.z(state, a, b) if b != a and z > 0 else math.inf
        if z_b < z:
            z, test.weakest = z_b, b
    test.last_threshold = threshold = test.beta(float(state.t), n_arms)
    return (any_equal(state, a, rng) if z >= threshold else CONTINUE), z, threshold


class LikelihoodRatioStopping(StoppingRule):
    _kind: type[_Test]

    def prepare(self, problem: Problem) -> Stopper:
        problem.sigma_for(f"stopping={self.name!r}")
        rewards = problem.rewards
        test = self._kind(
            constant=self._constant(problem.n_arms),
            bounded=rewards.bounded,
            origin=rewards.origin,
            inverse_unit=1 / rewards.unit,
            epsilon=self.epsilon / rewards.unit,
        )
        return Stopper(_check, test)

    def _constant(self, n_arms: int) -> float:
        return -math.log(self.delta)


class _ForKnownSigma(LikelihoodRatioStopping):
    def proved(self, rewards: RewardModel) -> bool:
        return not rewards.bounded and rewards.noise_bound is not None and self.epsilon == 0


class UnionStopping(_ForKnownSigma):
    """Stop when Z_t ≥ K ln(t² + t) + f⁻¹(δ). Proved for Gaussian arms of known σ, at ε = 0.

    Examples
    --------
    >>> from bandits import Bernoulli, Gaussian, UnionStopping
    >>> rule = UnionStopping(delta=0.05)
    >>> rule.proved(Gaussian(1)), rule.proved(Bernoulli())
    (True, False)
    """

    name, _kind = "union", _Union

    def _constant(self, n_arms: int) -> float:
        return inverse_gamma_tail_bound(self.delta, n_arms)


class GarivierKaufmannStopping(LikelihoodRatioStopping):
    """Stop when Z_t ≥ ln(2t(K − 1)/δ). Proved for Bernoulli arms at ε = 0.

    The proof is Theorem 10 of Garivier and Kaufmann (2016).
    """

    name, _kind = "garivier-kaufmann", _GarivierKaufmann

    def proved(self, rewards: RewardModel) -> bool:
        return rewards.binary and self.epsilon == 0


class KaufmannKoolenStopping(_ForKnownSigma):
    """Stop when Z_t ≥ 2 C_G(ln((K − 1)/δ)/2) + 4 ln(4 + ln(t/2)).

    Kaufmann and Koolen (2021) prove it for Gaussian arms of known σ, at ε = 0.
    """

    name, _kind = "kaufmann-koolen", _KaufmannKoolen

    def _constant(self, n_arms: int) -> float:
        """2 C_G(x). Any λ gives a sound threshold, and the least is the best."""
        x = (math.log(n_arms - 1) - math.log(self.delta)) / 2

        def bound(lam: float) -> float:
            g = 2 * lam - 2 * lam * math.log(4 * lam) + math.log(scipy.special.zeta(2 * lam))
            return 2 * (g - math.log(1 - lam) / 2 + x) / lam

        return scipy.optimize.minimize_scalar(bound, bounds=(0.5, 1), options={"xatol": 1e-10}).fun


class HeuristicStopping(LikelihoodRatioStopping):
    """Stop when Z_t ≥ ln((1 + ln t)/δ). Common in published experiments, and not proved."""

    name, _kind = "heuristic", _Heuristic


class NaiveStopping(LikelihoodRatioStopping):
    """Stop when Z_t ≥ ln(1/δ). This errs more often than δ: use it as a negative control."""

    name, _kind = "naive", _Naive


def union_threshold(t: ArrayLike, n_arms: int, delta: float) -> float | Floats:
    """The threshold β_t(δ) = K ln(t² + t) + f⁻¹(δ), where f(x) = e^(K−x) (x/K)^K.

    Parameters
    ----------
    t : float or array_like
        The number of pulls, at least 1.
    n_arms : int
        The number of arms, K.
    delta : float
        The probability of error that is allowed.

    Returns
    -------
    float or ndarray
        One threshold for each `t`.

    Examples
    --------
    >>> from bandits import union_threshold
    >>> round(union_threshold(1000, 5, 0.01), 2)
    84.23
    """
    n_arms, times = integer("n_arms", n_arms, minimum=2), np.asarray(t, dtype=float)
    if not (times >= 1).all():
        raise ValueError(f"t must be at least 1, not {times.min()}")
    values = _Union(constant=inverse_gamma_tail_bound(delta, n_arms)).beta(times, n_arms)
    return values if times.ndim else float(values)


def inverse_gamma_tail_bound(delta: float, n_arms: int) -> float:
    """f⁻¹(δ), for the f of `union_threshold`."""
    return n_arms * (1 + pair_level(-math.log(probability("delta", delta)) / n_arms))
