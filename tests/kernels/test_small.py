"""The kernels for small fits, groups and windows."""

import numpy as np
import pytest

import fastgd
from fastgd._kernels.loop import CONVERGED, PAUSED
from fastgd._kernels.small.descent import Descent
from fastgd._kernels.small.fit import ADDED, AUTO, work_shape
from fastgd._kernels.small.solution import Solution
from fastgd._kernels.update import Plain
from fastgd._runtime.target import LANES
from fastgd._solvers.small import NOTHING, compiled_fit
from tests import reference
from tests.cases import assert_close, problem, weights

WIDTHS = [1, LANES - 2, LANES - 1]


@pytest.mark.parametrize("n", WIDTHS)
def test_a_whole_fit(fenced, n):
    (X, y), w = problem(33, n), weights(33)

    def run(solver, steps):
        buffers = (
            fenced(np.zeros(work_shape(n))),
            fenced(np.zeros(1 + n)),
            fenced(np.zeros(1 + steps)),
        )
        kernel = compiled_fit(None if isinstance(solver, Solution) else Plain, False)
        return kernel(fenced(X), fenced(y[None]), fenced(w), solver, *buffers), *buffers[1:]

    (status, _, _, kind), theta, _ = run(Solution(AUTO, 0.1, NOTHING), 1)
    assert (status, kind) == (CONVERGED, ADDED)
    assert_close(theta, reference.least_squares(X, y, l2=0.1, sample_weight=w))

    start = fenced(np.ones(1 + n))
    (status, steps, _, _), theta, history = run(Descent(AUTO, 0.1, 0.05, 0.0, 0, 1, 0, start), 5)
    path, costs = reference.descend(X, y, 0.05, 5, theta0=start, l2=0.1, sample_weight=w)
    assert (status, steps) == (PAUSED, 5)
    assert_close(theta, path[-1])
    assert_close(history[1:], costs)


@pytest.mark.parametrize("noise", [0.5, 0])  # an exact fit needs the R factor
@pytest.mark.parametrize("n", WIDTHS)
def test_groups_and_windows(fenced, monkeypatch, n, noise):
    if noise and n == LANES - 1:
        monkeypatch.setattr("fastgd._solvers.many._OWN_KERNEL_FROM", 0)
    monkeypatch.setattr("fastgd._solvers.windows._CHUNK_ROWS", 5)
    X, y = map(fenced, problem(70, n, noise=noise))
    fits = fastgd.fit_groups(X, y, np.arange(70) % 2, threads=1)
    assert_close(fits.theta, [reference.least_squares(X[k::2], y[k::2]) for k in range(2)])
    fits = fastgd.fit_rolling(X[:45], y[:45], 18, threads=1)
    expected = [reference.least_squares(X[i : i + 18], y[i : i + 18]) for i in range(28)]
    assert_close(fits.theta[17:], expected)
