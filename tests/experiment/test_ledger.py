"""Late results cannot break the guarantee."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from bandits import Bernoulli, Experiment, Gaussian, TopTwo
from bandits._jit import Stream
from bandits.core.protocol import CONTINUE, Problem
from bandits.core.state import new_state, record
from bandits.experiment.policies import PatientStrategy

DELTA = 0.2


def first_verdict(results):
    """The stopping rule alone, on (arm, reward) pairs in the order given."""
    problem, rng = Problem(2, Gaussian(1)), Stream(np.random.PCG64(0))
    rules = PatientStrategy(TopTwo(delta=DELTA).sampling, "mixture", delta=DELTA)
    state, (_, stopper) = new_state(problem), rules.prepare(problem)
    for arm, reward in results:
        record(state, arm, reward)
        if (answer := stopper(state, rng)[0]) != CONTINUE:
            return answer, state.t
    return None, None


def new(rng=0):
    return Experiment([0, 1], rewards=Gaussian(1), delta=DELTA, rng=rng)


def verdict(experiment):
    status = experiment.status
    return (status.best, status.certified_after) if status.state == "certified" else (None, None)


def test_late_bad_results_fool_arrival_order_and_not_the_prefix():
    rng, runs = np.random.default_rng(0), 25
    by_arrival = by_prefix = 0
    for _ in range(runs):
        experiment, due, arrivals = new(rng), {}, []
        for now in range(260):
            for trial in experiment.ask():
                reward = rng.normal(0.01 * trial.arm)
                is_late = trial.arm == 0 and reward < 0
                due.setdefault(now + 200 * is_late, []).append((trial, reward))
            for trial, reward in due.pop(now, []):
                experiment.tell(trial, reward)
                arrivals.append((trial.arm, reward))
        by_arrival += first_verdict(arrivals)[0] == 0
        by_prefix += verdict(experiment)[0] == 0
    assert by_prefix <= binom.isf(1e-3, runs, DELTA) < by_arrival


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.permutations(range(60)), st.sets(st.integers(0, 59), max_size=8), st.integers(0, 1000))
def test_the_verdict_ignores_the_order_of_arrival(order, cancelled, seed):
    experiment = new()
    trials = experiment.ask(60)
    rewards = np.random.default_rng(seed).normal([0.7 * trial.arm for trial in trials])
    for n in order:
        if n in cancelled:
            experiment.cancel(n)
        else:
            experiment.tell(n, rewards[n])
    kept = [(trial.arm, rewards[trial.id]) for trial in trials if trial.id not in cancelled]
    assert verdict(experiment) == first_verdict(kept)


def test_a_verdict_in_the_middle_of_a_backlog_is_found():
    experiment = Experiment([0, 1], rewards=Bernoulli(), delta=DELTA)
    first, *others = experiment.ask(60)
    for trial in others:  # arm 1 wins the first half, and the second half wipes out its lead
        experiment.tell(trial, trial.arm == (trial.id < 30))
    status = experiment.status
    assert (status.state, status.waiting_for) == ("running", first)
    assert (status.pulls, status.counted, status.best) == (59, 0, None)
    assert "Waiting for trial 0" in repr(status)
    experiment.tell(first, 0)
    assert verdict(experiment)[0] == 1
    assert experiment.status.means == {0: 0.5, 1: 0.5}
