"""Without alpha, the fit is the minimum of J."""

import itertools
import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Ridge

import fastgd
from tests import reference
from tests.cases import assert_close, each_method, every_method, parameter_scales, problem, weights


def assert_minimum(X, y, method, rtol=None, **options):
    result = fastgd.fit(X, y, method=method, **options)
    expected = reference.least_squares(X, y, **options)
    assert result.converged
    rtol = rtol or (1e-7 if result.method == "fused" else 1e-10)
    assert_close(result.theta, expected, rtol, parameter_scales(X, expected))
    exact = fastgd.cost(X, y, result.theta, **options)
    assert result.cost == pytest.approx(exact, rel=1e-6, abs=1e-15 * np.var(y))
    return result


def with_spectrum(m, n, smallest, noise):
    """Columns whose singular values fall evenly, on a log scale, from 1 to ``smallest``."""
    rng, rank = np.random.default_rng(0), min(m, n)
    left, right = (np.linalg.qr(rng.normal(size=(size, rank)))[0] for size in (m, n))
    X = left * np.geomspace(1, smallest, rank) @ right.T
    return X, 1 + X @ rng.normal(size=n) + noise * rng.normal(size=m)


@every_method
@pytest.mark.parametrize(("m", "n"), [(9, 1), (200, 7), (3000, 90), (30, 30), (20, 70), (150, 900)])
def test_every_combination_of_options(method, m, n):
    X, y = problem(m, n)
    for intercept, l2, w in itertools.product([True, False], [0, 0.2], [None, weights(m)]):
        assert_minimum(X, y, method, fit_intercept=intercept, l2=l2, sample_weight=w)


@every_method
@pytest.mark.parametrize(("m", "n"), [(300, 20), (20, 60)])
def test_several_targets(method, m, n):
    X, y = problem(m, n)
    Y = np.column_stack([y, np.zeros(m), 1e-9 * y**2, np.full(m, 7.0)])
    result = fastgd.fit(X, Y, method=method)
    for t in range(4):
        assert_close(result.theta[:, t], reference.least_squares(X, Y[:, t]), 1e-7)


@every_method
@pytest.mark.parametrize("constant", [0, 0.1, 1.7e12])
def test_a_constant_column_gets_no_coefficient(method, constant):
    X = np.column_stack([[1, 2, 4], np.full(3, constant)])
    theta = fastgd.fit(X, [3, 5, 10], method=method).theta
    assert theta[2] == 0
    assert_close(theta[:2], reference.least_squares([1, 2, 4], [3, 5, 10]))


@every_method
def test_one_row_is_met_by_the_intercept(method):
    assert_close(fastgd.fit([[1, 2]] * 1, [3], fit_intercept=True, method=method).theta, [3, 0, 0])


@every_method
@pytest.mark.parametrize("m", [40, 50_000])
def test_duplicate_columns_share_equally(method, m):
    X, y = problem(m, 3)
    theta = assert_minimum(X[:, [0, 1, 2, 0]], y, method).theta
    assert theta[1] == pytest.approx(theta[4])


@every_method
@pytest.mark.parametrize("m", [40, 50_000])
def test_a_full_set_of_dummies(method, m):
    X, y = problem(m, 2)
    assert_minimum(np.column_stack([X, np.eye(4)[np.arange(m) % 4]]), y, method)


@every_method
def test_repeated_rows_of_wide_data(method):
    X, y = problem(20, 60)
    assert_minimum(X[[*range(20), 0]], np.append(y, 5), method)


def test_a_difference_of_timestamps_is_seen_to_be_redundant():
    X, y = problem(1000, 2)
    start, length = 1.7e9 + 100 * X[:, 0], X[:, 1]
    result = fastgd.fit(np.column_stack([start, length, start + length]), y)
    assert np.abs(result.coef).max() < 10
    assert result.cost == pytest.approx(fastgd.fit(X, y).cost, rel=1e-5)


@each_method
def test_of_many_solutions_it_gives_the_nearest_to_the_start(method):
    x = np.array([1.0, 2, 4])
    result = fastgd.fit(np.column_stack([x, x]), 6 * x, theta0=[0, 2, 0], method=method)
    assert_close(result.theta, [0, 4, 2], 1e-8, scale=1)


