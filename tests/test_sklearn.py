"""GDRegressor."""

import inspect
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastgd
from fastgd.sklearn import GDRegressor
from tests import reference
from tests.cases import assert_close, problem, table


@parametrize_with_checks([GDRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:The fit is far from converged")
def test_in_a_pipeline_it_takes_the_same_steps():
    X, y = problem(100, 3)
    pipeline = make_pipeline(StandardScaler(), GDRegressor(0.1, 20)).fit(pd.DataFrame(X), y)
    assert_close(pipeline.predict(X), fastgd.fit(X, y, 0.1, 20, standardize=True).predict(X))


def test_a_grid_search_in_two_processes():
    X, y = problem(30_000, 20)
    search = GridSearchCV(GDRegressor(), {"l2": [10, 0]}, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_params_ == {"l2": 0}
    assert search.score(X, y) == pytest.approx(fastgd.fit(X, y).score(X, y))


class Shrunk(GDRegressor):
    """Fixes one parameter, and adds another."""

    def __init__(self, label="mine"):
        super().__init__(l2=5.0)
        self.label = label


def test_a_subclass_can_fix_and_add_parameters():
    X, y = problem(50, 3)
    assert_close(clone(Shrunk()).fit(X, y).coef_, reference.least_squares(X, y, l2=5)[1:])


def test_a_subclass_need_not_call_init():
    class Bare(GDRegressor):
        def __init__(self, l2=5.0):
            self.l2 = l2

    X, y = problem(50, 3)
    assert_close(Bare().fit(X, y).predict(X), fastgd.fit(X, y, l2=5).predict(X))


def test_one_intercept_can_replace_those_of_several_targets():
    X, y = problem(20_000, 3)
    model = GDRegressor().fit(X, np.column_stack([y, -y]))
    model.intercept_ = 0.0
    assert_close(model.predict(X), X @ model.coef_.T, scale=1)


@pytest.mark.filterwarnings("ignore:The fit is far from converged")
def test_it_takes_every_option_of_fit():
    options = set(inspect.signature(fastgd.fit).parameters) - {"X", "y", "sample_weight"}
    assert set(GDRegressor().get_params()) == options
    X, y = problem(50, 1)
    path = GDRegressor(0.1, 4, theta0=[1, 2], record_every=1).fit(X, y).result_.path
    assert_close(path, reference.descend(X, y, 0.1, 4, theta0=[1, 2])[0])


def test_edited_coefficients_are_used():
    X, y = problem(50, 3)
    model = GDRegressor().fit(X, np.column_stack([y, -y]))
    model.coef_[0, 1] = 0
    model.intercept_ += 1
    assert_close(model.predict(X), X @ model.coef_.T + model.intercept_)


def test_one_weight_for_all_rows():
    X, y = problem(50, 3)
    assert_close(GDRegressor().fit(X, y, 2.0).coef_, reference.least_squares(X, y)[1:])
    with pytest.raises(ValueError, match="not negative"):
        GDRegressor().fit(X, y, -2.0)


def test_tables_are_paired_by_position():
    X, y = problem(50, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = GDRegressor().fit(frame, pd.Series(y, index=range(50, 0, -1)))
    assert_close(model.coef_, reference.least_squares(X, y)[1:])


def test_categories_and_gaps():
    frame, y = table(60)
    frame.loc[3, "x"] = np.nan
    model = GDRegressor(missing="drop").fit(frame, y)
    expected = fastgd.fit(frame, y, missing="drop")
    assert_close(model.coef_, expected.coef)
    assert model.n_features_in_ == frame.shape[1]
    np.testing.assert_allclose(model.predict(frame), expected.predict(frame))
    assert model.score(frame, y) == expected.score(frame, y)


@pytest.mark.parametrize("frame", [False, True])
def test_dask_data_is_never_gathered(frame, monkeypatch):
    X, y = problem(300, 3)
    lazy = dd.from_array(X, 100, list("abc")) if frame else da.from_array(X, (100, 3))
    monkeypatch.setattr(type(lazy), "compute", None)
    model = GDRegressor().fit(lazy, da.from_array(y, 100))
    assert_close(model.coef_, reference.least_squares(X, y)[1:])
    assert model.n_features_in_ == 3
    assert_close(dask.compute(model.predict(lazy))[0], X @ model.coef_ + model.intercept_)
    w = np.arange(300.0)
    expected = GDRegressor().fit(X, y).score(X, y, w)
    assert_close(model.score(lazy, da.from_array(y, 100), da.from_array(w, 100)), expected)


def test_partial_fit_gives_the_fit_to_all_the_rows_so_far():
    frame, y = table(90)
    w = np.repeat([1, 3, 1], 30)
    expected = fastgd.fit(frame, y, l1=0.05, sample_weight=w)
    for start in (GDRegressor.fit, GDRegressor.partial_fit):
        model = start(GDRegressor(l1=0.05), frame[:30], y[:30]).partial_fit(
            frame[30:60], y[30:60], 3
        )
        model = pickle.loads(pickle.dumps(model)).partial_fit(frame[60:], y[60:])
        assert_close(model.predict(frame), expected.predict(frame))
    assert_close(model.fit(frame[:30], y[:30]).coef_, fastgd.fit(frame[:30], y[:30], l1=0.05).coef)
    X, y = problem(20, 200)
    with pytest.raises(ValueError, match="first rows to partial_fit too"):
        GDRegressor().fit(X, y).partial_fit(X, y)


def test_a_run_that_ends_far_from_converged_is_warned_of():
    X, y = problem(50, 3)
    for category in (ConvergenceWarning, fastgd.ConvergenceWarning):
        with pytest.warns(category, match="alpha=0.0001 is the learning rate"):
            GDRegressor(alpha=1e-4, iters=1000).fit(X, y)
    assert not GDRegressor(alpha=0.1, iters=100).fit(X, y).result_.converged


def test_masked_entries_are_gaps():
    X, y = problem(30, 2)
    masked, holed = np.ma.array(X, mask=X > 2), pd.Series(y).mask(y > 2)
    with pytest.raises(ValueError, match="missing value"):
        GDRegressor().fit(masked, y)
    model = GDRegressor(missing="drop").fit(masked, holed)
    assert_close(model.coef_, fastgd.fit(masked, holed, missing="drop").coef)


@pytest.mark.parametrize(
    "options",
    [
        {"huber": "auto"},
        {"alpha": 0.02, "iters": 500, "batch_size": 8, "seed": 3},
        {"alpha": np.linspace(0.1, 0.01, 300), "momentum": 0.8, "nesterov": True},
    ],
)
def test_other_steps_and_losses(options):
    X, y = problem(50, 3)
    model = GDRegressor(**options).fit(X, y)
    assert_close(model.coef_, fastgd.fit(X, y, **options).coef)
    assert hasattr(model, "partial_fit") == ("momentum" in options)


def test_a_run_that_stalls_in_a_narrow_valley_is_warned_of():
    X, _ = problem(300, 2)
    valley = np.column_stack([X[:, 0], X[:, 0] + 0.03 * X[:, 1]])
    with pytest.warns(ConvergenceWarning, match="far from converged"):
        GDRegressor(alpha=0.2, iters=300).fit(valley, X.sum(axis=1))


def test_one_weight_for_a_piece_of_dask_data():
    X, y = problem(60, 2)
    model = GDRegressor().partial_fit(da.from_array(X[:30]), da.from_array(y[:30]), 100)
    expected = fastgd.fit(X, y, sample_weight=np.repeat([100, 1], 30))
    assert_close(model.partial_fit(X[30:], y[30:]).coef_, expected.coef)
