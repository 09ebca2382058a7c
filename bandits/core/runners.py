"""One run of an algorithm, one pull or one phase at a time.

The rules reach the compiled loop as pointers, so it is compiled once for all of them.
"""

import math
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence

from bandits._checks import Floats, Integers
from bandits._jit import Constant, RunState, Stream, Struct, call, generator_of, kernel
from bandits.core import drawing, protocol
from bandits.core.own_rule import checked_answer, repeat_in_python
from bandits.core.protocol import ASSIST, CONTINUE, Outcome, PhasedAlgorithm, SequentialAlgorithm
from bandits.core.state import NO_ARM, Problem, State, new_state, random_argmax, record
from bandits.instances import NORMAL, REPLAY, Source

STOPPED, PAUSED, NOT_AN_ARM, EXHAUSTED = range(4)

Path = tuple[Floats, Floats, Integers, Floats]  # statistic, threshold, pulls, rewards


class Run(Struct):
    state: RunState[State]
    sampler: Constant[protocol.Sampler]
    stopper: Constant[protocol.Stopper]
    source: Constant[drawing.PackedSource]
    reward_rng: Constant[Stream]
    algorithm_rng: Constant[Stream]
    stopping_rng: Constant[Stream]  # the same, unless the rule `draws_freely`
    opens_with_every_arm: Constant[bool]


@kernel
def advance(run: Run, arm: int, until: int, path: Path, halt: Integers) -> tuple[int, int]:
    """Pull until round `until`, starting with `arm` unless that is `NO_ARM`.

    Returns why it ended, with the stopper's answer (`STOPPED`), the sampler's (`NOT_AN_ARM`) or the
    arm that has no reward at hand (`EXHAUSTED`). A `path` with room gets an entry for each round.
    Another thread may set `halt`.
    """
    state, rng, (statistics, thresholds, pulls, rewards) = run.state, run.algorithm_rng, path
    tracing = pulls.size > 0
    while state.t < until and not halt[0]:
        if arm == NO_ARM:
            opening = state.unpulled > 0 and run.opens_with_every_arm > 0
            arm = state.t if opening else call(run.sampler, state, rng)
        if not 0 <= arm < state.counts.size:
            return NOT_AN_ARM, arm
        reward = drawing.draw(run.source, arm, state.counts[arm], run.reward_rng)
        if math.isnan(reward):
            return EXHAUSTED, arm
        record(state, arm, reward)
        answer, statistic, threshold = call(run.stopper, state, run.stopping_rng, tracing)
        if tracing:
            pulls[state.t - 1], rewards[state.t - 1] = arm, reward
            statistics[state.t - 1], thresholds[state.t - 1] = statistic, threshold
        if answer != CONTINUE:
            return STOPPED, answer
        arm = NO_ARM
    return PAUSED, NO_ARM


_REWARDS, _ALGORITHM, _STOPPING = range(3)


@dataclass(frozen=True)
class Job:
    """All that a worker needs. Run i depends on this and on i, and on nothing else."""

    algorithm: protocol.Algorithm
    problem: Problem
    source: Source
    entropy: int
    max_pulls: int
    trace: bool

    def stream(self, run: int, purpose: int) -> PCG64:
        return PCG64(SeedSequence(self.entropy, spawn_key=(run, purpose)))

    def runner(self, halt: Integers) -> "SequentialRunner | PhasedRunner":
        if isinstance(self.algorithm, SequentialAlgorithm):
            return SequentialRunner(self, self.algorithm, halt)
        assert isinstance(self.algorithm, PhasedAlgorithm)
        return PhasedRunner(self, self.algorithm, halt)


class Runner:
    """A function from a run's number to its end, for one thread. Setting `halt` aborts it."""

    def __init__(self, job: Job, halt: Integers) -> None:
        self.job, self.halt, draw = job, halt, job.source.draw
        self.drawn = np.zeros((2, job.problem.n_arms))  # the number and the sum of custom draws
        self.source = job.source._replace(draw=draw and partial(self._draw, draw))

    def _draw(self, draw: Callable[..., Floats], arm: int, size: int, rng: Generator) -> Floats:
        if self.halt[0]:  # a custom bandit draws every reward, so one phase may take long
            raise CancelledError
        rewards = draw(arm, size, rng)
        self.drawn[:, arm] += size, rewards.sum()
        return rewards


