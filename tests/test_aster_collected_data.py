"""Aster models against R's aster, on collected data."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from helpers import pick, reference, says, shared
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

import fitscape as fs
from fitscape.engine.lives.families import Bernoulli, Count, Normal

CHAMAE = [f"chamae2_out{k}" for k in ("1", "2", "2foo", "6", "7", "8")]
ECHINACEA = [f"echinacea_model{k}" for k in "1234"]
COUNTS = ["negative_binomial", "truncated_negative_binomial_0", "truncated_negative_binomial_2"]
FAMILIES = ["bernoulli", "normal", "poisson", "truncated_poisson_0", "truncated_poisson_2", *COUNTS]
EXTRAS = {"pods_collected": {"subsample": True}} | {f"S{t}": {"age": t} for t in range(1, 14)}
EXTRAS |= {f"B{t}": {"age": t + 1} for t in range(2, 10)}


def case(name, *, estimate=False, random=True, without=(), **keywords):
    """The reference's model, written as a user would, and our name for each of its terms."""
    spec = json.loads(shared(f"reference/aster/{name}.json").read_text())
    model, stages = spec["model"], []
    for node in model["graph"]:
        given = {k: node[k] for k in ("size", "sd", "truncation") if k in node}
        given |= EXTRAS.get(node["name"], {}) | ({"size": None} if estimate else {})
        fitness = node is model["graph"][-1] or node["name"].startswith(("hdct", "B"))
        after = None if node["parent"] == "root" else node["parent"]
        stages.append(fs.Stage(node["name"], node["family"], after, fitness=fitness, **given))
    effects, names = {}, {}
    for term in (term for term in model["terms"] if term["name"] not in without):
        key = tuple(term["nodes"])
        text = (
            f"I(stage_age^{term['name'][-1]})" if "weights" in term else f"I({term['covariate']})"
        )
        if text != "I(1)":
            effects.setdefault(key, []).append(text)
        label = "+".join(key) if len(key) < 3 else f"{key[0]}..{key[-1]}"
        names[term["name"]] = f"{label}: {'(Intercept)' if text == 'I(1)' else text}"
    for term in model.get("random", []) * random:
        if term["name"] not in without:
            effects.setdefault(tuple(term["nodes"]), []).extend(
                f"(1 | {':'.join(group)})" for group in term["groups"]
            )
    if name == "recession_oats":
        effects["Spike",].append("0")
    if name == "recession_echinacea":
        effects = dict.fromkeys(effects, ("pop",))
    fit = fs.aster(
        shared(spec["data"]),
        fs.LifeHistory(stages),
        {key: " + ".join(terms) for key, terms in effects.items()},
        conditional=model["type"] == "conditional",
        **keywords,
    )
    return fit, names, spec["values"]


def contrasts(fit, names):
    """The reference's coefficients from ours. It has a common intercept, and one for fruit."""
    C = pd.DataFrame(0.0, list(names), fit.coefficients.index)
    for theirs, ours in names.items():
        C.loc[theirs, "fecund: (Intercept)" if theirs == "(Intercept)" else ours] = 1
    if "varbfruit" in names:
        C.loc["varbfruit", "fecund: (Intercept)"] = -1
    return C.loc[:, C.any()]


def assert_coefficients(fit, names, values, within=1e-5, rtol=1e-5, errors="se"):
    C = contrasts(fit, {name: names[name] for name in values["coefficients"]})
    se = np.sqrt(np.diag(C @ fit.covariance.loc[C.columns, C.columns] @ C.T))
    assert_allclose(se, list(values[errors].values()), rtol=rtol)
    apart = C @ fit.coefficients[C.columns] - list(values["coefficients"].values())
    assert np.abs(apart / se).max() < within


def assert_fixed(fit, names, values):
    assert fit.loglik == pytest.approx(values["loglik"], abs=1e-6)
    assert_coefficients(fit, names, values)
    for scale, key in (("mean", "mu_first5"), ("conditional_canonical", "theta_first5")):
        ours = fit.predict(scale=scale)["estimate"].head()
        assert_allclose(ours, pd.DataFrame(values[key]), rtol=1e-6)
    if "fitness" in values:
        assert_fitness(fit, values["fitness"])


