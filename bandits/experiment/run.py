"""One run of an experiment: evaluate and tell trials in turn, on an executor, or as tasks."""

import inspect
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

from bandits._checks import integer, of_type
from bandits._progress import progress
from bandits._read import checked_reward
from bandits.experiment.ledger import Journal, Ledger
from bandits.experiment.store import Trial

# Results after a pending trial do not count yet, so one that hangs must not run up the bill.
MOST_BATCHES_AHEAD = 100
_DEAF_WAIT = 0.1  # seconds at a time, since on Windows a wait ignores Ctrl-C

_FAILED = (
    "The trial stays pending. If the failure could be related to its result, as a timeout is, tell "
    "it a bad reward. Only if it cannot be is it sound to run again, or to cancel the trial."
)
_REFUSED = (
    "run will not evaluate it again, since dropping results for their values biases the mean. Tell "
    "it a reward by a rule that you apply to every result, such as a cap or a score for failures; "
    "if the reward model is wrong, begin a new experiment."
)
_SLIP = "evaluate must return a number. Correct it, and run again."


def _check_function(evaluate: Callable, has_items: bool) -> None:
    """Before any trial is asked for, which a failed call would leave pending."""
    wanted = "an arm's name and an item" if has_items else "an arm's name"
    of_type("evaluate", evaluate, Callable, f"a function of {wanted}")
    _refuse_lazy(evaluate, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    try:
        with suppress(ValueError):  # some built-in functions have no signature
            inspect.signature(evaluate, follow_wrapped=False).bind("arm", *["item"] * has_items)
    except TypeError as error:
        reason = "" if has_items else " alone, since the experiment has no items"
        raise TypeError(f"evaluate must be a function of {wanted}{reason}: {error}") from None


def _refuse_lazy(evaluate: Any, *tests: Callable[[Any], bool]) -> None:
    if any(is_lazy(evaluate) or is_lazy(type(evaluate).__call__) for is_lazy in tests):
        raise TypeError(
            "evaluate must return its reward: it cannot be async, except in run_async, or use yield"
        )


class Evaluation:
    """`arms` are the user's own choice, if any, which a verdict does not end."""

    def __init__(
        self, journal: Journal, evaluate: Callable, batch: int, arms: list[int] | None, retries: int
    ) -> None:
        _check_function(evaluate, journal.settings.items is not None)
        self._journal, self._evaluate, self._arms = journal, evaluate, arms
        self._batch, self._retries = integer("batch", batch), integer("retries", retries, minimum=0)
        journal.read(self._check)
        self._backlog = journal.read(lambda ledger: ledger.trials(ledger.pending))
        self._retried: Counter[int] = Counter()  # by trial, after failures in this run
        # Why some trials gave no number. That is a slip in the code, unless another gives one.
        self._slips: dict[int, str] = {}
        self._running: dict[Any, Trial] = {}  # by future or task
        self._failures: list[Exception] = []
        total = journal.read(lambda x: x.budget and x.allowance + len(self._backlog))
        self._bar = progress(total, "Evaluating")

    def run(self, executor: Executor | None) -> None:
        _refuse_lazy(self._evaluate, inspect.iscoroutinefunction)
        if executor is not None:
            return self._run_on(executor)
        with self._bar:
            while trials := self._next(self._batch):
                for trial in trials:
                    self._tell(trial, partial(self._evaluate, *_arguments(trial)))

    def _run_on(self, executor: Executor) -> None:
        def start(trial: Trial) -> Future[float]:
            return executor.submit(_call, self._evaluate, _arguments(trial), uuid4().hex)

        if not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures executor, not {executor!r}")
        # `wait` and `as_completed` never hear of the futures that a shutdown cancels.
        ended: SimpleQueue[Future[float]] = SimpleQueue()
        with self._bar:
            try:
                while self._keep_busy(start, ended.put):
                    self._collect(_all_that_ended(ended))
            finally:
                for future in self._running:  # after an interrupt, their results would be lost
                    future.cancel()

    async def run_async(self) -> None:
        import asyncio

        async def call(trial: Trial) -> Any:
            result = self._evaluate(*_arguments(trial))
            return await result if inspect.isawaitable(result) else result

        ended: asyncio.Queue[asyncio.Task[float]] = asyncio.Queue()
        with self._bar:
            try:
                while self._keep_busy(lambda t: asyncio.create_task(call(t)), ended.put_nowait):
                    self._collect([await ended.get()])
            finally:  # results first: a call that catches its cancellation may return anything
                self._collect([task for task in self._running if task.done()])
                for task in self._running:
                    task.cancel()
                await asyncio.gather(*self._running, return_exceptions=True)

    def _keep_busy(self, start: Callable[[Trial], Any], on_end: Callable[[Any], None]) -> bool:
        """Have `batch` calls under way, and say if any is. A failure is raised once none is."""
        try:
            while not self._failures and (room := self._batch - len(self._running)):
                held = self._journal.read(lambda ledger: len(ledger.settled) - ledger.prefix_end)
                is_ahead = self._running and held >= MOST_BATCHES_AHEAD * self._batch
                if is_ahead or not (trials := self._next(room)):
                    break
                for trial in trials:
                    self._running[future := start(trial)] = trial
                    future.add_done_callback(on_end)
        except Exception as failure:
            self._failures.append(failure)
        if self._failures and not self._running:
            raise self._failures[0]
        return bool(self._running)

    def _collect(self, ended: list[Any]) -> None:
        for future in ended:
            try:
                self._tell(self._running.pop(future), partial(_result, future))
            except Exception as failure:
                self._failures.append(failure)

    def _is_over(self) -> bool:
        return self._arms is None and self._journal.is_over()

    def _next(self, n: int) -> list[Trial]:
        """Up to `n` trials: first those that have failed, or were left from before."""
        if not self._backlog:
            return self._journal.ask(n, self._arms)

        def take_up(ledger: Ledger) -> list[Trial]:
            trials = [] if self._is_over() else self._backlog[:n]
            for trial in trials:
                self._journal.store.note("retried", trial.id)
            return trials

        trials = self._journal.write(take_up)
        del self._backlog[:n]
        return trials

    def _tell(self, trial: Trial, result: Callable[[], float]) -> None:
        item = "" if trial.item is None else f" on item {trial.item!r}"
        where = f"This happened in trial {trial.id}, of arm {trial.arm!r}{item}."
        try:
            value = result()
        except Exception as error:
            if self._retried[trial.id] < self._retries:
                self._retried[trial.id] += 1
                self._backlog.insert(0, trial)
                return
            error.add_note(f"{where} {_FAILED}")
            raise
        try:
            reward = checked_reward(value, self._journal.settings.rewards)
        except Exception as error:
            has_been_told = self._journal.read(lambda ledger: "told" in ledger.states)
            if isinstance(value, Awaitable | Iterator | AsyncIterator):  # so nothing was drawn
                if inspect.iscoroutine(value):
                    value.close()
                error.add_note(f"{where} {_SLIP}")
            elif isinstance(error, TypeError) and not has_been_told:
                self._slips[trial.id] = str(error)
                error.add_note(f"{where} {_SLIP}")
            else:
                self._refuse(trial.id, str(error))
                error.add_note(f"{where} {_REFUSED}")
            raise
        while self._slips:
            self._refuse(*self._slips.popitem())
        try:
            self._journal.settle(trial, reward)
        except Exception as error:
            error.add_note(f"{where} Its result, {reward}, was not recorded: tell it yourself.")
            raise
        self._bar.update()

    def _refuse(self, trial: int, reason: str) -> None:
        self._journal.write(lambda _: self._journal.store.note("refused", trial, reason))

    def _check(self, ledger: Ledger) -> None:
        """Refuse a run that could not end, or would draw a refused result again."""
        ledger.at_once("batch", self._batch)
        if self._arms and ledger.budget is None and not isinstance(ledger.items, tuple):
            raise ValueError(
                "without a list of items, a run with arms= would never end: set experiment.budget"
            )
        notes = self._journal.store.notes("refused")
        # Earlier releases wrote a note for a coroutine too.
        reasons = {trial: why for trial, why in notes.items() if "not <coroutine" not in why}
        if (refused := sorted(reasons.keys() & ledger.pending)) and not self._is_over():
            first, *others = refused
            raise ValueError(
                f"the result of trial {first} was refused ({reasons[first]}). {_REFUSED}"
                + (f" The same goes for the trials {others}." if others else "")
            )


def _arguments(trial: Trial) -> tuple[Any, ...]:
    return (trial.arm,) if trial.item is None else (trial.arm, trial.item)


def _call(evaluate: Callable[..., float], arguments: tuple[Any, ...], token: str) -> float:
    """The token makes the call unlike any other, since Dask runs equal calls only once."""
    return evaluate(*arguments)


def _all_that_ended(ended: SimpleQueue[Future[float]]) -> list[Future[float]]:
    while True:
        with suppress(Empty):
            return [ended.get(timeout=_DEAF_WAIT), *(ended.get() for _ in range(ended.qsize()))]


def _result(future: Future[float]) -> float:
    if future.cancelled():
        raise RuntimeError("the call was cancelled, or its executor was shut down")
    return future.result()
