import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bandits import (
    Gaussian,
    GaussianBandit,
    LinearBandit,
    LinGapE,
    ReplayBandit,
    Strategy,
    optimal_ratio,
    simulate,
)
from bandits.datasets import soare_bandit
from bandits.theory.ratios import complexity_terms

RULES = ["ratio", "greedy"]


def by_the_formulas(table, x, rule, *, level, epsilon, ridge, norm_bound, noise_bound):
    """The pulls, the radii and the answer, with every matrix inverted afresh."""
    n_arms, identity = len(x), np.eye(x.shape[1])
    pulls, radii, ratios = list(range(n_arms)), [], {}
    while True:
        counts = np.bincount(pulls)
        design = ridge * identity + x.T * counts @ x
        sums = [row[:n].sum() for row, n in zip(table, counts, strict=True)]
        means = x @ np.linalg.solve(design, x.T @ sums)
        i = means.argmax()
        volume = np.sqrt(np.linalg.det(design) / np.linalg.det(ridge * identity))
        radii.append(noise_bound * np.sqrt(2 * np.log(volume / level)) + ridge**0.5 * norm_bound)
        widths = radii[-1] * np.sqrt(np.diag((x - x[i]) @ np.linalg.solve(design, (x - x[i]).T)))
        j = np.argmax(means - means[i] + widths)
        if means[j] - means[i] + widths[j] <= epsilon:
            return pulls, radii, i
        if rule == "greedy":
            y = x[i] - x[j]
            costs = [y @ np.linalg.solve(design + np.outer(arm, arm), y) for arm in x]
        else:
            if (i, j) not in ratios:
                ratios[i, j] = optimal_ratio(x, i, j).weights
            costs = [n / p if p else np.inf for n, p in zip(counts, ratios[i, j], strict=True)]
        pulls.append(np.argmin(costs))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("shape", "epsilon", "ridge", "union_bound"),
    [((8, 3), 0.1, 1, False), ((4, 7), 0, 0.3, True), ((12, 5), 0.3, 4, True)],
)
def test_makes_the_pulls_of_the_formulas(rule, shape, epsilon, ridge, union_bound):
    rng = np.random.default_rng(1)
    features = rng.standard_normal(shape)
    table = rng.normal(features[:, :1], 0.7, size=(shape[0], 20_000))
    options = {"epsilon": epsilon, "norm_bound": 1.5, "noise_bound": 0.7}
    level = 0.1 / shape[0] ** 2 if union_bound else 0.1
    pulls, radii, answer = by_the_formulas(
        table, features, rule, level=level, ridge=ridge, **options
    )
    lingape = LinGapE(
        delta=0.1, regularization=ridge, rule=rule, union_bound=union_bound, **options
    )
    bandit = ReplayBandit(table, rewards=Gaussian(0.5), features=features)
    for algorithm in lingape, Strategy(lingape.sampling, lingape.stopping):
        runs = simulate(algorithm, bandit, trace=True)
        assert_array_equal(runs.traces[0].pulls, pulls)
        assert_allclose(runs.traces[0].threshold[shape[0] - 1 :], radii)
        assert runs.recommendation[0] == answer


def test_no_arm_is_pulled_more_than_its_term_allows():
    bandit = soare_bandit(4, 0.3)
    runs = simulate(LinGapE(delta=1e-4, norm_bound=2), bandit, runs=20, rng=0, trace=True)
    radii = np.array([trace.threshold[-1] for trace in runs.traces])
    assert (runs.counts <= np.outer(radii**2, complexity_terms(bandit)) + 1).all()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_a_change_of_units_changes_no_pull(rule, scale):
    def counts(scale):
        bandit = LinearBandit(features * scale, [2 / scale, 0, 0])
        lingape = LinGapE(delta=0.05, norm_bound=2 / scale, regularization=scale**2, rule=rule)
        return simulate(lingape, bandit, runs=5, rng=0).counts

    features = np.random.default_rng(0).standard_normal((6, 3))
    assert_array_equal(counts(scale), counts(1))


