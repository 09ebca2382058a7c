"""Optimal designs: how to share the pulls among the arms of a linear bandit."""

import math
import threading
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandits._checks import Floats, Integers, filled, positive
from bandits._jit import kernel
from bandits._span import COPY_DISTANCE, balanced_coordinates, check_size, shared_coordinates
from bandits.instances import Bandit
from bandits.theory.least_squares import forms, gram, invert, products, spanning_arms
from bandits.theory.widths import squared_norms

# The solver's errors are absolute, so a tiny weight can be far too small in relative terms.
# Adding the best of these floors to every weight mends that, at almost no cost in the value.
_FLOORS = np.logspace(-12, -6, 13)
TOLERANCE = 1e-9  # the relative gap between value and dual bound that we aim at
QUICK_TOLERANCE = 0.01  # and that of `reweight`
EVEN_PART = 1e-5  # keeps its design invertible, and lets a share that has died come back
MOST_COMPARED, _MOST_DIFFERENCES = 3_000, 10**8
_WORST_GAP = 1e-4
# We ask for more digits than the solver can promise, and let the dual bound judge the result.
_TOLERANCES = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-13)
# Neither cvxpy nor the warning filters are safe to use from two threads at once.
_SOLVER_LOCK = threading.Lock()


@dataclass(frozen=True)
class Design:
    """A design with its certificate: no design has a value below `lower_bound`.

    Attributes
    ----------
    value : float
        The largest ‖y‖² in Λ⁻¹ over the directions y, for these weights.
    weights : array, K
        Each arm's share of the pulls.
    lower_bound : float
        The value of a feasible point of the dual problem.
    """

    value: float
    weights: Floats
    lower_bound: float


def g_design(features: ArrayLike) -> Design:
    """The G-optimal design, which minimises the largest variance of an arm's estimated mean.

    Its value is the rank of `features` (Kiefer and Wolfowitz 1960).

    Examples
    --------
    >>> from bandits.theory.designs import g_design
    >>> design = g_design([[1, 0], [0, 1], [0.5, 0.5]])
    >>> round(design.value, 6), design.weights.round(4)
    (2.0, array([0.5, 0.5, 0. ]))
    """
    arms = _arms(features)
    return minimax_design(arms, arms)


