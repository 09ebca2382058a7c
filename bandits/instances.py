"""Bandits: the truth, which a simulation knows and an algorithm does not."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bandits import _checks as check
from bandits._checks import Floats, Integers, filled, matrix, positive, same_order, vector
from bandits._span import is_linear, join_copies, shared_coordinates
from bandits.rewards import Bernoulli, Bounded, Gaussian, RewardModel, reward_model

NORMAL, TWO_POINT, RESAMPLE, REPLAY, CUSTOM = range(5)
Draw = Callable[[int, int, Generator], ArrayLike]


class Source(NamedTuple):
    """A bandit's reward distributions as plain arrays, so that one compiled loop serves all."""

    kind: int
    values: Floats  # means (NORMAL), chances of `high` (TWO_POINT), or all arms' samples in a row
    starts: Integers = np.zeros(0, np.int64)  # arm k's samples are values[starts[k]:starts[k + 1]]
    sigma: Floats = np.zeros(0)  # for each arm
    low: Floats = np.zeros(0)  # likewise
    high: Floats = np.zeros(0)
    draw: Callable[[int, int, np.random.Generator], Floats] | None = None  # CUSTOM only


def two_point(chances: Floats, low: ArrayLike, high: ArrayLike) -> Source:
    """Arms that pay `high` with these chances, and otherwise `low`."""
    low, high = (np.full(chances.size, end, float) for end in (low, high))
    return Source(TWO_POINT, chances, low=low, high=high)


class Bandit:
    """What every bandit has. Its arrays are read-only copies of the arguments."""

    means: Floats  # the arms' mean rewards
    rewards: RewardModel  # which is all that a learner is told by default
    features: Floats | None = None  # one row an arm, for a linear bandit
    targets: Floats | None = None  # one row for each thing that may be recommended, if not the arms
    target_means: Floats  # their means, or without targets those of the arms
    n_items: float | None = None  # on which all the arms are scored, if they share any

    def __init__(
        self,
        name: str,
        means: Floats,
        rewards: RewardModel,
        source: Source,
        features: ArrayLike | None = None,
    ) -> None:
        if means.size < 2:
            raise ValueError(f"{name} must describe at least two arms, not {means.size}")
        self.means = self.target_means = _frozen(means)
        self.rewards = rewards
        if features is not None:
            self.features = _frozen(join_copies(filled("features", features, means.size)))
        self._source = source
        # Means closer than this differ only by rounding, as those of a sample in two orders do.
        self._rounding = 1e-14 * max(abs(means).max(), abs(source.values).max())

    @property
    def n_arms(self) -> int:
        """The number of arms, K."""
        return self.means.size

    @property
    def gaps(self) -> Floats:
        """How far each arm, or target, lies below the best; 0 if only rounding separates them."""
        gaps = self.target_means.max() - self.target_means
        return np.where(gaps > self._rounding, gaps, 0.0)

    def __repr__(self) -> str:
        means = np.array2string(self.means, precision=4, separator=", ", threshold=12)
        return f"<{type(self).__name__}: means {means}, {self.rewards}>"


class GaussianBandit(Bandit):
    """Gaussian arms with the given `means`, and one standard deviation `sigma` or one for each.

    A learner is told the largest σ, under which every guarantee still holds. To let it learn each
    arm's own, give `simulate` ``rewards=Gaussian("unknown")``.

    Examples
    --------
    >>> from bandits import GaussianBandit
    >>> GaussianBandit([1, 0.5, 0], sigma=2).gaps
    array([0. , 0.5, 1. ])
    >>> GaussianBandit([1, 0.5, 0], sigma=[1, 3, 2]).rewards
    Gaussian(sigma=3.0)
    """

    def __init__(self, means: ArrayLike, *, sigma: ArrayLike = 1.0) -> None:
        same_order("means and sigma", means, sigma)
        means = vector("means", means)
        self.sigma: float | Floats
        if isinstance(sigma, str) or not isinstance(sigma, Iterable):
            self.sigma = positive("sigma", sigma)
        else:
            self.sigma = _frozen(vector("sigma", sigma, means.size))
            positive("sigma", self.sigma.min(initial=1))
        source = Source(NORMAL, means, sigma=np.full(means.size, self.sigma))
        super().__init__("means", means, Gaussian(max(source.sigma, default=1)), source)


class BernoulliBandit(Bandit):
    """Arms that pay 1 with the probabilities `means`, and 0 otherwise.

    Examples
    --------
    >>> from bandits import BernoulliBandit
    >>> BernoulliBandit([0.5, 0.45, 0.43, 0.4]).n_arms
    4
    """

    def __init__(self, means: ArrayLike) -> None:
        means = Bernoulli().in_range("means", vector("means", means))
        super().__init__("means", means, Bernoulli(), two_point(means, 0, 1))


