"""Programs that embed fastgd. Each runs in a process of its own: ``python host.py NAME``."""

import atexit
import ctypes
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np

X = np.random.default_rng(0).normal(size=(60_000, 20))
Y = X.sum(axis=1) + np.sin(X[:, 0])


def large_fit(_=None, **options):
    import fastgd

    return fastgd.fit(X, Y, 0.1, 20, method="fused", **options).theta.tobytes()


def own_prange(_=None):
    @numba.njit(parallel=True)
    def total(n):
        result = 0
        for i in numba.prange(n):
            result += i
        return result

    return total(1000)


def own_openmp(_=None):
    """A parallel region as GCC compiles one. Returns how many threads ran it."""
    ran = []
    body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(ran.append)
    ctypes.CDLL("libgomp.so.1").GOMP_parallel(body, None, 2, 0)
    return len(ran)


def in_children(function, how="fork"):
    with multiprocessing.get_context(how).Pool(2) as pool:
        return set(pool.map_async(function, range(2)).get(timeout=100))


def threads():
    with ThreadPoolExecutor(8) as pool:
        results = set(pool.map(large_fit, range(32)))
    assert results == {large_fit()}


def threads_beside_the_hosts_prange():
    expected, done = large_fit(), threading.Event()
    busy = numba.njit(lambda a: a.sum(), parallel=True, nogil=True)

    def keep_busy():
        while not done.is_set():
            busy(Y)

    threading.Thread(target=keep_busy, daemon=True).start()
    assert {large_fit() for _ in range(30)} == {expected}
    done.set()


def threads_are_used_beside_an_idle_one():
    """As in Jupyter, which keeps threads of its own."""
    from fastgd._kernels import drivers

    expected, callers = large_fit(threads=1), set()
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    assert large_fit() == expected  # and compiles, before the driver is wrapped
    if numba.threading_layer() == "workqueue":
        serial = drivers.serial
        drivers.serial = lambda *task: (
            callers.add((threading.get_ident(), task[-1])),
            serial(*task),
        )
        assert large_fit() == expected
        assert {worker for _, worker in callers} == {0, 1, 2}
        assert len({thread for thread, _ in callers}) > 1
        atexit.register(lambda: large_fit() == expected or os._exit(1))


def a_progress_bar_leaves_no_thread():
    large_fit(progress=True)
    assert threading.active_count() == 1


def the_gil_is_released():
    """With no switching between threads, the other one can only run if the GIL is let go."""
    import fastgd

    fastgd.cost(X, Y, np.zeros(21), threads=1), large_fit(threads=1)
    sys.setswitchinterval(1000)
    ticks = []

    def tick():
        while True:
            time.sleep(1e-4)
            ticks.append(sys._current_frames()[threading.main_thread().ident].f_code.co_name)

    threading.Thread(target=tick, daemon=True).start()
    for _ in range(50):
        fastgd.cost(X, Y, np.zeros(21), threads=1), large_fit(threads=1)
    assert "call" in ticks  # the callers of the two kinds of kernel
    assert {"run", "run_on_python_threads"} & set(ticks)


def workers():
    import joblib

    expected = {large_fit()}
    assert in_children(large_fit) == in_children(large_fit, "spawn") == expected
    assert set(joblib.Parallel(2)(joblib.delayed(large_fit)() for _ in "ab")) == expected


def fork_after_the_hosts_prange():
    own_prange()
    assert in_children(large_fit) == {large_fit()}  # imported after the fork


def fork_after_the_hosts_openmp():
    import fastgd  # noqa: F401

    own_openmp()
    assert in_children(large_fit) == {large_fit(threads=1)}


def the_hosts_children_stay_parallel():
    expected = large_fit()
    assert in_children(own_prange) == {499_500}
    assert in_children(own_openmp) == {2}
    assert large_fit() == expected


def fork_while_compiling():
    import tempfile

    with tempfile.TemporaryDirectory() as numba.config.CACHE_DIR:
        import fastgd  # noqa: F401

        with ThreadPoolExecutor(1) as pool:
            compiling = pool.submit(large_fit, threads=1)
            time.sleep(0.3)
            assert in_children(large_fit) == {compiling.result()}


def settings_are_left_alone():
    def settings():
        return {k: v for k, v in vars(numba.config).items() if k.isupper()}, dict(os.environ)

    openmp = ctypes.CDLL("libgomp.so.1")
    openmp.omp_set_num_threads(5)
    before = settings()
    large_fit(threads=2)
    assert settings() == before
    assert openmp.omp_get_max_threads() == 5
    assert numba.get_num_threads() == numba.config.NUMBA_NUM_THREADS == 3
    multiprocessing.set_start_method("spawn")  # raises if it has been fixed
    numba.set_num_threads(2)
    large_fit(threads=3)
    assert numba.get_num_threads() == 2


def one_thread_starts_no_pool():
    import fastgd

    large_fit(threads=1)
    fastgd.fit([1, 2, 3], [1, 2, 4])
    assert not numba.np.ufunc.parallel._is_initialized


def ctrl_c():
    """Each of these fits would run for hours."""
    import fastgd

    for method in ("fused", "gram"):
        fastgd.fit(X, Y, 1e-9, 1, method=method)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            fastgd.fit(X, Y, 1e-12, 10**12, tol=1e-9, method=method)
        except KeyboardInterrupt:
            continue
        raise AssertionError("the fit was not interrupted")
    assert large_fit() == large_fit(threads=1)


def cached_kernels_are_not_compiled_again():
    from numba.core import event

    subprocess.run([sys.executable, __file__, "large_fit"], check=True)
    with event.install_recorder("numba:compile") as compiles:
        large_fit()
    assert not [
        start for _, start in compiles.buffer if "fastgd" in start.data["dispatcher"].__module__
    ]


def moments_at_their_widest_under_a_memory_cap():
    import resource

    import fastgd

    status = Path("/proc/self/status").read_text()
    cap = int(re.search(r"VmData:\s*(\d+)", status)[1]) * 1024 + (260 << 20)
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    try:
        fastgd.Moments().update(np.zeros((2, 5000)), [1, 2])
    except ValueError as error:
        n = int(re.search(r"memory for (\d+) columns", str(error))[1])
    rng, moments = np.random.default_rng(0), fastgd.Moments()
    for _ in range(4):
        piece = rng.normal(size=(2 * n, n))
        piece[:, 1] = piece[:, 0] + 1e-5 * piece[:, 1]
        moments.update(piece, piece.sum(axis=1))
    np.testing.assert_allclose(moments.fit().coef, 1, rtol=1e-6)


def importing_is_light():
    from numba.core import event

    with event.install_recorder("numba:compile") as compiles:
        import fastgd  # noqa: F401
    assert not compiles.buffer
    assert not {"matplotlib", "pandas", "polars", "scipy.sparse", "sklearn", "tqdm"} & {
        *sys.modules
    }


if __name__ == "__main__":
    globals()[sys.argv[1]]()
