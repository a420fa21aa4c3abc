import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

import bnapp
from bnapp.ui import worker
from tests.browser import ROOT
from tests.ui import worker_jobs

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and niceness")

# Prints the worker's process ID, and shuts down on Ctrl-C as the server does.
SERVER_SCRIPT = """
import time
from bnapp.ui import worker
from tests.ui import worker_jobs

job = worker.Job(worker_jobs.loop_forever, (), {})
while not job.step.isdigit():
    job.wait(0.05)
try:
    print(job.step, flush=True)
    for _ in range(600):
        time.sleep(0.1)
except KeyboardInterrupt:
    worker.shut_down_workers()
"""


def run_job(function, *args):
    job = worker.Job(function, args, {})
    assert job.wait(60)
    return job


def start_infinite_job():
    job = worker.Job(worker_jobs.loop_forever, (), {})
    while not job.step.isdigit():
        assert not job.wait(0.05)
    return job, psutil.Process(int(job.step))


def wait_until_exited(process):
    """Poll `process` without reaping it, which is its parent's job."""
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def wait_until_idle():
    """Wait until every job has released its worker and its slot."""
    for _ in range(worker.MAX_JOBS):
        assert worker._job_slots.acquire(timeout=30)
    worker._job_slots.release(worker.MAX_JOBS)


def kill_idle_workers():
    wait_until_idle()
    with worker._idle_lock:
        while worker._idle_workers:
            worker._idle_workers.pop().kill()


def test_infinite_job_does_not_block_others_and_can_be_stopped():
    job, process = start_infinite_job()
    assert job.progress == 0.5
    assert run_job(worker_jobs.get_process_id).result not in (None, os.getpid(), process.pid)
    job.stop()
    assert job.wait(10) and job.stopped
    assert wait_until_exited(process)


def test_timeout_gives_too_large_error(monkeypatch):
    monkeypatch.setattr(worker, "MAX_SECONDS", 0.2)
    error = run_job(worker_jobs.loop_forever).error
    assert isinstance(error, bnapp.TooLargeError) and "0.2 seconds" in str(error)


def test_abandoned_job_is_killed(monkeypatch):
    job, process = start_infinite_job()
    monkeypatch.setattr(worker, "ABANDONED_SECONDS", 0)
    assert wait_until_exited(process) and job.abandoned


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_memory_limit_gives_too_large_error():
    error = run_job(worker_jobs.allocate_16_gigabytes).error
    assert isinstance(error, bnapp.TooLargeError) and "more memory" in str(error)


def test_killed_worker_gives_too_large_error():
    job, process = start_infinite_job()
    process.kill()
    assert job.wait(10) and isinstance(job.error, bnapp.TooLargeError)


def test_input_error_keeps_its_type_and_attributes():
    error = run_job(worker_jobs.raise_cycle_error).error
    assert (type(error), error.cycle) == (bnapp.CycleError, ("a", "a"))


def test_unexpected_error_is_logged_without_data(capfd):
    kill_idle_workers()  # Only a new process inherits the captured descriptors.
    error = run_job(worker_jobs.leak_secret, "Ada's diagnosis").error
    log = "".join(capfd.readouterr())
    assert "KeyError" in log and "Ada" not in log + str(error)


def test_stopping_during_argument_transfer_leaks_no_thread():
    kill_idle_workers()  # A new process reads no arguments until it has started.
    old_threads = set(threading.enumerate())
    job = worker.Job(worker_jobs.leak_secret, (bytes(10**7),), {})
    while job.step != "starting":
        time.sleep(0.001)
    job.stop()
    assert job.wait(30)
    kill_idle_workers()
    for thread in set(threading.enumerate()) - old_threads:
        thread.join(10)
        assert not thread.is_alive()


def test_worker_is_reused_unless_large_or_dead():
    def get_worker_id(function=worker_jobs.get_process_id):
        wait_until_idle()
        return run_job(function).result

    first_id = get_worker_id()
    assert get_worker_id(worker_jobs.retain_memory) == first_id
    second_id = get_worker_id()
    assert second_id not in (None, first_id)
    (process := psutil.Process(second_id)).kill()
    assert wait_until_exited(process)
    time.sleep(0.5)  # The executor notices the death in a background thread.
    assert get_worker_id() not in (None, second_id)


@posix_only
def test_worker_has_low_priority():
    job, process = start_infinite_job()
    niceness = process.nice()
    job.stop()
    assert niceness >= 15


@posix_only
@pytest.mark.parametrize("is_ctrl_c", [True, False])
def test_worker_exits_with_server(is_ctrl_c):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "process_group": 0}
    with subprocess.Popen([sys.executable, "-c", SERVER_SCRIPT], cwd=ROOT, **options) as server:
        process = psutil.Process(int(server.stdout.readline()))
        if is_ctrl_c:
            os.killpg(server.pid, signal.SIGINT)
        else:
            server.kill()
        _, log = server.communicate(timeout=30)
    assert wait_until_exited(process)
    if is_ctrl_c:
        assert (server.returncode, log) == (0, b"")
