"""fs.aster as its users meet it."""

import json
import pickle
from dataclasses import replace

import aster_studies
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, pick, says
from numpy.testing import assert_allclose

import fitscape as fs
from fitscape import Stage

ANNUAL, POISSON, SAMPLED = aster_studies.ANNUAL, aster_studies.POISSON, aster_studies.SAMPLED
EVERY_FAMILY = [
    Stage("alive", "bernoulli"),
    Stage("mass", "normal", "alive", sd=1.5),
    Stage("flowers", "truncated_poisson", "alive"),
    Stage("pods", "negative_binomial", "flowers", size=3),
    Stage("opened", "bernoulli", "pods", subsample=True),
    Stage("seeds", "poisson", "opened", fitness=True),
    Stage("galls", "truncated_negative_binomial", "alive", size=1.5, truncation=1),
]


@pytest.fixture
def peas():
    return fs.simulate.aster(400, ANNUAL, slope=0.3, sires=20, sire_variance=0.04, seed=1)


def test_against_r():
    theirs = json.loads((ROOT / "tests/peer/simulated_lives.json").read_text())
    data, life = ROOT / "tests/peer/simulated_lives.csv", fs.LifeHistory(EVERY_FAMILY, root="sown")
    effects = {"all": "C(block)", "fitness": "z1 + z2"}
    fit = fs.aster(data, life, effects)
    assert_allclose(fit.coefficients, theirs["coefficients"], atol=1e-5)
    assert_allclose(fit.std_errors, theirs["std_errors"], rtol=1e-5)
    for scale in ("mean", "canonical", "conditional_mean", "conditional_canonical"):
        assert_allclose(fit.predict(scale=scale)["estimate"].head(4), theirs[scale], atol=1e-4)
    test = fs.compare(fs.aster(data, life, {"all": "C(block)"}), fit).tests["model 2"]
    assert (test.statistic, test.df) == (pytest.approx(theirs["statistic"], abs=1e-6), 2)
    fit = fs.aster(data, life, effects, conditional=True, information="observed")
    assert_allclose(fit.coefficients, theirs["conditional"]["coefficients"], atol=1e-5)
    assert_allclose(fit.std_errors, theirs["conditional"]["observed_errors"], rtol=1e-5)

    fit = fs.aster(data, fs.LifeHistory(EVERY_FAMILY[:3:2], root="sown"), "(1 | sire)")
    ours = fit.tidy().head(3)
    assert ((ours["estimate"] - theirs["random"]).abs() < 1e-3 * ours["std_error"]).all()


def test_a_known_truth_with_every_family():
    life = fs.LifeHistory([replace(s, size=None, sd=None) for s in EVERY_FAMILY], root=2)
    means = {"mass": 2, "flowers": 2, "pods": 1.5, "opened": 0.5, "seeds": 3, "galls": 6}
    table = fs.simulate.aster(5000, life, means=means, seed=1)
    fit, truth = fs.aster(table, life, aster_studies.TERMS), table.attrs["truth"]
    found = fit.tidy().set_index(["quantity", "term"])
    wanted = {("coefficient", f"fitness: {k}"): v for k, v in truth["coefficients"].items()}
    wanted |= {("size", "pods"): 2.5, ("size", "galls"): 2.5, ("sd", "mass"): 1}
    wanted["mean_fitness", "seeds"] = truth["mean_fitness"]
    for row, value in wanted.items():
        assert abs(found.loc[row, "estimate"] - value) < 3 * found.loc[row, "std_error"]
    assert_allclose((fit.residuals() ** 2).mean(), 1, atol=0.1)


def test_blanks_after_death_are_zeros(peas):
    sheet = peas.assign(fruit=peas["fruit"].where(peas["fecund"] > 0))
    fit = fs.aster(sheet, ANNUAL, "z1")
    assert (fit.n, fit.loglik) == (400, fs.aster(peas, ANNUAL, "z1").loglik)
    assert says(fit, f"were read so: {(peas['fecund'] == 0).sum()} in 'fruit'")
    sheet.loc[sheet["fruit"].idxmax(), "fruit"] = np.nan
    assert says(fs.aster(sheet, ANNUAL, "z1"), "Dropped 1 of 400 rows for missing values: 1 in")


