"""A notebook's numbers: their errors, their writing, and their output, which the build reads."""

import json
import math
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from bandits._checks import integer, scalar, vector
from bandits._display import html_table, text_table

# MyST-NB glues outputs whose type has this prefix, and no front end displays them.
_HIDDEN = "application/papermill.record/"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_TIMES_TEN = "\u00a0×\u00a010"
_PLAIN = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹−\u00a0", "-0123456789- ")


def mean_and_error(samples: ArrayLike) -> tuple[float, float]:
    """The mean of independent samples, and its standard error.

    Examples
    --------
    >>> from bandits.report import mean_and_error
    >>> mean_and_error([1, 3])
    (2.0, 1.0)
    """
    values = vector("samples", samples)
    n = integer("the number of samples", len(values), minimum=2)
    return float(values.mean()), math.sqrt(values.var(ddof=1) / n)


def ratio_and_error(a: ArrayLike, b: ArrayLike) -> tuple[float, float]:
    """``mean(a) / mean(b)`` for paired samples, and its standard error by the delta method.

    Examples
    --------
    >>> from bandits.report import ratio_and_error
    >>> ratio_and_error([2, 6], [1, 3])
    (2.0, 0.0)
    """
    top = vector("a", a)
    bottom = vector("b", b, integer("the length of a", len(top), minimum=2), "entry of a")
    if bottom.mean() == 0:
        raise ValueError("b must have a mean other than 0")
    ratio = float(top.mean() / bottom.mean())
    return ratio, mean_and_error((top - ratio * bottom) / bottom.mean())[1]


def format_number(value: float, fmt: str) -> str:
    """Format a number for prose: ``-1.5e-07`` becomes ``−1.5 × 10⁻⁷``."""
    text = format(value, fmt)
    if power := re.search(r"e([+-]\d+)", text):
        text = text.replace(power[0], _TIMES_TEN + str(int(power[1])).translate(_SUPERSCRIPTS))
    return text.replace("-", "−").replace("inf", "∞")


def plain(text: str) -> str:
    """Typeset numbers and relations, in characters that any console has."""
    for sign, spelling in {_TIMES_TEN: "e", "≤": "<=", "≥": ">=", "∞": "inf"}.items():
        text = text.replace(sign, spelling)
    return text.translate(_PLAIN)


def table(rows: Iterable[Iterable[object]], columns: Iterable[object]) -> None:
    """Display `rows` of plain text under the headings `columns`.

    Examples
    --------
    >>> from bandits.report import table
    >>> table([["Uniform", "0.031"], ["MOSS", "0.054"]], ["Algorithm", "Regret"])
    Algorithm  Regret
    Uniform    0.031
    MOSS       0.054
    """
    header = [str(column) for column in columns]
    body = [[str(cell) for cell in row] for row in rows]
    for row in body:
        if len(row) != len(header):
            raise ValueError(f"rows must have {len(header)} cells, one for each column, not {row}")
    html, text = (write(header, body, numbers=False) for write in (html_table, text_table))
    show({"text/html": html, "text/plain": text})


def quote(key: str, value: float, fmt: str = ".3g", *, error: float | None = None) -> None:
    """Make `value` available to the prose's ``glue:text`` role, and record it. Shows nothing.

    Parameters
    ----------
    key : str
        The number's name, unique in the book.
    value : float
    fmt : str
        A format specification. Exponents are typeset as powers of ten.
    error : float, optional
        The standard error of a simulated number, which says how far it may drift. Leave it out
        if the number does not depend on the seed, and give ``math.inf`` for one run's value.

    Examples
    --------
    >>> from bandits.report import quote
    >>> quote("uniform-regret", 0.0312, error=0.0004)
    """
    number = scalar("value", value)
    error = None if error is None else scalar("error", error)
    if forgiving() and (math.isnan(number) or math.isnan(error or 0)):
        return
    if math.isnan(number):
        raise ValueError(f"value must be a number, but {key} is nan")
    if error is not None and not error >= 0:
        raise ValueError(f"error must be None or at least 0, not {error}")
    text = format_number(value, fmt)
    metadata = {
        "scrapbook": {"name": checked_key(key), "mime_prefix": _HIDDEN},
        "quote": json.dumps({"key": key, "value": number, "error": error, "text": text}),
    }
    # Some editors complain of an output that has no type that they know.
    blank = {"text/html": ""} if forgiving() else {}
    show({f"{_HIDDEN}text/plain": repr(text), **blank}, metadata)


def show(data: dict[str, str], metadata: dict[str, Any] | None = None, **options: Any) -> None:
    """Display `data`, which is keyed by MIME type. Outside a notebook, print its plain text."""
    if running_cell() is not None:
        from IPython.display import display

        display(data, metadata=metadata, raw=True, **options)
    elif "text/plain" in data:
        # The caller's own words may hold letters that the console lacks.
        encoding = sys.stdout.encoding or "utf-8"
        print(data["text/plain"].encode(encoding, "backslashreplace").decode(encoding))


def running_cell() -> int | None:
    """A number for this execution of a notebook's cell, or None outside a notebook."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell.execution_count if shell is not None and hasattr(shell, "kernel") else None


def forgiving() -> bool:
    """Whether this is a reader's notebook, whose values may no longer be the author's."""
    return running_cell() is not None and os.environ.get("BANDITS_STRICT") != "1"


def checked_key(key: str) -> str:
    if not isinstance(key, str) or not re.fullmatch(r"[A-Za-z0-9]+([-.][A-Za-z0-9]+)*", key):
        raise ValueError(f"key must be words joined by hyphens, like 'uniform-gap', not {key!r}")
    return key
