"""The prior, the surrogate's features, and a Metropolis walk over the two.

A covariance matrix G = L L' has a coordinate for each entry of its lower triangle: the log SD on
the diagonal, and atanh of a partial correlation off it. A row of `layout` is (first coordinate, d,
kind), and one of `numbers` is (nu, least log SD). `matrices` holds three for each block: the
prior's root N, the noise C, and the Cholesky factor of G + C at the surrogate's centre.
"""

import math
from typing import Any

from fitscape.engine.compiling import kernel

WISHART, EXPANDED, TREND = 0, 1, 2


@kernel("i f1 i2 f2 f4 f3! f1! f1!")
def describe(
    b: int, x: Any, layout: Any, numbers: Any, matrices: Any, work: Any, values: Any, features: Any
) -> float:
    """Fill in block b's entries and features, and return the log prior of its coordinates."""
    first, d, kind, nu = layout[b, 0], layout[b, 1], layout[b, 2], numbers[b, 0]
    if kind == TREND:
        values[first], features[first] = x[first], x[first] - matrices[b, 2, 0, 0]
        return float(-0.5 * (x[first] / matrices[b, 0, 0, 0]) ** 2)

    # work[0] is L, work[1] the Cholesky factor of G + C, and work[2] the solutions of each.
    total, at = 0.0, first
    for i in range(d):
        log_left = x[at + i]
        total += 2 * log_left if log_left > numbers[b, 1] else -math.inf
        for j in range(i):
            log_cosh = math.log(math.cosh(x[at + j]))
            work[0, i, j] = math.exp(log_left) * math.tanh(x[at + j])
            total += log_left - 2 * log_cosh
            log_left -= log_cosh
        work[0, i, i] = math.exp(log_left)
        total -= (nu + i + 2) * log_left
        for j in range(i + 1):
            entry = 0.0
            for k in range(j + 1):
                entry += work[0, i, k] * work[0, j, k]
            values[at + j] = entry
            entry += matrices[b, 1, i, j]
            for k in range(j):
                entry -= work[1, i, k] * work[1, j, k]
            work[1, i, j] = math.sqrt(entry) if i == j else entry / work[1, j, j]
        at += i + 1

    for j in range(d):
        squares = 0.0
        for i in range(d):
            of_prior, y = matrices[b, 0, i, j], matrices[b, 2, i, j]
            for k in range(i):
                of_prior -= work[0, i, k] * work[2, 0, k]
                y -= work[1, i, k] * work[2, 1, k]
            of_prior, y = of_prior / work[0, i, i], y / work[1, i, i]
            work[2, 0, i], work[2, 1, i] = of_prior, y
            squares += of_prior * of_prior
            if i == j:
                y = math.copysign(math.sqrt(2 * abs(y * y - 1 - 2 * math.log(y))), y - 1)
            if i >= j:
                features[first + i * (i + 1) // 2 + j] = -y
        total -= squares / 2 if kind == WISHART else (nu + 1) / 2 * math.log1p(squares)
    return total


@kernel("i1 f1 f1 f1 f2 f i1 i2 f2 f4 f3! f2! f1! f1!")
def walk(
    chosen: Any,
    jumps: Any,
    hurdles: Any,
    gradient: Any,
    information: Any,
    power: float,
    block_of: Any,
    layout: Any,
    numbers: Any,
    matrices: Any,
    work: Any,
    state: Any,
    x: Any,
    accepted: Any,
) -> float:
    """Move x in place, on the prior times the surrogate to a power; return the log of that's rise.

    Step s offers coordinate chosen[s] the change jumps[s], and takes it if the log density falls
    by less than hurdles[s]. `state` is scratch, with five rows.
    """
    values, features, offered, priors, slope = state[0], state[1], state[2], state[3], state[4]
    for b in range(len(layout)):
        priors[b] = describe(b, x, layout, numbers, matrices, work, values, features)
    for i in range(len(x)):
        slope[i] = gradient[i]
        for j in range(len(x)):
            slope[i] -= information[i, j] * features[j]
    risen = 0.0
    for s in range(len(chosen)):
        c = chosen[s]
        b, old = block_of[c], x[c]
        first = layout[b, 0]
        end = first + layout[b, 1] * (layout[b, 1] + 1) // 2
        x[c] += jumps[s]
        prior, rise = describe(b, x, layout, numbers, matrices, work, values, offered), 0.0
        for i in range(first, end):
            bend = 0.0
            for j in range(first, end):
                bend += information[i, j] * (offered[j] - features[j])
            rise += power * (slope[i] - bend / 2) * (offered[i] - features[i])
        if rise + prior - priors[b] > -hurdles[s]:
            for i in range(first, end):
                change, features[i] = offered[i] - features[i], offered[i]
                for j in range(len(x)):
                    slope[j] -= information[i, j] * change
            priors[b] = prior
            risen += rise
            accepted[c] += 1
        else:
            x[c] = old
    return risen
