import subprocess
import sys

import numpy as np
import pytest

from bandits._jit import Bound, Constant, Stream, Struct, call, generator_of, kernel


@kernel
def three_draws(stream):
    return stream.random(), stream.standard_normal(), generator_of(stream).integers(0, 1000)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.Philox])
def test_a_stream_gives_numpys_own_numbers(bits):
    stream, rng = Stream(bits(5)), np.random.Generator(bits(5))
    assert three_draws(stream) == (rng.random(), rng.standard_normal(), rng.integers(0, 1000))
    assert stream.random() == rng.random()
    assert three_draws.signatures == [(Stream._numba_type_,)]


class Step(Bound):
    takes, returns = (float, int), (float, int)


class Slope(Struct):
    slope: Constant[float]


@kernel
def scale(x, memory, n):
    if n < 0:
        raise ValueError("n is negative")
    return memory.slope * x, n


def test_one_compiled_caller_serves_every_kernel_and_passes_their_errors_on():
    caller = kernel(lambda step, n: call(step, 3.0, n))
    shift = kernel(lambda x, memory, n: (x + memory.slope, n + 1))
    assert caller(Step(scale, Slope(slope=2)), 7) == (6, 7)
    assert caller(Step(shift, Slope(slope=2)), 7) == (5, 8)
    assert len(caller.signatures) == 1
    with pytest.raises(ValueError, match="n is negative"):
        caller(Step(scale, Slope(slope=2)), -1)


INTERRUPTED = """
import itertools, sys
import numpy as np
from bandits import Bernoulli, BernoulliBandit, Experiment, TopTwo, simulate
from bandits.core.state import Problem, new_state, record

problem = Problem(2, Bernoulli())
state, (sampler, stopper) = new_state(problem), TopTwo(delta=0.1).prepare(problem)
record(state, 0, 1.0), record(state, 1, 0.0)
from bandits._jit import Stream
rng = Stream(np.random.PCG64(0))

def work():
    sampler(state, rng), stopper(state, rng)
    Experiment("ab".split() + ["c"], rewards=Bernoulli(), delta=0.1, budget=3).run(lambda arm: 1)
    simulate(TopTwo(delta=0.1), BernoulliBandit([0, 1]), max_pulls=2, workers=1)

work()
for moment in itertools.count():
    calls = itertools.count()
    def interrupt(frame, event, argument):
        if "ctypes" in frame.f_code.co_filename and next(calls) == moment:
            raise KeyboardInterrupt
    sys.settrace(interrupt)
    try:
        work()
    except KeyboardInterrupt:
        pass
    sys.settrace(None)
    if next(calls) <= moment:
        break
print("survived")
"""


def test_ctrl_c_in_ctypes_is_only_an_interrupt():
    """numba's own conversion of a Generator calls ctypes, and crashes if that raises."""
    result = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "survived\n"), result.stderr
