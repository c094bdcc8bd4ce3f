"""A caller's code passes ``mypy --strict``."""

from pathlib import Path

from mypy import api

import fastgd

CALLER = """
from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import fastgd

Array = NDArray[np.float64]


def one_target(X: Array, y: Array) -> str:
    result = fastgd.fit(X, y, 0.1, 100)
    assert_type(result.predict(X), Array)
    assert_type(result.predict(3.5), float)
    assert_type(result.score(X, y), float)
    assert_type(result.cost, float)
    assert_type(result.intercept, float)
    assert_type(fastgd.cost(X, y, result.theta), float)
    assert_type(fastgd.cost_and_gradient(X, y, result.theta), tuple[float, Array])
    assert_type(fastgd.Moments().update(X, y).fit().cost, float)
    return fastgd.__version__


def several_targets(X: Array, Y: Array) -> Array:
    result: fastgd.FitResult[Array] = fastgd.fit(X, Y)
    assert_type(result.intercept, Array)
    return result.score(X, Y)
"""

# As for any installed package, errors inside it are not the caller's. Its dependencies are
# skipped to save time.
SETTINGS = """
[mypy]
follow_imports = silent
[mypy-numba.*,llvmlite.*,dask.*,pandas.*,tqdm.*]
follow_imports = skip
"""


def test_results_have_types(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", str(Path(fastgd.__file__).parents[1]))
    Path("caller.py").write_text(CALLER)
    Path("mypy.ini").write_text(SETTINGS)
    report, _, status = api.run(["--strict", "caller.py"])
    assert status == 0, report
