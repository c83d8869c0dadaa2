"""fs.animal_model and fs.forecast: against R, against dense algebra, and on known truths."""

import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, pick, reference, says, shared
from numpy.testing import assert_allclose
from twins import tabular_relationships

import fitscape as fs
from fitscape.cli.main import main
from fitscape.variation.derived import Derived

DATA = ROOT / "tests/peer/simulated_relatives.csv"
TRAITS = ["trait1", "trait2"]


@cache
def both():
    return fs.animal_model(DATA, TRAITS, "id", DATA, random="nest")


def relationships():
    table = pd.read_csv(DATA)
    A = tabular_relationships(table[["dam", "sire"]].fillna(0).to_numpy(int) - 1)
    return pd.DataFrame(A, table["id"], table["id"])


def test_against_r():
    theirs = json.loads(DATA.with_suffix(".json").read_text())
    for pedigree in (DATA, relationships()):
        fit = fs.animal_model(
            DATA, "trait1", "id", pedigree, covariates="I(generation)", random="nest"
        )
        related = {"id": pedigree}
        other = fs.mixed(DATA, "trait1 ~ generation + (1 | id) + (1 | nest)", related=related)
        for ours in (fit, other):
            assert ours.loglik == pytest.approx(theirs["loglik"], abs=1e-4)
            assert_allclose(pick(ours, "variance"), theirs["variances"], rtol=1e-3)
            assert_allclose(pick(ours, "variance", "std_error"), theirs["std_errors"], rtol=0.01)


def test_two_traits_against_dense_algebra():
    fit, table, A = both(), pd.read_csv(DATA), relationships().to_numpy()
    y, nest = table[TRAITS].to_numpy().T.ravel(), table["nest"].to_numpy()
    seen, kernels = np.isfinite(y), (A, nest == nest[:, None], np.eye(len(A)))
    V = sum(np.kron(D, K) for D, K in zip(fit.components.values(), kernels, strict=True))
    X, V, y = np.kron(np.eye(2), np.ones((len(A), 1)))[seen], V[seen][:, seen], y[seen]
    W = np.linalg.inv(V)
    P = W - W @ X @ np.linalg.inv(X.T @ W @ X) @ X.T @ W
    twice = np.linalg.slogdet(V)[1] + np.linalg.slogdet(X.T @ W @ X)[1] + y @ P @ y
    assert fit.loglik == pytest.approx(-(twice + (len(y) - 2) * np.log(2 * np.pi)) / 2, abs=1e-6)
    GA = np.kron(fit.G, A)
    explained = np.diag(GA[:, seen] @ P @ GA[seen]) / GA.diagonal()
    assert_allclose(fit.breeding_values["estimate"], GA[:, seen] @ P @ y, atol=1e-7)
    assert_allclose(fit.breeding_values["accuracy"], np.sqrt(explained), atol=1e-6)


def assert_meets(fit, theirs):
    """The reference lists each component's entries in turn, and each term's traits in turn."""
    k, table = len(fit.traits), fit.tidy().set_index(["quantity", "term"])
    assert fit.loglik == pytest.approx(theirs["loglik"], abs=1e-4)
    errors = np.array(list(theirs["fixed_se"].values()))
    ours = (
        table.loc["coefficient"].to_numpy()[:, 1:3].reshape(k, -1, 2).swapaxes(0, 1).reshape(-1, 2)
    )
    assert np.abs((ours[:, 0] - list(theirs["fixed"].values())) / errors).max() < 0.001
    assert_allclose(ours[:, 1].astype(float), errors, rtol=0.001)
    first, *rest = fit.traits
    forms = [("variance", f":{first}" * (k > 1))]
    forms += [
        form for t in rest for form in (("covariance", f":{first}:{t}"), ("variance", f":{t}"))
    ]
    ours = table.loc[[(kind, name + end) for name in fit.components for kind, end in forms]]
    errors = np.array(list(theirs["variances_se"].values()))
    assert np.abs((ours["estimate"] - list(theirs["variances"].values())) / errors).max() < 0.01
    assert_allclose(ours["std_error"], errors, rtol=0.01)
    for key, own in theirs.items():
        if key.startswith(("heritability", "repeatability", "genetic_correlation")):
            row = table.loc[key.rstrip("_12")].iloc[int(key.endswith("2"))]
            assert abs(row["estimate"] - own["estimate"]) < 0.01 * own["se"]
            assert row["std_error"] == pytest.approx(own["se"], rel=0.01)
    if some := theirs.get("breeding_values_some"):
        values = fit.breeding_values.set_index("id")["estimate"]
        assert_allclose(values[list(some)], list(some.values()), atol=1e-3)
        assert values @ values == pytest.approx(theirs["breeding_values_sum_of_squares"], rel=1e-3)


