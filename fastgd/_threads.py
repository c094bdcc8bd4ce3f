"""Use several threads in whichever way is safe, and leave the process as it was found."""

import contextlib
import ctypes
import functools
import importlib
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numba

from fastgd._kernels.jit import COMPILER_LOCK
from fastgd._kernels.target import COMPILED

_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among Linux's process flags
_SOFT_PAUSE = 1  # omp_pause_soft


def _forked_before_import() -> bool:
    with contextlib.suppress(OSError):
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        return bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)
    return False


class _OpenMP:
    """The OpenMP runtime under Numba's omp layer, which the host may share."""

    def __init__(self) -> None:
        layer = importlib.import_module("numba.np.ufunc.omppool")
        runtime = ctypes.CDLL(layer.__file__)
        self.get_threads, self.set_threads = (
            runtime.omp_get_max_threads,
            runtime.omp_set_num_threads,
        )
        self._pause = runtime.omp_pause_resource_all
        self._launch = ctypes.CFUNCTYPE(None, ctypes.c_int)(layer.launch_threads)
        self._dismissed = False

    def before_fork(self) -> None:
        """Dismiss this thread's workers, for whom the child would wait for ever."""
        self._dismissed = self._pause(_SOFT_PAUSE) == 0

    def in_child(self) -> None:
        """Numba kills a child that uses its parent's pool. This one will start its own."""
        if self._dismissed:
            self._launch(0)  # records the process as the owner, and changes nothing else


class _Pool:
    """The state of Numba's pool, as far as it concerns us."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.layer: str | None = None
        self.forked = _forked_before_import()

    def start(self) -> str:
        """Start the pool, and undo what Numba does to the process on the way."""
        if self.layer is not None:
            return self.layer
        omp = None
        with contextlib.suppress(ImportError, OSError, AttributeError):  # absent, or before 5.0
            omp = _OpenMP()
            omp_threads = omp.get_threads()
        unset = multiprocessing.get_start_method(allow_none=True) is None
        with COMPILER_LOCK:  # which forks wait for
            numba.get_num_threads()
        if unset:
            multiprocessing.set_start_method(None, force=True)
        self.layer = numba.threading_layer()
        if omp and self.layer == "omp" and sys.platform == "linux":
            omp.set_threads(omp_threads)
            os.register_at_fork(before=omp.before_fork, after_in_child=omp.in_child)
        return self.layer

    def note_fork(self) -> None:
        self.forked = True


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.note_fork)


def most(limit: int | None) -> int:
    """An upper bound on what `borrow` yields, which starts nothing."""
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


@functools.cache
def _python_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(most(None) - 1, thread_name_prefix="fastgd")
