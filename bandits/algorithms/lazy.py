"""Lazy Track-and-Stop (Jedra and Proutiere, 2020): track the oracle's design at the estimate."""

import math

import numpy as np

from bandits._checks import Floats, Integers, Matrix
from bandits._jit import Cache, Constant, RunState, Stream, Struct, kernel
from bandits._span import COPY_DISTANCE
from bandits.algorithms.strategy import Sampling, Strategy
from bandits.algorithms.tracking import track
from bandits.core.protocol import Sampler, StoppingRule
from bandits.core.state import Problem, State, first_argmax
from bandits.stopping.linear import whiten
from bandits.theory.designs import reweight
from bandits.theory.least_squares import diagonalise, fitted_means, spanning_arms

DESIGN_ROUNDS = 200
_LEAST_GAP = 1e-9  # in units of the noise; it stands in for a tie


class LazyTrackAndStop(Strategy):
    """Track-and-Stop for a linear bandit, which solves for its design only as the pulls double.

    At t = d, 2d, 4d, … it finds the design of `oracle_complexity` for the least-squares estimate,
    to about 1%, and it pulls the arm that lags most behind the sum of the designs so far. While
    some direction has had too few pulls, about √(t/d), it pulls d spanning arms in turn instead.
    Under a linear stopping rule it need not pull every arm, so it can stop in fewer than K pulls.

    Soundness is the stopping rule's. Jedra and Proutiere (2020) prove that the number of pulls is
    of the optimal order as δ → 0, with exact designs and their own threshold; here it is measured.

    Parameters
    ----------
    delta : float
        The allowed probability of a wrong answer.
    epsilon : float, default 0
        An answer within `epsilon` of the best mean is right.
    stopping : str or stopping rule, default "linear-mixture"
        The authors' rule is ``"linear-likelihood-ratio"``.

    Notes
    -----
    A pull costs O(K), and a design O(K d²) for each of up to 200 rounds. The features are whitened,
    so their units do not matter, and d is their rank. Ties go to the lowest index.

    Examples
    --------
    >>> from bandits import LazyTrackAndStop, LinearBandit, simulate
    >>> bandit = LinearBandit([[1, 0], [0, 1], [0.95, 0.3]], [2, 0])
    >>> simulate(LazyTrackAndStop(delta=0.01), bandit, runs=3, rng=0).recommendation
    array([0, 0, 0])
    """

    label = "Lazy Track-and-Stop"

    def __init__(
        self, *, delta: float, epsilon: float = 0, stopping: str | StoppingRule = "linear-mixture"
    ) -> None:
        sampling = Sampling(self._sampler, linear=True)
        super().__init__(sampling, stopping, delta=delta, epsilon=epsilon)

    def _sampler(self, problem: Problem) -> Sampler:
        arms = whiten(problem.features_for(self.label))
        n_arms, rank = arms.shape
        basis = spanning_arms(arms)
        plan = _LazyDesign(
            n_arms,
            arms=arms,
            sigma=problem.sigma_for(self.label),
            epsilon=self.epsilon,
            basis=basis,
            # A little less than their least eigenvalue, so that rounding decides no tie.
            floor=0.999 * np.linalg.eigvalsh(arms[basis].T @ arms[basis])[0],
            weights=np.full(n_arms, 1 / n_arms),
            next_design=rank,
        )
        return Sampler(_choose, plan, every_arm=False)


class _LazyDesign(Struct):
    arms: Constant[Matrix]
    sigma: Constant[float]
    epsilon: Constant[float]
    basis: Constant[Integers]
    floor: Constant[float]
    least_eigenvalue: Cache[float] = 0.0  # when last worked out; it can only have grown
    forced: RunState[int] = 0
    weights: RunState[Floats]
    owed: RunState[Floats]
    next_design: RunState[int]

    def starved(self, state: State) -> bool:
        needed = self.floor * math.sqrt((state.t + 1) / self.basis.size)
        if self.least_eigenvalue < needed:
            self.least_eigenvalue = diagonalise(self.arms, state.counts)[0][0]
        return self.least_eigenvalue < needed

    def redesign(self, state: State) -> None:
        """The design for the directions (x_a − x_b)/(gap + ε), where a is the leader."""
        arms, (n_arms, rank) = self.arms, self.arms.shape
        eigenvalues, rotated = diagonalise(arms, state.counts)
        means = fitted_means(eigenvalues, rotated, state.sums)
        a = first_argmax(means)
        columns, directions = np.zeros((rank, n_arms)), np.zeros((rank, n_arms))
        for b in range(n_arms):
            gap = max((means[a] - means[b] + self.epsilon) / self.sigma, _LEAST_GAP)
            for i in range(rank):
                columns[i, b] = arms[b, i]
                if abs(arms[a, i] - arms[b, i]) > COPY_DISTANCE:
                    directions[i, b] = (arms[a, i] - arms[b, i]) / gap
        weights = reweight(columns, directions, DESIGN_ROUNDS)[0]
        for k in range(n_arms):
            self.weights[k] = weights[k]


@kernel
def _choose(state: State, plan: _LazyDesign, rng: Stream) -> int:
    if state.t >= plan.next_design:
        plan.next_design = 2 * state.t
        plan.redesign(state)
    if plan.starved(state):
        plan.forced += 1
        return plan.basis[(plan.forced - 1) % plan.basis.size]
    return track(plan.owed, plan.weights)
