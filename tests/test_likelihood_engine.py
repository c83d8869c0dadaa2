"""Each kernel against a dense twin, and each gradient against differences, on random designs."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, linalg, optimize, sparse, special, stats

from fitscape.engine.likelihood import ordering
from fitscape.engine.likelihood.design import Design, Effects
from fitscape.engine.likelihood.families import Binomial, Gaussian, NegativeBinomial, Poisson
from fitscape.engine.likelihood.fitting import fit
from fitscape.engine.likelihood.laplace import Laplace, Problem
from fitscape.engine.likelihood.quadrature import Quadrature

seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)
seeds = given(seed=st.integers(0, 10**6))


def random_design(rng, n=40, most_levels=14, terms=None):
    effects = []
    for _ in range(terms or rng.integers(1, 4)):
        count, d = int(rng.integers(2, most_levels)), rng.integers(1, 4)
        term = Effects(
            rng.integers(count, size=n), count, rng.normal(size=(d, n)), rng.random() < 0.6
        )
        if rng.random() < 0.3:
            T = np.eye(count) - 0.5 * np.tril(rng.random((count, count)) < 2 / count, -1)
            term = replace(
                term, precision=sparse.csr_array(1.5 * T.T @ T), log_determinant=count * np.log(1.5)
            )
        effects.append(term)
    return Design(rng.normal(size=(2, n)), rng.normal(0, 0.2, n), effects)


def dense(design, A):
    """A as (size, n), and the prior precision."""
    full, Q = np.zeros((design.size, A.shape[1])), np.eye(design.size)
    full[design.index, np.arange(A.shape[1])] = A
    for term, places in zip(design.terms, design.places, strict=True):
        for place in places if term.precision is not None else []:
            Q[np.ix_(place, place)] = term.precision.toarray()
    return full, Q


@seeded
@seeds
@pytest.mark.parametrize(("n", "levels"), [(40, 14), (400, 400)])
def test_factor_solve_and_selected_inverse(seed, n, levels):
    rng = np.random.default_rng(seed)
    design, w = random_design(rng, n, levels), rng.random(n)
    A, Q = dense(design, design.Z)
    H, right, Y = Q + A * w @ A.T, rng.normal(size=(design.size, 3)), rng.normal(size=(2, n))
    factor, inverse = design.factorise(design.Z, design.Z, w), np.linalg.inv(H)
    assert_allclose(factor.log_determinant, np.linalg.slogdet(H)[1])
    assert_allclose(factor.solve(right), inverse @ right, atol=1e-10)
    assert_allclose(
        design.inverse_times(factor, design.Z),
        (inverse @ A)[design.index, np.arange(n)],
        atol=1e-10,
    )
    assert_allclose(design.to_effects(design.Z, Y, w), A * w @ Y.T, atol=1e-12)
    assert_allclose(design.to_rows(design.Z, right), right.T @ A, atol=1e-12)
    assert_allclose(design.penalty(right[:, 0]), right[:, 0] @ Q @ right[:, 0])

    index = design.indexed([rng.integers(term.count, size=n) for term in design.terms])
    new = np.zeros_like(A)
    new[index, np.arange(n)] = design.Z
    assert_allclose(factor.quadratic_forms(index, design.Z), np.diag(new.T @ inverse @ new))


def test_ordering_keeps_a_ring_of_levels_sparse(rng):
    """Each level of the first term links two neighbours of the second, which are shuffled."""
    shuffled, link = rng.permutation(2000), np.repeat(np.arange(4000), 2)
    second = shuffled[(link // 2 + np.arange(8000) % 2) % 2000]
    order = ordering.level_order([link, second], [4000, 2000], [None, None])
    assert sorted(order) == list(range(6000))
    ones = np.ones((1, 8000))
    design = Design(
        ones, ones[0], [Effects(link, 4000, ones, True), Effects(second, 2000, ones, True)]
    )
    assert len(design.pattern.zeros()) < 4 * 6000


def random_observations(rng, kind, n):
    """The engine's model, its own parameters, and each row's log density from SciPy."""
    y = rng.poisson(2.0, n).astype(float)
    if kind == "binomial":
        trials = y + rng.integers(1, 3, n)
        model = Binomial(y, trials, Binomial.log_choices(y, trials))
        return model, [], lambda eta, own: stats.binom.logpmf(y, trials, special.expit(eta))
    if kind == "poisson":
        model = Poisson(y, np.ones(n), -Poisson.log_factorials(y))
        return model, [], lambda eta, own: stats.poisson.logpmf(y, np.exp(eta))
    if kind == "negative binomial":
        return (
            NegativeBinomial(y),
            [0.4],
            lambda eta, own: stats.nbinom.logpmf(y, 1 / own, 1 / (1 + own * np.exp(eta))),
        )
    logged = kind == "trend"
    D = (
        np.vstack([np.ones(n), rng.normal(size=n)])
        if logged
        else np.eye(2)[:, np.arange(n) % 2].copy()
    )
    link = np.exp if logged else np.positive
    return (
        Gaussian(y, D, logged, np.ones(2)),
        [0.7, 0.3],
        lambda eta, own: stats.norm.logpdf(y, eta, np.sqrt(link(own @ D))),
    )


def random_theta(rng, covariance):
    root = rng.normal(0, 0.3, (covariance.m, covariance.m))
    return (root @ root.T + 0.05 * np.eye(covariance.m))[covariance.i, covariance.j]


def dense_laplace(problem, parameters, density):
    """By a general optimiser and numerical derivatives. Beta is an unknown unless it is outer."""
    design, (beta, theta, own) = problem.design, (parameters[part] for part in problem.parts)
    A, Q = dense(design, np.linalg.cholesky(design.covariance.matrix(theta)).T @ design.Z)
    known, q = design.offset + (beta @ design.X if len(beta) else 0), len(Q)
    M, P = (
        (A, Q) if len(beta) else (np.vstack([A, design.X]), linalg.block_diag(Q, np.zeros((2, 2))))
    )

    def parts(u, h=2e-3):
        f = np.array([density(known + u @ M + k * h, own) for k in (-2, -1, 0, 1, 2)])
        score, w = [1, -8, 0, 8, -1] @ f / (12 * h), [1, -16, 30, -16, 1] @ f / (12 * h * h)
        return u @ P @ u / 2 - f[2].sum(), P @ u - M @ score, P + M * w @ M.T

    u = optimize.minimize(lambda u: parts(u)[:2], np.zeros(len(M)), jac=True, method="L-BFGS-B").x
    for _ in range(3):
        u -= np.linalg.solve(parts(u)[2], parts(u)[1])
    depth, _, H = parts(u)
    H = H if problem.restricted else H[:q, :q]
    return (
        -depth
        + (np.linalg.slogdet(Q)[1] - np.linalg.slogdet(H)[1] + (len(H) - q) * np.log(2 * np.pi)) / 2
    )


def differences(value, x, h=1e-5):
    return np.array([(value(x + h * e) - value(x - h * e)) / (2 * h) for e in np.eye(len(x))])


@settings(seeded, max_examples=8)
@seeds
@pytest.mark.parametrize("restricted", [False, True])
@pytest.mark.parametrize("kind", ["groups", "trend", "binomial", "poisson", "negative binomial"])
def test_likelihood_and_its_gradient(seed, kind, restricted):
    rng = np.random.default_rng(seed)
    design, (model, own, density) = random_design(rng), random_observations(rng, kind, 40)
    problem = Problem(design, model, restricted, not (restricted or model.is_quadratic))
    x = np.concatenate(
        [[0.2, -0.1] * problem.outer_beta, random_theta(rng, design.covariance), own]
    )
    point = Laplace(problem, x, model.first_eta())
    assert_allclose(point.loglik, dense_laplace(problem, x, density), atol=1e-6, rtol=0)
    numerical = differences(lambda x: Laplace(problem, x, point.eta).loglik, x)
    assert_allclose(point.gradient, numerical, rtol=1e-5, atol=1e-5)


@seeded
@seeds
@pytest.mark.parametrize("kind", ["groups", "binomial", "negative binomial"])
def test_gradient_where_every_variance_is_zero(seed, kind):
    rng = np.random.default_rng(seed)
    design, (model, own, _) = random_design(rng), random_observations(rng, kind, 40)
    problem = Problem(design, model, model.is_quadratic, not model.is_quadratic)
    beta, own = [0.2, -0.1] * problem.outer_beta, np.multiply(own, model.is_quadratic)
    x = np.concatenate([beta, np.zeros(len(design.covariance)), own])
    inwards = np.concatenate([beta, random_theta(rng, design.covariance), own + 0.1])
    point = Laplace(problem, x, model.first_eta())
    f = [Laplace(problem, x + h * inwards, point.eta).loglik for h in (1e-6, 2e-6)]
    assert_allclose(
        point.gradient @ inwards, (4 * f[0] - f[1] - 3 * point.loglik) / 2e-6, rtol=1e-4, atol=1e-3
    )


@settings(seeded, max_examples=8)
@seeds
@pytest.mark.parametrize("kind", ["binomial", "poisson"])
def test_quadrature_and_its_gradient(seed, kind):
    rng = np.random.default_rng(seed)
    level, z = np.arange(24) % 6, rng.normal(1, 0.3, 24)
    design = Design(rng.normal(size=(2, 24)), np.zeros(24), [Effects(level, 6, z[None], True)])
    model, _, density = random_observations(rng, kind, 24)
    problem, x = Problem(design, model, False, True), np.array([0.2, -0.1, 1.5])

    def at(x, nodes):
        return Quadrature(problem, x, model.first_eta(), nodes)

    grid = np.linspace(-8, 8, 801)
    heights = density(x[:2] @ design.X + grid[:, None] * z, None) @ np.eye(6)[level]
    exact = integrate.trapezoid(np.exp(heights.T) * stats.norm.pdf(grid, 0, 1.5**0.5), grid)
    assert_allclose(at(x, 41).loglik, np.log(exact).sum(), atol=1e-6, rtol=0)
    assert_allclose(at(x, 1).loglik, Laplace(problem, x, model.first_eta()).loglik)
    for nodes in (1, 2, 9):
        assert_allclose(
            at(x, nodes).gradient,
            differences(lambda x, k=nodes: at(x, k).loglik, x),
            rtol=1e-5,
            atol=1e-5,
        )


@pytest.mark.parametrize("kappa", [0, 1e-9, 1e-4, 0.5, 50])
def test_negative_binomial_at_extremes(kappa):
    y = np.array([0.0, 3, 999, 1000, 1001, 250_000])
    i = np.concatenate([np.arange(count) for count in y])
    expected = [np.log1p(i * kappa).sum(), (i / (1 + i * kappa)).sum()]
    assert_allclose(NegativeBinomial(y).rising(kappa), expected, rtol=1e-10)


@dataclass
class TwoTraits:
    """Rows 2i and 2i + 1 are one individual's traits, whose residuals have precision W."""

    y: np.ndarray
    W: np.ndarray
    eta: np.ndarray = None
    is_quadratic, start, lower = True, np.empty(0), np.empty(0)

    def first_eta(self):
        return self.y

    def at(self, eta, own):
        return replace(self, eta=eta)

    def weigh(self, M):
        return (M.reshape(-1, 2) @ self.W).reshape(M.shape)

    @property
    def score(self):
        return self.weigh(self.y - self.eta)

    @property
    def loglik(self):
        errors = (self.y - self.eta).reshape(-1, 2)
        return stats.multivariate_normal(cov=np.linalg.inv(self.W)).logpdf(errors).sum()

    def own_gradient(self, spread, shift):
        return self.start

    def own_directions(self, score):
        return np.empty((0, len(score)))

    def own_information(self, squares, gradient):
        return self.start, self.start


