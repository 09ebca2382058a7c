"""A sampling rule joined to a stopping rule."""

import warnings
from collections.abc import Callable

from bandits._checks import of_type, one_of
from bandits.core.own_rule import Decision, OwnStopping, PlainRule, Rule
from bandits.core.protocol import Sampler, SamplingRule, SequentialAlgorithm, StoppingRule
from bandits.core.state import Problem
from bandits.rewards import RewardModel
from bandits.stopping import likelihood_ratio, linear, mixture

_RULES = (
    likelihood_ratio.UnionStopping,
    likelihood_ratio.GarivierKaufmannStopping,
    likelihood_ratio.KaufmannKoolenStopping,
    mixture.MixtureStopping,
    likelihood_ratio.HeuristicStopping,
    linear.LinearMixtureStopping,
    linear.LinearLikelihoodRatioStopping,
    linear.LinearHeuristicStopping,
)
NAMED_RULES: dict[str, type[StoppingRule]] = {rule.name: rule for rule in _RULES}


class Strategy(SequentialAlgorithm):
    """Pull each arm once, then pull as `sampling` says until `stopping` recommends an arm.

    Parameters
    ----------
    sampling : function or sampling rule
        A function ``rule(state, rng) -> int`` (see `RuleState` and `compiled`), or the
        ``.sampling`` of a named algorithm.
    stopping : stopping rule, str or function
        A rule such as ``MixtureStopping(delta=0.05)``, the ``.stopping`` of a named algorithm, or
        a name. "union", "garivier-kaufmann", "kaufmann-koolen", "mixture" and "heuristic" ignore
        the arms' features; "linear-mixture", "linear-likelihood-ratio" and "linear-heuristic" use
        them. A linear sampler may never satisfy a rule that ignores them, and draws a warning.
        Your own ``rule(state, rng)`` returns an arm to stop, or None to go on. It is asked after
        every pull from the K-th, has an `rng` apart from the sampler's, and is never called proved.
    delta, epsilon : float, optional
        The guarantee, when `stopping` is a name. For a function, the aim by which runs are scored.

    Examples
    --------
    >>> from bandits import GaussianBandit, Strategy, simulate
    >>> def least_pulled(state, rng):
    ...     return state.counts.argmin()
    >>> strategy = Strategy(least_pulled, "kaufmann-koolen", delta=0.05)
    >>> simulate(strategy, GaussianBandit([0, 1]), rng=0).recommendation
    array([1])
    >>> def after_thirty(state, rng):
    ...     return state.means.argmax() if state.t == 30 else None
    >>> runs = simulate(Strategy(least_pulled, after_thirty), GaussianBandit([0, 1]), rng=0)
    >>> runs.counts, runs.proved
    (array([[15, 15]]), False)
    """

    label = "Strategy"

    def __init__(
        self,
        sampling: SamplingRule | Rule,
        stopping: StoppingRule | str | Decision,
        *,
        delta: float | None = None,
        epsilon: float | None = None,
    ) -> None:
        wanted = "a function rule(state, rng) -> int or an algorithm's .sampling"
        of_type("sampling", sampling, (SamplingRule, Callable), wanted)
        self.sampling = sampling if isinstance(sampling, SamplingRule) else PlainRule(sampling)
        self.stopping = stopping_rule(stopping, delta, epsilon)
        self.delta, self.epsilon = self.stopping.delta, self.stopping.epsilon
        self.linear, self.norm_bound = self.stopping.linear, self.stopping.norm_bound
        self.is_plain_python = self.sampling.is_plain_python or self.stopping.is_plain_python
        if self.sampling.linear and not self.stopping.linear:
            warnings.warn(
                f"stopping={self.stopping.name!r} ignores the features, so it may never stop: a "
                "linear sampler need not pull the arms that it compares. Use 'linear-mixture', "
                "'linear-likelihood-ratio' or 'linear-heuristic'",
                stacklevel=2 if type(self) is Strategy else 3,
            )

    def proved(self, rewards: RewardModel) -> bool:
        """Whether the stopping rule is proved sound for such rewards, whatever the sampler."""
        return self.stopping.proved(rewards)


class Sampling(SamplingRule):
    """The sampling rule of a named algorithm, which one of that algorithm's methods prepares."""

    def __init__(self, prepare: Callable[[Problem], Sampler], *, linear: bool = False) -> None:
        self._prepare, self.linear = prepare, linear

    def prepare(self, problem: Problem) -> Sampler:
        return self._prepare(problem)


def stopping_rule(
    stopping: StoppingRule | str | Decision, delta: float | None, epsilon: float | None = None
) -> StoppingRule:
    """The rule for a name or a function, or the given one if `delta` and `epsilon` agree."""
    if isinstance(stopping, StoppingRule):
        for name, value in (("delta", delta), ("epsilon", epsilon)):
            if value is not None and value != getattr(stopping, name):
                raise ValueError(f"{name} is {value}, but stopping is {stopping}: they must agree")
        return stopping
    epsilon = 0 if epsilon is None else epsilon
    if callable(stopping) and not isinstance(stopping, type):
        return OwnStopping(stopping, delta=delta, epsilon=epsilon)
    rule = NAMED_RULES[one_of("stopping", stopping, NAMED_RULES)]
    if delta is None:
        raise TypeError(f"delta is required with stopping={stopping!r}")
    return rule(delta=delta, epsilon=epsilon)
