"""Selection experiments as a user meets them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import response_studies as studies
from helpers import pick, says
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import norm

import fitscape as fs
from fitscape.cli.main import main

RECORDS = fs.simulate.response(2, 10, 50, controls=1, parameters={"Ne": 12}, seed=2)
LINES = studies.summarised(RECORDS)


@pytest.fixture(scope="module")
def whole():
    return fs.response(LINES, project=3)


def changed(column, row, value, table=LINES):
    table = table.astype(
        {column: object if isinstance(value, str) else float} if column != "line" else {}
    )
    table.loc[row, column] = value
    return table


def test_order_and_names_do_not_matter():
    names = {"line": "stock", "generation": "year", "mean": "wing", "selected_mean": "parents"}
    table = LINES.assign(generation=LINES["generation"] + 1990).sample(frac=1, random_state=1)
    before = (table := table.rename(columns=names)).copy()
    assert_frame_equal(fs.response_model(table, **names).tidy(), fs.response_model(LINES).tidy())
    assert_frame_equal(table, before)


def test_one_line_needs_no_name():
    alone = LINES.query("line == 'up1'")
    assert fs.response_model(alone.drop(columns="line")).loglik == fs.response_model(alone).loglik


def test_divisor_of_the_variances():
    held = {"mu1": 20, "VA1": 0, "VE1": 1.5}
    by_n = LINES.assign(variance=LINES["variance"] * 49 / 50)
    expected = norm.logpdf(RECORDS["phenotype"], 20, np.sqrt(1.5)).sum()
    assert fs.response_model(by_n, fixed=held, ddof=0).loglik == pytest.approx(expected)


def test_shared_founders_count_once():
    table = RECORDS.assign(tag=RECORDS.index % 50)
    founders = table["generation"] == 1
    table.loc[founders, "phenotype"] = np.tile(table["phenotype"][-500:-450], 3)
    held = {"mu1": 20, "VA1": 0.3, "VE1": 0.7}
    each, once = (fs.response_model(table, fixed=held, individual=tag) for tag in (None, "tag"))
    repeats = 2 * norm.logpdf(table["phenotype"][:50], 20).sum()
    assert each.loglik - once.loglik == pytest.approx(repeats)
    assert says(each, "founders recur in 2 other lines")
    options = {"fixed": held, "shared_founders": True}
    assert fs.response_model(studies.summarised(table), **options).loglik == pytest.approx(
        once.loglik
    )
    with pytest.raises(fs.DataError, match="another phenotype"):
        fs.response_model(RECORDS.assign(tag=table["tag"]), individual="tag")


def test_unmeasured_generations():
    gaps = LINES["generation"].isin([3, 4, 5])
    plain, assumed = (
        fs.response_model(LINES[~gaps], unmeasured=u) for u in ("unselected", "selected")
    )
    blank = LINES.copy()
    blank.loc[gaps, ["mean", "variance", "n", "selected_mean"]] = np.nan
    assert fs.response_model(blank).loglik == plain.loglik
    assert says(fs.response_model(changed("mean", 3, np.nan)), "count as unmeasured")
    assert says(plain, "nobody was selected there")
    truth = fs.response_model(LINES).coefficients["VA1"]
    assert assumed.coefficients["VA1"] == pytest.approx(truth, rel=0.1)
    assert plain.coefficients["VA1"] > 1.3 * truth


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_units_change_no_conclusion(whole, factor):
    sizes = {"mean": factor, "selected_mean": factor, "variance": factor**2}
    other = fs.response(LINES.assign(**{name: LINES[name] * k for name, k in sizes.items()}))
    assert (other.scale, other.best) == (whole.scale, whole.best)
    for step in ("scales", "mechanisms"):
        ours, theirs = (
            getattr(own, step)[["delta_aic", "paper_delta_aic"]] for own in (other, whole)
        )
        assert_allclose(ours, theirs, atol=0.01)
    assert_allclose(other.realised_heritability, whole.realised_heritability, rtol=1e-6)
    ends = [own.fits["baseline"].intervals().loc["VA1"] for own in (other, whole)]
    assert_allclose(ends[0] / factor**2, ends[1], rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "g", "slope"),
    [
        ({"scale": "log"}, np.log, lambda y: 1 / y),
        ({"scale": "power", "power": -0.5}, lambda y: -(y**-0.5), lambda y: 0.5 * y**-1.5),
        ({"scale": "logit"}, lambda y: np.log(y / (1 - y)), lambda y: 1 / (y * (1 - y))),
    ],
)
def test_transforms(options, g, slope):
    table = RECORDS.assign(phenotype=RECORDS["phenotype"] / 50)
    fit, y = fs.response_model(table, **options), table["phenotype"]
    by_hand = fs.response_model(table.assign(phenotype=g(y)))
    assert fit.loglik == pytest.approx(by_hand.loglik + np.log(slope(y)).sum())
    converted = fs.response_model(studies.summarised(table), **options)
    assert_allclose(converted.coefficients, fit.coefficients, rtol=0.02)


def test_drift_touches_only_intervals():
    default, paper = (
        fs.response_model(LINES, "bulmer", intervals=k) for k in ("drift", "deterministic")
    )
    assert default.loglik == paper.loglik
    assert_allclose(default.coefficients, paper.coefficients)
    wide, narrow = (np.ptp(fit.intervals().loc["VA1"].to_numpy()) for fit in (default, paper))
    assert wide > 2 * narrow
    assert says(paper, "much too narrow")
    assert says(default, "about 10 breeders")


def test_bounds_ridges_and_kinks():
    ridge = fs.response_model(LINES, "conditional")
    assert ridge.status["VA1"] == "ridge"
    assert np.isnan(pick(ridge, "coefficient")["VA1"])
    assert says(ridge, "On a ridge")
    exact = fs.simulate.response(method="summaries", drift=False, parameters={"VM": 0.03}, seed=1)
    bound = fs.response_model(exact, ["drift", "bulmer"])
    assert bound.status == {"Ne": "bound"}
    assert bound.coefficients["Ne"] == bound.intervals()["upper"]["Ne"] == np.inf
    mechanisms = ["environmental_canalization", "free_optimum"]
    tables = (
        fs.simulate.response(2, 12, parameters={"kc": 0.3, "theta": 21}, seed=k) for k in range(9)
    )
    fits = (fs.response_model(table, mechanisms, intervals="deterministic") for table in tables)
    kink = next(fit for fit in fits if fit.status.get("theta") == "kink")
    assert np.abs(kink.predict()["mean"] - kink.coefficients["theta"]).min() < 1e-3
    assert np.isnan(kink.std_errors["theta"])
    assert np.isfinite(kink.intervals().loc["theta"]).all()


def test_summaries_give_back_their_parameters():
    truth = {"Ne": 15, "epsilon": -0.05, "kc": 0.1, "Vme": 0.001}
    design = {"method": "summaries", "drift": False, "shared_environment": True}
    table = fs.simulate.response(4, 25, 20_000, parameters=truth, seed=3, **design)
    mechanisms = ["drift", "bulmer", "epistasis", "environmental_canalization"]
    fit = fs.response_model(table, mechanisms, shared_environment=True, intervals="deterministic")
    z = (fit.coefficients - pd.Series(table.attrs["truth"])) / fit.std_errors
    assert (z[fit.coefficients.index].abs() < 3).all()


def test_coverage_with_drift():
    def holds(seed, classical):
        found = studies.intervals(seed, classical, individuals=50)["additive variance"]
        return found.lower <= found.truth <= found.upper

    assert 0.9 <= np.mean([holds(seed, False) for seed in range(150)]) <= 0.98
    assert np.mean([holds(seed, True) for seed in range(20)]) < 0.5


def test_the_true_mechanism_is_found():
    table = fs.simulate.response(2, 25, parameters={"kc": 0.25}, seed=5)
    result = fs.response(table, bulmer=True, scale="original")
    assert result.best.startswith(("canalization_environmental", "canalization_both"))
    assert "the residual variance rises" in " ".join(str(result.fit).split())


def test_whole_analysis(whole, tmp_path):
    assert len(whole.scales) == 16
    assert set(whole.trends.index.get_level_values(0)) == {"line up1", "line down1", "all"}
    assert whole.mechanisms["Ne"]["mutation"] == whole.fits["drift"].coefficients["Ne"]
    assert whole.fits["log_lag1"].aic == whole.scales["aic"]["log", "lag1"]
    assert says(whole, "taken as a control")
    assert_frame_equal(pickle.loads(pickle.dumps(whole)).tidy(), whole.tidy())
    page = whole.report(tmp_path / "lines.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("Table 4", "Genetics Research", "Projection"))


def test_projection_simulation_and_bootstrap():
    fit = fs.response_model(LINES, ["drift", "bulmer"])
    ahead, relaxed = (fit.project(6, kept=k).query("line == 'up1'") for k in (None, 1))
    assert list(ahead["generation"]) == list(range(11, 17))
    assert (np.diff(ahead["mean"]) > 0).all()
    assert (np.diff(ahead["upper"] - ahead["lower"]) > 0).all()
    assert np.ptp(relaxed["mean"].to_numpy()) < 0.05
    again = fs.response_model(fit.simulate(2), ["drift", "bulmer"], where="replicate == 2")
    assert (abs(again.coefficients - fit.coefficients) < 4 * fit.std_errors)[:3].all()
    spread = pick(fit.bootstrap(replicates=60, n_jobs=1), "statistic", "std_error")["VA1"]
    assert spread == pytest.approx(fit.std_errors["VA1"], rel=0.5)
    assert fit.residuals("pearson").std() == pytest.approx(1, abs=0.3)


def test_compare():
    asked = {"small": {}, "large": {"mechanisms": "epistasis"}, "log": {"scale": "log"}}
    fits = {name: fs.response_model(LINES, **options) for name, options in asked.items()}
    table = fs.compare(fits).table
    assert table["against"].dropna().to_dict() == {"large": "small"}
    assert table["loglik"]["log"] == pytest.approx(
        fits["log"].with_drift.loglik - fits["log"].scale_bonus
    )
    assert table["aic"]["small"] == fits["small"].with_drift.aic
    with pytest.raises(fs.DataError, match="different data"):
        fs.compare(fits["small"], fs.response_model(LINES, where="generation < 9"))


def test_power():
    design = {"generations": 8, "individuals": 50, "parameters": {"epsilon": [0, 0.4]}}
    table = fs.power("response", replicates=20, n_jobs=1, **design).tidy()
    null, real = table.query("quantity == 'power' and term == 'epsilon'")["estimate"]
    assert null < 0.25
    assert real > 0.8
    assert fs.power(fs.response_model(LINES, "drift"), lines=[2, 4], replicates=3, n_jobs=1).n == 6


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (LINES.drop(columns="variance"), {}, "no column 'variance'.*variance='its name'"),
        (RECORDS.rename(columns={"line": "stock"}), {}, "no column 'line'"),
        (changed("variance", 3, -1), {}, "'variance', row 5.*-1 is not above zero"),
        (changed("n", 3, 2.5), {}, "'n', row 5.*not a count"),
        (changed("generation", 3, 3), {}, "repeats an earlier row"),
        (changed("generation", 3, 3.5), {}, "not a whole number"),
        (changed("generation", 3, 1e7), {}, "the limit"),
        (changed("selected_mean", 12, 0.9), {}, "not the differential"),
        (changed("mean", 12, np.nan), {}, "no measurements behind it"),
        (changed("selected", 3, 2, RECORDS), {}, "neither 1"),
        (RECORDS.assign(selected=0), {}, "No line has selected breeders"),
        (changed("phenotype", 3, -1, RECORDS), {"scale": "log"}, "generation 1 of 'up1'"),
        (LINES, {"scale": "logit"}, "a proportion"),
        (LINES, {"scale": "power"}, "go together"),
        (LINES, {"mechanisms": "drif"}, "Did you mean 'drift'"),
        (LINES, {"mechanisms": "free_optimum"}, "no effect without"),
        (LINES, {"fixed": {"Ne": 0.5}}, "from 1 to inf"),
        (LINES, {"fixed": {"N": 5}}, "Each name in fixed"),
        (LINES, {"fixed": {"VA1": 0, "VE1": 0}}, "Check the values in fixed"),
        (LINES, {"meen": "x"}, "no keyword 'meen'"),
        (LINES, {"shared_founders": True}, "no two do"),
        (RECORDS, {"ddof": 0}, "Leave it out for records"),
    ],
)
def test_bad_input(table, options, message):
    with pytest.raises(fs.FitscapeError, match=message):
        fs.response_model(table, **options)


def test_command_line(tmp_path, capsys):
    LINES.rename(columns={"mean": "wing"}).to_csv(path := tmp_path / "lines.csv", index=False)
    flags = "--mean wing --mechanisms bulmer mutation --fixed Ne=12 --breeders 8"
    main(["response-model", str(path), *flags.split(), "--out", str(tmp_path / "t.csv")])
    expected = fs.response_model(LINES, ["bulmer", "mutation"], fixed={"Ne": 12}, breeders=8)
    assert_allclose(pd.read_csv(tmp_path / "t.csv")["upper"], expected.tidy()["upper"], rtol=1e-6)
    assert "heritability is" in capsys.readouterr().out
