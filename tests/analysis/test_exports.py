"""Exports that are possible row by row, and would mislead; and honest ones that look like them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from bandits import Bernoulli, Bounded, Gaussian, analyze
from bandits.analysis.analyze import _split_breaks


def as_table(counts, totals, **others):
    period, arm = np.indices(np.shape(counts)).reshape(2, -1)
    columns = {"count": counts, "total": totals, **others}
    return pd.DataFrame(
        {"period": period, "arm": arm} | {k: np.ravel(x) for k, x in columns.items()}
    )


def read(table, **options):
    return analyze(table, **{"rewards": Bernoulli(), "delta": 0.05, "control": 0} | options)


def draw(rng, visitors, rate=0.05):
    n = rng.poisson(visitors)
    return n, rng.binomial(n, rate)


@pytest.mark.parametrize(
    "visitors",
    [[1000] * 3, [9000, 3000, 2000, 1500], [2_000_000, 4000, 4000], [10_000] + [300] * 8],
)
def test_running_totals_are_refused_unless_declared_and_then_give_the_same_report(visitors):
    n, s = draw(np.random.default_rng(0), np.outer(visitors, [1, 1]))
    running = as_table(n.cumsum(axis=0), s.cumsum(axis=0)).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"running totals.*cumulative=True.*cumulative=False"):
        read(running)
    assert read(running, cumulative=True).intervals == read(as_table(n, s)).intervals
    assert read(running, cumulative=False).intervals != read(as_table(n, s)).intervals


def test_running_totals_of_revenue_lose_nothing_to_rounding_or_to_an_arm_that_joins_late():
    revenue = np.random.default_rng(0).exponential(5, (6, 3, 400)).clip(max=30)
    revenue[:2, 2] = 0
    own = [400 * revenue.any(axis=2), revenue.sum(axis=2), (revenue**2).sum(axis=2)]
    n, s, q = np.cumsum(own, axis=1).round(2)
    options = {"rewards": Bounded(0, 30), "squares": "squares"}
    running = read(as_table(n, s, squares=q).query("count > 0"), cumulative=True, **options)
    plain = read(as_table(*own[:2], squares=own[2]), **options)
    pd.testing.assert_frame_equal(running.to_frame(), plain.to_frame(), rtol=1e-3, atol=1e-4)


def test_running_totals_with_late_conversions_a_correction_or_a_gap_point_to_the_remedy():
    n, s = np.cumsum(draw(np.random.default_rng(0), np.full((30, 2), 1000)), axis=1)
    late, corrected = (as_table(n, s) for _ in "12")
    late.loc[58, "count"] = late.loc[56, "count"] + 3
    corrected.loc[58, "count"] = corrected.loc[56, "count"] - 3
    for table in (late, corrected):
        with pytest.raises(ValueError, match="running totals"):
            read(table)
        with pytest.raises(ValueError, match=r"^row 58 .*last period's totals.*period=None"):
            read(table, cumulative=True)
    with pytest.raises(ValueError, match=r"^row 9 .*no running total for the period before"):
        read(as_table(n, s).drop(7), cumulative=True)


def test_hardly_any_ordinary_table_is_refused():
    rng, refused = np.random.default_rng(0), 0
    week = np.tile([1, 1.05, 1.03, 1, 0.9, 0.65, 0.7], 2)
    for days in [3, 4, 5, 7] * 60:
        traffic = 10 ** rng.uniform(1.5, 5) * rng.lognormal(0, 0.05, days)
        traffic *= week[rng.integers(7) :][:days]
        try:
            read(as_table(*draw(rng, np.outer(traffic, rng.choice([[1, 1], [9, 1]])))))
        except ValueError:
            refused += 1
    assert refused <= binom.isf(1e-3, 240, 0.01)


@pytest.mark.parametrize("price", [None, 40])
def test_rows_lost_to_an_inner_join_are_noticed_and_an_arm_may_still_sit_out(price):
    rng = np.random.default_rng(0)
    n, s = draw(rng, np.tile([450, 50], (336, 1)), [0.021, 0.02])
    table = as_table(n, rng.gamma(s, price).round(2) if price else s)
    rewards = Bounded(0, 500) if price else Bernoulli()
    with pytest.raises(ValueError, match=r"inner join.*count of 0"):
        read(table[table.total > 0], rewards=rewards)
    sat_out = table.assign(count=table["count"] * (table.total > 0))
    for honest in (table.drop(range(1, 200, 2)), sat_out):
        read(honest, rewards=rewards)
    read(as_table(*draw(rng, np.full((14, 2), 1000))).drop([1, 3, 5]))


def visits():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"period": 1, "arm": [0, 1] * 100, "total": rng.random(200) < 0.3})


@pytest.mark.parametrize("name", ["user_id", "userid", "Visitor ID", "user_pseudo_id", "uid"])
@pytest.mark.parametrize("row", [2, 3])  # in the same arm, and in the other
def test_a_visitor_may_have_only_one_row(name, row):
    table = visits().assign(**{name: range(200)}, device="phone", user_type="new")
    read(table, count=None)
    table.loc[row, name] = 0
    for twice in (table, table.set_index(name)):
        with pytest.raises(ValueError, match=f"repeats the '{name}' of row 0 .*unit="):
            read(twice, count=None)
    read(table, count=None, unit=None)
    table = table.rename(columns={name: "kunde"})
    read(table, count=None)
    with pytest.raises(ValueError, match="repeats the 'kunde'"):
        read(table, count=None, unit="kunde")


@pytest.mark.parametrize(
    ("rewards", "mean", "spread", "digits", "visitors"),
    [
        (Bounded(0, 1), 0.03, 0.002, 4, [5000, 5000]),
        (Bounded(0, 1), 3, 0.2, 2, [5000, 5000]),
        (Bounded(0, 500), 2.5, 0.4, 2, [1000, 1000]),
        (Gaussian(20), 50, 1, 2, [9000, 1000]),
        (Gaussian(20), 50, 1, 2, [5000, 5000]),
        (Bernoulli(), 30, 1, 0, [9000, 1000]),
    ],
)
def test_averages_and_percentages_are_not_taken_for_sums(rewards, mean, spread, digits, visitors):
    rng = np.random.default_rng(0)
    n, means = rng.poisson(visitors, (7, 2)), rng.normal(mean, spread, (7, 2)).round(digits)
    with pytest.raises(ValueError, match="look like averages or percentages"):
        read(as_table(n, means), rewards=rewards)
    read(as_table(n, (n * means / (100 if mean > rewards.high else 1)).round()), rewards=rewards)


def test_small_sums_of_a_few_orders_are_not_taken_for_averages():
    rng = np.random.default_rng(0)
    n, orders = draw(rng, np.full((14, 2), 300), 0.03)
    read(as_table(n, rng.gamma(orders, 15)), rewards=Bounded(0, 500))


def test_a_broken_split_is_always_shown_and_refutes_a_planned_one():
    table = as_table(np.tile([5000, 4050], (14, 1)), np.full((14, 2), 250))
    assert "55.2%" in repr(read(table))
    assert read(table, split={0: 5000, "1": 4050}).decision == "switch"
    report = read(table, split={0: 0.5, 1: 0.5})
    assert (report.state, report.refuted, report.decision) == ("refuted", True, None)
    assert repr(report).startswith(
        "Refuted: the split is not as planned. In period 0, arm 0 had 55.2"
    )
    assert not {"better", "Certified", "lies"} & set(repr(report).split())


def test_a_slight_leak_or_one_broken_day_refutes_the_split_for_good():
    n = np.full((30, 2), 5000)
    leaking, once = n - [0, 130], n.copy()
    once[20] = 5400, 4600
    for counts in (leaking, once, np.vstack([leaking, leaking[:, ::-1]])):
        assert read(as_table(counts, counts // 20), split={0: 1, 1: 1}).refuted


def test_a_true_split_is_seldom_refuted():
    rng, plan = np.random.default_rng(0), np.array([0.7, 0.2, 0.1])
    tests = rng.poisson(10 ** rng.uniform(1, 5, (3000, 1, 1)) * plan, (3000, 30, 3))
    alarms = sum(_split_breaks(counts, plan) is not None for counts in tests)
    assert alarms <= binom.isf(1e-3, 3000, 1e-3)
