"""The tests of a certificate's conditions. All is in gains.

Each test reads the results in the order of asking, and its first failure is final. If the model is
true, a test ever fails with chance `_FALSE_ALARM` at most, and no model has more than three.
"""

import math
from typing import NamedTuple

import numpy as np

from bandits._checks import Floats, Integers
from bandits._display import named, short_label
from bandits._jit import Constant, RunState, Struct, kernel
from bandits.experiment.ledger import Ledger
from bandits.experiment.settings import Settings
from bandits.stopping.linear import whiten

BLOCK = 4  # a race's spread is measured within so many adjacent results of an arm
HOW_TO_GO_ON = (
    "To keep these results, tell any that are pending, make a new Experiment {}, and call "
    "new.load(pandas.DataFrame(old.history).dropna())."
)

_FALSE_ALARM = 3e-4
_LEVEL = -math.log(_FALSE_ALARM)
_VARIANCE_RATIOS = (1.2, 2.5)  # two alternatives to the stated σ²
_PRIOR_COUNT = 20  # the test of fit looks for errors of about σ/√20
_PASSED, _ALL_TOO_WIDE, _TOO_WIDE, _EQUAL, _OUTLIER = range(5)


class Refutation(NamedTuple):
    """What the data refute, and the sentences that say why and how to go on."""

    subject: str
    explanation: str


class _Spreads(Struct):
    """The tests of a Gaussian model, which compare an arm's results only within a group."""

    variance: Constant[float]  # as stated, or 0 if unknown
    in_blocks: Constant[bool]  # or else, under top-two, all of an arm's results are one group
    counts: RunState[Floats]  # of each arm's present group
    means: RunState[Floats]
    lowest: RunState[Floats]
    highest: RunState[Floats]
    freedom: RunState[Floats]  # of all its groups
    deviations: RunState[Floats]
    all_freedom: RunState[float] = 0.0  # of all the arms
    all_deviations: RunState[float] = 0.0

    def add(self, arm: int, gain: float) -> None:
        if self.counts[arm] == 0 or (self.in_blocks and self.counts[arm] == BLOCK):
            self.counts[arm] = 0
            self.means[arm] = self.lowest[arm] = self.highest[arm] = gain
        n, step = self.counts[arm] + 1, gain - self.means[arm]
        self.counts[arm], self.means[arm] = n, self.means[arm] + step / n
        self.lowest[arm] = min(self.lowest[arm], gain)
        self.highest[arm] = max(self.highest[arm], gain)
        # Top-two chooses an arm by its first result, so there that one counts as free too.
        is_free, deviation = n > 1 or not self.in_blocks, step * step * (n - 1) / n
        self.freedom[arm] += is_free
        self.deviations[arm] += deviation
        self.all_freedom += is_free
        self.all_deviations += deviation

    def failure(self, arm: int) -> int:
        n, mean, deviations = self.counts[arm], self.means[arm], self.deviations[arm]
        level = _LEVEL + math.log(self.counts.size)
        if self.is_too_wide(self.all_deviations, self.all_freedom, _LEVEL):
            return _ALL_TOO_WIDE
        if self.is_too_wide(deviations, self.freedom[arm], level):
            return _TOO_WIDE
        if self.freedom[arm] < (3 * (BLOCK - 1) if self.in_blocks else 3 * BLOCK):
            return _PASSED  # so few results may well be equal once they are rounded
        if deviations <= self.freedom[arm] * (1e-14 * mean) ** 2:
            return _EQUAL
        if self.variance > 0:
            return _PASSED
        # Grubbs's test. One result's share of the deviations is Beta(½, n/2 − 1), so it exceeds r
        # with chance below (1 − r)^(n/2 − 1). The n³ pays for all the results, and for every n.
        farthest = max(self.highest[arm] - mean, mean - self.lowest[arm])
        share = farthest**2 * n / (n - 1) / deviations
        is_far = 1 - share < math.exp(-(level + 3 * math.log(n)) / (n / 2 - 1))
        return _OUTLIER if is_far else _PASSED

    def is_too_wide(self, deviations: float, freedom: float, level: float) -> bool:
        """By likelihood ratios, which are supermartingales for any σ-sub-Gaussian noise."""
        for ratio in _VARIANCE_RATIOS:
            most = (2 * (level + math.log(2)) + freedom * math.log(ratio)) / (1 - 1 / ratio)
            if deviations > most * self.variance > 0:
                return True
        return False


@kernel
def _hear_one(spreads: _Spreads, arm: int, gain: float) -> int:
    spreads.add(arm, gain)
    return spreads.failure(arm)


@kernel
def _hear(spreads: _Spreads, arms: Integers, gains: Floats, as_a_whole: bool) -> tuple[int, int]:
    """Take in results up to the first failure, and give that with its arm."""
    for i in range(arms.size if as_a_whole else 0):
        spreads.add(arms[i], gains[i])
    for i in range(arms.size):
        failure = spreads.failure(arms[i]) if as_a_whole else _hear_one(spreads, arms[i], gains[i])
        if failure != _PASSED:
            return failure, arms[i]
    return _PASSED, 0


