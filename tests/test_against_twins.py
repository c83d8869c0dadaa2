"""Every fast path against a refit of the obvious estimator."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import twins
from helpers import pick, says
from numpy.testing import assert_allclose
from scipy import stats

import fitscape as fs
from fitscape.engine import least_squares
from fitscape.engine.least_squares import Batched
from fitscape.engine.lives import observations
from fitscape.engine.lives.tree import Tree
from fitscape.engine.resampling import Bootstrap, Units
from fitscape.engine.surfaces.links import Lifetime

TRAITS = ["size", "day"]


def check(result, twin, table, group=None, **jackknife):
    errors = twins.jackknife(table, twin, only=group, **jackknife)
    for quantity, value in twin(table).items():
        assert_allclose(pick(result, quantity, group=group), value, rtol=1e-8, atol=1e-11)
        assert_allclose(pick(result, quantity, "std_error", group), errors[quantity], rtol=1e-7)


@pytest.mark.parametrize("cluster", [None, "row"])
def test_a_variance_that_rests_on_few_rows_has_few_degrees_of_freedom(rng, cluster):
    x, seeds = rng.exponential(size=40), rng.negative_binomial(0.3, 0.1, 40)

    def beta(rows):
        return np.polyfit(stats.zscore(x[rows], ddof=1), seeds[rows] / seeds[rows].mean(), 1)[0]

    d = np.array([beta(np.arange(40) != k) for k in range(40)])
    df = 2 / (stats.kurtosis(d, fisher=False) - 1) * 40
    result = fs.gradients({"x": x, "seeds": seeds, "row": range(40)}, "seeds", "x", cluster=cluster)
    value, error, upper = (
        pick(result, "beta", c).item() for c in ("estimate", "std_error", "upper")
    )
    assert df < 20
    assert (upper - value) / error == pytest.approx(stats.t.isf(0.025, df), 5e-3)


@pytest.mark.parametrize("scale", ["sd", "mean", "none"])
@pytest.mark.parametrize("cluster", [None, "line"])
def test_jackknife_of_one_population(plants, scale, cluster):
    covariates = ["moisture", "block"]
    result = fs.gradients(
        plants, "seeds", TRAITS, scale=scale, covariates=covariates, cluster=cluster
    )
    twin = partial(
        twins.gradients, fitness="seeds", traits=TRAITS, scale=scale, covariates=covariates
    )
    check(result, twin, plants, unit=cluster)


@pytest.mark.parametrize(
    ("standardize", "relative_fitness", "cluster", "scale"),
    [
        ("within", "within", None, "sd"),
        ("within", "within", "mother", "mean"),
        ("within", "within", "line", "none"),
        ("within", "across", "line", "sd"),
        ("across", "within", "mother", "sd"),
        ("across", "across", None, "sd"),
        ("across", "across", "line", "mean"),
    ],
)
def test_jackknife_of_groups(plants, standardize, relative_fitness, cluster, scale):
    shared = {"by": "site", "scale": scale, "covariates": ["moisture"]}
    places = {"standardize": standardize, "relative_fitness": relative_fitness}
    result = fs.gradients(plants, "seeds", TRAITS, cluster=cluster, **places, **shared)
    within = {"traits_by": standardize == "within", "fitness_by": relative_fitness == "within"}
    twin = partial(twins.gradients, fitness="seeds", traits=TRAITS, **within, **shared)
    how = {"unit": cluster, "strata": None if cluster == "line" else "site"}
    check(result, twin, plants, **how)
    rows = plants[plants["site"] == "south"] if all(within.values()) else plants
    check(result, partial(twin, only="south"), rows, group="south", **how)


@pytest.mark.parametrize(
    "options", [{}, {"by": "site"}, {"by": "site", "standardize": "across"}, {"cluster": "line"}]
)
def test_jackknife_of_components(plants, options):
    traits = [*TRAITS, "moisture"]
    result = fs.gradients(plants, "seeds", traits, components=2, covariates="block", **options)
    twin = partial(
        twins.gradients,
        fitness="seeds",
        traits=traits,
        components=2,
        covariates=["block"],
        by=options.get("by"),
        traits_by="standardize" not in options,
    )
    check(result, twin, plants, unit=options.get("cluster"), strata=options.get("by"))


def test_components_with_more_traits_than_rows(rng):
    traits = [f"x{j}" for j in range(45)]
    table = pd.DataFrame(rng.normal(size=(24, 2)) @ rng.normal(size=(2, 45)), columns=traits)
    table += rng.normal(size=(24, 45))
    table["W"] = rng.gamma(3, size=24)
    result = fs.gradients(table, "W", traits, components=3)
    check(result, partial(twins.gradients, fitness="W", traits=traits, components=3), table)

    z, w, _ = twins.standardised(table, "W", traits)
    ridge = np.linalg.solve(np.cov(z.T) + 0.4 * np.eye(45), w @ z / 23)
    assert_allclose(fs.gradients(table, "W", traits, ridge=0.4).beta, ridge, atol=1e-10)
    values, E = np.linalg.eigh(np.cov(z.T))
    extended = E @ (E.T @ (w @ z / 23) / np.maximum(values, values[-3]))
    ours = fs.gradients(table, "W", traits, components=3, shrink="extension")
    assert_allclose(ours.beta, extended, atol=1e-10)


def test_shrinkage_leaves_covariates_free(plants):
    traits = [*TRAITS, "log(size)"]
    table = plants.assign(**{"log(size)": np.log(plants["size"])})
    z, w, _ = twins.standardised(table, "seeds", traits)
    others = np.column_stack([pd.get_dummies(table["block"], dtype=float), table["moisture"]])
    rest = z - others @ np.linalg.lstsq(others, z, rcond=None)[0]
    H, S = rest.T @ rest / 89, rest.T @ w / 89
    fit = partial(fs.gradients, plants, "seeds", traits, covariates=["block", "moisture"])
    assert_allclose(fit(ridge=0.3).beta, np.linalg.solve(H + 0.3 * np.eye(3), S))
    K = np.column_stack([S, H @ S])
    assert_allclose(fit(components=2, shrink="pls").beta, K @ np.linalg.solve(K.T @ H @ K, K.T @ S))


def test_cross_validation_leaves_out_whole_clusters(plants):
    traits = [*TRAITS, "moisture"]
    result = fs.gradients(plants, "seeds", traits, components=1, covariates="block", cluster="line")
    z, w, _ = twins.standardised(plants, "seeds", traits)
    blocks, errors = pd.get_dummies(plants["block"], dtype=float).to_numpy(), np.zeros(3)
    for line in plants["line"].unique():
        out = (plants["line"] == line).to_numpy()
        E = np.linalg.svd(z[~out] - z[~out].mean(axis=0))[2].T
        for k in range(3):
            X = np.column_stack([blocks, z @ E[:, : k + 1]])
            errors[k] += ((w[out] - X[out] @ twins.slopes(w[~out], X[~out])) ** 2).sum()
    assert_allclose(result.path["cv_error"], errors / 90)


@pytest.mark.parametrize("options", [{}, {"by": "site"}, {"by": "site", "cluster": "line"}])
def test_bootstrap_refits_every_resample(plants, options, monkeypatch):
    plants = plants.sort_values("site", kind="stable")
    drawn, draw = [], Bootstrap.batch

    def record(plan, replicates, rng):
        batch = draw(plan, replicates, rng)
        if len(plan.units.of_row) == len(plants):
            drawn.extend(batch.rows(r) for r in range(len(replicates)))
        return batch

    monkeypatch.setattr(Bootstrap, "batch", record)
    result = fs.gradients(plants, "seeds", TRAITS, errors="bootstrap", replicates=40, **options)
    resamples = [plants.iloc[rows].reset_index() for rows in drawn]
    refits = [twins.gradients(one, "seeds", TRAITS, by=options.get("by")) for one in resamples]
    for quantity in refits[0]:
        values = np.array([refit[quantity] for refit in refits])
        assert_allclose(pick(result, quantity, "std_error"), values.std(axis=0, ddof=1), rtol=1e-7)
        widening = stats.t.ppf(0.975, 19) / stats.norm.ppf(0.975) if "cluster" in options else 1
        estimate = pick(result, quantity)
        lower = estimate + widening * (np.quantile(values, 0.025, axis=0) - estimate)
        assert_allclose(pick(result, quantity, "lower"), lower, rtol=1e-6)
    for one in resamples:
        if "cluster" in options:
            assert (one["index"].value_counts().groupby(plants["line"]).nunique() <= 1).all()
            assert (one["line"].value_counts() % plants["line"].value_counts()).max() == 0
        elif "by" in options:
            assert one["site"].value_counts().equals(plants["site"].value_counts())


@pytest.mark.parametrize("cluster", [None, "family"])
def test_jackknife_of_episodes(cluster):
    table = fs.simulate.episodes(70, seed=1).assign(family=np.arange(70) % 12)
    fitness, traits = ["survived", "mates", "eggs_per_mate"], ["trait1", "trait2"]
    result = fs.episodes(table, fitness, traits, cluster=cluster)
    check(result, partial(twins.episodes, fitness=fitness, traits=traits), table, unit=cluster)


def robust_p(total, g):
    """The score test of the manual, from each unit's contribution."""
    inner = g @ g.T
    mean, variance = np.trace(inner), 2 * ((inner**2).sum() - (np.diag(inner) ** 2).sum())
    return stats.chi2.sf(total @ total * 2 * mean / variance, 2 * mean**2 / variance)


