"""How many evaluations will an experiment take?"""

import math
from collections.abc import Mapping, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import scipy
from numpy.random import Generator
from numpy.typing import ArrayLike

from bandits import _checks as check
from bandits._checks import Floats, Integers, Seed
from bandits._display import rounded, text_table
from bandits._read import MOST_NAMES
from bandits.algorithms.race.state import Race
from bandits.algorithms.strategy import Strategy
from bandits.algorithms.top_two import EvenSplit, TopTwo
from bandits.core.simulate import simulate
from bandits.core.state import Problem
from bandits.experiment.policies import PatientStrategy, fewest_in_rounds
from bandits.experiment.settings import check_race, chosen_method
from bandits.instances import Bandit, BenchmarkBandit, BernoulliBandit, GaussianBandit, two_point
from bandits.rewards import Bounded, Gaussian, Goal, Median, RewardModel, reward_model
from bandits.stopping.bets import pair_level
from bandits.theory.characteristic_time import characteristic_time
from bandits.theory.divergence import bernoulli_kl, risk_kl

FIGURES = {"median": 0.5, "percentile_90": 0.9}

# Fewer than 36 runs cannot bound the 90% point from above.
_FEWEST_RUNS, _ENOUGH_RUNS, _MOST_RUNS = 10, 40, 200
_MOST_ARMS, _MOST_PULLS, _MOST_SCORES = 5_000, 10**10, 2 * 10**6
# Work is counted in arms looked at: a pull costs _OVERHEAD, and under top-two K more.
_OVERHEAD = 10
_WORK, _MOST_WORK = 10**8, 10**10  # a few seconds' worth, and a few minutes'
_FEWEST_PULLS_AN_ARM = 25  # in a stand-in, where one pull counts for many
_CAP = 30  # times the rough cost
_RACE_WORK, _WORK_PER_PAIR = 4 * 10**6, 400  # some seconds' worth of scores; a pair's whole race
_LARGEST_TABLE = 10**7
_RAREST = 1 / 200  # the least chance of an arm's rarer value, unless the range forces less
_ON_FEATURES = "This is without features. For trusted ones, simulate on a LinearBandit."
_EXTRAPOLATED = "* Extrapolated from a shorter, Gaussian experiment: allow 30% more or less."
_MIXING_FEE = 3  # about what averaging over the bets adds to the level


@dataclass(frozen=True, repr=False)
class Plan:
    """The cost of an experiment, in evaluations. It prints as a table.

    Attributes
    ----------
    median, percentile_90 : float
        What `Experiment` needs, by simulation; inf if that is more than `max_pulls`.
    even_median, even_percentile_90 : float
        The same for evaluating the arms in turn, under the same stopping rule.
    lower_bound : float
        No method with the same guarantee needs fewer on average. It is loose when ε > 0, and 0
        with items or a ``top`` above 1, for which none is worked out.
    runs : int
        How many runs of each were simulated.
    max_pulls : int
        Where a simulated run was cut off.
    intervals : dict
        For each of the first four names, (low, high): a 95% interval for the error that comes from
        simulating only so many runs. It does not cover a wrong guess, or extrapolation.
    extrapolated : tuple of str
        The rows, of "top-two" and "even split", that were scaled up from a shorter experiment.
    method : {"top-two", "race"}
    note : str
        What the guess leaves out.
    """

    median: float
    percentile_90: float
    even_median: float
    even_percentile_90: float
    lower_bound: float
    runs: int
    max_pulls: int
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict, compare=False)
    extrapolated: tuple[str, ...] = ()
    method: str = "top-two"
    note: str = ""

    def __repr__(self) -> str:
        rows = []
        for method, prefix in [(self.method, ""), ("even split", "even_")]:
            mark = "*" if method in self.extrapolated else ""
            rows.append([method + mark, *(self._cell(prefix + name) for name in FIGURES)])
        lines = [text_table(["evaluations", "median", "90% within"], rows, numbers=False)]
        lines.append(f"In brackets: 95% intervals, from {self.runs} simulated runs of the guess.")
        if self.extrapolated:
            lines.append(_EXTRAPOLATED)
        if self.max_pulls < self.lower_bound:
            lines.append("max_pulls is below the lower bound: raise it, or leave it out.")
        if self.lower_bound or self.method == "top-two":
            lines.append(f"Lower bound on the mean: {self.lower_bound:,.0f}.")
        return "\n".join(filter(None, [*lines, self.note]))

    def _cell(self, name: str) -> str:
        def text(cost: float) -> str:
            if cost < math.inf:
                return f"{rounded(cost, 3):,.0f}"
            return "cut off" if self.max_pulls < self.lower_bound else f"> {self.max_pulls:,}"

        cost = getattr(self, name)
        if cost == math.inf or name not in self.intervals:
            return text(cost)
        low, high = self.intervals[name]
        return f"{text(cost)} ({text(low)} {f'to {text(high)}' if high < math.inf else 'or more'})"


