"""Slow, obvious versions of the estimators, which share no code with the package."""

import itertools

import numpy as np
import pandas as pd


def standardised(table, fitness, traits, by=None, scale="sd", traits_by=True, fitness_by=True):
    everyone = np.zeros(len(table))
    group = table[by].to_numpy() if by else everyone
    x = table[traits].groupby(group if traits_by else everyone)
    divisor = {"sd": x.transform("std"), "mean": x.transform("mean"), "none": 1}[scale]
    z = (table[traits] - x.transform("mean")) / divisor
    w = table[fitness] / table[fitness].groupby(group if fitness_by else everyone).transform("mean")
    return z.to_numpy(), w.to_numpy(), group


def pairs(p):
    return [(i, i) for i in range(p)] + list(itertools.combinations(range(p), 2))


def quadratic(z):
    return np.column_stack([z[:, i] * z[:, j] / (1 + (i == j)) for i, j in pairs(z.shape[1])])


def slopes(w, *blocks):
    """The coefficients of the last block."""
    return np.linalg.lstsq(np.column_stack(blocks), w, rcond=None)[0][-blocks[-1].shape[1] :]


def gradients(table, fitness, traits, covariates=(), only=None, components=None, **scaling):
    z, w, group = standardised(table, fitness, traits, **scaling)
    others = pd.get_dummies(table[list(covariates)], dtype=float) if covariates else table[[]]
    others = others.to_numpy(float)
    if only is not None:
        z, w, others, group = (x[group == only] for x in (z, w, others, group))
    intercepts = pd.get_dummies(group, dtype=float).to_numpy()
    centre = np.eye(len(w)) - intercepts @ np.linalg.pinv(intercepts)
    zc, wc, df = centre @ z, centre @ w, len(w) - intercepts.shape[1]
    found = {"opportunity": np.array([wc @ wc / df]), "differential": wc @ zc / df}
    if components:
        E = np.linalg.svd(zc, full_matrices=False)[2][:components].T
        scores = z @ E
        Gamma = np.zeros((components, components))
        entries = slopes(w, intercepts, others, scores, quadratic(scores))
        for (i, j), value in zip(pairs(components), entries, strict=True):
            Gamma[i, j] = Gamma[j, i] = value
        gamma = np.array([(E @ Gamma @ E.T)[pair] for pair in pairs(len(traits))])
        return found | {"beta": E @ slopes(w, intercepts, others, scores), "gamma": gamma}
    products = np.column_stack([zc[:, i] * zc[:, j] for i, j in pairs(len(traits))])
    return found | {
        "beta": slopes(w, intercepts, others, z),
        "gamma": slopes(w, intercepts, others, z, quadratic(z)),
        "quadratic_differential": wc @ products / df,
    }


def episodes(table, fitness, traits):
    z = ((table[traits] - table[traits].mean()) / table[traits].std()).to_numpy()
    totals = np.cumprod(table[fitness].fillna(0).to_numpy(), axis=1)
    weights = np.column_stack([np.ones(len(z)), totals])
    means = np.array([np.average(z, axis=0, weights=c) for c in weights.T])
    P = [np.atleast_2d(np.cov(z.T, aweights=c, ddof=0)) for c in weights.T]
    S = np.vstack([np.diff(means, axis=0), means[-1] - means[0]])
    opportunity = []
    for k, name in enumerate(fitness):
        W, c = table[name].fillna(0), weights[:, k]
        opportunity.append(np.average((W / np.average(W, weights=c) - 1) ** 2, weights=c))
    return {
        "differential": S.ravel(),
        "beta": np.linalg.solve(P[0], S.T).T.ravel(),
        "beta_conditional": np.ravel([np.linalg.solve(P[k], S[k]) for k in range(len(fitness))]),
        "opportunity": np.array([*opportunity, totals[:, -1].var() / totals[:, -1].mean() ** 2]),
    }


def jackknife(table, estimator, unit=None, strata=None, only=None):
    """Standard errors from leaving out each row, or each level of `unit`, within strata."""
    units = table[unit] if unit else pd.Series(table.index, table.index)
    variance = {}
    for stratum, members in units.groupby(table[strata] if strata else np.zeros(len(table))):
        refits = [estimator(table[units != one]) for one in members.unique()]
        m, share = len(refits), 1 if stratum == only else len(members) / len(table)
        for name in refits[0]:
            spread = (
                np.var([refit[name] for refit in refits], axis=0, ddof=1) * (m - share) ** 2 / m
            )
            variance[name] = variance.get(name, 0) + spread
    return {name: np.sqrt(total) for name, total in variance.items()}


def tabular_relationships(parents):
    """Parents come before their offspring, and -1 is unknown."""
    A = np.zeros((len(parents) + 1,) * 2)
    for i, (dam, sire) in enumerate(parents):
        A[i, :i] = A[:i, i] = (A[dam, :i] + A[sire, :i]) / 2
        A[i, i] = 1 + A[dam, sire] / 2
    return A[:-1, :-1]
