"""The compiled filter and Laplace's method, against slow and obvious twins."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import multivariate_normal, norm, truncnorm

import fitscape as fs
from fitscape.engine.response.series import truncation_giving, truncation_keeping

RECORDS = fs.simulate.response(2, 7, 30, controls=1, seed=4).query(
    "not (line == 'up1' and generation > 5) and not (line == 'control1' and generation == 3)"
)
START = {"mu1": 20.1, "VA1": 0.35, "VE1": 0.6}
EVERYTHING = {"Ne": 9, "n_loci": 5, "VM": 0.01, "kg": -0.1, "kc": 0.15, "theta": 20.4, "s": -0.1}
EVERYTHING |= {"ka": 0.8, "epsilon": 0.07, "Veps": 0.2, "d1": -0.03}
MECHANISMS = ["drift", "mutation", "loci", "epistasis", "natural_selection", "conditional"]
MECHANISMS += ["genetic_canalization", "environmental_canalization", "free_optimum"]


def generations(own):
    """Each generation's values, beta and delta."""
    for t in range(1, own["generation"].max() + 1):
        rows = own[own["generation"] == t]
        y, bred = rows["phenotype"], rows["phenotype"][rows["selected"] == 1]
        selection = ((bred.mean() - y.mean()) / y.var(), bred.var() / y.var() - 1)
        yield y.to_numpy(), *(selection if len(bred) else (0, 0))


def twin(p, power=1, mutation=lambda mu, VA, VP: 1):
    total = 0
    for _, own in RECORDS.groupby("line"):
        mu, G, d, VE = p["mu1"], p["VA1"] - p["d1"], p["d1"], p["VE1"]
        for y, beta, delta in generations(own):
            VA = G + d
            VP = VA + VE + (p["epsilon"] ** 2 + p["Veps"]) * VA**2 / 2
            total += norm.logpdf(y, mu, np.sqrt(VP)).sum()
            new = mu + VA * (p["ka"] * beta + p["s"] * (mu - p["theta"]))
            D = abs(new - p["theta"]) ** power - abs(mu - p["theta"]) ** power
            Q, kept = delta * VA**2 / VP, 1 - 1 / p["Ne"]
            G = G * (1 - 0.5 / p["Ne"]) * np.exp(p["kg"] * D) + kept * Q / (2 * p["n_loci"])
            G += p["VM"] * mutation(mu, VA, VP) + 2 * p["epsilon"] * VA * (new - mu)
            d, VE, mu = kept * (d + (1 - 1 / p["n_loci"]) * Q) / 2, VE * np.exp(p["kc"] * D), new
    return total


@pytest.mark.parametrize(
    ("options", "name", "changes"),
    [
        ({}, "VM", {}),
        ({"distance": "squared"}, "VM", {"power": 2}),
        ({"mutation_scale": "mean"}, "IM", {"mutation": lambda mu, VA, VP: mu**2}),
        ({"mutation_scale": "phenotypic"}, "hm2", {"mutation": lambda mu, VA, VP: VP}),
        ({"mutation_scale": "environmental"}, "hm2", {"mutation": lambda mu, VA, VP: VP - VA}),
    ],
)
def test_recursion(options, name, changes):
    p = START | EVERYTHING | ({"VM": 2e-5} if name == "IM" else {})
    held = {name if key == "VM" else key: value for key, value in p.items()}
    ours = fs.response_model(RECORDS, fixed=held, **options).loglik
    assert ours == pytest.approx(twin(p, **changes), abs=1e-8)


