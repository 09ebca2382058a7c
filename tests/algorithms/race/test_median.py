"""The race by the median: its rule, its resting arms, its cycles, and its errors."""

import itertools
import math

import numpy as np
import pytest
from scipy.stats import binom

from bandits import BenchmarkBandit, Gaussian, Median, Race, simulate
from bandits.algorithms.race.duels import SIGN_BETS, sign_log_wealth, signs
from bandits.algorithms.race.evidence import Round
from tests.races import mean_race, median_race, on_items

DICE = np.array([[2, 4, 9], [1, 6, 8], [3, 5, 7]], float)  # each beats the next in 5 of 9 throws
THROWS = np.array(list(itertools.product(*DICE))).T
DELTA, RUNS = 0.2, 100
MOST_ERRORS = binom.isf(1e-4, RUNS, DELTA)


def finish(table, is_list=True, size=0, **options):
    """Race along the table until either ends, in rounds of at least `size` scores."""
    table, options = np.asarray(table, float), {"delta": 0.05} | options
    race, seen = (
        median_race(len(table), items=table.shape[1] if is_list else math.inf, **options),
        0,
    )
    while (counts := race.plan(None)).any() and seen < table.shape[1]:
        arms, start = np.flatnonzero(counts), seen
        seen += max(counts.max(), math.ceil(size / len(arms)))
        race.count(Round.on_items(table[arms, start:seen], arms, len(table)))
        while missed := race.missed():
            race.catch_up({arm: table[arm, positions] for arm, positions in missed.items()})
    return race


def test_a_sign_is_zero_for_the_same_infinity():
    first, second = np.array([[np.inf, np.inf, -np.inf, 1, 1], [np.inf, 9, -np.inf, 1, 2]])
    assert signs(first, second, 0).tolist() == [0, 1, 0, 0, -1]
    assert signs(first, second, -0.5).tolist() == [0, 1, 0, 1, -1]


def test_over_every_order_of_a_drawn_list_the_signs_obey_ville():
    orders = set(itertools.permutations([1.0] * 4 + [-1] * 4 + [0]))
    most = np.exp([sign_log_wealth(np.array(order), 9) for order in orders])
    assert 0.25 < max(level * (most >= level).mean() for level in most[most > 1.5]) <= 1
    # After a win the unseen eight must average −1/8, and after two the unseen seven −2/7.
    u, weights = SIGN_BETS
    wealth = (1 + u) * (1 - u + 2 * u / (1 - 1 / 8)) * (1 - u + 2 * u / (1 - 2 / 7))
    assert np.exp(sign_log_wealth(np.array([1.0, 1, 1, -1]), 9)) == pytest.approx(wealth @ weights)


@pytest.mark.parametrize(("n_arms", "top", "union"), [(12, 1, 12), (6, 2, 15), (9, 4, 72)])
def test_arms_that_always_lose_go_when_the_wealth_reaches_the_union(n_arms, top, union):
    race = finish(np.tile(np.arange(n_arms)[:, None], 99), is_list=False, top=top)
    u, weights = SIGN_BETS
    needed = next(n for n in range(99) if (1 + u) ** n @ weights >= union / 0.05)
    assert (race.certified, sorted(race.leaders)) == (True, list(range(n_arms - top, n_arms)))
    assert race.pulls.tolist() == [needed] * n_arms


def test_the_median_is_another_question_than_the_mean():
    slow_at_times = np.where(np.arange(500) % 25 == 3, -3, -0.96)
    race = finish([np.full(500, -1), slow_at_times, np.full(500, -np.inf)])
    assert (race.certified, race.leaders[0]) == (True, 1)
    assert race.pulls.max() < 30


@pytest.mark.parametrize("is_list", [True, False])
def test_a_resting_arm_returns_when_the_lead_changes(is_list):
    # Arm 0 beats arm 2 at once, and stays just ahead of arm 1, until both pass it.
    early = np.tile([[2, 2, 2], [3, 0, 0], [1, 1, 1]], 3)
    race = finish(np.hstack([early, np.tile([[0], [1], [2]], 300)]), is_list)
    assert (race.certified, race.leaders[0]) == (True, 2)
    assert (race.pulls[2] == race.rounds) == is_list  # each round has one item


def test_no_round_is_counted_before_a_returning_arm_has_caught_up():
    table = np.hstack([np.tile([[2, 2, 2], [3, 0, 0], [1, 1, 1]], 5), np.tile([[0], [1], [2]], 99)])
    race = median_race(3, delta=0.05, items=table.shape[1])
    while not race.missed():
        arms = np.flatnonzero(race.survivors)
        race.count(Round.on_items(1.0 * table[arms, race.rounds, None], arms, 3))
    assert race.missed()[2].start == race.pulls[2] < race.rounds
    with pytest.raises(ValueError, match="must first catch up"):
        race.count(on_items(np.ones((3, 1))))


