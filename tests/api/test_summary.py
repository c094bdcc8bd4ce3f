"""`summary`, against statsmodels and NIST."""

import html
import pickle
import re
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm

import fastgd
from tests import reference
from tests.api.test_published import NIST
from tests.cases import dummies, problem, table, weights

FIELDS = {
    "theta": "params",
    "stderr": "bse",
    "t": "tvalues",
    "p": "pvalues",
    "r2": "rsquared",
    "adjusted_r2": "rsquared_adj",
    "f": "fvalue",
    "f_p": "f_pvalue",
    "df": "df_resid",
    "rows": "nobs",
}
KINDS = {"classical": "nonrobust", "hc1": "HC1", "hc3": "HC3"}
every_kind = pytest.mark.parametrize("errors", KINDS)


def peer(A, y, w=None, errors="classical"):
    w = np.ones(len(y)) if w is None else w
    return sm.WLS(y[w > 0], A[w > 0], w[w > 0]).fit(cov_type=KINDS[errors], use_t=True)


def assert_agrees(ours, theirs, fields=FIELDS):
    pairs = {name: getattr(theirs, FIELDS[name]) for name in fields}
    pairs |= {"interval": theirs.conf_int(1 - ours.level), "sigma": np.sqrt(theirs.scale)}
    for name, expected in pairs.items():
        np.testing.assert_allclose(getattr(ours, name), expected, 1e-8, 1e-200, err_msg=name)
    np.testing.assert_allclose(ours.covariance, theirs.cov_params(), 1e-8, 1e-14)


