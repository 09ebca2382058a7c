"""`analyze`, and what it finds: the race among the arms, the alarms, the decision, the next split.

Arms are numbered as in `Tallies`. A *gain* is a difference with its sign turned so that more is
better.
"""

import math
from collections.abc import Hashable, Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import scipy

from bandits._checks import Floats, Integers, positive
from bandits._read import ArmName, Table, finder, listed
from bandits.algorithms.race import steering
from bandits.algorithms.race.evidence import Round
from bandits.analysis.differences import Differences, OneLook
from bandits.analysis.report import Report
from bandits.analysis.table import Tallies, read_tallies
from bandits.rewards import Goal, RewardModel, reward_model

HOLDOUT = 0.1
_FRONT = 4  # the leading arms, whose wealths against an arm are added up
_SPLIT_RISK = 1e-3
_UNIT_HEADERS = (
    r"(user|visitor|customer|subject|participant|player)(name|no|key)?|u?uid|email|cookie|"
    r".*(user|visitor|customer|client|device|session|account|member|player|subject|participant|"
    r"person|unit|cookie|anonymous|distinct|pseudo)(uu)?id"
)
_OTHERWISE = {
    "period": ", or pass period=None if the test is over and its split never changed",
    "count": ", or pass count=None if each row is one result",
}


def analyze(
    table: Any,
    *,
    rewards: RewardModel,
    delta: float,
    epsilon: float = 0,
    control: ArmName | None = None,
    direction: str = "maximize",
    arm: Hashable = "arm",
    period: Hashable | None = "period",
    count: Hashable | None = "count",
    total: Hashable = "total",
    squares: Hashable | None = None,
    cumulative: bool | None = None,
    split: Mapping[Any, float] | None = None,
    unit: Hashable | None = "auto",
) -> Report:
    """Read an A/B test from its table of results. Call it again whenever a period closes.

    Arms are compared only within a period, so the base rate and the split may both change from
    one period to the next, and an arm may sit a period out. The guarantees hold however often you
    look, on these conditions, which no table can confirm:

    - Each visitor is assigned at random and gives one result, once. Page views and daily active
      users do not qualify.
    - A result is counted in the period of the assignment, and not in that of the order.
    - The table starts on the test's first day, and is no rolling window.
    - A period has one split, and does not end on its results. Leave out one that is still open,
      and do not regroup those that are closed.
    - Whatever changes over time adds the same to every arm's mean. Otherwise the bounds may
      cross, and a certificate needs the arms to keep their order.
    - The arms and the other arguments are fixed beforehand. List an arm that has yet to start
      with a count of 0.

    Parameters
    ----------
    table : dict of columns, or a table of pandas, polars or Arrow
        One row for each period and arm, in any order. At most 500 arms, 20,000 periods, and two
        million pairs of the two. The time goes with that number of pairs, and hardly with the
        number of results: a million pairs take about ten seconds.
    rewards : Bernoulli, Bounded or Gaussian
        What one result can be. A Gaussian σ must be known, and cover any swing within a period.
    delta : float
        The risk of a wrong certificate, and separately the risk that any interval ever misses.
    epsilon : float
        Any arm within this much of the best may be certified.
    control : name, optional
        The arm from which differences are taken, and which the decision is to keep or to leave.
        Without one, differences are taken from the leader, and there is no decision.
    direction : {"maximize", "minimize"}
        Whether a high or a low mean is the better. Differences keep their sign either way.
    arm : str
        The column with the arms' names.
    period : str or None
        The column with the periods: dates, times, numbers, text such as "2025-03-31", "31 Mar
        2025" or "Day 7", or an ordered Categorical or Enum. "03/04/2025" is read if the column
        settles the order. With None, the whole table is one period. That is for a finished test
        whose size was fixed beforehand: it allows one look, and narrows the intervals unless the
        counts are small.
    count : str or None
        The column with the number of results. With None, each row is one result.
    total : str
        The column with the sum of the results, such as the number of conversions. "Yes" and
        "TRUE" count as 1.
    squares : str, optional
        The column with the sum of the squared results. It narrows the intervals for `Bounded`
        rewards, and checks a Gaussian σ.
    cumulative : bool, optional
        Whether each row is a running total, which includes the periods before it. Unless this
        says which, a table of three periods or more that may be cumulative is refused.
    split : dict, optional
        Each arm's planned share of the visitors in every period, in any unit. If the counts
        contradict it, the state is "refuted". A true split does so less than once in 1,000 tests.
    unit : str or None
        The column that names the visitor, who may have only one row. "auto" looks for the usual
        names, such as "user_id", in a table of single results. None says that there is none.

    Returns
    -------
    Report
        The decision, the arms in contention, their intervals, and a split for the next period.

    Raises
    ------
    ValueError
        If a row cannot be true, repeats another, adds up others, or has a period whose place in
        the order is unclear. The message gives the row's pandas label, or its position from 0.
        Also if the totals look like averages, or the rows with no rewards seem to be lost.

    Examples
    --------
    >>> from bandits import Bernoulli, analyze
    >>> table = {
    ...     "period": ["2025-03-03", "2025-03-03", "2025-03-04", "2025-03-04"],
    ...     "arm": ["old", "new", "old", "new"],
    ...     "count": [9000, 1000, 5000, 5000],
    ...     "total": [181, 33, 247, 331],
    ... }
    >>> report = analyze(table, rewards=Bernoulli(), delta=0.05, control="old")
    >>> report.decision, report.state, report.best
    ('switch', 'certified', 'new')
    >>> [round(end, 3) for end in report.intervals["new"]]
    [0.001, 0.031]
    """
    if reward_model(rewards, on_items=True).noise_bound is None:
        raise ValueError(
            f"analyze compares means, and has no rule for {rewards}: cap the results at a value "
            "chosen beforehand and use Bounded(low, high), or give a sigma that is certainly large "
            "enough. Median() is for an Experiment with items="
        )
    if arm is None or total is None:
        raise ValueError("arm and total must each name a column")
    if count is None and (squares is not None or cumulative):
        raise ValueError("squares and cumulative are for a table of counts, not for count=None")
    if cumulative not in (None, True, False):
        raise TypeError(f"cumulative must be True, False or None, not {cumulative!r}")
    names = {"period": period, "arm": arm, "count": count, "total": total, "squares": squares}
    names = {role: name for role, name in names.items() if name is not None}
    advice = {role: f"Name the right one with {role}={_OTHERWISE.get(role, '')}" for role in names}
    goal, columns = Goal(rewards, delta, epsilon, direction), Table(table, names, advice)
    _refuse_repeated_units(columns, unit)
    tallies = read_tallies(columns, rewards, cumulative)
    reference = None if control is None else _number("control is", control, tallies.arms)
    return Report(Findings(tallies, goal, reference, _planned_shares(split, tallies.arms)))


