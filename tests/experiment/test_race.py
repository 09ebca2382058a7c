"""A race in an experiment: the rounds of `simulate`, through late results, restarts and budgets."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import numpy as np
import pytest

from bandits import Bernoulli, Bounded, Experiment, Gaussian, Race, ReplayBandit, simulate
from bandits.algorithms.race.state import RaceState
from bandits.core.state import Problem
from bandits.experiment import policies
from bandits.experiment.policies import RacePolicy, fewest_in_rounds
from bandits.experiment.settings import seed_at
from tests.races import mean_race, on_items

TABLE = np.random.default_rng(0).random((4, 120)) * [[0.2], [1], [0.5], [0.8]]
FEATURES = np.array([[1, 0], [1, 1], [1, 2], [1, 4.0]])
KINDS = {
    "arms": {"method": "race"},
    "top": {"top": 2, "epsilon": 0.1, "direction": "minimize"},
    "features": {"method": "race", "features": FEATURES},
    "trusted": {"method": "race", "features": FEATURES, "trust_features": True},
    "items": {"items": range(120)},
    "seeds": {"items": "seeds", "top": 2, "epsilon": 0.05},
}


def new(**options):
    return Experiment(range(4), **{"rewards": Bounded(0, 1), "delta": 0.2, "rng": 0, **options})


def score(trial):
    return TABLE[trial.arm, (trial.id if trial.item is None else trial.item) % 120]


def look_up(arm, item):
    return TABLE[arm, item % 120]


def order(**options):
    return list(dict.fromkeys(trial.item for trial in new(**options).ask(10_000)))


def chaotic_step(experiment, rng, score=score):
    """Ask ahead, cancel a few, and tell some of the rest in any order."""
    asked, pending = experiment.ask(int(rng.integers(1, 30))), experiment.pending
    assert pending or experiment.status.state != "running", "it is stuck"
    for k in rng.permutation(len(pending)):
        if (chance := rng.random()) < 0.1:
            experiment.cancel(pending[k])
        elif chance < 0.8:
            experiment.tell(pending[k], score(pending[k]))
    return asked


@pytest.mark.parametrize("options", [{}, {"epsilon": 0.2}, {"top": 2}])
def test_it_makes_the_pulls_of_simulate(options):
    rewards = np.random.default_rng(1).normal([[0], [1], [0.5], [-1]], size=(4, 5000))
    race = Race(delta=0.1, **options)
    race.fewest = fewest_in_rounds(Problem(4, Gaussian(1)))
    run = simulate(race, ReplayBandit(rewards, rewards=Gaussian(1)))
    streams = list(map(iter, rewards))
    experiment = new(rewards=Gaussian(1), delta=0.1, method="race", **options)
    status = experiment.run(lambda arm: next(streams[arm]))
    assert list(status.counts.values()) == run.counts[0].tolist()
    assert sorted(status.top) == run.recommendation.ravel().tolist()


@pytest.mark.parametrize("options", [{}, {"epsilon": 0.05}, {"top": 2}])
def test_on_items_neither_delays_nor_cancellations_change_the_race(options):
    problem = Problem(n_arms=4, rewards=Bounded(0, 1), features=None, n_items=120)
    phases = Race(delta=0.2, **options).prepare(problem)(np.random.default_rng(0), 10**6)
    columns, wanted = iter(TABLE[:, order(items=range(120))].T), next(phases)
    with pytest.raises(StopIteration) as end:  # noqa: PT012
        while True:
            wanted = phases.send(np.array([next(columns) for _ in wanted]))
    answer, pulls, *_ = end.value.value

    plain = new(items=range(120), **options).run(look_up)
    assert list(plain.counts.values()) == pulls.tolist()
    assert sorted(plain.top) == np.ravel(answer).tolist()
    experiment, rng = new(items=range(120), **options), np.random.default_rng(0)
    while experiment.status.state == "running":
        chaotic_step(experiment, rng)
    late = experiment.status
    assert (late.top, late._estimates.field.out_after) == (
        plain.top,
        plain._estimates.field.out_after,
    )
    assert late.cancelled > 5
    cells = Counter((r.arm, r.item) for r in experiment.history if r.state != "cancelled")
    assert set(cells.values()) == {1}


@pytest.mark.parametrize("kind", KINDS)
def test_reopening_in_mid_round_changes_nothing(kind, tmp_path):
    steady, stored = new(**KINDS[kind]), new(**KINDS[kind])
    rngs = np.random.default_rng(0), np.random.default_rng(0)
    for step in range(1000):
        if step < 4:
            stored.save(path := tmp_path / f"{step}.db")
            stored = Experiment.open(path)
        elif step == 4:  # from here on, spare the disk
            stored._journal.store._execute("PRAGMA synchronous = OFF")
        assert chaotic_step(steady, rngs[0]) == chaotic_step(stored, rngs[1])
        if steady.status.state != "running":
            break
    assert steady.status.state == "certified"
    assert repr(Experiment.open(path).status) == repr(steady.status)


@pytest.fixture
def unaudited(monkeypatch):
    """So that Gaussian results may be set by hand, one at a time."""
    monkeypatch.setattr(policies.Audit, "hear_round", lambda *_: None)
    monkeypatch.setattr(policies, "fewest_in_rounds", lambda _: (1, 1))


@pytest.mark.usefixtures("unaudited")
def test_an_arm_that_is_recalled_is_asked_for_in_the_rounds_already_planned(monkeypatch):
    recalled = []

    def recall(race, real=RaceState.recall):
        before = race.survivors
        real(race)
        recalled.extend(np.flatnonzero(race.survivors & ~before))

    def eager(race):
        """Recall at once what the real rule recalls late, so that planned rounds hold the arm."""
        race._pulls_at_drop[
            (race.dropped_in > 0) & (race.dropped_in < race.rounds) & (race.rounds < 9)
        ] = 1e-99
        recall(race)

    monkeypatch.setattr(RaceState, "recall", eager)
    experiment = new(rewards=Gaussian(1), method="race", budget=1000)
    means = [-12, 0, -1, -1]
    experiment.ask(2)
    while experiment.pending:
        trial = experiment.pending[0]
        experiment.tell(trial, means[trial.arm])
        experiment.ask(11 - len(experiment.pending))
    assert (set(recalled), experiment.status.state, experiment.status.best) == ({0}, "certified", 1)


@pytest.mark.usefixtures("unaudited")
def test_a_best_arm_that_bad_luck_dropped_comes_back():
    experiment = new(rewards=Gaussian(1), method="race")
    while 0 in experiment.status.contenders:
        [trial] = experiment.ask()
        experiment.tell(trial, -1 if trial.arm == 0 else 0)
    dropped = experiment.status
    due = dropped.pulls * np.exp(dropped.counts[0] / 2)  # it trails by z = √count standard errors
    for factor, state, best in [(0.9, "out_of_budget", 1), (2, "certified", 0)]:
        experiment.budget = int(factor * due)
        status = experiment.run(lambda arm: float(arm == 0), batch=10)
        assert (status.state, status.best) == (state, best)


@pytest.mark.parametrize("kind", KINDS)
def test_a_budget_may_end_in_mid_round_and_be_raised(kind):
    def finish(experiment):
        while trials := experiment.ask():
            experiment.tell(trials[0], score(trials[0]))
        return experiment.status

    short, whole = new(budget=7, **KINDS[kind]), new(**KINDS[kind])
    status = finish(short)
    assert (status.state, status.pulls) == ("out_of_budget", 7)
    short.budget = None
    assert finish(short).top == finish(whole).top
    assert short.history == whole.history
    assert sum(status.counts.values()) == 7  # a snapshot, though it is worked out only now


def test_workers_stay_busy_across_rounds():
    together = Barrier(10, timeout=60)  # a round has four trials

    def evaluate(arm, item):
        together.wait()
        return 0.5

    with ThreadPoolExecutor(10) as pool:
        status = new(items=range(120), budget=40).run(evaluate, batch=10, executor=pool)
    assert status.pulls == 40


def test_with_features_it_does_not_pull_every_arm_first():
    rng = np.random.default_rng(0)
    features = np.vstack([rng.uniform(-0.3, 0.3, (300, 2)), [[1, 1]]])
    options = {"rewards": Gaussian(0.3), "delta": 0.01, "method": "race", "rng": 0}
    experiment = Experiment(range(301), features=features, trust_features=True, **options)
    status = experiment.run(lambda arm: rng.normal(features[arm].sum(), 0.3))
    assert (status.best, status.pulls < 100) == (300, True)


def test_the_order_is_uniform_and_other_arms_get_another():
    def first(seed, arms="ab"):
        experiment = Experiment(
            list(arms), items=range(3), rewards=Bernoulli(), delta=0.1, rng=seed
        )
        return tuple(trial.item for trial in experiment.ask(4)[::2])

    orders = [first(seed) for seed in range(120)]
    times = Counter(orders).values()
    assert len(times) == 6
    assert sum((n - 20) ** 2 / 20 for n in times) < 25.7  # χ² with 5 degrees of freedom, at 10⁻⁴
    assert sum(first(seed, "ac") == orders[seed] for seed in range(30)) < 15


def test_seeds_are_shared_and_never_repeat():
    trials = new(items="seeds").ask(4000)
    assert set(Counter(trial.item for trial in trials).values()) == {4}
    seeds = np.array([seed_at(place, 7) for place in range(4000)])
    assert abs(seeds.mean() / 2**30 - 0.5) < 4.5 / np.sqrt(12 * 4000)


def test_the_status_tells_who_went_when_and_what_that_saved():
    experiment = new(items=range(120), budget=60)
    assert (experiment.status.top, experiment.status.contenders) == ((), (0, 1, 2, 3))
    status = experiment.run(look_up)
    went, text = status.counts[0], repr(status)
    assert (0 in status.contenders, status.contenders[0]) == (False, status.best)
    assert f"{len(status.contenders)} of 4 arms are still in" in text
    assert text.splitlines()[-2].endswith(f"out after {went} items")
    experiment.budget = None
    status = experiment.run(look_up)
    assert status.contenders == status.top == (1,)
    assert f"{status.pulls} evaluated, and {480 - status.pulls} saved" in repr(status)
    assert "certified" in status._repr_html_()
    assert status.plot().get_title() == "The top arm is certified"


@pytest.mark.parametrize("items", [None, 120])
def test_the_certifiable_epsilon_is_where_the_pair_rule_would_stop(items):
    options = {"items": range(items)} if items else {}
    experiment = new(top=2, epsilon=1e-3, delta=1e-6, budget=60, **options)
    trials = experiment.ask(60)
    for trial in trials:
        experiment.tell(trial, score(trial))
    status = experiment.status
    experiment.budget = None
    experiment.run(look_up if items else lambda arm: arm / 3)
    scores = np.array([score(trial) for trial in sorted(trials, key=lambda x: x.arm)]).reshape(
        4, 15
    )

    def is_certified(epsilon):
        race = mean_race(4, Bounded(0, 1), delta=1e-6, epsilon=1e-3, top=2, items=items)
        race.evidence.margins = np.array([0, -epsilon])
        for column in scores.T:
            race.count(on_items(column[:, None]))
        return race.certified

    assert is_certified(1.001 * status.certifiable_epsilon)
    assert not is_certified(0.95 * status.certifiable_epsilon)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": 800}, r"range\(800\)"),
        ({"items": "questions"}, "'seeds' or a list"),
        ({"items": {1, 2}}, "not a set"),
        ({"items": np.array(800)}, "'seeds' or a list"),
        ({"items": TABLE}, "'seeds' or a list"),
        ({"items": []}, "at least 1"),
        ({"items": ["q", "q"]}, "'q' appears 2 times"),
        ({"items": ["caf\udce9"]}, "lone surrogate"),
        ({"items": [{"prompt": "?"}]}, "strings or integers"),
        ({"items": [1], "features": FEATURES}, "cannot be used together"),
        ({"items": [1], "rewards": Gaussian(1)}, "Bounded"),
        ({"items": [1], "method": "top-two"}, "need method='race'"),
        ({"items": [1], "epsilon": 2}, "wider than the scores' whole range"),
        ({"top": 4}, "less than the number of arms"),
        ({"top": 0}, "top"),
        ({"method": "racing"}, "method"),
        ({"method": "race", "rewards": Gaussian("unknown")}, "known sigma"),
        ({"method": "race", "features": np.ones((4, 2)), "trust_features": True}, "same features"),
    ],
)
def test_bad_settings_make_no_file(options, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        new(path=tmp_path / "race.db", **options)
    assert not list(tmp_path.iterdir())


def test_a_mistaken_call_changes_nothing():
    experiment = new(items=range(120))
    with pytest.raises(TypeError, match="an arm's name and an item"):
        experiment.run(lambda arm: 1)
    assert experiment.history == []
    [trial] = experiment.ask()
    with pytest.raises(ValueError, match="another experiment: here its item"):
        experiment.tell(replace(trial, item=trial.item + 1), 1)


def test_small_tables_end_right_whatever_is_loaded_late_or_cancelled():
    """Ties and outright wins are common here, and δ leaves no room for chance."""
    for seed in range(60):
        rng = np.random.default_rng(seed)
        table, sign = rng.choice([0, 0.1, 0.2, 1], (4, rng.integers(1, 9))), rng.choice([1, -1])
        options = {"top": rng.integers(1, 4), "epsilon": rng.choice([0, 0.1]), "delta": 1e-9}
        direction = "maximize" if sign > 0 else "minimize"
        experiment = new(items=range(table.shape[1]), direction=direction, rng=rng, **options)
        arms, items = np.nonzero(rng.random(table.shape) < rng.choice([0, 0.6, 1], (4, 1)))
        experiment.load(arms, table[arms, items], items=items)
        while (status := experiment.status).state == "running":
            chaotic_step(experiment, rng, lambda trial, table=table: table[trial.arm, trial.item])
        gains, top = sign * table.mean(axis=1), list(status.top)
        assert np.delete(gains, top).max() - gains[top].min() <= options["epsilon"] + 1e-12, seed
        assert not status._mistake, seed


def test_a_cancelled_trial_is_asked_for_again_without_a_search(monkeypatch):
    experiment = new(items="seeds")
    trials = experiment.ask(3000)
    monkeypatch.setattr(RacePolicy, "_trials_of", None)
    for lost in (trials[2500], trials[1000]):
        experiment.cancel(lost)
        [again] = experiment.ask()
        assert (again.arm, again.item) == (lost.arm, lost.item)
