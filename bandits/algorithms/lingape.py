"""LinGapE (Xu, Honda and Sugiyama, 2018): pull whichever arm best settles the most doubtful gap."""

import math
from functools import partial

import numpy as np

from bandits._checks import Floats, Matrix, of_type, one_of, positive
from bandits._jit import Cache, Constant, RunState, Stream, Struct, inner, kernel
from bandits._span import balanced_coordinates, span_coordinates
from bandits.algorithms.strategy import Sampling, Strategy
from bandits.algorithms.tracking import RatioTable, ratio_table
from bandits.core import protocol
from bandits.core.protocol import ASSIST, CONTINUE, Sampler, Stopper, Verdict
from bandits.core.state import NO_ARM, Problem, State, first_argmax, random_argmax
from bandits.theory.least_squares import combine, gauss_jordan, products


class Ridge(Struct):
    """The ridge estimate, kept up to date pull by pull. Its tables have a column for each arm k.

    Norms are those of A⁻¹, for A = λI + Σ N_k x_k x_kᵀ. Any n pulls of one arm a change A by a
    matrix of rank one. So, by the Sherman–Morrison formula, the estimates and variances move by
    multiples of the influences z_k = x_kᵀ A⁻¹ x_a. While one arm is repeated only those two
    multiples change, in O(1). The tables take them in when another arm is pulled, in O(Kd).

    A fresh solve, in O(Kd²), is due whenever det A has doubled. No variance can then have lost more
    than half of its value to a run of subtractions, so rounding errors stay small.
    """

    features: Constant[Matrix]  # x_k; they span their space
    regularization: Constant[float]
    leader: Cache[int] = 0  # the arm from which gaps are measured
    means: Cache[Floats]  # x_kᵀθ̂
    variances: Cache[Floats]  # ‖x_k − x_leader‖²
    leverages: Cache[Floats]  # ‖x_k‖²
    solved: Cache[Matrix]  # A⁻¹x_k
    log_determinant: Cache[float] = 0.0  # ln det(A/λ) at the last fresh solve
    log_growth: Cache[float] = 0.0  # its growth since
    # The shortcut: the n pulls of one arm that the tables still lack.
    repeated: Cache[int] = NO_ARM
    influences: Cache[Floats]
    weight: Cache[float] = 0.0  # n/(1 + n z_a)
    step: Cache[float] = 0.0  # the sum of their residuals, over 1 + n z_a
    scratch: Cache[Floats]

    def solve_afresh(self, state: State) -> None:
        """The plain formulas, from the counts and sums. A shared lead goes to the lowest index."""
        x, solved, (dimension, n_arms) = self.features, self.solved, self.features.shape
        design, theta = np.empty((dimension, dimension)), np.empty(dimension)
        for c in range(dimension):
            for k in range(n_arms):
                solved[c, k] = x[c, k]
            for e in range(c + 1):
                entry = self.regularization if c == e else 0.0
                for k in range(n_arms):
                    entry += state.counts[k] * solved[c, k] * solved[e, k]
                design[c, e] = design[e, c] = entry
        log_of_ridge = dimension * math.log(self.regularization)
        self.log_determinant = gauss_jordan(design, solved) - log_of_ridge
        combine(solved, state.sums, theta)
        products(theta, x, self.means)
        for k in range(n_arms):
            self.leverages[k] = 0.0
        for c in range(dimension):
            for k in range(n_arms):
                self.leverages[k] += x[c, k] * solved[c, k]
        self.repeated, self.log_growth, self.weight, self.step = NO_ARM, 0.0, 0.0, 0.0
        self.measure_from(first_argmax(self.means))

    def measure_from(self, leader: int) -> None:
        """Differences come first: expanded, close arms lose all precision."""
        x, solved, self.leader = self.features, self.solved, leader
        for k in range(self.variances.size):
            self.variances[k] = 0.0
        for c in range(len(solved)):
            for k in range(self.variances.size):
                self.variances[k] += (x[c, k] - x[c, leader]) * (solved[c, k] - solved[c, leader])

    def influence(self, k: int) -> float:
        """z_k − z_leader: how far a unit of the step moves k's lead."""
        return self.influences[k] - self.influences[self.leader]

    def lead(self, k: int) -> float:
        """(x_k − x_leader)ᵀθ̂."""
        return self.means[k] - self.means[self.leader] + self.step * self.influence(k)

    def variance(self, k: int) -> float:
        """‖x_k − x_leader‖². It is exactly 0 for a copy of the leader."""
        return self.variances[k] - self.weight * self.influence(k) ** 2

    def leverage(self, k: int) -> float:
        """‖x_k‖²."""
        return self.leverages[k] - self.weight * self.influences[k] ** 2

    def covariances(self, j: int) -> Floats:
        """x_kᵀ A⁻¹ (x_j − x_leader) for each k, in the scratch space."""
        result, correction = self.scratch, self.weight * self.influence(j)
        for k in range(result.size):
            result[k] = -correction * self.influences[k]
        for c in range(len(self.solved)):
            direction = self.features[c, j] - self.features[c, self.leader]
            for k in range(result.size):
                result[k] += direction * self.solved[c, k]
        return result

    def add_pull(self, arm: int, reward: float) -> bool:
        """The shortcut: take in one result, and say whether `solve_afresh` can still wait."""
        if arm != self.repeated:
            self.change_arm(arm)
        z = self.influences[arm]
        residual = reward - self.means[arm] - self.step * z
        remaining = 1 - self.weight * z  # the share of the influences that is left
        growth = remaining * z  # this pull multiplies det A by 1 + growth
        gain = remaining / (1 + growth)
        self.step += gain * residual
        self.weight += gain * remaining
        self.log_growth += _log1p(growth)
        return self.log_growth < math.log(2)

    def change_arm(self, arm: int) -> None:
        """Take the last arm's pulls into the tables, and find the influences of `arm`."""
        z, solved, weighted = self.influences, self.solved, self.scratch
        weight, step, on_leader = self.weight, self.step, z[self.leader]
        for k in range(z.size):
            self.means[k] += step * z[k]
            self.variances[k] -= weight * (z[k] - on_leader) ** 2
            self.leverages[k] -= weight * z[k] ** 2
            weighted[k], z[k] = weight * z[k], 0.0
        for c in range(len(solved)):
            of_last_arm, feature = solved[c, self.repeated], self.features[c, arm]
            for k in range(z.size):
                solved[c, k] -= of_last_arm * weighted[k]
                z[k] += feature * solved[c, k]
        self.repeated, self.weight, self.step = arm, 0.0, 0.0


