"""Traits of 0 or 1 among relatives: the threshold model, and expectation propagation."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fitscape as fs
from fitscape.engine.likelihood.design import Design, Effects
from fitscape.engine.likelihood.threshold import Profile


def herd(individuals=150, heritability=0.5, above=0.7, seed=1):
    table = fs.simulate.animal_model(
        individuals, G=[heritability], residual=1 - heritability, seed=seed
    )
    return table.assign(horned=1 * (table["trait1"] > 10 + above))


def row(result, quantity):
    return result.tidy().set_index("quantity").loc[quantity]


def test_the_likelihood_is_near_the_exact_one():
    """With no fixed effects, it is the chance that the liabilities all have their signs."""
    family, y = np.arange(8) // 4, np.array([1, 1, 1, 0, 0, 0, 1, 0.0])
    terms = [Effects(k, k.max() + 1, np.ones((1, 8)), False) for k in (family, np.arange(8) % 3)]
    profile = Profile(Design(np.empty((0, 8)), np.zeros(8), terms), y)
    x = np.array([0.4, 0.3])
    shares, sign = profile.shares(x), 2 * y - 1
    V = sum(s * (t.level == t.level[:, None]) for s, t in zip(shares, terms, strict=False))
    V = (V + shares[-1] * np.eye(8)) * np.outer(sign, sign)
    depth, gradient = profile._depth(x)
    assert -depth == pytest.approx(stats.multivariate_normal(cov=V, seed=1).logcdf(0 * y), abs=0.02)
    steps = [profile._depth(x + h)[0] - profile._depth(x - h)[0] for h in 0.01 * np.eye(2)]
    assert gradient == pytest.approx(np.array(steps) / 0.02, abs=0.005)


def test_a_rare_trait_gives_the_heritability_of_its_liability():
    table = herd(2500, 0.6, above=1.3)
    fit = fs.animal_model(table, "horned", "id", table)
    found = row(fit, "heritability")
    assert found["lower"] < 0.6 < found["upper"] < found["lower"] + 0.25
    assert row(fit, "observed_heritability")["upper"] < 0.35
    assert fit.G.iloc[0, 0] / fit.P.iloc[0, 0] == pytest.approx(
        row(fit, "observed_heritability")["estimate"]
    )
    assert "The heritability of the liability to horned is" in str(fit)
    test = fit.tests["horned"]
    assert np.log(test.p_value) == pytest.approx(stats.chi2.logsf(test.statistic, 1) - np.log(2))


def test_the_coding_and_the_other_traits_have_no_say(tmp_path):
    table = herd().assign(
        lambs=lambda t: 2 - t["horned"], mass=lambda t: t["fitness"] + t["id"] % 7
    )
    alone = fs.animal_model(table, "horned", "id", table)
    both = fs.animal_model(table, ["mass", "lambs"], "id", table)
    assert both.heritability["lambs"] == pytest.approx(alone.heritability["horned"], abs=1e-3)
    assert both.tests["lambs"].p_value == pytest.approx(alone.tests["horned"].p_value, rel=0.01)
    assert both.heritability["mass"] == pytest.approx(both.G.iloc[0, 0] / both.P.iloc[0, 0])
    pickle.loads(pickle.dumps(both)).report(tmp_path / "report.html")
    assert "Wright, S. 1934" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_rows_that_a_covariate_fixes_are_passed_over():
    table = herd().assign(sex=lambda t: np.where(t["id"] % 3, "ram", "ewe"))
    table.loc[table["sex"] == "ewe", "horned"] = 0
    every = fs.animal_model(table, "horned", "id", table, covariates="sex")
    rams = fs.animal_model(table, "horned", "id", table, where="sex == 'ram'")
    assert every.heritability.item() == pytest.approx(rams.heritability.item(), abs=1e-3)
    assert any("perfectly in 150 rows" in note for note in every.notes)
    with pytest.raises(fs.EstimationError, match="predict 'horned' perfectly"):
        fs.animal_model(table.query("sex == 'ram'"), "horned", "id", table, covariates="trait1")


def test_the_bounds_are_ordinary_points():
    table = herd(40)
    one = fs.animal_model(table.assign(horned=1 * (table["id"] == 70)), "horned", "id", table)
    assert tuple(row(one, "heritability")[["estimate", "lower"]]) == (0, 0)
    young = table.query("generation == 2").assign(horned=lambda t: t["sire"] % 2)
    alike = fs.animal_model(young, "horned", "id", table)
    assert tuple(row(alike, "heritability")[["estimate", "upper"]]) == (1, 1)


def test_propagation_agrees_with_quadrature_where_both_apply():
    table = fs.simulate.mixed(150, 2, family="binomial", group_variance=2, seed=3)
    unrelated = table.drop_duplicates("group").assign(id=lambda t: t["group"], dam=0, sire=0)
    formula = "y ~ x + (1 | group)"
    exact, rough = (fs.mixed(table, formula, quadrature=nodes) for nodes in (41, 1))
    found = fs.mixed(table, formula, related={"group": unrelated[["id", "dam", "sire"]]})
    ours, theirs = found.tidy()[:3], exact.tidy()[:3]
    assert (abs(ours["estimate"] - theirs["estimate"]) < theirs["std_error"] / 4).all()
    assert found.loglik == pytest.approx(exact.loglik, abs=0.3)
    assert rough.variances.item() < 0.7 * exact.variances.item()
    assert "expectation propagation" in str(found)
    smaller = fs.mixed(table, "y ~ (1 | group)")
    assert any("with expectation propagation" in note for note in fs.compare(smaller, found).notes)


def test_binary_relatives_that_cannot_give_a_variance_are_told_why():
    family = np.arange(120) // 4
    sibs = pd.DataFrame({"id": 1000 + np.arange(120), "dam": 1 + family, "sire": 101 + family})
    related = {"id": sibs}
    with pytest.raises(fs.EstimationError, match="variance of 'id' and 'dam' apart from chance"):
        fs.mixed(
            sibs.assign(y=1 * (sibs["id"] % 7 < 3)), "y ~ (1 | id) + (1 | dam)", related=related
        )
    related = {"id": sibs.assign(sire=101 + family // 2)}
    with pytest.raises(fs.EstimationError, match="animal_model then gives the heritability"):
        fs.mixed(sibs.assign(y=family % 2), "y ~ (1 | id)", related=related)
