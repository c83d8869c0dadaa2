"""Each kind of study, by name and from a fitted result."""

import numpy as np
import pandas as pd
import pytest
from helpers import pick, says
from numpy.testing import assert_allclose
from scipy import stats

import fitscape as fs
from fitscape.engine.replicates import stream
from fitscape.planning.power.grid import stream_of
from fitscape.planning.power.stand_in import StandIn
from fitscape.planning.power.study import find, seed_from
from fitscape.selection.regression import Regression

LIFE = fs.LifeHistory([fs.Stage("alive", "bernoulli"), fs.Stage("seeds", "poisson", "alive")])


def power(study, replicates, **design):
    return fs.power(study, replicates=replicates, n_jobs=1, **design)


def rows(result, term):
    return list(result.table[result.table["term"] == term].itertuples())


def meets(row, rate):
    return abs(row.power - rate) < 3 * np.sqrt(rate * (1 - rate) / row.replicates)


def is_unbiased(row):
    return abs(row.bias) < 3.5 * row.bias_se


def first_study(kind, result):
    """The table behind the first replicate of a run with one design."""
    given = result._found.designs.iloc[0].to_dict()
    key = pd.Series(dict(sorted(given.items()))).to_json().replace(":", ": ").replace(",", ", ")
    return getattr(fs.simulate, kind)(**given, seed=seed_from(stream(1983, stream_of(key), 0)))


def first(result, term):
    return result.replicates.query("replicate == 0").set_index("term").loc[term]


def test_own_linear_model_meets_the_noncentral_t(rng):
    table = pd.DataFrame({"treated": np.repeat([0, 1], 20), "y": rng.normal(size=40)})
    fit = fs.mixed(table, "y ~ I(treated)")
    result = power(fit, 400, coefficients={"I(treated)": [0, 1]}, variances={"residual": 4})
    null, real = rows(result, "coefficient[I(treated)]")
    cut = stats.t.ppf(0.975, 38)
    noncentral = stats.nct(38, 0.5 * np.sqrt(10))
    assert meets(real, noncentral.sf(cut) + noncentral.cdf(-cut))
    assert meets(null, 0.05)
    assert all(map(is_unbiased, result.table.itertuples()))
    assert says(result, "no evidence")


def test_variance_among_groups_meets_the_f_distribution():
    """In a balanced design the restricted likelihood ratio is a function of F."""
    fit = fs.mixed(fs.simulate.mixed(15, 4, seed=1), "y ~ (1 | group)")
    result = power(fit, 200, variances={"group": [0, 0.5], "residual": 2})
    F = np.linspace(1, 5, 40_001)
    ratio = 59 * np.log((14 * F + 45) / 59) - 14 * np.log(F)
    cut = F[np.searchsorted(ratio, stats.chi2.isf(0.1, 1))]
    null, real = rows(result, "variance[group]")
    assert meets(null, stats.f.sf(cut, 14, 45))
    assert meets(real, stats.f.sf(cut / (1 + 4 * 0.5 / 2), 14, 45))


def test_own_random_slopes_take_the_values_given():
    table = fs.simulate.mixed(150, 6, slope_variance=0.2, seed=2)
    fit = fs.mixed(table, "y ~ x + (1 + x | group)", residual="C(group > 75)")
    low, high = fit.variances.index[2:]
    result = power(fit, 20, variances={"group:x": 1, high: 3}, correlations=-0.6)
    truth = pick(result, "truth")
    terms = ["variance[group:x]", f"variance[{high}]", "correlation[group:(Intercept):x]"]
    assert truth[terms].tolist() == [1, 3, -0.6]
    assert truth[f"variance[{low}]"] == fit.variances[low]
    assert all(map(is_unbiased, result.table.itertuples()))


