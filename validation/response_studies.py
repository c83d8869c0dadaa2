"""Selection experiments, simulated individual by individual, in which the lines drift apart.

"Classical" is the paper's likelihood, which ignores that drift.
"""

from functools import partial

from cells import Interval, Null, Study

import fitscape as fs
from fitscape.experiments.steps.findings import CLEAR

WORDS = {"VA1": "additive variance", "VE1": "residual variance", "Ne": "Ne"}
MECHANISMS = (
    *("epistasis", "genetic_canalization", "environmental_canalization"),
    *("natural_selection", "drift"),
)
LOSS = {"mechanisms": ("drift", "bulmer"), "parameters": {"Ne": 20}}
# The interval is stretched to reach the paper's estimate, which is too high.
STRETCHED = {"residual variance": 1}
HERITABLE = {"additive_variance": 0.6, "residual_variance": 0.4}


def fitted(table, mechanisms, classical):
    return fs.response_model(table, mechanisms, intervals="deterministic" if classical else "drift")


def summarised(records):
    """As a paper would print them: with no count or variance of the breeders."""
    keys = ["line", "generation"]
    table = records.groupby(keys)["phenotype"].agg(mean="mean", variance="var", n="size")
    bred = records[records["selected"] == 1].groupby(keys)["phenotype"].mean()
    return table.assign(selected_mean=bred).reset_index()


def intervals(seed, classical=False, mechanisms=("bulmer",), summaries=False, **design):
    table = fs.simulate.response(seed=seed, **design)
    fit = fitted(summarised(table) if summaries else table, mechanisms, classical)._fit
    truth, places = table.attrs["truth"], {k: fit.model.names.index(k) for k in fit.names}
    return {
        words: Interval(fit.values[places[k]], *fit.interval(places[k]), truth[k])
        for k, words in WORDS.items()
        if k in places
    }


def projected(seed):
    table = fs.simulate.response(2, 18, seed=seed)
    fit = fitted(table[table["generation"] <= 10], "bulmer", False)
    band = fit.project(8).set_index(["line", "generation"]).loc["up1", 18]
    seen = table.query("line == 'up1' and generation == 18")["phenotype"].mean()
    return {"the mean 8 generations on": Interval(*band[["mean", "lower", "upper"]], seen)}


def false_mechanisms(seed, classical=False, mechanisms=MECHANISMS, **design):
    table, cells = fs.simulate.response(seed=seed, **design), {}
    for mechanism in mechanisms:
        fit = fitted(table, ["bulmer", mechanism], classical)._fit
        cells[mechanism.replace("_", " ")] = Null(fit.p_value(fit.free[-1]))
    return cells


def false_architecture(seed):
    table = fs.simulate.response(seed=seed, parameters={"Ne": 20})
    lead = fs.response(table, scale="original")._found.lead
    return {"a further mechanism leads clearly": Null.claimed(lead >= CLEAR)}


def false_scale(seed):
    """From summaries of a normal trait whose SD is a fifth of its mean."""
    table = fs.simulate.response(2, 6, mean=5, additive_variance=0.05, seed=seed)
    return {"the log scale wins": Null.claimed(fs.response(summarised(table)).scale == "log")}


def study(name, count=1000, **design):
    return Study(f"Lines: {name}", partial(intervals, **design), count, limits=STRETCHED)


STUDIES = [
    Study("Lines: constant variances", intervals, classical=True, quick=True, limits=STRETCHED),
    study("variance lost to drift", **LOSS),
    study("variance lost to drift, from summaries", summaries=True, **LOSS),
    study("one line of 40, 8 generations", lines=1, generations=8, individuals=40),
    study("30 generations, 40 breeders", generations=30, selected=0.4),
    # One of the first 1,000 is refused, its founders differing by a chance of 1 in 10,000.
    study("heritability 0.6, 8 breeders", 3000, selected=0.08, **HERITABLE),
    study("heritability 0.1", additive_variance=0.1, residual_variance=0.9),
    study("environmental shifts, not modelled", parameters={"Vme": 0.1}),
    Study("Lines: mechanisms that are absent", false_mechanisms, classical=True),
    Study(
        "Lines: no loss, heritability 0.6, 40 breeders",
        partial(false_mechanisms, mechanisms=["drift"], selected=0.4, **HERITABLE),
        3000,
        limits={"drift": 0.12},
    ),
    Study("Lines: a projection", projected),
    Study("Lines: the whole analysis", false_architecture),
    Study("Lines: the choice of scale", false_scale),
]
