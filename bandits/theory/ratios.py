"""The best proportions for estimating the gap between two arms, and LinGapE's complexity H_ε."""

from functools import partial
from itertools import combinations

import numpy as np
import scipy
from numpy.typing import ArrayLike

from bandits._checks import Floats, filled, integer, non_negative
from bandits._span import check_size, span_basis
from bandits.instances import LinearBandit
from bandits.theory.characteristic_time import Allocation

# The least that HiGHS accepts. A weight this far below the total is taken for rounding error.
_TOLERANCE = 1e-10


def optimal_ratio(features: ArrayLike, i: int, j: int) -> Allocation:
    """The design that estimates the gap between arms `i` and `j` with the least variance.

    Among the ways to write x_i − x_j = Σ w_k x_k, a linear programme finds one with the least
    ‖w‖₁. Then ρ = ‖w‖₁², and the weights are proportional to the absolute values of w.

    Parameters
    ----------
    features : array_like
        One row for each arm. The rows need not span the space.
    i, j : int
        Two arms, numbered from 0, in either order.

    Returns
    -------
    Allocation
        ``value`` is ρ(i, j): n pulls in the proportions ``weights`` estimate the gap with
        variance ρσ²/n. The value is unique. Where the weights are not, the same ones are always
        returned. Arms with equal features have ρ = 0, and share the weight equally.

    Examples
    --------
    The first and last arms are told apart by pulling the second.

    >>> from bandits import optimal_ratio
    >>> ratio = optimal_ratio([[1, 0], [0, 1], [0.99, 0.09]], 0, 2)
    >>> ratio.weights.round(3)
    array([0.1, 0.9, 0. ])
    >>> round(ratio.value, 6)
    0.01
    """
    programme = RatioProgramme(check_size(filled("features", features), "optimal_ratio"))
    arm = partial(integer, minimum=0, maximum=programme.n_arms - 1)
    return programme.solve(arm("i", i), arm("j", j))


class RatioProgramme:
    """The linear programme of `optimal_ratio`, set up once for all the pairs of a set of arms."""

    def __init__(self, features: Floats) -> None:
        self._features, self.n_arms = features, len(features)
        # A change of basis leaves w alone. In this one the constraints are orthonormal, so the
        # solver's tolerances mean the same thing whatever the units of the features.
        basis = span_basis(self._features)
        self._to_orthonormal = basis / np.linalg.norm(self._features @ basis, axis=0)
        self._constraints = (self._features @ self._to_orthonormal).T

    def solve(self, i: int, j: int) -> Allocation:
        """ρ(i, j) and p*(i, j), which do not depend on the pairs solved before."""
        direction = (self._features[min(i, j)] - self._features[max(i, j)]) @ self._to_orthonormal
        length = np.linalg.norm(direction)
        if length == 0:
            return Allocation(0.0, np.bincount([i, j], minlength=self.n_arms) / 2)
        # w is the difference of two non-negative vectors, whose sum is |w| at the optimum.
        solution = scipy.optimize.linprog(
            np.ones(2 * self.n_arms),
            A_eq=np.hstack([self._constraints, -self._constraints]),
            b_eq=direction / length,
            method="highs-ds",
            options={
                "presolve": False,
                "primal_feasibility_tolerance": _TOLERANCE,
                "dual_feasibility_tolerance": _TOLERANCE,
            },
        )
        if not solution.success:
            raise RuntimeError(f"no ratio was found for arms {i} and {j}: {solution.message}")
        sizes = solution.x.reshape(2, -1).sum(axis=0)
        support = sizes > _TOLERANCE * sizes.sum()
        # The solver has chosen the arms. Their weights solve a linear system, to full precision.
        sizes = np.zeros(self.n_arms)
        sizes[support] = np.abs(np.linalg.lstsq(self._constraints[:, support], direction)[0])
        shares = (sizes / sizes.max()).round(13)  # so that rounding error does not split a tie
        return Allocation(float(sizes.sum() ** 2), shares / shares.sum())


def lingape_complexity(bandit: LinearBandit, *, epsilon: float = 0) -> float:
    """The complexity H_ε, which bounds the number of pulls that LinGapE needs (Xu et al., 2018).

    It is ``Σ_k max_{i,j} p*_k(i, j) ρ(i, j) / max(ε, (ε + Δ_i)/3, (ε + Δ_j)/3)²``, over the pairs
    of arms whose features differ. Each pair takes a linear programme, of a few milliseconds, so
    there may be at most 1,000 arms.

    Parameters
    ----------
    bandit : LinearBandit
    epsilon : float
        How far below the best an acceptable arm may be.

    Returns
    -------
    float
        Infinite if `epsilon` is 0 and arms with different features tie for best.

    Examples
    --------
    >>> from bandits import LinearBandit, lingape_complexity
    >>> round(lingape_complexity(LinearBandit([[1, 0], [0, 1]], [1, 0])), 6)
    36.0
    """
    return float(complexity_terms(bandit, epsilon=epsilon).sum())


def complexity_terms(bandit: LinearBandit, *, epsilon: float = 0) -> Floats:
    """Each arm's term of H_ε. LinGapE pulls arm k at most 1 + C_t² times its term."""
    epsilon = non_negative("epsilon", epsilon)
    if getattr(bandit, "features", None) is None:
        raise TypeError(f"bandit must be a LinearBandit, not a {type(bandit).__name__}")
    if bandit.targets is not None:
        raise ValueError("LinGapE chooses among the arms that it pulls, and bandit has targets")
    programme = RatioProgramme(check_size(bandit.features, "LinGapE's complexity", 1_000))
    accuracy = np.maximum(epsilon, (epsilon + bandit.gaps) / 3)
    terms = np.zeros(bandit.n_arms)
    for i, j in combinations(range(bandit.n_arms), 2):
        rho, shares = programme.solve(i, j)
        with np.errstate(divide="ignore", invalid="ignore"):  # fmax skips an unused arm's 0/0
            terms = np.fmax(terms, shares * rho / max(accuracy[i], accuracy[j]) ** 2)
    return terms