SIZES, FULL = ["birth_weight", "tarsus_length"], ["cohort", "mother"]


@pytest.mark.parametrize(
    ("name", "case", "traits", "covariates", "random"),
    [
        ("gryphon_univariate", "simple", SIZES[0], None, None),
        ("gryphon_univariate", "full", SIZES[0], "C(sex)", FULL),
        ("gryphon_bivariate", "simple", SIZES, "C(sex)", None),
        ("gryphon_bivariate", "full", SIZES, "C(sex)", FULL),
        ("gryphon_repeated", None, "lay_date", "C(age)", "year"),
        ("blue_tits_univariate", None, "tarsus", "sex", "fosternest"),
        ("blue_tits_bivariate", "complete", ["tarsus", "back"], "sex", "fosternest"),
        ("blue_tits_bivariate", "with_gaps", ["tarsus", "back"], "sex", "fosternest"),
    ],
)
def test_the_shared_data(name, case, traits, covariates, random):
    theirs, stem = reference(f"plasticity/{name}"), name.rsplit("_", 1)[0]
    table = pd.read_csv(shared(f"data/{name if 'repeated' in name else stem}.csv"))
    if case == "with_gaps":
        table.loc[6::7, "tarsus"] = table.loc[4::5, "back"] = np.nan
    pedigree = shared(f"data/{stem}_pedigree.csv")
    fit = fs.animal_model(table, traits, "id", pedigree, covariates=covariates, random=random)
    assert_meets(fit, theirs[case] if case else theirs)


def test_reaction_norms_with_a_pedigree():
    theirs = reference("plasticity/great_tits_simulated_animal")
    result = fs.reaction_norms(
        *(shared("data/great_tits_simulated.csv"), "lay_date", "temp_centred", "female"),
        period="year",
        covariates="age",
        random="nest_box",
        pedigree=shared("data/great_tits_simulated_pedigree.csv"),
        residuals=["homogeneous", "similar_10"],
    )
    for case, structure in (("homogeneous", "homogeneous"), ("grouped", "similar_10")):
        fit, own = result.fits[f"{structure}_genetic_slopes"], theirs[case]
        assert fit.loglik == pytest.approx(own["loglik"], abs=1e-4)
        for name, key in (("additive", "G"), ("female", "PE")):
            wanted, errors = (
                [own[k][f"{key}_{e}"] for e in (11, 12, 22)] for k in ("variances", "variances_se")
            )
            assert (
                np.abs((fit.random[name].to_numpy()[[0, 0, 1], [0, 1, 1]] - wanted) / errors).max()
                < 0.01
            )
    variances = result.fits["homogeneous_genetic_slopes"]._parameters.variances
    for own in theirs["homogeneous"]["along_gradient"]:
        phi = [1, 2 * own["temp_centred"], own["temp_centred"] ** 2]
        e = Derived(variances).share([[0] * 5 + phi + [0]], [[*phi, 1, 1, *phi, 1]])
        assert_allclose([*e.value, *e.std_error], list(own["heritability"].values()), rtol=0.01)
    found = result.heritability
    assert_allclose(found["estimate"], found["additive"] / found.iloc[:, 4:].sum(axis=1))


def test_genetic_slopes_are_found(rng):
    herd = fs.simulate.animal_model(300, 3, G=[2, 0.6], residual=[1, 0.1], seed=1)
    table = herd.loc[herd.index.repeat(4)].assign(x=rng.integers(-2, 3, 3600))
    table["y"] = table["trait1"] + table["trait2"] * table["x"] + rng.normal(size=3600)
    result = fs.reaction_norms(table, "y", "x", "id", pedigree=herd, residuals="each")
    found, x = result.heritability, np.arange(-2, 3)
    assert result.tests["genetic_slope"].p_value < 0.001
    truth = (2 + 0.6 * x**2) / (4 + 0.7 * x**2)
    assert (abs(found["estimate"] - truth) < 3 * found["std_error"]).all()
    assert result.plot("components").axes


def test_a_pedigree_gives_the_additive_variance_for_fitness():
    life = fs.LifeHistory([fs.Stage("fitness", "poisson")])
    herd = fs.simulate.animal_model(1000, 3, G=0.1, residual=0, beta=1, mean_fitness=10, seed=1)
    fit = fs.aster(herd, life, "(1 | id)", related={"id": herd})
    other = fs.mixed(herd, "fitness ~ (1 | id)", family="poisson", related={"id": herd})
    assert fit.loglik == pytest.approx(other.loglik, abs=1e-4)
    assert fit.additive_variance == pytest.approx(0.1 * (10 / np.exp(0.05)) ** 2, rel=0.2)


