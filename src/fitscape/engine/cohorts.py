"""Reaction norms by REML when individuals come in cohorts, as in a simulated study.

A cohort has one record in each of r consecutive environments, and so one r x r covariance matrix

    V = Z G Z' + diag(residual variances),    Z = [1, x].

Its count, means and scatter say all that its records can, so a fit costs the same for any number
of individuals. The environments' means are a line, plus an effect of each period if asked for.

The search is Fisher's scoring on t = [l11, l21, l22, SD of periods, residual SDs], with G = L L'.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.compiling import kernel
from fitscape.engine.likelihood.uncertainty import variance_intervals

_FLOOR = 1e-7
_TOLERANCE = 1e-7


@kernel("f2! i")
def _invert(A: Any, n: int) -> float:
    """The first n rows and columns, in place. Gives the log determinant; NaN if not positive."""
    total = 0.0
    for k in range(n):
        pivot = A[k, k]
        total += np.log(pivot)
        A[k, k] = 1.0
        for j in range(n):
            A[k, j] /= pivot
        for i in range(n):
            if i != k and A[i, k] != 0:
                share, A[i, k] = A[i, k], 0.0
                for j in range(n):
                    A[i, j] -= share * A[k, j]
    return total


@kernel("f2 f2")
def _product(A: Any, B: Any) -> Any:
    """A' B, skipping the zeros of A."""
    C = np.zeros((A.shape[1], B.shape[1]))
    for k in range(len(A)):
        for i in range(A.shape[1]):
            if A[k, i] != 0:
                for j in range(B.shape[1]):
                    C[i, j] += A[k, i] * B[k, j]
    return C


