"""The words and tables in which results are shown. In all of them, a user's text stays text.

In a table, a row that is short of cells holds words, and its last cell takes the rest of the width.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_EVEN, Context
from html import escape
from os.path import commonprefix

# MathJax leaves these classes alone, so a dollar sign in a label stays a dollar sign.
NOT_MATHS = "tex2jax_ignore mathjax_ignore"

Cells = Sequence[str]

MOST_ROWS = 20  # arms in a printed table
_MOST_NAMED = 4  # arms in a sentence
_LONGEST_LABEL = 40
# Control codes, line separators, marks that turn the direction of writing, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_SIGNS = {"±": "pm", "×": "times", "≥": "geq", "≤": "leq", "≈": "approx", "∞": "infty", "√": "surd"}
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[*`"},  # the first two would be options of the \\ before
    **{sign: f"${sign}$" for sign in "<>|"},
    **{sign: f"$\\{name}$" for sign, name in _SIGNS.items()},
    **{
        letter: "$\\" + (name if letter.islower() else name.title()).replace("amda", "ambda") + "$"
        for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
        for name in unicodedata.name(letter).lower().split()[-1:]
    },
    **{digit: f"$^{n}$" for n, digit in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{digit: f"$_{n}$" for n, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': r"\texttt{\char34}",
    "ε": r"$\varepsilon$",
    "–": "--",
    "−": "$-$",
    "⁻": "$^-$",
}


class Markup(str):
    """A cell that is HTML already."""


class Heading(str):
    """A row's only cell, which heads the rows below it."""


def one_line(name: object) -> str:
    """The name, with a space for each character that would break a line, reverse it or not save."""
    return _UNPRINTABLE.sub(" ", str(name))


def short_label(name: object) -> str:
    """One short line. A long name keeps both ends, as prompts often begin alike."""
    line, half = one_line(name), _LONGEST_LABEL // 2
    return line if len(line) <= _LONGEST_LABEL else f"{line[: half - 1]}…{line[-half:]}"


