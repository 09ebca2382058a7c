import numpy as np
import pandas as pd
import pytest

from bandits import (
    Bernoulli,
    BernoulliBandit,
    Bounded,
    CustomBandit,
    EmpiricalBandit,
    Gaussian,
    GaussianBandit,
    LinearBandit,
    ReplayBandit,
    Strategy,
    UnionStopping,
    simulate,
)
from bandits.core.drawing import draw_sums


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GaussianBandit([1, np.nan]), r"means\[1\] is nan"),
        (lambda: GaussianBandit([np.inf, 0]), "means must be finite"),
        (lambda: GaussianBandit([1]), "means must describe at least two arms"),
        (lambda: GaussianBandit(3), "means must be a list"),
        (lambda: GaussianBandit(["a", "b"]), "means must be a list of numbers"),
        (lambda: GaussianBandit([1, 0], sigma=0), "sigma must be greater than 0"),
        (lambda: GaussianBandit([1, 0], sigma="unknown"), "sigma must be a number"),
        (lambda: BernoulliBandit([0.5, 1.2]), r"means must lie in \[0, 1\]"),
        (lambda: EmpiricalBandit([[1], []], low=0, high=1), r"samples\[1\] must hold"),
        (lambda: EmpiricalBandit([[1], [2]], low=0, high=1), r"samples\[1\] must lie in"),
        (lambda: EmpiricalBandit([], low=0, high=1), "samples must describe at least two"),
        (lambda: EmpiricalBandit({0: [1], 1: [0]}, low=0, high=1), "samples must be a list"),
        (lambda: LinearBandit(np.eye(2), [1, 0, 0]), "theta must have one entry"),
        (lambda: LinearBandit([[1, np.nan], [0, 1]], [1, 0]), "features must be finite"),
        (lambda: LinearBandit([[1, 0], [1]], [1, 0]), "features must be a table"),
        (lambda: LinearBandit(np.eye(2), [2, 0], noise="sign"), r"must lie in \[-1, 1\]"),
        (lambda: LinearBandit(np.eye(2), [1, 0], noise="t"), "noise must be one of"),
        (lambda: ReplayBandit([[2], [0]], rewards=Bernoulli()), "table must lie in"),
        (lambda: ReplayBandit([[1], [0]], rewards=Bernoulli), "rewards must be"),
        (
            lambda: ReplayBandit([[1], [0]], rewards=Bernoulli(), means=[1]),
            "means must have one entry for each arm",
        ),
        (lambda: Bounded(1, 1), "low must be below high"),
        (lambda: Bounded(0, np.inf), "high must be finite"),
        (lambda: Gaussian("known"), "sigma must be a positive number or 'unknown'"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize("means", [[2, 0], (2, 0), np.array([2, 0]), pd.Series([2, 0], [7, 3])])
def test_any_sequence_gives_floats(means):
    assert GaussianBandit(means).means.tobytes() == np.array([2.0, 0.0]).tobytes()


def test_a_bandit_keeps_its_own_copy():
    means = np.array([1.0, 0.0])
    bandit = GaussianBandit(means)
    means[0] = -1
    assert bandit.means[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        bandit.means[0] = -1


WITH_VARIANCES = [
    (GaussianBandit([1, -2], sigma=3), [9, 9]),
    (BernoulliBandit([0.2, 0.5]), [0.16, 0.25]),
    (LinearBandit(np.eye(2), [0.6, -0.2], noise="sign"), [0.64, 0.96]),
    (EmpiricalBandit([[1, 1, 4], [0, 2]], low=0, high=5), [2, 1]),
]


def assert_moments(samples, mean, variance):
    squares = (samples - mean) ** 2
    assert abs(samples.mean() - mean) <= 5 * np.sqrt(variance / samples.size)
    assert abs(squares.mean() - variance) <= 5 * squares.std() / np.sqrt(samples.size) + 1e-12


@pytest.mark.parametrize(("bandit", "variances"), WITH_VARIANCES)
def test_single_rewards_have_the_stated_moments(bandit, variances):
    in_turn = Strategy(lambda state, rng: state.t % 2, UnionStopping(delta=0.1))
    runs = simulate(in_turn, bandit, rewards=Gaussian(1e9), max_pulls=8000, trace=True, rng=0)
    for arm in range(2):
        assert_moments(runs.traces[0].rewards[arm::2], bandit.means[arm], variances[arm])


@pytest.mark.parametrize(("bandit", "variances"), WITH_VARIANCES)
def test_batch_sums_have_the_stated_moments(bandit, variances):
    counts = np.tile([7, 30], (4000, 1))
    sums = draw_sums(bandit._source, counts, np.zeros(2, int), np.random.default_rng(0))
    for arm, count in enumerate([7, 30]):
        assert_moments(sums[:, arm], count * bandit.means[arm], count * variances[arm])


def test_a_replay_is_read_in_order_and_ends_with_an_error():
    bandit = ReplayBandit([[1, 2, 4, 8], [16, 32, 64, 128]], rewards=Gaussian(1e9))
    sums = draw_sums(bandit._source, np.array([[2, 0], [1, 3]]), np.array([1, 0]), None)
    assert sums.tolist() == [[6, 0], [8, 112]]
    with pytest.raises(ValueError, match="4 rewards for arm 1"):
        draw_sums(bandit._source, np.array([0, 2]), np.array([0, 3]), None)
    second_arm = Strategy(lambda state, rng: 1, "union", delta=0.1)
    trace = simulate(second_arm, bandit, max_pulls=5, trace=True).traces[0]
    assert trace.rewards.tolist() == [1, 16, 32, 64, 128]
    with pytest.raises(ValueError, match="4 rewards for arm 1"):
        simulate(second_arm, bandit)


@pytest.mark.parametrize(
    "make",
    [
        lambda x, y: GaussianBandit(x["a"], sigma=y["a"]),
        lambda x, y: LinearBandit(x, y.iloc[0]),
        lambda x, y: LinearBandit(x, [1, 0], targets=y),
        lambda x, y: ReplayBandit(x, rewards=Bounded(0, 9), features=y),
        lambda x, y: ReplayBandit(x, rewards=Bounded(0, 9), means=y["a"]),
        lambda x, y: CustomBandit(print, means=x["a"], rewards=Bounded(0, 9), features=y),
    ],
)
def test_labels_in_another_order_are_not_matched_by_position(make):
    frame = pd.DataFrame([[1, 2], [3, 4], [5, 7]], index=["lo", "mid", "hi"], columns=["a", "b"])
    assert make(frame, frame).n_arms == 3
    with pytest.raises(ValueError, match="different orders"):
        make(frame, frame.iloc[::-1, ::-1])


def test_a_frame_of_samples_is_not_read_as_its_headers():
    with pytest.raises(TypeError, match="one array of rewards for each arm"):
        EmpiricalBandit(pd.DataFrame({"a": [0, 1], "b": [1, 1]}), low=0, high=1)
