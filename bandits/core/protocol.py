"""The two kinds of algorithm, and the contract that each of their parts keeps.

One kind pulls an arm at a time. Its *rules* hold a reader's options and pickle. A rule's `prepare`
turns it, for one problem and one thread, into a kernel with a record for its memory. Simulations
and real experiments call those.

The other kind chooses a whole phase at a time, as a generator: ``sums = yield counts``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bandits._checks import Floats, Integers, non_negative, probability
from bandits._jit import Bound, Stream, Struct, call, kernel
from bandits.core.drawing import PackedSource
from bandits.core.state import Problem, State, record, record_all
from bandits.rewards import RewardModel

CONTINUE = -1  # a stopping rule's answer while it certifies no arm
ASSIST = -(2**62)  # a rule's answer when it needs Python

Verdict = tuple[int, float, float]  # the arm or CONTINUE, the statistic, the threshold
Assist = Callable[[State, Stream], int | None]


class NoMemory(Struct):
    """The record of a rule that needs none."""


class Prepared(Bound):
    """A rule's kernel with its memory. Both kinds may hand over to `assist`, in Python."""

    in_python: Assist | None = None  # a reader's compiled rule, uncompiled

    def __init__(
        self, kernel: Any, memory: Struct, assist: Assist | None = None, every_arm: bool = True
    ) -> None:
        super().__init__(kernel, memory)
        self.assist, self.needs_every_arm = assist, every_arm


class Sampler(Prepared):
    """A prepared sampling rule: ``kernel(state, memory, rng) -> arm``.

    A run opens with one pull of every arm, unless neither of its rules `needs_every_arm`. When the
    kernel answers `ASSIST`, the driver calls ``assist(state, rng)``, which either gives the arm, or
    writes into the memory and gives None for the kernel to try again.
    """

    takes, returns = (State, Stream), int

    def __call__(self, state: State, rng: Stream) -> int:
        arm = call(self, state, rng)
        if arm == ASSIST and self.assist:
            arm = self.assist(state, rng)
        return self(state, rng) if arm is None else arm


class Stopper(Prepared):
    """A prepared stopping rule: ``kernel(state, memory, rng, exact) -> Verdict``.

    It is called once after every result, the first included. It draws from `rng` only when it
    stops, so that one sampler makes the same pulls under every stopping rule. Unless `exact` is
    set it may skip work and report any statistic, but `exact` never changes the decision. A rule
    that needs more of a result than the state keeps takes it in its memory's ``note(state)``. When
    the kernel answers `ASSIST`, ``assist(state, rng)`` gives the arm, or None to go on.
    """

    takes, returns = (State, Stream, bool), (int, float, float)

    def __call__(self, state: State, rng: Stream, exact: bool = False) -> Verdict:
        return call(self, state, rng, exact)

    def catch_up(self, state: State, arms: Integers, rewards: Floats) -> None:
        """Record these results in `state`, and test none of them."""
        if hasattr(self.memory, "note"):
            _record_and_note(state, self.memory, arms, rewards)
        else:
            record_all(state, arms, rewards)


@kernel
def _record_and_note(state: State, memory: Any, arms: Integers, rewards: Floats) -> None:
    for i in range(arms.size):
        record(state, arms[i], rewards[i])
        memory.note(state)


class SamplingRule(ABC):
    """Decides which arm to pull next."""

    linear = False  # whether it may learn about an arm by pulling only others
    is_plain_python = False

    @abstractmethod
    def prepare(self, problem: Problem) -> Sampler:
        """Raise ValueError if the rule cannot be computed for `problem`."""


