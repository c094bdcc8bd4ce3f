"""``pytest --benchmark-only``"""

import functools

import numpy as np
import pytest

import fastgd
from benchmarks.tracked import workloads

pytestmark = pytest.mark.benchmark(warmup=True, warmup_iterations=1, max_time=0.5)

data = functools.lru_cache(maxsize=1)(workloads.data)


@pytest.mark.parametrize("call", workloads.CALLS)
@pytest.mark.parametrize("shape", workloads.SHAPES, ids="{0[0]}x{0[1]}".format)
def test_call(benchmark, shape, call):
    benchmark.group = f"{shape[0]:,} x {shape[1]:,}"
    result = benchmark(workloads.CALLS[call], *data(*shape))
    assert np.isfinite(result.limit if call == "learning rate" else result.cost)


def test_cost_surface(benchmark):
    assert benchmark(workloads.surface, *data(workloads.rows(1), 1)).shape == (100, 100)


def test_groups(benchmark):
    keys = workloads.keys(2_000_000, 20_000)
    assert benchmark(fastgd.fit_groups, *data(len(keys), 4), keys).converged.all()


def test_windows(benchmark):
    assert benchmark(fastgd.fit_rolling, *data(2_000_000, 4), workloads.WINDOW).converged[-1]
