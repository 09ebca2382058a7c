"""Races that a test drives by hand, a round at a time."""

import numpy as np

from bandits import Median
from bandits.algorithms.race.evidence import Pairs, Round
from bandits.algorithms.race.median import MedianRace
from bandits.algorithms.race.state import RaceState
from bandits.core.state import Problem


def mean_race(n_arms, rewards, *, features=None, targets=None, items=None, pairs=False, **options):
    """With `pairs`, it has the pair rule even for the best arm at ε = 0, as `analyze` does."""
    race = RaceState(Problem(n_arms, rewards, features, targets=targets, n_items=items), **options)
    if pairs:
        race._rule = Pairs(race.evidence, len(race.dropped_in), options["delta"], race.top)
        race.threshold = race._rule.threshold
    return race


def median_race(n_arms, *, items, **options):
    return MedianRace(Problem(n_arms, Median(), n_items=items), **options)


def on_items(scores):
    """A round from a row of scores for every arm, which holds NaNs if the arm sat out."""
    arms = np.flatnonzero(~np.isnan(scores.sum(axis=1)))
    return Round.on_items(scores[arms], arms, len(scores))
