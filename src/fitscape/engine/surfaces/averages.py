"""A surface's values, and its average derivatives (Morrissey and Sakrejda 2013).

Each comes with its Jacobian in the parameters: the stages' intercepts, the covariates' slopes,
which act on all stages, and the shape's coefficients.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.least_squares import chunks
from fitscape.engine.surfaces.links import Link
from fitscape.engine.surfaces.shapes import Derivatives, Shape

Runs = Iterable[tuple[slice, Derivatives]]


@dataclass(frozen=True, eq=False)
class Points:
    z: Floats
    covariates: Floats
    """(q, n)"""

    def take(self, rows: slice | Ints) -> "Points":
        return Points(self.z[:, rows], self.covariates[:, rows])

    def runs(self, shape: Shape) -> list[slice]:
        return list(chunks(self.z.shape[1], len(shape) + 1))

    def derivatives(self, shape: Shape) -> Iterator[tuple[slice, Derivatives]]:
        return ((run, shape.at(self.z[:, run])) for run in self.runs(shape))


@dataclass(frozen=True, eq=False)
class Estimate:
    shape: Shape
    link: Link
    parameters: Floats
    random: Floats
    """What random effects add to q in each fitted row."""

    @property
    def c(self) -> Floats:
        return self.parameters[len(self.parameters) - len(self.shape) :]

    def eta(self, points: Points, columns: Floats, random: Floats | float) -> Floats:
        loading, R = self.link.loading, len(self.link.loading)
        slopes = self.parameters[R : R + len(points.covariates)]
        fixed = self.parameters[:R, None] + slopes @ points.covariates
        return np.asarray(fixed + np.outer(loading, self.c @ columns + random))

    def _sensitivities(self, eta: Floats) -> Floats:
        """(R, 3, n): of the jets to each stage's eta."""
        h, jets = self.link.steps(eta), self.link.jets
        units = np.eye(len(eta))[:, :, None]
        return np.array([(jets(eta + h * unit) - jets(eta - h * unit)) / (2 * h) for unit in units])

    def values(self, points: Points, random: Floats | None = None) -> Floats:
        """Expected fitness."""
        found = []
        for run in points.runs(self.shape):
            own = points.take(run)
            eta = self.eta(own, self.shape.columns(own.z), 0 if random is None else random[run])
            found.append(self.link.slopes(eta)[0])
        return np.concatenate(found)

    def each(self, points: Points, random: Floats | None = None) -> Iterator[tuple[Floats, Floats]]:
        """Run by run: expected fitness, and its Jacobian (n, parameters)."""
        for run in points.runs(self.shape):
            own = points.take(run)
            columns = self.shape.columns(own.z)
            eta = self.eta(own, columns, 0 if random is None else random[run])
            u, D = self.link.slopes(eta)
            parts = [D, own.covariates * D.sum(axis=0), columns * (self.link.loading @ D)]
            yield u, np.concatenate(parts).T

    def gradients(
        self, points: Points, runs: Runs, *, jacobian: bool = True, each: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """[mean fitness, beta, gamma] over the fitted rows, whose `runs` these are.

        `each`, if given, is filled with every row's fitness and derivatives: (1 + k + pairs, n).
        """
        sums, slopes = [], []
        for run, at in runs:
            own, (d, H) = points.take(run), at.of(self.c)
            u = self.link.jets(eta := self.eta(own, at.columns, self.random[run]))
            sums.append((terms := _terms(u, d, H, at.pairs)).sum(axis=1))
            if each is not None:
                each[:, run] = terms
            if jacobian:
                slopes.append(self._jacobian(own, at, eta, u, d, H))
        total = np.sum(sums, axis=0)
        value = np.append(total[0] / len(self.random), total[1:] / total[0])
        if not jacobian:
            return value, np.empty(0)
        J = np.sum(slopes, axis=0)
        return value, np.vstack(
            [J[0] / len(self.random), (J[1:] - np.outer(value[1:], J[0])) / total[0]]
        )

    def _jacobian(
        self, points: Points, at: Derivatives, eta: Floats, u: Floats, d: Floats, H: Floats
    ) -> Floats:
        (i, j), D = at.pairs, self._sensitivities(eta)

        through = partial(_terms, d=d, H=H, pairs=at.pairs)
        of_shape = through(np.tensordot(self.link.loading, D, 1)) @ at.columns.T
        # The coefficients also move the derivatives of q themselves.
        of_d = np.einsum("fpj,fpl->jlp", at.axes, at.first @ np.vstack([u[2] * d, u[1]]).T)
        of_H = np.einsum("fpe,fp->ep", at.squares, at.second @ u[1])
        of_shape[1:] += np.vstack([of_d[:, -1], of_d[i, j] + of_d[j, i] + of_H])
        of_intercepts = np.transpose([through(change).sum(axis=1) for change in D])
        return np.hstack([of_intercepts, through(D.sum(axis=0)) @ points.covariates.T, of_shape])


def _terms(u: Floats, d: Floats, H: Floats, pairs: tuple[Ints, Ints]) -> Floats:
    """The chain rule, from the jets of fitness in q and the derivatives of q in z."""
    return np.vstack([u[0], d * u[1], d[pairs[0]] * d[pairs[1]] * u[2] + H * u[1]])