def test_a_new_slope_keeps_the_mean_of_counts():
    table = fs.simulate.mixed(30, 8, family="poisson", intercept=1, group_variance=0.2, seed=3)
    fit = fs.mixed(table.assign(x=table["x"] + 100), "y ~ x + (1 | group)", family="poisson")
    result = power(fit, 15, coefficients={"x": 0})
    level = fit.coefficients @ [1, 100 + table["x"].mean()]
    assert_allclose(pick(result, "truth")["coefficient[(Intercept)]"], level)
    assert all(map(is_unbiased, result.table.itertuples()))


@pytest.mark.parametrize("fitness", ["survival", "count", "continuous"])
def test_stand_in_has_exactly_the_gradients_asked_for(fitness, rng):
    table = fs.simulate.gradients(300, beta=[0.2, 0], fitness=fitness, seed=4)
    table["rain"] = rng.normal(size=300) + table["trait1"]
    keywords = {"traits": ["trait1", "trait2"], "covariates": "rain"}
    fit = fs.gradients(table, "fitness", **keywords)
    stand_in = StandIn.of(Regression.of(fit._selection.target, quadratic=True))
    mean = stand_in.mean_for(wanted := np.array([-0.1, 0.15, -0.05, 0, 0.02]))
    exact = fs.gradients(table.assign(fitness=mean), "fitness", **keywords)
    assert_allclose([*exact.beta, *pick(exact, "gamma")], wanted, atol=1e-7)
    assert_allclose(mean.mean(), fit.mean_fitness)
    own = stand_in.mean_for(np.array([*fit.beta, *pick(fit, "gamma")]))
    variance = np.mean([stand_in.draw(own, rng).var() for _ in range(50)])
    assert_allclose(variance, table["fitness"].var(), rtol=0.1)


def test_own_gradients_have_the_size_and_the_errors_of_the_fit():
    table = fs.simulate.gradients(150, beta=[0.2], overdispersion=0.5, seed=5)
    fit = fs.gradients(table, "fitness", "trait1", gamma=False)
    null, real = rows(power(fit, 300, beta=[0, 0.15], individuals=600), "beta[trait1]")
    assert meets(null, 0.05)
    assert real.truth == 0.15
    assert is_unbiased(real)
    assert_allclose(real.sd, pick(fit, "beta", "std_error").item() / 2, rtol=0.2)
    with pytest.raises(fs.OptionError, match="Choose weaker selection"):
        power(fit, 2, beta=9)


def test_gradients_and_episodes_are_those_of_their_analyses():
    result = power("gradients", 2, individuals=60)
    fit = fs.gradients(first_study("gradients", result), "fitness", "trait1..trait3")
    assert first(result, "beta[trait2]")["p_value"] == pick(fit, "beta", "p_value")["trait2"]
    gamma = first(result, "gamma[trait1:trait2]")
    assert_allclose([gamma["estimate"], gamma["truth"]], [fit.gamma.iloc[0, 1], 0.3 * -0.15])
    result = power("episodes", 30)
    assert all(map(is_unbiased, result.table.itertuples()))
    assert result.table["coverage"].mean() > 0.9


def test_mixed_is_that_of_mixed_and_compare():
    result = power("mixed", 2, groups=25)
    table = first_study("mixed", result)
    small, large = (fs.mixed(table, f"y ~ x + ({own} | group)") for own in ("1", "1 + x"))
    found = first(result, "slope_variance")
    assert_allclose(found["p_value"], fs.compare(small, large).tests["model 2"].p_value)
    assert_allclose(found["estimate"], large.variances["group:x"])
    binary = power("mixed", 3, family="binomial", group_variance=3, random_slopes=False)
    assert pick(binary, "power")["group_variance"] == 1


def test_heterogeneity_by_name_and_from_a_fit():
    result = power("heterogeneity", 2, groups=5, individuals=90)
    table = first_study("heterogeneity", result)
    fit = fs.heterogeneity(table, "fitness", "trait", "group", replicates=0, folds=2)
    for test in ("level", "shape"):
        assert_allclose(first(result, test)["p_value"], fit.tests[test].p_value, rtol=1e-4)
    own = power(fit, 15, slope_sd=[0, 2], curvature_sd=0)
    null, real = rows(own, "shape")
    assert (null.truth, own.table["failed"].sum()) == (0, 0)
    assert null.power <= 0.2
    assert real.power >= 0.8


