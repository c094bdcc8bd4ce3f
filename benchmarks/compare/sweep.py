"""Every entry point, on shapes and kinds of input drawn at random."""

import datetime
import math
import timeit
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse

from benchmarks.compare.entries import ENTRIES, ONE_FEATURE
from benchmarks.compare.tables import Megabytes, Ratio, Seconds
from benchmarks.compare.timing import bare_read, versus
from benchmarks.tracked.workloads import data

_KINDS = {
    "C": lambda X: X,
    "F": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (9 * X).astype(int),
    "a view": lambda X: np.column_stack([X, X[:, 0]])[:, :-1],
    "pandas": pd.DataFrame,
    "mixed pandas": lambda X: pd.DataFrame(9 * X).astype({0: int}),
    "Polars": pl.DataFrame,
    "CSR": lambda X: scipy.sparse.csr_array(X * (np.abs(X) > 1.3)),
}
_SIZES = {"small": (100, 1e4), "medium": (1e5, 1e6), "large": (1e7, 3e7)}  # numbers in X
_FEWEST_ROWS = 100
_GROWN = (
    "fit",
    "descent, 10 steps",
    "cost",
    "cost_surface",
    "learning_rate",
    "predict",
    "score",
    "Moments",
)


def _draw(rng, low, high):
    return int(math.exp(rng.uniform(math.log(low), math.log(high))))


def _least(call):
    call()
    return Seconds(min(timeit.repeat(call, number=1, repeat=9)))


def sweep():
    """The seed is the date, so that no one can tune to the shapes."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(datetime.date.today().toordinal())
    for name, entry in ENTRIES.items():
        for size, bounds in _SIZES.items():
            numbers, kind = _draw(rng, *bounds), rng.choice(list(_KINDS))
            widest = min(numbers / _FEWEST_ROWS, math.sqrt(numbers / 10))
            n = 1 if entry in ONE_FEATURE else _draw(rng, 1, widest + 1)
            X, y = data(numbers // n, n)
            ours, peer, lead = versus(*entry(_KINDS[kind](X), y), 1e-6)
            row = {"entry": name, "size": size, "X": f"{len(y):,} × {n}, {kind}", "time": ours}
            if lead < 1:
                few = slice(max(_FEWEST_ROWS, 3 * n))
                row["on few rows"] = _least(entry(_KINDS[kind](X[few]), y[few])[0])
                row["bare read"] = _least(lambda X=X: bare_read(X))
            yield row | {"peer": peer, "lead": lead}


def growth():
    X, y = data(100_000_000, 1)
    for name in _GROWN:
        tenth = _least(ENTRIES[name](X[: len(y) // 10], y[: len(y) // 10])[0])
        call, peers = ENTRIES[name](X, y)
        ours, peer, lead = versus(call, peers, 1e-6)
        tracemalloc.start()
        call()
        extra = Megabytes(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
        row = {"entry": name, "time": ours, "÷ a tenth of the rows": Ratio(_least(call) / tenth)}
        yield row | {"extra memory": extra, "peer": peer, "lead": lead}
