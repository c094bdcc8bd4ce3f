"""The data is read where it lies."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

import fastgd
from fastgd._runtime import memory
from tests.cases import assert_close, problem


def extra_bytes(call):
    call()  # compiles
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


KINDS = {
    "float64": lambda X: X,
    "column-major float32": lambda X: np.asfortranarray(X, np.float32),
    "integers": lambda X: (3 * X).astype(np.int64),
    "a view": lambda X: np.column_stack([X, X[:, 0]])[:, :-1],
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [1, 30])
def test_no_call_copies_the_data_or_holds_a_number_for_each_row(kind, n):
    X, y = problem(4_000_000 // n, n)
    X = KINDS[kind](X)
    for call in (
        lambda: fastgd.fit(X, y, 1e-3, 3, method="fused"),
        lambda: fastgd.fit(X, y, 1e-3, 3, method="gram", standardize=True),
        lambda: fastgd.fit(X, y),
        lambda: fastgd.cost(X, y, np.ones(n + 1)),
        lambda: fastgd.learning_rate(X),
    ):
        assert extra_bytes(call) < 0.05 * X.nbytes


@pytest.mark.parametrize("n", [3, 20])
def test_many_targets_are_not_multiplied_together(n):
    X, _ = problem(200, n)
    Y = np.random.default_rng(0).normal(size=(200, 3001))
    A = np.column_stack([np.ones(200), X])
    for alpha in (None, 0.3):
        theta = fastgd.fit(X, Y, alpha, tol=1e-11, method="gram").theta
        assert_close(theta, np.linalg.lstsq(A, Y)[0], scale=0.1)
    assert extra_bytes(lambda: fastgd.fit(X, Y)) < 2 * Y.nbytes


def test_wide_data_needs_no_matrix_of_its_columns():
    X, y = problem(400, 20_000)
    for call in (
        lambda: fastgd.fit(X, y, 1e-5, 3, method="gram"),
        lambda: fastgd.fit(X, y),
        lambda: fastgd.learning_rate(X),
        lambda: fastgd.fit(X[:10], y[:10], 1e-5, 3000, callback=lambda step, *_: step == 50),
    ):
        assert extra_bytes(call) < 0.2 * X.nbytes


@pytest.mark.parametrize("alpha", [0.1, None])
def test_sparse_data_is_never_made_dense(alpha):
    X = sp.random_array((100_000, 10_000), density=0.002, format="csr", rng=0)
    y = X @ np.ones(10_000)
    assert extra_bytes(lambda: fastgd.fit(X, y, alpha, 50, standardize=True)) < X.data.nbytes / 2


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/slice/job\n", "slice/memory.max"),
        ("4:cpu,memory:/slice/job\n3:pids:/other\n", "memory/slice/job/memory.limit_in_bytes"),
    ],
)
def test_a_control_groups_limit_is_seen_below_the_root(tmp_path, groups, file):
    files = {"proc/self/cgroup": groups, "sys/fs/cgroup/slice/job/memory.max": "max\n"}
    for name, text in (files | {f"sys/fs/cgroup/{file}": "12345\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(memory._container_limits(tmp_path)) == [12345]