@dataclass(frozen=True)
class Guess:
    """More is better, and bounded rewards lie in [0, 1]; with no `sigma` they are 0 or 1."""

    means: Floats
    rewards: RewardModel
    sigma: float | None
    epsilon: float
    delta: float

    @property
    def leads(self) -> Floats:
        """What the best arm must show against each arm: the gap, with ε counted in."""
        return self.means.max() - self.means + self.epsilon

    @property
    def variances(self) -> Floats:
        if self.sigma is None:
            return self.means * (1 - self.means)
        return np.full(len(self.means), self.sigma**2)

    @cached_property
    def two_values(self) -> tuple[Floats, Floats, Floats]:
        """Each bounded arm's chance of its high value, its low value and its high one.

        The law is as skewed as a coin with that mean; near an end of the range, it is mostly at
        that end.
        """
        means, sigma = self.means, self.sigma
        if sigma is None:
            return means, np.zeros_like(means), np.ones_like(means)
        near = np.minimum(means, 1 - means)
        rare = np.minimum(np.maximum(near, _RAREST), near**2 / (near**2 + sigma**2))
        chances = np.where(means <= 0.5, rare, 1 - rare)
        spread = sigma / np.sqrt(rare * (1 - rare))
        low, high = np.clip([means - spread * chances, means + spread * (1 - chances)], 0, 1)
        return chances, low, high

    def bandit(self) -> Bandit:
        if not self.rewards.bounded:
            return GaussianBandit(self.means, sigma=np.sqrt(self.variances))
        if self.sigma is None:
            return BernoulliBandit(self.means)
        return Bandit("means", self.means, self.rewards, two_point(*self.two_values))

    def benchmark(self, n_items: float, rng: Generator) -> Bandit:
        """The same arms on shared items. A list too long for a table is drawn like seeds."""
        if len(self.means) * n_items > _LARGEST_TABLE:
            bandit = self.bandit()
            bandit.n_items = n_items
            return bandit
        chances, low, high = (column[:, None] for column in self.two_values)
        is_high = rng.permuted(np.arange(n_items) < np.rint(chances * n_items), axis=1)
        return BenchmarkBandit(np.where(is_high, high, low))

    @cached_property
    def lower_bound(self) -> float:
        """No algorithm that errs with probability at most δ needs fewer pulls on average.

        With ε = 0 this is c* kl(δ, 1 − δ). Otherwise several answers may be right, and each rival
        is taken alone: lifted to more than ε above the best, it would be the only right answer.
        """
        if (delta := self.delta) >= 0.5:
            return 0.0
        if self.epsilon == 0 and (self.sigma is None or not self.rewards.bounded):
            return float(characteristic_time(self.bandit()).value * risk_kl(delta))
        # A wrong arm is returned with chance at most δ, and each right one, but for one, at most ½.
        is_wrong = self.means.max() - self.means > self.epsilon
        needed = np.where(is_wrong, risk_kl(delta), bernoulli_kl(0.5, delta))
        rivals = np.arange(len(self.means)) != np.argmax(self.means)
        return float(np.sum(needed[rivals] / self._cost_of_lifting()[rivals]))

    def _cost_of_lifting(self) -> Floats:
        """The divergence from each arm to a law whose mean is ε above the best."""
        means, target = self.means, self.means.max() + self.epsilon
        if not self.rewards.bounded:
            return self.leads**2 / (2 * self.variances)
        if target >= 1:
            return np.full(len(means), np.inf)
        # Either move weight from the low value to the high one, or put some at 1.
        chances, low, high = self.two_values
        costs = np.log((1 - means) / (1 - target))
        for k in np.flatnonzero(high > target):
            reweighted = bernoulli_kl(chances[k], (target - low[k]) / (high[k] - low[k]))
            costs[k] = min(costs[k], reweighted)
        return costs

    @cached_property
    def rough_costs(self) -> Floats:
        """The pulls of top-two and of an even split, within a small factor: they size the work."""
        n_arms = len(self.means)
        level = math.log(n_arms / self.delta) + _MIXING_FEE
        with np.errstate(divide="ignore", over="ignore"):
            alone = 2 * level / np.sort(self._standard_leads())[1:] ** 2
        pair = max(2 * alone[0], level * self._widest_room / np.sort(self.leads)[1])
        return np.array([n_arms + pair + alone[0] + alone.sum(), n_arms * (1 + pair)])

    def has_stand_in(self) -> bool:
        """Whether the noise sets the cost. If the range does, no Gaussian experiment is like it."""
        best, rival = np.argsort(-self.means)[:2]
        return self.leads[rival] * self._widest_room <= 3 * self.variances[[best, rival]].mean()

    def stand_in(self, shrink: float, even: bool) -> tuple["Guess", Floats]:
        """A guess that takes `shrink` times fewer pulls, and what each arm's pulls are worth.

        Over many pulls, an arm's total is nearly Gaussian. Gaps that are √s times as wide then give
        the same experiment in an s-th of the pulls.
        """
        leads, delta = self._standard_leads() * math.sqrt(shrink), self.delta
        worth, n_rivals = np.full(len(leads), shrink), len(leads) - 1
        if not even:  # an arm dismissed in a pull or two is like no real one: widen its gap less
            widest = max(1, 1.2 * np.sort(leads)[1])
            worth *= (widest / np.maximum(leads, widest)) ** 2
            leads = np.minimum(leads, widest)
        if self.rewards.noise_bound is None:  # the rule for an unknown σ has a higher level
            delta = n_rivals * math.exp(-pair_level(math.log(n_rivals / delta)))
        return Guess(-leads, Gaussian(1), 1.0, float(leads.min()), delta), worth

    def _standard_leads(self) -> Floats:
        """Each lead, in standard deviations of the Gaussian pair that is as hard to tell apart."""
        variances = (self.variances + self.variances[self.means.argmax()]) / 2
        if self.rewards.bounded:
            # A bet b on a lead d wins bd − b²v/2 a pull, and is at most 1/(room above the best).
            variances = np.maximum(variances, 1e-100)
            limit = np.maximum(self.leads * (1 - self.means.max()), variances)
            variances = limit**2 / (2 * limit - variances)
        return self.leads / np.sqrt(variances)

    @property
    def _widest_room(self) -> float:
        return max(self.means.max(), 1 - self.means.max()) if self.rewards.bounded else 0.0


