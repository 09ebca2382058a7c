"""What an experiment's results say of the arms, and what known scores prove. All is in gains."""

import math
from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from bandits._checks import Floats, Integers
from bandits.algorithms.race.duels import HeadToHead, signs
from bandits.algorithms.race.field import difference_threshold
from bandits.experiment.audit import Refutation
from bandits.experiment.ledger import Ledger, Totals
from bandits.experiment.settings import Settings
from bandits.stopping import linear
from bandits.stopping.bets import mean_intervals


class Scores:
    """The scores of the trials before `end`, by arm and by the position of the item."""

    def __init__(self, settings: Settings, ledger: Ledger, end: int) -> None:
        self._settings, self._ledger, self._end = settings, ledger, end
        self._range, self._n_arms = settings.problem.rewards, len(settings.arms)
        self._n_items = settings.n_positions
        self._rounding = 1e-15 * max(-self._range.low, self._range.high)

    @cached_property
    def in_order(self) -> tuple[Integers, Floats]:
        """The arms and scores, less those past a missing item, which may be a selection."""
        arms, positions, gains = self._scores
        is_reached = positions == np.arange(len(arms)) - np.searchsorted(arms, arms)
        return arms[is_reached], gains[is_reached]

    def head_to_head(self, a: int, b: int) -> HeadToHead:
        return HeadToHead(self._row(a), self._row(b), self._range, self._n_items)

    def net_wins(self, a: int, b: int) -> tuple[float, float]:
        """The least and the most that a's wins less its losses can be, at the margin −ε."""
        leads = self.head_to_head(a, b).leads
        known = signs(leads, np.zeros(1), -self._settings.epsilon).sum()
        unknown = self._n_items - len(leads)
        return known - unknown, known + unknown

    def _row(self, arm: int) -> Floats:
        arms, positions, gains = self._scores
        own = slice(*np.searchsorted(arms, [arm, arm + 1]))
        row = np.full(positions[own].max(initial=-1) + 1, np.nan)
        row[positions[own]] = gains[own]
        return row

    @cached_property
    def _scores(self) -> tuple[Integers, Integers, Floats]:
        """The arm, the position and the gain of each score, sorted by arm and position."""
        ledger = self._ledger
        columns = ledger.arms, ledger.positions, ledger.rewards
        arms, positions, rewards = (np.array(column[: self._end]) for column in columns)
        order = np.lexsort((positions, arms))
        order = order[~np.isnan(rewards[order])]
        return arms[order], positions[order], self._settings.gain(rewards[order])


class KnownScores(Scores):
    """What bounded scores say of the arms' averages over a list of items."""

    @cached_property
    def bounds(self) -> Floats:
        """Each arm's least and greatest average, whatever its other scores."""
        arms, _, gains = self._scores
        ends, n = np.array([self._range.low, self._range.high]), self._n_items
        return np.array([math.fsum(x) + (n - len(x)) * ends for x in self._by_arm(arms, gains)]) / n

    def intervals(self) -> Floats:
        """From a duel of an arm's scores X with their mirror images, low + high − X."""
        level, rewards = math.log(2 * self._n_arms / self._settings.delta), self._range
        ends, mirror = self.bounds.copy(), rewards.low + rewards.high
        for arm, gains in enumerate(self._by_arm(*self.in_order)):
            if 0 < len(gains) < self._n_items:
                leads = HeadToHead(gains, mirror - gains, rewards, self._n_items).interval(level)
                ends[arm] = np.clip((mirror + np.array(leads)) / 2, *self.bounds[arm])
        return ends

    def means(self, averages: Floats) -> Floats:
        """Each arm's known scores, with its average in the order, or else theirs, for the rest."""
        arms, _, gains = self._scores
        counts, sums, _ = self._ledger.totals(arms, gains)
        averages = np.where(np.isnan(averages), sums / np.where(counts, counts, np.nan), averages)
        unreached = counts > np.bincount(self.in_order[0], minlength=self._n_arms)
        return averages + unreached * (sums - counts * averages) / self._n_items

    def surest(self) -> list[int]:
        """The `top` arms with the highest least averages; in a tie, the earlier."""
        return np.argsort(-self.bounds[:, 0], kind="stable")[: self._settings.top].tolist()

    def excess(self, top: list[int]) -> float:
        """The most by which the remaining scores could put another arm above one of `top`."""
        return float(np.delete(self.bounds[:, 1], top).max() - self.bounds[top, 0].min())

    def sure_epsilon(self, top: list[int]) -> float:
        return excess if (excess := self.excess(top)) > self._rounding else 0.0

    def is_wrong(self, top: list[int]) -> bool:
        """Whether another arm is more than ε above one of `top`, whatever the remaining scores."""
        least_excess = np.delete(self.bounds[:, 0], top).max() - self.bounds[top, 1].min()
        return least_excess > self._settings.epsilon + self._rounding

    def tied_with(self, arm: int) -> list[int]:
        """The arms, `arm` among them, with its average over all the items, but for rounding."""
        is_level = (abs(self.bounds - self.bounds[arm, ::-1]) <= self._rounding).all(axis=1)
        return sorted({arm, *np.flatnonzero(is_level).tolist()})

    def _by_arm(self, arms: Integers, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.searchsorted(arms, np.arange(1, self._n_arms)))


