"""A spreadsheet's sheet as delimited text, whose reader then deals with its titles and totals."""

import io

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

try:
    import fastexcel
except ImportError as error:
    raise ImportError("reading spreadsheets needs fastexcel: pip install fastexcel") from error

from fastgd._cli.files.selection import Selection

# This is how a number looks as text. Text that is written otherwise, such as 007, stays text.
_AS_FASTEXCEL_WRITES = r"^-?(0|[1-9]\d{0,14})(\.\d*[1-9])?$"


def sheet_as_text(content: bytes, selection: Selection, decimal: str) -> io.StringIO:
    """The sheet that was asked for, or else the first with anything in it, with commas."""
    try:
        book = fastexcel.read_excel(content)
        names = book.sheet_names
        if (wanted := selection.request.sheet) is not None:
            names = [_find(wanted, names)]
        for name in names:
            texts, numbers = (
                book.load_sheet_eager(name, header_row=None, skip_rows=0, dtypes=kind)
                for kind in ("string", "float")
            )
            if texts.num_rows:
                break
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(
            f"the file is no spreadsheet that can be read ({cause}). Unzip it, or save it as CSV."
        ) from error
    if len(names) > 1:
        selection.assumed[f"the sheet is {name!r}; --sheet chooses among {', '.join(names)}"] = None

    # fastexcel rounds a number when it gives it as text, so those are taken from the floats.
    columns = []
    for text, number in zip(texts.columns, numbers.columns, strict=True):
        rounded = pc.match_substring_regex(text, _AS_FASTEXCEL_WRITES)
        exact = pc.replace_substring(number.cast(pa.string()), ".", decimal)
        columns.append(pc.coalesce(pc.if_else(rounded, exact, text), text))
    written = io.BytesIO()
    csv.write_csv(
        pa.table(columns, texts.schema.names), written, csv.WriteOptions(include_header=False)
    )
    return io.StringIO(written.getvalue().decode(), None)


def _find(wanted: str, names: list[str]) -> str:
    """A sheet by its name, in any case, or by its number from 1."""
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    found = (numbered | {name.casefold(): name for name in names}).get(wanted.casefold())
    if found is None:
        raise ValueError(f"--sheet {wanted!r} is not a sheet. Give one of: {', '.join(names)}.")
    return found
