"""Keep the host's OpenMP working after fastgd has started Numba's omp threading layer.

Starting the layer changes OpenMP's thread count for the whole process. And GNU OpenMP does not
survive a fork: the child waits for ever for worker threads that exist only in the parent. Both
would break a host that never asked for threads, so this module undoes them. It reaches the OpenMP
runtime through Numba's private ``omppool`` extension, which is linked to it.
"""

import contextlib
import ctypes
import importlib
import os
import sys

_SOFT_PAUSE = 1  # omp_pause_soft


class OpenMP:
    """The OpenMP runtime, with its thread count as it was before Numba started the layer."""

    def __init__(self) -> None:
        layer = importlib.import_module("numba.np.ufunc.omppool")
        runtime = ctypes.CDLL(layer.__file__)
        self._host_threads = runtime.omp_get_max_threads()
        self._set_threads = runtime.omp_set_num_threads
        self._level = runtime.omp_get_level
        self._pause = runtime.omp_pause_resource_all
        self._launch = ctypes.CFUNCTYPE(None, ctypes.c_int)(layer.launch_threads)
        self._paused = False

    @classmethod
    def find(cls) -> OpenMP | None:
        """The runtime, or None if it is not Linux's, is absent or is older than OpenMP 5.0."""
        if sys.platform == "linux":
            with contextlib.suppress(ImportError, OSError, AttributeError):
                return cls()
        return None

    def in_parallel_region(self) -> bool:
        return self._level() > 0

    def protect_host(self) -> None:
        """Restore the thread count, and make later forks safe."""
        self._set_threads(self._host_threads)
        os.register_at_fork(before=self._before_fork, after_in_child=self._in_child)

    def _before_fork(self) -> None:
        """End this thread's workers. Parent and child each start new ones when they need them."""
        self._paused = self._pause(_SOFT_PAUSE) == 0

    def _in_child(self) -> None:
        """Record the child as the pool's owner. Numba kills any other process that uses it."""
        if self._paused:
            self._launch(0)
