"""How large a lead is, further scores for chosen arms, and revisions."""

import pickle

import numpy as np
import pytest
from scipy.stats import binom

from bandits import Bernoulli, Bounded, Experiment, Gaussian, Median
from bandits.algorithms.race.duels import HeadToHead

N = 80
TABLE = np.random.default_rng(0).random((5, N)) * [[0.3], [1], [0.7], [0.1], [0.5]]
LINE = [[1, 0], [1, 1], [1, 2]]


def score(arm, item):
    return TABLE[arm, item % N]


def new(arms=range(4), **options):
    options = {"items": range(N), "rewards": Bounded(0, 1), "delta": 0.1, "rng": 0, **options}
    return Experiment(arms, **{"budget": 1000, **options})


def cells(experiment, *states):
    return {(r.arm, r.item): r.reward for r in experiment.history if r.state in states}


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "race"},
        {"features": LINE},
        {"features": LINE, "trust_features": True},
        {"features": LINE, "trust_features": True, "method": "race"},
        {"items": "seeds", "rewards": Bounded(-6, 8)},
        {"items": "seeds", "rewards": Median()},
    ],
)
def test_every_kind_of_experiment_bounds_the_leads(options, direction):
    options = {"items": None, "rewards": Gaussian(1), "delta": 0.001, **options}
    experiment, rng = new(range(3), direction=direction, **options), np.random.default_rng(1)
    assert experiment.status.differences == {}
    assert experiment.status.to_frame()["behind"].isna().all()
    status = experiment.run(lambda arm, item=None: rng.normal(arm))
    assert status.best == (2 if direction == "maximize" else 0)
    copy = pickle.loads(pickle.dumps(status))
    assert copy.differences.keys() == {0, 1, 2} - {status.best}
    frame = copy.to_frame()
    for arm, (low, high) in status.differences.items():
        assert low < abs(status.best - arm) < high
        assert low <= frame.at[arm, "behind"] <= high
        assert (low, high) == tuple(frame.loc[arm, ["behind_low", "behind_high"]])
    assert np.ptp(status.differences[1]) < 4
    assert frame["count"].to_dict() == status.counts
    assert (frame.index[0], frame["certified"].tolist()) == (status.best, [True, False, False])


def test_a_lead_on_items_has_the_level_of_all_pairs():
    experiment = new(budget=40)
    status = experiment.run(score, arms=[1, 2, 3, 0])
    rows = [np.array([r.reward for r in experiment.history if r.arm == k]) for k in (1, 3)]
    expected = HeadToHead(*rows, Bounded(0, 1), N).interval(np.log(4 * 3 / 0.1))
    assert status.differences[3] == pytest.approx(expected)


def test_chosen_arms_are_scored_to_the_end_after_the_verdict_and_kept(tmp_path):
    with new(path=tmp_path / "race") as experiment:
        before = experiment.run(score)
        experiment.cancel(experiment.ask(3, arms=[3])[1])
        after = experiment.run(score, arms=[1, 3], batch=7)
        assert experiment.ask() == experiment.ask(arms=[1, 3]) == []
    status = Experiment.open(tmp_path / "race").status
    assert status.counts == after.counts == before.counts | {1: N, 3: N}
    assert (status.best, status.certified_after) == (1, before.certified_after)
    assert status.differences[3] == pytest.approx([np.mean(TABLE[1] - TABLE[3])] * 2)


@pytest.mark.parametrize("rewards", [Bounded(0, 1), Median()])
@pytest.mark.parametrize("items", [range(N), "seeds"])
def test_scores_taken_early_change_nothing_in_the_race(items, rewards):
    plain, eager = (new(items=items, rewards=rewards) for _ in "12")
    for trial in eager.ask(50, arms=[0, 2]):
        eager.tell(trial, score(trial.arm, trial.item))
    early = cells(eager, "told")
    assert plain.run(score).best == eager.run(score).best == 1
    assert cells(eager, "told") == cells(plain, "told") | early
    assert eager.status.pulls == len(cells(eager, "told"))


