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
