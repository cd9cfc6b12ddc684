"""Sends the work of `ordered_map` to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from gfxlens.errors import GfxlensError, UsageError
from gfxlens.workers import Remote, remote

_CONNECT_S, _FIRST_WORKER_S = 5, 60


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Workers need the same gfxlens, and must see the files under the same paths."""
    if address is None:
        yield
        return
    import logging
    from concurrent.futures import CancelledError

    try:
        import distributed
    except ImportError as error:
        raise UsageError("--scheduler needs Dask: install gfxlens with the `cluster` extra") from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what matters is raised below
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GfxlensError(
            f"cannot reach a Dask scheduler at {address}; give its address, as in tcp://HOST:8786"
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except TimeoutError as error:
            raise GfxlensError(f"the Dask scheduler at {address} has had no worker for {_FIRST_WORKER_S} s") from error
        token = remote.set(Remote(client.get_executor(pure=False), sum(client.nthreads().values())))
        try:
            yield
        except (
            CancelledError,
            ConnectionError,
            distributed.comm.core.CommClosedError,
            distributed.KilledWorker,
        ) as error:
            raise GfxlensError(f"the Dask cluster at {address} failed: {error or 'the scheduler is gone'}") from error
        finally:
            remote.reset(token)