def xy_design(
    features: ArrayLike, candidates: ArrayLike | None = None, *, tolerance: float = TOLERANCE
) -> Design:
    """The XY design, which minimises the largest variance of an estimated difference of arms.

    Parameters
    ----------
    features : array, K × d
        Any of these arms may be pulled.
    candidates : array of int, optional
        The arms to be compared with each other; by default all of them. There may be
        3,000, or √(2·10⁸/d) if that is less, since all their differences are kept.
    tolerance : float
        The search ends once the value is within this fraction of the dual bound. For 50 arms in
        36 dimensions, 0.01 takes under a second, and the default can take half a minute.

    Examples
    --------
    >>> from bandits.theory.designs import xy_design
    >>> design = xy_design([[1, 0], [0, 1], [1, 1]], candidates=[0, 2])
    >>> round(design.value, 6), design.weights.round(4)
    (1.0, array([0., 1., 0.]))
    """
    arms = _arms(features)
    chosen = np.arange(len(arms)) if candidates is None else np.unique(candidates)
    if chosen.dtype.kind not in "iu" or not np.isin(chosen, range(len(arms))).all():
        raise ValueError(f"candidates must be arms from 0 to {len(arms) - 1}, not {candidates!r}")
    most = min(MOST_COMPARED, math.isqrt(2 * _MOST_DIFFERENCES // max(arms.shape[1], 1)))
    check_size(arms[chosen], "the XY design", most)
    return minimax_design(arms, differences(arms[chosen]), positive("tolerance", tolerance))


def oracle_complexity(bandit: Bandit) -> Design:
    """H_oracle = min over designs of max over arms k of ‖x* − x_k‖² in Λ⁻¹, divided by Δ_k².

    Under Gaussian noise no sound algorithm needs fewer than 2 σ² H_oracle kl(δ, 1 − δ) pulls on
    average.

    Parameters
    ----------
    bandit : LinearBandit
        The arms need not span the space. Copies of the best arm, up to rounding, count as one arm.
        If it has targets, x* and x_k are those, and the design is still over the arms.

    Returns
    -------
    Design
        `value` is H_oracle and `weights` the design that attains it. `lower_bound` comes from
        the dual problem; it usually matches `value` to eight digits, and always to four. If
        two different arms tie for best, the value is infinite and the weights are equal.

    Notes
    -----
    Solving takes about 0.1 s for 25 arms, and 6 s for 1,000 arms in 20 dimensions.

    Examples
    --------
    >>> from bandits import LinearBandit, oracle_complexity
    >>> design = oracle_complexity(LinearBandit([[1, 0], [0, 1]], [1, 0.5]))
    >>> round(design.value, 6), design.weights.round(4)
    (16.0, array([0.5, 0.5]))
    """
    if not isinstance(bandit, Bandit) or bandit.features is None:
        raise TypeError(f"bandit must be one with features, such as a LinearBandit, not {bandit!r}")
    arms, targets = shared_coordinates(check_size(bandit.features, "a design"), bandit.targets)
    directions = oracle_directions(targets, bandit.gaps)
    if directions is None:
        return Design(math.inf, np.full(len(arms), 1 / len(arms)), math.inf)
    return minimax_design(arms, directions)


def oracle_directions(arms: Floats, gaps: Floats) -> Floats | None:
    """(x* − x_k) / Δ_k for each arm that differs from the best, or None if one ties with it."""
    directions = arms[gaps.argmin()] - arms
    rivals = np.linalg.norm(directions, axis=1) > COPY_DISTANCE
    return directions[rivals] / gaps[rivals, None] if gaps[rivals].all() else None


def differences(arms: Floats) -> Floats:
    """x_i − x_j for each pair i < j."""
    first, second = np.triu_indices(len(arms), k=1)
    return arms[first] - arms[second]


def _arms(features: ArrayLike) -> Floats:
    return balanced_coordinates(check_size(filled("features", features), "a design"))


def minimax_design(arms: Floats, directions: Floats, tolerance: float = TOLERANCE) -> Design:
    """Minimise the largest yᵀΛ⁻¹y over designs, for `arms` in balanced coordinates.

    Few arms and few directions matter at the optimum. So the programme is solved on a subset of
    each, which grows until the value and the dual bound agree to the relative `tolerance`, or
    nothing is left to add.
    """
    n_arms, rank = arms.shape
    weights = np.full(n_arms, 1 / n_arms)
    if not directions.any():
        return Design(0.0, weights, 0.0)
    scale = squared_norms(arms, weights, directions).max()
    directions = directions / np.sqrt(scale)

    rounds = 1 if n_arms * len(directions) < 500 else 400
    weights, multipliers, lower = _first_guess(arms, directions, tolerance, rounds)
    variances = squared_norms(arms, weights, directions)
    step = max(2 * rank, 20)
    used_arms = np.union1d(spanning_arms(arms), _largest(weights, step))
    used_directions = _largest(multipliers * variances, step)

    while variances.max() > lower * (1 + tolerance):
        shares, multipliers, witnesses = _solve(arms[used_arms], directions[used_directions])
        weights = np.full(n_arms, _FLOORS[0])
        weights[used_arms] = shares
        weights /= weights.sum()
        variances = squared_norms(arms, weights, directions)
        bound, loads = dual_bound(arms, directions[used_directions], multipliers, witnesses)
        lower = max(lower, bound)
        new_arms = _violators(loads, used_arms, step)
        new_directions = _violators(variances, used_directions, step)
        if len(new_arms) + len(new_directions) == 0:
            break
        used_arms = np.union1d(used_arms, new_arms)
        used_directions = np.union1d(used_directions, new_directions)

    value, lower = float(scale * variances.max()), float(scale * lower)
    if not value <= lower * (1 + max(tolerance, _WORST_GAP)):
        raise ArithmeticError(f"the optimal design was only located between {lower} and {value}")
    return Design(value, weights, min(lower, value))


def dual_bound(
    arms: Floats, directions: Floats, multipliers: Floats, witnesses: Floats
) -> tuple[float, Floats]:
    """A lower bound on the value of every design, and each arm's load Σ_y (xᵀz_y)² / q_y.

    By the Cauchy–Schwarz inequality, any positive `multipliers` q and any `witnesses` z give the
    bound (Σ_y yᵀz_y)² / (Σ_y q_y × the largest load).
    """
    loads = np.sum(arms @ ((witnesses.T / multipliers) @ witnesses) * arms, axis=1)
    return float(np.sum(directions * witnesses) ** 2 / (multipliers.sum() * loads.max())), loads


def _first_guess(
    arms: Floats, directions: Floats, tolerance: float, rounds: int
) -> tuple[Floats, Floats, float]:
    """The weights, multipliers and lower bound after some rounds like those of `reweight`.

    On symmetric arms, rounding decides which of two equal shares is pulled first. So the kernel,
    whose sums round differently, cannot stand in for this without changing seeded runs.
    """
    weights = np.full(len(arms), 1 / len(arms))
    multipliers, lower = np.full(len(directions), 1 / len(directions)), 0.0
    for _ in range(rounds):
        solved = directions @ np.linalg.inv(arms.T * weights @ arms)
        variances = np.einsum("yr,yr->y", directions, solved)
        bound, loads = dual_bound(arms, directions, multipliers, multipliers[:, None] * solved)
        lower = max(lower, bound)
        if variances.max() <= lower * (1 + tolerance):
            break
        weights, multipliers = weights * np.sqrt(loads.clip(0)), multipliers * variances
        weights = _floored(weights / weights.sum(), _FLOORS[0])
        multipliers = _floored(multipliers / multipliers.sum(), _FLOORS[0])
    return weights, multipliers, lower


def _solve(arms: Floats, directions: Floats) -> tuple[Floats, Floats, Floats]:
    """The optimal weights, and the dual variables that `dual_bound` takes.

    yᵀΛ⁻¹y is the least Σ w_k² / α_k over the ways to write y = Σ w_k x_k. That makes a
    second-order cone programme, in which a singular Λ needs no special care.
    """
    import cvxpy as cp

    with _SOLVER_LOCK, warnings.catch_warnings():
        shape = (len(directions), len(arms))
        weights, value = cp.Variable(len(arms)), cp.Variable()
        coefficients, terms = cp.Variable(shape), cp.Variable(shape)
        w, s = cp.vec(coefficients, order="C"), cp.vec(terms, order="C")
        alpha = weights[np.tile(np.arange(len(arms)), len(directions))]
        unbiased = coefficients @ arms == directions
        bounded = cp.sum(terms, axis=1) <= value
        cones = cp.SOC(s + alpha, cp.vstack([2 * w, s - alpha]))  # w² ≤ s α
        problem = cp.Problem(cp.Minimize(value), [unbiased, bounded, cones, cp.sum(weights) == 1])
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        # Short steps keep it from stalling near the edge of a cone.
        problem.solve(cp.CLARABEL, max_step_fraction=0.8, **_TOLERANCES)

    z = np.asarray(unbiased.dual_value)
    designs = [_floored(weights.value, floor) for floor in _FLOORS]
    duals = [_floored(bounded.dual_value, floor) for floor in _FLOORS]
    return (
        min(designs, key=lambda shares: squared_norms(arms, shares, directions).max()),
        max(duals, key=lambda q: dual_bound(arms, directions, q, z)[0]),
        z,
    )


def _floored(shares: Any, floor: float) -> Floats:
    raised = np.maximum(shares, 0) + floor
    return raised / raised.sum()


def _largest(scores: Floats, count: int) -> Integers:
    return np.argsort(-scores, kind="stable")[:count]


def _violators(scores: Floats, used: Integers, count: int) -> Integers:
    """The highest of the scores that exceed all those in use."""
    return _largest(scores, min(count, int(np.sum(scores > scores[used].max()))))


@kernel
def reweight(arms: Floats, directions: Floats, rounds: int) -> tuple[Floats, float, float]:
    """Nearly minimise the largest yᵀΛ⁻¹y, for `arms` and `directions` given as columns.

    It gives two digits in a hundredth of `minimax_design`'s time, and a kernel can call it.
    From equal shares, each round favours the arms that most lower a weighted average of the
    variances, and moves that average towards the largest. It returns the best design that it saw,
    its value, and the `dual_bound`; it ends once those two are within `QUICK_TOLERANCE`.
    """
    (rank, n_arms), n_directions = arms.shape, directions.shape[1]
    weights, best, loads = np.zeros(n_arms), np.zeros(n_arms), np.zeros(n_arms)
    multipliers, variances = np.zeros(n_directions), np.zeros(n_directions)
    matrix, solved = np.zeros((rank, rank)), np.zeros((rank, n_directions))
    weights[:], best[:], multipliers[:] = 1 / n_arms, 1 / n_arms, 1 / n_directions
    value, lower = math.inf, 0.0
    for _ in range(rounds):
        gram(arms, weights, matrix)
        invert(matrix, 0.0, matrix)
        forms(matrix, directions, variances)
        for i in range(rank):
            products(matrix[i], directions, solved[i])
        gram(solved, multipliers, matrix)
        forms(matrix, arms, loads)
        largest, average = _multiply(multipliers, variances)
        if not 0 < largest < math.inf:
            return best, largest, largest
        if largest < value:
            value = largest
            for k in range(n_arms):
                best[k] = weights[k]
        for k in range(n_arms):
            loads[k] = math.sqrt(max(loads[k], 0.0))
        lower = max(lower, (average / _multiply(weights, loads)[0]) ** 2)
        if value <= lower * (1 + QUICK_TOLERANCE):
            break
    return best, value, lower


@kernel
def _multiply(shares: Floats, factors: Floats) -> tuple[float, float]:
    """Multiply, and scale back to a sum of 1. Returns the factors' maximum and former average."""
    largest = average = 0.0
    for k in range(shares.size):
        largest = max(largest, factors[k])
        average += shares[k] * factors[k]
    for k in range(shares.size):
        shares[k] = (1 - EVEN_PART) * shares[k] * factors[k] / average + EVEN_PART / shares.size
    return largest, average