def assert_fitness(fit, values):
    ours = fit.predict(values["at"])
    assert_allclose(ours["estimate"], values["estimate"], rtol=1e-6)
    assert_allclose(ours["std_error"], values["se"], rtol=1e-5)


def assert_test(small, large, values):
    test = fs.compare(small, large).tests["model 2"]
    assert (test.statistic, test.df) == (pytest.approx(values["statistic"], abs=1e-5), values["df"])
    assert test.p_value == pytest.approx(values["p"], rel=1e-4)


@pytest.mark.parametrize(
    "name", [*CHAMAE, *ECHINACEA, "echinacea_conditional", *(f"family_{f}" for f in FAMILIES)]
)
def test_fixed_effects(name):
    fit, names, values = case(name)
    assert_fixed(fit, names, values)
    assert (fit.n, fit.df, fit.estimate_exists) == (values["n"], values["rank"], True)
    assert says(fit, "pole") == (name[-4:] in ("out2", "2foo", "out6", "out7"))


def test_observed_information():
    fit, names, values = case("echinacea_conditional", information="observed")
    assert_coefficients(fit, names, values, errors="se_observed_information")


def test_likelihood_ratios():
    for pair, values in reference("aster/chamae2_anova").items():
        assert_test(*(case(f"chamae2_{name}")[0] for name in pair.split("_vs_")), values)
    for small, large in pairwise(ECHINACEA):
        fit, _, values = case(large)
        assert_test(case(small)[0], fit, values["lrt_against_previous"])


def test_family_tables():
    for table in reference("aster/family_tables")["tables"]:
        family = Count(table.get("size", np.inf), table.get("truncation", -1) + 1)
        family = {"bernoulli": Bernoulli(), "normal": Normal(1.5)}.get(table["family"], family)
        with np.errstate(all="ignore"):
            ours = family.cumulants(np.array(table["theta"], float))
        theirs = [table[key] for key in ("cumulant", "mean", "variance")]
        assert_allclose(ours, theirs, rtol=1e-10, atol=1e-300)


@pytest.mark.parametrize("name", ["chamae2_size_profile", *(f"family_{f}" for f in COUNTS)])
def test_sizes(name):
    fit, _, values = case(name, estimate=True)
    theirs = values.get("mle") or values["size_mle"]
    assert fit.loglik == pytest.approx(theirs["loglik"], abs=1e-6)
    assert fit.sizes.item() == pytest.approx(theirs["size"], rel=1e-6)
    assert pick(fit, "size", "std_error").item() == pytest.approx(theirs["se"], rel=1e-4)


def test_size_profile():
    fit, names, values = case("chamae2_size_profile", estimate=True)
    assert_allclose(fit.profile(values["grid"]), values["loglik"], atol=1e-6, rtol=0)
    ends = [pick(fit, "size", end).item() for end in ("lower", "upper")]
    assert_allclose(ends, values["interval95"], rtol=1e-6)
    known = case("chamae2_size_profile")[0]
    assert_fixed(known, names, values["fit_at_mle"])
    assert_allclose(fit.coefficients, known.coefficients, rtol=1e-5)
    assert (fit.std_errors > known.std_errors).all()


def test_residuals():
    fit, _, values = case("chamae2_residuals")
    r = fit.residuals()["fruit"].dropna()
    assert len(r) == values["n"]
    ours = [r.mean(), r.std(), r @ r, *r.head(), *r.quantile([0, 0.025, 0.25, 0.5, 0.75, 0.975, 1])]
    theirs = [values[key] for key in ("mean", "sd", "sum_of_squares")]
    assert_allclose(ours, [*theirs, *values["first5"], *values["quantiles"].values()], rtol=1e-5)
    xi = fit.predict(scale="conditional_mean")["estimate"]["fruit"][r.index]
    assert_allclose([xi.min(), xi.max()], values["xi_range"], rtol=1e-6)


