"""The bookkeeping of trials, which knows no rule.

The `Ledger` is a function of the log of events. The `Journal` keeps it, and a policy that reads it,
in step with the store, whoever writes and whatever goes wrong.
"""

import hashlib
import math
import threading
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np

from bandits._checks import Floats, Integers, integer
from bandits._read import ItemName, checked_reward
from bandits.experiment.settings import Settings, second_shuffle, seed_at
from bandits.experiment.store import Event, ItemRecord, ItemTrial, Record, Store, T, Trial

MOST_AT_ONCE = 10**6

Quotas = dict[int | None, int]  # each arm's number of trials in a round; None stands for every arm


class Choice(NamedTuple):
    arm: int
    position: int | None = None


class Certificate(NamedTuple):
    arms: tuple[int, ...]
    trial: int  # it rests on the results up to and including this trial's


class Totals(NamedTuple):
    """Each arm's number of gains, their sum, and their squared deviations from their average."""

    counts: Integers
    sums: Floats
    deviations: Floats


class Ledger:
    """What was asked for, what came back, and in which order.

    A trial is *settled* once it is told, cancelled or loaded. The *prefix* is the trials before the
    first that is pending: the time that a result takes cannot change it.

    In a race, each trial has a *position*: that of its item, or else its number within its arm.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings, self._n_arms = settings, len(settings.arms)
        self._model, self._n_positions = settings.rewards, settings.n_positions
        self.items = settings.items  # in the order of the race
        self.n_events = 0
        # For each trial, in arrays, since there may be millions:
        self.arms = array("q")
        self.rewards = array("d")  # NaN if there is none
        self.states: list[str] = []
        self.positions = array("q")
        # For each arm, the trial in each position, unless it was cancelled:
        self.trial_at: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._full_to: defaultdict[int, int] = defaultdict(int)  # no earlier position is free
        self.rounds: list[Quotas] = []
        self.settled = array("q")  # trials, in the order in which they were settled
        self.pending: dict[int, None] = {}  # trials, oldest first
        self.cancelled: list[int] = []  # trials, in the order of cancelling
        self.prefix_end = self.loaded = 0
        self.budget: int | None = None
        self.certificate: Certificate | None = None

    def __len__(self) -> int:
        return len(self.arms)

    @property
    def allowance(self) -> float:
        """How many more trials the budget allows."""
        spent = len(self) - self.loaded - len(self.cancelled)
        return math.inf if self.budget is None else max(self.budget - spent, 0)

    def at_once(self, name: str, n: int) -> float:
        """As many of `n` trials as may be asked for."""
        if (allowed := min(n, self.allowance)) > MOST_AT_ONCE:
            raise ValueError(f"{name} must be at most {MOST_AT_ONCE:,} trials at once, not {n:,}")
        return allowed

    def first_gap(self, arm: int) -> int:
        """The arm's first position that has no trial."""
        while self._full_to[arm] in self.trial_at[arm]:
            self._full_to[arm] += 1
        return self._full_to[arm]

    def results_before(self, trial: int) -> int:
        """How many of the first `trial` trials have a result, if none of them is pending."""
        return trial - sum(cancelled < trial for cancelled in self.cancelled)

    def results(self, start: int, end: int, order: Any = ...) -> tuple[Integers, Floats]:
        """The arms and the gains of those trials, from `start` to `end`, that have a result."""
        arms, rewards = (np.asarray(x[start:end])[order] for x in (self.arms, self.rewards))
        has_result = ~np.isnan(rewards)
        return arms[has_result], self._settings.gain(rewards[has_result])

    def totals(self, arms: Integers, gains: Floats) -> Totals:
        by_arm: Any = partial(np.bincount, arms, minlength=self._n_arms)
        counts, sums = by_arm(), by_arm(gains)
        with np.errstate(invalid="ignore"):  # under the median, a score may be infinite
            return Totals(counts, sums, by_arm((gains - sums[arms] / counts[arms]) ** 2))

    def reshuffled(self, scores: list[Event]) -> list[Event]:
        """Loaded scores bring a new order, as they may come from a race in the present one."""
        if not (scores and self._may_shuffle):
            return scores
        cells = np.array(sorted((score.arm, score.place, score.value) for score in scores), ">f8")
        key = int.from_bytes(hashlib.sha256(cells.tobytes()).digest()[:6]) + 1
        moved_to = second_shuffle(len(self.items or ()), self._settings.entropy, key).argsort()
        moved = [score._replace(place=int(moved_to[score.place])) for score in scores]
        return [Event("shuffle", value=float(key)), *moved]

    def trials(self, ids: Iterable[int]) -> list[Trial]:
        """These trials as the user sees them, with the names of their arms and items."""
        names, arms = self._settings.arms, self.arms
        if self.items is None:
            return [Trial(k, names[arms[k]]) for k in ids]
        return [ItemTrial(k, names[arms[k]], self.item_at(self.positions[k])) for k in ids]

    def records(self) -> list[Record]:
        settings = self._settings
        rows = [
            (k, settings.arms[arm], None if math.isnan(reward) else reward, self.states[k])
            for k, (arm, reward) in enumerate(zip(self.arms, self.rewards, strict=True))
        ]
        if settings.items is None:
            return [Record(*row) for row in rows]
        return [ItemRecord(*row, self.item_at(self.positions[row[0]])) for row in rows]

    def pending_id(self, trial: Trial | int) -> int:
        """The id of a trial that the user hands back, once it is seen to be pending here."""
        if not isinstance(trial, Trial | Real):
            raise TypeError(f"trial must be one of the trials from ask, or its id, not {trial!r}")
        if self._settings.revised and isinstance(trial, ItemTrial):  # it may have another id here
            for k in chain(self.pending.keys() & {trial.id}, self.pending):
                if self.trials([k]) == [ItemTrial(k, trial.arm, trial.item)]:
                    return k
        number = integer("trial", trial.id if isinstance(trial, Trial) else trial, minimum=0)
        self._check_pending(number)
        if not isinstance(trial, Trial):
            return number
        [own] = self.trials([number])
        if trial.arm != own.arm:
            raise ValueError(f"{trial} is from another experiment: here its arm is {own.arm!r}")
        if trial.item not in (None, own.item):
            raise ValueError(f"{trial} is from another experiment: here its item is {own.item!r}")
        return number

    def _check_pending(self, trial: int) -> None:
        if trial in self.pending:
            return
        if not 0 <= trial < len(self):
            raise ValueError(f"trial {trial} has not been asked for")
        if self.states[trial] == "cancelled":
            raise ValueError(f"trial {trial} has been cancelled")
        raise ValueError(f"trial {trial} already has a result, {self.rewards[trial]}")

    def enter(self, kind: str, trial: Any, arm: Any, value: Any, position: Any = None) -> None:
        """Take in an `Event`'s fields. They may come from a damaged file, so all are checked."""
        is_trial, is_number = type(trial) is int, type(value) is float
        is_arm = type(arm) is int and 0 <= arm < self._n_arms
        is_new = is_trial and is_arm and trial == len(self.arms) and self._is_free(arm, position)
        is_count = is_number and value >= 1 and value % 1 == 0
        match kind:
            case "ask" if is_new and value is None:
                self._add(trial, arm, position)
            case "tell" if is_trial and arm is None and is_number:
                self._settle(trial, "told", checked_reward(value, self._model))
            case "load" if is_new and is_number and trial == self.loaded:
                self._add(trial, arm, position)
                self._settle(trial, "loaded", checked_reward(value, self._model))
                self.loaded += 1
            case "cancel" if is_trial and arm is value is None:
                self._settle(trial, "cancelled", math.nan)
                self.cancelled.append(trial)
                if self._n_positions:
                    arm, position = self.arms[trial], self.positions[trial]
                    del self.trial_at[arm][position]
                    self._full_to[arm] = min(self._full_to[arm], position)
            case "round" if self._n_positions and is_trial and is_count and (is_arm or arm is None):
                self._add_quota(trial, arm, int(value))
            case "shuffle" if trial is arm is None and is_count and self._may_shuffle:
                items: Any = self.items
                order = second_shuffle(len(items), self._settings.entropy, int(value))
                self.items = tuple(items[k] for k in order)
            case "budget" if trial is arm is value is None:
                self.budget = None
            case "budget" if trial is arm is None and is_count:
                self.budget = int(value)
            case "certify" if is_trial and is_arm and value is None and self._may_certify(trial):
                earlier = self.certificate.arms if self.certificate else ()
                self.certificate = Certificate((*earlier, arm), trial)
            case _:
                fields = kind, trial, arm, value
                raise ValueError(f"event {self.n_events + 1} makes no sense: {fields}")
        self.n_events += 1

    @property
    def _may_shuffle(self) -> bool:
        return self._settings.format > 2 and isinstance(self.items, tuple) and not len(self)

    def item_at(self, position: int) -> ItemName:
        if isinstance(self.items, tuple):
            return self.items[position]
        return seed_at(position, self._settings.entropy)

    def _is_free(self, arm: int, position: Any) -> bool:
        if not self._n_positions:
            return position is None
        is_position = type(position) is int and 0 <= position < self._n_positions
        return is_position and position not in self.trial_at[arm]

    def _add_quota(self, round_: int, arm: int | None, count: int) -> None:
        if round_ == len(self.rounds):
            self.rounds.append({})
        if not 0 <= round_ == len(self.rounds) - 1 or arm in self.rounds[-1]:
            raise ValueError(f"event {self.n_events + 1} changes round {round_}")
        self.rounds[-1][arm] = count

    def _add(self, trial: int, arm: int, position: int | None) -> None:
        self.arms.append(arm)
        self.rewards.append(math.nan)
        self.states.append("pending")
        self.pending[trial] = None
        if position is not None:
            self.positions.append(position)
            self.trial_at[arm][position] = trial

    def _settle(self, trial: int, state: str, reward: float) -> None:
        self._check_pending(trial)
        del self.pending[trial]
        self.states[trial], self.rewards[trial] = state, reward
        self.settled.append(trial)
        while self.prefix_end < len(self.arms) and self.prefix_end not in self.pending:
            self.prefix_end += 1

    def _may_certify(self, trial: int) -> bool:
        """There is one certificate, with an event for each of its arms. It rests on the prefix."""
        if self.certificate is None:
            return 0 <= trial < self.prefix_end
        return trial == self.certificate.trial and len(self.certificate.arms) < self._settings.top


