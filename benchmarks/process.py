"""Whole processes: the time to start, and time and memory at scale."""

import compileall
import json
import math
import os
import sys
import tempfile
import time
from importlib.util import find_spec

from timing import HERE, collected, median_time, output

FITSCAPE = [sys.executable, "-m", "fitscape"]
KERNELS = ["cohorts", "descent", "likelihood.kernels", "response.kernels", "sampling.kernels"]
EVERY_KERNEL = [sys.executable, "-c", "; ".join(f"import fitscape.engine.{k}" for k in KERNELS)]


def start_up():
    # As pip leaves it, even where Python is told to write no bytecode.
    compileall.compile_dir(find_spec("fitscape").submodule_search_locations[0], quiet=1)
    options = "--fitness survived --traits total_length weight humerus --by sex"
    gradients = [*FITSCAPE, "gradients", collected("bumpus"), *options.split()]
    mixed = [*FITSCAPE, "mixed", collected("sleepstudy"), "Reaction ~ Days + (Days | Subject)"]
    baseline = median_time(lambda: output(sys.executable, "-c", "import pandas"), 11)

    def line(name, seconds, limit):
        ratio = seconds / baseline
        return (
            f"{name}: {ratio:.2f} times `import pandas` ({baseline:.2f} s); limit {limit}",
            ratio <= limit,
        )

    for name, words, limit in [
        ("import fitscape", [sys.executable, "-c", "import fitscape"], 0.5),
        ("fitscape --help", [*FITSCAPE, "--help"], 0.5),
        ("fitscape gradients", gradients, 2),
        ("fitscape mixed", mixed, 3.5),
    ]:
        yield line(name, median_time(lambda words=words: output(*words), 11), limit)
    for name, words in [("the first fitscape mixed", mixed), ("all compilation", EVERY_KERNEL)]:
        with tempfile.TemporaryDirectory() as empty_cache:
            os.environ["NUMBA_CACHE_DIR"], start = empty_cache, time.perf_counter()
            output(*words)
            del os.environ["NUMBA_CACHE_DIR"]
            yield line(name, time.perf_counter() - start, 30)


def scale(case, sizes, limit, most_growth=12):
    """Each size runs in a process of its own, whose peak memory is then that of the analysis."""
    runs = [json.loads(output(sys.executable, HERE / "scale.py", case, str(n))) for n in sizes]
    growth, more = (runs[1][key] / runs[0][key] for key in ("seconds", "gigabytes"))
    yield (
        f"{runs[1]['seconds']:.1f} s and {runs[1]['gigabytes']:.2f} GB (limit {limit}); "
        f"{growth:.1f} times the time of a tenth the size (limit {most_growth}), and {more:.1f} "
        "times its memory",
        runs[1]["gigabytes"] <= limit and max(growth, more) <= most_growth,
    )


WORKLOADS = {
    "start_up": start_up,
    "million_rows": lambda: scale("rows", (100_000, 1_000_000), limit=1.5),
    "many_traits": lambda: scale("traits", (2_000, 20_000), limit=1),
    "million_in_groups": lambda: scale("groups", (100_000, 1_000_000), limit=2),
    "million_on_a_surface": lambda: scale("surface", (100_000, 1_000_000), limit=4),
    # A pedigree forces fill, so its time has no limit.
    "many_animals": lambda: scale("animals", (10_000, 100_000), 2, math.inf),
    "million_lives": lambda: scale("lives", (100_000, 1_000_000), limit=2),
}
