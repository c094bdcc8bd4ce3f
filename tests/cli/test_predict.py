"""``fastgd predict``."""

import csv
import io
import os
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastgd as library
from tests.cases import assert_close, problem, table

FRAME, Y = table(200)
TOWNS = "x,town,y\n1,ash,3\n2,elm,10\n4,ash,9\n5,elm,16\n"  # y = 1 + 2 x + 5 elm


def rows_of(text):
    return list(csv.reader(io.StringIO(text, "")))


@pytest.fixture
def towns(fastgd):
    fastgd("fit data.csv --save model.json", TOWNS)


@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
@pytest.mark.parametrize("saved_by", ["the command", "the library"])
def test_each_row_gets_its_prediction(fastgd, streamed, saved_by, write):
    expected = library.fit(FRAME, Y)
    if saved_by == "the library":
        expected.save("model.json")
    else:
        fastgd("fit data.csv --save model.json", FRAME.assign(y=Y).to_csv(index=False))
        assert_close(library.load("model.json").predict(FRAME), expected.predict(FRAME))
    given = FRAME[FRAME["town"] != "town 0"].iloc[::-1, ::-1].assign(note='a, "b"\nc')
    fastgd("predict model.json data.csv --output out.csv", getattr(given, write)(index=False))
    written = pd.read_csv("out.csv")
    assert list(written)[:-1] == list(given)
    assert written["note"].tolist() == given["note"].tolist()
    assert_close(written.iloc[:, -1], expected.predict(given))


def test_nothing_that_is_written_can_act_as_a_formula(fastgd):
    fastgd("fit data.csv --save model.json", "x,=y\n1,-3\n2,-5\n")
    notes = ["=1+1", " +cmd", "-2+3", "@A1", "\t=1", "a;=1", "-1,5", "\x1b[2J", "-inf"]
    content = pd.DataFrame({"@note": notes, "x": -2}).to_csv(index=False)
    header, *rows = rows_of(fastgd("predict model.json data.csv", content))
    assert header == ["'@note", "x", "predicted_=y"]
    assert [row[0] for row in rows] == [
        *("'=1+1", "' +cmd", "'-2+3", "'@A1", "'\t=1", "a;'=1", "-1,5", "\ufffd[2J", "'-inf")
    ]
    assert_close(np.array([row[1:] for row in rows], float), [[-2, 3]] * len(notes))


@pytest.mark.usefixtures("towns")
def test_rows_with_gaps_keep_their_places(fastgd):
    content = "town,x\nelm,\n,1\nash,2\n"
    assert "line 2, column 'x' has no value" in fastgd(
        "predict model.json data.csv", content, fails=True
    )
    asked = fastgd("predict model.json data.csv --drop-missing", content, remark="2 rows")
    assert [row[-1] and round(float(row[-1]), 9) for row in rows_of(asked)[1:]] == ["", "", 5]
    fastgd("fit data.csv --save model.json --drop-missing", TOWNS)
    assert fastgd("predict model.json data.csv", content, remark="2 rows") == asked


@pytest.mark.usefixtures("towns", "streamed")
@pytest.mark.parametrize(
    ("arguments", "content", "complaint"),
    [
        (
            "--output out.csv",
            TOWNS + "1,ash,3\n" * 99 + "1,oak,3\n",
            "line 105, column 'town' holds 'oak'",
        ),
        ("--output out.csv", "x,village\n1,ash\n", "each of 'town', but the file has x, village"),
        ("--output data.csv", TOWNS, "overwrite"),
        ("--output ./model.json", TOWNS, "overwrite"),
        ("--output link.csv", TOWNS, "overwrite"),
    ],
)
def test_an_error_loses_nothing(fastgd, arguments, content, complaint):
    Path("out.csv").write_text("older")
    os.link("data.csv", "link.csv")
    assert complaint in fastgd(f"predict model.json data.csv {arguments}", content, fails=True)
    assert (Path("out.csv").read_text(), Path("data.csv").read_text()) == ("older", content)
    assert sorted(os.listdir()) == ["data.csv", "link.csv", "model.json", "out.csv"]
    assert "overwrite" in fastgd("fit data.csv --save data.csv", TOWNS, fails=True)
    assert "not a model" in fastgd("predict data.csv model.json", TOWNS, fails=True)


