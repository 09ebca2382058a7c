"""What users hand over: the names of arms and items, features, results, and tables of them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bandits._checks import Floats, Integers, matrix, scalar
from bandits._span import MOST_ENTRIES, check_size, join_copies
from bandits.rewards import Median, RewardModel

if TYPE_CHECKING:
    from pandas import Series

ArmName = str | int | float | bool
ItemName = str | int

MOST_NAMES = 10**6  # of arms, or of items
LARGEST_REWARD = 1e100  # so that sums of squares stay finite
SUBTASKS = "If subtasks reuse numbers, give the items names such as 'law/0'"
_ANY_SCORE = ". A race on items takes scores of any size, inf too, with rewards=Median()"
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0, "": math.nan}
_SURROGATE = re.compile("[\ud800-\udfff]")


def check_names(kind: str, names: Sequence[ArmName]) -> None:
    """Refuse "arms" or "items" whose names could not be stored, shown or told apart."""
    numbers, fewest = ("numbers", 2) if kind == "arms" else ("integers", 1)
    for name in names:
        if type(name) not in ((str, int, float, bool) if kind == "arms" else (str, int)):
            raise TypeError(
                f"{kind} must be named by strings or {numbers}, not {name!r:.80}; keep other "
                "objects in a dict and pass its keys, or in a list and pass range(len(that_list))"
            )
        if isinstance(name, float) and not math.isfinite(name):
            raise ValueError(f"arms must be named by strings or finite numbers, not {name}")
        if isinstance(name, str) and _SURROGATE.search(name):
            raise ValueError(
                f"{kind} must be named by valid text, but {name!r:.80} holds a lone surrogate, "
                "as a file name in another encoding does: rename it"
            )
    if len(names) < fewest:
        raise ValueError(f"the number of {kind} must be at least {fewest}, not {len(names)}")
    if len(names) > MOST_NAMES:
        raise ValueError(f"{kind} must hold at most {MOST_NAMES:,} names")
    [(name, count)] = Counter(names).most_common(1)
    if count > 1:
        repeats = f"{name!r:.80} appears {count} times" + f". {SUBTASKS}" * (kind == "items")
        raise ValueError(f"{kind} must have different names, but {repeats}")


def tidy(name: Any) -> Any:
    """A name without what files add unseen: spaces at the ends, and another coding of accents."""
    return unicodedata.normalize("NFC", name).strip() if isinstance(name, str) else name


def folded(name: Any) -> Any:
    """A tidy name, without regard to case."""
    return tidy(name).casefold() if isinstance(name, str) else name


def finder(names: Sequence[ArmName]) -> Callable[[Any], int]:
    """From a label to its position in `names`, or -1. A file may turn 7 into "7", 7.0 or "7.0"."""

    def spelling(name: Any) -> str:
        return tidy(str(name)).removesuffix(".0")

    exact = {name: position for position, name in enumerate(names)}
    spelt: dict[str, int] = {}
    for position, text in enumerate(map(spelling, names)):
        spelt[text] = -1 if text in spelt else position
    return lambda label: exact[label] if label in exact else spelt.get(spelling(label), -1)


def listed(names: Sequence[Any], most: int = 10) -> str:
    return ", ".join(f"{name!r:.60}" for name in names[:most]) + ", ..." * (len(names) > most)


def checked_reward(value: Any, model: RewardModel, advice: str = _ANY_SCORE) -> float:
    """The value as a float. One within rounding of an end of the range is moved onto that end."""
    reward = value if type(value) is float else scalar("reward", value)
    if math.isnan(reward):
        raise ValueError(
            "reward is missing (NaN): give a failure a score or, if it had nothing to do with the "
            "result, cancel the trial or drop the row"
        )
    if abs(reward) > LARGEST_REWARD and not (math.isinf(reward) and isinstance(model, Median)):
        advice = ". For a failure, give inf or -inf" if isinstance(model, Median) else advice
        raise ValueError(f"reward must be finite, at most {LARGEST_REWARD:g}, not {value}{advice}")
    low, high = model.low, model.high
    if reward in (low, high) or (low < reward < high and not model.binary):
        return reward
    end = low if reward - low < high - reward else high
    if abs(reward - end) <= model.rounding:
        return end
    if model.binary:
        advice = ". For scores in between, use Bounded(0, 1)" if low < reward < high else advice
        raise ValueError(f"reward must be 0 or 1 under Bernoulli(), not {value}{advice}")
    raise ValueError(f"reward must lie between {low} and {high}, not {value}{advice}")


def feature_rows(features: Any, arms: Any, names: tuple[ArmName, ...]) -> Floats:
    """The features in the order of `names`, which came from `arms`."""
    shape = getattr(features, "shape", ())
    if math.prod(shape) > MOST_ENTRIES:
        raise ValueError(f"features must hold at most {MOST_ENTRIES:,} numbers, not {shape}")
    if isinstance(features, Mapping):
        features = _by_name(list(features), list(features.values()), names)
    elif hasattr(features, "iloc"):
        rows = list(features.to_numpy())
        is_ordered = _is_in_order(features, arms, names)
        features = rows if is_ordered else _by_name(list(features.index), rows, names)
    given = features if isinstance(features, list | tuple) else []
    if len({tuple(row.index) for row in given if hasattr(row, "iloc")}) > 1:
        raise ValueError("the rows of features must have the same labels, in the same order")
    table = matrix("features", features, len(names))
    return join_copies(check_size(table, "an experiment with features"))


def _is_in_order(frame: Any, arms: Any, names: tuple[ArmName, ...]) -> bool:
    """Whether the rows go by position: `arms` is a column beside them, or they have no labels."""
    labels = list(frame.index)
    beside = list(arms.index) if hasattr(arms, "iloc") else []
    if labels in (beside, list(names)):
        return True
    if labels != list(range(len(labels))):
        return False
    if set(labels) in (set(names), set(beside)) or set(getattr(frame, "columns", ())) == set(names):
        raise ValueError(
            "it is unclear which row of features belongs to which arm: pass a dict from each arm's "
            "name to its row or, if the rows are in the order of arms, features.to_numpy()"
        )
    return True


def _by_name(labels: list[Any], rows: list[Any], names: tuple[ArmName, ...]) -> list[Any]:
    times, row_of = Counter(labels), dict(zip(labels, rows, strict=True))
    for name in names:
        if times[name] != 1:
            raise ValueError(
                f"features must have one row labelled {name!r}, not {times[name]}; its labels "
                f"begin {labels[:3]}. If its rows are in the order of arms, pass them as an array"
            )
    return [row_of[name] for name in names]


class Table:
    """The columns that `names` asks for, by their role. Every complaint names its row.

    `source` is a dict of columns, a NumPy record array, or a table of pandas, polars or Arrow.
    `advice` says, for each role, what to do if its column is not there.
    """

    def __init__(self, source: Any, names: Mapping[str, Any], advice: Mapping[str, str]) -> None:
        self._source, self.headers = source, headers_of(source)
        levels = getattr(getattr(source, "index", None), "names", ())
        self._index_names = [name for name in levels if name is not None]
        self.names = {role: self.header(name, advice[role]) for role, name in names.items()}
        if len(set(self.names.values())) < len(self.names):
            raise ValueError(f"each argument must name a different column, not {self.names}")
        headers = [*self.headers, *self._index_names]  # the levels of a pandas index count too
        self.other_headers = [header for header in headers if header not in self.names.values()]
        self.columns = {role: column_of(source, name) for role, name in self.names.items()}
        lengths = {self.names[role]: len(column) for role, column in self.columns.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the columns must be equally long, not {lengths}")
        given = [source[name] for name in self.names.values()]
        indexes = [column.index for column in given if hasattr(column, "iloc")]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise ValueError("the columns must have the same index: take all from one data frame")
        self._index = indexes[0] if indexes else range(max(lengths.values()))

    def other_column(self, header: Any) -> "Series":
        if header not in self.headers:
            return self._source.index.get_level_values(header).to_series()
        return column_of(self._source, header)

    def headers_like(self, pattern: str) -> list[Any]:
        """The other headers that match, once their capitals and punctuation are taken out."""
        words = {header: re.sub(r"[\W_]", "", str(header)).lower() for header in self.other_headers}
        return [header for header, word in words.items() if re.fullmatch(pattern, word)]

    def row(self, position: int) -> str:
        """A row by its pandas label, or else by its position, and by what it holds."""
        cells = (
            f"{self.names[role]} {_shown(column.iloc[position])}"
            for role, column in self.columns.items()
        )
        return f"row {_shown(self._index[position])} ({', '.join(cells)})"

    def refuse(self, rows: np.ndarray, reason: str) -> None:
        """Raise an error about the first of the rows that are marked, if any is."""
        if rows.any():
            others = f" (and {rows.sum() - 1:,} more)" if rows.sum() > 1 else ""
            raise ValueError(f"{self.row(int(rows.argmax()))}{others}: {reason}")

    def refuse_repeats(self, keys: Integers, what: str, advice: str) -> None:
        """Raise an error about the first row with an earlier row's key. Keys below 0 are none."""
        from pandas import Index

        for row in np.flatnonzero(Index(keys).duplicated() & (keys >= 0))[:1].tolist():
            earlier = self.row(int((keys == keys[row]).argmax()))
            raise ValueError(f"{self.row(row)} repeats the {what} of {earlier}. {advice}")

    def refuse_shared(self, header: Any, advice: str) -> None:
        """Raise an error if two rows have one value in a column that should tell them apart."""
        self.refuse_repeats(self.other_column(header).factorize()[0], repr(header), advice)

    def labels(self, role: str) -> tuple[list[Any], Integers]:
        """A column's distinct values, and each row's place among them, which is -1 if blank."""
        codes, distinct = self.columns[role].factorize()
        values = list(map(_plain, distinct.tolist()))
        filled = np.array([value is not None for value in values] + [False])
        places = np.where(filled, filled.cumsum() - 1, -1)
        return [value for value in values if value is not None], places[codes]

    def positions(self, role: str, names: Sequence[ArmName]) -> Integers:
        """Each row's position in `names`, which is -1 if blank."""
        labels, codes = self.labels(role)
        positions = np.array([*map(finder(names), labels), -1])[codes]
        self.refuse((positions < 0) & (codes >= 0), f"not one of the {role}s ({listed(names, 5)})")
        return positions

    def numbers(self, role: str) -> Floats:
        """The column as floats, with NaN for a blank."""
        column = self.columns[role]
        if column.dtype.kind in "biuf":
            return column.to_numpy(float, na_value=np.nan)
        numbers = np.array(list(map(_number, column.astype(object).where(column.notna(), ""))))
        self.refuse(
            np.equal(numbers, np.array(None)),
            f"{self.names[role]} must be a plain number. If the file writes 1,234 or 1,5, "
            "tell pandas.read_csv which is meant, with thousands= or decimal=",
        )
        return numbers.astype(float)

    def rewards(
        self, values: Floats, model: RewardModel, what: str = "", advice: str = _ANY_SCORE
    ) -> Floats:
        """A value for each row, as `checked_reward` leaves it. NaN stays NaN."""
        doubtful = (values < model.low) | (values > model.high) | (abs(values) > LARGEST_REWARD)
        doubtful |= model.binary & (values > 0) & (values < 1)
        values = values.copy()
        for row in np.flatnonzero(doubtful).tolist():
            try:
                values[row] = checked_reward(float(values[row]), model, advice)
            except ValueError as error:
                raise ValueError(f"{self.row(row)}: {what}{error}") from None
        return values

    def header(self, name: Any, advice: str) -> Any:
        found = [header for header in self.headers if header == name]
        found = found or [header for header in self.headers if folded(header) == folded(name)]
        if len(found) > 1:
            raise ValueError(f"the table has {len(found)} columns called {name!r}: keep one")
        if not found:
            if len(self.headers) == 1 or "Unnamed: 1" in self.headers:
                advice = "If it was read from a file, pandas.read_csv may need sep= or skiprows="
            if name in self._index_names:
                advice = "It is in the index: pass table.reset_index()"
            others = listed(self.headers) or "none"
            raise ValueError(f"the table has no column {name!r}; it has {others}. {advice}")
        return found[0]


