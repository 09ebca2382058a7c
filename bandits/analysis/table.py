"""A user's table as one tally for each period and arm, once its rows are seen to be possible."""

import math
import re
from collections import Counter
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from bandits._checks import Floats, Integers
from bandits._read import LARGEST_REWARD, ArmName, Table, check_names, folded, tidy
from bandits.rewards import RewardModel

Figures = dict[str, Floats]  # a table's columns of numbers, by their role

MOST_ARMS = 500
MOST_PERIODS = 20_000  # over two years of hours
MOST_CELLS = 2_000_000  # periods × arms
LARGEST_COUNT = 10**12

_PRINTED = 1e-3  # how much of a sum of squares may have been rounded off, in a file
_FALSE_ALARM = 1e-9  # of the test of σ at one look; so small that many looks leave it small
_ROUNDING = 1e-6  # of a figure that was kept to seven digits
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?")
_PERHAPS_TOTAL = re.compile(r".*\b(totals?|all|sum|overall|combined|both)\b.*")
_CAP = ". Cut the results to a cap chosen beforehand, and state it in Bounded(low, high)"
_SUM_OF_ROWS = "this row adds up others, whose results would count twice: drop it"
_NUMBERED = re.compile(r"([^\W\d]\D*|)(-?\d+)")  # "7", "Day 7"
_ZONED = re.compile(r".*:\d\d(\.\d+)? ?(Z|[-+][\d:]+)")
_YEAR_LAST = re.compile(r"^(\d\d?)[-/.](\d\d?)[-/.](\d\d)?(\d\d)\b,?")
_READINGS = (r"20\4-\2-\1", r"20\4-\1-\2", r"20\1-\2-\3\4")  # the day, month or year first
_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %m %d %I:%M:%S %p")
_CYCLES = [(0, 23), *((1, last) for last in (12, 28, 29, 30, 31, 52, 53, 365, 366))]
_DATE_ADVICE = (
    "Write dates as 2025-03-31, or convert the column with pandas.to_datetime(column, format=...), "
    "or number the periods 1, 2, 3, ..."
)


class Tallies(NamedTuple):
    """Each array has a row for each period, in order, and a column for each arm."""

    arms: tuple[ArmName, ...]
    periods: list[Any]  # [None] if the table names none
    counts: Integers
    sums: Floats
    deviations: Floats  # Σ (reward − its cell's average)²; infinite if unknown

    @property
    def is_one_look(self) -> bool:
        return self.periods == [None]


def read_tallies(table: Table, rewards: RewardModel, cumulative: bool | None) -> Tallies:
    labels = {role: table.labels(role) for role in ("period", "arm") if role in table.names}
    for role, (values, codes) in labels.items():
        totals = [code for code, value in enumerate(values) if _TOTAL.fullmatch(folded(str(value)))]
        table.refuse(np.isin(codes, totals), f"{_SUM_OF_ROWS}, or rename the {role}")
    numbers = {role: table.numbers(role) for role in table.names if role not in labels}
    blanks = {role: codes < 0 for role, (_, codes) in labels.items()}
    used = ~np.all([*blanks.values(), *map(np.isnan, numbers.values())], axis=0)
    if not used.any():
        raise ValueError("the table has no rows")
    table.refuse(
        used & blanks["arm"],
        "the arm is missing. If it is called None or NA, read the file with keep_default_na=False",
    )
    arms = _sorted_arms(labels["arm"][0])
    arm_of = table.positions("arm", arms)
    _check_size(len(labels["period"][0]) if "period" in labels else 1, len(arms), used.sum())
    periods, period_of = [None], np.zeros_like(arm_of)
    if "period" in labels:
        table.refuse(used & blanks["period"], "the period is missing")
        periods, period_of = _ordered_periods(table, *labels["period"])
    cell_of, size = np.where(used, period_of * len(arms) + arm_of, -1), len(periods) * len(arms)
    if "count" in numbers:
        given = _possible_figures(table, numbers, cell_of, rewards)
        own = _own_figures(table, given, cell_of, len(arms), rewards) if cumulative else given
        columns = own["count"], own["total"], _deviations(table, own, given, rewards)
        grids = np.array([np.bincount(cell_of[used], column[used], size) for column in columns])
    else:
        grids = _from_single_results(table, numbers["total"], cell_of, size, rewards)
    counts, sums, deviations = grids.reshape(3, len(periods), len(arms))
    tallies = Tallies(arms, periods, counts.astype(np.int64), sums, deviations)
    _refuse_sums_of_arms(table, tallies, arm_of)
    _refuse_misspelt_arms(table, tallies, arm_of)
    if "count" in numbers:
        if "squares" not in numbers:  # which would have shown it
            _refuse_means(counts[counts > 0], sums[counts > 0], rewards)
        if cumulative is None:
            _refuse_running_totals(counts, sums, rewards)
        if used.sum() < counts.size and not cumulative:
            _refuse_lost_zeros(counts, sums, counts.size - used.sum(), rewards)
    if not rewards.bounded:
        _refuse_wide_spread(counts, deviations, rewards.unit)
    return tallies


