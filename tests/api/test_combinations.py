"""Options and kinds of input, drawn together. Each fit is right, or is refused with a reason.

Most combinations compile a kernel of their own. So only a few are drawn here, and some hundreds
when ``test_process.py`` runs this file again with the JIT disabled.
"""

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import fastgd
from fastgd._runtime.target import COMPILED
from tests import reference
from tests.cases import assert_close, dummies, table, weights

ROWS, STEPS = 24, 7
FRAME, Y = table(ROWS, towns=3)
FRAME = FRAME[["x", "town", "new"]]

KINDS = {
    "array": lambda frame, matrix: matrix,
    "sparse": lambda frame, matrix: sp.csr_array(matrix),
    "pandas": lambda frame, matrix: frame,
    "Polars": lambda frame, matrix: pl.from_pandas(frame),
    "Dask": lambda frame, matrix: dd.from_pandas(frame, npartitions=2),
    "Moments": lambda frame, matrix: frame,
}


def sometimes(*values):
    """One of the values, or more often the first, which is the default."""
    return st.sampled_from([values[0], *values])


objectives = st.fixed_dictionaries(
    {
        "fit_intercept": sometimes(True, False),
        "l2": sometimes(0.0, 0.2),
        "l1": sometimes(0.0, 0.05),
        "scale_penalty": sometimes(False, True),
        "huber": sometimes(None, None, 0.6, "auto"),
    }
)
steps = st.fixed_dictionaries(
    {
        "alpha": st.sampled_from([0.02, np.linspace(0.03, 0.01, STEPS)]),
        "iters": st.just(STEPS),
        "standardize": sometimes(False, True),
        "momentum": sometimes(0.0, 0.7),
        "nesterov": sometimes(False, False, False, True),
        "batch_size": sometimes(None, 1, 10),
    }
)


def reasons_to_refuse(kind, method, objective, steps):
    huber, batches, momentum = objective["huber"], steps.get("batch_size"), steps.get("momentum")
    reasons = {
        "Pass momentum": steps.get("nesterov") and not momentum,
        "fixed threshold": steps and huber == "auto",
        "smaller penalty": momentum and objective["l1"],
        "only on the squared error": method in ("gram", "krylov") and (huber or batches),
        "not linear": steps and method == "krylov" and objective["l1"],
        "rows in memory": batches and kind in ("Dask", "Moments"),
        "each row's residual": huber and kind == "Moments",
    }
    return "|".join(reason for reason, applies in reasons.items() if applies)


@settings(max_examples=12 if COMPILED else 200)
@given(
    kind=st.sampled_from(list(KINDS)),
    method=sometimes("auto", "auto", "fused", "gram", "krylov"),
    weighted=st.booleans(),
    gaps=st.booleans(),
    objective=objectives,
    steps=st.just({}) | steps | steps,
)
def test_any_combination(kind, method, weighted, gaps, objective, steps):
    frame, w, kept = FRAME.copy(), weights(ROWS) if weighted else None, np.ones(ROWS, bool)
    kept[5] = not gaps
    frame.loc[~kept, "x"] = np.nan
    matrix = dummies(frame, objective["fit_intercept"])
    reading = {"sample_weight": w, "missing": "drop" if gaps else "raise"}
    X, options = KINDS[kind](frame, matrix), objective | steps | {"method": method}
    if objective["l1"] and not steps:  # a duality gap bounds the gradient only by its square root
        options["tol"] = 1e-13

    def fit():
        if kind == "Moments":
            return fastgd.Moments().update(X, Y, **reading).fit(**options)
        with dask.config.set(scheduler="sync"):
            return fastgd.fit(X, Y, **reading, **options)

    if reasons := reasons_to_refuse(kind, method, objective, steps):
        with pytest.raises(ValueError, match=reasons):
            fit()
        return

    result, data = fit(), (matrix[kept], Y[kept])
    objective = objective | {"sample_weight": w[kept] if weighted else None}
    if steps:
        path, history, cost = reference.sgd(*data, **objective, **steps)
        assert_close(result.theta, path[-1], scale=0.01)
        assert_close([*result.cost_history, result.cost], [*history, cost])
    else:
        objective["huber"] = result.huber or np.inf
        assert reference.optimality(*data, result.coef, result.intercept, **objective) < 1e-6
