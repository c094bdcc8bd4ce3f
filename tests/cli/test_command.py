"""The fastgd command, and the files that it reads."""

import errno
import gzip
import importlib.metadata
import io
import os
import re
import shlex
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib import pyplot
from PIL import Image
from pyarrow import parquet

from fastgd._cli.demo import salaries
from fastgd._cli.main import main
from tests import reference
from tests.cases import assert_close, problem
from tests.cli.houses import BARE, CLEAN, HEADER, ROWS, THETA, VALUES, each_line
from tests.solvers.test_precision import dependent

SAME = {
    "no header": BARE,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "runs of spaces": each_line(lambda n, line: "  " + line.replace(",", " " * (1 + n)) + " "),
    "quoted names with spaces": '"floor area" "rooms"  "price"\n' + BARE.replace(",", " "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": each_line(lambda _, line: '"' + line.replace(",", '","') + '"'),
    "BOM": "\ufeff" + CLEAN,
    "BOM and no header": "\ufeff" + BARE,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n  \n"),
    "bare separators": ",,\n" + CLEAN.replace("\n", "\n,,\n,\n"),
    "empty trailing columns": CLEAN.replace("\n", ",,\n"),
    "the same, below the header only": HEADER + "\n" + BARE.replace("\n", ",\n"),
    "the same, with no header": BARE.replace("\n", ",,\n"),
    "row numbers": each_line(lambda n, line: f"{n or ''},{line}"),
    "row numbers as R writes them": each_line(lambda n, line: f'"{n}",{line}' if n else line),
    "named row numbers": each_line(lambda n, line: f"{n or 'Id'},{line}"),
    "comments": "# made up\n# in 2031\n" + CLEAN,
    "many comments with numbers": "# gain 1 2 3 4\n" * 100 + CLEAN,
    "a comment of one word and no header": "# houses\n" + BARE.replace(",", " "),
    "a header as NumPy writes it": "# " + CLEAN.replace(",", " "),
    "row numbers saved twice": each_line(lambda n, x: f"{n or ''},{n or 'Unnamed: 0'},{x}"),
}


@pytest.mark.parametrize("kind", SAME)
def test_files_that_give_the_clean_result(fastgd, kind):
    result = fastgd("fit data.csv --json", SAME[kind])
    assert_close(result["theta"], THETA)
    assert result["rows"] == len(ROWS)


SETTLED = {
    "a title": ("Sales, 2026\n\n" + CLEAN, "line 1: above the table", "--skip 2"),
    "a padded title": ("Sales,,\n" + CLEAN, "line 1: above the table", "--skip 1"),
    "a title and no header": ("Sales,,\n" + BARE, "line 1: above the table", "--skip 1"),
    "settings above": ("gain,5\nby,Ann\n\n" + CLEAN, "lines 1 to 2: above", "--skip 3"),
    "units": (CLEAN.replace("price\n", "price\nm2,count,EUR\n"), "line 2: units", ""),
    "decimal commas": (
        CLEAN.replace(",", ";").replace(".", ","),
        "area, price: decimal commas",
        "--decimal ,",
    ),
    "UTF-16": (CLEAN.encode("utf-16"), "rows +6", "--encoding utf-16"),
    "labelled totals": (CLEAN + "Total,18,1713.5\n", "line 8: totals", "--skip-footer 1"),
    "a note below": (CLEAN + "\nSource: us\n\n", "line 9: notes", "--skip-footer 1"),
    "files joined": (CLEAN.replace("\n80", f"\nMore houses\n{HEADER}\n80"), "line 4, line 5", ""),
    "cells beside": (
        each_line(lambda n, line: line + (",,Total,7" if n == 3 else ",,,")),
        "beside the table, from column 5",
        "",
    ),
    "dates": (each_line(lambda n, x: f"{x},{f'{n}/1/2031' if n else 'on'}"), r"on \(dates", ""),
    "names": (each_line(lambda n, x: f"house {'abcdefg'[n]},{x}"), r"a \(identifiers", ""),
    "keys": (each_line(lambda n, x: f"{n * n or 'saleId'},{x}"), r"saleId \(row labels", ""),
    "remarks": (each_line(lambda n, x: f"{x},{'damp' * (n < 2)}"), r"damp \(mostly empty", ""),
}


@pytest.mark.parametrize("kind", SETTLED)
def test_what_has_one_reading_is_read_so_and_reported(fastgd, kind):
    content, report, option = SETTLED[kind]
    assert re.search(report, fastgd("fit data.csv", content))
    for given in ("", option):
        assert_close(fastgd(f"fit data.csv --json {given}", content)["theta"], THETA)


LABELLED = each_line(lambda n, line: f"{'house' if n else 'kind'},{line}")
DOUBTFUL = {
    "cp1252": (CLEAN.replace("area", "m²").encode("cp1252"), "--encoding", "--encoding cp1252"),
    "totals": (CLEAN + "403,18,1713.5\n", "line 8 .* totals.* --skip-footer 1", "--skip-footer 1"),
    "a missing cell": (
        CLEAN.replace("\n80", "\n\n \n70,,300\n80"),
        "line 6, column 'rooms'.* --drop-missing",
        "--drop-missing",
    ),
    "NA": (CLEAN + "70,NA,1\n", "line 8, column 'rooms' has no value", "--drop-missing"),
    "NA throughout the first row": (
        CLEAN.replace("price\n", "price\nNA,NA,NA\n"),
        "line 2, column 'area' has no value",
        "--drop-missing",
    ),
    "years as names": ("area,2025,2026\n" + BARE, "line 1 .* --header", "--header"),
    "only years as names": ("2024,2025,2026\n" + BARE, "line 1 counts.* --header", "--header"),
    "a title that could name all but one column": (
        ("Two words\n" + BARE).replace(",", " "),
        "line 1 has 2 names.* --skip 1.* --header",
        "--skip 1",
    ),
    "pandas' names": ("0,1,2\n" + BARE, "line 1 .* --no-header", "--header"),
    "a column with no name": (
        each_line(lambda n, line: f"{line},{n / 2 or ''}"),
        "column 4 .* --features and --target",
        "--features area,2 --target PRICE",
    ),
}


@pytest.mark.parametrize("kind", DOUBTFUL)
def test_a_doubt_names_the_option_that_settles_it(fastgd, kind):
    content, complaint, option = DOUBTFUL[kind]
    assert re.search(complaint, fastgd("fit data.csv", content, fails=True))
    assert_close(fastgd(f"fit data.csv --json {option}", content)["theta"], THETA)


@pytest.mark.parametrize(
    ("arguments", "content", "complaint"),
    [
        ("", BARE.replace("50.5", "5O.5"), "line 1 .*'5O.5'.* typo"),
        ("", CLEAN.replace("330", "$330"), r"line 4, column 'price' holds '\$330'"),
        ("", each_line(lambda n, line: line + " kg" * (n > 0)), "'210 kg'.* units"),
        ("", CLEAN.replace("330", "inf"), "line 4, column 'price' holds 'inf'"),
        ("", CLEAN.replace("330", "330,1"), "line 4 does not have 3 cells"),
        ("", CLEAN.replace("330", '"330'), "line 4"),
        ("--decimal ,", CLEAN.replace(",", ";"), "line 2, column 'area' holds '50.5'"),
        ("--features area", LABELLED + "Total,9,9,9\n", "line 8 .* totals"),
        ("", "", "no rows"),
        ("", HEADER, "no rows"),
        ("", "y\n1\n2\n", "two columns"),
        ("--target cost", CLEAN, "'cost' is not a column.* area, rooms, price"),
        ("--features price", CLEAN, "'price' is used twice"),
        ("--alpha 0.1", CLEAN, "--alpha 0.1 is above 0.000.*--standardize"),
        ("--alpha -1", CLEAN, "alpha must be"),
        ("--alpha fast", CLEAN, "--alpha.*'fast'"),
        ("--predict 70", CLEAN, "each of area, rooms"),
        ("--plot data.csv", CLEAN, "overwrite the data"),
        ("--plot missing/out.png", CLEAN, "no folder"),
        ("--animate out.gif", CLEAN, "--alpha"),
        ("--animate out.gif --alpha 1e-5", CLEAN, "one feature"),
    ],
)
def test_errors_are_one_line(fastgd, arguments, content, complaint):
    assert re.search(complaint, fastgd(f"fit data.csv {arguments}", content, fails=True))
    assert os.listdir() == ["data.csv"]


@pytest.mark.parametrize(
    ("content", "mark", "readings"),
    [
        ("x;y\n850;85.000\n1.200;120.000\n950;95.000\n", ".", "1.2 .* 1200"),
        ("x,y\n8,800\n12,1.200\n9,900\n", ".", "1.2 .* 1200"),
        ('x,y\n8.5,850\n12,"1,200"\n9.5,950\n', ",", "1.2 .* 1200"),
    ],
)
def test_a_mark_that_may_group_thousands_gives_both_readings(fastgd, content, mark, readings):
    assert re.search(f"--decimal .*{readings}", fastgd("fit data.csv", content, fails=True))
    assert_close(fastgd(f"fit data.csv --json --thousands {mark}", content)["coef"], [100])


def test_whole_numbers_far_above_three_decimals_are_doubtful(fastgd):
    assert "--thousands" in fastgd("fit data.csv", "x,y\n1,850\n2,1.255\n3,1.731\n", fails=True)


def test_three_decimals_are_no_cause_for_doubt(fastgd):
    assert_close(fastgd("fit data.csv --json", "x,y\n1.200,2.400\n3.125,6.250\n")["coef"], [2])


SHOPS = ["ash,1,3", "elm,2,5", "oak,4,9"], ["yew,5,11", "fir,6,13", "bay,8,17"]


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize(
    ("rows", "left_out"),
    [
        (["Total,26,58", *SHOPS[0], *SHOPS[1]], "line 2"),
        ([*SHOPS[0], "Subtotal,7,17", *SHOPS[1], "Subtotal,19,41"], "line 5, line 9"),
        ([*SHOPS[0], "North Total,,17", *SHOPS[1], "GRAND TOTAL,,58"], "line 5, line 9"),
        ([*SHOPS[0], *SHOPS[1][:2], "average,8,17"], None),
        (["total,1,3", "part,2,5", "total,2,5", "part,4,9", "total,6,13", "total,8,17"], None),
    ],
)
def test_labelled_rows_are_left_out_if_they_add_up(fastgd, request, in_pieces, rows, left_out):
    if in_pieces:
        request.getfixturevalue("streamed")
    result = fastgd("fit data.csv --features x --json", "\n".join(["shop,x,y", *rows]))
    assert_close(result["theta"], [1, 2])
    assert result["rows"] == 6
    assert result["left_out"] == ([f"{left_out}: totals of other rows"] if left_out else [])


@pytest.mark.parametrize(
    ("rows", "left_out", "kept"),
    [
        ([*SHOPS[0], *SHOPS[1], "Mean,4.3,9.7"], "line 8", []),
        (
            [*SHOPS[0], "Total Recall,5,11", *SHOPS[1][1:], "Total,26,58"],
            "line 8",
            ["total recall"],
        ),
        ([*SHOPS[0], "Total,5,11", *SHOPS[1][1:], "Total,26,58"], "line 8", ["total"]),
        (
            [
                *SHOPS[0],
                "A Total,7,17",
                *SHOPS[1][:2],
                "B Total,11,24",
                "AB Total,18,41",
                SHOPS[1][2],
            ],
            "line 5, line 8, line 9",
            [],
        ),
    ],
    ids=["a rounded mean", "a title", "a namesake", "nested"],
)
def test_totals_are_told_from_data_with_like_labels(fastgd, rows, left_out, kept):
    result = fastgd("fit data.csv --features x --json", "\n".join(["shop,x,y", *rows]))
    assert_close(result["theta"], [1, 2])
    assert result["rows"] == 6
    assert (result["left_out"], result["kept_labels"]) == (
        [f"{left_out}: totals of other rows"],
        kept,
    )


@pytest.mark.parametrize("spread", [0.003, 0.3])
def test_a_category_called_average_is_data(fastgd, spread):
    rng = np.random.default_rng(0)
    x, y = rng.normal(1000, 1000 * spread, (2, 3000)).round(1)
    table = pd.DataFrame({"kind": rng.choice(["Good", "Average"], 3000), "x": x, "y": y})
    report = fastgd("fit data.csv --features x", table.to_csv(index=False))
    assert re.search(r"rows +3,000\n.*kept +rows labelled 'average'", report, re.DOTALL)


@pytest.mark.parametrize(
    "rows",
    [
        [*SHOPS[0], "Total Recall,8,17", *SHOPS[1]],
        [*SHOPS[0], "North Total,70,170", *SHOPS[1]],
        [*SHOPS[0], "Average,5,11", *SHOPS[1][1:], ",26,58"],
    ],
    ids=["only the target adds up", "nothing adds up", "no label"],
)
def test_a_row_that_may_be_a_total_is_asked_about(fastgd, rows):
    content = "\n".join(["shop,x,y", *rows])
    assert "--skip-footer 0" in fastgd("fit data.csv --features x", content, fails=True)
    assert fastgd("fit data.csv --features x --json --skip-footer 0", content)["rows"] == 7


@pytest.mark.parametrize("header", ["", "tag,x,y\n", "#tag,x,y\n", "#,x,y\n"])
def test_rows_that_start_with_a_hash_are_data(fastgd, header):
    result = fastgd("fit data.csv --features 2 --json", f"{header}#1,1,3\n#2,2,5\nc,4,9\nd,5,11\n")
    assert (result["rows"], result["left_out"]) == (4, [])


def test_a_counting_column_stays_if_it_is_the_only_feature_or_is_named_as_a_quantity(fastgd):
    assert fastgd("fit data.csv --json", ",id,y\n0,1,3\n1,2,5\n2,3,7\n")["feature_names"] == ["id"]
    content = "rows,x,y\n1,1,3\n2,5,5\n3,2,7\n4,4,4\n"
    assert fastgd("fit data.csv --json", content)["feature_names"] == ["rows", "x"]


def test_partitions_keep_their_types(fastgd):
    table = pd.DataFrame({"x": [1, 2, 4, 3, 7, 5], "new": [True, False] * 3})
    table["zone"] = pd.Categorical([10, 10, 20, 20, 35, 35])
    table["y"] = 1 + 2 * table.x + 5 * table.new
    table.to_parquet("sales", partition_cols=["new", "zone"])
    result = fastgd("fit sales --json")
    assert result["feature_names"] == ["x", "new", "zone[20]", "zone[35]"]
    assert_close(result["theta"], [1, 2, 5, 0, 0], scale=1)


@pytest.mark.parametrize(("row", "rows"), [("Total,7,17", 1500), ("total,5,11", 2000)])
def test_labelled_rows_are_not_held_without_end(fastgd, monkeypatch, streamed, row, rows):
    monkeypatch.setattr("fastgd._cli.files.totals._MOST_HELD", 20)
    content = "\n".join(["shop,x,y", *[*SHOPS[0], row] * 500])
    result = fastgd("fit data.csv --features x --json", content)
    assert_close(result["theta"], [1, 2])
    assert result["rows"] == rows


def test_the_equation_as_printed_reproduces_a_fit_to_timestamps(fastgd):
    seconds = 1_700_000_000 + np.arange(50)
    y = 3 + 0.123456789 * np.arange(50) + np.sin(seconds) / 10
    report = fastgd("fit data.csv", pd.DataFrame({"t": seconds, "y": y}).to_csv(index=False))
    intercept, slope = map(float, re.search(r"y = (\S+) \+ (\S+) \* t", report).groups())
    expected = reference.design(seconds - seconds[0]) @ reference.least_squares(np.arange(50), y)
    assert_close(intercept + slope * seconds, expected, 1e-4)


def test_thousands_of_columns(fastgd):
    values = np.random.default_rng(0).random(size=(6, 7001))
    frame = pd.DataFrame(values).add_prefix("a_long_name_for_column_")
    for content in (frame.to_csv(index=False), frame.to_parquet()):
        result = fastgd("fit data.csv --json", content)
        assert_close(values[:, :-1] @ result["coef"] + result["intercept"], values[:, -1], 1e-7)


def test_a_line_without_end_is_refused(fastgd):
    for start in ("", CLEAN + LONG):
        assert "line of more than" in fastgd("fit data.csv", start + "1," * 5_000_000, fails=True)


def test_a_long_history_is_written_in_pieces(fastgd, monkeypatch):
    monkeypatch.setattr("fastgd._cli.report._JSON_CHUNK", 7)
    history = fastgd("fit data.csv --json --alpha 1e-5 --iters 20")["cost_history"]
    assert_close(history, reference.descend(VALUES[:, :2], VALUES[:, 2], 1e-5, 20)[1])


def test_the_version(fastgd):
    assert fastgd("--version") == f"fastgd {importlib.metadata.version('fastgd')}\n"


def test_a_picture_that_fails_to_save_keeps_the_older_one(fastgd, monkeypatch):
    def fill_the_disk(_, path, *__, **___):
        Path(path).write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", fill_the_disk)
    Path("out.png").write_text("older")
    assert "out.png: No space" in fastgd("demo --plot out.png", fails=True)
    assert Path("out.png").read_text() == "older"
    assert sorted(os.listdir()) == ["data.csv", "out.png"]


def test_a_missing_file_or_extra_is_named(fastgd, monkeypatch):
    assert "gone.csv: No such file" in fastgd("fit gone.csv", fails=True)
    for module in ("fastgd.plot", "fastgd._cli.files.read"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    for module in ("matplotlib", "pyarrow"):
        monkeypatch.setitem(sys.modules, module, None)
    assert "pip install matplotlib" in fastgd("demo --plot out.png", fails=True)
    assert "pip install pyarrow" in fastgd("fit data.csv", fails=True)


def test_standard_input(fastgd, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_close(fastgd("fit - --json", "")["theta"], THETA)


def test_parquet(fastgd):
    frame = pd.DataFrame(VALUES.copy(), index=list("abcdef"), columns=HEADER.split(","))
    assert_close(fastgd("fit data.csv --json", frame.to_parquet())["theta"], THETA)
    frame.iloc[2, 1] = None
    assert "row 3, column 'rooms'" in fastgd("fit data.csv", frame.to_parquet(), fails=True)


def test_parquet_with_a_labelled_row_of_totals(fastgd):
    frame = pd.DataFrame(
        {"x": [1, 2, 3, 2.0], "kind": ["a", None, "c", "Mean"], "y": [3, 5, 10, 6]}
    )
    content = frame.to_parquet(row_group_size=3)
    result = fastgd("fit data.csv --features x --json", content)
    assert (result["rows"], result["left_out"]) == (3, ["row 4: totals of other rows"])
    assert fastgd("fit data.csv --features x --json --skip-footer 0", content)["rows"] == 4


def as_parquet(columns, **options):
    parquet.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "column",
    [
        pa.array([bytes(16)] * 3, pa.binary(16)),
        pa.array([bytes(16)] * 3, pa.uuid()) if hasattr(pa, "uuid") else [b"1", b"2", b"3"],
        pa.array(pd.period_range("2030-01", periods=3, freq="M")),
        pa.array(pd.date_range("2030-01-01", periods=3)),
    ],
    ids=["bytes", "UUID", "periods", "dates"],
)
def test_a_parquet_column_that_is_no_quantity_is_named(fastgd, column):
    content = as_parquet({"odd": column, "x": [1, 2, 4], "y": [3, 5, 9]})
    assert "column 'odd' holds" in fastgd("fit data.csv --features odd", content, fails=True)
    result = fastgd("fit data.csv --json", content)
    assert_close(result["theta"], [1, 2])
    assert result["not_used"][0].startswith("odd (")


@pytest.mark.parametrize("labels", [[30, 4, 30, 4], ["30", "4", "30", "4"]])
def test_a_parquet_category_is_never_taken_for_a_quantity(fastgd, labels):
    content = as_parquet({"zone": pa.array(pd.Categorical(labels)), "y": [1, 4, 3, 6]})
    result = fastgd("fit data.csv --json", content)
    assert list(map(abs, result["coef"])) == pytest.approx([3])


def test_a_damaged_parquet_page_is_an_error(fastgd):
    options = {"write_page_checksum": True, "compression": "none", "write_statistics": False}
    content = as_parquet({"x": [1.0, 2, 4], "y": [3.0, 5, 9]}, **options)
    damaged = content.replace(np.float64(9).tobytes(), np.float64(99).tobytes())
    assert "checksum" in fastgd("fit data.csv", damaged, fails=True)


@pytest.mark.parametrize("in_pieces", [False, True])
def test_parquet_columns_keep_their_precision(fastgd, request, in_pieces):
    if in_pieces:
        request.getfixturevalue("streamed")
    X, y, expected = dependent("a sum", 300)
    content = as_parquet(dict(zip("abcdy", [*X.T, y], strict=True)))
    assert_close(fastgd("fit data.csv --json", content)["theta"], expected, 1e-5, scale=1)


@pytest.mark.parametrize("partition", ["rooms", "price"])
def test_folders_give_the_columns_that_a_table_was_partitioned_by(fastgd, partition):
    frame = pd.DataFrame(VALUES, columns=HEADER.split(",")).assign(town=list("aabbcc"))
    frame.to_parquet("table", partition_cols=["town", partition], index=False)
    assert_close(fastgd("fit table --json --exclude town")["theta"], THETA)
    whole = fastgd("fit data.csv --json", frame.to_parquet())
    assert_close(fastgd("fit table --json")["theta"], whole["theta"], scale=1)


@pytest.mark.parametrize(
    ("marker", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/x", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
@pytest.mark.parametrize("paths", ["table", "table/data", "'table/data/*'"])
def test_a_table_format_that_keeps_old_rows_is_refused(fastgd, marker, name, paths):
    for file in (Path("table", marker), Path("table/data/a.parquet")):
        file.parent.mkdir(parents=True)
        file.write_bytes(as_parquet({"x": [1, 2, 4], "y": [3, 5, 9]}))
    assert f"table is a table in {name}" in fastgd(f"fit {paths}", fails=True)


@pytest.mark.parametrize("footer", ['""', "\xa0", '"\nnote"', 'note\n"","",""\n,\n'])
def test_a_footer_that_is_nearly_blank_counts_as_a_row(fastgd, footer):
    assert_close(fastgd("fit data.csv --json --skip-footer 1", CLEAN + footer)["theta"], THETA)


def test_a_file_of_several_blocks(fastgd):
    content = HEADER + "\n" + BARE * 150_000
    assert_close(fastgd("fit data.csv --json", content)["theta"], THETA)
    assert "line 900002," in fastgd("fit data.csv", content + "1,x,3\n" + BARE, fails=True)


LONG = BARE * 200


@pytest.mark.usefixtures("streamed")
@pytest.mark.parametrize(
    ("content", "options"),
    [
        (each_line(lambda _, line: line.replace(",", "   "), CLEAN + LONG), ""),
        (CLEAN + LONG.replace("\n", "\r\n\r\n,,\r\n"), ""),
        (CLEAN + LONG + '"A note,\non two lines"\nTotal,1,2\n' + ",,\n" * 3000, "--skip-footer 2"),
        (CLEAN + LONG + "1,,2\n" * 50 + LONG, "--drop-missing"),
        (each_line(lambda _, x: f'"a\n1,2,3,4\nb",{x}', CLEAN + LONG), "--features 2,3 --header"),
        (each_line(lambda _, x: f'5" pipe,{x}', CLEAN + LONG), "--features 2,3"),
        (
            each_line(lambda n, x: ('5" pipe,' if n < 2 else '"a,\n""b"",",') + x, CLEAN + LONG),
            "--features 2,3",
        ),
        ("\n" * 100 + CLEAN + LONG + '"' + "x" * 200_000, "--skip-footer 1"),
        (gzip.compress((CLEAN + LONG).encode()), ""),
    ],
    ids=[
        "spaces",
        "blank rows",
        "a footer",
        "gaps",
        "line ends in cells",
        "inch marks",
        "both",
        "an open quote in the footer",
        "gzip",
    ],
)
def test_streaming_gives_the_same_report(fastgd, content, options):
    result, clean = fastgd(f"fit data.csv --json {options}", content), fastgd("fit data.csv --json")
    assert_close(result["theta"], THETA)
    for field in ("cost", "score", "limit"):
        assert result[field] == pytest.approx(clean[field], rel=1e-9)
    assert result["dropped_rows"] == 50 * ("drop" in options)


@pytest.mark.usefixtures("streamed")
@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (CLEAN + LONG + "\n,\n1,x,3\n" + LONG, "line 1210, column 'rooms'"),
        (CLEAN + LONG + "1,2\n" + LONG, "line 1208 does not have 3 cells"),
        (CLEAN + LONG + ",".join(map(str, 201 * VALUES.sum(axis=0))), "line 1208 .* totals"),
        ((CLEAN + LONG).replace("\n", ",\n") + "1,2,3,4\n", "column 4 has values far below"),
        ((CLEAN + LONG * 9).encode() + b"\xe9,1,2\n", "--encoding"),
        ((CLEAN + LONG).replace("\n", ",\n") + '1,2,3,"b\n' + LONG, "line 1208 opens a quote"),
    ],
    ids=["a typo", "a short row", "totals", "a late column", "a late byte", "an open quote"],
)
def test_streaming_finds_what_is_far_down(fastgd, content, complaint):
    assert re.search(complaint, fastgd("fit data.csv", content, fails=True))


@pytest.mark.usefixtures("streamed")
def test_empty_columns_cannot_shift_the_count(fastgd):
    late = LONG.replace(",", ",,") + "1,2,3,4,5\n"
    assert "column 2 has values" in fastgd("fit data.csv --features 1 --target 2", late, fails=True)
    Path("other.csv").write_text("1,,2\n3,,5\n")
    assert "columns [1, 3]" in fastgd("fit data.csv other.csv", ",1,2\n,3,5\n", fails=True)


@pytest.fixture
def parts(fastgd):
    """The rows in a folder, in several formats and orders of columns, beside markers."""
    frame = pd.DataFrame(VALUES, columns=HEADER.split(","))
    Path("parts/more").mkdir(parents=True)
    frame[:2].to_csv("parts/a.csv", index=False)
    frame[2:4].iloc[:, ::-1].to_parquet("parts/b.parquet")
    frame[4:].to_csv("parts/more/c.csv.gz", sep=";")
    frame[:0].to_csv("parts/more/d.csv", index=False)
    for marker in ("_SUCCESS", ".a.csv.crc"):
        Path("parts", marker).write_text("x")


@pytest.mark.usefixtures("parts", "streamed")
@pytest.mark.parametrize("paths", ["parts", "'parts/**/*.*'", "parts/a.csv parts/b* parts ./parts"])
def test_many_files_are_one_table(fastgd, paths):
    result = fastgd(f"fit {paths} --json")
    assert_close(result["theta"], THETA)
    assert result["rows"] == len(ROWS)


@pytest.mark.usefixtures("parts")
def test_an_error_names_its_file(fastgd, capsys):
    assert "*.tsv: there are no tables" in fastgd("fit parts/*.tsv", fails=True)
    for content, complaint in [
        (CLEAN.replace("rooms", "beds"), "data.csv: its columns are area, beds, price"),
        (LABELLED, "data.csv: its columns are kind, area"),
        (CLEAN.replace("330", "x"), "data.csv: line 4"),
        ("Access denied\n", "data.csv holds only 'Access denied'"),
    ]:
        assert complaint in fastgd("fit parts data.csv", content, fails=True)
    Path("parts/e.csv.gz").write_bytes(gzip.compress((CLEAN + LONG).encode())[:-30])
    assert "e.csv.gz: the file cannot be read" in fastgd("fit parts", fails=True)
    Path("parts/e.csv.gz").rename("parts/e.xlsx")
    assert main(["fit", "parts"]) == 0
    assert "skipped parts/e.xlsx" in capsys.readouterr().err


@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
def test_memory_does_not_grow_with_the_file(fastgd, monkeypatch, write):
    monkeypatch.setattr("fastgd._cli.files.text._RUN_CHARACTERS", 1 << 14)
    monkeypatch.setattr("fastgd._cli.files.parquet._BATCH_NUMBERS", 1 << 13)
    monkeypatch.setattr("fastgd._cli.table._KEPT_NUMBERS", 1 << 13)
    monkeypatch.setattr("fastgd._cli.files.parquet._BUFFERS_BYTES", 1 << 16)
    X, y = problem(400_000, 2)
    getattr(pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}), write)("large", index=False)
    assert_close(fastgd("fit large --json")["theta"], reference.least_squares(X, y))
    tracemalloc.start()
    fastgd("fit large")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


