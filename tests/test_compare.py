import io
import math
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.stats import beta, sem

from bandits import (
    EmpiricalBandit,
    Gaussian,
    GaussianBandit,
    KaufmannKoolenStopping,
    LinearBandit,
    LinearTopTwo,
    NaiveStopping,
    Reduction,
    Strategy,
    TrackAndStop,
    UniformExploration,
    compare,
    simulate,
)

PAIR = {"pair": GaussianBandit([0.5, 0])}
PROVED = {"proved": TrackAndStop(delta=0.1, stopping="kaufmann-koolen")}
NAIVE = {"naive": TrackAndStop(delta=0.3, stopping=NaiveStopping(delta=0.3))}
HOSTILE = ["<script>alert(1)</script>", r"$\nonsense{$ & $5", "_доза 'α'"]


def html_rows(comparison):
    table = ElementTree.fromstring(comparison._repr_html_())
    return [[cell.text for cell in row] for row in table.iter("tr")]


def test_a_long_label_leaves_room_for_the_plot_and_the_table_survives_windows():
    algorithms = {"a long label, " * 40: TrackAndStop(delta=1e-9)}
    comparison = compare(algorithms, {"x" * 900: GaussianBandit([0, 1])}, runs=2, max_pulls=3)
    figure = comparison.plot()
    figure.canvas.draw()
    assert figure.axes[0].get_position().width > 0.3
    plt.close(figure)
    assert b">= 3" in repr(comparison).encode("cp1252")


def test_every_column_against_the_runs_themselves():
    row = compare(NAIVE, PAIR, runs=200, rng=5).to_frame().iloc[0]
    runs = simulate(NAIVE["naive"], PAIR["pair"], runs=200, rng=5)
    pulls, wrong = runs.stopping_time, (runs.recommendation == 1).sum()
    bound = 8 / 0.5**2 * (0.3 * math.log(0.3 / 0.7) + 0.7 * math.log(0.7 / 0.3))
    expected = {
        "runs": 200,
        "mean": pulls.mean(),
        "standard_error": sem(pulls),
        "q10": np.percentile(pulls, 10),
        "median": np.median(pulls),
        "q90": np.percentile(pulls, 90),
        "lower_bound": bound,
        "ratio": pulls.mean() / bound,
        "error_rate": wrong / 200,
        "error_low": beta.ppf(0.025, wrong, 201 - wrong),
        "error_high": beta.ppf(0.975, wrong + 1, 200 - wrong),
        "capped": 0,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert (row.bandit, row.algorithm, row.proved, row.skipped) == ("pair", "naive", False, "")


def test_a_generator_gives_every_pair_the_same_seed():
    twins = {"a": PROVED["proved"], **NAIVE, "b": PROVED["proved"]}
    rng = np.random.default_rng(0)
    first, second = (compare(twins, PAIR, runs=20, rng=rng).runs for _ in range(2))
    np.testing.assert_array_equal(first["a", "pair"].counts, first["b", "pair"].counts)
    assert (first["a", "pair"].counts != second["a", "pair"].counts).any()


def test_text_and_html_show_the_same_cells():
    comparison = compare(PROVED | NAIVE, PAIR, runs=30, rng=0)
    lines = [" ".join(line.split()) for line in str(comparison).splitlines() if line]
    assert [" ".join(row) for row in html_rows(comparison)] == lines
    assert [line.split()[1] for line in lines] == ["Proved", "(30", "yes", "no"]
    assert "0 (0–11.6)" in lines[2]  # 1 − 0.025^(1/30)


def test_capped_runs_are_counted_and_flagged():
    comparison = compare(PROVED, PAIR, runs=7, rng=0, max_pulls=10)
    assert (comparison.rows[0].capped, comparison.rows[0].error_rate) == (7, 0)
    assert ">= 10 ± 0" in str(comparison)
    assert "certify nothing" in comparison._repr_html_()


def test_no_lower_bound_where_none_is_known():
    tolerant = KaufmannKoolenStopping(delta=0.1, epsilon=0.2)
    algorithms = PROVED | {
        "tolerant": Strategy(PROVED["proved"].sampling, tolerant),
        "budget": UniformExploration(budget=20),
        "reckless": TrackAndStop(delta=0.9),
    }
    bandits = PAIR | {
        "tie": GaussianBandit([0, 0]),
        "resampled": EmpiricalBandit([[0, 1], [0]], low=0, high=1),
    }
    comparison = compare(algorithms, bandits, runs=1, rng=0, rewards=Gaussian(1), max_pulls=500)
    assert comparison.to_frame().ratio.notna().tolist() == [True] + [False] * 11
    assert "nan" not in str(comparison)
    comparison.plot().savefig(io.BytesIO(), dpi=20)
    plt.close()


def test_a_pair_that_cannot_run_keeps_its_row_and_says_why():
    bandits = PAIR | {"linear": LinearBandit(np.eye(2), [1, 0], noise="sign")}
    comparison = compare({"features": LinearTopTwo(delta=0.1)}, bandits, runs=3, rng=0)
    assert list(comparison.runs) == [("features", "linear")]
    assert comparison.to_frame()["mean"].isna().tolist() == [True, False]
    assert "not run: the linear-mixture rule needs arms with features" in str(comparison)
    with pytest.raises(ValueError, match="features on pair: the linear-mixture rule needs arms"):
        compare({"features": LinearTopTwo(delta=0.1)}, PAIR, runs=3)


@pytest.mark.parametrize(
    "wrap",
    [lambda rule: Strategy(rule, "union", delta=0.1), lambda rule: Reduction(rule, budget=9)],
)
def test_a_bug_in_a_rule_is_raised_rather_than_tabulated(wrap):
    broken = {"broken": wrap(lambda state, rng: 7)}
    with pytest.raises(ValueError, match="returned 7"):
        compare(PROVED | broken, PAIR, runs=2, rng=0)


def test_labels_stay_text():
    algorithms = dict.fromkeys(HOSTILE, PROVED["proved"]) | {3: LinearTopTwo(delta=0.1)}
    comparison = compare(algorithms, {HOSTILE[1]: PAIR["pair"]}, runs=2, rng=0)
    assert [row[0] for row in html_rows(comparison)[1:]] == [
        f"{HOSTILE[1]} (2 runs)",
        *HOSTILE,
        "3",
    ]
    figure = comparison.plot()
    figure.savefig(io.BytesIO(), dpi=20)  # would raise on the bad formula
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == [*HOSTILE, "3"]
    plt.close(figure)


def test_the_plot_puts_each_number_on_its_line():
    comparison = compare(PROVED | NAIVE, PAIR, runs=20, rng=0)
    figure = comparison.plot()
    points = {tuple(point) for line in figure.axes[0].lines for point in line.get_xydata()}
    plt.close(figure)
    for line, row in enumerate(comparison.rows):
        assert {(x, line) for x in (row.mean, row.q10, row.q90, row.lower_bound)} <= points


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"algorithms": list(PROVED.values())}, TypeError, "algorithms must be a dict"),
        ({"algorithms": {"a": TrackAndStop}}, TypeError, r"algorithms\['a'\] must be"),
        ({"bandits": {}}, ValueError, "bandits must hold at least one"),
        ({"bandits": {"b": [1, 0]}}, TypeError, r"bandits\['b'\] must be"),
        ({"runs": 0}, ValueError, "runs must be"),
        ({"max_pulls": 1}, ValueError, "max_pulls must be"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        compare(**{"algorithms": PROVED, "bandits": PAIR, "runs": 2} | arguments)
