"""Tables that are read where they lie, and categories."""

import tracemalloc
from functools import partial

import glum
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyfixest

import fastgd
from benchmarks.compare.tables import Seconds
from benchmarks.compare.timing import race, same_as, versus
from benchmarks.tracked.workloads import data, with_categories

_MIXED = {"c0": "int64", "c1": "float32", "c2": "bool", "c3": "int16"}


def _in_chunks(columns, rows=1 << 17):
    return pa.Table.from_batches(pa.table(columns).to_batches(rows))


def _with_nulls(columns):
    gaps = np.random.default_rng(0).random((len(columns), len(columns["c0"]))) < 0.001
    holed = {
        name: np.where(gap, np.nan, x) for gap, (name, x) in zip(gaps, columns.items(), strict=True)
    }
    return pl.DataFrame(holed, nan_to_null=True)


def frames():
    for m, n, kind, make in [
        (1_000_000, 20, "Polars", pl.DataFrame),
        (1_000_000, 20, "pandas, five types", lambda c: pd.DataFrame(c).astype(_MIXED)),
        (1_000_000, 20, "Arrow, in 8 chunks", _in_chunks),
        (1_000_000, 20, 'Polars with nulls, `missing="drop"`', _with_nulls),
        (5_000_000, 3, "Polars", pl.DataFrame),
        (100_000, 200, "Polars", pl.DataFrame),
        (20_000, 10, "Polars", pl.DataFrame),
    ]:
        X, y = data(m, n)
        table = make({f"c{j}": X[:, j].copy() for j in range(n)})
        X = np.column_stack([np.asarray(table[f"c{j}"], float) for j in range(n)])
        complete = ~np.isnan(X).any(axis=1)
        missing = "raise" if complete.all() else "drop"
        ours, array = (
            partial(fastgd.fit, table, y, missing=missing),
            partial(fastgd.fit, X[complete], y[complete]),
        )
        same_as(array().theta, 1e-9)(kind, ours().theta)
        row = {"table": kind, "X": f"{m:,} × {n}"}
        for name, calls in {
            "`fit`": (ours, array),
            "`predict`": (partial(ours().predict, table), partial(array().predict, X[complete])),
        }.items():
            own, base = race(dict(enumerate(calls)), lambda *_: None, rounds=9).values()
            row[name] = f"{own / base:.2f}× ({Seconds(own)})"
        tracemalloc.start()
        ours()
        yield row | {"extra memory": f"{tracemalloc.get_traced_memory()[1] / X.nbytes:.1%}"}
        tracemalloc.stop()


_CATEGORIES = [
    (1_000_000, (10, 50, 1000), "str"),
    (1_000_000, (30, 50_000), "category"),
    (20_000, (7, 200), "str"),
]


def categories(cases=_CATEGORIES):
    for m, levels, kind in cases:
        table, y = with_categories(m, levels=levels)
        numbers, labels = list(table)[:5], list(table)[5:]
        table = table.astype(dict.fromkeys(labels, kind))
        peers = {"pyfixest": partial(_pyfixest, table.assign(y=y), numbers, labels)}
        if sum(levels) < 5000:  # beyond that its matrix is too large
            peers["glum"] = partial(_glum, table, y, labels)
        time, peer, lead = versus(partial(_slopes, table, y), peers, 1e-6, rounds=5)
        counts = ", ".join(f"{count:,}" for count in levels)
        yield {
            "rows": f"{m:,}",
            "levels": counts,
            "type": kind,
            "fastgd": time,
            "best peer": peer,
            "lead": lead,
        }


def _slopes(table, y):
    return fastgd.fit(table, y).coef[:5]


def _glum(table, y, labels):
    table = table.astype(dict.fromkeys(labels, "category"))
    return glum.GeneralizedLinearRegressor(alpha=0, drop_first=True).fit(table, y).coef_[:5]


def _pyfixest(table, numbers, labels):
    formula = f"y ~ {' + '.join(numbers)} | {' + '.join(labels)}"
    options = {"lean": True, "copy_data": False, "store_data": False, "fixef_rm": "none"}
    return pyfixest.feols(formula, table, "iid", **options).coef().to_numpy()
