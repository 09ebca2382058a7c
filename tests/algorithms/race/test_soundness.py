"""Error rates where they are hardest to keep, each beside a shortcut that fails there."""

import math

import numpy as np
import pytest
from scipy.stats import binom

from bandits import Bernoulli, Gaussian
from bandits.algorithms.race.duels import (
    ITEM_BETS,
    Tally,
    bounded_account,
    bounded_log_wealth,
    item_account,
)
from bandits.algorithms.race.evidence import Gamblers, Round
from tests.races import mean_race, on_items

DELTA, RUNS = 0.2, 150
MOST_ERRORS = binom.isf(1e-4, RUNS, DELTA)


def errors(run):
    rng = np.random.default_rng(0)
    return sum(bool(run(rng)) for _ in range(RUNS))


def drawn(rewards, counts, means, rng):
    if rewards == Bernoulli():
        return Round(counts, rng.binomial(counts, means).astype(float))
    return Round(counts, rng.normal(counts * means, rewards.sigma * np.sqrt(counts)))


def test_near_ties_need_opponents_that_were_chosen_beforehand(monkeypatch):
    def drops_the_best(rng):
        race, means = mean_race(30, Gaussian(1), delta=DELTA), 1e-9 * np.eye(30)[7]
        for size in 8 ** np.arange(6):
            race.count(drawn(Gaussian(1), np.full(30, size), means, rng))
        return not race.survivors[7]

    assert errors(drops_the_best) <= MOST_ERRORS
    against = Gamblers.against
    monkeypatch.setattr(Gamblers, "against", lambda self, _, now: against(self, now, now))
    assert errors(drops_the_best) > MOST_ERRORS


def test_near_ties_need_the_union_over_pairs():
    def drops_the_best(delta):
        def run(rng):
            race = mean_race(30, Gaussian(1), delta=delta, pairs=True)
            for size in 8 ** np.arange(4):
                race.count(drawn(Gaussian(1), np.full(30, size), 1e-9 * np.eye(30)[7], rng))
            return not race.survivors[7]

        return run

    assert errors(drops_the_best(DELTA)) <= MOST_ERRORS
    assert errors(drops_the_best(DELTA * 29)) > MOST_ERRORS


@pytest.mark.parametrize("top", [1, 2])
def test_a_gap_just_over_epsilon_allows_no_wider_margin(top):
    means = np.array([9.0] * (top - 1) + [0.1 + 1e-9, 0])

    def errs(epsilon):
        def run(rng):
            race = mean_race(top + 1, Gaussian(1), delta=DELTA, epsilon=epsilon, top=top)
            for size in 2 ** np.arange(1, 10):
                race.count(drawn(Gaussian(1), np.full(top + 1, size), means, rng))
                if race.certified:
                    return top in race.leaders
            return False

        return run

    assert errors(errs(0.1)) <= MOST_ERRORS
    assert errors(errs(2)) > MOST_ERRORS


@pytest.mark.parametrize("items", [None, math.inf])
def test_a_gap_just_over_epsilon_between_coins_allows_no_wider_margin(items):
    means = np.array([0.15 + 1e-9, 0.1])

    def errs(epsilon):
        def run(rng):
            race = mean_race(2, Bernoulli(), delta=DELTA, epsilon=epsilon, items=items)
            for size in 3 ** np.arange(1, 7):
                round_ = on_items(1.0 * (rng.random((2, size)) < means[:, None]))
                race.count(round_ if items else Round(*round_[:2]))
                if race.certified:
                    return race.leaders[0] == 1
            return False

        return run

    assert errors(errs(0.05)) <= MOST_ERRORS
    assert errors(errs(0.9)) > errors(errs(0.05)) + 10