def distinct_labels(names: Sequence[object]) -> list[str]:
    """Short labels. Those that would look the same show their position, and where they differ."""
    lines, labels = list(map(one_line, names)), list(map(short_label, names))
    lookalikes = defaultdict(list)
    for arm, label in enumerate(labels):
        lookalikes[" ".join(label.split())].append(arm)
    for arms in (arms for arms in lookalikes.values() if len(arms) > 1):
        shared = commonprefix([lines[arm] for arm in arms])  # noqa: RUF071 (these are no paths)
        start = max(len(shared) - _LONGEST_LABEL // 4, 0)
        end = start + _LONGEST_LABEL - 6
        for arm in arms:
            line = lines[arm]
            if len(line) > _LONGEST_LABEL:
                line = "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
            labels[arm] = f"#{arm} {line}"
    return labels


def named(arms: Sequence[int], names: Sequence[object], labels: list[str]) -> str:
    """Some arms, for a sentence."""
    words = [repr(labels[k]) if isinstance(names[k], str) else labels[k] for k in arms]
    if len(words) > _MOST_NAMED:
        words[_MOST_NAMED - 1 :] = [f"{len(words) - _MOST_NAMED + 1:,} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def counted(number: int, noun: str = "result") -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def rounded(number: float, digits: int, rounding: str = ROUND_HALF_EVEN) -> float:
    """To so many significant digits, in one of the `decimal` module's directions."""
    return float(Context(digits, rounding).create_decimal(str(number)))


def three_digits(widths: Iterable[float]) -> str:
    """The number format that gives three digits to the narrowest of some intervals."""
    narrowest = min((width for width in widths if 0 < width < math.inf), default=None)
    return ".4g" if narrowest is None else f".{max(2 - math.floor(math.log10(narrowest)), 0)}f"


def verdict_sentence(
    winners: str,
    *,
    after: str,
    delta: float | None,
    epsilon: float,
    maximize: bool,
    top: int = 1,
    plural: bool = False,
    where: str = "",
    condition: str = "",
) -> str:
    """The certificate of the arms called `winners`. `delta` is None if no chance is involved."""
    goal, verb = "best" if maximize else "lowest", "are" if plural or top > 1 else "is"
    if top > 1:
        claim = f"the {goal} {top:,}{where}" + f", to within {epsilon:g}" * bool(epsilon)
    else:
        claim = f"within {epsilon:g} of " * bool(epsilon) + f"the {goal}{where}"
    proviso = f", if {condition}" if condition else ""
    risk = "" if delta is None else f" (risk {delta:g})"
    return f"Certified after {after}{proviso}: {winners} {verb} {claim}{risk}."


def text_table(columns: Cells, rows: Sequence[Cells], *, numbers: bool = True) -> str:
    """With `numbers`, all the columns but the first are aligned on the right."""
    full = [row for row in [columns, *rows] if len(row) == len(columns)]
    first, *widths = (max(map(len, column)) for column in zip(*full, strict=True))
    first = max([first, *(len(row[0]) for row in rows if len(row) > 1)])
    align = str.rjust if numbers else str.ljust
    return "\n".join(
        "\n" * isinstance(name, Heading)
        + one_line("  ".join([name.ljust(first), *map(align, rest, widths)])).rstrip()
        for name, *rest in [columns, *rows]
    )


def html_table(
    columns: Cells,
    rows: Sequence[Cells],
    *,
    numbers: bool = True,
    above: Cells = (),
    below: Cells = (),
    kind: str = "",
) -> str:
    """The same table, between the paragraphs `above` and `below`. `kind` is a CSS class."""

    def line(cells: Cells, tag: str) -> str:
        tag = "th" if isinstance(cells[0], Heading) else tag
        number = "right; white-space: nowrap" if tag == "td" else "right"
        sides = ["left"] + [number if numbers else "left"] * (len(cells) - 1)
        attributes = [f' style="text-align: {side}"' for side in sides]
        if missing := len(columns) - len(cells):
            attributes[-1] = f' style="text-align: left" colspan="{missing + 1}"'
        return f"<tr>{''.join(map(_element, [tag] * len(cells), cells, attributes))}</tr>"

    before, after = ("".join(_element("p", text) for text in side) for side in (above, below))
    return (
        f'<div class="results {kind} {NOT_MATHS}" style="overflow-x: auto">{before}<table>'
        f"<thead>{line(columns, 'th')}</thead>"
        f"<tbody>{''.join(line(row, 'td') for row in rows)}</tbody></table>{after}</div>"
    )


def _element(tag: str, text: str, attributes: str = "") -> str:
    content = text if isinstance(text, Markup) else escape(one_line(text))
    return f"<{tag}{attributes}>{content}</{tag}>"


def latex_table(columns: Cells, rows: Sequence[Cells], *, below: Cells = ()) -> str:
    """The same table as a ``tabular``, with the notes `below` as its last rows."""

    def line(cells: Cells) -> str:
        *texts, last = map(_latex, cells)
        if missing := len(columns) - len(cells):
            last = rf"\multicolumn{{{missing + 1}}}{{l}}{{{last}}}"
        rule = "\\hline\n" * isinstance(cells[0], Heading)
        return rule + " & ".join([*texts, last]) + r" \\"

    begin, rule = rf"\begin{{tabular}}{{l{'r' * (len(columns) - 1)}}}", r"\hline"
    notes = [line([note]) for note in below]
    return "\n".join([begin, rule, *map(line, [columns, *rows]), rule, *notes, r"\end{tabular}"])


def _latex(text: str) -> str:
    plain = re.sub(r"\s+", " ", unicodedata.normalize("NFC", one_line(text)))
    escaped = "".join(_LATEX.get(sign, sign) for sign in plain)
    return rf"\textit{{{escaped}}}" if isinstance(text, Heading) else escaped