def test_blanks_that_may_mean_none(peas):
    sheet = peas.assign(fecund=peas["fecund"].replace(0, np.nan))
    with pytest.raises(fs.DataError, match=r"'fecund' is blank .* never zero"):
        fs.aster(sheet, ANNUAL)
    assert fs.aster(sheet, ANNUAL, missing_fitness="zero").loglik == fs.aster(peas, ANNUAL).loglik


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ((0, 3), r"'fruit' is 3 in row 7 .*'fecund' is 0. Nothing can follow"),
        ((2, 3), r"'fecund' is 2 in row 7 .*the root is 1. No more can pass"),
        ((1, 2.5), r"'fruit' is 2.5 in row 7 .*whole number"),
        ((1, -1), r"'fruit' is -1 in row 7 .*whole number"),
        ((1, 0), r"'fruit' is 0 in row 7 .*at least 1"),
    ],
)
def test_impossible_histories(peas, cells, message):
    peas = peas.astype(float)
    peas.loc[5, ["fecund", "fruit"]] = cells
    for analysis in (fs.aster, lambda *given: fs.gradients(*given, "z1")):
        with pytest.raises(fs.DataError, match=message):
            analysis(peas, ANNUAL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effects": {"friut": "z1"}}, "Did you mean 'fruit'"),
        ({"effects": {"fruit": "fruit ~ z1"}}, "no response"),
        ({"effects": "fruit ~ 0 + z1"}, "keep an intercept of its own"),
        ({"sire": "sire", "conditional": True}, "needs an unconditional model"),
        ({"effects": "fecund"}, "is a stage"),
        ({"effects": "1 | sire"}, "in brackets"),
        ({"effects": "stage_age"}, "needs an age"),
        ({"effects": ["z1"]}, "takes a dictionary"),
        ({"dam": "dam"}, "needs another column as sire"),
        ({"shared_intercepts": ["fecund", "fruit"]}, "two or more stages"),
    ],
)
def test_bad_requests(peas, options, message):
    with pytest.raises(fs.FitscapeError, match=message):
        fs.aster(peas, ANNUAL, **options)


def test_a_stage_from_an_expression(peas):
    life = fs.LifeHistory(
        [Stage("any", "bernoulli", column="fruit > 0"), replace(ANNUAL.stages[1], after="any")]
    )
    assert fs.aster(peas[["fruit", "z1"]], life, "z1").loglik == fs.aster(peas, ANNUAL, "z1").loglik


def test_plots_with_many_sown_are_their_individuals(peas):
    plots = peas.assign(sown=1).groupby(["block", "sire"], as_index=False).sum()
    life = fs.LifeHistory(POISSON.stages, root="sown")
    whole, each = fs.aster(plots, life, "C(block)"), fs.aster(peas, POISSON, "C(block)")
    assert_allclose(whole.tidy().iloc[:, 3:7], each.tidy().iloc[:, 3:7], rtol=1e-6)
    new = {"block": [1], "sown": [20]}
    assert_allclose(whole.predict(new), each.predict(new), rtol=1e-6)
    assert_allclose(
        whole.predict(new, scale="mean"), 20 * each.predict(new, scale="mean"), rtol=1e-6
    )


def test_an_offset_is_a_known_coefficient(peas):
    free = fs.aster(peas, POISSON, "z1 + z2")
    fixed = fs.aster(peas, POISSON, f"z2 + offset({free.coefficients['fitness: z1']:.15f} * z1)")
    assert fixed.loglik == pytest.approx(free.loglik)
    assert_allclose(fixed.predict(peas.tail())["estimate"], free.predict().tail()["estimate"])
    assert fs.compare(fixed, free).tests["model 2"].p_value == 1


