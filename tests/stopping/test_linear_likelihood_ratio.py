import numpy as np
import pytest

import bandits as b
from bandits._jit import Stream
from bandits.core.state import Problem, new_state, record
from bandits.datasets import soare_bandit
from bandits.stopping.linear import whiten

FEATURES = np.array([[2, 0, 0], [0, 1, 0], [0.5, 0.5, 1], [1.6, 0.5, 0], [-1, 0, 1]])
BANDIT = b.LinearBandit(FEATURES, [0.8, -0.4, 0.1], sigma=0.5)
LINGAPE = b.LinGapE(delta=0.01, norm_bound=1)
SAMPLERS = {
    "LinGapE": LINGAPE.sampling,
    "greedy": b.LinGapE(delta=0.01, norm_bound=1, rule="greedy").sampling,
    "top-two": b.LinearTopTwo(delta=0.01).sampling,
    "LinGame": b.LinGame(delta=0.01).sampling,
    "lazy": b.LazyTrackAndStop(delta=0.01).sampling,
}
NAMES = ["linear-mixture", "linear-likelihood-ratio", "linear-heuristic"]
RULES = {name: name for name in NAMES} | {
    "gap": LINGAPE.stopping,
    "ridge": b.RidgeStopping(delta=0.01, norm_bound=1),
}
BLIND = {
    "K-armed top-two": b.TopTwo(delta=0.01).sampling,
    "Track-and-Stop": b.TrackAndStop(delta=0.01).sampling,
    "in turn": lambda state, rng: state.t % 5,
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("sampler", SAMPLERS | BLIND)
def test_every_sampler_pairs_with_every_linear_rule(sampler, rule):
    strategy = b.Strategy((SAMPLERS | BLIND)[sampler], RULES[rule], delta=0.01)
    runs = b.simulate(strategy, BANDIT, runs=5, rng=0, max_pulls=5000)
    assert (runs.capped, runs.recommendation.tolist()) == (0, [0] * 5)
    assert runs.proved == (rule != "linear-heuristic")


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_no_sampler_starves_a_far_arm_under_a_rule_stricter_than_its_own(sampler):
    soare = soare_bandit(5, 0.1)
    bandit, delta = b.LinearBandit(soare.features, soare.theta / 2), 1e-30
    # Ten times the lower bound is ample, unless a starved arm holds the rule up.
    cap = round(10 * b.characteristic_time(bandit).value * -np.log(delta))
    strategy = b.Strategy(SAMPLERS[sampler], "linear-likelihood-ratio", delta=delta)
    assert b.simulate(strategy, bandit, runs=3, rng=0, max_pulls=cap).capped == 0


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_rule_that_ignores_the_features_draws_a_warning_and_is_still_used(sampler):
    with pytest.warns(UserWarning, match="ignores the features.*'linear-mixture'") as caught:
        strategy = b.Strategy(SAMPLERS[sampler], "mixture", delta=0.01)
    assert caught[0].filename == __file__
    assert type(strategy.stopping) is b.MixtureStopping


def verdict(rule, counts):
    problem = Problem(5, BANDIT.rewards, FEATURES)
    state, rng = new_state(problem), np.random.default_rng(0)
    for arm in np.repeat(range(5), counts):
        record(state, arm, rng.normal(BANDIT.means[arm], 0.5))
    return state, rule.prepare(problem)(state, rng, True)


def ratio(design, sums, epsilon):
    """By regression on the raw features."""
    means = FEATURES @ np.linalg.solve(design, sums @ FEATURES)
    y = np.delete(FEATURES[means.argmax()] - FEATURES, means.argmax(), axis=0)
    leads = np.delete(means.max() - means, means.argmax()) + epsilon
    return min(leads**2 / (2 * 0.25 * np.sum(y @ np.linalg.inv(design) * y, axis=1)))


@pytest.mark.parametrize("counts", [[3, 1, 0, 2, 1], [50, 70, 9, 0, 0]])
def test_statistics_and_thresholds_by_hand(counts):
    options, t = {"delta": 0.01, "epsilon": 0.1}, sum(counts)
    design, white = FEATURES.T * counts @ FEATURES, whiten(FEATURES).T * counts @ whiten(FEATURES)
    determinant = np.sqrt(np.linalg.det(np.eye(3) + 10 * white))
    slack = 1 + 0.1 / np.linalg.eigvalsh(white)[0]
    ridge = (np.sqrt(np.log(100) + 1.5 * np.log(1 + 4 * t / 6)) + 3 / 0.5) ** 2
    for rule, penalty, threshold in [
        (b.LinearLikelihoodRatioStopping(**options), 0, slack * np.log(100 * determinant)),
        (b.LinearHeuristicStopping(**options), 0, np.log(100 * (1 + np.log(t)))),
        (b.RidgeStopping(**options, norm_bound=3, regularization=2), 2, ridge),
    ]:
        state, (arm, *sides) = verdict(rule, counts)
        statistic = ratio(design + penalty * np.eye(3), state.sums, 0.1)
        assert sides == pytest.approx([statistic, threshold])
        assert (arm >= 0) == (statistic > threshold)


@pytest.mark.parametrize("rule", [b.LinearLikelihoodRatioStopping, b.LinearHeuristicStopping])
def test_least_squares_waits_until_the_pulls_span(rule):
    assert verdict(rule(delta=0.5), [500, 500, 0, 500, 0])[1][0] < 0


def test_a_false_norm_bound_is_refused():
    strategy = b.Strategy(SAMPLERS["lazy"], b.RidgeStopping(delta=0.1, norm_bound=0.5))
    with pytest.raises(ValueError, match="norm_bound must be at least"):
        b.simulate(strategy, BANDIT)


@pytest.mark.parametrize("unit", [1e7, 1e20])
def test_ridge_refuses_features_in_units_that_rounding_cannot_span(unit):
    strategy = b.Strategy(SAMPLERS["lazy"], b.RidgeStopping(delta=0.01, norm_bound=0.01))
    with pytest.raises(ValueError, match="condition number at most 1,000,000"):
        b.simulate(strategy, b.LinearBandit([[unit, 1], [unit, -1]], [0, 0.01]))


def test_ridge_certifies_nothing_from_an_eigenvalue_that_rounding_has_lost():
    """Arms 1 and 2 differ by one standard error, and A's eigenvalues are 10¹⁴ apart."""
    problem = Problem(3, b.Gaussian(1), np.array([[5e5, 0], [0, 1], [0, -1]]))
    state = new_state(problem)
    for arm, reward in [(0, -9.0)] * 40_000 + [(1, 0.1), (2, -0.1)] * 50:
        record(state, arm, reward)
    stopper = b.RidgeStopping(delta=0.01, norm_bound=0.1).prepare(problem)
    assert stopper(state, Stream(np.random.PCG64(0)))[0] < 0


@pytest.mark.parametrize("rule", [*NAMES[:2], "ridge"])
def test_a_proved_rule_seldom_errs_on_near_ties(rule):
    """Whatever is certified so soon is a guess, and so is wrong two times in three."""
    bandit = b.LinearBandit(np.eye(3), [1e-6, 0, 0], sigma=3)
    stopping = b.RidgeStopping(delta=0.2, norm_bound=1e-6) if rule == "ridge" else rule
    strategy = b.LinGame(delta=0.2, stopping=stopping)
    runs = b.simulate(strategy, bandit, runs=200, rng=0, max_pulls=300)
    assert runs.proved
    assert runs.errors.mean() <= 0.2
