"""Fixed effects that predict some rows perfectly, so that their estimates are infinite."""

from typing import Any

import numpy as np

from fitscape._arrays import Floats, Mask

# Without a limit on the direction's length, the solver can lose its digits.
_LONGEST = 1e3
_ROUNDING = 1e-6


def recession(X: Floats, side: Floats) -> Floats:
    """A direction of beta that pushes as many rows as possible further against their bound.

    `side` is +1 where a row is at its upper bound, -1 at its lower, and 0 between. The direction
    is zero if there is none, and otherwise moves each separated row by at least 1.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    rows = np.unique(np.vstack([X, side]).T, axis=0)
    bound, p = rows[:, -1] != 0, len(X)
    pushes, fixed, k = rows[bound, :-1] * rows[bound, -1:], rows[~bound, :-1], int(bound.sum())
    solve: Any = linprog  # its type stubs know of no sparse constraints
    solution = solve(
        np.concatenate([np.zeros(p), -np.ones(k)]),
        A_ub=sparse.hstack([sparse.csr_array(-pushes), sparse.eye_array(k)]),
        b_ub=np.zeros(k),
        A_eq=sparse.hstack([sparse.csr_array(fixed), sparse.csr_array((len(fixed), k))]),
        b_eq=np.zeros(len(fixed)),
        bounds=[(-_LONGEST, _LONGEST)] * p + [(0, 1)] * k,
    )
    if solution.x is None or solution.x[p:].sum() < 0.5:
        return np.zeros(p)
    # A row at the very end of a spline moves by much less than the others.
    moves = pushes @ solution.x[:p]
    return np.asarray(solution.x[:p] / min(moves[moves > _ROUNDING].min(), 1))


def separated_rows(direction: Floats, X: Floats) -> Mask:
    """The rows that a direction of recession makes certain. Each moves by 0, or by 1 or more."""
    return np.asarray(np.abs(direction @ X) > 0.5)
