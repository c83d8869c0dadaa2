"""Time fitscape beside its peers, on one core, and check that both reach the same answer.

    python benchmarks/run.py [WORKLOAD ...]

The R peers need Rscript (or $RSCRIPT) with aster, boot, glmmTMB, gremlin, gsg, lme4, MCMCglmm,
mgcv, nlme and sra. The Python peers need glmm and mixedlm, in this Python or in $PEER_PYTHON. A
workload that lacks its peer or data is skipped.
"""

import os

for library in ("OPENBLAS", "OMP", "MKL", "RAYON"):
    os.environ[f"{library}_NUM_THREADS"] = "1"

import sys

import aster
import bayes
import calls
import cores
import gradients
import heterogeneity
import inheritance
import mixed
import norms
import process
import response
import surfaces
from timing import Unavailable

AREAS = (
    gradients,
    mixed,
    aster,
    surfaces,
    heterogeneity,
    norms,
    bayes,
    inheritance,
    response,
    process,
    cores,
    calls,
)
WORKLOADS = {name: workload for area in AREAS for name, workload in area.WORKLOADS.items()}


def main(names):
    if unknown := set(names) - set(WORKLOADS):
        sys.exit(f"Unknown workload {unknown.pop()!r}. Choose from: {', '.join(WORKLOADS)}.")
    missed = False
    for name in names or WORKLOADS:
        try:
            for line, met in WORKLOADS[name]():
                print(f"{'met   ' if met else 'MISSED'} {name}: {line}", flush=True)
                missed |= not met
        except Unavailable as reason:
            print(f"skip   {name}: {reason}")
    sys.exit(missed)


if __name__ == "__main__":
    main(sys.argv[1:])
