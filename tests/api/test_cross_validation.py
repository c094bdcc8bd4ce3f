"""`cross_validate`, against a loop of fits."""

import pickle
from collections import Counter

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit

import fastgd
from fastgd._data.folds import Folds
from tests.cases import assert_close, dummies, problem, table, weights

pytestmark = pytest.mark.filterwarnings("ignore:The best")
GRID = {"l1": [0.01, 0, 0.3], "l2": [1.0, 0.001]}


def by_loop(X, y, folds, l1, l2, sample_weight=None, scale_penalty=True, **options):
    w = np.ones(len(y)) if sample_weight is None else sample_weight
    errors = np.empty((len(l1), len(l2), len(set(folds))))
    for i, j, f in np.ndindex(errors.shape):
        out = folds == sorted(set(folds))[f]
        penalties = {"l1": l1[i], "l2": l2[j], "scale_penalty": scale_penalty}
        fit = fastgd.fit(X[~out], y[~out], sample_weight=w[~out], **penalties, **options)
        errors[i, j, f] = np.average((fit.predict(X[out]) - y[out]) ** 2, weights=w[out])
    return errors


def check(given, X, y, folds, tolerance=1e-9, **options):
    found = fastgd.cross_validate(given, y, folds=folds, **GRID, **options)
    expected = by_loop(X, y, folds, **GRID, **options)
    np.testing.assert_allclose(found.errors, expected, tolerance)
    i, j = np.unravel_index(expected.mean(axis=-1).argmin(), (3, 2))
    assert (found.l1, found.l2) == (GRID["l1"][i], GRID["l2"][j])
    best = {"l1": found.l1, "l2": found.l2, "scale_penalty": True} | options
    assert_close(found.result.theta, fastgd.fit(X, y, **best).theta, 1e3 * tolerance, scale=1)


@pytest.mark.parametrize("m", [90, 30_000])
@pytest.mark.parametrize("option", ["scale_penalty", "fit_intercept", "sample_weight", None])
def test_the_errors_are_those_of_a_loop(m, option):
    X, y = problem(m, 5)
    X = X * [1, 1e3, 1, 0.1, 1] + [0, 0, 5, 0, 0]
    options = {option: weights(m) if option == "sample_weight" else False} if option else {}
    check(X, X, y, np.array(list("cab"))[np.random.default_rng(0).integers(0, 3, m)], **options)


@pytest.mark.parametrize("m", [90, 30_000])
def test_folds_far_apart_and_an_outlier_that_is_held_out(m):
    X, y = problem(m, 5)
    folds, X, y = np.arange(m) * 3 // m, X.copy(), y.copy()
    X[:, 0] += 1e6 * folds
    X[:, 1] = folds == 1
    y[0] = 1e9
    check(X, X, y, folds, 1e-7)


