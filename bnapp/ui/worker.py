"""Worker processes for long jobs.

A job runs in its own low-priority process, so it cannot block other visitors and can be killed at
any time. Arguments and results pass through pipes, never through files. loky starts the processes
without importing `__main__`, which Streamlit replaces with the running script.
"""

import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection, Pipe
from threading import Event, Lock, Semaphore, Thread
from typing import Any

from bnapp.model.errors import InputError, TooLargeError

MAX_JOBS = int(os.environ.get("BNAPP_JOBS", "2"))
MAX_SECONDS = float(os.environ.get("BNAPP_JOB_SECONDS", "900"))
MAX_GIGABYTES = float(os.environ.get("BNAPP_JOB_GIGABYTES", "6"))
ABANDONED_SECONDS = 120

_POLL_SECONDS = 0.05
# A larger worker is replaced, which releases its memory. loky's own check is disabled, because it
# would leave the idle executor without a warm process.
_MAX_REUSABLE_BYTES = 500_000_000
_ENV = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18", "OPENBLAS_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"}

_job_slots, _idle_lock, _shutting_down = Semaphore(MAX_JOBS), Lock(), Event()
_idle_workers: list[_Worker] = []
_server_connection: Connection
"""Set in a worker process only."""


class Job:
    """A call of `function(*args, **kwargs, progress=...)`, queued until a job slot is free.

    It is stopped as `abandoned` if `wait` is not called for `ABANDONED_SECONDS`.
    """

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.progress, self.step = 0.0, "waiting for its turn"
        self.result: Any = None
        self.error: Exception | None = None
        self.stopped = self.abandoned = False
        self._last_wait_time, self._finished = time.monotonic(), Event()
        Thread(target=self._supervise_call, args=(function, args, kwargs), daemon=True).start()

    def wait(self, timeout: float) -> bool:
        """Wait up to `timeout` seconds, and return whether the job has ended."""
        self._last_wait_time = time.monotonic()
        return self._finished.wait(timeout)

    def stop(self) -> None:
        self.stopped = True

    def _should_continue(self) -> bool:
        if not self.stopped and time.monotonic() - self._last_wait_time > ABANDONED_SECONDS:
            self.stopped = self.abandoned = True
        self.stopped |= _shutting_down.is_set()
        return not self.stopped

    def _supervise_call(self, *call: Any) -> None:
        worker, is_reusable = None, False
        with _job_slots:
            try:
                if self._should_continue():
                    self.step = "starting"
                    worker = _acquire_worker()
                    is_reusable = self._run_call(worker, call)
            except MemoryError, futures.BrokenExecutor:
                advice = "Use fewer rows, columns or states."
                self.error = TooLargeError(f"This needs more memory than a job may use. {advice}")
            except Exception as error:
                self.error = error
            self._finished.set()
            if worker:
                _release_worker(worker, is_reusable)

    def _run_call(self, worker: _Worker, call: tuple) -> bool:
        """Run `call` until it ends or the job is stopped. Return whether `worker` is reusable."""
        future = worker.executor.submit(_execute_call, *call)
        deadline = time.monotonic() + MAX_SECONDS
        while self._should_continue():
            has_ended = bool(futures.wait([future], _POLL_SECONDS).done)
            while worker.connection.poll():
                self.progress, self.step = worker.connection.recv()
            if has_ended:
                self.result, self.error, log_entry, is_reusable = future.result()
                sys.stderr.write(log_entry)
                return is_reusable
            if time.monotonic() > deadline:
                raise TooLargeError(
                    f"This took longer than the limit of {MAX_SECONDS:g} seconds. Use fewer rows, "
                    "columns or repeats, or run it from Python."
                )
        return False