def test_no_result_depends_on_units_or_order():
    table = pd.read_csv(DATA)
    other = table.assign(trait1=table["trait1"] * 1e5, trait2=table["trait2"] / 1e3 + 50)[::-1]
    first, second = both().tidy(), fs.animal_model(other, TRAITS, "id", other, random="nest").tidy()
    assert_allclose(second.iloc[:4, 3:5], first.iloc[:4, 3:5], atol=1e-4)
    assert_allclose(second.iloc[:4, 5:7], first.iloc[:4, 5:7], atol=0.02)


def test_what_the_design_cannot_separate():
    table = pd.read_csv(DATA)
    unrelated = fs.animal_model(table, "trait1", "id", table, where="generation == 1")
    assert says(unrelated, "cannot separate 'additive:trait1' and 'residual'")
    assert unrelated.heritability.isna().all()
    table.loc[table.index % 2 == 0, "trait1"] = table.loc[table.index % 2 == 1, "trait2"] = np.nan
    sexes = fs.animal_model(table, TRAITS, "id", table)
    assert says(sexes, "cannot separate 'residual:trait1:trait2'")
    assert np.isfinite(sexes.G).all(axis=None)


def test_intervals_respect_their_bounds():
    table = fs.simulate.animal_model(40, 2, G=[0, 0.9], residual=[1, 0.02], seed=3)
    found = fs.animal_model(table, TRAITS, "id", table).tidy().set_index("quantity")
    assert found.loc["heritability", ["lower", "upper"]].stack().between(0, 1).all()
    assert -1 <= found["lower"]["genetic_correlation"] < found["upper"]["genetic_correlation"] <= 1


def test_many_traits_without_genes_have_intervals_from_zero():
    table = fs.simulate.animal_model(150, 2, G=[0, 0, 0, 0], seed=1)
    fit = fs.animal_model(table, "trait1..trait4", "id", table)
    assert (pick(fit, "heritability", "lower") == 0).all()
    assert min(test.p_value for test in fit.tests.values()) > 0.05
    assert max(test.p_value for test in both().tests.values()) < 0.01


def test_the_interval_of_integration_can_reach_none():
    table = fs.simulate.animal_model(200, 2, G=[0.3] * 4, seed=1)
    found = fs.animal_model(table, "trait1..trait4", "id", table).evolvability(scale="none")
    assert pick(found, "integration", "lower").item() < 0.05 < pick(found, "integration").item()
    assert pick(found, "conditional_evolvability", "upper").item() > 0.3


def test_a_genomic_matrix_on_any_scale(rng):
    markers = rng.binomial(2, 0.4, (150, 300))
    markers = (markers - markers.mean(axis=0)) / np.sqrt(300 * 0.48)
    table = {"id": range(150), "y": markers @ rng.normal(size=300) + rng.normal(size=150)}
    first, second = (
        fs.animal_model(table, "y", "id", pd.DataFrame(k * markers @ markers.T)) for k in (1, 50)
    )
    assert says(first, "singular")
    assert_allclose(second.heritability, first.heritability, atol=0.01)


def test_overdispersion_is_not_additive_variance(rng):
    herd = fs.simulate.animal_model(500, 2, G=0, residual=0.25, beta=1, mean_fitness=6, seed=1)
    fit = fs.aster(
        herd, fs.LifeHistory([fs.Stage("fitness", "poisson")]), "(1 | id)", related={"id": herd}
    )
    assert says(fit, "not inherited")
    assert pick(fit, "additive_variance", "lower").item() == 0


@pytest.mark.parametrize(
    ("traits", "rows", "message"),
    [
        (TRAITS, [*range(240), 3], "'4' is entered again"),
        (["trait1", "2 * trait1"], range(240), "computed"),
    ],
)
def test_refusals(traits, rows, message):
    with pytest.raises(fs.DataError, match=message):
        fs.animal_model(pd.read_csv(DATA).iloc[list(rows)], traits, "id", DATA)


def test_an_animal_outside_the_pedigree_is_named():
    with pytest.raises(fs.DataError, match=r"pedigree for 'id' lacks '240' \(first in row 241"):
        fs.animal_model(DATA, "trait1", "id", pd.read_csv(DATA)[:-1])


