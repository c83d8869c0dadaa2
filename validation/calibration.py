"""How often do the default intervals cover a known truth, and the tests reject a true null?

python validation/calibration.py [STUDIES] [WORDS THAT A ROW MUST START WITH]
"""

import sys

import aster_studies
import heterogeneity_studies
import mixed_studies
import numpy as np
import selection_studies
import surface_studies
from joblib import Parallel, delayed

COVERAGE = (
    selection_studies.COVERAGE
    | mixed_studies.COVERAGE
    | aster_studies.COVERAGE
    | surface_studies.COVERAGE
)
FALSE_POSITIVES = (
    selection_studies.FALSE_POSITIVES
    | mixed_studies.FALSE_POSITIVES
    | aster_studies.FALSE_POSITIVES
    | surface_studies.FALSE_POSITIVES
    | heterogeneity_studies.FALSE_POSITIVES
)


def rate(study, count, errors="jackknife", n_jobs=1):
    return np.mean(Parallel(n_jobs)(delayed(study)(seed, errors=errors) for seed in range(count)))


def main(count=2000, start=""):
    intervals = COVERAGE | aster_studies.KNOWN_SHORT | surface_studies.KNOWN_LONG
    for title, studies in (
        ("95% interval covers", intervals | heterogeneity_studies.SLOW_COVERAGE),
        ("5% test rejects", FALSE_POSITIVES | heterogeneity_studies.SLOW_FALSE_POSITIVES),
    ):
        print(f"\n| {title} | default | classical |\n|---|--:|--:|")
        for name, study in studies.items():
            if not name.startswith(start):
                continue
            has_old = study not in (
                *selection_studies.NO_CLASSICAL,
                *aster_studies.NO_CLASSICAL,
                *surface_studies.NO_CLASSICAL,
                *heterogeneity_studies.NO_CLASSICAL,
            )
            old = f"{rate(study, count, 'classical', -1):.1%}" if has_old else ""
            print(f"| {name} | {rate(study, count, n_jobs=-1):.1%} | {old} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:])
