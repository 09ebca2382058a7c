"""Running every algorithm on every bandit, and the table and the figure of what they cost."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy

from bandits import _display as display
from bandits._checks import Seed, generator, integer, of_type
from bandits._progress import TITLE, setting
from bandits.core.protocol import Algorithm
from bandits.core.simulate import Runs, obstacle, simulate
from bandits.instances import Bandit
from bandits.rewards import RewardModel
from bandits.theory.characteristic_time import characteristic_time
from bandits.theory.divergence import risk_kl

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Row(NamedTuple):
    """One line of a comparison. The defaults are those of a pair that did not run."""

    bandit: str
    algorithm: str
    delta: float
    epsilon: float
    runs: int = 0
    mean: float = math.nan
    standard_error: float = math.nan
    q10: float = math.nan
    median: float = math.nan
    q90: float = math.nan
    lower_bound: float = math.nan
    ratio: float = math.nan
    error_rate: float = math.nan
    error_low: float = math.nan
    error_high: float = math.nan
    capped: int = 0
    proved: bool = False
    skipped: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns. It prints as a table, in a notebook too.

    Attributes
    ----------
    runs : dict
        ``runs[algorithm, bandit]`` is the result of `simulate` for those two labels.
    rows : list
        A summary of each pair, with the columns of `to_frame` as its fields.
    """

    runs: dict[tuple[str, str], Runs]
    rows: list[Row]

    def to_frame(self) -> "DataFrame":
        """The table as a pandas frame, with one row a pair and NaN where there is no number.

        The columns are ``bandit``, ``algorithm``, ``delta``, ``epsilon`` and ``runs``; the pulls'
        ``mean``, ``standard_error``, ``q10``, ``median`` and ``q90``; ``lower_bound`` and the
        mean's ``ratio`` to it; ``error_rate`` with its exact 95% interval from ``error_low`` to
        ``error_high``; ``capped``; ``proved``; and ``skipped``, the reason why a pair did not run.
        """
        import pandas as pd

        return pd.DataFrame(self.rows)

    def to_latex(self) -> str:
        r"""The table as a LaTeX ``tabular``, which needs no package, without the quantiles.

        Labels stay text: LaTeX's special characters are escaped, and Greek letters and common signs
        become its symbols. Other scripts are left for the document's fonts. A row with capped runs
        is marked "≥", with a note below.

        Examples
        --------
        >>> from bandits import GaussianBandit, UniformExploration, compare
        >>> algorithms = {"A/B_test": UniformExploration(budget=10)}
        >>> comparison = compare(algorithms, {"easy": GaussianBandit([9, 0])}, runs=20, rng=0)
        >>> print(comparison.to_latex().splitlines()[5])
        A/B\_test & yes & 10 $\pm$ 0 & -- & 0 (0--16.8) & 0 \\
        """
        columns = ["Algorithm", "Proved", "Pulls ± s.e.", *_COLUMNS[6:]]
        lines = [
            [cells[0], "not run"] if len(cells) == 2 else [*cells[:3], *cells[6:]]
            for cells in _lines(self._by_bandit())
        ]
        return display.latex_table(columns, lines, below=self._note(_CUT_OFF))

    def plot(self) -> "Figure":
        """Two panels for each bandit: the algorithms' pulls, and their error rates, a line each."""
        import matplotlib.pyplot as plt

        groups = self._by_bandit()
        heights = [len(group) + 1 for group in groups.values()]
        figure, axes = plt.subplots(
            len(groups),
            2,
            figsize=(7.2, 1.1 + 0.25 * sum(heights) + 0.55 * len(groups)),
            height_ratios=heights,
            width_ratios=[3, 1],
            sharey="row",
            squeeze=False,
            layout="constrained",
        )
        for (label, group), (pulls, errors) in zip(groups.items(), axes, strict=True):
            for line, row in enumerate(group):
                _draw_row(pulls, errors, line, row)
            pulls.set_title(display.short_label(label), loc="left", parse_math=False)
            names = display.distinct_labels([row.algorithm for row in group])
            pulls.set_yticks(range(len(group)), names, parse_math=False)
            pulls.set_ylim(len(group) - 0.4, -0.6)
            pulls.set_xscale("log")
            low, high = pulls.get_xlim()
            padding = max(12 * low / high, 1) ** 0.5  # for a labelled tick, and never a crowd
            pulls.set_xlim(low / padding, high * padding)
            pulls.xaxis.set_minor_formatter("")
        axes[-1, 0].set_xlabel("pulls")
        axes[-1, 1].set_xlabel("wrong, % (95% CI)")
        entries = {
            label: handle
            for panel in axes.T.flat
            for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
        }
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=3, frameon=False)
        return figure

    def __repr__(self) -> str:
        table = display.text_table(_COLUMNS, _lines(self._by_bandit(), at_least=">="))
        return "\n\n".join([table, *self._note(f">= {_CAPPED}")])

    def _repr_html_(self) -> str:
        lines, note = _lines(self._by_bandit()), self._note(f"≥ {_CAPPED}")
        return display.html_table(_COLUMNS, lines, below=note, kind="comparison")

    def _note(self, on_capped_runs: str) -> list[str]:
        return [on_capped_runs] if any(row.capped for row in self.rows) else []

    def _by_bandit(self) -> dict[str, list[Row]]:
        return {label: list(rows) for label, rows in groupby(self.rows, lambda row: row.bandit)}