def test_evolvability():
    G, beta = both().G.to_numpy(), np.array([0.6, -0.8])
    table = both().evolvability({"trait2": -4, "trait1": 3}, scale="none").table
    e, r, c = beta @ G @ beta, np.linalg.norm(G @ beta), 1 / (beta @ np.linalg.solve(G, beta))
    assert_allclose(table["along beta"], [e, r, c, c / e, 1 - c / e, e / r])
    assert_allclose(table["average"].iloc[[0, 2]], [np.trace(G) / 2, np.linalg.det(G) ** 0.5], 1e-3)
    scaled = pick(both().evolvability(scale="mean"), "evolvability")
    assert_allclose(scaled[TRAITS], G.diagonal() / pd.read_csv(DATA)[TRAITS].mean() ** 2)


def test_a_forecast_reconciles_scales_and_order():
    table = pd.read_csv(DATA).dropna(subset=TRAITS).assign(lived=lambda t: 1 * (t["fitness"] > 0))
    beta = fs.gradients(table, "fitness", TRAITS, scale="none").beta
    wanted, sds = both().G @ beta, table[TRAITS].std()
    results = [fs.gradients(table, "fitness", TRAITS[::-1], scale=k) for k in ("sd", "mean")]
    for selection in (*results, fs.episodes(table, ["lived", "fitness"], TRAITS), beta[::-1]):
        ahead = fs.forecast(both(), selection)
        assert_allclose(ahead.response, wanted)
        assert_allclose(ahead.direct, np.diag(both().G) * beta)
    assert_allclose(
        fs.forecast(both().G, beta * sds, trait_sds=sds, one_sex=True).response, wanted / 2
    )
    top = fs.surface(table, "fitness", TRAITS, "linear")
    assert_allclose(fs.forecast(both(), top).response, both().G @ top.gradients(scale="none").beta)


def test_a_forecast_carries_both_errors():
    G, errors = [[4.0, None], [1.0, 2.0]], [[0.2, 0.1], [0.1, 0.1]]
    ahead = fs.forecast(G, [0.5, -0.2], G_errors=errors, beta_errors=[0.03, 0.05])
    variance = (0.2 * 0.5) ** 2 + (0.1 * 0.2) ** 2 + (4 * 0.03) ** 2 + 0.05**2
    assert_allclose(ahead.response, [1.8, 0.1])
    assert pick(ahead, "response", "std_error").iloc[0] == pytest.approx(variance**0.5, rel=0.04)


def test_robertson_price_sees_through_an_environmental_cause(rng):
    table = fs.simulate.animal_model(1500, 3, G=0.5, beta=0, seed=1)
    rich = rng.normal(size=len(table))
    table = table.assign(trait1=table["trait1"] + rich, fitness=rng.poisson(np.exp(1 + 0.4 * rich)))
    genetics = fs.animal_model(table, ["trait1", "fitness"], "id", table)
    ahead = fs.forecast(genetics, fs.gradients(table, "fitness", "trait1"))
    assert pick(ahead, "response", "lower").item() > 0.06
    assert (
        abs(ahead.robertson_price.item()) < 3 * pick(ahead, "robertson_price", "std_error").item()
    )
    assert "something unmeasured" in " ".join(repr(ahead).split())


@pytest.mark.parametrize(
    ("G", "beta", "message"),
    [
        ([[1, 2], [2, 1]], [1, 0], "not a covariance matrix.*eigenvalue of -1"),
        ([[1, 0.5], [0.2, 1]], [1, 0], "not a covariance matrix.*not one number"),
        ([[1, 0], [0, -1]], [1, 0], "negative variance for 'trait2'"),
        ([[1]], {"trait1": 1, "mass": 1}, "G lacks 'mass'"),
        ([[1, 0], [0, 1]], [1], "needs names"),
    ],
)
def test_forecasts_that_are_refused(G, beta, message):
    with pytest.raises(fs.DataError, match=message):
        fs.forecast(G, beta)


def test_the_results_are_whole(tmp_path):
    selection = fs.gradients(DATA, "fitness", TRAITS, by="generation")
    for result in (both(), both().evolvability(selection), fs.forecast(both(), selection)):
        pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).tidy(), result.tidy())
        assert "Kruuk, L." in result.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_subcommands(tmp_path, capsys):
    flags = [str(DATA), "--pedigree", str(DATA), "--individual", "id", "--traits", *TRAITS]
    main(["animal-model", *flags, "--random", "nest", "--out", str(tmp_path / "out.csv")])
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["estimate"], both().tidy()["estimate"])
    main(["forecast", *flags, "--fitness", "fitness", "--robertson-price"])
    assert "Robertson-Price" in capsys.readouterr().out