def headers_of(table: Any) -> list[Any]:
    if isinstance(table, Mapping):
        return list(table)
    if isinstance(table, np.ndarray) and table.dtype.names:
        return list(table.dtype.names)
    if not (hasattr(table, "shape") and hasattr(table, "columns")):
        raise TypeError(
            "the table must be a data frame, such as pandas.read_csv returns, or a dict of "
            f"columns, not a {type(table).__name__}"
        )
    return list(getattr(table, "column_names", table.columns))  # Arrow's `columns` hold the data


def column_of(table: Any, header: Any) -> "Series":
    import pandas as pd

    column = table[header]
    unordered = isinstance(column, str | bytes | Mapping | set)
    if unordered or not hasattr(column, "__len__") or getattr(column, "ndim", 1) != 1:
        raise TypeError(f"the column {header!r} must be a list or an array")
    if type(column).__module__.startswith("polars"):  # whose to_pandas would need pyarrow
        kind = column.dtype
        column = column.to_numpy() if kind.is_numeric() else column.to_list()
        if type(kind).__name__ == "Enum":
            column = pd.Categorical(column, kind.categories.to_list(), ordered=True)
    return column.to_pandas() if hasattr(column, "to_pandas") else pd.Series(column)


def _plain(value: Any) -> Any:
    """A label as Python's own type; None if it is only spaces."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)  # one blank turns a column of integers into floats
    return None if isinstance(value, str) and not value.strip() else value


def _number(cell: Any) -> float | None:
    try:
        if isinstance(cell, str):
            return float(_TRUTHS.get(cell.strip().lower(), cell))
        return scalar("a cell", cell)
    except (TypeError, ValueError):
        return None


def _shown(cell: Any) -> str:
    from pandas import isna

    value = None if isna(cell) is True else _plain(cell)
    return "blank" if value is None else f"{value!r:.80}" if isinstance(value, str) else str(value)
