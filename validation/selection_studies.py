"""Gradients and episodes. "Classical" is least squares without clusters, or shuffled fitness."""

from functools import cache, partial

import numpy as np
import pandas as pd
from cells import Null, Rows, Study

import fitscape as fs

THREE = ["trait1", "trait2", "trait3"]


def analysed(table, classical, traits=THREE, cluster=None, **options):
    options |= {"errors": "classical"} if classical else {"cluster": cluster}
    return fs.gradients(table, "fitness", traits, **options)


def of_gradients(rows, truth):
    return {
        "differential": rows.interval("differential", "trait1", truth["differential"][0]),
        "beta": rows.interval("beta", "trait1", truth["beta"][0]),
        "beta of a neutral trait": rows.interval("beta", "trait3", truth["beta"][2]),
        "gamma": rows.interval("gamma", "trait1:trait1", truth["gamma"][0][0]),
        "correlational gamma": rows.interval("gamma", "trait1:trait2", truth["gamma"][0][1]),
    }


def normal_traits(seed, n, classical=False, **design):
    table = fs.simulate.gradients(n, seed=seed, **design)
    rows, truth = Rows(analysed(table, classical)), table.attrs["truth"]
    cells = of_gradients(rows, truth)
    if design.get("fitness") == "survival":
        cells["opportunity"] = rows.interval("opportunity", "fitness", 1)
    return cells


def skewed_study(rng, n, slope=0.3, level=3.0):
    """Skewed traits, and counts with over half zeros whose mean is a straight line."""
    x = np.exp(
        0.4 * (np.sqrt(0.4) * rng.normal(size=(n, 1)) + np.sqrt(0.6) * rng.normal(size=(n, 3)))
    )
    z = (x[:, 0] - np.exp(0.08)) / np.sqrt(np.exp(0.16) * np.expm1(0.16))
    seeds = rng.poisson(level * (1 + slope * z) * rng.gamma(0.3, 1 / 0.3, n))
    return pd.DataFrame(x, columns=THREE).assign(fitness=seeds)


def skewed_traits(seed, n, classical=False):
    result = analysed(skewed_study(np.random.default_rng(seed), n), classical)
    rows = Rows(result)
    axes = result.canonical(199, shuffle="fitness" if classical else None).table["p_value"]
    truth = {"differential": [0.3], "beta": [0.3, 0, 0], "gamma": np.zeros((3, 3))}
    return of_gradients(rows, truth) | {
        "any gamma": rows.null("test", "nonlinear"),
        "the first canonical axis": Null(axes.iloc[0]),
        "the last canonical axis": Null(axes.iloc[-1]),
    }


def steep_study(rng, n):
    """A skewed trait, with counts that rise by half for each SD."""
    x = rng.gamma(2, size=(n, 3)) + rng.gamma(1, size=(n, 1))
    return pd.DataFrame(x, columns=THREE).assign(fitness=rng.poisson(np.exp(0.25 * x[:, 0])))


@cache
def steep_truth():
    """That of a population so large that it has no error to speak of."""
    table = steep_study(np.random.default_rng(0), 2_000_000)
    found = fs.gradients(table, "fitness", THREE, errors="classical")
    figures = {"differential": found.differentials, "beta": found.beta, "gamma": found.gamma}
    return {name: own.to_numpy() for name, own in figures.items()}


def strong_selection(seed, n, classical=False):
    table = steep_study(np.random.default_rng(seed + 1), n)
    return of_gradients(Rows(analysed(table, classical)), steep_truth())


def families(seed, classical=False):
    """Relatives resemble each other in the trait and, for other reasons, in fitness."""
    rng = np.random.default_rng(seed)
    family = np.repeat(np.arange(30), rng.integers(2, 12, 30))
    x = rng.normal(size=30)[family] + rng.normal(size=len(family))
    seeds = rng.poisson(np.exp(1 + 0.15 * x + 0.5 * rng.normal(size=30)[family]))
    table = pd.DataFrame({"x": x, "fitness": seeds, "family": family})
    rows = Rows(analysed(table, classical, "x", "family"))
    return {"beta": rows.interval("beta", "x", 0.15 * np.sqrt(2))}