@inner
def _log1p(x: float) -> float:
    """For nearly every pull the series is exact to rounding, and much the quicker."""
    return x * (1 - x * (1 / 2 - x * (1 / 3))) if x < 1e-5 else math.log1p(x)


class Direction(Struct):
    """The paper's Select-direction: the leader, its most dangerous rival, and whether B(t) ≤ ε.

    Late in a run one pull moves the bounds very little. So, while an arm is being repeated, a look
    also finds how far they must move to change any of the three answers, and the next look waits
    until they might have.
    """

    epsilon: Constant[float]
    log_level: Constant[float]  # ln(1/δ)
    noise_bound: Constant[float]  # R
    bias: Constant[float]  # √λ S
    ridge: Cache[Ridge]
    t: Cache[int] = 0  # the round that has been reached
    rival: RunState[int] = NO_ARM  # while rivals are tied, none until `pair` draws one
    bound: Cache[float] = math.inf  # B(t) at the last look
    looks: Cache[int] = 0
    # The shortcut: the notes of `measure_slack`.
    slack: Cache[float] = -math.inf
    sensitivity: Cache[float] = 0.0
    step_seen: Cache[float] = 0.0
    growth_seen: Cache[float] = 0.0

    def select(self, state: State) -> None:
        """Come to this round, from any earlier one."""
        if self.t == state.t:
            return
        repeated = state.last_arm == self.ridge.repeated
        one_behind, self.t = 0 < self.t == state.t - 1, state.t
        updated = one_behind and self.ridge.add_pull(state.last_arm, state.last_reward)
        if not (updated and repeated and self.drift() < self.slack):
            _look_again(state, self, updated, repeated)

    def pair(self, rng: Stream) -> tuple[int, int]:
        """The leader and the rival. A tie is drawn once, however often this is called."""
        if self.rival == NO_ARM:
            bounds, radius = self.ridge.scratch, self.radius()
            for j in range(bounds.size):
                bounds[j] = self.ridge.lead(j) + self.width(j, radius)
            self.rival = random_argmax(bounds, rng)
        return self.ridge.leader, self.rival

    def spread(self) -> float:
        return 2 * self.log_level + (self.ridge.log_determinant + self.ridge.log_growth)

    def radius(self) -> float:
        """C_t = R √(2 ln(1/δ) + ln det(A/λ)) + √λ S."""
        return self.noise_bound * math.sqrt(self.spread()) + self.bias

    def width(self, j: int, radius: float) -> float:
        """The width of j's gap to the leader; −∞ for a copy of the leader, which is no rival."""
        variance = self.ridge.variance(j)
        return radius * math.sqrt(variance) if variance > 0 else -math.inf

    def least_margin(self) -> tuple[int, float]:
        """The rival that needs the least radius for its bound to reach ε, and that radius."""
        ridge, rival, least = self.ridge, self.ridge.leader, math.inf
        for j in range(ridge.means.size):
            if ridge.variance(j) > 0:
                margin = (self.epsilon - ridge.lead(j)) / math.sqrt(ridge.variance(j))
                if margin < least:
                    rival, least = j, margin
        return rival, least

    def look(self) -> bool:
        """Find the rival and B(t). Returns false instead if the leader has been overtaken."""
        ridge, radius = self.ridge, self.radius()
        rival, highest = ridge.leader, -math.inf
        for j in range(ridge.means.size):
            if ridge.lead(j) > 0:
                return False
            bound = ridge.lead(j) + self.width(j, radius)
            if bound >= highest and bound > -math.inf:
                rival, highest = (j if bound > highest else NO_ARM), bound
        self.rival, self.bound, self.slack, self.looks = rival, highest, -math.inf, self.looks + 1
        return True

    def measure_slack(self) -> None:
        """Note how far each lead and bound may move, in its own widths, with no answer changing."""
        ridge, radius = self.ridge, self.radius()
        rival_width = self.width(self.rival, radius)
        slack, sensitivity = (self.bound - self.epsilon) / rival_width, 0.0
        for j in range(ridge.means.size):
            lead, width = ridge.lead(j), self.width(j, radius)
            if width > 0:
                slack = min(slack, -lead / width)
                if j != self.rival:
                    slack = min(slack, (self.bound - (lead + width)) / (rival_width + width))
                sensitivity = max(sensitivity, abs(ridge.influence(j)) / width)
        # If ln det A grows by g, a norm loses at most a share g/2, and C_t gains at most
        # g/(2 spread). `drift` allows for the first, and the last factor here for the second.
        self.slack, self.sensitivity = slack * min(1, self.spread()), sensitivity
        self.step_seen, self.growth_seen = ridge.step, ridge.log_growth

    def drift(self) -> float:
        """The most, in widths, that repeating an arm can have moved any of them since then."""
        of_leads = self.sensitivity * abs(self.ridge.step - self.step_seen)
        return of_leads + (self.ridge.log_growth - self.growth_seen) / 2

    def answer(self, rng: Stream) -> int:
        """The leader, or a random arm among those that share the lead if it passes the test too."""
        ridge, leads = self.ridge, self.ridge.scratch
        for j in range(leads.size):
            leads[j] = ridge.lead(j)
        certified, drawn = ridge.leader, random_argmax(leads, rng)
        if drawn == certified:
            return certified
        ridge.measure_from(drawn)
        return drawn if self.least_margin()[1] >= self.radius() else certified


