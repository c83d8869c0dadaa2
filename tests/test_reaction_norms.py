"""fs.reaction_norms: against R, against the general engine, and on known truths."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, pick, reference, says, shared
from numpy.testing import assert_allclose

import fitscape as fs
from fitscape.cli.main import main
from fitscape.engine.cohorts import Cohorts
from fitscape.engine.environments import grouped, pooled
from fitscape.planning.power import reaction_norms

DATA = ROOT / "tests/peer/simulated_norms.csv"
COLUMNS = ("trait", "environment", "individual")


def analysed(table=DATA, **options):
    return fs.reaction_norms(table, *COLUMNS, **{"period": "period"} | options)


@pytest.mark.parametrize("case", ["plain", "within"])
def test_against_r(case):
    result = analysed(within=case == "within")
    for structure, theirs in json.loads(DATA.with_suffix(".json").read_text())[case].items():
        for kind in ("intercepts", "slopes"):
            assert result.fits[f"{structure}_{kind}"].loglik == pytest.approx(
                theirs[kind], abs=1e-4
            )
        ours = result.sensitivity["slope_variance"][structure]
        assert ours == pytest.approx(theirs["slope_variance"], rel=0.002)


def assert_pair(result, structure, theirs):
    for kind, own in zip(("intercepts", "slopes"), theirs, strict=True):
        fit = result.fits[f"{structure}_{kind}"]
        assert (fit.loglik, fit.df) == (pytest.approx(own["loglik"], abs=1e-4), own["df"])
    slopes = next(own for own in theirs[1]["random"].values() if len(own) == 2)[1][1]
    ours = result.sensitivity["slope_variance"][structure]
    assert ours == pytest.approx(slopes, rel=0.002, abs=1e-3)


def test_the_residual_structures():
    theirs = reference("plasticity/reaction_norms_residual_structures")
    table = pd.read_csv(shared("data/reaction_norms_simulated.csv"))
    names = {k: f"C({k})" if k.startswith("consecutive") else k for k in theirs["fits"]}
    result = fs.reaction_norms(table, "z", "x", "id", residuals=[*names.values(), "trend"])
    for name, structure in names.items():
        assert_pair(result, structure, list(theirs["fits"][name].values()))
        ours, test = result.sensitivity.loc[structure], theirs["slope_tests"][name]
        wanted = [test["p_mixture_1_2"], test["p_chisq1"]]
        assert_allclose(ours[["p_value", "p_chi_square"]], wanted, rtol=1e-3)
    trend = reference("plasticity/reaction_norms_continuous_residual")["fits"]
    assert_pair(result, "trend", list(trend.values()))
    assert result.parsimonious == theirs["best_by_parsimony"].replace(".rrm", "_slopes")
    first = table.groupby("env").first()
    for size in (5, 10):
        ours = grouped("consecutive", first["x"].to_numpy(), size)
        assert (ours + 1 == first[f"consecutive_{size}"]).all()


@pytest.mark.parametrize("data", ["great_tits_simulated", "wytham_great_tits"])
def test_great_tits(data):
    theirs, structures = (
        reference(f"plasticity/{data}_reml"),
        ["homogeneous", "similar_5", "similar_10"],
    )
    result = fs.reaction_norms(
        *(shared(f"data/{data}.csv"), "lay_date", "temperature", "female"),
        period="year",
        covariates="age",
        random=["nest_box", "year"],
        within=True,
        residuals=[*structures, "trend"],
    )
    numerals = {}
    for structure, pair in zip(structures, (("i", "iv"), ("ii", "v"), ("iii", "vi")), strict=True):
        assert_pair(result, structure, [theirs["fits"][name] for name in pair])
        numerals |= {pair[0]: f"{structure}_intercepts", pair[1]: f"{structure}_slopes"}
    assert_pair(result, "trend", list(theirs["continuous"].values())[:2])
    assert result.parsimonious == numerals[theirs["best_by_parsimony"]]


@pytest.mark.parametrize(("records", "slope_variance"), [(2, 0), (2, 1), (5, 0), (5, 0.3)])
@pytest.mark.parametrize("period", [None, "period"])
def test_cohorts_against_the_general_engine(records, slope_variance, period):
    for seed in range(3):
        design = {"slope_variance": slope_variance, "period_variance": seed, "seed": seed}
        table = fs.simulate.reaction_norms(300, records, **design)
        x = table.groupby("period")["environment"].first().to_numpy()
        at, y = (table[k].to_numpy().reshape(-1, records) for k in ("period", "trait"))
        groups = pooled(x, np.bincount(at.ravel() - 1))
        cohorts = Cohorts.of(x, at[:, 0] - 1, y)
        fast = cohorts.fit(groups, periods=bool(period))
        general = analysed(table, period=period, residuals="each").fits
        for ours, theirs in zip(
            fast, (general["each_intercepts"], general["each_slopes"]), strict=True
        ):
            assert (ours.loglik, ours.df) == (pytest.approx(theirs.loglik, abs=1e-4), theirs.df)
            assert ours.slope == pytest.approx(theirs.coefficients["environment"], abs=1e-4)
            assert ours.slope_error == pytest.approx(theirs.std_errors["environment"], rel=1e-3)
        assert ours.slope_variance == pytest.approx(theirs.variances.iloc[1], rel=0.005, abs=1e-3)
        # The two approximate the information differently.
        upper = pick(theirs, "variance", "upper").iloc[1]
        assert cohorts.interval(ours)[1] == pytest.approx(upper, rel=0.1)


def test_small_environments_join_their_nearer_neighbour():
    x, records = np.array([5.0, 0, 1, 2.5, 3, 9]), np.array([30, 25, 4, 12, 10, 19])
    assert pooled(x, records).tolist() == [2, 0, 0, 1, 1, 2]


def test_a_large_study_recovers_the_truth():
    table = fs.simulate.reaction_norms(8000, slope=-1, period_variance=2, seed=1)
    result, x = analysed(table, residuals="each"), table.groupby("period")["environment"].first()
    found, periods = result.repeatability.loc[x], result.fit.variances["period"]
    own, residual = 3 + 0.3 * x.to_numpy() ** 2, table.attrs["truth"]["residual_variances"]
    assert_allclose(found["residual"], residual, rtol=0.2)
    assert (
        abs(found["estimate"] - own / (own + periods + residual)) < 4 * found["std_error"]
    ).all()
    assert pick(result, "variance")["individual:environment"] == pytest.approx(0.3, abs=0.06)
    assert pick(result, "test", "p_value")["slope"] < 0.001
    assert pick(result, "variance_trend", "lower").item() > 0


def test_unequal_residuals_do_not_pass_for_slopes():
    design = {"slope_variance": 0, "residual_correlation": 1, "residual_spread": 12}
    result = analysed(fs.simulate.reaction_norms(2000, 3, seed=1, **design))
    assert result.sensitivity["p_value"]["homogeneous"] < 0.001
    assert result.tests["slope"].p_value > 0.05
    assert result.tests["residual"].p_value < 0.001
    assert "alone would have shown" in " ".join(repr(result).split())


def test_the_mean_phenotype_finds_slopes_on_an_unmeasured_environment(rng):
    table = fs.simulate.reaction_norms(2000, slope=3, slope_variance=0.6, seed=1)
    x, noise = table["environment"], rng.normal(size=21)[table["period"]]
    table["environment"] = noise - np.polyval(np.polyfit(x, noise, 1), x)
    poor, mean = (analysed(table, residuals="each", mean_phenotype=m).tests for m in (False, True))
    assert mean["slope"].statistic > 4 * poor["slope"].statistic
    assert mean["slope"].p_value < 0.001


def test_no_result_depends_on_units_or_order():
    table = pd.read_csv(DATA)
    other = table.assign(environment=2000 + table["environment"] / 100, trait=1e5 * table["trait"])
    first, second = analysed(table), analysed(other[::-1])
    assert_allclose(second.sensitivity["p_value"], first.sensitivity["p_value"], rtol=1e-3)
    assert_allclose(second.repeatability.iloc[:, :4], first.repeatability.iloc[:, :4], atol=1e-3)


def test_one_record_in_each_of_two_environments_has_no_verdict(rng):
    table = {"individual": np.arange(120) // 2, "environment": [10, 20] * 60}
    table["trait"] = rng.normal(size=120) + rng.normal(size=60).repeat(2)
    result = analysed(table, period=None)
    assert np.isnan(result.tests["slope"].p_value)
    assert "cannot tell variation in plasticity" in " ".join(repr(result).split())


def test_records_with_their_own_environments_are_put_in_classes(rng):
    table = pd.read_csv(DATA).assign(environment=lambda t: t["environment"] + rng.random(320))
    assert says(analysed(table), "8 classes")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"individual": range(320)}, {}, "there are 0"),
        ({"trait": [0, 1] * 160}, {}, "binomial"),
        ({}, {"residuals": "simlar_5"}, "no column 'simlar_5'"),
        ({}, {"covariates": "period"}, r"C\(period\)"),
        ({"environment": range(320)}, {"period": None, "mean_phenotype": True}, "Give period"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(fs.FitscapeError, match=message):
        analysed(pd.read_csv(DATA).assign(**change), **options)


def test_the_result_is_whole(tmp_path):
    result = analysed(within=True)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).tidy(), result.tidy())
    assert "Ramakers, J." in result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert says(result, "shrunken")
    slopes = result.shrunken_slopes["estimate"]
    assert slopes.mean() == pytest.approx(result.fit.coefficients["environment_within"], abs=1e-6)


def test_the_subcommand(tmp_path, capsys):
    flags = "--trait trait --environment environment --individual individual --period period --out"
    main(["reaction-norms", str(DATA), *flags.split(), str(tmp_path / "out.csv")])
    assert "in plasticity" in capsys.readouterr().out
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["estimate"], analysed().tidy()["estimate"])


def test_power_by_name_is_that_of_the_analysis():
    design = {"individuals": 200, "records": 3, "period_variance": 1}
    replicate = reaction_norms.by_name().prepare(**reaction_norms.by_name().defaults | design)
    figures = replicate(np.random.default_rng(5))
    result = analysed(fs.simulate.reaction_norms(seed=5, **design))
    for structure in ("each", "homogeneous", "similar_5", "consecutive_10"):
        ours = figures["slope_variance" + f": {structure}" * (structure != "each")]
        theirs = result.sensitivity.loc[structure, ["slope_variance", "p_value"]]
        assert_allclose([ours.estimate, ours.p_value], theirs, rtol=0.005, atol=1e-4)
    assert figures[f"chosen: {result.parsimonious}"].estimate == 1


def test_the_verdict_holds_its_size_with_period_effects():
    design = {"slope_variance": 0, "period_variance": 3, "residual_correlation": 0.8}
    table = fs.power("reaction_norms", records=[2, 5], replicates=500, n_jobs=1, **design).table
    assert table.query("term == 'slope_variance'")["power"].between(0.025, 0.075).all()
    assert table.query("term == 'slope_variance: homogeneous'")["power"].min() > 0.2


def test_the_power_of_a_fitted_design():
    table = fs.power(analysed(), slope_variance=[0, 4], replicates=60, n_jobs=1).table
    assert table["power"][0] < 0.15
    assert table["power"][1] > 0.85
    assert abs(table["bias"][1]) < 3 * table["bias_se"][1]


@pytest.mark.parametrize("shared_environments", [True, False])
def test_a_curved_mean_does_not_pass_for_slopes(shared_environments, rng):
    who = np.arange(1200) // 6
    x = 1.0 * (who % 2 + np.arange(1200) % 2)
    x = x if shared_environments else rng.normal(size=200)[who] + rng.normal(size=1200)
    y = x - 1.5 * x**2 + rng.normal(size=200)[who] + rng.normal(size=1200)
    result = analysed({"individual": who, "environment": x, "trait": y}, period=None)
    assert result.sensitivity["p_value"]["each"] < 0.01
    assert min(result.tests[name].p_value for name in ("slope", "residual")) > 0.05
    assert result.fit.coefficients["environment"] == pytest.approx(np.polyfit(x, y, 1)[0], abs=0.1)


def test_bayesian_norms(tmp_path):
    result, other = analysed(method="bayes", residuals="homogeneous", n_jobs=1), analysed()
    assert all(fit.converged for fit in result.fits.values())
    assert result.tests["slope"] == other.tests["slope"]
    ours, theirs = result.repeatability, other.repeatability
    assert (abs(ours["estimate"] - theirs["estimate"]) < ours["std_error"]).all()
    assert result.sensitivity["slope_variance"]["each"] == result.fit.variances.iloc[1]
    assert result.models["dic"]["each_slopes"] == result.fit.dic
    assert "by DIC" in result.report(tmp_path / "report.html").read_text(encoding="utf-8")
