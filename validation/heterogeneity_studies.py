"""Selection among groups. Every null has equal shapes and unequal levels.

"Classical" is the likelihood-ratio test of Reynolds et al. (2016) for the middle step.
"""

from functools import partial

import numpy as np
from cells import Null, Rows, Study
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
    elif kind == "dispersion":
        size = np.geomspace(0.3, 10, groups)[g]
        mean = rng.uniform(2, 6, groups)[g] * np.exp(peak - 1)
        table["fitness"] = rng.poisson(mean * rng.gamma(size, 1 / size))
    elif kind in ("families", "plots", "plots of counts"):
        size = 10 if kind == "families" else 60
        table["dam"] = dam = table.groupby([g, np.arange(n) // size]).ngroup()
        table["trait"] = 0.7 * table["trait"] + 0.7 * rng.normal(size=n)[dam]
        shared = 0.6 * rng.normal(size=groups)[g] + 0.8 * rng.normal(size=n)[dam]
        eta = 1 - (table["trait"] - 0.5) ** 2 / 4.5 + shared
        counts = kind == "plots of counts"
        table["fitness"] = rng.poisson(np.exp(eta)) if counts else rng.binomial(1, expit(eta))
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


def shape(seed, groups=5, kind="logit", classical=False):
    table, options = equal_shapes(seed, groups, kind)
    if classical:
        result = fs.heterogeneity(table, group="group", **options, **QUICK)
        p = result.variances.set_index("term").loc["window 4", "p_chi_square"]
    else:
        p = headline(table, **options).shape.p_value
    return {"shapes differ": Null(p)}


def skewed_groups(seed):
    """Small groups that are alike in everything, with a skewed trait and zero-heavy counts."""
    rng = np.random.default_rng(seed)
    table = fs.simulate.heterogeneity(5, 40, seed=seed).assign(trait=rng.gamma(3, size=200))
    table["fitness"] = rng.poisson((1 + table["trait"] / 2) * rng.gamma(0.3, 1 / 0.3, 200))
    return table


def equal_groups(seed):
    found = headline(skewed_groups(seed), "fitness", "trait")
    return {"levels differ": Null(found.level.p_value), "shapes differ": Null(found.shape.p_value)}


def withheld_as_missed(cell):
    """A vague curve gives no gradient, and a doubtful peak no optimum. That is no failure."""
    return cell._replace(lower=np.inf, upper=-np.inf) if np.isnan(cell.estimate) else cell


def moving(seed):
    table = fs.simulate.heterogeneity(12, 60, family="poisson", seed=seed)
    table["rain"] = np.repeat(np.random.default_rng([seed, 1]).normal(size=12), 60)
    result = fs.heterogeneity(
        table, "fitness", "trait", "group", family="poisson", environment="rain", **QUICK
    )
    rows, own = Rows(result), Rows(result, "G01")
    away = table.attrs["truth"]["optima"][0] - table["trait"][:60]
    slope = np.average(away / 1.5**2, weights=np.exp(-(away**2) / 4.5)) * table["trait"].std()
    cells = {"a group's beta": own.interval("beta", "trait", slope)}
    cells |= {f"the optimum's {k}": rows.interval("optimum", k, x) for k, x in PEAK.items()}
    return {
        **{name: withheld_as_missed(cell) for name, cell in cells.items()},
        "selection tracks the environment": rows.null("environment", "trait"),
    }


STUDIES = [
    Study("Heterogeneity: a moving optimum, 12 groups of 60", moving),
    Study(
        "Heterogeneity: 5 groups of 40, a skewed trait, zero-heavy counts",
        equal_groups,
        limits={"shapes differ": 0.12},
    ),
    Study("Heterogeneity: survival, 5 groups", shape, classical=True, quick=True),
    Study("Heterogeneity: survival, 11 groups", partial(shape, groups=11), quick=True),
    *(
        Study(
            f"Heterogeneity: {words}", partial(shape, kind=kind), quick=kind in ("zeros", "plots")
        )
        for words, kind in (
            ("mortality blind to the trait", "proportional"),
            ("counts", "negative_binomial"),
            ("zero-heavy counts", "zeros"),
            ("counts of unequal dispersion", "dispersion"),
            ("amounts", "gaussian"),
            ("a life history", "life"),
            ("two traits", "two traits"),
            ("survival in 120 families", "families"),
            ("survival in 20 plots", "plots"),
            ("counts in 20 plots", "plots of counts"),
        )
    ),
]
