"""A reader's own rule, plain or compiled, or phased algorithm. Only its choices are trusted."""

import linecache
import math
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from copy import deepcopy
from functools import lru_cache, partial
from inspect import isgenerator
from numbers import Integral
from traceback import format_exception
from types import TracebackType
from typing import Any, NamedTuple

import numpy as np

from bandits._checks import Floats, Integers, Matrix, non_negative, of_type, probability, vector
from bandits._jit import Cache, Stream, Struct, generator_of, kernel, read_only, readers
from bandits.core import protocol
from bandits.core.protocol import ASSIST, CONTINUE, NoMemory, Outcome, Sampler, Stopper, Verdict
from bandits.core.state import Problem, State, new_state
from bandits.instances import checked_draw


class RuleState(NamedTuple):
    """What your own sampling or stopping rule sees. The arrays are read-only copies.

    Use the fields by name: more may come.

    Attributes
    ----------
    t : int
        The number of results so far.
    counts, sums, means : ndarray
        Each arm's number of results (at least one), their sum and their average.
    deviations : ndarray
        Each arm's sum of squared deviations from its average.
    pending : ndarray
        Each arm's trials that await a result; zeros in a simulation.
    features : ndarray
        One row for each arm, with no columns unless the bandit is linear.
    memory : dict
        The rule's own, for whatever it must remember. It is empty at the start of each run, whereas
        a global variable or an attribute would carry over. A compiled rule gets None.

    Examples
    --------
    >>> from bandits import GaussianBandit, Strategy, simulate
    >>> def first_impression(state, rng):
    ...     return state.memory.setdefault("favourite", state.means.argmax())
    >>> strategy = Strategy(first_impression, "union", delta=0.05)
    >>> simulate(strategy, GaussianBandit([0, 0]), runs=2, rng=0, max_pulls=10).counts.max(axis=1)
    array([9, 9])
    """

    t: int
    counts: Integers
    sums: Floats
    means: Floats
    deviations: Floats
    pending: Integers
    features: Floats
    memory: Any = None


Rule = Callable[[RuleState, np.random.Generator], int]
OwnPhases = Callable[[Problem, np.random.Generator], Generator[Any, Floats, int]]
Decision = Callable[[RuleState, np.random.Generator], int | None]


class Copies(Struct):
    """A reader's rule gets these, and so cannot reach the data on which a certificate rests."""

    state: Cache[State]
    features: Cache[Matrix]

    def of(self, state: State) -> RuleState:
        copy = self.state
        for k in range(state.counts.size):
            copy.counts[k], copy.pending[k] = state.counts[k], state.pending[k]
            copy.sums[k], copy.means[k] = state.sums[k], state.means[k]
            copy.deviations[k] = state.deviations[k]
        totals = read_only(copy.counts), read_only(copy.sums), read_only(copy.means)
        others = read_only(copy.deviations), read_only(copy.pending), read_only(self.features)
        return RuleState(state.t, *totals, *others, None)


MOST_PHASES = 10**6
_ARRAYS = RuleState._fields[1:-2]
_CALLERS = checked_draw.__code__, readers.explained.__code__  # of a reader's code, in other files


def _features(problem: Problem) -> Floats:
    return np.zeros((problem.n_arms, 0)) if problem.features is None else problem.features.copy()


def checked_answer(who: str, arm: object, n_arms: int, function: object = None) -> int:
    """True is refused, since whoever returns it means "stop" and not arm 1."""
    error: Exception
    if isinstance(arm, bool) or not isinstance(arm, Integral):
        error = TypeError(f"{who} must return an arm's number, not {arm!r}")
    elif not 0 <= int(arm) < n_arms:
        error = ValueError(f"{who} returned {arm}, but the arms are 0 to {n_arms - 1}")
    else:
        return int(arm)
    if code := getattr(function, "__code__", None):
        line = linecache.getline(code.co_filename, code.co_firstlineno).strip()
        error.add_note(f"It is {code.co_name}, from line {code.co_firstlineno}: {line}")
    raise error


def _on_copies(rule: Decision, problem: Problem, role: type) -> protocol.Assist:
    """`rule` as a function of the loop's own state, to be called at every round from the K-th."""
    features, ordinary = read_only(_features(problem)), lru_cache(1)(generator_of)
    who = "the sampling rule" if role is Sampler else "the stopping rule"
    memory: dict[Any, Any] = {}

    def ask(state: State, rng: Stream) -> int | None:
        nonlocal memory
        if state.t == problem.n_arms:  # a new run
            memory = {}
        copies = [read_only(getattr(state, name).copy()) for name in _ARRAYS]
        arm = rule(RuleState._make([state.t, *copies, features, memory]), ordinary(rng))
        if role is Stopper and arm is None:
            return None
        if role is Sampler and isinstance(arm, bool):
            arm = int(arm)  # a comparison is a fair way to choose between two arms
        return checked_answer(who, arm, problem.n_arms, rule)

    return ask


