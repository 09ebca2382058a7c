"""Ordinary ways to break a certificate's conditions, and what an experiment does about each."""

from collections import Counter
from functools import partial
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from bandits import (
    Bernoulli,
    Bounded,
    Experiment,
    Gaussian,
    GaussianBandit,
    Strategy,
    TopTwo,
    compiled,
    simulate,
)
from bandits.experiment import audit
from bandits.experiment import experiment as module
from bandits.experiment.ledger import Ledger
from bandits.experiment.settings import Settings

METHODS = ["top-two", "race"]
LINE = [[1, dose] for dose in range(5)]
UNKNOWN = Gaussian("unknown")


@compiled
def never(state, rng):
    return 0 if state.t < 0 else None


def new(n_arms=2, **options):
    defaults = {"rewards": Gaussian(1), "delta": 0.05, "budget": 20_000, "rng": 0}
    return Experiment(range(n_arms), **defaults | options)


def ends(runs, evaluate, batch=1, **options):
    """The last statuses of some runs of `evaluate(arm, the trial's number, rng)`."""

    def run(seed):
        rng, clock = np.random.default_rng([seed, 1]), count()
        experiment = new(rng=seed, **options)
        return experiment.run(lambda arm: evaluate(arm, next(clock), rng), batch=batch)

    return [run(seed) for seed in range(runs)]


def too_many_errors(statuses, best):
    wrong = sum(status.state == "certified" and status.best != best for status in statuses)
    return wrong > binom.isf(1e-3, len(statuses), 0.05)


@pytest.fixture
def in_format(monkeypatch):
    """New experiments then follow the rules of an older format, as its files do."""
    return lambda n: monkeypatch.setattr(module, "Settings", partial(Settings, format=n))


@pytest.mark.parametrize("options", [{}, {"items": "seeds"}, {"rewards": Gaussian(1)}])
@pytest.mark.parametrize("machines", [2, 3])
def test_machines_used_in_turn_get_every_arm_alike(options, machines):
    trials = new(machines, **{"rewards": Bernoulli(), "method": "race", **options}).ask(1800)
    times = Counter(trial.id % machines for trial in trials if trial.arm == 0)
    low, high = binom.interval(1 - 1e-5, times.total(), 1 / machines)
    assert all(low <= times[machine] <= high for machine in range(machines))
    assert abs(np.cumsum([1 - machines * (trial.arm == 0) for trial in trials])).max() < 30


@pytest.mark.parametrize("method", METHODS)
def test_a_false_line_is_certified_only_if_it_is_trusted(method):
    def cure(arm, _, rng):
        return rng.random() < [0.1, 0.3, 0.5, 0.95, 0.7][arm]

    options = {"n_arms": 5, "rewards": Bernoulli(), "features": LINE, "method": method}
    assert {(end.state, end.best) for end in ends(5, cure, **options)} == {("certified", 3)}
    assert too_many_errors(ends(5, cure, trust_features=True, **options), best=3)


def test_features_name_a_favourite_before_every_arm_is_tried():
    rng = np.random.default_rng(0)
    features = np.vstack([rng.uniform(-1, 1, (300, 2)), [[2, 2]]])
    experiment = new(301, rewards=Gaussian(0.3), features=features, method="race", budget=40)
    status = experiment.run(lambda arm: rng.normal(features[arm].sum(), 0.3))
    assert (status.state, status.best, status.certifiable_epsilon) == ("out_of_budget", 300, np.inf)
    assert "The linear model's favourite is 300" in repr(status)


def test_features_steer_top_two_to_an_arm_that_only_informs():
    def pulls(features):
        options = {"n_arms": 3, "rewards": Bounded(-1, 1), "features": features, "budget": 400}
        return ends(1, lambda arm, *_: [0.9, 0.9, 0][arm], **options)[0].counts[2]

    assert pulls([[1, 0], [1, 0.01], [0, 1]]) > 150 > 2 * pulls(None)