def test_further_seeds_move_the_means_and_need_a_budget():
    experiment = new(items="seeds", budget=None)
    with pytest.raises(ValueError, match="would never end"):
        experiment.run(score, arms=[1])
    assert experiment.history == []
    experiment.budget = 1000
    experiment.budget = experiment.run(score).pulls + 300
    status = experiment.run(score, arms=[1, 3])
    assert abs(status.counts[1] - status.counts[3]) <= 1
    assert status.means[3] == pytest.approx(status.averages[3], abs=0.005)


def test_top_two_takes_chosen_arms_and_a_race_without_items_does_not():
    experiment = new(items=None)
    before = experiment.run(lambda arm: float(arm == 1))
    assert {trial.arm for trial in experiment.ask(30, arms=[0, 3])} == {0, 3}
    experiment.budget = before.pulls + 60
    after = experiment.run(lambda arm: 0, arms=[0])
    assert np.ptp(after.differences[0]) < np.ptp(before.differences[0])
    with pytest.raises(ValueError, match="takes no arms="):
        new(items=None, method="race").ask(arms=[0])


@pytest.mark.parametrize(
    ("arms", "error"),
    [("ab", "list of names"), (1, "list"), ([9], "9 is none of"), ([], "one arm")],
)
def test_bad_arms_are_named(arms, error):
    with pytest.raises((TypeError, ValueError), match=error):
        new().ask(arms=arms)


@pytest.mark.parametrize("rewards", [Bounded(0, 1), Median()])
@pytest.mark.parametrize("items", [range(N), "seeds"])
def test_a_revision_is_the_race_that_its_arms_would_have_run_in_that_order(
    items, rewards, tmp_path, monkeypatch
):
    monkeypatch.setattr("bandits.experiment.experiment.own_stream", lambda rng, arms: rng)
    old, fresh = (new(arms, items=items, rewards=rewards) for arms in (range(4), [0, 2, 3, 4]))
    old.run(score)
    history, expected = old.history, fresh.run(score)
    old.revise(add=[4], remove=[1], path=tmp_path / "new").close()
    with Experiment.open(tmp_path / "new") as revised:
        status = revised.run(score)
        carried, paid = cells(revised, "loaded"), cells(revised, "told")
    assert (status.state, status.best, old.history) == ("certified", expected.best, history)
    assert carried == {cell: x for cell, x in cells(old, "told").items() if cell[0] != 1}
    assert paid.keys() == cells(fresh, "told").keys() - carried.keys()
    assert "the revision owed nothing to which" in repr(status)


def test_carried_scores_do_not_choose_the_field():
    """Which of them are known depends on the order."""
    (old := new(delta=1e-9)).run(score, arms=[1, 3])
    assert old.revise(add=[4])._journal._policy._admitted.tolist() == [0, 1, 2, 3, 4]


def test_a_revision_keeps_the_order_that_a_load_made():
    (old := new()).load([0], [TABLE[0, 5]], items=[5])
    old.run(score)
    revised = old.revise().revise()
    assert (revised.status.state, revised.ask()) == ("certified", [])
    assert cells(revised, "loaded") == cells(old, "loaded", "told")


def test_corrected_scores_count_and_an_arm_may_begin_again():
    (old := new()).run(score)
    revised = old.revise(scores={(3, item): 1 for item in range(N)})
    assert (revised.status.state, revised.status.best, old.status.best) == ("certified", 3, 1)
    assert old.revise(remove=[1], add=[1]).status.counts[1] == 0


def test_pending_trials_go_with_a_revision_and_a_refused_one_stays_refused():
    old = new()
    trials = [trial for trial in old.ask(8) if trial.arm != 0]
    with pytest.raises(ValueError, match="between"):
        old.run(lambda arm, item: 2 * (arm == 2))
    revised = old.revise(remove=[0])
    assert cells(revised, "pending").keys() == {k for k in cells(old, "pending") if k[0]}
    with pytest.raises(ValueError, match="was refused"):
        revised.run(score)
    for trial in set(trials) & set(old.pending):
        revised.tell(trial, score(trial.arm, trial.item))
    assert cells(revised, "told") == {
        cell: score(*cell) for cell in cells(old, "pending") if cell[0]
    }


