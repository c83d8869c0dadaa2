"""Pedigrees and animal models, beside MCMCglmm, gremlin and lme4."""

import numpy as np
import pandas as pd
from timing import collected, in_r, median_time, verdict

import fitscape as fs


def inverse():
    table = pd.read_csv(collected("large_pedigree_simulated")).convert_dtypes()
    theirs = in_r("inheritance.R", {"pedigree": table}, "inverse")
    assert np.isclose(fs.Pedigree(table).log_determinant, theirs["answer"], rtol=1e-9)
    yield verdict(median_time(lambda: fs.Pedigree(table).inverse, 5), theirs, 10)


def race(table, parents, task, target):
    """Both sides are handed the pedigree already built."""
    theirs, pedigree = (
        in_r("inheritance.R", {"pedigree": parents, "data": table}, task),
        fs.Pedigree(parents),
    )
    traits, random = (["a"], ["cohort", "mother"]) if task == "one" else (["a", "b"], None)

    def ours():
        fit = fs.animal_model(table, traits, "id", pedigree, covariates="C(sex)", random=random)
        return fit.loglik, fit.heritability

    assert -1e-3 < ours()[0] - theirs["answer"] < 0.05
    yield verdict(median_time(ours, 11), theirs, target)


def gryphons(task, target):
    table = pd.read_csv(collected("gryphon"))
    table = table.rename(columns={"birth_weight": "a", "tarsus_length": "b"})
    return race(table, pd.read_csv(collected("gryphon_pedigree")).convert_dtypes(), task, target)


def simulated():
    """Used for no tuning."""
    table = fs.simulate.animal_model(1000, 5, traits=["a", "b"], seed=11)
    recorded = table.dropna().assign(
        sex=table["id"] % 2, cohort=table["id"] % 30, mother=table["dam"]
    )
    return race(recorded, table[["id", "dam", "sire"]], "one", 2)


WORKLOADS = {
    "animal_univariate": lambda: gryphons("one", 2),
    "animal_bivariate": lambda: gryphons("two", 20),
    "animal_simulated": simulated,
    "a_inverse": inverse,
}
