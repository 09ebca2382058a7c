"""The evidence of a race: its counted rounds, and the two rules that read duels from them.

Keeping the rounds, and not the duels, spares a race of K arms the cost of K² pairs. Rewards and
margins are rescaled: to σ = 1, or to [0, 1]. Arms a and b are arrays that broadcast together. A
*ranking* lists the surviving arms, best first. Wealths and thresholds are logarithms.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bandits._checks import Booleans, Floats, Integers
from bandits._jit import inner
from bandits._span import balanced_coordinates, refuse_hidden
from bandits.algorithms.race import duels
from bandits.algorithms.race.duels import Bets, Tally

_PAIRS_AT_ONCE = 1024
_RUNNERS_UP = 3  # whose duels are followed, with the leaders'. Leaving out the rest is always safe
_SPARE_BYTES = 2**26  # for the accounts of arms that were once near the lead


class Round(NamedTuple):
    """Each arm's pulls in a round, and what they paid. An arm that sat out has a count of 0.

    `deviations` is Σ (X − the arm's average in this round)². It sharpens the duel for bounded
    rewards that are not binary, and may be left out.
    """

    counts: Integers
    sums: Floats
    deviations: Floats | None = None
    scores: Floats | None = None  # on shared items: a row for each arm that took part

    @classmethod
    def on_items(cls, scores: Floats, arms: Integers, n_arms: int) -> "Round":
        """The next shared items, in order. Each of `arms`, in increasing order, has a row."""
        counts, (sums, deviations) = np.zeros(n_arms, np.int64), np.zeros((2, n_arms))
        counts[arms] = n = scores.shape[1]
        with np.errstate(invalid="ignore", over="ignore"):  # a race by the median allows ±inf
            sums[arms], deviations[arms] = scores.sum(axis=1), n * scores.var(axis=1)
        return cls(counts, sums, deviations, scores)

    def rescaled(self, origin: float, unit: float) -> "Round":
        """The same round, had every reward X been (X − origin)/unit."""
        return Round(
            self.counts,
            (self.sums - origin * self.counts) / unit,
            None if self.deviations is None else self.deviations / unit**2,
            None if self.scores is None else (self.scores - origin) / unit,
        )


class Geometry(NamedTuple):
    """Both sets of features, in well scaled coordinates."""

    arms: Floats
    targets: Floats
    original: Integers  # for each target, the first target with the same features
    has_intercept: bool  # so that a shift common to a round's rewards cancels


def geometry(features: Floats, targets: Floats | None) -> Geometry:
    """Without `targets`, the choice is among the arms themselves."""
    both = balanced_coordinates(features if targets is None else np.vstack([features, targets]))
    arms = both[: len(features)]
    targets = arms if targets is None else both[len(features) :]
    # Features that differ only by rounding, as 0.1 + 0.2 does from 0.3, are the same.
    _, first, group = np.unique(targets.round(13), axis=0, return_index=True, return_inverse=True)
    original = first[group.ravel()]
    targets = targets[original]

    everything = duels.fit_round(arms, np.ones(len(arms), np.int64), np.zeros(len(arms)))
    refuse_hidden(~everything.sees(targets - targets[0]))
    ones_fitted = both @ both.sum(axis=0)  # the columns are orthonormal
    return Geometry(arms, targets, original, bool(np.abs(ones_fitted - 1).max() < 1e-6))


class _Table:
    """Numbers about the arms that took part in a round, a column each. Any other arm has zeros."""

    def __init__(self, took_part: Booleans, columns: Floats) -> None:
        n = columns.shape[1]
        self._position = np.full(len(took_part), n, np.min_scalar_type(n))
        self._position[took_part] = np.arange(n)
        self._columns = np.concatenate([columns, np.zeros((len(columns), 1))], axis=1)
        if n > _PAIRS_AT_ONCE and (columns == columns.astype(np.float32)).all():
            self._columns = self._columns.astype(np.float32)  # as counts of successes allow

    def __getitem__(self, arms: Integers) -> Floats:
        """The numbers, along a new first axis."""
        return self._columns.take(self._position[arms], axis=1).astype(float, copy=False)


class Evidence(ABC):
    """Duels at the `margins` 0 and, if ε > 0, −ε. Answers have a last axis with one entry each.

    With `for_ties` the bets are `duels.tie_bets`, and otherwise the `ladder` less its small sizes.
    """

    ladder = duels.NORMAL_BETS
    most_variance = 1.0

    def __init__(self, epsilon: float, for_ties: bool) -> None:
        self.epsilon, self.for_ties = epsilon, for_ties
        choose = duels.tie_bets if for_ties else Bets.for_gaps_above
        self.bets = choose(self.ladder, epsilon, self.most_variance)
        self.margins = np.array([0, -epsilon] if epsilon else [0.0])
        self.rounds: list[Any] = []

    @abstractmethod
    def record(self, round_: Round) -> None:
        """Append what the duels need to `rounds`."""

    @abstractmethod
    def advance(self, account: Floats, j: int, a: Integers, b: Integers) -> Floats:
        """The account of a against b, with round j added. By default: ln of each bet's wealth."""

    def duel(self, a: int, b: int) -> Callable[[float], Floats]:
        """ln W(x) of one pair as a function of x, with the whole ladder, as an interval needs."""
        raise NotImplementedError("on items, a `HeadToHead` reads this from the scores")

    def empty_accounts(self, n: int) -> Floats:
        return np.zeros((n, len(self.margins), len(self.bets.weights)))

    def log_wealth(self, account: Floats) -> Floats:
        return self.bets.log_average(account)

    def certain(self, a: Integers, b: Integers) -> Booleans:
        """Whether a wins without a bet."""
        return np.zeros((*np.broadcast(a, b).shape, 1), bool)

    def can_compare(self, j: int, arms: Integers) -> Booleans:
        """Which of `arms` may duel in round j. Only its counts decide."""
        return self.rounds[j][arms][0] > 0

    def least_wealth(self, leaders: Integers, rivals: Integers) -> float:
        """The least wealth of a leader against a rival, read afresh from all the rounds."""
        least = math.inf
        for a, b in _blocks(leaders, rivals):
            account = self.empty_accounts(1)
            for j in range(len(self.rounds)):
                account = self.advance(account, j, a, b)
            least = min(least, np.where(self.certain(a, b), np.inf, self.log_wealth(account)).min())
        return least

    def _history(self, a: int, b: int) -> Floats:
        """Two arms' numbers in every round: 2 × numbers × rounds."""
        pair = np.array([a, b])
        return np.array([table[pair] for table in self.rounds]).T


class NormalEvidence(Evidence):
    def record(self, round_: Round) -> None:
        counts, sums, *_ = round_
        self.rounds.append(_Table(counts > 0, np.array([counts, sums])[:, counts > 0]))

    def advance(self, account: Floats, j: int, a: Integers, b: Integers) -> Floats:
        return account + duels.normal_account(*self.rounds[j][a], *self.rounds[j][b])

    def duel(self, a: int, b: int) -> Callable[[float], Floats]:
        of_a, of_b = self._history(a, b)
        return partial(duels.normal_log_wealth, duels.normal_account(*of_a, *of_b).sum(axis=0))

    def empty_accounts(self, n: int) -> Floats:
        return np.zeros((n, 2))

    def log_wealth(self, account: Floats) -> Floats:
        return duels.normal_log_wealth(account[..., None, :], self.margins, self.bets)


class LinearEvidence(Evidence):
    def __init__(self, epsilon: float, for_ties: bool, space: Geometry) -> None:
        super().__init__(epsilon, for_ties)
        self.space = space

    def record(self, round_: Round) -> None:
        self.rounds.append(duels.fit_round(self.space.arms, round_.counts, round_.sums))

    def advance(self, account: Floats, j: int, a: Integers, b: Integers) -> Floats:
        y = self.space.targets[a] - self.space.targets[b]
        sizes = self.bets.sizes * np.maximum(self._scale(y), min(self.epsilon, 1))[..., None, None]
        sizes = np.maximum(sizes, self.for_ties * self.bets.sizes[-1])  # a tie's own size stays
        entry = duels.linear_account(self.rounds[j], y)
        return account + duels.normal_log_factors(entry[..., None, :], self.margins, sizes)

    def duel(self, a: int, b: int) -> Callable[[float], Floats]:
        y = self.space.targets[a] - self.space.targets[b]
        if not y.any():  # copies differ by exactly 0
            return lambda margin: -1e300 * np.sign(margin)
        account = np.sum([duels.linear_account(fit, y) for fit in self.rounds], axis=0)
        bets = self.ladder._replace(sizes=self.ladder.sizes * self._scale(y))
        return partial(duels.normal_log_wealth, account, bets=bets)

    def _scale(self, y: Floats) -> Floats:
        """Near neighbours have a tiny gap and a huge precision, so their bets are scaled down."""
        return np.minimum(np.sqrt(len(self.space.arms) * np.square(y).sum(axis=-1)), 1)

    def certain(self, a: Integers, b: Integers) -> Booleans:
        """Copies tie, and the tie goes to the first."""
        return ((self.space.original[a] == self.space.original[b]) & (a < b))[..., None]

    def can_compare(self, j: int, arms: Integers) -> Booleans:
        return np.ones(len(arms), bool)


class BoundedEvidence(Evidence):
    ladder = duels.BOUNDED_BETS
    most_variance = 0.25

    def __init__(self, epsilon: float, for_ties: bool, n_arms: int) -> None:
        super().__init__(epsilon, for_ties)
        self._earlier = np.zeros((3, n_arms))  # counts, sums, and sums of squares
        self._all_earlier: list[Floats] = []  # the same over all the arms, before each round

    def record(self, round_: Round) -> None:
        counts, sums, known, _ = round_
        deviations = counts if known is None else known  # a count is too much to be of any help
        columns = np.array([counts, sums, deviations, *self._earlier])
        self.rounds.append(_Table(counts > 0, columns[:, counts > 0]))
        self._all_earlier.append(self._earlier.sum(axis=1))
        if np.count_nonzero(counts) > 1:  # so that a round with no duel cannot use up the opening
            squares = duels.most_squares(counts, sums, deviations)
            self._earlier = self._earlier + np.array([counts, sums, squares])

    def advance(self, account: Floats, j: int, a: Integers, b: Integers) -> Floats:
        of_a, of_b, bets = self.rounds[j][a], self.rounds[j][b], self.bets
        pair = Tally(*of_a[:3]), Tally(*of_b[:3])
        if self._all_earlier[j][0] == 0:
            entry = duels.opening_account(*pair, bets)
        else:
            earlier = np.array([x + y for x, y in zip(of_a[3:], of_b[3:], strict=True)])
            earlier.T[earlier[0].T == 0] = self._all_earlier[j]  # for two arms that join late
            if self.for_ties:
                bets = duels.tie_bets(self.ladder, self.epsilon, duels.pooled_variance(*earlier))
            entry = duels.bounded_account(*pair, duels.pooled_centre(*earlier[:2]), bets)
        return account + duels.bounded_log_factors(entry[..., None, :, :], self.margins)

    def duel(self, a: int, b: int) -> Callable[[float], Floats]:
        of_a, of_b = self._history(a, b)
        accounts = duels.bounded_accounts(Tally(*of_a[:3]), Tally(*of_b[:3]))
        return partial(duels.bounded_log_wealth, accounts.sum(axis=0))


class ItemEvidence(Evidence):
    """On a list, only for arms that have been scored on every item so far.

    After ln of each bet's wealth, an account holds the sum of the squared differences.
    """

    ladder = duels.ITEM_BETS

    def __init__(self, epsilon: float, for_ties: bool, n_arms: int, n_items: float) -> None:
        super().__init__(epsilon, for_ties)
        self.n_items, self.seen, self._totals = n_items, 0, np.zeros(n_arms)
        self._starts: list[int] = []

    def record(self, round_: Round) -> None:
        counts, sums, _, scores = round_
        assert scores is not None
        columns = np.vstack([counts[counts > 0], self._totals[counts > 0], scores.T])
        self.rounds.append(_Table(counts > 0, columns))
        self._starts.append(self.seen)
        self._totals, self.seen = self._totals + sums, self.seen + scores.shape[1]

    def advance(self, account: Floats, j: int, a: Integers, b: Integers) -> Floats:
        of_a, of_b = (self.rounds[j][arms.T].T[..., None, :] for arms in (a, b))
        d, lead = of_a[..., 2:] - of_b[..., 2:], of_a[..., 1] - of_b[..., 1]
        bets, seen, n = self.bets, self._starts[j], self.n_items
        if self.for_ties:
            variance = (account[..., :1, -1] + 0.5) / (seen + 1) - (lead / (seen + 1)) ** 2
            bets = duels.tie_bets(self.ladder, self.epsilon, variance[..., None])
        factors = duels.item_account(d, self.margins, lead=lead, seen=seen, n_items=n, bets=bets)
        squares = np.broadcast_to(np.square(d).sum(axis=-1), factors.shape[:-1])
        entry = np.concatenate([factors, squares[..., None]], axis=-1)
        return account + entry * (of_a[..., :1] * of_b[..., :1] > 0)  # no bet if either sat out

    def empty_accounts(self, n: int) -> Floats:
        return np.zeros((n, len(self.margins), len(self.bets.weights) + 1))

    def log_wealth(self, account: Floats) -> Floats:
        return self.bets.log_average(account[..., :-1])

    def certain(self, a: Integers, b: Integers) -> Booleans:
        lead = (self._totals[a] - self._totals[b])[..., None]
        return duels.wins_outright(lead, self.seen, self.n_items, self.margins)

    def exact_totals(self, arms: Integers) -> Floats:
        """Sums that do not depend on the order of the items, even by rounding."""
        scores = np.vstack([table[arms][2:] for table in self.rounds])
        return np.array([math.fsum(column) for column in scores.T])


def _blocks(first: Integers, second: Integers) -> Iterator[tuple[Integers, Integers]]:
    """All pairs of the two, as a column and a row, few enough at a time to need little memory."""
    rows = max(_PAIRS_AT_ONCE // max(len(second), 1), 1)
    for i in range(0, len(first), rows):
        for j in range(0, len(second), _PAIRS_AT_ONCE):
            yield first[i : i + rows, None], second[j : j + _PAIRS_AT_ONCE]


@inner
def opponents(arms: Integers, leader: int, runner_up: int) -> Integers:
    """For each of `arms`, the best other arm."""
    return leader + (arms == leader) * (runner_up - leader)


@inner
def to_drop(against: Floats, threshold: float, top: int) -> Booleans:
    """Which arms have too much wealth against them. The `top` that have the least always stay."""
    beaten = against >= threshold
    while len(beaten) - beaten.sum() < top:
        arms = np.flatnonzero(beaten)
        beaten[arms[against[arms].argmin()]] = False
    return beaten


class Gamblers:
    """One gambler bets against each arm, for the best arm at ε = 0. There is no union over arms."""

    def __init__(self, evidence: Evidence, n_arms: int, delta: float) -> None:
        self.threshold = -math.log(delta)
        self._evidence, self._wealth = evidence, np.zeros(n_arms)
        self._accounts = evidence.empty_accounts(n_arms)

    def against(self, earlier: Integers, ranking: Integers) -> Floats:
        """The wealth against each arm of `ranking`. `earlier` ranked them before the last round."""
        evidence, last = self._evidence, len(self._evidence.rounds) - 1
        best = earlier[np.argsort(~evidence.can_compare(last, earlier), kind="stable")[:2]]
        for _, b in _blocks(ranking[:1], ranking):
            self._accounts[b] = evidence.advance(self._accounts[b], last, opponents(b, *best), b)
            wealth = evidence.log_wealth(self._accounts[b])
            self._wealth[b] = np.where(evidence.certain(ranking[:1], b), np.inf, wealth)[:, 0]
        return self._wealth[ranking]

    def leads(self, leaders: Integers, rivals: Integers) -> Floats:
        """For each leader and rival, a wealth that reaches the threshold if the pair is settled."""
        return self._wealth[rivals][None]

    def forget(self, arms: Integers) -> None:
        """Start the bets against these arms afresh."""
        self._accounts[arms] = self._wealth[arms] = 0


def pair_threshold(n_arms: int, top: int, delta: float) -> float:
    """ln(m(K − m)/δ)."""
    return math.log(top * (n_arms - top)) - math.log(delta)


class _Contender:
    """The duels, against every arm, of an arm that has been near the lead."""

    def __init__(self, n_arms: int) -> None:
        self.has_beaten = np.zeros(n_arms, bool)  # at the margin −ε, at some time
        self.recalls: list[tuple[int, Integers]] = []  # (rounds counted then, the rivals recalled)
        self.counted = 0  # how many rounds it has been followed for
        self.accounts = self.wealths = np.empty(0)  # may be emptied, as the rounds give them again


class Pairs:
    """Every pair has its own duel, for any ε and any number m of best arms."""

    def __init__(self, evidence: Evidence, n_arms: int, delta: float, top: int) -> None:
        self.threshold = pair_threshold(n_arms, top, delta)
        self._evidence, self._n_arms, self._top = evidence, n_arms, top
        self._contenders: dict[int, _Contender] = {}  # the one followed longest ago comes first
        self._spare = _SPARE_BYTES // (2 * n_arms * evidence.empty_accounts(1).nbytes)

    def against(self, earlier: Integers, ranking: Integers) -> Floats:
        """The sum of the wealths against each arm at the margin 0, less the m − 1 largest."""
        for gone in self._contenders.keys() - set(ranking.tolist()):
            del self._contenders[gone]
        front = self._follow(ranking[: self._top + _RUNNERS_UP], ranking)
        wealths = np.sort([arm.wealths[ranking, 0] for arm in front], axis=0)
        return np.logaddexp.reduce(wealths[: len(wealths) - self._top + 1], axis=0)

    def leads(self, leaders: Integers, rivals: Integers) -> Floats:
        """For each leader and rival, a wealth that reaches the threshold if the pair is settled."""
        front = self._follow(leaders, np.concatenate([leaders, rivals]))
        wealths = np.array([arm.wealths[rivals, -1] for arm in front])
        has_beaten = np.array([arm.has_beaten[rivals] for arm in front])
        return np.where(has_beaten, np.maximum(wealths, self.threshold), wealths)

    def forget(self, arms: Integers) -> None:
        """Start the bets against these arms afresh."""
        for arm in self._contenders.values():
            arm.has_beaten[arms] = False
            arm.recalls.append((arm.counted, arms))
            if arm.accounts.size:
                arm.accounts[arms], arm.wealths[arms] = 0, -np.inf

    def beaten_by(self, a: int) -> Booleans:
        """The arms that a was seen to beat."""
        return (self._contenders.get(a) or _Contender(self._n_arms)).has_beaten

    def _follow(self, front: Integers, survivors: Integers) -> list[_Contender]:
        """Bring the duels of `front` up to date."""
        evidence, contenders = self._evidence, self._contenders
        counted = np.array([self._take_up(a) for a in front.tolist()])
        for arm in list(contenders.values())[: -(self._top + _RUNNERS_UP + self._spare)]:
            arm.accounts = arm.wealths = np.empty(0)
        if counted.min() == len(evidence.rounds):
            return [contenders[a] for a in front]

        for j in range(counted.min(), len(evidence.rounds)):
            behind = front[counted <= j]
            for rows, b in _blocks(behind, survivors):
                arms = [contenders[a] for a in rows[:, 0]]
                before = np.array([arm.accounts[b] for arm in arms])
                for arm, account in zip(arms, evidence.advance(before, j, rows, b), strict=True):
                    arm.accounts[b] = account
            for arm in map(contenders.__getitem__, behind):
                for recalled in (rivals for after, rivals in arm.recalls if after == j + 1):
                    arm.accounts[recalled] = 0

        for rows, b in _blocks(front, survivors):
            arms = [contenders[a] for a in rows[:, 0]]
            wealths = evidence.log_wealth(np.array([arm.accounts[b] for arm in arms]))
            wealths = np.where(evidence.certain(rows, b), np.inf, wealths)
            wealths[rows == b] = -np.inf
            for arm, wealth in zip(arms, wealths, strict=True):
                arm.wealths[b], arm.counted = wealth, len(evidence.rounds)
                arm.has_beaten[b] |= wealth[:, -1] >= self.threshold
        return [contenders[a] for a in front]

    def _take_up(self, a: int) -> int:
        """Give arm a accounts, and say how many rounds they hold."""
        arm = self._contenders.pop(a) if a in self._contenders else _Contender(self._n_arms)
        self._contenders[a] = arm
        if arm.accounts.size:
            return arm.counted
        arm.accounts = self._evidence.empty_accounts(self._n_arms)
        arm.wealths = np.zeros((self._n_arms, len(self._evidence.margins)))
        return 0