class Field(NamedTuple):
    """Who is in a race."""

    ranking: list[int]  # the arms still in, best first
    leaders: list[int]  # the first `top` of those, once there is a ground for the order
    out_after: dict[int, int]  # how many items, or else results, each other arm lasted
    begun: list[int]  # each arm's trials, less those cancelled
    threshold: float  # ln of the wealth that wins a duel
    means: Floats | None  # without items: estimated within the rounds, up to a common constant


class Estimates:
    """What a policy's counted results say of the arms. It is in gains, and worked out if wanted."""

    def __init__(
        self,
        settings: Settings,
        totals: Callable[[], Totals],
        least_epsilon: Callable[[], float],  # at which the leaders could be certified
        refutation: Refutation | None = None,
        field: Field | None = None,
        table: Scores | None = None,  # with items
        between: Callable[[int, int], tuple[float, float]] | None = None,  # in a race without
    ) -> None:
        self.settings, self._totals, self.least_epsilon = settings, totals, cache(least_epsilon)
        self.refutation, self.field, self.table, self.between = refutation, field, table, between
        self.scores = table if isinstance(table, KnownScores) else None
        self._arms = range(len(settings.arms))
        self.trusted = settings.problem.features  # the features, if the verdict rests on them

    def __getstate__(self) -> dict[str, Any]:
        """A copy holds the least ε itself, since the rules that work it out cannot be pickled."""
        return vars(self) | {"least_epsilon": partial(float, self.least_epsilon()), "between": None}

    @cached_property
    def totals(self) -> Totals:
        return self._totals()

    @cached_property
    def averages(self) -> Floats:
        counts, sums, _ = self.totals
        return sums / np.where(counts > 0, counts, np.nan)

    @cached_property
    def pooled(self) -> Floats:
        """The estimates on which the stopping rule of top-two goes."""
        if self.trusted is None:
            return self.averages
        return linear.estimated_means(self.trusted, self.totals.counts, self.totals.sums)

    @cached_property
    def means(self) -> Floats:
        """A race measures each arm from its leader on shared seeds, or else within the rounds."""
        if self.scores:
            return self.scores.means(self.averages)
        if not (self.field and self.field.leaders) or self.settings.by_median:
            return self.pooled
        first, means = self.field.leaders[0], self.field.means
        if table := self.table:
            means = np.array([table.head_to_head(k, first).estimate for k in self._arms])
        assert means is not None
        means = means + (self.pooled - means)[first]
        return np.where(np.isnan(means), self.pooled, means)

    @cached_property
    def fit(self) -> Floats:
        """The means as any features have them."""
        if (features := self.settings.model.features) is None or self.trusted is not None:
            return self.means
        counts = self.totals.counts
        return linear.estimated_means(features, counts, counts * np.nan_to_num(self.means))

    @cached_property
    def own_intervals(self) -> Floats:
        """Each arm's interval from its own results, which holds whatever the features say."""
        (counts, _, deviations), rewards = self.totals, self.settings.problem.rewards
        averages = np.nan_to_num(self.averages)
        return mean_intervals(rewards, counts, averages, deviations, self.settings.delta)

    @cached_property
    def intervals(self) -> Floats:
        if self.scores:
            return self.scores.intervals()
        if self.settings.by_median:
            return np.tile([-math.inf, math.inf], (len(self._arms), 1))
        # Each is widened by as much as pooling the rounds has moved its mean.
        moves = np.sort(np.nan_to_num(self.means - self.pooled)[:, None] * [0, 1])
        rewards = self.settings.problem.rewards
        if self.trusted is None:
            return (self.own_intervals + moves).clip(rewards.low, rewards.high)
        return linear.linear_intervals(*self._linear_fit, self.settings.delta) + moves

    def lead(self, a: int, b: int) -> tuple[float, float, float]:
        """An estimate of a's lead over b, and an interval. Those of all pairs hold at all times."""
        if a == b:
            return 0.0, 0.0, 0.0
        delta = self.settings.delta
        duel = self.table and self.table.head_to_head(a, b)
        estimate = duel.estimate if duel else self.means[a] - self.means[b]
        if duel:
            low, high = duel.interval(difference_threshold(len(self._arms), delta))
        elif self.between:
            low, high = self.between(a, b)
        elif self.trusted is None:
            low, high = self.intervals[a] - self.intervals[b, ::-1]
        else:
            (eigenvalues, arms, means), sigma = self._linear_fit
            difference = eigenvalues, arms[[a]] - arms[b], np.nan_to_num(means[[a]] - means[b])
            [(low, high)] = linear.linear_intervals(difference, sigma, delta)
        return float(np.clip(estimate, low, high)) + 0, float(low) + 0, float(high) + 0  # not −0

    @cached_property
    def _linear_fit(self) -> tuple[linear.Fit, float]:
        problem, (counts, sums, _) = self.settings.problem, self.totals
        return linear.fit(problem.features_for("a fit"), counts, sums), problem.sigma_for("a fit")

    def pairs(self, top: list[int]) -> list[tuple[int, int]]:
        """Each arm of `top`, with each arm outside it."""
        others = sorted(set(self._arms) - set(top))
        return [(a, b) for a in top for b in others]

    def loses_for_certain(self, top: list[int]) -> bool:
        """Whether one of `top` loses on most items of a list, whatever the remaining scores."""
        if not (self.table and isinstance(self.settings.items, tuple)):
            return False
        return any(self.table.net_wins(*pair)[1] < 0 for pair in self.pairs(top))

    @cached_property
    def rule_leaders(self) -> list[int]:
        """The stopping rule's candidates. Top-two without features breaks a tie by the counts."""
        if self.field:
            return self.field.leaders
        if not (counts := self.totals.counts).any():
            return []
        tied = np.flatnonzero(self.means == np.nanmax(self.means))
        return [int(tied[np.argmax(counts[tied]) if self.trusted is None else 0])]

    @cached_property
    def favourites(self) -> list[int]:
        """The best arms by features that are not trusted, once they are fitted to every arm."""
        if self.settings.features is None or self.trusted is not None or np.isnan(self.fit).any():
            return []
        return np.argsort(-self.fit, kind="stable")[: self.settings.top].tolist()

    def leaders(self, has_loaded: bool) -> list[int]:
        """The rule's, unless loaded scores prove more of others, or some arm is still untried."""
        if self.scores and has_loaded:
            sure = self.scores.surest()
            return min(self.rule_leaders or sure, sure, key=lambda top: self.epsilon_for(top)[0])
        if self.favourites and not (self.rule_leaders and self.totals.counts.all()):
            return self.favourites
        return self.rule_leaders

    def epsilon_for(self, top: list[int]) -> tuple[float, float]:
        """The least ε for which `top` can be vouched for, and the risk of that."""
        # A race for the one best mean drops arms by another rule, which has a risk of its own.
        is_plain = self.settings.top == 1 and not (self.settings.epsilon or self.settings.by_median)
        risk = self.settings.delta * (2 if self.field and is_plain else 1)
        by_rule = self.least_epsilon() if top == self.rule_leaders else math.inf, risk
        return min(by_rule, (self.scores.sure_epsilon(top), 0)) if self.scores and top else by_rule

    def order(self) -> list[int]:
        """All the arms, best first. In a race, those that lasted longer come first."""
        order = np.argsort(-self.means, kind="stable").tolist()
        if not self.field:
            return order
        out_after = self.field.out_after
        gone = sorted((arm for arm in order if arm in out_after), key=lambda arm: -out_after[arm])
        return self.field.ranking + gone

    def contenders(self) -> list[int]:
        if self.field:
            return self.field.ranking
        low, high = self.intervals.T
        return np.compress(high[order := self.order()] >= low.max(), order).tolist()

    def level_with(self, arm: int) -> list[int]:
        """The arms whose mean is `arm`'s, but for rounding, `arm` included."""
        rounding = 1e-13 * np.nanmax(abs(self.means), initial=0)
        is_level = abs(self.means - self.means[arm]) <= rounding
        return sorted({arm, *np.flatnonzero(is_level).tolist()})

    def twins_of(self, arm: int) -> list[int]:
        """The arms that have `arm`'s features, `arm` included."""
        if (features := self.trusted) is None:
            return [arm]
        return np.flatnonzero((features == features[arm]).all(axis=1)).tolist()

    def ruled_out_on_trust(self, top: list[int]) -> list[int]:
        """The arms whose own results let them beat one of `top` by over ε; least tried first."""
        low, high = self.own_intervals.T
        rivals = set(np.flatnonzero(high > low[top].min() + self.settings.epsilon).tolist())
        rivals -= {twin for arm in top for twin in self.twins_of(arm)}
        return sorted(rivals, key=lambda arm: (self.totals.counts[arm], arm))
