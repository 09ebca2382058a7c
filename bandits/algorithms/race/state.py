"""The race by the mean, `RaceState`, and `Race`, which drives either race in a simulation."""

import math
from collections.abc import Callable, Generator
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from bandits._checks import Booleans, Floats, Integers, integer
from bandits._jit import Stream, inner, kernel
from bandits.algorithms.race import duels, evidence, steering
from bandits.algorithms.race.evidence import Gamblers, Pairs, Round, pair_threshold
from bandits.algorithms.race.field import GROWTH, BaseRace, difference_threshold
from bandits.algorithms.race.median import MedianRace
from bandits.core.drawing import PackedSource, normal_sums
from bandits.core.protocol import CompiledRun, Outcome, PhasedAlgorithm, PhasedRun, Phases, cut
from bandits.core.state import Problem, first_argmax
from bandits.rewards import Median, RewardModel
from bandits.stopping.bets import largest_margin

# A stored experiment is rebuilt from its rounds. So a change to the bets, the rules or the ranking
# that could alter a verdict needs a new name, and the old behaviour must stay under the old one.
RULES = ("race-1", "race-2")  # the second recalls arms on seeds, and at ε > 0 bets on ties

GROWTH_WITH_FEATURES = 0.1
_SCORES_AT_ONCE = 2**20
_CLOSE = 0.3  # times ε: a runner-up that trails by less may well take the lead