@partial(kernel, inline=False)
def _look_again(state: State, direction: Direction, updated: bool, repeated: bool) -> None:
    while not (updated and direction.look()):
        direction.ridge.solve_afresh(state)
        updated = True
    if direction.bound <= direction.epsilon:
        # Only another stopping rule goes on from here. The highest bound is now that of the
        # leader's nearest neighbour, however well it is known, and the others would starve.
        direction.rival = direction.least_margin()[0]
    elif repeated and direction.rival != NO_ARM:
        direction.measure_slack()


class GapStopping(protocol.SubGaussian, protocol.StoppingRule):
    """Stop when B(t), the highest upper bound on a rival's lead, is at most ε.

    The bound for rival j is (x_j − x_i)ᵀθ̂ + C_t ‖x_j − x_i‖ in the norm of A⁻¹, where i is the
    leader and C_t the radius of the ridge estimate's confidence ellipsoid. The rule is sound
    under any sampling rule. Its arguments are those of `bandits.LinGapE`.

    In a trace the threshold is C_t, and the statistic is the least of
    ((x_i − x_j)ᵀθ̂ + ε) / ‖x_j − x_i‖, which reaches C_t just when B(t) falls to ε.

    Examples
    --------
    >>> from bandits import GapStopping, LinearBandit, Strategy, simulate
    >>> in_turn = Strategy(lambda state, rng: state.t % 2, GapStopping(delta=0.01, norm_bound=2))
    >>> simulate(in_turn, LinearBandit([[1, 0], [0, 1]], [0, 2]), rng=0).recommendation
    array([1])
    """

    name, linear = "gap", True
    norm_bound: float

    def __init__(
        self,
        *,
        delta: float,
        epsilon: float = 0,
        regularization: float = 1,
        norm_bound: float,
        noise_bound: float | None = None,
        union_bound: bool = False,
    ) -> None:
        super().__init__(delta=delta, epsilon=epsilon)
        self.regularization = positive("regularization", regularization)
        self.norm_bound = positive("norm_bound", norm_bound)
        self.noise_bound = None if noise_bound is None else positive("noise_bound", noise_bound)
        of_type("union_bound", union_bound, bool | np.bool_, "True or False")
        self.union_bound = bool(union_bound)

    def prepare(self, problem: Problem) -> Stopper:
        return Stopper(_check, self.direction(problem))

    def direction(self, problem: Problem) -> Direction:
        noise_bound, features = self._noise(problem), problem.features_for("LinGapE")
        largest = np.abs(features).max(initial=0)
        # Beyond these a variance could round to 0 or to infinity, and hide a rival.
        if largest > 0 and not 1e-100 < largest < 1e100:
            raise ValueError(f"features must be of a size between 1e-100 and 1e100, not {largest}")
        # Outside the arms' span A is λI, which changes neither a width nor det(A/λ).
        arms = span_coordinates(features)
        # A feature below another's rounding error is lost, which matters if it can move a mean.
        lost = 1e-16 * largest * self.norm_bound
        if lost > 1e-9 * noise_bound and arms.shape[1] < balanced_coordinates(features).shape[1]:
            raise ValueError("features differ so much in size that one is lost: use like units")
        ridge = Ridge(
            len(arms), features=arms.T, solved=0 * arms.T, regularization=self.regularization
        )
        n_events = problem.n_arms**2 if self.union_bound else 1
        return Direction(
            ridge=ridge,
            epsilon=self.epsilon,
            log_level=math.log(n_events) - math.log(self.delta),
            noise_bound=noise_bound,
            bias=math.sqrt(self.regularization) * self.norm_bound,
        )


