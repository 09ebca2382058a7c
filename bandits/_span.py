"""The subspace that a set of arms spans, which is all that their rewards can reveal of θ."""

import numpy as np

from bandits._checks import Booleans, Floats

# Arms this close in balanced coordinates differ only by rounding, as 0.1 + 0.2 does from 0.3.
COPY_DISTANCE = 1e-13
MOST_ARMS, MOST_ENTRIES = 100_000, 10**7


def check_size(features: Floats, user: str, most_arms: int = MOST_ARMS) -> Floats:
    """Refuse at once what would run for days, or run out of memory."""
    if len(features) > most_arms or features.size > MOST_ENTRIES:
        raise ValueError(
            f"{user} takes at most {most_arms:,} arms, and {MOST_ENTRIES:,} numbers in their "
            f"features, but features has the shape {features.shape}"
        )
    return features


def join_copies(features: Floats) -> Floats:
    """Give arms that differ only by rounding the first one's features, so that they tie exactly."""
    steps = np.diff(np.sort(features, axis=0), axis=0, prepend=0)
    levels = (steps > 1e-14 * np.abs(features).max(axis=0, initial=0)).cumsum(axis=0)
    ranks = np.take_along_axis(levels, features.argsort(axis=0).argsort(axis=0), axis=0)
    _, first, group = np.unique(ranks, axis=0, return_index=True, return_inverse=True)
    return features[first[group.ravel()]]


def span_basis(arms: Floats) -> Floats:
    """An orthonormal basis of the span of the rows of `arms`, as the columns of a d × r array.

    The rank r is that of `numpy.linalg.matrix_rank`, so it does not depend on the scale.
    """
    _, singular_values, rotation = np.linalg.svd(arms, full_matrices=False)
    rounding_error = singular_values.max(initial=0) * max(arms.shape) * np.finfo(float).eps
    return np.ascontiguousarray(rotation[singular_values > rounding_error].T)


def span_coordinates(arms: Floats) -> Floats:
    """The arms in an orthonormal basis of their span: a K × r array of rank r.

    Lengths and inner products are unchanged, equal arms stay equal, and a zero arm stays zero.
    """
    # A matrix product may round two equal rows differently, so each distinct row is done once.
    distinct, position = np.unique(arms, axis=0, return_inverse=True)
    return (distinct @ span_basis(arms))[position.ravel()]


def balanced_coordinates(arms: Floats) -> Floats:
    """The arms in a basis of their span in which Σ x xᵀ is the identity.

    Least squares predicts the same means, with the same variances, in every basis. In this one
    the units of the features have dropped out, which keeps the arithmetic accurate.
    """
    # Without this, a feature in small units would pass for the rounding error of a large one.
    units = np.abs(arms).max(axis=0, initial=0)
    arms = span_coordinates(arms / np.where(units > 0, units, 1))
    return arms / np.linalg.norm(arms, axis=0)


def shared_coordinates(features: Floats, targets: Floats | None) -> tuple[Floats, Floats]:
    """The arms in balanced coordinates, and in the same basis the targets, less the first target.

    Only differences of targets matter, so only those must lie in the span of the arms. Without
    `targets`, the choice is among the arms themselves.
    """
    arms = balanced_coordinates(features)
    if targets is None:
        return arms, arms
    units = np.abs(features).max(axis=0)
    units = np.where(units > 0, units, np.abs(targets).max(axis=0) + np.finfo(float).tiny)
    distinct, position = np.unique((targets - targets[0]) / units, axis=0, return_inverse=True)
    # The columns of `arms` are orthonormal, so the features are `arms` @ `basis`.
    basis = arms.T @ (features / units)
    found = distinct @ np.linalg.pinv(basis, rcond=0)
    excess = np.linalg.norm(found @ basis - distinct, axis=1)
    hidden = excess > 1e-9 * np.linalg.norm(distinct, axis=1) + COPY_DISTANCE
    refuse_hidden(hidden[position.ravel()])
    return arms, found[position.ravel()]


def refuse_hidden(targets: Booleans) -> None:
    if targets.any():
        raise ValueError(
            f"no pulls can compare targets 0 and {targets.argmax()}: "
            "their difference lies outside the span of the arms' features"
        )


def is_linear(features: Floats, means: Floats) -> bool:
    """Whether the means are linear in the features, up to rounding."""
    basis = balanced_coordinates(features)
    size = abs(means).max()
    # Means that lie close together, far from 0, get less, or the allowance would swamp their gaps.
    rounding = min(1e-9 * size, 1e-6 * np.ptp(means) + 1e-13 * size)
    return bool(abs(means - basis @ (means @ basis)).max() <= rounding)
