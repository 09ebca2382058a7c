"""RAGE (Fiez, Jain, Jamieson and Ratliff, 2019): halve the widths in each phase, and eliminate."""

import math
from functools import lru_cache

import numpy as np
import scipy

from bandits._checks import Booleans, Floats, Integers
from bandits._jit import kernel
from bandits._span import COPY_DISTANCE, check_size, shared_coordinates
from bandits.core.protocol import Outcome, PhasedAlgorithm, PhasedRun, Phases, SubGaussian
from bandits.core.state import Problem
from bandits.theory.designs import EVEN_PART, QUICK_TOLERANCE, differences, minimax_design, reweight
from bandits.theory.least_squares import design_coordinates, squared_distance

MOST_TARGETS, MOST_WORK = 20_000, 5 * 10**6  # a round of `reweight` costs K d²
_NEW_PAIRS, _FEW_TARGETS = 64, 50


class RAGE(SubGaussian, PhasedAlgorithm):
    """Find the best arm, or the best target, of a linear bandit in phases of growing precision.

    Phase t pulls a design for the differences of the survivors, until each of their confidence
    widths is at most σ/2ᵗ. It fits least squares to that phase alone, and drops every survivor
    that another beats by more than the width. A design uses at most d(d + 1)/2 + 1 arms, so a run
    can take fewer than K pulls. It is due to Fiez, Jain, Jamieson and Ratliff (2019).

    For sub-Gaussian noise, chapter 15 proves that it errs with probability at most δ, and that its
    pulls are within logarithmic factors of the lower bound at every δ.

    Parameters
    ----------
    delta : float
        The allowed probability of a wrong answer.
    epsilon : float, default 0
        An answer within `epsilon` of the best mean is right.

    Notes
    -----
    A trace has one entry a phase. Its statistic is the number of survivors, and its threshold 1.
    Copies count as one, and the first is returned. It takes up to 20,000 arms or targets to choose
    among, since a phase compares all pairs of survivors. Each design is within 2% of its optimum.
    Its cost grows faster than K d², which may be at most 5,000,000: say 2,000 arms of rank 50.

    Examples
    --------
    >>> from bandits import RAGE, LinearBandit, simulate
    >>> bandit = LinearBandit([[1, 0], [0, 1], [0.9, 0.3]], [1, 0])
    >>> simulate(RAGE(delta=0.05), bandit, runs=3, rng=0).recommendation
    array([0, 0, 0])
    """

    label, linear, takes_targets = "RAGE", True, True

    def prepare(self, problem: Problem) -> PhasedRun:
        sigma = problem.sigma_for("RAGE")
        arms, targets = shared_coordinates(problem.features_for("RAGE"), problem.targets)
        check_size(targets, "RAGE", MOST_TARGETS)
        if arms.size * arms.shape[1] > MOST_WORK:
            raise ValueError(
                f"RAGE takes K arms of rank d with K d² at most {MOST_WORK:,}, but here K is "
                f"{len(arms):,} and d is {arms.shape[1]}. LazyTrackAndStop can take more"
            )
        distinct = np.sort(np.unique(targets, axis=0, return_index=True)[1])

        @lru_cache(maxsize=256)
        def design(active: tuple[int, ...]) -> tuple[Floats, float]:
            return sparse_pair_design(arms, targets[list(active)])

        def run(rng: np.random.Generator, max_pulls: int) -> Phases:
            active, leader, total = distinct, 0, np.zeros(len(arms), np.int64)
            times: list[int] = []
            n_active: list[int] = []
            stopped = len(active) == 1
            while not stopped and (room := max_pulls - int(total.sum())) > 0:
                t = len(times) + 1
                level = math.log(2 * t**2 * len(targets)) - math.log(self.delta)
                weights, rho = design(tuple(active.tolist()))
                counts = np.ceil(2 * 4**t * rho * level * weights)
                if cut_short := counts.sum() > room:
                    counts = np.diff(np.rint(room * weights.cumsum()).clip(0, room), prepend=0)
                total += counts.astype(np.int64)
                sums = yield counts.astype(np.int64)
                if cut_short:  # such a phase proves nothing
                    break
                # In these coordinates A = I, so a distance is the norm in A⁻¹.
                points = design_coordinates(arms, counts, targets[active])
                means = points @ (sums @ design_coordinates(arms, counts, arms))
                radius, best = sigma * math.sqrt(2 * level), int(np.argmax(means))
                widths = radius * np.linalg.norm(points - points[best], axis=1)
                leader = int(active[best])
                rivals = np.linalg.norm(targets[active] - targets[leader], axis=1) > COPY_DISTANCE
                stopped = bool((means + widths <= means[best] + self.epsilon)[rivals].all())
                active = active[~_beaten(points, means, radius)]
                times.append(int(total.sum()))
                n_active.append(1 if stopped else len(active))
            return Outcome(leader, total, stopped, trace=(times, n_active, [1] * len(times)))

        return run


