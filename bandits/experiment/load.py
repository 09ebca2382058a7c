"""Results that a user already has, as events: from a table, or from an experiment to revise."""

import math
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bandits._checks import Floats, Integers
from bandits._read import SUBTASKS, Table, checked_reward, column_of, finder, folded, headers_of
from bandits.experiment.ledger import Ledger
from bandits.experiment.settings import Settings, some
from bandits.experiment.store import Event

_ITEM_HEADERS = r"item|question|qid|.*(item|sample|question|problem|example|instance|doc|task)idx?"
_TIME_HEADERS = r".*(day|date|time|hour|week|month|period|batch|round|epoch|run).*"
_IGNORING = "To ignore the column, load(table['arm'], table['reward'])"
_RACE_ON_ITEMS = (
    "That looks like an item, but this experiment takes every row as an independent result. To "
    "race on items, give Experiment its items=, and load each arm's average on each item. "
    f"{SUBTASKS}. {_IGNORING}"
)
_SHAPES = (
    "load needs a table with the columns 'arm' and 'reward', or two columns, as in "
    "load(frame['model'], frame['score'])"
)
_SHAPES_WITH_ITEMS = (
    "load needs a data frame with a row for each arm and a column for each item (it may need .T, "
    "or index_col= or sep= in read_csv), a table with the columns 'arm', 'item' and 'reward', "
    "or three columns, as in load(frame['model'], frame['score'], items=frame['question'])"
)


def load_events(arms: Any, rewards: Any, items: Any, settings: Settings) -> list[Event]:
    """The arguments of `Experiment.load`, as events; an error names a bad row."""
    known_items = settings.items if isinstance(settings.items, tuple) else ()
    if settings.method == "race" and not known_items:
        raise ValueError(
            "a race can load only scores on a list of items, since other results belong to no "
            "round: give the experiment its items, or use method='top-two'"
        )
    if items is not None and not known_items:
        raise ValueError("load takes items only if the experiment was given a list of items")
    table = _table({"arm": arms, "reward": rewards, "item": items}, settings)
    _refuse_counts(table)
    arm, reward = table.positions("arm", settings.arms), table.numbers("reward")
    used = ~np.isnan(reward)
    table.refuse(used & (arm < 0), "the arm is missing")
    cells = [arm, table.rewards(reward, settings.rewards)]
    if known_items:
        cells.append(position := table.positions("item", known_items))
        table.refuse(used & (position < 0), "the item is missing")
        keys = np.where(used, arm * len(known_items) + position, -1)
        advice = f"{SUBTASKS}. If both are scores on one item, average them"
        table.refuse_repeats(keys, "arm and item", advice)
    else:
        table.refuse(
            ~used & (arm >= 0),
            "the reward is missing: give a failure a score or, if it had nothing to do with the "
            "result, drop the row",
        )
        _refuse_shared_items(table, arm.clip(0), np.nan_to_num(reward))
    rows = zip(*(column[used].tolist() for column in cells), strict=True)
    return [Event("load", trial, *row) for trial, row in enumerate(rows)]


def revision(
    old: Settings, ledger: Ledger, add: Any, remove: Any, scores: Any
) -> tuple[Settings, list[Event], dict[int, int]]:
    """For `Experiment.revise`: the new settings and log, and each old trial's new id."""
    kept = sorted(set(range(len(old.arms))) - set(old.numbers_of("remove", remove)))
    added, number = some("add", add), {arm: k for k, arm in enumerate(kept)}
    trials = [k for k, arm in enumerate(ledger.arms) if arm in number]
    trials = [k for k in trials if ledger.states[k] != "cancelled"]
    if old.method == "race" and old.items is None:
        raise ValueError(
            "a race without items cannot be revised, since its results are compared only within "
            "their rounds: begin a new one, with items='seeds' if the arms can share seeds"
        )
    if old.items is None and (scores or (added and old.features is not None)):
        need = "scores needs items" if scores else "a new arm needs its features"
        raise ValueError(f"{need}: make a new Experiment, and load this one's history into it")
    if old.items is None and ledger.pending.keys() & trials:
        raise ValueError("tell the pending trials first: leaving out slow ones could bias a mean")
    new = replace(
        old,
        arms=(*(old.arms[arm] for arm in kept), *added),
        features=None if old.features is None else old.features[kept],
        items=ledger.items,
        revised=True,
        format=0,
    )
    positions = ledger.positions if old.items else range(len(ledger))
    cell_of = {k: (number[ledger.arms[k]], positions[k]) for k in trials}
    rewards = {cell: ledger.rewards[k] for k, cell in cell_of.items()}
    rewards |= {} if scores is None else _corrections(scores, new, ledger)
    ids, events = {}, []
    for trial, cell in enumerate(sorted(rewards, key=lambda cell: math.isnan(rewards[cell]))):
        ids[cell], position = trial, cell[1] if old.items else None
        reward = None if math.isnan(rewards[cell]) else rewards[cell]
        events.append(Event("ask" if reward is None else "load", trial, cell[0], reward, position))
    return new, events, {k: ids[cell] for k, cell in cell_of.items()}


