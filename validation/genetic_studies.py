"""Animal models and forecasts. "Classical" takes G as known."""

from functools import partial

import numpy as np
from cells import Rows, Study

import fitscape as fs

TRAITS = ["trait1", "trait2"]


def two_traits(seed, individuals, classical=False, evolvability=False):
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
    if evolvability:
        rows = Rows(genetics.evolvability(scale="none"))
        cells["evolvability"] = rows.interval("evolvability", "average", np.trace(G) / 2)
        cells["conditional evolvability"] = rows.interval(
            "conditional_evolvability", "average", np.sqrt(np.linalg.det(G))
        )
    return cells


def no_genes(seed):
    table = fs.simulate.animal_model(120, 2, G=[0], residual=1, seed=seed)
    table["trait1"] = np.exp(0.4 * table["trait1"])
    rows = Rows(fs.animal_model(table, "trait1", "id", table))
    return {"additive variance": rows.null("test", "trait1")}


STUDIES = [
    Study("Inheritance: 15 sires", partial(two_traits, individuals=120, evolvability=True)),
    Study(
        "Inheritance: 38 sires", partial(two_traits, individuals=300), classical=True, quick=True
    ),
    Study("Inheritance: a skewed trait with no genes, 15 sires", no_genes, 2000),
]
