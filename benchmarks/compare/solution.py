"""Without alpha."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearnex.linear_model import LinearRegression as IntelLinearRegression

import fastgd
from benchmarks.compare.entries import estimate, lstsq
from benchmarks.compare.tables import Seconds, shape
from benchmarks.compare.timing import error, versus
from benchmarks.tracked.workloads import STEPS, data, rows, words
from tests.api.test_published import NIST, nist_digits

_ACCURACY = 1e-8  # of θ, relative to its largest entry


def _theta(X, y, **options):
    return fastgd.fit(X, y, **options).theta


def _peers(X, y, expected):
    """Every peer that can reach the accuracy, each at the loosest tolerance that does."""
    tolerances = 10.0 ** -np.arange(6, 14)
    settings = {
        "LinearRegression": [LinearRegression()],
        "Ridge cholesky": [Ridge(0, solver="cholesky")],
        "Ridge lsqr": [Ridge(0, solver="lsqr", tol=tol) for tol in tolerances],
        "Ridge sparse_cg": [Ridge(0, solver="sparse_cg", tol=tol) for tol in tolerances],
        "intelex": [IntelLinearRegression()],
        "glum": [GeneralizedLinearRegressor(alpha=0, gradient_tol=tol) for tol in tolerances[::3]],
    }
    peers = {"lstsq": partial(lstsq, X, y)}
    for name, estimators in settings.items():
        for run in (partial(estimate, estimator, X, y) for estimator in estimators):
            if error(run(), expected) <= _ACCURACY:
                peers[name] = run
                break
    return peers


def solution(cases=((1, 0), (80, 0.9), (500, 0), (1000, 0), (1000, 0.9))):
    for n, correlation in cases:
        X, y = data(rows(n), n, correlation=correlation)
        expected = lstsq(X, y)
        peers = _peers(X, y, expected)
        ours, peer, lead = versus(partial(_theta, X, y), peers, _ACCURACY, expected)
        row = {"X": shape(X), "columns": "correlated" if correlation else "independent"}
        yield row | {"fastgd": ours, "best peer": peer, "lead": lead}


def nist():
    folder = os.environ.get("FASTGD_REFERENCE_DATA")
    if not folder:
        raise FileNotFoundError("FASTGD_REFERENCE_DATA must name the folder that has NIST's files")
    digits = {name: nist_digits(Path(folder, "nist", f"{name}.dat")) for name in NIST}
    for i, solver in enumerate(("fastgd", "`lstsq`")):
        yield {"": solver} | {name: f"{max(pair[i], 0):.1f}" for name, pair in digits.items()}


def sparse():
    for m, n, entries in [(10**6, 10**5, 2e7), (4 * 10**6, 1000, 2e7), (50_000, 10**6, 2e7)]:
        X = scipy.sparse.random_array((m, n), density=entries / m / n, format="csr", rng=0)
        y = X @ np.ones(n)

        def products(X=X, y=y):
            slopes = np.zeros(X.shape[1])
            for _ in range(STEPS):
                slopes -= 0.01 / len(y) * (X.T @ (X @ slopes - y))
            return slopes

        fit = partial(_theta, X, y, alpha=0.01, iters=STEPS, fit_intercept=False, method="fused")
        ours, _, lead = versus(fit, {"SciPy": products}, 1e-9)
        yield {"X": shape(X), "step": Seconds(ours / STEPS), "lead": lead}


def text():
    for m, n, hashed in [(100_000, 10_000, False), (50_000, 2**18, True)]:
        X, y = words(m, n, hashed=hashed)
        row = {"X": shape(X), "columns": "hashed" if hashed else "TF-IDF"}
        for penalty in (0.1, 10):
            expected = _theta(X, y, l2=penalty / m, tol=1e-12)
            peers = {}
            for solver in ("lsqr", "sparse_cg"):
                ridges = (
                    Ridge(penalty, solver=solver, tol=10.0**-e) for e in np.arange(8, 13, 0.5)
                )
                runs = (partial(estimate, ridge, X, y) for ridge in ridges)
                peers[solver] = next(run for run in runs if error(run(), expected) <= _ACCURACY)
            ours, _, lead = versus(
                partial(_theta, X, y, l2=penalty / m), peers, _ACCURACY, expected
            )
            row[f"`Ridge({penalty})`"] = f"{lead} ({ours})"
        yield row