def plan(
    *,
    rewards: RewardModel,
    delta: float,
    epsilon: float = 0,
    means: ArrayLike | Mapping[Any, float] | None = None,
    n_arms: int | None = None,
    gap: float | None = None,
    sigma: float | None = None,
    direction: str = "maximize",
    max_pulls: int | None = None,
    rng: Seed = None,
    method: str | None = None,
    items: int | Sized | None = None,
    top: int = 1,
    trust_features: bool = False,
) -> Plan:
    """Estimate how many evaluations an `Experiment` will take, from a guess at the truth.

    A wrong guess spoils the estimate, never the guarantee. It simulates from 10 to 200 runs, fewer
    if they are long, of arms without features and one trial at a time. If that would take more than
    some seconds, it simulates Gaussian arms with wider gaps, scales their cost up, and says so.

    It refuses more than 5,000 arms, a cost above about 10¹⁰ evaluations, and a simulation of more
    than a few minutes, which takes many arms whose `sigma` is tiny beside their range.

    A race is always simulated as it is, 10 to 40 times, and cut off at 10¹⁰ evaluations, or two
    million with items. The arms' scores on an item are taken to be independent.

    Parameters
    ----------
    rewards, delta, epsilon, direction, method, top
        As for `Experiment`.
    items : int, list or "seeds", optional
        As for `Experiment`, or just their number.
    means : array_like, dict or pandas.Series, optional
        A guess at each arm's mean. Names and order play no part.
    n_arms, gap : int and float, optional
        Instead of `means`: `top` arms are ahead of all the others by `gap`, which is the hardest
        case with such a gap. Bounded rewards are put in the middle of their range; for rare
        events, give `means`.
    sigma : float, optional
        A guess at the standard deviation of a reward. ``Gaussian("unknown")`` needs it. For
        ``Bounded`` the default is the greatest possible, which is often far too gloomy, and one
        that the range cannot hold is refused. Each arm then takes two values, of which the rarer
        lies towards the far end of the range. The cost depends on that shape too: if you have
        real results, `simulate` on an `EmpiricalBandit` of them.
    max_pulls : int, optional
        Simulate the guess itself, however long that takes, and cut the runs off here.
    rng : int or numpy.random.Generator, optional
    trust_features : bool, default False
        The forecast is for no features, which is about the cost with features that only steer.
        Trusted ones may cost far less: the plan then says so, and `simulate` says by how much.

    Returns
    -------
    Plan

    Examples
    --------
    >>> from bandits import Gaussian, plan
    >>> cost = plan(rewards=Gaussian(1), delta=0.05, means=[2, 1, 0, 0, 0], rng=0)
    >>> cost.lower_bound < cost.median < cost.even_median
    True
    >>> from bandits import Bernoulli
    >>> cost = plan(rewards=Bernoulli(), delta=0.05, means=[0.9, 0.6, 0.2], items=500, rng=0)
    >>> cost.percentile_90 < 3 * 500
    True
    """
    if isinstance(rewards, Median):
        raise ValueError(
            "plan cannot forecast Median(), since means do not say who wins an item: run the "
            "Experiment with a budget, which you can raise later"
        )
    goal, rng = Goal(reward_model(rewards), delta, epsilon, direction), check.generator(rng)
    top, n_items = check.integer("top", top), _n_items(items)
    gains = _gains(goal, means, n_arms, gap, top)
    if is_race := chosen_method(method, top, items is not None) == "race":
        check_race(len(gains), rewards, top, items is not None)
    is_tied = np.diff(np.sort(gains))[-top] <= 1e-15 * abs(gains).max()
    if epsilon == 0 and n_items in (None, math.inf) and is_tied:
        raise ValueError("with tied best arms an experiment may never end: give an epsilon above 0")
    guess = _guess(goal, gains, sigma)
    cap = None if max_pulls is None else check.integer("max_pulls", max_pulls, minimum=len(gains))
    forecast = _of_race(guess, top, n_items, cap, rng) if is_race else _of_top_two(guess, cap, rng)
    return replace(forecast, note=forecast.note or _ON_FEATURES) if trust_features else forecast


