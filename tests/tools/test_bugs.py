import ast

import pytest

from tools.bugs import Bug, catalogue
from tools.bugs.__main__ import caught
from tools.layout import Layout
from tools.records import read_claims

BOOK = Layout()


@pytest.mark.parametrize("bug", catalogue(), ids=lambda bug: bug.name)
def test_each_bug_can_still_be_planted_and_has_a_check(bug):
    code = bug.script(BOOK) if bug.in_chapter else bug.in_package(BOOK)[1]
    compile(code, bug.name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    assert bug.test or bug.fails
    if bug.test:
        file, _, test = bug.test.partition("::")
        assert test.rpartition("::")[2] in (BOOK.root / file).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new"), [("", "x"), ("import numpy as np", "x"), ("no such text", "x"), ("x", "x")]
)
def test_a_bug_must_change_one_place(old, new):
    with pytest.raises(ValueError, match="A change"):
        Bug("A change", old, new).in_package(BOOK)


@pytest.mark.skipif(not BOOK.is_built, reason="the book is not built")
@pytest.mark.parametrize("chapter", BOOK.chapters)
def test_every_claim_has_a_bug_that_should_fail_it(chapter):
    claims = read_claims(BOOK.executed / f"{chapter}.ipynb")
    listed = {key for bug in catalogue() if bug.chapter == chapter for key in bug.fails}
    assert listed == {claim.key for claim in claims}


@pytest.mark.parametrize(
    ("new", "report"),
    [
        ("counts[:spare] += 1", "uniform-listing fails"),
        ("counts[1 : 1 + spare] += 1", "uniform-listing STILL HOLDS"),
        ("counts[spare] += None", "NOT CHECKED: TypeError"),
    ],
)
def test_only_a_failed_claim_counts_as_a_catch(new, report, capsys):
    old = "counts[1 : spare + 1] += 1"
    bug = Bug("A change", old, new, chapter="01-uniform", fails=["uniform-listing"])
    assert caught(bug, BOOK) == report.endswith("fails")
    assert report in capsys.readouterr().out


def test_a_guard_does_not_hide_whether_a_claim_fails(capsys):
    old = "claims = Claims()"
    new = f"{old}\nassert False\nclaims.exact('guarded', 'It holds', predicted=0, measured=1)"
    assert caught(Bug("A change", old, new, None, "01-uniform", ["guarded"], in_chapter=True), BOOK)
    assert "guarded fails" in capsys.readouterr().out