@pytest.mark.parametrize("m", [90, 6000])
def test_categories_and_gaps(m):
    frame, y = table(m, towns=m // 170 + 5)
    frame.loc[3, "x"], folds = np.nan, np.where(frame["town"] == "town 0", 0, np.arange(m) % 3)
    kept = frame.index != 3
    expected = by_loop(dummies(frame[kept]), y[kept], folds[kept], **GRID)
    lazy = dd.from_pandas(
        frame.assign(y=y, fold=folds).sort_values("town", ignore_index=True), npartitions=3
    )
    moments = [
        fastgd.Moments().update(frame[folds == f], y[folds == f], missing="drop") for f in range(3)
    ]
    for found in (
        fastgd.cross_validate(frame, y, folds=folds, missing="drop", **GRID),
        fastgd.cross_validate(
            lazy[list(frame)], lazy["y"], folds=lazy["fold"], missing="drop", **GRID
        ),
        fastgd.cross_validate(moments, **GRID),
    ):
        np.testing.assert_allclose(found.errors, expected, 1e-9)
        assert (found.result.dropped_rows, found.result.levels["town"][0]) == (1, "town 0")


@pytest.mark.parametrize("option", ["scale_penalty", "sample_weight"])
@pytest.mark.parametrize("sparse", [False, True])
def test_wide_data_by_passes(sparse, option, monkeypatch):
    monkeypatch.setattr("fastgd._solvers.planner.validates_by_matrix", lambda *_: False)
    X, y = problem(45, 400)
    X = X * (X > 1.5) if sparse else X
    options = {option: weights(45) if option == "sample_weight" else False}
    check(sp.csr_array(X) if sparse else X, X, y, np.arange(45) % 3, 1e-5, **options)


def test_dask_data_is_read_once():
    X, y = problem(300, 3)
    reads = Counter()

    def read(block, block_id=None):
        reads[block_id] += 1
        return block

    lazy = da.from_array(X, (100, 3)).map_blocks(read, meta=X[:0])
    check(lazy, X, y, np.arange(300) % 4)
    assert list(reads.values()) == [1, 1, 1]
    assert fastgd.cross_validate(lazy, y).errors.shape == (1, 50, 5)


def test_it_chooses_as_scikit_learn_does():
    (X, y), folds = problem(60, 12), np.arange(60) % 4
    found = fastgd.cross_validate(X, y, l1="auto", l2=0, folds=folds, scale_penalty=False)
    peer = LassoCV(
        alphas=found.l1_values, cv=PredefinedSplit(folds), tol=1e-13, max_iter=10**5
    ).fit(X, y)
    np.testing.assert_allclose(found.errors[:, 0], peer.mse_path_, 1e-8)
    assert found.l1 == peer.alpha_
    first, second = (fastgd.fit(X, y, l1=l1).coef for l1 in found.l1_values[:2] * (1 + 1e-12))
    assert (first.any(), second.any()) == (False, True)


@pytest.mark.parametrize(("m", "count"), [(7, 7), (23, 5), (1000, 40)])
def test_rows_are_dealt_evenly_and_by_the_seed(m, count):
    X, y = problem(m, 2)
    dealt = Folds(count, 3).deal(m, 0)
    assert np.ptp(np.bincount(dealt, minlength=count)) <= 1
    found = fastgd.cross_validate(X, y, l2=[0.1], folds=count, seed=3)
    np.testing.assert_allclose(found.errors, by_loop(X, y, dealt, [0], [0.1]), 1e-9)
    assert (fastgd.cross_validate(X, y, l2=[0.1], folds=count, seed=5).errors != found.errors).any()


@pytest.mark.filterwarnings("error")
def test_only_the_edge_of_a_given_grid_is_warned_of():
    X, y = problem(200, 3)
    with pytest.warns(UserWarning, match="best l2, 1, is at the edge of the grid. Add smaller"):
        fastgd.cross_validate(X, y, l2=[1, 10, 100])
    fastgd.cross_validate(X, X[:, 0], l2=[0, 10])
    found = pickle.loads(pickle.dumps(fastgd.cross_validate(X * [1e-6, 1, 1e6], y)))
    assert found.l2_values.min() < found.l2 < found.l2_values.max()
    assert "50 settings, 5 folds" in repr(found)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"folds": 1}, "folds must be a whole number, 2 or more"),
        ({"folds": 10**9}, "more than the 20 rows"),
        ({"folds": [0] * 20}, "needs two or more"),
        ({"folds": [0, 1]}, "20 rows but folds has 2"),
        ({"folds": [0, 1] * 10, "sample_weight": [1, 0] * 10}, "needs two or more"),
        ({"l1": [0.1, -1]}, "l1 must be a flat list"),
        ({"l2": "best"}, "l2 must be a number, a sequence or 'auto'"),
    ],
)
def test_errors(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        fastgd.cross_validate(*problem(20, 2), **options)


@pytest.mark.parametrize("m", [20, 70_000])
def test_bad_data(m):
    X, y = problem(m, 2)
    with pytest.raises(TypeError, match="one Moments for each fold"):
        fastgd.cross_validate(fastgd.Moments().update(X, y))
    with pytest.raises(ValueError, match="one target"):
        fastgd.cross_validate(X, X)
    with pytest.raises(ValueError, match="at row 13, column 1"):
        fastgd.cross_validate(np.where(X[13, 1] == X, np.nan, X), y)


@pytest.mark.parametrize("shape", ["two timestamps", "wide"])
def test_dependent_columns_are_scored_as_fit_would_fit_them(shape):
    X, y = problem(20, 60) if shape == "wide" else problem(200, 2)
    if shape == "two timestamps":
        X = 1.7e9 + np.cumsum(X * [1e7, 1], axis=1)
    grid = {"l1": [0] if shape == "wide" else [1e-4, 0], "l2": [1, 1e-4, 0], "scale_penalty": False}
    folds = np.arange(len(y)) % 3
    found = fastgd.cross_validate(X, y, folds=folds, **grid)
    assert_close(found.errors, by_loop(X, y, folds, **grid), 1e-5)


@pytest.mark.parametrize("options", [{}, {"l1": "auto", "l2": 0}])
def test_an_automatic_grid_goes_on_while_the_error_falls(options):
    x = np.random.default_rng(0).uniform(0, 1, 500)
    powers, y = x[:, None] ** np.arange(1, 9), np.sin(9 * x) + 0.01 * np.sin(1e4 * x)
    least = fastgd.cross_validate(powers, y, **options).errors.mean(axis=-1).min()
    assert least < 1.05 * fastgd.cross_validate(powers, y, l2=0).errors.mean()