def test_weights_in_blocks_need_no_second_engine(rng):
    R, traits, level = np.array([[1, 0.6], [0.6, 2]]), np.tile(np.eye(2), 60), np.arange(120) // 6
    y = rng.normal(0, 2, (2, 20))[np.arange(120) % 2, level] + rng.normal(size=120)
    design = Design(traits, np.zeros(120), [Effects(level, 20, traits, True)])
    point = fit(design, TwoTraits(y, np.linalg.inv(R)), restricted=False).point

    def exact(theta):
        V = np.kron(np.eye(20), np.kron(np.ones((3, 3)), design.covariance.matrix(theta)))
        return stats.multivariate_normal(point.beta @ traits, V + np.kron(np.eye(60), R)).logpdf(y)

    assert_allclose(point.loglik, exact(point.theta))
    assert_allclose(differences(exact, point.theta), 0, atol=2e-3)


@settings(seeded, max_examples=40)
@seeds
@pytest.mark.parametrize("kind", ["groups", "binomial"])
def test_no_general_optimiser_finds_a_higher_point_nearby(seed, kind):
    """The responses are noise, so most of these optima are on a boundary."""
    rng = np.random.default_rng(seed)
    design, (model, _, _) = random_design(rng, 80, terms=2), random_observations(rng, kind, 80)
    point = fit(design, model, restricted=model.is_quadratic).point
    covariance, theta = design.covariance, point.problem.parts[1]
    free = covariance.matrix(np.ones(len(covariance))) > 0

    def depth(root):
        x, L = point.parameters.copy(), root.reshape(free.shape) * free
        x[theta] = (L @ L.T)[covariance.i, covariance.j]
        other = Laplace(point.problem, x, point.eta)
        S = covariance.matrix(other.gradient[theta])
        return -other.loglik, -((S + np.diag(np.diag(S))) @ L * free).ravel()

    start = linalg.sqrtm(covariance.matrix(point.theta) + 1e-4 * np.eye(covariance.m)).real
    assert -optimize.minimize(depth, start.ravel(), jac=True).fun < point.loglik + 1e-6