def compare(
    algorithms: Mapping[str, Algorithm],
    bandits: Mapping[str, Bandit],
    *,
    runs: int,
    rng: Seed = None,
    rewards: RewardModel | None = None,
    max_pulls: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Comparison:
    """Run every algorithm on every bandit, with the same seed for all.

    A pair that cannot run, such as a linear algorithm and a bandit without features, keeps its row
    and gives the reason there. A capped run counts the pulls that it made and is no error, so its
    row understates the cost and is marked "≥". The lower bound c* kl(δ, 1 − δ) is shown where
    `characteristic_time` gives a finite c*, for algorithms with δ < ½ and ε = 0.

    "Proved" is `Runs.proved`: the guarantee has a proof, and the bandit meets its conditions. With
    a fixed budget it refers to the algorithm's error bound, as there is no δ. All the runs on a
    `ReplayBandit` read one sample, so its rows have no standard error and no interval.

    Parameters
    ----------
    algorithms, bandits : dict
        Keyed by the labels to show. The table keeps their order.
    runs : int
        The number of runs of each pair.
    rng : int or numpy.random.Generator, optional
        Every pair gets this seed, or one seed drawn from this generator. So a row does not depend
        on the other rows, and one sampler makes the same pulls under different stopping rules.
    rewards, max_pulls, workers, executor
        As in `simulate`, for every pair.

    Returns
    -------
    Comparison
        It prints as a table, and has ``plot()``, ``to_frame()``, ``to_latex()`` and
        ``runs[algorithm, bandit]``.

    Raises
    ------
    ValueError
        If no pair at all can run.

    Examples
    --------
    >>> from bandits import GaussianBandit, TrackAndStop, compare
    >>> rules = ["union", "heuristic"]
    >>> algorithms = {rule: TrackAndStop(delta=0.05, stopping=rule) for rule in rules}
    >>> comparison = compare(algorithms, {"easy": GaussianBandit([1, 0])}, runs=20, rng=0)
    >>> comparison.to_frame()[["algorithm", "runs", "capped", "proved"]]
       algorithm  runs  capped  proved
    0      union    20       0    True
    1  heuristic    20       0   False
    """
    _check_labelled("algorithms", algorithms, Algorithm, "TopTwo(delta=0.05)")
    _check_labelled("bandits", bandits, Bandit, "GaussianBandit([1, 0])")
    runs, drawn = integer("runs", runs), generator(rng).integers(2**63)
    seed = int(rng if isinstance(rng, Integral) else drawn)
    rows = [
        Row(instance, name, x.delta or math.nan, x.epsilon, skipped=obstacle(x, bandit, rewards))
        for instance, bandit in bandits.items()
        for name, x in algorithms.items()
    ]
    if all(row.skipped for row in rows):
        reasons = "; ".join(f"{row.algorithm} on {row.bandit}: {row.skipped}" for row in rows)
        raise ValueError(f"none of the algorithms can run on any of the bandits. {reasons}")

    run = partial(simulate, runs=runs, rng=seed, rewards=rewards, max_pulls=max_pulls)
    c_stars = {instance: _characteristic_time(bandit) for instance, bandit in bandits.items()}
    results: dict[tuple[str, str], Runs] = {}
    for k, row in enumerate(rows):
        if not row.skipped:
            algorithm, bandit = algorithms[row.algorithm], bandits[row.bandit]
            with setting(TITLE, f"{row.algorithm} on {row.bandit} (row {k + 1} of {len(rows)})"):
                result = run(algorithm, bandit, workers=workers, executor=executor)
            results[row.algorithm, row.bandit] = result
            rows[k] = _summarise(row, result, c_stars[row.bandit])
    return Comparison(results, rows)


def _check_labelled(name: str, entries: Mapping[str, object], kind: type, example: str) -> None:
    of_type(name, entries, Mapping, f"a dict such as {{'a label': {example}}}")
    if not entries:
        raise ValueError(f"{name} must hold at least one entry, such as 'a label': {example}")
    for label, entry in entries.items():
        of_type(f"{name}[{label!r}]", entry, kind, f"one such as {example}")


def _characteristic_time(bandit: Bandit) -> float:
    """c*, or NaN for a bandit whose c* is unknown or infinite."""
    try:
        c_star = characteristic_time(bandit).value
    except (TypeError, ValueError):
        return math.nan
    return c_star if 0 < c_star < math.inf else math.nan


def _summarise(row: Row, runs: Runs, c_star: float) -> Row:
    """Fill in `row` from its runs. The error rate's interval is Clopper and Pearson's."""
    pulls, delta = runs.stopping_time, row.delta
    q10, median, q90 = np.quantile(pulls, [0.1, 0.5, 0.9]).tolist()
    applies = delta < 0.5 and row.epsilon == 0 and runs.recommendation.ndim == 1
    lower_bound = c_star * risk_kl(delta) if applies else math.nan
    errors = scipy.stats.binomtest(int(runs.errors.sum()), len(runs))
    low, high = (math.nan, math.nan) if runs.replayed else errors.proportion_ci(0.95)
    variance = math.nan if runs.replayed or len(runs) == 1 else pulls.var(ddof=1)
    return row._replace(
        runs=len(runs),
        mean=float(pulls.mean()),
        standard_error=math.sqrt(variance / len(runs)),
        q10=q10,
        median=median,
        q90=q90,
        lower_bound=lower_bound,
        ratio=float(pulls.mean() / lower_bound),
        error_rate=float(errors.statistic),
        error_low=float(low),
        error_high=float(high),
        capped=runs.capped,
        proved=runs.proved,
    )


_COST, _QUANTILES = ["Algorithm", "Proved", "Mean pulls ± s.e."], ["10%", "Median", "90%"]
_COLUMNS = [*_COST, *_QUANTILES, "× bound", "Wrong, % (95% CI)", "Capped"]
_CAPPED = "Some runs reached max_pulls. They certify nothing, and the true cost is higher."
_CUT_OFF = "≥ Some runs were cut off at a limit on the pulls, so the true cost is higher."
_INK, _SPREAD = "#222222", "#AAAAAA"


def _lines(groups: dict[str, list[Row]], at_least: str = "≥") -> list[list[str]]:
    lines: list[list[str]] = []
    for label, group in groups.items():
        runs = max(row.runs for row in group)
        replayed = any(row.runs and math.isnan(row.error_low) for row in group)
        sample = " of one replayed sample" if replayed else ""
        lines += [[display.Heading(f"{label} ({display.counted(runs, 'run')}{sample})")]]
        lines += [_cells(row, f"{at_least} " if row.capped else "") for row in group]
    return lines


def _cells(row: Row, at_least: str) -> list[str]:
    if row.skipped:
        return [str(row.algorithm), f"not run: {row.skipped}"]
    # Cheap algorithms have standard errors below one pull.
    style = ",.1f" if 0 < row.standard_error < 5 else ",.0f"
    error = "" if math.isnan(row.standard_error) else f" ± {row.standard_error:{style}}"
    rate, low, high = (_percent(p) for p in (row.error_rate, row.error_low, row.error_high))
    return [
        str(row.algorithm),
        "yes" if row.proved else "no",
        f"{at_least}{row.mean:{style}}{error}",
        *(f"{quantile:,.0f}" for quantile in (row.q10, row.median, row.q90)),
        "–" if math.isnan(row.ratio) else f"{at_least}{row.ratio:,.1f}",
        rate if math.isnan(row.error_low) else f"{rate} ({low}–{high})",
        f"{row.capped:,}",
    ]


def _percent(probability: float) -> str:
    """To two significant digits below 10%, and to three above."""
    return f"{100 * probability:.{2 if probability < 0.0995 else 3}g}"


def _draw_row(pulls: "Axes", errors: "Axes", line: int, row: Row) -> None:
    if row.skipped:
        pulls.text(0.01, line, "not run", va="center", transform=pulls.get_yaxis_transform())
        return
    kind = ("proved" if row.proved else "not proved") + (", capped" if row.capped else "")
    point: dict[str, Any] = {"color": _INK, "linestyle": "none"}
    point |= {"marker": ">" if row.capped else "o", "mfc": _INK if row.proved else "white"}
    limit: dict[str, Any] = {"color": "#CC3311", "linestyle": "none", "markersize": 9}
    pulls.plot([row.q10, row.q90], [line] * 2, color=_SPREAD, lw=4, label="10% to 90% of runs")
    pulls.errorbar(row.mean, line, xerr=2 * row.standard_error, fmt="none", color=_INK)
    pulls.plot(row.mean, line, label=f"mean ± 2 s.e., {kind}", **point)
    if row.lower_bound > 0:
        pulls.plot(row.lower_bound, line, marker="|", mew=2, label="lower bound", **limit)
    errors.plot([100 * row.error_low, 100 * row.error_high], [line] * 2, color=_INK, lw=1.2)
    errors.plot(100 * row.error_rate, line, **point)
    if row.delta > 0:
        errors.plot(100 * row.delta, line, marker="2", mew=1.5, label="δ", **limit)
