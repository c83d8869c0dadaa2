"""Whether the maximum lies at infinity, and the limiting model if it does (Geyer 2009).

A life history obeys linear constraints: least * n <= y <= most * n. A direction of beta recedes
if it changes the linear predictor by a positive combination of constraints that the data meet
exactly. A linear programme finds the direction that uses the most of them.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.engine.basis import equal_rows

if TYPE_CHECKING:
    from fitscape.engine.lives.fitting import Problem


@dataclass(frozen=True, eq=False)
class Limit:
    direction: Floats
    """Of recession. It is zero if the data only fail to reach some coefficients."""
    low: Mask
    high: Mask
    """(J, n): the stages that are at their least, and their most. Both mean never reached."""
    free: Floats
    null: Floats
    """Orthonormal columns: the directions that the limiting model determines, and the rest."""


def find_limit(problem: "Problem", beta: Floats) -> Limit | None:
    """`beta` must be within about 1e-6 of the supremum. None if the maximum is an ordinary one."""
    tree, y = problem.tree, problem.y
    n, (least, most) = tree.of_parents(y, problem.rows.root), tree.bounds
    parts = [(part.exposure, part.means.xi) for _, part in problem.likelihoods(beta)]
    m, xi = np.concatenate(parts, axis=2)
    # Near the supremum every constraint that holds in the limit nearly holds in the mean. Leaving
    # out the others keeps the programme small, and usually makes it needless.
    low = (y == least * n) & (m * (xi - least) < 1e-4)
    high = (y == most * n) & (m * (most - xi) < 1e-4)
    unseen = (n == 0) & tree.conditional
    null = split(problem, low | unseen, high | unseen)[1]
    if not null.shape[1]:
        return None
    gamma, low, high = _most_constraints(problem, null, low & ~unseen, high & ~unseen, unseen)
    for j, p in tree.arrows:
        unseen[j] |= low[p] & (high[p] | (tree.families[p].least == 0))
    low, high = low | unseen, high | unseen
    free, rest = split(problem, low, high)
    return Limit(null @ gamma, low, high, free, rest) if rest.shape[1] else None


def split(problem: "Problem", low: Mask, high: Mask) -> tuple[Floats, Floats]:
    """The directions of beta that move some stage which is at no bound, and those that do not."""
    tree, T = problem.tree, problem.design.wide
    total = np.zeros((len(T), len(T)))
    for run, rows in problem.rows.chunks:
        at_low, at_high = low[:, run], high[:, run]
        means = replace(
            tree.at(np.zeros(at_low.shape), rows.root),
            xi=np.where(at_low, np.maximum(tree.bounds[0], 0), at_high * 1.0),
        )
        total += rows.information(means, np.where(at_low | at_high, 0.0, 1.0))
    values, axes = np.linalg.eigh(T.T @ total @ T)
    moved = values > 1e-12 * max(values[-1], 1)
    return axes[:, moved], axes[:, ~moved]


def _most_constraints(
    problem: "Problem", null: Floats, low: Mask, high: Mask, unseen: Mask
) -> tuple[Floats, Mask, Mask]:
    """A direction among `null`, and the constraints that it uses, each with weight 1 or more."""
    from scipy import sparse
    from scipy.optimize import linprog

    tree, d = problem.tree, null.shape[1]
    at = np.flatnonzero((low | high).any(axis=0))
    if not len(at):
        return np.zeros(d), low, high
    rows, wide = problem.rows.take(at), problem.design.wide @ null
    # One random direction tells apart the rows that differ in any.
    probe = rows.change(wide @ np.random.default_rng(0).normal(size=d)).round(9)
    pool, first = equal_rows([probe, low[:, at], high[:, at], unseen[:, at]], saving=0)
    if pool is None:
        pool = first = np.arange(len(at))
    distinct, k = rows.take(first), len(first)
    eta = np.array([distinct.change(column).ravel() for column in wide.T]).T
    eta *= (np.abs(eta) > 1e-9) & ~unseen[:, at[first]].reshape(-1, 1)

    # Constraints as rows over one life's stages: least * n - y, then y - n.
    J, normals = len(tree), np.vstack([-np.eye(len(tree)), np.eye(len(tree))])
    for j, p in [] if tree.conditional else tree.arrows:
        normals[[j, J + j], p] = max(tree.families[j].least, 0), -1
    active = np.concatenate([low[:, at[first]], high[:, at[first]]]).ravel()
    every: Any = sparse.kron(sparse.csc_array(normals.T), sparse.eye_array(k), format="csc")
    C, count = every[:, active], int(active.sum())
    solve: Any = linprog  # its type stubs know of no sparse constraints
    solution = solve(
        np.concatenate([np.zeros(d), -np.ones(count), np.zeros(count)]),
        A_eq=sparse.hstack([sparse.csc_array(-eta), C, C]),
        b_eq=np.zeros(J * k),
        bounds=[(None, None)] * d + [(0, 1)] * count + [(0, None)] * count,
    )
    used, gamma = np.zeros(2 * J * k, bool), np.zeros(d)
    if solution.x is not None:
        used[active] = solution.x[d : d + count] > 0.5
        # The shortest direction that does the same leaves alone what the data never reached.
        gamma = np.linalg.lstsq(eta, eta @ solution.x[:d], rcond=1e-9)[0].astype(np.float64)
    found = np.zeros((2, *low.shape), bool)
    found[:, :, at] = used.reshape(2, J, k)[:, :, pool]
    return gamma, found[0], found[1]
