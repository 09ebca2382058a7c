"""Intervals on the lead of one arm over another."""

import math

import numpy as np
import pytest
from scipy.stats import binom

from bandits import Bernoulli, Bounded, Gaussian, Median
from bandits.algorithms.race.duels import ITEM_BETS, NORMAL_BETS, SIGN_BETS, HeadToHead
from bandits.algorithms.race.evidence import Round
from tests.races import mean_race

LEVEL = math.log(40)


@pytest.mark.parametrize("features", [None, np.eye(3)])
def test_the_ends_are_where_the_duels_reach_the_union_over_ordered_pairs(features):
    race = mean_race(3, Gaussian(2), delta=0.01, epsilon=0.3, features=features)
    assert race.differences()(0, 1) == (-math.inf, math.inf)
    for shift in (0, 70):
        race.count(Round(np.array([10, 40, 5]), np.array([10, 40, 5]) * (shift + np.r_[0.4, 0, 0])))
    between = race.differences()
    race.count(Round(np.full(3, 99), np.zeros(3)))
    (low, high), (u, weights) = between(0, 1), NORMAL_BETS
    assert (low + high) / 2 == pytest.approx(0.4)
    assert np.exp(16 * (u * (0.4 - low) / 2 - u * u / 2)) @ weights == pytest.approx(6 / 0.01)


def test_copies_differ_by_nothing_and_bounded_arms_by_their_range_at_most():
    race = mean_race(3, Gaussian(1), delta=0.1, features=np.array([[1.0, 0], [0, 1], [1, 0]]))
    race.count(Round(np.ones(3, int), np.zeros(3)))
    assert race.differences()(0, 2) == pytest.approx((0, 0), abs=1e-12)
    race = mean_race(3, Bounded(1, 5), delta=0.1)
    race.count(Round(np.array([1, 1, 0]), np.array([1.0, 5, 0])))
    assert race.differences()(0, 1) == race.differences()(0, 2) == (-4, 4)


def test_an_interval_on_rare_successes_is_a_few_standard_errors_wide():
    race = mean_race(2, Bernoulli(), delta=0.05, epsilon=1e-4)
    for _ in range(10):
        race.count(Round(np.array([1000, 1000]), np.array([33.0, 30])))
    low, high = race.differences()(0, 1)
    error = math.sqrt(2 * 0.0315 * 0.9685 / 10_000)
    assert 2.7 < (0.003 - low) / error < 4
    assert 2.7 < (high - 0.003) / error < 4


def test_on_seeds_an_end_is_where_the_duel_on_items_reaches_the_level():
    first, second = 1 + 4 * np.random.default_rng(0).random((2, 60))
    low, high = HeadToHead(first, second, Bounded(1, 5), math.inf).interval(LEVEL)
    u, weights = ITEM_BETS
    for d, x in [((first - second) / 4, low / 4), ((second - first) / 4, -high / 4)]:
        assert (1 - u + u * (1 + d[:, None]) / (1 + x)).prod(axis=0) @ weights == pytest.approx(40)


def test_a_median_needs_so_many_leads_above_its_lower_end():
    leads, (u, weights) = np.arange(30.0)[::-1], SIGN_BETS
    needed = next(n for n in range(30) if (1 + u) ** n @ weights >= 40)
    duel = HeadToHead(leads, np.zeros(30), Median(), math.inf)
    assert duel.interval(LEVEL)[0] == leads[needed - 1]  # since the largest come first
    assert HeadToHead(leads[:3], leads[:3], Median(), math.inf).interval(LEVEL) == (-np.inf, np.inf)


@pytest.mark.parametrize(("rewards", "lead"), [(Bounded(0, 9), 1.5), (Median(), 2)])
def test_two_finished_rows_give_one_number(rewards, lead):
    duel = HeadToHead(np.array([9.0, 4, 0, 2]), np.array([1.0, 1, 6, 1]), rewards, 4)
    assert (duel.interval(LEVEL), duel.estimate) == ((lead, lead), lead)
    assert (duel.wins, duel.losses) == (3, 1)


def test_a_list_is_cut_by_every_known_score_and_bet_on_up_to_the_first_gap():
    first, second = np.r_[np.nan, np.ones(99)], np.zeros(90)
    assert HeadToHead(first, second, Bernoulli(), 100).interval(LEVEL) == (0.89, 1)
    assert HeadToHead(first, second, Median(), 100).interval(LEVEL) == (1, 1)
    assert HeadToHead(first, second, Bernoulli(), math.inf).interval(LEVEL) == (-1, 1)


def test_infinite_scores_count_as_wins_unless_both_have_the_same():
    first = np.r_[np.full(20, -np.inf), np.zeros(20)]
    duel = HeadToHead(first, np.full(40, -np.inf), Median(), math.inf)
    assert (duel.interval(LEVEL), duel.wins, duel.losses) == ((np.inf, np.inf), 20, 0)


@pytest.mark.parametrize("rewards", [Bernoulli(), Median()])
def test_a_narrow_win_on_a_list_would_not_pass_on_fresh_items(rewards):
    def passes(wins, epsilon=0):
        first = np.random.default_rng(0).permutation(1.0 * (np.arange(200) < wins))
        return HeadToHead(first, 1 - first, rewards, 200).wins_on_fresh_items(epsilon, LEVEL)

    assert (passes(102), passes(140), passes(102, epsilon=1.5)) == (False, True, True)


@pytest.mark.parametrize("n_items", [80, math.inf])
@pytest.mark.parametrize("rewards", [Bounded(0, 1), Median()])
def test_the_intervals_hold_at_every_look_and_fail_at_a_lower_level(rewards, n_items):
    table = np.round(np.linspace(0, 1, 80) ** 3, 1)
    truth = table.mean() if rewards.bounded else np.median(table)

    def misses(level):
        rng, missed = np.random.default_rng(0), 0
        for _ in range(40):
            row = rng.choice(table, 80, replace=n_items == math.inf)
            duels = (HeadToHead(row[:n], np.zeros(80), rewards, n_items) for n in (8, 24, 72))
            ends = np.array([duel.interval(level) for duel in duels])
            missed += ends[:, 0].max() > truth or ends[:, 1].min() < truth
        return missed

    assert misses(math.log(20)) <= binom.isf(1e-3, 40, 0.1) < misses(0.001)
