"""fs.heterogeneity: against R on simulated data, against slow twins, and on known truths."""

import json
import pickle

import heterogeneity_studies as studies
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, pick, says
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import block_diag

import fitscape as fs
from fitscape.cli.main import main
from fitscape.engine.meta import trend, true_variance
from fitscape.selection.heterogeneity import figures

DATA = ROOT / "tests/peer/simulated_groups.csv"


def analysed(table=DATA, fitness="alive", trait="trait", **options):
    return fs.heterogeneity(table, fitness, trait, "group", **studies.QUICK | options)


@pytest.mark.parametrize("fitness", ["alive", "seeds"])
def test_against_r(fitness):
    theirs = pd.DataFrame(json.loads(DATA.with_suffix(".json").read_text())[fitness]).T
    ours = analysed(fitness=fitness, df=4, windows=3, folds="fold").models.loc[theirs.index]
    assert_allclose(ours["loglik"], theirs["loglik"], 0, 1e-4)
    assert_allclose(ours["prediction_error"], theirs["prediction_error"], 1e-4)


def test_the_shape_test_against_its_definition():
    result, table = analysed(), pd.read_csv(DATA)
    B, G = result._found.rows.plan.basis.T, pd.get_dummies(table["group"]).to_numpy(float)
    mu = result.fits["spline_level"].predict()["estimate"].to_numpy()
    X, Z, w = np.hstack([B, G]), np.hstack([B * g[:, None] for g in G.T]), mu * (1 - mu)
    Z -= X @ np.linalg.pinv(X.T * w @ X, 1e-11) @ (X.T * w @ Z)
    g, Sigma = Z.T @ (table["alive"] - mu), Z.T * w @ Z * len(B) / (len(B) - 7)
    C = np.linalg.lstsq(B, np.linalg.qr(np.vander(table["trait"], 3, True))[0][:, 1:])[0]
    kernels = [block_diag(*[K] * 8) for K in (np.eye(7), C @ C.T)]
    K = sum(K / np.trace(K @ Sigma @ K @ Sigma) ** 0.5 for K in kernels)
    e, v = np.trace(K @ Sigma), 2 * np.trace(K @ Sigma @ K @ Sigma)
    wanted = stats.chi2.sf(2 * e * (g @ K @ g) / v, 2 * e**2 / v)
    assert result.tests["shape_logit"].p_value == pytest.approx(wanted, rel=1e-4)
    parts = [result.tests[f"shape_{scale}"].p_value for scale in ("logit", "proportional")]
    assert pick(result, "test", "p_value")["shape"] == max(parts)


@pytest.mark.parametrize("fitness", ["alive", "seeds", "seeds / 3"])
def test_the_tests_ignore_direction_units_and_order(fitness):
    table = pd.read_csv(DATA).assign(jitter=np.linspace(0, 1e-3, 720))
    first = analysed(table, fitness, "trait + jitter")
    second = analysed(table[::-1], fitness, "2000 - 1000 * (trait + jitter)")
    for name in ("level", "shape"):
        assert second.tests[name].statistic == pytest.approx(first.tests[name].statistic, rel=1e-3)


def test_meta_analysis_with_equal_errors_is_least_squares(rng):
    x, y, v = rng.normal(size=9), rng.normal(size=9), np.full(9, 0.1)
    assert true_variance(y, v).value == pytest.approx(y.var(ddof=1) - 0.1)
    ours, theirs = trend(y, v, x), stats.linregress(x, y)
    wanted = [theirs.slope, theirs.stderr, theirs.pvalue]
    assert_allclose(np.ravel([ours.value, ours.std_error, ours.p_value]), wanted)


def test_a_moving_optimum_is_recovered():
    table = fs.simulate.heterogeneity(30, 300, family="negative_binomial", seed=1)
    result = analysed(table, "fitness", environment="environment")
    optima = np.array(table.attrs["truth"]["optima"])
    assert_allclose(pick(result, "optimum"), [optima.mean(), optima.std(), 1.5], atol=0.07)
    each = result.tidy().query("quantity == 'optimum'").dropna(subset="group")
    assert np.corrcoef(each["estimate"], optima)[0, 1] > 0.95
    assert pick(result, "environment", "lower").item() > 0
    assert pick(result, "variance_of_beta", "lower").item() > 0
    assert result.tests["shape"].p_value < 0.001


def test_it_finds_where_the_groups_differ(rng):
    table = fs.simulate.heterogeneity(10, 1000, optimum_sd=0, mean_sd=0, seed=2)
    struck = (table["trait"] > 1.1) & (table["group"] < "G06") & (rng.random(10_000) < 0.7)
    ((low, high),) = analysed(table.assign(alive=table["fitness"] * ~struck)).ranges[-1:]
    assert (0.5 < low < 1.2, high) == (True, table["trait"].max())


@pytest.mark.parametrize("kind", ["families", "life", "two traits", "gaussian"])
def test_real_differences_are_found_in_every_kind_of_study(kind):
    table, options = studies.equal_shapes(1, 5, kind)
    struck = (table["group"] < "G3") & (table["trait"] < 0) & (table.index % 3 > 0)
    table.loc[struck, table.columns.intersection(["fitness", "alive", "seeds"])] = 0
    result = fs.heterogeneity(table, group="group", replicates=39, folds=2, **options)
    assert result.tests["shape"].p_value < 0.01
    assert result.tests["shape_bootstrap"].p_value < 0.06


