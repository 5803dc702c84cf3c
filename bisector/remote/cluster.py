"""Start a local Dask cluster, or join one."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bisector.errors import SetupError
from bisector.text import plain

_LOCAL = {
    # Forked workers start in a fraction of the time, and need none of Dask's variables.
    "distributed.worker.multiprocessing-method": "forkserver",
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.nanny.environ": {},
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


def require_dask() -> None:
    if find_spec("distributed") is None:
        raise SetupError(
            "--workers and --scheduler need Dask; install the `dask` extra, with "
            "`pip install '.[dask]'` in a clone, or run `pip install distributed`"
        )


@contextmanager
def connected(workers: int | None, scheduler: str | None, scratch: Path) -> Iterator[Any]:
    """A Dask client. The process's environment is as it was before."""
    before = dict(os.environ)
    import dask.config
    from distributed import Client, LocalCluster

    for name in ("distributed", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    make: Any = LocalCluster
    with ExitStack() as exits:
        try:
            cluster: Any = scheduler
            if scheduler is None:
                exits.enter_context(dask.config.set(_LOCAL | {"temporary-directory": str(scratch)}))
                cluster = make(
                    n_workers=workers,
                    threads_per_worker=1,
                    processes=True,
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    memory_limit=0,
                    silence_logs=logging.CRITICAL,
                )
                exits.enter_context(cluster)
                for nanny in cluster.workers.values():  # it would set them here at every restart
                    nanny.pre_spawn_env.clear()
            client = exits.enter_context(Client(cluster, set_as_default=False))  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            what = f"--scheduler: cannot join {scheduler}" if scheduler else "Dask cannot start"
            cure = (
                "check the address, and Dask's TLS settings"
                if scheduler
                else "leave out --workers, or guard a script with `if __name__ == '__main__'`"
            )
            raise SetupError(f"{what}: {plain(str(error))[:300]}; {cure}") from None
        finally:
            os.environ.clear()
            os.environ.update(before)
        yield client
