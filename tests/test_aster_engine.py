"""The passes over a life history, each against a slow and obvious twin."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import logsumexp

import fitscape as fs
from fitscape.engine.lives.families import Bernoulli, Count, Normal
from fitscape.engine.lives.tree import Likelihood, Tree

COUNTS = [Count(size, least) for size in (np.inf, 0.05, 3.0) for least in (0, 1, 3)]
VALUES = np.arange(3000.0)


def log_pmf(family, theta):
    """From SciPy's distributions."""
    law = (
        stats.nbinom(family.size, -np.expm1(theta))
        if family.has_pole
        else stats.poisson(np.exp(theta))
    )
    logs = np.where(family.least <= VALUES, law.logpmf(VALUES), -np.inf)
    return logs - logsumexp(logs)


@pytest.mark.parametrize("family", COUNTS, ids=str)
def test_cumulants_are_the_moments(family):
    for theta in np.append(np.linspace(-14, -0.05, 40), [] if family.has_pole else [1, 5]):
        p = np.exp(logs := log_pmf(family, theta))
        excess = p @ (VALUES - family.least)
        central = [p @ (VALUES - family.least - excess) ** k for k in (2, 3)]
        c, mean, *rest = np.ravel(family.cumulants(np.array([theta]), third=True))
        assert_allclose([mean, *rest], [family.least + excess, *central], rtol=1e-8)
        y = np.array([family.least + 2.0])
        assert y * theta - c + family.log_base(y, np.ones(1)) == pytest.approx(logs[int(y[0])])
        assert family.theta(np.array([mean])) == pytest.approx(theta, abs=1e-5)


@pytest.mark.parametrize("family", COUNTS, ids=str)
def test_sums_of_draws(family, rng):
    theta = -0.1 if family.has_pole else 1.0
    one, total = np.exp(log_pmf(family, theta)), np.eye(1, len(VALUES))[0]
    c = family.cumulants(np.array([theta]))[0][0]
    for n in range(1, 13):
        total = np.convolve(total, one)[: len(VALUES)]
        for y in n * family.least + np.array([0, 1, 17, 150]):
            ours = y * theta - n * c + family.log_base(np.array([y], float), np.array([n], float))
            assert ours == pytest.approx(np.log(total[y]), abs=1e-9)
    draws = family.draw(np.full(20_000, theta), np.full(20_000, 12.0), rng)
    seen = np.cumsum(np.bincount(draws.astype(int), minlength=len(VALUES))) / len(draws)
    assert np.abs(seen - np.cumsum(total)).max() < 1.7 / np.sqrt(len(draws))


@pytest.mark.parametrize("family", [f for f in COUNTS if f.least], ids=str)
def test_draws_where_rejection_would_stall(family, rng):
    with np.errstate(over="ignore"):
        draws = family.draw(np.repeat([-40.0, -2000.0], 50), np.ones(100), rng)
    assert (draws == family.least).all()


def bushy(conditional):
    families = (
        Bernoulli(),
        Count(2.0, 1),
        Bernoulli(),
        Count(),
        Normal(1.3),
        Count(least=2),
        Bernoulli(),
    )
    return Tree.of((-1, 0, 1, 2, 0, -1, 5), families, conditional)


@pytest.mark.parametrize("conditional", [False, True])
def test_each_derivative_is_that_of_the_last(conditional, rng):
    tree, root, eta = bushy(conditional), np.array([1.0, 4, 9]), rng.normal(0, 0.08, (7, 3))
    y = tree.draw(tree.at(eta, root).theta, root, rng)
    left, right = rng.normal(size=(2, 7, 2, 3))

    def figures(eta):
        at = Likelihood.at(tree, eta, root, y)
        return at.loglik, at.score, (left * at.means.weigh(right.copy(), at.w)).sum()

    at = Likelihood.at(tree, eta, root, y)
    third = at.third(left.copy(), right.copy())
    for j, i in itertools.product(range(7), range(3)):
        step = np.zeros((7, 3))
        step[j, i] = 1e-6
        slopes = [
            (a - b) / 2e-6 for a, b in zip(figures(eta + step), figures(eta - step), strict=True)
        ]
        weighed = at.means.weigh(step[:, None] * 1e6, at.w)[:, 0]
        assert_allclose([at.score[j, i], third[j, i]], slopes[::2], rtol=1e-5, atol=1e-5)
        assert_allclose(weighed, -slopes[1], rtol=1e-5, atol=1e-5)


