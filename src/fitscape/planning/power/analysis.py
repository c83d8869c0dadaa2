"""fs.power: from the user's request to the result."""

import os
from contextlib import nullcontext
from typing import Any

from fitscape._version import __version__
from fitscape.display.result import Result
from fitscape.engine.replicates import DEFAULT_SEED, MOST_REPLICATES, Runner
from fitscape.models.life.history import LifeHistory
from fitscape.planning.power.cautions import cautions
from fitscape.planning.power.checkpoint import Checkpoint, opened
from fitscape.planning.power.findings import Findings
from fitscape.planning.power.grid import Grid, plain, stream_of
from fitscape.planning.power.result import Power
from fitscape.planning.power.running import Run, check_size
from fitscape.planning.power.study import Replicate, Study, find
from fitscape.tables.errors import EstimationError, OptionError
from fitscape.tables.options import positive, whole
from fitscape.tables.reading import origin_of
from fitscape.tables.wording import counted, listed


def power(
    study: str | Result,
    *,
    replicates: int = 1000,
    alpha: float = 0.05,
    seed: int = DEFAULT_SEED,
    n_jobs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    scheduler: object = None,
    **design: Any,
) -> Power:
    """Simulate and analyse a study many times, to find its power, bias and coverage.

    Parameters
    ----------
    study
        The name of a function in `fs.simulate`; or a fitted result, for the design that it had.
    design
        That function's keywords, or the fit's parameters. Give a list to compare several values:
        every combination is run. Where one value is already a list, as for `beta`, give a list of
        lists.
    replicates
        The number of simulated studies for each combination.
    alpha
        The level of the tests. Intervals are always 95%.
    seed, n_jobs
        The answer depends on the seed, and never on the cores. By default long work uses them all.
    checkpoint
        A file that keeps the replicates as they finish. Repeat the call to resume from it.
    scheduler
        The address of a Dask scheduler, or a Dask client, whose workers are to do the work.
    """
    found = study if isinstance(study, Study) else find(study)
    count, runner = whole("replicates", replicates, 2, MOST_REPLICATES), Runner(seed, n_jobs)
    if positive("alpha", alpha) >= 1:
        raise OptionError(f"alpha must be below 1, such as 0.05, not {alpha!r}.")
    grid = Grid.of(found, design)
    check_size(count * len(grid.cells), 1)
    keys = [grid.key(cell) for cell in grid.cells]
    cells = [
        (_prepared(found, grid, cell), stream_of(key))
        for cell, key in zip(grid.cells, keys, strict=True)
    ]
    run = {"study": found.name, "seed": int(seed), "data": found.data, "designs": keys}
    run["defaults"] = plain(found.defaults)
    with nullcontext() if checkpoint is None else opened(checkpoint, run) as store:
        work = Run(cells, count, runner, store.read() if store else [])
        parcels = work.finish(store.keep if store else lambda _: None, scheduler)
    if all(len(parcel.failures) == count for parcel in parcels):
        raise EstimationError(
            f"Not one simulated study could be analysed. The first said: {parcels[0].failures[0]}"
        )
    findings = Findings.of(found, grid, parcels, float(alpha), int(seed))
    notes = (*cautions(found, grid, findings), *(_on_resuming(store) if store else ()))
    inputs = [study._origin] if isinstance(study, Result) else []
    for life in (grid.keywords(cell).get("life") for cell in grid.cells):
        inputs.append(life.origin if isinstance(life, LifeHistory) else origin_of(life))
    return Power(count * len(cells), notes, origin_of(checkpoint).joined(inputs), findings)


def _prepared(study: Study, grid: Grid, cell: tuple[Any, ...]) -> Replicate:
    try:
        return study.prepare(**grid.keywords(cell))
    except OptionError as error:
        where = f"With {grid.label(cell)}: " if grid.label(cell) else ""
        raise OptionError(" ".join([f"{where}{error}", *grid.hints])) from None


def _on_resuming(store: Checkpoint) -> list[str]:
    notes = []
    if others := sorted(store.versions - {__version__}):
        notes.append(
            f"The checkpoint has replicates from fitscape {listed(others)}, whose methods may "
            f"differ from those of {__version__}. Use a new checkpoint to compute them all afresh."
        )
    if store.damaged:
        notes.append(
            f"The checkpoint had {counted(store.damaged, 'damaged record')}, whose replicates "
            "were computed again."
        )
    return notes