def test_no_result_depends_on_units(peas):
    terms = "z1 + I(z1^2) + z2"
    fit = fs.aster(peas, ANNUAL, terms)
    other = fs.aster(peas.assign(z1=2000 + peas["z1"], z2=peas["z2"] * 1e-8), ANNUAL, terms)
    assert_allclose(other.predict(), fit.predict(), rtol=1e-6)


def test_aliased_terms_and_rows_that_cannot_be_predicted(peas):
    fit = fs.aster(peas.assign(twice=2 * peas["z1"]), POISSON, {"fitness": "z1", "fruit": "twice"})
    assert np.isnan(fit.coefficients["fruit: twice"])
    assert (says(fit, "aliased"), fit.df, fit.estimate_exists) == (True, 3, True)
    found = fit.predict({"z1": [1, 1, None], "twice": [2, 3, 2]})
    assert list(found["estimate"].isna()) == [False, True, True]


def test_new_rows_need_not_hold_every_label(peas):
    peas["site"] = np.where(peas["block"] == 1, "dry", "wet")
    fit = fs.aster(peas, POISSON, "I(site == 'dry')")
    wet = peas.loc[peas["site"] == "wet", "fruit"].mean()
    assert fit.predict({"site": ["wet"]})["estimate"].item() == pytest.approx(wet)


def test_past_the_pole(peas):
    fit = fs.aster(peas, ANNUAL, "z1")
    with pytest.warns(UserWarning, match="In 1 row the effects pass the negative binomial's pole"):
        found = fit.predict({"z1": [0, 50]})
    assert list(found["estimate"].isna()) == [False, True]
    assert says(fs.aster(peas, ANNUAL, "z1 + (1 | sire)"), "normal only up to the pole")


def test_counts_that_are_no_more_variable_than_poisson(peas):
    peas["fruit"] = peas["fecund"] * (5 + peas["block"] + (peas["z1"] > 0))
    fit, poisson = fs.aster(peas, ANNUAL, "z1"), fs.aster(peas, POISSON, "z1")
    assert (fit.sizes["fruit"], pick(fit, "size", "upper")["fruit"]) == (np.inf, np.inf)
    assert says(fit, "its size is infinite")
    assert_allclose(fit.predict(), poisson.predict(), rtol=1e-6)
    assert fs.compare(poisson, fit).tests["model 2"].null == "mixture"


@pytest.mark.parametrize("conditional", [False, True])
def test_a_block_in_which_all_died(peas, conditional):
    peas.loc[peas["block"] == 3, ["fecund", "fruit"]] = 0
    effects = {"fecund": "C(block)", "fruit": "C(block)"}
    fit = fs.aster(peas, ANNUAL, effects, conditional=conditional)
    rest = fs.aster(peas, ANNUAL, effects, conditional=conditional, where="block < 3")
    assert says(fit, "none that reached 'fecund' passed it where block is '3' (133 rows)")
    assert fit.loglik == pytest.approx(rest.loglik)
    gone = fit.predict({"block": [3]}, scale="conditional_mean").iloc[0]
    assert gone["upper", "fecund"] == pytest.approx(1 - 0.05 ** (1 / 133))
    # Nothing is known of the fruit that a survivor would have had.
    assert np.isnan(gone["estimate", "fruit"])
    assert list(fit.predict({"block": [3]}).iloc[0]) == [0, 0, 0, np.inf]

    small = fs.aster(peas, ANNUAL, {"fecund": "C(block)"}, conditional=conditional)
    assert fs.compare(small, fit).tests["model 2"].df == 1
    assert fs.aster(peas, POISSON, effects, sire="sire").additive_variance > 0


def test_predictions_with_random_effects(peas):
    fit = fs.aster(peas, POISSON, "(1 | sire)")
    means = peas.groupby("sire")["fruit"].mean()
    found = fit.predict({"sire": [*means.index, "new"]})
    assert np.corrcoef(found["estimate"][:-1], means)[0, 1] > 0.99
    assert found["estimate"].iloc[-1] == pytest.approx(fit.mean_fitness)
    assert found["std_error"].iloc[-1] > 2 * fit.predict(random=False)["std_error"].iloc[0]
    assert len(fit.modes) == 20


