import math

import numpy as np
import pytest
from scipy.stats import binom

from bandits import (
    Bounded,
    Gaussian,
    GaussianBandit,
    LinearBandit,
    LinearMixtureStopping,
    NaiveStopping,
    Strategy,
    simulate,
)
from bandits._jit import Constant, Stream, Struct, kernel
from bandits.core.protocol import CONTINUE, Problem, Sampler, SamplingRule
from bandits.core.state import new_state, record
from bandits.stopping.linear import fit, linear_certifiable_epsilon

IN_TURN, LOPSIDED, KEEP_LUCK = range(3)
FEATURES = np.array([[1.0, 0.0], [0.0, 1.0], [0.8, 0.5], [-1.0, 0.3]])


class Habit(Struct):
    kind: Constant[int]


@kernel
def _choose(state, habit, rng):
    leader = 0 if state.means[0] > state.means[1] else 1
    if habit.kind == LOPSIDED:
        return leader if rng.random() < 0.8 else 1 - leader
    if habit.kind == KEEP_LUCK:  # leave the worse arm alone while it is lucky
        return 0 if state.means[1] > 0 and state.t % 10 else 1
    return state.t % len(state.counts)


def least_epsilon(state, problem, delta):
    fitted = fit(problem.features, state.counts, state.sums)
    return linear_certifiable_epsilon(fitted, problem.rewards.noise_bound, delta)


class Sampling(SamplingRule):
    def __init__(self, kind=IN_TURN):
        self.kind = kind

    def prepare(self, problem):
        return Sampler(_choose, Habit(kind=self.kind))


def exceeds(count, trials, probability):
    return binom.sf(count - 1, trials, probability) < 1e-6


def verdicts(rule, problem, results, exact=False):
    stopper, state = rule.prepare(problem), new_state(problem)
    for arm, reward in results:
        record(state, arm, reward)
        yield state, stopper(state, Stream(np.random.PCG64(0)), exact)


@pytest.mark.parametrize(
    ("kind", "sigma", "epsilon"), [(IN_TURN, 1, 0), (LOPSIDED, 5, 0.02), (KEEP_LUCK, 0.1, 0.0004)]
)
def test_sound_just_over_epsilon_apart_where_the_naive_threshold_is_not(kind, sigma, epsilon):
    bandit = LinearBandit(np.eye(2), [epsilon + 1e-9, 0], sigma=sigma)

    def errors(rule):
        strategy = Strategy(Sampling(kind), rule(delta=0.2, epsilon=epsilon))
        return simulate(strategy, bandit, runs=300, rng=1, max_pulls=20_000, workers=1).errors.sum()

    assert not exceeds(errors(LinearMixtureStopping), 300, 0.2)
    assert exceeds(errors(NaiveStopping), 300, 0.2)


@pytest.mark.parametrize(("noise", "sigma"), [("gaussian", 3), ("sign", 1)])
def test_in_one_dimension_much_of_delta_is_spent_and_no_more(noise, sigma):
    # At θ = 0 any stop is a crossing of the martingale itself, and Ville's bound is nearly tight.
    bandit = LinearBandit([[1], [-1]], [0], sigma=sigma, noise=noise)
    strategy = Strategy(Sampling(), LinearMixtureStopping(delta=0.2))
    stops = simulate(strategy, bandit, runs=1000, rng=2, max_pulls=5000, workers=1).stopped.sum()
    assert exceeds(stops, 1000, 0.02)
    assert stops < 0.2 * 1000


@pytest.mark.parametrize("rewards", [Gaussian(0.3), Bounded(-4, 6)])
def test_stops_exactly_from_the_certifiable_epsilon_up(rewards):
    rng, problem = np.random.default_rng(3), Problem(4, rewards, FEATURES)
    arms = rng.choice(4, 60, p=[0.8, 0.1, 0.1, 0])
    results = list(zip(arms, FEATURES[arms] @ [1, 0.4] + 0.3 * rng.normal(size=60), strict=True))

    def last(epsilon):
        rule = LinearMixtureStopping(delta=0.05, epsilon=epsilon, look_every=0)
        return list(verdicts(rule, problem, results))[-1]

    least = least_epsilon(last(0)[0], problem, 0.05)
    assert last(least * (1 + 1e-6))[1][0] != CONTINUE
    assert last(least * (1 - 1e-6))[1][0] == CONTINUE