class Policy(Protocol):
    """A method, made from the settings and a `Ledger`, which it reads and never writes.

    It is told nothing: at each call it reads on from where it left off. Its answers must depend on
    the settings and the ledger alone, since other processes add to the ledger, and a new policy
    takes over on reopening and after an interrupt.

    `choose` and `judge` may answer with the quotas of a new round. They are entered, and the
    question is put again.
    """

    def choose(self) -> Choice | Quotas | None:
        """The next trial, which is then entered; or None, to wait for those that are pending."""

    def choose_among(self, arms: list[int]) -> Choice | None:
        """The next trial of one of the user's own choice of arms, after a verdict too."""

    def judge(self, start: int) -> Certificate | Quotas | None:
        """The first verdict on the prefix, whose trials from `start` on have just joined it.

        The earlier ones have been judged, perhaps by another release: they count, but bring no
        verdict. Loaded rows count only as a whole, as they may have been sorted by their rewards.
        """

    def refutation(self) -> Any:
        """What the prefix proves against the model, or None. After that, nothing is chosen."""

    def estimates(self) -> Any:
        """What a `Status` needs of the prefix, which later results must leave as they are."""


class Journal:
    """The store is the truth. The ledger and the policy can always be rebuilt from it.

    `enter`, `judge`, `is_over` and `estimates` are for a function given to `read` or `write`.
    """

    store: Store  # given afterwards, so that a model which the rules refuse makes no file

    def __init__(self, settings: Settings, method: Callable[[Settings, Ledger], Policy]) -> None:
        self.settings, self._method = settings, method
        self._lock = threading.RLock()
        self._begin_afresh()

    def read(self, work: Callable[[Ledger], T]) -> T:
        """Call `work` with the ledger, up to date."""
        return self._transact(work, write=False)

    def write(self, work: Callable[[Ledger], T]) -> T:
        """The same; and what it enters is stored whole or not at all."""
        return self._transact(work, write=True)

    def ask(self, n: int, arms: list[int] | None = None) -> list[Trial]:
        def choose(ledger: Ledger) -> list[Trial]:
            if ledger.certificate and arms is None:
                return []
            first, allowed, policy = len(ledger), ledger.at_once("n", n), self._policy
            next_choice = policy.choose if arms is None else partial(policy.choose_among, arms)
            self._in_doubt = True
            events: list[Event] = []
            while len(ledger) < first + allowed and (choice := next_choice()) is not None:
                if isinstance(choice, Choice):
                    events.append(Event("ask", len(ledger), choice.arm, place=choice.position))
                    ledger.enter(*events[-1])
                else:
                    events += self._entered(self._round(choice))
            self.store.append(events)
            if allowed and not ledger.pending:  # other arithmetic may have ended a stored race
                self.judge(ledger.prefix_end)
            return ledger.trials(range(first, len(ledger)))

        return self.write(choose)

    def settle(self, trial: Trial | int, reward: float | None) -> None:
        """Tell the trial's reward or, if that is None, cancel it."""

        def enter(ledger: Ledger) -> None:
            number = ledger.pending_id(trial)
            self.enter([Event("cancel" if reward is None else "tell", number, None, reward)])

        self.write(enter)

    def enter(self, events: list[Event]) -> None:
        """Take in events, and the verdict that they bring about."""
        self._in_doubt = True
        ledger, start = self._ledger, self._ledger.prefix_end
        self.store.append(self._entered(events))
        if ledger.prefix_end > start:
            self.judge(start)

    def judge(self, start: int) -> None:
        """Enter any verdict on the prefix, whose trials from `start` on are new to it."""
        self._in_doubt = True
        while self._ledger.certificate is None and (answer := self._policy.judge(start)):
            if isinstance(answer, Certificate):
                events = [Event("certify", answer.trial, arm) for arm in answer.arms]
            else:
                events = self._round(answer)
            self.store.append(self._entered(events))

    def is_over(self) -> bool:
        self._in_doubt = True
        return bool(self._ledger.certificate or self._policy.refutation())

    def estimates(self) -> Any:
        self._in_doubt = True
        return self._policy.estimates()

    def close(self) -> None:
        with self._lock:
            self.store.close()

    def _round(self, quotas: Quotas) -> list[Event]:
        number = len(self._ledger.rounds)
        return [Event("round", number, arm, float(count)) for arm, count in quotas.items()]

    def _entered(self, events: list[Event]) -> list[Event]:
        for event in events:
            self._ledger.enter(*event)
        return events

    def _begin_afresh(self) -> None:
        self._ledger = Ledger(self.settings)
        self._policy = self._method(self.settings, self._ledger)
        self._in_doubt = False  # whether either may be half changed, or ahead of the store

    def _transact(self, work: Callable[[Ledger], T], *, write: bool) -> T:
        with self._lock:
            result = self.store.transact(lambda: work(self._caught_up()), write=write)
            self._in_doubt = False
            return result

    def _caught_up(self) -> Ledger:
        if self._in_doubt:
            self._begin_afresh()
        if self.store.path is None and self._ledger.n_events:  # nobody else writes to memory
            return self._ledger
        self._in_doubt = True
        try:
            for fields in self.store.events(after=self._ledger.n_events):
                self._ledger.enter(*fields)
        except ValueError as error:
            raise self.store.damaged(error) from error
        self._in_doubt = False
        return self._ledger
