"""What every algorithm promises."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bandits
from bandits import Gaussian, GaussianBandit, LinearBandit, ReplayBandit, simulate
from bandits.core.protocol import Algorithm

FIXED_BUDGET = {
    "UniformExploration": lambda budget: bandits.UniformExploration(budget=budget),
    "SuccessiveRejects": lambda budget: bandits.SuccessiveRejects(budget=budget),
    "SequentialHalving": lambda budget: bandits.SequentialHalving(budget=budget),
    "Reduction": lambda budget: bandits.Reduction(bandits.MOSS(), budget=budget),
    "Reduction of UCB": lambda budget: bandits.Reduction(bandits.UCB(), budget=budget),
}
K_ARMED = {
    "TrackAndStop": lambda delta: bandits.TrackAndStop(delta=delta),
    "TopTwo": lambda delta: bandits.TopTwo(delta=delta),
    "LUCB": lambda delta: bandits.LUCB(delta=delta),
    "Race": lambda delta: bandits.Race(delta=delta),
    "Strategy": lambda delta: bandits.Strategy(
        bandits.TrackAndStop(delta=0.1).sampling, "kaufmann-koolen", delta=delta
    ),
}
LINEAR = {
    "LinGapE": lambda delta: bandits.LinGapE(delta=delta, norm_bound=3),
    "greedy LinGapE": lambda delta: bandits.LinGapE(delta=delta, norm_bound=3, rule="greedy"),
    "XYStatic": lambda delta: bandits.XYStatic(delta=delta),
    "XYOracle": lambda delta: bandits.XYOracle(delta=delta),
    "XYAdaptive": lambda delta: bandits.XYAdaptive(delta=delta),
    "LinearTopTwo": lambda delta: bandits.LinearTopTwo(delta=delta),
    "RAGE": lambda delta: bandits.RAGE(delta=delta),
    "LinGame": lambda delta: bandits.LinGame(delta=delta),
    "LazyTrackAndStop": lambda delta: bandits.LazyTrackAndStop(delta=delta),
}
FIXED_CONFIDENCE = K_ARMED | LINEAR
ALGORITHMS = {name: make(3000) for name, make in FIXED_BUDGET.items()} | {
    name: make(1e-3) for name, make in FIXED_CONFIDENCE.items()
}
BANDIT = LinearBandit([[0, 1, 0], [0, 0, 1], [1, 0, 0], [0.3, 0.3, 0]], [2, 0.5, 0])


def outcome(runs):
    return np.column_stack([runs.recommendation, runs.stopped, runs.counts]).tolist()


def test_no_exported_algorithm_is_left_out():
    exported = {name: getattr(bandits, name) for name in bandits.__all__}
    classes = {name: value for name, value in exported.items() if isinstance(value, type)}
    tested = {*ALGORITHMS, "Phased"}  # which promises only what its generator does
    assert {name for name in classes if issubclass(classes[name], Algorithm)} <= tested


@pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)
class TestEveryAlgorithm:
    def test_it_finds_the_best_arm_and_its_result_adds_up(self, algorithm):
        runs = simulate(algorithm, BANDIT, runs=20, rng=0)
        assert runs.stopped.all()
        assert (runs.recommendation == 2).sum() >= 17  # a reduction errs 2% of the time
        assert runs.counts.shape == (20, 4)
        assert np.array_equal(runs.simple_regret, 2 - BANDIT.means[runs.recommendation])
        assert runs.stopping_time.max() <= (algorithm.budget or np.inf)
        assert algorithm.label in repr(runs)

    def test_a_run_depends_on_the_seed_and_its_number_alone(self, algorithm):
        first = outcome(simulate(algorithm, BANDIT, runs=6, rng=1, workers=1))
        assert outcome(simulate(algorithm, BANDIT, runs=9, rng=1, workers=3))[:6] == first
        assert outcome(simulate(algorithm, BANDIT, runs=6, rng=1, trace=True)) == first
        copy, rng = pickle.loads(pickle.dumps(algorithm)), np.random.default_rng(1)
        assert outcome(simulate(copy, BANDIT, runs=6, rng=rng)) == first

    def test_its_trace_holds_whole_rounds_and_real_statistics(self, algorithm):
        trace = simulate(algorithm, BANDIT, rng=0, trace=True).traces[0]
        parts = trace.t, trace.pulls, trace.rewards, trace.statistic, trace.threshold
        assert [part.dtype for part in parts] == [np.int64, np.int64, float, float, float]
        assert len(trace.t) == len(trace.statistic) == len(trace.threshold)

    def test_it_keeps_within_max_pulls(self, algorithm):
        hard = LinearBandit(np.eye(3), [0, 1e-3, 0])
        runs = simulate(algorithm, hard, runs=3, rng=0, max_pulls=50)
        assert (runs.capped, runs.errors.any()) == (3, False)
        assert runs.stopping_time.max() <= 50
        assert "3, which certify nothing" in repr(runs)


@pytest.mark.parametrize("make", FIXED_CONFIDENCE.values(), ids=FIXED_CONFIDENCE)
class TestFixedConfidence:
    @pytest.mark.parametrize("delta", [0, 1, -0.1, np.nan, "0.05", None])
    def test_a_bad_delta_is_named(self, make, delta):
        with pytest.raises((ValueError, TypeError), match="delta"):
            make(delta)

    def test_a_tiny_delta_costs_more_and_still_stops(self, make):
        usual, strict = (simulate(make(delta), BANDIT, rng=0) for delta in (0.1, 1e-300))
        assert (strict.stopped[0], strict.recommendation[0]) == (True, 2)
        assert strict.stopping_time[0] > usual.stopping_time[0]

    def test_tied_best_arms_end_at_the_cap(self, make):
        runs = simulate(make(1e-6), LinearBandit(np.eye(3), [1, 1, 0]), max_pulls=5000, rng=0)
        assert not runs.stopped[0]


@pytest.mark.parametrize("name", ["XYOracle", "XYAdaptive", "RAGE"])
def test_a_cap_beyond_what_floats_can_count_is_lowered(name):
    runs = simulate(ALGORITHMS[name], LinearBandit(np.eye(2), [1, 1]), max_pulls=10**30, rng=0)
    assert (runs.capped, runs.stopping_time[0]) == (1, 2**53)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_it_chooses_among_targets_or_says_that_it_cannot(name):
    algorithm, targets = ALGORITHMS[name], [[0, 0, 1], [0, 2, 0], [0, 0, 0], [1, 0, 0], [1, 1, 1]]
    bandit = LinearBandit(BANDIT.features, BANDIT.theta, targets=targets)
    if name in ("RAGE", "Race"):
        runs = simulate(algorithm, bandit, runs=3, rng=0)
        assert (runs.recommendation.tolist(), runs.counts.shape) == ([4, 4, 4], (3, 4))
        assert (runs.proved, runs.capped, runs.simple_regret.max()) == (True, 0, 0)
    else:
        with pytest.raises(ValueError, match="Use RAGE or Race"):
            simulate(algorithm, bandit)


@pytest.mark.parametrize("make", FIXED_BUDGET.values(), ids=FIXED_BUDGET)
def test_a_budget_below_the_number_of_arms_is_named(make):
    with pytest.raises(ValueError, match="budget"):
        simulate(make(3), BANDIT)


@pytest.mark.parametrize("make", LINEAR.values(), ids=LINEAR)
def test_a_linear_algorithm_needs_features(make):
    with pytest.raises(ValueError, match="features"):
        simulate(make(0.1), GaussianBandit([1, 0]))


@pytest.mark.parametrize("name", [name for name in ALGORITHMS if name != "Race"])
def test_an_algorithm_for_independent_rewards_refuses_a_benchmark(name):
    with pytest.raises(ValueError, match="cannot run on a BenchmarkBandit"):
        simulate(ALGORITHMS[name], bandits.BenchmarkBandit(np.eye(3)))


@pytest.mark.parametrize("name", [*FIXED_BUDGET, *K_ARMED])
@settings(max_examples=15)
@given(shift=st.floats(-100, 100), scale=st.sampled_from([1e-6, 0.3, 1e6]), seed=st.integers(0, 99))
def test_shifting_and_scaling_the_rewards_changes_no_pull(name, shift, scale, seed):
    means = np.array([0.2, 1.5, 0.0])
    plain = simulate(ALGORITHMS[name], GaussianBandit(means), rng=seed)
    moved = simulate(
        ALGORITHMS[name], GaussianBandit((means + shift) * scale, sigma=scale), rng=seed
    )
    assert outcome(moved) == outcome(plain)


@pytest.mark.parametrize("name", [name for name in ALGORITHMS if "Reduction" not in name])
@settings(max_examples=8)
@given(order=st.permutations(range(4)))
def test_permuting_the_arms_permutes_the_answer(name, order):
    bandit = LinearBandit(BANDIT.features[order], BANDIT.theta)
    assert simulate(ALGORITHMS[name], bandit, rng=0).recommendation[0] == order.index(2)


@pytest.mark.parametrize("name", ["Reduction", "Reduction of UCB", "TopTwo", "LUCB"])
@settings(max_examples=8)
@given(order=st.permutations(range(4)), seed=st.integers(0, 99))
def test_permuting_a_replay_permutes_the_counts(name, order, seed):
    table = np.random.default_rng(seed).normal(BANDIT.means[:, None], size=(4, 3000))
    plain, permuted = (
        simulate(ALGORITHMS[name], ReplayBandit(rows, rewards=Gaussian(1)), rng=0).counts[0]
        for rows in (table, table[order])
    )
    assert permuted.tolist() == plain[order].tolist()
