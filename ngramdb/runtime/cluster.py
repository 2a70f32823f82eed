"""Connects to a Dask cluster, after checking that its workers can do the work."""

from __future__ import annotations

import logging
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ngramdb.errors import MissingExtraError, OptionError, log
from ngramdb.runtime.paths import SCRATCH_PREFIX, work_folder
from ngramdb.runtime.resources import ResourceOptions

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 4.0
WORKER_SECONDS = 60.0


@contextmanager
def cluster(
    address: str | None, store: str | os.PathLike[str], **resources: Unpack[ResourceOptions]
) -> Iterator[ResourceOptions]:
    """The resources, with the cluster's executor and by default as many tasks as it has threads.

    Without an address, they stay as they are.
    """
    if address is None:
        yield resources
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise MissingExtraError("--scheduler", "dask") from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs its tracebacks
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(
            f"No Dask scheduler answers at {address!r} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints; or leave out --scheduler."
        ) from None
    with client:
        _wait_for_a_worker(client, address)
        _check_installed(client)
        for folder in filter(None, (store, resources.get("temp_dir"))):
            _check_shared(client, work_folder(folder))
        if resources.get("threads") is None:
            resources["threads"] = sum(client.nthreads().values())
        resources["executor"] = client.get_executor(pure=False)
        try:
            yield resources
        except (CancelledError, KilledWorker) as error:
            raise OptionError(
                f"The cluster at {address} lost a task, because its scheduler stopped or the task "
                "killed several workers. The store is intact. Check their logs and their memory."
            ) from error


def _wait_for_a_worker(client: Client, address: str) -> None:
    if client.nthreads():
        return
    log.warning("Waiting for a worker to join %s.", address)
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise OptionError(
            f"The scheduler has no workers. Start some with `dask worker {address}`."
        ) from None


def _check_shared(client: Client, folder: Path) -> None:
    """Every worker must be able to write in a folder made here. `folder` may not exist yet."""
    existing = next(path for path in (folder, *folder.parents) if path.is_dir())
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=existing) as probe:
        Path(probe).chmod(existing.stat().st_mode)
        answers = client.run(tempfile.mkdtemp, dir=probe, on_error="return")
    if blind := [worker for worker, answer in answers.items() if isinstance(answer, Exception)]:
        raise OptionError(
            f"The Dask worker at {blind[0]} cannot see or write to {folder}. Put it on a file "
            "system that every worker has at the same path, or leave out --scheduler."
        )


def _check_installed(client: Client) -> None:
    from importlib.metadata import version

    ours = version("ngramdb")
    for worker, theirs in client.run(version, "ngramdb", on_error="return").items():
        if theirs != ours:
            raise OptionError(
                f"The Dask worker at {worker} lacks ngramdb {ours}. Install it there."
            )