@kernel
def _check(state: State, direction: Direction, rng: Stream, exact: bool) -> Verdict:
    if state.unpulled > 0:
        return CONTINUE, 0.0, math.inf
    direction.select(state)
    statistic = direction.least_margin()[1] if exact else 0.0
    threshold = direction.radius() if exact else 0.0
    settled = direction.bound <= direction.epsilon
    return direction.answer(rng) if settled else CONTINUE, statistic, threshold


class LinGapE(Strategy):
    """Find an arm within ε of the best in a linear bandit, with probability at least 1 − δ.

    Each round takes the leader of the ridge estimate, and the rival with the highest upper
    confidence bound on its lead. If that bound is at most ε the leader is returned. Otherwise
    an arm is pulled that sharpens the estimate of their gap, and it may be neither of them.
    It is due to Xu, Honda and Sugiyama (2018).

    Parameters
    ----------
    delta : float
        The allowed probability of an error.
    epsilon : float
        How far below the best an acceptable arm may be. At 0, a run seldom stops if arms with
        different features tie for best.
    regularization : float
        The ridge parameter λ.
    norm_bound : float
        S, a bound on the Euclidean norm of θ. `simulate` refuses one that is too low.
    noise_bound : float, optional
        R, the noise's sub-Gaussian constant. By default it is the reward model's.
    rule : {"ratio", "greedy"}
        "ratio" follows the pair's `optimal_ratio`, and has a proved bound on its stopping time.
        "greedy" pulls the arm that most reduces the gap's variance, as the paper's experiments do.
    union_bound : bool
        Put K²/δ for 1/δ in the confidence radius, as the paper does. Soundness does not need it.

    Attributes
    ----------
    sampling, stopping
        The two rules. Either can be combined with another in a `Strategy`. If a run then goes on
        after LinGapE would have stopped, its rival is the arm that is fewest widths behind.

    Notes
    -----
    Ties between rivals, and for the answer, are broken at random. A lead that is shared in
    mid-run, and a tie between arms to pull, go to the lowest index. A pull costs O(Kd) at most
    between fresh solves, and less when the ratio rule repeats an arm.

    Examples
    --------
    >>> from bandits import LinearBandit, LinGapE, simulate
    >>> bandit = LinearBandit([[1, 0], [0, 1], [0.98, 0.2]], [2, 0])
    >>> runs = simulate(LinGapE(delta=0.01, norm_bound=2), bandit, rng=0)
    >>> runs.recommendation
    array([0])
    >>> runs.counts.argmax(axis=1)  # the worst arm is pulled most
    array([1])
    """

    stopping: GapStopping

    def __init__(
        self,
        *,
        delta: float,
        epsilon: float = 0,
        regularization: float = 1,
        norm_bound: float,
        noise_bound: float | None = None,
        rule: str = "ratio",
        union_bound: bool = False,
    ) -> None:
        stopping = GapStopping(
            delta=delta,
            epsilon=epsilon,
            regularization=regularization,
            norm_bound=norm_bound,
            noise_bound=noise_bound,
            union_bound=union_bound,
        )
        super().__init__(Sampling(self._sampler, linear=True), stopping)
        self.rule = one_of("rule", rule, ("ratio", "greedy"))
        self.label = "LinGapE" if rule == "ratio" else "LinGapE (greedy)"

    def prepare(self, problem: Problem) -> tuple[Sampler, Stopper]:
        """Both rules read one estimate, which is brought up to date only once."""
        direction = self.stopping.direction(problem)
        return self._sampler(problem, direction), Stopper(_check, direction)

    def _sampler(self, problem: Problem, direction: Direction | None = None) -> Sampler:
        direction = direction or self.stopping.direction(problem)
        if self.rule == "greedy":
            return Sampler(_choose_greedily, direction)
        ratios, fill = ratio_table(problem.features_for(self.label))
        return Sampler(_choose_by_ratio, _Streak(direction=direction, ratios=ratios), assist=fill)