@kernel("f1 f1 f2 f3 i1 i f1 f1! f2! f1!")
def _evaluate(
    x: Any, n: Any, mean: Any, S: Any, group: Any, p: int, t: Any, g: Any, F: Any, line: Any
) -> float:
    """The log-likelihood less its constant, for p columns in the means.

    Fills in the gradient g and the information F, both in the variances; and `line`, which is the
    mean slope, its variance, and the derivative of log|V| in the slopes' variance.
    """
    N, (cohorts, r) = len(x), mean.shape
    W, M, m, twice = np.empty((cohorts, r, r)), np.zeros((N, N)), np.zeros((N, 1)), 0.0
    for c in range(cohorts):
        for i in range(r):
            for j in range(r):
                a, b = x[c + i], x[c + j]
                W[c, i, j] = (t[0] + t[1] * a) * (t[0] + t[1] * b) + t[2] ** 2 * a * b
            W[c, i, i] += t[4 + group[c + i]] ** 2 + _FLOOR
        twice += n[c] * _invert(W[c], r)
        for i in range(r):
            for j in range(r):
                M[c + i, c + j] += n[c] * W[c, i, j]
                m[c + i, 0] += n[c] * W[c, i, j] * mean[c, j]

    T, Tt = np.zeros((N, p)), np.zeros((p, N))
    for e in range(N):
        T[e, 0], T[e, 1], Tt[0, e], Tt[1, e] = 1.0, x[e], 1.0, x[e]
        if p > 2:
            T[e, 2 + e] = Tt[2 + e, e] = t[3]
    C = _product(T, _product(M, T))
    for k in range(2, p):
        C[k, k] += 1
    twice += _invert(C, p)
    effects, TC = _product(C, _product(T, m)), _product(Tt, C)
    mu, CT = _product(Tt, effects), np.empty((p, N))
    for k in range(p):
        twice += effects[k, 0] ** 2 * (k > 1)
        for e in range(N):
            CT[k, e] = TC[e, k]
    Omega = _product(Tt, CT)
    line[0], line[1], line[2] = effects[1, 0], C[1, 1], 0.0

    for k in range(len(g)):
        g[k] = 0
        for j in range(len(g)):
            F[k, j] = 0
    R, WR, WZ = np.empty((r, r)), np.empty((r, r)), np.empty((2, r))
    for c in range(cohorts):
        A, B, D = 0.0, 0.0, 0.0  # Z' W Z
        for i in range(r):
            WZ[0, i] = WZ[1, i] = 0
            for j in range(r):
                away = (mean[c, i] - mu[c + i, 0]) * (mean[c, j] - mu[c + j, 0])
                twice += W[c, i, j] * (S[c, i, j] + n[c] * away)
                R[i, j] = S[c, i, j] + n[c] * (away + Omega[c + i, c + j])
                WZ[0, i] += W[c, i, j]
                WZ[1, i] += W[c, i, j] * x[c + j]
            A, B, D = A + WZ[0, i], B + WZ[1, i], D + WZ[1, i] * x[c + i]
        half = n[c] / 2
        line[2] += n[c] * D
        g[0], g[1], g[2] = g[0] - half * A, g[1] - n[c] * B, g[2] - half * D
        F[0, 0] += half * A * A
        F[1, 0] += n[c] * A * B
        F[1, 1] += n[c] * (A * D + B * B)
        F[2, 0] += half * B * B
        F[2, 1] += n[c] * B * D
        F[2, 2] += half * D * D
        for i in range(r):
            k, u, v = 4 + group[c + i], WZ[0, i], WZ[1, i]
            g[k] -= half * W[c, i, i]
            F[k, 0] += half * u * u
            F[k, 1] += n[c] * u * v
            F[k, 2] += half * v * v
            for j in range(r):
                WR[i, j] = 0
                for h in range(r):
                    WR[i, j] += W[c, i, h] * R[h, j]
                g[0] += u * R[i, j] * WZ[0, j] / 2
                g[1] += u * R[i, j] * WZ[1, j]
                g[2] += v * R[i, j] * WZ[1, j] / 2
                g[k] += WR[i, j] * W[c, i, j] / 2
                F[k, 4 + group[c + j]] += half * W[c, i, j] ** 2
    if p > 2:
        OM, left = _product(M, Omega), _product(M, mu)
        for i in range(N):
            for j in range(N):
                Omega[i, j] = OM[j, i]
        MOM = _product(M, Omega)
        for i in range(N):
            g[3] += ((m[i, 0] - left[i, 0]) ** 2 - M[i, i] + MOM[i, i]) / 2
            for j in range(N):
                F[3, 3] += (M[i, j] - MOM[i, j]) ** 2 / 2
    for k in range(len(g)):
        for j in range(k):
            F[j, k] = F[k, j]
    return float(-twice / 2)


@kernel("f1 f1 f2 f3 i1 i i f1! f2! f1!")
def _climb(
    x: Any, n: Any, mean: Any, S: Any, group: Any, p: int, slopes: int, t: Any, F: Any, line: Any
) -> float:
    """Moves t to the optimum. An SD that starts at zero stays there. NaN if it fails."""
    K = len(t)
    g, step, trial = np.empty(K), np.empty(K), np.empty(K)
    loglik = _evaluate(x, n, mean, S, group, p, t, g, F, line)
    for _ in range(200):
        J = np.zeros((K, K))
        for k in range(K):
            J[k, k] = 2 * t[k]
        if slopes:
            J[1, 0], J[1, 1], J[2, 1] = t[1], t[0], 2 * t[1]
        FJ = _product(J, F)
        for k in range(K):
            for j in range(k):
                FJ[k, j], FJ[j, k] = FJ[j, k], FJ[k, j]
        H = _product(J, FJ)
        # At a boundary the information in t vanishes, and the bend of t^2 is all that is left.
        for k in range(0 if not slopes else 2, K):
            H[k, k] += 2 * abs(g[k])
        if slopes:
            top = max((g[0] + g[2] + np.hypot(g[0] - g[2], g[1])) / 2, 0.0)
            H[0, 0], H[1, 1] = H[0, 0] + 2 * (top - g[0]), H[1, 1] + 2 * (top - g[2])
            H[0, 1], H[1, 0] = H[0, 1] - g[1], H[1, 0] - g[1]
        for k in range(K):
            H[k, k] = H[k, k] * (1 + 1e-9) + 1e-9
            trial[k] = 0
            for j in range(K):
                trial[k] += J[j, k] * g[j]
        _invert(H, K)
        gain = 0.0
        for k in range(K):
            step[k] = 0
            for j in range(K):
                step[k] += H[k, j] * trial[j]
            gain += step[k] * trial[k]
        if gain < _TOLERANCE:
            return float(loglik)
        share, reached = 1.0, -np.inf
        while not reached > loglik + 0.1 * share * gain:
            if share < 1e-9:
                return np.nan
            share /= 2 if reached != -np.inf else 1
            for k in range(K):
                trial[k] = t[k] + share * step[k]
            reached = _evaluate(x, n, mean, S, group, p, trial, g, F, line)
        loglik = reached
        for k in range(K):
            t[k] = trial[k]
    return np.nan