def _refuse_repeated_units(table: Table, unit: Hashable | None) -> None:
    if unit == "auto":
        headers = [] if "count" in table.names else table.headers_like(_UNIT_HEADERS)
    else:
        headers = [] if unit is None else [table.header(unit, "Name the right one with unit=")]
    for header in headers:
        table.refuse_shared(
            header,
            "A visitor must be in one arm, and give one result: add up each one's rows, dated by "
            "the assignment. If that column names no visitors, pass another as unit=, or None",
        )


def _number(what: str, name: ArmName, arms: tuple[ArmName, ...]) -> int:
    if (number := finder(arms)(name)) < 0:
        raise ValueError(f"{what} {name!r}, but no row has that arm; the arms are {listed(arms)}")
    return number


def _planned_shares(split: Any, arms: tuple[ArmName, ...]) -> Floats | None:
    if split is None:
        return None
    if not hasattr(split, "items"):
        raise TypeError(f"split must be a dict from each arm to its share, not {split!r}")
    shares = np.zeros(len(arms))
    for name, share in split.items():
        shares[_number("split has", name, arms)] = positive("a share in split", share)
    if not shares.all():
        raise ValueError(f"split has no share for {arms[shares.argmin()]!r}")
    return shares / shares.sum()


class Findings:
    """The arms' standing. `plan` holds their planned shares of each period, if those are known."""

    def __init__(
        self, tallies: Tallies, goal: Goal, control: int | None, plan: Floats | None
    ) -> None:
        self.tallies, self.goal, self.control, self.plan = tallies, goal, control, plan
        self.sign, self.counts = 1 if goal.maximize else -1, tallies.counts.sum(axis=0)
        self.averages = tallies.sums.sum(axis=0) / np.where(self.counts, self.counts, np.nan)
        self.is_stray = (self.counts > 0) & (self.counts < min(30, self.counts.max() / 50))
        n_arms = len(tallies.arms)
        at_risk = partial(OneLook if tallies.is_one_look else Differences, tallies, goal.rewards)
        # Without a control the data choose the reference, so every pair must be covered.
        any_pair = at_risk(goal.delta / (n_arms * (n_arms - 1)))
        against_control = at_risk(goal.delta / (2 * (n_arms - 1)))
        self.comparisons = any_pair if control is None else against_control
        self._estimates = steering.ArmEstimates(n_arms, bounded=goal.rewards.bounded)
        self.out_after: dict[int, int] = {}  # for each arm that is out, the periods that it took
        # With a control the intervals may certify too, which takes half of the risk.
        self._race(at_risk(goal.delta / (n_arms - 1)) if control is None else against_control)
        self.survivors = [k for k in self._by_gain().tolist() if k not in self.out_after]
        self.broken_after = None if plan is None else _split_breaks(tallies.counts, plan)
        self.comeback = next((k for k in self.out_after if self._comes_back(k, any_pair)), None)
        self.refuted = self.comeback is not None or self.broken_after is not None

        # The race's survivors and then the others, each from the best down, and strays last.
        out = {} if self.refuted else self.out_after
        self._order = sorted(self._by_gain().tolist(), key=lambda k: (k in out, self.is_stray[k]))
        self.reference = self._order[0] if control is None else control  # differences are from it
        others = (arm for arm in self._order if arm != self.reference)
        self.differences = {arm: self.comparisons.between(arm, self.reference) for arm in others}
        # These may be better than the reference by more than ε.
        self.hopefuls = [arm for arm, (_, most) in self.gains.items() if most > goal.epsilon]
        self.ranking = list(dict.fromkeys(self.contenders + self._order))
        self.best = None if np.isnan(self._estimates.means).all() else self.ranking[0]

    def _by_gain(self) -> Integers:
        return np.argsort(-self.sign * self._estimates.means, kind="stable")

    def _race(self, duels: Differences) -> None:
        """The race's pair rule, which reads a pair's duel only if the estimates make it promising.

        A wealth is at most about exp(z²/2), for a lead of z standard errors. So this loses next to
        nothing, and spares a long table most of the work.
        """
        estimates, n_periods = self._estimates, len(self.tallies.periods)
        epsilon, enough = self.goal.epsilon, math.sqrt(2 * max(duels.level - 1, 0))
        is_in = np.ones(len(self.counts), bool)
        paths = cache(partial(duels.wealths, epsilon=epsilon))

        def wealth(a: int, b: int, j: int, at_epsilon: bool = False) -> float:
            end = min(4 ** (j.bit_length() // 2 + 1), n_periods)
            return -math.inf if a == b else paths(*(a, b)[:: self.sign], end=end)[at_epsilon][j]

        for j, period in enumerate(duels.rescaled.transpose(1, 0, 2)):
            estimates.update(Round(*period))
            if is_in.sum() == 1:
                continue
            ranking = (order := self._by_gain())[is_in[order]]
            front, rivals = ranking[:_FRONT], ranking[1:]
            gaps = self.sign * (estimates.means[front, None] - estimates.means[rivals])
            needed = enough * np.sqrt(estimates.gap_variances(front[:, None], rivals))
            for b in rivals[(gaps > needed).any(axis=0)].tolist():
                against = np.logaddexp.reduce([wealth(a, b, j) for a in front.tolist()])
                is_in[b] = against < duels.level
            remain = is_in[rivals]
            is_promising = (gaps[0] + epsilon / self.goal.rewards.unit > needed[0])[remain].all()
            leads = (wealth(front[0], b, j, at_epsilon=True) for b in rivals[remain])
            if is_promising and all(lead >= duels.level for lead in leads):
                is_in[rivals] = False
            self.out_after |= dict.fromkeys(rivals[~is_in[rivals]].tolist(), j + 1)

    def _comes_back(self, arm: int, duels: Differences) -> bool:
        """Whether the arm has beaten every survivor since it was ruled out, so none is the best.

        To beat the leader would not be enough: until it is certified, it may be a poor arm.
        """
        after, pairs = self.out_after[arm], ((arm, k)[:: self.sign] for k in self.survivors)
        beats = (duels.ever_beats(a, b, self.goal.epsilon, after) for a, b in pairs)
        return bool(self.tallies.counts[after:, arm].any()) and all(beats)

    @cached_property
    def gains(self) -> dict[int, tuple[float, float]]:
        """The least and the most that each arm may gain over the reference.

        If the estimate has left its bounds, the range takes it in, and the later half's bounds too.
        """
        gains = {}
        for arm, difference in self.differences.items():
            ends = [difference.low, difference.high]
            if difference.is_astray:
                later = self.comparisons.later_half().between(arm, self.reference)
                ends += [difference.estimate, later.low, later.high]
            gains[arm] = min(self.sign * end for end in ends), max(self.sign * end for end in ends)
        return gains

    @cached_property
    def choice(self) -> int | None:
        """The arm to switch to, or the control if it is to be kept."""
        if self.control is None or self.refuted:
            return None
        better = [arm for arm, (least, _) in self.gains.items() if least > 0]
        if better:
            return max(better, key=self._is_settled)
        return None if self.hopefuls else self.control

    def _is_settled(self, arm: int) -> bool:
        return self.survivors == [arm] or set(self.hopefuls) <= {arm}

    @property
    def certified(self) -> bool:
        if self.control is None:
            return len(self.survivors) == 1 and not self.refuted
        return self.choice is not None and self._is_settled(self.choice)

    @cached_property
    def contenders(self) -> list[int]:
        """The arms that may still be chosen, from the leader down."""
        if self.refuted or self.control is None:
            return [k for k in self._order if self.refuted or k in self.survivors]
        rivals = {k for k in self.survivors if k != self.control and self.gains[k][1] >= 0}
        if rivals.isdisjoint(self.hopefuls):  # the race has left these behind, but they must go too
            rivals.update(self.hopefuls)
        if self.choice is None:
            return [k for k in self._order if k in rivals or k == self.control]
        rivals = set() if self.certified else rivals - {self.choice}
        return [self.choice, *(k for k in self._order if k in rivals)]

    @cached_property
    def next_split(self) -> Floats:
        arms, estimates = np.arange(len(self.counts)), self._estimates
        contenders = np.array([k for k in self.contenders if not self.is_stray[k]] or arms)
        shares = np.isin(arms, contenders) / len(contenders)
        gaps = self.sign * (estimates.means[contenders[0]] - estimates.means[contenders[1:]])
        if gaps.size and not (self.refuted or np.isnan(gaps).any()):
            leader, rivals = contenders[:1].repeat(gaps.size), contenders[1:]
            hardness = steering.hardness_of(gaps, estimates.gap_variances(leader, rivals))
            needs = steering.arm_needs(len(arms), leader, rivals, hardness / hardness.max())
            needs = steering.tie_needs(len(arms), leader, rivals) if self.goal.epsilon else needs
            shares = needs / needs.sum()
        # Without a holdout, the intervals would stop narrowing and no alarm could ring.
        held = arms == self.control
        if len(contenders) == 1 and self.control in (None, contenders[0]):
            held = (arms != contenders[0]) & ~self.is_stray
        if held.any() and shares[held].sum() < HOLDOUT:
            others = (1 - HOLDOUT) * shares / shares[~held].sum()
            return np.where(held, HOLDOUT / held.sum(), others)
        return shares

    @property
    def periods_to_go(self) -> float:
        """Roughly how long a decision will take, if the estimates and the recent traffic hold."""
        counts, switch, keep = self.tallies.counts[-7:], [math.inf], [0.0]
        for arm in self.hopefuls:
            difference, pair = self.differences[arm], counts[:, [arm, self.reference]]
            gain, radius = self.sign * difference.estimate, difference.width / 2
            pace = np.mean(pair.prod(axis=1, dtype=float) / np.maximum(pair.sum(axis=1), 1))
            # An interval's radius falls as the root of the precision.
            for waits, room in [(switch, gain), (keep, self.goal.epsilon - gain)]:
                growth = (radius / room) ** 2 if room > 0 and radius > 0 else math.inf
                waits.append(difference.precision * (growth - 1) / pace if pace else math.inf)
        return max(min(min(switch), max(keep)), 1)

    def verdict(self, arm: int) -> str:
        """A word for what an arm's interval shows, against the reference."""
        if arm == self.reference:
            return "reference" if self.control is None else "control"
        least, most = self.gains[arm]
        if self.differences[arm].crossed:
            return "moved"
        if self.refuted:
            return "refuted"
        if least > 0 or most < 0:
            return "better" if least > 0 else "worse"
        return "within ε" if max(-least, most) <= self.goal.epsilon else "undecided"


def _split_breaks(counts: Integers, plan: Floats) -> int | None:
    """After how many periods the counts refute the planned shares, if they ever do.

    A mixture over other shares (Lindon and Malek, 2022) bets against the plan: with half its money
    on the periods so far, and 1/(j(j + 1)) of the other half on the j-th alone.
    """
    prior = 100 * len(plan) * plan

    def log_beta(shape: Floats) -> Floats:
        return scipy.special.gammaln(shape).sum(axis=-1) - scipy.special.gammaln(shape.sum(axis=-1))

    def log_ratio(n: Integers) -> Floats:
        return log_beta(prior + n) - log_beta(prior) - n @ np.log(plan)

    j = np.arange(1, len(counts) + 1)
    wealth = np.maximum(log_ratio(counts.cumsum(axis=0)), log_ratio(counts) - np.log(j * (j + 1)))
    return next(iter(j[wealth >= math.log(2 / _SPLIT_RISK)].tolist()), None)
