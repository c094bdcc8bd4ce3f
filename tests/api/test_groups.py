"""`fit_groups` gives what `fit` would on each group."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

import fastgd
from tests import reference
from tests.cases import HARD_CASES, assert_close, assert_row_is_fit, hard_problem, problem, weights

X, Y = problem(600, 3)
KEYS = np.random.default_rng(0).integers(0, 7, 600)


def check(X, y, keys, *steps, sample_weight=None, **options):
    fits = fastgd.fit_groups(X, y, keys, *steps, sample_weight=sample_weight, **options)
    assert fits.keys.tolist() == sorted(set(keys))
    for i, key in enumerate(fits.keys):
        assert_row_is_fit(fits, i, X, y, sample_weight, keys == key, *steps, **options)
    return fits


@pytest.mark.parametrize("steps", [(), (0.05, 40), (0.1,)], ids=str)
@pytest.mark.parametrize(
    "options",
    [{}, {"l2": 0.3}, {"fit_intercept": False}, {"standardize": True}, {"theta0": [1, 2, 3, 4]}],
    ids=str,
)
def test_options(steps, options):
    check(X, Y, KEYS, *steps, **options)
    check(X, Y, KEYS, *steps, **options, sample_weight=weights(600))


def test_against_the_reference():
    fits = fastgd.fit_groups(X, Y, KEYS)
    assert_close(
        fits.theta, [reference.least_squares(X[k == KEYS], Y[k == KEYS]) for k in range(7)]
    )
    assert fits.rows.tolist() == np.bincount(KEYS).tolist()
    assert fits.converged.all()


@pytest.mark.parametrize("options", [{}, {"l2": 1e-3}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("case", HARD_CASES)
def test_hard_groups(case, options):
    keys = np.random.default_rng(1).permutation(
        np.repeat(np.arange(9), [1, 2, 3, 4, 5, 6, 30, 49, 2900])
    )
    check(*hard_problem(case, 3000), keys, **options)


@pytest.mark.parametrize("case", ["exact", "copy", "dummies", "constant", "timestamps"])
def test_common_hard_cases_stay_in_compiled_code(case, monkeypatch):
    monkeypatch.setattr("fastgd._data.dataset.DataInMemory.cut", None)
    X, y = hard_problem(case, 900)
    keys = np.minimum(np.arange(900) // 2, np.arange(900) % 4 + 20)  # twenty have only two rows
    assert fastgd.fit_groups(X, y, keys).converged.all()
    assert np.isfinite(fastgd.fit_groups(X, y, keys, 0.1, 300, standardize=True).cost).all()


def test_steps_towards_an_exact_fit_keep_the_digits_of_the_cost():
    X, y = problem(600, 3, noise=1e-5)
    assert check(X, y, KEYS, 0.2, 900, sample_weight=weights(600)).cost.max() < 1e-9


def test_the_intercept_is_settled_for_the_whole_of_x():
    A = reference.design(X)
    fits = check(A, Y, KEYS)
    assert not fits.coef[:, 0].any()
    check(A, Y, KEYS, 0.1, 20, theta0=[1, 2, 3, 4], standardize=True)
    A[KEYS == 3, 0] = 2
    assert (
        check(A, Y, KEYS, fit_intercept=True).theta.shape
        == fastgd.fit_groups(A, Y, KEYS).theta.shape
        == (7, 5)
    )


def test_a_group_that_diverges_is_named_and_loses_no_other():
    steep = np.where(np.isin(KEYS, (2, 5))[:, None], 100 * X, X)
    with pytest.warns(fastgd.ConvergenceWarning, match=r"NaN for 2 groups \('c', 'f'\)") as caught:
        fits = fastgd.fit_groups(steep, Y, np.array([*"abcdefg"])[KEYS], 0.1, 50)
    assert [warning.filename for warning in caught] == [__file__]
    lost = np.isin(range(7), (2, 5))
    assert np.isnan(fits.theta[lost]).all()
    assert np.isnan(fits.cost[lost]).all()
    assert not fits.converged[lost].any()
    assert (fits.theta[~lost] == fastgd.fit_groups(X, Y, KEYS, 0.1, 50).theta[~lost]).all()


def test_a_rate_just_above_the_limit_diverges_as_in_fit():
    alpha = fastgd.learning_rate(X).limit * (1 + 1e-8)
    with pytest.raises(fastgd.DivergenceError):
        fastgd.fit(X, Y, alpha, 5000)
    with pytest.warns(fastgd.ConvergenceWarning, match="NaN for 1 group"):
        assert np.isnan(fastgd.fit_groups(X, Y, np.zeros(600), alpha, 5000).cost)


def test_groups_that_stop_short_are_named_and_kept():
    with pytest.warns(fastgd.ConvergenceWarning, match=r"not converged for 7 groups \(0, 1,"):
        fits = fastgd.fit_groups(X, Y, KEYS, 0.01, 5, tol=1e-6)
    assert (fits.theta == fastgd.fit_groups(X, Y, KEYS, 0.01, 5).theta).all()


def test_a_group_without_weight_is_nan():
    fits = fastgd.fit_groups(X, Y, KEYS, sample_weight=KEYS != 4, fit_intercept=False)
    assert (np.isnan(fits.intercept) == (fits.rows == 0)).all()
    assert np.isnan(fits.cost).tolist() == (~fits.converged).tolist() == [k == 4 for k in range(7)]


WORDS = np.array(["pear", "fig", "é", "", "apple", "fig ", "Fig"])[KEYS]
WORDS_IN_ARROW = pa.array(WORDS.tolist())


@pytest.mark.parametrize(
    "keys",
    [
        KEYS * 10**15 - 3,
        (KEYS - 3).astype(np.int8),
        KEYS.astype(np.uint64) + 2**63,
        KEYS.astype(">i4"),
        np.where(KEYS == 0, -0.0, (KEYS - 1) / 2),
        KEYS > 2,
        np.datetime64("2020-01-01") + KEYS,
        np.column_stack([KEYS, KEYS])[:, 1:],
        WORDS,
        WORDS[::-1],
        WORDS.tolist(),
        WORDS.astype(object),
        WORDS.astype(np.dtypes.StringDType()),
        pd.Series(WORDS),
        pd.Series(KEYS, dtype="Int64"),
        pd.Categorical(WORDS, ["unused", *set(WORDS)]),
        pd.DataFrame({"key": WORDS}),
        pl.Series(WORDS),
        pl.Series(WORDS).cast(pl.Categorical),
        pl.Series(KEYS),
        WORDS_IN_ARROW,
        pa.chunked_array(
            [WORDS_IN_ARROW[:3].dictionary_encode(), WORDS_IN_ARROW[3:].dictionary_encode()]
        ),
    ],
    ids=lambda keys: f"{type(keys).__name__} {getattr(keys, 'dtype', '')}",
)
def test_kinds_of_key(keys):
    plain = np.asarray(keys).ravel()
    labels, codes = np.unique(plain, return_inverse=True)
    fits = fastgd.fit_groups(X, Y, keys)
    assert fits.keys.tolist() == labels.tolist()
    assert (fits.theta == fastgd.fit_groups(X, Y, codes).theta).all()
    expected = (reference.design(X) * fits.theta[codes]).sum(axis=1)
    assert_close(fits.predict(X, keys), expected, scale=1)
    assert_close(
        fits.predict(X[:3], plain[:3].tolist() if plain.dtype.kind != "M" else plain[:3]),
        expected[:3],
        scale=1,
    )


@pytest.mark.parametrize(
    "keys",
    [
        [1.0, 2.0, np.nan],
        ["a", "b", None],
        ["a", "b", np.nan],
        np.array(["2020", "2021", "NaT"], "M8[D]"),
        pd.Series(["a", "b", None]),
        pd.Series(["a", "b", pd.NA], dtype=object),
        pd.Categorical(["a", "b", None]),
        pl.Series(["a", "b", None]),
        pl.Series([1, 2, None]),
        pa.array(["a", "b", None]),
        pa.array([1, 2, None]).dictionary_encode(),
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_a_missing_key_is_an_error(keys):
    with pytest.raises(ValueError, match="groups has a missing value at row 2"):
        fastgd.fit_groups(X[:3], Y[:3], keys)


def test_tables_and_several_targets():
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    targets = np.column_stack([Y, X[:, 0] ** 2])
    fits = fastgd.fit_groups(table, targets, WORDS, l2=0.1)
    assert fits.feature_names == ("a", "b", "c")
    chosen = fits.keys[2] == WORDS
    expected = fastgd.fit(X[chosen], targets[chosen], l2=0.1)
    for name in ("theta", "coef", "intercept", "cost"):
        assert_close(getattr(fits, name)[2], getattr(expected, name))
    predictions = fits.predict(
        pl.DataFrame({name: table[name].to_numpy() for name in "cab"}), WORDS
    )
    assert_close(predictions[chosen], expected.predict(X[chosen]))
    with pytest.raises(ValueError, match="read-only"):
        fits.theta[0] = 0


def test_wide_groups():
    check(*problem(3000, 70), np.minimum(np.arange(3000) // 90, 2))


def test_bad_input():
    fits, holed = fastgd.fit_groups(X, Y, KEYS), X.copy()
    holed[7, 1] = np.nan
    for call, message in [
        (lambda: fastgd.fit_groups(holed, Y, KEYS), "NaN.* row 7, column 1"),
        (lambda: fastgd.fit_groups(holed, Y, KEYS, sample_weight=weights(600)), "row 7, column 1"),
        (
            lambda: fastgd.fit_groups(X, Y * np.where(KEYS == 3, 1e200, 1), KEYS),
            "In group 3: .*overflow",
        ),
        (lambda: fastgd.fit_groups(X, Y, KEYS[1:]), "X has 600 rows but groups has 599"),
        (lambda: fastgd.fit_groups(X, Y, X), "one label for each row"),
        (lambda: fastgd.fit_groups(X, Y, pd.DataFrame(X)), "groups must be one column"),
        (lambda: fastgd.fit_groups(X, Y, "town"), "the column itself"),
        (lambda: fastgd.fit_groups(X, Y, ["a", 1] * 300), "labels of one type"),
        (lambda: fastgd.fit_groups(sp.csr_array(X), Y, KEYS), r"\.toarray\(\)"),
        (lambda: fastgd.fit_groups(X, pd.Series(Y), pd.Series(KEYS)[::-1]), "different indexes"),
        (lambda: fastgd.fit_groups(X, Y, KEYS, 0.1, 5, theta0=[1, 2]), "^theta0 must have shape"),
        (lambda: fits.predict(X[:2], [1, 9]), r"1 key \(9\), for which there is no model"),
        (lambda: fits.predict(X[:1], ["1"]), r"1 key \('1'\), for which there is no model"),
        (lambda: fits.predict(X[:, :2], KEYS), r"shape \(rows, 3\)"),
        (lambda: fits.predict(holed, KEYS), "row 7, column 1"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_the_summary_escapes_keys():
    lines = repr(fastgd.fit_groups(X, Y, [f"\x1b{key}" for key in KEYS])).splitlines()
    assert lines[0] == "Fits: 7 models, 7 converged"
    assert [line.split()[0] for line in lines[3:6]] == ["\\x1b2", "...", "\\x1b4"]


def test_large_data_takes_little_memory_and_gives_the_same_bits_on_any_threads():
    X, y = problem(1_000_000, 4)
    keys = np.random.default_rng(0).integers(0, 6000, len(y)) ** 3  # too far apart for a table
    keys[::2] = 0
    alone = fastgd.fit_groups(X, y, keys, threads=1)
    assert (fastgd.fit_groups(X, y, keys).theta == alone.theta).all()
    for i in (0, 1, -1):
        assert_row_is_fit(alone, i, X, y, None, keys == alone.keys[i])
    tracemalloc.start()
    fastgd.fit_groups(X, y, keys)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


def test_groups_whose_matrices_are_made_a_few_at_a_time(monkeypatch):
    expected = fastgd.fit_groups(X, Y, np.arange(600) % 50)
    monkeypatch.setattr("fastgd._solvers.groups._ALWAYS_ACCEPTABLE", 1)
    assert (fastgd.fit_groups(X, Y, np.arange(600) % 50).theta == expected.theta).all()


@pytest.mark.parametrize(
    ("steps", "remedy"),
    [
        ((np.full(9, 0.01), 5), "Raise iters, pass"),
        ((np.full(5, 0.01),), "Pass more rates"),
        ((None, 0), r"Raise iters\.$"),
    ],
)
def test_a_fit_that_stops_short_gets_the_same_advice_as_from_fit(steps, remedy):
    with pytest.warns(fastgd.ConvergenceWarning, match=remedy):
        fastgd.fit(X, Y, *steps, tol=1e-8)
    with pytest.warns(fastgd.ConvergenceWarning, match=remedy):
        fastgd.fit_groups(X, Y, KEYS, *steps, tol=1e-8)
