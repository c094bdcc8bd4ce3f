"""Seeded problems, and the comparison that most tests make."""

import numpy as np
import pandas as pd
import pytest

import fastgd
from tests import reference

each_method = pytest.mark.parametrize("method", ["fused", "gram", "krylov"])
every_method = pytest.mark.parametrize("method", ["auto", "fused", "gram"])  # without alpha


def problem(m, n, *, seed=0, noise=0.5, dtype=float, order="C"):
    """Columns with their own means and spreads, and a noisy linear target."""
    rng = np.random.default_rng([seed, m, n])
    X = rng.normal(rng.uniform(-0.5, 0.5, n), rng.uniform(0.5, 1.5, n), (m, n))
    y = 2 + X @ rng.normal(size=n) + noise * rng.normal(size=m)
    return np.asarray(X, dtype, order), y.astype(dtype)


def weights(m):
    """Uneven, with zeros at the start and elsewhere."""
    w = np.random.default_rng(m).uniform(0.1, 3, m)
    w[:-1:7] = 0
    return w


def stable_rate(X):
    """Below the limit, since the Hessian's trace bounds its largest eigenvalue."""
    return 1 / (1 + np.square(X, dtype=float).sum() / len(X))


def assert_close(actual, expected, rtol=1e-9, scale=0.0):
    """Equal shapes, and each entry equal relative to its own size.

    An entry that may be zero, or near zero by chance, needs a ``scale`` in its own units.
    """
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    assert actual.shape == expected.shape
    size = np.maximum(np.abs(expected), scale)
    wrong = ~(np.abs(actual - expected) <= rtol * size)
    assert not wrong.any(), f"{actual[wrong][:5]} should be {expected[wrong][:5]}"


def parameter_scales(X, theta):
    """For each parameter, the size that would give it a typical effect on the predictions."""
    spread = reference.design(X, False).std(axis=0)
    typical = np.sqrt(np.mean((theta[-len(spread) :] * spread) ** 2))
    return typical / np.append(1, np.where(spread > 0, spread, np.inf))[-len(theta) :]


def assert_textbook(X, y, alpha, iters, *, method, given=None, threads=None, **options):
    """Fit X, or the same values as ``given``, and compare θ and the history with the reference."""
    path, history = reference.descend(X, y, alpha, iters, **options)
    X = X if given is None else given
    result = fastgd.fit(X, y, alpha, iters, method=method, threads=threads, **options)
    assert_close(result.theta, path[-1])
    np.testing.assert_allclose(result.cost_history, history, rtol=1e-9, atol=1e-24)
    assert method in ("auto", result.method)
    return result


HARD_CASES = [
    "timestamps", "outliers", "exact", "nearly exact", "copy", "near copy", "dummies", "constant",
    "units",
]  # fmt: skip


def hard_problem(case, m):
    """Four columns on which raw sums of products would lose some or all of their digits."""
    X, y = problem(m, 4, noise={"exact": 0, "nearly exact": 1e-4}.get(case, 0.5))
    if case == "timestamps":
        X[:, 0] = 1.7e9 + np.arange(m)
        y += np.arange(m) / 100
    elif case == "outliers":
        X[m // 5, 1], y[m // 2] = 1e12, -1e13
    elif case in ("copy", "near copy"):
        X[:, 1] = 3 * X[:, 0] + (1e-3 * X[:, 1] if case == "near copy" else 0)
    elif case == "dummies":
        X[:, :3] = X[:, :3] == X[:, :3].max(axis=1, keepdims=True)
    elif case == "constant":
        X[:, 2] = 0.1
    elif case == "units":
        X *= [1e-9, 1, 1e6, 1e12]
    return X, y


def assert_row_is_fit(fits, i, X, y, w, rows, *steps, **options):
    """Row i of some `Fits` is `fit` on those rows."""
    X, y, w = X[rows], y[rows], None if w is None else w[rows]
    if fits.theta.shape[1] > X.shape[1]:  # even if these rows start with ones
        options["fit_intercept"] = True
    expected = fastgd.fit(X, y, *steps, sample_weight=w, **options)
    # An error in a slope counts against the others' effects, and in the intercept against theirs.
    scale = parameter_scales(X, expected.theta)
    if len(scale) > X.shape[1]:
        scale[0] += np.abs(X.mean(axis=0) * expected.coef).sum()
    assert_close(fits.theta[i], expected.theta, scale=scale)
    assert_close(fits.coef[i], expected.coef, scale=scale[-X.shape[1] :])
    assert_close(fits.intercept[i], expected.intercept, scale=scale[0])
    # The residuals are known only to the rounding of the terms that they are made of.
    terms = np.abs(y).max() + np.abs(X * expected.coef).max()
    assert_close(np.sqrt(fits.cost[i]), np.sqrt(expected.cost), 5e-10, scale=1e-5 * terms)
    assert fits.converged[i] == expected.converged
    assert fits.rows[i] == (len(y) if w is None else np.count_nonzero(w))


CUTS = ["Fair", "Good", "Ideal", "Best"]


def table(m, towns=5, seed=0):
    """A pandas table with numbers, text, an ordered category and a boolean, and a noisy target."""
    rng = np.random.default_rng(seed)
    town, cut = rng.permutation(np.arange(m) % towns), rng.permutation(np.arange(m) % len(CUTS))
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=m),
            "town": [f"town {j}" for j in town],
            "rooms": rng.integers(1, 5, m),
            "cut": pd.Categorical.from_codes(cut, CUTS),
            "new": rng.random(m) < 0.3,
        }
    )
    return frame, frame["x"].to_numpy() + np.sin(town) + cut / 2 + rng.normal(size=m)


def dummies(frame, intercept=True):
    """The matrix that a pandas table stands for, with each category's 0/1 columns in its place."""
    parts, drop_first = [], intercept
    for _, column in frame.items():
        if column.dtype.kind in "biuf":
            parts.append(column)
        else:
            levels = column.astype("category").cat.remove_unused_categories()
            parts.append(pd.get_dummies(levels, drop_first=drop_first))
            drop_first = True
    return np.column_stack([part.to_numpy(float) for part in parts])