def test_a_random_effect_that_holds_the_groups_hides_nothing():
    table = fs.simulate.heterogeneity(40, 80, optimum_sd=1.5, seed=1)
    result = analysed(table.assign(site=table.index // 160), "fitness", random="site")
    assert max(result.tests[name].p_value for name in ("level", "shape")) < 0.001


def test_a_few_plots_in_each_group_still_test_the_level():
    table = fs.simulate.heterogeneity(6, 150, level_sd=1.5, seed=1)
    result = analysed(table.assign(plot=table.index // 50), "fitness", random="plot")
    assert result.tests["level"].p_value < 0.001


def test_a_curve_that_only_rises_has_no_optimum():
    table = fs.simulate.heterogeneity(6, 300, family="poisson", level=3, optimum=3.5, seed=1)
    result = analysed(table, "fitness")
    assert (len(pick(result, "optimum")), says(result, "beyond the bulk")) == (0, True)


def test_straight_pieces_have_no_gamma():
    assert analysed(degree=1).gradients.query("quantity == 'gamma'")["estimate"].isna().all()


def test_amounts_that_differ_in_proportion(rng):
    table = fs.simulate.heterogeneity(6, 200, seed=1)
    sizes = np.repeat([0.5, 1, 3, 10, 30, 100], 200) * rng.gamma(8, 1 / 8, 1200)
    result = analysed(table.assign(alive=sizes * np.exp(0.4 * table["trait"])))
    assert result.tests["shape"].p_value > 0.05 > result.tests["shape_additive"].p_value
    assert "only in proportion" in " ".join(repr(result).split())


def test_a_life_of_one_stage_is_survival():
    life = fs.LifeHistory([fs.Stage("alive", "bernoulli")])
    first, second = analysed(), analysed(fitness=life)
    assert_allclose(second.models, first.models, atol=1e-3)
    assert_allclose(second.gradients["estimate"], first.gradients["estimate"], atol=1e-3)


AWKWARD = {
    "Tied values": lambda t: t.assign(trait=t["trait"].round().clip(-1, 1)),
    "only 1 spline": lambda t: t.assign(trait=1.0 * (t["trait"] > 0)),
    "within 'G1'": lambda t: t[89:],
    "within 'G2'": lambda t: t.assign(alive=t["alive"] * (t["group"] != "G2")),
    "within 'G3'": lambda t: t.assign(alive=t["alive"] | (t["group"] == "G3")),
    "only 2 groups": lambda t: t[:180],
    "only 3 groups": lambda t: t[:270],
    "family is binomial": lambda t: t.assign(alive=t["alive"] * (t["trait"] > -0.5)),
}


@pytest.mark.parametrize("words", AWKWARD)
def test_awkward_data(words):
    result = analysed(AWKWARD[words](pd.read_csv(DATA)))
    loglik = result.models["loglik"]
    assert says(result, words)
    assert all(0 <= result.tests[name].p_value <= 1 for name in ("level", "shape"))
    assert loglik["spline_fixed"] - 1e-5 < loglik["spline_level"] < loglik["spline_random"] + 1e-5
    assert (result.variances["statistic"] >= 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "group == 'G1'"}, "has 1 level"),
        ({"fitness": "alive * (group == 'G1')"}, "no two groups"),
        ({"fitness": "trait > 0"}, "separation"),
        ({"trait": "environment"}, "does not vary within any group"),
        ({"random": "group"}, "marks the groups"),
        ({"df": 1}, "cannot be below degree"),
        ({"folds": "flod"}, "Did you mean 'fold'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fs.FitscapeError, match=message):
        analysed(**options)


@pytest.mark.parametrize("trait", ["$a$", ["$a$", "fold"]])
def test_the_result_is_whole(trait, tmp_path):
    table = pd.read_csv(DATA).rename(columns={"trait": "$a$"})
    result = analysed(table, trait=trait, environment="environment")
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).tidy(), result.tidy())
    assert "Reynolds, R. J." in result.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_subcommand(tmp_path, capsys):
    flags = "--fitness alive --trait trait --group group --folds fold --replicates 0 --out"
    main(["heterogeneity", str(DATA), *flags.split(), str(tmp_path / "out.csv")])
    assert "The shape of the fitness function differs" in capsys.readouterr().out
    ours = analysed(folds="fold").tidy()["estimate"]
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["estimate"], ours)


def test_two_traits_get_a_map_for_each_group(rng):
    table = {"a": rng.normal(5, 2, 300), "b": rng.normal(size=300), "site": np.arange(300) % 3}
    table["w"] = np.maximum(20 + table["a"] * (table["site"] - 1) + rng.normal(size=300), 0)
    result = fs.heterogeneity(table, "w", ["a", "b"], "site", folds=2, replicates=0)
    assert [panel.get_title("left") for panel in result.plot("surfaces").axes[:3]] == list("012")
    at = {"a": [3.0], "b": [0.5], "site": [2]}
    drawn = figures._fitness_at(result._found, 2, np.array([at["a"], at["b"]]))
    assert_allclose(drawn, result.fits["quadratic_random"].predict(at)["estimate"])