def test_comparing_variances(peas):
    parents = {"sire": "sire", "dam": "dam"}
    none, apart = fs.aster(peas, POISSON), fs.aster(peas, POISSON, **parents)
    tied, sires = (
        fs.aster(peas, POISSON, **parents, shared_variance=True),
        fs.aster(peas, POISSON, sire="sire"),
    )
    nulls = [
        fs.compare(*pair).tests["model 2"].null
        for pair in ((none, tied), (tied, apart), (sires, apart))
    ]
    assert nulls == ["mixture", "chi-square", "mixture"]
    assert fs.compare(none, apart, replicates=19).tests["model 2"].p_value == 0.05
    assert not fs.compare(
        fs.aster(peas, POISSON, "z1"), fs.aster(peas, POISSON, "z2 + C(block)")
    ).tests
    with pytest.raises(fs.DataError, match="different rows"):
        fs.compare(none, fs.aster(peas, POISSON, where="block > 1"))


def test_simulation_and_bootstrap(peas):
    fit = fs.aster(peas, ANNUAL, "z1 + I(z1^2)")
    assert_allclose(fit.simulate(200).mean(), peas[["fecund", "fruit"]].mean(), rtol=0.02)
    assert fs.aster(peas.assign(**fit.simulate()), ANNUAL).n == 400
    errors = pick(fit.bootstrap(replicates=200), "statistic", "std_error")
    assert_allclose(errors[fit.std_errors.index], fit.std_errors, rtol=0.2)
    assert errors["size of fruit"] == pytest.approx(pick(fit, "size", "std_error").item(), rel=0.2)


def test_growth_rate_solves_its_equation():
    stages = [Stage("a1", "bernoulli"), Stage("a2", "bernoulli", "a1")]
    life = fs.LifeHistory(
        stages + [Stage(f"b{t}", "poisson", f"a{t}", fitness=True, age=t) for t in (1, 2)]
    )
    table = fs.simulate.aster(300, life, means={"b1": 0.5, "b2": 2}, seed=1)
    fit = fs.aster(table, life, "C(block)")
    b1, b2 = table["b1"].mean(), table["b2"].mean()
    assert fit.growth_rate()["estimate"].item() == pytest.approx((b1 + np.sqrt(b1**2 + 4 * b2)) / 2)
    births, rate = (
        fit.predict(table.head(3), scale="mean")["estimate"],
        fit.growth_rate(table.head(3))["estimate"],
    )
    assert_allclose(births["b1"] / rate + births["b2"] / rate**2, 1)


def test_the_result_is_whole(peas, tmp_path):
    name = "<b>$x$ =1"
    fit = fs.aster(peas.rename(columns={"z1": name}), ANNUAL, f"`{name}` + C(block)", sire="sire")
    again = pickle.loads(pickle.dumps(fit))
    pd.testing.assert_frame_equal(again.tidy(), fit.tidy())
    page = fit.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert name not in page
    assert all(
        words in page for words in ("Biometrika", "additive genetic variance", "profile likelihood")
    )


def test_gradients_of_lifetime_fitness(peas):
    result, plain = (fs.gradients(peas, fitness, ["z1", "z2"]) for fitness in (ANNUAL, "fruit"))
    assert "aster errors" in repr(result)
    assert_allclose(result.beta, plain.beta)
    assert_allclose(pick(result, "beta", "std_error"), pick(plain, "beta", "std_error"), rtol=0.2)
    assert "aster errors" not in repr(fs.gradients(peas, ANNUAL, "z1", cluster="sire"))
    assert len(fs.gradients(peas, ANNUAL, "z1", by="block").groups) == 3

    misfit = fs.gradients(peas, POISSON, ["z1", "z2"])
    assert says(misfit, "from the jackknife, not from an aster model")
    assert_allclose(misfit.beta_covariance, plain.beta_covariance)
    assert says(fs.gradients(peas, POISSON, "z1", errors="aster"), "too small")


