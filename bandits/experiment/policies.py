"""What the names of the rules in an experiment's file stand for.

Every option is written out, so that a new default elsewhere cannot change a stored experiment.
"""

import math
from collections import deque
from dataclasses import replace
from functools import partial
from heapq import heappop, heappush
from typing import Any

import numpy as np
from numpy.random import Philox

from bandits._checks import Floats, Integers
from bandits._display import distinct_labels, named
from bandits._jit import Constant, Stream, Struct, call, kernel
from bandits.algorithms.linear_top_two import LinearTopTwo
from bandits.algorithms.race.evidence import Round
from bandits.algorithms.race.median import MedianRace
from bandits.algorithms.race.state import Race, RaceState, new_race
from bandits.algorithms.strategy import Strategy
from bandits.algorithms.top_two import TopTwo
from bandits.core.protocol import CONTINUE, Sampler, Stopper, Verdict
from bandits.core.state import Problem, State, leader, new_state, record, record_all
from bandits.experiment.audit import BLOCK, Audit, Refutation
from bandits.experiment.estimates import Estimates, Field, KnownScores, Scores
from bandits.experiment.ledger import Certificate, Choice, Ledger, Policy, Quotas, Totals
from bandits.experiment.settings import Settings
from bandits.stopping.linear import LinearMixtureStopping, fit, linear_certifiable_epsilon
from bandits.stopping.mixture import MixtureStopping, certifiable_epsilon

_MANY = 1000  # results: fewer, as between one ask and the next, are quicker taken one by one


def policy_for(settings: Settings, ledger: Ledger) -> Policy:
    return (RacePolicy if settings.method == "race" else TopTwoPolicy)(settings, ledger)


def fewest_in_rounds(problem: Problem) -> tuple[int, int]:
    """An arm's fewest pulls in a race's first round and in a later one, so that σ can be tested."""
    return (1, 1) if problem.rewards.bounded else ((5 if problem.n_arms == 2 else 3) * BLOCK, BLOCK)


class PatientStrategy(Strategy):
    """On Gaussian rewards, it certifies nothing before an audit of the model would have power."""

    def prepare(self, problem: Problem) -> tuple[Sampler, Stopper]:
        sampler, stopper = super().prepare(problem)
        if problem.rewards.bounded:
            return sampler, stopper
        if self.linear:
            each, one = 0, 30
        elif problem.rewards.noise_bound is None:
            each, one = 0, 100
        else:
            each, one = fewest_in_rounds(problem)[0], 0
        wait = _Wait(sampler=sampler, stopper=stopper, each=each, one=one, linear=self.linear)
        return Sampler(_sample, wait, assist=sampler.assist), Stopper(_stop, wait)


class _Wait(Struct):
    sampler: Constant[Sampler]
    stopper: Constant[Stopper]  # it may miss results, since Gaussian rules read only the state
    each: Constant[int]  # results that every arm needs, and is asked for in turn
    one: Constant[int]  # that the leader needs, or any arm if a linear rule may never pull that
    linear: Constant[bool]

    def is_over(self, state: State) -> bool:
        counts = state.counts
        if self.each > 0:
            return state.t >= self.each * counts.size and counts.min() >= self.each
        return (counts.max() if self.linear else counts[leader(state)]) >= self.one

    def reset(self) -> None:
        self.sampler.reset()
        self.stopper.reset()


@kernel
def _sample(state: State, wait: _Wait, rng: Stream) -> int:
    if wait.each > 0 and not wait.is_over(state):
        asked = state.counts + state.pending
        if asked.min() < wait.each:
            return int(asked.argmin())
    return call(wait.sampler, state, rng)


@kernel
def _stop(state: State, wait: _Wait, rng: Stream, exact: bool) -> Verdict:
    if wait.is_over(state):
        return call(wait.stopper, state, rng, exact)
    return CONTINUE, 0.0, math.inf


def _top_two(settings: Settings, linear: bool) -> Strategy:
    goal = {"delta": settings.delta, "epsilon": settings.epsilon}
    if not linear:
        return TopTwo(**goal, stopping=MixtureStopping(**goal))
    algorithm = LinearTopTwo(**goal, stopping=LinearMixtureStopping(**goal, look_every=0))
    algorithm.keep_pair_for = 0
    return algorithm


