"""`RaceState` against the rules' definitions, written out pair by pair."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
from scipy.special import logsumexp

from bandits import Bernoulli, Bounded, Gaussian
from bandits.algorithms.race import evidence
from bandits.algorithms.race.duels import BOUNDED_BETS, ITEM_BETS, NORMAL_BETS, tie_bets
from bandits.algorithms.race.evidence import Round
from bandits.algorithms.race.state import RULES
from tests.races import mean_race, on_items

UNIT = Gaussian(1)


def noisy(counts, means, rng):
    counts = np.asarray(counts)
    return Round(counts, counts * means + np.sqrt(counts) * rng.standard_normal(len(counts)))


def finish(race, means, seed=0):
    rng = np.random.default_rng(seed)
    while not race.certified:
        race.count(noisy(race.plan(rng), np.asarray(means), rng))
        assert race.rounds < 2000
    return race


def shares(race):
    counts = race.plan(np.random.default_rng(0), pending=np.full(len(race.pulls), 10**10))
    return counts / counts.sum()


def log_factors(round_, a, b, margin, u):
    n, sums = round_.counts, round_.sums
    if n[a] == 0 or n[b] == 0:
        return 0 * u
    p = 1 / (1 / n[a] + 1 / n[b])
    return u * p * (sums[a] / n[a] - sums[b] / n[b] - margin) - u * u * p / 2


@pytest.mark.parametrize("seed", range(5))
def test_each_gambler_bets_on_the_best_other_arm_of_the_earlier_rounds(seed):
    rng, (u, weights) = np.random.default_rng(seed), NORMAL_BETS
    race, gains = mean_race(5, UNIT, delta=0.1), np.zeros((5, len(u)))
    while not race.certified:
        round_, earlier = noisy(rng.integers(0, 9, 5), -0.2 * np.arange(5), rng), race.ranking
        race.count(round_)
        for b in earlier:
            for a in [a for a in earlier if a != b and round_.counts[a]][:1]:
                gains[b] += log_factors(round_, a, b, 0, u)
        wealth = np.exp(gains) @ weights
        assert np.exp(race.against) == pytest.approx(wealth)
        assert (race.survivors == (wealth < 10)).all()
        assert (race.dropped_in[earlier[wealth[earlier] >= 10]] == race.rounds).all()
    assert race.survivors.sum() == 1


@pytest.mark.parametrize(("top", "epsilon"), [(1, 0), (1, 0.3), (2, 0), (2, 0.3)])
@pytest.mark.parametrize(("seed", "rules"), list(enumerate(RULES * 2)))
def test_the_pair_rule_is_its_definition(top, epsilon, seed, rules):
    rng, (u, weights) = np.random.default_rng(seed), NORMAL_BETS.for_gaps_above(epsilon, 1)
    if epsilon and rules == "race-2":
        u, weights = np.array([2, 1.2, 0.72, 0.36]), np.array([0.1, 0.1, 0.1, 0.7])
    race = mean_race(4, UNIT, delta=0.1, epsilon=epsilon, top=top, pairs=True, rules=rules)
    gains, beaten = np.zeros((4, 4, 2, len(u))), np.zeros((4, 4), bool)
    level = top * (4 - top) / 0.1
    while not race.certified:
        round_, earlier = noisy(rng.integers(0, 9, 4), -0.2 * np.arange(4), rng), race.ranking
        race.count(round_)
        for a, b in itertools.permutations(range(4), 2):
            gains[a, b] += [log_factors(round_, a, b, x, u) for x in (0, -epsilon)]
        wealth = np.exp(gains) @ weights
        beaten |= wealth[..., 1] >= level
        for b in earlier:
            against = sorted((wealth[a, b, 0] for a in earlier if a != b), reverse=True)
            assert np.exp(race.against[b]) == pytest.approx(sum(against[top - 1 :]))
            assert race.survivors[b] == (sum(against[top - 1 :]) < level)
        assert race.certified == beaten[np.ix_(race.leaders, race.ranking[top:])].all()


def test_an_arm_that_takes_the_lead_late_has_all_its_rounds_counted():
    race, means = mean_race(9, UNIT, delta=1e-9, pairs=True), -0.01 * np.arange(9)
    rounds = [Round(np.full(9, 10), 10 * means)] * 3 + [Round(np.full(9, 10), 9.0 * np.eye(9)[8])]
    for round_ in rounds:
        race.count(round_)
    u, weights = NORMAL_BETS
    assert race.leaders == [8]
    gains = sum(log_factors(round_, 8, 0, 0, u) for round_ in rounds)
    assert race.statistic == pytest.approx(logsumexp(gains, b=weights))


@pytest.mark.parametrize("has_room", [True, False])
def test_arms_that_come_and_go_near_the_lead_have_each_round_counted_once(has_room, monkeypatch):
    if not has_room:
        monkeypatch.setattr(evidence, "_SPARE_BYTES", 0)
        monkeypatch.setattr(evidence, "_PAIRS_AT_ONCE", 5)
    rng, (u, weights) = np.random.default_rng(0), NORMAL_BETS
    race, gains = mean_race(9, UNIT, delta=1e-9, pairs=True), np.zeros((9, 9, len(u)))
    for _ in range(40):
        race.count(round_ := noisy(rng.integers(0, 9, 9), np.zeros(9), rng))
        for a, b in itertools.permutations(range(9), 2):
            gains[a, b] += log_factors(round_, a, b, 0, u)
        wealth = np.exp(gains) @ weights * (1 - np.eye(9))
        assert np.exp(race.against) == pytest.approx(wealth[race.ranking[:4]].sum(axis=0))


def test_accounts_that_were_let_go_come_back_the_same_after_recalls(monkeypatch):
    def against():
        race, n = mean_race(9, UNIT, delta=1e-3, pairs=True), np.full(9, 4)
        race.count(Round(n, np.r_[np.zeros(8), -20]))
        race._pulls_at_drop[8] = 1e-99  # long ago
        race.recall()
        for sign, last in [(1, 15), (-2, 0)]:  # arms 0 to 3 leave the front, and come back
            race.count(Round(n, np.r_[sign * np.arange(8) / 99, last]))
        assert race.ranking.tolist() == list(range(9))
        return race.against.tolist()

    kept = against()
    monkeypatch.setattr(evidence, "_SPARE_BYTES", 0)
    assert against() == kept


def test_memory_follows_the_arms_that_are_still_in():
    def peak(race, rounds):
        tracemalloc.start()
        for round_ in rounds:
            race.count(round_)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    opening = Round(np.ones(500, int), 1.0 * (np.arange(500) < 250))
    assert peak(mean_race(500, Bernoulli(), delta=0.1, top=10), [opening]) < 80e6
    race = mean_race(2000, Bernoulli(), delta=0.1, items=10**5)
    race.count(on_items(np.repeat(1.0 * (np.arange(2000) < 2)[:, None], 20, axis=1)))
    two_tied = Round.on_items(np.ones((2, 5000)), np.arange(2), 2000)
    assert peak(race, [two_tied] * 4) < 5e6


def test_a_bounded_round_is_centred_on_earlier_rounds_only():
    race = mean_race(2, Bounded(10, 14), delta=1e-9)
    race.count(Round(np.array([0, 3]), np.array([0.0, 42])))  # compares nothing
    race.count(Round(np.array([1, 1]), np.array([12.0, 10]), np.zeros(2)))
    race.count(Round(np.array([1, 1]), np.array([14.0, 11]), np.zeros(2)))

    def factor(u, c, x_a, x_b):
        return (1 + u / 2 * (x_a - c)) * (1 - u / 2 * (x_b - c))

    u, weights = BOUNDED_BETS
    centres = np.sin(np.pi * (np.arange(32)[:, None] + 0.5) / 64) ** 2
    opening = 0.5 + 0.5 * factor(np.minimum(u, 1.8), centres, 0.5, 0).mean(axis=0)
    wealth = opening * factor(np.minimum(u, 2.7), 1 / 3, 1, 0.25) @ weights
    assert np.exp(race.against[1]) == pytest.approx(wealth)


def test_one_period_of_totals_can_be_judged():
    race = mean_race(3, Bernoulli(), delta=0.05, pairs=True)
    race.count(Round(np.full(3, 20_000), np.array([400.0, 410, 560])))
    assert (race.certified, race.leaders) == (True, [2])


@pytest.mark.parametrize("n_items", [40, math.inf])
def test_a_duel_on_items_follows_the_mean_of_the_unseen_ones(n_items):
    scores = np.random.default_rng(0).random((2, 12)) * [[1], [0.5]]
    race = mean_race(2, Bounded(0, 2), delta=1e-9, epsilon=0.2, items=n_items, rules="race-1")
    for part in np.split(2 * scores, [1, 5], axis=1):
        race.count(on_items(part))
    (u, weights), wealth, lead = ITEM_BETS.for_gaps_above(0.1, 1), 1, 0
    for i, d in enumerate(scores[0] - scores[1]):
        mean = -0.1 if n_items == math.inf else (-0.1 * n_items - lead) / (n_items - i)
        wealth, lead = wealth * (1 - u + u * (1 + d) / (1 + mean)), lead + d
    assert np.exp(race.statistic) == pytest.approx(wealth @ weights)


def test_a_round_of_items_must_hold_every_survivor_and_fit_the_benchmark():
    race = mean_race(3, Bernoulli(), delta=0.1, items=2)
    with pytest.raises(ValueError, match="every survivor's score"):
        race.count(on_items(np.array([[1.0], [np.nan], [0]])))
    with pytest.raises(ValueError, match="past the last of the 2 items"):
        race.count(on_items(np.ones((3, 3))))
    assert race.rounds == 0


def test_plans_allow_for_pending_rounds_and_change_nothing():
    rng, race = np.random.default_rng(0), mean_race(3, Bernoulli(), delta=0.1, items=202)
    assert race.plan(rng, pending=np.full(3, 130)).tolist() == [4, 4, 4]
    assert race.plan(rng, pending=np.full(3, 200)).tolist() == [2, 2, 2]
    assert not race.plan(rng, pending=np.full(3, 202)).any()
    race = mean_race(3, UNIT, delta=0.1)
    race.count(Round(np.full(3, 100), np.array([10.0, 5, 0])))
    plan = race.plan(rng, pending=np.full(3, 9900))
    assert plan.sum() == pytest.approx(900, abs=2)
    assert plan / plan.sum() == pytest.approx(shares(race), abs=0.002)
    assert plan[0] == pytest.approx(math.hypot(*plan[1:]), abs=1)
    assert plan[1] > plan[2]


@pytest.mark.parametrize("features", [None, np.eye(4), np.vander([0.0, 1, 2, 3], 2)])
@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_shifts_and_units_change_nothing(features, epsilon):
    rng, means = np.random.default_rng(0), 0.2 * np.arange(4)
    plain = mean_race(4, UNIT, delta=0.1, epsilon=epsilon, features=features)
    moved = mean_race(4, Gaussian(7), delta=0.1, epsilon=7 * epsilon, features=features)
    while not plain.certified:
        assert shares(moved) == pytest.approx(shares(plain), abs=1e-4)
        counts, sums, *_ = round_ = noisy(plain.plan(rng), means, rng)
        plain.count(round_)
        moved.count(Round(counts, 7 * sums + counts * 50 * rng.standard_normal()))
        assert moved.against == pytest.approx(plain.against)
    assert moved.certified


def test_estimates_are_close_to_least_squares_with_an_effect_for_each_round():
    rng, race, rows, rewards = np.random.default_rng(0), mean_race(4, UNIT, delta=1e-99), [], []
    for j in range(12):
        counts, sums, *_ = round_ = noisy(rng.integers(20, 200, 4), np.zeros(4) + j, rng)
        race.count(round_)
        rows += [np.sqrt(counts)[:, None] * np.hstack([np.eye(4), np.eye(12)[[j] * 4]])]
        rewards += [sums / np.sqrt(counts)]
    exact = np.linalg.lstsq(np.vstack(rows), np.concatenate(rewards))[0][:4]
    assert np.ptp(race.means - exact) < 0.3 / np.sqrt(race.pulls.max())


def test_an_arm_that_has_not_been_compared_has_no_estimate_and_an_even_share():
    race = mean_race(3, UNIT, delta=0.1)
    race.count(Round(np.array([0, 4, 4]), np.array([0.0, -8, -7])))
    assert np.isnan(race.means[0])
    assert race.ranking.tolist() == [2, 1, 0]
    assert shares(race) == pytest.approx(np.full(3, 1 / 3))


def test_a_verdict_stands_whatever_comes_later():
    race = finish(mean_race(3, UNIT, delta=0.1, epsilon=0.5), [0, 2, 0])
    race.count(Round(np.full(3, 10**4), np.array([1e5, 0, 0])))
    assert (race.certified, race.leaders) == (True, [1])
    assert not race.plan(np.random.default_rng(0)).any()


@pytest.mark.parametrize("top", [1, 2, 3])
def test_copies_of_the_best_arm_do_not_stall_the_race(top):
    features = np.array([[0, 1, 1], [0.3, 0, 0], [0.1 + 0.2, 0, 0], [0.3, 0, 0], [0, 1, 1]])
    race = finish(mean_race(5, UNIT, delta=0.01, top=top, features=features), 3 * features[:, 0])
    assert race.leaders.tolist() == [1, 2, 3][:top]


@pytest.mark.parametrize("value", [0.0, 2.0])
def test_arms_that_are_all_the_same_need_no_pulls(value):
    assert mean_race(3, UNIT, delta=0.1, features=np.full((3, 2), value)).certified


@pytest.mark.parametrize("rules", RULES)
def test_a_linear_duel_scales_its_bets_and_nothing_else(rules):
    features = np.array([[1.0, 0], [1, 0.1], [0, 1]])
    race = mean_race(3, UNIT, delta=1e-9, epsilon=0.05, features=features, rules=rules)
    race.count(Round(np.array([0, 0, 400]), np.array([0, 0, -40.0])))
    y, is_old = features[0] - features[1], rules == "race-1"
    u, weights = NORMAL_BETS.for_gaps_above(0.05, 1) if is_old else tie_bets(NORMAL_BETS, 0.05)
    u = u * math.sqrt(y @ np.linalg.solve(features.T @ features / 3, y))
    u, lead, precision = u.clip(0 if is_old else 0.06), 0.01, 400 / 0.1**2
    account = race.evidence.advance(0, 0, np.array(0), np.array(1))
    expected = [logsumexp((u * (lead + x) - u * u / 2) * precision, b=weights) for x in (0, 0.05)]
    assert race.evidence.log_wealth(account) == pytest.approx(expected)


def test_the_bet_on_tied_coins_follows_the_variance_of_earlier_rounds():
    race = mean_race(2, Bernoulli(), delta=1e-9, epsilon=0.01)
    race.count(Round(np.array([50, 49]), np.array([5.0, 4.5])))  # so the centre is 0.1
    before = race.evidence.advance(0, 0, np.array(0), np.array(1))
    race.count(Round(np.array([200, 200]), np.array([80.0, 60])))
    gain = (race.evidence.advance(before, 1, np.array(0), np.array(1)) - before)[1, -1]
    u = 1.2 * 0.01 / (0.1 * 0.9)
    of_a = 80 * math.log1p(u / 2 * 0.9) + 120 * math.log1p(-u / 2 * 0.1)
    of_b = 60 * math.log1p(-u / 2 * 0.9) + 140 * math.log1p(u / 2 * 0.1)
    assert gain == pytest.approx(of_a + of_b + u * 100 * 0.01)


def test_the_bet_on_tied_items_follows_the_variance_of_earlier_rounds():
    scores = np.random.default_rng(0).random((2, 30)) * [[1], [0.8]]
    race, d = (
        mean_race(2, Bounded(0, 1), delta=1e-9, epsilon=0.02, items=math.inf),
        -np.diff(scores.T),
    )
    wealth = 1
    for start, end in [(0, 10), (10, 20), (20, 30)]:
        race.count(on_items(scores[:, start:end]))
        earlier = np.append(d[:start], 0)
        u, weights = tie_bets(ITEM_BETS, 0.02, earlier.var() + 0.5 / len(earlier))
        wealth = wealth * (1 - u + u * (1 + d[start:end]) / 0.98).prod(axis=0)
    assert np.exp(race.statistic) == pytest.approx(wealth @ weights)


def test_among_ties_the_rivals_share_evenly_and_a_close_runner_up_keeps_its_own():
    def split(runner_up):
        race = mean_race(4, UNIT, delta=0.05, epsilon=0.1)
        race.count(Round(np.full(4, 1000), 1000 * np.array([0, runner_up, -0.042, -0.05])))
        assert race.survivors.all()
        return shares(race) / shares(race)[1]

    assert split(-0.031) == pytest.approx([1, 1, 0, 0])
    assert split(-0.02) == pytest.approx([1, 1, 1, 1])


def test_when_every_gambler_wins_at_once_one_arm_stays():
    race = mean_race(2, UNIT, delta=0.1)
    race.count(Round(np.array([9, 9]), np.zeros(2)))
    race.threshold = -math.inf
    race.count(Round(np.array([9, 9]), np.array([0, 1.0])))
    assert (race.certified, race.survivors.tolist()) == (True, [False, True])


@pytest.mark.parametrize("pairs", [False, True])
def test_a_recalled_arm_starts_afresh(pairs):
    race = mean_race(3, UNIT, delta=0.5, pairs=pairs)
    race.count(Round(np.full(3, 4), np.array([0, 0, -12.0])))
    assert race.dropped_in[2] == 1
    for pulls, back in [(10**7, False), (10**9, True)]:  # z = 6, and 12 exp(z²/2) ≈ 8·10⁸
        race.count(Round(np.array([pulls, pulls, 0]), np.zeros(3)))
        race.recall()
        assert race.survivors[2] == back
    race.count(Round(np.full(3, 4), np.zeros(3)))
    assert race.survivors.all()
    u, weights = NORMAL_BETS  # and the round that it returned for is its first
    assert np.exp(race.against[2]) == pytest.approx((1 + pairs) * np.exp(-u * u) @ weights)


def test_a_recalled_arm_must_be_beaten_again():
    race = mean_race(3, UNIT, delta=0.5, pairs=True)
    race.count(Round(np.full(3, 4), np.array([0, 0, -12.0])))
    race.count(Round(np.array([10**9, 10**9, 0]), np.zeros(3)))
    race.recall()
    race.count(Round(np.array([100, 100, 0]), np.array([1e6, 0, 0])))
    assert (race.certified, race.ranking.tolist()) == (False, [0, 2])


@pytest.mark.parametrize("top", [1, 2])
@pytest.mark.parametrize(("rules", "ends"), [("race-1", False), ("race-2", True)])
def test_on_seeds_a_best_arm_that_bad_luck_dropped_comes_back(top, rules, ends):
    rng, means = np.random.default_rng(0), np.array([[0.9]] * top + [[0.5]] * 2)
    race = mean_race(top + 2, Bounded(0, 1), delta=0.9, top=top, items=math.inf, rules=rules)
    while not race.certified and race.rounds < 250:
        counts = race.plan(rng)
        scores = np.where(counts[:, None] > 0, means, np.nan) * np.ones(counts.max())
        scores[0] *= (
            race.dropped_in[0] < 0 and race.pulls[0] < race.pulls.max()
        )  # 0 until it is back
        race.count(on_items(scores))
        race.recall()
    assert race.certified == ends
    assert (0 in race.leaders) == ends


@pytest.mark.parametrize("pairs", [False, True])
def test_on_seeds_an_arm_that_sits_out_is_neither_bet_on_nor_against(pairs):
    race = mean_race(3, Bernoulli(), delta=0.1, items=math.inf, pairs=pairs)
    race.count(on_items(np.array([[np.nan] * 4, [1, 1, 1, 0], [0, 0, 0, 0]])))
    u, weights = ITEM_BETS
    assert np.exp(race.against) - pairs == pytest.approx(
        [1, (1 - u) ** 3 @ weights, (1 + u) ** 3 @ weights]
    )


@pytest.mark.parametrize("top", [1, 2])
def test_the_least_epsilon_is_where_the_closest_duel_reaches_the_threshold(top):
    race = mean_race(4, Gaussian(3), delta=1e-3, top=top)
    assert race.least_epsilon()() == math.inf
    race.count(round_ := Round(np.full(4, 50), np.array([30.0, 20, 10, 0])))
    later = race.least_epsilon()
    race.count(round_)
    u, weights = NORMAL_BETS
    gains = log_factors(round_._replace(sums=round_.sums / 3), 0, 1, -later() / 3, u)
    assert np.exp(gains) @ weights == pytest.approx(top * (4 - top) / 1e-3, rel=0.01)


def test_a_round_may_be_held_to_so_many_pulls_of_each_arm_in_it():
    rng, race = np.random.default_rng(0), mean_race(3, UNIT, delta=0.1, fewest=(20, 4))
    assert race.plan(rng).tolist() == [20, 20, 20]
    race.count(Round(np.full(3, 20), np.array([0, 0, -99.0])))
    assert race.plan(rng).tolist() == [4, 4, 0]


def test_with_features_the_gamblers_sit_out_a_large_first_round():
    race = mean_race(3, UNIT, delta=0.1, features=np.eye(3), fewest=(12, 4))
    for has_ended in (False, True):
        race.count(Round(np.full(3, 12), np.array([0, 0, 99.0])))
        assert (race.against.any(), race.certified, race.leaders[0]) == (has_ended, has_ended, 2)


def test_the_units_of_a_feature_do_not_matter():
    rng = np.random.default_rng(0)
    features = np.column_stack([np.ones(6), rng.standard_normal((6, 2))])
    plain = mean_race(6, UNIT, delta=1e-9, features=features)
    awkward = mean_race(6, UNIT, delta=1e-9, features=features * [1, 1, 1e-9] + [0, 1e7, 0])
    for _ in range(8):
        round_ = noisy(rng.integers(0, 3, 6), 0.3 * features[:, 1], rng)
        plain.count(round_)
        awkward.count(round_)
    assert plain.against.any()
    assert awkward.against == pytest.approx(plain.against, abs=1e-5)


def test_targets_are_chosen_among_by_pulling_other_arms():
    targets = np.array([[1, 0, 0, 5], [math.cos(0.3), math.sin(0.3), 0, 5]])
    race = mean_race(3, UNIT, delta=0.01, features=np.eye(3, 4), targets=targets)
    finish(race, [2, 0, 0])
    assert (race.leaders, race.survivors.tolist()) == ([0], [True, False])
    # The best design for one direction y of an orthonormal basis is proportional to |y|.
    y = np.abs(targets[0] - targets[1])[:3]
    assert race.pulls / race.pulls.sum() == pytest.approx(y / y.sum(), abs=0.06)


def test_what_cannot_be_raced_is_refused():
    with pytest.raises(ValueError, match="no pulls can compare targets 0 and 2"):
        mean_race(2, UNIT, delta=0.1, features=np.eye(2, 3), targets=np.eye(3))
    with pytest.raises(ValueError, match="Race needs a known sigma"):
        mean_race(2, Gaussian("unknown"), delta=0.1)
    with pytest.raises(ValueError, match="bounded scores"):
        mean_race(2, UNIT, delta=0.1, items=5)
    with pytest.raises(ValueError, match="top must be less than the number of arms, 2"):
        mean_race(2, UNIT, delta=0.1, top=2)
