"""Selection experiments against the values of sra, TMB and lm."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, reference, says, shared
from numpy.testing import assert_allclose

import fitscape as fs
from fitscape.engine.response.model import FREES, Model

MECHANISM = {Model().names[places[0]]: name for name, places in FREES.items() if places}
CASES = [
    *(f"{name}_phenomenological" for name in ("wing", "tovar", "tulum")),
    *(f"{name}_mechanistic_log" for name in ("wing", "tovar", "tulum")),
    "wing_mechanistic",
]
FILES = ("wing_standin", "dalechampia_tovar", "dalechampia_tulum")


@cache
def data(name):
    return pd.read_csv(shared(f"data/{name}.csv"))


def fitter(case, name, model):
    table = data(next(file for file in FILES if case.split("_")[0] in file))
    options = {"scale": model["scale"], "intervals": "deterministic"}
    if model["family"] == "phenomenological":
        options |= {"trend": name.split("_")[1], "signed": model["signed"]}
    else:
        mechanisms = [MECHANISM[key] for key in model["free"] if key in MECHANISM]
        options["mechanisms"] = mechanisms + ["bulmer"] * model["bulmer"]
    return lambda ddof, **held: fs.response_model(
        table, ddof=ddof, fixed=model["fixed"] | held, **options
    )


def models(case):
    listed = reference(f"response/{case}")["models"].items()
    return [(name, m, fitter(case, name, m)) for name, m in listed if "sra" not in name]


@pytest.mark.parametrize("case", CASES)
def test_check_points(case):
    for name, model, fit in models(case):
        check = model["check"]
        for ddof in (0, 1):
            ours = fit(ddof, **check["parameters"])
            assert ours.loglik == pytest.approx(check[f"loglik_ddof{ddof}"], abs=1e-6), name
        path = ours.predict().query("line in ('up', 'up1')").iloc[-1]
        last = path[["mean", "additive_variance", "phenotypic_variance"]].to_numpy(float)
        assert_allclose(last, list(check["last"].values()), rtol=1e-9, err_msg=name)


def on_link(link, values):
    values = np.asarray(values, float)
    if link == "logit":
        return np.log(values / (1 - values))
    return np.log(values) if link == "log" else values


@pytest.mark.parametrize("case", CASES)
def test_optima_and_their_intervals(case):
    for k, (name, model, fit) in enumerate(models(case)):
        if k % 5 == 0:
            assert fit(1).loglik > model["best_ddof1"]["loglik"] - 1e-3, name
        ours, best = fit(0), model["best_ddof0"]
        assert ours.loglik > best["loglik"] - 1e-3, name
        if not best["regular"] or ours.loglik > best["loglik"] + 1e-3:
            continue
        assert set(ours.status) == set(best["on_bound"]), name
        ends = {"wald95": ours.intervals("wald")}
        ends |= {"profile95": ours.intervals()} if "profile95" in best else {}
        for key, wald in best["wald95"].items():
            link, error = wald["link"], wald["se_on_link"]
            gap = np.diff(on_link(link, [ours.coefficients[key], best["estimates"][key]]))
            assert abs(gap.item()) < 0.05 * error, (name, key)
            for kind, table in ends.items():
                if theirs := best[kind].get(key):
                    both = on_link(link, [table.loc[key], [theirs["lower"], theirs["upper"]]])
                    assert_allclose(*both, rtol=0, atol=0.01 * np.ptp(both[1]), err_msg=name + key)


def test_every_term_at_once():
    theirs = reference("response/wing_combined")
    fit = fs.response_model(data("wing_standin"), fixed=theirs["parameters"], ddof=0)
    assert fit.loglik == pytest.approx(theirs["loglik_ddof0"], abs=1e-6)
    for line, own in fit.predict().groupby("line"):
        ours = own[["mean", "additive_variance", "residual_variance"]].T
        assert_allclose(ours, list(theirs["trajectories"][line].values()), rtol=1e-9)


@pytest.mark.parametrize("kind", ["mean_only", "mean_and_variance"])
def test_random_drift(kind):
    theirs = reference("response/wing_random_drift")[kind]
    asked = data("wing_standin"), ["drift", "random_drift"]
    options = {"scale": "log", "breeders": "measured", "variance_drifts": kind != "mean_only"}
    check = fs.response_model(*asked, fixed=theirs["check"]["parameters"], **options)
    assert check.loglik == pytest.approx(theirs["check"]["loglik"], abs=1e-5)
    fit = fs.response_model(*asked, **options)
    assert fit.loglik == pytest.approx(theirs["loglik"], abs=1e-3)
    errors = fit.std_errors / [1, *fit.coefficients[1:]]
    assert_allclose(errors, list(theirs["se"].values()), rtol=0.02)
    assert (abs(fit.coefficients - pd.Series(theirs["estimates"])) < 0.05 * fit.std_errors).all()


@pytest.mark.parametrize("name", FILES)
def test_records(name):
    theirs = reference("response/individual_records")[f"data/{name}_individuals.csv"]
    records, held = data(f"{name}_individuals"), theirs["parameters"]
    for table in (records, data(name)):
        loglik = fs.response_model(table, "bulmer", fixed=held).loglik
        assert loglik == pytest.approx(theirs["sum_of_individual_log_densities"], abs=1e-6)
    logged = [fs.response_model(table, scale="log")._fit for table in (data(name), records)]
    assert logged[0].bonus == pytest.approx(theirs["log_scale_gain_from_summaries"], abs=1e-6)
    assert logged[1].bonus == 0
    scales = logged[1].scaled, logged[1].experiment.on(None)
    log, plain = (own.series.saturated + own.jacobian(own.series) for own in scales)
    assert log - plain == pytest.approx(theirs["log_scale_gain_from_records"], abs=1e-6)


@pytest.mark.parametrize("name", FILES)
def test_realised_heritability(name):
    from fitscape.experiments.realised import realised

    theirs = reference("response/realised_heritability")[f"data/{name}.csv"]
    table = realised(fs.response_model(data(name))._fit.experiment, 0, True)
    for line, own in theirs["by_line"].items():
        ours = table.loc[line, ["estimate", "least_squares_error", "ratio"]]
        assert_allclose(ours, list(own.values()), rtol=1e-9)
    pooled = [theirs["pooled_slope"], theirs["pooled_slope_generation_effects"]]
    assert_allclose(table["estimate"][-2:], pooled, rtol=1e-9)


def test_the_log_scale_does_not_win_by_its_bonus():
    result = fs.response(data("dalechampia_tovar"))
    assert result.scales["paper_delta_aic"].idxmin()[0] == "log"
    assert result.scale != "log"
    # The two scales say nearly the same of the variances, so neither should lead by much.
    gaps = result.scales.loc["evolvability"] - result.scales.loc["log"]
    assert (gaps["paper_delta_aic"] > 25).all()
    assert (gaps["delta_aic"].abs() < 5).all()
    assert says(result, "that was taken off")


PEER = json.loads((ROOT / "tests/peer/simulated_lines.json").read_text())
OPTIONS = {
    "constant": {},
    "bulmer": {"mechanisms": "bulmer"},
    "drift_bulmer": {"mechanisms": ["drift", "bulmer"]},
    "macro_environment": {"mechanisms": "macro_environment"},
    "linear": {"trend": "linear"},
    "exponential": {"trend": "exponential"},
    "evolvability": {"trend": "exponential", "scale": "evolvability"},
    "heritability": {"trend": "exponential", "scale": "heritability"},
}


@pytest.mark.parametrize("name", PEER["models"])
def test_stored_case(name):
    theirs = PEER["models"][name]
    fit = fs.response_model(ROOT / "tests/peer/simulated_lines.csv", ddof=0, **OPTIONS[name])
    assert -1e-6 < fit.loglik - theirs["loglik"] < 0.01
    assert fit.coefficients["mu1"] == pytest.approx(theirs["estimates"]["mu0"], abs=0.005)
