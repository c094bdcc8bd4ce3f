"""Columns count as dependent to within the rounding of their own type."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

import fastgd
from fastgd.sklearn import GDRegressor
from tests import reference
from tests.cases import assert_close, every_method

KINDS = {
    "a sum": lambda A: np.column_stack([A, A[:, 0] + A[:, 1]]),
    "a sum far from zero": lambda A: np.column_stack([A + 300, (A[:, 0] + 300) + (A[:, 1] + 300)]),
    "shares": lambda A: A / A.sum(axis=1, keepdims=True),
}


def dependent(kind, m, dtype=np.float32):
    """X as it is rounded in ``dtype``, y, and the answer for X as it is in float64."""
    rng = np.random.default_rng(m)
    A = rng.uniform(1, 5, (m, 3)).astype(dtype)
    exact = KINDS[kind](A.astype(float))
    y = exact[:, :2] / exact[:, :2].std(axis=0) @ [3, -2] + rng.normal(size=m)
    return KINDS[kind](A), y, reference.least_squares(exact, y)


@every_method
@pytest.mark.parametrize("m", [30, 5000])
@pytest.mark.parametrize("kind", KINDS)
def test_float32_gives_the_float64_answer(method, m, kind):
    X, y, expected = dependent(kind, m)
    result = fastgd.fit(X, y, method=method)
    assert result.converged
    assert_close(result.coef, expected[1:], 1e-4, scale=1)


def test_float16():
    X, y, expected = dependent("a sum", 300, np.float16)
    assert_close(fastgd.fit(X, y).coef, expected[1:], 1e-2, scale=1)


def mixed(X):
    """A table in which only the last two columns are float32."""
    return {"a": X[:, 0].astype(float), "b": X[:, 1].astype(float), "c": X[:, 2], "d": X[:, 3]}


def in_pieces(X, y):
    first = fastgd.Moments().update(X[:100].astype(float), y[:100])
    return pickle.loads(pickle.dumps(first.update(X[100:], y[100:]))).fit()


FITS = {
    "pandas": lambda X, y: fastgd.fit(pd.DataFrame(mixed(X)), y),
    "nullable pandas": lambda X, y: fastgd.fit(pd.DataFrame(X).astype("Float32"), y),
    "Polars": lambda X, y: fastgd.fit(pl.DataFrame(mixed(X)), y),
    "Arrow": lambda X, y: fastgd.fit(pa.table(mixed(X)), y),
    "sparse": lambda X, y: fastgd.fit(sp.coo_array(X), y),
    "Moments": in_pieces,
    "Dask": lambda X, y: fastgd.fit(da.from_array(X, (100, 4)), y),
    "Dask, by passes": lambda X, y: fastgd.fit(da.from_array(X, (100, 4)), y, method="fused"),
    "the estimator": lambda X, y: GDRegressor().fit(pd.DataFrame(mixed(X)), y).result_,
}


@pytest.mark.parametrize("fit", FITS)
def test_each_column_keeps_its_own_type(fit):
    X, y, expected = dependent("a sum", 300)
    assert_close(FITS[fit](X, y).theta, expected, 1e-5, scale=1)


def test_float64_columns_keep_their_digits_beside_a_float32_one():
    a, b, c = np.random.default_rng(0).integers(-100, 100, (3, 300)).astype(float)
    table = pd.DataFrame({"a": a, "near": a + b / 2**30, "c": c.astype(np.float32)})
    assert_close(fastgd.fit(table, b + c).coef, [-(2**30), 2**30, 1], 1e-5)


@every_method
def test_float32_columns_that_are_merely_correlated_lose_nothing(method):
    years = np.arange(1990, 2021, dtype=np.float32)
    X, y = np.column_stack([years, years**2]), np.sin(years / 9).astype(float)
    assert_close(fastgd.fit(X, y, method=method).theta, reference.least_squares(X, y), 1e-7)


def small_but_real(kind, m):
    """X whose columns vary, or differ, by about their rounding, and a y that depends on that."""
    rng = np.random.default_rng(m)
    other, noise = rng.normal(size=(2, m))
    if kind == "durations":
        start = rng.uniform(1.6e9, 1.7e9, m)
        X = np.column_stack([start, start + rng.uniform(0, 600, m)]).astype(np.float32)
        return X, (X[:, 1] - X[:, 0]) + 10 * noise
    if kind == "whole numbers":
        first, gap = rng.integers(0, 2**23, m), rng.integers(0, 3, m)
        return np.column_stack([first, first + gap]).astype(np.float32), gap + noise / 20
    X = np.column_stack([1.7e9 + rng.uniform(0, 600, m), other]).astype(np.float32)
    return X, (X[:, 0] - X[0, 0]) / 200 + 100 * other + noise / 20


@pytest.mark.parametrize("l2", [0, 1e-3])
@pytest.mark.parametrize("m", [12, 5000])
@pytest.mark.parametrize("kind", ["durations", "whole numbers", "ten minutes"])
def test_variation_as_small_as_rounding_is_used_if_it_explains_y(kind, m, l2):
    X, y = small_but_real(kind, m)
    expected = reference.least_squares(X, y, l2=l2)
    for result in (fastgd.fit(X, y, l2=l2), fastgd.Moments().update(X, y).fit(l2=l2)):
        assert result.converged
        assert_close(result.coef, expected[1:], 1e-6)


@pytest.mark.parametrize("m", [12, 5000])
def test_conjugate_gradients_say_that_they_cannot_settle_such_a_variation(m):
    with pytest.warns(fastgd.ConvergenceWarning, match="method='gram'"):
        fastgd.fit(*small_but_real("durations", m), method="fused")


def test_three_years_in_float16():
    assert_close(fastgd.fit(np.float16([2023, 2024, 2025]), [10, 13, 14]).coef, [2])


@pytest.mark.parametrize("kind", ["durations", "ten minutes"])
def test_each_target_has_its_own_say(kind):
    X, y = small_but_real(kind, 300)
    unrelated = np.random.default_rng(0).normal(size=300)
    both = fastgd.fit(X, np.column_stack([y, unrelated])).coef
    assert_close(both.T, [fastgd.fit(X, y).coef, fastgd.fit(X, unrelated).coef], 1e-6)
    assert abs(both[0, 1]) < 1e-8


def test_rows_of_no_weight_are_no_evidence():
    X, y, _ = dependent("a sum", 5000)
    for top in range(0, 200, 20):
        w = np.zeros(5000)
        w[top : top + 20] = 1
        assert np.abs(fastgd.fit(X, y, sample_weight=w).coef).max() < 10


def test_the_cost_surface_takes_the_columns_as_they_are():
    x, y = np.float32(1.7e9 + 128 * np.arange(3)), [10, 14, 12]
    surface = fastgd.cost_surface(x, y, [-1.7e7 + 11], [0.01])
    assert_close(surface[0, 0], fastgd.cost(x, y, [-1.7e7 + 11, 0.01]), 1e-6)


def test_descent_takes_the_columns_as_they_are():
    X, y = small_but_real("ten minutes", 50)
    expected = reference.descend(X.astype(float) - X[0], y, 0.5, 30, standardize=True)[0][-1]
    assert_close(fastgd.fit(X, y, 0.5, 30, standardize=True).coef, expected[1:], 1e-6)


def test_rounding_that_built_up_or_was_scaled_up_is_not_fitted():
    rng = np.random.default_rng(0)
    parts, noise = rng.random((500, 50), np.float32), rng.normal(size=500)
    shares = np.asfortranarray(parts / parts.sum(axis=1, keepdims=True))
    assert fastgd.fit(np.column_stack([shares.sum(axis=1), parts[:, 0]]), noise).coef[0] == 0
    A = rng.normal(100, 1, (500, 2)).astype(np.float32)
    X = np.column_stack([A, A.sum(axis=1)])
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    assert np.abs(fastgd.fit(X, X[:, 0] + noise).coef).max() < 2
