"""FitResult."""

import dataclasses
import doctest
import pickle
import weakref

import numpy as np
import pytest

import fastgd
from tests import reference
from tests.cases import assert_close, problem


@pytest.mark.parametrize(("m", "n"), [(5, 2), (20_001, 2), (50_001, 2), (15_001, 30), (3, 160_000)])
@pytest.mark.parametrize("order", "CF")
def test_predict_score_and_cost(m, n, order):
    X, y = problem(m, n, order=order)
    result = fastgd.fit(X, y, 0.1 / n, 3)
    expected = X @ result.coef + result.intercept
    assert_close(result.predict(X), expected, 1e-12, scale=expected.std())
    error = np.mean((y - expected) ** 2)
    assert result.score(X, y) == pytest.approx(1 - error / y.var())
    assert fastgd.cost(X, y, result.theta) == pytest.approx(error / 2)


def test_one_example_gives_one_prediction():
    assert fastgd.fit([0, 1], [1, 3]).predict(3.5) == pytest.approx(8)
    assert_close(fastgd.fit([0, 1], [1, 3]).predict([3.5]), [8])
    X, y = problem(20, 3)
    result = fastgd.fit(X, np.column_stack([y, -y]))
    assert_close(result.predict(X[4]), result.predict(X)[4])


def test_predict_never_guesses_about_a_column_of_ones():
    X, y = problem(20, 2)
    added, own = fastgd.fit(X, y), fastgd.fit(reference.design(X), y)
    assert added.predict([[1, 1]]) == pytest.approx(added.theta.sum())
    with pytest.raises(ValueError, match=r"shape \(rows, 3\).*column of ones"):
        own.predict(X)


@pytest.mark.parametrize("m", [5, 50_000])
def test_nan_in_new_data_is_located(m):
    X, y = problem(m, 2)
    result = fastgd.fit(X, y)
    X[3, 1] = np.nan
    for call in (result.predict, lambda X: result.score(X, y)):
        with pytest.raises(ValueError, match="row 3, column 1"):
            call(X)


def test_a_constant_target_scores_one_if_it_is_met():
    result = fastgd.fit([1, 2, 3], [0.1] * 3)
    assert (result.score([1, 2, 3], [0.1] * 3), result.score([1, 2, 3], [0.2] * 3)) == (1, 0)


def test_it_survives_pickling_and_stays_immutable():
    original = fastgd.fit(*problem(20, 2), 0.1, 10, record_every=3)
    for result in (original, pickle.loads(pickle.dumps(original))):
        np.testing.assert_equal(dataclasses.asdict(result), dataclasses.asdict(original))
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.cost = 0
        for array in (result.theta, result.coef, result.cost_history, result.path):
            assert not array.flags.writeable


def test_it_lets_go_of_the_data():
    X, y = problem(20_000, 2)
    watched = weakref.ref(X)
    result = fastgd.fit(X, y, 0.1, 10)
    del X
    assert watched() is None
    assert result.n_iter == 10


def test_it_prints_as_a_short_summary():
    assert repr(fastgd.fit([0, 1, 2], [1, 3, 8])) == (
        "FitResult: least squares, 1 step, converged\n"
        "  intercept   0.5\n"
        "  x1          3.5\n"
        "  cost        0.25"
    )
    assert len(repr(fastgd.fit(*problem(9, 500), 1e-3, 5)).splitlines()) == 10


@pytest.mark.parametrize("public", [fastgd.FitResult, fastgd.Moments])
def test_the_examples_in_a_public_class(public):
    """pytest cannot find them, because these classes give ``fastgd`` as their module."""
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(public, module=False, globs=vars(fastgd)):
        runner.run(examples)
    assert runner.tries > runner.failures == 0


def test_predict_checks_threads_however_few_the_rows():
    with pytest.raises(TypeError, match="threads"):
        fastgd.fit([0, 1], [1, 3]).predict(np.ones(2), threads="all")
