"""The sampler against slow and obvious twins, and on a known truth."""

from dataclasses import replace

import bayes_studies
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fitscape as fs
from fitscape.engine.likelihood.families import Gaussian
from fitscape.engine.sampling.chains import Sampler
from fitscape.engine.sampling.space import MatrixPrior, Space
from fitscape.engine.sampling.summaries import Summary
from fitscape.engine.sampling.surrogate import Surrogate


def on_a_grid(y, X, among, within, log_prior):
    """For V = among + diag(within) at each point: weights, and the normal posteriors given it."""
    V = among + within[:, None] * np.eye(len(y))
    W = np.linalg.inv(V)
    of_beta = np.linalg.inv(X.T @ W @ X)
    beta = np.einsum("gpq,gq->gp", of_beta, X.T @ W @ y)
    P = W - W @ X @ of_beta @ X.T @ W
    height = log_prior + (np.linalg.slogdet(of_beta)[1] - np.linalg.slogdet(V)[1] - P @ y @ y) / 2
    weights = np.exp(height - height.max())
    return weights / weights.sum(), beta, of_beta, P


def assert_means(fit, draws, truths):
    for values, truth in zip(draws, truths, strict=True):
        found = fit.summarise(values)
        assert abs(found["mean"] - truth) < 4 * found["mcse"]


def grid(*axes):
    return (values.ravel() for values in np.meshgrid(*axes))


@pytest.mark.parametrize(
    "spoilt", [False, True], ids=["as it is", "with a wrong surrogate, and in parts"]
)
def test_one_grouping_by_quadrature(spoilt, monkeypatch):
    if spoilt:
        monkeypatch.setattr(Sampler, "_split_if_sticky", lambda s, rng: replace(s, parts=2))
        monkeypatch.setattr(
            Surrogate,
            "refitted",
            lambda s, *_: replace(s, gradient=s.gradient + 1, information=s.information / 2),
        )
    table = fs.simulate.mixed(7, 4, seed=3).drop(index=[0, 1, 2, 5, 9, 10])
    y, X = table["y"].to_numpy(), np.column_stack([np.ones(len(table)), table["x"]])
    Z = pd.get_dummies(table["group"]).to_numpy(float)
    scale = np.std(y - X @ np.linalg.lstsq(X, y)[0])
    a, e = grid(np.arange(0.02, 6, 0.04) * scale, np.arange(0.2, 2.5, 0.04) * scale)
    prior = stats.t.logpdf(a / scale, 2) + stats.t.logpdf(e / scale, 2)
    among, within = a[:, None, None] ** 2 * (Z @ Z.T), np.outer(e**2, np.ones(len(y)))
    w, beta, of_beta, P = on_a_grid(y, X, among, within, prior)

    fit = fs.mixed(table, "y ~ x + (1 | group)", method="bayes", chains=2, draws=800)
    draws = fit.draws
    assert_means(
        fit,
        [draws["variance of group"] ** 0.5, draws["variance of residual"]],
        [w @ a, w @ e**2],
    )
    assert_means(
        fit,
        [draws["x"], draws["x"] ** 2],
        [w @ beta[:, 1], w @ (beta[:, 1] ** 2 + of_beta[:, 1, 1])],
    )
    u = a[:, None] ** 2 * (P @ y @ Z)
    squares = u**2 + a[:, None] ** 2 - a[:, None] ** 4 * np.einsum("nq,gnm,mq->gq", Z, P, Z)
    sds = np.sqrt(w @ squares - (w @ u) ** 2)
    assert_allclose(fit.effects["estimate"] / sds, w @ u / sds, atol=0.1)
    assert_allclose(fit.effects["std_error"], sds, rtol=0.08)

    errors = e[:, None] ** 2 * (P @ y)
    unsure = len(y) - e**2 * np.trace(P, axis1=1, axis2=2)
    mean = w @ (len(y) * np.log(2 * np.pi * e**2) + (errors**2).sum(axis=1) / e**2 + unsure)
    at_means = -2 * stats.norm.logpdf(w @ errors, 0, np.sqrt(w @ e**2)).sum()
    assert abs(fit.dic - (2 * mean - at_means)) < 4 * fit.dic_error < 1.5