def _sorted_arms(labels: list[Any]) -> tuple[ArmName, ...]:
    """The arms, in an order that owes nothing to that of the rows. Beside 7, "7" is no other."""
    numerals = {str(label) for label in labels if not isinstance(label, str)}
    names = list({tidy(label) for label in labels} - numerals)
    if len(names) > MOST_ARMS:
        raise ValueError(f"the table may hold at most {MOST_ARMS:,} arms, not {len(names):,}")
    check_names("arms", names)
    return tuple(sorted(names, key=lambda name: (isinstance(name, str), name)))


def _check_size(n_periods: int, n_arms: int, n_rows: int) -> None:
    rounding = "Round times down to the hour or the day, as column.dt.floor('D') does"
    if n_periods > (most := min(MOST_PERIODS, MOST_CELLS // n_arms)):
        raise ValueError(
            f"with {n_arms:,} arms the table may hold at most {most:,} periods, not {n_periods:,}. "
            + rounding
        )
    if n_rows >= 10 and n_periods > 0.7 * n_rows:
        raise ValueError(
            f"the {n_rows:,} rows fall in {n_periods:,} periods, but arms are compared only within "
            f"a period. {rounding}"
        )


def _ordered_periods(table: Table, labels: list[Any], codes: Integers) -> tuple[list, Integers]:
    """The periods from first to last, and each row's number among them."""
    import pandas as pd

    kind = table.columns["period"].dtype
    keys = pd.Index(labels)
    if getattr(kind, "ordered", False):  # the user's own word
        keys = kind.categories.get_indexer(keys)
    elif not isinstance(keys, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex):
        keys = _period_keys(table, list(map(tidy, labels)), codes)
    ranks = pd.factorize(keys, sort=True)[0]
    # Of two spellings of one period, the same is shown whatever the order of the rows.
    shown = dict(sorted(zip(ranks, map(tidy, labels), strict=True), key=lambda pair: str(pair[1])))
    return [shown[rank] for rank in range(len(shown))], ranks[codes]


def _period_keys(table: Table, labels: list[Any], codes: Integers) -> Any:
    """Numbers or dates that sort as the labels should. As text, "Day 10" precedes "Day 2"."""

    def refuse(marked: Any, reason: str) -> None:
        table.refuse(np.append(marked, False)[codes], f"{reason}. {_DATE_ADVICE}")

    texts = [re.sub(r" ?(UTC|GMT)$", "Z", str(label)) for label in labels]
    # Dates can pass for numbers, in the wrong order: 28.02 would follow 01.03.
    if any(isinstance(x, float) for x in labels) and not any(isinstance(x, str) for x in labels):
        numbers = np.array(labels)
        if (numbers % 1).all():  # and no date has a month 0
            refuse(numbers % 0.5 != 0, "this number may be a day and a month")
        return numbers
    numbered = [_NUMBERED.fullmatch(text) for text in texts]
    forms = [
        folded(match[1]) if match else bool(_ZONED.fullmatch(text))
        for match, text in zip(numbered, texts, strict=True)
    ]
    usual = Counter(forms).most_common(1)[0][0]
    reason = "this period is not written like the others, so their order is unclear"
    refuse([form != usual for form in forms], reason)
    if not any(numbered):
        dates = _settled(texts) if all(map(_YEAR_LAST.match, texts)) else _dates(texts)
        refuse(dates.isna(), "this is no date, or the column leaves its order in doubt")
        return dates
    numbers = np.array([int(match[2]) for match in numbered if match])
    reason = "this looks like a date that ends with its year"
    refuse((numbers > 10**6) & (numbers < 32 * 10**6) & (numbers % 10_000 // 100 == 20), reason)
    steps, ends = np.diff(np.sort(numbers)), (numbers.min(), numbers.max())
    # 1, 2, 51, 52 may well have begun at 51.
    if np.count_nonzero(steps > 1) == 1 and steps.max() > 3 and ends in _CYCLES:
        reason = "the numbers may have started again here, as weeks do in January"
        refuse(numbers == ends[0], reason)
    return numbers


def _dates(texts: list[str]) -> Any:
    """The texts as times, with NaT where no format that is beyond doubt fits."""
    import pandas as pd

    def read(column: Any, form: str) -> Any:
        return pd.to_datetime(column, format=form, errors="coerce", utc=True).dt.as_unit("us")

    column = pd.Series(texts).where(lambda texts: texts.str.contains(r"\d"))  # not "today"
    dates = read(column, "ISO8601").fillna(read(column + "-1", "%G-W%V-%u"))
    for form in _FORMATS:
        dates = dates.fillna(read(column.str.replace(r"[-, ]+", " ", regex=True), form))
    return dates


def _settled(texts: list[str]) -> Any:
    """Dates such as 03/04/25, if every reading that fits them all gives one order; else NaT."""
    readings = [_dates([_YEAR_LAST.sub(iso, text) for text in texts]) for iso in _READINGS]
    fits = [dates for dates in readings if dates.notna().all()]
    # Days that are taken for years make a test last for decades.
    fits = [dates for dates in fits if (dates.max() - dates.min()).days < 700] or fits
    if not fits:
        return max(readings, key=lambda dates: dates.count())
    return fits[0].where(np.all([dates.rank() == fits[0].rank() for dates in fits], axis=0))


def _from_single_results(
    table: Table, values: Floats, cell_of: Integers, size: int, rewards: RewardModel
) -> np.ndarray:
    """Each cell's count, sum and squared deviations."""
    for header in table.headers_like("counts?"):
        raise ValueError(
            f"count=None takes each row as one result, but the table has a column {header!r}: "
            f"pass count={header!r}, or drop that column"
        )
    table.refuse(
        (cell_of >= 0) & np.isnan(values),
        "the result is missing. If that means no reward, fill in 0; drop the row only if it went "
        "missing for a reason unrelated to its result",
    )
    values = table.rewards(values, rewards, advice=_CAP)
    # Summed from the least up, so that not even the rounding depends on the order of the rows.
    rows = np.argsort(values)
    rows = rows[cell_of[rows] >= 0]
    cells, values = cell_of[rows], values[rows]
    counts, sums = np.bincount(cells, minlength=size), np.bincount(cells, values, size)
    deviations = np.bincount(cells, (values - sums[cells] / counts[cells]) ** 2, size)
    return np.array([counts, sums, deviations])


def _possible_figures(
    table: Table, numbers: Figures, cell_of: Integers, rewards: RewardModel
) -> Figures:
    """The figures of a table of counts, once each row is seen to be possible."""
    advice = "If it is a copy, drop it. If it holds other results, add the two up"
    table.refuse_repeats(cell_of, "period and arm", advice)
    # An arm that sat out a period may have blanks for its zeros.
    absent = np.all([np.isnan(column) | (column == 0) for column in numbers.values()], axis=0)
    numbers = {role: np.where(absent, 0, column) for role, column in numbers.items()}
    for role, column in numbers.items():
        table.refuse(np.isnan(column), f"{table.names[role]} is missing; if it is 0, say so")
        table.refuse(abs(column) > LARGEST_REWARD, f"{table.names[role]} must be finite")
    counts, name = numbers["count"], table.names["count"]
    table.refuse(
        (counts < 0) | (counts % 1 != 0) | (counts > LARGEST_COUNT),
        f"{name} must be a whole number, from 0 to {LARGEST_COUNT:.0e}. If the file writes "
        "thousands as 1.234, give pandas.read_csv thousands='.'",
    )
    table.refuse((counts == 0) & ~absent, f"{name} is 0, so there can be no rewards")
    return numbers | {"total": _possible_sums(table, counts, numbers["total"], rewards)}


def _possible_sums(table: Table, counts: Floats, sums: Floats, rewards: RewardModel) -> Floats:
    count, total = table.names["count"], table.names["total"]
    if not rewards.binary:
        averages = sums / np.where(counts > 0, counts, np.nan)
        moved = table.rewards(averages, rewards, f"{total} ÷ {count}, the average ", _CAP)
        return np.where(abs(moved - averages) > 0, moved * counts, sums)
    whole = np.round(sums)
    table.refuse(
        abs(sums - whole) > _ROUNDING,
        f"{total} must be a whole number under Bernoulli(): the successes, not a rate. For sums of "
        "scores between 0 and 1, use Bounded(0, 1)",
    )
    table.refuse(whole < 0, f"{total} cannot be negative under Bernoulli()")
    reason = f"{total} is above {count}, but under Bernoulli() each result is at most one success"
    table.refuse(whole > counts, reason)
    return whole


def _own_figures(
    table: Table, totals: Figures, cell_of: Integers, n_arms: int, rewards: RewardModel
) -> Figures:
    """What each row of running totals adds to its arm's row before."""
    import pandas as pd

    period, arm = divmod(cell_of, n_arms)
    rows = pd.DataFrame(totals | {"period": period})
    begun = rows[totals["count"] > 0].sort_values("period")
    steps = begun.groupby(arm[begun.index]).diff().reindex(rows.index)
    table.refuse(
        steps["period"].to_numpy() > 1,
        "this arm has no running total for the period before, so its results cannot be dated. "
        "Drop that period for all the arms or, if the arm sat it out, repeat its earlier row",
    )
    own = {role: steps[role].fillna(rows[role]).to_numpy() for role in totals}
    averages = own["total"] / np.maximum(own["count"], 1)
    possible = own["count"] * averages.clip(rewards.low, rewards.high)
    rounding = 0.5 if rewards.binary else _ROUNDING * abs(totals["total"])
    table.refuse(
        (own["count"] < 0) | (abs(own["total"] - possible) > rounding),
        "this row adds what its own new visitors cannot have given, so results come late, or were "
        "corrected, and the periods cannot be told apart. If the test is over and its split never "
        "changed, pass the last period's totals alone, with period=None",
    )
    return own | {"total": own["total"] if rewards.binary else possible}


def _deviations(table: Table, own: Figures, given: Figures, rewards: RewardModel) -> Floats:
    """Each row's Σ (X − average)², or ∞ if unknown. The `given` figures may have been rounded."""
    counts, sums = own["count"], own["total"]
    if "squares" not in own:
        return np.where(counts > 1, np.inf, 0)
    name, size, averages = table.names["squares"], given["squares"], sums / np.maximum(counts, 1)
    deviations = own["squares"] - sums * averages
    meaning = "It must be the sum of each reward's square"
    reason = f"{name} is less than these rewards can give. {meaning}"
    table.refuse(deviations < -_PRINTED * size, reason)
    if not rewards.bounded:
        # Here they serve only to refute σ, so the doubt goes the other way.
        return np.maximum(deviations - _PRINTED * size, 0)
    most = counts * (averages - rewards.low) * (rewards.high - averages)  # all at the two ends
    table.refuse(
        deviations > most + _PRINTED * size,
        f"{name} is more than rewards from {rewards.low:g} to {rewards.high:g} can give. {meaning}",
    )
    # Too small a spread would overstate the evidence, and the subtraction may have lost it all.
    return np.minimum(abs(deviations) + _ROUNDING * size, most)


def _refuse_sums_of_arms(table: Table, tallies: Tallies, arm_of: Integers) -> None:
    counts, sums = tallies.counts, tallies.sums
    all_counts, all_sums = counts.sum(axis=1), sums.sum(axis=1)
    if np.count_nonzero(counts, axis=1).max() < 3:
        return
    for arm, name in enumerate(tallies.arms):
        present = counts[:, arm] > 0
        is_sum = (2 * counts[:, arm] == all_counts) & np.isclose(2 * sums[:, arm], all_sums)
        # Without the name, it takes more than chance would bring about.
        is_large = present.sum() >= 5 and counts[present, arm].min() >= 1000
        is_named = _PERHAPS_TOTAL.fullmatch(str(folded(name)))
        is_telling = is_named or (is_large and sums[present, arm].all())
        if is_telling and present.any() and is_sum[present].all():
            table.refuse(arm_of == arm, _SUM_OF_ROWS)


def _refuse_misspelt_arms(table: Table, tallies: Tallies, arm_of: Integers) -> None:
    """Names with the same letters are one arm, unless the table shows them to be two."""
    spellings: dict[Any, int] = {}
    sizes = tallies.counts.sum(axis=0)
    for arm, name in enumerate(tallies.arms):
        letters = re.sub(r"\W", "", normalize("NFKC", folded(name))) if type(name) is str else name
        if (twin := spellings.setdefault(letters or name, arm)) == arm:
            continue
        rare, usual = sorted((arm, twin), key=sizes.__getitem__)
        if "count" in table.names:
            are_two = tallies.counts[:, [arm, twin]].all(axis=1).any()
        else:
            are_two = folded(name) != folded(tallies.arms[twin]) and 50 * sizes[rare] > sizes[usual]
        if sizes[rare] and not are_two:
            table.refuse(
                arm_of == rare,
                f"this arm differs from {tallies.arms[usual]!r} only in capitals or punctuation. "
                "Spell them alike or, if they are two arms, rename one",
            )


def _refuse_wide_spread(counts: Floats, deviations: Floats, sigma: float) -> None:
    """By the tail of χ², which holds for sub-Gaussian noise too (Hsu, Kakade and Zhang, 2012)."""
    known, level = (counts > 1) & np.isfinite(deviations), -math.log(_FALSE_ALARM)
    freedom, spread = (counts[known] - 1).sum(), deviations[known].sum()
    if spread > (freedom + 2 * math.sqrt(freedom * level) + 2 * level) * sigma**2:
        raise ValueError(
            f"rewards says that sigma is at most {sigma:g}, but the results of one "
            f"arm in one period have a standard deviation of {math.sqrt(spread / freedom):.3g}. "
            "Give a sigma that is certainly large enough, or use Bounded(low, high)"
        )


def _refuse_means(counts: Floats, sums: Floats, rewards: RewardModel) -> None:
    """Totals that could each be one result, and that behave as no sum of so many results would."""
    percent = 100 if (rewards.low, rewards.high) == (0, 1) and (sums > 1).any() else 1
    means = sums / percent
    if len(means) < 2 or means.min() <= 0 or means.max() > rewards.high or np.median(counts) < 30:
        return
    if rewards.bounded:  # a sum of a few results has a variance of its mean times their size
        is_steady = means.var() < means.mean() * rewards.unit / 200
    else:  # and one of Gaussian results, of nσ²
        is_steady = len(means) >= 4 and means.var() < counts.min() * (rewards.unit / 100) ** 2
    ignores_counts = False
    if len(means) >= 4 and counts.max() >= 2 * counts.min():
        (slope, _), covariance = np.polyfit(np.log(counts), np.log(sums), 1, cov=True)
        ignores_counts = abs(slope) + 5 * math.sqrt(covariance[0, 0]) < 0.6  # a sum's slope is 1
    are_whole = not (sums % 1).any()  # as counts of successes are, which takes both signs
    if (is_steady and ignores_counts) if are_whole else (is_steady or ignores_counts):
        raise ValueError(
            f"the totals, such as {sums[0]:g} for a count of {counts[0]:,.0f}, look like averages "
            "or percentages. Give the sum of the results, which is the average times the count. "
            "If they are sums, add the sums of the squared results, and name them in squares="
        )


def _refuse_running_totals(counts: Floats, sums: Floats, rewards: RewardModel) -> None:
    """Figures that only rise, further, longer or more evenly than ordinary periods often do."""
    both = (counts[1:] > 0) & (counts[:-1] > 0)
    steps = [np.diff(grid, axis=0) * both for grid in (counts, sums)]
    rising = np.count_nonzero((steps[0] > 0).any(axis=1))
    falls = np.count_nonzero(steps[0] < 0) + np.count_nonzero(steps[1] < 0) * (sums >= 0).all()
    if rising < 2 or 20 * falls > np.count_nonzero(steps[0] > 0):  # a few may be corrections
        return
    # Fresh periods share a step among the arms with the noise of both periods, and totals do not.
    seen = expected = 0.0
    for grid, step in list(zip((counts, sums), steps, strict=True))[: 1 + rewards.binary]:
        shares = grid.sum(axis=0) / max(grid.sum(), 1)
        seen += ((step - np.outer(step.sum(axis=1), shares)) ** 2).sum() / max(grid.sum(), 1)
        expected += ((grid[1:] + grid[:-1]) * both * (1 - shares)).sum() / max(grid.sum(), 1)
    everyone = counts.sum(axis=1)
    if rising >= 5 or everyone.max() >= 1.75 * everyone[everyone > 0][0] or seen < 0.3 * expected:
        raise ValueError(
            "the counts and the totals grow from period to period, as running totals do, and those "
            "would count each result many times. Pass cumulative=True if each row includes the "
            "earlier ones, or cumulative=False if it holds only its own period's results"
        )


def _refuse_lost_zeros(counts: Floats, sums: Floats, n_missing: int, rewards: RewardModel) -> None:
    """An inner join with the orders drops the rows that have none, and most for a small arm."""
    n, total = counts[counts > 0], sums[counts > 0]
    if rewards.low > 0 or len(n) < 2 or (total <= 0).any():
        return
    mean = total.sum() / n.sum()
    variance = mean * (1 - mean) if rewards.binary else ((total - n * mean) ** 2 / n).mean()
    zero = variance / (variance + mean**2)  # the chance of a 0, if all other results are alike
    if np.prod(1 - zero**n) < 0.01:
        raise ValueError(
            f"{n_missing:,} pairs of a period and an arm have no row, and no row has a total of 0, "
            "though many should. Rows with no rewards seem to be lost, as after an inner join: "
            "put them back. If an arm did sit a period out, give it a row with a count of 0"
        )
