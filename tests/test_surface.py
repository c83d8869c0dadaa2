"""fs.surface: against R on simulated data, against slow twins, and on known truths."""

import json
import pickle
from dataclasses import replace

import aster_studies
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, pick, says
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import fitscape as fs
from fitscape.cli.main import main
from fitscape.engine.surfaces.shapes import Margin, Shape

DATA = ROOT / "tests/peer/simulated_surfaces.csv"
TRAITS = ["trait1", "trait2"]


@pytest.mark.parametrize(
    ("case", "fitness", "traits", "options"),
    [
        ("curve", "alive", ["a"], {"knots": 10}),
        ("tensor", "alive", ["a", "b"], {"knots": 5}),
        ("counts", "seeds", ["a", "b"], {"knots": 5, "covariates": "C(block)"}),
        ("additive", "mass", ["a", "b", "c"], {"knots": 6, "random": "plot"}),
    ],
)
def test_against_r(case, fitness, traits, options):
    theirs = json.loads(DATA.with_suffix(".json").read_text())[case]
    fit = fs.surface(DATA, fitness, traits, **options)
    assert_allclose(fit.predict()["estimate"].head(), theirs["fitness"], rtol=2e-4)
    if fitness != "seeds":  # for these mgcv reports by the expected weights, and we the observed
        assert fit.df - (fitness == "mass") == pytest.approx(theirs["df"], abs=0.01)
    if "gradients" in theirs:
        assert_allclose(fit.predict()["std_error"].head(), theirs["std_error"], rtol=1e-3)
        ours = fit.gradients().tidy()["estimate"].head(len(theirs["gradients"]))
        assert_allclose(ours, theirs["gradients"], atol=1e-4)


def test_the_spline_and_its_penalty(rng):
    margin, roughness, knots = Margin.natural(np.ones(1), rng.gamma(2, size=(1, 50)), 7)
    twin, x = (
        CubicSpline(knots, margin.curves(knots), bc_type="natural"),
        np.linspace(*knots[[0, -1]], 20_001),
    )
    for order in range(3):
        assert_allclose(margin.curves(x, order), twin(x, order), atol=1e-9)
    integrals = np.trapezoid(twin(x, 2)[:, :, None] * twin(x, 2)[:, None], x, axis=0)
    assert_allclose(integrals, np.diag(roughness), atol=1e-5 * roughness.max())
    for end, beyond in ((knots[0], -5), (knots[-1], 5)):
        assert_allclose(margin.curves(end + beyond), twin(end) + beyond * twin(end, 1), atol=1e-9)


def test_exact_derivatives_of_every_shape(rng):
    z = rng.normal(size=(3, 40))
    ridges = Shape.additive(np.linalg.qr(rng.normal(size=(3, 2)))[0].T, z, 5)
    shapes = [
        Shape.polynomial(3, 2, [0, 2]),
        Shape.tensor(z[:2], 4),
        ridges.turnable(rng.normal(size=8)),
    ]
    for shape in shapes:
        k, c = shape.lines.shape[1], rng.normal(size=len(shape))
        at = shape.at(x := rng.normal(size=(k, 9)))
        d, H = at.of(c)
        for j, step in enumerate(1e-6 * np.eye(k)[:, :, None]):
            assert_allclose(
                d[j], c @ (shape.columns(x + step) - shape.columns(x - step)) / 2e-6, atol=1e-6
            )
            slopes = (shape.at(x + step).of(c)[0] - shape.at(x - step).of(c)[0]) / 2e-6
            assert_allclose(at.matrices(H)[:, j], slopes.T, atol=1e-4)


def fits():
    lives = aster_studies.study(300, aster_studies.SAMPLED, 1)
    yield fs.surface(lives, aster_studies.SAMPLED, ["z1", "z2"], covariates="C(block)")
    for fitness in ("alive", "seeds", "mass"):
        yield fs.surface(DATA, fitness, ["a", "b"], covariates="c", random="plot")


def test_smoothing_does_not_shrink_the_default_gradients():
    """With three traits the spline is a sum of curves, which has no correlational selection."""
    gamma = [[-0.2, 0.15, 0], [0.15, -0.2, 0], [0, 0, 0]]
    table = fs.simulate.gradients(4000, gamma=gamma, correlation=0, seed=2)
    fit = fs.surface(table, "fitness", "trait1..trait3")
    assert_allclose(fit.gradients().gamma, gamma, atol=0.04)
    assert fit.gradients(errors="delta").gamma.iloc[0, 1] < 0.05

    small = fs.simulate.surface(100, peaks=[0.5], heights=[0.7], width=2, seed=4)
    fit = fs.surface(small, "fitness", "trait1")
    assert fit.df == pytest.approx(2, abs=1e-3)
    free = fs.surface(small, "fitness", "trait1", "quadratic").gradients()
    assert_allclose(fit.gradients().gamma, free.gamma, rtol=1e-3)


