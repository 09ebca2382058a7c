"""The file that holds an experiment.

A new experiment is stored in format 1 if that can hold it, and otherwise in format 3. A file keeps
its format. Every later release opens them all whole, and a change of meaning gets a new number.

The file is an SQLite database with ``PRAGMA application_id = 0x50457870`` (the letters "PExp") and
``PRAGMA user_version = 1``, the number of the format. It has two tables, perhaps a third, and holds
no code and no pickle.

``settings(name, value)`` is written once. Each value is JSON.

=============  ====================================================================================
``arms``       the names, in order: strings, numbers or booleans
``rewards``    ``{"model": "bernoulli"}``, ``{"model": "bounded", "low": 0.0, "high": 1.0}`` or
               ``{"model": "gaussian", "sigma": 1.0}``, where sigma may be ``"unknown"``
``delta``      the chance of error allowed
``epsilon``    the tolerance, in the units of the rewards
``direction``  ``"maximize"`` or ``"minimize"``
``features``   one list of numbers for each arm, or ``null``
``sampling``   ``"top-two"``, or with features ``"linear-top-two"``
``stopping``   ``"mixture"``, or with features ``"linear-mixture"``
``entropy``    a decimal integer below 2¹²⁸, in a string. Trial n is chosen with NumPy's
               ``Philox(key=entropy, counter=[0, 0, n, 0])``; the counter ``[0, 0, 0, 1]`` starts
               the stream that breaks the stopping rule's ties
=============  ====================================================================================

The name of the stopping rule stands for its bets, their weights and its level, which are those of
the book's chapters 5 and 11. Changing them in mid-experiment would give chance a second try, so
other bets need another name. The guarantee holds for any sampling, so a later release, or another
version of NumPy, may choose the *future* trials differently. Readers ignore other settings and
other tables.

``events(id, time, kind, trial, arm, value)`` is a log that only grows. ``id`` counts from 1 with no
gaps, and ``time`` is in seconds since 1970 (UTC). Trials are numbered from 0 in the order of
asking, and ``arm`` is a position in ``arms``, from 0. Rewards are stored as they were told,
whatever the direction. A column that a kind does not use is NULL.

=============  ====================================================================================
``load``       ``trial`` of ``arm`` was collected beforehand, with reward ``value``; all of these
               precede the first ``ask``, and are judged as a whole
``ask``        ``trial`` of ``arm`` was asked for
``tell``       ``trial`` gave the reward ``value``
``cancel``     ``trial`` will give no reward
``budget``     the number of trials asked for and not cancelled may now reach ``value``; NULL, or no
               such event, means that there is no limit
``certify``    ``arm`` was certified, on the results of the trials up to and including ``trial``
=============  ====================================================================================

The verdict is written in the same transaction as the event that brought it about. A reader takes
it from the log and never derives it again, so no change of arithmetic can alter it. Trials may
still be asked for and told after it.

``notes(kind, trial, text)`` exists once there is a note, and no verdict depends on it. A trial is
``retried`` if a run took it up again, having found it pending or seen it fail, and ``refused`` if a
run got a result for it that could not be recorded, for the reason in ``text``.

Each call is one transaction with a rollback journal and full synchronisation. After a crash, a
file with the suffix ``-journal`` may lie beside the experiment's; opening the experiment uses it
and removes it, so do not move one without the other. A crash during creation leaves an empty file,
in which the experiment can be created again. SQLite's locks are unreliable on some network drives
and in synchronised folders: keep the file on a local disk.

**Format 2** has ``user_version = 2``, and differs only as follows. Its settings include:

=============  ====================================================================================
``sampling``   ``"race"``
``stopping``   ``"race-1"``, which stands for the bets and the rules of the book's chapter 13
``top``        how many arms to find; the verdict has a ``certify`` event for each, best first
``items``      ``null``, ``"seeds"``, or the items' names *in the shuffled order of the race*
=============  ====================================================================================

``events`` has a last column, ``place``, for ``ask`` and ``load``. With a list of items it is a
position in that list, from 0. Otherwise each arm's places are simply numbered from 0. An arm and a
place make a *cell*, which holds one trial, or another once that is cancelled.

=============  ====================================================================================
``round``      round number ``trial``, from 0, holds the next ``value`` places of ``arm``, or of
               every arm if that is NULL; a round's events are adjacent
=============  ====================================================================================

The rounds are counted in order, each once its cells have results that no pending trial precedes.
Without features, an arm that is out after the earlier rounds is left out. With items, any cell may
be asked for at any time, and counts if a round comes to it. Loaded scores fill cells like any
others, but first they narrow the field. Give each arm the least and the greatest total that they
allow it: the race is among the ``top`` arms with the highest least totals (the earlier arm, in a
tie) and those whose greatest total is above the lowest of these.

The seed in place 2¹⁵ a + b, with b < 2¹⁵, is 2¹⁵ a + b after four steps i = 0, 1, 2, 3 of
(a, b) ← (b, a xor h). Here h is the last 15 bits of the SHA-256 of the text ``"entropy i b"``,
with the three numbers in decimal.

**Format 3** has ``user_version = 3``, and the tables of format 2. It holds either method; under
top-two ``place`` is NULL. Its stopping rules are those above, with these changes:

- ``"mixture-2"`` and ``"linear-mixture-2"`` wait for enough Gaussian results to test the model.
- ``"race-2"`` is the race of that name. It adds a constant to the features, and ends as soon as
  the loaded scores and the counted rounds prove an answer.
- Unless the setting ``trust_features`` is true, the stopping rule is given no features.
- ``rewards`` may be ``{"model": "median"}``, with items. ``"race-2"`` then stands for chapter 13's
  race by the median, and a ``value`` may be infinite. On a list, an arm that returns first counts
  the places that it missed, at most doubling its scores at a step; no event records those steps.
- If the setting ``revised`` is true, the ``load`` events, and any ``ask`` events before the first
  ``round``, may come from an experiment with the same ``entropy`` and order of items, or seeds.
  Loaded scores then do not narrow the field, and nor do they under the median.
- A ``shuffle`` event, before any trial, reorders ``items``, and every ``place`` refers to the new
  order. Cut the SHAKE-256 of the text ``"entropy value"``, with both as whole decimal numbers, into
  a big-endian integer of 8 bytes for each item in turn, and sort the items by those.

No format records a refutation. A reader tests the results, and shows no verdict if they fail.
"""

