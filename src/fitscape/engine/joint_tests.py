"""Tests of several coefficients at once.

The classical F test needs residuals of equal variance, which fitness never has: it can reject
half of all true nulls. The robust test keeps the F test's numerator, written as |sum of g_u|^2
over independent units u, with g_u computed under the null. Random signs on the g_u give that a
mean of sum |g_u|^2 and a variance of 2 sum_{u != v} (g_u'g_v)^2, which fix a scaled chi-square
(Satterthwaite 1946). No estimated covariance matrix is inverted, so small samples are safe.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from fitscape._arrays import Floats, Ints
from fitscape.engine.least_squares import Fit, chunks, inflated


@dataclass(frozen=True)
class JointTest:
    statistic: float
    df: float
    residual_df: int | None
    """None for the robust test, whose statistic is a chi-square and not an F."""
    p_value: float


UNTESTABLE = JointTest(np.nan, np.nan, None, np.nan)


def _classical(explained: float, df: int, variance: float, residual_df: int) -> JointTest:
    F = explained / df / variance if variance > 0 else np.nan
    return JointTest(F, df, residual_df, float(fdtrc(df, residual_df, F)))


def _robust(explained: float, lengths: Floats, squared_norm: float) -> JointTest:
    """`lengths` are the |g_u|^2, and `squared_norm` is that of the matrix sum of g_u g_u'."""
    mean, half_variance = float(lengths.sum()), squared_norm - float(lengths @ lengths)
    if not half_variance > 1e-12 * squared_norm:
        return JointTest(np.nan, np.nan, None, np.nan)
    df, statistic = mean**2 / half_variance, explained * mean / half_variance
    return JointTest(statistic, df, None, float(chdtrc(df, statistic)))


def added_terms(fit: Fit, k: int, cluster: Ints | None, *, robust: bool) -> JointTest:
    """Are all the coefficients after the first k zero?"""
    added = fit.effects[k:]
    if not robust:
        return _classical(float(added @ added), len(added), fit.variance, fit.df)
    null = fit.leading(k)
    if null.variance < 1e-20 * fit.y.var():
        return JointTest(np.nan, np.nan, None, np.nan)
    e = null.inflated_residuals
    V, lengths = np.zeros((len(added), len(added))), []
    for rows, starts in _whole_units(fit.X.shape, cluster):
        g = fit.orthonormal(rows, slice(k, None)) * e[rows, None]
        g = g if starts is None else np.add.reduceat(g, starts)
        V += g.T @ g
        lengths.append(np.einsum("ij,ij->i", g, g))
    return _robust(float(added @ added), np.concatenate(lengths), float((V**2).sum()))


def _whole_units(
    shape: tuple[int, ...], cluster: Ints | None
) -> Iterator[tuple[slice | Ints, Ints | None]]:
    """Runs of rows that split no cluster, and where each cluster starts among them."""
    if cluster is None:
        yield from ((rows, None) for rows in chunks(*shape))
        return
    order = np.argsort(cluster, kind="stable")
    bounds = np.flatnonzero(np.diff(cluster[order], prepend=-1, append=-1))
    for units in chunks(len(bounds) - 1, shape[1]):
        starts = bounds[units]
        yield order[starts[0] : bounds[units.stop]], starts - starts[0]


def equal_slopes(
    fits: Sequence[Fit],
    p: int,
    rescaling: Sequence[Floats],
    cluster: Ints | None,
    *,
    robust: bool,
) -> JointTest:
    """Are the last p coefficients the same in all these fits to separate rows?

    `rescaling` holds, for each fit, the share by which each row moves each slope through the
    group's own scale of traits and of fitness, (n, p). `cluster` covers all the fits' rows.
    """
    weights = [1 / fit.y.std() if robust else 1.0 for fit in fits]
    roots = np.vstack([fit.R[-p:, -p:] * weight for fit, weight in zip(fits, weights, strict=True)])
    effects = np.concatenate([f.effects[-p:] * w for f, w in zip(fits, weights, strict=True)])
    U, R = np.linalg.qr(roots)
    common = np.linalg.solve(R, U.T @ effects)
    gaps = effects - roots @ common
    if not robust:
        df = sum(fit.df for fit in fits)
        variance = sum(fit.variance * fit.df for fit in fits) / df
        return _classical(float(gaps @ gaps), len(gaps) - p, variance, df)

    scores, shared = [], []
    for g, (fit, weight, shares) in enumerate(zip(fits, weights, rescaling, strict=True)):
        own = slice(g * p, (g + 1) * p)
        Q = fit.orthonormal(slice(None), slice(-p, None))
        leverage = fit.leverage - (Q**2).sum(axis=1) + ((Q @ U[own]) ** 2).sum(axis=1)
        e = inflated(fit.residuals * weight + Q @ gaps[own], leverage)
        scores.append(Q * e[:, None] + (shares * common) @ roots[own].T)
        shared.append(scores[-1] @ U[own])
    lengths, squared_norm = _project_out(scores, np.vstack(shared), U, cluster)
    return _robust(float(gaps @ gaps), lengths, squared_norm)


def _project_out(
    scores: list[Floats], shared: Floats, U: Floats, cluster: Ints | None
) -> tuple[Floats, float]:
    """The moments of g = S (I - UU'), S holding each group's scores in columns of its own."""
    if cluster is None:
        blocks = np.stack([S.T @ S for S in scores])
        VU = (blocks @ U.reshape(blocks.shape)).reshape(U.shape)
        lengths, norm = np.concatenate([(S**2).sum(axis=1) for S in scores]), (blocks**2).sum()
    else:
        from scipy import sparse

        n = len(cluster)
        add_up = sparse.csr_array((np.ones(n), (cluster, np.arange(n))))
        S = add_up @ sparse.block_diag([sparse.csr_array(S) for S in scores], format="csr")
        V, shared = S.T @ S, np.asarray(add_up @ shared)
        VU, lengths, norm = np.asarray(V @ U), (S * S).sum(axis=1), (V * V).sum()
    squared_norm = norm - 2 * (VU**2).sum() + ((U.T @ VU) ** 2).sum()
    return lengths - (shared**2).sum(axis=1), float(squared_norm)
