"""The reduction from cumulative to simple regret, and two policies for it: UCB and MOSS."""

import math
from collections.abc import Callable

from bandits._checks import Floats, Integers, integer, of_type
from bandits._jit import Cache, Constant, Stream, Struct, kernel
from bandits.algorithms.strategy import Strategy
from bandits.core.own_rule import Rule
from bandits.core.protocol import CONTINUE, Sampler, SamplingRule, Stopper, StoppingRule, Verdict
from bandits.core.state import Problem, State, random_argmax
from bandits.rewards import RewardModel
from bandits.theory.regret import checked_budget


class UCB(SamplingRule):
    """After t pulls, pull an arm of largest index μ̂ + σ √(4 ln t / N), with ties at random.

    It is a policy for `Reduction`. σ is the reward model's sub-Gaussian constant: the standard
    deviation of Gaussian rewards, which must be known, or half the range of bounded ones.
    The index follows Auer, Cesa-Bianchi and Fischer (2002).

    Examples
    --------
    >>> from bandits import UCB, BernoulliBandit, Reduction, simulate
    >>> simulate(Reduction(UCB(), budget=1000), BernoulliBandit([0, 1]), rng=0).counts
    array([[  6, 994]])
    """

    def prepare(self, problem: Problem) -> Sampler:
        return Sampler(_choose_ucb, _UcbIndices(problem.n_arms, sigma=problem.sigma_for("UCB")))

    def __repr__(self) -> str:
        return "UCB()"


class _UcbIndices(Struct):
    sigma: Constant[float]
    values: Cache[Floats]


@kernel
def _choose_ucb(state: State, indices: _UcbIndices, rng: Stream) -> int:
    log_t = math.log(state.t)
    for k in range(state.counts.size):
        indices.values[k] = state.means[k] + indices.sigma * math.sqrt(4 * log_t / state.counts[k])
    return random_argmax(indices.values, rng)


class Tournament(Struct):
    """The largest of K values that change one at a time, in log K steps, with ties at random.

    It is a binary tree of 2K nodes. Value k is leaf K + k, and node i has children 2i and 2i + 1.
    """

    largest: Cache[Floats]  # the largest value below each node
    ties: Cache[Integers]  # how many leaves have it

    def enter(self, k: int, value: float) -> None:
        """Set value k, and replay its matches. The tree is valid once all K have been entered."""
        largest, ties, node = self.largest, self.ties, self.largest.size // 2 + k
        largest[node], ties[node] = value, 1
        while node > 1:
            node //= 2
            left, right = largest[2 * node], largest[2 * node + 1]
            largest[node] = max(left, right)
            ties[node] = (left >= right) * ties[2 * node] + (right >= left) * ties[2 * node + 1]

    def winner(self, rng: Stream) -> int:
        """The position of the largest value. Only a tie draws from `rng`."""
        largest, ties, n_leaves, node = self.largest, self.ties, self.largest.size // 2, 1
        skipped = int(rng.random() * ties[1]) if ties[1] > 1 else 0
        while node < n_leaves:
            # Arithmetic in place of branches, which the processor could not predict.
            on_the_left = ties[2 * node] * (largest[2 * node] == largest[1])
            go_right = skipped >= on_the_left
            skipped -= go_right * on_the_left
            node = 2 * node + go_right
        return node - n_leaves