def test_each_look_is_the_formula_of_the_theorem():
    # Badly scaled features that do not span, whitened here by another route.
    features = np.column_stack([FEATURES * [1e3, 1e-2], FEATURES.sum(axis=1)])
    arms = np.linalg.qr(FEATURES).Q
    arms /= np.linalg.norm(arms, axis=1).max()
    rng, sigma, epsilon = np.random.default_rng(5), 2.5, 0.3
    pulls = np.r_[0, 1, rng.choice(4, 300, p=[0.7, 0.05, 0.2, 0.05])]
    rewards = rng.normal(FEATURES[pulls] @ [3, 1], sigma)
    rule = LinearMixtureStopping(delta=0.05, epsilon=epsilon, look_every=0.2)
    path = verdicts(rule, Problem(4, Gaussian(sigma), features), zip(pulls, rewards, strict=True))
    seen = [verdict for _, verdict in path]

    def term(design, y, lead, eta):
        inverse = np.linalg.inv(design)
        variance = sigma**2 * y @ (inverse + eta * inverse @ inverse) @ y
        return np.exp(lead**2 / (2 * variance)) / np.sqrt(np.linalg.det(np.eye(2) + design / eta))

    t = 2
    while t <= len(pulls):
        rows = arms[pulls[:t]]
        theta = np.linalg.lstsq(rows, rewards[:t])[0]
        leader = np.argmax(arms @ theta)
        evidence = min(
            np.mean([term(rows.T @ rows, y, y @ theta + epsilon, 4.0**j) for j in range(-1, 10)])
            for y in np.delete(arms[leader] - arms, leader, axis=0)
        )
        answer = leader if evidence >= 1 / 0.05 else CONTINUE
        assert seen[t - 1] == pytest.approx((answer, math.log(evidence), math.log(1 / 0.05)))
        t = math.ceil(1.2 * t)


@pytest.mark.parametrize(("scale", "answer"), [(1e200, 1), (8e307, CONTINUE)])
def test_huge_rewards_are_decided_unless_their_sum_overflows(scale, answer):
    rule, problem = LinearMixtureStopping(delta=0.1), Problem(2, Gaussian(1), np.eye(2))
    *_, (_, verdict) = verdicts(rule, problem, [(0, scale)] * 3 + [(1, 2 * scale)])
    assert verdict[0] == answer


def test_waits_until_the_pulls_span_the_arms_and_no_longer():
    problem = Problem(4, Gaussian(1), FEATURES)
    path = verdicts(LinearMixtureStopping(delta=0.1), problem, [(2, 1e6)] * 50 + [(3, -1e6)])
    seen = [(verdict[0], least_epsilon(state, problem, 0.1)) for state, verdict in path]
    assert seen == [(CONTINUE, math.inf)] * 50 + [(0, 0)]


def test_looking_less_often_delays_a_clear_stop_by_at_most_that_share():
    problem = Problem(2, Gaussian(1), np.eye(2))
    results = [(0, 0.2), (1, 0.0)] * 1500

    def stop(look_every, exact=False):
        rule = LinearMixtureStopping(delta=0.1, look_every=look_every)
        return next(s.t for s, v in verdicts(rule, problem, results, exact) if v[0] != CONTINUE)

    assert stop(0) < stop(0.1) <= 1.1 * stop(0) + 1
    assert stop(0.1, exact=True) == stop(0.1)


@pytest.mark.parametrize(
    ("bandit", "rewards", "message"),
    [
        (GaussianBandit([1, 0]), None, "needs arms with features"),
        (LinearBandit(np.eye(2), [1, 0]), Gaussian("unknown"), "known sigma"),
    ],
)
def test_refuses_what_it_cannot_compute(bandit, rewards, message):
    with pytest.raises(ValueError, match=message):
        simulate(Strategy(Sampling(), LinearMixtureStopping(delta=0.1)), bandit, rewards=rewards)


def test_look_every_is_checked():
    with pytest.raises(ValueError, match="look_every must be at least 0"):
        LinearMixtureStopping(delta=0.1, look_every=-1)
