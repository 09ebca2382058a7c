"""Claims: statements that a notebook checks and shows."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from html import escape
from uuid import uuid4

import scipy

from bandits._checks import integer, non_negative, one_of, scalar
from bandits._display import NOT_MATHS
from bandits.report import output
from bandits.report.output import forgiving, format_number

# A true claim is refuted with probability below 7e-6, so a thousand pass 99 times in 100.
ERRORS_TO_REFUTE = 4.5
ERRORS_TO_SHOW = 2.0

SYMBOLS = {"==": "=", "<=": "≤", ">=": "≥", "<": "<", ">": ">"}
FORGIVEN = "This claim was written for the original values, and need not hold for others."
_TICK, _CROSS = '<b style="color: #009E73">✓</b>', '<b style="color: #CC3311">✗</b>'


@dataclass(frozen=True)
class Claim:
    """The outcome of checking ``measured <relation> predicted``."""

    key: str
    statement: str
    kind: str
    predicted: float
    measured: float
    relation: str
    runs: int | None = None
    about: str | None = None
    error: float | None = None
    tolerance: float = 0.0
    limits: Sequence[float] = ()  # once recorded: the least and greatest that count as equal
    note: str = ""

    @property
    def holds(self) -> bool:
        low, high = self.limits
        below, above = self.measured < low, self.measured > high
        equal = low <= self.measured <= high  # so that NaN is none of the three
        verdicts = {"==": equal, "<=": below or equal, ">=": above or equal, "<": below, ">": above}
        return verdicts[self.relation]

    @property
    def method_text(self) -> str:
        if self.runs is None:
            return self.kind
        return f"{self.kind}, {self.runs:,}\u00a0run{'s' * (self.runs != 1)}"

    @property
    def predicted_text(self) -> str:
        return f"{SYMBOLS[self.relation]}\u00a0{format_number(self.predicted, self._format)}"

    @property
    def accepted_text(self) -> str:
        """The measurements that would pass."""
        numbers = *self.limits, self.predicted
        low, high, centre = (format_number(x, self._format) for x in numbers)
        upper = self.relation in ("<=", ">")
        if self.tolerance and centre in (low, high):
            # The margin is too small to show in the limits themselves.
            margin = format_number(self.tolerance, ".2g")
            if self.relation == "==":
                return f"{centre} ±\u00a0{margin}"
            low, high = f"{centre} −\u00a0{margin}", f"{centre} +\u00a0{margin}"
        if self.relation == "==":
            return f"only\u00a0{low}" if low == high else f"{low} to\u00a0{high}"
        return f"{SYMBOLS[self.relation]}\u00a0{high if upper else low}"

    @property
    def measured_text(self) -> str:
        text = format_number(self.measured, self._format)
        if not self.error:
            return text
        error = format_number(self.error, ",.0f" if 10 <= self.error < 1e6 else ".2g")
        return f"{text} ±\u00a0{error}"

    @property
    def _format(self) -> str:
        """Four digits, whole numbers in full, and more if it takes more to tell the sides apart."""
        size = abs(self.measured)
        fewest = len(str(round(size))) if 1e4 <= size < 1e9 else 4
        formats = [f",.{digits}g" for digits in range(fewest, 13)]
        if self.relation == "==" and self.holds:
            return formats[0]
        distinct = (f for f in formats if format(self.predicted, f) != format(self.measured, f))
        return next(distinct, formats[0])


def _output(claims: list[Claim], remark: str) -> tuple[dict[str, str], dict[str, str]]:
    """The data and metadata that show one claim, or several that hold as one line that opens."""
    html, lines = "", []
    for claim in claims:
        values = f"{claim.method_text}: measured {claim.measured_text}, "
        values += f"predicted {claim.predicted_text}, accepted {claim.accepted_text}"
        numbers = ". ".join(filter(None, [values, claim.note, remark]))
        mark, fold = (_TICK, "") if claim.holds else (_CROSS, " open")
        html += (
            f'<details class="claim {NOT_MATHS}" id="claim-{claim.key}"{fold}><summary>{mark} '
            f"{escape(claim.statement)}</summary><small>{escape(numbers)}</small></details>"
        )
        verdict = "Holds" if claim.holds else "FAILS"
        lines.append(f"{verdict}: {claim.statement} ({output.plain(numbers)})")
    if len(claims) > 1:
        summary = f"<summary>{_TICK} {len(claims)} checks hold</summary>"
        html = f'<details class="ticks">{summary}{html}</details>'
    # Stored as lines of text, since a notebook's own JSON cannot hold infinity.
    stored = "\n".join(json.dumps(asdict(claim)) for claim in claims)
    return {"text/html": html, "text/plain": "\n".join(lines)}, {"claim": stored}


class Claims:
    """A notebook's checks. Each shows a tick or a cross, and a cell's ticks fold into one line.

    A failed claim raises `AssertionError`, except in a notebook, where the reader may have changed
    the values. There it raises only if the environment variable ``BANDITS_STRICT`` is 1.

    Every method checks ``measured <relation> predicted``, where `relation` is one of
    ``==``, ``<=``, ``>=``, ``<`` and ``>``. `key` names the claim, uniquely in the book, and
    `statement` says it in one plain sentence. The numbers are folded under that, unless the claim
    fails, and with them any second line of `statement`. NaN always fails. `runs` is the number of
    simulated runs behind the measurement. `about` is the label of the theorem or figure that the
    claim checks, for the book's list of claims.

    Attributes
    ----------
    checked : dict
        The latest outcome for each key.

    Examples
    --------
    >>> from bandits.report import Claims
    >>> claims = Claims()
    >>> claims.exact("gauss", "The sum is n(n + 1)/2", predicted=55, measured=sum(range(11)))
    Holds: The sum is n(n + 1)/2 (exact: measured 55, predicted = 55, accepted 55 ± 5.5e-8)
    """

    def __init__(self) -> None:
        self.checked: dict[str, Claim] = {}
        self._ticks: list[Claim] = []
        self._cell: int | None = None
        self._display_id = ""

    def exact(
        self,
        key: str,
        statement: str,
        *,
        predicted: float,
        measured: float,
        relation: str = "==",
        rtol: float = 1e-9,
        atol: float = 0.0,
        about: str | None = None,
    ) -> None:
        """Check a computed value. Sides within ``atol + rtol * |predicted|`` count as equal."""
        claim = Claim(key, statement, "exact", predicted, measured, relation, None, about)
        self._record(claim, rtol, atol)

    def pathwise(
        self,
        key: str,
        statement: str,
        *,
        predicted: float,
        measured: float,
        relation: str = "==",
        rtol: float = 1e-9,
        atol: float = 0.0,
        runs: int | None = None,
        about: str | None = None,
    ) -> None:
        """Check the worst value, over simulated paths, of what must hold on every path."""
        claim = Claim(key, statement, "path by path", predicted, measured, relation, runs, about)
        self._record(claim, rtol, atol)

    def monte_carlo(
        self,
        key: str,
        statement: str,
        *,
        predicted: float,
        measured: float,
        error: float,
        relation: str = "==",
        runs: int | None = None,
        about: str | None = None,
    ) -> None:
        """Check an estimate whose standard error is `error`.

        ``==``, ``<=`` and ``>=`` fail when refuted by more than 4.5 standard errors.
        ``<`` and ``>`` fail unless shown by more than 2.
        """
        claim = Claim(key, statement, "Monte Carlo", predicted, math.nan, relation, None, about)
        if forgiving() and not math.isfinite(scalar("error", error)):
            return self._record(claim)  # the reader's values have left nothing to measure
        error = non_negative("error", scalar("error", error))
        claim = replace(claim, measured=measured, runs=runs, error=error)
        # The relative part is for constant samples, whose error is zero but whose mean is rounded.
        self._record(claim, 1e-12, _errors_needed(relation) * error)

    def frequency(
        self,
        key: str,
        statement: str,
        *,
        predicted: float,
        successes: int,
        trials: int,
        relation: str = "==",
        about: str | None = None,
    ) -> None:
        """Check a probability as `monte_carlo` would, but with exact binomial tails."""
        predicted = scalar("predicted", predicted)
        claim = Claim(key, statement, "Monte Carlo", predicted, math.nan, relation, None, about)
        if forgiving() and (trials == 0 or not 0 <= predicted <= 1):
            return self._record(claim)
        if non_negative("predicted", predicted) > 1:
            raise ValueError(f"predicted must be a probability, from 0 to 1, not {predicted}")
        successes = integer("successes", successes, minimum=0)
        trials = integer("trials", trials, minimum=max(successes, 1))
        level, rate = scipy.special.ndtr(-_errors_needed(relation)), successes / trials
        law, error = scipy.stats.binom(trials, predicted), math.sqrt(rate * (1 - rate) / trials)
        limits = float(law.ppf(level)) / trials, float(law.isf(level)) / trials
        self._record(replace(claim, measured=rate, runs=trials, error=error, limits=limits))

    def _record(self, claim: Claim, rtol: float = 0, atol: float = 0) -> None:
        """The claim's sides count as equal if they lie within ``atol + rtol * |predicted|``."""
        predicted = scalar("predicted", claim.predicted)
        sentence, _, note = claim.statement.partition("\n")
        size = abs(predicted) if math.isfinite(predicted) else 0.0
        tolerance = non_negative("atol", atol) + non_negative("rtol", rtol) * size
        self.checked[output.checked_key(claim.key)] = claim = replace(
            claim,
            statement=sentence,
            note=note.rstrip("."),
            predicted=predicted,
            measured=scalar("measured", claim.measured),
            relation=one_of("relation", claim.relation, SYMBOLS),
            runs=None if claim.runs is None else integer("runs", claim.runs, minimum=0),
            tolerance=tolerance,
            limits=claim.limits or (predicted - tolerance, predicted + tolerance),
        )
        cell = output.running_cell()
        # A tick rewrites the output that holds the cell's earlier ticks. A cross stands alone.
        joins = claim.holds and cell is not None and cell == self._cell
        if not joins:
            self._ticks, self._display_id = [], uuid4().hex
        self._ticks.append(claim)
        self._cell = cell if claim.holds else None
        forgiven = not claim.holds and forgiving()
        data, metadata = _output(self._ticks, FORGIVEN if forgiven else "")
        output.show(data, metadata, display_id=self._display_id, update=joins)
        if not claim.holds and not forgiven:
            raise AssertionError(f"claim {claim.key} failed: {data['text/plain']}")


def _errors_needed(relation: str) -> float:
    return ERRORS_TO_SHOW if relation in ("<", ">") else ERRORS_TO_REFUTE
