"""Drawing a bandit's rewards: one at a time in compiled code, or a batch's sum at once."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from bandits._checks import Floats, Integers
from bandits._jit import Constant, Stream, Struct, inner
from bandits.instances import CUSTOM, NORMAL, RESAMPLE, TWO_POINT, Source

AHEAD = 512  # the slots for each arm of a custom source; a power of 2
_AT_ONCE = 2**16


class PackedSource(Struct):
    """A `Source` as the compiled loop reads it.

    A custom one has `AHEAD` slots an arm in `values`, which Python fills. An empty slot holds NaN.
    """

    kind: Constant[int]
    values: Constant[Floats]
    starts: Constant[Integers]
    sigma: Constant[Floats]
    low: Constant[Floats]
    high: Constant[Floats]


def packed(source: Source) -> PackedSource:
    fields = source._asdict()
    if fields.pop("draw"):
        fields["values"] = np.empty(source.values.size * AHEAD)
    return PackedSource(**fields)


def refill(slots: Floats, source: Source, arm: int, count: int, rng: Generator) -> None:
    """Draw an arm's next rewards: as many as it has had, so that few are wasted."""
    if source.draw is None:
        raise exhausted(source, arm)
    first, size = arm * AHEAD + count % AHEAD, min(max(count, 8), AHEAD)
    slots[first : first + size] = source.draw(arm, size, rng)


@inner
def draw(source: PackedSource, arm: int, count: int, rng: Stream) -> float:
    """The next reward of an arm pulled `count` times so far; NaN if none is at hand."""
    if source.kind == NORMAL:
        return source.values[arm] + source.sigma[arm] * rng.standard_normal()
    if source.kind == TWO_POINT:
        return source.high[arm] if rng.random() < source.values[arm] else source.low[arm]
    if source.kind == CUSTOM:
        slot = arm * AHEAD + count % AHEAD
        reward, source.values[slot] = source.values[slot], np.nan
        return reward
    size = source.starts[arm + 1] - source.starts[arm]
    position = int(rng.random() * size) if source.kind == RESAMPLE else count
    return source.values[source.starts[arm] + position] if position < size else np.nan


@inner
def normal_sums(source: Source | PackedSource, counts: Integers, noise: Floats) -> Floats:
    return counts * source.values + source.sigma * np.sqrt(counts) * noise


def draw_sums(source: Source, counts: Integers, drawn: Integers, rng: Generator) -> Floats:
    """The reward sums of `counts` new pulls (K, or batches × K), after `drawn` earlier ones."""
    if source.kind == NORMAL:
        return normal_sums(source, counts, rng.standard_normal(counts.shape))
    if source.kind == TWO_POINT:
        highs = np.asarray(rng.binomial(counts, source.values))
        return highs * source.high + (counts - highs) * source.low
    if source.draw:
        return _custom_totals(source.draw, counts, rng)[0]
    sums = np.empty(counts.shape)
    for arm, samples in enumerate(np.split(source.values, source.starts[1:-1])):
        if source.kind == RESAMPLE:
            values, frequencies = np.unique(samples, return_counts=True)
            sums[..., arm] = rng.multinomial(counts[..., arm], frequencies / samples.size) @ values
            continue
        ends = drawn[arm] + np.cumsum(counts[..., arm])
        if ends[-1] > samples.size:
            raise exhausted(source, arm)
        totals = np.cumsum(np.r_[0.0, samples[drawn[arm] : ends[-1]]])[ends - drawn[arm]]
        sums[..., arm] = np.diff(totals, prepend=0.0).reshape(counts.shape[:-1])
    return sums


def draw_tallies(source: Source, counts: Integers, drawn: Integers, rng: Generator) -> Floats:
    """Two rows: each arm's sum, and Σ (X − average)², which is left infinite for Gaussian arms."""
    if source.kind == NORMAL:
        return np.array([draw_sums(source, counts, drawn, rng), np.full(len(counts), np.inf)])
    if source.kind == TWO_POINT:
        sums = draw_sums(source, counts, drawn, rng)
        product = (sums - counts * source.low) * (counts * source.high - sums)
        return np.array([sums, product / np.maximum(counts, 1)])
    if source.draw:
        return _custom_totals(source.draw, counts, rng)
    totals = np.zeros((2, len(counts)))
    times: Integers | int
    for arm in np.flatnonzero(counts).tolist():
        n, samples = counts[arm], source.values[source.starts[arm] : source.starts[arm + 1]]
        if source.kind != RESAMPLE:
            samples, times = samples[drawn[arm] : drawn[arm] + n], 1
            if samples.size < n:
                raise exhausted(source, arm)
        elif n < samples.size:
            samples, times = samples[rng.integers(samples.size, size=n)], 1
        else:
            times = rng.multinomial(n, np.full(samples.size, 1 / samples.size))
        total = (times * samples).sum()
        totals[:, arm] = total, (times * (samples - total / n) ** 2).sum()
    return totals


def read_scores(source: Source, counts: Integers, drawn: Integers, order: Integers) -> Floats:
    """A benchmark's scores where `counts` (items × K) has a 1, taking the items in `order`."""
    items = order[drawn + counts.cumsum(axis=0) - 1]
    return counts * source.values[source.starts[:-1] + items]


def _custom_totals(draw: Callable[..., Floats], counts: Integers, rng: Generator) -> Floats:
    """Sums and squared deviations, pooled over pieces that keep the memory small."""
    totals = np.zeros((2, *counts.shape))
    for cell in np.argwhere(counts).tolist():
        total, deviations = 0.0, 0.0
        for n in range(0, counts[*cell], _AT_ONCE):
            piece = draw(cell[-1], m := min(int(counts[*cell]) - n, _AT_ONCE), rng)
            mean = (subtotal := piece.sum()) / m
            between = n * m / (n + m) * (mean - total / max(n, 1)) ** 2
            total, deviations = total + subtotal, deviations + ((piece - mean) ** 2).sum() + between
        totals[0, *cell], totals[1, *cell] = total, deviations
    return totals


def exhausted(source: Source, arm: int) -> ValueError:
    size = source.starts[arm + 1] - source.starts[arm]
    return ValueError(f"table holds {size} rewards for arm {arm}, and the algorithm needs more")
