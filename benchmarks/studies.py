"""Simulated studies for calls.py: unbalanced, shuffled, with no ties, at three sizes.

A study is a function of its size. It gives the analysis's name, its table and its keywords.
"""

import numpy as np
import pandas as pd

import fitscape as fs

SEED = 4021
STUDIES = {}


def study(*sizes):
    def register(function):
        STUDIES[function.__name__] = function, sizes
        return function

    return register


def uneven(n, levels, salt=0):
    """Labels, of which the commonest is some ten times as common as the rarest."""
    rng = np.random.default_rng(SEED + salt)
    weights = rng.uniform(0.1, 1, levels)
    return np.char.add("g", rng.choice(levels, n, p=weights / weights.sum()).astype(str))


def thinned(table, by):
    """Each level loses its own share of rows, and the rest are shuffled."""
    rng, level = np.random.default_rng(SEED), pd.factorize(table[by])[0]
    kept = rng.random(len(table)) < rng.uniform(0.3, 1, level.max() + 1)[level]
    return table[kept].sample(frac=1, random_state=rng, ignore_index=True)


def plants(n, traits):
    beta = np.linspace(-0.15, 0.2, traits) * min(6 / traits, 1)
    table = fs.simulate.gradients(n, beta=beta, overdispersion=0.5, seed=SEED)
    table = table.assign(site=uneven(n, 2 if n < 500 else 5), mother=uneven(n, n // 5, 1))
    return table, {"fitness": "fitness", "traits": [f"trait1..trait{traits}"]}


def long_life(years):
    stages = []
    for y in range(1, years + 1):
        stages += [
            fs.Stage(f"alive{y}", "bernoulli", f"alive{y - 1}" if y > 1 else None),
            fs.Stage(f"flowered{y}", "bernoulli", f"alive{y}"),
            fs.Stage(f"heads{y}", "truncated_poisson", f"flowered{y}", fitness=True, age=y),
        ]
    return fs.LifeHistory(stages)


def perennials(n, years, **design):
    life = long_life(years)
    means = {s.name: {"a": 0.9, "f": 0.6, "h": 1.6}[s.name[0]] for s in life.stages}
    return fs.simulate.aster(
        n, life, means=means, slope=(0.02, 0), curvature=-0.01, seed=SEED, **design
    )


@study(120, 2_000, 20_000)
def gradients(n):
    table, keywords = plants(n, 6)
    return "gradients", table, keywords | {"by": "site"}


@study(120, 2_000, 20_000)
def gradients_clustered(n):
    table, keywords = plants(n, 4)
    more = {"cluster": "mother", "covariates": ["site"], "errors": "bootstrap"}
    return "gradients", table, keywords | more


@study(120, 1_000, 10_000)
def components(n):
    table, keywords = plants(n, 60)
    return "gradients", table, keywords | {"components": 6}


@study(120, 1_000, 10_000)
def ridge(n):
    table, keywords = plants(n, 60)
    return "gradients", table, keywords | {"ridge": 0.5}


@study(150, 2_000, 20_000)
def gradients_of_lives(n):
    keywords = {"fitness": long_life(4), "traits": ["z1", "z2"]}
    return "gradients", perennials(n, 4), keywords


@study(120, 2_000, 20_000)
def episodes(n):
    table = fs.simulate.episodes(n, traits=["a", "b"], seed=SEED).assign(site=uneven(n, 2))
    fitness = ["survived", "mates", "eggs_per_mate"]
    return "episodes", table, {"fitness": fitness, "traits": ["a", "b"], "by": "site"}


@study(200, 2_000, 20_000)
def spline(n):
    keywords = {"fitness": "fitness", "traits": ["trait1", "trait2"]}
    return "surface", fs.simulate.surface(n, seed=SEED), keywords


@study(200, 2_000, 20_000)
def quadratic_in_families(n):
    table, keywords = plants(n, 3)
    return "surface", table, keywords | {"shape": "quadratic", "random": ["mother"]}


@study(200, 2_000, 20_000)
def pursuit(n):
    table, keywords = plants(n, 5)
    return "surface", table, keywords | {"shape": "pursuit"}


@study(200, 2_000, 20_000)
def landscape_of_lives(n):
    return "surface", perennials(n, 4), {"fitness": long_life(4), "traits": ["z1", "z2"]}


@study(4, 12, 120)
def heterogeneity(groups):
    table = thinned(fs.simulate.heterogeneity(groups, 300, seed=SEED), "group")
    return "heterogeneity", table, {"fitness": "fitness", "trait": "trait", "group": "group"}


@study(200, 2_000, 20_000)
def aster(n):
    effects = "C(block) + z1 + z2 + I(z1^2)"
    return "aster", perennials(n, 10), {"life": long_life(10), "effects": effects}


@study(10, 50, 500)
def aster_half_sibs(sires):
    table = thinned(perennials(45 * sires, 4, sires=sires, sire_variance=0.002), "sire")
    return "aster", table, {"life": long_life(4), "effects": "z1", "sire": "sire", "dam": "dam"}


def repeated(groups, family="gaussian"):
    table = fs.simulate.mixed(groups, 9, family=family, slope_variance=0.2, seed=SEED)
    table = thinned(table, "group")
    return table.assign(year=uneven(len(table), 8 + groups // 25))


@study(30, 500, 5_000)
def mixed(groups):
    return "mixed", repeated(groups), {"formula": "y ~ x + (1 + x | group) + (1 | year)"}


@study(30, 500, 5_000)
def mixed_counts(groups):
    keywords = {"formula": "y ~ x + (1 | group) + (1 | year)", "family": "negative_binomial"}
    return "mixed", repeated(groups, "negative_binomial"), keywords


@study(30, 500, 5_000)
def mixed_binary(groups):
    return "mixed", repeated(groups, "binomial"), {"formula": "y ~ x + (1 | group)"}


@study(30, 500, 5_000)
def bayes(groups):
    return "mixed", repeated(groups), {"formula": "y ~ x + (1 + x | group)", "method": "bayes"}


@study(30, 500, 5_000)
def compare(groups):
    formulas = ["y ~ x + (1 | group)", "y ~ x + (1 + x | group)"]
    return "compare", repeated(groups), {"formulas": formulas}


@study(80, 600, 6_000)
def reaction_norms(individuals):
    table = thinned(
        fs.simulate.reaction_norms(individuals, 6, environments=30, seed=SEED), "individual"
    )
    names = ("trait", "environment", "individual", "period")
    return "reaction_norms", table, {name: name for name in names}


def relatives(n, G):
    table = fs.simulate.animal_model(n // 4, 4, G=G, seed=SEED)
    traits = [name for name in table if name.startswith("trait")]
    gaps = np.random.default_rng(SEED).random((len(table), len(traits))) < 0.15
    table[traits] = table[traits].mask(gaps)
    return table, {"traits": traits, "individual": "id", "pedigree": table[["id", "dam", "sire"]]}


@study(300, 1_500, 15_000)
def animal_model(n):
    return "animal_model", *relatives(n, 0.25 * np.eye(3) + 0.15)


@study(300, 1_500, 15_000)
def forecast(n):
    table, keywords = relatives(n, 0.25 * np.eye(2) + 0.15)
    return "forecast", table, keywords | {"fitness": "fitness"}


@study(2_000, 20_000, 200_000)
def pedigree(n):
    return "Pedigree", relatives(n, np.eye(1))[1]["pedigree"], {}


def lines(cells):
    count = 2 if cells < 100 else 6 if cells < 1000 else 24
    return fs.simulate.response(count, cells // count, 60, parameters={"Ne": 20}, seed=SEED)


@study(16, 120, 1_200)
def response(cells):
    return "response", lines(cells), {}


@study(16, 120, 1_200)
def response_model(cells):
    return "response_model", lines(cells), {"mechanisms": ["drift", "bulmer", "epistasis"]}


@study(8, 50, 500)
def back_project(traits):
    axes = np.linalg.qr(np.random.default_rng(SEED).normal(size=(traits, 3)))[0]
    table = pd.DataFrame(axes, columns=["PC1", "PC2", "PC3"]).rename(index="t{}".format)
    keywords = {"coefficients": [0.2, -0.1, 0.05], "std_errors": [0.05, 0.06, 0.08]}
    return "back_project", table.reset_index(names="trait"), keywords


@study(20, 200, 2_000)
def power(replicates):
    return "power", "gradients", {"individuals": [100, 300], "replicates": replicates}
