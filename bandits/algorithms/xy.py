"""The XY strategies of Soare, Lazaric and Munos (2014), which fix their pulls a phase at a time."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
import scipy

from bandits._checks import Floats, Integers, one_of, positive, probability
from bandits._jit import inner, kernel
from bandits._span import balanced_coordinates, check_size
from bandits.core.protocol import Outcome, PhasedAlgorithm, PhasedRun, Phases, SubGaussian
from bandits.core.state import Problem, first_argmax
from bandits.rewards import RewardModel
from bandits.theory import designs
from bandits.theory.least_squares import design_coordinates, fitted_means, squared_distance
from bandits.theory.rounding import round_design
from bandits.theory.widths import squared_norms, static_radius

_BLOCK = 256  # checkpoints that are drawn and tested together
_CACHE_BYTES = 2**27

Active = tuple[int, ...]
Block = tuple[Integers, Integers, Floats]  # for each checkpoint: the total, the counts, the arms


class XYAlgorithm(SubGaussian, PhasedAlgorithm):
    """An algorithm that fixes its pulls before it sees their rewards, as the static bound needs."""

    linear, most_arms = True, designs.MOST_COMPARED

    def __init__(self, *, delta: float, noise_bound: float | None = None) -> None:
        super().__init__(delta=delta)
        self.noise_bound = None if noise_bound is None else positive("noise_bound", noise_bound)

    def _setting(self, problem: Problem) -> tuple[Floats, Integers, float]:
        """The arms in balanced coordinates, labels that are equal for copies, and R."""
        features = check_size(problem.features_for(self.label), self.label, self.most_arms)
        arms = balanced_coordinates(features)
        return arms, np.unique(arms, axis=0, return_inverse=True)[1].ravel(), self._noise(problem)


@lru_cache(maxsize=256)
def xy_weights(features: bytes, n_arms: int, candidates: Active) -> Floats:
    """The XY design. For over 12 arms, one within 1% of the optimum, which is far cheaper."""
    table = np.frombuffer(features).reshape(n_arms, -1)  # an array cannot be a key
    tolerance = designs.TOLERANCE if n_arms <= 12 else 0.01
    return designs.xy_design(table, candidates, tolerance=tolerance).weights


@inner
def means_of(points: Floats, sums: Floats) -> Floats:
    """The fitted means, from the arms in `design_coordinates`."""
    return fitted_means(np.ones(points.shape[1]), points, sums)


def random_leader(means: Floats, rng: np.random.Generator) -> int:
    """The arm of best mean, at random among those that only rounding separates."""
    return int(rng.choice(np.flatnonzero(means >= means.max() - 1e-13 * np.abs(means).max())))


def least_pulls(variance: Callable[[int], float], target: float, start: int, cap: int) -> int:
    """The least n from `start` at which a falling `variance` is at most `target`, or `cap` + 1."""
    return start + bisect_left(range(start, cap + 1), True, key=lambda n: variance(n) <= target)


class XYStatic(XYAlgorithm):
    """Follow the XY design until the static bound separates the leader from every other arm.

    Each arm is pulled once, and from then on the arm furthest behind its share; ties between
    counts go to the lowest index. The rule is tested after every pull up to the 2,000th, and then
    each time that the total has grown by 0.1%. It errs with probability at most δ.
    It is due to Soare, Lazaric and Munos (2014).

    Parameters
    ----------
    delta : float
        The error probability allowed.
    noise_bound : float, optional
        The sub-Gaussian constant R; by default that of the reward model.

    Notes
    -----
    Rewards are drawn up to 256 tests ahead, so a `ReplayBandit` needs a third more of them, and
    256 to spare. For more than 12 arms the design is solved to within 1% of its optimum. It
    compares all pairs of arms, so its cost grows as K², and it takes up to 3,000. Arms whose
    features differ only by rounding count as one. If two others tie for best, the run goes on
    until `max_pulls`.

    Examples
    --------
    >>> from bandits import LinearBandit, XYStatic, simulate
    >>> bandit = LinearBandit([[1, 0], [0, 1], [0.5, 0.5]], [1, 0])
    >>> runs = simulate(XYStatic(delta=0.05), bandit, runs=3, rng=0)
    >>> runs.recommendation, runs.counts[:, 2]
    (array([0, 0, 0]), array([1, 1, 1]))
    """

    label = "XY-static"

    def prepare(self, problem: Problem) -> PhasedRun:
        arms, labels, noise = self._setting(problem)
        block_after = _schedule(np.asarray(problem.features).tobytes(), len(arms))

        def run(rng: np.random.Generator, cap: int) -> Phases:
            counts, sums = np.zeros(len(arms), np.int64), np.zeros(len(arms))
            path = []
            while True:
                times, planned, points = block_after(int(counts.sum()), cap)
                new_pulls = np.diff(planned, axis=0, prepend=[counts])
                block_sums = sums + (yield new_pulls).cumsum(axis=0)
                statistic = _least_separation(points, block_sums, labels)
                radius = static_radius(times, len(arms) ** 2, self.delta, noise_bound=noise)
                passed = statistic > radius
                last = int(passed.argmax()) if passed.any() else len(passed) - 1
                counts, sums = planned[last], block_sums[last]
                path.append([part[: last + 1] for part in (times, statistic, radius)])
                if passed.any() or times[last] == cap:
                    break
            trace = tuple(map(np.concatenate, zip(*path, strict=True)))
            answer = random_leader(means_of(points[last], sums), rng)
            return Outcome(answer, counts.copy(), bool(passed.any()), trace)

        return run


@lru_cache(maxsize=1)
def _schedule(features: bytes, n_arms: int) -> Callable[[int, int], Block]:
    """The block that follows a number of pulls. All runs on the same arms share the blocks."""
    arms = balanced_coordinates(np.frombuffer(features).reshape(n_arms, -1))
    weights = xy_weights(features, n_arms, tuple(range(n_arms)))

    @lru_cache(maxsize=_CACHE_BYTES // (_BLOCK * (arms.nbytes + weights.nbytes)))
    def block_after(pulls: int, cap: int) -> Block:
        times = _checkpoints(max(pulls, n_arms - 1), cap)
        counts = round_design(weights, times)
        return times, counts, design_coordinates(arms, counts)

    return block_after


def _checkpoints(pulls: int, cap: int) -> Integers:
    """The next block of totals at which the rule is tested."""
    times: list[int] = []
    while len(times) < _BLOCK and pulls < cap:
        pulls = min(pulls + max(1, pulls // 1000), cap)
        times.append(pulls)
    return np.array(times, np.int64)


@kernel
def _least_separation(points: Floats, sums: Floats, labels: Integers) -> Floats:
    """At each checkpoint, the least (μ̂_a − μ̂_b) / ‖x_a − x_b‖ over the leader's rivals b."""
    statistic = np.full(len(points), np.inf)
    for n in range(len(points)):
        means = means_of(points[n], sums[n])
        a = first_argmax(means)
        for b in range(labels.size):
            if labels[b] != labels[a]:
                variance = squared_distance(points[n], a, b)
                statistic[n] = min(statistic[n], (means[a] - means[b]) / np.sqrt(variance))
    return statistic