@pytest.mark.parametrize("shared", [False, True])
def test_filter_is_the_joint_normal_density(shared):
    VA, VE, s, theta, Vme, N = 0.35, 0.6, -0.2, 20.3, 0.05, 7
    rows = []
    for i, (_, own) in enumerate(RECORDS.groupby("line")):
        mu, loadings = 20.1, np.zeros((3, 7))
        for t, (y, beta, _) in enumerate(generations(own)):
            rows += [(value, mu, t if shared else 7 * i + t, loadings.ravel()) for value in y]
            mu, loadings = mu + VA * (beta + s * (mu - theta)), loadings * (1 + VA * s)
            loadings[i, t] = np.sqrt(VA / N)
    y, mean, place, Z = map(np.array, zip(*rows, strict=True))
    V = Z @ Z.T + Vme * (place[:, None] == place) + (VA + VE) * np.eye(len(y))
    held = START | {"s": s, "theta": theta, "Vme": Vme}
    options = {"breeders": N, "variance_drifts": False, "shared_environment": shared}
    ours = fs.response_model(RECORDS, "random_drift", fixed=held, **options).loglik
    assert ours == pytest.approx(multivariate_normal.logpdf(y, mean, V), abs=1e-8)


def test_laplace():
    line = RECORDS.query("line == 'up1' and generation < 5")
    steps, N, kc = list(generations(line)), 12, 0.2

    def h(z):
        mu, G, d, total = 20.1, 0.35, 0, z @ z / 2
        for (y, beta, delta), u, w in zip(steps, [*z[:3], 0], [*z[3:], 0], strict=True):
            VA = G + d
            VP = VA + 0.6 * np.exp(kc * (mu - 20.1) ** 2)
            total -= norm.logpdf(y, mu, np.sqrt(VP)).sum()
            mu, factor = mu + VA * beta + np.sqrt(VA / N) * u, 1 + np.sqrt(2 / (N - 1)) * w
            G, d = G * factor, (d + delta * VA**2 / VP) / 2 * factor
        return total

    z, E = minimize(h, np.zeros(6), tol=1e-9, jac="3-point").x, 1e-3 * np.eye(6)
    H = [[h(z + a + b) - h(z + a - b) - h(z - a + b) + h(z - a - b) for a in E] for b in E]
    expected = -h(z) - np.linalg.slogdet(np.array(H) / 4e-6)[1] / 2
    options = {"fixed": START | {"kc": kc}, "breeders": N, "distance": "squared"}
    ours = fs.response_model(line, ["bulmer", "random_drift"], **options).loglik
    assert ours == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"mechanisms": MECHANISMS, "free_disequilibrium": True, "shared_environment": True},
        {"mechanisms": MECHANISMS[:5], "scale": "evolvability"},
        {"mechanisms": ["bulmer", "macro_environment"], "trend": "lag3", "scale": "heritability"},
        {"mechanisms": [*MECHANISMS[:5], *MECHANISMS[6:8], "random_drift"], "trend": "lag2"},
    ],
)
def test_gradients_are_exact(options, rng):
    from fitscape.engine.response.laplace import Laplace
    from fitscape.engine.response.model import Model
    from fitscape.engine.response.problem import Problem

    model = Model(**options | {"mechanisms": tuple(options["mechanisms"])})
    drifting = fs.response_model(RECORDS)._fit.drifting
    form, p = model.form.copy(), model.given(20, 1)
    form[-1], p[1:3] = not model.is_random, (0.3, 0.7)
    kind = Laplace if model.is_random else Problem
    problem = kind(drifting.problem.series, form, p, model.free, model.tied, False)
    x = problem.x_of(p) + rng.uniform(0.01, 0.03, len(model.free))
    x[x > 1] -= 0.1
    steps = 1e-5 * np.eye(len(x))
    still = problem.holding(problem.free, p)
    heights = [
        [replace(still, given=problem.p_of(x + way * step)).at(x[:0]).loglik for step in steps]
        for way in (1, -1)
    ]
    assert_allclose(problem.at(x).gradient, np.subtract(*heights) / 2e-5, rtol=1e-5, atol=1e-5)


def test_truncation():
    kept = np.array([1e-4, 0.05, 0.5, 0.99])
    i, delta = truncation_keeping(kept)
    assert_allclose([i, delta + 1], truncnorm.stats(norm.isf(kept), np.inf), rtol=1e-8)
    assert_allclose(truncation_giving(i), [kept, delta], rtol=1e-7)
    assert truncation_giving(np.zeros(1))[1] == 0
