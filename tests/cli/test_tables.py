"""Tables as people keep them: categories, marks in numbers, and spreadsheets."""

import io
import re
import shlex
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import fastgd as library
from tests.cases import assert_close, table, weights
from tests.cli.houses import CLEAN, HEADER, THETA, VALUES

TYPED = shlex.quote(str(Path(__file__).with_name("typed")))


@pytest.mark.parametrize(
    ("arguments", "theta"),
    [
        *((name, [1, 2]) for name in ("title_rows.csv", "units_row.csv", "hash_comments.csv")),
        *((name, [1, 2]) for name in ("hash_comment_no_header.txt", "sep_line.csv", "sheet.xlsx")),
        *((name, [1, 2]) for name in ("decimal_comma.csv", "currency.csv", "percent.csv")),
        *((name, [1, 2]) for name in ("utf16_bom.txt", "total_first.csv", "subtotals.csv")),
        ("hash_comment_drops_column.txt", [1, 2, 3]),
        ("hash_header_spaces.txt", [1, 2, 3]),
        ("hash_header_commas.csv --features a,b --target y", [1, 2, 3]),
        ("spaced_quotes.csv --features a,b --target y", [1, 2, 3]),
        ("mixed_marks.csv", [1.5, 2]),
        ("thousands_repeated.csv", [500, 1e6]),
        ("thousands_dot_decimal_comma.csv", [500.5, 1000]),
        ("thousands_comma.csv --thousands ,", [500, 1000]),
        ("thousands_dot.csv --thousands .", [0, 100]),
        ("stars_missing.csv --na *** --drop-missing", [1, 2]),
        ("booleans.csv", [1, 2, 5]),
        ("category.csv", [1, 2, 5]),
        ("one_date_column.csv", [1, 2, 3]),
        ("not_a_total.csv --features x", [1, 2]),
        ("not_a_total.csv", [1, 2, 0, 0]),
    ],
)
def test_files_as_people_type_them(fastgd, arguments, theta):
    assert_close(fastgd(f"fit --json {TYPED}/{arguments}")["theta"], theta, scale=1)


@pytest.mark.parametrize(("name", "mark"), [("thousands_comma", ","), ("thousands_dot", ".")])
def test_two_readings_are_both_given(fastgd, name, mark):
    complaint = fastgd(f"fit {TYPED}/{name}.csv", fails=True)
    assert re.search(f"--decimal '{mark}' if it means 1.. or --thousands '{mark}' if", complaint)


@pytest.mark.parametrize(
    ("arguments", "rows", "score"),
    [
        ("Algerian_forest_fires_dataset_UPDATE.csv", 244, 0.97),
        ("Fish.csv --target Weight", 159, 0.93),
        ("Salary_Data_excel_output.csv", 30, 0.95),
        ("airfoil_self_noise.dat", 1503, 0.51),
        ("auto-mpg.data --target 1 --drop-missing", 392, 0.82),
        ("china_income_2018_gbk.csv --encoding gbk", 31, 0.97),
        ("slr06.csv", 63, 0.83),
        ("winequality-red.csv", 1599, 0.36),
    ],
)
def test_public_files(fastgd, published, arguments, rows, score):
    result = fastgd(f"fit --json {shlex.quote(str(published))}/messy/{arguments}")
    assert result["rows"] == rows
    assert score <= result["score"] < score + 0.01


@pytest.mark.parametrize(
    "cells",
    [
        ["-$1,200.50", "$3", "($20.25)", "$-4"],
        ["-1.200,50 €", "3 €", "-20,25 €", "−4 €"],
        ["-1 200,5", "3", "-20,25", "-4"],
        ["-1'200.5", "3", "-20.25", "-4"],
        ["-1200.5%", "3 %", "-20.25%", "-4%"],
    ],
)
def test_ways_to_write_a_number(fastgd, cells):
    content = pd.DataFrame({"x": [-1200.5, 3, -20.25, -4], "y": cells}).to_csv(index=False)
    assert_close(fastgd("fit data.csv --json", content)["theta"], [0, 1], 1e-9, scale=1)


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        (["5%", "7%", "0.5", "9%"], "line 4.*'0.5'"),
        (["$5", "$7", "€8", "$9"], "line 4.*'€8'"),
        (["5", "7", "many", "9"], "line 4.*'many'.*--na.*--categorical"),
        (["EU", "NA", "EU", "NA"], "line 3.*--drop-missing.*If 'NA' is a label, pass --na ''"),
    ],
)
def test_a_cell_unlike_the_others_is_an_error(fastgd, cells, complaint):
    content = pd.DataFrame({"x": cells, "y": [1, 2, 4, 8]}).to_csv(index=False)
    assert re.search(complaint, fastgd("fit data.csv", content, fails=True))


@pytest.mark.usefixtures("streamed")
def test_numbers_far_below_text_are_not_taken_for_labels(fastgd):
    content = "x,y\n" + "unknown,1\n" * 99 + "".join(f"{j}.5,{j}\n" for j in range(30))
    assert "'unknown', but goes on with numbers" in fastgd("fit data.csv", content, fails=True)


@pytest.mark.usefixtures("streamed")
def test_a_doubtful_point_far_down_is_asked_about(fastgd):
    content = "x;y\n" + "850;2700\n" * 99 + "1.200;3400\n"
    assert "line 101, column 'x' holds '1.200'" in fastgd("fit data.csv", content, fails=True)


