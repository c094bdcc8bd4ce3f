"""Fresh processes."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.compare.tables import Ratio, Seconds
from benchmarks.compare.timing import race

_SMALL = "import numpy as np; X = np.arange(97.0)[:, None] / 97; y = np.sin(X[:, 0]); "
_LARGE = "import numpy as np; X = np.random.rand(400_000, 50); y = X[:, 0] ** 2; "
_SKLEARN = "from sklearn.linear_model import LinearRegression; LinearRegression().fit(X, y)"


def _run(code, cold=False):
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        return subprocess.check_output([sys.executable, "-c", code], env=environment)


def startup():
    for size, make in (("small", _SMALL), ("large", _LARGE)):
        for call in ("fit(X, y)", "fit(X, y, 0.01, 1500)"):
            ours = f"{make}from fastgd import fit; {call}"
            contenders = {
                "cold": partial(_run, ours, cold=True),
                "warm": partial(_run, ours),
                "scikit-learn": partial(_run, make + _SKLEARN),
            }
            cold, warm, theirs = race(contenders, lambda *_: None).values()
            yield {
                "call": f"{size} `{call}`",
                "very first run": Seconds(cold),
                "later runs": Seconds(warm),
                "scikit-learn": Seconds(theirs),
                "ratios": f"{Ratio(cold / theirs)} as long; {Ratio(theirs / warm)} faster",
            }


_WIDTHS = """
import time, numpy as np, fastgd
start = time.perf_counter()
for n in range(1, 16):
    X, y = np.random.rand(200, n), np.random.rand(200)
    {calls}
print(time.perf_counter() - start)
"""


def widths():
    solution, descent = "fastgd.fit(X, y)", "fastgd.fit(X, y, 0.01, 1500)"
    row = {}
    for name, calls in (
        ("solutions", solution),
        ("descents", descent),
        ("both", f"{solution}; {descent}"),
    ):
        times = [float(_run(_WIDTHS.format(calls=calls), cold=True)) for _ in range(3)]
        row[name] = Seconds(statistics.median(times))
    yield row
