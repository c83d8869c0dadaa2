"""The likelihood of a set of lines, and the climb to its nearest peak.

Each parameter in turn gets a tiny imaginary part, which carries its derivative through the
recursion, exact to rounding (Squire and Trapp 1998).
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from fitscape._arrays import Floats, Ints
from fitscape.engine.compiling import kernel
from fitscape.engine.response import recursion
from fitscape.engine.response.recursion import (
    BY_MEAN,
    CV,
    FINITE,
    KA,
    SCALE,
    SHARED,
    THETA,
    VGE,
    VME,
    S,
    founders,
    step,
    variances,
    wander,
)
from fitscape.engine.response.series import BETA, DELTA, MEAN, SQUARES, N, Q

TINY = 1e-30
# These allocate nothing, and counting references to their arrays would take most of the time.
_OPTIONS: Any = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_OPTIONS |= {"fastmath": {"contract", "nsz", "reassoc", "arcp"}}  # NaN and infinity still count
_inner: Callable[[Callable[..., Any]], Callable[..., Any]] = register_jitable(**_OPTIONS)
for _function in (recursion.positive, founders, variances, step, wander):
    register_jitable(forceinline=True, **_OPTIONS)(_function)


@overload(recursion.exp, jit_options=_OPTIONS)
def _exp(z):  # type: ignore[no-untyped-def]
    return lambda z: math.exp(z.real) * complex(1, z.imag)


@overload(recursion.inverse, jit_options=_OPTIONS)
def _inverse(z):  # type: ignore[no-untyped-def]
    return lambda z: complex(1 / z.real, -z.imag / (z.real * z.real))


inverse = recursion.inverse


@_inner
def _filter(p: Any, form: Ints, data: Floats, lengths: Ints, out: Any, held: Any, P: Any) -> None:
    """Kalman's filter on the means, which is the paper's deterministic model where Q is zero.

    `out` gets each row's error of prediction, its variance, VP, VA and mu. A row of `held` has a
    line's state, its variances, what its last mean says to add to mu, and the variance of that.
    The generation's shared shift comes after the lines, and P covaries them all.
    """
    L, shared = len(lengths), form[SHARED]
    first = founders(p)
    for i in range(L + 1):
        for j in range(8):
            held[i, j] = first[j]
        held[i, 12] = 0
        for j in range((L + 1) * shared):
            P[i, j] = 0
    for t in range(data.shape[2]):
        held[L, 11] = 0
        for j in range((L + 1) * shared):
            P[L, j] = P[j, L] = p[VGE] * (j == L)
        for i in range(L):
            if t >= lengths[i]:
                continue
            h = held[i]
            state = (h[0], h[1], h[2], h[3], h[4], h[5], h[6], h[7])
            if t:
                beta = data[BETA, i, t - 1]
                slope = 1 + h[8] * p[S]
                if form[SCALE] == BY_MEAN:
                    pull = p[KA] * beta + p[S] * (h[0] - p[THETA])
                    slope += 2 * h[8] * p[CV] * pull * inverse(1 + p[CV] * h[0])
                now, delta, q = (h[8], h[9], h[10]), data[DELTA, i, t - 1], data[Q, i, t - 1]
                state = step(p, form, state, now, beta, delta, q, slope * h[11])
                for j in range(8):
                    h[j] = state[j]
                h[12] = slope * slope * h[12] + wander(form[FINITE], h[8], h[9], beta, q)
                for j in range(L * shared):
                    P[i, j] = P[j, i] = slope * P[i, j] if j != i else h[12]
            h[8], h[9], h[10] = variances(p, form, state)
            h[11] = 0
        for i in range(L):
            if t >= lengths[i]:
                continue
            h, n = held[i], data[N, i, t]
            out[i, t, 2], out[i, t, 3], out[i, t, 4] = h[9], h[8], h[0]
            if n == 0:
                continue
            error = data[MEAN, i, t] - h[0] - h[11] - held[L, 11]
            spread = h[9] * (1 / n) + p[VME]
            if shared:
                for j in range(L + 1):
                    held[j, 13] = P[j, i] + P[j, L]
                spread += h[13] + held[L, 13]
                for j in range(L + 1):
                    gain = held[j, 13] * inverse(spread)
                    for k in range(L + 1):
                        P[j, k] -= gain * held[k, 13]
                    if j == L or t < lengths[j]:
                        held[j, 11] += gain * error
                        held[j, 12] = P[j, j]
            else:
                spread += h[12]
                gain = h[12] * inverse(spread)
                h[11], h[12] = gain * error, h[12] - gain * h[12]
            out[i, t, 0], out[i, t, 1] = error, spread


@_inner
def _loglik(data: Floats, out: Any) -> float:
    total = 0.0
    for i in range(data.shape[1]):
        for t in range(data.shape[2]):
            n = data[N, i, t]
            if n > 0:
                error, spread, VP = out[i, t, 0].real, out[i, t, 1].real, out[i, t, 2].real
                if not (VP > 0 and spread > 0):
                    return -math.inf
                total += (n - 1) * math.log(2 * math.pi * VP) + math.log(2 * math.pi * n * spread)
                total += data[SQUARES, i, t] / VP + error * error / spread
    return -total / 2 if total < math.inf else -math.inf


@_inner
def _score(data: Floats, out: Any, gradient: Floats, information: Floats) -> None:
    """The gradient and Fisher's information, from the imaginary parts of each parameter's pass."""
    K = len(gradient)
    for j in range(K):
        gradient[j] = 0
        for k in range(K):
            information[j, k] = 0
    for i in range(data.shape[1]):
        for t in range(data.shape[2]):
            n = data[N, i, t]
            if n > 0:
                row = out[:, i, t]
                error, w, v = row[0, 0].real, 1 / row[0, 1].real, 1 / row[0, 2].real
                by_spread = (error * error * w - 1) * w / 2
                by_VP = (data[SQUARES, i, t] * v - (n - 1)) * v / 2
                for j in range(K):
                    a, b, c = row[j, 0].imag / TINY, row[j, 1].imag / TINY, row[j, 2].imag / TINY
                    gradient[j] += by_spread * b + by_VP * c - error * w * a
                    a, b, c = a * w / TINY, b * w * w / (2 * TINY), c * v * v * (n - 1) / (2 * TINY)
                    for k in range(j + 1):
                        term = a * row[k, 0].imag + b * row[k, 1].imag + c * row[k, 2].imag
                        information[j, k] = information[k, j] = information[j, k] + term


@_inner
def _propose(x: Floats, limits: Floats, g: Floats, F: Floats, damping: float, W: Floats) -> float:
    """Leaves the damped step in W[K], and returns its expected gain. W[K + 1] marks the pinned."""
    K = len(x)
    for j in range(K):
        stuck = (x[j] <= limits[0, j] and g[j] <= 0) or (x[j] >= limits[1, j] and g[j] >= 0)
        W[K, j], W[K + 1, j] = 0.0, stuck or not F[j, j] > 1e-14
    again = True
    while again:
        for j in range(K):
            for k in range(K):
                W[j, k] = (j == k) if W[K + 1, j] else F[j, k] * (1 + damping * (j == k))
            W[j, K] = W[K, j] if W[K + 1, j] else g[j]
        for j in range(K):
            for i in range(K):
                ratio = W[i, j] / W[j, j] * (i != j)
                for k in range(j, K + 1):
                    W[i, k] -= ratio * W[j, k]
        again = False
        for j in range(K):
            if not W[K + 1, j]:
                W[K, j] = W[j, K] / W[j, j]
                for side in range(2):
                    if (W[K, j] - (limits[side, j] - x[j])) * (2 * side - 1) > 0:
                        W[K, j], W[K + 1, j], again = limits[side, j] - x[j], 1.0, True
    gain = 0.0
    for j in range(K):
        gain += W[K, j] * g[j]
        for k in range(K):
            gain -= W[K, j] * F[j, k] * W[K, k] / 2
    return gain


@kernel("f1! f1 f2 f2 i1 f3 i1 i f f1! f2! f3! f2!")
def climb(
    x: Floats,
    base: Floats,
    M: Floats,
    limits: Floats,
    form: Ints,
    data: Floats,
    lengths: Ints,
    steps: int,
    tolerance: float,
    gradient: Floats,
    information: Floats,
    rows: Floats,
    last: Floats,
) -> float:
    """Move x by Fisher scoring, damped as Levenberg and Marquardt do. The model is p = base + x M.

    The last four arrays describe the point reached; `rows` and `last` do so only if `steps` is 0.
    """
    K, L, T = len(x), len(lengths), data.shape[2]
    out, p = np.zeros((max(K, 1), L, T, 5), np.complex128), np.zeros(len(base), np.complex128)
    held = np.zeros((L + 1, 14), np.complex128)
    P = np.zeros((L + 1, 1 + L * form[SHARED]), np.complex128)
    W, trial = np.zeros((K + 2, K + 1)), np.zeros(K)
    best, gain, damping, growth = -math.inf, 1.0, 1e-3, 2.0
    for _ in range(steps + 1):
        for j in range(K):
            trial[j] = min(max(x[j] + W[K, j], limits[0, j]), limits[1, j])
        value = -math.inf
        # Any pass gives the value, and a step that fails needs no more.
        for k in range(len(out)):
            if not gain > 0:
                break
            for a in range(len(base)):
                real = base[a]
                for j in range(K):
                    real += trial[j] * M[j, a]
                p[a] = complex(real, TINY * M[k, a] if k < K else 0.0)
            _filter(p, form, data, lengths, out[k], held, P)
            if k == 0:
                value = _loglik(data, out[0])
            if not value > best:
                break
        if value > best:
            agreement = min((value - best) / gain, 1.0)
            damping, growth = max(damping * max(0.1, 1 - (2 * agreement - 1) ** 3), 1e-13), 2.0
            best = value
            for j in range(K):
                x[j] = trial[j]
            _score(data, out, gradient, information)
        else:
            damping, growth = damping * growth, growth * 2
        gain = _propose(x, limits, gradient, information, damping, W)
        if best == -math.inf or damping > 1e12 or 0 <= gain < tolerance:
            break
    for i in range(L):
        for j in range(13):
            last[i, j] = held[i, j].real
        for t in range(T):
            for j in range(5):
                rows[j, i, t] = out[0, i, t, j].real
    return best
