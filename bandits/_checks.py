"""Checks on arguments. Each returns the clean value, or raises an error that names the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]
Matrix = Annotated[Floats, "two axes"]
Size = int | None  # along an axis, if it is prescribed
Seed = int | np.random.Generator | np.random.SeedSequence | None


def of_type(name: str, value: object, kind: Any, in_words: str) -> None:
    """A class is refused too, since it is a slip for one of its instances."""
    if not isinstance(value, kind) or isinstance(value, type):
        raise TypeError(f"{name} must be {in_words}, not {value!r:.200}")


def scalar(name: str, value: Any) -> float:
    """Any one number, infinite or NaN too."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    is_scalar = hasattr(value, "__float__") and not getattr(value, "ndim", 0)
    if not is_scalar or isinstance(value, str | bytes | complex | np.complexfloating | np.ndarray):
        kind = "the text " if isinstance(value, str) else ""
        raise TypeError(f"{name} must be a number, not {kind}{value!r}")
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def probability(name: str, value: object) -> float:
    if isinstance(value, Real) and not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}")
    return finite(name, value)


def positive(name: str, value: object) -> float:
    number = finite(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be greater than 0, not {value}")
    return number


def non_negative(name: str, value: object) -> float:
    number = finite(name, value)
    if number < 0:
        raise ValueError(f"{name} must be at least 0, not {value}")
    return number


def integer(name: str, value: object, *, minimum: int = 1, maximum: float = math.inf) -> int:
    """Accept whole floats too, since people write a million as ``1e6``."""
    number = finite(name, value)
    if not number.is_integer() or number < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value}")
    if (whole := int(value) if isinstance(value, Integral) else int(number)) > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, not {whole:,}")
    return whole


def one_of(name: str, value: object, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        message = f"rng must be a seed (a whole number from 0) or a NumPy Generator, not {rng!r}"
        raise type(error)(message) from None


def vector(name: str, values: ArrayLike, length: Size = None, each: str = "arm") -> Floats:
    """A fresh one-dimensional array of finite floats."""
    return _array(name, values, each, entry=length)


def matrix(
    name: str, values: ArrayLike, rows: Size = None, each: str = "arm", columns: Size = None
) -> Floats:
    """A fresh two-dimensional array of finite floats, in row order."""
    return _array(name, values, each, row=rows, column=columns)


def filled(name: str, values: ArrayLike, rows: Size = None, each: str = "arm") -> Floats:
    """A `matrix` with at least one row and one column."""
    if not (array := matrix(name, values, rows, each)).size:
        raise ValueError(f"{name} must have a row and a column, but its shape is {array.shape}")
    return array


def same_order(names: str, first: object, second: object, *, columns: bool = False) -> None:
    """Refuse to match pandas objects by position if their labels give another matching.

    A series is matched with a frame's rows, or else with its `columns`.
    """
    if hasattr(first, "iloc") and hasattr(second, "iloc"):
        ours, theirs = (list(x.axes[-columns]) for x in (first, second))  # type: ignore[attr-defined]
        if ours != theirs and set(ours) == set(theirs):
            raise ValueError(
                f"{names} have the same labels in different orders: put them in one order, or pass "
                "arrays to match them by position"
            )


def _array(name: str, values: ArrayLike, each: str, **sizes: Size) -> Floats:
    shape = "a list of numbers" if len(sizes) == 1 else "a table of numbers with equally long rows"
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be {shape}: {error}") from None
    if array.ndim != len(sizes):
        raise ValueError(f"{name} must be {shape}, but its shape is {array.shape}")
    for (part, size), found in zip(sizes.items(), array.shape, strict=True):
        if size not in (None, found):
            raise ValueError(f"{name} must have one {part} for each {each}: {size}, not {found}")
    if not np.isfinite(array).all():
        position = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name} must be finite, but {name}{position} is {array[*position]}")
    return array
