"""Kernels check no bounds, so check here that each stays inside its buffers."""

import math

import numpy as np
import pytest

import fastgd
from tests import reference
from tests.cases import assert_close, problem, stable_rate

FENCE, MARK = 512, 1234.5


@pytest.fixture
def fences(monkeypatch):
    """The numbers on both sides of every buffer that a kernel writes its sums to."""
    made = []

    def fenced_zeros(*shape):
        buffer = np.full(math.prod(shape) + 2 * FENCE, MARK)
        buffer[FENCE:-FENCE] = 0
        made.extend([buffer[:FENCE], buffer[-FENCE:]])
        return buffer[FENCE:-FENCE].reshape(shape)

    for module in ("_sources.sweep", "_descent.walkers", "_linalg"):
        monkeypatch.setattr(f"fastgd.{module}.aligned_zeros", fenced_zeros)
    return made


@pytest.mark.parametrize(
    ("m", "n", "order"),
    [(3, 1, "C"), (61, 7, "C"), (2100, 12, "F"), (2100, 13, "F")]
    + [(m, n, "C") for m in (5, 131) for n in (14, 15, 16, 17, 54, 55, 56, 57)],
)
def test_results_are_right_and_fences_untouched(fences, m, n, order):
    X, y = problem(m, n, order=order)
    expected = reference.descend(X, y, stable_rate(X), 3)[0][-1]
    for method in ("fused", "gram"):
        assert_close(fastgd.fit(X, y, stable_rate(X), 3, method=method, threads=1).theta, expected)
    assert_close(fastgd.fit(X, y, threads=1).theta, reference.least_squares(X, y))
    assert (np.concatenate(fences) == MARK).all()
