"""The loops that NumPy cannot do. Few, each with one signature, so that they compile quickly.

A factor H = L diag(d) L' is one array. Its first `tail` columns are sparse: column j is
values[ptr[j]:ptr[j + 1]], d_j first, with `rows` rising. The rest are a dense square after them.
"""

from typing import Any

from numba import types

from fitscape.engine.compiling import kernel

_RUN = 1024  # rows, which stay in the cache while each column takes its turn


@kernel("u1 u1 i2! i1! i1 u1! i")
def trace_fill(low: Any, high: Any, work: Any, link: Any, ptr: Any, rows: Any, tail: int) -> None:
    """Count each column of L into work[0], and list the rows of those before `tail`.

    Entry (high, low) of H fills row `high` all the way up the elimination tree from `low`.
    `work` starts as 1 in its first row and -1 in the rest.
    """
    for e in range(len(low)):
        link[e] = work[1, high[e]]
        work[1, high[e]] = e
    for i in range(work.shape[1]):
        work[2, i] = i
        if i < tail:
            rows[ptr[i]] = i
        e = work[1, i]
        while e >= 0:
            j = low[e] + 0
            while work[2, j] != i:
                work[2, j] = i
                if work[3, j] < 0:
                    work[3, j] = i
                if j < tail:
                    rows[ptr[j] + work[0, j]] = i
                work[0, j] += 1
                j = work[3, j]
            e = link[e]


@kernel("u2 i1 u1 i u2!")
def locate(index: Any, ptr: Any, rows: Any, size: int, slots: Any) -> None:
    """Where each pair of a row's entries lies in the factor."""
    tail = len(ptr) - 1
    for r in range(index.shape[1]):
        pair = 0
        for a in range(len(index)):
            for b in range(a + 1):
                i, j = index[a, r], index[b, r]
                if i < j:
                    i, j = j, i
                if j >= tail:
                    slot = len(rows) + (j - tail) * (size - tail) + i - tail
                else:
                    slot, end = ptr[j], ptr[j + 1]
                    while end - slot > 1:
                        middle = (slot + end) >> 1
                        if rows[middle] <= i:
                            slot = middle
                        else:
                            end = middle
                slots[r, pair] = slot
                pair += 1


@kernel("u2 f2 f2 f1 f1!")
def assemble(slots: Any, A: Any, R: Any, w: Any, H: Any) -> None:
    """H += A diag(w) R'"""
    for r in range(len(slots)):
        pair = 0
        for a in range(len(A)):
            value = A[a, r] * w[r]
            for b in range(a + 1):
                H[slots[r, pair + b]] += value * R[b, r]
            pair += a + 1


@kernel("u2 f1 f2 f2!")
def apply_inverse(slots: Any, S: Any, A: Any, V: Any) -> None:
    """V = H^-1 A on each row's own entries, from the selected inverse S."""
    for r in range(len(slots)):
        pair = 0
        for a in range(len(A)):
            value = A[a, r]
            total = S[slots[r, pair + a]] * value
            for b in range(a):
                entry = S[slots[r, pair + b]]
                total += entry * A[b, r]
                V[b, r] += entry * value
            V[a, r] = total
            pair += a + 1


@kernel("u2 f2 f2 f1 f2!")
def scatter(index: Any, A: Any, Y: Any, w: Any, U: Any) -> None:
    """U (size, k) += A diag(w) Y'"""
    for first in range(0, len(w), _RUN):
        for c in range(len(Y)):
            for r in range(types.uint64(first), types.uint64(min(first + _RUN, len(w)))):
                value = Y[c, r] * w[r]
                for a in range(len(A)):
                    U[index[a, r], c] += A[a, r] * value


@kernel("u2 f2 f2 f2!")
def gather(index: Any, A: Any, U: Any, Y: Any) -> None:
    """Y (k, n) += U' A"""
    for first in range(0, A.shape[1], _RUN):
        for c in range(len(Y)):
            for a in range(len(A)):
                for r in range(types.uint64(first), types.uint64(min(first + _RUN, A.shape[1]))):
                    Y[c, r] += A[a, r] * U[index[a, r], c]


@kernel("u2 f2 f2 i f2!")
def pick(index: Any, U: Any, Y: Any, first: int, own: Any) -> None:
    """own (m, rows) += each row's own entries of U Y, for the rows from `first`."""
    for c in range(len(Y)):
        for a in range(len(own)):
            for r in range(own.shape[1]):
                row = types.uint64(first + r)
                own[a, r] += U[index[a, row], c] * Y[c, row]


@kernel("i1 u1 i f1!")
def eliminate(ptr: Any, rows: Any, size: int, L: Any) -> None:
    """Factorise the sparse columns in place, leaving their Schur complement in the tail."""
    tail = len(ptr) - 1
    for j in range(tail):
        end, reciprocal = ptr[j + 1], 1 / L[ptr[j]]
        for a in range(ptr[j] + 1, end):
            i, multiplier = rows[a], L[a] * reciprocal
            if i < tail:
                k = ptr[i]
                for b in range(a, end):
                    while rows[k] != rows[b]:
                        k += 1
                    L[k] -= multiplier * L[b]
            else:
                column = len(rows) + (i - tail) * (size - tail) - tail
                for b in range(a, end):
                    L[types.uint64(column + rows[types.uint64(b)])] -= (
                        multiplier * L[types.uint64(b)]
                    )
            L[a] = multiplier


@kernel("i1 u1 i f1 f1!")
def takahashi(ptr: Any, rows: Any, size: int, L: Any, S: Any) -> None:
    """The inverse on the sparse columns, which start as zeros, from that of the tail."""
    tail = len(ptr) - 1
    for j in range(tail - 1, -1, -1):
        end, diagonal = ptr[j + 1], 1 / L[ptr[j]]
        for a in range(ptr[j] + 1, end):
            i, multiplier = rows[a], L[a]
            if i < tail:
                k = ptr[i]
                total = S[k] * multiplier
                for b in range(a + 1, end):
                    while rows[k] != rows[b]:
                        k += 1
                    total += S[k] * L[b]
                    S[b] -= S[k] * multiplier
            else:
                column = len(rows) + (i - tail) * (size - tail) - tail
                total = S[column + i] * multiplier
                for b in range(a + 1, end):
                    entry = S[types.uint64(column + rows[types.uint64(b)])]
                    total += entry * L[types.uint64(b)]
                    S[types.uint64(b)] -= entry * multiplier
            S[a] -= total
            diagonal -= multiplier * S[a]
        S[ptr[j]] = diagonal


@kernel("i1 u1 f1 f2! i")
def substitute(ptr: Any, rows: Any, L: Any, U: Any, backward: int) -> None:
    """One sweep of a solve through the sparse columns."""
    tail = len(ptr) - 1
    for step in range(tail):
        j = tail - 1 - step if backward else step
        for c in range(U.shape[1]):
            value = U[j, c]
            if backward:
                value /= L[ptr[j]]
                for a in range(ptr[j] + 1, ptr[j + 1]):
                    value -= L[a] * U[rows[a], c]
                U[j, c] = value
            else:
                for a in range(ptr[j] + 1, ptr[j + 1]):
                    U[rows[a], c] -= L[a] * value
