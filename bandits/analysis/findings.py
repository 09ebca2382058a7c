"""What the periods show: the race among the arms, the alarms, the decision and the next split.

Arms are numbered as in `Tallies`. A *gain* is a difference with its sign turned so that more is
better.
"""

import math
from functools import cache, cached_property, partial

import numpy as np
import scipy

from bandits._checks import Floats, Integers
from bandits.algorithms.race import steering
from bandits.algorithms.race.evidence import Round
from bandits.analysis.differences import Difference, Differences, OneLook
from bandits.analysis.table import Tallies
from bandits.rewards import Goal

HOLDOUT = 0.1
_FRONT = 4  # the leading arms, whose wealths against an arm are added up
_SPLIT_RISK = 1e-3


class Findings:
    """The arms' standing. `plan` holds their planned shares of each period, if those are known."""

    def __init__(
        self, tallies: Tallies, goal: Goal, control: int | None, plan: Floats | None
    ) -> None:
        self.tallies, self.goal, self.control, self.plan = tallies, goal, control, plan
        self.sign, self.counts = 1 if goal.maximize else -1, tallies.counts.sum(axis=0)
        self.averages = tallies.sums.sum(axis=0) / np.where(self.counts, self.counts, np.nan)
        self.is_stray = (self.counts > 0) & (self.counts < min(30, self.counts.max() / 50))
        n_arms = len(tallies.arms)
        at_risk = partial(OneLook if tallies.is_one_look else Differences, tallies, goal.rewards)
        # Without a control the data choose the reference, so every pair must be covered.
        any_pair = at_risk(goal.delta / (n_arms * (n_arms - 1)))
        against_control = at_risk(goal.delta / (2 * (n_arms - 1)))
        self.comparisons = any_pair if control is None else against_control
        self._estimates = steering.ArmEstimates(n_arms, bounded=goal.rewards.bounded)
        self.out_after: dict[int, int] = {}  # for each arm that is out, the periods that it took
        # With a control the intervals may certify too, which takes half of the risk.
        self._race(at_risk(goal.delta / (n_arms - 1)) if control is None else against_control)
        self.survivors = [k for k in self._by_gain().tolist() if k not in self.out_after]
        self.broken_after = None if plan is None else _split_breaks(tallies.counts, plan)
        self.comeback = next((k for k in self.out_after if self._comes_back(k, any_pair)), None)
        self.refuted = self.comeback is not None or self.broken_after is not None

    def _by_gain(self) -> Integers:
        return np.argsort(-self.sign * self._estimates.means, kind="stable")

    def _race(self, duels: Differences) -> None:
        """The race's pair rule, which reads a pair's duel only if the estimates make it promising.

        A wealth is at most about exp(z²/2), for a lead of z standard errors. So this loses next to
        nothing, and spares a long table most of the work.
        """
        estimates, n_periods = self._estimates, len(self.tallies.periods)
        epsilon, enough = self.goal.epsilon, math.sqrt(2 * max(duels.level - 1, 0))
        is_in = np.ones(len(self.counts), bool)
        paths = cache(partial(duels.wealths, epsilon=epsilon))

        def wealth(a: int, b: int, j: int, at_epsilon: bool = False) -> float:
            end = min(4 ** (j.bit_length() // 2 + 1), n_periods)
            return -math.inf if a == b else paths(*(a, b)[:: self.sign], end=end)[at_epsilon][j]

        for j, period in enumerate(duels.rescaled.transpose(1, 0, 2)):
            estimates.update(Round(*period))
            if is_in.sum() == 1:
                continue
            ranking = (order := self._by_gain())[is_in[order]]
            front, rivals = ranking[:_FRONT], ranking[1:]
            gaps = self.sign * (estimates.means[front, None] - estimates.means[rivals])
            needed = enough * np.sqrt(estimates.gap_variances(front[:, None], rivals))
            for b in rivals[(gaps > needed).any(axis=0)].tolist():
                against = np.logaddexp.reduce([wealth(a, b, j) for a in front.tolist()])
                is_in[b] = against < duels.level
            remain = is_in[rivals]
            if (gaps[0] + epsilon / self.goal.rewards.unit > needed[0])[remain].all() and all(
                wealth(front[0], b, j, at_epsilon=True) >= duels.level for b in rivals[remain]
            ):
                is_in[rivals] = False
            self.out_after |= dict.fromkeys(rivals[~is_in[rivals]].tolist(), j + 1)

    def _comes_back(self, arm: int, duels: Differences) -> bool:
        """Whether the arm has beaten every survivor since it was ruled out, so none is the best.

        To beat the leader would not be enough: until it is certified, it may be a poor arm.
        """
        after, pairs = self.out_after[arm], ((arm, k)[:: self.sign] for k in self.survivors)
        return bool(self.tallies.counts[after:, arm].any()) and all(
            duels.ever_beats(a, b, self.goal.epsilon, after) for a, b in pairs
        )

    @cached_property
    def _order(self) -> list[int]:
        """The race's survivors and then the others, each from the best down, and strays last."""
        out = {} if self.refuted else self.out_after
        return sorted(self._by_gain().tolist(), key=lambda k: (k in out, self.is_stray[k]))

    @property
    def reference(self) -> int:
        """The arm from which differences are taken."""
        return self._order[0] if self.control is None else self.control

    @cached_property
    def differences(self) -> dict[int, Difference]:
        others = (arm for arm in self._order if arm != self.reference)
        return {arm: self.comparisons.between(arm, self.reference) for arm in others}

    @cached_property
    def gains(self) -> dict[int, tuple[float, float]]:
        """The least and the most that each arm may gain over the reference.

        If the estimate has left its bounds, the range takes it in, and the later half's bounds too.
        """
        gains = {}
        for arm, difference in self.differences.items():
            ends = [difference.low, difference.high]
            if difference.is_astray:
                later = self.comparisons.later_half().between(arm, self.reference)
                ends += [difference.estimate, later.low, later.high]
            gains[arm] = min(self.sign * end for end in ends), max(self.sign * end for end in ends)
        return gains

    @cached_property
    def hopefuls(self) -> list[int]:
        """The arms that may be better than the reference by more than ε."""
        return [arm for arm, (_, most) in self.gains.items() if most > self.goal.epsilon]

    @cached_property
    def choice(self) -> int | None:
        """The arm to switch to, or the control if it is to be kept."""
        if self.control is None or self.refuted:
            return None
        better = [arm for arm, (least, _) in self.gains.items() if least > 0]
        if better:
            return max(better, key=self._is_settled)
        return None if self.hopefuls else self.control

    def _is_settled(self, arm: int) -> bool:
        return self.survivors == [arm] or set(self.hopefuls) <= {arm}

    @property
    def certified(self) -> bool:
        if self.control is None:
            return len(self.survivors) == 1 and not self.refuted
        return self.choice is not None and self._is_settled(self.choice)

    @cached_property
    def contenders(self) -> list[int]:
        """The arms that may still be chosen, from the leader down."""
        if self.refuted or self.control is None:
            return [k for k in self._order if self.refuted or k in self.survivors]
        rivals = {k for k in self.survivors if k != self.control and self.gains[k][1] >= 0}
        if rivals.isdisjoint(self.hopefuls):  # the race has left these behind, but they must go too
            rivals.update(self.hopefuls)
        if self.choice is None:
            return [k for k in self._order if k in rivals or k == self.control]
        rivals = set() if self.certified else rivals - {self.choice}
        return [self.choice, *(k for k in self._order if k in rivals)]

    @cached_property
    def ranking(self) -> list[int]:
        return list(dict.fromkeys(self.contenders + self._order))

    @property
    def best(self) -> int | None:
        return None if np.isnan(self._estimates.means).all() else self.ranking[0]

    @cached_property
    def next_split(self) -> Floats:
        arms, estimates = np.arange(len(self.counts)), self._estimates
        contenders = np.array([k for k in self.contenders if not self.is_stray[k]] or arms)
        shares = np.isin(arms, contenders) / len(contenders)
        gaps = self.sign * (estimates.means[contenders[0]] - estimates.means[contenders[1:]])
        if gaps.size and not (self.refuted or np.isnan(gaps).any()):
            leader, rivals = contenders[:1].repeat(gaps.size), contenders[1:]
            hardness = steering.hardness_of(gaps, estimates.gap_variances(leader, rivals))
            needs = steering.arm_needs(len(arms), leader, rivals, hardness / hardness.max())
            needs = steering.tie_needs(len(arms), leader, rivals) if self.goal.epsilon else needs
            shares = needs / needs.sum()
        # Without a holdout, the intervals would stop narrowing and no alarm could ring.
        held = arms == self.control
        if len(contenders) == 1 and self.control in (None, contenders[0]):
            held = (arms != contenders[0]) & ~self.is_stray
        if held.any() and shares[held].sum() < HOLDOUT:
            others = (1 - HOLDOUT) * shares / shares[~held].sum()
            return np.where(held, HOLDOUT / held.sum(), others)
        return shares

    @property
    def periods_to_go(self) -> float:
        """Roughly how long a decision will take, if the estimates and the recent traffic hold."""
        counts, switch, keep = self.tallies.counts[-7:], [math.inf], [0.0]
        for arm in self.hopefuls:
            difference, pair = self.differences[arm], counts[:, [arm, self.reference]]
            gain, radius = self.sign * difference.estimate, difference.width / 2
            pace = np.mean(pair.prod(axis=1, dtype=float) / np.maximum(pair.sum(axis=1), 1))
            # An interval's radius falls as the root of the precision.
            for waits, room in [(switch, gain), (keep, self.goal.epsilon - gain)]:
                growth = (radius / room) ** 2 if room > 0 and radius > 0 else math.inf
                waits.append(difference.precision * (growth - 1) / pace if pace else math.inf)
        return max(min(min(switch), max(keep)), 1)

    def verdict(self, arm: int) -> str:
        """A word for what an arm's interval shows, against the reference."""
        if arm == self.reference:
            return "reference" if self.control is None else "control"
        least, most = self.gains[arm]
        if self.differences[arm].crossed:
            return "moved"
        if self.refuted:
            return "refuted"
        if least > 0 or most < 0:
            return "better" if least > 0 else "worse"
        return "within ε" if max(-least, most) <= self.goal.epsilon else "undecided"


def _split_breaks(counts: Integers, plan: Floats) -> int | None:
    """After how many periods the counts refute the planned shares, if they ever do.

    A mixture over other shares (Lindon and Malek, 2022) bets against the plan: with half its money
    on the periods so far, and 1/(j(j + 1)) of the other half on the j-th alone.
    """
    prior = 100 * len(plan) * plan

    def log_beta(shape: Floats) -> Floats:
        return scipy.special.gammaln(shape).sum(axis=-1) - scipy.special.gammaln(shape.sum(axis=-1))

    def log_ratio(n: Integers) -> Floats:
        return log_beta(prior + n) - log_beta(prior) - n @ np.log(plan)

    j = np.arange(1, len(counts) + 1)
    wealth = np.maximum(log_ratio(counts.cumsum(axis=0)), log_ratio(counts) - np.log(j * (j + 1)))
    return next(iter(j[wealth >= math.log(2 / _SPLIT_RISK)].tolist()), None)
