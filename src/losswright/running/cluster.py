"""Dask."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import joblib

from losswright.errors import InputError, Interrupted

_CONNECT_SECONDS = 5


@contextmanager
def dask_backend(address: str | None, data: object) -> Iterator[None]:
    """Make the scheduler at that address joblib's backend, and send the data to each of its workers once."""
    if address is None:
        yield
        return
    try:
        from distributed import CancelledError, Client, KilledWorker
    except ImportError as error:
        raise InputError('--cluster needs Dask. In the clone, run: pip install ".[cluster]"') from error
    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Start one with: dask scheduler") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=2 * _CONNECT_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler has no workers. Start some with: dask worker {address}"
            ) from error
        try:
            with joblib.parallel_config("dask", client=client, scatter=[data]):
                yield
        except (KilledWorker, CancelledError) as error:
            raise Interrupted(f"The cluster lost the study's work: {error}") from error
