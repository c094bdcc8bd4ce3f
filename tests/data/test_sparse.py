"""A sparse matrix gives its dense copy's results."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp

import fastgd
from fastgd._data.sources.sparse import Sparse
from tests import reference
from tests.cases import (
    assert_close,
    assert_textbook,
    each_method,
    every_method,
    parameter_scales,
    problem,
    weights,
)


def mostly_zeros(m, n):
    """One column has no gaps, and one has only two."""
    X, y = problem(m, n)
    keep = np.random.default_rng(0).random((m, n)) < 0.2
    keep[:, 1] = keep[2:, 2] = keep[1] = keep[2] = True
    keep[:2, 2] = False
    return X * keep, y


@each_method
@pytest.mark.parametrize(("m", "n"), [(40, 5), (20_000, 30), (15, 40)])
def test_iterates(method, m, n):
    X, y = mostly_zeros(m, n)
    for intercept, standardize, w in itertools.product(
        [True, False], [True, False], [None, weights(m)]
    ):
        options = {"fit_intercept": intercept, "standardize": standardize, "sample_weight": w}
        assert_textbook(X, y, 0.5 / n, 9, method=method, given=sp.csr_array(X), l2=0.1, **options)


@every_method
@pytest.mark.parametrize(("m", "n"), [(40, 5), (20_000, 30), (15, 40)])
@pytest.mark.parametrize("l2", [0, 0.1])
def test_least_squares(method, m, n, l2):
    X, y = mostly_zeros(m, n)
    Y = np.column_stack([y, y**2])
    result = fastgd.fit(sp.csr_array(X), Y, l2=l2, method=method)
    expected = reference.least_squares(X, y**2, l2=l2)
    assert_close(result.theta[:, 1], expected, 1e-7, parameter_scales(X, expected))
    assert_close(result.predict(sp.csr_array(X)), result.predict(X))


@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csc_array, sp.coo_matrix, sp.lil_array])
@pytest.mark.parametrize("dtype", ["f4", "i8", "?"])
def test_formats_and_dtypes(kind, dtype):
    X, y = mostly_zeros(40, 5)
    X = (3 * X).astype(dtype)
    assert_textbook(X, y, 0.02, 9, method="fused", given=kind(X))


def test_repeated_entries_add_up_and_the_matrix_is_left_alone():
    given = sp.csr_array(([1.0, 2, 3, 4, 5], [1, 0, 1, 0, 1], [0, 3, 4, 5]), shape=(3, 2))
    assert_textbook(
        given.toarray(), [1, 2, 4], 0.1, 9, method="gram", given=given, standardize=True
    )
    assert list(given.indices) == [1, 0, 1, 0, 1]


@each_method
def test_timestamps_and_constants_beside_sparse_columns(method):
    X, y = mostly_zeros(500, 4)
    X[:, 1] = np.round(1000 * X[:, 1])
    w = weights(500)
    given = np.column_stack([X + [0, 1.7e12, 0, 0], 0.1 * (w > 0), 0 * w])  # noqa: RUF005
    result = fastgd.fit(sp.csr_array(given), y, sample_weight=w, method=method)
    assert_close(result.coef, [*reference.least_squares(X, y, sample_weight=w)[1:], 0, 0], 1e-7)


@every_method
@pytest.mark.parametrize("weight", [1e-7, 1e-14, 1e-20])
@pytest.mark.parametrize("targets", [1, 33])
def test_a_gap_with_next_to_no_weight(method, weight, targets):
    """The first row alone sets the intercept, and the others set the second slope."""
    X, y = np.array([[0, 1, 1, 1, 1, 1], [1, 2, 4, 3, 7, 5]]).T, np.array([9, 2, 4, 3.5, 7, 5])
    level, slope = reference.least_squares(X[1:, 1], y[1:])
    expected = np.array([9 - slope, level - (9 - slope), slope])
    Y, w = np.column_stack([y] * targets), [weight, 1, 1, 1, 1, 1]
    for given in (X, sp.csr_array(X)):
        result = fastgd.fit(given, Y, sample_weight=w, method=method)
        assert_close(result.theta, np.column_stack([expected] * targets), 1e-6)


def test_one_row_can_be_predicted():
    X, y = mostly_zeros(40, 5)
    result = fastgd.fit(X, y)
    assert result.predict(sp.csr_array(X)[3]) == pytest.approx(result.predict(X[3]))


def test_cost_and_learning_rate():
    X, y = mostly_zeros(60, 4)
    A = sp.csr_array(reference.design(X))
    assert fastgd.cost(A, y, np.ones(5), l2=1) == pytest.approx(fastgd.cost(X, y, np.ones(5), l2=1))
    assert fastgd.learning_rate(A) == pytest.approx(fastgd.learning_rate(X))


def test_nan_is_located():
    X, y = mostly_zeros(40, 5)
    X[17, 3] = np.nan
    with pytest.raises(ValueError, match="row 17, column 3"):
        fastgd.fit(sp.csc_array(X), y)


@pytest.mark.parametrize("gap", [1e-3, 1e-5])
def test_passes_converge_on_nearly_duplicate_columns(gap):
    rng = np.random.default_rng(0)
    X = rng.random((2000, 40)) * (rng.random((2000, 40)) < 0.1)
    X[:, :3] = X[:, -3:] * (1 + gap * rng.normal(size=(2000, 3)))
    y = X.sum(axis=1) + rng.normal(size=2000)
    result = fastgd.fit(sp.csr_array(X), y, method="fused")
    assert result.converged
    assert_close(result.theta, reference.least_squares(X, y), 1e-6)


@pytest.mark.parametrize("columns", [[0], [2, 3, 9], list(range(10))])
def test_a_selection_of_columns(columns):
    X, y = problem(30, 10)
    X[X < 0.8] = 0
    part = Sparse(sp.csr_array(X), y[None], None, 1).of_columns(np.array(columns))
    assert np.array_equal(part.X.toarray(), X[:, columns])
