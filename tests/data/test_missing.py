"""``missing="drop"`` gives the fit to the complete rows."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

import fastgd
from fastgd._data.sources.table import Table
from tests import reference
from tests.cases import assert_close, dummies, problem, table, weights

DROP = {"missing": "drop"}


def holed(m, n):
    """X, y and weights with gaps, the first row included, and which rows have none."""
    (X, y), w = problem(m, n), weights(m) + 0.1
    X, y = X.copy(), y.copy()
    X[:, 0] += 100
    X[::7, 0] = X[m // 2, -1] = y[3::11] = w[5::13] = np.nan
    X[7, -1] = np.inf  # in a row that goes anyway
    return X, y, w, ~np.isnan(X[:, 0] + y + w) & ~np.isnan(X[:, -1])


KINDS = {
    "array": np.asarray,
    "masked": lambda X: np.ma.array(np.nan_to_num(X), mask=np.isnan(X)),
    "sparse": sp.csr_array,
    "pandas": lambda X: pd.DataFrame(X).astype("Float64"),
    "Polars": lambda X: pl.DataFrame(X, nan_to_null=True),
    "Arrow": lambda X: pa.table(
        [pa.array(np.append(0, x), from_pandas=True)[1:] for x in X.T], list("abcde")
    ),
    "Dask": lambda X: da.from_array(X, ((1, len(X) // 2, len(X) - len(X) // 2 - 1), -1)),
}


@pytest.mark.parametrize("m", [50, 30_000])
@pytest.mark.parametrize("kind", KINDS)
def test_the_fit_is_that_of_the_complete_rows(kind, m):
    X, y, w, complete = holed(m, 5)
    given, kept = KINDS[kind](X), {"sample_weight": w[complete]}
    result = fastgd.fit(given, y, sample_weight=w, **DROP)
    assert_close(result.theta, reference.least_squares(X[complete], y[complete], **kept))
    assert result.dropped_rows == m - complete.sum()
    assert fastgd.cost(given, y, result.theta, sample_weight=w, **DROP) == pytest.approx(
        result.cost
    )
    assert result.score(given, y, w) == pytest.approx(
        result.score(X[complete], y[complete], w[complete])
    )
    predictions = np.asarray(result.predict(given))
    np.testing.assert_allclose(predictions, X @ result.coef + result.intercept, 1e-9, 1e-9)
    with pytest.raises(ValueError, match='missing="drop"'):
        fastgd.fit(given, np.nan_to_num(y))


@pytest.mark.parametrize("method", ["fused", "gram", "krylov"])
@pytest.mark.parametrize(("m", "n"), [(30, 70), (2000, 70), (30_000, 5)])
def test_the_iterates(m, n, method):
    X, y, _, _ = holed(m, n)
    complete = ~np.isnan(X).any(axis=1) & ~np.isnan(y)
    path, history = reference.descend(X[complete], y[complete], 0.05, 20, standardize=True)
    result = fastgd.fit(X, y, 0.05, 20, standardize=True, method=method, **DROP)
    assert_close(result.theta, path[-1])
    assert_close(result.cost_history, history)


def test_the_gaps_are_found_by_the_pass_that_fits(monkeypatch):
    X, y, _, _ = holed(30_000, 5)
    passes = []
    run = Table._run
    monkeypatch.setattr(Table, "_run", lambda *arguments: passes.append(1) or run(*arguments))
    assert fastgd.fit(X, y, **DROP).dropped_rows > 0
    assert passes == [1]


@pytest.mark.parametrize("m", [60, 6000])
def test_a_level_that_occurs_only_in_dropped_rows_is_no_level(m):
    frame, y = table(m, towns=m // 150 + 5)
    frame.loc[frame["town"] == "town 0", "x"] = np.nan
    frame.loc[[1, 2], "town"] = frame.loc[[2, 3], "cut"] = None
    for given in (frame, pl.from_pandas(frame).select(pl.exclude("cut")), pa.table(frame)):
        own = frame[list(getattr(given, "column_names", None) or given.columns)]
        complete = own.notna().all(axis=1).to_numpy()
        result = fastgd.fit(given, y, **DROP)
        assert_close(result.theta, reference.least_squares(dummies(own[complete]), y[complete]))
        assert "town 0" not in result.levels["town"]
        np.testing.assert_array_equal(np.isnan(result.predict(given)), ~complete)


def test_moments_count_the_rows_of_pieces_that_are_dropped_whole():
    moments = fastgd.Moments().update([np.nan, 1], [1, None], **DROP)
    with pytest.raises(ValueError, match="lacks a value"):
        moments.fit()
    moments = pickle.loads(pickle.dumps(moments)) + fastgd.Moments().update([1, 2], [3, 5])
    result = moments.update([3, np.nan], [7, 0], **DROP).fit()
    assert_close(result.theta, [1, 2])
    assert (moments.rows, result.dropped_rows) == (3, 3)
    assert np.isnan(result.predict(np.nan))


def test_groups_and_windows():
    X, y, w, complete = holed(90, 2)
    groups = np.arange(90) % 2
    fits = fastgd.fit_groups(X, y, groups, sample_weight=w, **DROP)
    rows = complete & (groups == 1)
    assert_close(fits.theta[1], reference.least_squares(X[rows], y[rows], sample_weight=w[rows]))
    assert (fits.rows[1], fits.dropped_rows) == (rows.sum(), 90 - complete.sum())
    np.testing.assert_array_equal(np.isnan(fits.predict(X, groups)), np.isnan(X).any(axis=1))
    last, rows = (
        fastgd.fit_rolling(X, y, 30, sample_weight=w, **DROP).theta[-1],
        complete & (np.arange(90) >= 60),
    )
    assert_close(last, reference.least_squares(X[rows], y[rows], sample_weight=w[rows]))


@pytest.mark.parametrize("m", [50, 30_000])
def test_infinity_is_still_an_error_and_so_is_having_no_row_left(m):
    X, y, _, _ = holed(m, 5)
    result = fastgd.fit(X, y, **DROP)
    X[9, 2] = np.inf
    for call in (lambda: fastgd.fit(X, y, **DROP), lambda: result.predict(X)):
        with pytest.raises(ValueError, match=r"infinite value \(inf\) at row 9, column 2"):
            call()
    X[:, 1] = np.nan
    with pytest.raises(ValueError, match="none is left"):
        fastgd.fit(X, y, **DROP)
    assert np.isnan(result.predict(X)).all()
    with pytest.raises(ValueError, match="missing must be one of"):
        fastgd.fit(X, y, missing="ignore")