def _furthest_behind(done: dict[int, int], settings: Settings, trial: int) -> int:
    """An arm that has `done` least. Ties are drawn, so that no pattern in time can favour one."""
    least = min(done.values())
    tied = [arm for arm, count in done.items() if count == least]
    return tied[np.random.default_rng([settings.entropy, trial]).integers(len(tied))]


class TopTwoPolicy:
    """The sampling rule sees every result that has arrived, and the stopping rule the prefix.

    Features that are not trusted have a guide, which chooses half the trials until it would stop.
    """

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings, self._ledger, self._audit = settings, ledger, Audit(settings, ledger)
        is_linear = settings.problem.features is not None
        self._rules = rules = _top_two(settings, is_linear)
        if settings.format > 2:
            self._rules = PatientStrategy(rules.sampling, rules.stopping)
        self._sampler, self._stopper = self._rules.prepare(settings.problem)
        is_guided = settings.features is not None and not is_linear
        self._guide = _top_two(settings, linear=True).prepare(settings.model) if is_guided else None
        self._stopping_rng = Stream(Philox(key=settings.entropy, counter=[0, 0, 0, 1]))
        self._prefix = new_state(settings.problem)
        self._counted = 0  # how many trials `_prefix` has taken in
        self._sampling_rng = Stream(Philox(key=settings.entropy))
        self._sampling_start: Any = self._sampling_rng.bit_generator.state
        self._arrived = new_state(settings.problem)
        self._asked = self._settled = 0  # how many of each `_arrived` has taken in

    def choose(self) -> Choice | None:
        if self.refutation():
            return None
        self._hear()
        state, rng = self._arrived, self._sampling_rng
        if state.unpulled:
            return Choice(int(np.argmin(state.counts + state.pending)))
        # Each trial has its own stream. Making a new generator would double the cost of an ask.
        self._sampling_start["state"]["counter"][2] = len(self._ledger)
        rng.bit_generator.state = self._sampling_start
        if self._guide and rng.random() < 0.5:
            sampler, stopper = self._guide
            if stopper(state, rng)[0] == CONTINUE:
                return Choice(int(sampler(state, rng)))
        return Choice(int(self._sampler(state, rng)))

    def choose_among(self, arms: list[int]) -> Choice | None:
        if self.refutation():
            return None
        self._hear()
        asked = {arm: self._arrived.counts[arm] + self._arrived.pending[arm] for arm in arms}
        return Choice(_furthest_behind(asked, self._settings, len(self._ledger)))

    def judge(self, start: int) -> Certificate | None:
        ledger = self._ledger
        self._count_up_to(max(start, ledger.loaded - 1))
        for trial in range(self._counted, ledger.prefix_end):
            self._counted += 1
            if self._record(self._prefix, trial):
                arm, _, _ = self._stopper(self._prefix, self._stopping_rng)
                if arm != CONTINUE:
                    return Certificate((int(arm),), trial)
        return None

    def refutation(self) -> Refutation | None:
        self._audit.read_on()
        return self._audit.refutation

    def estimates(self) -> Estimates:
        self._count_up_to(self._ledger.prefix_end)
        state = self._prefix
        totals = partial(Totals, state.counts.copy(), state.sums.copy(), state.deviations.copy())
        least_epsilon = partial(self._least_epsilon, self._counted)
        return Estimates(self._settings, totals, least_epsilon, self.refutation())

    def _hear(self) -> None:
        """Take the new asks and outcomes into `_arrived`."""
        ledger, pending = self._ledger, self._arrived.pending
        arms, news = ledger.arms[self._asked :], ledger.settled[self._settled :]
        self._asked, self._settled = len(ledger), len(ledger.settled)
        if len(news) > _MANY:
            np.add.at(pending, np.asarray(arms), 1)
            np.add.at(pending, np.array(ledger.arms)[news], -1)
            record_all(self._arrived, *ledger.results(0, len(ledger), order=news))
            return
        for arm in arms:
            pending[arm] += 1
        for trial in news:
            pending[ledger.arms[trial]] -= 1
            self._record(self._arrived, trial)

    def _record(self, state: State, trial: int) -> bool:
        """Count the trial's result, and say whether it has one."""
        ledger = self._ledger
        if has_result := ledger.states[trial] != "cancelled":
            record(state, ledger.arms[trial], self._settings.gain(ledger.rewards[trial]))
        return has_result

    def _count_up_to(self, end: int) -> None:
        if self._counted < end:
            self._stopper.catch_up(self._prefix, *self._ledger.results(self._counted, end))
            self._counted = end

    def _least_epsilon(self, end: int) -> float:
        """From the first `end` trials, counted afresh: the stopper may have moved on since."""
        problem, delta = self._settings.problem, self._settings.delta
        state, (_, stopper) = new_state(problem), self._rules.prepare(problem)
        stopper.catch_up(state, *self._ledger.results(0, end))
        if isinstance(wait := stopper.memory, _Wait):
            if not wait.is_over(state):
                return math.inf
            stopper = wait.stopper
        if problem.features is None:
            return certifiable_epsilon(state, problem, stopper)
        fitted = fit(problem.features, state.counts, state.sums)
        return linear_certifiable_epsilon(fitted, problem.sigma_for("Experiment"), delta)