def repeat_in_python(rules: list[protocol.Prepared], state: State, rng: Stream) -> None:
    """Compiled code cannot say which line failed, so let the slip recur where Python can."""
    for _ in range(100):  # a slip may depend on a random draw
        for rule in rules:
            if rule.in_python:
                rule.in_python(state, rng)


class ReadersFault(AbstractContextManager):
    """A context that cuts a traceback down to the reader's own frames, if the error is theirs."""

    def __exit__(self, _: object, error: Any, frames: TracebackType | None) -> None:
        is_theirs, theirs = isinstance(error, KeyboardInterrupt), None
        while frames and not isinstance(error, KeyboardInterrupt):
            code, frames = frames.tb_frame.f_code, frames.tb_next
            if code.co_filename == __file__ or code in _CALLERS:
                is_theirs, theirs = True, frames
        if is_theirs:
            error.__traceback__, error.__suppress_context__ = theirs, True
            # A notebook would otherwise print several lines of context round every frame.
            lines = "".join(format_exception(error, limit=3, chain=False)).splitlines()
            error._render_traceback_ = lines.copy


class PlainRule(protocol.SamplingRule):
    """A Python function, which the compiled loop returns to at every pull."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.is_plain_python = rule, True

    def prepare(self, problem: Problem) -> Sampler:
        return Sampler(_ask_python, NoMemory(), assist=_on_copies(self.rule, problem, Sampler))


class OwnStopping(protocol.StoppingRule):
    """A function, plain or compiled, that is asked after each pull once every arm has a result."""

    name = "own"
    linear = draws_freely = True  # it sees the features, and may use them

    def __init__(self, rule: Decision, *, delta: float | None, epsilon: float) -> None:
        self.rule, self.epsilon = rule, non_negative("epsilon", epsilon)
        self.delta = None if delta is None else probability("delta", delta)
        self.is_plain_python = not isinstance(rule, CompiledRule)

    def prepare(self, problem: Problem) -> Stopper:
        if isinstance(self.rule, CompiledRule):
            return self.rule.bind(Stopper, self.rule.decide, problem, "an integer or None")
        ask = _on_copies(self.rule, problem, Stopper)
        return Stopper(_let_python_decide, NoMemory(), assist=ask)


class CompiledRule(protocol.SamplingRule):
    """A function compiled by numba, for whichever of the two roles it is given."""

    def __init__(self, function: Decision) -> None:
        rule = readers.compile_for_reader(function)

        @kernel
        def choose(state: State, copies: Copies, rng: Stream) -> int:
            # "| 0" compiles for integers only; a float would be rounded silently.
            return rule(copies.of(state), generator_of(rng)) | 0

        @kernel
        def decide(state: State, copies: Copies, rng: Stream, exact: bool) -> Verdict:
            if state.unpulled > 0:
                return CONTINUE, math.nan, math.nan
            answer = rule(copies.of(state), generator_of(rng))
            if not 0 <= readers.integer_or(answer, 0) < state.counts.size:
                raise ValueError("the stopping rule must return one of the arms, or None to go on")
            return readers.integer_or(answer, CONTINUE), math.nan, math.nan

        self.function, self.choose, self.decide = function, choose, decide

    def __call__(self, state: RuleState, rng: np.random.Generator) -> int | None:
        return self.function(state, rng)

    def prepare(self, problem: Problem) -> Sampler:
        return self.bind(Sampler, self.choose, problem, "an integer")

    def bind(self, role: type, compiled_role: Any, problem: Problem, answer: str) -> Any:
        copies = Copies(state=new_state(problem), features=_features(problem))
        advice = (
            f"A compiled rule must return {answer}, leave the state unchanged, do without memory, "
            "and keep to what numba supports. Without @compiled it runs as plain Python."
        )
        prepared = readers.explained(lambda: role(compiled_role, copies), self.function, advice)
        prepared.in_python = _on_copies(self.function, problem, role)
        return prepared


def compiled(rule: Decision) -> CompiledRule:
    """Make a sampling or stopping rule ``rule(state, rng)`` run at compiled speed.

    The rule may use what numba supports of Python and NumPy, and has no ``state.memory``. Global
    variables are frozen at its first use. An index out of range raises IndexError, as it does in
    plain Python. Ctrl-C cannot end a call that loops for ever: restart the kernel.

    Examples
    --------
    >>> from bandits import GaussianBandit, Strategy, compiled, simulate
    >>> @compiled
    ... def in_turn(state, rng):
    ...     return state.t % len(state.counts)
    >>> strategy = Strategy(in_turn, "union", delta=0.05)
    >>> simulate(strategy, GaussianBandit([0, 1]), rng=0).recommendation
    array([1])
    """
    of_type("rule", rule, Callable, "a function rule(state, rng)")
    return rule if isinstance(rule, CompiledRule) else CompiledRule(rule)


@kernel
def _ask_python(state: State, memory: NoMemory, rng: Stream) -> int:
    return ASSIST


@kernel
def _let_python_decide(state: State, memory: NoMemory, rng: Stream, exact: bool) -> Verdict:
    return (CONTINUE if state.unpulled > 0 else ASSIST), math.nan, math.nan


class Phased(protocol.PhasedAlgorithm):
    """Your own algorithm that pulls in phases. It is never called proved.

    A phase that would pass `max_pulls` is scaled down to fit, and ends the run as capped; so does
    the millionth phase. The guess is then the arm of best average, or a target at random.

    Parameters
    ----------
    generator : function
        ``generator(problem, rng)`` is started anew for each run. With ``sums = yield counts`` it
        asks for ``counts[k]`` new pulls of each arm k, and gets the sums of their rewards. It
        returns an arm, or a target if there are any. `problem` has ``n_arms``, the reward model
        ``rewards``, and ``features`` and ``targets``, which may be None.
    delta, epsilon : float, optional
        The guarantee that it aims at, by which its runs are scored.

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import GaussianBandit, Phased, simulate
    >>> def playoff(problem, rng):
    ...     sums = yield np.full(problem.n_arms, 10)
    ...     finalists = sums >= np.sort(sums)[-2]
    ...     sums += yield 50 * finalists
    ...     return np.where(finalists, sums, -np.inf).argmax()
    >>> runs = simulate(Phased(playoff), GaussianBandit([0, 5, 4]), rng=0)
    >>> runs.counts, runs.recommendation, runs.proved
    (array([[10, 60, 60]]), array([1]), False)
    """

    label = "Phased"
    takes_targets = is_plain_python = True

    def __init__(
        self, generator: OwnPhases, *, delta: float | None = None, epsilon: float = 0
    ) -> None:
        of_type("generator", generator, Callable, "a function of (problem, rng)")
        self.generator = generator
        self.delta = None if delta is None else probability("delta", delta)
        self.epsilon = non_negative("epsilon", epsilon)

    def prepare(self, problem: Problem) -> protocol.PhasedRun:
        return partial(self._run, problem)

    def _run(self, problem: Problem, rng: np.random.Generator, max_pulls: int) -> protocol.Phases:
        phases = self.generator(deepcopy(problem), rng)
        if not isgenerator(phases):
            raise TypeError(f"generator must ask for pulls with `yield`, but it gave {phases!r}")
        pulls, totals = np.zeros(problem.n_arms, np.int64), np.zeros(problem.n_arms)
        choices = problem.n_arms if problem.targets is None else len(problem.targets)
        sums: Any = None
        for _ in range(MOST_PHASES):
            try:
                counts = _checked_counts(phases.send(sums), problem.n_arms)
            except StopIteration as end:
                arm = checked_answer("the generator", end.value, choices, self.generator)
                return Outcome(arm, pulls, stopped=True)
            room = max_pulls - int(pulls.sum())
            if last := sum(counts.tolist()) > room:
                counts = protocol.cut(counts, room)
            sums = yield counts
            pulls, totals = pulls + counts, totals + sums
            if last:
                break
        means = np.where(pulls > 0, totals / np.maximum(pulls, 1), -np.inf)
        guess = means.argmax() if problem.targets is None else rng.integers(choices)
        return Outcome(int(guess), pulls, stopped=False)


def _checked_counts(asked: Any, n_arms: int) -> Integers:
    counts = vector("the generator's counts", asked)
    if counts.size != n_arms or (counts < 0).any() or (counts % 1).any():
        raise ValueError(f"the generator must yield {n_arms} whole numbers from 0, not {counts}")
    return np.minimum(counts, 2.0**62).astype(np.int64)
