"""Computing the replicates that are still owed: here, on every core, or on a cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from importlib.util import find_spec
from typing import Any

import numpy as np

from fitscape.engine.replicates import MOST_VALUES, WORTH_WORKERS, Runner, one_thread, progress
from fitscape.planning.power.parcels import WIDTH, Order, Parcel, joined
from fitscape.planning.power.study import Replicate
from fitscape.tables.errors import FitscapeError, OptionError

# A parcel's seconds: long enough to hide the cost of sending it, and little to lose in a crash.
_PARCEL = 0.4
_MOST_IN_PARCEL = 2_000
RESUME = "If you gave a checkpoint, repeating the call will resume from it."


class Run:
    def __init__(
        self,
        cells: Sequence[tuple[Replicate, int]],
        count: int,
        runner: Runner,
        stored: list[Parcel],
    ) -> None:
        """Each of `cells` is a replicate and the number of its random stream."""
        self.cells, self.count, self.runner = cells, count, runner
        self.parcels: list[list[Parcel]] = [[] for _ in cells]
        self.pace: dict[int, float] = {}
        self.latest = _PARCEL / 4
        for parcel in stored:
            self.parcels[parcel.cell].append(parcel)
        self.gaps = [list(_gaps(own, count)) for own in self.parcels]
        self.owed = sum(len(gap) for own in self.gaps for gap in own)

    def finish(self, keep: Callable[[Parcel], None], scheduler: object) -> list[Parcel]:
        """One parcel for each design. Every new one passes through `keep` as it arrives."""
        total = len(self.cells) * self.count
        with (
            _cluster(scheduler) if self.owed else nullcontext() as cluster,
            one_thread(),
            progress("Simulated studies", total, total - self.owed) as advance,
            closing(self._computed(cluster)) as parcels,
        ):
            for parcel in parcels:
                check_size(total, len(parcel.terms))
                keep(parcel)
                self.parcels[parcel.cell].append(parcel)
                self.pace[parcel.cell] = self.latest = parcel.seconds / len(parcel.rows)
                self.owed -= len(parcel.rows)
                advance(len(parcel.rows))
        # Popping frees each design's parcels as it goes, so the results are never held twice.
        return [joined(c, self.parcels.pop(0), self.count) for c in range(len(self.cells))]

    def _orders(self) -> Iterator[Order]:
        """Cut as they are asked for, since the designs of one run can differ greatly in pace."""
        for c, (replicate, stream) in enumerate(self.cells):
            size = 0
            for gap in self.gaps[c]:
                while gap:
                    # Until one of its own comes back, a design cautiously follows the last one.
                    pace = self.pace.get(c, self.latest)
                    fitting = max(int(_PARCEL / max(pace, _PARCEL / _MOST_IN_PARCEL)), 1)
                    size = fitting if c in self.pace else min(fitting, 2 * size + 1)
                    yield Order(replicate, self.runner.seed, stream, c, gap[:size])
                    gap = gap[size:]

    def _computed(self, cluster: object) -> Generator[Parcel, None, None]:
        from joblib import Parallel, delayed
        from joblib.parallel import LokyBackend, get_active_backend

        orders, (backend, configured) = self._orders(), get_active_backend()
        n_jobs = self.runner.n_jobs or configured
        is_local = cluster is None and isinstance(backend, LokyBackend)
        if is_local and n_jobs is None:
            for done, order in enumerate(orders):
                parcel = order()
                yield parcel
                # The first also pays for imports and compilation, so it sets no pace.
                if done and self.latest * self.owed > WORTH_WORKERS["processes"]:
                    break
        if not self.owed:
            return
        # The workers of a run that was killed would otherwise linger for five minutes.
        idle = {"idle_worker_timeout": 10} if is_local else {}
        pool = Parallel(n_jobs or -1, cluster, "generator_unordered", batch_size=1, **idle)
        try:
            yield from pool(delayed(order)() for order in orders)
        except BrokenExecutor:
            raise FitscapeError(
                "A worker process was killed, most likely for lack of memory. Lower n_jobs, or "
                f"simulate a smaller study. {RESUME}"
            ) from None


def check_size(replicates: int, terms: int) -> None:
    if replicates * terms * WIDTH > MOST_VALUES:
        raise OptionError(
            f"{replicates:,} simulated studies would give more than the limit of {MOST_VALUES:,} "
            "values. Ask for fewer replicates or designs."
        )


def _gaps(parcels: list[Parcel], count: int) -> Iterator[range]:
    owed = np.ones(count, bool)
    for parcel in parcels:
        owed[parcel.first : parcel.rows.stop] = False
    turns = np.flatnonzero(np.diff(owed, prepend=False, append=False)).tolist()
    return map(range, turns[::2], turns[1::2])


def _cluster(scheduler: object) -> AbstractContextManager[Any]:
    """Gives the backend for a Dask cluster if one was asked for, and otherwise None."""
    from joblib.parallel import get_active_backend

    configured = get_active_backend()[0]
    if scheduler is None and not hasattr(configured, "client"):
        return nullcontext()
    if find_spec("distributed") is None:
        raise OptionError("A scheduler needs Dask. Install it with: pip install 'fitscape[dask]'")
    from fitscape.planning.power.cluster import backend_for

    return backend_for(scheduler, configured)