class RaceState(BaseRace):
    """A race among arms, or among targets that are learnt about by pulling arms with features.

    `rules` is the version of the arithmetic, as a stored experiment names it. Without items,
    `fewest` is the fewest pulls of an arm that is pulled at all: in the first round, and later.
    """

    against: Floats  # ln of the wealth against each arm, which is dropped at the `threshold`

    def __init__(
        self,
        problem: Problem,
        *,
        delta: float,
        epsilon: float = 0.0,
        top: int = 1,
        rules: str = RULES[-1],
        fewest: tuple[int, int] = (1, 1),
    ) -> None:
        super().__init__(problem, top)
        n_arms, n_choices, items = problem.n_arms, len(self.ranking), self.items
        rewards, features, sigma = problem.rewards, problem.features, problem.sigma_for("Race")
        if items is not None and (features is not None or not rewards.bounded):
            raise ValueError("a race on shared items needs bounded scores, and takes no features")
        self._delta, self._fewest, self._is_binary = delta, fewest, rewards.binary
        self._zero, self.unit = (rewards.origin, rewards.unit) if features is None else (0.0, sigma)
        self._epsilon = margin = epsilon / self.unit
        is_revised = rules != "race-1"
        # On a list the race ends anyway, and an arm that returned would have items to catch up on.
        self._recalls = epsilon == 0 and (items is None or (items == math.inf and is_revised))
        self._for_ties = ties = epsilon > 0 and is_revised
        self._space = None if features is None else evidence.geometry(features, problem.targets)
        self._estimates: steering.ArmEstimates | steering.LinearEstimates
        self._estimates = steering.ArmEstimates(n_arms, bounded=rewards.bounded)
        self.evidence: evidence.Evidence
        if self._space is not None:
            self.evidence = evidence.LinearEvidence(margin, ties, self._space)
            self._estimates = steering.LinearEstimates(self._space)
            self._drop(_earlier_copies(self._space.original) >= top)
        elif items is not None:
            self.evidence = evidence.ItemEvidence(margin, ties, n_arms, items)
        elif rewards.bounded:
            self.evidence = evidence.BoundedEvidence(margin, ties, n_arms)
        else:
            self.evidence = evidence.NormalEvidence(margin, ties)
        rule = partial(Pairs, top=top) if epsilon > 0 or top > 1 else Gamblers
        self._rule: Pairs | Gamblers = rule(self.evidence, n_choices, delta)
        self.threshold = self._rule.threshold
        # A large first round would set the gamblers against an arbitrary arm, and ruin them.
        is_large = features is not None and fewest[0] > 1
        self._skips_first_round = is_large and isinstance(self._rule, Gamblers)
        self.against, self._pulls_at_drop = np.zeros((2, n_choices))
        leaders, rivals = self.leaders[:, None], self.ranking[top:]
        self._open = ~self.evidence.certain(leaders, rivals)[..., -1]

    @property
    def means(self) -> Floats:
        """Estimates with the rounds' effects taken out; NaN for an arm not yet compared."""
        return self._zero + self.unit * self._estimates.means

    def plan(self, rng: np.random.Generator, *, pending: Integers | int = 0) -> Integers:
        """Each arm's pulls in the next round, which are all 0 if there is nothing to ask for.

        `pending` holds the pulls of rounds that are planned but not yet counted. With shared items,
        every survivor gets the same count, of the items that come next. Only a race with features
        draws from `rng`.
        """
        asked = self.pulls + pending
        if self.certified:
            return np.zeros_like(asked)
        wanted = (GROWTH if self._space is None else GROWTH_WITH_FEATURES) * asked.sum()
        if (space := self._space) is not None:
            a, b, hardness = self._open_pairs()
            directions = space.targets[a] - space.targets[b]
            shares = steering.design_shares(space.arms, directions, hardness, self.pulls)
            counts = steering.design_counts(space.arms, directions, shares, wanted, rng)
        elif self.items or np.isnan(self.means[self.ranking[-1]]):  # unranked arms come last
            counts = self._even_counts(asked)
        elif self._for_ties:
            needs = self._tie_needs()
            counts = np.rint(needs * max(wanted / needs.sum(), 1)).astype(np.int64)
        else:
            counts = steering.arm_counts(len(asked), *self._open_pairs(), wanted)
        fewest = 1 if self.items else self._fewest[bool(asked.any())]
        return np.maximum(counts, fewest * (counts > 0))

    def count(self, round_: Round) -> None:
        """Take in the next round, in the rewards' own units. It may include arms that are out."""
        if self.items is not None and not self.certified:
            self._check_items(round_)
        round_ = round_._replace(counts=np.array(round_.counts)).rescaled(self._zero, self.unit)
        self.rounds, self.pulls = self.rounds + 1, self.pulls + round_.counts
        self._estimates.update(round_)
        if self.certified:
            return
        self.evidence.record(round_._replace(deviations=None) if self._is_binary else round_)
        earlier = self.ranking
        if isinstance(self.evidence, evidence.ItemEvidence) and self.evidence.seen == self.items:
            arms = np.sort(earlier)
            self.ranking = arms[np.argsort(-self.evidence.exact_totals(arms), kind="stable")]
            against = np.where(np.arange(len(arms)) < self.top, -np.inf, np.inf)
        else:
            self._rank()
            if self.rounds == 1 and self._skips_first_round:
                return self._settle()
            against = self._rule.against(earlier, self.ranking)
        self.against[self.ranking] = against
        if (beaten := evidence.to_drop(against, self.threshold, self.top)).any():
            self.statistic = against[beaten].min()
            self._pulls_at_drop[self.ranking[beaten]] = self.pulls.sum()
            self._drop(beaten)
        self._settle()

    def recall(self) -> None:
        """Bring back dropped arms that a long race has put in doubt. Call it after `count`.

        If a best arm was dropped by bad luck, the survivors may be tied, and at ε = 0 the race
        would never end. A recall cannot harm the guarantee, which is that no best arm is dropped.
        """
        if self.certified or not self._recalls:
            return
        out, last = np.flatnonzero(self.dropped_in > 0), self.leaders[-1:]
        gaps = self._estimates.means[last] - self._estimates.means[out]
        growth = self.pulls.sum() / self._pulls_at_drop[out]
        is_due = steering.in_doubt(gaps, self._estimates.gap_variances(last, out), growth)
        if self.items is not None:  # a few straight losses have no spread, and so a huge z
            is_due |= np.log(growth) > self.threshold + 3
        if (back := out[is_due]).size:
            self.dropped_in[back], self.against[back] = -1, 0
            self._rule.forget(back)
            self._rank()
            self._settle()

    def least_epsilon(self) -> Callable[[], float]:
        """A function for the least ε at which each leader has now beaten every other survivor.

        It asks for the wealth that the pair rule needs, and may be called at any later time.
        """
        now, leaders, rivals = self._evidence_now(), self.leaders, self.ranking[self.top :]
        threshold = pair_threshold(len(self.dropped_in), self.top, self._delta)

        def log_wealth(margin: float) -> float:
            now.margins = np.array([margin])
            return min(now.least_wealth(leaders, rivals), 2 * threshold) if now.rounds else 0

        def find() -> float:
            if log_wealth(0) >= threshold:
                return 0.0
            return -self.unit * largest_margin(log_wealth, threshold, rtol=1e-4)

        return find

    def differences(self) -> Callable[[int, int], tuple[float, float]]:
        """A function for an interval on μ_a − μ_b, from the rounds so far. Not for shared items.

        The intervals of all pairs hold at all times with probability 1 − δ.
        """
        now, level = self._evidence_now(), difference_threshold(len(self.dropped_in), self._delta)
        widest = 1 if isinstance(now, evidence.BoundedEvidence) else math.inf

        def low(a: int, b: int) -> float:
            margin = largest_margin(now.duel(a, b), level) if now.rounds else -math.inf
            return self.unit * max(margin, -widest)

        return lambda a, b: (low(a, b), -low(b, a))

    def _evidence_now(self) -> evidence.Evidence:
        now = copy(self.evidence)
        now.rounds = now.rounds.copy()
        return now

    def _rank(self) -> None:
        arms = np.flatnonzero(self.survivors)
        self.ranking = arms[np.argsort(-self._estimates.means[arms], kind="stable")]

    def _settle(self) -> None:
        """Find the pairs of a leader and a rival that are still open."""
        rivals = self.ranking[self.top :]
        leads = self._rule.leads(self.leaders, rivals) if rivals.size else np.zeros((self.top, 0))
        self._open = leads < self.threshold
        if leads.size:
            self.statistic = leads.min()

    def _drop(self, beaten: Booleans) -> None:
        self.dropped_in[self.ranking[beaten]] = self.rounds
        self.ranking = self.ranking[~beaten]

    def _open_pairs(self) -> tuple[Integers, Integers, Floats]:
        """The leader, the rival and the hardness of each pair that is still to be settled."""
        leader, rival = np.nonzero(self._open)
        a, b = self.ranking[leader], self.ranking[self.top + rival]
        gaps = self._estimates.means[a] - self._estimates.means[b] + self._epsilon
        return a, b, steering.hardness_of(gaps, self._estimates.gap_variances(a, b))

    def _tie_needs(self) -> Floats:
        """A close runner-up's rivals are pulled too, or it would meet them late and alone."""
        assert isinstance(self._rule, Pairs)
        needs = steering.tie_needs(len(self.pulls), *self._open_pairs()[:2])
        last, runner_up = self.ranking[self.top - 1 : self.top + 1]
        gap = self._estimates.means[last] - self._estimates.means[runner_up]
        if needs[runner_up] and gap < _CLOSE * self._epsilon:
            return np.maximum(needs, self.survivors & ~self._rule.beaten_by(runner_up))
        return needs