def test_a_trusted_race_adds_the_constant_that_a_drift_needs(in_format):
    def drifting(arm, t, rng):
        return rng.normal([0.5, -0.2, 0.3][arm] + min(t / 100, 1))

    options = {"features": [[1, 0], [0, 1], [1, 1]], "trust_features": True, "method": "race"}
    assert {(x.state, x.best) for x in ends(6, drifting, n_arms=3, **options)} == {("certified", 0)}
    in_format(2)
    assert too_many_errors(ends(6, drifting, n_arms=3, **options), best=0)


@pytest.mark.parametrize("features", [None, LINE])
def test_a_race_estimates_and_tests_within_rounds(features):
    def falling(arm, t, rng):
        return rng.normal(0.15 * arm - t / 150)

    options = {"method": "race", "features": features, "trust_features": True}
    for status in ends(4, falling, n_arms=5, **options):
        assert (status.state, max(status.means, key=status.means.get)) == ("certified", 4)
        assert all(low < status.intervals[4][1] for low, _ in status.intervals.values())
        assert status.means[4] - status.means[0] == pytest.approx(0.6, abs=0.7)


@pytest.mark.parametrize("method", METHODS)
def test_a_sigma_that_is_too_small_is_refuted_before_a_verdict(method, in_format):
    def noisy(arm, _, rng):
        return rng.normal(0.1 * arm, 3)

    assert {status.state for status in ends(100, noisy, method=method)} == {"refuted"}
    in_format(2 if method == "race" else 1)  # which certify before the test has power
    assert too_many_errors(ends(200, noisy, method=method, budget=20), best=1)


@pytest.mark.parametrize("method", METHODS)
def test_one_noisy_arm_among_many_is_named(method):
    [status] = ends(
        1, lambda arm, _, rng: rng.normal(0, 4 if arm == 7 else 0.5), n_arms=40, method=method
    )
    assert "The results of 7 have a standard deviation of about" in repr(status)


def test_a_rare_slow_run_is_met_and_refutes_the_normal_law(in_format):
    def time(arm, _, rng):
        return rng.normal(104) if arm else rng.normal(100) * (3 if rng.random() < 0.04 else 1)

    options = {"rewards": UNKNOWN, "direction": "minimize", "budget": 500}
    statuses = ends(40, time, **options)
    assert not too_many_errors(statuses, best=1)
    assert sum("far beyond any normal law" in repr(status) for status in statuses) > 25
    in_format(1)
    assert too_many_errors(ends(40, time, **options), best=1)


@pytest.mark.parametrize("options", [{}, {"method": "race"}, {"rewards": UNKNOWN}])
def test_a_fixed_seed_is_refuted_and_named_as_the_likely_cause(options):
    status = new(**options).run(lambda arm: np.random.default_rng(arm).normal(5 * arm))
    assert (status.state, "fixed seed" in repr(status)) == ("refuted", True)


@pytest.mark.parametrize("method", METHODS)
def test_a_refutation_ends_the_experiment_stays_and_its_advice_works(method, tmp_path):
    experiment, rng = new(method=method), np.random.default_rng(0)
    lost, *trials = experiment.ask(2000)
    experiment.cancel(lost)
    for trial in experiment.ask() * (method == "race") + trials[:1900]:  # wild at first, then tame
        experiment.tell(trial, rng.normal(trial.arm, 3 if trial.id < 40 else 0.5))
    for trial in trials[1900:] * (method == "race"):  # the lost trial's second try came last
        experiment.tell(trial, rng.normal(trial.arm, 0.5))
    status = experiment.run(lambda arm: 1 / 0)
    assert (status.state, status.refuted, status.certified_after) == ("refuted", True, None)
    assert (experiment.ask(), set(status.contenders)) == ([], {0, 1})
    assert "certified" not in repr(status).lower()
    experiment.save(tmp_path / "run.db")
    assert repr(Experiment.open(tmp_path / "run.db").status) == repr(status)

    names = {"new": new(rewards=Bounded(-20, 20)), "old": experiment, "pandas": pd}
    exec(repr(status).split("and call ")[1].split(".dropna())")[0] + ".dropna())", names)
    assert names["new"].status.pulls == status.pulls