class Audit:
    """The tests of an experiment's model. Top-two has it `read_on`, and a race gives it rounds."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings, self._ledger = settings, ledger
        n_arms, rewards, is_race = len(settings.arms), settings.rewards, settings.method == "race"
        self.refutation: Refutation | None = None  # one of the noise displaces one of the fit
        self._spreads = self._features = None
        if not rewards.bounded and settings.items is None:  # a range is checked at every tell
            variance = (rewards.noise_bound or 0) ** 2
            self._spreads = _Spreads(n_arms, variance=variance, in_blocks=is_race)
        if (features := settings.problem.features) is not None:
            self._features = whiten(np.c_[features, np.ones(n_arms)] if is_race else features)
        self._heard, self._next_look = 0, 1  # numbers of trials
        self._counts, self._residuals = np.zeros((2, n_arms))  # of a race's rounds
        self._means = np.zeros(n_arms)  # under top-two, as last fitted

    def read_on(self) -> None:
        """Test the spread after every result of the prefix, and the fit as the prefix grows."""
        ledger, end = self._ledger, self._ledger.prefix_end
        if (spreads := self._spreads) and self._heard < end:
            if self._heard < ledger.loaded:  # they may have been sorted
                self._note(*_hear(spreads, *ledger.results(0, ledger.loaded), True))
                self._heard = ledger.loaded
            if self._heard + 1 == end and ledger.states[end - 1] == "told":  # the quick, usual case
                arm, gain = ledger.arms[end - 1], self._settings.gain(ledger.rewards[end - 1])
                self._note(_hear_one(spreads, arm, gain), arm)
            else:
                self._note(*_hear(spreads, *ledger.results(self._heard, end), False))
            self._heard = end
        if self._features is None:
            return
        looks = []
        while (look := max(self._next_look, ledger.loaded)) <= end:
            looks.append(look)
            self._next_look = math.ceil(1.25 * look)
        if ledger.certificate:
            looks += [ledger.certificate.trial + 1] + [end] * (not ledger.pending)
        # Any fit that passes clears a look, and the latest look's usually clears the earlier ones.
        for look in reversed(looks):
            counts, sums, _ = ledger.totals(*ledger.results(0, look))
            if self._log_wealth(counts, sums - counts * self._means) > _LEVEL:
                self._means = self._fit(counts, sums, counts**2 / (counts + _PRIOR_COUNT))
                self._test_fit(counts, sums - counts * self._means)

    def hear_round(self, arms: Integers, gains: Floats) -> None:
        """Nothing is compared between rounds, so a shift common to a round refutes nothing."""
        if self._spreads:
            self._spreads.counts[arms] = 0
            self._note(*_hear(self._spreads, arms, gains, True))
        if self._features is not None:
            counts, sums, _ = self._ledger.totals(arms, gains)
            self._counts += counts
            self._residuals += sums - counts * self._fit(counts, sums, counts)
            self._test_fit(self._counts, self._residuals)

    def _fit(self, counts: Integers, sums: Floats, weights: np.ndarray) -> Floats:
        """The linear means that lie nearest to the averages, with these weights."""
        assert self._features is not None
        pulled, roots = counts > 0, np.sqrt(weights[counts > 0])
        design, averages = self._features[pulled], sums[pulled] / counts[pulled]
        theta = np.linalg.lstsq(roots[:, None] * design, roots * averages, rcond=None)[0]
        return self._features @ theta

    def _log_wealth(self, counts: np.ndarray, residuals: Floats) -> float:
        """The normal mixture of each arm's sum of errors, which the residuals understate."""
        scaled = residuals / (self._settings.rewards.noise_bound or 1)
        return (scaled**2 / (counts + _PRIOR_COUNT) - np.log1p(counts / _PRIOR_COUNT)).sum() / 2

    def _test_fit(self, counts: np.ndarray, residuals: Floats) -> None:
        if self._log_wealth(counts, residuals) > _LEVEL and not self.refutation:
            cause = "No linear function of the features fits the results, at the stated noise."
            self.refutation = self._refuted("the linear model", cause, "trust_features=False")

    def _note(self, failure: int, arm: int) -> None:
        if failure == _PASSED or not (spreads := self._spreads):
            return
        name, subject = self._settings.arms[arm], "the Gaussian model"
        model = "Bounded(low, high) for all possible results, not just those seen"
        whose = f"The results of {named([0], [name], [short_label(name)])}"
        if failure == _EQUAL:
            cause = (
                f"{whose} are all equal. Most likely evaluate has a fixed seed or a cache: then "
                "mend it and begin again. If the arm really has no noise, they can be kept."
            )
        elif failure == _OUTLIER:
            cause = f"{whose} include one that is far beyond any normal law."
        else:
            arms = [arm] if failure == _TOO_WIDE else spreads.freedom > 0
            freedom = (spreads.freedom[arms] - (not spreads.in_blocks)).sum()
            sigma = math.sqrt(spreads.deviations[arms].sum() / freedom)
            whose = whose if failure == _TOO_WIDE else "An arm's results"
            cause = f"{whose} have a standard deviation of about {sigma:.3g}."
            subject, model = "the stated sigma", f"{model}, or Gaussian('unknown') and no features"
        self.refutation = self._refuted(subject, cause, model)
        self._spreads = None  # the first failure is final

    def _refuted(self, subject: str, cause: str, change: str) -> Refutation:
        advice = HOW_TO_GO_ON.format(f"with {change}")
        if self._settings.method == "race":
            advice += " Only top-two takes them, which finds one arm and allows no drift."
        return Refutation(subject, f"{cause} {advice}")