class Guarantee:
    """What an algorithm or a stopping rule aims at, and what its proof assumes."""

    delta: float | Any = None  # checked as a float, though None if no answer is certified
    epsilon = 0.0
    linear = False  # whether the means must be linear in the features
    norm_bound: float | None = None  # on θ, which a simulated bandit must respect
    is_plain_python = False  # whether it calls a reader's uncompiled code

    def __init__(self, *, delta: float, epsilon: float = 0) -> None:
        self.delta = probability("delta", delta)
        self.epsilon = non_negative("epsilon", epsilon)

    def proved(self, rewards: RewardModel) -> bool:
        """Whether it is proved to err with probability at most δ on such rewards."""
        return False


class SubGaussian(Guarantee):
    """One that is proved for noise with a known sub-Gaussian constant R."""

    noise_bound: float | None = None  # R, if the user gave one

    def proved(self, rewards: RewardModel) -> bool:
        """True unless the model gives no sub-Gaussian constant, or a `noise_bound` is below it."""
        needed = rewards.noise_bound
        return needed is not None and (self.noise_bound or needed) >= needed

    def _noise(self, problem: Problem) -> float:
        if noise := self.noise_bound or problem.rewards.noise_bound:
            return noise
        raise ValueError(f"noise_bound must be given to {self!r} when sigma is unknown")


class StoppingRule(Guarantee, ABC):
    """Decides when to stop, and which arm to recommend then."""

    name: ClassVar[str]
    draws_freely: ClassVar[bool] = False  # from `rng`, and so needs a stream apart from the sampler

    @abstractmethod
    def prepare(self, problem: Problem) -> Stopper:
        """Raise ValueError if the rule cannot be computed for `problem`."""

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({options})"


class Algorithm(Guarantee, ABC):
    """Anything that `simulate` runs."""

    label: str = "Algorithm"  # its name in tables and legends
    budget: int | None = None  # the number of pulls that it may make, if that is fixed
    oracle: ClassVar[bool] = False
    takes_targets: ClassVar[bool] = False  # whether it can choose among targets that are not arms
    takes_items: ClassVar[bool] = False  # whether it can solve a problem with `n_items`

    def __repr__(self) -> str:
        if self.delta is None:
            return f"<{self.label}: budget={self.budget}>" if self.budget else f"<{self.label}>"
        return f"<{self.label}: delta={self.delta:g}, epsilon={self.epsilon:g}>"


class SequentialAlgorithm(Algorithm):
    """One that pulls an arm at a time."""

    sampling: SamplingRule
    stopping: StoppingRule

    def prepare(self, problem: Problem) -> tuple[Sampler, Stopper]:
        stopper = self.stopping.prepare(problem)
        return self.sampling.prepare(problem), stopper


class Outcome(NamedTuple):
    """The end of one run. An algorithm that drew ahead counts only the pulls that it used."""

    recommendation: int | Integers  # an array if `top` is more than 1
    counts: Integers
    stopped: bool
    trace: tuple[Any, ...] = ()  # times, statistic and threshold, then any pulls and rewards


Phases = Generator[Integers, Floats, Outcome]  # new pulls (K, or batches × K) get their sums
PhasedRun = Callable[[np.random.Generator, int], Phases]  # the last argument is max_pulls
# From the source, the rewards' stream, room for the pulls, max_pulls and `halt`, to the answer.
CompiledRun = Callable[[PackedSource, Stream, Integers, int, Integers], int]


class PhasedAlgorithm(Algorithm):
    top: int = 1  # how many arms it recommends
    wants_deviations: ClassVar[bool] = False  # if so, ``sums, deviations = yield counts``

    @abstractmethod
    def prepare(self, problem: Problem) -> PhasedRun:
        """Do what all runs share, such as solving a design, and return the run itself."""

    def compiled_run(self, problem: Problem) -> CompiledRun | None:
        """Any kernel that makes the same pulls on Gaussian arms. At the cap it answers −1."""
        return None


def cut(counts: Integers, room: int) -> Integers:
    """Scale a phase down to at most `room` pulls, in Python's integers, which cannot overflow."""
    exact = counts.astype(object)
    return (exact * int(room) // exact.sum()).astype(np.int64)
