import math
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import rel_entr
from scipy.stats import betabinom, binom

from bandits import Bernoulli, Bounded, Experiment, Gaussian, Median, plan
from bandits.experiment.plan import Guess, Plan, _summary


def kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def real_cost(means, rng, batch):
    """A large first batch has no results to go on, and so is split evenly."""
    experiment = Experiment(range(len(means)), rewards=Gaussian(1), delta=0.1, rng=rng)
    experiment.ask(batch)
    return experiment.run(lambda arm: rng.normal(means[arm])).certified_after


def test_the_plan_predicts_real_experiments():
    means, rng, runs = [2, 0.5, -3, -3, -3], np.random.default_rng(0), 30
    cost = plan(rewards=Gaussian(1), delta=0.1, means=means, rng=rng)
    assert cost.lower_bound < cost.median < cost.percentile_90 < cost.even_percentile_90
    for batch, median in [(0, cost.median), (150, cost.even_median)]:
        costs = np.array([real_cost(means, rng, batch) for _ in range(runs)])
        low, high = binom.interval(0.999, runs, 0.5)
        assert np.sum(costs <= median) >= low
        assert np.sum(costs < median) <= high


def test_the_lower_bound_for_two_gaussian_arms():
    cost = plan(rewards=Gaussian(2), delta=0.05, n_arms=2, gap=4, rng=0)
    assert cost.lower_bound == pytest.approx(8 * 2**2 / 4**2 * kl(0.05, 0.95))


def test_the_lower_bound_survives_a_risk_below_rounding_error():
    guess = Guess(np.array([1.0, 0]), Gaussian(1), 1, 0, 1e-20)
    assert guess.lower_bound == pytest.approx(8 * math.log(1e20))


def test_the_lower_bound_with_a_tolerance():
    gaussian = Guess(np.array([1, 0.9, 0]), Gaussian(1), 1, 0.2, 0.1)
    expected = kl(0.5, 0.1) / (0.3**2 / 2) + kl(0.9, 0.1) / (1.2**2 / 2)
    assert gaussian.lower_bound == pytest.approx(expected)
    coins = np.array([0.3, 0.6]), Bernoulli(), None
    assert Guess(*coins, 0.1, 0.1).lower_bound == pytest.approx(kl(0.9, 0.1) / kl(0.3, 0.7))
    assert Guess(*coins, 0.4, 0.1).lower_bound == 0


@pytest.mark.parametrize(("best", "sigma"), [(0.52, 0.1), (0.7, 0.1), (0.7, 0.4)])
def test_the_lower_bound_for_quiet_arms_is_below_the_exact_one_and_near_it(best, sigma):
    # The least divergence to a law on [0, 1] with a given mean, by Honda and Takemura's dual form.
    bets = np.linspace(0, 1 / (1 - best), 100_001)[:, np.newaxis]
    least = np.log1p(-bets * (np.array([0.5 - sigma, 0.5 + sigma]) - best)).mean(axis=1).max()
    guess = Guess(np.array([0.5, best]), Bounded(0, 1), sigma, 0, 0.1)
    assert 0.9 <= guess.lower_bound / (kl(0.9, 0.1) / least) <= 1 + 1e-6


@pytest.mark.parametrize(
    ("means", "sigma"),
    [([0.003, 0.5, 0.913, 0.997], 0.05), ([0.1 / 200, 0.05 / 200], 2.74 / 200), ([0.1, 0.9], 0.3)],
)
def test_a_guessed_bandit_has_the_guessed_means_and_sigma(means, sigma):
    chances, low, high = Guess(np.array(means), Bounded(0, 1), sigma, 0, 0.1).two_values
    assert low + chances * (high - low) == pytest.approx(means)
    assert (high - low) * np.sqrt(chances * (1 - chances)) == pytest.approx([sigma] * len(means))


def test_a_list_too_long_for_a_table_costs_what_seeds_do():
    options = {"rewards": Bernoulli(), "delta": 0.1, "n_arms": 11, "gap": 0.3, "rng": 0}
    on_list, on_seeds = (plan(items=items, **options) for items in (10**6, "seeds"))
    assert on_list.median == pytest.approx(on_seeds.median, rel=0.05)


@pytest.mark.parametrize(("name", "level"), [("median", 0.5), ("even_percentile_90", 0.9)])
def test_the_intervals_cover_a_known_quantile(name, level):
    samples = np.random.default_rng(0).exponential(size=(600, 40))
    low, high = np.transpose([_summary((x, x), 0, 99).intervals[name] for x in samples])
    truth = -math.log(1 - level)
    for misses in (truth < low, truth > high):
        assert 0 < misses.sum() <= binom.ppf(0.9999, 600, 0.025)


