"""Pedigrees as arrays. `parents` is (n, 2): each individual's dam and sire, or -1 if unknown.

With P holding 1/2 at each known parent, and m the variances of Mendelian sampling, the relationship
matrix is A = (I - P)^-1 diag(m) (I - P)^-T (Henderson 1976).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fitscape._arrays import Floats, Ints
from fitscape.engine.compiling import kernel


@kernel("i2 i i1! i i1! i i1!")
def _add_ancestors(
    parents: Any, start: int, seen: Any, mark: int, found: Any, count: int, stack: Any
) -> int:
    """Append `start` and its ancestors, parents first, unless they have this mark already."""
    if seen[start] == mark:
        return count
    depth, stack[0], seen[start] = 0, start, mark
    while depth >= 0:
        dam, sire = parents[stack[depth], 0], parents[stack[depth], 1]
        parent = dam if dam >= 0 and seen[dam] != mark else sire
        if parent >= 0 and seen[parent] != mark:
            depth += 1
            stack[depth], seen[parent] = parent, mark
        else:
            found[count] = stack[depth]
            count, depth = count + 1, depth - 1
    return count


@kernel("i2 i1! i1! i1!")
def _sort(parents: Any, seen: Any, found: Any, stack: Any) -> None:
    count = 0
    for i in range(len(parents)):
        count = _add_ancestors(parents, i, seen, 1, found, count, stack)


@kernel("i2 i1 f1! f2! i2!")
def _inbreed(parents: Any, young: Any, F: Any, values: Any, work: Any) -> None:
    """One column of A for each sire, on the ancestors of his mates alone (Colleau 2002).

    `young` have both parents, and are in order of their sires. F ends in -1, for an unknown parent;
    each row of `values` ends in 0.
    """
    up, down = values[0], values[1]
    seen, line, mates, stack = work[0], work[1], work[2], work[3]
    first = 0
    while first < len(young):
        sire = parents[young[first], 1]
        count = _add_ancestors(parents, sire, seen, 2 * sire + 1, line, 0, stack)
        up[sire] = 1.0
        for k in range(count - 1, -1, -1):
            i = line[k]
            up[parents[i, 0]] += up[i] / 2
            up[parents[i, 1]] += up[i] / 2
            up[i] *= 0.5 - (F[parents[i, 0]] + F[parents[i, 1]]) / 4
        done = 0
        while first < len(young) and parents[young[first], 1] == sire:
            dam = parents[young[first], 0]
            more = _add_ancestors(parents, dam, seen, 2 * sire + 2, mates, done, stack)
            for k in range(done, more):
                i = mates[k]
                down[i] = up[i] + (down[parents[i, 0]] + down[parents[i, 1]]) / 2
            F[young[first]], done, first = down[dam] / 2, more, first + 1
        for k in range(count):
            up[line[k]] = 0


def _halves(parents: Ints) -> Any:
    child, which = np.nonzero(parents >= 0)
    halves = np.full(len(child), 0.5), (child, parents[child, which])
    return sparse.csr_array(halves, shape=(len(parents),) * 2)


def loop_in(parents: Ints) -> Ints:
    """The members of the smallest set that are their own ancestors; empty if there is none."""
    from scipy.sparse.csgraph import connected_components

    if len(own := np.flatnonzero((parents == np.arange(len(parents))[:, None]).any(axis=1))):
        return own[:1]
    part = connected_components(_halves(parents), connection="strong")[1]
    sizes = np.bincount(part)
    smallest = np.where(sizes > 1, sizes, len(part) + 1).argmin()
    return np.flatnonzero((part == smallest) & (sizes[smallest] > 1))


@dataclass(frozen=True, eq=False)
class Descent:
    """A root of A, which is never written out."""

    order: Ints
    """Parents before their offspring."""
    steps: Any
    """I - P"""
    inbreeding: Floats
    mendelian: Floats

    @staticmethod
    def of(parents: Ints) -> "Descent":
        """There must be no loop."""
        n, parents = len(parents), np.ascontiguousarray(parents, np.int64)
        seen, order, stack = np.zeros((3, n), np.int64)
        _sort(parents, seen, order, stack)
        place = np.append(np.argsort(order), -1)
        ranked = place[parents[order]]
        young = np.flatnonzero(ranked.min(axis=1) >= 0)
        young, F = young[np.argsort(ranked[young, 1], stable=True)], np.append(np.zeros(n), -1)
        _inbreed(ranked, young, F, np.zeros((2, n + 1)), np.zeros((4, n), np.int64))
        F = F[place]
        mendelian = 0.5 - F[parents].sum(axis=1) / 4
        return Descent(order, sparse.eye_array(n) - _halves(parents), F[:-1], mendelian)

    def inverse(self) -> Any:
        return sparse.csr_array(self.steps.T @ (self.steps / self.mendelian[:, None]))

    def __matmul__(self, u: Floats) -> Floats:
        """Breeding values, from standard normal draws (n, k)."""
        from scipy.sparse.linalg import spsolve_triangular

        order, found = self.order, np.empty(u.shape)
        lower = sparse.csr_array(self.steps)[order][:, order]
        found[order] = spsolve_triangular(lower, (np.sqrt(self.mendelian)[:, None] * u)[order])
        return found
