"""Text and categorical columns, which are fitted as their 0/1 columns would be."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastgd
from tests import reference
from tests.cases import CUTS, assert_close, dummies, table, weights

SMALL, LARGE = table(60), table(6000, towns=40)  # the large one is read where it lies
sizes = pytest.mark.parametrize("data", [SMALL, LARGE], ids=["small", "large"])


def polars(frame):
    return pl.from_pandas(frame).with_columns(pl.col("cut").cast(pl.String).cast(pl.Enum(CUTS)))


def in_chunks(frame):
    schema = pa.table(frame).schema
    return pa.concat_tables(
        pa.table(frame[top:][:2100].reset_index(drop=True), schema=schema)
        for top in (0, 2100, 4200)
    )


LIBRARIES = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype({"town": object, "rooms": "Int64", "new": "boolean"}),
    "pandas on Arrow": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": polars,
    "Polars' Categorical": lambda frame: polars(frame).cast({"town": pl.Categorical}),
    "Arrow": in_chunks,
}


@sizes
@pytest.mark.parametrize("library", LIBRARIES)
def test_the_fit_is_that_of_the_dummies(data, library):
    frame, y = data
    given, X = LIBRARIES[library](frame), dummies(frame)
    result = fastgd.fit(given, y)
    assert_close(result.theta, reference.least_squares(X, y))
    assert result.feature_names[:2] == ("x", "town[town 1]")
    assert result.feature_names[-5:] == ("rooms", "cut[Good]", "cut[Ideal]", "cut[Best]", "new")
    assert result.levels["cut"] == tuple(CUTS)
    assert_close(result.predict(given), result.predict(X))
    assert_close(fastgd.fit(frame, y).predict(given), result.predict(X))


@pytest.mark.parametrize("method", ["fused", "gram", "krylov"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"standardize": True, "l2": 0.1},
        {"fit_intercept": False},
        {"sample_weight": weights(6000)},
    ],
    ids=",".join,
)
def test_every_method_and_option(method, options):
    frame, y = LARGE
    X = dummies(frame, options.get("fit_intercept", True))
    path, history = reference.descend(X, y, 0.1, 60, **options)
    result = fastgd.fit(frame, y, 0.1, 60, method=method, **options)
    assert_close(result.theta, path[-1])
    assert_close(result.cost_history, history)
    options = {name: value for name, value in options.items() if name != "standardize"}
    solution = fastgd.fit(frame, y, method=method, **options)
    assert_close(solution.theta, reference.least_squares(X, y, **options), 1e-7)


@sizes
def test_the_other_functions(data):
    frame, y = data
    X, w = dummies(frame), weights(len(y))
    theta = np.sin(np.arange(1 + X.shape[1]))
    value, gradient = fastgd.cost_and_gradient(X, y, theta, sample_weight=w)
    assert fastgd.cost(frame, y, theta, sample_weight=w) == pytest.approx(value)
    assert_close(fastgd.cost_and_gradient(frame, y, theta, sample_weight=w)[1], gradient)
    assert_close(fastgd.learning_rate(frame), fastgd.learning_rate(X))
    result = fastgd.fit(frame, np.column_stack([y, y**2]))
    assert_close(result.theta[:, 1], reference.least_squares(X, y**2))
    assert_close(
        result.score(frame, np.column_stack([y, -y])), result.score(X, np.column_stack([y, -y]))
    )


@sizes
def test_groups_and_windows(data):
    frame, y = data
    X, groups = dummies(frame), np.arange(len(y)) % 2
    fits = fastgd.fit_groups(frame, y, groups)
    assert_close(fits.theta, fastgd.fit_groups(X, y, groups).theta)
    assert_close(fits.predict(frame, groups), fits.predict(X, groups))
    assert fits.feature_names == fastgd.fit(frame, y).feature_names
    last = fastgd.fit_rolling(frame[:60], y[:60], 50, fit_intercept=False).theta[-1]
    assert_close(
        last, fastgd.fit(dummies(frame[:60], False)[10:], y[10:60], fit_intercept=False).theta
    )


def test_numbers_that_a_category_determines_and_timestamps():
    frame, y = LARGE
    frame = frame.assign(x=frame["x"] + 1.7e9, size=frame["town"].str[5:].astype(float) / 10)
    result, expected = fastgd.fit(frame, y), fastgd.fit(dummies(frame), y)
    assert result.converged
    assert_close(result.coef, expected.coef)


def test_a_level_that_has_all_the_weight():
    frame, y = LARGE
    w = weights(len(y)) * (frame["cut"] == "Ideal").to_numpy()
    result = fastgd.fit(frame, y, sample_weight=w)
    assert_close(result.theta, fastgd.fit(dummies(frame), y, sample_weight=w).theta)
    assert not result.coef[-4:-1].any()


def test_many_levels_need_no_matrix():
    frame, y = table(90_000, towns=30_000)
    result = fastgd.fit(frame[["x", "town"]], y)
    within = frame[["x"]].assign(y=y).groupby(frame["town"]).transform("mean")
    x, rest = frame["x"] - within["x"], y - within["y"]
    assert result.coef[0] == pytest.approx(x @ rest / (x @ x), rel=1e-7)
    assert len(result.coef) == 30_000


def test_only_the_levels_that_occur_count():
    kinds = pd.Categorical(list("dbdb"), categories=list("edcba"))
    result = fastgd.fit(pd.DataFrame({"kind": kinds, "one": ["same"] * 4}), [1, 4, 3, 6])
    assert (result.feature_names, result.levels) == (
        ("kind[b]",),
        {"kind": ("d", "b"), "one": ("same",)},
    )
    assert_close(result.theta, [2, 3])


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([10, 2, 10, 2], ("x[10]",)),
        ([0.5, 2.0, 0.5, 2.0], ("x[2]",)),
        ([False, True, False, True], ("x[True]",)),
        (pd.to_datetime(["2030-01-01", "2030-02-01"] * 2), ("x[2030-02-01]",)),
        (pd.cut([1, 9, 2, 8], [0, 5, 10]), ("x[(5, 10]]",)),
    ],
    ids=["integers", "floats", "booleans", "dates", "intervals"],
)
def test_labels_of_any_type(labels, names, tmp_path):
    frame = pd.DataFrame({"x": pd.Categorical(labels)})
    fastgd.fit(frame, [1, 4, 3, 6]).save(tmp_path / "model")
    result = fastgd.load(tmp_path / "model")
    assert result.feature_names == names
    assert_close(result.predict(pd.DataFrame({"x": labels})), [2, 5, 2, 5])


@sizes
def test_predict_takes_any_subset_of_the_levels(data):
    frame, y = data
    result = fastgd.fit(frame, y)
    rows = (frame["cut"] != "Fair") & (frame["town"] != "town 1")
    subset = frame[rows].astype({"cut": str, "town": "category"}).iloc[:, ::-1]
    assert_close(result.predict(subset), result.predict(frame)[rows])
    assert result.predict(frame.iloc[7]) == pytest.approx(result.predict(frame)[7])
    assert result.predict(frame[:0]).shape == (0,)
    with pytest.raises(ValueError, match=r"'town' has 1 level .*: 'Atlantis'. It knows 'town 0'"):
        result.predict(frame.replace({"town 3": "Atlantis"}))


def test_a_model_of_one_category_takes_bare_labels():
    result = fastgd.fit(pd.Series(list("abab"), name="kind"), [1, 4, 3, 6])
    assert result.predict("b") == pytest.approx(5)
    for labels in (["b", "a"], np.array(["b", "a"]), pl.Series(["b", "a"])):
        assert_close(result.predict(labels), [5, 2])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("column", "error", "cause"),
    [
        (["1.5", "2", "n.a.", "4", "5", "6"], TypeError, "mostly numbers.* 'n.a.' at row 2"),
        (["1", "2", "1", "2", "1", "2"], TypeError, "numbers as text"),
        (list("abcdef"), TypeError, "6 different texts in 6 rows, as an identifier"),
        ([*"abab", None, "a"], ValueError, "missing value at row 4"),
    ],
)
def test_text_that_is_no_category(library, column, error, cause):
    with pytest.raises(error, match=cause) as caught:
        fastgd.fit(library({"x": np.arange(6), "odd": column}), np.arange(6))
    assert "'odd'" in str(caught.value)


def test_the_limit_on_levels(monkeypatch):
    monkeypatch.setattr("fastgd._data.conversion.categories.MOST_LEVELS", 30)
    frame, y = LARGE
    for given in (frame, frame.astype({"town": "category"})):
        with pytest.raises(ValueError, match="'town' has more than 30 levels"):
            fastgd.fit(given, y)


def test_a_feature_named_like_a_level_is_refused():
    with pytest.raises(ValueError, match=r"more than one column called 'a\[y\]'"):
        fastgd.fit(pd.DataFrame({"a": list("xyxy"), "a[y]": [1, 2, 3, 4]}), [1, 2, 3, 4])


def sorted_pieces(data):
    """The table in an order in which each piece has levels of its own, and the baselines last."""
    frame, y = data
    order = np.argsort(frame["town"].to_numpy(), kind="stable")[::-1]
    return frame.iloc[order].reset_index(drop=True), y[order]


@sizes
@pytest.mark.parametrize("intercept", [True, False])
def test_moments_gather_the_levels_of_their_pieces(data, intercept):
    frame, y = sorted_pieces(data)
    w, m = weights(len(y)) + 0.1, len(y)
    cuts = [slice(1), slice(1, m // 10), slice(m // 10, m - 3), slice(m - 3, m)]
    parts = [
        fastgd.Moments().update(frame[rows].iloc[:, :: (-1) ** j], y[rows], w[rows])
        for j, rows in enumerate(cuts)
    ]
    moments = pickle.loads(pickle.dumps(parts[0] + parts[1])) + (parts[3] + parts[2])
    result, expected = (
        moments.fit(fit_intercept=intercept),
        fastgd.fit(frame, y, sample_weight=w, fit_intercept=intercept),
    )
    assert result.feature_names == expected.feature_names
    assert_close(result.theta, expected.theta)
    assert_close(result.predict(frame), expected.predict(frame))
    rows = cuts[2]
    assert expected.score(parts[2]) == pytest.approx(expected.score(frame[rows], y[rows], w[rows]))


def test_pieces_with_one_level_each_and_categories_of_their_own():
    moments = fastgd.Moments()
    for label, y in ((10, [5, 7]), (2, [1, 3]), (9, [4, 4])):
        moments.update(pd.DataFrame({"size": pd.Categorical([label] * 2)}), y)
    assert moments.fit().feature_names == ("size[9]", "size[10]")
    assert_close(moments.fit().theta, [2, 2, 4])
    with pytest.raises(TypeError, match="labels in some pieces and numbers in others"):
        moments.update(pd.DataFrame({"size": [1, 2]}), [1, 2])


def test_moments_refuse_identifiers_and_too_many_levels():
    moments = fastgd.Moments()
    for piece in ("abc", "def"):
        moments.update(pd.DataFrame({"id": list(piece)}), [1, 2, 3])
    with pytest.raises(TypeError, match="identifier"):
        moments.fit()
    with pytest.raises(ValueError, match="5,000 levels of X's column 'town'"):
        fastgd.Moments().update(*table(15_000, towns=5000))


@pytest.mark.parametrize("method", ["auto", "fused", "too wide"])
@pytest.mark.parametrize("intercept", [True, False])
def test_dask_partitions_bring_their_own_levels(method, intercept, monkeypatch):
    frame, y = sorted_pieces(SMALL)
    lazy = dd.from_pandas(frame.assign(y=y), npartitions=4)
    X, options = lazy[list(frame)], {"fit_intercept": intercept}
    if method == "too wide":
        monkeypatch.setattr("fastgd._runtime.memory.suits_r_factor", lambda n: n < 8)
        method = "auto"
    result, expected = (
        fastgd.fit(X, lazy["y"], 0.1, 3, method=method, **options),
        fastgd.fit(frame, y, 0.1, 3, **options),
    )
    assert result.feature_names == expected.feature_names
    assert_close(result.theta, expected.theta)
    assert fastgd.cost(X, lazy["y"], result.theta, **options) == pytest.approx(expected.cost)
    assert result.score(X, lazy["y"]) == pytest.approx(expected.score(frame, y))


def test_predictions_can_be_assigned_to_a_dask_frame():
    frame, y = SMALL
    result = fastgd.fit(frame, y)
    lazy = dd.from_pandas(frame, npartitions=3).query("rooms > 1")
    scored = lazy.assign(prediction=result.predict(lazy)).compute()
    assert_close(scored["prediction"], result.predict(frame.query("rooms > 1")))


def test_orders_that_conflict_are_sorted_whichever_piece_comes_first():
    for orders in (["cb", "da"], ["cba", "bac"]):
        parts = [
            fastgd.Moments().update(
                pd.Series(pd.Categorical([*order], [*order])), range(len(order))
            )
            for order in orders
        ]
        for moments in (parts[0] + parts[1], parts[1] + parts[0]):
            assert list(moments.fit().levels["x1"]) == sorted({*"".join(orders)})


def test_large_integers_beside_a_null_and_narrow_indices_in_chunks():
    labels = [None, *(10**17 + j % 3 for j in range(9))]
    column = pa.array(labels).dictionary_encode(null_encoding="encode")
    result = fastgd.fit(pa.table({"c": column}), range(10), missing="drop")
    assert result.levels["c"] == (10**17, 10**17 + 1, 10**17 + 2)
    assert_close(result.predict(pl.DataFrame({"c": labels}))[1:4], [4, 5, 6])
    chunks = [
        pa.DictionaryArray.from_arrays(np.arange(100, dtype="i1"), np.arange(100) + j)
        for j in (0, 100)
    ]
    assert len(fastgd.fit(pa.table({"c": pa.chunked_array(chunks)}), range(200)).coef) == 199


@pytest.mark.parametrize("dtype", [float, np.float32, int])
def test_an_array_of_numeric_labels_is_not_read_as_quantities(dtype):
    result = fastgd.fit(pd.DataFrame({"g": pd.Categorical([10, 20] * 2)}), [1, 5, 1, 5])
    assert_close(result.predict(np.array([20, 10], dtype)), [5, 1])
