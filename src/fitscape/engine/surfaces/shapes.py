"""The shapes that q(z) can take, as columns with exact derivatives.

Every column is a product of two functions, each of one direction in z. That covers lines, squares,
natural cubic splines, their tensor products, ridges, and the turning of a ridge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.least_squares import chunks

# How often each factor of a column is differentiated.
_ORDERS = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2))


@dataclass(frozen=True, eq=False)
class Margin:
    """Functions of one direction."""

    axis: Floats
    curves: Any
    """A piecewise polynomial with several values."""

    @staticmethod
    def natural(axis: Floats, z: Floats, most: int) -> "tuple[Margin, Floats, Floats]":
        """Natural cubic splines, straight beyond their knots; the integral of f''^2; the knots.

        Their values at the knots are orthonormal. The first is constant and the second straight.
        """
        from scipy.interpolate import PPoly

        distinct = np.unique(axis @ z)
        knots = np.quantile(distinct, np.linspace(0, 1, min(most, len(distinct))))
        h, K = np.diff(knots), len(knots)
        D = np.diff(np.diff(np.eye(K), axis=0) / h[:, None], axis=0)
        B = np.diag((h[:-1] + h[1:]) / 3) + np.diag(h[1:-1] / 6, 1) + np.diag(h[1:-1] / 6, -1)
        bends = np.linalg.solve(B[: K - 2, : K - 2], D)
        straight = np.linalg.qr(np.vander(knots, 2, increasing=True), mode="complete")[0]
        roughness, turn = np.linalg.eigh(straight[:, 2:].T @ D.T @ bends @ straight[:, 2:])
        y = np.hstack([straight[:, :2], straight[:, 2:] @ turn])
        M, h = np.pad(bends @ y, ((1, 1), (0, 0))), h[:, None]
        slopes = np.diff(y, axis=0) / h - h * (2 * M[:-1] + M[1:]) / 6
        pieces = np.pad(
            [np.diff(M, axis=0) / h / 6, M[:-1] / 2, slopes, y[:-1]], ((0, 0), (1, 1), (0, 0))
        )
        pieces[2:, 0] = slopes[0], y[0] - slopes[0]
        pieces[2:, -1] = slopes[-1] + h[-1] * M[-2] / 2, y[-1]
        curves = PPoly.construct_fast(pieces, np.r_[knots[0] - 1, knots, knots[-1] + 1])
        return Margin(axis, curves), np.r_[0, 0, roughness], knots

    @property
    def width(self) -> int:
        return int(self.curves.c.shape[-1])


@dataclass(frozen=True, eq=False)
class Smooth:
    """Columns that are penalised together."""

    columns: slice
    penalties: Floats
    """(columns, directions), scaled so that variances of 1 give a curve of about unit size."""
    directions: tuple[int, ...]
    sizes: Floats
    """Of that scaling: the penalties are these times the integral of f''^2."""
    roughest: Ints
    """For each direction, the column with its sharpest bends and no other's."""