class _Worker:
    """A loky executor with one process, so that killing it stops one job only."""

    def __init__(self) -> None:
        from loky import ProcessPoolExecutor
        from loky.backend.context import LokyContext

        if sys.platform != "win32":
            # The process inherits this thread's mask, so it ignores Ctrl-C even during start-up.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        self.connection, worker_connection = Pipe()
        setup = {"initializer": _initialize_process, "initargs": (worker_connection,), "env": _ENV}
        # The default context is registered by name, and joblib's copy of loky replaces it.
        self.executor = ProcessPoolExecutor(1, context=LokyContext(), **setup)
        self.executor.submit(os.getpid)  # The first call starts the process.
        # loky keeps the worker's ends of its pipes open here. If the worker died during a transfer,
        # a thread would block forever and retain the data.
        self.executor._call_queue._reader.close()
        self.executor._result_queue._writer.close()

    def kill(self) -> None:
        self.executor.shutdown(wait=_shutting_down.is_set(), kill_workers=True)


def _acquire_worker() -> _Worker:
    with _idle_lock, suppress(IndexError, futures.BrokenExecutor):
        worker = _idle_workers.pop()
        worker.executor.submit(os.getpid)  # Raises if the idle process has died.
        return worker
    return _Worker()


def _release_worker(worker: _Worker, is_reusable: bool) -> None:
    with _idle_lock:
        if is_reusable and not _idle_workers and not _shutting_down.is_set():
            _idle_workers.append(worker)
            return
    worker.kill()
    _start_idle_worker()


def _start_idle_worker() -> None:
    with _idle_lock, suppress(RuntimeError):  # loky raises it during interpreter shutdown.
        if not _idle_workers and not _shutting_down.is_set():
            _idle_workers.append(_Worker())


@cache
def warm_up_once() -> None:
    """Start an idle worker in the background, so that the first job finds its libraries loaded."""
    Thread(target=_start_idle_worker, daemon=True).start()


def shut_down_workers() -> None:
    """Stop all jobs and kill all workers. Otherwise loky waits for running jobs at exit."""
    _shutting_down.set()
    for _ in range(MAX_JOBS):
        _job_slots.acquire(timeout=5)
    with _idle_lock:
        while _idle_workers:
            _idle_workers.pop().kill()
    time.sleep(0.1)  # Until its feeder threads exit, loky would report their semaphores as leaked.


def format_traceback(error: BaseException) -> str:
    """Format a traceback for the log without the message, which may quote a visitor's data."""
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__


def _initialize_process(connection: Connection) -> None:
    import psutil

    global _server_connection
    _server_connection = connection
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Library output and warnings may quote a visitor's data.
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    Thread(target=_exit_with_server, daemon=True).start()
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(15)
    if sys.platform == "linux":
        with suppress(ValueError, psutil.AccessDenied):  # The host's own limit is lower.
            psutil.Process().rlimit(psutil.RLIMIT_DATA, (int(MAX_GIGABYTES * 1e9),) * 2)
    import bnapp.learning.structure  # noqa: F401  Preloaded for the most common job.


def _exit_with_server() -> None:
    """Exit when the server's end of the pipe closes. loky would leave an orphan process."""
    with suppress(EOFError, OSError):
        _server_connection.recv()
    os._exit(0)


def _execute_call(function: Callable[..., Any], args: Any, kwargs: Any) -> tuple:
    """Return the result, the error, a log entry, and whether this process is reusable."""
    import psutil

    last_report_time = 0.0

    def report_progress(fraction: float, step: str) -> None:
        nonlocal last_report_time
        if time.monotonic() - last_report_time > _POLL_SECONDS:
            last_report_time = time.monotonic()
            _server_connection.send((fraction, step))

    outcome: tuple[Any, InputError | None]
    try:
        outcome = function(*args, **kwargs, progress=report_progress), None
    except InputError as error:
        outcome = None, error
    except MemoryError:
        raise
    except Exception as error:
        return None, RuntimeError("The job failed."), f"{format_traceback(error)}\n", False
    return *outcome, "", psutil.Process().memory_info().rss < _MAX_REUSABLE_BYTES