def test_surface_by_name_and_from_a_fit():
    design = {"peaks": [0.3], "heights": [0.7], "width": 1}
    result = power("surface", 6, individuals=400, **design)
    assert pick(result, "power")["clear_peak"] == 1
    assert all(is_unbiased(row) for row in result.table.itertuples() if row.estimates)

    fit = fs.surface(fs.simulate.surface(400, **design, seed=6), "fitness", "trait1", "quadratic")
    flat, fitted = rows(power(fit, 25, strength=[0, 1]), "gamma[trait1:trait1]")
    assert flat.truth == 0
    assert_allclose(fitted.truth, pick(fit.gradients(), "gamma").item() * 399 / 400)
    assert is_unbiased(flat)
    assert is_unbiased(fitted)


def test_aster_by_name_and_from_a_fit():
    result = power("aster", 25, life=LIFE, individuals=400, slope=0.3)
    assert len(result.table) == 5
    assert all(map(is_unbiased, result.table.itertuples()))

    table = fs.simulate.aster(400, LIFE, seed=7)
    fit = fs.aster(table.assign(z1=table["z1"] + 50), LIFE, "z1 + z2")
    own = power(fit, 30, coefficients={"fitness: z1": [0, -0.05]})
    assert [row.truth for row in rows(own, "coefficient[fitness: z1]")] == [0, -0.05]
    assert all(map(is_unbiased, own.table.itertuples()))


def test_aster_variances_are_tested_as_compare_does():
    design = {"sires": 20, "dams": 1, "sire_variance": 0.1, "curvature": 0, "blocks": 1}
    table = fs.simulate.aster(300, LIFE, **design, seed=8)
    assert "variance[fitness: sire]" in pick(power("aster", 2, life=LIFE, **design), "power")
    fit = fs.aster(table, LIFE, "z1", sire="sire")
    none, some = rows(power(fit, 6, variances=[0, 0.004]), "variance[fitness: sire]")
    assert none.mean < 0.001 < some.mean
    assert none.power < 0.5 < some.power

    study = find(fit)
    drawn = study.prepare(**study.defaults)(stream(1))["variance[fitness: sire]"]
    again = table.assign(**dict(zip(LIFE.names, fit._fit.draw(stream(1)), strict=True)))
    fits = (fs.aster(again, LIFE, terms) for terms in ("z1", "z1 + (1 | sire)"))
    assert_allclose(drawn.p_value, fs.compare(*fits).tests["model 2"].p_value, rtol=1e-4)


def test_fits_that_cannot_be_simulated_are_refused(plants):
    def gradients(**keywords):
        return fs.gradients(plants, "seeds", ["size", "day"], **keywords)

    for fit, keywords, words in [
        (gradients(by="site"), {}, r"result.groups\[name\]"),
        (gradients(cluster="mother"), {}, "result of mixed"),
        (gradients(components=1), {}, "shrunk"),
        (gradients(), {"beta": [0, 0.1]}, "a dictionary such as"),
        (gradients(), {"beta": {"sizes": 0}}, "Did you mean 'size'"),
        (gradients(), {"beta": {"size": "big"}}, "finite number"),
        (fs.surface(plants, "seeds", "size", "linear", random="line"), {}, "random levels"),
        (fs.mixed(plants, "day ~ (1 | line)"), {"variances": {"line": -1}}, "below 0"),
        (fs.mixed(plants, "day ~ (1 + size | line)"), {"correlations": 2}, "from -1 to 1"),
        (
            fs.episodes(fs.simulate.episodes(seed=1), ["survived", "mates"], "trait1"),
            {},
            "Episodes",
        ),
    ]:
        with pytest.raises(fs.OptionError, match=words):
            fs.power(fit, **keywords)
    assert power(gradients(by="site").groups["north"], 2).n == 2
