"""Aster models, beside R's aster."""

import numpy as np
import pandas as pd
from timing import collected, in_r, median_time, verdict

import fitscape as fs

YEARS = (2, 3, 4)
LAYERS = {layer: tuple(f"{layer}0{year}" for year in YEARS) for layer in ("ld", "fl", "hdct")}
NINE_STAGES = fs.LifeHistory(
    [fs.Stage(f"ld0{y}", "bernoulli", f"ld0{y - 1}" if y > 2 else None) for y in YEARS]
    + [fs.Stage(f"fl0{y}", "bernoulli", f"ld0{y}") for y in YEARS]
    + [fs.Stage(f"hdct0{y}", "truncated_poisson", f"fl0{y}", fitness=True) for y in YEARS]
)


def peer(fit, table, task):
    """The peer is handed the finished design, which our time includes building."""
    structure, life = fit._fit.structure, fit.life
    data = table[list(life.names)].assign(one=1.0)
    terms = [["one", *loading] for loading in structure.intercepts.values()]
    for part in structure.parts:
        for column in part.columns:
            data[f"x{len(terms)}"] = column
            terms.append([f"x{len(terms)}", *part.loading])
    for t, grouping in enumerate(structure.groupings):
        data[f"random_{t}"] = grouping.labels.codes
    families = [
        f"fam.{s.family.replace('_', '.')}({f'{s.size}, ' * bool(s.size)}{'0' * s.least})"
        for s in life.stages
    ]
    stages = {"name": life.names, "parent": np.add(life.parents, 1), "family": families}
    tables = {"data": data, "terms": pd.DataFrame(terms), "stages": pd.DataFrame(stages)}
    return in_r("aster.R", tables, task)


def race(table, life, effects, target, task="fit"):
    fit = fs.aster(table, life, effects)
    theirs = peer(fit, table, task)

    def ours():
        if task == "bootstrap":
            return fit.bootstrap(lambda refit: refit.coefficients, 200, n_jobs=1).draws.std()
        return fs.aster(table, life, effects).std_errors

    seconds = median_time(ours, 21 if theirs["seconds"] < 2 else 5)
    if task == "bootstrap":
        assert np.median(np.abs(ours() / theirs["answer"] - 1)) < 0.15
    else:
        # With random effects the peer uses a cruder approximation.
        apart = np.abs(fit.coefficients - theirs["answer"]) / fit.std_errors
        assert apart.max() < (1 if task == "random" else 0.01)
    yield verdict(seconds, theirs, target)


def jittered(table, *names):
    noise = np.random.default_rng(1).normal(0, 0.02, (len(table), len(names)))
    return table.assign(**{k: table[k] + noise[:, j] * table[k].std() for j, k in enumerate(names)})


def two_stages(first, second, family, **settings):
    return fs.LifeHistory(
        [fs.Stage(first, "bernoulli"), fs.Stage(second, family, first, **settings)]
    )


def chamae2(*shaken):
    life = two_stages("fecund", "fruit", "truncated_negative_binomial", size=2.46)
    quadratic = "LOGLVS + LOGSLA + I(LOGLVS^2) + I(LOGSLA^2) + I(2 * LOGLVS * LOGSLA)"
    table = jittered(pd.read_csv(collected("chamae2")), *shaken)
    return race(table, life, {"all": "C(BLK)", "fitness": quadratic}, 20)


def echinacea(rows, task, *shaken):
    table = pd.read_csv(collected("echinacea"))
    table = jittered(table.iloc[np.arange(rows) % len(table)].reset_index(), *shaken)
    effects = dict.fromkeys(LAYERS.values(), "nsloc + ewloc")
    return race(table, NINE_STAGES, effects | {LAYERS["hdct"]: "nsloc + ewloc + pop"}, 30, task)


def oats():
    random = "(1 | Year) + (1 | Fam) + (1 | Fam:Site) + (1 | Fam:Year) + (1 | Gen:Year)"
    life = two_stages("Surv", "Spike", "truncated_poisson")
    return race(pd.read_csv(collected("oats")), life, f"Gen * Site + {random}", 50, "random")


def simulated(individuals, effects, target, task="fit", **design):
    """With no ties, and used for no tuning."""
    life = two_stages("alive", "seeds", "truncated_poisson")
    table = fs.simulate.aster(individuals, life, means={"seeds": 4}, seed=11, **design)
    return race(table, life, effects, target, task)


WORKLOADS = {
    "chamae2_fit": chamae2,
    "chamae2_fit_jittered": lambda: chamae2("LOGLVS", "LOGSLA"),
    "echinacea_bootstrap": lambda: echinacea(570, "bootstrap"),
    "echinacea_100k": lambda: echinacea(100_000, "fit"),
    "echinacea_100k_jittered": lambda: echinacea(100_000, "fit", "nsloc", "ewloc"),
    "oats_random": oats,
    "aster_small": lambda: simulated(200, "z1 + z2 + C(block)", 2),
    "aster_half_sibs": lambda: simulated(
        1200, "z1 + (1 | sire) + (1 | dam)", 2, "random", sires=40, sire_variance=0.03
    ),
}