class Norms(NamedTuple):
    loglik: float
    """NaN if the fit failed."""
    df: int
    slope: float
    slope_error: float
    slope_variance: float
    information: Floats
    trace: float
    """These two are in SDs of x and of the records."""


@dataclass(frozen=True, eq=False)
class Cohorts:
    """With x and the records in SDs. Cohort c starts in environment c."""

    x: Floats
    n: Floats
    mean: Floats
    scatter: Floats
    x_unit: float
    unit: float

    @staticmethod
    def of(x: Floats, first: Ints, y: Floats) -> "Cohorts":
        """`y` is (individuals, records), and `first` each one's first environment."""
        r, x_unit, unit = y.shape[1], float(x.std()), float(y.std())
        y, count = (y - y.mean()) / unit, len(x) - r + 1
        n = np.bincount(first, minlength=count).astype(np.float64)
        mean = np.transpose([np.bincount(first, own, count) for own in y.T])
        mean = np.ascontiguousarray(mean / np.maximum(n, 1)[:, None])
        y, cells = y - mean[first], first[:, None] * r * r + np.arange(r * r)
        products = (y[:, :, None] * y[:, None]).ravel()
        sums = np.bincount(cells.ravel(), products, count * r * r)
        scatter = sums.reshape(-1, r, r).astype(np.float64)
        return Cohorts((x - x.mean()) / x_unit, n, mean, scatter, x_unit, unit)

    def fit(self, group: Ints, *, periods: bool) -> tuple[Norms, Norms]:
        """With random intercepts, and with random slopes too."""
        count, p = int(group.max()) + 1, 2 + len(self.x) * periods
        t = np.array([0.5, 0, 0, 0.2 * periods, *[0.85] * count])
        records, found = self.n.sum() * self.mean.shape[1], []
        constant = (records - 2) * np.log(2 * np.pi * self.unit**2) / 2 + np.log(self.x_unit)
        for slopes in (0, 1):
            F, line = np.empty((len(t), len(t))), np.empty(3)
            loglik = _climb(self.x, self.n, self.mean, self.scatter, group, p, slopes, t, F, line)
            ratio, df = self.unit / self.x_unit, 3 + periods + count + 2 * slopes
            figures = line[0] * ratio, line[1] ** 0.5 * ratio, (t[1] ** 2 + t[2] ** 2) * ratio**2
            found.append(Norms(loglik - constant, df, *figures, F, line[2]))
            t = np.where(t == 0, 0, np.maximum(np.abs(t), 0.1))
            t[2] = 0.15
        return found[0], found[1]

    def interval(self, fit: Norms) -> tuple[float, float]:
        """For the variance of slopes, as a mixed model gives it."""
        scale, F = (self.unit / self.x_unit) ** 2, fit.information
        kept = np.flatnonzero(F.diagonal())
        error = np.sqrt(np.linalg.inv(F[np.ix_(kept, kept)])[2:3, 2]) * scale
        value, trace = np.array([[fit.slope_variance], [fit.trace / scale]])
        lower, upper = variance_intervals(value, error, trace, self.n.sum(keepdims=True) - 1)
        return lower.item(), upper.item()
