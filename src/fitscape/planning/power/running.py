"""Computing the replicates that are still owed: here, on every core, or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np

from fitscape.engine.replicates import MOST_VALUES, WORTH_WORKERS, Runner, one_thread, progress
from fitscape.planning.power.parcels import WIDTH, Order, Parcel, joined
from fitscape.planning.power.study import Replicate
from fitscape.tables.errors import OptionError
from fitscape.tables.wording import shown

# A parcel's seconds: long enough to hide the cost of sending it, and little to lose in a crash.
_PARCEL = 0.4
_MOST_IN_PARCEL = 2_000
_PATIENCE = 10  # seconds, for a scheduler to answer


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
        for parcel in stored:
            self.parcels[parcel.cell].append(parcel)
        self.gaps = [list(_gaps(own, count)) for own in self.parcels]
        self.owed = sum(len(gap) for own in self.gaps for gap in own)

    def finish(self, keep: Callable[[Parcel], None], scheduler: object) -> list[Parcel]:
        """One parcel for each design. Every new one passes through `keep` as it arrives."""
        total = len(self.cells) * self.count
        with (
            _cluster(scheduler if self.owed else None),
            one_thread(),
            progress("Simulated studies", total, total - self.owed) as advance,
            closing(self._computed()) as parcels,
        ):
            for parcel in parcels:
                check_size(total, len(parcel.terms))
                keep(parcel)
                self.parcels[parcel.cell].append(parcel)
                self.pace[parcel.cell] = parcel.seconds / len(parcel.rows)
                self.owed -= len(parcel.rows)
                advance(len(parcel.rows))
        # Popping frees each design's parcels as it goes, so the results are never held twice.
        return [joined(c, self.parcels.pop(0), self.count) for c in range(len(self.cells))]

    def _orders(self) -> Iterator[Order]:
        """Cut as they are asked for, since the designs of one run can differ greatly in pace."""
        for c, (replicate, stream) in enumerate(self.cells):
            for gap in self.gaps[c]:
                while gap:
                    pace = max(self.pace.get(c, _PARCEL), _PARCEL / _MOST_IN_PARCEL)
                    size = max(int(_PARCEL / pace), 1)
                    yield Order(replicate, self.runner.seed, stream, c, gap[:size])
                    gap = gap[size:]

    def _computed(self) -> Any:
        from joblib import Parallel, delayed
        from joblib.parallel import LokyBackend, get_active_backend

        orders, (backend, configured) = self._orders(), get_active_backend()
        n_jobs = self.runner.n_jobs or configured
        if n_jobs is None and isinstance(backend, LokyBackend):
            for done, order in enumerate(orders):
                parcel = order()
                yield parcel
                # The first also pays for imports and compilation, so it sets no pace.
                if done and self.pace[parcel.cell] * self.owed > WORTH_WORKERS["processes"]:
                    break
        if self.owed:
            pool = Parallel(n_jobs or -1, return_as="generator_unordered", batch_size=1)
            yield from pool(delayed(order)() for order in orders)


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


@contextmanager
def _cluster(scheduler: object) -> Iterator[None]:
    """Make Dask joblib's backend, given a scheduler's address or a client."""
    with ExitStack() as stack:
        if scheduler is not None:
            from joblib import parallel_config

            stack.enter_context(parallel_config(backend="dask", client=_client(scheduler, stack)))
        yield


def _client(scheduler: Any, stack: ExitStack) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise OptionError(
            "A scheduler needs Dask. Install it with: pip install 'fitscape[dask]'"
        ) from None
    if isinstance(scheduler, Client):
        return scheduler
    try:
        client = Client(scheduler, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise OptionError(
            f"No Dask scheduler answers at {shown(scheduler)} ({error}). Check that it is "
            "running, and give the address that it printed, such as 'tcp://127.0.0.1:8786'."
        ) from None
    return stack.enter_context(client)