def by_unit(g, table, cluster):
    return pd.DataFrame(g).groupby(table[cluster].to_numpy()).sum().to_numpy() if cluster else g


@pytest.mark.parametrize("cluster", [None, "line"])
def test_robust_test_of_curvature(plants, cluster):
    z, w, _ = twins.standardised(plants, "seeds", TRAITS)
    Q = np.linalg.qr(np.column_stack([np.ones(90), z, twins.quadratic(z)]))[0]
    H = Q[:, :3] @ Q[:, :3].T
    g = Q[:, 3:] * ((w - H @ w) / np.sqrt(1 - np.diag(H)))[:, None]
    ours = fs.gradients(plants, "seeds", TRAITS, cluster=cluster).tests["nonlinear"]
    assert_allclose(ours.p_value, robust_p(w @ Q[:, 3:], by_unit(g, plants, cluster)))


@pytest.mark.parametrize("cluster", [None, "mother", "line"])
def test_robust_test_of_groups(plants, cluster):
    z, w, site = twins.standardised(plants, "seeds", TRAITS, by="site")
    member = pd.get_dummies(site, dtype=float).to_numpy()
    n = member @ member.sum(axis=0)
    weight = 1 / pd.Series(w).groupby(site).transform("std", ddof=0).to_numpy()
    null = np.column_stack([member, z]) * weight[:, None]
    own = np.hstack([z * (weight * m)[:, None] for m in member.T])
    Q = np.linalg.qr(np.column_stack([null, own[:, :4]]))[0][:, 5:]
    H = null @ np.linalg.pinv(null)
    g = Q * ((w * weight - H @ (w * weight)) / np.sqrt(1 - np.diag(H)))[:, None]
    # Each row also moves its group's gradient by changing the group's SDs and mean fitness.
    moves = twins.slopes(w * weight, null)[-2:] * (
        (z**2 - 1 + 1 / n[:, None]) / 2 - (w - 1)[:, None]
    )
    g += np.hstack([moves * (m / n)[:, None] for m in member.T]) @ own.T @ Q
    ours = fs.gradients(plants, "seeds", TRAITS, by="site", cluster=cluster).tests["groups_differ"]
    assert_allclose(ours.p_value, robust_p(w * weight @ Q, by_unit(g, plants, cluster)))


