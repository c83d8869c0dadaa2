"""Do the default intervals cover a known truth, and the default tests hold their size?

Prints the tables of docs/validation.md, and exits with 1 if any cell misses its aim.
"""

import argparse
import re
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from cells import Interval, Null
from joblib import Parallel, delayed

from fitscape import FitscapeError

STUDIES = [
    study
    for path in sorted(Path(__file__).parent.glob("*_studies.py"))
    for study in import_module(path.stem).STUDIES
]
COVER, REJECT, MOST_FAILED = (0.92, 0.98), (0, 0.075), 0.001
ENOUGH, CLASSICAL, BATCH = 1000, 200, 50
COLUMNS = ["seed", "cell", *Interval._fields, *Null._fields, "error"]


def replicate(study, seed, **method):
    try:
        cells = study.run(seed, **method)
    except FitscapeError as error:
        return [{"seed": seed, "error": str(error)}]
    return [{"seed": seed, "cell": name, **cell._asdict()} for name, cell in cells.items()]


def simulated(study, seeds, n_jobs=1, **method):
    """A row for each cell of each replicate, or one for its error."""
    found = Parallel(n_jobs)(delayed(replicate)(study, seed, **method) for seed in seeds)
    return pd.DataFrame([row for rows in found for row in rows], columns=COLUMNS)


def resumed(study, seeds, asked, **method):
    """The same, but for what the folder already holds."""
    if asked.keep is None:
        return simulated(study, seeds, asked.jobs, **method)
    path = asked.keep / (re.sub(r"\W+", "-", " ".join([study.name, *method])) + ".csv")

    def kept():
        rows = pd.read_csv(path) if path.exists() else pd.DataFrame(columns=COLUMNS)
        return rows[rows["seed"].isin(seeds)]

    left = [] if asked.so_far else sorted(set(seeds) - set(kept()["seed"]))
    for start in range(0, len(left), BATCH):
        batch = simulated(study, left[start : start + BATCH], asked.jobs, **method)
        batch.to_csv(path, mode="a", header=not path.exists(), index=False)
    return kept()


def measured(rows):
    """By cell. A replicate fails if it is refused, or gives the cell no interval or p-value."""
    count, found = rows["seed"].nunique(), {}
    for name, own in rows.groupby("cell", sort=False):
        if is_test := own["truth"].isna().all():
            hits = own["p_value"].dropna() <= 0.05
        else:
            own = own.dropna(subset=["lower", "upper"])
            hits = (own["lower"] <= own["truth"]) & (own["truth"] <= own["upper"])
        found[name] = {
            "is_test": is_test,
            "count": count,
            "rate": hits.mean(),
            "truth": own["truth"].mean(),
            "bias": (own["estimate"] - own["truth"]).mean(),
            "failed": 1 - len(hits) / count,
        }
    return found or {"every fit": {"is_test": True, "count": count, "rate": np.nan, "failed": 1}}


def verdict(cell, limit=None):
    least, most = REJECT if cell["is_test"] else COVER
    if cell["failed"] >= MOST_FAILED - 1e-12:
        return "MISS"
    if least <= cell["rate"] <= most:
        return "ok" if cell["count"] >= ENOUGH else "ok, few"
    admitted = limit is not None and min(least, limit) <= cell["rate"] <= max(most, limit)
    if admitted:
        return "limit"
    nearest = np.clip(cell["rate"], least, most)
    by_chance = abs(cell["rate"] - nearest) < 2 * np.sqrt(nearest * (1 - nearest) / cell["count"])
    return "unsure" if by_chance and cell["count"] < ENOUGH else "MISS"


def signed(bias, truth):
    decimals = 3 if abs(truth) < 1 else 2
    bias = round(bias, decimals) + 0.0
    return f"{truth:.{decimals}f}", f"{bias:+.{decimals}f}" if np.isfinite(bias) else "infinite"


def lines(study, cells, classical):
    yield f"| **{study.name}** ({next(iter(cells.values()))['count']:,}) |" + " |" * 7
    for name, cell in cells.items():
        rate, old = f"{cell['rate']:.1%}", classical.get(name)
        figures = ["", "", "", rate]
        if not cell["is_test"]:
            figures = [*signed(cell["bias"], cell["truth"]), rate, ""]
        failed = f"{cell['failed']:.2%}" if cell["failed"] else "0"
        before = f"{old['rate']:.0%}" if old and np.isfinite(old["rate"]) else ""
        rest = [failed, verdict(cell, study.limits.get(name)), before]
        yield f"| {' | '.join([name, *figures, *rest])} |".replace("| -", "| −").replace(
            "  |", " |"
        )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("starts", nargs="*", help="run only the studies whose names start so")
    parser.add_argument("--count", type=int, help="replicates, in place of each study's own")
    parser.add_argument("--seed", type=int, default=0, help="the first replicate's")
    parser.add_argument("--keep", type=Path, help="a folder to save replicates in, and resume from")
    parser.add_argument("--so-far", action="store_true", help="only print what that folder holds")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one a core")
    asked = parser.parse_args(arguments)
    starts = [start.lower() for start in asked.starts or [""]]
    chosen = {s.name: s for start in starts for s in STUDIES if s.name.lower().startswith(start)}
    if not chosen:
        parser.error("no study's name starts so")
    if asked.keep:
        asked.keep.mkdir(parents=True, exist_ok=True)

    print("| Study (replicates) | Truth | Bias | Covers | Rejects | Failed | Verdict | Classical |")
    print("|---|--:|--:|--:|--:|--:|---|--:|")
    verdicts = []
    for study in chosen.values():
        seeds, old = range(asked.seed, asked.seed + (asked.count or study.count)), {}
        if (rows := resumed(study, seeds, asked)).empty:
            continue
        cells = measured(rows)
        if study.classical:
            old = measured(resumed(study, seeds[:CLASSICAL], asked, classical=True))
        print(*lines(study, cells, old), sep="\n", flush=True)
        verdicts += [verdict(cell, study.limits.get(name)) for name, cell in cells.items()]
    tally = (f"{kind}: {count}" for kind, count in Counter(verdicts).most_common())
    print(f"\nOf {len(verdicts)} cells, {'; '.join(tally)}.")
    return int("MISS" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