@pytest.mark.usefixtures("streamed")
def test_pictures_of_a_stream_show_a_sample_and_the_whole_cost(fastgd, monkeypatch):
    monkeypatch.setattr("fastgd._cli.table._SAMPLE_ROWS", 7)
    result = fastgd("fit data.csv --features area --plot out.png --json", CLEAN + LONG)
    fit, _, contours, _ = pyplot.gcf().axes
    assert "7 of 1,206 rows" in fit.get_title("left") + fit.get_title()
    assert set(fit.collections[0].get_offsets()[:, 0].tolist()) <= set(VALUES[:, 0])
    assert f"J = {result['cost']:.4g}" in contours.get_legend().get_texts()[-1].get_text()


@pytest.mark.usefixtures("streamed")
def test_pictures_of_a_stream_show_its_outliers(fastgd, monkeypatch):
    monkeypatch.setattr("fastgd._cli.table._SAMPLE_ROWS", 200)
    monkeypatch.setattr("fastgd._cli.files.text._RUN_CHARACTERS", 20_000)
    x, y = problem(20_000, 1, noise=0.01)
    y[np.argsort(x[:, 0])[10_000]] += 1  # far from the line, but ordinary in x and in y
    fastgd("fit data.csv --plot out.png", pd.DataFrame({"x": x[:, 0], "y": y}).to_csv())
    assert pyplot.gcf().axes[1].collections[0].get_offsets()[:, 1].max() > 0.9