def test_gradients_are_the_slope_and_curvature_of_the_landscape():
    for fit in fits():
        found = fit.gradients(scale="none", errors="delta")
        steps = 1e-3 * found.trait_sds.to_numpy()
        shifts = np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)]) * steps
        means = pd.DataFrame(found.trait_means.to_numpy() + shifts, columns=list(fit.traits))
        W = fit.landscape(means)["estimate"].to_numpy().reshape(3, 3)
        W = W / W[1, 1]
        assert_allclose(
            found.beta * steps, [(W[2, 1] - W[0, 1]) / 2, (W[1, 2] - W[1, 0]) / 2], rtol=1e-4
        )
        across = (W[2, 2] + W[0, 0] - W[0, 2] - W[2, 0]) / 4
        gamma = [[W[2, 1] + W[0, 1] - 2, across], [across, W[1, 2] + W[1, 0] - 2]]
        assert_allclose(found.gamma * np.outer(steps, steps), gamma, atol=1e-9)


def test_jacobians_against_differences():
    for fit in fits():
        estimate, points, root = (
            fit._first.solved.estimate,
            fit._first.observed.points,
            fit._first.solved.root,
        )

        def at(step, estimate=estimate, points=points):
            moved = replace(estimate, parameters=estimate.parameters + step)
            return moved.gradients(points, points.derivatives(moved.shape))

        slopes = np.transpose(
            [(at(1e-4 * step)[0] - at(-1e-4 * step)[0]) / 2e-4 for step in root.T]
        )
        assert_allclose(at(0)[1] @ root, slopes, atol=1e-7, rtol=1e-5)


