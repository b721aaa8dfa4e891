"""Running the pending jobs of a sweep. A failure does not affect the other jobs."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import chain
from pathlib import Path

lazy import distributed

from ahtenv import InputError

from ..files import archive_output
from .jobs import Job
from .process import BatchResult, WorkerProcess, format_failure, try_batch
from .storage import MEASUREMENTS_FILE, JobResults, store_job

type Batch = list[Job]  # jobs that share their `training_job`


def run_jobs(
    jobs: Sequence[Job],
    output_directory: Path,
    processes: int,
    cluster: str | None = None,
    timeout: float | None = None,
    progress: Callable[[int, int], None] = lambda completed_count, job_count: None,
) -> list[str]:
    """Run the `jobs` that `output_directory` lacks, and return a message for each failure.

    They run on the Dask scheduler at `cluster`, or else in local `processes`. `timeout` limits the seconds of each
    job, except those of the baselines.
    """
    pending = list(_find_pending_jobs(jobs, output_directory))
    output_directory.mkdir(parents=True, exist_ok=True)
    batches, failures = defaultdict[Path, Batch](list), []
    for job in pending:
        if (output_directory / job.directory / MEASUREMENTS_FILE).exists():
            archive_output(output_directory / job.directory)
        batches[job.training_job.directory].append(job)
    progress(completed_count := len(jobs) - len(pending), len(jobs))
    local = [batch for batch in batches.values() if not cluster or batch[0].file_digest]
    remote = [batch for batch in batches.values() if cluster and not batch[0].file_digest]
    # Closing the generators terminates the workers if this loop is interrupted.
    with (
        closing(_run_on_cluster(remote, cluster, timeout)) as remote_results,
        closing(_run_locally(local, processes, timeout)) as local_results,
    ):
        for batch, result in chain(remote_results, local_results):
            for index, job in enumerate(batch):
                if isinstance(result, str):
                    failures.append(f"{job.directory.as_posix()}: {result}")
                else:
                    store_job(output_directory / job.directory, result[index])
            progress(completed_count := completed_count + len(batch), len(jobs))
    return sorted(failures)


def _find_pending_jobs(jobs: Sequence[Job], output_directory: Path) -> Iterator[Job]:
    """Yield the `jobs` without results of their current code, and legacy ones that new results would be mixed with."""
    legacy_flags: dict[Path, bool] = {}  # of the stored jobs
    for job in jobs:
        if stored := JobResults.from_directory(output_directory / job.directory, job.record):
            legacy_flags[job.directory] = stored.is_legacy and job.agent != "dqn"
    extended_problems = {job.directory.parent for job in jobs if job.directory not in legacy_flags}
    return (job for job in jobs if job.directory.parent in extended_problems and legacy_flags.get(job.directory, True))


def _get_timeout(batch: Batch, timeout: float | None) -> float | None:
    return None if batch[0].kind == "baselines" else timeout


def _run_locally(batches: list[Batch], processes: int, timeout: float | None) -> Generator[tuple[Batch, BatchResult]]:
    """A worker that has run user code is not reused, so that no state passes from one job to the next."""
    pending, running = list(batches), dict[Future[BatchResult], tuple[Batch, WorkerProcess]]()
    idle_workers, threads = list[WorkerProcess](), ThreadPoolExecutor(processes)
    try:
        while pending or running:
            while pending and len(running) < processes:
                batch, worker = pending.pop(0), idle_workers.pop() if idle_workers else WorkerProcess()
                running[threads.submit(worker.run_batch, batch, _get_timeout(batch, timeout))] = batch, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                result, (batch, worker) = future.result(), running.pop(future)
                if isinstance(result, str) or batch[0].code:
                    worker.close()
                else:
                    idle_workers.append(worker)
                yield batch, result
    finally:
        for worker in (workers := [*idle_workers, *(worker for _, worker in running.values())]):
            worker.kill_tree()
        threads.shutdown()
        for worker in workers:
            worker.close()


def _run_on_cluster(
    batches: list[Batch], address: str | None, timeout: float | None
) -> Generator[tuple[Batch, BatchResult]]:
    """The Dask scheduler at `address` reassigns a dead worker's batch. Raises `InputError` if it is unreachable."""
    if not address:
        return
    try:
        client = distributed.Client(address, set_as_default=False, timeout=10)
    except ImportError:
        raise InputError('--cluster needs Dask: pip install "ahtenv[cluster]".') from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot connect to a Dask scheduler at {address}: {error}") from None
    with client:
        futures = {
            client.submit(_run_task, batch, _get_timeout(batch, timeout), pure=False): batch for batch in batches
        }
        for future in distributed.as_completed(list(futures), loop=client.loop):
            try:
                result = future.result()
            except Exception as error:
                result = format_failure(error)
            yield futures.pop(future), result
            future.release()


def _run_task(batch: Batch, timeout: float | None) -> BatchResult:
    """Run `batch` on a Dask worker: in a child process if it has user code or a `timeout`."""
    if not batch[0].code and timeout is None:
        return try_batch(batch)
    with closing(WorkerProcess()) as worker:
        return worker.run_batch(batch, timeout)
