"""Linear bandits from a table of features, by the recipe of Xu, Honda and Sugiyama (2018)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bandits._checks import Floats, Seed, filled, generator, integer, matrix, positive, vector
from bandits.instances import LinearBandit

Window = tuple[float, float]
REGULARIZATION = 0.01


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FeatureModel:
    """A linear model of outcomes coded -1 and +1, from which bandit instances are drawn.

    `fit_feature_model`, `fit_movielens` and `fit_yahoo` return one. For other windows, use
    ``dataclasses.replace(model, best_window=..., other_window=...)``.

    Attributes
    ----------
    theta : ndarray
        The fitted parameter, which the instances take as the truth.
    features : ndarray
        The rows from which arms are drawn.
    best_window, other_window : tuple of float
        The open intervals that hold the best arm's mean and the other arms' means. Every gap
        exceeds the distance between the two.
    description : str
        What the model was fitted to, and what was left out. Printing the model shows it.
    """

    theta: Floats
    features: Floats
    best_window: Window
    other_window: Window
    description: str

    def __post_init__(self) -> None:
        for name in ("best_window", "other_window"):
            ends = tuple(vector(name, getattr(self, name)).tolist())
            if len(ends) != 2 or not -1 <= ends[0] < ends[1] <= 1:
                raise ValueError(f"{name} must be (low, high) with -1 <= low < high <= 1: {ends}")
            object.__setattr__(self, name, ends)
        best, other = self.best_window, self.other_window
        if best[0] < other[1]:
            raise ValueError(f"best_window must lie above other_window {other}, but it is {best}")

    def __repr__(self) -> str:
        return self.description

    def sample_bandit(self, n_arms: int, *, rng: Seed = None) -> LinearBandit:
        """Draw distinct rows as arms: one from `best_window` and the rest from `other_window`.

        Parameters
        ----------
        n_arms : int
            At least 2. The arms come in random order.
        rng : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        LinearBandit
            An arm x pays +1 with probability (1 + xᵀθ)/2, and otherwise -1.
        """
        n_arms = integer("n_arms", n_arms, minimum=2)
        best, others = self._candidates
        if len(best) < 1 or len(others) < n_arms - 1:
            low, middle, high = np.quantile(self.features @ self.theta, [0, 0.5, 1])
            raise ValueError(
                f"n_arms={n_arms} needs 1 row in best_window {self.best_window} and {n_arms - 1} "
                f"in other_window {self.other_window}, but they hold {len(best)} and "
                f"{len(others)} distinct rows. The model's means run from {low:.3g} to "
                f"{high:.3g}, with median {middle:.3g}"
            )
        rng = generator(rng)
        arms = np.vstack([rng.choice(best), rng.choice(others, n_arms - 1, replace=False)])
        return LinearBandit(rng.permutation(arms), self.theta, noise="sign")

    @cached_property
    def _candidates(self) -> list[Floats]:
        means = self.features @ self.theta
        return [
            np.unique(self.features[(low < means) & (means < high)], axis=0)
            for low, high in (self.best_window, self.other_window)
        ]


def fit_feature_model(
    features: ArrayLike,
    outcomes: ArrayLike,
    *,
    best_window: Window,
    other_window: Window,
    regularization: float = REGULARIZATION,
) -> FeatureModel:
    """Fit a ridge regression to binary outcomes, as a source of linear bandits.

    Parameters
    ----------
    features : array_like
        One row an observation. Include a constant column if you want an intercept.
    outcomes : array_like
        One a row: all 0 or 1, or all -1 or +1. They are fitted as -1 and +1.
    best_window, other_window : tuple of float
        Where the best arm's mean and the other means must lie, on the scale from -1 to 1.
    regularization : float
        The ridge penalty λ.

    Returns
    -------
    FeatureModel

    Examples
    --------
    >>> from bandits.datasets import fit_feature_model
    >>> features = [[1, 0]] * 4 + [[0, 1]] * 4
    >>> clicks = [1, 1, 1, 0, 1, 0, 0, 0]
    >>> model = fit_feature_model(features, clicks, best_window=(0, 1), other_window=(-1, 0))
    >>> sorted(model.sample_bandit(2, rng=0).means.round(2).tolist())
    [-0.5, 0.5]
    """
    outcomes = vector("outcomes", outcomes)
    features = filled("features", features, len(outcomes), "outcome")
    regularization = positive("regularization", regularization)
    values = np.unique(outcomes).tolist()
    if not (set(values) <= {0, 1} or set(values) <= {-1, 1}):
        raise ValueError(f"outcomes must be all 0 or 1, or all -1 or +1, but include {values[:5]}")
    signs = np.where(outcomes > 0, 1.0, -1.0)
    return FeatureModel(
        theta=solve_ridge(features.T @ features, features.T @ signs, regularization),
        features=features,
        best_window=best_window,
        other_window=other_window,
        description=f"{features.shape[1]} features fitted to {len(features):,} outcomes",
    )


def interactions(left: ArrayLike, right: ArrayLike) -> Floats:
    """The Kronecker product of two tables, row by row: each feature of one times each of the other.

    Parameters
    ----------
    left, right : array_like
        Tables with equally many rows, such as the features of a user and of the item shown.

    Returns
    -------
    ndarray
        Row i is ``numpy.kron(left[i], right[i])``.

    Examples
    --------
    >>> from bandits.datasets import interactions
    >>> interactions([[1, 2]], [[1, 10, 100]]).tolist()
    [[1.0, 10.0, 100.0, 2.0, 20.0, 200.0]]
    """
    left = matrix("left", left)
    right = matrix("right", right, len(left), "row of left")
    products = left[:, :, None] * right[:, None, :]
    return products.reshape(len(left), left.shape[1] * right.shape[1])


def solve_ridge(gram: Floats, moment: Floats, regularization: float = REGULARIZATION) -> Floats:
    """The ridge estimate from XᵀX and Xᵀy, which can be summed over a stream of rows."""
    penalised = gram + regularization * np.eye(len(gram))
    return np.linalg.solve(penalised, moment).astype(np.float64)
