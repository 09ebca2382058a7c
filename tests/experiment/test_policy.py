"""Other methods plug into ask and tell, with the bookkeeping as it is."""

from functools import partial

import numpy as np
import pytest

from bandits import Experiment, Gaussian, ReplayBandit, SequentialHalving, simulate
from bandits.experiment import experiment as module
from bandits.experiment.estimates import Estimates
from bandits.experiment.ledger import Certificate, Choice, Ledger, Totals
from bandits.experiment.settings import Settings

TABLE = np.random.default_rng(0).normal([[0.0], [0.9], [0.4], [0.2]], size=(4, 3000))
BANDIT = ReplayBandit(TABLE, rewards=Gaussian(1))


@pytest.fixture
def new(monkeypatch, tmp_path):
    def experiment_with(method):
        monkeypatch.setattr(module, "policy_for", method)
        return Experiment(range(4), rewards=Gaussian(1), delta=0.05, path=tmp_path / "run.db")

    return experiment_with


def halving(budget):
    survivors = np.arange(4)
    while len(survivors) > 1:
        sums = yield np.isin(range(4), survivors) * (budget // 2 // len(survivors))
        survivors = survivors[np.argsort(-sums[survivors])][: len(survivors) // 2]
    return int(survivors[0])


class InPhases:
    def __init__(self, settings, ledger, phases):
        self.settings, self.ledger, self.phases = settings, ledger, phases()
        self.start, self.arms = 0, np.repeat(range(4), next(self.phases))
        self.certificate = None

    def read_on(self):
        while not self.certificate and self.ledger.prefix_end >= self.start + len(self.arms):
            end = self.start + len(self.arms)
            sums = np.bincount(self.arms, self.ledger.rewards[self.start : end], minlength=4)
            try:
                self.start, self.arms = end, np.repeat(range(4), self.phases.send(sums))
            except StopIteration as stop:
                self.certificate = Certificate((stop.value,), end - 1)

    def choose(self):
        self.read_on()
        place = len(self.ledger) - self.start
        return Choice(int(self.arms[place])) if place < len(self.arms) else None

    def judge(self, start):
        self.read_on()
        return self.certificate

    def refutation(self):
        return None

    def estimates(self):
        arms, rewards = np.array(self.ledger.arms), np.array(self.ledger.rewards)
        counts, sums = np.bincount(arms), np.bincount(arms, rewards)
        return Estimates(self.settings, lambda: Totals(counts, sums, np.zeros(4)), lambda: np.inf)


def test_ask_and_tell_can_drive_a_phased_algorithm(new, tmp_path):
    new(partial(InPhases, phases=lambda: halving(80))).close()
    rows, sizes = [iter(row) for row in TABLE], []
    for _ in range(3):
        with Experiment.open(tmp_path / "run.db") as experiment:
            trials = experiment.ask(1000)
            assert experiment.ask() == []  # the next phase needs this one's results
            for trial in reversed(trials):
                experiment.tell(trial, next(rows[trial.arm]))
            sizes.append(len(trials))
            status = experiment.status
    runs = simulate(SequentialHalving(budget=80), BANDIT, rng=0)
    assert sizes == [40, 40, 0]
    assert (status.state, status.best) == ("certified", runs.recommendation[0])
    assert list(status.counts.values()) == runs.counts[0].tolist()


def test_the_ledger_keeps_positions_and_a_certificate_of_several_arms():
    ledger = Ledger(Settings(Gaussian(1), 0.1, 0, "maximize", (0, 1, 2), None, 0, "race", top=2))
    ledger.enter("load", 0, 2, 0.5, position=7)
    ledger.enter("ask", 1, 0, None, position=7)
    ledger.enter("certify", 0, 2, None)
    ledger.enter("certify", 0, 1, None)
    assert (list(ledger.positions), ledger.certificate) == ([7, 7], ((2, 1), 0))
    with pytest.raises(ValueError, match="makes no sense"):
        ledger.enter("certify", 0, 0, None)
