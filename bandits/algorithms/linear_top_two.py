"""Top-two sampling for arms with features."""

from bandits._checks import Matrix
from bandits._jit import Constant, RunState, Stream, Struct, kernel
from bandits.algorithms.strategy import Sampling, Strategy
from bandits.algorithms.tracking import RatioTable, ratio_table
from bandits.core.protocol import ASSIST, Sampler, StoppingRule
from bandits.core.state import NO_ARM, Problem, State, random_argmax
from bandits.stopping.linear import weakest_rival, whiten
from bandits.theory.least_squares import diagonalise, fitted_means


class LinearTopTwo(Strategy):
    """Find the best arm of a linear bandit by measuring the comparison that is most in doubt.

    The leader has the best least-squares mean, with ties broken at random. The challenger is the
    rival with the least mixture evidence against it. LinGapE's ratio rule then pulls the arm that
    their difference most needs, which may be neither of them. The pair is chosen afresh whenever
    the number of trials has grown by 1%. Soundness is proved; the number of pulls is only measured.
    The top-two idea is Russo's (2016), and the ratio rule that of Xu, Honda and Sugiyama (2018).

    Parameters
    ----------
    delta : float
        The allowed probability of a wrong answer.
    epsilon : float, default 0
        An answer within `epsilon` of the best mean is right.
    stopping : str or stopping rule, default "linear-mixture"
        The other linear rules are ``"linear-likelihood-ratio"`` and ``"linear-heuristic"``. A rule
        that ignores the features, such as ``"mixture"``, may never stop, as this sampler need not
        pull the arms that it compares.

    Examples
    --------
    >>> from bandits import LinearBandit, LinearTopTwo, simulate
    >>> bandit = LinearBandit([[1, 0], [0, 1], [0.95, 0.3]], [2, 0])
    >>> runs = simulate(LinearTopTwo(delta=0.01), bandit, rng=0)
    >>> int(runs.recommendation[0]), int(runs.counts[0].argmax())  # the answer; the most pulled
    (0, 1)
    """

    label = "Linear top-two"
    keep_pair_for = 0.01  # the share by which the trials grow before another pair is chosen

    def __init__(
        self, *, delta: float, epsilon: float = 0, stopping: str | StoppingRule = "linear-mixture"
    ) -> None:
        sampling = Sampling(self._sampler, linear=True)
        super().__init__(sampling, stopping, delta=delta, epsilon=epsilon)

    def _sampler(self, problem: Problem) -> Sampler:
        arms, sigma = whiten(problem.features_for(self.label)), problem.sigma_for(self.label)
        ratios, fill = ratio_table(arms)
        options = {"epsilon": self.epsilon, "keep_for": self.keep_pair_for}
        pair = _Pair(arms=arms, sigma=sigma, ratios=ratios, **options)
        return Sampler(_choose, pair, assist=fill)


class _Pair(Struct):
    arms: Constant[Matrix]
    sigma: Constant[float]
    epsilon: Constant[float]
    keep_for: Constant[float]
    ratios: Constant[RatioTable]
    leader: RunState[int] = NO_ARM
    challenger: RunState[int] = NO_ARM
    expires: RunState[float] = 0.0
    awaits_ratio: RunState[bool] = False

    def top_two(self, state: State, rng: Stream, waiting: bool) -> tuple[int, int]:
        eigenvalues, rotated = diagonalise(self.arms, state.counts)
        means = fitted_means(eigenvalues, rotated, state.sums)
        if waiting:
            eigenvalues, rotated = diagonalise(self.arms, state.counts + state.pending)
        leader = random_argmax(means, rng)
        rival, _ = weakest_rival(eigenvalues, rotated, means, leader, self.epsilon, self.sigma)
        return leader, rival


@kernel
def _choose(state: State, pair: _Pair, rng: Stream) -> int:
    """Pending trials count as information on its way."""
    total = state.t + state.pending.sum()
    if not pair.awaits_ratio and (pair.keep_for == 0 or total >= pair.expires):
        pair.leader, pair.challenger = pair.top_two(state, rng, total > state.t)
        pair.expires = total * (1 + pair.keep_for)
    if pair.leader == pair.challenger:  # all the arms are copies of one
        return pair.leader
    arm = pair.ratios.turn(state, pair.leader, pair.challenger)[0]
    pair.awaits_ratio = arm == ASSIST
    return arm
