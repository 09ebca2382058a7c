"""The answer of `analyze`: its findings as attributes, as sentences and a table, and as a plot."""

import math
import re
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bandits import _display as display
from bandits._display import counted, distinct_labels, rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from bandits.analysis.analyze import Findings

MOST_LINES = 15
MOST_DRAWN = 6  # arms
_MOST_NOTES = 3  # which leaves the table three rows
_MOST_POINTS = 100
_MOST_BARS = 31  # periods; more are drawn as bands
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # for a user's own words
_NUMBERS = ["average", "difference", "low", "high"]
_COLUMNS = ["arm", "count", "split", *_NUMBERS, "relative", "verdict", "next split"]

_CROSSED = "The bounds cross for {}: the difference has moved, and neither end need hold now."
_ASTRAY = "The difference for {} has left its bounds. If it is moving, they are too narrow."
_MISLEADING = "The averages mislead about {}, as both the split and the base rate changed."
_UNMET = "No period compares {} with {}."
_ONCE = "Only one period has results for {}: is it misspelt?"
_STRAY = "Hardly any results are for {}. A stray arm holds up the verdict: drop its rows."
_ALWAYS = "each visitor was assigned at random, and gave one result, once"
_FOR_ONE_LOOK = (
    "the table starts on the test's first day, and the split never changed;",
    "the arms and the size of the test were fixed beforehand; the split is as planned.",
)
_FOR_PERIODS = (
    "results are dated by the assignment, not the order; the table starts on the test's first day;",
    "each period is closed, had one split and did not end on its results;",
    "time moves all the means alike; the arms were fixed beforehand; the split is as planned.",
)