import json
import sqlite3
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

from bandits._read import ArmName, ItemName


@dataclass(frozen=True, slots=True)
class Trial:
    """One evaluation that an experiment has asked for.

    Attributes
    ----------
    id : int
        Its number in the order of asking, from 0. It is enough to tell or cancel the trial.
    arm : str, int, float or bool
        The name of the arm to evaluate.
    """

    id: int
    arm: ArmName

    @property
    def item(self) -> ItemName | None:
        """The item on which to score the arm, or None if the experiment has no items."""
        return None


# The item is a field only where there is one, so other trials and records keep their columns.
@dataclass(frozen=True, slots=True)
class ItemTrial(Trial):
    item: ItemName = field()


@dataclass(frozen=True, slots=True)
class Record:
    """One row of an experiment's history.

    Attributes
    ----------
    trial : int
        The trial's id.
    arm : str, int, float or bool
        The name of its arm.
    reward : float or None
        Its result, or None if it has none.
    state : {"pending", "told", "cancelled", "loaded"}
    """

    trial: int
    arm: ArmName
    reward: float | None
    state: str

    @property
    def item(self) -> ItemName | None:
        """Its item, which is then a further column; None if the experiment has no items."""
        return None


@dataclass(frozen=True, slots=True)
class ItemRecord(Record):
    item: ItemName = field()


class Event(NamedTuple):
    """One row of the log; the top of this file says what each kind holds."""

    kind: Literal["load", "ask", "tell", "cancel", "budget", "certify", "round", "shuffle"]
    trial: int | None = None
    arm: int | None = None
    value: float | None = None
    place: int | None = None


APPLICATION_ID = int.from_bytes(b"PExp")
FORMAT = 3  # the newest
NOTES = ("retried", "refused")
LOCK_TIMEOUT = 60.0  # seconds

