"""Running many replicates: the same answer on any number of cores, with progress on long work."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from fitscape._arrays import Floats
from fitscape.tables.errors import FitscapeError, OptionError
from fitscape.tables.options import whole

DEFAULT_SEED = 1983
MOST_REPLICATES = 1_000_000
MOST_VALUES = 250_000_000
_FEW = 16  # batches, of which one done alone would hold up the rest
# Seconds.
WORTH_WORKERS = {"threads": 0.3, "processes": 4.0}
_LONG_REPLICATE = 0.3
_WORTH_A_BAR = 1.0
FAILURES = (FitscapeError, np.linalg.LinAlgError)
"""What a replicate raises when its data cannot be fitted. Anything else is a fault."""

Task = Callable[[range, np.random.Generator], Mapping[str, Floats]]
"""Computes a batch of replicates: for each quantity, an array with a row per replicate."""


@dataclass(frozen=True)
class Runner:
    seed: int = DEFAULT_SEED
    n_jobs: int | None = None
    """None uses every core once the work proves long enough to gain by it."""

    def __post_init__(self) -> None:
        whole("seed", self.seed, 0)
        if self.n_jobs is not None and self.n_jobs != -1:
            whole("n_jobs (or -1, for every core)", self.n_jobs, 1, 4096)

    def run(
        self, task: Task, count: int, widths: Mapping[str, int], *, batch: int = 1, label: str
    ) -> dict[str, Floats]:
        """A (count, width) array for each quantity, with NaN in replicates that failed.

        Each batch has its own random stream, so `batch` must not depend on the machine.
        """
        if count * sum(widths.values()) > MOST_VALUES:
            raise OptionError(
                f"{count:,} replicates of {sum(widths.values()):,} estimates are more than the "
                f"limit of {MOST_VALUES:,} values. Ask for fewer replicates or traits."
            )
        values = {name: np.full((count, width), np.nan) for name, width in widths.items()}
        batches = [range(start, min(start + batch, count)) for start in range(0, count, batch)]
        with one_thread():
            for rows, found in zip(batches, self._results(task, batches, label), strict=True):
                for name, block in found.items():
                    values[name][rows.start : rows.stop] = block
        for array in values.values():
            array[np.isinf(array)] = np.nan
        return values

    def _results(
        self, task: Task, batches: list[range], label: str
    ) -> Iterator[Mapping[str, Floats]]:
        # Single replicates spend much of their time in Python, where threads get in each other's
        # way. Processes do not, but take a second or two to start.
        kind = "threads" if len(batches[0]) > 1 else "processes"
        rest, pace = deque(batches), 0.0
        # The first batch also pays for what the task keeps, so it sets the pace only if it is long.
        for _ in range(2 if self.n_jobs is None else len(batches) > _FEW):
            if rest and pace < _LONG_REPLICATE:
                start = time.perf_counter()
                yield _attempt(task, rest.popleft(), self.seed)
                pace = time.perf_counter() - start

        n_jobs = self.n_jobs or (-1 if pace * len(rest) > WORTH_WORKERS[kind] else 1)
        results: Iterable[Mapping[str, Floats]]
        if n_jobs == 1 or len(rest) < 2:
            results = (_attempt(task, rows, self.seed) for rows in rest)
        else:
            from joblib import Parallel, delayed, effective_n_jobs

            workers = min(effective_n_jobs(n_jobs), len(rest))
            pool = Parallel(workers, prefer=kind, return_as="generator", batch_size=1)
            parcels = _parcels(list(rest), workers)
            results = chain.from_iterable(
                pool(delayed(_parcel)(task, p, self.seed) for p in parcels)
            )
        with progress(label, len(rest)) as advance:
            for found in results:
                advance(1)
                yield found


def _parcels(batches: list[range], workers: int) -> Iterator[list[range]]:
    """The task is sent with each, so they start large. They shrink so that all end together."""
    while batches:
        size = -(-len(batches) // (4 * workers))
        yield batches[:size]
        batches = batches[size:]


def _parcel(task: Task, batches: list[range], seed: int) -> list[Mapping[str, Floats]]:
    with one_thread():
        return [_attempt(task, rows, seed) for rows in batches]


def _attempt(task: Task, rows: range, seed: int) -> Mapping[str, Floats]:
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            return task(rows, stream(seed, rows.start))
    except FAILURES:
        return {}


def stream(seed: int, *place: int) -> np.random.Generator:
    """The random numbers of one place in a run, whichever worker reaches it."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))


def one_thread() -> AbstractContextManager[object]:
    """For BLAS: workers never compete, and sums are rounded alike for any n_jobs."""
    limit: AbstractContextManager[object] = _blas("scipy.linalg" in sys.modules).limit(limits=1)
    return limit


@cache
def _blas(with_scipy: bool) -> Any:
    """It knows only the libraries already loaded, and SciPy brings a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Gives a function that counts finished work. A bar appears once the work has proved long."""
    start, bar = time.perf_counter(), None

    def advance(amount: int) -> None:
        nonlocal bar, done
        done += amount
        if bar is None and time.perf_counter() - start > _WORTH_A_BAR:
            bar = stack.enter_context(_bar())
            bar.add_task(label, total=total, completed=done)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(file=sys.stderr)
    watched = console.is_terminal or console.is_jupyter
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=console, transient=True, disable=not watched)