class Report:
    """What a table of results shows, as `analyze` found it. It prints as sentences and a table.

    Attributes
    ----------
    decision : {"switch", "keep control", "keep going"} or None
        "switch" to `best`, once its interval shows that it is better than the control. Otherwise
        "keep control", once the intervals show that no arm is better by more than ε. None if there
        is no control, or if the state is "refuted".
    state : {"running", "certified", "refuted"}
        "certified" if `best` is within ε of the best arm. With a control, that waits for the
        decision, and may come after it if several arms beat the control. A certificate stays as
        the table grows, unless later periods contradict it.
    best : name or None
        The arm of the decision or of the certificate. Before that, only the leader, or one of
        those that tie for the lead; None while no period has two arms.
    contenders : tuple
        The arms that may still be chosen, from the leader down.
    intervals : dict
        For each arm but the control, (low, high) for its mean minus the control's. With chance
        1 − δ, all hold at all times. If low is above high, the difference has moved: it was at
        least low in some period, and at most high in another. Then, and whenever the estimate is
        outside its bounds, a decision must suit the estimate, both ends, and the later half of the
        periods too. With no control they are differences from `best`, and a little wider, since
        the data chose that arm.
    next_split : dict
        Each arm's share of the next period. The control gets at least a tenth, and a winner at
        most nine tenths, so that a change can be seen. This is advice: the guarantees hold for
        any split.
    refuted : bool
        Whether the counts contradict the planned split, or an arm that was ruled out has since
        beaten all those that were left. If the arms keep their order, the chance of the second is
        at most 2δ. Nothing is then certified, whatever later periods bring, and every arm is a
        contender again.

    Examples
    --------
    >>> from bandits import Bernoulli, analyze
    >>> table = {"arm": ["old", "a", "b"], "count": [4000] * 3, "total": [200, 330, 320]}
    >>> report = analyze(table, rewards=Bernoulli(), delta=0.05, control="old", period=None)
    >>> report.decision, report.best
    ('switch', 'a')
    >>> report.state, report.contenders, report.next_split["old"]
    ('running', ('a', 'b'), 0.1)
    >>> report.to_frame().verdict["b"]
    'better'
    """

    def __init__(self, findings: "Findings") -> None:
        self._findings, names = findings, findings.tallies.arms
        self._labels, self._is_one_look = distinct_labels(names), findings.tallies.is_one_look
        self.refuted = findings.refuted
        self.state: Literal["running", "certified", "refuted"] = (
            "refuted" if self.refuted else "certified" if findings.certified else "running"
        )
        self.decision: Literal["switch", "keep control", "keep going"] | None = None
        if findings.choice is not None:
            self.decision = "keep control" if findings.choice == findings.control else "switch"
        elif findings.control is not None and not self.refuted:
            self.decision = "keep going"
        self.best = None if findings.best is None else names[findings.best]
        self.contenders = tuple(names[arm] for arm in findings.contenders)
        differences = sorted(findings.differences.items())
        self.intervals = {names[arm]: (x.low, x.high) for arm, x in differences}
        self.next_split = dict(zip(names, findings.next_split.tolist(), strict=True))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the intervals after each period, for six leading arms at most; return the axes."""
        import matplotlib.pyplot as plt

        ax = ax or plt.subplots(figsize=(6.2, 4.0), layout="constrained")[1]
        findings, periods, labels = self._findings, self._findings.tallies.periods, self._labels
        ends = np.unique(np.linspace(1, len(periods), _MOST_POINTS).round().astype(int))
        # In the order of their names, so that an arm keeps its colour as the table grows.
        arms = sorted(list(findings.differences)[:MOST_DRAWN])
        over_time = findings.comparisons.over_time
        paths = np.array([over_time(k, findings.reference, ends.tolist()) for k in arms])
        # Room for 0 and for all but the first intervals. One that reaches further runs to the edge.
        shown = np.append(np.ma.masked_invalid(paths[:, len(ends) // 8 :, :3]).compressed(), 0)
        padding = 0.06 * (np.ptp(shown) or 1)
        bottom, top = shown.min() - padding, shown.max() + padding
        handles = []
        for series, path in enumerate(paths):
            estimates, (lows, highs) = path[:, 0], path[:, 1:3].T.clip(bottom, top)
            x, color = ends, f"C{series}"
            if len(periods) <= _MOST_BARS:
                x = ends + 0.6 * ((series + 0.5) / len(arms) - 0.5)
                styles: Any = np.where(lows > highs, ":", "-").tolist()
                ax.vlines(x, lows, highs, color=color, lw=1.4, linestyles=styles)
                handles += ax.plot(x, estimates, "osD^vP"[series], color=color, markersize=3.5)
            else:
                ax.fill_between(x, lows, highs, color=color, alpha=0.2, lw=0)
                handles += ax.plot(x, estimates, color=color)
            if (crossed := lows > highs).any():
                ax.plot(x[crossed], estimates[crossed], "kx", markersize=7)
                ax.set_title("×: the bounds have crossed", loc="right")
        ax.axhline(0, color="#222222", lw=1)
        ax.set(xlim=(0.5, len(periods) + 0.5), ylim=(bottom, top), xlabel="period")
        ax.set_ylabel(f"difference from {labels[findings.reference]}", **_AS_TEXT)
        names = [_period_text(period)[:25] for period in periods]
        step = math.ceil(len(names) / max(50 // (max(map(len, names)) + 2), 1))
        ax.set_xticks(range(1, len(names) + 1, step), names[::step], **_AS_TEXT)
        n_others = len(findings.differences)
        legend = ax.legend(
            handles,
            [labels[arm] for arm in arms],
            title=f"the leading {len(arms)} of {n_others}" if len(arms) < n_others else None,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.17),
            ncols=max(min(len(arms), 50 // (6 + max(len(labels[arm]) for arm in arms))), 1),
            frameon=False,
        )
        plt.setp(legend.get_texts(), **_AS_TEXT)
        return ax

    def to_frame(self) -> "DataFrame":
        """Return a pandas data frame with a row for each arm, from the leader down.

        Its columns are count, average, difference, low, high, verdict, contender, next_split, the
        observed split, and relative, which is the difference over the control's average. The
        average pools the periods, and the difference does not. The verdict compares the arm with
        the control: "better", "worse", "within ε", "undecided", "moved" if low > high, or else
        "refuted" if the report is.
        """
        from pandas import DataFrame

        return DataFrame(map(self._record, self._findings.ranking)).set_index("arm")

    def __repr__(self) -> str:
        above, rows, below = self._parts()
        return "\n".join([*above, display.text_table(_COLUMNS, rows), *below])

    def _repr_html_(self) -> str:
        above, rows, below = self._parts()
        return display.html_table(_COLUMNS, rows, above=above, below=[" ".join(below)])

    def _record(self, arm: int) -> dict[str, Any]:
        findings, name = self._findings, self._findings.tallies.arms[arm]
        estimate, low, high, _ = findings.differences.get(arm, (0.0, math.nan, math.nan, 0))
        return {
            "arm": name,
            "count": int(findings.counts[arm]),
            "average": float(findings.averages[arm]),
            "difference": estimate,
            "low": low,
            "high": high,
            "verdict": findings.verdict(arm),
            "contender": name in self.contenders,
            "next_split": self.next_split[name],
            "split": findings.counts[arm] / max(findings.counts.sum(), 1),
            "relative": self._relative(estimate),
        }

    def _parts(self) -> tuple[list[str], list[list[str]], list[str]]:
        """The sentences above the table, its rows, and the sentences below it."""
        findings = self._findings
        above = list(self._headlines())
        below = [*islice(self._notes(), _MOST_NOTES), *self._conditions()]
        shown, room = findings.ranking, MOST_LINES - len(above) - len(below) - 1
        if len(shown) > room:
            kept = sorted(shown, key=lambda arm: arm != findings.reference)[: room - 1]
            below.insert(0, f"... and {len(shown) - len(kept):,} more, which to_frame() holds.")
            shown = [arm for arm in shown if arm in kept]
        return above, list(map(self._cells, shown)), below

    def _cells(self, arm: int) -> list[str]:
        record = self._record(arm)
        verdict = record["verdict"].replace("ε", f"{self._findings.goal.epsilon:g}")
        if self._findings.control is None and verdict == "undecided" and not record["contender"]:
            verdict = "out"  # by the race, which covers fewer pairs than the intervals
        spec = "z" + display.three_digits(abs(x.width) for x in self._findings.differences.values())
        figures = [(record["split"], ".1%"), *((record[column], spec) for column in _NUMBERS)]
        figures.append((record["relative"], "+z.1%"))
        cells = ["-" if math.isnan(number) else format(number, spec) for number, spec in figures]
        advised = "<1%" if 0 < record["next_split"] < 0.005 else f"{record['next_split']:.0%}"
        return [self._labels[arm], f"{record['count']:,}", *cells, verdict, advised]

    def _headlines(self) -> Iterator[str]:
        findings, goal = self._findings, self._findings.goal
        if findings.broken_after is not None and findings.plan is not None:
            counts = findings.tallies.counts[findings.broken_after - 1]
            arm = int(abs(counts - counts.sum() * findings.plan).argmax())
            yield (
                f"Refuted: the split is not as planned. In {self._period(findings.broken_after)}, "
                f"{self._named([arm])} had {counts[arm] / counts.sum():.1%} of the visitors, for a "
                f"planned {findings.plan[arm]:.1%}."
            )
            yield "Nothing is certified. Find out where visitors are lost or added, and test again."
        elif (comeback := findings.comeback) is not None:
            yield (
                f"Refuted: the arms have changed places. {self._named([comeback])} was ruled out "
                f"after {self._period(findings.out_after[comeback])}, but has beaten "
                f"{self._named(findings.survivors)} since."
            )
            yield "Nothing is certified. Find out what changed, and test again from there."
        elif self.decision == "keep going":
            yield from self._outlook()
        elif self.decision:
            yield self._decision(findings.ranking[0])
        if findings.certified:
            moved = any(difference.is_astray for difference in findings.differences.values())
            n_periods = len(findings.tallies.periods)
            took = n_periods if self.decision else max(findings.out_after.values())
            yield display.verdict_sentence(
                self._named(findings.contenders),
                after="one look" if self._is_one_look else self._period(took),
                delta=goal.delta,
                epsilon=goal.epsilon,
                maximize=goal.maximize,
                condition="the arms kept their order throughout" * moved,
            )
        elif not self.refuted and self.decision != "keep going":
            contenders = self._named(findings.contenders)
            yield f"No arm is certified as the best. Still in contention: {contenders}."

    def _decision(self, arm: int) -> str:
        findings, control = self._findings, self._named([self._findings.reference])
        if self.decision == "switch":
            gain = self._amount(abs(findings.differences[arm].estimate))
            least = self._amount(rounded(findings.gains[arm][0], 2, ROUND_FLOOR))
            return (
                f"Switch to {self._named([arm])}: it beats the control, {control}, by about "
                f"{gain}, and by at least {least}."
            )
        if (most := self._most_gain) < 0:
            return f"Keep the control, {control}: every other arm is worse."
        most = min(most, findings.goal.epsilon)
        return f"Keep the control, {control}: no arm beats it by more than {self._amount(most)}."

    def _outlook(self) -> Iterator[str]:
        findings, control = self._findings, self._named([self._findings.reference])
        wait, most = findings.periods_to_go, self._most_gain
        if self._is_one_look:
            times = "over 100" if wait > 100 else f"about {math.ceil(1 + wait)}"
            yield f"Keep going, in a new test with {times} times the results."
        elif wait > 100 * len(findings.tallies.periods):
            yield "Keep going, though at this traffic no end is in sight."
        else:
            more = counted(math.ceil(rounded(wait, 2)), "more period")
            yield f"Keep going: about {more} at this traffic, if the estimates hold."
        if all(x.precision for x in findings.differences.values()) and not findings.is_stray.any():
            yield (
                f"No arm beats the control, {control}, by more than {self._amount(most)}, so "
                f"epsilon={most:g} would end the test now."
            )

    @property
    def _most_gain(self) -> float:
        return rounded(max(most for _, most in self._findings.gains.values()), 2, ROUND_CEILING)

    def _notes(self) -> Iterator[str]:
        """What the reader should know about the table, from the gravest down."""
        findings, counts = self._findings, self._findings.tallies.counts
        pooled = findings.averages - findings.averages[findings.reference]
        seen_once = (np.count_nonzero(counts, axis=0) == 1) & (len(counts) > 2)
        pairs = findings.differences.items()
        about = {
            _CROSSED: [k for k, x in pairs if x.crossed],
            _ASTRAY: [k for k, x in pairs if x.is_astray and not x.crossed],
            _STRAY: [k for k in findings.contenders if findings.is_stray[k]],
            _ONCE: [k for k in findings.contenders if seen_once[k] and not findings.is_stray[k]],
            _UNMET: [k for k, x in pairs if not x.precision],
            _MISLEADING: [k for k, x in pairs if 4 * abs(pooled[k] - x.estimate) > x.width > 0],
        }
        for note, arms in about.items():
            if arms:
                yield note.format(self._named(arms), self._named([findings.reference]))
        if lone := counts[np.count_nonzero(counts, axis=1) == 1].sum():
            yield f"Results in periods with one arm alone ({lone:,}) compare nothing."
        if findings.goal.rewards.bounded and not findings.goal.rewards.binary:
            x = max(findings.differences.values(), key=lambda x: x.precision)
            variance = findings.tallies.deviations.sum() / max((counts - 1).clip(0).sum(), 1)
            if variance == math.inf:
                yield "For narrower intervals, give the sums of the squared results, as squares=."
            # Half as wide again as for Gaussian results: about √(2(level + 3)) errors each way.
            elif x.precision * x.width**2 > 18 * (findings.comparisons.level + 3) * variance:
                yield "The range of the rewards makes the intervals wide: a tighter cap would help."

    def _conditions(self) -> Iterator[str]:
        findings, n_periods = self._findings, len(self._findings.tallies.periods)
        extent, reference = counted(int(findings.counts.sum())), self._named([findings.reference])
        if self._is_one_look:
            yield f"{extent}. Differences are from {reference}."
        else:
            span = " to ".join(dict.fromkeys([self._period(1), self._period(n_periods)]))
            yield f"{extent}, {span}. Differences are from {reference}, within periods."
        looks = "if this is your only look" if self._is_one_look else "however often you look"
        if self.refuted or any(difference.crossed for difference in findings.differences.values()):
            yield "Low and high rest on these assumptions, and the table contradicts one of them."
        else:
            yield f"Every one lies between low and high, {looks} (risk {findings.goal.delta:g})."
        yield f"Assumed: {_ALWAYS} ({findings.goal.rewards.in_words});"
        yield from _FOR_ONE_LOOK if self._is_one_look else _FOR_PERIODS

    def _named(self, arms: list[int]) -> str:
        names = self._findings.tallies.arms
        # A bare number could be taken for a figure.
        noun = "" if isinstance(names[arms[0]], str) else "arms " if arms[1:] else "arm "
        return noun + display.named(arms, names, self._labels)

    def _period(self, number: int) -> str:
        """The name of a period, counted from 1."""
        period = self._findings.tallies.periods[number - 1]
        return f"period {period}" if isinstance(period, int | float) else _period_text(period)

    def _relative(self, difference: float) -> float:
        average = float(self._findings.averages[self._findings.reference])
        return difference / (abs(average) or math.nan)

    def _amount(self, gain: float) -> str:
        figure, relative = f"{rounded(gain, 2):,.15g}", self._relative(gain)
        return figure if math.isnan(relative) else f"{figure} ({relative:.1%})"


def _period_text(period: Any) -> str:
    """A period in a sentence: midnight is left off a date."""
    midnight = r"[ T]00:00(:00(\.0+)?)?( UTC|Z|\+00:00)?$"
    return "all" if period is None else re.sub(midnight, "", display.one_line(period))
