import math
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from bandits import (
    Bernoulli,
    Bounded,
    Experiment,
    Gaussian,
    LinearMixtureStopping,
    LinearTopTwo,
    ReplayBandit,
    TopTwo,
    simulate,
)
from bandits._jit import Stream
from bandits.core.state import Problem, new_state, record
from bandits.experiment import Trial
from bandits.experiment.policies import PatientStrategy

FEATURES = np.array([[1, 0], [0, 1], [0.6, 0.6]])
NOISE = np.random.default_rng(0).standard_normal((3, 4000))
UNIFORM = np.random.default_rng(1).random((3, 4000))
MEANS = np.array([[0.2], [0.9], [0.66]])
CASES = {
    "gaussian": (Gaussian(0.5), MEANS + 0.5 * NOISE, None),
    "unknown": (Gaussian("unknown"), MEANS + 0.2 * NOISE, None),
    "bernoulli": (Bernoulli(), 1.0 * (UNIFORM < MEANS), None),
    "bounded": (Bounded(1, 5), 1 + 3 * MEANS + UNIFORM, None),
    "linear": (Gaussian(0.5), MEANS + 0.5 * NOISE, FEATURES),
}


def reader(table):
    rows = [iter(row) for row in table]
    return lambda arm: next(rows[arm])


def new(arms="abc", **options):
    return Experiment(list(arms), **{"rewards": Gaussian(1), "delta": 0.05, "rng": 0, **options})


@pytest.mark.parametrize("case", CASES)
def test_it_stops_where_simulate_does_on_the_same_pulls(case):
    rewards, table, features = CASES[case]
    experiment = new(
        range(3), rewards=rewards, epsilon=0.01, features=features, trust_features=True
    )
    status = experiment.run(reader(table), batch=7)
    arms = [row.arm for row in experiment.history]
    linear = LinearMixtureStopping(delta=0.05, epsilon=0.01, look_every=0)
    rule = TopTwo(delta=0.05, epsilon=0.01).stopping if features is None else linear
    bandit = ReplayBandit(table, rewards=rewards, features=features)
    runs = simulate(PatientStrategy(lambda state, rng: arms[state.t], rule), bandit, rng=0)
    assert (status.state, status.best) == ("certified", 1)
    assert (status.certified_after, status.best) == (runs.stopping_time[0], runs.recommendation[0])


@pytest.mark.parametrize("case", ["bernoulli", "linear"])
def test_it_asks_what_the_sampling_rule_says_given_arrived_and_pending_trials(case):
    rewards, table, features = CASES[case]
    experiment = new(
        range(3), rewards=rewards, epsilon=0.01, delta=1e-9, features=features, trust_features=True
    )
    algorithm = (TopTwo if features is None else LinearTopTwo)(delta=1e-9, epsilon=0.01)
    problem = Problem(3, rewards, features)
    sampler, state = algorithm.sampling.prepare(problem), new_state(problem)
    entropy = int.from_bytes(np.random.default_rng(0).bytes(16))
    evaluate = reader(table)
    for _ in range(12):
        trials = experiment.ask(5)
        for trial in trials:
            if trial.id >= 5:
                sampler.reset()
                stream = np.random.Philox(key=entropy, counter=[0, 0, trial.id, 0])
                assert trial.arm == sampler(state, Stream(stream))
            state.pending[trial.arm] += 1
        for trial in trials[:-1]:  # one trial of each batch never comes back
            experiment.tell(trial, reward := evaluate(trial.arm))
            record(state, trial.arm, reward)
            state.pending[trial.arm] -= 1