@pytest.mark.parametrize("top", [1, 2, 3])
@pytest.mark.parametrize("epsilon", [0, 0.5])
def test_a_list_that_runs_out_gives_a_right_answer_or_a_true_cycle(top, epsilon):
    rng, ends = np.random.default_rng(top), set()
    for _ in range(40):
        table = rng.integers(0, 6, (6, 9)).astype(float)
        table[rng.random(table.shape) < 0.1] = -np.inf
        race = finish(table, delta=1e-9, epsilon=epsilon, top=top)
        sums = signs(table[:, None], table, -epsilon).sum(axis=-1)
        if race.certified:
            assert (np.delete(sums[race.leaders], race.leaders, axis=1) >= 0).all()
        else:
            assert len(race.cycle) >= 3
            assert (sums[race.cycle, np.roll(race.cycle, -1)] < 0).all()
            assert top > 1 or (sums.min(axis=1) < 0).all()
        ends.add(race.certified)
    assert True in ends


@pytest.mark.parametrize("top", [1, 2])
def test_three_dice_end_in_their_cycle(top):
    throws = THROWS[:, np.random.default_rng(0).integers(27, size=20_000)]
    race = finish(throws, is_list=False, size=300, delta=1e-3, top=top)
    assert not race.certified
    assert race.cycle in ([0, 2, 1], [2, 1, 0], [1, 0, 2])
    assert not race.plan(None).any()


def test_a_cycle_below_the_winner_is_no_obstacle():
    race = finish(np.vstack([THROWS, THROWS.max(axis=0) + np.resize([1, 1, -9], 27)]))
    assert (race.certified, race.leaders[0], race.cycle) == (True, 3, ())


def test_among_three_dice_a_beaten_arm_must_not_be_dropped_for_good():
    rng, wrong, wrong_by_knockout = np.random.default_rng(0), 0, 0
    for _ in range(30):
        throws = THROWS[:, rng.integers(27, size=6000)]
        wrong += finish(throws, is_list=False, size=1500, delta=DELTA).certified
        # Die 0 knocks out die 1, and then die 2 knocks out die 0.
        duels = [signs(throws[a], throws[b], 0) for a, b in [(0, 1), (2, 0)]]
        wrong_by_knockout += min(sign_log_wealth(d, math.inf) for d in duels) > math.log(3 / DELTA)
    assert wrong <= binom.isf(1e-4, 30, DELTA) < wrong_by_knockout


def test_cauchy_noise_on_a_near_tie_needs_signs():
    rng, wrong, wrong_by_means = np.random.default_rng(0), 0, 0
    for _ in range(RUNS):
        table = rng.standard_cauchy((3, 400)) + np.c_[[0, 1e-9, 0]]
        race = finish(table, is_list=False, size=300, delta=DELTA)
        wrong += race.certified and race.leaders[0] != 1
        by_means = mean_race(3, Gaussian(1), delta=DELTA)
        for part in np.split(table, 4, axis=1):
            by_means.count(Round(np.full(3, 100), part.sum(axis=1)))
        wrong_by_means += not by_means.survivors[1]
    assert wrong <= MOST_ERRORS < wrong_by_means


def test_a_median_gap_just_over_epsilon_allows_no_wider_margin():
    def errors(epsilon):
        rng, options = np.random.default_rng(0), {"size": 40, "delta": DELTA, "epsilon": epsilon}
        tables = rng.standard_cauchy((RUNS, 2, 200)) + np.c_[[0, 0.01 + 1e-9]]
        races = (finish(table, is_list=False, **options) for table in tables)
        return sum(race.certified and race.leaders[0] == 0 for race in races)

    assert errors(0.01) <= MOST_ERRORS < errors(3)


def test_the_least_epsilon_would_have_ended_the_race():
    table = np.random.default_rng(0).normal(size=(3, 40))
    race = finish(table, is_list=False)
    least, (a, *others) = race.least_epsilon()(), race.ranking

    def has_won(epsilon):
        wealths = [sign_log_wealth(signs(table[a], table[b], -epsilon), math.inf) for b in others]
        return min(wealths) >= race.threshold

    assert (has_won(least + 1e-9), has_won(least - 1e-9)) == (True, False)


def test_simulate_races_a_benchmark_by_the_median():
    rng = np.random.default_rng(0)
    bandit = BenchmarkBandit(rng.random((6, 300)) * np.linspace(0.6, 1, 6)[:, None])
    runs = simulate(Race(delta=0.9), bandit, rewards=Median(), runs=20, rng=0)
    assert runs.proved
    assert runs.stopped.all()
    assert runs.counts.max() <= 300
    assert np.median(runs.recommendation) == 5
    dice = BenchmarkBandit(THROWS, low=1, high=9)
    assert not simulate(Race(delta=1e-6), dice, rewards=Median(), rng=0).stopped.any()


def test_too_many_arms_are_refused():
    with pytest.raises(ValueError, match="at most 2,000 arms"):
        median_race(2001, delta=0.1, items=5)