def test_statistics_below_a_total_are_asked_about(fastgd):
    content = "n,x,y\na,1,5\nb,2,7\nc,3,9\nd,4,11\nTotal,10,32\nCount,4,4\nMax,4,11\n"
    assert "--skip-footer 2" in fastgd("fit data.csv", content, fails=True)
    assert_close(fastgd("fit data.csv --json --skip-footer 2", content)["theta"], [3, 2])


def test_labels_that_look_alike(fastgd):
    content = "a,b,y\nYes,1,1\nyes,1.0,2\nno,2,3\nno,2.0,5\nno,1,4\n"
    result = fastgd("fit data.csv --json --categorical b", content)
    assert result["levels"]["b"] == ["1", "2"]
    assert "both 'Yes' and 'yes'" in result["cautions"][0]


def test_marks_for_gaps(fastgd):
    content = "kind,x,y\nNA,1,3\nNone,2,7\nNA,4,9\nNone,5,13\nNA,-99.0,1\nn.a.,3,3\n"
    result = fastgd("fit data.csv --json --na n.a. --na=-99 --drop-missing", content)
    assert (result["feature_names"], result["dropped_rows"]) == (["kind[None]", "x"], 2)
    assert_close(result["theta"], [1, 2, 2])


@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
@pytest.mark.parametrize("in_pieces", [False, True])
def test_the_command_fits_what_the_library_does(fastgd, request, in_pieces, write):
    if in_pieces:
        request.getfixturevalue("streamed")
    frame, y = table(300)
    frame, w = frame.sort_values("town", ascending=False, ignore_index=True), weights(300) + 0.1
    content = getattr(frame.assign(y=y, w=w), write)(index=False)
    if write == "to_csv":  # which does not keep the order of a category
        frame = frame.astype({"cut": str})
    options = "--weights w --no-intercept --categorical rooms --exclude new"
    result = fastgd(f"fit data.csv --json {options} --predict '0.5,town 2,3,Good'", content)
    frame = frame.drop(columns="new").astype({"rooms": "category"})
    expected = library.fit(frame, y, sample_weight=w, fit_intercept=False)
    assert result["feature_names"] == list(expected.feature_names)
    assert_close(result["theta"], expected.theta)
    assert result["score"] == pytest.approx(expected.score(frame, y, w))
    example = pd.Series([0.5, "town 2", 3, "Good"], list(frame))
    assert_close(result["predictions"], [expected.predict(example)])


@pytest.mark.usefixtures("streamed")
def test_levels_that_outgrow_the_stream_are_read_again_and_held(fastgd, monkeypatch):
    monkeypatch.setattr("fastgd._runtime.memory.suits_r_factor", lambda n: n < 30)
    frame, y = table(300, towns=40)
    frame = frame[["town", "x"]].sort_values("town", ignore_index=True)
    result = fastgd("fit data.csv --json", frame.assign(y=y).to_csv(index=False))
    assert_close(result["theta"], library.fit(frame, y).theta)


@pytest.mark.parametrize("in_pieces", [False, True])
def test_many_coefficients_are_a_table_and_can_be_drawn(fastgd, request, in_pieces):
    if in_pieces:
        request.getfixturevalue("streamed")
    frame, y = table(100)
    content = frame.assign(y=y, w=weights(100)).to_csv(index=False)
    report = fastgd("fit data.csv --weights w --plot out.png", content)
    expected = library.fit(frame.astype({"cut": str}), y, sample_weight=weights(100))
    assert "baseline    town = town 0, cut = Best\n" in report
    assert re.search(rf"\n +cut\[Ideal\] +{expected.coef[-2]:.7g}\n", report)
    assert Path("out.png").exists()


def test_a_negative_weight_is_located(fastgd):
    complaint = fastgd("fit data.csv --weights rooms", CLEAN.replace(",4,", ",-4,"), fails=True)
    assert "line 5, column 'rooms' is negative" in complaint


def test_a_spreadsheet_keeps_every_digit_and_its_sheets_can_be_chosen(fastgd):
    book = openpyxl.Workbook()
    houses = book.create_sheet("Houses")
    values = VALUES * [1e-12 / 3, 1, 1]
    for row in [["Sales"], [], HEADER.split(","), *values.tolist()]:
        houses.append(row)
    other = book.create_sheet("Other")
    for row in [["x", "new", "y"], [850, True, 851], [1.255, False, 1.255], [2, False, 2]]:
        other.append(row)
    book.save(content := io.BytesIO())

    result = fastgd("fit data.csv --json", content.getvalue())
    assert_close(result["theta"], THETA * [1, 3e12, 1], 1e-12)
    assert result["left_out"] == ["line 1: above the table ('Sales')"]
    assert "'Houses'; --sheet" in result["assumed"][0]
    for sheet in ("other", "3"):
        assert_close(
            fastgd(f"fit data.csv --json --sheet {sheet}", content.getvalue())["coef"], [1, 1]
        )
    assert "Sheet, Houses, Other" in fastgd(
        "fit data.csv --sheet x", content.getvalue(), fails=True
    )
    assert "no spreadsheet" in fastgd("fit data.csv", content.getvalue()[:200], fails=True)