@pytest.mark.parametrize("case", CASES)
def test_minimising_mirrors_maximising(case):
    rewards, table, features = CASES[case]
    pivot = 0 if isinstance(rewards, Gaussian) else rewards.low + rewards.high
    options = {"rewards": rewards, "features": features}
    high = new(range(3), **options).run(reader(table))
    low = new(range(3), direction="minimize", **options).run(reader(pivot - table))
    assert (low.best, low.counts) == (high.best, high.counts)
    for arm in range(3):
        assert low.means[arm] == pytest.approx(pivot - high.means[arm])
        assert low.intervals[arm] == pytest.approx(pivot - np.flip(high.intervals[arm]))


def test_minimising_keeps_bernoulli_means_linear():
    experiment = new(rewards=Bernoulli(), features=[[1], [2], [4]], direction="minimize")
    experiment.load(["c"] * 10, [1] * 8 + [0] * 2)
    assert experiment.status.means == pytest.approx({"a": 0.2, "b": 0.4, "c": 0.8})


def test_a_first_batch_is_spread_evenly():
    experiment = new()
    trials = experiment.ask(4) + experiment.ask(5)
    assert [trial.id for trial in trials] == list(range(9))
    assert Counter(trial.arm for trial in trials) == {"a": 3, "b": 3, "c": 3}
    assert experiment.pending == trials


def test_a_later_batch_is_not_spent_on_one_pair():
    experiment = new("abcde", rewards=Bounded(-1, 1))
    experiment.load(list("abcde"), [0.4, 0.3, 0.2, 0.1, 0.0])
    assert {trial.arm for trial in experiment.ask(60)} == set("abcde")


def test_the_verdict_is_frozen():
    experiment = new("ab", rewards=Bernoulli())
    trials = experiment.ask(100)
    for trial in trials[:40]:
        experiment.tell(trial, trial.arm == "a")
    before = experiment.status
    for trial in trials[40:]:
        experiment.tell(trial.id, trial.arm == "b")
    after = experiment.status
    assert (after.state, after.best) == ("certified", "a")
    assert after.certified_after == before.certified_after
    assert after.means["b"] > after.means["a"]
    assert (before.pulls, after.pulls) == (40, 100)
    assert experiment.ask(3) == []


def test_the_budget_counts_pending_trials_refunds_cancelled_ones_and_can_be_raised():
    experiment = new(budget=4)
    experiment.load(["a", "b"], [0, 0])
    trials = experiment.ask(10)
    assert (len(trials), experiment.ask(), experiment.status.state) == (4, [], "running")
    experiment.cancel(trials[0])
    for trial in trials[1:] + experiment.ask(10):
        experiment.tell(trial, 0)
    assert (experiment.status.state, experiment.status.pulls) == ("out_of_budget", 6)
    experiment.budget += 3
    assert (experiment.status.state, len(experiment.ask(10))) == ("running", 3)
    experiment.budget = None
    assert len(experiment.ask(10)) == 10


def test_the_history_converts_to_a_data_frame():
    experiment = new()
    experiment.load(["c"], [0.5])
    first, second, _ = experiment.ask(3)
    experiment.tell(second, 2)
    experiment.cancel(first)
    expected = {
        "trial": [0, 1, 2, 3],
        "arm": ["c", "a", "b", "a"],
        "reward": [0.5, math.nan, 2, math.nan],
        "state": ["loaded", "cancelled", "told", "pending"],
    }
    pd.testing.assert_frame_equal(pd.DataFrame(experiment.history), pd.DataFrame(expected))


@pytest.mark.parametrize(
    "reward", [True, np.True_, np.int8(1), np.float32(1), np.array(1.0), Decimal(1)], ids=repr
)
def test_numbers_of_every_kind_are_rewards(reward):
    experiment = new(rewards=Bernoulli())
    experiment.tell(np.int64(experiment.ask()[0].id), reward)
    assert experiment.history[0].reward == 1


