"""What is fixed when an experiment begins, and how it is written down."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal, Self

import numpy as np

from bandits._checks import Floats, Integers, integer, matrix, of_type, one_of
from bandits._read import MOST_NAMES, ArmName, ItemName, check_names, listed
from bandits.algorithms.race.field import check_field
from bandits.core.state import Problem
from bandits.rewards import Bernoulli, Bounded, Gaussian, Goal, Median, RewardModel, reward_model

Items = tuple[ItemName, ...] | Literal["seeds"] | None

_HALF_A_SEED = 15  # bits
_MODELS = {"bernoulli": Bernoulli, "bounded": Bounded, "gaussian": Gaussian, "median": Median}


@dataclass(frozen=True, eq=False)
class Settings(Goal):
    arms: tuple[ArmName, ...]
    features: Floats | None
    entropy: int
    method: str = "top-two"
    items: Items = None  # in their shuffled order
    top: int = 1
    trust_features: bool = False
    revised: bool = False  # whether its loaded results came from `Experiment.revise`
    format: int = 0  # of its file, which decides the version of its rules; 0 for a new experiment

    def __post_init__(self) -> None:
        reward_model(self.rewards, on_items=self.items is not None)
        super().__post_init__()
        check_names("arms", self.arms)
        if isinstance(self.items, tuple):
            check_names("items", self.items)
        object.__setattr__(self, "top", integer("top", self.top))
        if self.items is not None and self.features is not None:
            raise ValueError("items and features cannot be used together: leave out one of them")
        if self.method == "race":
            check_race(len(self.arms), self.rewards, self.top, self.items is not None)
        of_type("trust_features", self.trust_features, bool | np.bool_, "True or False")
        if not self.format:
            is_as_ever = self.rewards.bounded and (self.features is None or self.trust_features)
            is_plain = self.method == "top-two" and not self.revised
            object.__setattr__(self, "format", 1 if is_plain and is_as_ever else 3)

    @property
    def n_positions(self) -> float:
        if isinstance(self.items, tuple):
            return len(self.items)
        return math.inf if self.method == "race" else 0

    @property
    def by_median(self) -> bool:
        return isinstance(self.rewards, Median)

    def numbers_of(self, argument: str, names: Iterable[ArmName]) -> list[int]:
        """The positions of some arms, which the user gave as `argument`."""
        numbers, names = {name: arm for arm, name in enumerate(self.arms)}, some(argument, names)
        if unknown := [name for name in names if name not in numbers]:
            raise ValueError(f"{argument}: {unknown[0]!r:.80} is none of {listed(self.arms)}")
        return sorted({numbers[name] for name in names})

    @cached_property
    def model(self) -> Problem:
        """The problem with any features. The rules always maximise, so they are given gains."""
        is_negated = not (self.maximize or self._swaps)
        rewards, features = self.rewards.negated if is_negated else self.rewards, self.features
        if features is not None and self.rules[1] == "race-2":  # a round's shift must cancel
            features = np.c_[features, np.ones(len(features))]
        return Problem(n_arms=len(self.arms), rewards=rewards, features=features)

    @cached_property
    def problem(self) -> Problem:
        """The problem as the stopping rule sees it."""
        return self.model if self.trust_features else replace(self.model, features=None)

    def gain(self, reward: Any) -> Any:
        """The gain of a reward, and equally the reward of a gain."""
        if self.maximize:
            return reward
        return (1.0 if self._swaps else 0.0) - reward

    @property
    def _swaps(self) -> bool:
        """Swapping 0 and 1 keeps rewards Bernoulli, but would not keep their means linear."""
        return self.rewards.binary and self.features is None

    @property
    def rules(self) -> tuple[str, str]:
        """The stored names of the sampling and the stopping rule."""
        if self.method == "race":
            return "race", "race-1" if self.format == 2 else "race-2"
        prefix = "linear-" if self.features is not None and self.trust_features else ""
        return f"{prefix}top-two", f"{prefix}mixture" + "-2" * (self.format == 3)

    def to_stored(self) -> dict[str, Any]:
        [model] = (name for name, kind in _MODELS.items() if isinstance(self.rewards, kind))
        stored = {
            "arms": list(self.arms),
            "rewards": {"model": model, **vars(self.rewards)},
            "delta": self.delta,
            "epsilon": self.epsilon,
            "direction": self.direction,
            "features": None if self.features is None else self.features.tolist(),
            "sampling": self.rules[0],
            "stopping": self.rules[1],
            "entropy": str(self.entropy),
        }
        if self.format > 1:
            stored["items"] = list(self.items) if isinstance(self.items, tuple) else self.items
            stored["top"] = self.top
        if self.format > 2:
            stored["trust_features"] = bool(self.trust_features)
            stored["revised"] = self.revised
        return stored

    @classmethod
    def from_stored(cls, stored: dict[str, Any], format: int) -> Self:
        items, top = (None, 1) if format == 1 else (stored["items"], stored["top"])
        is_race = format == 2 or (format == 3 and stored["sampling"] == "race")
        arms, features, constants = stored["arms"], stored["features"], dict(stored["rewards"])
        settings = cls(
            arms=tuple(arms),
            rewards=_MODELS[constants.pop("model")](**constants),
            delta=stored["delta"],
            epsilon=stored["epsilon"],
            direction=stored["direction"],
            features=None if features is None else matrix("features", features, len(arms)),
            entropy=int(stored["entropy"]),
            method=chosen_method("race" if is_race else "top-two", top, items is not None),
            items=items if items in (None, "seeds") else tuple(items),
            top=top,
            trust_features=format < 3 or stored["trust_features"],
            revised=format > 2 and stored["revised"],
            format=format,
        )
        for rule, expected in zip(("sampling", "stopping"), settings.rules, strict=True):
            one_of(rule, stored[rule], [expected])
        return settings


def chosen_method(method: str | None, top: int, has_items: bool) -> str:
    """Items, or more than one arm to find, imply a race."""
    needs_race = has_items or integer("top", top) > 1
    if method is None:
        return "race" if needs_race else "top-two"
    if one_of("method", method, ("top-two", "race")) == "top-two" and needs_race:
        raise ValueError("items, and a top above 1, need method='race': leave method out")
    return method


def check_race(n_arms: int, rewards: RewardModel, top: int, has_items: bool) -> None:
    check_field(n_arms, top)
    if has_items and not (rewards.bounded or isinstance(rewards, Median)):
        raise ValueError(
            f"items need rewards=Bernoulli() or Bounded(low, high), not {rewards}; "
            "or, for scores with no known range, Median()"
        )
    if not has_items and rewards.noise_bound is None:
        raise ValueError("a race needs a known sigma or bounded rewards, not Gaussian('unknown')")


def some(argument: str, names: Iterable[ArmName]) -> tuple[Any, ...]:
    if isinstance(names, str | bytes) or not isinstance(names, Iterable):
        raise TypeError(f"{argument} must be a list of names, such as ['a', 'b']: {names!r:.80}")
    first = islice(names, MOST_NAMES + 1)  # the rest may be endless
    return tuple(name.item() if isinstance(name, np.generic) else name for name in first)


def arm_names(arms: Iterable[ArmName]) -> tuple[ArmName, ...]:
    if isinstance(arms, set | frozenset):
        raise TypeError("arms must be a list of names, since a set has no fixed order")
    check_names("arms", names := some("arms", arms))
    return names


def own_stream(rng: np.random.Generator, arms: tuple[ArmName, ...]) -> np.random.Generator:
    """Other arms get another order, even from the same seed.

    The winner of an earlier race is likely to have been lucky on that race's first items.
    """
    digest = hashlib.sha256(rng.bytes(16) + ascii(arms).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def shuffled(items: Iterable[ItemName] | None, rng: np.random.Generator) -> Items:
    """The user's `items`, checked, and in the order of the race."""
    if items is None or (isinstance(items, str) and items == "seeds"):
        return None if items is None else "seeds"
    # A set's order changes from one process to the next, and a table would give its headers.
    is_flat = isinstance(items, Iterable) and len(getattr(items, "shape", [0])) == 1
    if not is_flat or isinstance(items, str | bytes | set | frozenset):
        given = repr(items) if isinstance(items, str | int) else f"a {type(items).__name__}"
        wanted = "'seeds' or a list of names, such as ['q1', 'q2'] or range(800)"
        raise TypeError(f"items must be {wanted}, not {given}")
    names = some("items", items)
    return tuple(names[k] for k in rng.permutation(len(names)))


def second_shuffle(n_items: int, entropy: int, key: int) -> Integers:
    """An order that no version of NumPy can change."""
    keys = hashlib.shake_256(f"{entropy} {key}".encode()).digest(8 * n_items)
    return np.argsort(np.frombuffer(keys, ">u8"), kind="stable")


def seed_at(position: int, entropy: int) -> int:
    """A shuffle of the numbers below 2³⁰, by Feistel's network: it needs no list, nor NumPy."""
    high, low = divmod(position, 2**_HALF_A_SEED)
    for step in range(4):
        digest = hashlib.sha256(f"{entropy} {step} {low}".encode()).digest()
        high, low = low, high ^ int.from_bytes(digest) % 2**_HALF_A_SEED
    return high * 2**_HALF_A_SEED + low