@every_method
@pytest.mark.parametrize(("m", "n"), [(100, 2), (10, 30)])
def test_the_size_of_a_column_does_not_matter(method, m, n):
    X, y = problem(m, n)
    units = np.geomspace(1e-20, 1e12, n)
    result = fastgd.fit(X * units, y, method=method)
    assert_close(result.theta * np.append(1, units), reference.least_squares(X, y), 1e-7)


def test_a_penalty_on_wide_data_with_one_huge_column():
    X, y = problem(10, 30)
    X[:, 3] *= 1e12
    assert_minimum(X, y, "auto", rtol=1e-7, l2=0.1)


@every_method
@pytest.mark.parametrize("m", [50, 100_000])
def test_millisecond_timestamps(method, m):
    ticks = np.random.default_rng(0).integers(0, 3000, m)
    y = 0.25 * ticks + np.sin(ticks)
    result = fastgd.fit(1_700_000_000_000 + ticks, y, method=method)
    assert_close(result.coef, reference.least_squares(ticks, y)[1:], 1e-12)


@every_method
def test_a_large_offset_in_the_target_costs_no_digits(method):
    X, y = problem(400, 20)
    y = np.round(1000 * y)
    expected = reference.least_squares(X, y)[1:]
    assert_close(fastgd.fit(X, y + 1.7e12, method=method).coef, expected, 1e-8, scale=1000)


def test_weights_that_underflow_count_as_zero():
    x = np.arange(6.0)
    result = fastgd.fit(np.column_stack([x, x == 5]), 2 * x, sample_weight=[1] * 5 + [1e-290])
    assert_close(result.theta, [0, 2, 0], scale=1)


def test_an_outlier_in_the_first_row_costs_no_digits():
    X, y = problem(3000, 1)
    X[0] = 1e9
    assert_minimum(X, y, "gram", 1e-12, sample_weight=np.append(1e-20, np.ones(2999)))


@every_method
@pytest.mark.parametrize(("m", "n"), [(400, 12), (20_000, 12), (12, 400)])
@pytest.mark.parametrize("smallest", [1e-3, 1e-5, 1e-7, 1e-9])
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_wrong_answer_is_never_called_converged(method, m, n, smallest, noise):
    X, y = with_spectrum(m, n, smallest, noise)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = fastgd.fit(X, y, method=method)
    assert [w.category for w in caught] == [fastgd.ConvergenceWarning] * (not result.converged)
    assert result.converged or method == "fused"
    if result.converged:
        expected, rtol = reference.least_squares(X, y), max(1e-7, 1e-13 / smallest)
        assert_close(result.theta, expected, rtol, parameter_scales(X, expected))


@pytest.mark.parametrize("gap", [1e-4, 1e-6])
def test_conjugate_gradients_find_one_flat_direction(gap):
    X, _ = problem(500, 5)
    X[:, 4] = X[:, 0] + gap * X[:, 4]
    with warnings.catch_warnings(action="ignore", category=fastgd.ConvergenceWarning):
        result = fastgd.fit(X, X @ [1, 2, 3, 4, 5], method="fused")
    assert_close(result.coef, [1, 2, 3, 4, 5], 1e-14 / gap)


@pytest.mark.parametrize("gap", [1e-9, 1e-11])
def test_near_copies_among_many_columns_are_not_taken_for_copies(gap, monkeypatch):
    monkeypatch.setattr("fastgd._solvers.planner._ALWAYS_TRY_FROM", 0)  # so passes go first
    X, _ = problem(6000, 300)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    slopes = np.append([5, -3], np.ones(298))
    assert_close(fastgd.fit(X, X @ slopes).coef, slopes, 1e-14 / gap)
    with pytest.warns(fastgd.ConvergenceWarning, match="nearly dependent"):
        fastgd.fit(X, X @ slopes, method="fused")


def test_conjugate_gradients_warn_of_a_direction_too_flat_to_resolve():
    X, y = problem(500, 5)
    X[:, 4] = X[:, 0] + 1e-8 * X[:, 4]
    with pytest.warns(fastgd.ConvergenceWarning, match="nearly dependent"):
        assert not fastgd.fit(X, y, method="fused").converged
    assert_minimum(X, y, "auto", 1e-6)