def test_batched_solver_loses_only_what_is_not_estimable(rng):
    A = rng.normal(size=(3, 30, 6))
    A[1, :, 2] = A[1, :, 0] - 2 * A[1, :, 1]
    A[2, :, 3] = 0
    found = Batched(A.swapaxes(1, 2) @ A, np.full(6, 30.0)).coefficients(5)
    expected = np.array([twins.slopes(a[:, 5], a[:, :5]) for a in A])
    expected[1, :3] = expected[2, 3] = np.nan
    assert_allclose(found, expected, atol=1e-8)


def test_blocks_keep_strata_and_clusters_whole(rng):
    group, cluster = np.repeat([0, 1], [900, 100]), np.arange(1000) // 2
    blocks = Units.of(group, cluster).blocked(np.array([45, 10]), rng.normal(size=1000), seed=1)
    assert blocks.sizes.tolist() == [45, 10]
    assert (blocks.stratum[blocks.of_row] == group).all()
    assert (blocks.of_row[::2] == blocks.of_row[1::2]).all()
    assert set(np.bincount(blocks.of_row)) == {10, 20}


def test_block_jackknife_is_near_the_full_one_in_any_order():
    table = fs.simulate.gradients(24_000, beta=[0.3, -0.1], seed=1).assign(id=range(24_000))
    fit = partial(fs.gradients, fitness="fitness", traits=["trait1", "trait2"])
    blocked = fit(table, cluster="id")
    assert says(blocked, "20,000 random blocks")
    errors = pick(blocked, "beta", "std_error")
    assert_allclose(errors, pick(fit(table), "beta", "std_error"), rtol=0.01)
    shuffled = table.sample(frac=1, random_state=1).assign(id=range(24_000))
    assert_allclose(errors, pick(fit(shuffled, cluster="id"), "beta", "std_error"), rtol=1e-6)