@pytest.mark.parametrize("rewards", [Bernoulli(), Gaussian(0.2)])
@pytest.mark.parametrize("base", [[0.02, 0.02, 0.05, 0.05, 0.05], np.linspace(0.02, 0.06, 5)])
def test_a_base_rate_that_moves_against_the_split_needs_rounds(rewards, base):
    def drops_the_best(pooled):
        def run(rng):
            race = mean_race(2, rewards, delta=DELTA, pairs=pooled)
            days = [
                drawn(rewards, np.array([n, 3000 - n]), np.array([rate + 1e-9, rate]), rng)
                for n, rate in zip([2700, 2700, 1500, 300, 300], base, strict=True)
            ]
            if pooled:
                days = [Round(sum(day.counts for day in days), sum(day.sums for day in days))]
            for day in days:
                race.count(day)
            return not race.survivors[0]

        return run

    assert errors(drops_the_best(pooled=False)) <= MOST_ERRORS
    assert errors(drops_the_best(pooled=True)) > MOST_ERRORS


def test_negatively_correlated_scores_need_the_duel_on_items():
    """Each item is solved by exactly one of two equal arms. Thousands of duels run at once."""
    runs, delta, sizes = 3000, 0.01, 2 ** np.arange(3, 14)[:, None]
    wins = np.random.default_rng(0).binomial(sizes, 0.5, (len(sizes), runs))
    win, loss = item_account(np.array([[1.0], [-1]]), 0)
    on_items = np.multiply.outer(wins, win) + np.multiply.outer(sizes - wins, loss)
    as_independent = bounded_account(Tally(sizes, wins), Tally(sizes, sizes - wins), 0.5)

    def crossings(log_wealth):
        return (log_wealth >= -math.log(delta)).any(axis=0).sum()

    most = binom.isf(1e-4, runs, delta)
    assert crossings(ITEM_BETS.log_average(on_items.cumsum(axis=0))) <= most
    assert crossings(bounded_log_wealth(as_independent.cumsum(axis=0), 0)) > most


@pytest.mark.parametrize("top", [1, 2])
def test_a_sorted_benchmark_needs_shuffling(top):
    close = [np.arange(201) >= 100, np.arange(201) < 100]
    table = np.array(close + [np.ones(201)] * (top - 1), float)

    def errs(order):
        def run(rng):
            race = mean_race(top + 1, Bernoulli(), delta=DELTA, top=top, items=201)
            for part in np.array_split(table[:, order(rng)], 8, axis=1):
                race.count(on_items(part))
            return 1 in race.leaders

        return run

    assert errors(errs(lambda rng: rng.permutation(201))) <= MOST_ERRORS
    assert errors(errs(lambda rng: np.arange(201))) == RUNS


def test_a_shift_with_features_needs_an_intercept():
    def drops_the_best(features):
        def run(rng):
            race = mean_race(3, Gaussian(1), delta=DELTA, features=np.array(features))
            for size in 4 ** np.arange(2, 5):
                means = 0.5 - 1e-9 * np.arange(1, 4)  # the 0.5 is the shift
                pending = np.full(3, round(size / 0.3))  # a round is a tenth of all that was asked
                race.count(drawn(Gaussian(1), race.plan(rng, pending=pending), means, rng))
            return not race.survivors[0]

        return run

    assert errors(drops_the_best([[1.0, 1], [1, 2], [1, 3]])) <= MOST_ERRORS
    assert errors(drops_the_best([[1.0], [2], [3]])) > MOST_ERRORS


def test_pulls_that_keep_good_luck_need_a_fit_for_each_round():
    """Only the unlucky coordinates are pulled again, which biases the pooled fit upwards."""
    d = 40
    options = {"features": np.eye(d), "targets": np.outer([0, 1], np.ones(d)) / math.sqrt(d)}

    def drops_the_best(pooled):
        def run(rng):
            race = mean_race(d, Gaussian(1), delta=DELTA, pairs=True, **options)
            first = drawn(Gaussian(1), np.ones(d, int), -1e-9, rng)
            second = drawn(Gaussian(1), 20 * (first.sums < 0), -1e-9, rng)
            both = Round(first.counts + second.counts, first.sums + second.sums)
            for round_ in [both] if pooled else [first, second]:
                race.count(round_)
            return not race.survivors[0]

        return run

    assert errors(drops_the_best(pooled=False)) <= MOST_ERRORS
    assert errors(drops_the_best(pooled=True)) > MOST_ERRORS