def test_a_residual_trend_by_quadrature(rng):
    x = rng.uniform(10, 20, 12)
    y = x + rng.normal(size=12) * np.exp(x / 8)
    X, z = np.column_stack([np.ones(12), x]), (x - x.mean()) / x.std()
    scale = np.std(y - X @ np.linalg.lstsq(X, y)[0])
    sd, trend = grid(np.arange(0.1, 5, 0.05) * scale, np.arange(-6, 6, 0.2))
    prior = stats.t.logpdf(sd / scale, 2) + stats.norm.logpdf(trend, 0, 2)
    within = sd[:, None] ** 2 * np.exp(np.outer(trend, z))
    w = on_a_grid(y, X, 0, within, prior)[0]

    fit = fs.mixed({"x": x, "y": y}, "y ~ x", residual="x", method="bayes", chains=2, draws=600)
    level, slope = (fit.draws[f"log residual of {term}"] for term in ("(Intercept)", "x"))
    assert_means(
        fit,
        [level + slope * x.mean(), slope * x.std(), (slope * x.std()) ** 2],
        [w @ np.log(sd**2), w @ trend, w @ trend**2],
    )
    assert_allclose(fit.residual_draws({"x": [12.0]})[..., 0], np.exp(level + 12 * slope))


@pytest.mark.parametrize("expanded", [False, True])
def test_the_prior_of_three_effects_is_that_of_its_recipe(expanded, rng):
    N, nu, count = np.array([[1, 0.5, 0], [0, 2, -1], [0.3, 0, 0.7]]), 4.5, 1500
    S = stats.invwishart.rvs(nu, np.eye(3), count, random_state=rng)
    alpha = rng.normal(size=(count, 3)) if expanded else np.ones((count, 3))
    theirs = N @ (alpha[:, :, None] * S * alpha[:, None]) @ N.T

    rows = Gaussian(np.zeros(2), np.ones((1, 2)), False, np.ones(1))
    space = Space([MatrixPrior(N, nu, expanded), MatrixPrior(np.eye(1), 1, False)], rows)
    matrices = space.matrices.copy()
    matrices[:, 1:] = np.eye(3)
    flat, x = Surrogate(space, matrices, np.zeros(7), np.zeros((7, 7)), np.ones(7)), np.zeros(7)
    ours = np.array([space.evaluate(x := flat.walk(x, rng, 700)[0])[0] for _ in range(count)])
    for column, i, j in zip(ours.T, *np.tril_indices(3), strict=False):
        assert stats.ks_2samp(column, theirs[:, i, j]).pvalue > 0.001


def test_diagnostics_are_those_of_arviz():
    """The figures are from ArviZ 0.23.4, for skewed draws with ties and an odd length."""
    z = np.random.default_rng(1).standard_normal((4, 501))
    for t in range(1, 501):
        z[:, t] += 0.8 * z[:, t - 1]
    found = Summary.of(np.exp(z / 2).round(1) * [[1.2], [1], [1], [1]])
    assert_allclose(
        [found.ess_bulk, found.ess_tail, found.r_hat, found.mcse],
        [222.944787, 384.436933, 1.02364918, 0.0857870814],
        rtol=1e-7,
    )


def test_chains_that_differ_in_spread_or_drift_together_have_not_mixed(rng):
    draws = rng.normal(size=(4, 1000))
    assert Summary.of(draws).shortfall < 1
    for bad in (draws * [[2], [1], [1], [1]], draws + np.linspace(0, 1, 1000), draws * 0):
        assert Summary.of(bad).shortfall > 1


def test_intervals_cover_a_known_truth():
    cells = (
        cell for seed in range(16) for cell in bayes_studies.intervals(seed, draws=100).values()
    )
    found = np.array([cell.lower <= cell.truth <= cell.upper for cell in cells])
    assert abs(found.mean() - 0.95) < 3 * np.sqrt(0.05 * 0.95 / found.size)
