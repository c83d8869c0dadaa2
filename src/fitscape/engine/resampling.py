"""Jackknife and bootstrap, over rows or whole clusters, within strata.

A replicate is a weight on each row. A linear model needs only the weighted cross-products of its
columns, so each plan can form those for a whole batch of replicates at once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.estimates import Estimates, squares

_CACHED_PRODUCTS = 20_000_000
_BATCH_CELLS = 250_000


@dataclass(frozen=True)
class Units:
    """The independent pieces of a sample, numbered stratum by stratum."""

    of_row: Ints
    sizes: Ints
    """How many units each stratum has."""

    @staticmethod
    def of(group: Ints, cluster: Ints | None) -> "Units":
        """Groups, in which rows must be sorted, are the strata unless a cluster spans two."""
        if cluster is None:
            return Units(np.arange(len(group)), np.bincount(group))
        width = int(cluster.max()) + 1
        pairs, nested = np.unique(group * width + cluster, return_inverse=True)
        clusters, crossed = np.unique(cluster, return_inverse=True)
        if len(pairs) == len(clusters):
            return Units(nested, np.bincount(pairs // width))
        return Units(crossed, np.array([len(clusters)]))

    @property
    def count(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def stratum(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def blocked(self, wanted: Ints, key: Floats, seed: int) -> "Units":
        """Deal the units at random into at most the wanted number of blocks in each stratum.

        Units are first put in the order of the rows' `key`, so the table's order has no say.
        """
        sizes = np.minimum(self.sizes, wanted)
        if (sizes == self.sizes).all():
            return self
        luck = np.empty(self.count)
        luck[np.argsort(np.bincount(self.of_row, key))] = np.random.default_rng(seed).random(
            self.count
        )
        place = np.empty(self.count, dtype=np.intp)
        place[np.lexsort((luck, self.stratum))] = np.arange(self.count)
        block = (np.cumsum(sizes) - sizes)[self.stratum] + place % sizes[self.stratum]
        return Units(block[self.of_row], sizes)


class Columns:
    """Consecutive rows of a matrix, with what every batch of replicates needs of them."""

    def __init__(self, matrix: Floats, rows: slice) -> None:
        self.matrix, self.rows = matrix, rows

    @cached_property
    def total(self) -> Floats:
        return self.matrix.T @ self.matrix

    @cached_property
    def sum(self) -> Floats:
        return np.asarray(self.matrix.sum(axis=0))

    @cached_property
    def products(self) -> tuple[Floats, Ints]:
        """Each row's distinct products, and where each entry of the full matrix finds its own."""
        K = self.matrix.shape[1]
        i, j = np.tril_indices(K)
        place = np.empty((K, K), dtype=np.intp)
        place[i, j] = place[j, i] = np.arange(len(i))
        return self.matrix[:, i] * self.matrix[:, j], place


class Batch(Protocol):
    def touches(self, rows: slice) -> bool:
        """Whether any replicate changes these rows."""

    def sums(self, columns: Columns) -> Floats:
        """The weighted sums of the columns, (B, K)."""

    def cross_products(self, columns: Columns) -> Floats:
        """X' diag(weights) X, (B, K, K)."""

    def rows(self, replicate: int) -> Ints:
        """The rows of one replicate, in order, as often as each is drawn."""


@dataclass(frozen=True)
class _LeftOut:
    left_out: Ints
    """(B, m): each replicate's absent rows, padded with -1."""
    n: int

    @cached_property
    def _span(self) -> tuple[int, int]:
        return int(self.left_out[self.left_out >= 0].min()), int(self.left_out.max())

    def touches(self, rows: slice) -> bool:
        return bool(rows.start <= self._span[1] and self._span[0] < rows.stop)

    def _absent(self, columns: Columns) -> Floats:
        inside = (self.left_out >= columns.rows.start) & (self.left_out < columns.rows.stop)
        place = np.cumsum(inside, axis=1) - 1
        absent = np.zeros((len(inside), place.max() + 1, columns.matrix.shape[1]))
        absent[np.nonzero(inside)[0], place[inside]] = columns.matrix[
            self.left_out[inside] - columns.rows.start
        ]
        return absent

    def sums(self, columns: Columns) -> Floats:
        return np.asarray(columns.sum - self._absent(columns).sum(axis=1))

    def cross_products(self, columns: Columns) -> Floats:
        absent = self._absent(columns)
        if absent.shape[1] == 1:
            return columns.total - absent.transpose(0, 2, 1) * absent
        return columns.total - absent.transpose(0, 2, 1) @ absent

    def rows(self, replicate: int) -> Ints:
        absent = self.left_out[replicate]
        return np.delete(np.arange(self.n), absent[absent >= 0])


