"""Standard errors, the lasso and cross-validation."""

import warnings
from functools import partial

import celer
import glum
import numpy as np
import polars as pl
import polars_ds
import skglm
from sklearn import linear_model
from sklearn.model_selection import PredefinedSplit

import fastgd
from benchmarks.compare.tables import shape
from benchmarks.compare.timing import versus
from benchmarks.tracked.workloads import data, few_matter, words

_GAP = 1e-6  # of the cost: the duality gap that every contender has to reach on wide data
_TOLERANCES = 10.0 ** -np.arange(4, 15)


def analysis(shapes=((100_000, 100), (5000, 8))):
    for m, n in shapes:
        X, y = data(m, n)
        for job, (ours, peers, tolerance) in _jobs(X, y).items():
            time, peer, lead = versus(ours, peers, tolerance)
            yield {"job": job, "X": shape(X), "fastgd": time, "best peer": peer, "lead": lead}


def _jobs(X, y):
    table, l1 = pl.DataFrame(X).with_columns(y=y), 0.02
    l1_values, l2_values = np.geomspace(0.5, 5e-4, 100), np.geomspace(10, 1e-6, 50)
    folds = np.random.default_rng(0).integers(0, 5, len(y))
    lasso_cv = linear_model.LassoCV(alphas=l1_values, cv=PredefinedSplit(folds))
    ridge_cv = linear_model.RidgeCV(l2_values * len(y))
    lassos = {
        "scikit-learn": linear_model.Lasso(l1, precompute=True),
        "skglm": skglm.Lasso(l1),
        "glum": glum.GeneralizedLinearRegressor(alpha=l1, l1_ratio=1),
    }
    validate = partial(_validate, X, y, scale_penalty=False)
    return {
        "`summary`": (
            lambda: fastgd.summary(X, y).stderr[1:],
            {"polars-ds": partial(_report, table, "se")},
            1e-6,
        ),
        "with `hc1`": (
            lambda: fastgd.summary(X, y, errors="hc1").stderr[1:],
            {"polars-ds": partial(_report, table, "hc1")},
            1e-6,
        ),
        "one lasso": (
            lambda: fastgd.fit(X, y, l1=l1).coef,
            {name: partial(_coefficients, model, X, y) for name, model in lassos.items()},
            1e-3,
        ),
        "100 lassos × 5 folds": (
            lambda: validate(l1=l1_values, l2=0, folds=folds).errors[:, 0],
            {"`LassoCV`": lambda: lasso_cv.fit(X, y).mse_path_},
            1e-2,  # its default tolerance stops it short of the minima
        ),
        "50 ridges": (
            lambda: validate(l2=l2_values).result.coef,
            {"`RidgeCV`": partial(_coefficients, ridge_cv, X, y)},
            1e-2,
        ),
    }


def _validate(X, y, **options):
    with warnings.catch_warnings(action="ignore"):  # of the grid's edge
        return fastgd.cross_validate(X, y, **options)


def _report(table, kind):
    report = polars_ds.lin_reg_report(*table.columns[:-1], target="y", add_bias=True, std_err=kind)
    return table.select(report.alias("report")).unnest("report").to_series(2).to_numpy()[:-1]


def _coefficients(model, X, y):
    return model.fit(X, y).coef_


def wide_lasso():
    for X, y in (few_matter(data(1000, 20_000)[0]), few_matter(words(50_000, 100_000)[0])):
        largest = np.abs(X.T @ (y - y.mean())).max() / len(y)
        columns = np.asfortranarray(X) if isinstance(X, np.ndarray) else X.tocsc()
        for share in (0.1, 0.01):
            l1 = share * largest
            peers = {
                name: _to_gap(partial(_peer_lasso, kind, columns, y, l1), X, y, l1)
                for name, kind in [
                    ("scikit-learn", partial(linear_model.Lasso, max_iter=10**5)),
                    ("skglm", skglm.Lasso),
                    ("celer", celer.Lasso),
                ]
            }
            ours = _to_gap(
                lambda tol, X=X, y=y, l1=l1: fastgd.fit(X, y, l1=l1, tol=tol).coef, X, y, l1
            )
            time, peer, lead = versus(ours, {k: run for k, run in peers.items() if run}, 1e-2)
            row = {"X": shape(X), "l1": f"{share:g} of the largest"}
            row["slopes not 0"] = f"{np.count_nonzero(ours()):,}"
            yield row | {"fastgd": time, "best peer": peer, "lead": lead}


def _peer_lasso(kind, X, y, l1, tol):
    with warnings.catch_warnings(action="ignore"):
        return kind(alpha=l1, tol=tol).fit(X, y).coef_


def _to_gap(solve, X, y, l1):
    """The solver at the loosest tolerance that reaches the gap, or None if none does."""
    for tol in _TOLERANCES:
        coef = solve(tol)
        residuals = y - X @ coef
        residuals -= residuals.mean()
        cost = residuals @ residuals / (2 * len(y)) + l1 * np.abs(coef).sum()
        dual = residuals * min(1, l1 * len(y) / np.abs(X.T @ residuals).max())
        if cost - dual @ (y - y.mean() - dual / 2) / len(y) <= _GAP * cost:
            return partial(solve, tol)
    return None
