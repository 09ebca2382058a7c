import numpy as np
import pytest

from bandits import Gaussian, LinearBandit, ReplayBandit, XYAdaptive, simulate
from bandits.datasets import soare_bandit
from bandits.theory.designs import xy_design


def one_pull_at_a_time(arms, table, alpha, permanent):
    (n_arms, d), total = arms.shape, np.zeros(len(arms), int)
    active, target = list(range(n_arms)), 1 / (d * (d + 1) + 1) if permanent else 1
    while len(active) > 1:
        weights, counts = xy_design(arms, active).weights, np.ones(n_arms, int)
        target, uncertainty = alpha * target, np.inf
        y = arms[:, None] - arms
        while uncertainty > target:
            counts[np.argmin(counts / weights)] += 1
            inverse = np.linalg.inv(arms.T * counts @ arms)
            variances = np.sum(y @ inverse * y, axis=2)
            uncertainty = variances[active][:, active].max() / (counts.sum() if permanent else 1)
        sums = [table[k, total[k] : total[k] + counts[k]].sum() for k in range(n_arms)]
        level = np.log(6 * counts.sum() ** 2 * n_arms**2 / (np.pi**2 * 0.05))
        beats = y @ inverse @ arms.T @ sums > np.sqrt(8 * level * variances)
        judged = active if permanent else list(range(n_arms))
        active = [k for k in judged if not beats[judged, k].any()]
        total, target = total + counts, uncertainty
    return total.tolist(), active[0]


@pytest.mark.parametrize("eliminate", ["permanent", "per-phase"])
def test_it_matches_a_plain_loop(eliminate):
    arms = np.array([[0.1, 0.9, 0], [0, 0.2, 1.1], [1, 0, 0], [0.88, 0.4, 0]])
    table = 3 * arms[:, :1] + np.random.default_rng(0).normal(size=(4, 20_000))
    algorithm = XYAdaptive(delta=0.05, alpha=0.6, eliminate=eliminate)
    runs = simulate(algorithm, ReplayBandit(table, rewards=Gaussian(1), features=arms))
    expected = one_pull_at_a_time(arms, table, 0.6, eliminate == "permanent")
    assert (runs.counts[0].tolist(), runs.recommendation[0]) == expected


@pytest.mark.parametrize(
    ("d", "published"), [(2, 8.1e7), (3, 1.22e8), (4, 1.62e8), (5, 2.04e8), (6, 2.43e8)]
)
def test_figure_1_of_xu_honda_and_sugiyama(d, published):
    algorithm = XYAdaptive(delta=0.05, eliminate="per-phase")
    runs = simulate(algorithm, soare_bandit(d, 0.01), runs=10, rng=0)
    assert runs.stopping_time.mean() == pytest.approx(published, rel=0.03)  # read off a plot


@pytest.mark.parametrize(("eliminate", "returns"), [("permanent", False), ("per-phase", True)])
def test_arms_return_only_in_the_per_phase_form(eliminate, returns):
    algorithm = XYAdaptive(delta=0.05, eliminate=eliminate)
    left = simulate(algorithm, soare_bandit(5, 0.01), rng=0, trace=True).traces[0].statistic
    assert (np.diff(left) > 0).any() == returns
    assert left[-1] == 1


def test_two_arms_can_take_turns_to_return_for_ever():
    algorithm = XYAdaptive(delta=0.05, eliminate="per-phase")
    bandit = LinearBandit(np.eye(3), [1, 0.2, -1])
    runs = simulate(algorithm, bandit, rng=0, trace=True)
    assert not runs.stopped.any()
    assert (runs.traces[0].statistic[-5:] == 2).all()


def test_a_shrink_factor_near_one_still_stops_but_is_not_proved():
    runs = simulate(XYAdaptive(delta=0.05, alpha=0.999), LinearBandit(np.eye(2), [5, 0]), rng=0)
    assert runs.stopped.all()
    assert not runs.proved


@pytest.mark.parametrize("option", [{"alpha": 0}, {"alpha": 1}, {"eliminate": "never"}])
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        XYAdaptive(delta=0.05, **option)
