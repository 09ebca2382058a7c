"""The files in format-2 stand for users' races. Never write them again: keep them opening."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import astuple
from hashlib import sha256, shake_256
from pathlib import Path

import pytest

from bandits import Bernoulli, Bounded, Experiment, Gaussian
from bandits.experiment import policies, store

FIXTURES = Path(__file__).with_name("format-2")


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


@pytest.fixture
def copy_of(tmp_path):
    return lambda name: shutil.copy(FIXTURES / f"{name}.sqlite", tmp_path)


def test_a_running_benchmark_opens_whole(copy_of):
    experiment = Experiment.open(copy_of("benchmark"))
    assert [astuple(row) for row in experiment.history] == [
        (0, "слабая", 5.0, "loaded", "вопрос"),
        (1, "слабая", 5.0, "loaded", 7),
        (2, "слабая", 5.0, "loaded", "c"),
        (3, 2.5, 1.0, "loaded", 7),
        (4, 2.5, 3.0, "loaded", "c"),
        (5, 2.5, 1.5, "told", "вопрос"),
        (6, 10, None, "cancelled", "вопрос"),
        (7, 10, 3.0, "told", 7),
        (8, 10, None, "pending", "вопрос"),
    ]
    status = experiment.status
    assert (status.state, status.contenders, experiment.budget) == ("running", (2.5, 10), 500)
    status = experiment.run(lambda arm, item: {"вопрос": 1, "c": 1}[item])
    assert (status.state, status.best, status.means[10]) == ("certified", 10, 5 / 3)


def test_a_certified_race_on_seeds_opens_whole(copy_of):
    experiment = Experiment.open(path := copy_of("seeds"))
    status = experiment.status
    assert (status.state, status.top, status.certified_after) == ("certified", (1, 3), 76)
    assert (status.counts, experiment.ask()) == ({0: 10, 1: 22, 2: 22, 3: 22}, [])

    [(entropy,)] = sql(path, "SELECT value FROM settings WHERE name = 'entropy'")
    a, b = 0, 21
    for i in range(4):  # the recipe in the format's description
        a, b = b, a ^ int(sha256(f"{entropy[1:-1]} {i} {b}".encode()).hexdigest(), 16) % 2**15
    assert experiment.history[-1].item == 2**15 * a + b == 221513667


@pytest.mark.parametrize(
    ("name", "contenders", "out", "epsilon"),
    [
        ("gaussian", (1, 3), ["92 results", "29 results"], 0.07936),
        ("bounded", (1, 3), ["69 results", "24 results"], 0.01341),
        ("items", (1, 3), ["36 items", "7 items"], 0.09352),
        ("features", (2, 0), ["58 results", "16 results"], 0.10750),
    ],
)
def test_the_rules_that_format_2_names_keep_their_bets(name, contenders, out, epsilon, copy_of):
    """These values record the rules as they were released. Other bets need another name."""
    experiment = Experiment.open(copy_of(name))
    status = experiment.status
    assert (status.state, status.contenders) == ("out_of_budget", contenders)
    assert [row.split("out after ")[1] for row in repr(status).splitlines()[-3:-1]] == out
    assert status.certifiable_epsilon == pytest.approx(epsilon, rel=1e-3)
    experiment.budget += 3
    assert [trial.id - status.pulls for trial in experiment.ask(5)] == [0, 1, 2]


def test_a_new_race_has_the_tables_of_format_2_and_all_in_them_is_described(copy_of, tmp_path):
    options = {"items": range(9), "rewards": Bounded(1, 5), "delta": 0.1, "budget": 4, "rng": 0}
    with Experiment(["a", "b"], path=(path := tmp_path / "new"), **options) as new:
        new.load(["a"], [5], items=[3])
        new.cancel(new.ask()[0])
        new.run(lambda arm, item: 2)
    query = "SELECT sql FROM sqlite_master WHERE name != 'notes' AND sql IS NOT NULL"
    assert sql(path, query) == sql(copy_of("benchmark"), query)
    for (word,) in sql(path, "SELECT name FROM settings UNION SELECT kind FROM events"):
        assert f"``{word}``" in store.__doc__

    stored = {name: json.loads(value) for name, value in sql(path, "SELECT * FROM settings")}
    [(key,)] = sql(path, "SELECT value FROM events WHERE kind = 'shuffle'")
    keys = shake_256(f"{stored['entropy']} {key:.0f}".encode()).digest(72)  # the format's recipe
    items = [stored["items"][k] for k in sorted(range(9), key=lambda k: keys[8 * k : 8 * k + 8])]
    places = sql(path, "SELECT place FROM events WHERE place IS NOT NULL")
    history = Experiment.open(path).history
    assert ([row.item for row in history], history[0].item) == ([items[k] for (k,) in places], 3)


@pytest.mark.parametrize(
    ("options", "format"),
    [
        ({}, 1),
        ({"method": "top-two", "top": 1}, 1),
        ({"features": [[1], [2], [3]], "trust_features": True}, 1),
        ({"features": [[1], [2], [3]]}, 3),
        ({"rewards": Gaussian(1)}, 3),
        ({"method": "race"}, 3),
        ({"top": 2}, 3),
        ({"items": "seeds"}, 3),
    ],
)
def test_a_new_experiment_takes_format_1_if_that_can_hold_it(options, format, tmp_path):
    made, saved = tmp_path / "made", tmp_path / "saved"
    with Experiment(
        range(3), delta=0.1, path=made, **{"rewards": Bernoulli(), **options}
    ) as experiment:
        experiment.save(saved)
    assert sql(made, "PRAGMA user_version") == sql(saved, "PRAGMA user_version") == [(format,)]


@pytest.mark.parametrize(
    "harm",
    [
        "PRAGMA user_version = 1",
        "PRAGMA user_version = 3",
        "UPDATE events SET place = 100 WHERE kind = 'ask' AND trial = 5",
        "UPDATE events SET place = 0 WHERE kind = 'ask' AND trial = 5",
        "UPDATE events SET place = NULL WHERE kind = 'ask' AND trial = 5",
        "UPDATE events SET trial = 0 WHERE kind = 'round' AND trial = 3",
        "UPDATE events SET value = 0 WHERE kind = 'round' AND trial = 3",
        "UPDATE settings SET value = '[1, 1]' WHERE name = 'items'",
        "UPDATE settings SET value = '4' WHERE name = 'top'",
        "UPDATE settings SET value = '\"race-2\"' WHERE name = 'stopping'",
    ],
)
def test_a_damaged_race_is_refused(harm, copy_of):
    sql(path := copy_of("items"), harm)
    with pytest.raises(ValueError, match="damaged"):
        Experiment.open(path)


def test_an_old_race_goes_on_in_its_own_format_and_by_its_own_rules(copy_of, tmp_path, monkeypatch):
    def spy(*arguments, real=policies.new_race, **options):
        names.add(options["rules"])
        return real(*arguments, **options)

    names = set()
    monkeypatch.setattr(policies, "new_race", spy)
    with Experiment.open(path := copy_of("items")) as experiment:
        experiment.budget += 4
        experiment.run(lambda arm, item: 0)
        experiment.save(tmp_path / "saved")
    assert sql(path, "PRAGMA user_version") == sql(tmp_path / "saved", "PRAGMA user_version")
    assert (sql(path, "PRAGMA user_version"), names) == ([(2,)], {"race-1"})
