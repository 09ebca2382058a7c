import math

import numpy as np
import pytest
from scipy.stats import binomtest, gamma

from bandits import (
    Bernoulli,
    BernoulliBandit,
    Bounded,
    EmpiricalBandit,
    Gaussian,
    GaussianBandit,
    MixtureStopping,
    ReplayBandit,
    TopTwo,
    simulate,
)
from bandits._jit import Stream
from bandits.core.protocol import CONTINUE, Problem
from bandits.core.state import new_state, record
from bandits.stopping.bets import (
    BETS,
    NO_LEVEL,
    bounded_least_log_evidence,
    gaussian_least_log_evidence,
    student_least_log_evidence,
)
from bandits.stopping.mixture import certifiable_epsilon

STARS = [[1, 4, 5, 5], [2, 3, 4], [1, 2, 3, 5]]
CASES = [
    (GaussianBandit([3, 1, 1.5], sigma=2), Gaussian(2), 0),
    (GaussianBandit([0.3, 0.29, 0.2], sigma=0.1), Gaussian(0.1), 0.08),
    (GaussianBandit([3, 0, 1], sigma=2), Gaussian("unknown"), 0.3),
    (BernoulliBandit([0.2, 0.6, 0.3]), Bernoulli(), 0),
    (BernoulliBandit([0.05, 0.05, 0.0]), Bernoulli(), 0.12),
    (EmpiricalBandit(STARS, low=1, high=5), Bounded(1, 5), 0.3),
]


def replay(rewards, pulls, values, *, delta=0.1, epsilon=0.0):
    """The state and the stopper after these results, and the last verdict."""
    problem = Problem(max(pulls) + 1, rewards)
    state, rng = new_state(problem), Stream(np.random.PCG64(0))
    stopper = MixtureStopping(delta=delta, epsilon=epsilon).prepare(problem)
    for arm, reward in zip(pulls, values, strict=True):
        record(state, int(arm), float(reward))
        verdict = stopper(state, rng)
    return state, problem, stopper, verdict[0]


def least_log_evidence(rewards, x_a, x_b, epsilon):
    """From the raw rewards of a pair, with none of the rule's book-keeping."""
    n_a, n_b, lead = float(len(x_a)), float(len(x_b)), x_a.mean() - x_b.mean() + epsilon
    if rewards == Gaussian("unknown"):
        return student_least_log_evidence(n_a, x_a.var(), n_b, x_b.var(), lead, NO_LEVEL)[1]
    if isinstance(rewards, Gaussian):
        return gaussian_least_log_evidence(n_a, n_b, lead / rewards.sigma, NO_LEVEL).upper
    width = rewards.high - rewards.low
    gains_a = np.log1p(np.outer(x_a - rewards.low, BETS) / width).sum(axis=0)
    gains_b = np.log1p(np.outer(rewards.high - x_b, BETS) / width).sum(axis=0)
    pair = (gains_a, n_a), (gains_b, n_b), epsilon / width
    return bounded_least_log_evidence(*pair, NO_LEVEL, np.empty((4, 31))).upper


@pytest.mark.parametrize(("bandit", "rewards", "epsilon"), CASES)
def test_it_stops_just_when_the_evidence_first_reaches_the_level(bandit, rewards, epsilon):
    """A trace holds the statistic in full, so this also shows that no shortcut delays a stop."""
    options = {"runs": 12, "rng": 0, "rewards": rewards, "workers": 1}
    algorithm = TopTwo(delta=0.1, epsilon=epsilon)
    runs = simulate(algorithm, bandit, trace=True, **options)
    level = gamma(2).isf(0.1 / 2) if rewards.noise_bound is None else math.log(2 / 0.1)
    for trace, a in zip(runs.traces, runs.recommendation, strict=True):
        assert trace.threshold == pytest.approx(level)
        assert trace.statistic[:-1].max() < level + 1e-3
        assert trace.statistic[-1] >= level
        x = [trace.rewards[trace.pulls == k] for k in range(3)]
        least = min(least_log_evidence(rewards, x[a], x[b], epsilon) for b in range(3) if b != a)
        assert trace.statistic[-1] == pytest.approx(least, abs=1e-3)
    assert (simulate(algorithm, bandit, **options).counts == runs.counts).all()


def test_a_bet_that_lost_nearly_everything_can_still_stop_the_run():
    """The largest bets underflow during the long tie. The leader never changes."""
    tie = np.tile([1.0, 1.0, 0.0, 0.0], 400)
    values = np.r_[1.0, 0.0, tie, np.tile([1.0, 0.0], 300)]
    pulls = np.arange(len(values)) % 2
    x_a, x_b = values[::2], values[1::2]
    first = next(
        n
        for n in range(800, 1100)
        if least_log_evidence(Bernoulli(), x_a[:n], x_b[:n], 0.0) >= math.log(10)
    )
    assert replay(Bernoulli(), pulls[: 2 * first - 2], values[: 2 * first - 2])[3] == CONTINUE
    assert replay(Bernoulli(), pulls[: 2 * first], values[: 2 * first])[3] == 0


