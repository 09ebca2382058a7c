"""`Race` in `simulate` and `compare`."""

import math

import numpy as np
import pytest
from scipy.stats import binom

from bandits import (
    BenchmarkBandit,
    BernoulliBandit,
    Bounded,
    EmpiricalBandit,
    Gaussian,
    GaussianBandit,
    LinearBandit,
    Race,
    ReplayBandit,
    TopTwo,
    compare,
    simulate,
)
from bandits.algorithms.race.state import RaceState
from bandits.core.drawing import draw_tallies


def test_the_best_few_are_a_sorted_set_and_are_scored_as_one():
    bandit = GaussianBandit([0.3, 0, 0.5, 0.1, 0.4])
    runs = simulate(Race(delta=0.9, epsilon=0.01, top=2), bandit, runs=30, rng=0, max_pulls=60)
    assert runs.recommendation.shape == (30, 2)
    for arms, regret in zip(runs.recommendation, runs.simple_regret, strict=True):
        others = [k for k in range(5) if k not in arms]
        swaps = [bandit.means[b] - bandit.means[a] for a in arms for b in others]
        assert arms[0] < arms[1]
        assert regret == pytest.approx(max(0, *swaps))
    assert 0 < (runs.simple_regret > 0).sum() < 30


@pytest.mark.parametrize("features", [None, np.eye(4)])
@pytest.mark.parametrize("top", [1, 2])
def test_a_best_arm_that_was_dropped_by_bad_luck_comes_back(top, features, monkeypatch):
    table = np.zeros((4, 20_000))
    table[:top], table[0, : 2 + top] = 1, -1.5  # arm 0 starts badly, and leaves a tie behind it
    bandit = ReplayBandit(table, rewards=Gaussian(1), features=features)
    race = Race(delta=0.9, top=top)
    runs = simulate(race, bandit, rng=0, max_pulls=20_000)
    assert (runs.stopped[0], runs.errors[0]) == (True, False)
    monkeypatch.setattr(RaceState, "recall", lambda self: None)
    assert simulate(race, bandit, rng=0, max_pulls=20_000).capped == 1


@pytest.mark.parametrize("delta", [0.9, 0.01])  # at the first, arms are often recalled
def test_the_compiled_run_makes_the_same_pulls(delta):
    bandit = GaussianBandit([0.5, 0, 0.9, 0.5, -2], sigma=[2, 1, 2, 1.5, 2])
    compiled, plain = (
        simulate(Race(delta=delta), bandit, runs=25, rng=0, max_pulls=2000, trace=trace)
        for trace in (False, True)
    )
    assert (compiled.counts == plain.counts).all()
    assert (compiled.recommendation == plain.recommendation).all()
    assert (compiled.stopped == plain.stopped).all()
    assert compiled.stopped.any()


def test_tied_gaussian_arms_end_by_a_known_round():
    most = 2 * math.log(1 / (0.05 * 0.7)) / (0.48 * 0.5**2)
    runs = simulate(Race(delta=0.05, epsilon=0.5), GaussianBandit([0, 0]), runs=60, rng=0)
    assert 0.6 * most < runs.counts.max() <= 1.03 * most + 1


def test_a_wrong_set_counts_as_an_error():
    table = np.repeat([[3.0], [2], [0]], 500, axis=1)
    bandit = ReplayBandit(table, rewards=Gaussian(1), means=[3, 0, 0.5])
    for epsilon, wrong in [(0.4, True), (0.6, False)]:
        runs = simulate(Race(delta=0.1, epsilon=epsilon, top=2), bandit)
        assert (runs.simple_regret[0], runs.errors[0]) == (0.5, wrong)


@pytest.mark.parametrize(("top", "epsilon"), [(1, 0), (1, 0.01), (3, 0)])
def test_a_benchmark_ends_with_the_exact_answer_and_reads_no_cell_twice(top, epsilon):
    scores = np.random.default_rng(0).integers(1, 6, (6, 12))
    bandit = BenchmarkBandit(np.vstack([scores, scores[:, ::-1]]), low=1, high=5)  # all are tied
    runs = simulate(Race(delta=1e-9, epsilon=epsilon, top=top), bandit, runs=10, rng=0)
    assert runs.proved
    assert runs.stopped.all()
    assert not runs.simple_regret.any()
    assert runs.counts.max() == 12
    assert runs.counts.min() < 12


def test_each_run_shuffles_a_sorted_benchmark():
    table = [np.arange(61) >= 30, np.arange(61) < 30]
    runs = simulate(Race(delta=0.2), BenchmarkBandit(table), runs=40, rng=0)
    assert runs.errors.sum() <= binom.isf(1e-4, 40, 0.2)
    assert len(set(runs.stopping_time)) > 1


def test_all_arms_are_scored_on_the_same_item():
    difficulty = np.random.default_rng(0).uniform(0, 0.9, 2000)
    runs = simulate(Race(delta=0.05), BenchmarkBandit([difficulty, difficulty + 0.1]), runs=5)
    assert len(set(runs.stopping_time)) == 1  # the difference has no noise