def test_the_model_remembers_how_its_file_was_written(fastgd):
    content = "area;price\n850;85.000\n1.200;120.000\nk.A.;1\n"
    fastgd("fit data.csv --thousands . --na k.A. --drop-missing --save model.json", content)
    written = fastgd("predict model.json data.csv", "area\n1.500\nk.A.\n", remark="thousands")
    assert float(rows_of(written)[1][1]) == pytest.approx(150_000)


def test_a_model_without_names_or_with_several_targets(fastgd):
    X, y = problem(9, 2)
    result = library.fit(X, np.column_stack([y, -y]))
    result.save("model.json")
    header, *rows = rows_of(fastgd("predict model.json data.csv", "1,2\n3,5\n"))
    assert header[2:] == ["predicted_1", "predicted_2"]
    assert_close(np.array(rows, float)[:, 2:], result.predict([[1, 2], [3, 5]]))
    assert "no names" in fastgd("predict model.json data.csv", "1,2,3\n3,5,4\n", fails=True)


def test_a_file_of_labels_alone_and_a_folder_that_gives_a_column(fastgd):
    fastgd("fit data.csv --save model.json", "town,y\nnew york,1\nrio,4\nnew york,3\nrio,6\n")
    rows = rows_of(fastgd("predict model.json data.csv", "town\nnew york\nnew york\nrio\n"))
    assert_close([float(row[1]) for row in rows[1:]], [2, 2, 5])
    fastgd("fit data.csv --save model.json", TOWNS)
    pd.DataFrame({"x": [1, 2], "town": "elm"}).to_parquet(
        "new", partition_cols=["town"], index=False
    )
    assert_close([float(row[-1]) for row in rows_of(fastgd("predict model.json new"))[1:]], [8, 10])


@pytest.mark.usefixtures("towns")
def test_memory_does_not_grow_with_the_file(fastgd, monkeypatch):
    monkeypatch.setattr("fastgd._cli.files.text._RUN_CHARACTERS", 1 << 15)
    Path("large.csv").write_text("x,town\n" + "1.25,ash\n2.5,elm\n" * 300_000)
    fastgd("predict model.json data.csv", TOWNS)
    tracemalloc.start()
    fastgd("predict model.json large.csv --output out.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert Path("out.csv").read_text().count("\n") == 600_001
    assert peak < 8 * 600_000


@pytest.mark.parametrize(
    ("fitted", "content", "complaint"),
    [
        ("x,y\n5%,10\n10%,20\n", "x\n0.05\n", "plain numbers, where .* had numbers with %"),
        ("x,y\n0.05,10\n0.1,20\n", "x\n5%\n", "numbers with %, where"),
        ("x,y\n$5,10\n$10,20\n", "x\n€5\n", "numbers with €, where"),
        ("x;y\n1,5;3\n2,5;5\n", "x\n1.200\n", "--thousands '.' if it means 1200"),
        ("1,2,3\n2,1,3\n3,5,8\n", "4,,70\n", "column 2 is empty"),
        (TOWNS, "name,town,x\nAnn,elm,unknown\nBob,ash,3\n", "line 2, column 'x' holds 'unknown'"),
    ],
)
def test_a_file_unlike_the_fitted_one_is_never_misread(fastgd, fitted, content, complaint):
    fastgd("fit data.csv --save model.json", fitted)
    assert re.search(complaint, fastgd("predict model.json data.csv", content, fails=True))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1\n\n3\n\n", [2, None, 6]),
        ("x,n\n1,a\n,\n\n3,b\n,\n", [2, None, 6]),
        ("x\n-9\ntbd\n1,5\n", [None, None, 3]),
        ("address,x\n12 High St,\n1 Low St,2\n", [None, 4]),
    ],
)
def test_predictions_stay_in_line_with_their_rows(fastgd, content, expected):
    fastgd("fit data.csv --save model.json --na=-9 --drop-missing", "x,y\n1,2\n2,4\n")
    rows = rows_of(fastgd("predict model.json data.csv --na tbd", content, remark="no prediction"))
    assert [round(float(row[-1]), 9) if row[-1] else None for row in rows[1:]] == expected