def test_the_report(fastgd):
    options = "--features area --alpha 0.5 --iters 5 --standardize --l2 2 --predict 70,80"
    lines = fastgd(f"fit data.csv {options}", CLEAN.replace("price", "\x1b[2Jprice")).splitlines()
    report = {line[:12].strip(): line[12:] for line in lines}
    path, history = reference.descend(VALUES[:, 0], VALUES[:, 2], 0.5, 5, standardize=True, l2=2)
    assert report["equation"] == rf"\x1b[2Jprice = {path[-1, 0]:.7g} + {path[-1, 1]:.7g} * area"
    assert report["prediction"] == f"{path[-1] @ [1, 80]:.7g} at area = 80"
    assert report["cost"] == f"{history[-1]:.7g}"
    assert (report["rows"], report["not used"]) == ("6", "rooms")
    assert report["converged"].startswith("no")


def test_the_demo(fastgd):
    X, y, _ = salaries().data
    result = fastgd("demo --json --plot out.png")
    assert_close(
        result["theta"], reference.descend(X.values, y.values, 0.03, 10**5, tol=1e-8)[0][-1]
    )
    with Image.open("out.png") as picture:
        assert picture.width > 1000


def test_an_animation(fastgd):
    fastgd("fit data.csv --features area --alpha 0.5 --iters 2 --standardize --animate out.gif")
    with Image.open("out.gif") as gif:
        assert gif.n_frames == 3


@pytest.mark.parametrize(
    ("arguments", "theta", "digits"),
    [
        ("ng_ex1/ex1data1.txt --alpha 0.01 --iters 1500", [-3.630291, 1.166362], 6),
        ("ng_ex1/ex1data2.txt", [89597.909542, 139.210674, -8738.019112], 5),
        ("nedrich/data.csv --alpha 0.0002 --iters 1000", [0.0889365199, 1.4777440852], 10),
        ("salary/Salary_Data.csv", [25792.20019867, 9449.96232146], 8),
        ("messy/Advertising.csv", [2.9389, 0.0458, 0.1885, -0.0010], 4),
    ],
)
def test_published_fits(fastgd, published, arguments, theta, digits):
    result = fastgd(f"fit --json {shlex.quote(str(published))}/{arguments}")
    assert result["theta"] == pytest.approx(theta, abs=0.5 * 10**-digits)
