"""Instances that are small enough to print: a dose-finding trial, and a hard linear bandit."""

from dataclasses import dataclass

import numpy as np

from bandits._checks import Floats, Integers, integer, positive
from bandits.instances import BernoulliBandit, LinearBandit


@dataclass(frozen=True, eq=False)
class DoseTrial:
    """The outcome of a trial, with one entry a dose.

    Attributes
    ----------
    doses : ndarray
        The doses in milligrams. Zero is the placebo.
    responders : ndarray
        How many patients responded to each dose.
    patients : ndarray
        How many patients received it.
    """

    doses: Floats
    responders: Integers
    patients: Integers

    @property
    def bandit(self) -> BernoulliBandit:
        """The bandit whose true means are the observed response rates."""
        return BernoulliBandit(self.responders / self.patients)


def migraine_trial() -> DoseTrial:
    """A placebo and seven doses of a migraine drug (ClinicalTrials.gov, NCT00712725).

    A patient responds by being free of pain two hours after the dose. The observed rates are
    themselves noisy, so the bandit is a realistic instance and not the truth about the drug.

    Returns
    -------
    DoseTrial
        With the fields ``doses``, ``responders``, ``patients`` and ``bandit``.

    Examples
    --------
    >>> from bandits.datasets import migraine_trial
    >>> trial = migraine_trial()
    >>> print(trial.patients.sum(), trial.doses[trial.bandit.means.argmax()])
    517 200.0
    """
    return DoseTrial(
        doses=np.array([0, 2.5, 5, 10, 20, 50, 100, 200]),
        responders=np.array([13, 4, 5, 16, 12, 14, 14, 21]),
        patients=np.array([133, 32, 44, 63, 63, 65, 59, 58]),
    )


def soare_bandit(dimension: int, angle: float) -> LinearBandit:
    """The instance of Soare, Lazaric and Munos (2014), on which a bad arm teaches the most.

    The arms are the canonical basis and one more, turned from the first towards the second by
    `angle`. The parameter is twice the first basis vector, and the noise is standard Gaussian.

    Examples
    --------
    >>> from bandits.datasets import soare_bandit
    >>> soare_bandit(2, 0.1).means.round(3)
    array([2.  , 0.  , 1.99])
    """
    basis = np.eye(integer("dimension", dimension, minimum=2))
    angle = positive("angle", angle)
    turned = np.cos(angle) * basis[0] + np.sin(angle) * basis[1]
    return LinearBandit(np.vstack([basis, turned]), 2 * basis[0])
