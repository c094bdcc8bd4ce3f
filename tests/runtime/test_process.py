"""fastgd in someone else's process. The programs are in ``host.py``."""

import ctypes.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastgd
from fastgd._runtime.target import LANES
from tests.cases import assert_close

PACKAGE = Path(fastgd.__file__).parent
ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and needs GNU OpenMP")


def start(*arguments, folder=PACKAGE.parent, **environment):
    environment = os.environ | {"PYTHONPATH": folder} | environment
    return subprocess.Popen(
        [sys.executable, *arguments],
        env={name: str(value) for name, value in environment.items()},
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output(process):
    try:
        text, _ = process.communicate(timeout=200)
    finally:
        process.kill()
    assert process.returncode == 0, text
    return text


@pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="needs GNU OpenMP")
@pytest.mark.parametrize("layer", ["omp", "workqueue"])
@pytest.mark.parametrize(
    "program",
    [
        "threads",
        "threads_beside_the_hosts_prange",
        "threads_are_used_beside_an_idle_one",
        "a_progress_bar_leaves_no_thread",
        "the_gil_is_released",
        "workers",
        "fork_after_the_hosts_prange",
        "fork_after_the_hosts_openmp",
        "the_hosts_children_stay_parallel",
        "fork_while_compiling",
        "settings_are_left_alone",
        "one_thread_starts_no_pool",
        "ctrl_c",
        "cached_kernels_are_not_compiled_again",
        "importing_is_light",
    ],
)
def test_host(program, layer):
    host = Path(__file__).with_name("host.py")
    output(start(host, program, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS=3))


def test_moments_at_their_widest_under_a_memory_cap():
    host = Path(__file__).with_name("host.py")
    output(start(host, "moments_at_their_widest_under_a_memory_cap", NUMBA_NUM_THREADS=2))


def short_kernel(dtype="f8", **options):
    """Start a process that calls a kernel which soon compiles, and return a check of its answer."""
    code = f"""
import numpy as np
from fastgd._kernels.intercept import add_intercept
values = np.arange(3, dtype="{dtype}")
print(add_intercept(values, 2.0), *values.astype(int))
"""
    process = start("-c", code, **options)

    def check():
        assert output(process) == "True 2 3 4\n"

    return check


