import numpy as np
import pytest

from bandits import Gaussian, LinearBandit, ReplayBandit, XYStatic, simulate
from bandits.datasets import soare_bandit
from bandits.theory.designs import xy_design


@pytest.mark.parametrize("d", [2, 4], ids=["dependent arms", "independent arms"])
def test_it_matches_a_loop_that_refits_after_every_pull(d):
    rng = np.random.default_rng(0)
    arms = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0.4, 0.7, 1, 0], [-0.6, 0.3, 0, 1]])[:, :d]
    table = 1.4 * arms[:, :1] + rng.normal(size=(4, 3000))
    weights, counts = xy_design(arms).weights, np.ones(4, int)
    while True:
        sums = np.array([row[:count].sum() for row, count in zip(table, counts, strict=True)])
        inverse = np.linalg.inv(arms.T * counts @ arms)
        means = arms @ inverse @ arms.T @ sums
        y = arms[means.argmax()] - arms
        level = np.log(6 * counts.sum() ** 2 * 4**2 / (np.pi**2 * 0.05))
        if (means.max() - means >= np.sqrt(8 * level * np.sum(y @ inverse * y, axis=1))).all():
            break
        counts[np.argmin(counts / weights)] += 1
    runs = simulate(XYStatic(delta=0.05), ReplayBandit(table, rewards=Gaussian(1), features=arms))
    assert 256 < counts.sum() < 2000  # past the first block, and while every pull is tested
    assert runs.counts[0].tolist() == counts.tolist()
    assert runs.recommendation[0] == means.argmax()


def test_the_pulls_ignore_the_rewards():
    runs = simulate(XYStatic(delta=0.05), soare_bandit(3, 0.01), runs=5, rng=0, max_pulls=10**4)
    assert (runs.counts == runs.counts[0]).all()


def test_the_trace_ends_at_the_first_crossing_and_skips_at_most_a_thousandth():
    runs = simulate(XYStatic(delta=0.05), LinearBandit(np.eye(2), [0.1, 0]), rng=0, trace=True)
    trace = runs.traces[0]
    assert trace.t[np.flatnonzero(trace.statistic > trace.threshold)] == runs.stopping_time
    assert (np.diff(trace.t) <= np.maximum(1, trace.t[:-1] / 1000)).all()


@pytest.mark.parametrize(
    ("d", "published"), [(2, 5.4e6), (3, 9.3e6), (4, 1.14e7), (5, 1.52e7), (6, 1.92e7)]
)
def test_figure_1_of_xu_honda_and_sugiyama(d, published):
    times = simulate(XYStatic(delta=0.05), soare_bandit(d, 0.01), runs=30, rng=0).stopping_time
    error = times.std() * np.sqrt(1 / 30 + 1 / 10)  # theirs is a mean of ten runs, off a plot
    assert times.mean() == pytest.approx(published, abs=4 * error + 0.03 * published)
