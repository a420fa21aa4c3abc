"""Job functions that a worker process can import."""

import os
import time

import numpy as np

import bnapp


def get_process_id(progress):
    return os.getpid()


def loop_forever(progress):
    while True:
        progress(0.5, str(os.getpid()))
        time.sleep(0.06)


def allocate_16_gigabytes(progress):
    return np.ones(2 * 10**9).sum()


def retain_memory(progress):
    """Return the process ID after growing the process beyond the limit for reuse."""
    globals()["retained_array"] = np.ones(70_000_000)
    return os.getpid()


def raise_cycle_error(progress):
    raise bnapp.CycleError("a → a", ["a", "a"])


def leak_secret(secret, progress):
    print(secret, flush=True)
    raise KeyError(secret)
