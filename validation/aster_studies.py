"""Aster models. "Classical" takes the estimated size, or the traits, as fixed."""

from dataclasses import replace
from functools import cache, partial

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


def holds(result, quantity, term, truth):
    found = result.tidy().set_index(["quantity", "term"]).loc[(quantity, term)]
    return found["lower"] <= truth <= found["upper"]


def fixed(seed, errors, individuals, quantity):
    table = fs.simulate.aster(individuals, ANNUAL, slope=0.3, seed=seed)
    fit, truth = fs.aster(table, ANNUAL, TERMS), table.attrs["truth"]
    if errors == "classical":
        stages = [ANNUAL.stages[0], replace(ANNUAL.stages[1], size=min(fit.sizes["fruit"], 1e6))]
        fit = fs.aster(table, fs.LifeHistory(stages), TERMS)
    if quantity == "coefficient":
        return holds(fit, quantity, "fitness: z1", truth["coefficients"]["z1"])
    return holds(fit, quantity, "fruit", 2.5 if quantity == "size" else truth["mean_fitness"])


def half_sibs(seed, errors, life, sires, shared):
    design = {"sires": sires, "sire_variance": 0.03, "dam_variance": 0.03}
    table = fs.simulate.aster(24 * sires, life, slope=0, curvature=0, seed=seed, **design)
    fit = fs.aster(table, life, "C(block)", sire="sire", dam="dam", shared_variance=shared)
    return holds(fit, "additive_variance", "fruit", table.attrs["truth"]["additive_variance"])


def study(individuals, life, seed):
    means = {"opened": 0.4, "seeds": 4} if life is SAMPLED else {}
    return fs.simulate.aster(individuals, life, means=means, slope=0.5, curvature=-0.3, seed=seed)


@cache
def true_beta(life):
    """That of a population so large that it has no error to speak of."""
    return fs.gradients(study(2_000_000, life, 0), life, ["z1", "z2"], errors="hc3").beta["z1"]


def gradient(seed, errors, life):
    kind = "aster_fixed_traits" if errors == "classical" else None
    result = fs.gradients(study(300, life, seed + 1), life, ["z1", "z2"], errors=kind)
    return holds(result, "beta", "z1", true_beta(life))


def rejects(seed, errors, small, large, **design):
    table = fs.simulate.aster(slope=[0.3, 0], curvature=[-0.1, 0], seed=seed, **design)
    fits = (fs.aster(table, design["life"], f"z1 + I(z1^2){terms}") for terms in (small, large))
    return fs.compare(*fits).tests["model 2"].p_value <= 0.05


WITH_CLASSICAL = {
    "aster coefficient, size estimated, n = 150": partial(
        fixed, individuals=150, quantity="coefficient"
    ),
    "aster errors of beta, n = 300": partial(gradient, life=ANNUAL),
    "aster errors of beta through a subsample, n = 300": partial(gradient, life=SAMPLED),
}
COVERAGE = WITH_CLASSICAL | {
    "aster size, n = 600": partial(fixed, individuals=600, quantity="size"),
    "aster mean fitness, n = 150": partial(fixed, individuals=150, quantity="mean_fitness"),
    "aster additive variance, 20 sires, shared with dams": partial(
        half_sibs, life=POISSON, sires=20, shared=True
    ),
    "aster additive variance, 40 sires, negative binomial": partial(
        half_sibs, life=ANNUAL, sires=40, shared=False
    ),
}
FALSE_POSITIVES = {
    "aster: a trait affects fitness, n = 150": partial(
        rejects, small="", large=" + z2", individuals=150, life=ANNUAL, block_effect=0
    ),
    "aster: sires differ, 30 sires": partial(
        rejects, small="", large=" + (1 | sire)", life=POISSON, sires=30, block_effect=0
    ),
}
# Maximum likelihood overstates a size when there are few rows for each coefficient.
KNOWN_SHORT = {"aster size, n = 150": partial(fixed, individuals=150, quantity="size")}
NO_CLASSICAL = [*(COVERAGE | KNOWN_SHORT | FALSE_POSITIVES).values()][len(WITH_CLASSICAL) :]
