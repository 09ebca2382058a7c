import _thread
import threading

import numpy as np
import pytest

import bandits as b
from bandits import CustomBandit, simulate
from bandits.core.drawing import AHEAD, draw_tallies

FEATURES, MEANS, UNIT = [[1, 0], [0, 1], [0.5, 0.5]], [0.3, 0.5, 0.4], b.Bounded(0, 1)


def beta(arm, size, rng):
    return rng.beta(10 * MEANS[arm], 10 - 10 * MEANS[arm], size)


def recorded(log):
    def draw(arm, size, rng):
        log[arm].extend(rewards := beta(arm, size, rng))
        return rewards

    return CustomBandit(draw, means=MEANS, rewards=UNIT, features=FEATURES)


@pytest.mark.parametrize(
    "algorithm",
    [
        b.Reduction(b.UCB(), budget=5000),
        b.TopTwo(delta=0.01),
        b.SuccessiveRejects(budget=100),
        b.XYStatic(delta=0.1),
        b.Race(delta=0.01),
    ],
    ids=repr,
)
def test_a_run_is_that_of_a_replay_of_what_was_drawn(algorithm):
    log = [[], [], []]
    custom = simulate(algorithm, recorded(log), rng=0, trace=True)
    table = [row + [0] * (max(map(len, log)) - len(row)) for row in log]
    replay = b.ReplayBandit(table, rewards=UNIT, features=FEATURES)
    expected = simulate(algorithm, replay, rng=0, trace=True)
    assert (custom.capped, custom.proved) == (0, True)
    assert np.array_equal(custom.counts, expected.counts)
    assert np.array_equal(custom.traces[0].rewards, expected.traces[0].rewards)
    assert custom.traces[0].statistic == pytest.approx(expected.traces[0].statistic)


def test_no_reward_is_left_over_for_the_next_run():
    # Each run ends just after arm 0 has filled all its slots for the second time.
    log, algorithm = [[], [], []], b.Strategy(lambda state, rng: 0, lambda state, rng: None)
    options = {"rng": 0, "trace": True, "max_pulls": AHEAD + 5}
    runs = simulate(algorithm, recorded(log), runs=3, workers=1, **options)
    for trace, drawn in zip(runs.traces, np.reshape(log[0], (3, 2 * AHEAD)), strict=True):
        assert np.array_equal(trace.rewards[trace.pulls == 0], drawn[: AHEAD + 3])
    assert len({trace.rewards[0] for trace in runs.traces}) == 3
    again = simulate(algorithm, recorded(log), runs=2, workers=2, **options)
    assert np.array_equal(again.traces[1].rewards, runs.traces[1].rewards)


def test_a_large_phase_is_pooled_from_its_pieces():
    log, counts = [[], [], []], np.array([150_000, 0, 1])
    totals = draw_tallies(recorded(log)._source, counts, None, np.random.default_rng(0))
    expected = [[sum(log[0]), 0, log[2][0]], [np.var(log[0]) * 150_000, 0, 0]]
    assert list(map(len, log)) == counts.tolist()
    assert totals == pytest.approx(np.array(expected), rel=1e-10)


@pytest.mark.parametrize("algorithm", [b.TopTwo(delta=0.1), b.Race(delta=0.1)], ids=repr)
@pytest.mark.parametrize(
    ("draw", "rewards", "fault"),
    [
        (lambda arm, size, rng: 0.5, UNIT, "a list of numbers"),
        (lambda arm, size, rng: np.zeros(size + 1), UNIT, r"one entry for each pull: \d+"),
        (lambda arm, size, rng: np.full(size, np.nan), b.Gaussian(1), "finite"),
        (lambda arm, size, rng: np.full(size, 1.5), UNIT, r"must lie in \[0, 1\]"),
        (lambda arm, size, rng: np.full(size, 0.5), b.Bernoulli(), "only 0 and 1"),
    ],
)
def test_what_draw_gives_is_checked(algorithm, draw, rewards, fault):
    with pytest.raises(ValueError, match=rf"draw\(0, \d+, rng\).*{fault}"):
        simulate(algorithm, CustomBandit(draw, means=[0, 1], rewards=rewards))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"draw": [1, 2]}, "draw must be a function"),
        ({"means": [0, 2]}, "means must lie in"),
        ({"means": [0]}, "at least two arms"),
        ({"rewards": "bounded"}, "rewards must be"),
        ({"features": np.eye(2)}, "one row for each arm: 3,"),
    ],
)
def test_a_bad_argument_is_named(change, fault):
    with pytest.raises((TypeError, ValueError), match=fault):
        CustomBandit(**{"draw": beta, "means": MEANS, "rewards": UNIT} | change)


def test_proved_needs_a_model_that_can_be_checked_and_means_that_fit():
    def proved(algorithm, means=MEANS, rewards=UNIT):
        bandit = CustomBandit(beta, means=means, rewards=rewards, features=FEATURES)
        return simulate(algorithm, bandit, max_pulls=3).proved

    race = b.Race(delta=0.1)
    assert proved(race)
    assert not proved(race, rewards=b.Gaussian(1))
    assert not proved(race, means=[0.3, 0.5, 0.6])
    with pytest.raises(ValueError, match=r"norm_bound must be at least ‖θ‖ = 0\.583"):
        proved(b.LinGapE(delta=0.1, norm_bound=0.5))


@pytest.mark.parametrize(
    "algorithm",
    [
        b.UniformExploration(budget=10**14),
        b.Strategy(lambda state, rng: 0, lambda state, rng: None),
    ],
    ids=repr,
)
def test_an_interrupt_ends_a_run_and_even_a_phase(algorithm):
    timer, calls = threading.Timer(0, _thread.interrupt_main), []

    def draw(arm, size, rng):
        calls.append(size)
        if len(calls) == 5:
            timer.start()
        return np.zeros(size)

    with pytest.raises(KeyboardInterrupt):
        simulate(algorithm, CustomBandit(draw, means=[0, 0], rewards=UNIT), max_pulls=10**14)