def sparse_pair_design(arms: Floats, targets: Floats) -> tuple[Floats, float]:
    """A phase's design, and ρ, the largest variance that it leaves a difference of targets."""
    weights = sparsify(arms, pair_design(arms, targets))
    return weights, float(farthest(design_coordinates(arms, weights, targets))[0].max())


def pair_design(arms: Floats, targets: Floats) -> Floats:
    """A design whose largest variance of a difference of targets is within 2% of the least.

    Every share is positive. The pairs are too many to keep, so it is solved for a set of them, to
    which those that it serves worst are added until none is left out by more than 1%.
    """
    weights, lower = np.full(len(arms), 1 / len(arms)), 0.0
    directions = differences(targets) if len(targets) <= _FEW_TARGETS else targets[:0]
    while True:
        variances, partners = farthest(design_coordinates(arms, weights, targets))
        if variances.max() <= lower * (1 + 2 * QUICK_TOLERANCE):
            return weights
        worst = np.argsort(-variances, kind="stable")[:_NEW_PAIRS]
        directions = np.vstack([directions, targets[worst] - targets[partners[worst]]])
        weights, value, lower = reweight(arms.T.copy(), directions.T.copy(), 3000)
        if value > lower * (1 + QUICK_TOLERANCE):
            design = minimax_design(arms, directions, QUICK_TOLERANCE)
            weights = (1 - EVEN_PART) * design.weights + EVEN_PART / len(arms)
            lower = design.lower_bound


def sparsify(arms: Floats, weights: Floats) -> Floats:
    """A design with the same invertible Λ = Σ α_k x_k x_kᵀ, on at most d(d + 1)/2 + 1 arms.

    So many suffice by Carathéodory's theorem, and rounding up then costs at most that many pulls.
    The active-set method of non-negative least squares never uses more arms than it has equations.
    """
    first, second = np.triu_indices(arms.shape[1])
    if len(arms) <= len(first) + 1:
        return weights
    points = design_coordinates(arms, weights, arms)  # there Λ = I, so all directions count alike
    moments = np.vstack([(points[:, first] * points[:, second]).T, np.ones(len(arms))])
    sizes = np.linalg.norm(moments, axis=0)
    scaled, _ = scipy.optimize.nnls(moments / sizes, moments @ weights, maxiter=30 * len(arms))
    shares = scaled / sizes
    return shares / shares.sum()


@kernel
def farthest(points: Floats) -> tuple[Floats, Integers]:
    """For each row, the largest squared distance to another, and which that is."""
    distances, partners = np.zeros(len(points)), np.zeros(len(points), np.int64)
    for a in range(len(points)):
        for b in range(a):
            distance = squared_distance(points, a, b)
            if distance > distances[a]:
                distances[a], partners[a] = distance, b
            if distance > distances[b]:
                distances[b], partners[b] = distance, a
    return distances, partners


@kernel
def _beaten(points: Floats, means: Floats, radius: float) -> Booleans:
    """For each row, whether another beats it by more than `radius` times their distance."""
    beaten = np.zeros(len(points), np.bool_)
    for a in range(len(points)):
        for b in range(len(points)):
            if means[b] > means[a] and not beaten[a]:
                beaten[a] = means[b] - means[a] > radius * math.sqrt(squared_distance(points, a, b))
    return beaten
