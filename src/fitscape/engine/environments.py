"""Ways to sort environments, whose values are x, into groups that share a residual variance."""

import numpy as np

from fitscape._arrays import Floats, Ints

RULES = ("similar", "ranked", "consecutive")
FEWEST_RECORDS = 20
MOST_VARIANCES = 100


def grouped(rule: str, x: Floats, size: int) -> Ints:
    """About `size` environments to a group (Ramakers et al. 2020). `x` is in order of time."""
    count, k = len(x), max(round(len(x) / size), 1)
    if rule == "similar":
        group = np.minimum((k * (x - x.min()) / np.ptp(x)).astype(np.intp), k - 1)
        return np.asarray((np.cumsum(np.bincount(group) > 0) - 1)[group])
    rank = np.arange(count) if rule == "consecutive" else np.argsort(np.argsort(x, stable=True))
    return np.asarray(k * rank // count)


def pooled(x: Floats, records: Ints) -> Ints:
    """Each on its own, but the smallest joins its nearer neighbour while it is too small."""
    order = np.argsort(x, stable=True)
    sizes, means, widths = records[order].tolist(), x[order].tolist(), [1] * len(x)
    while len(sizes) > 1 and (min(sizes) < FEWEST_RECORDS or len(sizes) > MOST_VARIANCES):
        k = sizes.index(min(sizes))
        if k and (k + 1 == len(sizes) or means[k] - means[k - 1] <= means[k + 1] - means[k]):
            k -= 1
        total = max(sizes[k] + sizes[k + 1], 1)
        means[k] += (means.pop(k + 1) - means[k]) * sizes[k + 1] / total
        sizes[k] += sizes.pop(k + 1)
        widths[k] += widths.pop(k + 1)
    return np.asarray(np.repeat(np.arange(len(widths)), widths)[np.argsort(order)])


def parsimonious(criterion: Floats, df: Floats, window: float) -> int:
    """The model with the fewest parameters within `window` of the best; then the better."""
    near = np.flatnonzero(criterion <= np.nanmin(criterion) + window)
    return int(near[np.lexsort((criterion[near], df[near]))[0]])
