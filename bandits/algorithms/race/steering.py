"""Where to pull, by estimates that a round's shift cannot move. The guarantee needs none of it.

An open pair, of a leader and a rival that it has yet to beat, has the `hardness`
1/((ĝ + ε)² + 2 se²), for its estimated gap ĝ and that gap's standard error.
"""

import numpy as np

from bandits._checks import Booleans, Floats, Integers
from bandits._jit import inner
from bandits.algorithms.race.duels import fit_round, most_squares
from bandits.algorithms.race.evidence import Geometry, Round

_DESIGN_STEPS = 8
_EVEN_PART = 0.02  # multiplicative steps could never revive a share of 0


@inner
def refit(
    old: Floats, before: np.ndarray, n: Integers, sums: Floats, shift: float
) -> tuple[Floats, float]:
    """New means and shift, for arms with the `old` means of `before` pulls, and n more pulls."""
    surprise, share = sums / n - old, n / (before + n)
    if before.sum() > 0:
        shift = np.dot(before * share, surprise) / np.dot(before, share)
    return old + share * (surprise - shift), shift


class ArmEstimates:
    """Least squares with an effect for each round, done one round at a time.

    A round's effect is fitted against the estimates so far, and is not revised. That costs K steps
    a round, and is the exact solution when the arms keep their shares.
    """

    def __init__(self, n_arms: int, *, bounded: bool) -> None:
        self.means = np.full(n_arms, np.nan)
        self._bounded, self._shift = bounded, 0.0
        self._counts, self._sums, self._squares = np.zeros((3, n_arms))

    def update(self, round_: Round) -> None:
        pulled = np.flatnonzero(round_.counts)
        if pulled.size < 2:  # one arm alone cannot be told from the round's effect
            return
        n, sums, before = round_.counts[pulled], round_.sums[pulled], self._counts[pulled]
        old = np.where(before > 0, self.means[pulled], 0)
        self.means[pulled], self._shift = refit(old, before, n, sums, self._shift)
        self._counts[pulled] += n
        if self._bounded:
            deviations = np.inf if round_.deviations is None else round_.deviations[pulled]
            self._sums[pulled] += sums
            self._squares[pulled] += most_squares(n, sums, deviations)

    def gap_variances(self, a: Integers, b: Integers) -> Floats:
        """Rough variances of μ̂_a − μ̂_b. An arm with no estimate counts as having one pull."""
        n = np.maximum(self._counts, 1)
        variances = 1 / n
        if self._bounded:
            variances = (np.maximum(self._squares - self._sums**2 / n, 0) + 0.25) / n**2
        return variances[a] + variances[b]


class LinearEstimates:
    """Least squares on the features, with an effect for each round if they have an intercept."""

    def __init__(self, space: Geometry) -> None:
        self.means = np.full(len(space.targets), np.nan)
        self._space, d = space, space.arms.shape[1]
        self._design, self._response = np.zeros((d, d)), np.zeros(d)
        self._inverse = np.eye(d)
        self._counts, self._total = np.zeros(len(space.arms)), 0.0

    def update(self, round_: Round) -> None:
        space, pulled = self._space, np.flatnonzero(round_.counts)
        if pulled.size == 0:
            return
        x, n, sums = space.arms[pulled], round_.counts[pulled], round_.sums[pulled]
        self._counts[pulled] += n
        self._total += sums.sum()
        if space.has_intercept:
            x, sums = x - n @ x / n.sum(), sums - n * (sums.sum() / n.sum())
        self._design += (x.T * n) @ x
        self._response += sums @ x
        self._inverse = regular_inverse(self._design)
        theta = self._inverse @ self._response
        self.means = (space.targets @ theta)[space.original]
        if space.has_intercept:
            self.means += (self._total - self._counts @ space.arms @ theta) / self._counts.sum()

    def gap_variances(self, a: Integers, b: Integers) -> Floats:
        y = self._space.targets[a] - self._space.targets[b]
        return (y @ self._inverse * y).sum(axis=-1)


def regular_inverse(design: Floats) -> Floats:
    """The inverse, with a ridge so slight that it matters only where the matrix is singular."""
    return np.linalg.inv(design + 1e-11 * (design.trace() + 1e-3) * np.eye(len(design)))


@inner
def hardness_of(gaps: Floats, variances: Floats) -> Floats:
    return 1 / (np.fmax(gaps, 0) ** 2 + 2 * variances)  # a gap with no estimate counts as 0


@inner
def in_doubt(gaps: Floats, variances: Floats, growth: Floats) -> Booleans:
    """Whether the pulls have grown exp(z²/2)-fold since an arm z standard errors behind went."""
    return np.fmax(gaps, 0) ** 2 < 2 * np.log(growth) * variances


@inner
def arm_counts(n_arms: int, a: Integers, b: Integers, hardness: Floats, size: float) -> Integers:
    """About `size` pulls in proportion to the needs, or more, so that each pair gets one."""
    pulls = size * (hardness / arm_needs(n_arms, a, b, hardness).sum())
    return np.rint(arm_needs(n_arms, a, b, np.maximum(pulls, 1))).astype(np.int64)


@inner
def arm_needs(n_arms: int, a: Integers, b: Integers, of_pairs: Floats) -> Floats:
    """An arm needs the root of the sum of the squares of what its pairs need."""
    return np.sqrt(np.bincount(a, of_pairs**2, n_arms) + np.bincount(b, of_pairs**2, n_arms))


def tie_needs(n_arms: int, a: Integers, b: Integers) -> Floats:
    """Among near ties the gaps are mostly noise, so each arm needs (its number of pairs)^¼.

    A leader that will stay needs the square root, and one that may not needs no more than a rival.
    """
    return np.power(np.bincount(np.append(a, b), minlength=n_arms), 0.25)


def design_shares(arms: Floats, directions: Floats, hardness: Floats, pulls: Integers) -> Floats:
    """Lower Σ (hardness × ‖y‖²)², in the norm of A(α)⁻¹, starting from the `pulls` so far."""
    shares = pulls / max(pulls.sum(), 1) + _EVEN_PART / len(arms)
    squares = (hardness / hardness.max()) ** 2
    for _ in range(_DESIGN_STEPS):
        solved = directions @ regular_inverse((arms.T * shares) @ arms)
        weights = squares * (solved * directions).sum(axis=1)
        usefulness = (arms @ ((solved.T * weights) @ solved) * arms).sum(axis=1)
        shares = shares * np.sqrt(np.maximum(usefulness, 0))
        shares /= shares.sum()
    return shares


def design_counts(
    arms: Floats, directions: Floats, shares: Floats, size: float, rng: np.random.Generator
) -> Integers:
    """Round at random, and then add arms until the round can estimate every direction."""
    ends = np.floor(shares.cumsum() * max(round(size), 2 * arms.shape[1]) + rng.random())
    counts = np.diff(ends, prepend=0).astype(np.int64)
    for _ in range(arms.shape[1]):
        fit = fit_round(arms, counts, np.zeros(len(arms)))
        missed = directions[~fit.sees(directions)] @ fit.unseen
        if missed.size == 0:
            break
        beyond = arms @ fit.unseen
        reach = (beyond @ (missed.T @ missed) * beyond).sum(axis=1)
        counts[np.argmax(np.where(counts > 0, -1, reach * (shares + 1e-9)))] += 1
    return counts
