"""Selection experiments, simulated individual by individual, in which the lines drift apart.

"Classical" is the paper's likelihood, which ignores that drift.
"""

from functools import partial

import fitscape as fs
from fitscape.experiments.steps.findings import CLEAR


def _intervals(errors):
    return "deterministic" if errors == "classical" else "drift"


def summarised(records):
    """As a paper would print them: with no count or variance of the breeders."""
    keys = ["line", "generation"]
    table = records.groupby(keys)["phenotype"].agg(mean="mean", variance="var", n="size")
    bred = records[records["selected"] == 1].groupby(keys)["phenotype"].mean()
    return table.assign(selected_mean=bred).reset_index()


def holds(seed, errors, name="VA1", mechanisms=("bulmer",), summaries=False, **design):
    table = fs.simulate.response(seed=seed, **design)
    truth, table = table.attrs["truth"][name], summarised(table) if summaries else table
    fit = fs.response_model(table, mechanisms, intervals=_intervals(errors))._fit
    lower, upper = fit.interval(fit.model.names.index(name))
    return lower <= truth <= upper


def projected(seed, errors):
    table = fs.simulate.response(2, 18, seed=seed)
    early = table[table["generation"] <= 10]
    fit = fs.response_model(early, "bulmer", intervals=_intervals(errors))
    band = fit.project(8).set_index(["line", "generation"]).loc["up1", 18]
    seen = table.query("line == 'up1' and generation == 18")["phenotype"].mean()
    return band["lower"] <= seen <= band["upper"]


def false_mechanism(seed, errors, mechanism):
    table = fs.simulate.response(seed=seed)
    fit = fs.response_model(table, ["bulmer", mechanism], intervals=_intervals(errors))._fit
    return fit.p_value(fit.free[-1]) < 0.05


def false_architecture(seed, errors):
    table = fs.simulate.response(seed=seed, parameters={"Ne": 20})
    return fs.response(table, scale="original", intervals=_intervals(errors))._found.lead >= CLEAR


def false_scale(seed, errors):
    """From summaries of a normal trait whose SD is a fifth of its mean."""
    table = fs.simulate.response(2, 6, mean=5, additive_variance=0.05, seed=seed)
    result = fs.response(summarised(table), intervals=_intervals(errors))
    if errors == "classical":
        return result.scales["paper_delta_aic"].idxmin()[0] == "log"
    return result.scale == "log"


_LOSS = {"mechanisms": ("drift", "bulmer"), "parameters": {"Ne": 20}}
COVERAGE = {"response: additive variance": holds}
SLOW_COVERAGE = {
    "response: additive variance, lost to drift": partial(holds, **_LOSS),
    "response: additive variance, from summaries": partial(holds, summaries=True, **_LOSS),
    "response: one line of 40, 8 generations": partial(
        holds, lines=1, generations=8, individuals=40
    ),
    "response: 30 generations, 40 breeders": partial(holds, generations=30, selected=0.4),
    "response: heritability 0.6, 8 breeders": partial(
        holds, selected=0.08, additive_variance=0.6, residual_variance=0.4
    ),
    "response: heritability 0.1": partial(holds, additive_variance=0.1, residual_variance=0.9),
    "response: environmental shifts, not modelled": partial(holds, parameters={"Vme": 0.1}),
    "response: residual variance": partial(holds, name="VE1"),
    "response: Ne": partial(holds, name="Ne", **_LOSS),
    "response: the mean 8 generations on": projected,
}
SLOW_FALSE_POSITIVES = {
    "response: epistasis": partial(false_mechanism, mechanism="epistasis"),
    "response: genetic canalization": partial(false_mechanism, mechanism="genetic_canalization"),
    "response: natural selection": partial(false_mechanism, mechanism="natural_selection"),
    "response: loss of variance to drift": partial(false_mechanism, mechanism="drift"),
    "response: environmental canalization": partial(
        false_mechanism, mechanism="environmental_canalization"
    ),
    "response: any further mechanism leads clearly": false_architecture,
    "response: the log scale wins from summaries": false_scale,
}
