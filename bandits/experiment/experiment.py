"""Ask for trials, tell their results, and stop with a guarantee."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Executor
from inspect import signature
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from bandits._checks import Seed, generator, integer
from bandits._display import one_line
from bandits._read import ArmName, ItemName, checked_reward, feature_rows
from bandits.experiment.ledger import Journal, Ledger
from bandits.experiment.load import load_events, revision
from bandits.experiment.policies import policy_for
from bandits.experiment.run import Evaluation
from bandits.experiment.settings import Settings, arm_names, chosen_method, own_stream, shuffled
from bandits.experiment.status import Status
from bandits.experiment.store import NOTES, Event, Record, Store, Trial
from bandits.rewards import RewardModel


class Experiment:
    """Find the best of several arms from real evaluations, which may come late or in batches.

    It samples with `TopTwo`, and stops with the mixture rule. The chance that it ever certifies an
    arm more than ``epsilon`` from the best is at most ``delta``, provided that each result is a
    fresh, independent draw from its arm's fixed law, and that ``rewards`` is true of that law. It
    tests what it can of this, and ends as "refuted" if a test fails. Results may arrive in any
    order: the rule counts them in the order of asking, up to the first that is still pending.

    A *race* instead drops arms as it goes, and compares them only within a round of trials, so time
    may move all the means alike from round to round. Each round is shuffled, which eases a drift
    within it, though the theorem does not cover that. With ``items``, every arm still in is scored
    on the same items, in an order that is shuffled here. An arm's mean is then its average over all
    the items, and scores may be correlated in any way. No arm is scored twice on an item, so the
    race ends, at the latest, with a finished table. A score must not depend on the time, the load
    or the standings: make a timeout part of its definition.

    Parameters
    ----------
    arms : iterable of str or numbers
        Different names, from two to a million.
    rewards : Bernoulli, Bounded, Gaussian or Median
        What is known of the results. It has no default, since the guarantee rests on it. So that a
        Gaussian model can be tested, a verdict needs 12 results an arm (20 if there are two arms);
        under ``Gaussian("unknown")``, 100 of the winner. `Median` needs ``items``, and takes any
        scores, of 2,000 arms at most. It compares arms by who wins more items, not by their means.
    delta : float
        The chance of error allowed.
    epsilon : float, default 0
        Any arm within this of the best will do. At 0, tied best arms may keep it going for ever.
    direction : {"maximize", "minimize"}
    features : array of shape (K, d), data frame or dict, optional
        A row for each arm: 10⁵ rows and 10⁷ numbers at most. Rows with labels are matched to the
        arms by name. Add a column of ones for an intercept; a race adds its own. The noise level
        must be known, or the rewards bounded. The status shows the linear model's favourite early,
        and the model steers half of top-two's trials until it is sure, but only the arms' own
        results certify.
    trust_features : bool, default False
        Certify on the model, with `LinearTopTwo` or a linear race. That can save most of the
        trials, and is sound only if the means are exactly linear in the features. The trials that
        would refute a false model are seldom asked for.
    budget : int, optional
        The most trials to ask for. Cancelled trials and loaded results are not counted.
    path : str or path, optional
        A new SQLite file on a local disk. Each call is flushed to it before it returns, which takes
        milliseconds. Threads may share an experiment, and processes may each open the file. Without
        it, nothing is kept unless you `save`.
    rng : int or numpy.random.Generator, optional
        The source of the rules' randomness, and of the items' order, which other arms and loaded
        scores change too. With neither, take a new seed for arms tuned on an earlier race's items.
    method : {"top-two", "race"}, optional
        The default is top-two, unless ``items`` or ``top`` need a race. A race takes a known noise
        level, bounded rewards or `Median`, and arms × ``top`` of 10⁵ at most.
    items : iterable of str or int, or "seeds", optional
        Different names for a benchmark's items, a million at most; or "seeds", for a supply of
        different random integers below 2³⁰. Rewards must be bounded or `Median`, with no features.
    top : int, default 1
        How many arms to find. No other arm will be more than ``epsilon`` better than any of them.

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import Bernoulli, Experiment
    >>> rng, cure_rate = np.random.default_rng(1), {"placebo": 0.2, "low": 0.3, "high": 0.8}
    >>> experiment = Experiment(cure_rate, rewards=Bernoulli(), delta=0.01, rng=0)
    >>> while trials := experiment.ask(8):
    ...     for trial in trials:
    ...         experiment.tell(trial, rng.random() < cure_rate[trial.arm])
    >>> experiment.status.state, experiment.status.best
    ('certified', 'high')

    The best two of four solvers on 300 problems, without scoring each on all of them:

    >>> benchmark = Experiment(
    ...     [10, 150, 250, 20], items=range(300), top=2, rewards=Bernoulli(), delta=0.01, rng=0
    ... )
    >>> status = benchmark.run(lambda skill, difficulty: skill > difficulty)
    >>> status.top, status.pulls < 4 * 300
    ((250, 150), True)
    """

    def __init__(
        self,
        arms: Iterable[ArmName],
        *,
        rewards: RewardModel,
        delta: float,
        epsilon: float = 0,
        direction: str = "maximize",
        features: ArrayLike | Mapping[Any, ArrayLike] | None = None,
        trust_features: bool = False,
        budget: int | None = None,
        path: str | os.PathLike[str] | None = None,
        rng: Seed = None,
        method: str | None = None,
        items: Iterable[ItemName] | None = None,
        top: int = 1,
    ) -> None:
        names, rng = arm_names(arms), generator(rng)
        rng = rng if items is None else own_stream(rng, names)
        settings = Settings(
            arms=names,
            rewards=rewards,
            delta=delta,
            epsilon=epsilon,
            direction=direction,
            features=None if features is None else feature_rows(features, arms, names),
            entropy=int.from_bytes(rng.bytes(16)),
            method=chosen_method(method, top, items is not None),
            items=shuffled(items, rng),
            top=top,
            trust_features=trust_features,
        )
        self._create(settings, [] if budget is None else [_budget_event(budget)], path)

    def _create(
        self, settings: Settings, events: list[Event], path: str | os.PathLike[str] | None
    ) -> None:
        self._settings, self._journal = settings, Journal(settings, policy_for)
        file = None if path is None else _absolute(path)
        stored = settings.to_stored() if file else {}
        self._journal.store = Store.create(file, stored, events, settings.format)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Resume an experiment from its file; it goes on exactly as if it had never stopped.

        Raises FileNotFoundError if there is no file, and ValueError if the file is not an
        experiment, is damaged or has a newer format.
        """
        experiment = cls.__new__(cls)
        store = Store.open(_absolute(path))
        try:
            try:
                stored = store.transact(store.settings, write=False)
                experiment._settings = Settings.from_stored(stored, store.format)
                experiment._journal = Journal(experiment._settings, policy_for)
            except (KeyError, OverflowError, TypeError, ValueError) as error:
                raise store.damaged(f"its settings cannot be read ({error})") from error
            experiment._journal.store = store
            experiment._journal.read(len)
        except BaseException:
            store.close()
            raise
        return experiment

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a copy of the experiment as it stands, which `open` resumes.

        Later results reach the copy only when you save again. Any other file at ``path`` is left
        alone, with a FileExistsError. Go on with the experiment or with its copy: to try both and
        keep the better verdict would give chance a second try.
        """
        store = self._journal.store
        self._journal.read(lambda _: store.copy_to(_absolute(path), self._settings.to_stored()))

    def ask(self, n: int = 1, arms: Iterable[ArmName] | None = None) -> list[Trial]:
        """Choose ``n`` trials, a million at most, allowing for those that are pending.

        Under top-two, until every arm has a result, they go to the arms with the fewest trials, in
        order. A race goes on to its next round without waiting for the last. The list is shorter if
        the budget or the items run out, and empty once the state is certified or refuted.

        With ``arms``, the trials go to those arms alone, whether they are in or out, and after a
        verdict too. That narrows `Status.differences`, and costs no validity. Each arm gets the
        first items that it lacks; under top-two, the arm with the fewest trials goes next. The
        budget still holds. A race without items takes no ``arms``.
        """
        return self._journal.ask(integer("n", n, minimum=0), self._chosen(arms))

    def tell(self, trial: Trial | int, reward: float) -> None:
        """Record the result of a pending trial, given as itself or as its id.

        A reward within rounding of an end of the range counts as that end. One that the model
        rules out, or a trial that is not pending, raises an error and changes nothing; do not then
        draw the result again, since dropping extreme results biases the mean. A result told after
        the verdict is recorded, and the verdict stands unless the result refutes it.
        """
        self._journal.settle(trial, checked_reward(reward, self._settings.rewards))

    def cancel(self, trial: Trial | int) -> None:
        """Give up a pending trial, so that later results can count, and refund it to the budget.

        The guarantee then assumes that the cancellation had nothing to do with the result that the
        trial would have given, or with those of later trials. A timeout seldom qualifies: tell it
        as a bad reward instead. Nor need a power cut, since the trials that it catches are the slow
        ones: it qualifies only if the time that a trial takes is unrelated to its result.

        A race never shrinks a round, so it asks for the same arm and item again, unless that arm is
        out. That is always sound if the second try gives the score that the first would have given.
        To be rid of an item that cannot be scored, tell a fixed score for it.
        """
        self._journal.settle(trial, None)

    def load(self, arms: Any, rewards: Any = None, *, items: Any = None) -> None:
        """Begin with results collected earlier; possible once, and only before the first `ask`.

        The guarantee assumes that the rows are *all* the results of the earlier work, none being
        missing or dropped because of its value, and that they played no part in choosing the arms
        or the settings. The earlier work may have been adaptive, and the rows may be in any order,
        since the stopping rule sees them only as a whole. One bad row, and none is loaded. A table
        in which items repeat is refused: give the experiment its ``items``.

        With ``items``, load whichever scores you have. A score counts only when the shuffled order
        comes to its item, so it saves an evaluation and biases nothing. Except under `Median`, arms
        that the scores rule out for certain never start, so a whole table gives the exact answer. A
        missing score (NaN) is asked for if it is needed: so if scores are random, do not leave out
        the unlucky ones. To go on with an earlier race, `open` or `revise` it: loading its scores
        begins another, in a new order. A race without a list of items takes no earlier results.

        Parameters
        ----------
        arms : sequence of names, or table
            The arm of each result. Alone, a data frame or dict with columns "arm" and "reward".
            Each row is one result, so a table with a column "count" is refused. With items, it has
            a column "item" too; or it is a data frame whose index or first column names the arms,
            and whose columns name the items. It may come from pandas, polars or Arrow.
        rewards : sequence of numbers, optional
            The results, as in ``load(frame["model"], frame["score"])``.
        items : sequence of names, optional
            The item of each of those results.
        """
        events = load_events(arms, rewards, items, self._settings)

        def enter(ledger: Ledger) -> None:
            if len(ledger):
                raise ValueError(
                    "load works once, before the first ask, so that no result counts twice; "
                    f"this experiment already has {len(ledger)} trials"
                )
            self._journal.enter(ledger.reshuffled(events))

        self._journal.write(enter)

    def revise(
        self,
        *,
        add: Iterable[ArmName] = (),
        remove: Iterable[ArmName] = (),
        scores: Mapping[tuple[ArmName, ItemName], float] | None = None,
        path: str | os.PathLike[str] | None = None,
    ) -> Self:
        """A new experiment with arms added or removed, or scores corrected. This one is unchanged.

        It goes along the same order of items, and begins with every score of the arms that stay,
        so none is paid for twice. Its settings are the same, and so is its budget, in which those
        scores do not count. Pending trials are pending there too, under new ids: tell it the
        `Trial` itself, or see its `pending`.

        It has the usual guarantee, at its own ``delta``, on one condition: *the change owes nothing
        to which items came first*. A model that was just released or withdrawn qualifies. A prompt
        that was rewritten after reading its failures does not, and nor do corrections that were
        sought only among one arm's losses. For those, make a new experiment and `load` the scores.

        Without items, top-two carries its results over, on the condition that they did not prompt
        the change. It refuses if a trial is pending, its model is refuted, or a new arm would need
        features. A race without items cannot be revised.

        Parameters
        ----------
        add, remove : iterable of names
            An arm that is in both begins again, with no scores.
        scores : dict, optional
            ``{(arm, item): score}``, to correct scores or to supply them, for a new arm too.
        path : str or path, optional
            A new file. Without it, the new experiment is in memory.

        Examples
        --------
        >>> from bandits import Bernoulli, Experiment
        >>> old = Experiment([50, 250], items=range(300), rewards=Bernoulli(), delta=0.01, rng=0)
        >>> old.run(lambda skill, difficulty: skill > difficulty).best
        250
        >>> old.revise(add=[290]).run(lambda skill, difficulty: skill > difficulty).best
        290
        """

        def read(ledger: Ledger) -> tuple[Any, ...]:
            if self._settings.items is None and self._journal.estimates().refutation:
                raise ValueError("a revision would keep the model that the data refute: see status")
            notes = {kind: self._journal.store.notes(kind) for kind in NOTES}
            return *revision(self._settings, ledger, add, remove, scores), notes, ledger.budget

        def finish(_: Ledger) -> None:
            for kind, texts in notes.items():
                for trial in texts.keys() & new_ids:
                    new._journal.store.note(kind, new_ids[trial], texts[trial])
            new._journal.judge(0)

        settings, events, new_ids, notes, budget = self._journal.read(read)
        new = type(self).__new__(type(self))
        new._create(settings, [_budget_event(budget), *events], path)
        new._journal.write(finish)
        return new

    def run(
        self,
        evaluate: Callable[..., float],
        *,
        batch: int = 1,
        executor: Executor | None = None,
        arms: Iterable[ArmName] | None = None,
        retries: int = 0,
    ) -> Status:
        """Ask, evaluate and tell until there is a verdict or a refutation, or the budget is spent.

        Pending trials are evaluated first, and the status counts them as retried. The guarantee
        survives that only if what stopped them was unrelated to their results, or a retry gives
        the same result. Ctrl-C and power cuts catch the slow trials, so they are harmless only if
        the time that a trial takes is unrelated to its result. Give each file one `run` at a time.

        A result that `tell` refuses is never drawn again: `run` raises an error, then and at every
        later call, until you settle that trial yourself. A function that has yet to give any number
        is taken for a slip in the code, and may be corrected.

        Parameters
        ----------
        evaluate : callable
            Takes an arm's name and returns its reward, with fresh randomness at every call. With
            items, it is called as ``evaluate(arm, item)``.
        batch : int, default 1
            How many trials to ask for at once. Those that were begun are finished.
        executor : concurrent.futures.Executor, optional
            Evaluates ``batch`` trials at a time; make that at least its number of workers. A new
            trial starts as soon as one ends, so the choices depend on timing as well as on ``rng``.
            Worker processes get copies of any random generator that ``evaluate`` uses, and would
            repeat each other's draws: let it make a new, unseeded one at every call.
        arms : iterable of names, optional
            Score these arms, as in `ask`, until their items or the budget end; so without a list of
            items, there must be a budget. Pending trials of any arm still come first, since later
            results wait for them: cancel any that you do not want.
        retries : int, default 0
            How many more times to call ``evaluate`` for a trial if it raises an exception, before
            that is raised. There is no pause. It assumes that a failure has nothing to do with the
            result, as with a lost connection: for a timeout or a crash, return a bad score instead.

        Returns
        -------
        Status
        """
        Evaluation(self._journal, evaluate, batch, self._chosen(arms), retries).run(executor)
        return self.status

    async def run_async(
        self,
        evaluate: Callable[..., Awaitable[float]],
        *,
        batch: int = 1,
        arms: Iterable[ArmName] | None = None,
        retries: int = 0,
    ) -> Status:
        """`run` for an async ``evaluate``, with ``batch`` calls under way at a time.

        Await it, in a notebook too; a script can pass it to `asyncio.run`. If it is cancelled, each
        result that has arrived is recorded, and the other calls are cancelled. Their trials stay
        pending, and the next run takes them up.
        """
        await Evaluation(self._journal, evaluate, batch, self._chosen(arms), retries).run_async()
        return self.status

    def _chosen(self, arms: Iterable[ArmName] | None) -> list[int] | None:
        if arms is None:
            return None
        if self._settings.method == "race" and self._settings.items is None:
            raise ValueError(
                "a race without items compares arms only within its own rounds, so it takes no "
                "arms=: use items='seeds' or top-two, or a smaller epsilon"
            )
        if not (chosen := self._settings.numbers_of("arms", arms)):
            raise ValueError("arms must name at least one arm, or be None")
        return chosen

    @property
    def status(self) -> Status:
        """A snapshot of where the experiment stands. Looking, however often, costs no validity."""
        journal = self._journal
        return journal.read(
            lambda ledger: Status(ledger, journal.estimates(), len(journal.store.notes("retried")))
        )

    @property
    def pending(self) -> list[Trial]:
        """The trials that have been asked for, and neither told nor cancelled, oldest first."""
        return self._journal.read(lambda ledger: ledger.trials(ledger.pending))

    @property
    def history(self) -> list[Record]:
        """Every trial in the order of asking; ``pandas.DataFrame(history)`` makes a table of it."""
        return self._journal.read(Ledger.records)

    @property
    def budget(self) -> int | None:
        """The most trials to ask for, or None. Setting it, at any time, keeps the guarantee."""
        return self._journal.read(lambda ledger: ledger.budget)

    @budget.setter
    def budget(self, budget: int | None) -> None:
        self._journal.write(lambda _: self._journal.enter([_budget_event(budget)]))

    @property
    def arms(self) -> tuple[ArmName, ...]:
        """The arms' names. Like every setting but the budget, they cannot be changed."""
        return self._settings.arms

    @property
    def rewards(self) -> RewardModel:
        """The reward model."""
        return self._settings.rewards

    @property
    def delta(self) -> float:
        """The chance of error allowed."""
        return self._settings.delta

    @property
    def epsilon(self) -> float:
        """How far from the best a certified arm may be."""
        return self._settings.epsilon

    def close(self) -> None:
        """Release the file, as leaving a ``with`` block does. Nothing is lost without it."""
        if self._journal.store.path is not None:
            self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        home = self._journal.store.path or "memory"
        return f"<Experiment on {len(self._settings.arms)} arms, in {one_line(home)}>"

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED:
            raise AttributeError(f"{name} is fixed when an experiment begins; only budget is not")
        super().__setattr__(name, value)


_FIXED = signature(Experiment).parameters.keys() - {"budget"}


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(path).expanduser().absolute()


def _budget_event(budget: int | None) -> Event:
    return Event("budget", value=None if budget is None else float(integer("budget", budget)))