def _earlier_copies(original: Integers) -> Integers:
    """For each target, how many targets before it have the same features."""
    order = np.argsort(original, kind="stable")
    copies = np.empty_like(order)
    copies[order] = np.arange(len(order)) - np.searchsorted(original[order], original[order])
    return copies


def new_race(problem: Problem, race: "Race", rules: str = RULES[-1]) -> RaceState | MedianRace:
    goal: dict[str, Any] = {"delta": race.delta, "epsilon": race.epsilon, "top": race.top}
    if isinstance(problem.rewards, Median):
        return MedianRace(problem, **goal)
    return RaceState(problem, rules=rules, fewest=race.fewest, **goal)


class Race(PhasedAlgorithm):
    """Pull in rounds, compare arms only within a round, and drop those that are beaten.

    It races independent arms, arms with features, the targets of a `LinearBandit`, or the rows of
    a `BenchmarkBandit`. Rewards must be bounded, or have a known σ. The guarantee is proved in
    chapter 13. At ε = 0 a long race may recall an arm that it dropped, so that bad luck cannot
    leave it stuck among tied arms.

    With ``simulate(..., rewards=Median())``, up to 2,000 rows of a benchmark are compared by who
    wins more items. A run that finds a cycle of wins ends with ``stopped`` false.

    A run's time follows its rounds, of which there are 30 to 200, and not its pulls. A round takes
    time in proportion to K × `top`, which may be 10⁵ at most, and with d features to K d² + d³.
    Gaps below about 10⁻⁶ σ count as ties, and tied best arms need ``epsilon > 0``, unless they have
    the same features or the benchmark runs out.

    Parameters
    ----------
    delta : float
        The probability of error that is allowed.
    epsilon : float
        An answer is an error if an arm outside it is more than this above an arm inside.
    top : int
        How many arms to return. If more than 1, ``runs.recommendation`` is runs × `top`, with each
        row in increasing order: the set is certified, and no ranking within it.

    Notes
    -----
    The bets that chapter 13 teaches are plain functions, in ``bandits.algorithms.race.duels``.

    References
    ----------
    Paulson (1964), "A sequential procedure for selecting the population with the largest mean from
    k normal populations". Maron and Moore (1993), "Hoeffding races". The bets follow Waudby-Smith
    and Ramdas (2024), "Estimating means of bounded random variables by betting".

    Examples
    --------
    >>> from bandits import GaussianBandit, Race, simulate
    >>> race = Race(delta=0.001, top=2)
    >>> simulate(race, GaussianBandit([0, 2, 1, 3]), rng=0).recommendation
    array([[1, 3]])
    """

    label = "Race"
    linear = takes_targets = takes_items = wants_deviations = True
    fewest = (1, 1)  # as for `RaceState`
    even_split = False  # whether to share each round among all the arms, even those that are out

    def __init__(self, *, delta: float, epsilon: float = 0, top: int = 1) -> None:
        super().__init__(delta=delta, epsilon=epsilon)
        self.top = integer("top", top)

    def proved(self, rewards: RewardModel) -> bool:
        return rewards.noise_bound is not None or isinstance(rewards, Median)

    def prepare(self, problem: Problem) -> PhasedRun:
        return partial(self._run, problem)

    def compiled_run(self, problem: Problem) -> CompiledRun | None:
        is_plain = (self.epsilon, self.top, self.fewest, self.even_split) == (0, 1, (1, 1), False)
        if not is_plain or problem.features is not None:
            return None
        race = RaceState(problem, delta=self.delta)
        return partial(_gamble, (float(race.unit), race.threshold, *duels.NORMAL_BETS))

    def _run(self, problem: Problem, rng: np.random.Generator, max_pulls: int) -> Phases:
        race, times, statistics, last = new_race(problem, self), [], [], False
        while not (race.certified or last):
            counts, room = race.plan(rng), max_pulls - race.pulls.sum()
            if self.even_split:
                counts = np.full(len(counts), math.ceil(counts.mean()))
            if last := counts.sum() > room:
                counts = cut(counts, room)
            if not counts.any():
                break
            if race.items is None:
                sums, deviations = yield counts
                race.count(Round(counts, sums, deviations))
            else:
                scores = yield from _score(counts)
                race.count(Round.on_items(scores, np.flatnonzero(counts), len(counts)))
            race.recall()
            if isinstance(race, MedianRace):
                last |= not (yield from _catch_up(race, max_pulls))
            elif self.epsilon == 0 and self.top == 1 and race.items is None:
                race.evidence.rounds[-1] = None  # the gamblers never look back
            times.append(race.pulls.sum())
            statistics.append(race.statistic)
        answer = int(race.leaders[0]) if self.top == 1 else np.sort(race.leaders)
        trace = np.array(times, np.int64), np.array(statistics), np.full(len(times), race.threshold)
        return Outcome(answer, race.pulls, race.certified, trace)

    def __repr__(self) -> str:
        return f"<Race: delta={self.delta:g}, epsilon={self.epsilon:g}, top={self.top}>"


