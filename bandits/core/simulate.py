"""Many runs of an algorithm on a bandit, shared among threads or an executor's workers."""

from collections.abc import Callable, Collection
from concurrent import futures
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandits._checks import Booleans, Floats, Integers, Seed, generator, integer, of_type
from bandits._jit import CORES, release_compiler
from bandits._progress import TITLE, progress
from bandits._span import check_size, is_linear
from bandits.core.own_rule import ReadersFault
from bandits.core.protocol import Algorithm, Outcome, PhasedAlgorithm
from bandits.core.runners import Job, PhasedRunner, Runner
from bandits.core.state import Problem
from bandits.instances import Bandit, CustomBandit, ReplayBandit
from bandits.rewards import Gaussian, Median, RewardModel, reward_model
from bandits.theory.divergence import bernoulli_kl
from bandits.theory.regret import LARGEST_BUDGET, checked_budget

MOST_RUNS, MOST_COUNTS = 10**7, 5 * 10**8
_FALSE_ALARM = 1e-3  # of the test of a custom bandit's means
_CHUNKS = 32  # for an executor


@dataclass(frozen=True, eq=False)
class Trace:
    """The path of one run.

    Attributes
    ----------
    t : ndarray
        The rounds at which the stopping rule was tested, counted from 1.
    pulls, rewards : ndarray
        The arm and the reward of each round. They are empty for a batched algorithm.
    statistic, threshold : ndarray
        The two sides of the stopping rule, at each of `t`; NaN if the rule is your own function.
    """

    t: Integers
    pulls: Integers
    rewards: Floats
    statistic: Floats
    threshold: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """Independent runs of one algorithm on one bandit. Arrays have one entry for each run.

    Attributes
    ----------
    label : str
        The algorithm's name.
    recommendation : ndarray
        The arm recommended, or for `Race` with ``top > 1`` the arms, runs × `top`. For a capped run
        it is only a guess.
        If the bandit has targets, it numbers those.
    counts : ndarray
        The pulls of each arm, runs × K.
    stopped : ndarray
        False for a run that reached `max_pulls`. Such a run certifies nothing.
    simple_regret : ndarray
        The gap of the recommended arm. For several, how far the best arm left out lies above the
        worst of them, or 0.
    errors : ndarray
        True for a run that stopped, with a simple regret of more than ε. Under `Median`, for one
        whose answer is more than ε behind some rival on most items.
    proved : bool
        Whether the algorithm's guarantee is proved for the reward model that it was told, and that
        model is true of the bandit. For a linear algorithm the means must be linear too. It is
        False on a `ReplayBandit`, and on a `CustomBandit` whose draws contradict its means.
    traces : list of Trace or None
        The runs' paths, if they were asked for.
    replayed : bool
        True on a `ReplayBandit`. All the runs then read one sample, so they are not independent,
        and no standard error is shown.
    """

    label: str
    recommendation: Integers
    counts: Integers
    stopped: Booleans
    simple_regret: Floats
    errors: Booleans
    proved: bool
    traces: list[Trace] | None
    replayed: bool = False

    @property
    def stopping_time(self) -> Integers:
        """The number of pulls."""
        return self.counts.sum(axis=1)

    @property
    def capped(self) -> int:
        """How many runs reached `max_pulls`."""
        return int((~self.stopped).sum())

    def __len__(self) -> int:
        return len(self.stopped)

    def __repr__(self) -> str:
        kind = "of one replayed sample" if self.replayed else "(mean ± standard error)"
        runs = "1 run" if len(self) == 1 else f"{len(self):,} runs {kind}"
        rows = {
            "pulls": self._average(self.stopping_time, ",.1f"),
            "simple regret": self._average(self.simple_regret, ".3g"),
            "error rate": self._average(self.errors, ".3g"),
            "capped runs": f"{self.capped:,}" + (", which certify nothing" if self.capped else ""),
            "guarantee": "proved" if self.proved else "not proved",
        }
        lines = [f"  {name:<15}{value}" for name, value in rows.items()]
        return "\n".join([f"{self.label}, {runs}", *lines])

    def _average(self, values: np.ndarray, style: str) -> str:
        if values.size == 1 or self.replayed:
            return f"{values.mean():{style}}"
        return f"{values.mean():{style}} ± {values.std(ddof=1) / np.sqrt(values.size):{style}}"


