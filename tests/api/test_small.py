"""Small fits take one compiled call, and agree with the general solvers and the reference."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fastgd
from tests import reference
from tests.cases import assert_close, parameter_scales, problem, stable_rate, weights

SHAPES = [(10, 1), (97, 1), (33, 2), (64, 6), (65, 7), (500, 15), (5000, 20), (300, 32)]
OPTIONS = [{}, {"l2": 0.3}, {"fit_intercept": False}, {"sample_weight": True}]


@pytest.fixture
def only_small(monkeypatch):
    monkeypatch.setattr("fastgd._api.fit.fit_data", lambda *_: pytest.fail("the general path ran"))


def filled_in(options, m):
    return options | ({"sample_weight": weights(m)} if "sample_weight" in options else {})


def assert_same(result, expected):
    for name, value in vars(expected).items():
        actual = getattr(result, name)
        assert type(actual) is type(value), name
        if name in ("theta", "coef", "intercept", "cost", "cost_history"):
            assert_close(actual, value, 1e-11, scale=1e-2)
            assert not isinstance(actual, np.ndarray) or not actual.flags.writeable
        elif not name.startswith("path"):
            assert actual == value, name


def general(*arguments, **options):
    return fastgd.fit(*arguments, **options, callback=lambda *_: False)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(("m", "n"), SHAPES)
def test_the_solution(only_small, m, n, options):
    (X, y), options = problem(m, n), filled_in(options, m)
    expected = reference.least_squares(X, y, **options)
    assert_close(fastgd.fit(X, y, **options).theta, expected, 1e-11, parameter_scales(X, expected))


@pytest.mark.parametrize("options", [*OPTIONS, {"standardize": True}, {"tol": 0.5}], ids=str)
@pytest.mark.parametrize(("m", "n"), SHAPES)
def test_the_steps(only_small, m, n, options):
    (X, y), options = problem(m, n), filled_in(options, m)
    start = np.linspace(-1, 1, n + options.get("fit_intercept", True))
    for theta0 in (None, start):
        path, history = reference.descend(X, y, stable_rate(X), 400, theta0=theta0, **options)
        result = fastgd.fit(X, y, stable_rate(X), 400, theta0=theta0, **options)
        assert_close(result.theta, path[-1])
        assert_close(result.cost_history, history)


@pytest.mark.parametrize("steps", [(), (0.1, 30), (0.1, 0), (0.1,)], ids=str)
@pytest.mark.parametrize("column", [False, True])
@pytest.mark.parametrize("kind", ["flat", "ones", "no intercept", "constant", "table", "list"])
def test_every_field_is_as_from_the_general_solvers(kind, column, steps):
    X, y = problem(40, 2)
    X = {
        "flat": X[:, 0],
        "ones": reference.design(X),
        "constant": np.column_stack([X, np.full(40, 0.3)]),
        "table": pd.DataFrame(X, columns=["a", "b"]).astype({"b": "float32"}),
        "list": X.tolist(),
    }.get(kind, X)
    y = y[:, None] if column else pd.Series(y, name="y") if kind == "table" else y
    options = (
        {"fit_intercept": False, "sample_weight": weights(40)} if kind == "no intercept" else {}
    )
    result = fastgd.fit(X, y, *steps, **options)
    assert_same(result, general(X, y, *steps, **options))
    assert_same(pickle.loads(pickle.dumps(result)), result)


def test_recording_the_path_does_not_change_a_bit():
    for m, n in SHAPES:
        X, y = problem(m, n)
        result, recorded = (fastgd.fit(X, y, 0.01, 99, record_every=k) for k in (None, 7))
        assert (result.theta == recorded.theta).all()
        assert (result.cost_history == recorded.cost_history).all()


def test_any_strides_and_flags_are_read_in_place(only_small):
    X, y = problem(50, 3)
    unaligned = np.ndarray(X.shape, float, bytes(1) + X.tobytes(), 1)
    for view in (
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        unaligned,
    ):
        assert (fastgd.fit(view, y[::-1].copy()[::-1]).theta == fastgd.fit(X, y).theta).all()


@pytest.mark.parametrize("case", ["near copy", "copy", "exact", "outlier first", "too few rows"])
def test_hard_cases_keep_their_digits(case):
    X, y = problem(3 if case == "too few rows" else 2000, 4, noise=1e-7 if case == "exact" else 0.5)
    if "copy" in case:
        X[:, 1] = X[:, 0] + (1e-4 * X[:, 1] if case == "near copy" else 0)
    if case == "outlier first":
        X[0, 0] = 1e6
    result, expected = fastgd.fit(X, y), reference.least_squares(X, y)
    assert_close(result.theta, expected)
    residuals = reference.design(X) @ expected - y
    assert_close(result.cost, np.mean(residuals**2) / 2, 1e-7, scale=1e-20)


@pytest.mark.parametrize("ones", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"l2": 0.3}, {"fit_intercept": False}, {"fit_intercept": True}], ids=str
)
def test_cost_predict_and_score_in_numpy_agree_with_the_kernels(options, ones):
    X, y = problem(30, 3)
    X = reference.design(X, ones)
    result = fastgd.fit(X, y, 0.1, 5, **options)
    assert_close(fastgd.cost(X, y, result.theta, **options), result.cost, 1e-13)
    assert_close(result.score(X, y), result.score(X, y, threads=1), 1e-13)
    assert_close(result.predict(X), X @ result.coef + result.intercept, 1e-13)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_those_name_a_value_that_is_not_finite_and_do_not_warn(bad):
    X, y = problem(30, 2)
    X[:, 1] = 5  # its slope is 0, which BLAS may take as a reason to skip it
    result = fastgd.fit(X, y)
    X[7, 1] = bad
    for call in (
        result.predict,
        lambda X: result.score(X, y),
        lambda X: fastgd.cost(X, y, result.theta),
    ):
        with pytest.raises(ValueError, match="row 7, column 1"):
            call(X)
    assert np.geterr()["invalid"] == "warn"
