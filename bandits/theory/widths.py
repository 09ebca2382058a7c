"""Confidence widths in a linear bandit. A width is the norm ‖y‖ in A⁻¹ times a radius."""

import numpy as np
from numpy.typing import ArrayLike

from bandits._checks import Floats, integer, matrix, non_negative, positive, probability, vector
from bandits._span import span_basis

# A direction is outside a subspace when more than this share of its length sticks out.
_OUTSIDE = 1e-9


def squared_norms(features: ArrayLike, weights: ArrayLike, directions: ArrayLike) -> Floats:
    """yᵀA⁻¹y for each direction y, where A = Σ weights[k] x_k x_kᵀ.

    Parameters
    ----------
    features : array, K × d
    weights : array, K
        Numbers of pulls, or the shares of a design.
    directions : array, m × d

    Returns
    -------
    array, m
        The variance of the least-squares estimate of yᵀθ under unit noise. It is infinite if y
        is not a combination of the arms that have weight.

    Examples
    --------
    >>> from bandits.theory.widths import squared_norms
    >>> squared_norms([[1, 0], [0, 1]], [4, 0], [[1, 0], [0, 1]])
    array([0.25,  inf])
    """
    arms, weights = _weighted_arms(features, "weights", weights)
    directions = matrix("directions", directions, each="feature", columns=arms.shape[1])
    basis = span_basis(arms[weights > 0])
    inside = directions @ basis
    excess = np.linalg.norm(directions - inside @ basis.T, axis=1)
    # A = FᵀF. Factoring the arms, and not A itself, keeps twice as many digits.
    factor = np.linalg.qr(np.sqrt(weights)[:, None] * (arms @ basis)).R
    norms = np.square(np.linalg.solve(factor.T, inside.T)).sum(axis=0)
    return np.where(excess > _OUTSIDE * np.linalg.norm(directions, axis=1), np.inf, norms)


def static_radius(
    pulls: ArrayLike, n_directions: int, delta: float, *, noise_bound: float = 1.0
) -> Floats:
    """2R √(2 ln(6 n² m / (π² δ))): the radius of Soare, Lazaric and Munos (2014).

    It holds for m fixed directions at all times n, if the pulls are chosen before any reward is
    seen, and if m ≥ 3 or δ ≤ 0.4.

    Examples
    --------
    >>> from bandits.theory.widths import static_radius
    >>> static_radius([10, 1e6], 6, 0.05).round(2)
    array([ 8.44, 15.98])
    """
    times = vector("pulls", np.ravel(pulls)).reshape(np.shape(pulls))
    if not (times >= 1).all():
        raise ValueError(f"pulls must be at least 1, not {times.min()}")
    level = np.log(6 / np.pi**2 * integer("n_directions", n_directions) * times**2)
    level -= np.log(probability("delta", delta))
    return 2 * non_negative("noise_bound", noise_bound) * np.sqrt(2 * np.maximum(level, 0))


def adaptive_radius(
    features: ArrayLike,
    counts: ArrayLike,
    delta: float,
    *,
    norm_bound: float,
    noise_bound: float = 1.0,
    regularization: float = 1.0,
) -> float:
    """R √(ln det(I + A/λ) + 2 ln(1/δ)) + √λ S: the radius of Abbasi-Yadkori et al. (2011).

    It holds for the ridge estimate in all directions at all times, however the pulls are chosen.

    Examples
    --------
    >>> from bandits.theory.widths import adaptive_radius
    >>> round(adaptive_radius([[1, 0], [0, 1]], [99, 0], 0.1, norm_bound=2), 3)
    5.035
    """
    arms, counts = _weighted_arms(features, "counts", counts)
    ridge = positive("regularization", regularization)
    eigenvalues = np.linalg.svd(np.sqrt(counts)[:, None] * arms, compute_uv=False) ** 2
    level = np.log1p(eigenvalues / ridge).sum() - 2 * np.log(probability("delta", delta))
    noise = non_negative("noise_bound", noise_bound) * np.sqrt(level)
    return float(noise + np.sqrt(ridge) * non_negative("norm_bound", norm_bound))


def _weighted_arms(features: ArrayLike, name: str, values: ArrayLike) -> tuple[Floats, Floats]:
    arms = matrix("features", features)
    weights = vector(name, values, len(arms))
    if (weights < 0).any():
        raise ValueError(f"{name} must be at least 0, not {weights.min()}")
    return arms, weights
