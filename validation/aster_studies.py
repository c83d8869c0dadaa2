"""Aster models. "Classical" takes the estimated size, or the traits, as fixed."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from cells import Null, Rows, Study
from scipy import stats
from scipy.special import expit

import fitscape as fs

ANNUAL = fs.LifeHistory(
    [fs.Stage("fecund", "bernoulli"), fs.Stage("fruit", "truncated_negative_binomial", "fecund")]
)
POISSON = fs.LifeHistory([ANNUAL.stages[0], replace(ANNUAL.stages[1], family="truncated_poisson")])
SAMPLED = fs.LifeHistory(
    [
        fs.Stage("fecund", "bernoulli"),
        fs.Stage("pods", "poisson", "fecund"),
        fs.Stage("opened", "bernoulli", "pods", subsample=True),
        fs.Stage("seeds", "poisson", "opened"),
    ]
)
TERMS = "C(block) + z1 + z2 + I(z1^2) + I(z2^2)"


def fixed(seed, individuals, classical=False, **design):
    table = fs.simulate.aster(individuals, ANNUAL, slope=[0.3, 0], seed=seed, **design)
    fit, truth = fs.aster(table, ANNUAL, TERMS), table.attrs["truth"]
    if classical:
        stages = [ANNUAL.stages[0], replace(ANNUAL.stages[1], size=min(fit.sizes["fruit"], 1e6))]
        fit = fs.aster(table, fs.LifeHistory(stages), TERMS)
    rows, slope = Rows(fit), truth["coefficients"]["z1"]
    cells = {"a coefficient": rows.interval("coefficient", "fitness: z1", slope)}
    if classical:
        return cells
    without = fs.aster(table, ANNUAL, TERMS.replace(" + z2", ""))
    return cells | {
        "mean fitness": rows.interval("mean_fitness", "fruit", truth["mean_fitness"]),
        "size": rows.interval("size", "fruit", 2.5),
        "a trait affects fitness": Null(fs.compare(without, fit).tests["model 2"].p_value),
    }


def half_sibs(seed, life, sires, shared):
    design = {"sires": sires, "sire_variance": 0.03, "dam_variance": 0.03}
    table = fs.simulate.aster(24 * sires, life, slope=0, curvature=0, seed=seed, **design)
    fit = fs.aster(table, life, "C(block)", sire="sire", dam="dam", shared_variance=shared)
    truth = table.attrs["truth"]["additive_variance"]
    return {"additive variance": Rows(fit).interval("additive_variance", "fruit", truth)}


def equal_sires(seed):
    table = fs.simulate.aster(life=POISSON, sires=30, block_effect=0, seed=seed)
    fits = (fs.aster(table, POISSON, f"z1 + I(z1^2){more}") for more in ("", " + (1 | sire)"))
    return {"sires differ": Null(fs.compare(*fits).tests["model 2"].p_value)}


def annual(effect):
    """The chance of fruiting and Poisson's mean, for an effect on the canonical scale."""
    rate = 3 * np.exp(effect)
    return expit(np.log(np.expm1(rate) / np.expm1(3)) + 1), rate


def relatives(seed, individuals=200, additive=0.03):
    """Parents and offspring, with a breeding value each."""
    table = fs.simulate.animal_model(individuals, 2, G=[additive], residual=0, seed=seed)
    rng, (chance, rate) = np.random.default_rng([seed, 1]), annual(table["trait1"] - 10)
    table["fecund"] = rng.binomial(1, chance)
    above_zero = stats.poisson.ppf(rng.uniform(np.exp(-rate), 1), rate)
    table["fruit"] = table["fecund"] * above_zero
    chance, rate = annual(np.array([-1e-5, 1e-5]))
    slope = np.diff(chance * rate / -np.expm1(-rate)).item() / 2e-5
    rows = Rows(fs.aster(table, POISSON, "(1 | id)", related={"id": table}))
    return {"additive variance": rows.interval("additive_variance", "fruit", additive * slope**2)}


def study(individuals, life, seed):
    means = {"opened": 0.4, "seeds": 4} if life is SAMPLED else {}
    return fs.simulate.aster(individuals, life, means=means, slope=0.5, curvature=-0.3, seed=seed)


@cache
def true_beta(life):
    """That of a population so large that it has no error to speak of."""
    return fs.gradients(study(2_000_000, life, 0), life, ["z1", "z2"], errors="hc3").beta["z1"]


def gradient(seed, life, classical=False):
    errors = "aster_fixed_traits" if classical else None
    result = fs.gradients(study(300, life, seed + 1), life, ["z1", "z2"], errors=errors)
    return {"beta": Rows(result).interval("beta", "z1", true_beta(life))}


BOTH = {"classical": True, "quick": True}
STUDIES = [
    Study("Aster: n = 150", partial(fixed, individuals=150), **BOTH),
    Study(
        "Aster: zero-heavy, n = 600",
        partial(fixed, individuals=600, means={"fecund": 0.4}),
        quick=True,
    ),
    Study("Aster: gradients, n = 300", partial(gradient, life=ANNUAL), **BOTH),
    Study("Aster: gradients through a subsample", partial(gradient, life=SAMPLED), **BOTH),
    Study("Aster: 30 equal sires", equal_sires, quick=True),
    Study(
        "Aster: 20 sires, one variance with dams",
        partial(half_sibs, life=POISSON, sires=20, shared=True),
        quick=True,
    ),
    Study(
        "Aster: 40 sires, negative binomial",
        partial(half_sibs, life=ANNUAL, sires=40, shared=False),
    ),
    Study("Aster: a pedigree of 400", relatives),
    Study(
        "Aster: a pedigree of 2,000",
        partial(relatives, individuals=1000, additive=0.08),
        limits={"additive variance": 0.75},
    ),
]