def test_growth_rate():
    survival = [tuple(f"S{t}" for t in range(1, 14))]
    fits = [
        case("aphid_growth_rate", without=gone, shared_intercepts=survival)
        for gone in (("S:age^1", "S:age^2"), ("S:age^2",), ())
    ]
    fit, names, values = fits[2]
    assert_fixed(fit, names, values)
    ours = fit.growth_rate().iloc[0, :2]
    assert_allclose(ours, list(values["growth_rate"].values()), rtol=1e-6)
    net = [pick(fit, "mean_fitness", column).item() for column in ("estimate", "std_error")]
    assert_allclose(net, list(values["net_reproductive_rate"].values()), rtol=1e-6)
    assert_test(fits[0][0], fits[1][0], values["lrt_constant_vs_linear"])
    assert_test(fits[1][0], fit, values["lrt_linear_vs_quadratic"])


def test_a_group_with_no_survivor():
    fit, names, values = case("recession_oats")
    assert (fit.estimate_exists, fit.df) == (False, values["rank"])
    assert fit.loglik == pytest.approx(values["loglik_supremum"], abs=1e-6)
    assert fit.coefficients[names[next(iter(values["direction"]))]] == -np.inf
    assert says(fit, "none that reached 'Surv' passed it where Env:Gen is 'Hop2007:X' (54 rows). ")
    assert_coefficients(fit, names, values["limiting_model"])
    assert_fitness(fit, values["fitness"])
    gone = fit.predict({"Env": ["Hop2007"], "Gen": ["X"]}, scale="mean").iloc[0]
    assert list(gone["estimate"]) == list(gone["lower"]) == [0, 0]
    assert_allclose(gone["upper"], list(values["upper95"].values()), rtol=1e-6)


def test_populations_in_which_none_died():
    fit, _, values = case("recession_echinacea")
    assert fit.loglik == pytest.approx(values["loglik_supremum"], abs=1e-6)
    assert (fit.df, fit._fit.best.limit.free.shape[1]) == (values["rank"], values["limiting_rank"])
    assert says(fit, "'ld04' passed it where pop is 'Eriley', 'Lf', 'Nessman' or 'SPP'")
    for name, theirs in values["populations"].items():
        mu, xi, w = (
            fit.predict({"pop": [name]}, scale=s).iloc[0]
            for s in ("mean", "conditional_mean", "fitness")
        )
        assert_allclose(mu["estimate"], list(theirs["mu"].values()), rtol=1e-6)
        assert_allclose(xi["estimate"], list(theirs["xi"].values()), rtol=1e-6)
        assert_allclose(w.iloc[:2], [theirs["fitness"], theirs["fitness_se"]], rtol=1e-5)
        assert list(xi["estimate"].index[xi["std_error"] == 0]) == theirs["degenerate"]
        assert (xi["lower"][theirs["degenerate"]].between(0.8, 0.97)).all()


@pytest.mark.parametrize(
    ("name", "part", "without"),
    [
        ("oats_random", None, ()),
        ("radish_random", None, ()),
        ("radish_random", "block_only", ("pop",)),
        (
            "radish_random",
            "without_interaction",
            ("Fruits:(Site == 'Riverside') * (Region == 'S')",),
        ),
    ],
)
def test_random_effects(name, part, without):
    fit, names, values = case(name, without=without)
    values = values[part] if part else values
    fixed, theirs = case(name, without=without, random=False)[0], values["laplace"]
    assert fixed.estimate_exists
    assert fixed.loglik == pytest.approx(values["loglik_fixed_only"], abs=1e-6)
    assert fit.loglik == pytest.approx(theirs["loglik"], abs=1e-3)
    assert_coefficients(fit, names, theirs, within=5e-3, rtol=1e-2)
    sd = np.sqrt(fit.variances.to_numpy())
    assert_allclose(sd, list(theirs["sd"].values()), rtol=1e-3)
    errors = pick(fit, "variance", "std_error")[sd > 0] / (2 * sd[sd > 0])
    assert_allclose(errors, [se for se in theirs["sd_se"].values() if se], rtol=1e-2)