LIFE = fs.LifeHistory(
    [
        fs.Stage("alive", "bernoulli"),
        fs.Stage("flowers", "truncated_poisson", "alive"),
        fs.Stage("fruits", "bernoulli", "flowers"),
    ]
)
MEANS = {"flowers": 3, "fruits": 0.5}


def plain_loglik(table, phi):
    """One row after another would be too slow; one stage after another is as obvious."""
    fruits = phi[2]
    flowers = phi[1] + np.log1p(np.exp(fruits))
    alive = phi[0] + np.log(np.expm1(np.exp(flowers)))
    rate, on = np.exp(flowers), table["alive"] > 0
    return (
        stats.bernoulli.logpmf(table["alive"], 1 / (1 + np.exp(-alive))).sum()
        + (stats.poisson.logpmf(table["flowers"], rate) - np.log(-np.expm1(-rate)))[on].sum()
        + stats.binom.logpmf(table["fruits"], table["flowers"], 1 / (1 + np.exp(-fruits))).sum()
    )


@pytest.mark.parametrize("shared", [False, True])
def test_laplace_against_dense_matrices(shared):
    design = {"sires": 6, "dams": 2, "sire_variance": 0.2, "dam_variance": 0.2}
    table = fs.simulate.aster(240, LIFE, means=MEANS, seed=5, **design)
    fit = fs.aster(table, LIFE, {"all": "z1"}, sire="sire", dam="dam", shared_variance=shared)
    Z = np.hstack([np.eye(6)[table["sire"] - 1], np.eye(12)[table["dam"] - 1]])
    origin = fit._fit.best.tree.origin

    def laplace(x):
        sd = np.sqrt(np.repeat(np.resize(x[4:], 2), [6, 12]))
        fixed = origin + x[:3, None] + x[3] * table["z1"].to_numpy()

        def derivatives(u, h=1e-4):
            """Of each row's log-likelihood in its effect: its fruits less their mean, and so on."""
            phi = fixed + np.outer([0, 0, 1], Z @ (sd * u))

            def mean(shift):
                p = 1 / (1 + np.exp(-phi[2] - shift))
                rate = np.exp(phi[1]) / (1 - p)
                return p * rate / -np.expm1(-rate) / (1 + np.exp(-phi[0]) / np.expm1(rate))

            V = (mean(h) - mean(-h)) / (2 * h)
            score = sd * (Z.T @ (table["fruits"] - mean(0))) - u
            return phi, score, np.eye(18) + (Z * sd).T * V @ (Z * sd)

        u = np.zeros(18)
        for _ in range(12):
            phi, score, H = derivatives(u)
            u += np.linalg.solve(H, score)
        return plain_loglik(table, phi) - u @ u / 2 - np.linalg.slogdet(H)[1] / 2

    x = np.append(fit.coefficients, fit.variances)
    assert len(x) == 6 - shared == fit.df
    assert fit.loglik == pytest.approx(laplace(x), abs=1e-6)
    errors = fit.tidy()["std_error"].to_numpy()[: len(x)]
    slopes = optimize.approx_fprime(x, laplace, 1e-4 * errors)
    assert np.abs(slopes * errors).max() < 5e-3


