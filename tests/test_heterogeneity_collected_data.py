"""Heterogeneity of selection against glmmTMB, on the shared gall data."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import pick, reference, says, shared
from numpy.testing import assert_allclose

import fitscape as fs
from fitscape.models.bases import _splines, knots_of

CASES = {
    "gall_2002": ("gall_2002_simulated", "emerged", "size", "population"),
    "gall_2008": ("gall_2008_simulated", "emerged", "size", "population"),
    "gall_midge": ("gall_midge_willow", "survived", "diameter", "genotype"),
}
MODELS = {
    "FBS": "spline_fixed",
    "RBS": "spline_random",
    "FSF": "step_fixed",
    "RSF": "step_random",
}
each_case = pytest.mark.parametrize("case", CASES)


@cache
def analysed(case):
    file, *columns = CASES[case]
    return fs.heterogeneity(shared(f"data/{file}.csv"), *columns, folds="fold", replicates=0)


def values(named):
    return np.array(list(named.values()))


@each_case
def test_the_bases(case):
    theirs, plan = reference(f"heterogeneity/{case}_basis"), analysed(case)._found.rows.plan
    knots = knots_of(plan.x[0], 6, 2)
    assert_allclose(knots[3:-3], theirs["interior_knots"], atol=1e-10)
    at_points = _splines(knots, 2, np.eye(7)[:, 1:], np.array(theirs["points"]))
    assert_allclose(at_points.T, theirs["basis_at_points"], atol=1e-10)
    assert_allclose(plan.cuts, theirs["step_cuts"], atol=1e-10)
    fits = analysed(case)._found.fits
    assert_allclose(fits["spline_fixed"].layout.X[1:].sum(axis=1), theirs["column_sums"], atol=1e-8)
    assert fits["step_fixed"].layout.X.sum(axis=1).tolist() == theirs["step_counts"]


@each_case
def test_pooled_models(case):
    theirs, result = reference(f"heterogeneity/{case}_fixed"), analysed(case)
    for name in ("null", "quadratic", "FBS", "FSF"):
        fit, own = result.fits[MODELS.get(name, name)], theirs[name]
        assert_allclose([fit.loglik, fit.aic / 2], [own["loglik"], own["aic"] / 2], 0, 1e-6)
        assert_allclose(fit.coefficients, values(own["fixed"]), 0, 1e-5)
        assert_allclose(fit.std_errors, values(own["se"]), rtol=1e-4)


@each_case
@pytest.mark.parametrize(
    ("file", "model"),
    [("rbs", "spline_random"), ("rbs_orthogonal", "spline_orthogonal"), ("rsf", "step_random")],
)
def test_random_models(case, file, model):
    theirs, result = reference(f"heterogeneity/{case}_{file}"), analysed(case)
    fit, errors = result.fits[model], values(theirs["se"])
    assert_allclose([fit.loglik, fit.aic / 2], [theirs["loglik"], theirs["aic"] / 2], 0, 1e-4)
    assert np.abs((fit.coefficients - values(theirs["fixed"])) / errors).max() < 0.002
    assert_allclose(fit.std_errors, errors, rtol=0.01)
    assert_allclose(pick(fit, "variance"), values(theirs["variances"]), rtol=0.005, atol=1e-3)
    modes = result._found.fits[model].effects.modes[0]
    levels = result._found.rows.group.levels
    assert_allclose(modes.T, [theirs["modes"][level] for level in levels], 0, 2e-3)
    if tests := theirs.get("component_tests"):
        ours, tests = result.variances.query("model == @model"), pd.DataFrame(tests).T
        assert_allclose(ours["statistic"], tests["statistic"], 0, 1e-3)
        assert_allclose(ours["p_chi_square"], tests["p_chisq1"], 0, 2e-3)
        assert_allclose(ours["p_value"], tests["p_mixture"], 0, 2e-3)


@each_case
def test_gradients_and_the_level_alone(case):
    theirs, result = reference(f"heterogeneity/{case}_rbs"), analysed(case)
    level = result.fits["spline_level"].loglik
    assert level == pytest.approx(theirs["random_intercept_only_loglik"], abs=1e-4)
    ours = result.gradients.set_index(["group", "quantity"])["estimate"]
    for group, own in theirs["gradients"].items():
        assert_allclose(ours[group][list(own)], values(own), 0, 1e-3)


@each_case
def test_cross_validation(case):
    theirs, result = reference(f"heterogeneity/{case}_cv"), analysed(case)
    assert_allclose(result.local_error.index, theirs["local"]["trait"])
    for name, model in MODELS.items():
        overall, local = (2e-4, 5e-3) if name == "RBS" else (1e-5, 1e-4)
        error = result.models["prediction_error"][model]
        assert error == pytest.approx(theirs["pss"][name], rel=overall)
        assert_allclose(result.local_error[model], theirs["local"][name], rtol=local)


def test_a_lopsided_peak_has_no_moving_optimum():
    assert says(analysed("gall_2002"), "No moving optimum")


def test_the_fluctuating_optimum():
    theirs, birds = reference("heterogeneity/fluctuating_optimum"), "data/optimum_simulated.csv"
    result = fs.heterogeneity(
        shared(birds), "offspring", "z", "year", family="poisson", replicates=0
    )
    wanted = [theirs[name] for name in ("mean_optimum", "sd_optimum", "width")]
    assert_allclose(pick(result, "optimum_ml"), wanted, rtol=0.002)
    formula = "offspring ~ 0 + C(year) + z + I(z^2) + (0 + z | year)"
    fit = fs.mixed(shared(birds), formula, family="poisson")
    assert fit.loglik == pytest.approx(theirs["loglik"], abs=1e-4)
    assert_allclose(fit.std_errors, values(theirs["se"]), rtol=0.01)
