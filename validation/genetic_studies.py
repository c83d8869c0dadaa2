"""Animal models and forecasts. "Classical" takes G as known."""

from functools import cache, partial

import numpy as np

import fitscape as fs

TRAITS = ["trait1", "trait2"]


@cache
def covered(seed, errors):
    """Parents and their offspring give G, and selection is measured among the offspring."""
    table = fs.simulate.animal_model(300, 2, beta=[0.25, -0.1], seed=seed)
    genetics, truth = fs.animal_model(table, TRAITS, "id", table), table.attrs["truth"]
    selection = fs.gradients(table, "fitness", TRAITS, where="generation == 2")
    ahead = fs.forecast(genetics.G if errors == "classical" else genetics, selection).tidy()
    own, G = genetics.tidy().set_index("quantity"), np.array(truth["G"])
    rows = {
        "response": (ahead.iloc[0], truth["response"][0]),
        "correlated": (ahead.iloc[1], truth["response"][1]),
        "heritability": (own.loc["heritability"].iloc[0], truth["heritability"][0]),
        "correlation": (own.loc["genetic_correlation"], G[0, 1] / np.sqrt(G[0, 0] * G[1, 1])),
    }
    return {name: row["lower"] <= x <= row["upper"] for name, (row, x) in rows.items()}


def holds(seed, errors, name):
    return covered(seed, errors)[name]


COVERAGE = {
    "genetics: the response to selection": partial(holds, name="response"),
    "genetics: a response against its own gradient": partial(holds, name="correlated"),
    "genetics: heritability": partial(holds, name="heritability"),
    "genetics: genetic correlation": partial(holds, name="correlation"),
}
NO_CLASSICAL = list(COVERAGE.values())[2:]