def test_it_prints_its_uncertainty():
    intervals = {"median": (95_312, 194_040), "percentile_90": (236_000, math.inf)}
    text = repr(Plan(137_123, 316_000, 1, 2, 7, 40, 10**6, intervals, ("top-two",)))
    assert "top-two*     137,000 (95,300 to 194,000)  316,000 (236,000 or more)" in text
    assert "* Extrapolated" in text


@pytest.mark.parametrize(
    "guess",
    [
        {"rewards": Bernoulli(), "means": [0.02, 0.035]},
        {"rewards": Gaussian("unknown"), "means": [0, 0.3, 0.2], "sigma": 2, "epsilon": 0.1},
        {
            "rewards": Bounded(0, 1),
            "means": [0.9, 0.9, 0.8, 0.7, 0.6],
            "sigma": 0.06,
            "epsilon": 0.005,
        },
    ],
)
def test_an_extrapolation_agrees_with_a_real_simulation(guess, monkeypatch):
    real = plan(**guess, delta=0.05, max_pulls=10**7, rng=0)
    monkeypatch.setattr(sys.modules["bandits.experiment.plan"], "_WORK", 10**6)
    monkeypatch.setattr(sys.modules["bandits.experiment.plan"], "_FEWEST_RUNS", 200)
    monkeypatch.setattr(sys.modules["bandits.experiment.plan"], "_ENOUGH_RUNS", 200)
    scaled = plan(**guess, delta=0.05, rng=1)
    assert (real.extrapolated, scaled.extrapolated) == ((), ("top-two", "even split"))
    for name, (low, high) in scaled.intervals.items():
        assert low / 1.3 < getattr(real, name) < high * 1.3


def test_low_rates_get_an_answer():
    cost = plan(rewards=Bernoulli(), delta=0.05, means=[0.001, 0.0011], rng=0)
    assert cost.lower_bound < cost.median < cost.percentile_90 < cost.max_pulls
    low, high = cost.intervals["median"]
    assert low / 1.3 < 3.1e6 + 0.9e6
    assert high * 1.3 > 3.1e6 - 0.9e6  # 60 runs of the guess itself gave 3.1 ± 0.45 million


def test_a_thousand_arms_get_an_answer():
    cost = plan(rewards=Gaussian(1), delta=0.05, n_arms=1000, gap=0.3, rng=0)
    assert cost.median == pytest.approx(397_000, rel=0.3)  # from simulating the guess itself


def test_labelled_means():
    options, means = {"rewards": Gaussian(1), "delta": 0.1, "rng": 0}, {7: 0.0, 5: 2.0}
    expected = plan(means=[0, 2], **options)
    assert plan(means=means, **options) == plan(means=pd.Series(means), **options) == expected


def test_units_and_direction_do_not_matter():
    options = {"delta": 0.1, "rng": 0}
    unit = plan(rewards=Bounded(0, 1), means=[0.75, 0.25], epsilon=0.125, sigma=0.25, **options)
    options["direction"] = "minimize"
    assert unit == plan(rewards=Bounded(1, 5), means=[2, 4], epsilon=0.5, sigma=1, **options)


def test_knowing_less_about_the_noise_costs_more():
    def median(rewards, sigma=None):
        return plan(rewards=rewards, delta=0.1, n_arms=3, gap=0.05, sigma=sigma, rng=0).median

    assert median(Gaussian(0.1)) < median(Gaussian("unknown"), 0.1)
    assert median(Gaussian(0.1)) < median(Bounded(0, 1), 0.1) < median(Bounded(0, 1))


@pytest.mark.parametrize(
    "options",
    [{"rewards": Gaussian(1)}, {"rewards": Gaussian(1), "method": "race"}],
)
def test_the_plan_pays_for_the_results_that_test_the_noise(options):
    means, rng = [0, 50, 100], np.random.default_rng(0)
    real = Experiment(means, delta=0.1, rng=0, **options).run(rng.normal).certified_after
    assert plan(delta=0.1, means=means, rng=0, **options).percentile_90 == real > 30


def test_the_plan_waits_for_the_winners_hundred_results_under_an_unknown_sigma():
    cost = plan(
        rewards=Gaussian("unknown"), sigma=1, delta=0.1, means=[0, 50], rng=0, trust_features=True
    )
    assert 100 < cost.median < 400
    assert "without features" in repr(cost)