def plots_within_sites(seed, classical=False):
    rng = np.random.default_rng(seed)
    plot = np.repeat(np.arange(30), 10)
    x = 0.5 * rng.normal(size=30)[plot] + rng.normal(size=300)
    seeds = rng.poisson(np.exp(1 + 0.3 * rng.normal(size=30)[plot]))
    table = pd.DataFrame({"x": x, "fitness": seeds, "plot": plot, "site": plot // 3})
    rows = Rows(analysed(table, classical, "x", "plot", by="site", gamma=False))
    return {"common beta": rows.interval("beta", "x", 0)}


def components(seed, classical=False):
    cluster = np.repeat([0, 1, 2], [5, 3, 2])
    P = np.where(cluster[:, None] == cluster, 0.7, 0.15) + 0.3 * np.eye(10)
    E = np.linalg.eigh(P)[1][:, -3:]
    beta = E @ E.T @ [0.2, 0, 0.1, 0, -0.1, -0.2, 0, 0, 0.15, 0]
    table = fs.simulate.gradients(60, beta=beta, correlation=P, mean_fitness=8, seed=seed)
    rows = Rows(analysed(table, classical, "trait1..trait10", components=3, gamma=False))
    return {
        "beta, among 5 correlated traits": rows.interval("beta", "trait1", beta[0]),
        "beta, among 2": rows.interval("beta", "trait9", beta[8]),
        "selection on the dropped components": rows.null("test", "dropped_components"),
    }


def episodes(seed, n):
    table, names = fs.simulate.episodes(n, seed=seed), ["survived", "mates", "eggs_per_mate"]
    rows, beta = Rows(fs.episodes(table, names, THREE[:2])), np.array(table.attrs["truth"]["beta"])
    shares = zip([*names, "total"], [*beta[:, 0], beta[:, 0].sum()], strict=True)
    return {f"beta: {k}": rows.interval("beta", f"{k}:trait1", truth) for k, truth in shares}


def compared(groups, classical):
    table = pd.concat([own.assign(group=g) for g, own in enumerate(groups)])
    result = analysed(table, classical, by="group", gamma=False)
    return {"the groups differ": Null(result.tests["groups_differ"].p_value)}


def unequal_survival(seed, classical=False):
    design = {"beta": [0.15, 0, 0], "fitness": "survival"}
    groups = [
        fs.simulate.gradients(n, mean_fitness=mean, seed=2 * seed + g, **design)
        for g, (n, mean) in enumerate([(40, 0.3), (80, 0.75)])
    ]
    return compared(groups, classical)


def skewed_groups(seed, classical=False):
    rng = np.random.default_rng(seed)
    return compared([skewed_study(rng, 40 + 10 * g, level=1 + g) for g in range(8)], classical)


def study(name, run, **more):
    return Study(f"Gradients: {name}", run, classical=True, **more)


CAUTIOUS = dict.fromkeys(["gamma", "correlational gamma"], 0.995)
SHORT = dict.fromkeys(["differential", "beta"], 0.89)
SKEWED = "skewed traits, zero-heavy counts"
STUDIES = [
    study(
        "survival, n = 50",
        partial(normal_traits, n=50, fitness="survival"),
        quick=True,
        limits=CAUTIOUS,
    ),
    study(
        "counts, n = 200",
        partial(normal_traits, n=200, gamma=[-0.3, 0, 0.1], overdispersion=0.5),
        quick=True,
    ),
    study(
        f"{SKEWED}, n = 60",
        partial(skewed_traits, n=60),
        quick=True,
        limits=CAUTIOUS | SHORT | {"the first canonical axis": 0.1},
    ),
    study(f"{SKEWED}, n = 300", partial(skewed_traits, n=300), quick=True, limits=SHORT),
    study(
        "strong selection on a skewed trait, n = 200",
        partial(strong_selection, n=200),
        limits=dict.fromkeys([*SHORT, "gamma"], 0.87),
    ),
    study("30 families as clusters", families, quick=True),
    study("10 sites of 3 plots as clusters", plots_within_sites, quick=True),
    study("3 components of 10 traits, n = 60", components, quick=True),
    study("2 groups with survival of 30% and 75%", unequal_survival, quick=True),
    study(f"8 groups, {SKEWED}", skewed_groups, quick=True),
    Study("Episodes: n = 60", partial(episodes, n=60)),
    Study("Episodes: n = 150", partial(episodes, n=150), quick=True),
]
