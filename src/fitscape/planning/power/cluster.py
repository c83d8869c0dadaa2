"""A Dask cluster as joblib's backend. Importing this needs the extra `dask`."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from typing import Any

from distributed import Client, KilledWorker
from joblib._dask import DaskDistributedBackend

from fitscape.planning.power.running import RESUME
from fitscape.tables.errors import FitscapeError, OptionError
from fitscape.tables.wording import shown

_PATIENCE = 10  # seconds, for a scheduler to answer
_LEAST_JOBS = 16


class _Backend(DaskDistributedBackend):  # type: ignore[misc]
    def effective_n_jobs(self, n_jobs: int) -> int:
        """A cluster may be still growing, and joblib would keep one core's work on this machine."""
        return max(int(super().effective_n_jobs(n_jobs)), _LEAST_JOBS)

    def submit(self, func: object, callback: Callable[[object], None]) -> "Future[Any]":
        """joblib's own waits for ever on a task that Dask has given up."""
        future: Future[Any] = super().submit(func, callback)

        def report(done: "Future[Any]") -> None:
            if error := done.exception():
                callback(error)

        future.add_done_callback(report)
        return future


@contextmanager
def backend_for(scheduler: Any, configured: Any) -> Iterator[Any]:
    """Of this address or client; or else of the Dask backend that the user `configured`."""
    with ExitStack() as stack:
        if scheduler is None:
            patience, options = configured.wait_for_workers_timeout, configured.submit_kwargs
            backend = _Backend(
                client=configured.client, wait_for_workers_timeout=patience, **options
            )
        else:
            own = isinstance(scheduler, Client)
            backend = _Backend(client=scheduler if own else stack.enter_context(_client(scheduler)))
        try:
            yield backend
        except TimeoutError:
            raise FitscapeError(
                "The Dask cluster has no workers. Start some, with fitscape installed on each."
            ) from None
        except KilledWorker:
            raise FitscapeError(
                "Several Dask workers died on the same replicates, most likely for lack of "
                f"memory. Give each more, or simulate a smaller study. {RESUME}"
            ) from None
        except CancelledError:
            raise FitscapeError(
                f"The connection to the Dask scheduler was lost. {RESUME}"
            ) from None


def _client(scheduler: Any) -> Any:
    try:
        return Client(scheduler, timeout=_PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise OptionError(
            f"No Dask scheduler answers at {shown(scheduler)} ({error}). Check that it is "
            "running, and give the address that it printed, such as 'tcp://127.0.0.1:8786'."
        ) from None