def _corrections(scores: Any, new: Settings, ledger: Ledger) -> dict[tuple[int, int], float]:
    if not isinstance(scores, Mapping) or any(type(k) is not tuple or len(k) != 2 for k in scores):
        raise TypeError("scores must be a dict such as {(arm, item): score}")
    positions = range(len(new.items)) if isinstance(new.items, tuple) else set(ledger.positions)
    arm_of = {name: arm for arm, name in enumerate(new.arms)}
    position_of, cells = {ledger.item_at(k): k for k in positions}, {}
    for (arm, item), score in scores.items():
        try:
            if arm not in arm_of or item not in position_of:
                raise ValueError(f"there is no such {'item' if arm in arm_of else 'arm'}")
            cells[arm_of[arm], position_of[item]] = checked_reward(score, new.rewards)
        except (TypeError, ValueError) as error:
            raise type(error)(f"scores[{arm!r:.80}, {item!r:.80}]: {error}") from None
    return cells


def _table(given: dict[str, Any], settings: Settings) -> Table:
    """The table with a row for each result, from any of the shapes that `load` takes."""
    roles = {role: role for role in given if role != "item" or settings.items}
    shapes = _SHAPES_WITH_ITEMS if settings.items else _SHAPES
    advice = dict.fromkeys(roles, shapes)
    if given["reward"] is not None or given["item"] is not None:
        if any(given[role] is None for role in roles):
            raise ValueError(shapes)
        table = Table({role: given[role] for role in roles}, roles, advice)
        _check_pairing(given["arm"], given["reward"], settings)
        return table
    source = given["arm"]
    try:
        words = set(map(folded, headers_of(source)))
    except TypeError:
        raise TypeError(shapes) from None
    if settings.items and not {"arm", "reward"} <= words:
        return Table(_melted(source, settings), roles, advice)
    return Table(source, roles, advice)


def _check_pairing(arms: Any, rewards: Any, settings: Settings) -> None:
    if hasattr(rewards, "iloc") and not hasattr(arms, "iloc"):
        labels = list(rewards.index)
        by_arm = set(labels) <= set(settings.arms) and labels != list(range(len(labels)))
        if by_arm and labels != list(arms):
            raise ValueError(
                "rewards is labelled by arm, in another order than arms: pass rewards.index as the "
                "arms or, to pair them by position, rewards.to_numpy() as the rewards"
            )


def _refuse_counts(table: Table) -> None:
    for header in table.headers_like("counts?|n|freq|frequency|weights?"):
        if (table.other_column(header) != 1).any():
            message = f"load takes each row as one result, and cannot use the column {header!r}. "
            message += f"Give a row for each result. {_IGNORING}"
            if header in table.headers_like("counts?"):
                raise ValueError(message)
            warnings.warn(message, stacklevel=4)


def _refuse_shared_items(table: Table, arm: Integers, reward: Floats) -> None:
    """Scores on one item are alike, so they hold less evidence than their number suggests."""
    named, times = table.headers_like(_ITEM_HEADERS), table.headers_like(_TIME_HEADERS)
    surprise = reward - np.bincount(arm, reward)[arm] / np.bincount(arm)[arm]
    for header in table.other_headers:
        with suppress(TypeError):  # a column of lists, say, which names nothing
            column = table.other_column(header)
            is_time = header in times or column.dtype.kind == "M"
            if header in named or _are_items(column.factorize()[0], arm, surprise, is_time):
                table.refuse_shared(header, _RACE_ON_ITEMS)


def _are_items(codes: Integers, arm: Integers, surprise: Floats, is_time: bool) -> bool:
    """Whether a column's values recur by design, and either tell on the scores or are many."""
    codes, arm, surprise = codes[codes >= 0], arm[codes >= 0], surprise[codes >= 0]
    sizes = np.bincount(codes)
    # Values that recur by chance, as lengths of answers do, have a variance of their mean or more.
    if len(sizes) < 5 or sizes.mean() < 1.5 or sizes.var() > sizes.mean() / 3:
        return False
    recur_within_arms = len(np.unique(codes * (arm.max() + 1) + arm)) < 0.75 * len(codes)
    # Over the pairs of rows that share a value: the products of surprises, and their squares.
    first, second, fourth = (np.bincount(codes, surprise**power) for power in (1, 2, 4))
    alike = (first**2 - second).sum() > 5 * np.sqrt(2 * max((second**2 - fourth).sum(), 0))
    return bool(alike or (recur_within_arms and len(sizes) >= 20 and not is_time))


def _melted(source: Any, settings: Settings) -> Any:
    """A table of arms × items, with a row for each cell. Its index or first column has the arms."""
    import pandas as pd

    arm_of, position_of = finder(settings.arms), finder(settings.items or ())
    if not hasattr(source, "iloc"):
        source = pd.DataFrame({header: column_of(source, header) for header in headers_of(source)})
    is_unlabelled = isinstance(source.index, pd.RangeIndex)
    if is_unlabelled and source.size and position_of(source.columns[0]) < 0:
        source = source.set_index(source.columns[0])
    # Spreadsheets leave empty rows and columns.
    frame = source.loc[source.notna().to_numpy().any(axis=1) | source.index.to_flat_index().notna()]
    frame = frame.dropna(how="all", axis=1)
    axes = [("arms", frame.index, arm_of), ("items", frame.columns, position_of)]
    for kind, labels, find in axes:
        if unknown := [label for label in labels if find(label) < 0]:
            raise ValueError(f"{unknown[0]!r:.80} is not one of the {kind}: {_SHAPES_WITH_ITEMS}")
    cells = {"arm": frame.index.repeat(frame.shape[1]), "item": np.tile(frame.columns, len(frame))}
    return pd.DataFrame(cells | {"reward": frame.to_numpy().ravel()}, index=cells["arm"])
