import math
from contextlib import nullcontext

import numpy as np
import pytest

from bandits.report import Claims


def outcome(holds):
    return nullcontext() if holds else pytest.raises(AssertionError, match="claim my-key failed")


@pytest.mark.parametrize("kind", ["exact", "pathwise"])
@pytest.mark.parametrize(
    ("measured", "predicted", "true_relations"),
    [
        (1, 2, {"<", "<="}),
        (2, 1, {">", ">="}),
        (0.1 + 0.2, 0.3, {"==", "<=", ">="}),
        (1e-30, 1e-20, {"<", "<="}),
        (math.inf, math.inf, {"==", "<=", ">="}),
        (1, math.inf, {"<", "<="}),
        (math.nan, 1, set()),
        (1, math.nan, set()),
    ],
)
def test_relations_to_rounding(kind, measured, predicted, true_relations):
    check = getattr(Claims(), kind)
    for relation in ["==", "<=", ">=", "<", ">"]:
        with outcome(relation in true_relations):
            check("my-key", "", predicted=predicted, measured=measured, relation=relation)


@pytest.mark.parametrize(
    ("errors", "true_relations"),
    [
        (-4.6, {"<", "<="}),
        (-4.4, {"<", "<=", "==", ">="}),
        (-1.9, {"<=", "==", ">="}),
        (1.9, {"<=", "==", ">="}),
        (2.1, {"<=", "==", ">=", ">"}),
        (4.6, {">=", ">"}),
    ],
)
def test_monte_carlo_margins(errors, true_relations):
    for relation in ["==", "<=", ">=", "<", ">"]:
        with outcome(relation in true_relations):
            Claims().monte_carlo(
                "my-key", "", predicted=5, measured=5 + errors / 10, error=0.1, relation=relation
            )


# Tossing a fair coin n times gives no head with probability 2⁻ⁿ, and the normal tails beyond
# 2 and 4.5 lie between 2⁻⁶ and 2⁻⁵, and between 2⁻¹⁹ and 2⁻¹⁸.
@pytest.mark.parametrize(
    ("successes", "trials", "relation", "holds"),
    [
        (0, 5, "<", False),
        (0, 6, "<", True),
        (5, 5, ">", False),
        (6, 6, ">", True),
        (0, 18, ">=", True),
        (0, 19, ">=", False),
        (18, 18, "<=", True),
        (19, 19, "<=", False),
        (19, 19, "==", False),
    ],
)
def test_frequency_uses_exact_tails(successes, trials, relation, holds):
    with outcome(holds):
        Claims().frequency(
            "my-key", "", predicted=0.5, successes=successes, trials=trials, relation=relation
        )


@pytest.mark.parametrize(("error", "text"), [(0.0123, "0.012"), (1234.5678, "1,235")])
def test_an_error_reads_like_its_value(error, text):
    claims = Claims()
    claims.monte_carlo("my-key", "", predicted=50_000, measured=50_000, error=error)
    assert claims.checked["my-key"].measured_text == f"50,000 ±\u00a0{text}"


def test_a_failure_shows_enough_digits_to_see_it():
    with pytest.raises(
        AssertionError, match=r"measured 1\.000001, predicted = 1, accepted 1 ± 1e-9"
    ):
        Claims().exact("my-key", "", predicted=1, measured=1.000001)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("error", math.inf),
        ("error", -1),
        ("relation", "!="),
        ("measured", np.ones(2)),
        ("predicted", "1"),
        ("key", 'a "b"'),
    ],
)
def test_bad_arguments_are_named(name, value):
    arguments = {"key": "k", "statement": "", "predicted": 1, "measured": 1, "error": 1}
    claims = Claims()
    with pytest.raises((TypeError, ValueError), match=f"^{name} must"):
        claims.monte_carlo(**arguments | {name: value})
    assert not claims.checked


@pytest.mark.parametrize(
    ("relation", "accepted"),
    [("==", "4.55 to 5.45"), ("<=", "<= 5.45"), (">=", ">= 4.55"), ("<", "< 4.8"), (">", "> 5.2")],
)
def test_a_claim_shows_its_runs_and_the_range_that_it_accepts(relation, accepted, capsys):
    measured = {"<": 4, ">": 6}.get(relation, 5)
    Claims().monte_carlo(
        "k", "", predicted=5, measured=measured, error=0.1, relation=relation, runs=2000
    )
    line = capsys.readouterr().out
    assert "Monte Carlo, 2,000 runs:" in line
    assert line.endswith(f"accepted {accepted})\n")


def test_a_frequency_shows_the_last_count_that_passes(capsys):
    # 20 tosses give 20 heads with probability 1e-6, and 19 or more with probability 2e-5.
    Claims().frequency("k", "", predicted=0.5, successes=10, trials=20)
    assert capsys.readouterr().out.endswith("accepted 0.05 to 0.95)\n")


@pytest.mark.parametrize("certain", [0, 1])
def test_a_certain_event_allows_no_exception(certain):
    Claims().frequency("my-key", "", predicted=certain, successes=9 * certain, trials=9)
    with outcome(False):
        Claims().frequency("my-key", "", predicted=certain, successes=1 + 7 * certain, trials=9)
