"""`fit_rolling` gives what `fit` would on each window."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastgd
from tests import reference
from tests.cases import HARD_CASES, assert_close, assert_row_is_fit, hard_problem, problem, weights

X, Y = problem(120, 2)


def check(X, y, window, ends, *, sample_weight=None, **options):
    fits = fastgd.fit_rolling(X, y, window, min_rows=1, sample_weight=sample_weight, **options)
    for end in ends:
        rows = slice(max(end + 1 - (window or len(y)), 0), end + 1)
        if sample_weight is None or sample_weight[rows].any():
            assert_row_is_fit(fits, end, X, y, sample_weight, rows, **options)
        else:
            assert np.isnan(fits.theta[end]).all()
    return fits


def test_against_the_reference():
    fits = fastgd.fit_rolling(X, Y, 20)
    expected = [reference.least_squares(X[i : i + 20], Y[i : i + 20]) for i in range(101)]
    assert_close(fits.theta[19:], expected)
    assert fits.keys.tolist() == [*range(120)]
    assert_close(
        fits.predict(X[20:], fits.keys[19:-1]),
        (reference.design(X[20:]) * expected[:-1]).sum(axis=1),
    )


@pytest.mark.parametrize(
    ("window", "min_rows", "first"),
    [(20, None, 19), (20, 5, 4), (None, None, 0), (None, 9, 8), (500, None, 120)],
)
def test_the_first_windows_are_nan(window, min_rows, first):
    fits = fastgd.fit_rolling(X, Y, window, min_rows=min_rows)
    for values in (fits.theta.T, fits.coef.T, fits.intercept, fits.cost):
        assert (np.isnan(values) == (np.arange(120) < first)).all()
    assert (fits.converged == (np.arange(120) >= first)).all()
    assert (fits.rows == np.minimum(np.arange(1, 121), window or 120)).all()


@pytest.mark.parametrize("options", [{}, {"l2": 0.3}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("window", [1, 2, 7, 50, None])
def test_options(window, options):
    check(X, Y, window, range(120), **options)
    w = weights(120)
    w[40:60] = 0
    check(X, Y, window, range(120), **options, sample_weight=w)


@pytest.mark.parametrize("window", [3, 25, 700, None])
@pytest.mark.parametrize("case", HARD_CASES)
def test_hard_windows(case, window):
    check(
        *hard_problem(case, 1500), window, [*range(8), *range(295, 330), *range(8, 1500, 37), 1499]
    )


def test_outliers_leave_nothing_behind():
    spoilt_x, spoilt_y, w = X.copy(), Y.copy(), np.ones(120)
    spoilt_x[30], spoilt_y[31], w[32] = 1e100, 1e100, 1e20
    clean = fastgd.fit_rolling(X, Y, 20)
    assert_close(fastgd.fit_rolling(X, spoilt_y, 20).theta[51:], clean.theta[51:], 1e-12, 1)
    w[30] = 0
    assert_close(
        fastgd.fit_rolling(spoilt_x, Y, 20, sample_weight=w).theta[52:], clean.theta[52:], 1e-12, 1
    )


def test_a_table_with_a_column_of_ones():
    table = pd.DataFrame(
        np.ascontiguousarray(reference.design(X)), columns=["one", "a", "b"], copy=False
    )
    fits = fastgd.fit_rolling(table, pd.Series(Y), 30)
    assert fits.feature_names == ("one", "a", "b")
    assert_close(fits.theta[29:], fastgd.fit_rolling(X, Y, 30).theta[29:])
    assert not fits.coef[29:, 0].any()


def test_long_windows_give_the_same_bits_on_any_threads():
    X, y = problem(60_000, 4)
    for window in (300, 25_000, None):
        fits = check(X, y, window, [*range(0, 60_000, 4999), 59_999])
        assert (fastgd.fit_rolling(X, y, window, min_rows=1, threads=1).theta == fits.theta).all()


def test_long_expanding_windows_of_nearly_dependent_columns_do_not_read_their_rows_again(
    monkeypatch,
):
    X, y = problem(33_000, 2)
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    expected, lengths = fastgd.fit(X, y), []
    cut = fastgd._data.dataset.DataInMemory.cut
    monkeypatch.setattr(
        "fastgd._data.dataset.DataInMemory.cut",
        lambda data, rows: lengths.append(rows.stop - rows.start) or cut(data, rows),
    )
    assert_close(fastgd.fit_rolling(X, y, None, min_rows=32_990).theta[-1], expected.theta, 1e-7)
    assert sum(lengths) == len(y)


def test_bad_input():
    holed = X.copy()
    holed[3, 1] = np.inf
    for arguments, options, message in [
        ((holed, Y, 10), {}, "row 3, column 1"),
        ((holed, Y, 500), {}, "row 3, column 1"),
        ((X, Y, 0), {}, "window must be a whole number, 1 or more"),
        ((X, Y, "30D"), {}, "window must be a single real number"),
        ((X, Y, 5), {"min_rows": 6}, "more than window=5"),
        ((fastgd.Moments(), None, 5), {}, "arrays or tables in memory"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            fastgd.fit_rolling(*arguments, **options)


@pytest.mark.parametrize("kind", [np.array, pd.DataFrame, lambda x: pl.DataFrame({"x": x})])
def test_dropped_rows_do_not_count_towards_min_rows(kind):
    x, y = kind([0.0, 1, 2, np.nan, np.nan, 5, 6, 7]), 2 * np.arange(8)
    fits = fastgd.fit_rolling(x, y, 3, min_rows=2, missing="drop")
    np.testing.assert_allclose(fits.coef[:, 0], [np.nan, 2, 2, 2, np.nan, np.nan, 2, 2])
    assert fits.converged.tolist() == [False, True, True, True, False, False, True, True]
    assert not np.isnan(fastgd.fit_rolling(x, y, 3, missing="drop").cost[2:]).any()