def _of_top_two(guess: Guess, max_pulls: int | None, rng: Generator) -> Plan:
    per_pull = np.array([len(guess.means) + _OVERHEAD, _OVERHEAD])
    if max_pulls is None:
        pulls = _affordable(guess, per_pull)
        shrinks = guess.rough_costs / pulls
        max_pulls = int(_CAP * max(*guess.rough_costs, guess.lower_bound, 100))
    else:
        pulls, shrinks = np.minimum(guess.rough_costs, max_pulls), np.ones(2)
    affordable = _WORK / (pulls @ per_pull)
    runs = int(np.clip(affordable, np.clip(3 * affordable, _FEWEST_RUNS, _ENOUGH_RUNS), _MOST_RUNS))

    def costs(even: bool, shrink: float) -> Floats:
        short, worth = guess.stand_in(shrink, even) if shrink > 1 else (guess, np.ones(1))
        top_two = TopTwo(delta=short.delta, epsilon=short.epsilon)
        kind = Strategy if shrink > 1 else PatientStrategy  # a long run outlasts the audit's wait
        algorithm = kind(EvenSplit() if even else top_two.sampling, top_two.stopping)
        bandit, told, cap = short.bandit(), short.rewards, int(max_pulls / worth.min())
        result = simulate(algorithm, bandit, runs=runs, rng=rng, rewards=told, max_pulls=cap)
        return np.where(result.stopped, np.round((result.counts * worth).sum(axis=1)), np.inf)

    extrapolated = tuple(compress(["top-two", "even split"], shrinks > 1))
    both = costs(False, shrinks[0]), costs(True, shrinks[1])
    return _summary(both, guess.lower_bound, max_pulls, extrapolated=extrapolated)


