import numpy as np
import pytest

from bandits import Bounded, Gaussian, LinearBandit, LinGapE, Strategy, TrackAndStop, simulate
from bandits._jit import Stream
from bandits.algorithms.lingape import GapStopping
from bandits.core.protocol import CONTINUE, Problem
from bandits.core.state import new_state, record
from bandits.datasets import soare_bandit


def test_statistic_and_threshold_by_hand():
    problem = Problem(2, Gaussian(3), np.eye(2))
    stopper = GapStopping(delta=0.1, epsilon=0.5, regularization=4, norm_bound=7).prepare(problem)
    state, rng = new_state(problem), Stream(np.random.PCG64(0))
    record(state, 0, 5.0)
    assert stopper(state, rng, exact=True)[0] == CONTINUE
    record(state, 1, 15.0)
    # A = 5I, so the estimates are 1 and 3, and det(A/λ)^½ is 5/4.
    margin, radius = 2.5 / np.sqrt(2 / 5), 3 * np.sqrt(2 * np.log(1.25 / 0.1)) + 2 * 7
    assert stopper(state, rng, exact=True) == pytest.approx((CONTINUE, margin, radius))


def test_stops_any_sampler_when_the_statistic_first_reaches_the_threshold():
    stopping = GapStopping(delta=0.05, epsilon=0.1, norm_bound=2)
    strategy = Strategy(lambda state, rng: rng.integers(3), stopping)
    runs = simulate(strategy, soare_bandit(2, 0.8), runs=3, rng=0, trace=True)
    for trace in runs.traces:
        assert np.flatnonzero(trace.statistic >= trace.threshold).tolist() == [len(trace.t) - 1]


def test_the_sampler_goes_on_under_a_slower_rule():
    lingape, bandit = LinGapE(delta=0.3, norm_bound=1), LinearBandit(np.eye(2), [1, 0])
    with pytest.warns(UserWarning, match="ignores the features"):
        slower = Strategy(lingape.sampling, TrackAndStop(delta=1e-100).stopping)
    runs = simulate(slower, bandit, rng=0, max_pulls=10_000)
    assert runs.stopped[0]
    assert abs(runs.counts[0, 0] - runs.counts[0, 1]) <= 1


def test_errs_only_when_the_noise_is_understated():
    bandit = LinearBandit(np.eye(2), [0.05, 0])

    def errors(noise_bound):
        lingape = LinGapE(delta=0.05, epsilon=0.04, norm_bound=0.05, noise_bound=noise_bound)
        return simulate(lingape, bandit, runs=200, rng=0).errors.mean()

    assert errors(1) <= 0.05 < errors(0.2)


def test_is_proved_only_if_the_noise_bound_covers_the_model():
    assert GapStopping(delta=0.1, norm_bound=1).proved(Bounded(-1, 1))
    assert GapStopping(delta=0.1, norm_bound=1, noise_bound=2).proved(Gaussian(2))
    assert not GapStopping(delta=0.1, norm_bound=1, noise_bound=1).proved(Gaussian(2))
    assert not GapStopping(delta=0.1, norm_bound=1, noise_bound=1).proved(Gaussian("unknown"))


def test_unknown_noise_needs_a_noise_bound():
    with pytest.raises(ValueError, match="noise_bound"):
        GapStopping(delta=0.1, norm_bound=1).prepare(Problem(2, Gaussian("unknown"), np.eye(2)))


@pytest.mark.parametrize("size", [1e-170, 1e170])
def test_features_whose_squares_cannot_be_held_are_refused(size):
    with pytest.raises(ValueError, match="features"):
        GapStopping(delta=0.1, norm_bound=1).prepare(Problem(2, Gaussian(1), size * np.eye(2)))