class SequentialRunner(Runner):
    def __init__(self, job: Job, strategy: SequentialAlgorithm, halt: Integers) -> None:
        super().__init__(job, halt)
        sampler, stopper = strategy.prepare(job.problem)
        rng = Stream(PCG64(0))
        self.run = Run(
            state=new_state(job.problem),
            sampler=sampler,
            stopper=stopper,
            source=drawing.packed(job.source),
            reward_rng=Stream(PCG64(0)),
            algorithm_rng=rng,
            stopping_rng=Stream(PCG64(0)) if strategy.stopping.draws_freely else rng,
            opens_with_every_arm=sampler.needs_every_arm or stopper.needs_every_arm,
        )
        # These compile here, in the calling thread, where the wait can be shown and interrupted.
        advance(self.run, NO_ARM, 0, _empty_path(), halt)
        random_argmax(self.run.state.means, self.run.algorithm_rng)

    def __call__(self, number: int) -> Outcome:
        job, run, state = self.job, self.run, self.run.state
        run.reward_rng.bit_generator.state = job.stream(number, _REWARDS).state
        run.algorithm_rng.bit_generator.state = job.stream(number, _ALGORITHM).state
        if run.stopping_rng is not run.algorithm_rng:
            run.stopping_rng.bit_generator.state = job.stream(number, _STOPPING).state
        if job.source.draw:
            run.source.values[:] = np.nan
        state.reset()
        run.sampler.reset()
        run.stopper.reset()
        path, arm, until = _empty_path(), NO_ARM, 0 if job.trace else job.max_pulls
        while True:
            if job.trace and state.t == until:
                until = min(until + until // 8 + 1024, job.max_pulls)
                _resize(path, until)
            try:
                reason, arm = advance(run, arm, until, path, self.halt)
                if reason == NOT_AN_ARM and (arm != ASSIST or not run.sampler.assist):
                    checked_answer("the sampling rule", arm, state.counts.size)  # raises
            except Exception:
                repeat_in_python([run.sampler, run.stopper], state, run.algorithm_rng)
                raise
            if self.halt[0]:
                raise CancelledError
            if reason == NOT_AN_ARM and run.sampler.assist:
                chosen = run.sampler.assist(state, run.algorithm_rng)
                arm = NO_ARM if chosen is None else chosen
            elif reason == EXHAUSTED:
                count, rng = int(state.counts[arm]), generator_of(run.reward_rng)
                drawing.refill(run.source.values, self.source, arm, count, rng)
            elif arm == ASSIST and run.stopper.assist:
                if (answer := run.stopper.assist(state, run.stopping_rng)) is not None:
                    return self._outcome(answer, True, path)
                arm = NO_ARM
            elif reason == STOPPED:
                return self._outcome(arm, True, path)
            elif until == job.max_pulls:
                return self._outcome(random_argmax(state.means, run.algorithm_rng), False, path)

    def _outcome(self, arm: int, stopped: bool, path: Path) -> Outcome:
        t = self.run.state.t
        trace = (np.arange(1, t + 1), *_resize(path, t)) if self.job.trace else ()
        return Outcome(arm, self.run.state.counts.copy(), stopped, trace)


def _empty_path() -> Path:
    return np.zeros(0), np.zeros(0), np.zeros(0, np.int64), np.zeros(0)


def _resize(path: Path, length: int) -> Path:
    """In place, since a copy would double the memory that a long trace needs."""
    for column in path:
        column.resize(length, refcheck=False)
    return path


class PhasedRunner(Runner):
    def __init__(self, job: Job, algorithm: PhasedAlgorithm, halt: Integers) -> None:
        super().__init__(job, halt)
        self.start = algorithm.prepare(job.problem)
        self.draw = drawing.draw_tallies if algorithm.wants_deviations else drawing.draw_sums
        is_plain = job.source.kind == NORMAL and not job.trace
        kernel_run = algorithm.compiled_run(job.problem) if is_plain else None
        self.kernel_run = partial(kernel_run, drawing.packed(job.source)) if kernel_run else None
        if self.kernel_run:  # compile it, in this thread
            self.kernel_run(Stream(PCG64(0)), np.zeros(1, np.int64), 0, halt)

    def _rewards(self, rng: Generator) -> Callable[[Integers, Integers], Floats]:
        """One run's rewards, as a function of the new pulls and the earlier ones."""
        n_items, source = self.job.problem.n_items, self.source
        if n_items is None:
            return partial(self.draw, source, rng=rng)
        if source.kind == REPLAY:
            return partial(drawing.read_scores, source, order=rng.permutation(int(n_items)))
        return partial(drawing.draw_sums, source, rng=rng)  # with no table, items are drawn afresh

    def __call__(self, number: int) -> Outcome:
        job, drawn = self.job, np.zeros(self.job.problem.n_arms, np.int64)
        if self.kernel_run:
            rng, pulls = Stream(job.stream(number, _REWARDS)), drawn.copy()
            if (answer := self.kernel_run(rng, pulls, job.max_pulls, self.halt)) >= 0:
                return Outcome(answer, pulls, stopped=True)
        draw = self._rewards(Generator(job.stream(number, _REWARDS)))
        phases = self.start(Generator(job.stream(number, _ALGORITHM)), job.max_pulls)
        try:
            counts = next(phases)
            while not self.halt[0]:
                sums = draw(counts, drawn)
                drawn += np.atleast_2d(counts).sum(axis=0)
                counts = phases.send(sums)
        except StopIteration as end:
            return end.value if job.trace else end.value._replace(trace=())
        raise CancelledError