_DEAF_WAIT = 0.1  # seconds that SQLite may wait for a lock at a time, since it ignores Ctrl-C
_PAGE = 1000  # events read at a time
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "PRAGMA user_version = {format}",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE events (id INTEGER PRIMARY KEY, time REAL NOT NULL, kind TEXT NOT NULL,"
    " trial INTEGER, arm INTEGER, value REAL{place})",
)
_NOTES_TABLE = "CREATE TABLE IF NOT EXISTS notes (kind, trial, text, PRIMARY KEY (kind, trial))"
_FIELDS = {1: Event._fields[:4], 2: Event._fields, 3: Event._fields}

T = TypeVar("T")


class Store:
    """Settings and a log of events, in one file or, with no path, in memory."""

    def __init__(self, path: Path | None, format: int = 1) -> None:
        self.path, self.format = path, format
        try:
            # Not as a URI, in which SQLite refuses the server of a Windows network path.
            self._database = sqlite3.connect(
                path or ":memory:",
                timeout=_DEAF_WAIT,
                isolation_level=None,
                check_same_thread=False,
            )
            self.close = weakref.finalize(self, self._database.close)
            self._execute("PRAGMA synchronous = EXTRA")
            self._execute("PRAGMA fullfsync = ON")  # or else macOS only reaches the disk's cache
        except sqlite3.DatabaseError as error:
            if hasattr(self, "close"):
                self.close()
            raise self._plain(error) from error

    @classmethod
    def create(
        cls, path: Path | None, settings: dict[str, Any], events: Sequence[Event], format: int
    ) -> Self:
        rows = [(name, json.dumps(value, ensure_ascii=False)) for name, value in settings.items()]
        place = ", place INTEGER" if format > 1 else ""

        def fill() -> None:
            _refuse_if_used(path)  # by now, SQLite has undone a creation that was cut short
            for statement in _SCHEMA:
                store._execute(statement.format(format=format, place=place))
            store._database.executemany("INSERT INTO settings VALUES (?, ?)", rows)
            store.append(events)

        if path is not None and not Path(f"{path}-journal").exists():
            _refuse_if_used(path)
            path.touch()  # for its errors, which name the cause
        store = cls(path, format)
        try:
            store.transact(fill, write=True)
        except BaseException:
            store.close()  # first, since Windows cannot remove an open file
            if path is not None and not path.stat().st_size:
                path.unlink()
            raise
        return store

    @classmethod
    def open(cls, path: Path) -> Self:
        if not path.is_file():
            raise FileNotFoundError(f"there is no experiment file at {path}")
        store = cls(path)
        try:
            store.transact(lambda: store._check(path), write=False)
        except BaseException:
            store.close()
            raise
        return store

    def transact(self, work: Callable[[], T], *, write: bool) -> T:
        """All or nothing. A writer holds the lock from the start, so what it reads stays true."""
        if not self.close.alive:
            raise ValueError("the experiment is closed; Experiment.open resumes it from its file")
        try:
            # The connection rolls back in C, where Ctrl-C cannot land. A context manager written in
            # Python can be interrupted on its way in or out, and leave the transaction open.
            with self._database:
                self._execute("BEGIN IMMEDIATE" if write else "BEGIN")
                result = work()
                self._execute("COMMIT")
        except sqlite3.DatabaseError as error:
            raise self._plain(error) from error
        return result

    def settings(self) -> dict[str, Any]:
        rows = self._execute("SELECT name, value FROM settings")
        return {name: json.loads(value) for name, value in rows}

    def events(self, *, after: int, timed: bool = False) -> Iterator[tuple[Any, ...]]:
        """The log from event ``after + 1`` on, as the fields of each `Event`, or its time too."""
        columns = "time, " * timed + ", ".join(_FIELDS[self.format])
        last = self._execute("SELECT max(id) FROM events")[0][0] or 0
        for start in range(after, last, _PAGE):
            end = min(start + _PAGE, last)
            query = f"SELECT {columns} FROM events WHERE id > ? AND id <= ? ORDER BY id"
            if len(rows := self._execute(query, start, end)) < end - start:
                raise ValueError("events are missing from its log")
            yield from rows

    def append(self, events: Iterable[Event]) -> None:
        now, width = time.time(), len(_FIELDS[self.format])
        self._insert([(now, *event[:width]) for event in events])

    def notes(self, kind: str) -> dict[int, str]:
        if not self._execute("SELECT 1 FROM sqlite_master WHERE name = 'notes'"):
            return {}
        return dict(self._execute("SELECT trial, text FROM notes WHERE kind = ?", kind))

    def note(self, kind: str, trial: int, text: str = "") -> None:
        self._execute(_NOTES_TABLE)
        self._execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", kind, trial, text)

    def copy_to(self, path: Path, settings: dict[str, Any]) -> None:
        """Write a new file, or bring an earlier copy up to date."""

        def update() -> None:
            ours, theirs = (store.events(after=0, timed=True) for store in (self, copy))
            is_earlier = all(row == next(ours, None) for row in theirs)
            if not is_earlier or copy.settings() != settings:
                raise FileExistsError(f"{path} holds other results: choose another path")
            copy._insert(ours)
            for kind in NOTES:
                for trial, text in self.notes(kind).items():
                    copy.note(kind, trial, text)

        if self.path is not None and path.exists() and path.samefile(self.path):
            return
        try:
            copy = Store.create(path, settings, [], self.format)
        except FileExistsError:
            try:
                copy = Store.open(path)
            except (FileNotFoundError, ValueError) as error:
                raise FileExistsError(f"{path} already exists: choose another path") from error
        try:
            copy.transact(update, write=True)
        finally:
            copy.close()

    def damaged(self, cause: object) -> ValueError:
        return ValueError(f"{self.path} is damaged: {cause}")

    def _check(self, path: Path) -> None:
        if self._pragma("application_id") != APPLICATION_ID:
            empty = ": it is empty, and Experiment(..., path=...) can create one in it"
            raise ValueError(f"{path} is not an experiment file{empty * (not path.stat().st_size)}")
        if (version := self._pragma("user_version")) > FORMAT:
            raise ValueError(
                f"{path} has format {version}, and this release reads up to format {FORMAT}: "
                "upgrade pure-exploration-bandits"
            )
        if version < 1:
            raise self.damaged(f"there is no format {version}")
        self.format = version
        # SQLite reads the missing part of a last page as zeros, without complaint.
        if path.stat().st_size % self._pragma("page_size"):
            raise self.damaged("it has been cut short")
        if (finding := self._pragma("quick_check")) != "ok":
            raise self.damaged(finding)

    def _insert(self, rows: Iterable[tuple[Any, ...]]) -> None:
        fields = ["time", *_FIELDS[self.format]]
        columns, marks = ", ".join(fields), ", ".join("?" * len(fields))
        self._database.executemany(f"INSERT INTO events ({columns}) VALUES ({marks})", rows)

    def _execute(self, statement: str, *values: object) -> list[Any]:
        """All the rows at once: a cursor that a traceback kept alive would keep its lock."""
        deadline = time.monotonic() + LOCK_TIMEOUT
        while True:
            try:
                return self._database.execute(statement, values).fetchall()
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise

    def _pragma(self, name: str) -> Any:
        return self._execute(f"PRAGMA {name}")[0][0]

    def _plain(self, error: sqlite3.DatabaseError) -> Exception:
        match _code(error):
            case sqlite3.SQLITE_NOTADB:
                return ValueError(f"{self.path} is not an experiment file")
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR:
                return self.damaged(error)
            case sqlite3.SQLITE_BUSY:
                return TimeoutError(f"{self.path} has been locked for {LOCK_TIMEOUT:g} seconds")
        return OSError(f"cannot use {self.path}: {error}")


def _code(error: sqlite3.DatabaseError) -> int:
    # Python's own complaints, such as of text that is not UTF-8, carry no code.
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)


def _refuse_if_used(path: Path | None) -> None:
    if path is not None and path.exists() and (path.is_dir() or path.stat().st_size):
        raise FileExistsError(
            f"{path} already exists: resume it with Experiment.open, or choose another path"
        )