class XYAdaptive(XYAlgorithm):
    """Run static phases on the XY design of the active arms, and discard arms after each.

    A phase pulls each arm once, follows its design for at least one more pull, and uses no earlier
    reward. Ties between counts go to the lowest index. Let v be the largest variance of a
    difference of active arms, and n the length of the phase. Both forms err with probability at
    most δ; the proof takes `alpha` ≤ 0.99. It is due to Soare, Lazaric and Munos (2014).

    Parameters
    ----------
    delta : float
        The error probability allowed.
    alpha : float
        The shrink factor, between 0 and 1.
    eliminate : {"permanent", "per-phase"}
        With ``"permanent"`` a discarded arm is gone for good, and a phase ends once v/n is `alpha`
        times what it was after the last. ``"per-phase"`` is the form that Xu, Honda and Sugiyama
        (2018) ran: each phase judges all the arms afresh, so they can return, and it ends once v
        itself has shrunk by `alpha`. Two arms may then take turns to return, until `max_pulls`.
    noise_bound : float, optional
        The sub-Gaussian constant R; by default that of the reward model.

    Notes
    -----
    A trace has one entry a phase. Its statistic is the number of arms left, and its threshold 1.
    For more than 12 arms each design is solved to within 1% of its optimum. Arms whose features
    differ only by rounding count as one. If two others tie for best, the run goes on until
    `max_pulls`. It takes up to 3,000 arms.

    Examples
    --------
    >>> from bandits import LinearBandit, XYAdaptive, simulate
    >>> bandit = LinearBandit([[1, 0], [0, 1], [0.9, 0.3]], [1, 0])
    >>> simulate(XYAdaptive(delta=0.05), bandit, runs=3, rng=0).recommendation
    array([0, 0, 0])
    """

    label = "XY-adaptive"

    def __init__(
        self,
        *,
        delta: float,
        alpha: float = 0.1,
        eliminate: str = "permanent",
        noise_bound: float | None = None,
    ) -> None:
        super().__init__(delta=delta, noise_bound=noise_bound)
        self.alpha = probability("alpha", alpha)
        self.eliminate = one_of("eliminate", eliminate, ("permanent", "per-phase"))

    def proved(self, rewards: RewardModel) -> bool:
        return super().proved(rewards) and self.alpha <= 0.99

    def prepare(self, problem: Problem) -> PhasedRun:
        arms, labels, noise = self._setting(problem)
        n_arms, rank = arms.shape
        permanent, everyone = self.eliminate == "permanent", tuple(range(n_arms))

        @lru_cache(maxsize=4096)
        def plan(active: Active, target: float, cap: int) -> tuple[Floats, int, float]:
            """A phase's design and length, and the uncertainty that it leaves."""
            weights = xy_weights(np.asarray(problem.features).tobytes(), n_arms, active)

            def uncertainty(pulls: int) -> float:
                points = design_coordinates(arms, round_design(weights, pulls))[list(active)]
                variance = scipy.spatial.distance.pdist(points, "sqeuclidean").max()
                return variance / pulls if permanent else variance

            length = least_pulls(uncertainty, target, n_arms + 1, cap)
            return weights, length, uncertainty(min(length, cap))

        def survivors(judged: Active, counts: Integers, sums: Floats) -> Active:
            """The arms among `judged` that none of them beats by more than the width."""
            points, k = design_coordinates(arms, counts), np.array(judged)
            means = means_of(points, sums)[k]
            radius = static_radius(counts.sum(), n_arms**2, self.delta, noise_bound=noise)
            widths = radius * scipy.spatial.distance.cdist(points[k], points[k])
            beats = means[:, None] - means > widths
            return tuple(k[~(beats & (labels[k, None] != labels[k])).any(axis=0)].tolist())

        def run(rng: np.random.Generator, cap: int) -> Phases:
            total, total_sums = np.zeros(n_arms, np.int64), np.zeros(n_arms)
            active, uncertainty = everyone, 1 / (rank * (rank + 1) + 1) if permanent else 1.0
            times, n_active, stopped = [], [], False
            while not stopped and (room := cap - int(total.sum())) > 0:
                weights, length, uncertainty = plan(active, self.alpha * uncertainty, cap)
                counts = (np.arange(n_arms) < room).astype(np.int64)  # if the cap cuts the opening
                if room >= n_arms:
                    counts = round_design(weights, min(length, room))
                sums = yield counts
                total, total_sums = total + counts, total_sums + sums
                if length <= room:
                    active = survivors(active if permanent else everyone, counts, sums)
                    stopped = len(set(labels[list(active)])) == 1
                times.append(total.sum())
                n_active.append(len(set(labels[list(active)])))
            # If the run stopped, the active arms are copies of one; if not, all rewards may vote.
            means = means_of(design_coordinates(arms, total), total_sums)[list(active)]
            trace = times, n_active, [1] * len(times)
            return Outcome(active[random_leader(means, rng)], total, stopped, trace)

        return run


