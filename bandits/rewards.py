"""Reward models: what a learner may know about the rewards, the means aside; and the goal."""

import math
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from bandits._checks import Floats, finite, non_negative, of_type, one_of, positive, probability


class RewardModel:
    """The base class of `Bernoulli`, `Bounded`, `Gaussian` and `Median`."""

    # (reward − origin)/unit lies in [0, 1] if the model is bounded, and has σ = 1 if σ is known.
    low: float = -math.inf
    high: float = math.inf
    bounded: ClassVar[bool] = False
    binary: ClassVar[bool] = False  # whether only the ends of the range occur

    @property
    def noise_bound(self) -> float | None:
        """The sub-Gaussian constant: σ, or half the range (Hoeffding's lemma), or else None."""
        return self.unit / 2 if self.bounded else None

    @property
    def origin(self) -> float:
        return self.low if self.bounded else 0.0

    @property
    def unit(self) -> float:
        return self.high - self.low if self.bounded else self.noise_bound or 1.0

    @property
    def in_words(self) -> str:
        return f"between {self.low:.15g} and {self.high:.15g}"

    @property
    def negated(self) -> "RewardModel":
        return Bounded(-self.high, -self.low) if self.bounded else self

    @property
    def rounding(self) -> float:
        # How far outside the range rounding may put a value: eight roundings of a float32. A narrow
        # range far from 0 gets less, or the allowance would swamp it.
        return min(1e-6 * max(-self.low, self.high), 1e-3 * self.unit) if self.bounded else 0.0

    def in_range(self, name: str, values: Floats) -> Floats:
        # The values, with those that rounding has put outside the range moved onto its ends.
        outside = values[(values < self.low - self.rounding) | (values > self.high + self.rounding)]
        if outside.size:
            ends = f"[{self.low:g}, {self.high:g}]"
            raise ValueError(f"{name} must lie in {ends}, but holds {outside[0]}")
        return values.clip(self.low, self.high)


@dataclass(frozen=True)
class Bernoulli(RewardModel):
    """Rewards that are 0 or 1.

    Examples
    --------
    >>> from bandits import Bernoulli
    >>> Bernoulli().noise_bound
    0.5
    """

    low, high = 0.0, 1.0
    bounded = binary = True
    in_words = "each 0 or 1"


@dataclass(frozen=True)
class Bounded(RewardModel):
    """Rewards of any distribution on the interval from `low` to `high`.

    Examples
    --------
    >>> from bandits import Bounded
    >>> Bounded(1, 5).noise_bound
    2.0
    """

    low: float = field()  # no default, though the base class has one
    high: float = field()
    bounded = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", finite("low", self.low))
        object.__setattr__(self, "high", finite("high", self.high))
        if self.low >= self.high:
            raise ValueError(f"low must be below high, but low={self.low} and high={self.high}")


@dataclass(frozen=True)
class Gaussian(RewardModel):
    """Gaussian rewards.

    Parameters
    ----------
    sigma : float or "unknown"
        The standard deviation of every arm, or a bound on them all. With ``"unknown"``, each arm's
        own is estimated.

    Examples
    --------
    >>> from bandits import Gaussian
    >>> Gaussian(2).noise_bound, Gaussian("unknown").noise_bound
    (2.0, None)
    """

    sigma: float | Literal["unknown"]

    def __post_init__(self) -> None:
        if not isinstance(self.sigma, str):
            object.__setattr__(self, "sigma", positive("sigma", self.sigma))
        elif self.sigma != "unknown":
            raise ValueError(f"sigma must be a positive number or 'unknown', not {self.sigma!r}")

    @property
    def noise_bound(self) -> float | None:
        """The sub-Gaussian constant: sigma, or None if that is unknown."""
        return None if isinstance(self.sigma, str) else self.sigma

    @property
    def in_words(self) -> str:
        if self.noise_bound is None:
            return "exactly Gaussian, with no outliers"
        return f"Gaussian with standard deviation at most {self.noise_bound:g}"


@dataclass(frozen=True)
class Median(RewardModel):
    """Any real scores, infinite ones too, for a race on shared items or seeds.

    It needs no range and no law, because the race asks only which arm wins each item. The winner
    is better than each rival, or at most ``epsilon`` worse, on more items than not. That is another
    question than which has the best average: a program that is a little faster on most inputs, and
    far slower on a few, wins here.

    Examples
    --------
    >>> from bandits import Median
    >>> Median().noise_bound is None
    True
    """

    in_words = "any numbers"


def reward_model(rewards: RewardModel, *, on_items: bool = False) -> RewardModel:
    """Check the argument `rewards`. Only a race on shared items can use the median."""
    models = "Bernoulli(), Bounded(low, high), Gaussian(sigma) or Median()"
    of_type("rewards", rewards, RewardModel, models)
    if isinstance(rewards, Median) and not on_items:
        raise ValueError(
            "Median() compares arms item by item, so it needs an Experiment with items=, a list or "
            "'seeds'. Otherwise state the range, Bounded(low, high), or the noise, Gaussian(sigma)"
        )
    return rewards


@dataclass(frozen=True, eq=False)
class Goal:
    """What a user knows of real results, and wants certified."""

    rewards: RewardModel
    delta: float
    epsilon: float
    direction: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", probability("delta", self.delta))
        object.__setattr__(self, "epsilon", non_negative("epsilon", self.epsilon))
        one_of("direction", self.direction, ("maximize", "minimize"))

    @property
    def maximize(self) -> bool:
        return self.direction == "maximize"