def test_subsampling():
    fit, names, values = case("subsampling_additive_variance", random=False)
    assert_fixed(fit, names, values := values["fixed_only"])
    assert fit.mean_fitness == pytest.approx(values["mean_fitness"], rel=1e-6)
    assert pick(fit, "mean_fitness", "std_error").item() == pytest.approx(values["mean_fitness_se"])


def test_the_additive_variance_is_nearer_the_exact_one_than_that_published():
    """Without blocks, dams within sires can be integrated out on a grid."""
    options = {"sire": "sire", "dam": "dam", "shared_variance": True, "random": False}
    fit, _, values = case("subsampling_additive_variance", **options)
    table = pd.read_csv(shared("data/chamae_greycloud_2015.csv")).assign(n=1)
    dams, tree = table.groupby(["sire", "dam"]).sum(), fit._fit.best.tree
    y, sire = dams[list(fit.life.names)].to_numpy(float), dams.index.codes[0]
    log_w = -(np.linspace(-6, 6, 241) ** 2) / 2
    log_w -= logsumexp(log_w)

    def theta(x, b):
        phi = x[:5] + tree.origin[:, 0]
        seeds = phi[4] + b
        pods = phi[2] + np.logaddexp(0, phi[3] + np.exp(seeds))
        flw = phi[1] + np.exp(np.minimum(pods, 50))
        return phi, phi[0] + np.logaddexp(0, flw), flw, pods + seeds

    def loglik(x):
        phi, germ, *_ = theta(x, b := x[5] * np.linspace(-12, 12, 481))
        each = (y @ phi)[:, None] + y[:, 4:] * b - np.outer(dams["n"], np.logaddexp(0, germ))
        top = each.max(axis=1, keepdims=True)
        inner = np.log(
            [np.convolve(p, np.exp(log_w), "valid") + 1e-300 for p in np.exp(each - top)]
        )
        total = logsumexp(pd.DataFrame(inner + top).groupby(sire).sum() + log_w, axis=1).sum()
        return total + tree.log_base(fit._fit.y, np.ones(fit.n))

    def additive(x):
        _, germ, flw, log_seeds = theta(x, np.array([-1e-5, 1e-5]))
        return (
            4 * x[5] ** 2 * (np.diff(expit(germ) * expit(flw) * np.exp(log_seeds))[0] / 2e-5) ** 2
        )

    theirs, ours = values["reaster"], np.append(fit.coefficients, np.sqrt(fit.variances))
    published = np.array([*theirs["coefficients"].values(), theirs["sd"]["parental"]])
    assert additive(published) == pytest.approx(
        theirs["fitness"]["estimate"]["additive_variance"], rel=1e-4
    )
    assert fit.additive_variance == pytest.approx(additive(ours), rel=1e-6)
    exact = minimize(lambda x: -loglik(x), ours).x
    assert fit.additive_variance == pytest.approx(additive(exact), rel=0.03)
    assert loglik(exact) - loglik(ours) < 0.02 < 3 < loglik(exact) - loglik(published)


def test_gradients_with_the_papers_errors():
    """The paper's model shares its block effects between the stages, and ours does not."""
    life, theirs = case("chamae2_out8")[0].life, reference("aster/chamae2_gradients")
    options = {"covariates": "C(BLK)", "scale": "none", "errors": "aster_fixed_traits"}
    result = fs.gradients(shared("data/chamae2.csv"), life, ["LOGLVS", "LOGSLA"], **options)
    theirs = theirs["from_fitted"]["out8_blocks"]
    assert_allclose(result.beta, list(theirs["ols_beta"].values()), rtol=1e-8)
    assert_allclose(pick(result, "beta", "std_error"), list(theirs["se"].values()), rtol=1e-3)