def test_the_smoothing_has_an_exact_gradient():
    for fit in fits():
        optimum = fit._first.solved.effects.optimum
        x = optimum.point.parameters + 0.2
        slopes = [
            (optimum.near(x + h).loglik - optimum.near(x - h).loglik) / 2e-5
            for h in 1e-5 * np.eye(len(x))
        ]
        assert_allclose(optimum.near(x).gradient, slopes, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("family", ["binomial", "negative_binomial", "gaussian"])
def test_two_peaks_are_recovered(family):
    heights = [0.8, 0.6] if family == "binomial" else [8, 6]
    table = fs.simulate.surface(3000, family=family, heights=heights, sd=0.5, seed=1)
    fit, truth = fs.surface(table, "fitness", TRAITS), table.attrs["truth"]
    points = fit.optimum().points.query("support > 0.95")
    assert_allclose(points.query("kind == 'peak'")[TRAITS].head(2), truth["peaks"], atol=0.2)
    assert np.abs(points.query("kind == 'saddle'")[TRAITS]).max(axis=1).min() < 0.3
    found = fit.gradients().tidy().head(5)
    wanted = [*truth["beta"], *np.array(truth["gamma"])[[0, 1, 0], [0, 1, 1]]]
    assert (np.abs(found["estimate"] - wanted) < 3 * found["std_error"]).all()
    assert fit.aic < fit.fits["quadratic"].aic - 50


def test_a_spline_of_lifetime_fitness_finds_its_peak():
    life = aster_studies.ANNUAL
    table = fs.simulate.aster(3000, life, slope=[0.2, -0.1], curvature=-0.4, seed=1)
    top = fs.surface(table, life, ["z1", "z2"], covariates="C(block)").optimum()
    assert (top.kind, top.inside, top.support > 0.95) == ("peak", True, True)
    assert (np.abs(top.point - [0.5, -0.25]) < 3 * top.std_errors).all()


def test_pursuit_finds_stabilising_selection_on_a_combination(rng):
    z, u = rng.normal(size=(800, 5)), np.array([2, -1, 0, 0, 2]) / 3
    table = pd.DataFrame(z).add_prefix("z").assign(w=rng.poisson(np.exp(1.5 - (z @ u) ** 2 / 2)))
    fit = fs.surface(table, "w", "z0..z4", "pursuit")
    assert abs(fit._first.solved.shape.lines[0] @ u) > 0.99
    found = fit.gradients(replicates=20)
    assert_allclose(found.gamma, -0.5 * np.outer(u, u), atol=0.07)
    assert_allclose(
        pick(found, "beta", "std_error"),
        pick(fit.gradients(errors="delta"), "beta", "std_error"),
        atol=0.02,
    )
    assert (fit.optimum().kind, np.abs(fit.optimum().point).max() < 0.15) == ("peak", True)

    table["w"] = rng.poisson(np.exp(1.5 - (z @ u) ** 2 / 2 - z[:, 2] ** 2 / 3))
    ridges = fs.surface(table, "w", "z0..z4", "pursuit", ridges=2)._first.solved.shape.lines[:2]
    assert np.abs(ridges[:, 3]).max() < 0.1


@pytest.mark.parametrize(
    ("mean", "kind", "inside"),
    [
        ("a^2 + b^2", "pit", True),
        ("30 + a^2 - b^2", "saddle", True),
        ("200 - (a - 8)^2 - b^2", "peak", False),
    ],
)
def test_kinds_of_optimum(mean, kind, inside, rng):
    table = {"a": rng.normal(size=200), "b": rng.normal(size=200), "e": rng.random(200)}
    top = fs.surface(table, f"{mean} + e", ["a", "b"], "quadratic").optimum()
    assert (top.kind, top.inside) == (kind, inside)
    assert fs.surface(table, "20 + a + e", ["a", "b"], "linear").optimum().kind == "none"


def test_groups_are_fitted_apart():
    table = pd.read_csv(DATA).set_axis(range(1000, 1300))
    table.loc[table["plot"] == 1, "block"] = 3
    table.loc[table["plot"] == 1, "alive"] = 0
    fit, alone = (
        fs.surface(table, "alive", "a", by="block"),
        fs.surface(table, "alive", "a", where="block == 2"),
    )
    assert (list(fit.groups), fit.n, says(fit, "Skipped '3'")) == (["1", "2"], 280, True)
    assert_allclose(fit.gradients().groups["2"].beta, alone.gradients().beta)
    pd.testing.assert_frame_equal(fit.predict().loc[alone.predict().index], alone.predict())
    assert_allclose(fit.predict(table.query("block < 3")), fit.predict())
    with pytest.raises(fs.DataError, match="has no surface"):
        fit.predict(table)
    with pytest.raises(fs.DataError, match="has no surface"):
        fit.groups["1"].predict({"a": [0], "block": [2]})
    new = pd.DataFrame({"a": [0, 1, 0.5], "block": [2, 1, 2]}, index=[7, 8, 9])
    assert fit.landscape(new)["group"].to_dict() == {7: "2", 8: "1", 9: "2"}
    assert_allclose(fit.landscape(new)["estimate"][[7, 9]], alone.landscape(new)["estimate"][::2])


@pytest.mark.parametrize("fitness", ["alive", fs.LifeHistory([fs.Stage("alive", "bernoulli")])])
@pytest.mark.parametrize("shape", ["spline", "quadratic"])
def test_a_block_in_which_all_died(fitness, shape):
    table = pd.read_csv(DATA).assign(
        alive=lambda t: t["alive"] * (t["plot"] > 2), wet=lambda t: t["plot"] < 3
    )
    fit = fs.surface(table, fitness, "c", shape, covariates="wet")
    rest = fs.surface(table, "alive", "c", shape, where="plot > 2")
    assert says(fit, "certain in 40 rows")
    assert_allclose(fit.predict({"c": [0, 1]}), rest.predict({"c": [0, 1]}), atol=0.01)


def test_a_bootstrap_keeps_the_error_in_the_smoothing():
    table = fs.simulate.surface(300, peaks=[[0.0]], heights=[0], floor=0.4, seed=2)
    fit = fs.surface(table, "fitness", "trait1", replicates=200)
    delta = fs.surface(table, "fitness", "trait1").gradients()
    held = fit.gradients(errors="bootstrap")
    errors = [pick(found, "gamma", "std_error").item() for found in (held, delta, fit)]
    assert errors[0] < errors[1] / 2
    assert errors[2] == pytest.approx(errors[1], rel=0.1)


@pytest.mark.parametrize("shape", ["spline", "quadratic"])
def test_a_trait_with_three_values_gets_the_slope_between_them(shape, rng):
    stage = rng.choice([1, 2, 3], 900, p=[0.5, 0.1, 0.4])
    table = {"stage": stage, "w": rng.poisson(np.array([0, 20, 3, 9])[stage])}
    fit = fs.surface(table, "w", "stage", shape)
    assert_allclose(pick(fit, "beta"), pick(fit, "least_squares_beta"), rtol=0.01)
    assert pick(fit, "gamma").isna().all()
    assert_allclose(fit.predict({"stage": [1, 2, 3]})["estimate"], [20, 3, 9], rtol=0.15)


def test_an_outlier_does_not_put_a_peak_among_the_data(rng):
    a = np.append(rng.normal(size=200), 12)
    table = {"a": a, "w": 60 - (a - 6) ** 2 / 2 + rng.random(201)}
    top = fs.surface(table, "w", "a", "quadratic").optimum()
    assert (top.kind, top.inside, top.clear) == ("peak", False, False)
    assert fs.surface(table, "w", "a").optimum().kind == "none"


@pytest.mark.parametrize("seed", range(4))
def test_survivors_within_sharp_limits(seed):
    a = np.random.default_rng(seed).normal(size=300)
    fit = fs.surface({"a": a}, "abs(a) < 1", "a")
    assert says(fit, "separation")
    found = fit.predict({"a": [-1.5, 0, 1.5]})
    assert_allclose(found["estimate"], [0, 1, 0], atol=0.01)
    assert (found["upper"] - found["lower"]).max() < 0.1
    assert "downward curve along a" in " ".join(repr(fit).split())


def test_no_result_depends_on_units_or_order():
    table = pd.read_csv(DATA)
    other = table.assign(a=table["a"] * 1e6, b=table["b"] + 2000, mass=table["mass"] / 1e5)[::-1]
    first, second = (
        fs.surface(t, "mass", ["a", "b"]).gradients().tidy().head(5) for t in (table, other)
    )
    assert_allclose(first.iloc[:, 3:7], second.iloc[:, 3:7], atol=1e-5)


@pytest.mark.parametrize(
    ("fitness", "traits", "options", "message"),
    [
        ("a > 10", "a", {"shape": "linear"}, "separation"),
        (
            "mass",
            "a",
            {"family": "poisson"},
            "in row 2, but the Poisson family takes whole numbers",
        ),
        ("alive", ["a", "I(2 * a)"], {}, "can be computed exactly"),
        ("alive", "a", {"shape": "pursuit"}, "only one"),
        ("alive", "a", {"shape": "linear", "knots": 5}, "no knots"),
        ("alive", "a", {"random": "block", "by": "block"}, "only one level"),
    ],
)
def test_refusals(fitness, traits, options, message):
    with pytest.raises(fs.FitscapeError, match=message):
        fs.surface(DATA, fitness, traits, **options)


@pytest.mark.parametrize(
    ("traits", "options"),
    [(["$a$"], {"random": "plot"}), (["$a$", "b"], {"by": "block"}), (["$a$", "b", "block"], {})],
)
def test_the_result_is_whole(traits, options, tmp_path):
    fit = fs.surface(pd.read_csv(DATA).rename(columns={"a": "$a$"}), "seeds", traits, **options)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).tidy(), fit.tidy())
    assert "Morrissey" in fit.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(part.plot().axes and repr(part) for part in (fit.gradients(), fit.optimum()))
    assert fit.simulate(100).to_numpy().mean() == pytest.approx(
        fit.predict()["estimate"].mean(), rel=0.03
    )
    assert fit.residuals().std() == pytest.approx(1, abs=0.1)
    assert fit.bootstrap(lambda refit: refit.loglik, 20).failures == 0


