"""What a learner knows: the `Problem`, and the `State` of its results so far."""

from dataclasses import dataclass

from bandits._checks import Floats, Integers
from bandits._jit import RunState, Stream, Struct, inner, kernel
from bandits.instances import Bandit
from bandits.rewards import RewardModel

NO_ARM = -1


@dataclass(frozen=True, eq=False)
class Problem:
    """What a learner may know beforehand. `truth` is given to oracles only.

    With `n_items`, the i-th pull of every arm scores the same item, the i-th of a random order.
    Pulls are then asked for as items × K zeros and ones, so that each score comes back by itself.
    """

    n_arms: int
    rewards: RewardModel
    features: Floats | None = None
    truth: Bandit | None = None
    targets: Floats | None = None  # the features of what may be recommended, if not the arms
    n_items: float | None = None  # infinite if each item is drawn afresh

    def sigma_for(self, user: str) -> float:
        """The sub-Gaussian constant, which `user` cannot do without."""
        if self.rewards.noise_bound is None:
            raise ValueError(
                f"{user} needs a known sigma: rewards must be Gaussian(sigma), Bounded(low, high) "
                "or Bernoulli(). Top-two with the 'mixture' rule and no features can do without"
            )
        return self.rewards.noise_bound

    def features_for(self, user: str) -> Floats:
        if self.features is None:
            raise ValueError(f"{user} needs arms with features, as a LinearBandit has")
        return self.features


class State(Struct):
    """The statistics of the results so far. Rules only read it."""

    t: RunState[int] = 0  # the number of results
    unpulled: RunState[int]  # the number of arms that have none
    last_arm: RunState[int] = NO_ARM
    last_reward: RunState[float] = 0.0
    counts: RunState[Integers]
    pending: RunState[Integers]  # trials that were asked for and have no result yet
    sums: RunState[Floats]
    means: RunState[Floats]
    deviations: RunState[Floats]  # each arm's sum of squared deviations from its mean


def new_state(problem: Problem) -> State:
    """The state before the first result."""
    return State(problem.n_arms, unpulled=problem.n_arms)


@kernel
def record(state: State, arm: int, reward: float) -> None:
    """Count one result. The caller has checked `arm`."""
    count = state.counts[arm] + 1
    total = state.sums[arm] + reward
    # A quotient rather than a running mean, so that equal success rates tie exactly.
    mean = total / count
    if count == 1:
        state.unpulled -= 1
    else:
        state.deviations[arm] += max((reward - state.means[arm]) * (reward - mean), 0.0)
    state.counts[arm], state.sums[arm], state.means[arm] = count, total, mean
    state.last_arm, state.last_reward = arm, reward
    state.t += 1


@kernel
def record_all(state: State, arms: Integers, rewards: Floats) -> None:
    for i in range(arms.size):
        record(state, arms[i], rewards[i])


@inner
def first_argmax(values: Floats) -> int:
    """The lowest index of the largest value. It compiles far quicker than NumPy's."""
    best, largest = 0, values[0]
    for k in range(1, values.size):
        if values[k] > largest:
            best, largest = k, values[k]
    return best


@kernel
def random_argmax(values: Floats, rng: Stream) -> int:
    """The index of the largest value. Ties are broken at random, and only they draw from `rng`."""
    best, ties = first_argmax(values), 0
    largest = values[best]
    for k in range(values.size):
        ties += values[k] == largest
    if ties > 1:
        skipped = int(rng.random() * ties)
        while skipped > 0:
            best += 1
            skipped -= values[best] == largest
    return best


@inner
def leader(state: State) -> int:
    """The arm of best mean, and among those the most pulled: a stopping rule's candidate."""
    means, counts = state.means, state.counts
    a, best = 0, means[0]
    for k in range(1, means.size):
        if means[k] > best or (means[k] == best and counts[k] > counts[a]):
            a, best = k, means[k]
    return a


@inner
def any_equal(state: State, arm: int, rng: Stream) -> int:
    """One of the arms that have `arm`'s count and mean, at random."""
    chosen, ties = arm, 0
    for k in range(state.means.size):
        if state.means[k] == state.means[arm] and state.counts[k] == state.counts[arm]:
            ties += 1
            if rng.random() * ties < 1:
                chosen = k
    return chosen