def test_a_stored_verdict_falls_to_the_results_that_were_told_after_it(in_format, tmp_path):
    in_format(1)
    experiment, states = new(path=tmp_path / "run.db"), []
    for trial, reward in zip(experiment.ask(4), [0, 9, 0.5, -9], strict=True):
        experiment.tell(trial, reward)
        states.append(experiment.status.state)
    assert states == ["running", "certified", "certified", "refuted"]


@pytest.mark.parametrize("rewards", [Gaussian(1), UNKNOWN])
def test_loaded_results_are_tested_only_as_a_whole(rewards):
    experiment = new(rewards=rewards)
    experiment.load([0] * 500, sorted(np.random.default_rng(0).normal(size=500).round(), key=abs))
    assert not experiment.status.refuted


def test_a_race_refutes_a_trusted_model_that_its_rounds_contradict():
    features = [[1, 0], [0, 1], [-1, 0], [0, -1]]  # the first and third sum to the other two
    options = {"features": features, "trust_features": True, "method": "race", "budget": 2000}
    [status] = ends(1, lambda arm, t, rng: rng.normal(arm % 2 + t / 100), n_arms=4, **options)
    assert repr(status).startswith("The data refute the linear model")


def test_top_two_refutes_a_trusted_model_that_its_results_contradict():
    features = [[1, 0], [0, 1], [-1, -1]]  # so the means should sum to 0
    options = {"n_arms": 3, "features": features, "trust_features": True, "budget": 500}
    # The first batch is split evenly. Left alone, the sampler pulls two arms, which any line fits.
    for mean, is_false in [(1, True), (0, False)]:
        statuses = ends(5, lambda arm, _, rng, mean=mean: rng.normal(mean), batch=300, **options)
        refuted = {repr(x).startswith("The data refute the linear model") for x in statuses}
        assert refuted == {is_false}


def test_a_race_at_epsilon_zero_prints_twice_the_risk_for_another_epsilon():
    for epsilon, risk in [(0, 0.1), (0.01, 0.05)]:
        options = {"rewards": Bernoulli(), "method": "race", "epsilon": epsilon, "budget": 20}
        assert f"(risk {risk});" in repr(new(**options).run(lambda arm: 1))


@pytest.mark.parametrize("rewards", [Gaussian(1), UNKNOWN])
@pytest.mark.parametrize("n_arms", [2, 30])
def test_false_alarms_keep_to_their_level_under_adaptive_sampling(rewards, n_arms):
    rules = Strategy(TopTwo(delta=0.01).sampling, never)
    bandit, runs = GaussianBandit(np.zeros(n_arms)), 1500
    paths = simulate(rules, bandit, runs=runs, rng=0, rewards=rewards, trace=True, max_pulls=500)
    settings = Settings(rewards, 0.01, 0, "maximize", tuple(range(n_arms)), None, 0)
    spreads, alarms = audit.Audit(settings, Ledger(settings))._spreads, 0
    for path in paths.traces:
        spreads.reset()
        alarms += audit._hear(spreads, path.pulls, path.rewards, False)[0] > 0
    assert alarms <= binom.isf(1e-3, runs, 1e-3)


def test_a_true_model_is_not_refuted_in_rounds_that_drift():
    features, rng, alarms = np.array(LINE, float), np.random.default_rng(0), 0
    settings = Settings(
        Gaussian(1), 0.1, 0, "maximize", tuple(range(5)), features, 0, "race", trust_features=True
    )
    for _ in range(200):
        tests = audit.Audit(settings, Ledger(settings))
        for shift in range(15):
            arms = np.repeat(range(5), rng.integers(0, 40, 5))
            tests.hear_round(arms, rng.normal(arms + 10 * shift))
        alarms += bool(tests.refutation)
    assert alarms <= binom.isf(1e-3, 200, 1e-3)
