"""Least squares on arms with features: θ̂ = A⁺ Σ S_k x_k, where A = Σ N_k x_k x_kᵀ.

`gram` and the kernels after it may run at every pull. Their vectors are the columns of a d × n
table, so that the long loop is the inner one. Each result goes into the last argument, since
allocating it, or calling LAPACK, would cost more than the sums.
"""

import math

import numpy as np
import scipy

from bandits._checks import Floats, Integers
from bandits._jit import kernel

# An eigenvalue this far below the largest is rounding error: no pull has gone in its direction.
_UNEXPLORED = 1e-13


@kernel
def fitted_means(eigenvalues: Floats, rotated: Floats, sums: Floats) -> Floats:
    """Each arm's xᵀθ̂, from the arms in a basis in which A is diagonal."""
    means = np.zeros(len(rotated))
    for i in range(len(eigenvalues)):
        if eigenvalues[i] > 0:
            moment = 0.0
            for k in range(len(rotated)):
                moment += sums[k] * rotated[k, i]
            for k in range(len(rotated)):
                means[k] += rotated[k, i] * moment / eigenvalues[i]
    return means


@kernel
def diagonalise(arms: Floats, counts: Floats | Integers) -> tuple[Floats, Floats]:
    """The eigenvalues of A, increasing and 0 where unexplored, and the arms in its eigenbasis."""
    n_arms, rank = arms.shape
    design = np.zeros((rank, rank))
    for k in range(n_arms):
        for i in range(rank):
            for j in range(rank):
                design[i, j] += counts[k] * arms[k, i] * arms[k, j]
    eigenvalues, eigenvectors = np.linalg.eigh(design)
    rotated = np.zeros((n_arms, rank))
    for i in range(rank):
        if eigenvalues[i] <= _UNEXPLORED * eigenvalues[rank - 1]:
            eigenvalues[i] = 0.0
        for k in range(n_arms):
            for j in range(rank):
                rotated[k, i] += arms[k, j] * eigenvectors[j, i]
    return eigenvalues, rotated


def design_coordinates(
    arms: Floats, counts: Integers | Floats, points: Floats | None = None
) -> Floats:
    """The arms in a basis in which A is the identity, for counts (K, or batches × K) above 0.

    There ‖x_i − x_j‖ in A⁻¹ is a distance. Unlike `diagonalise`, this copes with counts 10¹⁵ apart.
    Other `points` may be asked for instead, and then it is enough that the pulled arms span.
    """
    roots = np.sqrt(counts)[..., None]
    if points is None and arms.shape[0] == arms.shape[1]:  # independent arms share no information
        return np.eye(len(arms)) / roots
    factor = np.linalg.qr(roots * arms, mode="r")
    return (arms if points is None else points) @ np.linalg.inv(factor)


def spanning_arms(arms: Floats) -> Integers:
    """As many arms as there are columns, chosen greedily to span the most volume."""
    return scipy.linalg.qr(arms.T, mode="r", pivoting=True)[1][: arms.shape[1]]


@kernel
def squared_distance(points: Floats, a: int, b: int) -> float:
    total = 0.0
    for i in range(points.shape[1]):
        total += (points[a, i] - points[b, i]) ** 2
    return total


@kernel
def gram(columns: Floats, weights: Floats, out: Floats) -> None:
    """Σ w_k x_k x_kᵀ."""
    for i in range(len(out)):
        for j in range(i + 1):
            total = 0.0
            for k in range(weights.size):
                total += weights[k] * columns[i, k] * columns[j, k]
            out[i, j] = out[j, i] = total


@kernel
def invert(matrix: Floats, ridge: float, out: Floats) -> None:
    """(A + ridge I)⁻¹, which must be positive definite. `out` may be A."""
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            out[i, j] = matrix[i, j]
        out[i, i] += ridge
    gauss_jordan(out, None)


@kernel
def gauss_jordan(matrix: Floats, columns: Floats | None) -> float:
    """Invert a positive definite A in place. Given `columns` x: make them A⁻¹x, return ln det A."""
    rank, log_determinant = len(matrix), 0.0
    for p in range(rank):
        pivot, matrix[p, p] = matrix[p, p], 1.0
        # x/p and x(1/p) round differently, and on symmetric arms that decides a seeded run's pulls.
        for j in range(rank):
            matrix[p, j] = matrix[p, j] * (1 / pivot) if columns is None else matrix[p, j] / pivot
        if columns is not None:
            log_determinant += math.log(pivot)
            for k in range(columns.shape[1]):
                columns[p, k] /= pivot
        for i in range(rank):
            if i != p:
                factor, matrix[i, p] = matrix[i, p], 0.0
                for j in range(rank):
                    matrix[i, j] -= factor * matrix[p, j]
                if columns is not None:
                    for k in range(columns.shape[1]):
                        columns[i, k] -= factor * columns[p, k]
    return log_determinant


@kernel
def forms(matrix: Floats, columns: Floats, out: Floats) -> None:
    """x_kᵀ A x_k for each column, where A is symmetric."""
    for k in range(out.size):
        out[k] = 0.0
    for i in range(len(matrix)):
        for j in range(i + 1):
            entry = matrix[i, j] if i == j else 2 * matrix[i, j]
            for k in range(out.size):
                out[k] += entry * columns[i, k] * columns[j, k]


@kernel
def products(vector: Floats, columns: Floats, out: Floats) -> None:
    """vᵀ x_k for each column."""
    for k in range(out.size):
        out[k] = 0.0
    for i in range(vector.size):
        entry = vector[i]
        for k in range(out.size):
            out[k] += entry * columns[i, k]


@kernel
def combine(columns: Floats, weights: Floats, out: Floats) -> None:
    """Σ w_k x_k."""
    for i in range(out.size):
        total = 0.0
        for k in range(weights.size):
            total += weights[k] * columns[i, k]
        out[i] = total
