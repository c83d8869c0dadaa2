"""Replicates on two cores against one, in a process where BLAS keeps its default threads.

    python benchmarks/cores.py CASE

prints the times with n_jobs of 1, of 2 as the workers start, and of 2 again.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial

from studies import STUDIES
from timing import HERE, Unavailable

import fitscape as fs

TARGET = 1.7


def analysis(study, size, **more):
    name, table, keywords = STUDIES[study][0](size)
    return partial(getattr(fs, name), table, **keywords | more)


CASES = {
    "resamples": lambda: analysis("gradients_clustered", 20_000, replicates=12_000),
    "permutations": lambda: partial(analysis("gradients", 20_000)().canonical, replicates=20_000),
    "mixed_refits": lambda: partial(analysis("mixed", 500)().bootstrap, replicates=2_500),
    "large_refits": lambda: partial(analysis("mixed_binary", 20_000)().bootstrap, replicates=50),
    "aster_refits": lambda: partial(analysis("aster", 2_000)().bootstrap, replicates=400),
    "chains": lambda: analysis("bayes", 500, draws=10_000),
    "power": lambda: partial(fs.power, "gradients", individuals=[100, 300], replicates=2_500),
}


def race(case):
    if (os.cpu_count() or 1) < 2:
        raise Unavailable("needs two cores")
    plain = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    found = subprocess.check_output([sys.executable, HERE / "cores.py", case], env=plain)
    one, first, again = json.loads(found)
    yield (
        f"{one:.1f} s on one core; two are {one / first:.2f} times as fast, and "
        f"{one / again:.2f} once started; target {TARGET}",
        one / first >= TARGET,
    )


WORKLOADS = {f"two_cores_{case}": partial(race, case) for case in CASES}

if __name__ == "__main__":
    work, times = CASES[sys.argv[1]](), []
    for n_jobs in (1, 2, 2):
        start = time.perf_counter()
        work(n_jobs=n_jobs)
        times.append(time.perf_counter() - start)
    print(json.dumps(times))