@dataclass(frozen=True, eq=False)
class Shape:
    """The functions are numbered: the constant, each straight line, then the margins' in turn."""

    lines: Floats
    """(lines, k): their directions."""
    margins: tuple[Margin, ...]
    factors: Ints
    """(2, columns)"""
    smooths: tuple[Smooth, ...] = ()
    knots: tuple[Floats, ...] = ()
    ridges: int = 0
    """How many of the first lines are ridges."""

    @staticmethod
    def polynomial(k: int, degree: int, squared: Sequence[int] = ()) -> "Shape":
        """Lines, squares, then products. A square is halved, so that its coefficient is q''."""
        pairs = [(j + 1, 0) for j in range(k * (degree > 0))]
        if degree > 1:
            pairs += [(j + 1, j + 1) for j in squared]
            pairs += [(i + 1, j + 1) for i in range(k) for j in range(i + 1, k)]
        return Shape(np.eye(k), (), np.array(pairs, np.intp).reshape(-1, 2).T)

    @staticmethod
    def additive(axes: Floats, z: Floats, knots: int) -> "Shape":
        margins, roughness, places = zip(*(Margin.natural(a, z, knots) for a in axes), strict=True)
        pairs, first, smooths = [(m + 1, 0) for m in range(len(axes))], 1 + len(axes), []
        for m, own in enumerate(roughness):
            if len(own) > 2:
                smooths.append(_smooth(len(pairs), own[2:, None], (m,), len(own)))
                pairs += [(first + j, 0) for j in range(2, len(own))]
            first += len(own)
        return Shape(axes, margins, np.array(pairs).T, tuple(smooths), places)

    @staticmethod
    def tensor(z: Floats, knots: int) -> "Shape":
        """Each trait's roughness is penalised alike at all values of the other."""
        margins, (a, b), places = zip(
            *(Margin.natural(e, z, knots) for e in np.eye(2)), strict=True
        )
        i, j = np.nonzero(a[:, None] + b)
        factors = np.hstack([[[1, 2, 1], [0, 0, 2]], [3 + i, 3 + len(a) + j]])
        curved = tuple(m for m, own in enumerate((a, b)) if own.any())
        penalties = np.column_stack([a[i], b[j]])[:, curved]
        smooths = (_smooth(3, penalties, curved, len(a) * len(b)),) if curved else ()
        return Shape(np.eye(2), margins, factors, smooths, places)

    def with_quadratic(self, squared: Sequence[int], *, products: bool) -> "Shape":
        """With those squares, and perhaps the products that it lacks, as unpenalised columns."""
        has = self.factors.T.tolist()
        pairs = Shape.polynomial(len(self.lines), 2, squared).factors.T.tolist()
        added = [[i, j] for i, j in pairs if [i, j] not in has and (products or i == j)]
        return replace(self, factors=np.array(has + added).T)

    def turnable(self, c: Floats) -> "Shape":
        """With more columns, whose coefficients turn each ridge towards each axis across it."""
        from scipy.interpolate import PPoly

        M, k = self.lines.shape
        across = [np.linalg.svd(axis[None])[2][1:] for axis in self.lines]
        factors = np.where(self.factors > M, self.factors + M * (k - 1), self.factors)
        first, slopes, turns = 1 + M * k + sum(margin.width for margin in self.margins), [], []
        for m, margin in enumerate(self.margins):
            own = [c[smooth.columns] for smooth in self.smooths if smooth.directions == (m,)]
            slope = margin.curves.derivative()
            pieces = slope.c[:, :, 2:] @ np.concatenate([[], *own])
            pieces[-1] += c[m]
            slopes.append(Margin(margin.axis, PPoly.construct_fast(pieces[..., None], slope.x)))
            turns += [(first + m, 1 + M + m * (k - 1) + r) for r in range(k - 1)]
        return replace(
            self,
            lines=np.vstack([self.lines, *across]),
            margins=(*self.margins, *slopes),
            factors=np.hstack([factors, np.transpose(turns)]),
            ridges=M,
        )

    def __len__(self) -> int:
        return int(self.factors.shape[1])

    @cached_property
    def fixed(self) -> Ints:
        """The columns that are not penalised."""
        penalised = [np.arange(len(self))[smooth.columns] for smooth in self.smooths]
        return np.delete(np.arange(len(self)), np.concatenate([np.empty(0, int), *penalised]))

    @cached_property
    def axes(self) -> Floats:
        """(2, columns, k): the direction of each factor."""
        margins = [np.tile(margin.axis, (margin.width, 1)) for margin in self.margins]
        return np.vstack([0 * self.lines[0], self.lines, *margins])[self.factors]

    def _functions(self, z: Floats, order: int) -> Floats:
        lines = self.lines @ z if order == 0 else np.full((len(self.lines), z.shape[1]), order == 1)
        margins = (margin.curves(margin.axis @ z, order).T for margin in self.margins)
        parts = [np.full((1, z.shape[1]), order == 0), lines, *margins]
        return np.concatenate(parts, out=np.empty((sum(map(len, parts)), z.shape[1])))

    def columns(self, z: Floats) -> Floats:
        """(columns, n), for z (k, n)."""
        columns = np.empty((len(self), z.shape[1]))
        for run in chunks(z.shape[1], len(self)):
            F = self._functions(z[:, run], 0)
            self._multiply(F, F, columns[:, run])
        return columns

    def at(self, z: Floats) -> "Derivatives":
        F = [self._functions(z, order) for order in range(3)]
        products = np.empty((6, len(self), z.shape[1]))
        for out, (m, n) in zip(products, _ORDERS, strict=True):
            self._multiply(F[m], F[n], out)
        return Derivatives(self.axes, products[0], products[1:3], products[3:])

    def _multiply(self, left: Floats, right: Floats, out: Floats) -> None:
        for row, (i, j) in zip(out, self.factors.T.tolist(), strict=True):
            np.multiply(left[i], right[j], out=row)
            if i == j:
                row /= 2


def _smooth(start: int, roughness: Floats, directions: tuple[int, ...], knots: int) -> Smooth:
    sizes = np.array([1 / own[own > 0].min() for own in roughness.T]) / knots
    alone = roughness * ((roughness > 0).sum(axis=1, keepdims=True) == 1)
    columns = slice(start, start + len(roughness))
    return Smooth(columns, roughness * sizes, directions, sizes, alone.argmax(axis=0))


@dataclass(frozen=True, eq=False)
class Derivatives:
    """A shape's columns at some points, with those of each factor differentiated."""

    axes: Floats
    columns: Floats
    first: Floats
    """(2, columns, n)"""
    second: Floats
    """(3, columns, n): of the first factor twice, of each once, and of the second twice."""

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The entries of a symmetric matrix: its diagonal, then the rest."""
        k = self.axes.shape[2]
        i, j = np.triu_indices(k, 1)
        return np.r_[:k, i], np.r_[:k, j]

    @cached_property
    def squares(self) -> Floats:
        """(3, columns, pairs): what each of `second` adds to each entry of the Hessian."""
        (a, b), (i, j) = self.axes, self.pairs
        return np.array(
            [a[:, i] * a[:, j], a[:, i] * b[:, j] + a[:, j] * b[:, i], b[:, i] * b[:, j]]
        )

    def of(self, c: Floats) -> tuple[Floats, Floats]:
        """The gradient (k, n) and Hessian (pairs, n). `c` may have a column for each point."""

        def summed(weights: Floats, parts: Floats) -> Floats:
            weights, parts = (weights * c[:, None], parts) if c.ndim == 1 else (weights, parts * c)
            return np.asarray((weights.swapaxes(1, 2) @ parts).sum(axis=0))

        return summed(self.axes, self.first), summed(self.squares, self.second)

    def matrices(self, entries: Floats) -> Floats:
        """(n, k, k)"""
        (i, j), k = self.pairs, self.axes.shape[2]
        H = np.empty((entries.shape[1], k, k))
        H[:, i, j] = H[:, j, i] = entries.T
        return H