class EmpiricalBandit(Bandit):
    """Arms that resample real rewards, with replacement.

    Parameters
    ----------
    samples : sequence of array_like
        One array of rewards for each arm. Their lengths may differ.
    low, high : float
        The range of possible rewards, which the learner is told.

    Examples
    --------
    >>> from bandits import EmpiricalBandit
    >>> EmpiricalBandit([[4, 5, 3], [1, 4]], low=1, high=5).means
    array([4. , 2.5])
    """

    def __init__(self, samples: Iterable[ArrayLike], *, low: float, high: float) -> None:
        rewards = Bounded(low, high)
        is_keyed = isinstance(samples, Mapping) or hasattr(samples, "columns")
        if is_keyed or not isinstance(samples, Iterable):
            raise TypeError("samples must be a list with one array of rewards for each arm")
        arms = [vector(f"samples[{k}]", sample) for k, sample in enumerate(samples)]
        for k, sample in enumerate(arms):
            if sample.size == 0:
                raise ValueError(f"samples[{k}] must hold at least one reward")
            arms[k] = rewards.in_range(f"samples[{k}]", sample)
        starts = np.cumsum([0, *map(len, arms)])
        source = Source(RESAMPLE, np.concatenate([np.zeros(0), *arms]), starts)
        super().__init__("samples", np.array([arm.mean() for arm in arms]), rewards, source)


class LinearBandit(Bandit):
    """Arms whose means are linear in their features: ``features @ theta``.

    Parameters
    ----------
    features : array_like
        One row for each arm. Rows that agree to 14 digits, in each column's units, are made equal.
    theta : array_like
        The unknown parameter, with one entry for each column of `features`.
    sigma : float
        The standard deviation of Gaussian noise.
    noise : {"gaussian", "sign"}
        With ``"sign"`` the rewards are +1 or −1, so every mean must lie in [−1, 1].
    targets : array_like, optional
        The features of the things to choose among, one row each, if they are not the arms that can
        be pulled: a *transductive* instance. Recommendations, `gaps` and the lower bound are then
        about the targets. Their differences must lie in the span of the arms. `RAGE` and `Race`
        solve such an instance.

    Examples
    --------
    >>> from bandits import LinearBandit
    >>> LinearBandit([[1, 0], [0, 1], [0.5, 0.5]], [2, 1]).means
    array([2. , 1. , 1.5])
    >>> LinearBandit([[1, 0], [0, 1]], [2, 1], targets=[[1, 1], [2, 0], [0, 3]]).gaps
    array([1., 0., 1.])
    """

    features: Floats

    def __init__(
        self,
        features: ArrayLike,
        theta: ArrayLike,
        *,
        sigma: float = 1.0,
        noise: str = "gaussian",
        targets: ArrayLike | None = None,
    ) -> None:
        same_order("features and theta", features, theta, columns=True)
        same_order("features and targets", features, targets, columns=True)
        features = join_copies(filled("features", features))
        self.theta = _frozen(vector("theta", theta, features.shape[1], "column of features"))
        self.sigma = positive("sigma", sigma)
        self.noise = check.one_of("noise", noise, ("gaussian", "sign"))
        # Not a matrix product, whose rounding may depend on the row: duplicates must tie exactly.
        means = (features * self.theta).sum(axis=1)
        rewards: RewardModel
        if noise == "sign":
            if self.sigma != 1:
                raise ValueError("sigma must be left at 1 with noise='sign', whose rewards are ±1")
            rewards = Bounded(-1, 1)
            means = rewards.in_range("with noise='sign', features @ theta", means)
            source = two_point((1 + means) / 2, -1, 1)
        else:
            sigmas = np.full(means.size, self.sigma)
            rewards, source = Gaussian(self.sigma), Source(NORMAL, means, sigma=sigmas)
        super().__init__("features", means, rewards, source, features)
        if targets is not None:
            targets = matrix("targets", targets, each="feature", columns=self.theta.size)
            check.integer("the number of targets", len(targets), minimum=2)
            shared_coordinates(features, targets)  # which refuses targets that no pulls compare
            self.targets = _frozen(targets)
            self.target_means = _frozen((self.targets * self.theta).sum(axis=1))
            self._rounding = 1e-14 * abs(self.target_means).max()


