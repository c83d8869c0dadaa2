"""How often do the default intervals cover a known truth, and the tests reject a true null?

    python validation/calibration.py [STUDIES] [WORDS THAT A ROW MUST START WITH]

Each module of studies may have COVERAGE and FALSE_POSITIVES, of which the tests run a slice; SLOW_
ones, which they leave out; and KNOWN_SHORT and KNOWN_LONG intervals.
"""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

MODULES = [import_module(path.stem) for path in sorted(Path(__file__).parent.glob("*_studies.py"))]


def studies(*kinds):
    found = (getattr(module, kind, {}) for module in MODULES for kind in kinds)
    return {name: study for own in found for name, study in own.items()}


def rate(study, count, errors="jackknife", n_jobs=1):
    return np.mean(Parallel(n_jobs)(delayed(study)(seed, errors=errors) for seed in range(count)))


def main(count=2000, start=""):
    no_classical = [study for module in MODULES for study in getattr(module, "NO_CLASSICAL", ())]
    for title, kinds in (
        ("95% interval covers", ("COVERAGE", "SLOW_COVERAGE", "KNOWN_SHORT", "KNOWN_LONG")),
        ("5% test rejects", ("FALSE_POSITIVES", "SLOW_FALSE_POSITIVES")),
    ):
        print(f"\n| {title} | default | classical |\n|---|--:|--:|")
        for name, study in studies(*kinds).items():
            if name.startswith(start):
                old = "" if study in no_classical else f"{rate(study, count, 'classical', -1):.1%}"
                print(f"| {name} | {rate(study, count, n_jobs=-1):.1%} | {old} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:])
