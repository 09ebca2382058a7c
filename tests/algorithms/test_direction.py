import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bandits import LinearBandit, LinGapE, optimal_ratio, simulate
from bandits.datasets import soare_bandit


@pytest.mark.parametrize(
    ("bandit", "delta", "epsilon", "ridge"),
    [
        (soare_bandit(3, 0.05), 0.05, 0, 1),
        (soare_bandit(2, 0.03), 0.05, 0.002, 0.1),
        # So large a δ and λ keep the radius small, where it grows fastest.
        (LinearBandit([[1, 0], [0, 1], [0.999, 0.04]], [0.004, 0]), 0.999, 0.0002, 1e4),
    ],
)
def test_skipped_looks_change_no_decision(bandit, delta, epsilon, ridge):
    """Arm 1 is repeated for long stretches here. Every round is recomputed from the trace."""
    x, n_arms, norm = bandit.features, bandit.n_arms, np.linalg.norm(bandit.theta)
    ratios = np.array(
        [[optimal_ratio(x, i, j).weights for i in range(n_arms)] for j in range(n_arms)]
    )
    lingape = LinGapE(delta=delta, epsilon=epsilon, regularization=ridge, norm_bound=norm)
    runs = simulate(lingape, bandit, runs=5, rng=0, max_pulls=20_000, trace=True, workers=1)
    for trace, stopped in zip(runs.traces, runs.stopped, strict=True):
        pulled = np.eye(n_arms)[trace.pulls]
        counts = pulled.cumsum(axis=0)[n_arms - 1 :]
        sums = (pulled * trace.rewards[:, None]).cumsum(axis=0)[n_arms - 1 :]
        design = ridge * np.eye(x.shape[1]) + (x.T * counts[:, None]) @ x
        inverse = np.linalg.inv(design)
        theta = inverse @ (sums @ x)[:, :, None]
        leaders = (x @ theta)[:, :, 0].argmax(axis=1)
        y = x - x[leaders, None]
        radii = np.sqrt(np.log(np.linalg.det(design / ridge) / delta**2)) + np.sqrt(ridge) * norm
        bounds = (y @ theta)[:, :, 0] + radii[:, None] * np.sqrt((y @ inverse * y).sum(axis=2))
        with np.errstate(divide="ignore"):
            arms = (counts / ratios[leaders, bounds.argmax(axis=1)]).argmin(axis=1)
        assert_array_equal(trace.pulls[n_arms:], arms[:-1])
        assert_array_equal(
            np.flatnonzero(bounds.max(axis=1) <= epsilon), [len(arms) - 1] if stopped else []
        )