@pytest.mark.parametrize("rule", RULES)
def test_a_tiny_angle_is_settled_by_the_second_arm(rule):
    bandit = LinearBandit(soare_bandit(3, 1e-4).features, [2, 0, 0], sigma=1e-3)
    lingape = LinGapE(delta=0.05, norm_bound=2, regularization=1e-6, rule=rule)
    runs = simulate(lingape, bandit, runs=10, rng=0)
    assert runs.stopped.all()
    assert (runs.recommendation == 0).all()
    assert runs.counts[:, 1].sum() > 0.99 * runs.counts.sum()


@pytest.mark.parametrize("rule", RULES)
def test_copies_of_the_best_arm_stop_and_are_answered_equally_often(rule):
    bandit = LinearBandit([[0.6, 0.7], [0, 0], [0.6, 0.7], [-0.3, 0.4]], [2, 0.5])
    runs = simulate(LinGapE(delta=0.01, norm_bound=3, rule=rule), bandit, runs=400, rng=0)
    assert runs.stopped.all()
    assert set(runs.recommendation) == {0, 2}
    assert abs((runs.recommendation == 0).sum() - 200) < 4 * 10


@pytest.mark.parametrize("rule", RULES)
def test_identical_arms_need_one_pull_each(rule):
    for features in np.ones((3, 2)), np.zeros((3, 2)):
        runs = simulate(LinGapE(delta=0.1, norm_bound=1, rule=rule), LinearBandit(features, [1, 0]))
        assert_array_equal(runs.counts, [[1, 1, 1]])


def test_tied_rivals_are_drawn_fairly_whichever_ratios_are_already_solved():
    table = np.repeat([[1.0], [0], [0], [0]], 500, axis=1)
    bandit = ReplayBandit(table, rewards=Gaussian(1), features=np.eye(4))
    lingape = LinGapE(delta=0.1, norm_bound=1)
    # The second worker starts with no ratios, where a lone worker would have them all.
    alone, shared = (
        simulate(lingape, bandit, runs=120, rng=0, trace=True, workers=n).traces for n in (1, 2)
    )
    for first, second in zip(alone, shared, strict=True):
        assert_array_equal(first.pulls, second.pulls)
    first_rivals = [trace.pulls[4:][trace.pulls[4:] > 0][0] for trace in alone]
    assert_allclose(np.bincount(first_rivals)[1:], 40, atol=4 * np.sqrt(120 * 2 / 9))


def test_a_thousand_arms_need_little_memory():
    features = np.random.default_rng(0).standard_normal((1000, 20))
    bandit = LinearBandit(features, np.eye(20)[0])
    lingape = LinGapE(delta=0.05, epsilon=1.2, norm_bound=1)
    tracemalloc.start()
    runs = simulate(lingape, bandit, rng=0, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert runs.stopping_time[0] > 1000
    assert runs.simple_regret[0] <= 1.2
    assert peak < 50e6


def test_pickles():
    lingape, bandit = LinGapE(delta=0.1, norm_bound=2), soare_bandit(2, 0.5)
    copy = pickle.loads(pickle.dumps(lingape))
    assert_array_equal(
        simulate(copy, bandit, rng=0).counts, simulate(lingape, bandit, rng=0).counts
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("delta", 1),
        ("epsilon", -0.1),
        ("regularization", 0),
        ("regularization", np.nan),
        ("norm_bound", -1),
        ("norm_bound", None),
        ("noise_bound", 0),
        ("rule", "fast"),
        ("union_bound", "no"),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=f"^{name} must"):
        LinGapE(**{"delta": 0.1, "norm_bound": 1, name: value})


@pytest.mark.parametrize("rule", RULES)
def test_an_unsuitable_bandit_is_refused(rule):
    lingape = LinGapE(delta=0.1, norm_bound=1.9, rule=rule)
    with pytest.raises(ValueError, match="norm_bound"):
        simulate(lingape, soare_bandit(2, 0.5))
    with pytest.raises(ValueError, match="features"):
        simulate(lingape, GaussianBandit([1, 0]))


def test_a_feature_lost_to_rounding_is_refused_unless_it_cannot_matter():
    lingape = LinGapE(delta=0.01, norm_bound=1)
    with pytest.raises(ValueError, match="like units"):
        simulate(lingape, LinearBandit([[1e18, 1], [1e18, -1]], [0, 1]))
    dust = LinearBandit([[1, 1e-17], [-1, 0]], [1, 0])
    assert simulate(lingape, dust, rng=0).recommendation[0] == 0
