"""One large analysis, for run.py: prints its time and the peak memory of the process."""

import json
import sys
import time

import numpy as np
import pandas as pd
from aster import LAYERS, NINE_STAGES, YEARS
from timing import collected, gigabytes

import fitscape as fs


def many_rows(n):
    table = fs.simulate.gradients(n, beta=np.linspace(-0.1, 0.1, 10), seed=1)
    return lambda: fs.gradients(table, "fitness", "trait1..trait10", n_jobs=1)


def many_traits(p):
    rng = np.random.default_rng(1)
    factors = rng.normal(size=(500, 5))
    table = pd.DataFrame(factors @ rng.normal(size=(5, p)) + rng.normal(size=(500, p)))
    table = table.add_prefix("gene").assign(seeds=rng.poisson(np.exp(1 + 0.3 * factors[:, 0])))
    return lambda: fs.gradients(table, "seeds", f"gene0..gene{p - 1}", components=5, n_jobs=1)


def many_groups(n):
    table = fs.simulate.mixed(1000, n // 1000, family="binomial", slope_variance=0.2, seed=1)
    spline = "bs(x, df=6, degree=2)"
    return lambda: fs.mixed(table, f"y ~ {spline} + ({spline} || group)")


def many_on_a_surface(n):
    table = fs.simulate.surface(n, seed=1)
    return lambda: fs.surface(table, "fitness", ["trait1", "trait2"], knots=5).gradients()


def many_lives(n):
    table = fs.simulate.aster(
        n, NINE_STAGES, means={f"hdct0{y}": 2 for y in YEARS}, blocks=7, seed=1
    )
    effects = dict.fromkeys(LAYERS.values(), "z1 + z2") | {"fitness": "C(block)"}
    return lambda: fs.aster(table, NINE_STAGES, effects).std_errors


def many_animals(n):
    """The oldest of a large pedigree, all recorded."""
    table = pd.read_csv(collected("large_pedigree_simulated")).head(n)
    pedigree, noise = fs.Pedigree(table), np.random.default_rng(1).normal(size=(2, n, 1))
    table["y"] = (pedigree._descent @ noise[0] + noise[1])[:, 0]
    return lambda: fs.animal_model(table, "y", "id", pedigree).heritability


if __name__ == "__main__":
    cases = {
        "rows": many_rows,
        "traits": many_traits,
        "groups": many_groups,
        "animals": many_animals,
        "lives": many_lives,
        "surface": many_on_a_surface,
    }
    case = cases[sys.argv[1]]
    case(10_000 if case not in (many_rows, many_traits) else 100)()
    analysis = case(int(sys.argv[2]))
    start = time.perf_counter()
    analysis()
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "gigabytes": gigabytes()}))