@pytest.mark.parametrize("max_pulls", [3, 10, 101])
def test_a_capped_benchmark_scores_whole_items(max_pulls):
    runs = simulate(Race(delta=0.1), BenchmarkBandit(np.ones((3, 99))), max_pulls=max_pulls)
    assert (runs.capped, runs.counts.tolist()) == (1, [[max_pulls // 3] * 3])


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([[1, 2], [0, 1]], r"scores must lie in \[0, 1\]"),
        ([[1, np.nan], [0, 1]], r"scores\[0, 1\] is nan"),
        ([[], []], "a row and a column"),
        ([[1, 0]], "at least two arms"),
        ([1, 0], "scores must be a table"),
    ],
)
def test_a_bad_benchmark_is_named(scores, message):
    with pytest.raises(ValueError, match=message):
        BenchmarkBandit(scores)


@pytest.mark.parametrize("top", [0, 1.5, "2", 3])
def test_a_bad_top_is_named(top):
    with pytest.raises((ValueError, TypeError), match="top must be"):
        simulate(Race(delta=0.1, top=top), GaussianBandit([0, 1, 2]))


def test_compare_skips_what_cannot_run_and_bounds_only_one_best_arm():
    algorithms = {"one": Race(delta=0.1), "two": Race(delta=0.1, top=2), "no": TopTwo(delta=0.1)}
    table = BenchmarkBandit([[1, 1, 1], [1, 1, 0], [0, 0, 0]])
    rows = compare(algorithms, {"table": table}, runs=2, rng=0).to_frame()
    assert rows["runs"].tolist() == [2, 2, 0]
    del algorithms["no"]
    rows = compare(algorithms, {"arms": GaussianBandit([0, 1, 2])}, runs=2, rng=0).to_frame()
    assert rows["lower_bound"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    "bandit",
    [
        GaussianBandit([0, 1e-4]),
        BernoulliBandit([0.5, 0.5001]),
        EmpiricalBandit([[0, 1], [0, 1.0002]], low=0, high=2),
    ],
)
def test_a_billion_pulls_take_few_rounds(bandit):
    runs = simulate(Race(delta=1e-6), bandit, rng=0, trace=True)
    trace = runs.traces[0]
    assert (runs.stopped[0], runs.recommendation[0]) == (True, 1)
    assert trace.t[-1] == runs.stopping_time[0] > 1e8
    assert len(trace.t) < 100 + math.log(trace.t[-1] / 100, 1.03)
    assert (trace.statistic >= trace.threshold).nonzero()[0].tolist() == [len(trace.t) - 1]


def test_a_small_variance_saves_pulls_even_in_large_rounds():
    steady = EmpiricalBandit([[0.49, 0.51], [0.5, 0.52]], low=0, high=1)
    # A coin with these means needs 2 ln(1/δ)/Δ² ≈ 140,000 pulls at the very least.
    assert simulate(Race(delta=1e-3), steady, runs=3, rng=0).stopping_time.max() < 10_000


@pytest.mark.parametrize("n", [2, 9])
@pytest.mark.parametrize(
    "bandit",
    [
        EmpiricalBandit([[-1, 1, 1, 1], [0]], low=-1, high=1),
        LinearBandit(np.eye(2), [0.5, 0], noise="sign"),
    ],
)
def test_deviations_are_those_of_the_rewards_drawn(bandit, n):
    rng, counts = np.random.default_rng(0), np.array([n, 0])
    draws = [draw_tallies(bandit._source, counts, 0 * counts, rng) for _ in range(400)]
    sums, deviations = np.array(draws)[..., 0].T
    assert deviations == pytest.approx(n - sums**2 / n)
    assert sums.mean() == pytest.approx(n / 2, abs=4.5 * math.sqrt(0.75 * n / 400))


def test_a_replay_is_read_in_order_until_it_runs_out():
    source = ReplayBandit([[1, 2, 4], [0, 0, 3]], rewards=Bounded(0, 4))._source
    totals = draw_tallies(source, np.array([2, 3]), np.array([1, 0]), None)
    assert totals.tolist() == [[6, 3], [2, 6]]
    with pytest.raises(ValueError, match="3 rewards for arm 0"):
        draw_tallies(source, np.array([3, 0]), np.array([1, 0]), None)


def test_five_thousand_arms_in_the_plane_need_fewer_pulls_than_arms():
    angles = np.r_[0, 3 * np.pi / 4, np.random.default_rng(0).normal(np.pi / 4, 0.09, 4998)]
    bandit = LinearBandit(np.column_stack([np.cos(angles), np.sin(angles)]), [1, 0])
    runs = simulate(Race(delta=0.001), bandit, rng=0)
    assert (runs.stopped[0], runs.recommendation[0]) == (True, 0)
    assert runs.stopping_time[0] < 5000


def test_near_neighbours_with_a_tiny_gap_are_told_apart():
    bandit = LinearBandit([[1, 0], [0, 1], [1, 1e-8]], [1, -1])
    runs = simulate(Race(delta=0.001), bandit, rng=0, max_pulls=1000)
    assert (runs.stopped[0], runs.recommendation[0]) == (True, 0)


def test_a_thousand_arms_with_a_tolerance():
    bandit = GaussianBandit(np.linspace(0, 10, 1000))
    runs = simulate(Race(delta=0.001, epsilon=0.5, top=3), bandit, rng=0)
    assert (runs.stopped[0], runs.errors[0]) == (True, False)


def test_means_that_are_not_linear_void_the_proof():
    table = np.repeat([[0.0], [3], [0]], 99, axis=1)
    bandit = ReplayBandit(table, rewards=Gaussian(1), features=[[1], [2], [3]])
    assert not simulate(Race(delta=0.1), bandit, max_pulls=20).proved


def test_too_many_pairs_are_refused_at_once():
    with pytest.raises(ValueError, match="arms × top may be 100,000 at most"):
        simulate(Race(delta=0.1, top=50_000), GaussianBandit(np.arange(10**5)))