def _affordable(guess: Guess, per_pull: Integers) -> Floats:
    """How long a simulated run of each method may be."""
    costs, fewest = guess.rough_costs, _FEWEST_PULLS_AN_ARM * len(guess.means)
    if not costs[0] <= _MOST_PULLS:
        raise ValueError(
            "this would take over 1e10 evaluations, the most that plan estimates: raise epsilon"
        )
    longest = np.maximum(_WORK / (_ENOUGH_RUNS * per_pull), fewest)
    short = np.maximum(longest / 10, fewest)
    pulls = np.where((costs > longest) & guess.has_stand_in(), short, costs)
    if _FEWEST_RUNS * pulls @ per_pull > _MOST_WORK:
        raise ValueError(
            f"this would take very roughly {costs[0]:.0e} evaluations, too many to simulate in "
            "minutes: raise epsilon, drop arms, or give max_pulls to simulate it all the same"
        )
    return pulls


def _of_race(guess: Guess, top: int, items: float | None, cap: int | None, rng: Generator) -> Plan:
    n_arms, cap = len(guess.means), cap or (_MOST_PULLS if items is None else _MOST_SCORES)
    bandit = guess.bandit() if items is None else guess.benchmark(items, rng)

    def pulls(runs: int, even: bool = False) -> Floats:
        race = Race(delta=guess.delta, epsilon=guess.epsilon, top=top)
        race.fewest, race.even_split = fewest_in_rounds(Problem(n_arms, guess.rewards)), even
        result = simulate(race, bandit, runs=runs, rng=rng, rewards=guess.rewards, max_pulls=cap)
        return np.where(result.stopped[:, None], result.counts, np.inf)

    first = pulls(1)
    work = _WORK_PER_PAIR * n_arms * top + (0 if items is None else min(first.sum(), cap))
    runs = int(np.clip(_RACE_WORK // work, _FEWEST_RUNS, _ENOUGH_RUNS))
    counts = np.vstack([first, pulls(runs - 1)])
    if items is None:
        even, note = pulls(runs, even=True).sum(axis=1), ""
    else:
        even = n_arms * counts.max(axis=1)  # the survivors are split evenly as it is
        note = "Scores were drawn independently: arms that fail on the same items cost less."
        note += f"\nThe whole table: {n_arms * items:,}." if items < math.inf else ""
    costs = counts.sum(axis=1), np.where(even <= cap, even, np.inf)
    lower_bound = guess.lower_bound if items is None and top == 1 else 0.0
    return _summary(costs, lower_bound, cap, method="race", note=note)


def _summary(costs: tuple[Floats, Floats], bound: float, cap: int, **details: Any) -> Plan:
    """From the costs of the method's runs and the even split's, with inf for one that was cut off.

    The intervals hold for any law, since the number of runs below a quantile is binomial.
    """
    intervals, runs = {}, len(costs[0])
    for prefix, times in zip(("", "even_"), costs, strict=True):
        for name, level in FIGURES.items():
            details[prefix + name] = float(np.quantile(times, level, method="inverted_cdf"))
            fewest, most = map(int, scipy.stats.binom.interval(0.95, runs, level))
            low, high = np.append(np.sort(times), np.inf)[[fewest - 1, most]].tolist()
            intervals[prefix + name] = low, high
    return Plan(**details, lower_bound=bound, runs=runs, max_pulls=cap, intervals=intervals)


def _n_items(items: int | Sized | None) -> float | None:
    if items is None:
        return None
    if isinstance(items, str):
        check.one_of("items", items, ["seeds"])
        return math.inf
    if getattr(items, "ndim", 0) > 1:
        raise TypeError("items must be a number or a list of names, not a table")
    number = len(items) if isinstance(items, Sized) else items
    return check.integer("items", number, maximum=MOST_NAMES)


def _guess(goal: Goal, gains: Floats, sigma: float | None) -> Guess:
    rewards, epsilon, delta = goal.rewards, goal.epsilon, goal.delta
    if sigma is None and rewards.noise_bound is None:
        raise ValueError("to plan for Gaussian('unknown'), give a guess at sigma")
    if sigma is not None and (rewards.binary or (rewards.noise_bound and not rewards.bounded)):
        raise ValueError(f"sigma is for Bounded and Gaussian('unknown'); {rewards} fixes the noise")
    sigma = None if sigma is None else check.positive("sigma", sigma)
    if not rewards.bounded:
        return Guess(gains, rewards, rewards.noise_bound or sigma, epsilon, delta)
    width = rewards.unit
    greatest = math.sqrt(np.min(gains * (width - gains)))
    if sigma is not None and sigma > greatest * (1 + 1e-9):
        raise ValueError(
            f"sigma={sigma:g} is impossible: within {rewards}, the mean nearest to an end allows "
            f"at most {greatest:.6g}. Lower sigma, or leave it out for each arm's greatest"
        )
    unit_rewards = rewards if rewards.binary else Bounded(0, 1)
    return Guess(gains / width, unit_rewards, sigma and sigma / width, epsilon / width, delta)


def _gains(
    goal: Goal, means: ArrayLike | Mapping | None, n_arms: int | None, gap: float | None, top: int
) -> Floats:
    """The guessed means, turned so that more is better; bounded ones count from the worse end."""
    rewards = goal.rewards
    if means is not None and n_arms is None and gap is None:
        values = check.vector("means", [*means.values()] if isinstance(means, Mapping) else means)
        check.integer("the number of means", len(values), minimum=2, maximum=_MOST_ARMS)
        values = rewards.in_range("means", values)
        return values - rewards.origin if goal.maximize else -values - rewards.negated.origin
    if means is not None or n_arms is None or gap is None:
        raise ValueError("plan needs either means, or both n_arms and gap")
    n_arms = check.integer("n_arms", n_arms, minimum=2, maximum=_MOST_ARMS)
    gap, is_best = check.non_negative("gap", gap), np.arange(n_arms) < top
    if not rewards.bounded:
        return np.where(is_best, gap, 0.0)
    if gap > (width := rewards.unit):
        raise ValueError(f"gap must be at most {width}, the range of the rewards, not {gap}")
    return (width - gap) / 2 + gap * is_best