def test_fitness_is_scaled_up_through_a_subsample():
    table = aster_studies.study(300, SAMPLED, 1)
    usual = table["seeds"].sum() / table["opened"].sum()
    table["all"] = table["pods"] * (table["seeds"] / table["opened"]).fillna(usual)
    result = fs.gradients(table, SAMPLED, "z1")
    assert_allclose(result.beta, fs.gradients(table, "all", "z1").beta)
    assert says(result, "scaled up from opened to all pods")
    ours = fs.episodes(table, SAMPLED, "z1").tidy()["estimate"]
    assert_allclose(
        ours,
        fs.episodes(table, ["fecund", "pods", "all"], "z1", cumulative=True).tidy()["estimate"],
    )


def test_effects_can_be_typed_as_they_are_printed(peas):
    fit = fs.aster(peas, POISSON, {("fecund", "fruit"): "C(block)", "fitness": "z1 + (1 | sire)"})
    again = fs.aster(peas, POISSON, "fecund+fruit ~ C(block); fitness ~ z1; (1 | sire)")
    assert again.loglik == fit.loglik
    one = {"block": 1, "z1": 0.5}
    assert_allclose(again.predict(one), fit.predict(one, random=False))


@pytest.mark.parametrize("conditional", [False, True])
def test_the_bound_when_all_of_a_few_survive_is_the_binomial_one(conditional):
    table = {"a": [1] * 3 + [0] * 15, "b": [1] * 3 + [0] * 15, "k": [2, 3, 1] + [0] * 15}
    life = fs.LifeHistory(
        [Stage("a", "bernoulli"), Stage("b", "bernoulli", "a"), Stage("k", "poisson", "b")]
    )
    found = fs.aster(table, life, conditional=conditional).predict(scale="conditional_mean").iloc[0]
    assert found["lower", "b"] == pytest.approx(0.05 ** (1 / 3))
    assert found["upper", "a"] == pytest.approx(0.4086, abs=1e-4)


def test_a_stage_that_is_never_reached_adds_nothing():
    for seed in range(10):
        table = fs.simulate.aster(90, ANNUAL, slope=0.3, seed=seed)
        table.loc[table["block"] == 1, ["fecund", "fruit"]] = 0
        fit = fs.aster(table, ANNUAL, "fecund ~ C(block); fruit ~ C(block) + z1", conditional=True)
        assert (fit.predict()["estimate"][table["block"] == 1] == 0).all()


def test_a_mean_that_runs_off_is_not_shown_as_a_number():
    table = {"alive": [1, 1, 1, 1, 0, 0], "y": [0, 0, 2, 3, 0, 0], "x": [1, 2, 3, 3, 1, 3.5]}
    life = fs.LifeHistory([Stage("alive", "bernoulli"), Stage("y", "poisson", "alive")])
    fit = fs.aster(table, life, "x", conditional=True)
    assert np.isnan(fit.mean_fitness)
    assert "No finite estimate" in repr(fit)


def test_counts_in_the_millions(rng):
    alive = rng.random(500) < 0.6
    table = {"fecund": alive * 1, "fruit": alive * rng.poisson(1e7, 500)}
    found = fs.aster(table, POISSON).predict(scale="conditional_mean").iloc[0]
    assert found["std_error", "fruit"] == pytest.approx(np.sqrt(1e7 / alive.sum()), rel=1e-3)


def test_an_effect_for_each_row_is_refused_where_laplace_fails(rng):
    rate = np.exp(rng.normal(3, 0.3, 1000))
    alive = rng.logistic(size=1000) < rate - 20
    table = {"id": range(1000), "fecund": alive * 1, "fruit": alive * rng.poisson(rate)}
    with pytest.raises(fs.EstimationError, match="misses the log-likelihood"):
        fs.aster(table, POISSON, "(1 | id)")
    assert fs.aster(table, POISSON, "(1 | id)", conditional=True).variances.item() > 0
