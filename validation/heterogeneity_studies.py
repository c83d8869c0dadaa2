"""Selection among groups. Every null has equal shapes and unequal levels.

"Classical" is the likelihood-ratio test of Reynolds et al. (2016) for the middle step.
"""

from functools import cache, partial

import numpy as np
from scipy.special import expit

import fitscape as fs
from fitscape.models.sample import Request
from fitscape.selection.heterogeneity.setting import Setting

ANNUAL = fs.LifeHistory(
    [fs.Stage("alive", "bernoulli"), fs.Stage("seeds", "truncated_poisson", "alive")]
)
PEAK = {"mean": 0.5, "sd": 0.5, "width": 1.5}
QUICK = {"replicates": 0, "folds": 2}


def equal_shapes(seed, groups, kind):
    """The table, and the keywords that analyse it."""
    family = kind if kind in ("negative_binomial", "gaussian") else "binomial"
    settings = {"level": 5, "sd": 1} if kind == "gaussian" else {"level_sd": 0.6, "size": 1}
    table = fs.simulate.heterogeneity(
        groups, 1200 // groups, family=family, optimum_sd=0, seed=seed, **settings
    )
    rng, n = np.random.default_rng([seed, 1]), len(table)
    g, peak = table["group"].factorize()[0], 1 - (table["trait"] - 0.5) ** 2 / 4.5
    options = {"fitness": "fitness", "trait": "trait"}
    if kind == "proportional":
        table["fitness"] = rng.binomial(1, rng.uniform(0.5, 1, groups)[g] * expit(peak + 1))
    elif kind == "zeros":
        alive = rng.binomial(1, rng.uniform(0.1, 0.9, groups)[g])
        table["fitness"] = alive * rng.poisson(10 * np.exp(peak))
    elif kind in ("families", "plots"):
        size = 10 if kind == "families" else 60
        table["dam"] = dam = table.groupby([g, np.arange(n) // size]).ngroup()
        table["trait"] = 0.7 * table["trait"] + 0.7 * rng.normal(size=n)[dam]
        shared = 0.6 * rng.normal(size=groups)[g] + 0.8 * rng.normal(size=n)[dam]
        table["fitness"] = rng.binomial(1, expit(1 - (table["trait"] - 0.5) ** 2 / 4.5 + shared))
        options["random"] = "dam"
    elif kind == "life":
        table["alive"] = table["fitness"] = rng.binomial(1, rng.uniform(0.5, 1, groups)[g] * 0.9)
        table["seeds"] = table["alive"] * (1 + rng.poisson(np.exp(peak)))
        options["fitness"] = ANNUAL
    elif kind == "two traits":
        table["other"], options["trait"] = rng.normal(size=n), ["trait", "other"]
    return table, options


def headline(table, fitness, trait, random=None):
    """The two tests, without the rest of the analysis."""
    request = Request.of(None, None, fitness, traits=trait, by="group", random=random)
    return Setting.of(table, request, None, (6, 2, 7)).differences({})


def shape(seed, errors, groups, kind="logit"):
    table, options = equal_shapes(seed, groups, kind)
    if errors == "classical":
        result = fs.heterogeneity(table, group="group", **options, **QUICK)
        return result.variances.set_index("term").loc["window 4", "p_chi_square"] < 0.05
    return headline(table, **options).shape.p_value < 0.05


def level(seed, errors):
    table = fs.simulate.heterogeneity(5, 100, level_sd=0, optimum_sd=0, seed=seed)
    return headline(table, "fitness", "trait").level.p_value < 0.05


def environment(seed, errors):
    table = fs.simulate.heterogeneity(8, 80, seed=seed)
    table["rain"] = np.repeat(np.random.default_rng([seed, 1]).normal(size=8), 80)
    result = fs.heterogeneity(table, "fitness", "trait", "group", environment="rain", **QUICK)
    return result.tidy().query("quantity == 'environment'")["p_value"].item() < 0.05


@cache
def moving(seed):
    """Whether each interval holds its truth."""
    table = fs.simulate.heterogeneity(12, 60, family="poisson", seed=seed)
    result = fs.heterogeneity(table, "fitness", "trait", "group", family="poisson", **QUICK)
    found, first = result.tidy(), table["trait"][:60]
    away = table.attrs["truth"]["optima"][0] - first
    slope = np.average(away / 1.5**2, weights=np.exp(-(away**2) / 4.5)) * table["trait"].std()
    peak = found[found["quantity"] == "optimum"]
    rows = [(term, peak[peak["term"] == term], truth) for term, truth in PEAK.items()]
    rows.append(("beta", found.query("quantity == 'beta'").head(1), slope))
    return {k: len(row) and row["lower"].item() <= x <= row["upper"].item() for k, row, x in rows}


def holds(seed, errors, term):
    return moving(seed)[term]


WITH_CLASSICAL = {
    "heterogeneity: shape, survival, 5 groups": partial(shape, groups=5),
    "heterogeneity: shape, survival, 11 groups": partial(shape, groups=11),
}
_KINDS = {
    f"heterogeneity: shape, {words}, 5 groups": partial(shape, groups=5, kind=kind)
    for words, kind in (
        ("counts, many of them zero", "zeros"),
        ("20 plots within", "plots"),
        ("mortality blind to the trait", "proportional"),
        ("counts", "negative_binomial"),
        ("amounts", "gaussian"),
        ("families within", "families"),
        ("a life history", "life"),
        ("two traits", "two traits"),
    )
}
FALSE_POSITIVES = WITH_CLASSICAL | dict(list(_KINDS.items())[:2])
SLOW_FALSE_POSITIVES = dict(list(_KINDS.items())[2:]) | {
    "heterogeneity: level, 5 groups": level,
    "heterogeneity: environment, 8 groups": environment,
}
SLOW_COVERAGE = {
    f"heterogeneity: {words}, 12 groups": partial(holds, term=term)
    for term, words in (
        ("beta", "a group's beta"),
        ("mean", "mean optimum"),
        ("sd", "its SD"),
        ("width", "width"),
    )
}
NO_CLASSICAL = [
    study
    for name, study in (FALSE_POSITIVES | SLOW_FALSE_POSITIVES | SLOW_COVERAGE).items()
    if name not in WITH_CLASSICAL
]
