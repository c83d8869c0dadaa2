"""Every public function, result method and subcommand, on a small, a usual and a tenfold input.

    python benchmarks/calls.py STUDY SIZE

prints the calls on one study as JSON. A result's methods are found by inspection, so a new one is
timed unasked. They are called once each, in turn, as a user would: later ones gain from what
earlier ones kept. Memory is the peak of the process so far, which starts from its parent's.
"""

import inspect
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
from studies import SEED, STUDIES, plants
from timing import HERE, gigabytes, output

import fitscape as fs

MOST_GROWTH = 12
UNFELT = 0.5  # seconds; growth is not judged below it
_FIRST = ("tidy", "plot", "report")
_COMPOSED = {
    "compare": lambda table, formulas: fs.compare(*(fs.mixed(table, f) for f in formulas)),
    "forecast": lambda table, fitness, traits, **relatives: fs.forecast(
        fs.animal_model(table, traits, **relatives), fs.gradients(table, fitness, traits)
    ),
}


class Clock(dict):
    def __call__(self, name, work):
        start = time.perf_counter()
        found = work()
        self[name] = time.perf_counter() - start, gigabytes()
        return found

    def methods(self, name, result, folder):
        """Those that return a result have its methods timed too."""
        public = [m for m in dir(type(result)) if m[0] != "_" and m not in (*_FIRST, "of")]
        methods = [m for m in public if inspect.isfunction(getattr(type(result), m))]
        self(f"{name} printed", lambda: repr(result))
        for method in (*(m for m in _FIRST if hasattr(result, m)), *methods):
            try:
                work = partial(getattr(result, method), *_arguments(method, result, folder))
                found = self(f"{name}.{method}", partial(work, **_FEWER.get(method, {})))
            except (fs.OptionError, fs.EstimationError):  # it is not for this kind of model
                continue
            if isinstance(found, fs.Result):
                self.methods(f"{name}.{method}", found, folder)
        self(f"{name} attributes", lambda: [_attribute(result, m) for m in public])
        self(f"{name} pickled", lambda: pickle.loads(pickle.dumps(result)))


_FEWER = {"bootstrap": {"replicates": 20, "n_jobs": 1}}


def _arguments(method, result, folder):
    if method == "summarise":
        return [result.draws]
    needed = {"report": folder / "report.html", "save": folder / "table.xlsx", "profile": [1, 2]}
    return [needed[method]] if method in needed else []


def _attribute(result, name):
    try:
        return getattr(result, name)
    except fs.FitscapeError:
        return None


def command(function, data, keywords, folder):
    """The subcommand that does the same, with its tables and life history saved as files."""

    def words(name, value):
        if isinstance(value, pd.DataFrame):
            value.to_csv(path := folder / f"{name}.csv", index=False)
            return [path]
        if isinstance(value, fs.LifeHistory):
            return [value.save(folder / "life.toml")]
        return value if isinstance(value, list) else [value]

    line = [function.replace("_", "-"), *words("data", data)]
    for name, value in keywords.items():
        line += [f"--{name.replace('_', '-')}", *words(name, value)]
    return line


def whole_process(*line):
    """Its time, and its peak memory."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "fitscape", *map(str, line)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"fitscape {line[0]} failed")
    return time.perf_counter() - start, gigabytes(usage)


def analysed(name, size, folder, subcommand=True):
    clock, (function, data, keywords) = Clock(), STUDIES[name][0](size)
    analysis = _COMPOSED.get(function) or getattr(fs, function)
    # Before this process grows: a child's peak memory starts from its parent's.
    if subcommand and function != "Pedigree":
        clock["subcommand"] = whole_process(*command(function, data, keywords, folder))
    clock.methods(function, clock(function, partial(analysis, data, **keywords)), folder)
    return clock


def files(_, n, folder, subcommand=True):
    clock, table = Clock(), plants(n, 10)[0]
    table.to_csv(folder / "plain.csv", index=False)
    table.to_csv(folder / "commas.csv", index=False, sep=";", decimal=",")
    table.to_excel(folder / "book.xlsx", index=False)
    table.to_parquet(folder / "table.parquet")
    for path in sorted(folder.iterdir()):
        clock(f"read_table of {path.name}", partial(fs.read_table, path))
    return clock


def simulators(_, n, folder, subcommand=True):
    clock = Clock()
    sizes = {"mixed": [n // 6], "heterogeneity": [n // 200], "response": [4, 15, n // 15]}
    for name in fs.simulate.__all__:
        work = partial(getattr(fs.simulate, name), *sizes.get(name, [n]), seed=SEED)
        clock(f"simulate.{name}", work)
    return clock


KINDS = {name: (analysed, sizes) for name, (_, sizes) in STUDIES.items()}
KINDS |= {"files": (files, (200, 5_000, 50_000)), "simulators": (simulators, (400, 5_000, 50_000))}


def three_sizes(name):
    sizes = KINDS[name][1]
    runs = [json.loads(output(sys.executable, HERE / "calls.py", name, str(n))) for n in sizes]
    for call in runs[0]:
        seconds, memory = zip(*(run[call] for run in runs), strict=True)
        growth = max(seconds[2] / seconds[1] * (seconds[2] > UNFELT), memory[2] / memory[1])
        times = ", ".join(f"{s:.3f}" for s in seconds)
        yield f"{call}: {times} s at {sizes}; {memory[2]:.2f} GB", growth <= MOST_GROWTH


def demo():
    with tempfile.TemporaryDirectory() as folder:
        seconds, memory = whole_process("demo", folder)
    yield f"{seconds:.1f} s; {memory:.2f} GB", True


WORKLOADS = {f"calls_{name}": partial(three_sizes, name) for name in KINDS} | {"calls_demo": demo}

if __name__ == "__main__":
    name, size = sys.argv[1:]
    run, sizes = KINDS[name]
    for n, timed in ((sizes[0], False), (int(size), True)):  # the first loads the modules
        with tempfile.TemporaryDirectory() as folder:
            clock = run(name, n, Path(folder), timed)
    print(json.dumps(clock))
