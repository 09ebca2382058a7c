"""One reader serves both kinds of `load` and `analyze`, so each table has one answer."""

import math
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bandits import Bernoulli, Experiment, Median, analyze
from bandits._read import check_names, checked_reward

GOAL = {"rewards": Bernoulli(), "delta": 0.05}
KINDS = [dict, pd.DataFrame, pl.DataFrame, pa.table]
MONTHS = ["Jan", "Feb", "Mar", "Apr"]
COUNTS = {
    "period": [1, 1, 2, 2, 3, 3, 4, 4],
    "arm": ["a", "b"] * 4,
    "count": [900, 800, 700, 750, 820, 640, None, 500],
    "total": [90, 120, 35, 80, 160, 150, None, 20],
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("names", [[7, 8], ["7", "8"]])
@pytest.mark.parametrize("cells", [[7, 8], ["7", " 8"], [7.0, 8.0], ["7.0", "8.0"]])
def test_a_number_and_its_text_name_the_same_arm_everywhere(kind, names, cells):
    plain, race = Experiment(names, **GOAL), Experiment(names, items=names, **GOAL)
    plain.load(kind({"arm": cells, "reward": [0, 1]}))
    race.load(kind({"arm": cells, "item": cells[::-1], "reward": [0, 1]}))
    assert [(r.arm, r.reward) for r in plain.history] == [(names[0], 0), (names[1], 1)]
    assert [(r.arm, r.item) for r in race.history] == [tuple(names), tuple(names[::-1])]
    table = kind({"arm": cells, "count": [50, 60], "total": [5, 9]})
    frame = analyze(table, period=None, control=names[0], **GOAL).to_frame()
    assert frame["count"][frame.verdict == "control"].tolist() == [50]


def test_a_column_that_mixes_numbers_and_their_text_has_each_arm_once():
    table = COUNTS | {"arm": [7, 8, "7", "8", 7.0, " 8", 7, 8]}
    assert analyze(table, **GOAL).to_frame()["count"].to_dict() == {7: 2420, 8: 2690}


def test_arms_that_differ_only_in_type_stay_apart():
    (experiment := Experiment([7, "7"], **GOAL)).load(["7", 7], [1, 0])
    assert experiment.status.averages == {7: 0, "7": 1}


@pytest.mark.parametrize("kind", KINDS)
def test_every_library_s_table_gives_the_same_report_and_names_a_bad_row(kind):
    expected = analyze(COUNTS, **GOAL).intervals
    assert analyze(kind(COUNTS), **GOAL).intervals == expected
    dates = pd.to_datetime(COUNTS["period"], unit="D", utc=True).to_pydatetime().tolist()
    assert analyze(kind(COUNTS | {"period": dates}), **GOAL).intervals == expected
    with pytest.raises(ValueError, match=r"^row 7 \(period 4, arm blank, count 500, total 20\)"):
        analyze(kind(COUNTS | {"arm": [*"abababa", None]}), **GOAL)


def test_an_enum_or_an_ordered_dictionary_gives_its_own_order():
    months = COUNTS | {"period": [MONTHS[period - 1] for period in COUNTS["period"]]}
    table = pl.DataFrame(months, schema_overrides={"period": pl.Enum(MONTHS)}).reverse()
    arrow = pa.table(
        pd.DataFrame(months).astype({"period": pd.CategoricalDtype(MONTHS, True)})[::-1]
    )
    for ordered in (table, arrow):
        assert analyze(ordered, **GOAL).intervals == analyze(COUNTS, **GOAL).intervals
    with pytest.raises(ValueError, match="order"):
        analyze(table.cast({"period": pl.Categorical}), **GOAL)


def test_polars_needs_no_pyarrow():
    program = f"""
import sys; sys.modules["pyarrow"] = None
import polars as pl
from bandits import Bernoulli, analyze
table = pl.DataFrame({COUNTS}).cast({{"arm": pl.Enum(["a", "b"])}})
print(analyze(table, rewards=Bernoulli(), delta=0.05).intervals)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.strip() == str(analyze(COUNTS, **GOAL).intervals)


@pytest.mark.parametrize("kind", ["arms", "items"])
def test_a_name_that_could_not_be_saved_is_refused(kind):
    with pytest.raises(ValueError, match=r"'caf\\udce9' holds a lone surrogate"):
        check_names(kind, ["tea", b"caf\xe9".decode(errors="surrogateescape")])


def test_a_huge_score_under_the_median_is_advised_to_be_infinite():
    with pytest.raises(ValueError, match="give inf or -inf"):
        checked_reward(1e308, Median())


def test_an_integer_too_large_for_a_float_keeps_its_sign():
    assert checked_reward(10**400, Median()) == math.inf
    assert checked_reward(-(10**400), Median()) == -math.inf


def test_a_wrong_number_of_arms_is_told_the_limit_that_it_broke():
    with pytest.raises(ValueError, match=r"arms must be at least 2, not 1$"):
        Experiment(["a"], **GOAL)
    visitors = {"arm": np.arange(10**6 + 1), "total": np.zeros(10**6 + 1)}
    with pytest.raises(ValueError, match="at most 500 arms, not 1,000,001"):
        analyze(visitors, period=None, count=None, **GOAL)


def test_a_list_of_examples_is_advised_to_pass_their_positions():
    with pytest.raises(TypeError, match=r"range\(len\(that_list\)\)"):
        Experiment(["a", "b"], items=[{"question": "Why?"}], **GOAL)
