import io
import math
from contextlib import redirect_stdout

import matplotlib.pyplot as plt
import pytest
from bs4 import BeautifulSoup

from bandits.report import Claims, quote, slider, table
from bandits.report.output import format_number

TEXT = '<b>$5 & "$6"</b>'


@pytest.fixture
def page(monkeypatch):
    """A function that parses the HTML displayed so far."""
    shown = []
    for module in ("figures", "output"):
        monkeypatch.setattr(
            f"bandits.report.{module}.show", lambda data, *_, **options: shown.append(data)
        )
    return lambda: BeautifulSoup("".join(d.get("text/html", "") for d in shown), "html.parser")


@pytest.mark.parametrize(
    ("value", "fmt", "text"),
    [
        (-1.5e-7, ".3g", "−1.5 × 10⁻⁷"),
        (2.4e8, ".2g", "2.4 × 10⁸"),
        (1e-100, ".3g", "1 × 10⁻¹⁰⁰"),
        (12345, ",d", "12,345"),
        (0.25, ".0%", "25%"),
        (math.inf, ".3g", "∞"),
    ],
)
def test_numbers_are_typeset(value, fmt, text):
    assert format_number(value, fmt).replace("\u00a0", " ") == text


def test_text_stays_text_in_claims_and_tables(page):
    Claims().exact("key", TEXT, predicted=1, measured=1)
    table([[TEXT]], [TEXT])
    assert TEXT in page().select_one(".claim.mathjax_ignore").text
    assert [cell.text for cell in page().select(".mathjax_ignore :is(th, td)")] == [TEXT, TEXT]


def test_a_check_shows_its_sentence_and_folds_its_numbers_unless_it_fails(page):
    Claims().exact("true", "One is one\nIt was counted.", predicted=1, measured=1)
    with pytest.raises(AssertionError):
        Claims().exact("false", "One is two", predicted=1, measured=2)
    true, false = page().select("details.claim")
    assert (true.summary.text, false.summary.text) == ("✓ One is one", "✗ One is two")
    assert (true.has_attr("open"), false.has_attr("open")) == (False, True)
    assert true.small.text.endswith(". It was counted")
    assert "measured 2, predicted" in false.small.text


def test_a_windows_console_can_print_claims_and_tables():
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252", newline="")) as console:
        Claims().exact("key", "Small", predicted=math.inf, measured=-1.5e-7, relation="<=")
        table([["δ"]], ["é"])
    console.seek(0)
    assert console.read().splitlines() == [
        "Holds: Small (exact: measured -1.5e-7, predicted <= inf, accepted <= inf)",
        "é",
        r"\u03b4",
    ]


def test_a_slider_shows_its_starting_frame_and_closes_its_figures(page):
    before = plt.get_fignums()
    slider(lambda v: plt.figure(figsize=(v, 1)), [1, 2], label=TEXT, alt="A", caption=TEXT, start=1)
    frames = page().select("img")
    assert ["display: none" in frame["style"] for frame in frames] == [True, False]
    assert frames[1]["alt"] == f"A ({TEXT} = 2)"
    assert page().figcaption.text == TEXT
    assert plt.get_fignums() == before


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="rows must have 1 cells"):
        table([[1, 2]], ["a"])
    with pytest.raises(ValueError, match="my-key is nan"):
        quote("my-key", math.nan)
    with pytest.raises(ValueError, match="error must be"):
        quote("my-key", 1, error=math.nan)