class _Streak(Struct):
    direction: RunState[Direction]
    ratios: Constant[RatioTable]
    arm: Cache[int] = 0
    until: Cache[float] = 0.0  # the count below which `arm` stays the choice
    look: Cache[int] = 0  # the look that found its pair

    def goes_on(self, state: State) -> bool:
        """A shortcut: whether neither the pair nor the arm that lags most can have changed."""
        trials = state.counts[self.arm] + state.pending[self.arm]
        return self.look == self.direction.looks and trials < self.until


@kernel
def _choose_by_ratio(state: State, streak: _Streak, rng: Stream) -> int:
    streak.direction.select(state)
    if streak.goes_on(state):
        return streak.arm
    leader, rival = streak.direction.pair(rng)
    arm, until = streak.ratios.turn(state, leader, rival)
    if arm != ASSIST:
        streak.arm, streak.until, streak.look = arm, until, streak.direction.looks
    return arm


@kernel
def _choose_greedily(state: State, direction: Direction, rng: Stream) -> int:
    """A pull of arm k lowers yᵀA⁻¹y by (x_kᵀA⁻¹y)² / (1 + x_kᵀA⁻¹x_k)."""
    direction.select(state)
    leader, rival = direction.pair(rng)
    covariances, choice, greatest = direction.ridge.covariances(rival), leader, 0.0
    for k in range(covariances.size):
        reduction = covariances[k] ** 2 / (1 + direction.ridge.leverage(k))
        if reduction > greatest:
            choice, greatest = k, reduction
    return choice
