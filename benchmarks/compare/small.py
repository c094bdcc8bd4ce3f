"""Small fits: one at a time, in groups and windows, and from compiled code."""

from functools import partial

import numba
import numpy as np
import polars as pl
import polars_ds

import fastgd
from benchmarks.compare import loops
from benchmarks.compare.tables import Ratio, Seconds, shape
from benchmarks.compare.timing import race, same_as, versus
from benchmarks.tracked.workloads import LONG_RUN, WINDOW, data, keys, rate

QUICK = {"rounds": 15, "rest": 0}  # for calls that use no threads


def small():
    for m, n in [(10, 1), (500, 10), (5000, 1), (5000, 20)]:
        X, y = data(m, n)
        yield {"X": shape(X)} | {
            name: "{2} ({0})".format(*versus(ours, {"peer": peer}, 1e-9, **QUICK))
            for name, (ours, peer) in small_calls(X, y).items()
        }


def small_calls(X, y):
    result, ones, alpha = fastgd.fit(X, y), np.ones(len(y)), rate(X)
    theta, coef, intercept = result.theta, result.coef, result.intercept
    return {
        "`fit(X, y)`": (
            lambda: fastgd.fit(X, y).theta,
            lambda: np.linalg.lstsq(np.c_[ones, X], y)[0],
        ),
        "1,500 steps": (
            lambda: fastgd.fit(X, y, alpha, LONG_RUN).theta,
            lambda: loops.textbook(X, y, alpha, LONG_RUN),
        ),
        "`cost`": (
            lambda: fastgd.cost(X, y, theta),
            lambda: np.mean((X @ coef + intercept - y) ** 2) / 2,
        ),
        "`predict`": (lambda: result.predict(X), lambda: X @ coef + intercept),
        "`score`": (
            lambda: result.score(X, y),
            lambda: 1 - np.sum((y - X @ coef - intercept) ** 2) / np.sum((y - y.mean()) ** 2),
        ),
    }


def many():
    yield from groups(
        (2_000_000, 4, 20_000, "Polars, text"),
        (2_000_000, 4, 20_000, "exact fits"),
        (500_000, 20, 1000, "integers"),
        (30_000, 3, 300, "integers"),
    )
    yield from windows(
        (2_000_000, 4, WINDOW, ": exact fits"), (2_000_000, 1, 20, ""), (200_000, 20, 5000, "")
    )


def groups(*cases):
    for m, n, count, kind in cases:
        X, y, table = _table(m, n, exact=kind == "exact fits")
        labels = keys(m, count)
        given = X, y, labels
        if kind == "Polars, text":
            labels = pl.Series(labels).cast(pl.String)
            given = table.drop("y"), table["y"], labels
        table = table.with_columns(key=labels)
        peer = partial(_polars_groups, table)
        yield _row(f"{count:,} groups: {kind}", X, partial(fastgd.fit_groups, *given), peer, 0)


def windows(*cases):
    for m, n, window, kind in cases:
        X, y, table = _table(m, n, exact=bool(kind))
        ours, peer = (
            partial(fastgd.fit_rolling, X, y, window),
            partial(_polars_windows, table, window),
        )
        yield _row(f"windows of {window:,}{kind}", X, ours, peer, window - 1)


def _table(m, n, *, exact):
    X, y = data(m, n)
    y = 1 + X.sum(axis=1) if exact else y
    return X, y, pl.DataFrame(X).with_columns(y=y)


def _polars_groups(table):
    fit = polars_ds.lin_reg(*table.columns[:-2], target="y", add_bias=True)
    return table.group_by("key").agg(fit.alias("theta")).sort("key")["theta"]


def _polars_windows(table, window):
    fit = polars_ds.rolling_lin_reg(
        *table.columns[:-1], target="y", window_size=window, add_bias=True
    )
    return table.select(fit.alias("fit")).unnest("fit")["coeffs"]


def _row(job, X, ours, peer, first):
    theirs = peer()[first:].list.to_array(1 + X.shape[1]).to_numpy()
    same_as(ours().theta[first:], 1e-6)("polars-ds", np.roll(theirs, 1, axis=1))
    seconds, theirs = race({"fastgd": ours, "polars-ds": peer}, lambda *_: None, rounds=5).values()
    return {"job": job, "X": shape(X), "fastgd": Seconds(seconds), "lead": Ratio(theirs / seconds)}


@numba.njit
def _fit_each(X, y, alpha):
    theta = np.empty((len(X), 1 + X.shape[2]))
    for i in range(len(X)):
        theta[i] = fastgd.fit(X[i], y[i], alpha, 100).theta
    return theta


def compiled():
    for m, n in [(10, 1), (97, 1), (100, 4)]:
        X, y = data(1000 * m, n)
        X, y = X.reshape(1000, m, n), y.reshape(1000, m)
        row = {"X": f"{m} × {n}"}
        for name, alpha in (("the solution", None), ("100 steps", 0.01)):
            seconds = race({name: partial(_fit_each, X, y, alpha)}, lambda *_: None, **QUICK)
            row[name] = Seconds(seconds[name] / len(X))
        yield row