@dataclass(frozen=True)
class Weighted:
    counts: Floats
    """(B, n)"""

    def touches(self, rows: slice) -> bool:
        return True

    def sums(self, columns: Columns) -> Floats:
        return self.counts[:, columns.rows] @ columns.matrix

    def cross_products(self, columns: Columns) -> Floats:
        counts, X = self.counts[:, columns.rows], columns.matrix
        if len(counts) > 1 and self.counts.shape[1] * X.shape[1] ** 2 < 2 * _CACHED_PRODUCTS:
            products, place = columns.products
            return (counts @ products).take(place, axis=1)
        drawn = (X[row > 0] * np.sqrt(row[row > 0])[:, None] for row in counts)
        return np.stack([part.T @ part for part in drawn])

    def rows(self, replicate: int) -> Ints:
        return np.repeat(np.arange(self.counts.shape[1]), self.counts[replicate].astype(np.intp))


@dataclass(frozen=True)
class Jackknife:
    units: Units
    shares: Floats
    """Each stratum's share of the rows that the estimate describes."""

    @property
    def count(self) -> int:
        return self.units.count

    @cached_property
    def _members(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.units.of_row, kind="stable")
        return order, np.append(0, np.cumsum(np.bincount(self.units.of_row)))

    def batch_size(self, K: int) -> int:
        largest = int(np.diff(self._members[1]).max())
        # A batch costs in proportion to the strata that it touches.
        longest = max(32, self.count // len(self.units.sizes))
        return int(np.clip(_BATCH_CELLS // (K * max(K, largest)), 1, min(longest, 2048)))

    def batch(self, replicates: range, rng: np.random.Generator) -> Batch:
        order, bounds = self._members
        starts = bounds[replicates.start : replicates.stop + 1]
        sizes = np.diff(starts)
        left_out = np.full((len(sizes), sizes.max()), -1)
        left_out[np.arange(sizes.max()) < sizes[:, None]] = order[starts[0] : starts[-1]]
        return _LeftOut(left_out, len(order))

    def summarise(self, value: Floats, replicates: Floats, df: float) -> Estimates:
        """What some replicate cannot estimate gets no error: the rest would understate it."""
        sizes, stratum = self.units.sizes, self.units.stratum
        means = np.add.reduceat(replicates, np.cumsum(sizes) - sizes) / sizes[:, None]
        deviations = replicates - means[stratum]
        # Centring costs a stratum 1 of its m units, while leaving a unit out gives the rest more
        # weight, by the stratum's share. With one stratum this is the familiar (m - 1) / m.
        scale = np.sqrt(sizes / np.maximum(sizes - 1, 1)) * (1 - self.shares / sizes)
        deviations *= scale[stratum, None]
        fourths, most = fourth_powers(deviations), min(df, self.count - len(sizes))
        return jackknifed(value, squares(deviations), fourths, self.count, most)


def fourth_powers(deviations: Floats) -> Floats:
    second = deviations * deviations
    return np.asarray(np.einsum("ij,ij->j", second, second))


def jackknifed(
    value: Floats, variance: Floats, fourths: Floats, count: int, df: float
) -> Estimates:
    """A variance that rests on a few of its `count` terms has few degrees of freedom.

    They are Satterthwaite's, from the sum of the terms' squares. Normal deviations keep about all.
    """
    with np.errstate(all="ignore"):
        spread = fourths / (variance.diagonal() if variance.ndim == 2 else variance) ** 2
        return Estimates.from_variance(value, variance, np.fmin(2 / np.abs(spread - 1 / count), df))


@dataclass(frozen=True)
class Bootstrap:
    units: Units
    count: int
    clustered: bool
    """Clusters can be few. So one fewer is drawn than a stratum has, which makes the variance
    unbiased, and intervals widen as Student's t does."""

    def batch_size(self, K: int) -> int:
        return int(np.clip(min(_BATCH_CELLS // K**2, 4_000_000 // len(self.units.of_row)), 1, 256))

    def batch(self, replicates: range, rng: np.random.Generator) -> Batch:
        sizes, U, B = self.units.sizes, self.units.count, len(replicates)
        stratum = np.repeat(np.arange(len(sizes)), np.maximum(sizes - self.clustered, 1))
        drawn = (rng.random((B, len(stratum))) * sizes[stratum]).astype(np.intp)
        drawn += (np.cumsum(sizes) - sizes)[stratum] + U * np.arange(B)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=B * U).reshape(B, U)
        return Weighted(counts.take(self.units.of_row, axis=1).astype(np.float64))

    def summarise(self, value: Floats, replicates: Floats, df: float) -> Estimates:
        """If most resamples fail, those left are too select to say anything."""
        usable = ~np.isnan(replicates).any(axis=1)
        if 2 * usable.sum() <= self.count:
            return Estimates.bare(value)
        draws = replicates if usable.all() else replicates[usable]
        return Estimates.from_draws(value, draws, df if self.clustered else np.inf)


Plan = Jackknife | Bootstrap


def whole_sample(n: int) -> Batch:
    """The batch whose only replicate is the sample itself."""
    return Weighted(np.ones((1, n)))
