"""A snapshot of an experiment, as attributes, as sentences and a table, and as a plot."""

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bandits import _display as display
from bandits._display import counted
from bandits._read import ArmName
from bandits.experiment.audit import HOW_TO_GO_ON, Refutation
from bandits.experiment.estimates import Estimates, Scores
from bandits.experiment.ledger import Ledger
from bandits.experiment.store import Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


_WRONG_VERDICT = Refutation(
    "the verdict", f"Later scores prove it wrong. {HOW_TO_GO_ON.format('like this one')}"
)


class Status:
    """Where an experiment stood when `Experiment.status` was read. It prints as a table.

    Counts, means and intervals rest on the results that come before the first pending trial. With
    items, they rest on the arm's scores up to the first item that it lacks in the shuffled order.

    Attributes
    ----------
    state : {"running", "certified", "out_of_budget", "refuted"}
        Out of budget means that nothing is certified, nothing is pending and nothing may be asked.
        Refuted means that the results contradict a condition of the guarantee: see `refuted`.
    best : name or None
        The certified arm. Otherwise only the leader, or one of those that tie for the lead; None
        while there is no result. It stands for all the arms that have its trusted features. A
        verdict is final, unless results told later refute it, or give a benchmark's exact answer.
    top : tuple
        The certified arms, as many as the experiment's ``top``, or else the leading ones. It begins
        with `best`, and is empty while that is None. The order within it is not certified.
    pulls : int
        How many results have been told or loaded.
    counted : int
        How many of those come before the first pending trial.
    cancelled, retried : int
        How many trials were cancelled, and how many a run took up again, having found them pending
        or seen them fail.
    waiting_for : Trial or None
        The first pending trial, while nothing is certified.
    certified_after : int or None
        The number of results on which the verdict rests.
    """

    def __init__(self, ledger: Ledger, estimates: Estimates, retried: int) -> None:
        self._estimates, self._settings = estimates, estimates.settings
        self._field, self._is_on_trust = estimates.field, estimates.trusted is not None
        self._fitted, items = self._settings.features is not None, self._settings.items
        self._unit = "result" if items is None else "seed" if items == "seeds" else "item"
        self.cancelled, self.retried, self._loaded = len(ledger.cancelled), retried, ledger.loaded
        self.pulls = len(ledger.settled) - self.cancelled
        self.counted = ledger.results_before(ledger.prefix_end)
        self.state: Literal["running", "certified", "out_of_budget", "refuted"] = "running"
        self.waiting_for: Trial | None = None
        self.certified_after: int | None = None
        self._refutation, self._top = estimates.refutation, []
        self._leads: dict[int, tuple[float, float, float]] = {}
        self._mistake: list[int] = []  # a verdict that the scores prove wrong
        if (certificate := ledger.certificate) and not self._refutation:
            self.state, self._top = "certified", list(certificate.arms)
            self.certified_after = ledger.results_before(certificate.trial + 1)
            if (scores := estimates.scores) and scores.is_wrong(self._top):
                self._mistake, self._top = self._top, scores.surest()
                self.certified_after = self.counted
                if scores.sure_epsilon(self._top):
                    self._refutation = _WRONG_VERDICT
            elif self._settings.by_median and estimates.loses_for_certain(self._top):
                self._refutation = _WRONG_VERDICT
        if self._refutation:
            self.state, self.certified_after = "refuted", None
        elif ledger.pending and not certificate:
            [self.waiting_for] = ledger.trials([ledger.prefix_end])
        elif not (ledger.allowance or certificate):
            self.state = "out_of_budget"
        self._top = self._top or estimates.leaders(bool(ledger.loaded))
        self.top = tuple(self._settings.arms[arm] for arm in self._top)
        self.best = self.top[0] if self.top else None

    @cached_property
    def contenders(self) -> tuple[ArmName, ...]:
        """The arms still in, best first: with chance 1 − δ, a right answer is always among them.

        An arm that is out may return under `Median`, or in a long race without a list of items.
        Top-two drops none, so these are the arms whose interval lies below no other's. After a
        verdict at ε = 0, `top` is left; after a refutation, every arm.
        """
        estimates = self._estimates
        is_over = self.state == "certified" and not self._settings.epsilon
        others = estimates.order() if self.refuted else [] if is_over else estimates.contenders()
        arms = dict.fromkeys(self._top + others)
        return tuple(self._settings.arms[arm] for arm in arms)

    @cached_property
    def counts(self) -> dict[ArmName, int]:
        """Each arm's number of results."""
        return self._by_name(self._estimates.totals.counts.tolist())

    @cached_property
    def averages(self) -> dict[ArmName, float]:
        """The average of each arm's own results; NaN if there are none."""
        return self._by_name(self._settings.gain(self._estimates.averages).tolist())

    @cached_property
    def means(self) -> dict[ArmName, float]:
        """Each arm's average, or with features its least-squares fit; NaN if there is none.

        A race takes out what its rounds added to all the arms alike. A list of items uses every
        known score. A mean is moved into the arm's interval, should it lie outside.
        """
        means = self._estimates.fit
        if self._field or self._fitted:
            means = means.clip(*self._estimates.intervals.T)
        return self._by_name(self._settings.gain(means).tolist())

    @cached_property
    def intervals(self) -> dict[ArmName, tuple[float, float]]:
        """For each arm, (low, high): with chance 1 − δ, all hold their means at all times.

        They may still overlap when an arm is certified, as comparing two means takes fewer results
        than locating each: see `differences`. If the means drift, a race's intervals are only a
        guide. Under `Median` nothing bounds a mean, so they are infinite.
        """
        ends = np.sort(self._settings.gain(self._estimates.intervals), axis=1)
        return self._by_name([(low, high) for low, high in ends.tolist()])

    @cached_property
    def differences(self) -> dict[ArmName, tuple[float, float]]:
        """For each arm but `best`, (low, high): by how much `best` is the better of the two.

        A lead is positive in either direction. It is the difference of the means or, under
        `Median`, the median of the differences item by item. With chance 1 − δ all the intervals
        hold at all times, whichever arm leads. That asks more than a verdict does, so an interval
        may still include 0 after one: ``run(evaluate, arms=...)`` narrows it. On a list, two arms
        with every score have one number for both ends. Without a leader, it is empty.
        """
        names = self._settings.arms
        others = [arm for arm in range(len(names)) if self._top and arm != self._top[0]]
        return {names[arm]: self._lead_over(arm)[1:] for arm in others}

    @cached_property
    def certifiable_epsilon(self) -> float | None:
        """The least ε at which the leader could be certified: inf if none, None after a verdict.

        With chance 1 − δ the leader is within this much of the best, at all times at once. A race
        for one arm at ε = 0 drops arms by another rule, which makes that 1 − 2δ.
        """
        if self.state == "certified":
            return None
        return math.inf if self.refuted else self._estimates.epsilon_for(self._top)[0]

    @property
    def refuted(self) -> bool:
        """Whether the results contradict a condition of the guarantee; `state` is then "refuted".

        They may spread more than the stated σ allows; be all equal, or hold an outlier, though
        Gaussian; or fit no linear function of trusted features. A true model is ever refuted with
        chance below 0.001. False confirms nothing. With a list of items, it means that the scores
        prove the verdict wrong, yet give no other; under `Median`, it may also mean that the wins
        form a cycle. The printed status says how to go on.
        """
        return self.state == "refuted"

    def to_frame(self) -> "DataFrame":
        """A pandas table with a row for each arm, best first, and the names as its index.

        The columns count, average, mean, low and high are `counts`, `averages`, `means` and
        `intervals`. The column behind estimates the lead of `best` over the arm, and behind_low and
        behind_high are its `differences`. Contender and certified are true or false.
        """
        import pandas as pd

        contenders, counts = set(self.contenders), self._estimates.totals.counts
        names = [self._settings.arms[arm] for arm in self._order]
        rows = [(counts[k], *self._numbers(k), *self._lead_over(k)) for k in self._order]
        columns = ["count", "average", "mean", "low", "high", "behind", "behind_low", "behind_high"]
        return pd.DataFrame(rows, pd.Index(names, name="arm"), columns).assign(
            contender=[name in contenders for name in names],
            certified=np.arange(len(names)) < len(self.top) * (self.state == "certified"),
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the means and intervals of the leading arms, 20 at most, and return the axes.

        Under `Median` it draws the `differences` instead.
        """
        import matplotlib.pyplot as plt

        shown, counts = self._order[: display.MOST_ROWS], self._estimates.totals.counts
        rows, title, winners = range(len(shown)), "Nothing is certified", 0
        if self._refutation:
            title = f"The data refute {self._refutation.subject}"
        elif self.state == "certified":
            winners = len(self._top)
            title = f"The top {f'{winners} arms are' if winners > 1 else 'arm is'} certified"
            title += ", if the means are linear" * self._is_on_trust
        ax = ax or plt.subplots(figsize=(6.2, 1.2 + 0.26 * len(rows)), layout="constrained")[1]
        numbers = np.array(list(map(self._numbers, shown)))
        what = "average reward (×), and the fit" if self._fitted else "mean reward,"
        if self._settings.by_median:
            numbers = np.array([self._lead_over(arm) for arm in shown])
            what = "median distance behind the first arm,"
        averages, (means, lows, highs) = numbers[:, 0], numbers.T[-3:]
        colours = ["C2" if row < winners else "C0" for row in rows]
        ax.update_datalim([(value, 0) for value in numbers.flat])
        ax.scatter(means, rows, color=colours, zorder=3)
        if self._fitted:
            ax.scatter(averages, rows, color="C1", marker="x", zorder=3)
        edges = ax.get_xlim()  # an unbounded interval runs to the edge
        ax.hlines(rows, lows.clip(*edges), highs.clip(*edges), colors=colours)
        ticks = [f"{self._labels[arm]} ({counts[arm]:,})" for arm in shown]
        ax.set_yticks(rows, ticks, parse_math=False, usetex=False)
        ax.set(xlim=edges, ylim=(len(rows) - 0.5, -0.5), ylabel="arm (results)", title=title)
        ax.set_xlabel(f"{what} with its anytime interval")
        return ax

    def __repr__(self) -> str:
        above, (header, *rows), below = self._parts()
        return "\n".join([*above, display.text_table(header, rows), *below])

    def _repr_html_(self) -> str:
        above, (header, *rows), below = self._parts()
        return display.html_table(header, rows, above=above, below=below)

    def __getstate__(self) -> dict[str, Any]:
        """The duels of a race without items cannot be pickled, so a copy holds their results."""
        return vars(self) | ({"differences": self.differences} if self._estimates.between else {})

    @cached_property
    def _order(self) -> list[int]:
        return list(dict.fromkeys(self._top + self._estimates.order()))

    def _lead_over(self, arm: int) -> tuple[float, float, float]:
        if not self._top:
            return math.nan, math.nan, math.nan
        if arm not in self._leads:
            self._leads[arm] = self._estimates.lead(self._top[0], arm)
        return self._leads[arm]

    def _by_name(self, values: list[Any]) -> dict[ArmName, Any]:
        return dict(zip(self._settings.arms, values, strict=True))

    def _named(self, arms: list[int]) -> str:
        return display.named(arms, self._settings.arms, self._labels)

    @cached_property
    def _labels(self) -> list[str]:
        return display.distinct_labels(self._settings.arms)

    def _numbers(self, arm: int) -> tuple[float, ...]:
        name = self._settings.arms[arm]
        return self.averages[name], self.means[name], *self.intervals[name]

    def _parts(self) -> tuple[list[str], list[list[str]], list[str]]:
        """The sentences above the table, its header and rows, and the sentences below it."""
        shown, is_certified = self._order[: display.MOST_ROWS], self.state == "certified"
        if refutation := self._refutation:
            after = counted(self.pulls)
            above = [f"The data refute {refutation.subject}, after {after}: trust no verdict."]
            above.append(refutation.explanation)
        elif is_certified and self._settings.by_median and self._estimates.table:
            above = list(self._median_verdict(self._estimates.table))
        else:
            above = list(self._verdict() if is_certified else self._progress())
        above += [*self._remarks(), *self._savings(), self._assumptions()]
        below = [f"... and {len(self._order) - len(shown):,} more"] * (shown != self._order)
        if self._field and self._top:
            lead = "median lead" if self._settings.by_median else "lead"
            how = "set a budget and run" if self._unit == "seed" else "run"
            widths = [high - low for _, low, high in map(self._lead_over, shown)]
            below.append(
                f"Behind is the {lead} of {self._named(self._top[:1])} over the arm; it lies "
                f"between low and high (risk {self._settings.delta:g})."
                + " A dash is no bound yet." * (math.inf in widths)
                + f" For closer bounds, {how} with arms=."
                * (is_certified and any(width > 0 for width in widths) and self._unit != "result")
            )
        return above, self._table(shown), below

    def _table(self, shown: list[int]) -> list[list[str]]:
        """A race shows each arm's distance from the leader, in place of its own interval."""
        columns = ["average", "fit"] if self._fitted else ["mean"]
        rows = [self._numbers(arm)[2 - len(columns) :] for arm in shown]
        if self._field:
            leads = map(self._lead_over, shown)
            rows = [(*row[:-2], *lead) for row, lead in zip(rows, leads, strict=True)]
            columns = [*(["average"] if self._settings.by_median else columns), "behind"]
        spec = display.three_digits(high - low for *_, low, high in rows)
        table = [["arm", "count", *columns, "low", "high", *["race"] * bool(self._field)]]
        for arm, numbers in zip(shown, rows, strict=True):
            texts = ["-" if math.isnan(x) else format(x, spec) for x in numbers]
            if self._field:
                if [arm] == self._top[:1]:
                    texts[-3:] = "---"
                elif numbers[-2:] == (-math.inf, math.inf):
                    texts[-2:] = "--"
                texts.append(self._fate(arm, self._field.out_after.get(arm)))
            table.append([self._labels[arm], f"{self._estimates.totals.counts[arm]:,}", *texts])
        return table

    def _fate(self, arm: int, out_after: int | None) -> str:
        if self.state == "certified" and arm in self._top:
            return "certified"
        if out_after is None:
            return "in" if self._settings.arms[arm] in self.contenders else "out at the end"
        if not out_after:
            return "a copy" if self._fitted else "out on loaded scores"
        return f"out after {counted(out_after, self._unit)}"

    def _verdict(self) -> Iterator[str]:
        settings, estimates, top = self._settings, self._estimates, self._top
        winners, scores = top if top[1:] else estimates.twins_of(top[0]), estimates.scores
        if len(winners) == len(settings.arms):
            yield "The arms are indistinguishable: they all have the same features."
            return
        sure = scores.sure_epsilon(top) if scores else math.inf
        yield display.verdict_sentence(
            self._named(winners),
            after=counted(self.certified_after or 0),
            delta=None if sure <= settings.epsilon else settings.delta,
            epsilon=settings.epsilon if sure else 0,
            maximize=settings.maximize,
            top=len(top),
            plural=len(winners) > 1,
            where=f" on the {counted(len(settings.items or ()), 'item')}" if scores else "",
            condition="the means are linear in the features" * self._is_on_trust,
        )
        if scores:
            yield self._against_runner_up(scores)
        if winners != top:
            yield "They are indistinguishable, since they have the same features."
        for level in map(scores.tied_with if scores else estimates.twins_of, top):
            if not set(level) <= set(winners):
                alike = "the same average" if scores else "the same features"
                yield f"It is a tie: {self._named(level)} have {alike}, so any will do."
                break
        if self._is_on_trust and (rivals := estimates.ruled_out_on_trust(top)):
            doubt = f"on the arms' own results, {'any of them' if rivals[1:] else 'it'} could be"
            yield f"Only the model rules out {self._named(rivals)}: {doubt} better."
        if mistake := self._mistake:
            rarity = f"as happens with chance {settings.delta:g} at most"
            yield f"The scores overturn the race's own choice of {self._named(mistake)}, {rarity}."

    def _median_verdict(self, table: Scores) -> Iterator[str]:
        settings, top, pairs = self._settings, self._top, self._estimates.pairs(self._top)
        epsilon, winners = settings.epsilon, self._named(top)
        level = sorted({b for a, b in pairs if table.net_wins(a, b) == (0, 0)})
        if level:
            claim = f"no other arm beats {winners}" + f" by more than {epsilon:g}" * bool(epsilon)
        else:
            claim = f"against each other arm, {winners} {'are' if top[1:] else 'is'} better"
            claim += f", or at most {epsilon:g} worse," * bool(epsilon)
        after, risk = counted(self.certified_after or 0), f"risk {settings.delta:g}"
        yield f"Certified after {after}: {claim} on most items, draws aside ({risk})."
        yield self._against_runner_up(table)
        if level:
            margin = f", at a margin of {epsilon:g}" * bool(epsilon)
            yield f"It is only level with {self._named(level)}{margin}: wins equal losses."
        contrary = set()
        for a, b in pairs:
            duel = table.head_to_head(a, b)
            with np.errstate(invalid="ignore"):  # infinite leads may cancel
                average = np.nansum(duel.leads) / max(len(duel.leads), 1)
            if average < -epsilon or average < 0 < duel.estimate:
                contrary.add(b)
        if contrary:
            they = f"they favour {self._named(sorted(contrary))}"
            yield f"The averages point the other way: on shared {self._unit}s, {they}."
        else:
            yield "That is no verdict on the averages, which a rare extreme score can decide."

    def _against_runner_up(self, table: Scores) -> str:
        settings, last, rival = self._settings, self._top[-1], self._order[len(self._top)]
        duel, epsilon = table.head_to_head(last, rival), settings.epsilon
        record = f"won {duel.wins:,} and lost {duel.losses:,}"
        if settings.by_median and epsilon:
            record = f"was more than {epsilon:g} worse on {np.sum(duel.leads < -epsilon):,}"
        words = f"{self._named([last])} {record} of {counted(len(duel.leads), self._unit)}"
        if settings.by_median:
            lead, low, high = self._estimates.lead(last, rival)
            words = f"Against {self._named([rival])}, {words}"
            words += f", with a median lead of {lead:.3g}" * (not math.isnan(lead))
            words += f" ({low:.3g} to {high:.3g})" * (math.isfinite(low) or math.isfinite(high))
        else:
            subject = "They are the winners of" if self._top[1:] else "It is the winner of"
            subject = "That is a verdict on" if epsilon else subject
            words = f"{subject} these scores: against {self._named([rival])}, {words}"
        assert self._field
        if self._unit == "seed" or duel.wins_on_fresh_items(epsilon, self._field.threshold):
            return f"{words}."
        finding = "The verdict" if epsilon else "That lead"
        return f"{words}. {finding} may not hold on other items, or on a second run."

    def _progress(self) -> Iterator[str]:
        n_arms = len(self._labels)
        state = "Running" if self.state == "running" else "Out of budget"
        yield f"{state}, with {counted(self.pulls)}: {self._lead()}, and nothing is certified."
        if self._field:
            still_in = self._field.ranking
            names = f": {self._named(still_in)}" * (len(still_in) < n_arms)
            yield f"{len(still_in):,} of {n_arms:,} arms are still in{names}."
        if trial := self.waiting_for:
            arm = self._named([self._settings.arms.index(trial.arm)])
            held = self.pulls - self.counted
            yield f"Waiting for trial {trial.id} ({arm}); later results held back: {held:,}."
        if not self._top:
            return
        epsilon, risk = self._estimates.epsilon_for(self._top)
        if epsilon == math.inf:
            yield "There are too few results to certify an arm for any epsilon."
        else:
            ground = f"risk {risk:g}" if risk else "by the known scores"
            remedy = "go on" if self.state == "running" else "raise the budget"
            # Rounding down would promise more than has been shown.
            wanted, least = self._settings.epsilon, display.rounded(epsilon, 3, ROUND_CEILING)
            reached = f"epsilon = {least:.3g}"
            if epsilon <= wanted:  # as in an exact tie: the least epsilon itself does not pass
                reached = f"any epsilon above {wanted:g}"
            offer = f"{self._named(self._top)} could be certified for {reached} ({ground})"
            yield f"{offer}; for {wanted:g}, {remedy}."

    def _lead(self) -> str:
        if not self._top:
            return "no round is complete yet" if self._field else "no result counts yet"
        tied = [] if self._settings.by_median else self._estimates.level_with(self._top[-1])
        if self._field:
            tied = [arm for arm in tied if arm not in self._field.out_after]
        if set(tied) <= set(self._top):  # a tie matters only if it decides who is in the top
            tied = []
        ahead = [arm for arm in self._top if arm not in tied]
        are_twins = tied == self._estimates.twins_of(self._top[-1])
        groups = [
            (ahead, "lead" if ahead[1:] else "leads"),
            (tied, "are indistinguishable (equal features)" if are_twins else "are tied"),
        ]
        return ", ".join(f"{self._named(arms)} {verb}" for arms, verb in groups if arms)

    def _remarks(self) -> Iterator[str]:
        favourites = self._estimates.favourites
        if favourites and not self.refuted:
            favoured = f"The linear model's favourite{'s are' if favourites[1:] else ' is'}"
            yield f"{favoured} {self._named(favourites)}; only the arms' own results can certify."
        if self.state == "certified" and (held := self.pulls - self.counted):
            yield f"The table leaves out {counted(held)}, until earlier trials are settled."
        elif self._loaded and (unreached := self.counted - sum(self.counts.values())):
            scores = counted(unreached, "score")
            yield f"The counts leave out {scores} on items that the shuffled order has not reached."

    def _savings(self) -> Iterator[str]:
        items = self._settings.items
        if items is None or not self._field or not any(begun := self._field.begun):
            return
        told, arms = f"{self.pulls - self._loaded:,} evaluated", f"{len(begun):,} arms"
        told += f", {self._loaded:,} carried over" * self._settings.revised
        if items == "seeds":  # there is no whole table, of which a part is saved
            yield f"Scores of {arms} on {counted(max(begun), 'seed')}: {told}."
            return
        is_over = self.state == "certified"
        finished = range(len(begun)) if is_over else self._field.out_after
        saved, cells = sum(len(items) - begun[arm] for arm in finished), len(items) * len(begun)
        rest = f"and {saved:,} saved ({100 * saved // cells}%){'' if is_over else ' so far'}"
        if self._loaded and not self._settings.revised:  # a blank of the user's is no saving
            rest = f"{self._loaded:,} loaded, and {cells - self.pulls:,} blank"
        yield f"Of the {cells:,} scores of {arms} on {counted(len(items), 'item')}: {told}, {rest}."

    def _assumptions(self) -> str:
        rewards = self._settings.rewards.in_words
        if self._settings.items is None:
            parts = [f"independent results from fixed laws, {rewards}"]
            if self._field and self._settings.format > 2:
                parts = [f"independent results, {rewards}", "time moves all the means alike"]
            parts += ["means linear in the features"] * self._is_on_trust
            parts += ["no earlier result was left out of those loaded"] * bool(self._loaded)
        else:
            earlier = "carried" if self._settings.revised else "loaded"
            rewards = "of any size" if self._settings.by_median else rewards
            parts = [f"scores {rewards}, which do not depend on when they are evaluated"]
            parts += [f"{earlier} scores are what an evaluation would give"] * bool(self._loaded)
        counts = {"cancelled": self.cancelled, "retried": self.retried}
        setbacks = [f"{counted(n, 'trial')} {how}" for how, n in counts.items() if n]
        if self._settings.revised:
            chance = f"which {self._unit}s came first" if self._settings.items else "the results"
            parts.append(f"the revision owed nothing to {chance}")
            setbacks.append("any earlier trial cancelled")  # it keeps no count of those
        if setbacks:
            parts.append(f"{' and '.join(setbacks)} for reasons unrelated to the results")
        else:
            parts.append("no trial was cancelled or retried")
        return f"Assumed: {'; '.join(parts)}."
