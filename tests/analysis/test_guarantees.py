"""The intervals against the formulas written out, and the error rates where they are highest."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binom, norm

from bandits import Bernoulli, Bounded, Gaussian, analyze
from bandits.algorithms.race.duels import BOUNDED_BETS, NORMAL_BETS, tie_bets
from bandits.algorithms.race.evidence import Round
from tests.races import mean_race


def as_table(counts, totals):
    periods, arms = np.indices(np.shape(counts)).reshape(2, -1)
    return {"period": periods, "arm": arms, "count": np.ravel(counts), "total": np.ravel(totals)}


def normal_wealths(n, s, x):
    """The wealth of column 0 against column 1 after each period, for σ = 1."""
    p, d = 1 / (1 / n[:, :1] + 1 / n[:, 1:]), s[:, :1] / n[:, :1] - s[:, 1:] / n[:, 1:]
    u, weights = NORMAL_BETS
    return np.exp(u * p * (d - x) - u**2 * p / 2).cumprod(axis=0) @ weights


def binary_wealths(n, s, x):
    def factor(j, c, worst):
        w_a, w_b = n[j, ::-1] / n[j].sum()
        u = np.minimum(BOUNDED_BETS.sizes, 0.9 / worst(w_a, w_b))
        on_a = (1 + u * w_a * (1 - c)) ** s[j, 0] * (1 - u * w_a * c) ** (n[j, 0] - s[j, 0])
        on_b = (1 - u * w_b * (1 - c)) ** s[j, 1] * (1 + u * w_b * c) ** (n[j, 1] - s[j, 1])
        return np.exp(-u * n[j, 0] * w_a * x) * on_a * on_b

    centres = np.sin(np.pi * (np.arange(32) + 0.5) / 64) ** 2
    factors = [0.5 + 0.5 * np.mean([factor(0, c, max) for c in centres], axis=0)]
    for j in range(1, len(n)):
        c = (s[:j].sum() + 0.5) / (n[:j].sum() + 1)
        factors.append(factor(j, c, lambda w_a, w_b, c=c: max(w_a * c, w_b * (1 - c))))
    return np.cumprod(factors, axis=0) @ BOUNDED_BETS.weights


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("control", "bounds"), [(1, 2 * 3), (None, 4 * 3)])
@pytest.mark.parametrize("binary", [False, True])
def test_each_end_is_where_the_greatest_wealth_so_far_meets_the_threshold(
    binary, control, bounds, seed
):
    rng = np.random.default_rng(seed)
    n = rng.integers(5, 40, (12, 4))
    s = rng.binomial(n, [0.3, 0.8, 0.5, 0.2]).astype(float)
    rewards, wealths, unit = (
        (Bernoulli(), binary_wealths, 1) if binary else (Gaussian(0.5), normal_wealths, 0.5)
    )
    report = analyze(as_table(n, s), rewards=rewards, delta=0.1, control=control)
    assert list(report.intervals) == [0, 2, 3]
    for arm, (low, high) in report.intervals.items():
        for pair, margin in [([arm, 1], low), ([1, arm], -high)]:
            greatest = wealths(n[:, pair], s[:, pair] / unit, margin / unit).max()
            assert greatest == pytest.approx(bounds / 0.1, rel=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_a_long_table_s_ends_are_the_records_of_all_its_periods(seed):
    rng, n = np.random.default_rng(seed), np.full((2100, 2), 3)
    s = rng.normal(0, np.sqrt(n))
    low, high = analyze(as_table(n, s), rewards=Gaussian(1), delta=0.1, control=1).intervals[0]
    assert normal_wealths(n, s, low).max() == pytest.approx(20, rel=1e-8)
    assert normal_wealths(n, s[:, ::-1], -high).max() == pytest.approx(20, rel=1e-8)


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_the_certificate_comes_when_the_wealth_at_minus_epsilon_reaches_the_threshold(epsilon):
    rng, n = np.random.default_rng(0), np.full((200, 2), 20)
    s = rng.normal(n * [0.2 - epsilon, 0], np.sqrt(n))
    u, weights = tie_bets(NORMAL_BETS, epsilon) if epsilon else NORMAL_BETS
    logs = u * 10 * ((s[:, :1] - s[:, 1:]) / 20 + epsilon) - u**2 * 10 / 2
    period = np.flatnonzero(np.exp(logs.cumsum(axis=0)) @ weights >= 1000)[0]
    report = analyze(as_table(n, s), rewards=Gaussian(1), delta=0.001, epsilon=epsilon)
    assert repr(report).startswith(f"Certified after period {period}: arm 0 ")


@pytest.mark.parametrize("quiet", [0, 2, 4])
@pytest.mark.parametrize("n_arms", [2, 3])
def test_the_alarm_shares_its_risk_among_all_pairs_and_all_starts(n_arms, quiet):
    # Arm 0 wins the first period and the quiet ones by far, and arm 1 comes back in the last.
    n = np.full((quiet + 2, n_arms), 50)

    def sums(lead):
        s = np.zeros(n.shape)
        s[:-1, 0], s[-1, 1] = 100, lead
        return s

    start = quiet + 1
    threshold = n_arms * (n_arms - 1) * start * (start + 1) / 0.1
    least = brentq(
        lambda lead: normal_wealths(n[-1:, :2], sums(lead)[-1:, 1::-1], 0)[0] - threshold, 0, 100
    )
    for lead in (0.999 * least, 1.001 * least):
        report = analyze(as_table(n, sums(lead)), rewards=Gaussian(1), delta=0.1)
        assert report.refuted == (lead > least)


@pytest.mark.parametrize("rewards", [Bernoulli(), Gaussian(0.5)])
@pytest.mark.parametrize("epsilon", [0, 0.03])
@pytest.mark.parametrize("control", [None, 0])
def test_arms_leave_when_they_would_leave_a_race(rewards, epsilon, control):
    # With a control, the race has only half of the risk.
    rng, delta = np.random.default_rng(0), 0.05 if control is None else 0.025
    for n_arms in (2, 3, 4, 7):
        n = rng.poisson(150, (40, n_arms))
        s = rng.binomial(n, rng.uniform(0.3, 0.4, n_arms) + rng.uniform(0, 0.1, (40, 1)))
        race = mean_race(n_arms, rewards, delta=delta, epsilon=epsilon, pairs=True)
        out_after = {}
        for j in range(40):
            race.count(Round(n[j], s[j].astype(float)))
            staying = race.leaders if race.certified else race.ranking
            out_after = {k: j + 1 for k in range(n_arms) if k not in staying} | out_after
        report = analyze(
            as_table(n, s), rewards=rewards, delta=0.05, epsilon=epsilon, control=control
        )
        assert report._findings.out_after == out_after


def test_units_and_direction_change_only_the_scale():
    rng = np.random.default_rng(0)
    n = rng.integers(200, 400, (6, 3))
    s = rng.binomial(n, [0.3, 0.4, 0.33])
    goal = {"delta": 0.05, "control": 0}
    plain = analyze(as_table(n, s), rewards=Bernoulli(), epsilon=0.01, **goal)
    assert (plain.state, plain.best) == ("certified", 1)
    goal["direction"] = "minimize"
    for totals, rewards, unit in [(n - s, Bernoulli(), 1), (7 * n - 4 * s, Bounded(3, 7), 4)]:
        report = analyze(as_table(n, totals), rewards=rewards, epsilon=0.01 * unit, **goal)
        assert (report.decision, report.state, report.best) == ("switch", "certified", 1)
        assert report.to_frame().verdict.equals(plain.to_frame().verdict)
        for arm, (low, high) in plain.intervals.items():
            assert report.intervals[arm] == pytest.approx((-unit * high, -unit * low))


def against_the_split(rng):
    """The base rate is high exactly when arm 1 has most of the traffic."""
    shares = rng.choice([0.1, 0.9], 8)
    return shares, np.where(shares > 0.5, 0.05, 0.02)


def against_the_leader(rng):
    """Nothing is fixed in advance: see `nearly_tied_test`."""
    return None, None


def steady_trend(rng):
    return np.linspace(0.1, 0.9, 8), np.linspace(0.02, 0.06, 8)


def nearly_tied_test(rng, scenario):
    """Arm 0 is better by 10⁻⁷ in every period, so certifying arm 1 is an error."""
    shares, rates = scenario(rng)
    n, s = np.zeros((2, 8, 2), int)
    for day in range(8):
        if shares is None:  # traffic follows the leader, and the base rate follows the traffic
            ahead = s[:, 1].sum() * n[:, 0].sum() >= s[:, 0].sum() * n[:, 1].sum()
            share, rate = (0.1, 0.02) if day == 0 or not ahead else (0.9, 0.05)
        else:
            share, rate = shares[day], rates[day]
        n[day] = rng.poisson([3000 * (1 - share), 3000 * share])
        s[day] = rng.binomial(n[day], [rate + 1e-7, rate])
    return n, s


@pytest.mark.parametrize("scenario", [against_the_split, against_the_leader, steady_trend])
def test_a_moving_base_rate_fools_pooling_but_not_periods(scenario):
    rng, runs, delta = np.random.default_rng(0), 100, 0.1
    errors = np.zeros((2, 2))
    for _ in range(runs):
        n, s = nearly_tied_test(rng, scenario)
        for kind, table in enumerate([as_table(n, s), as_table([n.sum(0)], [s.sum(0)])]):
            report = analyze(table, rewards=Bernoulli(), delta=delta, control=0)
            low, high = report.intervals[1]
            errors[kind] += (report.state, report.best) == ("certified", 1), not low < -1e-7 < high
    most = binom.isf(1e-4, runs, delta)
    assert (errors[0] <= most).all()
    assert (errors[1] > most).all()


def test_identical_arms_fool_daily_z_tests_but_not_the_intervals():
    rng, runs, delta, days = np.random.default_rng(0), 100, 0.2, 40
    n, missed, peeked = np.full((days, 4), 50), 0, 0
    for _ in range(runs):
        s = rng.normal(n * rng.normal(0, 5, (days, 1)), np.sqrt(n))
        report = analyze(as_table(n, s), rewards=Gaussian(1), delta=delta, control=0)
        missed += any(not low < 0 < high for low, high in report.intervals.values())
        z = (s[:, 1:] - s[:, :1]).cumsum(axis=0) / np.sqrt(2 * n[:, 1:].cumsum(axis=0))
        peeked += (abs(z) > norm.isf(delta / 6)).any()
    assert missed <= binom.isf(1e-4, runs, delta) < peeked


def test_a_gap_just_over_epsilon_fools_daily_z_tests_but_not_the_certificate():
    rng, runs, delta, epsilon = np.random.default_rng(0), 150, 0.1, 0.05
    n = np.repeat(np.geomspace(2, 4000, 25).astype(int)[:, None], 2, axis=1)
    wrong = peeked = 0
    for _ in range(runs):
        s = rng.normal(n * np.add([epsilon + 1e-7, 0], rng.normal(0, 5, (25, 1))), np.sqrt(n))
        goal = {"rewards": Gaussian(1), "delta": delta, "epsilon": epsilon}
        report = analyze(as_table(n, s), cumulative=False, **goal)
        wrong += (report.state, report.best) == ("certified", 1)
        z = (s[:, 1] - s[:, 0] + epsilon * n[:, 0]).cumsum() / np.sqrt(2 * n[:, 0].cumsum())
        peeked += (z > norm.isf(delta)).any()
    assert wrong <= binom.isf(1e-4, runs, delta) < peeked


def test_a_moving_difference_is_bounded_by_its_extremes_but_its_average_is_not_covered():
    rng, runs, delta = np.random.default_rng(0), 60, 0.1
    n, lifts = np.full((8, 2), 5000), np.repeat([0.03, 0], 4)
    wrong = average_missed = 0
    for _ in range(runs):
        table = as_table(n, rng.binomial(n, 0.05 + np.outer(lifts, [0, 1])))
        low, high = analyze(table, rewards=Bernoulli(), delta=delta, control=0).intervals[1]
        wrong += low > lifts.max() or high < lifts.min()
        average_missed += not low <= lifts.mean() <= high
    assert wrong <= binom.isf(1e-4, runs, delta) < average_missed


def test_fourteen_days_are_nearly_as_narrow_as_the_asymptotic_sequence():
    rng, n, ratios = np.random.default_rng(0), np.full((14, 4), 5000), []
    for _ in range(20):
        s = rng.binomial(n, [0.03, 0.033, 0.033, 0.033])
        report = analyze(as_table(n, s), rewards=Bernoulli(), delta=0.05, control=0)
        # Waudby-Smith et al.'s sequence, at the level δ/3 and narrowest near 5,000 visitors.
        level, visitors = -2 * np.log(0.05 / 3), 2 * n[:, :1].cumsum(axis=0)
        rates = s.cumsum(axis=0) / n.cumsum(axis=0)
        variances = rates * (1 - rates)
        scaled = visitors * (level + np.log(level + 1)) / 5000
        errors = np.sqrt((variances[:, 1:] + variances[:, :1]) * 2 / visitors)
        radius = errors * np.sqrt((1 + 1 / scaled) * (np.log(1 + scaled) + level))
        centre = rates[:, 1:] - rates[:, :1]
        widths = (centre + radius).min(axis=0) - (centre - radius).max(axis=0)
        ratios += [*(np.diff(list(report.intervals.values())).ravel() / widths)]
    assert 0.9 < np.mean(ratios) < 1.15