@pytest.mark.parametrize(("bandit", "rewards", "_"), CASES)
def test_the_certifiable_epsilon_is_the_least_that_stops_the_rule(bandit, rewards, _):
    options = {"rng": 1, "rewards": rewards, "max_pulls": 45, "trace": True}
    trace = simulate(TopTwo(delta=1e-9), bandit, **options).traces[0]
    history = rewards, trace.pulls, trace.rewards
    state, problem, stopper, _ = replay(*history, delta=0.001)
    least = certifiable_epsilon(state, problem, stopper)
    assert 0 < least < math.inf
    assert replay(*history, delta=0.001, epsilon=least * 1.001)[3] != CONTINUE
    assert replay(*history, delta=0.001, epsilon=least * 0.999)[3] == CONTINUE


@pytest.mark.parametrize(
    ("rewards", "pulls", "values", "least"),
    [
        (Gaussian(1), [1], [0], math.inf),
        (Gaussian(1), [0, 1], [0, 100], 0),
        (Gaussian("unknown"), [0, 1] * 2, [0, 5, 1, 6], math.inf),
        (Gaussian("unknown"), [0, 1] * 50, [0, 5] * 50, math.inf),
        (Gaussian("unknown"), [0, 1] * 500, [0.1, 0.7] * 500, math.inf),
        (Bounded(1, 5), [0, 1], [3, 3], 4),
    ],
)
def test_the_certifiable_epsilon_in_extreme_cases(rewards, pulls, values, least):
    state, problem, stopper, verdict = replay(rewards, pulls, values, delta=1e-9)
    assert certifiable_epsilon(state, problem, stopper) == pytest.approx(least)
    assert (verdict == CONTINUE) == (least > 0)


def test_a_search_that_gives_up_cannot_lower_the_certifiable_epsilon(monkeypatch):
    """Arm 1 needs ε = 0.6. Arm 2 needs only 0.1, but no bound is found for it near 0.6."""

    def evidence(state, gambler, a, b, epsilon, level):
        is_shown = epsilon >= 0.6 if b == 1 else epsilon >= 0.1 and not 0.6 <= epsilon < 0.601
        return math.inf if is_shown else -math.inf, math.inf, 0.0

    state, problem, stopper, _ = replay(Gaussian(1), [0, 1, 2], [2, 1, 0])
    monkeypatch.setattr("bandits.stopping.mixture._evidence", evidence)
    assert certifiable_epsilon(state, problem, stopper) == pytest.approx(0.601, rel=1e-3)


@pytest.mark.parametrize("rewards", [Gaussian(0.5), Gaussian("unknown"), Bounded(0, 1)])
def test_the_unit_of_measurement_changes_nothing(rewards):
    table = np.random.default_rng(0).beta([[6], [3], [4]], 4, (3, 3000))
    scaled = {Gaussian(0.5): Gaussian(500), Bounded(0, 1): Bounded(-7, 993)}.get(rewards, rewards)
    plain = simulate(TopTwo(delta=0.1, epsilon=0.05), ReplayBandit(table, rewards=rewards), rng=0)
    bandit = ReplayBandit(1000 * table - 7, rewards=scaled)
    assert (simulate(TopTwo(delta=0.1, epsilon=50), bandit, rng=0).counts == plain.counts).all()


def test_calling_bounded_rewards_bernoulli_only_delays_the_stop():
    pulls, values = [0, 1] * 40, [0.6, 0.4] * 40
    assert replay(Bounded(0, 1), pulls, values)[3] == 0
    assert replay(Bernoulli(), pulls, values)[3] == CONTINUE
    assert replay(Bernoulli(), pulls * 5, values * 5)[3] == 0


def test_equal_arms_are_recommended_equally_often():
    runs = simulate(TopTwo(delta=0.1, epsilon=1), BernoulliBandit([1, 1]), runs=200, rng=0)
    assert (runs.stopping_time == 2).all()
    assert binomtest(int(runs.recommendation.sum()), 200).pvalue > 1e-4


def test_a_tiny_delta_costs_little_more_than_the_lower_bound():
    runs = simulate(TopTwo(delta=1e-300), GaussianBandit([1, 0]), runs=20, rng=0)
    assert runs.stopping_time.mean() == pytest.approx(8 * math.log(1e300), rel=0.07)
