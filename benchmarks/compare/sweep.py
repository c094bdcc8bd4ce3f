"""Every entry point, on shapes and kinds of input drawn at random."""

import datetime
import math
import timeit
import tracemalloc
import warnings
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse

import fastgd
from benchmarks.compare.entries import ENTRIES, ONE_FEATURE, TOLERANCES
from benchmarks.compare.tables import Megabytes, Ratio, Seconds
from benchmarks.compare.timing import bare_read, versus
from benchmarks.tracked.workloads import data, keys, with_categories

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


def _extra_memory(call):
    tracemalloc.start()
    call()
    extra = Megabytes(tracemalloc.get_traced_memory()[1] / 1e6)
    tracemalloc.stop()
    return extra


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
            ours, peer, lead = versus(*entry(_KINDS[kind](X), y), TOLERANCES.get(entry, 1e-6))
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
        extra = _extra_memory(call)
        row = {"entry": name, "time": ours, "÷ a tenth of the rows": Ratio(_least(call) / tenth)}
        yield row | {"extra memory": extra, "peer": peer, "lead": lead}


def _in_blocks(count):
    X, y = data(2000 * count, 10)
    return partial(fastgd.fit, da.from_array(X, (2000, -1)), da.from_array(y, 2000))


def scaling():
    """Each job is ten times the size at the second count, since its rows grow too."""
    jobs = {
        "columns, of 1,000 rows": (5000, lambda n: partial(fastgd.fit, *data(1000, n))),
        "groups of 50 rows": (
            20_000,
            lambda count: partial(fastgd.fit_groups, *data(50 * count, 2), keys(50 * count, count)),
        ),
        "levels of 20 rows": (
            20_000,
            lambda count: partial(fastgd.fit, *with_categories(20 * count, levels=[count])),
        ),
        "Dask blocks of 2,000 rows": (50, _in_blocks),
    }
    for name, (count, make) in jobs.items():
        few, many = make(count), make(10 * count)
        yield {
            "count of": name,
            "from": f"{count:,}",
            "time at ten times": Ratio(_least(many) / _least(few)),
            "extra memory at ten times": Ratio(_extra_memory(many) / _extra_memory(few)),
        }