def test_a_revision_is_sound_unless_it_is_chosen_against_the_order():
    """The newcomer is the worse arm. In the control it has been tuned on the first items."""
    runs, errors = 25, {}
    for is_tuned in (False, True):
        errors[is_tuned] = 0
        for seed in range(runs):
            old = new(range(2), items=range(30), rng=seed, budget=28)
            old.run(lambda arm, item: arm / 2, arms=[0, 1])
            good = {row.item for row in old.history} if is_tuned else range(14)
            old.budget = 100
            revised = old.revise(add=[2])
            revised.run(lambda arm, item, good=good: item in good if arm == 2 else arm / 2)
            errors[is_tuned] += revised._journal.read(lambda x: x.certificate.arms) == (2,)
    assert errors[False] <= binom.isf(1e-4, runs, 0.1) < errors[True]


def test_top_two_carries_its_results_over():
    (old := new(items=None, rewards=Bernoulli())).run(lambda arm: arm == 1)
    revised = old.revise(add=[4], remove=[1])
    assert revised.status.counts == {k: old.status.counts.get(k, 0) for k in (0, 2, 3, 4)}
    assert revised.run(lambda arm: arm == 4).best == 4


@pytest.mark.parametrize(
    ("options", "change", "error"),
    [
        ({}, {"add": [1]}, "different names"),
        ({}, {"add": "name"}, "list of names"),
        ({}, {"remove": [7]}, "7 is none of"),
        ({}, {"remove": [0, 1, 2]}, "at least 2"),
        ({}, {"scores": {(0, N): 1}}, "no such item"),
        ({}, {"scores": {(0, 1): 1}, "remove": [0]}, "no such arm"),
        ({}, {"scores": {(0, 1): 2}}, r"scores\[0, 1\]: reward must lie"),
        ({}, {"scores": {0: 1}}, "must be a dict"),
        ({"items": None}, {}, "pending"),
        ({"items": None}, {"scores": {(0, 1): 1}}, "needs items"),
        ({"items": None, "features": np.eye(4)}, {"add": [4]}, "needs its features"),
        ({"items": None, "method": "race"}, {}, "cannot be revised"),
    ],
)
def test_a_revision_that_cannot_be_made_says_why_and_leaves_no_file(
    options, change, error, tmp_path
):
    (old := new(**options)).ask()
    with pytest.raises((TypeError, ValueError), match=error):
        old.revise(**change, path=tmp_path / "new")
    assert not list(tmp_path.iterdir())


def test_a_revision_cannot_undo_a_refutation():
    (old := new(items=None, rewards=Gaussian(1))).run(lambda arm: 0)
    with pytest.raises(ValueError, match="the data refute"):
        old.revise(remove=[0])


def test_an_arm_that_is_only_good_enough_is_not_called_the_winner():
    order = [trial.item for trial in new(range(2), epsilon=0.5).ask(N, arms=[0])]
    experiment = new(range(2), epsilon=0.5)
    status = experiment.run(lambda arm, item: 0.1 * (arm == (item not in order[:20])), arms=[0, 1])
    assert (status.best, status.differences[1]) == (0, pytest.approx((-0.05, -0.05)))
    assert "winner" not in repr(status)


@pytest.mark.parametrize("rewards", [Bounded(0, 1), Median()])
@pytest.mark.parametrize("items", [range(N), "seeds"])
def test_a_revision_prints_before_its_new_arm_has_a_score_and_finds_the_top_two(items, rewards):
    (old := new(items=items, rewards=rewards, top=2)).run(score)
    revised = old.revise(add=[4], remove=[2])
    assert "carried over" in repr(revised.status)
    assert revised.status.to_frame().at[4, "count"] == 0
    assert set(revised.run(score).top) == {1, 4}