def test_rows_in_many_runs_give_what_one_run_does(monkeypatch):
    records = fs.simulate.mixed(200, 6, slope_variance=0.3, seed=1)
    life = fs.LifeHistory([fs.Stage("alive", "bernoulli"), fs.Stage("seeds", "poisson", "alive")])
    lives = fs.simulate.aster(300, life, sires=15, sire_variance=0.05, seed=1)
    peaks = fs.simulate.surface(400, seed=1)

    def figures():
        return [
            fs.mixed(records, "y ~ x + (1 + x | group)").tidy(),
            fs.aster(lives, life, "z1 + (1 | sire)").tidy(),
            fs.surface(peaks, "fitness", ["trait1", "trait2"], knots=4).gradients().tidy(),
        ]

    whole = figures()
    for module in (least_squares, observations):
        monkeypatch.setattr(module, "CACHE_CELLS", 500)
    for one, many in zip(whole, figures(), strict=True):
        assert_allclose(many[["estimate", "std_error"]], one[["estimate", "std_error"]], rtol=1e-5)


def test_slopes_of_lifetime_fitness_are_its_differences(rng):
    life = fs.LifeHistory(
        [
            fs.Stage("alive", "bernoulli"),
            fs.Stage("fruits", "truncated_poisson", "alive"),
            fs.Stage("opened", "bernoulli", "fruits", subsample=True),
            fs.Stage("seeds", "poisson", "opened", fitness=True),
            fs.Stage("shoots", "poisson", "alive", fitness=True),
        ]
    )
    tree = Tree.of(life.parents, tuple(stage.distribution() for stage in life.stages), False)
    link, eta = Lifetime(tree, life.is_fitness, life.is_subsample), rng.normal(0, 0.2, (5, 7))
    value, slopes = link.slopes(eta)
    steps = 1e-6 * np.eye(5)[:, :, None]
    assert_allclose(value, link.jets(eta)[0])
    differences = [(link.jets(eta + h)[0] - link.jets(eta - h)[0]) / 2e-6 for h in steps]
    assert_allclose(slopes, differences, rtol=1e-6)