def test_eight_processes_compiling_at_once_and_then_a_truncated_cache(tmp_path):
    dtypes = ["f8", "f4", "i8", "i4"]
    for check in [short_kernel(dtype, NUMBA_CACHE_DIR=tmp_path) for dtype in 2 * dtypes]:
        check()
    for check in [short_kernel(dtype, NUMBA_CACHE_DIR=tmp_path) for dtype in dtypes]:
        check()
    for pattern in ("*.nbc", "*.nbi"):
        files = list(tmp_path.rglob(pattern))
        assert files
        for file in files:
            os.truncate(file, file.stat().st_size // 2)
        short_kernel(NUMBA_CACHE_DIR=tmp_path)()


def test_small_fits_compile_two_kernels_whatever_their_width_and_layout(tmp_path):
    code = """
import fastgd, numpy as np
rng = np.random.default_rng(0)
for n in range(1, 16):
    X, y = rng.normal(size=(300 * n, n)), rng.normal(size=300 * n)
    fastgd.fit(np.asfortranarray(X), y, sample_weight=y**2).score(X, y)
    fastgd.cost(X, y, fastgd.fit(X.astype("f4"), y, 0.1, 50).theta)
"""
    output(start("-c", code, NUMBA_CACHE_DIR=tmp_path))
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


def test_a_callers_kernel_is_cached(tmp_path):
    (tmp_path / "caller.py").write_text("""
import fastgd, numba, numpy as np
@numba.njit(cache=True)
def slope(x, y):
    return fastgd.fit(x, y).theta[1]
x = np.arange(4.0)
print(round(slope(x, x**2), 9), round(slope(x, 2 * x), 9), sum(slope.stats.cache_hits.values()))
""")
    runs = [output(start(tmp_path / "caller.py")) for _ in range(2)]
    assert runs == ["3.0 2.0 0\n", "3.0 2.0 1\n"]


def test_zeros_inside_a_cached_kernel(tmp_path):
    short_kernel(NUMBA_CACHE_DIR=tmp_path)()
    damaged = {}
    for file in tmp_path.rglob("*.nbc"):
        content = bytearray(file.read_bytes())
        code = content.index(b"\x7fELF") + 64
        content[code : code + 512] = bytes(512)
        file.write_bytes(content)
        damaged[file] = content
    assert damaged
    short_kernel(NUMBA_CACHE_DIR=tmp_path)()
    assert any(file.read_bytes() != content for file, content in damaged.items())


def test_no_folder_for_a_cache(tmp_path):
    """Files stand where the folders would go, which stops root as well."""
    shutil.copytree(PACKAGE, tmp_path / "fastgd", ignore=shutil.ignore_patterns("__pycache__"))
    blocked = tmp_path / "fastgd" / "_kernels" / "__pycache__"
    blocked.touch()
    short_kernel(folder=tmp_path, HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR="")()
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize(
    ("settings", "lanes"),
    [
        ({"NUMBA_CPU_NAME": "generic"}, 4),
        ({"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}, 4),
        ({"NUMBA_CPU_NAME": "skylake-avx512", "NUMBA_CPU_FEATURES": "+avx512f"}, 8),
    ],
)
def test_the_register_width_follows_numbas_target(settings, lanes):
    code = "from fastgd._runtime.target import LANES; print(LANES)"
    assert output(start("-c", code, FASTGD_LANES="", **settings)) == f"{lanes}\n"


def test_register_widths_do_not_share_cached_kernels(tmp_path):
    for lanes in (8, 4):
        short_kernel(NUMBA_CACHE_DIR=tmp_path, FASTGD_LANES=lanes)()
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


def test_a_processor_with_the_other_register_width():
    """The width is fixed at import, so the other one needs a process of its own."""
    arguments = "-m", "pytest", "-q", "tests/kernels"
    output(start(*arguments, folder=ROOT, FASTGD_LANES=12 - LANES))


def test_the_kernels_run_as_python_when_the_jit_is_disabled():
    tests = "tests/kernels", "tests/data/test_sparse.py::test_formats_and_dtypes", "README.md"
    tests += ("tests/api/test_combinations.py",)
    output(start("-m", "pytest", "-q", *tests, folder=ROOT, NUMBA_DISABLE_JIT=1))


@pytest.mark.parametrize(
    "internal",
    [
        "numba.core.caching.CompileResultCacheImpl",
        "numba.core.compiler.Compiler",
        "numba.core.compiler_lock.global_compiler_lock",
    ],
)
def test_a_missing_internal_of_numba_costs_only_speed(internal):
    code = f"""
import numba, numpy as np
numba.njit(lambda: 0)()  # so that Numba's own modules have imported what they need
del {internal}
import fastgd
x = np.arange(1e6)
print(*fastgd.fit(x, 1 + 2 * x + np.resize([1, -1, -1, 1], len(x))).theta)
"""
    assert_close(np.array(output(start("-c", code)).split(), float), [1, 2], 1e-8)


def test_the_demo_needs_no_extras():
    text = output(start("-X", "importtime", "-m", "fastgd", "demo"))
    assert "at years = 7" in text
    assert not any(extra in text for extra in ("matplotlib", "pyarrow", "sklearn", "tqdm"))


INTERRUPTING = """
import os, signal, sys

class Interrupt:
    def find_spec(self, name, *_):
        if name == "numba":
            os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupt())
"""


@pytest.mark.parametrize("how", ["module", "script", "library"])
def test_ctrl_c_during_the_imports(tmp_path, how):
    (tmp_path / "sitecustomize.py").write_text(INTERRUPTING)
    arguments = {
        "module": ["-m", "fastgd", "demo"],
        "script": [Path(sys.executable).with_name("fastgd"), "demo"],
        "library": ["-c", "import fastgd"],
    }
    process = start(*arguments[how], PYTHONPATH=f"{tmp_path}:{PACKAGE.parent}")
    text, _ = process.communicate()
    if how == "library":
        assert "KeyboardInterrupt" in text
    else:
        assert (process.returncode, text) == (130, "")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("demo >&-", "output is closed"),
        ("demo >/dev/full", "No space"),
        ("fit - <&-", "input is closed"),
    ],
)
def test_a_closed_stream_is_one_line(arguments, complaint):
    command = f"{shlex.quote(sys.executable)} -m fastgd {arguments}"
    run = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert complaint in run.stderr


def test_reading_a_folder_does_not_load_pandas(tmp_path):
    (tmp_path / "table.csv").write_text("x,y\n1,2\n2,4\n3,7\n")
    text = output(start("-X", "importtime", "-m", "fastgd", "fit", tmp_path))
    assert "pyarrow" in text
    assert not re.search(r"\| +pandas$", text, re.MULTILINE)