def simulate(
    algorithm: Algorithm,
    bandit: Bandit,
    *,
    runs: int = 1,
    rng: Seed = None,
    rewards: RewardModel | None = None,
    max_pulls: int | None = None,
    trace: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Runs:
    """Run an algorithm on a bandit, independently, many times.

    For one seed, run i is the same whatever `runs`, `workers` and `executor` are. Rewards and the
    algorithm draw from separate streams.

    Parameters
    ----------
    algorithm : Algorithm
        Such as ``TrackAndStop(delta=0.05)``.
    bandit : Bandit
        The truth, which only an oracle sees.
    runs : int
        The number of runs: at most 10⁷, and at most 5·10⁸/K, since every run's counts are kept.
    rng : int or numpy.random.Generator, optional
        The source of all randomness.
    rewards : Bernoulli, Bounded, Gaussian or Median, optional
        What the algorithm is told about the rewards; by default the bandit's own model.
    max_pulls : int, optional
        A run that gets this far, or to 2⁵³, ends with ``stopped`` false. The default is the budget,
        if there is one; 10¹² for a batched algorithm, or 10⁸ on a `CustomBandit`; and otherwise
        2·10⁷ or 5·10⁸/K, whichever is less, or a tenth of that for a rule in plain Python.
    trace : bool
        Keep each run's path, at 40 bytes a pull.
    workers : int, optional
        The number of threads. By default compiled rules use every core, and most batched
        algorithms one. Your own code in plain Python, a `CustomBandit` included, always gets one.
    executor : concurrent.futures.Executor, optional
        Run there instead: a process pool, say, or Dask's ``client.get_executor()``.

    Returns
    -------
    Runs

    Examples
    --------
    >>> from bandits import BernoulliBandit, TrackAndStop, simulate
    >>> runs = simulate(TrackAndStop(delta=0.05), BernoulliBandit([0.7, 0.4]), runs=10, rng=0)
    >>> runs.counts.shape, runs.capped, runs.proved
    ((10, 2), 0, True)
    """
    of_type("algorithm", algorithm, Algorithm, "one such as TopTwo(delta=0.05)")
    of_type("bandit", bandit, Bandit, "one such as GaussianBandit([1, 0])")
    of_type("executor", executor, Executor | None, "a concurrent.futures.Executor")
    runs = integer("runs", runs)
    workers = None if workers is None else integer("workers", workers)
    if runs > (most := min(MOST_RUNS, MOST_COUNTS // bandit.n_arms)):
        raise ValueError(f"runs must be at most {most:,} with {bandit.n_arms:,} arms, not {runs:,}")
    with ReadersFault():
        problem, cap = _problem(algorithm, bandit, rewards), _cap(algorithm, bandit, max_pulls)
        entropy = int.from_bytes(generator(rng).bytes(16))
        job = Job(algorithm, problem, bandit._source, entropy, cap, bool(trace))
        release_compiler()
        if executor is None:
            outcomes, drawn = _run_in_threads(job, runs, workers)
        else:
            outcomes, drawn = _run_on_executor(job, runs, executor)

    recommendation = np.array([outcome.recommendation for outcome in outcomes], np.int64)
    stopped = np.array([outcome.stopped for outcome in outcomes], bool)
    regret, told = _regret(bandit, recommendation), problem.rewards
    if isinstance(told, Median):
        is_wrong = _loses_most_items(bandit, recommendation, algorithm.epsilon)
    else:
        is_wrong = regret > algorithm.epsilon + bandit._rounding
    return Runs(
        label=algorithm.label,
        recommendation=recommendation,
        counts=np.array([outcome.counts for outcome in outcomes], np.int64),
        stopped=stopped,
        simple_regret=regret,
        errors=stopped & is_wrong,
        proved=_is_proved(algorithm, bandit, told) and _means_hold(bandit, drawn),
        traces=[_trace(*outcome.trace) for outcome in outcomes] if trace else None,
        replayed=isinstance(bandit, ReplayBandit),
    )


def _run_in_threads(job: Job, runs: int, workers: int | None) -> tuple[list[Outcome], Floats]:
    """The calling thread only waits, so that it can take an interrupt and halt the others."""
    halt, waiting = np.zeros(1, np.int64), iter(range(runs))
    first = job.runner(halt)
    runners = [first, *(job.runner(halt) for _ in range(1, min(_threads(first, workers), runs)))]
    outcomes: dict[int, Outcome] = {}

    def work(runner: Callable[[int], Outcome]) -> None:
        for run in waiting:
            outcomes[run] = runner(run)

    with ThreadPoolExecutor(len(runners)) as pool:
        try:
            _wait([pool.submit(work, runner) for runner in runners], job, runs, outcomes.__len__)
        finally:
            halt[0] = 1
    return [outcomes[run] for run in range(runs)], first.drawn  # a custom bandit has no other


def _run_on_executor(job: Job, runs: int, executor: Executor) -> tuple[list[Outcome], Floats]:
    """After an interrupt, the chunks that have not started are cancelled."""
    job.runner(np.zeros(1, np.int64))  # refuses a bad job here, before any is sent
    size = -(-runs // _CHUNKS)
    numbers = [range(start, min(start + size, runs)) for start in range(0, runs, size)]
    chunks = [executor.submit(_run_chunk, job, some) for some in numbers]
    try:
        _wait(chunks, job, runs, lambda: min(size * sum(chunk.done() for chunk in chunks), runs))
    finally:
        for chunk in chunks:
            chunk.cancel()
    parts, drawn = zip(*(chunk.result() for chunk in chunks), strict=True)
    return [outcome for part in parts for outcome in part], np.sum(drawn, axis=0)


def _run_chunk(job: Job, numbers: range) -> tuple[list[Outcome], Floats]:
    runner = job.runner(np.zeros(1, np.int64))
    return list(map(runner, numbers)), runner.drawn


def _wait(busy: Collection[Future[Any]], job: Job, runs: int, finished: Callable[[], int]) -> None:
    """In short spells: an endless wait misses a cancellation, and on Windows Ctrl-C too."""
    with progress(runs, TITLE.get() or job.algorithm.label, unit="run") as bar:
        while busy:
            done, busy = futures.wait(busy, timeout=0.2, return_when=futures.FIRST_EXCEPTION)
            if any(future.cancelled() for future in done | busy):
                raise CancelledError("the executor cancelled the runs, as it does at a shutdown")
            for future in done:
                future.result()
            bar.update(finished() - bar.n)


def _trace(
    t: Any = (), statistic: Any = (), threshold: Any = (), pulls: Any = (), rewards: Any = ()
) -> Trace:
    t, pulls = np.asarray(t, np.int64), np.asarray(pulls, np.int64)
    return Trace(t, pulls, *(np.asarray(part, float) for part in (rewards, statistic, threshold)))


def obstacle(algorithm: Algorithm, bandit: Bandit, rewards: RewardModel | None) -> str:
    """Why the pair cannot run, or "". No code of a reader's is called, so no bug is hidden."""
    try:
        problem = _problem(algorithm, bandit, rewards)
        job = Job(algorithm, problem, bandit._source, 0, bandit.n_arms, trace=False)
        with ReadersFault():
            runner = job.runner(np.zeros(1, np.int64))
        if isinstance(runner, PhasedRunner) and not algorithm.is_plain_python:
            next(runner.start(generator(0), bandit.n_arms), None)
    except ValueError as refusal:
        return str(refusal)
    return ""


def _problem(algorithm: Algorithm, bandit: Bandit, rewards: RewardModel | None) -> Problem:
    """A wrong σ is allowed, to study its effect. Rewards outside a stated range are not."""
    own, truth = bandit.rewards, bandit if algorithm.oracle else None
    told = own if rewards is None else reward_model(rewards, on_items=bandit.n_items is not None)
    if own.low < told.low or own.high > told.high:
        raise ValueError(f"rewards={told} must cover the range of the bandit's own model, {own}")
    if algorithm.budget:
        checked_budget(algorithm.budget, bandit.n_arms)
    if algorithm.linear and bandit.features is not None:
        check_size(bandit.features, algorithm.label)
    bound, theta = algorithm.norm_bound, getattr(bandit, "theta", None)
    # The margin lets norm_bound be the norm itself, however it was rounded.
    if bound and theta is not None and bound < (norm := np.linalg.norm(theta)) * (1 - 1e-12):
        raise ValueError(f"norm_bound must be at least ‖θ‖ = {norm}, not {bound}")
    if bandit.targets is not None and not algorithm.takes_targets:
        raise ValueError(
            f"{algorithm.label} can only choose among the arms that it pulls, and this bandit has "
            "targets. Use RAGE or Race"
        )
    if bandit.n_items is not None and not algorithm.takes_items:
        raise ValueError(
            f"{algorithm.label} needs independent rewards, and cannot run on a BenchmarkBandit. "
            "Use Race, or resample the scores with EmpiricalBandit"
        )
    return Problem(bandit.n_arms, told, bandit.features, truth, bandit.targets, bandit.n_items)


def _regret(bandit: Bandit, recommendation: Integers) -> Floats:
    """How far the best arm left out lies above the worst arm recommended, or 0."""
    gaps = bandit.gaps
    if recommendation.ndim == 1:
        return gaps[recommendation]
    regrets = [gaps[arms].max() - np.delete(gaps, arms).min() for arms in recommendation]
    return np.maximum(regrets, 0.0)


def _loses_most_items(bandit: Bandit, recommendation: Integers, epsilon: float) -> Booleans:
    """Whether an arm left out beats one recommended by over ε on more items than not."""
    scores = bandit._source.values.reshape(bandit.n_arms, -1)

    def loses(arms: Integers) -> bool:
        rivals = np.delete(scores, arms, axis=0)
        return any(np.sign(scores[a] - rivals + epsilon).sum(axis=1).min() < 0 for a in arms)

    return np.array([loses(np.atleast_1d(arms)) for arms in recommendation])


def _is_proved(algorithm: Algorithm, bandit: Bandit, told: RewardModel) -> bool:
    if isinstance(bandit, ReplayBandit):
        return False  # nothing says that its rows were drawn at random: they may be sorted
    if isinstance(bandit, CustomBandit) and isinstance(told, Gaussian):
        return False  # unlike a range, this cannot be checked of a reader's draws
    own, features = bandit.rewards, bandit.features
    if algorithm.linear and features is not None and not is_linear(features, bandit.means):
        return False
    if isinstance(told, Gaussian):  # a weaker bound on σ is true too
        is_true = not own.bounded and (told.noise_bound or np.inf) >= (own.noise_bound or np.inf)
    else:  # the range has been checked
        is_true = own.binary or not told.binary
    return is_true and algorithm.proved(told)


def _means_hold(bandit: Bandit, drawn: Floats) -> bool:
    """Whether the draws fit the stated means, by Chernoff's bound with a union over arms and n."""
    rewards, (counts, sums) = bandit.rewards, drawn
    for arm in np.flatnonzero(counts):
        n, ends = counts[arm], np.array([sums[arm] / counts[arm], bandit.means[arm]])
        average, mean = np.clip((ends - rewards.origin) / rewards.unit, 0, 1)
        if n * bernoulli_kl(average, mean) > np.log(2 * counts.size * n * (n + 1) / _FALSE_ALARM):
            return False
    return True


def _cap(algorithm: Algorithm, bandit: Bandit, max_pulls: int | None) -> int:
    n_arms = bandit.n_arms
    if max_pulls is not None:
        return min(integer("max_pulls", max_pulls, minimum=n_arms), LARGEST_BUDGET)
    if algorithm.budget:
        return algorithm.budget
    if isinstance(algorithm, PhasedAlgorithm):
        return 10**8 if isinstance(bandit, CustomBandit) else 10**12
    cap = min(2 * 10**7, 5 * 10**8 // n_arms)
    return max(cap // 10 if algorithm.is_plain_python else cap, n_arms)


def _threads(runner: Runner, workers: int | None) -> int:
    """Threads help only code that releases the GIL, and a reader's may not be safe in them."""
    if runner.source.draw or runner.job.algorithm.is_plain_python:
        return 1
    is_compiled = not isinstance(runner, PhasedRunner) or runner.kernel_run
    return workers or (CORES if is_compiled else 1)
