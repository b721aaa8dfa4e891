"""A child process that runs jobs, and that can be killed when one hangs.

It is started by `subprocess`, because `multiprocessing` would import the caller's script again, and is not available
inside a Dask worker.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Thread, Timer
from typing import IO, cast

from .jobs import Job, JobFiles, run_batch

type BatchResult = list[JobFiles] | str  # the files of each job, or the cause of the failure

WORKER_VARIABLE = "AHTENV_SWEEP_WORKER"  # in the environment of every worker
_THREAD_LIMITS = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerProcess:
    """The parent's end. The child exits with its parent, even if that gets SIGKILL."""

    def __init__(self) -> None:
        self._directory = tempfile.mkdtemp(prefix="ahtenv-sweep-")
        variables = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "TMPDIR": self._directory, WORKER_VARIABLE: "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", f"from {__name__} import serve_batches; serve_batches()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_THREAD_LIMITS | dict(os.environ) | variables,
            start_new_session=True,  # the parent handles Ctrl-C, and kills the whole group
        )
        self._requests, self._responses = cast(tuple[IO[bytes], IO[bytes]], (self._process.stdin, self._process.stdout))
        Thread(target=self._kill_orphans, daemon=True).start()

    def run_batch(self, jobs: Sequence[Job], timeout: float | None) -> BatchResult:
        """Return the result of `jobs`. The child is killed after `timeout` seconds."""
        has_timed_out = Event()

        def handle_timeout() -> None:
            has_timed_out.set()
            self.kill_tree()

        timer = Timer(timeout, handle_timeout)  # type: ignore[arg-type]  # None waits indefinitely
        timer.start()
        try:
            _send_message(self._requests, jobs)
            return pickle.load(self._responses)
        except EOFError, OSError, pickle.UnpicklingError:
            if has_timed_out.is_set():
                return f"TimeoutError: The job passed its timeout of {timeout:g} s."
            return f"The worker process exited with status {self._process.wait()}."
        finally:
            timer.cancel()

    def kill_tree(self) -> None:
        """Kill the child and its descendants."""
        if self._process.poll() is None:
            _kill_group(self._process.pid)

    def close(self) -> None:
        """Kill the child, and release its pipes and temporary files."""
        self.kill_tree()
        with suppress(OSError), self._process:
            pass
        shutil.rmtree(self._directory, ignore_errors=True)

    def _kill_orphans(self) -> None:
        """The forks of a child that has crashed would keep its pipes open."""
        self._process.wait()
        _kill_group(self._process.pid)


def try_batch(jobs: Sequence[Job]) -> BatchResult:
    """Run `jobs` in this process, and return their result."""
    try:
        return run_batch(jobs)
    except BaseException as error:  # user code may call `sys.exit`
        return format_failure(error)


def format_failure(error: BaseException) -> str:
    """Return the cause of a job's failure for `error`."""
    return f"{type(error).__name__}: {error}"


def serve_batches() -> None:
    """The child's main function: answer each batch on stdin with its result on stdout, until stdin closes."""
    requests, responses = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what an agent prints goes to stderr
    queue, directory = SimpleQueue[list[Job]](), os.environ["TMPDIR"]

    def read_requests() -> None:
        try:
            while True:
                queue.put(pickle.load(requests))
        finally:
            shutil.rmtree(directory, ignore_errors=True)
            _kill_group(os.getpid())

    Thread(target=read_requests, daemon=True).start()
    while True:
        _send_message(responses, try_batch(queue.get()))


def _send_message(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _kill_group(process_id: int) -> None:
    with suppress(OSError):  # the group has already exited
        getattr(os, "killpg", os.kill)(process_id, 9)  # Windows has no groups and no name for SIGKILL