class XYOracle(XYAlgorithm):
    """Follow the design of `oracle_complexity` until every width is at most the true gap.

    The pulls and the stopping time depend on θ and not on the rewards, so this cannot be run in a
    real experiment. The answer is the least-squares leader, which is wrong with probability at
    most δ. Each arm is pulled at least once, and ties between counts go to the lowest index.
    It takes up to 10,000 arms. It is the yardstick of Soare, Lazaric and Munos (2014).

    Parameters
    ----------
    delta : float
        The error probability allowed. The radius divides it by K, not K², since only the
        directions from the best arm matter.
    noise_bound : float, optional
        The sub-Gaussian constant R; by default that of the reward model.

    Examples
    --------
    >>> from bandits import LinearBandit, XYOracle, simulate
    >>> bandit = LinearBandit([[1, 0], [0, 1]], [1, 0])
    >>> simulate(XYOracle(delta=0.05), bandit, runs=2, rng=0).stopping_time
    array([500, 500])
    """

    label = "XY-oracle"
    oracle, most_arms = True, 10_000

    def prepare(self, problem: Problem) -> PhasedRun:
        arms, _, noise = self._setting(problem)
        if problem.truth is None:
            raise ValueError("XY-oracle must be given the true bandit, as only `simulate` can do")
        weights = designs.oracle_complexity(problem.truth).weights
        directions = designs.oracle_directions(arms, problem.truth.gaps)

        def variance(pulls: int) -> float:
            if directions is None:
                return np.inf
            return squared_norms(arms, round_design(weights, pulls), directions).max(initial=0)

        @cache
        def stopping_time(cap: int) -> int:
            """The radius grows with n, so meet the present one, and repeat until that suffices."""
            previous, pulls = 0, len(arms)
            while previous < pulls <= cap:
                radius = float(static_radius(pulls, len(arms), self.delta, noise_bound=noise))
                previous, pulls = pulls, least_pulls(variance, 1 / radius**2, pulls, cap)
            return pulls

        def run(rng: np.random.Generator, cap: int) -> Phases:
            counts = round_design(weights, min(stopping_time(cap), cap))
            means = means_of(design_coordinates(arms, counts), (yield counts))
            return Outcome(random_leader(means, rng), counts, stopping_time(cap) <= cap)

        return run