def test_rows_in_chunks_and_pools_give_one_answer(monkeypatch):
    table = fs.simulate.aster(3000, LIFE, means=MEANS, seed=1).round()
    effects = {"all": "C(block)", "fitness": "z1 + z2 + offset(z1 / 9)", "alive": "z2"}
    pooled = fs.aster(table, LIFE, effects)
    monkeypatch.setattr("fitscape.models.aster.fit.equal_rows", lambda blocks: (None, None))
    monkeypatch.setattr("fitscape.engine.lives.design._CHUNK_CELLS", 1)
    apart = fs.aster(table, LIFE, effects)
    assert (len(pooled._fit.pooled.rows.chunks), len(apart._fit.pooled.rows.chunks)) == (1, 12)
    assert_allclose(pooled.tidy().iloc[:, 3:7], apart.tidy().iloc[:, 3:7], rtol=1e-7)
    b, z1, z2 = pooled.coefficients.to_numpy(), table["z1"].to_numpy(), table["z2"].to_numpy()
    phi = pooled._fit.best.tree.origin + b[:3, None] + np.array([0, *b[3:5]])[table["block"] - 1]
    phi += np.outer([0, 0, 1], (b[5] + 1 / 9) * z1 + b[6] * z2) + np.outer([1, 0, 0], b[7] * z2)
    assert pooled.loglik == pytest.approx(plain_loglik(table, phi), abs=1e-7)


def recedes(table, M):
    """A programme over every history that is extreme: can any be ruled out at no cost?"""
    corners = np.array([(0, 0, 0), (1, 1, 0), (1, 1, 1)])
    rays = np.array([(0, 1, 0), (0, 1, 1)])
    y = table[list(LIFE.names)].to_numpy()
    A = np.vstack([np.vstack([corners - own, rays]) @ m for own, m in zip(y, M, strict=True)])
    return optimize.linprog(A.sum(axis=0), A, np.zeros(len(A)), bounds=(-1, 1)).fun < -1e-7


def test_an_estimate_is_refused_exactly_when_none_exists():
    verdicts = []
    for seed in range(150):
        table = fs.simulate.aster(
            8 + seed // 10, LIFE, means={"flowers": 1.3, "fruits": 0.3}, blocks=2, seed=seed
        )
        fit = fs.aster(
            table, LIFE, {"fitness": "C(block) + z1", "alive": "z2", "flowers": "C(block)"}
        )
        columns = [
            (2, table["block"] - 1),
            (2, table["z1"]),
            (0, table["z2"]),
            (1, table["block"] - 1),
        ]
        columns += [(j, np.ones(len(table))) for j in range(3)]
        M = np.stack([np.outer(x, np.eye(3)[j]) for j, x in columns], axis=2)
        verdicts.append(recedes(table, M))
        assert fit.estimate_exists != verdicts[-1]
        means = fit.predict(scale="mean")["estimate"].to_numpy()
        assert_allclose(np.einsum("nj,njk->k", table[list(LIFE.names)] - means, M), 0, atol=1e-6)
    assert 20 < sum(verdicts) < 130


@pytest.mark.parametrize(
    "scale", ["fitness", "mean", "conditional_mean", "canonical", "conditional_canonical"]
)
@pytest.mark.parametrize("conditional", [False, True])
def test_delta_method_against_differences(scale, conditional):
    table = fs.simulate.aster(200, LIFE, means=MEANS, seed=2)
    fit = fs.aster(table, LIFE, {"all": "z1", "fitness": "z2"}, conditional=conditional)
    best, new = fit._fit.best, table.head(3)

    def at(beta):
        moved = replace(fit._fit, best=replace(best, peak=replace(best.peak, beta=beta)))
        parameters = type(fit._parameters)(fit._parameters.model, moved, True)
        return replace(fit, _parameters=parameters).predict(new, scale=scale)["estimate"].to_numpy()

    steps = 1e-4 * fit._parameters.predictor.root.T
    slopes = np.array([(at(best.beta + step) - at(best.beta - step)) / 2e-4 for step in steps])
    assert_allclose(
        fit.predict(new, scale=scale)["std_error"], np.linalg.norm(slopes, axis=0), rtol=1e-6
    )
