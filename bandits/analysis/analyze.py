"""The function `analyze`: its arguments, and the way from a table to a report."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from bandits._checks import Floats, positive
from bandits._read import ArmName, Table, finder, listed
from bandits.analysis.findings import Findings
from bandits.analysis.report import Report
from bandits.analysis.table import read_tallies
from bandits.rewards import Goal, RewardModel, reward_model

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