def test_auto_falls_back_on_the_gram_matrix_when_passes_are_slow():
    assert assert_minimum(*problem(9000, 1200), "auto").method == "fused"
    assert assert_minimum(*with_spectrum(9000, 1200, 1e-3, 0.1), "auto", 1e-8).method == "gram"


def test_stopping_at_the_cap_warns():
    with pytest.warns(fastgd.ConvergenceWarning, match="Raise iters"):
        assert not fastgd.fit(*problem(100, 20), iters=2, method="fused").converged


@each_method
@pytest.mark.parametrize("alpha", [None, 0.2])
def test_converged_fits_match_ridge_and_wls(method, alpha):
    (X, y), w = problem(80, 4), weights(80)
    options = {"sample_weight": w, "tol": 1e-12, "method": method}
    ridge = Ridge(alpha=0.3 * w.sum()).fit(X, y, sample_weight=w)
    assert_close(fastgd.fit(X, y, alpha, l2=0.3, **options).theta, [ridge.intercept_, *ridge.coef_])
    assert_close(
        fastgd.fit(X, y, alpha, **options).theta, sm.WLS(y, sm.add_constant(X), w).fit().params
    )


@pytest.mark.parametrize("m", [300, 6000])
@pytest.mark.parametrize("size", [1e5, 1e7, 1e9, 1e12])
def test_a_tiny_penalty_still_shares_out_copies_by_their_size(m, size):
    Z, y = problem(m, 3)
    X = np.column_stack([size * Z[:, 0], 2 * size * Z[:, 0], Z[:, 1]])
    joined = reference.least_squares(X[:, ::2] * [5**0.5, 1], y, l2=1e-3)
    expected = [joined[1] / 5**0.5, 2 * joined[1] / 5**0.5, joined[2]]
    for result in (fastgd.fit(X, y, l2=1e-3), fastgd.Moments().update(X, y).fit(l2=1e-3)):
        np.testing.assert_allclose(result.coef, expected, rtol=1e-7)


def test_copies_share_equally_beside_nearly_dependent_columns():
    Z, y = problem(300, 3)
    X = np.column_stack([Z[:, 0], 2 * Z[:, 0], 1.7e9 + 1e5 * Z[:, 1], np.ones(300)])
    coef = fastgd.fit(X, y, fit_intercept=False).coef
    assert coef[1] / coef[0] == pytest.approx(0.5, rel=1e-7)


def test_a_tiny_penalty_shares_out_copies_beside_nearly_dependent_columns():
    a, b, c, noise = np.random.default_rng(0).integers(-8, 9, size=(4, 40)).astype(float)
    X = np.column_stack([a * 2**20, (a + 4096) * 2**20, b, b + c / 2**20])
    coef = fastgd.fit(X, a + b + noise / 4, l2=1e-9).coef
    assert coef[1] / coef[0] == pytest.approx(1, rel=1e-7)


def test_conjugate_gradients_converge_beside_a_large_null_space():
    X, y = problem(20, 300_000)
    result = fastgd.fit(X, y, method="fused")
    assert result.converged
    assert_close(result.predict(X), y, 1e-7, scale=y.std())


@pytest.mark.parametrize("kind", ["correlated", "nearly dependent", "huge", "tiny", "a constant"])
def test_a_float32_gram_matrix_costs_no_digits(kind):
    X, y = problem(4000, 400)
    X[:, 1:] += 0.9 * X[:, :-1]
    if kind == "nearly dependent":
        X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    X[:, 2] *= {"huge": 1e30, "tiny": 1e-30}.get(kind, 1)
    expected = reference.least_squares(X, y, sample_weight=weights(4000))
    if kind == "a constant":
        X, expected = np.column_stack([X, np.full(4000, 7)]), np.append(expected, 0)
    result = fastgd.fit(X, y, sample_weight=weights(4000))
    assert (result.converged, result.method) == (True, "gram")
    assert_close(result.theta, expected, 1e-8 if kind == "nearly dependent" else 1e-10, 0)
