"""The design of an aster model, which is never written out for every stage of every row.

Each covariate has a loading on each stage. So the design is a few blocks of covariates that share
a loading, and the information needs only the weights between those loadings.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.basis import Basis
from fitscape.engine.least_squares import triangle
from fitscape.engine.lives.tree import Means

_CHUNK_CELLS = 150_000


@dataclass(frozen=True, eq=False)
class Rows:
    """Covariates, centred and orthogonal within each block.

    Their coefficients, after an intercept for every stage, are called wide.
    """

    loadings: Floats
    """(blocks, J)"""
    block: Ints
    """Of each covariate, in rising order."""
    X: Floats
    offset: Floats | None
    root: Floats

    def take(self, rows: slice | Ints) -> "Rows":
        offset = None if self.offset is None else self.offset[:, rows]
        return Rows(self.loadings, self.block, self.X[:, rows], offset, self.root[rows])

    @cached_property
    def chunks(self) -> list[tuple[slice, "Rows"]]:
        """Runs of rows whose weights fit in the cache."""
        (K, J), n = self.loadings.shape, len(self.root)
        step = max(_CHUNK_CELLS // (J * (J + K) + len(self.X)), 256)
        runs = (slice(start, start + step) for start in range(0, n, step))
        return [(run, self.take(run)) for run in runs]

    @cached_property
    def _by_covariate(self) -> Floats:
        return self.loadings[self.block].T

    @cached_property
    def _spans(self) -> list[slice]:
        ends = np.searchsorted(self.block, np.arange(len(self.loadings) + 1)).tolist()
        return list(map(slice, ends, ends[1:]))

    def change(self, wide: Floats) -> Floats:
        """(J, n): the design times these coefficients."""
        J = self.loadings.shape[1]
        return (self._by_covariate * wide[J:]) @ self.X + wide[:J, None]

    def eta(self, wide: Floats) -> Floats:
        return self.change(wide) if self.offset is None else self.change(wide) + self.offset

    def statistic(self, y: Floats) -> Floats:
        """The design's transpose times y."""
        return np.concatenate([y.sum(axis=1), ((y @ self.X.T) * self._by_covariate).sum(axis=0)])

    def units(self, *others: Floats) -> Floats:
        """(J, J + blocks, n): a unit change in each intercept, along each loading, then others."""
        units = np.vstack([np.eye(self.loadings.shape[1]), self.loadings, *others]).T
        return np.repeat(units[:, :, None], len(self.root), axis=2)

    def gradient(self, along: Floats) -> Floats:
        """(wide, n): of something whose change along each of the `units` is given."""
        J = self.loadings.shape[1]
        return np.concatenate([along[:J], along[J + self.block] * self.X])

    def information(self, means: Means, w: Floats) -> Floats:
        J, weighed = len(w), means.weigh(self.units(), w)
        whole = np.empty((J + len(self.X),) * 2)
        whole[:J, :J] = weighed[:, :J].sum(axis=2)
        for g, span in enumerate(self._spans):
            own, last = slice(J + span.start, J + span.stop), span.stop
            between = self.loadings[: g + 1] @ weighed[:, J + g]
            earlier = np.concatenate(
                [weighed[:, J + g], between[self.block[:last]] * self.X[:last]]
            )
            whole[: own.stop, own] = earlier @ self.X[span].T
            whole[own, : own.stop] = whole[: own.stop, own].T
        return whole


@dataclass(frozen=True, eq=False)
class Design:
    """From the user's columns, through the wide coefficients, to orthogonal parameters."""

    loadings: Floats
    block: Ints
    bases: list[Floats]
    """For each block, from [1, its columns] to its covariates."""
    columns: Floats
    """(wide, p): each of the user's columns."""
    gram: Floats
    """(wide, wide)"""
    basis: Basis

    @staticmethod
    def of(intercepts: Floats, blocks: Sequence[tuple[Floats, Floats]]) -> "Design":
        """`intercepts` are loadings (k, J); each block is a loading (J,) and columns (q, n)."""
        J, bases, covariates, coordinates = intercepts.shape[1], [], [], []
        for _, columns in blocks:
            whole = _with_constant(columns)
            bases.append(Basis.of(whole).weights[:, 1:].T)
            covariates.append(bases[-1] @ whole)
            coordinates.append(covariates[-1] @ columns.T / columns.shape[1])
        loadings = np.reshape([loading for loading, _ in blocks], (-1, J))
        block = np.repeat(np.arange(len(blocks)), [len(basis) for basis in bases])

        means = [np.outer(loading, columns.mean(axis=1)) for loading, columns in blocks]
        top = np.hstack([intercepts.T, *means])
        columns, at = np.vstack([top, np.zeros((len(block), top.shape[1]))]), len(intercepts)
        for g, own in enumerate(coordinates):
            columns[J + np.flatnonzero(block == g), at : (at := at + own.shape[1])] = own

        gram = np.eye(len(columns))
        if len(block):
            X = np.concatenate(covariates)
            gram[J:, J:] = X @ X.T / X.shape[1] * (loadings[block] @ loadings[block].T)
        values, axes = np.linalg.eigh(gram)
        root = (axes * np.sqrt(values * (values > 1e-13 * values[-1]))).T
        spread = ((root[:, J:] @ columns[J:]) ** 2).sum(axis=0)
        basis = Basis.of_triangle(triangle(root @ columns), spread)
        return Design(loadings, block, bases, columns, gram, basis)

    @cached_property
    def wide(self) -> Floats:
        """(wide, rank): from the parameters."""
        return self.columns @ self.basis.weights

    def rows(self, blocks: Iterator[Floats], offset: Floats | None, root: Floats) -> Rows:
        """For any rows with the same columns."""
        X = [b @ _with_constant(columns) for b, columns in zip(self.bases, blocks, strict=True)]
        stacked = np.concatenate([np.empty((0, len(root))), *X])
        return Rows(self.loadings, self.block, stacked, offset, root)

    def nearest(self, eta: Floats) -> Floats:
        """The parameters that come closest to giving every row this linear predictor, (J,)."""
        return np.asarray(self.wide.T @ self.gram[:, : len(eta)] @ eta)


def _with_constant(columns: Floats) -> Floats:
    return np.concatenate([np.ones((1, columns.shape[1])), columns])
