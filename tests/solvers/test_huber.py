"""The minimum under Huber's loss."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import HuberRegressor

import fastgd
from fastgd._solvers.huber.target import Target
from tests import reference
from tests.cases import HARD_CASES, assert_close, dummies, hard_problem, problem, table, weights


def spoiled(y, size=30):
    rng = np.random.default_rng(0)
    return y + size * rng.random(len(y)) * (rng.random(len(y)) < 0.1)


def assert_minimum(X, y, result, tolerance=1e-7, **options):
    assert result.converged
    fit = result.coef, result.intercept
    assert reference.optimality(X, y, *fit, huber=result.huber, **options) < tolerance


def assert_scale(X, y, result, w=None):
    clipped = np.clip(result.predict(X) - y, -result.huber, result.huber)
    assert np.average(clipped**2, weights=w) == pytest.approx((result.huber / 1.35) ** 2, 1e-6)


X, Y = problem(300, 5)
Y = spoiled(Y)


@pytest.mark.parametrize("w", [None, weights(300)])
def test_auto_is_scikit_learns(w):
    peer = HuberRegressor(alpha=0, tol=1e-12, max_iter=10**4).fit(X, Y, w)
    result = fastgd.fit(X, Y, huber="auto", sample_weight=w)
    assert_close(
        [*result.theta, result.huber], [peer.intercept_, *peer.coef_, 1.35 * peer.scale_], 1e-4
    )
    assert_minimum(X, Y, result, sample_weight=w)
    assert_scale(X, Y, result, w)
    assert_close(result.cost, fastgd.cost(X, Y, result.theta, huber=result.huber, sample_weight=w))


@pytest.mark.parametrize("huber", [1e-6, 0.01, 1.0, 1e9, "auto"])
@pytest.mark.parametrize(
    "options",
    [{}, {"l2": 0.1, "fit_intercept": False}, {"l1": 0.003, "l2": 1e-3, "scale_penalty": True}],
)
def test_any_threshold_and_penalty(options, huber):
    result = fastgd.fit(X, Y, huber=huber, **options)
    assert_minimum(X, Y, result, **options)
    if huber == "auto":
        assert_scale(X, Y, result)


@pytest.mark.parametrize("huber", [0.5, "auto"])
@pytest.mark.parametrize("case", HARD_CASES)
def test_hard_columns(case, huber):
    X, y = hard_problem(case, 200)
    y = spoiled(y)
    result = fastgd.fit(X, y, huber=huber)
    if case == "exact" and huber == "auto":  # then the scale is 0
        assert_close(result.theta, fastgd.fit(*hard_problem(case, 200)).theta, 1e-7)
    else:
        assert_minimum(X, y, result, 1e-6)


def test_the_size_of_an_outlier_does_not_matter():
    first, second = (fastgd.fit(X, np.append(size, Y[1:]), huber="auto") for size in (1e3, 1e37))
    assert_close([*first.theta, first.huber], [*second.theta, second.huber], 1e-7)


def test_units_do_not_matter():
    units, plain = np.geomspace(1e-9, 1e9, 5), fastgd.fit(X, Y, huber="auto")
    result = fastgd.fit(X * units, 1e-20 * (Y + 1000), huber="auto")
    assert_close(result.coef * units * 1e20, plain.coef, 1e-7)


@pytest.mark.parametrize("seed", range(30))
def test_a_few_rows(seed):
    X, y = problem(3 + seed // 2, 1 + seed % 4, seed=seed)
    y[0] += 20
    result = fastgd.fit(X, y, huber="auto")
    assert result.converged
    peer = HuberRegressor(alpha=0, tol=1e-12, max_iter=10**4).fit(X, y)

    def objective(predictions, scale):
        z = np.abs(predictions - y) / scale
        return scale * np.mean(1 + np.where(z < 1.35, z * z, 2.7 * z - 1.35**2))

    theirs = objective(peer.predict(X), peer.scale_)
    assert objective(result.predict(X), result.huber / 1.35) <= theirs + 1e-6


def test_a_constant_target():
    for level in (0.0, 5.0):
        assert_close(
            fastgd.fit(X, np.full(300, level), huber="auto").theta, [level, 0, 0, 0, 0, 0], scale=1
        )


def test_each_target_has_its_own_threshold():
    result, alone = (
        fastgd.fit(X, np.column_stack([Y, 9 * Y]), huber="auto"),
        fastgd.fit(X, Y, huber="auto"),
    )
    assert_close(result.theta, np.outer(alone.theta, [1, 9]), 1e-7)
    assert_close(result.huber, [alone.huber, 9 * alone.huber], 1e-7)


@pytest.mark.parametrize("options", [{"huber": "auto"}, {"huber": 1.0, "l1": 0.1}])
def test_dask_data(options):
    result = fastgd.fit(da.from_array(X, (150, -1)), Y, **options)
    assert_close(result.theta, fastgd.fit(X, Y, **options).theta, 1e-7, scale=1)


def test_a_table_with_categories():
    frame, y = table(6000, towns=40)
    assert_minimum(dummies(frame), spoiled(y), fastgd.fit(frame, spoiled(y), huber="auto"))


def test_wide_sparse_data():
    X = sp.random(1500, 2500, 0.004, "csr", random_state=0)
    y = spoiled(X @ np.sin(np.arange(2500)))
    result = fastgd.fit(X, y, huber=0.5, l2=1e-3)
    assert_minimum(X.toarray(), y, result, l2=1e-3)
    assert result.n_iter < 50


def test_large_raw_data_takes_some_tens_of_passes(monkeypatch):
    X, y = problem(30_000, 20)
    X = X.cumsum(axis=1) * np.geomspace(1e-3, 1e6, 20) + 100
    passes, measure = [], Target.measure
    monkeypatch.setattr(Target, "measure", lambda *given: passes.append(1) or measure(*given))
    assert_minimum(X, spoiled(y), fastgd.fit(X, spoiled(y), huber="auto"))
    assert len(passes) < 30


def test_the_cost_its_gradient_and_its_surface():
    theta, w = np.linspace(-1, 1, 6), weights(300)
    expected = reference.cost_and_gradient(reference.design(X), Y, theta, w, huber=2.0)
    for given in (X, sp.csr_array(X), da.from_array(X, (150, -1))):
        cost, gradient = fastgd.cost_and_gradient(given, Y, theta, huber=2.0, sample_weight=w)
        assert_close([cost, *gradient], [expected[0], *expected[1]])
    surface = fastgd.cost_surface(X[:, 0], Y, [0, 1], [2, 3, 4], huber=2.0, l2=0.1)
    assert_close(surface[1, 2], fastgd.cost(X[:, 0], Y, [1, 4], huber=2.0, l2=0.1))
    with pytest.raises(ValueError, match="fixed threshold"):
        fastgd.cost(X, Y, theta, huber="auto")


def test_a_start_that_outliers_have_ruined():
    X, y = problem(3000, 2)
    mild, wild = y.copy(), y.copy()
    mild[::4], wild[::4] = 1e4, 1e20
    for huber in (1.0, "auto"):
        expected = fastgd.fit(X, mild, huber=huber).theta
        assert_close(fastgd.fit(X, wild, huber=huber).theta, expected, 1e-6)
        warm = fastgd.fit(X, wild, huber=huber, theta0=fastgd.fit(X, wild).theta)
        assert_close(warm.theta, expected, 1e-6)
    order = np.argsort(wild > 1e4, kind="stable")
    blocks = da.from_array(X[order], (1000, -1))
    assert_close(fastgd.fit(blocks, wild[order], huber="auto").theta, expected, 1e-6)


def test_noise_that_is_tiny_beside_the_trend():
    t, noise = np.arange(300.0), spoiled(X[:, 0])
    steep, flat = (fastgd.fit(t, slope * t + noise, huber="auto") for slope in (1e8, 0))
    assert_close([steep.intercept, steep.huber], [flat.intercept, flat.huber], 1e-3, scale=1)


def test_a_threshold_below_rounding_gives_least_absolute_deviations():
    assert_close(fastgd.fit(X, Y, huber=1e-20).theta, fastgd.fit(X, Y, huber=1e-9).theta, 1e-7)


def test_a_lasso_by_passes_that_crawls_still_ends_after_iters():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1)) + 1e-4 * rng.normal(size=(200, 5))
    y = X[:, 0] + rng.normal(size=200)
    with pytest.warns(fastgd.ConvergenceWarning, match="after 1 step"):
        fastgd.fit(X, y, iters=1, l1=1e-8, huber=1.0, method="fused")
