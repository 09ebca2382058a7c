"""The linear model that Xu, Honda and Sugiyama (2018) fit to Yahoo! Webscope R6A.

A line is ``timestamp shown_id click |user 2:v ... 6:v 1:v |article_id 2:v ... 1:v |...``, with
about twenty articles. Only the click, the user and the article shown are read and checked.
"""

import gzip
import io
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from bandits._checks import Seed, generator, integer
from bandits._progress import progress
from bandits.datasets.feature_model import FeatureModel, interactions, solve_ridge

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]

INDICES = ("1", "2", "3", "4", "5", "6")
# The data set gives this article one feature, with an index that no other article has.
FEATURELESS_ARTICLE = "109528"
LINES_PER_UPDATE = 4096
WINDOWS = {"best_window": (-0.88, 1.0), "other_window": (-1.0, -0.93)}
DIMENSION = 36
BATCH = 8192


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class YahooModel(FeatureModel):
    """A `FeatureModel` with counts of the ``visits`` fitted, ``clicks`` and ``skipped`` lines."""

    visits: int
    clicks: int
    skipped: int


def fit_yahoo(paths: Paths, *, rng: Seed = None, pool_size: int = 50_000) -> YahooModel:
    """Fit the LinGapE paper's click model to Yahoo! Webscope R6A files, in one pass.

    A visit's 36 features are the products of the user's six with the six of the article shown.
    Its outcome is +1 for a click and -1 for none. Memory does not grow with the files.

    The data are licensed and do not come with the package. The reader follows public
    descriptions of the format, and **has been tested on made-up lines only**.

    Parameters
    ----------
    paths : path or iterable of paths
        Plain files, or gzip files whose names end in ``.gz``. The paper uses the first day,
        ``ydata-fp-td-clicks-v1_0.20090501.gz``.
    rng : int or numpy.random.Generator, optional
        Decides which visits are kept as possible arms. The fit uses all, and does not depend on it.
    pool_size : int
        How many visits to keep, as a uniform sample.

    Returns
    -------
    YahooModel
        A `FeatureModel` with the counts ``visits``, ``clicks`` and ``skipped``, which printing it
        shows. A line is skipped only if it shows article 109528, which has no usable features.
        The instances have one mean above -0.88 and the others in (-1, -0.93).

    Raises
    ------
    ValueError
        At the first line that cannot be read, naming the file and the line. The later data set
        R6B has another format, and is refused.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from bandits.datasets import fit_yahoo
    >>> features = "2:0.1 3:0.2 4:0.3 5:0.4 6:0.0 1:1.0"
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "made-up")
    ...     _ = path.write_text(f"1241160900 7 1 |user {features} |7 {features}")
    ...     model = fit_yahoo(path)
    >>> model.visits, model.clicks, model.skipped
    (1, 1, 0)
    """
    files = _existing_files(paths)
    pool_size = integer("pool_size", pool_size, minimum=2)
    rng = generator(rng)
    gram, moment = np.zeros((DIMENSION, DIMENSION)), np.zeros(DIMENSION)
    pool = np.empty((pool_size, DIMENSION))
    visits = clicks = skipped = 0

    stream = read_visits(files)
    while batch := list(islice(stream, BATCH)):
        rows = np.array([visit for visit in batch if visit is not None]).reshape(-1, 13)
        signs, features = rows[:, 0], interactions(rows[:, 1:7], rows[:, 7:])
        gram += features.T @ features
        moment += features.T @ signs
        # Reservoir sampling: once the pool is full, visit i enters with chance pool_size / (i + 1).
        order = visits + np.arange(len(rows))
        slots = np.where(order < pool_size, order, rng.integers(order + 1))
        for row in np.flatnonzero(slots < pool_size):
            pool[slots[row]] = features[row]
        visits += len(rows)
        clicks += int((signs > 0).sum())
        skipped += len(batch) - len(rows)

    report = f"lines skipped for showing article {FEATURELESS_ARTICLE}: {skipped:,}"
    if visits == 0:
        raise ValueError(f"paths hold no usable visit ({report}): {', '.join(map(str, files))}")
    return YahooModel(
        theta=solve_ridge(gram, moment),
        features=pool[:visits],
        **WINDOWS,
        description=f"Yahoo R6A: {DIMENSION} features from {visits:,} visits with {clicks:,} "
        f"clicks; {report}",
        visits=visits,
        clicks=clicks,
        skipped=skipped,
    )


def _existing_files(paths: Paths) -> list[Path]:
    """Check every path first, so that a slip in the last does not waste a pass over the others."""
    names = [paths] if isinstance(paths, str | PathLike) else paths
    try:
        files = [Path(name).expanduser() for name in names]
    except TypeError:
        raise TypeError(f"paths must be a path or a list of paths, not {paths!r}") from None
    if not files:
        raise ValueError("paths must name at least one file")
    for file in files:
        if file.resolve(strict=True).is_dir():
            raise ValueError(f"paths must name files, but {file} is a folder: list its R6A files")
    return files


def read_visits(paths: Sequence[Path]) -> Iterator[list[float] | None]:
    """Yield `parse_visit` of every line that is not blank, showing progress through the bytes."""
    size = sum(path.stat().st_size for path in paths)
    with progress(size, "Reading Yahoo R6A", unit="B", unit_scale=True) as bar:
        for path in paths:
            with path.open("rb") as raw:
                stream = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
                # A byte that is not text then fails in the parser, which knows the line.
                lines = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
                number = position = 0
                try:
                    for number, line in enumerate(lines, start=1):
                        if not line.isspace():
                            yield parse_visit(line)
                        if number % LINES_PER_UPDATE == 0:
                            bar.update(raw.tell() - position)
                            position = raw.tell()
                except ValueError as error:
                    raise ValueError(f"{path}, line {number}: {error}") from None
                except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                    reason = f"not a whole gzip file ({error})"
                    raise ValueError(f"{path}, line {number + 1}: {reason}") from None
                bar.update(raw.tell() - position)


def parse_visit(line: str) -> list[float] | None:
    """The click as -1 or +1, the user's six features, and the six of the article shown.

    None if the line shows the article that has no features.
    """
    head, _, blocks = line.partition("|")
    fields = head.split()
    if len(fields) != 3 or not blocks.startswith("user"):
        raise ValueError(
            f"expected 'timestamp article click |user ...', found {line[:40]!r}. "
            "Files must be UTF-8 text, or gzip with a name that ends in .gz"
        )
    _, shown, click = fields
    if shown.startswith("id-"):
        raise ValueError("this is the R6B format; only R6A (ydata-fp-td-clicks-v1_0) can be read")
    if click not in ("0", "1"):
        raise ValueError(f"the click must be 0 or 1, not {click!r}")
    if shown == FEATURELESS_ARTICLE:
        return None
    start = blocks.find(f"|{shown} ")
    if start < 0:
        raise ValueError(f"the article shown, {shown}, is not among those listed as '|{shown} ...'")
    user, article = blocks.partition("|")[0], blocks[start + 1 :].partition("|")[0]
    return [1.0 if click == "1" else -1.0, *_features(user), *_features(article)]


def _features(block: str) -> list[float]:
    """The values in order of index, which is not their order in the file."""
    pairs = block.split()[1:]
    try:
        by_index = dict(pair.split(":") for pair in pairs)
        values = [float(by_index[index]) for index in INDICES]
        if len(pairs) == len(INDICES) and math.isfinite(sum(values)):
            return values
    except (KeyError, ValueError):
        pass
    raise ValueError(f"expected finite features 1:v to 6:v, once each, in {block.strip()[:120]!r}")
