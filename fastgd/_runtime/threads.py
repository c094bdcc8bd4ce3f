"""Use several threads in whichever way is safe, and leave the process as it was found."""

import contextlib
import functools
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numba

from fastgd._runtime.jit import COMPILER_LOCK
from fastgd._runtime.openmp import OpenMP
from fastgd._runtime.target import COMPILED

_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among Linux's process flags


def _forked_before_import() -> bool:
    """Whether Linux says that this process was forked, which our own hook would have missed."""
    with contextlib.suppress(OSError):
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        return bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)
    return False


class _Pool:
    """Numba's thread pool: whether it has been started, is in use, or was left in a parent."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.layer: str | None = None
        self.forked = _forked_before_import()

    def start(self) -> str:
        """Start the pool if need be, and return the name of its threading layer."""
        if self.layer is not None:
            return self.layer
        openmp = OpenMP.find()
        start_method = multiprocessing.get_start_method(allow_none=True)
        with COMPILER_LOCK:  # so that no fork happens meanwhile
            numba.get_num_threads()
        if start_method is None:  # Numba has fixed it, and the host's own choice would raise
            multiprocessing.set_start_method(None, force=True)
        self.layer = numba.threading_layer()
        if openmp and self.layer == "omp":
            openmp.protect_host()
        return self.layer

    def note_fork(self) -> None:
        self.forked = True


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.note_fork)


def most_threads(limit: int | None) -> int:
    """An upper bound on the threads that `borrow` gives. This does not start the pool."""
    return min(limit or sys.maxsize, numba.config.NUMBA_NUM_THREADS)


class Threads(NamedTuple):
    """How many threads may run now, and whether they are Numba's or Python's."""

    workers: int
    prange: bool  # if false, use `run_on_python_threads`


_ONE = Threads(1, False)


@contextlib.contextmanager
def borrow(limit: int | None) -> Iterator[Threads]:
    """Yield the threads that may be used until the context ends.

    OpenMP hangs in a forked child. A second fit finds the cores busy, so it loses little by
    running serially. The workqueue layer aborts if two Python threads enter it, and any other
    thread might do so at any time, so beside such threads Python's own take its place.
    """
    usable = COMPILED and COMPILER_LOCK is not None and not _pool.forked
    if limit == 1 or not usable or not _pool.lock.acquire(blocking=False):
        yield _ONE
        return
    try:
        layer = _pool.start()
        available = numba.get_num_threads()
        workers = min(limit or available, available)
        if workers == 1 or (layer == "workqueue" and threading.active_count() > 1):
            yield Threads(workers, prange=False)
        elif workers == available:
            yield Threads(workers, prange=True)
        else:
            numba.set_num_threads(workers)
            try:
                yield Threads(workers, prange=True)
            finally:
                numba.set_num_threads(available)
    finally:
        _pool.lock.release()


def run_on_python_threads(task: Callable[[int], None], workers: int) -> None:
    """Call ``task(worker)`` for each worker at once. The task must release the GIL."""
    others = []
    for worker in range(1, workers):
        try:
            others.append(_python_threads().submit(task, worker))
        except RuntimeError:
            if threading.main_thread().is_alive():
                raise
            task(worker)  # the interpreter is shutting down, and starts no more tasks
    task(0)
    for other in others:
        other.result()


def one_ahead[Item](items: Iterator[Item], limit: int | None) -> Iterator[Item]:
    """The same items, each made on another thread while the last is in use, if that is allowed."""
    if most_threads(limit) == 1 or _pool.forked or not threading.main_thread().is_alive():
        yield from items
        return
    with ThreadPoolExecutor(1, thread_name_prefix="fastgd") as other:
        pending = other.submit(next, items, None)
        while (item := pending.result()) is not None:
            pending = other.submit(next, items, None)
            yield item


@functools.cache
def _python_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(most_threads(None) - 1, thread_name_prefix="fastgd")