class RacePolicy:
    """It asks for a round's trials, and counts the round once it is whole.

    A round gives each arm its next few positions, and is written to the log before any of them is
    asked for. So the time that a result takes cannot change the round in which it counts, a loaded
    score is a result that comes at once, and a cancelled trial is asked for again. Under the
    median, an arm that returns to a list first catches up on the items that it missed.
    """

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings, self._ledger, self._audit = settings, ledger, Audit(settings, ledger)
        self._has_bounds = isinstance(settings.items, tuple) and settings.rewards.bounded
        self._begin(np.arange(len(settings.arms)))
        if self._race.certified:
            raise ValueError(
                "there is nothing to race: the arms all have the same features"
                if settings.items is None
                else f"epsilon, {settings.epsilon:g}, is wider than the scores' whole range, so "
                "any arm would do: give it in the units of the scores"
            )
        self._loaded = 0
        self._known: KnownScores | None = None  # if scores were loaded; rounds narrow its bounds
        self._sure: list[int] = []  # the top arms, if the known scores leave no doubt

    def _begin(self, admitted: Integers) -> None:
        """Race these arms, which the race itself numbers from 0."""
        settings, self._admitted = self._settings, admitted
        n_items = None if settings.items is None else settings.n_positions
        problem = replace(settings.problem, n_arms=len(admitted), n_items=n_items)
        race = Race(delta=settings.delta, epsilon=settings.epsilon, top=settings.top)
        race.fewest = fewest_in_rounds(problem) if settings.format > 2 else (1, 1)
        self._race = new_race(problem, race, rules=settings.rules[1])
        self._is_wanted = np.isin(np.arange(len(settings.arms)), admitted)
        # Each arm's first position after the counted rounds, and after all `_planned` of them:
        self._counted_to = self._planned_to = np.zeros(len(settings.arms), np.int64)
        self._planned = 0
        self._spent: list[int] = []  # the results after each counted round
        self._last_counted = 0  # the latest trial in those rounds
        self._requeue()

    def _requeue(self) -> None:
        """Look again through the uncounted rounds, whose trials and order the field decides."""
        # How many rounds, and how many cancelled trials, the queues have taken in:
        self._queued, self._queued_to = self._race.rounds, self._counted_to
        self._cancelled = 0
        # The positions on which returning arms must catch up:
        self._missed = self._race.missed() if isinstance(self._race, MedianRace) else {}
        # The positions and arms still to be asked for: first those that were missed or cancelled.
        self._vacated = sorted((k, arm) for arm, missed in self._missed.items() for k in missed)
        self._awaited = self._vacated.copy() or None  # by the next step: catching up, or a round
        self._queue: deque[tuple[int, int]] = deque()

    def choose(self) -> Choice | Quotas | None:
        if self.refutation() or self._sure:
            return None
        ledger, race = self._ledger, self._race
        for trial in ledger.cancelled[self._cancelled :]:
            heappush(self._vacated, (ledger.positions[trial], ledger.arms[trial]))
        self._cancelled = len(ledger.cancelled)
        if self._queued < race.rounds:
            self._queued, self._queued_to = race.rounds, self._counted_to
        while not race.certified:
            while self._vacated or self._queue:
                position, arm = heappop(self._vacated) if self._vacated else self._queue.popleft()
                is_due = position >= self._counted_to[arm] or position in self._missed.get(arm, ())
                if is_due and self._is_wanted[arm] and position not in ledger.trial_at[arm]:
                    return Choice(arm, position)
            if self._queued == self._planned:
                return self._plan()
            self._queue.extend(self._trials_of(self._queued, self._queued_to))
            self._queued_to = self._queued_to + self._sizes(self._queued)
            self._queued += 1
        return None

    def choose_among(self, arms: list[int]) -> Choice | None:
        """The earliest gap, since an interval reads no score that lies past one."""
        gaps = {arm: self._ledger.first_gap(arm) for arm in arms}
        arm = _furthest_behind(gaps, self._settings, len(self._ledger))
        return Choice(arm, gaps[arm]) if gaps[arm] < self._settings.n_positions else None

    def judge(self, start: int) -> Certificate | Quotas | None:
        self._read_on()
        if self._sure or self._race.certified:
            arms = self._sure or self._admitted[self._race.leaders].tolist()
            return Certificate(tuple(arms), max(self._last_counted, self._loaded - 1))
        first = int(self._admitted[self._race.ranking[0]])
        is_ahead = self._loaded or self._planned_to[first] in self._ledger.trial_at[first]
        if is_ahead and self._race.rounds == self._planned:
            return self._plan()  # at once, since scores from outside the rounds may fill it
        return None

    def refutation(self) -> Refutation | None:
        self._read_on()
        if not (cycle := self._race.cycle):
            return self._audit.refutation
        names, labels = self._settings.arms, distinct_labels(self._settings.arms)
        chain = ", which loses to ".join(named([k], names, labels) for k in [*cycle, cycle[0]])
        return Refutation(
            "any ranking of the arms",
            f"Wins form a cycle: on most items, {chain.replace(', which', '', 1)}. To compare "
            "averages instead, cap the scores and use Bounded(low, high).",
        )

    def estimates(self) -> Estimates:
        refutation = self.refutation()
        settings, ledger, race = self._settings, self._ledger, self._race
        ranking = self._sure or self._admitted[race.ranking].tolist()
        out_after = dict.fromkeys(set(range(len(settings.arms))) - set(ranking), 0)
        for k in np.flatnonzero(race.dropped_in > 0):
            lasted = race.pulls[k] if settings.items else self._spent[race.dropped_in[k] - 1]
            out_after[int(self._admitted[k])] = int(lasted)
        leaders = ranking[: settings.top] if self._sure or race.rounds else []
        begun = [len(ledger.trial_at[arm]) for arm in range(len(settings.arms))]
        table = means = between = None
        end, is_list = ledger.prefix_end, isinstance(settings.items, tuple)
        if settings.items is None and isinstance(race, RaceState):
            means, between = race.means, race.differences()
        else:
            table = (KnownScores if self._has_bounds else Scores)(settings, ledger, end)
        totals = partial(_totals, ledger, end, table if is_list else None)
        field = Field(ranking, leaders, out_after, begun, race.threshold, means)
        return Estimates(settings, totals, race.least_epsilon(), refutation, field, table, between)

    def _read_on(self) -> None:
        if self._loaded < self._ledger.loaded:
            self._loaded = self._ledger.loaded
            if self._has_bounds:
                self._admit()
        while self._planned < len(self._ledger.rounds):
            self._planned_to = self._planned_to + self._sizes(self._planned)
            self._planned += 1
        race = self._race
        while not (race.certified or race.cycle or self._sure) and self._is_next_whole():
            if isinstance(race, MedianRace) and self._missed:
                race.catch_up({arm: self._take(arm, at) for arm, at in self._missed.items()})
            else:
                self._count()
            # With trusted features, an arm that is out still teaches θ.
            is_changed = (race.survivors != self._is_wanted[self._admitted]).any()
            if self._missed or (is_changed and self._settings.problem.features is None):
                self._is_wanted[self._admitted] = race.survivors
                self._requeue()

    def _admit(self) -> None:
        """Race only the arms that the loaded scores leave a chance, if the order played no part.

        It did in the scores that a revision carries over, so then every arm runs.
        """
        self._known = known = KnownScores(self._settings, self._ledger, self._loaded)
        leaders, (low, high) = known.surest(), known.bounds.T
        admitted = np.union1d(leaders, np.flatnonzero(high > low[leaders[-1]]))
        if len(admitted) == len(leaders):
            self._sure = leaders
        elif not self._settings.revised:
            self._begin(admitted)
        self._end_if_sure()

    def _end_if_sure(self) -> None:
        known, settings = self._known, self._settings
        if known and settings.format > 2 and known.excess(known.surest()) <= settings.epsilon:
            self._sure = known.surest()

    def _plan(self) -> Quotas | None:
        rng = np.random.default_rng([self._settings.entropy, self._planned])
        counts = self._race.plan(rng, pending=self._planned_to[self._admitted] - self._race.pulls)
        if not counts.any():
            return None
        if self._settings.items is not None:
            return {None: int(counts.max())}
        return {int(arm): int(counts[arm]) for arm in np.flatnonzero(counts)}

    def _sizes(self, round_: int) -> Integers:
        """Each arm's number of positions in the round, wanted or not."""
        sizes = np.zeros(len(self._settings.arms), np.int64)
        for arm, size in self._ledger.rounds[round_].items():
            sizes[... if arm is None else arm] = size
        return sizes

    def _trials_of(self, round_: int, starts: Integers) -> list[tuple[int, int]]:
        """The round's positions and arms, in blocks that are each shuffled.

        A block is an item, or else a few trials of every arm. So a slow drift meets all the arms
        alike, and no pattern, such as two machines used in turn, can favour one.
        """
        settings, counts = self._settings, self._sizes(round_) * self._is_wanted
        arms = np.repeat(np.arange(len(counts)), counts)
        within = np.arange(len(arms)) - (counts.cumsum() - counts)[arms]
        n_blocks = counts[arms].min(initial=len(arms)) // (BLOCK if settings.items is None else 1)
        keys = np.random.default_rng([settings.entropy, round_, len(arms)]).random(len(arms))
        order = np.lexsort((keys, within * n_blocks // counts[arms]))
        positions = starts[arms] + within
        return list(zip(positions[order].tolist(), arms[order].tolist(), strict=True))

    def _is_next_whole(self) -> bool:
        if self._race.rounds == self._planned and not self._missed:
            return False
        if self._awaited is None:
            self._awaited = self._trials_of(self._race.rounds, self._counted_to)
        while self._awaited:
            position, arm = self._awaited[-1]
            trial = self._ledger.trial_at[arm].get(position)
            if trial is None or trial >= self._ledger.prefix_end:
                return False
            self._awaited.pop()
        return True

    def _take(self, arm: int, positions: range) -> Floats:
        """The arm's gains at these positions, which count from now on."""
        settings, ledger = self._settings, self._ledger
        trials = [ledger.trial_at[arm][k] for k in positions]
        gains = settings.gain(np.array([ledger.rewards[trial] for trial in trials]))
        self._last_counted = max(self._last_counted, *trials)
        if self._known:
            news, rewards = gains[np.array(trials) >= self._loaded], settings.problem.rewards
            narrowing = news.sum() - len(news) * np.array([rewards.low, rewards.high])
            self._known.bounds[arm] += narrowing / settings.n_positions
        return gains

    def _count(self) -> None:
        settings, race = self._settings, self._race
        starts, sizes = self._counted_to, self._sizes(race.rounds)
        self._counted_to, self._awaited = starts + sizes, None
        counts = (sizes * self._is_wanted)[self._admitted]
        pulled = np.flatnonzero(counts)
        arms = self._admitted[pulled].tolist()
        rows = [self._take(arm, range(starts[arm], self._counted_to[arm])) for arm in arms]
        if settings.items is None:
            sums, deviations = np.zeros((2, len(counts)))
            sums[pulled] = [gains.sum() for gains in rows]
            deviations[pulled] = [len(gains) * gains.var() for gains in rows]
            race.count(Round(counts, sums, deviations))
            self._audit.hear_round(np.repeat(pulled, counts[pulled]), np.concatenate([[], *rows]))
        else:
            race.count(Round.on_items(np.array(rows), arms=pulled, n_arms=len(counts)))
        race.recall()
        self._spent.append(int(race.pulls.sum()))
        self._end_if_sure()


def _totals(ledger: Ledger, end: int, scores: Scores | None) -> Totals:
    """Of a race's trials before `end`, which never change; on a list, of the scores in order."""
    return ledger.totals(*(ledger.results(0, end) if scores is None else scores.in_order))