def test_the_subcommand(tmp_path, capsys):
    start = ["surface", str(DATA), "--fitness", "alive", "--traits", "a", "b"]
    main([*start, "--out", str(tmp_path / "out.csv"), str(tmp_path / "out.svg")])
    assert "Least squares" in capsys.readouterr().out
    assert_allclose(
        pd.read_csv(tmp_path / "out.csv")["estimate"],
        fs.surface(DATA, "alive", ["a", "b"]).tidy()["estimate"],
    )


def test_shapes_with_random_effects_are_compared_as_mixed_models(rng):
    nest = np.arange(400) // 4
    table = {"a": rng.normal(size=400), "nest": nest, "plot": nest // 5}
    table["w"] = rng.logistic(size=400) < table["a"] + 1.5 * rng.normal(size=100)[nest]
    fit, swapped = (
        fs.surface(table, "w", "a", random=r) for r in (["nest", "plot"], ["plot", "nest"])
    )
    line = fs.mixed(table, "w ~ a + (1 | nest) + (1 | plot)")
    assert fit.fits["linear"].aic == pytest.approx(line.aic, abs=1e-3)
    assert abs(fit.aic - line.aic) < 2
    assert_allclose(*(f.gradients().tidy()["std_error"] for f in (fit, swapped)), rtol=1e-3)


@pytest.mark.parametrize("shape", ["quadratic", "spline"])
def test_the_bootstrap_of_a_surface_has_the_spread_of_its_gradients(shape):
    plants = fs.simulate.surface(400, seed=3)
    fit = fs.surface(plants, "fitness", ["trait1", "trait2"], shape=shape)
    spread = fit.bootstrap(replicates=60, n_jobs=1).draws.std()
    errors = fit.gradients().tidy().query("quantity in ('beta', 'gamma')")["std_error"]
    assert_allclose(spread, errors, rtol=0.35)