class MOSS(SamplingRule):
    """Pull an arm of largest index μ̂ + σ √((4/N) ln⁺(T/(KN))), with ties at random.

    It is a policy for `Reduction`. σ is the reward model's sub-Gaussian constant: the standard
    deviation of Gaussian rewards, which must be known, or half the range of bounded ones.
    It is due to Audibert and Bubeck (2009).

    Parameters
    ----------
    horizon : int, optional
        T. By default it is the budget of the `Reduction`.

    Examples
    --------
    >>> from bandits import MOSS, BernoulliBandit, Reduction, simulate
    >>> simulate(Reduction(MOSS(), budget=1000), BernoulliBandit([0, 1]), rng=0).counts
    array([[  5, 995]])
    """

    def __init__(self, *, horizon: int | None = None) -> None:
        self.horizon = None if horizon is None else integer("horizon", horizon)

    def prepare(self, problem: Problem) -> Sampler:
        if self.horizon is None:
            raise ValueError("horizon must be given to MOSS when it is used outside a Reduction")
        sigma, share = problem.sigma_for("MOSS"), self.horizon / problem.n_arms
        indices = Tournament(2 * problem.n_arms)
        return Sampler(_choose_moss, _MossIndices(sigma=sigma, fair_share=share, indices=indices))

    def __repr__(self) -> str:
        return "MOSS()" if self.horizon is None else f"MOSS(horizon={self.horizon})"


class _MossIndices(Struct):
    sigma: Constant[float]
    fair_share: Constant[float]  # T/K
    indices: Cache[Tournament]
    t: Cache[int] = 0  # the round of `indices`

    def stale_arms(self, state: State) -> tuple[int, int]:
        """A shortcut: a pull changes one index only."""
        one_behind, self.t = self.t == state.t - 1, state.t
        return (state.last_arm, state.last_arm + 1) if one_behind else (0, state.counts.size)


@kernel
def _choose_moss(state: State, rule: _MossIndices, rng: Stream) -> int:
    for k in range(*rule.stale_arms(state)):
        n = state.counts[k]
        bonus = rule.sigma * math.sqrt(4 * math.log(max(1.0, rule.fair_share / n)) / n)
        rule.indices.enter(k, state.means[k] + bonus)
    return rule.indices.winner(rng)


class Reduction(Strategy):
    """Follow `policy` for T rounds, then recommend arm k with probability N_k / T.

    The simple regret is exactly the policy's cumulative regret divided by T. The first K rounds
    pull each arm once, in order. It is due to Bubeck, Munos and Stoltz (2009).

    Parameters
    ----------
    policy : sampling rule or function
        ``MOSS()``, ``UCB()``, or your own ``rule(state, rng) -> int``.
    budget : int
        T, at least the number of arms.

    Examples
    --------
    >>> from bandits import MOSS, BernoulliBandit, Reduction, simulate
    >>> runs = simulate(Reduction(MOSS(), budget=500), BernoulliBandit([0.2, 0.8]), runs=3, rng=0)
    >>> runs.stopping_time
    array([500, 500, 500])
    """

    label = "Reduction"

    def __init__(self, policy: SamplingRule | Rule, *, budget: int) -> None:
        wanted = "MOSS(), UCB() or a function rule(state, rng)"
        of_type("policy", policy, (SamplingRule, Callable), wanted)
        self.budget = checked_budget(budget)
        if isinstance(policy, MOSS) and policy.horizon is None:
            policy = MOSS(horizon=self.budget)
        if isinstance(policy, MOSS | UCB):
            self.label = f"Reduction of {type(policy).__name__}"
        super().__init__(policy, Lottery(self.budget))


class Lottery(StoppingRule):
    """Stop at the budget, and recommend the arm of a past round drawn at random."""

    name = "lottery"

    def __init__(self, budget: int) -> None:
        self.budget = budget

    def proved(self, rewards: RewardModel) -> bool:
        """The identity between the two regrets holds for all rewards. No answer is certified."""
        return True

    def prepare(self, problem: Problem) -> Stopper:
        return Stopper(_check, _Deadline(budget=self.budget))


class _Deadline(Struct):
    budget: Constant[int]


@kernel
def _check(state: State, rule: _Deadline, rng: Stream, exact: bool) -> Verdict:
    arm = CONTINUE
    if state.t >= rule.budget:
        arm, ticket = 0, int(rng.random() * state.t)
        while ticket >= state.counts[arm]:
            ticket -= state.counts[arm]
            arm += 1
    return arm, float(state.t), float(rule.budget)
