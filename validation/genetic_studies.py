"""Animal models and forecasts. "Classical" takes G as known, or is Laplace's approximation."""

from functools import partial

import numpy as np
from cells import Interval, Rows, Study
from scipy.special import expit, ndtri

import fitscape as fs

TRAITS = ["trait1", "trait2"]


def two_traits(seed, individuals, classical=False):
    """Parents and their offspring give G, and selection is measured among the offspring."""
    table = fs.simulate.animal_model(individuals, 2, beta=[0.25, -0.1], seed=seed)
    genetics, truth = fs.animal_model(table, TRAITS, "id", table), table.attrs["truth"]
    selection = fs.gradients(table, "fitness", TRAITS, where="generation == 2")
    ahead = Rows(fs.forecast(genetics.G if classical else genetics, selection))
    cells = {
        "the response to selection": ahead.interval("response", "trait1", truth["response"][0]),
        "a response against beta": ahead.interval("response", "trait2", truth["response"][1]),
    }
    if classical:
        return cells
    own, G = Rows(genetics), np.array(truth["G"])
    r = own.interval("genetic_correlation", "trait1:trait2", G[0, 1] / np.sqrt(G[0, 0] * G[1, 1]))
    cells |= {
        "heritability": own.interval("heritability", "trait1", truth["heritability"][0]),
        "additive variance": own.interval("variance", "additive:trait1", G[0, 0]),
        # Beside a variance of zero there is no correlation, and none is ruled out.
        "genetic correlation": r._replace(lower=-1, upper=1) if np.isnan(r.estimate) else r,
    }
    return cells


def evolvability(seed):
    table = fs.simulate.animal_model(120, 2, beta=[0.25, -0.1], seed=seed)
    rows = Rows(fs.animal_model(table, TRAITS, "id", table).evolvability(scale="none"))
    G = np.array(table.attrs["truth"]["G"])
    truths = {"evolvability": np.trace(G) / 2, "conditional_evolvability": np.linalg.det(G) ** 0.5}
    return {k.replace("_", " "): rows.interval(k, "average", x) for k, x in truths.items()}


def no_genes(seed):
    table = fs.simulate.animal_model(120, 2, G=[0], residual=1, seed=seed)
    table["trait1"] = np.exp(0.4 * table["trait1"])
    rows = Rows(fs.animal_model(table, "trait1", "id", table))
    return {"additive variance": rows.null("test", "trait1")}


def threshold(seed, individuals, heritability, incidence, generations=3, classical=False):
    """The classical way rescales the observed heritability (Dempster and Lerner 1950)."""
    design = {"G": [heritability], "residual": 1 - heritability}
    table = fs.simulate.animal_model(individuals, generations, seed=seed, **design)
    table["horned"] = 1 * (table["trait1"] - 10 > -ndtri(incidence))
    rows = Rows(fs.animal_model(table, "horned", "id", table))
    if not heritability:
        return {"additive variance": rows.null("test", "horned")}
    found = rows.interval("observed_" * classical + "heritability", "horned", heritability)
    if classical:
        p = table["horned"].mean()
        factor = p * (1 - p) * 2 * np.pi * np.exp(ndtri(p) ** 2)
        found = Interval(*np.multiply(found[:3], factor), heritability)
    return {"heritability": found}


def repeated_threshold(seed):
    """Three records each, in 10 years that differ, with a covariate and a permanent effect."""
    pedigree = fs.simulate.animal_model(120, 2, G=[0.3], residual=0.2, seed=seed)
    rng, table = np.random.default_rng([seed, 1]), pedigree.loc[pedigree.index.repeat(3)]
    year, (age, noise) = rng.integers(10, size=len(table)), rng.normal(size=(2, len(table)))
    liability = table["trait1"] - 10 + 0.1**0.5 * rng.normal(size=10)[year] + 0.4**0.5 * noise
    table = table.assign(year=year, age=age, bred=1 * (liability + 0.5 * age > 0.5))
    rows = Rows(fs.animal_model(table, "bred", "id", pedigree, covariates="age", random="year"))
    return {
        k: rows.interval(k, "bred", x) for k, x in (("heritability", 0.3), ("repeatability", 0.5))
    }


def logistic(seed, classical=False):
    table = fs.simulate.animal_model(300, 3, G=[2], residual=0, seed=seed)
    table["y"] = np.random.default_rng([seed, 1]).binomial(1, expit(table["trait1"] - 11))
    options = {"related": {"id": table}, "quadrature": 1 if classical else None}
    rows = Rows(fs.mixed(table, "y ~ (1 | id)", family="binomial", **options))
    return {
        "intercept": rows.interval("coefficient", "(Intercept)", -1),
        "additive variance": rows.interval("variance", "id", 2),
    }


def binary(name, *design, **more):
    keywords = zip(
        ("individuals", "heritability", "incidence", "generations"), design, strict=False
    )
    return Study(f"Binary traits: {name}", partial(threshold, **dict(keywords)), **more)


STUDIES = [
    Study("Inheritance: 15 sires", partial(two_traits, individuals=120)),
    Study("Inheritance: evolvability, 15 sires", evolvability),
    Study(
        "Inheritance: 38 sires", partial(two_traits, individuals=300), classical=True, quick=True
    ),
    Study("Inheritance: a skewed trait with no genes, 15 sires", no_genes),
    binary("incidence 30%, n = 240", 120, 0.3, 0.3, 2, classical=True, quick=True),
    binary("incidence 30%, n = 900", 300, 0.4, 0.3, classical=True),
    binary("incidence 10%, n = 900", 300, 0.6, 0.1, classical=True),
    binary("incidence 10%, no genes", 200, 0, 0.1),
    Study("Binary traits: repeated records", repeated_threshold),
    Study("Binary traits: mixed with related, n = 900", logistic, classical=True),
]