@every_kind
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("m", [80, 6000])
def test_a_table_agrees_with_statsmodels(m, weighted, errors):
    frame, y = table(m, towns=m // 170 + 5)
    A, w = reference.design(dummies(frame)), 7 * weights(m) if weighted else None
    ours, theirs = (
        fastgd.summary(frame, y, errors=errors, level=0.9, sample_weight=w),
        peer(A, y, w, errors),
    )
    assert_agrees(ours, theirs)
    assert ours.names[:3] == ("intercept", "x", "town[town 1]")
    expected = theirs.get_prediction(A[:9], weights=np.full(9, 2.0)).conf_int(obs=True, alpha=0.1)
    np.testing.assert_allclose(ours.predict_interval(frame[:9], np.full(9, 2)), expected, 1e-8)
    np.testing.assert_allclose(
        ours.predict_interval(frame.iloc[3]), ours.predict_interval(frame)[3]
    )


@every_kind
@pytest.mark.parametrize("kind", ["sparse", "ones", "no intercept", "Dask", "timestamps"])
def test_other_inputs(kind, errors):
    (X, y), w = problem(300, 3), weights(300)
    given, A, options = X, reference.design(X), {}
    if kind == "sparse":
        A = reference.design(X * (X > 0))
        given = sp.csr_array(A[:, 1:])
    elif kind == "ones":
        given = A
    elif kind == "no intercept":
        A, options = X, {"fit_intercept": False}
    elif kind == "Dask":
        given = dd.from_pandas(pd.DataFrame(X, columns=list("abc")), npartitions=3)
    elif kind == "timestamps":
        given = X + 1e9
        theirs = peer(reference.design(given - 1e9), y, w, errors)
        ours = fastgd.summary(given, y, errors=errors, sample_weight=w)
        np.testing.assert_allclose(
            [*ours.stderr[1:], ours.f], [*theirs.bse[1:], theirs.fvalue], 1e-8
        )
        return
    assert_agrees(
        fastgd.summary(given, y, errors=errors, sample_weight=w, **options), peer(A, y, w, errors)
    )


def test_a_full_set_of_levels_counts_as_a_constant():
    frame, y = table(80)
    assert_agrees(fastgd.summary(frame, y, fit_intercept=False), peer(dummies(frame, False), y))
    robust = [
        fastgd.summary(frame, y, errors="hc1", fit_intercept=given).f for given in (False, True)
    ]
    assert robust[0] == pytest.approx(robust[1])


def test_moments_and_gaps():
    frame, y = table(80)
    frame.loc[5, "x"], w = np.nan, 1e40 * weights(80)
    kept = frame.index != 5
    theirs = peer(reference.design(dummies(frame[kept])), y[kept], w[kept])
    moments = fastgd.Moments()
    for rows in (slice(30), slice(30, 80)):
        moments.update(frame[rows], y[rows], w[rows], missing="drop")
    for ours in (
        fastgd.summary(moments),
        fastgd.summary(frame, y, sample_weight=w, missing="drop"),
    ):
        assert_agrees(pickle.loads(pickle.dumps(ours)), theirs)
        np.testing.assert_array_equal(np.isnan(ours.predict_interval(frame)[:, 0]), ~kept)
    with pytest.raises(ValueError, match="cannot be read again"):
        fastgd.summary(moments, errors="hc1")


@every_kind
@pytest.mark.parametrize(
    ("extra", "unidentified"),
    [
        (lambda X: X[:, 0], [1, 4]),
        (lambda X: 0 * X[:, 0], [4]),
        (lambda X: 5 + 0 * X[:, 0], [0, 4]),
        (lambda X: 1 - X[:, 1], [0, 2, 4]),
    ],
    ids=["a copy", "zeros", "a constant", "a complement"],
)
def test_what_cannot_be_identified_is_marked(extra, unidentified, errors):
    X, y = problem(50, 3)
    wider = np.column_stack([X, extra(X)])
    ours, plain = fastgd.summary(wider, y, errors=errors), fastgd.summary(X, y, errors=errors)
    assert np.flatnonzero(~ours.identified).tolist() == unidentified
    assert np.isnan([ours.stderr[unidentified], ours.p[unidentified]]).all()
    np.testing.assert_allclose(ours.stderr[ours.identified], plain.stderr[ours.identified[:4]])
    np.testing.assert_allclose([ours.df, ours.f, ours.sigma], [plain.df, plain.f, plain.sigma])
    np.testing.assert_allclose(ours.predict_interval(wider), plain.predict_interval(X))
    assert np.isnan(ours.predict_interval(wider[0] + [0, 0, 0, 1])).all()
    assert repr(ours).count("not identified") == len(unidentified)


@pytest.mark.parametrize(
    ("arguments", "options", "complaint"),
    [
        (([1, 2], [3, 5]), {}, "no degrees of freedom.* 2 rows for 2 parameters"),
        ((np.eye(3, 9), [1, 2, 3]), {}, "no degrees of freedom"),
        (([1, 2, 3], [3, 5, 6]), {"sample_weight": [1, 0, 1]}, "no degrees of freedom"),
        (([1, 2, 3], np.eye(3)), {}, "one target"),
        (([0, 0, 1], [3, 5, 6]), {"errors": "hc3"}, "decides a parameter by itself"),
        (([1, 2, 3], [3, 5, 6]), {"errors": "hc2"}, "errors must be one of"),
        (([1, 2, 3], [3, 5, 6]), {"level": 95}, "between 0 and 1"),
    ],
)
def test_errors(arguments, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        fastgd.summary(*arguments, **options)


@every_kind
def test_a_perfect_fit_and_a_constant_target(errors):
    assert fastgd.summary([1, 2, 3, 4], [3, 5, 7, 9], errors=errors).stderr.max() < 1e-14
    assert "R^2 nan" in repr(fastgd.summary([1, 2, 3, 4], [3, 3, 3, 3], errors=errors))


def test_scipy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy", None)
    with pytest.raises(ImportError, match="pip install scipy"):
        fastgd.summary([1, 2, 3], [3, 5, 6])


def test_names_stay_text():
    X, y = problem(30, 2)
    ours = fastgd.summary(pd.DataFrame(X, columns=["<b>$a$", "\x1b[2J"]), y)
    assert "\x1b" not in repr(ours)
    assert "<b>" not in ours._repr_html_()
    assert "<b>$a$" in html.unescape(re.sub("<.*?>", "", ours._repr_html_()))


def nist_digits(path):
    """For fastgd and statsmodels, the correct digits of the errors, sigma, R² and F."""
    lines = path.read_text().splitlines()
    text = "\n".join(lines[30:60])
    stderr = dict(re.findall(r"^\s*B(\d+)\s+\S+\s+(\S+)", text, re.MULTILINE))
    patterns = (
        r"Standard Deviation +([\d.E+-]+)",
        r"R-Squared +(\S+)",
        r"Regression +\S+ +\S+ +\S+ +(\S+)",
    )
    certified = [list(stderr.values()), *(re.search(p, text)[1] for p in patterns)]
    intercept, columns = "0" in stderr, np.loadtxt(lines[60:])
    X, y = columns[:, 1:], columns[:, 0]
    if X.shape[1] == 1:
        X = X ** np.arange(1, len(stderr) - intercept + 1)
    ours, theirs = (
        fastgd.summary(X, y, fit_intercept=intercept),
        sm.OLS(y, reference.design(X, intercept)).fit(),
    )

    def digits(value, expected):
        value, expected = np.asarray(value), np.array(expected, float)
        with np.errstate(all="ignore"):  # a perfect fit has errors of 0, and an infinite F
            error = (
                1 / value
                if np.isinf(expected).any()
                else np.abs(value - expected) / np.where(expected, expected, 1)
            )
        return -np.log10(max(error.max(), 1e-15))

    answers = (
        (ours.stderr, ours.sigma, ours.r2, ours.f),
        (theirs.bse, np.sqrt(theirs.scale), theirs.rsquared, theirs.fvalue),
    )
    return [list(map(digits, answer, certified, strict=True)) for answer in answers]


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("name", NIST)
def test_nist(published, name):
    ours, theirs = np.array(nist_digits(published / "nist" / f"{name}.dat"))
    # The certified values are rounded to 15 digits, so beyond 14 the order is a matter of chance.
    assert (ours >= np.minimum(theirs, 14)).all(), (ours, theirs)


def test_dependent_float32_columns_leave_the_others_identified():
    X, y = problem(200, 3)
    given = np.column_stack([X + 100, X[:, 0] + X[:, 1] + 200]).astype(np.float32)
    found = fastgd.summary(given, y)
    assert found.identified.tolist() == [True, False, False, True, False]
    assert np.isfinite(found.predict_interval(given)).all()
    assert np.isnan(found.predict_interval([100, 100, 100, 201])).all()