def test_a_cost_beyond_the_cap_is_not_passed_off_as_the_cap():
    cost = plan(rewards=Bernoulli(), delta=1e-3, n_arms=2, gap=0.001, max_pulls=100, rng=0)
    assert cost.median == cost.even_percentile_90 == math.inf
    assert "> 100" not in repr(cost)
    assert "max_pulls is below the lower bound" in repr(cost)
    assert "> 30" in repr(plan(rewards=Gaussian(1), delta=0.05, means=[0, 1], max_pulls=30, rng=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either means"),
        ({"n_arms": 3}, "either means"),
        ({"means": [0, 1], "gap": 0.1}, "either means"),
        ({"means": [0.5]}, "at least 2"),
        ({"means": [0.5, 0.5]}, "tied"),
        ({"means": [0.5, 1.5]}, "must lie in"),
        ({"means": [0.1 + 0.2, 0.3, 0.5], "top": 2}, "tied"),
        ({"n_arms": 3, "gap": 2}, "gap"),
        ({"means": [0, 1], "sigma": 0.1}, "fixes the noise"),
        ({"means": [0, 1], "rewards": Gaussian("unknown")}, "guess at sigma"),
        ({"means": [1, 5], "rewards": Bounded(0, 10), "sigma": 3.1}, "at most 3\\."),
        ({"n_arms": 10**12, "gap": 0.1}, "at most 5,000"),
        ({"means": [0.5, 0.5 + 1e-9]}, "1e10"),
        ({"means": [0, 1], "rewards": Median(), "items": 9}, "with a budget"),
        ({"n_arms": 5000, "gap": 1e-3, "rewards": Bounded(0, 1), "sigma": 1e-3}, "minutes"),
        ({"means": [0, 1], "delta": 0}, "delta"),
    ],
)
def test_bad_guesses(options, message):
    with pytest.raises(ValueError, match=message):
        plan(**{"rewards": Bernoulli(), "delta": 0.1, **options})


@pytest.mark.parametrize(
    "options",
    [
        {"rewards": Gaussian(0.8), "method": "race"},
        {"rewards": Bernoulli(), "top": 2, "epsilon": 0.2},
        {"rewards": Bernoulli(), "items": range(40), "direction": "minimize"},
        {"rewards": Bernoulli(), "items": "seeds"},
    ],
)
def test_the_plan_predicts_real_races(options):
    means, rng = np.array([0.9, 0.4, 0.1]), np.random.default_rng(0)

    def real_race():
        table = rng.permuted(np.arange(40) < 40 * means[:, None], axis=1)

        def evaluate(arm, item=None):
            if options["rewards"] == Gaussian(0.8):
                return rng.normal(means[arm], 0.8)
            return table[arm, item] if item in range(40) else rng.random() < means[arm]

        return Experiment(range(3), delta=0.1, rng=rng, **options).run(evaluate).certified_after

    cost = plan(delta=0.1, means=means, rng=rng, **options)
    costs = np.array([real_race() for _ in range(30)])
    # The plan's median is itself a draw, the 20th of 40, so the count below it is beta-binomial.
    low, high = betabinom.interval(0.999, 30, 20, 21)
    assert np.sum(costs <= cost.median) >= low
    assert np.sum(costs < cost.median) <= high
    assert (cost.runs, repr(cost).splitlines()[1].split()[0]) == (40, "race")
    assert cost.lower_bound < cost.median < cost.even_percentile_90


def test_an_even_split_goes_on_paying_for_arms_that_the_race_drops():
    options = {"rewards": Gaussian(1), "delta": 0.1, "method": "race", "rng": 0}
    pair, field = plan(means=[0, 0.1], **options), plan(means=[0, 0.1, *[-9] * 8], **options)
    assert field.median < 2.5 * pair.median < field.even_median


def test_a_plan_for_tied_arms_ends_with_the_table_or_is_refused():
    options = {"rewards": Bounded(0, 10), "delta": 1e-9, "means": [9, 5, 5], "sigma": 1, "top": 2}
    cost = plan(items=10, rng=0, **options)
    assert (cost.median, cost.even_median) == (30, 30)
    assert repr(cost).endswith("The whole table: 30.")
    assert plan(items=10, max_pulls=29, rng=0, **options).median == math.inf
    with pytest.raises(ValueError, match="tied"):
        plan(items="seeds", **options)


def test_a_table_of_scores_does_not_pass_for_its_number_of_rows():
    with pytest.raises(TypeError, match="not a table"):
        plan(rewards=Bernoulli(), delta=0.1, means=[0.9, 0.5], items=np.zeros((2, 500)))


def test_a_mean_within_rounding_of_an_end_counts_as_that_end():
    options = {"rewards": Bounded(0, 100), "delta": 0.1, "items": 20, "rng": 0}
    rounded, exact = (plan(means=[best, 0], **options) for best in (100.00000000000004, 100))
    assert repr(rounded) == repr(exact)
