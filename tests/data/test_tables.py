"""pandas, Polars and Arrow."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastgd
from tests import reference
from tests.cases import assert_close, problem

libraries = pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])

X, Y = problem(30, 3)
COLUMNS = {"age": np.round(9 * X[:, 0]).astype(int), "pay": X[:, 1], "union": X[:, 2] > 0}
VALUES = np.column_stack(list(COLUMNS.values()))


@libraries
def test_names_are_kept_and_matched(table):
    result = fastgd.fit(table(COLUMNS), table({"y": Y})["y"])
    assert_close(result.theta, reference.least_squares(VALUES, Y))
    assert result.feature_names == ("age", "pay", "union")
    shuffled = table({"note": ["text"] * 30} | dict(reversed(COLUMNS.items())))
    assert_close(result.predict(shuffled), result.predict(VALUES))
    assert result.score(shuffled, Y) == result.score(VALUES, Y)
    with pytest.raises(ValueError, match=r"lacks the columns \['age', 'union'\]"):
        result.predict(table({"pay": Y, "years": Y, "club": Y}))


@libraries
def test_a_table_of_targets(table):
    assert_close(fastgd.fit(X, table(COLUMNS)).theta, fastgd.fit(X, VALUES).theta)


@libraries
@pytest.mark.parametrize(
    ("column", "error", "cause"),
    [
        ([1, None, 3], ValueError, "missing"),
        ([True, None, False], ValueError, "missing"),
        (["1", "2", "3"], TypeError, "text"),
        ([datetime.datetime(2020, 1, day) for day in (1, 2, 3)], TypeError, "dates"),
        ([[1, 2], [3, 4], [5, 6]], TypeError, "list|ndarray"),
    ],
)
def test_a_bad_column_is_named(table, column, error, cause):
    with pytest.raises(error, match=cause) as caught:
        fastgd.fit(table({"good": [1.0, 2, 4], "bad": column}), [1, 2, 3])
    assert "'bad'" in str(caught.value)


ZIP_CODES = [10001, 94110, 60601, 10001]


@pytest.mark.parametrize(
    "given",
    [
        pd.Categorical(ZIP_CODES),
        pd.Series(ZIP_CODES, dtype="category"),
        pd.DataFrame({"zip": pd.Categorical(ZIP_CODES)}),
        pa.array(ZIP_CODES).dictionary_encode(),
        pa.table({"zip": pa.array(ZIP_CODES).dictionary_encode()}),
        pa.table({"zip": pa.array(ZIP_CODES).dictionary_encode()}).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
    ],
    ids=lambda given: type(given).__name__,
)
def test_categories_are_never_taken_for_quantities(given):
    result = fastgd.fit(given, [1, 7, 5, 3])
    assert_close(result.predict(given), [2, 7, 5, 2])
    assert len(result.coef) == 2
    with pytest.raises(TypeError, match="holds categories, where the model has numbers"):
        fastgd.fit(X[:, 0], Y).predict(given)


def test_a_null_in_a_dictionary_is_a_missing_value():
    holed = pa.chunked_array([pa.array([1.0, None, 3, 4]).dictionary_encode()])
    for arguments in [
        (pa.table({"x": holed}), Y[:4]),
        (X[:4, 0], holed),
        (X[:4, 0], holed.chunk(0)),
    ]:
        with pytest.raises(ValueError, match=r"missing value.* row 1"):
            fastgd.fit(*arguments)
    with pytest.raises(ValueError, match="nan at row 1"):
        fastgd.fit(X[:4, 0], Y[:4], sample_weight=holed)


def test_the_storage_of_an_extension_type_is_not_fitted():
    months = pa.table(pd.DataFrame({"month": pd.period_range("2030-01", periods=4, freq="M")}))
    with pytest.raises(TypeError, match=r"'month'.*period"):
        fastgd.fit(months, Y[:4])


@libraries
def test_score_matches_targets_by_name(table):
    targets = {"a": X @ [1, 2, 3], "b": X @ [-5, 0, 1]}
    result = fastgd.fit(X, table(targets))
    turned = table({"other": Y} | dict(reversed(targets.items())))
    assert_close(result.score(X, turned), [1, 1])
    assert_close(result.score(fastgd.Moments().update(X, turned)), [1, 1])
    assert_close(result.score(X, np.column_stack(list(targets.values()))), [1, 1])
    with pytest.raises(ValueError, match=r"y lacks the columns \['b'\]"):
        result.score(X, table({"a": Y, "c": Y}))


@libraries
def test_names_that_look_like_patterns_stay_text(table):
    columns = {"*": X[:, 0], "^a$": X[:, 1], "a": X[:, 2], "\x1b[2J": Y**2}
    result = fastgd.fit(table(columns), Y)
    expected = result.predict(np.column_stack(list(columns.values())))
    assert_close(result.predict(table(dict(reversed(columns.items())))), expected)
    assert r"\x1b[2J" in repr(result)


def test_nullable_pandas_columns():
    frame = pd.DataFrame(COLUMNS).astype({"age": "Int64", "pay": "Float64", "union": "boolean"})
    assert_close(fastgd.fit(frame, Y).theta, reference.least_squares(VALUES, Y))
    for name in frame:
        holed = frame.copy()
        holed.loc[7, name] = pd.NA
        with pytest.raises(ValueError, match=rf"(?=.*'{name}').*row 7"):
            fastgd.fit(holed, Y)


def test_pandas_indexes_must_agree():
    frame, y = pd.DataFrame(X), pd.Series(Y)
    with pytest.raises(ValueError, match=r"by position, pass y.to_numpy\(\)"):
        fastgd.fit(frame, y.sort_values())
    with pytest.raises(ValueError, match="X and sample_weight have different indexes"):
        fastgd.fit(frame, y, sample_weight=y.abs()[::-1])


def test_a_pandas_row_is_matched_by_name():
    frame = pd.DataFrame(X, columns=list("abc"))
    result = fastgd.fit(frame, Y)
    assert result.predict(frame.iloc[4][::-1]) == pytest.approx(result.predict(X[4]))


def test_a_model_of_one_feature_checks_a_series_too():
    frame = pd.DataFrame(X, columns=list("abc"))
    result = fastgd.fit(frame[["b"]], Y)
    assert result.predict(frame.iloc[4]) == pytest.approx(result.predict(frame["b"])[4])
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        result.predict(frame["c"])


def test_a_series_names_its_feature():
    assert fastgd.fit(pd.Series(X[:, 0], name="years"), Y).feature_names == ("years",)


def test_repeated_names_and_lazy_frames_are_refused():
    with pytest.raises(ValueError, match="more than one column called 'a'"):
        fastgd.fit(pd.DataFrame(X, columns=list("aba")), Y)
    with pytest.raises(TypeError, match="collect"):
        fastgd.fit(pl.LazyFrame(COLUMNS), Y)
