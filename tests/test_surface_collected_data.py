"""Fitness surfaces against mgcv, gsg and aster, on collected data."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_meets, pick, reference, shared
from numpy.testing import assert_allclose
from scipy.special import logit

import fitscape as fs

LAMBS = ["WEIGHT", "HINDLEG", "HORNLEN", "lnKeds"]
LEAVES = ["LOGLVS", "LOGSLA"]


def assert_gradients(result, theirs, errors, atol):
    for name in ("beta", "gamma") if "gamma" in theirs else ("beta",):
        assert_meets(pick(result, name), theirs[name], atol)
        assert_meets(pick(result, name, "std_error"), theirs[f"{name}_{errors}"], atol)


@pytest.mark.parametrize("sex", ["female", "male"])
@pytest.mark.parametrize(
    ("case", "shape"), [("nine_traits", "linear"), ("three_traits_quadratic", "quadratic")]
)
def test_logistic(sex, case, shape):
    theirs = reference("gradients/bumpus_logistic")[sex][case]
    traits = list(theirs["b"])
    fit = fs.surface(shared("data/bumpus.csv"), "survived", traits, shape, by="sex").groups[sex]
    assert fit.loglik == pytest.approx(theirs["log_likelihood"], abs=1e-6)
    assert fit.coefficients["(Intercept)"] == pytest.approx(theirs["intercept"], abs=1e-6)
    for ours, ending in ((fit.coefficients, ""), (fit.std_errors, "_se")):
        assert_meets(ours[traits], theirs[f"b{ending}"], 1e-6)
        if shape == "quadratic":
            assert_meets(ours.iloc[4:], theirs[f"g{ending}"], 1e-6)
    table = fit.gradients(errors="delta").tidy().set_index("term")
    for name in ("beta", "gamma") if shape == "quadratic" else ("beta",):
        assert_meets(table.query("quantity == @name")["estimate"], theirs[name], 1e-6)
        assert_meets(table.query("quantity == @name")["std_error"], theirs[f"{name}_se"], 1e-6)


@pytest.mark.parametrize(
    ("name", "case", "data", "fitness", "within"),
    [
        ("neonatal_spline", "cubic", "human_neonatal", "nns", 0.15),
        ("neonatal_surface", "tensor", "human_neonatal", "nns", 0.2),
        ("soay_splines", "weight", "soay_lambs", "W", 0.12),
        ("soay_splines", "additive", "soay_lambs", "W", None),
    ],
)
def test_splines(name, case, data, fitness, within):
    theirs = reference(f"gradients/{name}")[case]
    values, traits = theirs["fit"], list(theirs["gradients"]["beta"])
    fit = fs.surface(shared(f"data/{data}.csv"), fitness, traits)
    found = fit.predict(values["grid"])
    assert_allclose(logit(found["estimate"]), values["link"], atol=1e-3)
    slope = found["estimate"] * (1 - found["estimate"])
    assert_allclose(found["std_error"] / slope, values["link_se"], atol=1e-3)
    assert_allclose([fit.df, -2 * fit.loglik], [values["edf_total"], values["deviance"]], atol=0.01)
    assert_gradients(fit.gradients(errors="delta"), theirs["gradients"], "se_delta", 1e-4)

    solved, (means, sds) = fit._first.solved, fit._first.scale
    for j, trait in enumerate(traits):
        assert_allclose(means[j] + sds[j] * solved.shape.knots[j], values["knots"][trait])
    optimum, theta = solved.fit.optimum, solved.effects.point.theta
    for factor, rise in values["score_rise_if_every_lambda_is_multiplied_by"].items():
        fall = optimum.point.loglik - optimum.near(theta / float(factor)).loglik
        assert fall == pytest.approx(rise, abs=1e-3)
    if "lambda" in values:
        smoothing = solved.shape.smooths[0].sizes[0] / theta[0] * sds[0] ** 3
        assert smoothing == pytest.approx(values["lambda"][traits[0]], rel=0.01)
    if "optimum" in theirs:
        assert fit.optimum().point.item() == pytest.approx(theirs["optimum"], abs=1e-3)
    if within:
        errors = fit.gradients(errors="bootstrap", replicates=500).tidy()["std_error"].dropna()
        assert_allclose(errors, list(theirs["gsg"]["se"].values()), rtol=within)


def test_other_bases_give_much_the_same():
    infants, curves = shared("data/human_neonatal.csv"), reference("gradients/neonatal_spline")
    fit = fs.surface(infants, "nns", "bw")
    for theirs in (curves["thin_plate"], curves["ubre"]):
        assert_allclose(
            fit.predict(theirs["fit"]["grid"])["estimate"], theirs["fit"]["fitness"], atol=0.03
        )
        assert_gradients(fit.gradients(errors="delta"), theirs["gradients"], "se_delta", 0.003)
    assert_meets(pick(fit, "least_squares_beta"), curves["least_squares"]["linear"]["beta"])
    assert "bw has a skew of -0.6" in " ".join(repr(fit).split())
    theirs = reference("gradients/neonatal_surface")["thin_plate"]["gradients"]
    found = fs.surface(infants, "nns", ["bw", "gest"])
    assert_meets(pick(found, "beta"), theirs["beta"], 0.002)
    assert_meets(pick(found, "gamma"), theirs["gamma"], 0.015)


def test_pursuit():
    theirs = reference("gradients/soay_projection_pursuit")
    fit = fs.surface(shared("data/soay_lambs.csv"), "W", LAMBS, "pursuit")
    assert fit._first.solved.shape.lines[0] @ list(theirs["direction"].values()) > 0.99
    assert -2 * fit.loglik == pytest.approx(theirs["deviance"], abs=1)
    beta = fit.gradients(errors="delta").beta
    assert_allclose(beta, [theirs["gradients"][f"B-{trait}"] for trait in LAMBS], atol=0.01)


def partridge_peas(traits, shape):
    fruit = fs.Stage("fruit", "truncated_negative_binomial", "fecund", size=2.46)
    life = fs.LifeHistory([fs.Stage("fecund", "bernoulli"), fruit])
    return fs.surface(shared("data/chamae2.csv"), life, traits, shape, covariates="C(BLK)")


def test_the_aster_landscape():
    theirs, fit = reference("aster/chamae2_landscape"), partridge_peas(LEAVES, "quadratic")
    top = fit.optimum()
    assert (top.kind, top.inside) == ("peak", True)
    assert_allclose([top.point, top.std_errors], [theirs["max8"], theirs["max8_se"]], rtol=1e-5)
    sds = fit.gradients().trait_sds.to_numpy()
    A = fit.coefficients.to_numpy()[[[-3, -1], [-1, -2]]] / 2 / np.outer(sds, sds)
    assert_allclose(A, theirs["A"], rtol=1e-5)
    assert_allclose(-2 * A @ top.point, theirs["a"], rtol=1e-5)
    for case in (theirs["fitness_at_max8"], theirs["grid"]):
        found = fit.predict(case["at"])
        assert_allclose(found["estimate"], case["estimate"], rtol=1e-6)
        assert_allclose(found["std_error"], case["se"], rtol=1e-5)
    whole = theirs["seed_grid"]
    grid = pd.MultiIndex.from_product([np.linspace(*whole[t], 101) for t in LEAVES], names=LEAVES)
    found = fit.predict(grid.to_frame(index=False).assign(BLK=1))
    ours = [*found["estimate"].agg(["min", "max", "mean"]), found["std_error"].mean()]
    assert_allclose(ours, [whole[key] for key in ("min", "max", "mean", "mean_se")], rtol=1e-6)


def test_the_aster_gradients():
    theirs = reference("aster/chamae2_gradients")
    fits = {
        "out8": partridge_peas(LEAVES, "quadratic"),
        "out6": partridge_peas([*LEAVES, "STG1N"], "linear"),
    }
    for name, case in theirs["from_fitted"].items():
        definition = "regression" + "_without_covariates" * ("blocks" not in name)
        found = fits[name[:4]].gradients(errors="delta", scale="none", definition=definition)
        assert_meets(found.beta, case["beta"], atol=0, rtol=1e-5)
        assert_meets(pick(found, "beta", "std_error"), case["se"], atol=0, rtol=1e-4)
    case, found = (
        theirs["average_derivative"]["out8"],
        fits["out8"].gradients(errors="delta", scale="none"),
    )
    assert_allclose(found.beta, case["beta"], rtol=1e-5)
    assert_allclose(found.gamma, case["gamma"], rtol=1e-5)
    errors = [*case["beta_se"], *np.array(case["gamma_se"])[[0, 1, 0], [0, 1, 1]]]
    assert_allclose(found.tidy()["std_error"].dropna(), errors, rtol=1e-4)