def _score(counts: Integers) -> Generator[Integers, Floats, Floats]:
    """A row of scores for each arm with a count. In pieces, since a request covers every arm."""
    n, step, pieces = counts.max(), max(_SCORES_AT_ONCE // len(counts), 1), []
    for start in range(0, n, step):
        scores = yield np.tile(np.sign(counts), (min(step, n - start), 1))
        pieces.append(scores.compress(counts > 0, axis=1))
    return np.vstack(pieces).T


def _catch_up(race: MedianRace, max_pulls: int) -> Generator[Integers, Floats, bool]:
    """Score the items that returning arms have missed, and say whether there was room."""
    while missed := race.missed():
        if race.pulls.sum() + sum(map(len, missed.values())) > max_pulls:
            return False
        scores = {}
        for arm, positions in missed.items():
            counts = len(positions) * (np.arange(len(race.pulls)) == arm)
            scores[arm] = (yield from _score(counts))[0]
        race.catch_up(scores)
    return True


@kernel
def _gamble(
    setting: tuple[float, float, Floats, Floats],
    source: PackedSource,
    rng: Stream,
    pulls: Integers,
    max_pulls: int,
    halt: Integers,
) -> int:
    """The steps of `RaceState` for the best Gaussian arm at ε = 0, which free the GIL."""
    (sigma, threshold, sizes, weights), n_arms, shift = setting, len(pulls), 0.0
    means, pulls_at_drop, accounts = np.zeros(n_arms), np.zeros(n_arms), np.zeros((n_arms, 2))
    arms, counts, lead, runner_up = np.arange(n_arms), np.ones(n_arms, np.int64), 0, 1
    while counts.sum() <= max_pulls - pulls.sum() and not halt[0]:
        noise = np.array([rng.standard_normal() for _ in counts])
        sums = normal_sums(source, counts, noise) / sigma
        a, against = evidence.opponents(arms, lead, runner_up), np.full(n_arms, np.inf)
        entries = duels.normal_account(counts[a], sums[a], counts[arms], sums[arms])
        fit, shift = steering.refit(means[arms], 1.0 * pulls[arms], counts[arms], sums[arms], shift)
        for i, b in enumerate(arms):
            means[b], pulls[b], account = fit[i], pulls[b] + counts[b], accounts[b]
            account += entries[i]
            against[b] = duels.log_average(duels.normal_log_factors(account, 0.0, sizes), weights)
        is_out, total = evidence.to_drop(against, threshold, 1), pulls.sum()
        lead = _best(np.flatnonzero(~is_out), means)
        if is_out.sum() == n_arms - 1:
            return lead
        for b in np.flatnonzero(is_out):
            pulls_at_drop[b], variance = pulls_at_drop[b] or total, 1 / pulls[lead] + 1 / pulls[b]
            if steering.in_doubt(means[lead] - means[b], variance, total / pulls_at_drop[b]):
                pulls_at_drop[b] = accounts[b, 0] = accounts[b, 1] = 0
        arms = np.flatnonzero(pulls_at_drop == 0)
        lead = _best(arms, means)
        rivals = arms[arms != lead]
        a, runner_up = np.full(len(rivals), lead), _best(rivals, means)
        hardness = steering.hardness_of(means[a] - means[rivals], 1 / pulls[a] + 1 / pulls[rivals])
        counts = steering.arm_counts(n_arms, a, rivals, hardness, GROWTH * total)
    return -1


@inner
def _best(arms: Integers, means: Floats) -> int:
    return arms[first_argmax(means[arms])]