@pytest.mark.parametrize(
    ("rewards", "trial", "reward", "message"),
    [
        (Gaussian(1), 2, math.nan, "missing"),
        (Gaussian(1), 2, -math.inf, "finite"),
        (Gaussian(1), 2, 1e200, "finite"),
        (Gaussian(1), 2, "1", "a number"),
        (Gaussian(1), 2, None, "a number"),
        (Gaussian(1), 2, [1.0], "a number"),
        (Gaussian(1), 2, np.ma.masked, "a number"),
        (Bernoulli(), 2, 0.5, "0 or 1"),
        (Bounded(0, 1), 2, 1.01, "between"),
        (Bounded(0, 1), 2, -0.01, "between"),
        (Gaussian(1), 0, 1, "already has a result"),
        (Gaussian(1), 1, 1, "cancelled"),
        (Gaussian(1), 3, 1, "not been asked"),
        (Gaussian(1), -1, 1, "trial"),
        (Gaussian(1), "c", 1, "trial"),
        (Gaussian(1), Trial(2, "a"), 1, "another experiment"),
    ],
)
def test_a_bad_tell_changes_nothing(rewards, trial, reward, message):
    experiment = new(rewards=rewards)
    experiment.ask(3)
    experiment.tell(0, 1)
    experiment.cancel(1)
    before = experiment.history, repr(experiment.status)
    with pytest.raises((TypeError, ValueError), match=message):
        experiment.tell(trial, reward)
    assert (experiment.history, repr(experiment.status)) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arms": ["a", "b", "a"]}, "'a' appears 2 times"),
        ({"arms": [1, 1.0]}, "different names"),
        ({"arms": ["a", "caf\udce9"]}, "lone surrogate"),
        ({"arms": ["a"]}, "at least 2"),
        ({"arms": "ab"}, "list of names"),
        ({"arms": {"a", "b"}}, "list of names"),
        ({"arms": 5}, "list of names"),
        ({"arms": [(1, 2), (3, 4)]}, "strings or numbers"),
        ({"arms": [1, math.nan]}, "finite"),
        ({"rewards": Bernoulli}, "rewards"),
        ({"delta": 1}, "delta"),
        ({"epsilon": -1}, "epsilon"),
        ({"direction": "up"}, "direction"),
        ({"trust_features": "no"}, "True or False"),
        ({"budget": 0}, "budget"),
        ({"features": [[1], [2], [3]]}, "one row for each"),
        ({"features": [[1], [2]], "rewards": Gaussian("unknown")}, "known sigma"),
    ],
)
def test_bad_settings_make_no_file(options, message, tmp_path):
    defaults = {"arms": ["a", "b"], "rewards": Bernoulli(), "delta": 0.1}
    with pytest.raises((TypeError, ValueError), match=message):
        Experiment(**{**defaults, **options}, path=tmp_path / "run.db")
    assert not list(tmp_path.iterdir())


def test_ten_thousand_arms():
    experiment = new(range(10_000), rewards=Gaussian(0.1), budget=500)
    arms, rng = np.arange(120_000) % 10_000, np.random.default_rng(0)
    experiment.load(arms[:-5], rng.normal(arms == 4321, 0.1)[:-5])
    status = experiment.run(lambda arm: rng.normal(arm == 4321, 0.1), batch=10)
    assert (status.state, status.best) == ("certified", 4321)
    assert repr(status).endswith("and 9,980 more")


def test_a_data_frame_names_the_arms_by_its_headers_as_a_dict_does():
    frame = pd.DataFrame({"a": [0, 1], "b": [1, 1]})
    assert Experiment(frame, rewards=Bernoulli(), delta=0.1).arms == ("a", "b")


def test_the_settings_can_be_read_and_not_assigned():
    experiment = new(epsilon=0.25)
    for name in ("arms", "rewards", "delta", "epsilon", "direction", "top", "items", "path"):
        with pytest.raises(AttributeError, match=f"{name} is fixed"):
            setattr(experiment, name, 0.9)
    found = experiment.arms, experiment.rewards, experiment.delta, experiment.epsilon
    assert found == (("a", "b", "c"), Gaussian(1), 0.05, 0.25)