class ReplayBandit(Bandit):
    """Rewards fixed in advance: the n-th pull of an arm reads ``table[arm, n]``.

    Two programs that make the same decisions see the same rewards, so this is the bandit on which
    to compare them. An algorithm that reads past the end of a row gets a ValueError. No run on
    it is called proved, since a table may be in any order.

    Parameters
    ----------
    table : array_like
        One row of rewards for each arm.
    rewards : Bernoulli, Bounded or Gaussian
        What the learner is told.
    features : array_like, optional
        One row for each arm, for linear algorithms.
    means : array_like, optional
        The means against which regret is measured; by default the rows' averages.

    Examples
    --------
    >>> from bandits import Bernoulli, ReplayBandit
    >>> ReplayBandit([[1, 1, 0, 1], [0, 1, 0, 0]], rewards=Bernoulli()).means
    array([0.75, 0.25])
    """

    def __init__(
        self,
        table: ArrayLike,
        *,
        rewards: RewardModel,
        features: ArrayLike | None = None,
        means: ArrayLike | None = None,
    ) -> None:
        same_order("table and features", table, features)
        same_order("table and means", table, means)
        table = reward_model(rewards).in_range("table", filled("table", table))
        means = table.mean(axis=1) if means is None else vector("means", means, len(table))
        super().__init__("table", means, rewards, _replay(table), features)


def _replay(table: Floats) -> Source:
    return Source(REPLAY, table.ravel(), np.arange(len(table) + 1) * table.shape[1])


class BenchmarkBandit(Bandit):
    """Arms that are scored on the same items, such as models on a test set.

    An arm's mean is the average of its row. Each run takes the items in its own random order, and
    reads no cell twice. Only `Race` can run on it.

    Parameters
    ----------
    scores : array_like
        One row for each arm, and one column for each item.
    low, high : float
        The range of possible scores, which the learner is told.

    Attributes
    ----------
    n_items : int
        The number of items, N.

    Examples
    --------
    >>> from bandits import BenchmarkBandit
    >>> BenchmarkBandit([[1, 1, 0, 1], [0, 1, 0, 0]]).means
    array([0.75, 0.25])
    """

    n_items: int

    def __init__(self, scores: ArrayLike, *, low: float = 0, high: float = 1) -> None:
        rewards = Bounded(low, high)
        scores = rewards.in_range("scores", filled("scores", scores))
        self.n_items = scores.shape[1]
        super().__init__("scores", scores.mean(axis=1), rewards, _replay(scores))


def _frozen(array: Floats) -> Floats:
    array = array.copy()
    array.flags.writeable = False
    return array


class CustomBandit(Bandit):
    """Arms whose rewards follow a law of your own.

    That the rewards are independent is taken on trust. A range is checked at every draw, and the
    means against all the draws. A Gaussian law cannot be, so under it no run is called proved.

    Parameters
    ----------
    draw : function
        ``draw(arm, size, rng)`` gives `size` rewards of that arm, with all its randomness from
        `rng`. It may be asked for up to 512 rewards ahead of their pulls.
    means : array_like
        The arms' true means, by which answers are scored.
    rewards : Bernoulli, Bounded or Gaussian
        What the learner is told.
    features : array_like, optional
        One row for each arm, for linear algorithms.

    Attributes
    ----------
    theta : ndarray or None
        The shortest θ that gives the means, if they are linear in the features.

    Examples
    --------
    >>> from bandits import Bounded, CustomBandit, TopTwo, simulate
    >>> def beta(arm, size, rng):
    ...     return rng.beta([1, 3][arm], 1, size)
    >>> bandit = CustomBandit(beta, means=[1 / 2, 3 / 4], rewards=Bounded(0, 1))
    >>> runs = simulate(TopTwo(delta=0.01), bandit, rng=0)
    >>> runs.recommendation, runs.proved
    (array([1]), True)
    """

    def __init__(
        self,
        draw: Draw,
        *,
        means: ArrayLike,
        rewards: RewardModel,
        features: ArrayLike | None = None,
    ) -> None:
        check.of_type("draw", draw, Callable, "a function draw(arm, size, rng)")
        same_order("means and features", means, features)
        means = reward_model(rewards).in_range("means", vector("means", means))
        source = Source(CUSTOM, means, draw=partial(checked_draw, draw, rewards))
        super().__init__("means", means, rewards, source, features)
        self.theta = None
        if self.features is not None and is_linear(self.features, means):
            self.theta = np.linalg.pinv(self.features) @ means


def checked_draw(draw: Draw, model: RewardModel, arm: int, size: int, rng: Generator) -> Floats:
    name = f"draw({arm}, {size}, rng)"
    rewards = vector(name, draw(arm, size, rng), size, "pull")
    if model.binary and (others := rewards[rewards * (1 - rewards) != 0]).size:
        raise ValueError(f"{name} must hold only 0 and 1 under Bernoulli(), but holds {others[0]}")
    return model.in_range(name, rewards)
