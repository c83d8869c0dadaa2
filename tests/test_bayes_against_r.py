"""Posteriors against MCMCglmm's. Both sides have Monte Carlo error, which sets the tolerances."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, shared

import fitscape as fs

PEER = ROOT / "tests/peer"
SLOPES = "lay_date ~ warmth + age + (1 + warmth | female) + (1 | year)"
VAGUE = {"V": 1, "nu": 0.002}
SISTERS = pd.DataFrame(
    np.kron(np.eye(15), np.full((4, 4), 0.5)) + np.eye(60) / 2, range(1, 61), range(1, 61)
)
CASES = {
    "ramakers": {"formula": SLOPES, "prior": "ramakers", "residual": "age"},
    "related": {
        "formula": SLOPES,
        "related": {"female": SISTERS},
        "prior": {
            "female": {"V": [[4, -1], [-1, 2]], "nu": 6},
            "year": {"V": 1, "nu": 3},
            "residual": {"V": 2, "nu": 10},
        },
    },
    "uncorrelated": {
        "formula": SLOPES.replace("| female", "|| female"),
        "prior": {
            "female": {"V": [1, 0.1], "nu": 8, "alpha.V": 1, "alpha.mu": [0, 0]},
            "year": VAGUE,
            "residual": VAGUE,
        },
    },
    # MCMCglmm cannot give a residual variance the default prior.
    "default": {"formula": SLOPES, "prior": {"residual": VAGUE}},
}


def check(fit, ours, theirs, dic, deviance_mcse, means=4, ends=12, dics=4):
    for (name, row), peer in zip(ours.iterrows(), theirs, strict=True):
        error = np.hypot(row["mcse"], peer["mcse"])
        assert abs(row["mean"] - peer["mean"]) < means * error, name
        assert abs(row[["lower", "upper"]] - peer["hpd95"]).max() < ends * error, name
    assert abs(fit.dic - dic) < dics * np.hypot(fit.dic_error, deviance_mcse)


@pytest.mark.parametrize("name", CASES)
def test_simulated_records(name):
    theirs = json.loads((PEER / "simulated_bayes.json").read_text())[name]
    fit = fs.mixed(
        PEER / "simulated_records.csv", method="bayes", chains=2, draws=400, **CASES[name]
    )
    ours = fit.summary.query("quantity != 'correlation'")
    check(fit, ours, theirs["parameters"], theirs["dic"], theirs["deviance_mcse"])


@pytest.mark.parametrize(("model", "residual"), [("iv", None), ("v", "C(similar_5)")])
def test_great_tits(model, residual):
    path = shared(f"reference/plasticity/great_tits_simulated_mcmc_{model}.json")
    theirs, tolerance = map(json.loads(path.read_text()).get, ("values", "tolerance"))
    fit = fs.mixed(
        shared("data/great_tits_simulated.csv"),
        "lay_date ~ temp_within + temp_mean + age + (1 | year) + (1 | nest_box)"
        " + (1 + temp_within | female)",
        residual=residual,
        method="bayes",
        prior="ramakers",
        chains=2,
        draws=300,
    )
    variances = dict(theirs["variances"])
    covariance = variances.pop("female_covariance")
    check(
        fit,
        fit.summary.query("quantity != 'correlation'"),
        [*theirs["fixed"].values(), *variances.values(), covariance],
        theirs["dic"],
        theirs["deviance"]["mcse"],
        tolerance["mean_in_combined_mcse"],
        tolerance["hpd_end_in_combined_mcse"],
        tolerance["dic_in_combined_deviance_mcse"],
    )
