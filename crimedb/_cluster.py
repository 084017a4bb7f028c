"""Send `parallel_map`'s portable work to a Dask cluster.

The scheduler sees only bytes and the standard library's functions, so it needs no crimedb. It keeps
those bytes, so a task whose worker dies is run again on another.
"""

import importlib.metadata
import itertools
import operator
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from crimedb import _jobs
from crimedb._errors import Error

# How long a scheduler may be silent, or have no worker, before the query fails.
PATIENCE_SECONDS = 15.0
HEARTBEAT_SECONDS = 1.0
BATCHES_PER_THREAD = 8


@dataclass(frozen=True)
class _Task:
    """What each worker unpacks once for a call."""

    name: str
    work: Callable[[Any], Any]
    versions: dict[str, str]

    def __call__(self, items: bytes) -> bytes:
        import cloudpickle

        for package, version in self.versions.items():
            if (found := importlib.metadata.version(package)) != version:
                raise ImportError(f"it has {package} {found}, not {version}")
        return bytes(
            cloudpickle.dumps(_jobs.run_on_worker(self.name, self.work, pickle.loads(items)))
        )


class Cluster:
    def __init__(self, scheduler: Any) -> None:
        try:
            import distributed
        except ImportError:
            raise Error("a scheduler needs Dask; install crimedb with its extra, .[dask]") from None
        self._owns_client = not isinstance(scheduler, distributed.Client)
        try:
            self._client = (
                distributed.Client(scheduler, timeout=PATIENCE_SECONDS, set_as_default=False)
                if self._owns_client
                else scheduler
            )
        except (OSError, TypeError, ValueError) as error:
            raise Error(
                f"there is no Dask scheduler at {scheduler} ({error}); start one or correct the "
                "address"
            ) from None
        self._address = self._client.scheduler.address

    def close(self) -> None:
        if self._owns_client:
            self._client.close(timeout=2)

    def map(self, job: _jobs.Job, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Each batch's outcomes and notes, in order."""
        import cloudpickle

        count = min(len(items), BATCHES_PER_THREAD * max(self._threads(), 1))
        bounds = [len(items) * number // count for number in range(count + 1)]
        key = f"crimedb-{job.name}-{uuid.uuid4().hex}"
        with warnings.catch_warnings():
            # Dask would have us scatter large data, which a dead worker then takes with it.
            warnings.filterwarnings("ignore", "Sending large graph")
            packed = cloudpickle.dumps(_Task(job.name, work, job.versions))
            task = self._client.submit(pickle.loads, packed, key=key)
            futures = [
                self._client.submit(
                    operator.call, task, cloudpickle.dumps(items[start:end]), key=f"{key}-{start}"
                )
                for start, end in itertools.pairwise(bounds)
            ]
        try:
            self._wait(job, futures)
            return [pickle.loads(self._result(future)) for future in futures]
        finally:
            for future in [*futures, task]:
                future.release()

    def _wait(self, job: _jobs.Job, futures: list[Any]) -> None:
        last_asked = last_staffed = time.monotonic()
        while True:
            _jobs.checkpoint()
            done = list(itertools.takewhile(lambda future: future.done(), futures))
            job.fraction_done = sum(future.done() for future in futures) / len(futures)
            # The first error in the items' order is the one that threads would give.
            for future in done:
                if future.status != "finished":
                    self._result(future)
            if len(done) == len(futures):
                return
            time.sleep(0.01)
            if time.monotonic() - last_asked > HEARTBEAT_SECONDS:
                last_asked = time.monotonic()
                last_staffed = last_asked if self._threads() else last_staffed
                if last_asked - last_staffed > PATIENCE_SECONDS:
                    raise Error(f"the Dask scheduler at {self._address} has no worker; start one")

    def _threads(self) -> int:
        try:
            if self._client.status == "running":
                cores = self._client.sync(
                    self._client.scheduler.ncores, callback_timeout=PATIENCE_SECONDS
                )
                return int(sum(cores.values()))
        except (OSError, RuntimeError, AttributeError):
            pass
        raise self._lost()

    def _result(self, future: Any) -> bytes:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            return bytes(future.result(timeout=4 * PATIENCE_SECONDS))
        except ImportError as error:
            raise Error(
                f"a Dask worker lacks crimedb or the plugin ({error}); install the same versions "
                "on every worker"
            ) from None
        except KilledWorker:
            raise Error(
                "one piece of the work killed several Dask workers; give them more memory"
            ) from None
        except (CancelledError, TimeoutError):
            raise self._lost() from None

    def _lost(self) -> Error:
        return Error(
            f"the Dask scheduler at {self._address} has stopped answering; restart it and connect "
            "again"
        )
