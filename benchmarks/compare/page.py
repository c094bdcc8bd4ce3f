"""Write docs/performance.md: the text of ``page.md``, around the tables."""

import re
from collections import defaultdict
from pathlib import Path

from benchmarks.compare import chart
from benchmarks.compare.tables import markdown, summary

_PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
_SUMMARISED = ("step", "solution", "cached")
_CHART = "![The time of a fused step and of the solution, beside the best peer](performance.png)"
_CHARTED = {"step", "step_alone", "solution", "solution_alone"}


def write(results, machine):
    """Replace the tables that are in ``results``, and keep the others as they stand."""
    tables = {name: markdown(rows) for name, rows in results.items()}
    for name in results.keys() & _SUMMARISED:
        tables[name] += f"\n\n{summary(results[name])}"
    if results.keys() >= _CHARTED:
        chart.draw(results, _PAGE.with_suffix(".png"))
        tables["chart"] = _CHART
    if "sweep" in results:
        tables |= _sweep(results["sweep"])

    kept = re.findall(r"<!-- (\w+) -->\n(.*?)\n<!-- end -->", _PAGE.read_text("utf-8"), re.DOTALL)
    fields = dict(kept) | {name: f"{table}\n\n*{machine}.*" for name, table in tables.items()}
    marked = {name: f"<!-- {name} -->\n{text}\n<!-- end -->" for name, text in fields.items()}
    text = Path(__file__).with_name("page.md").read_text("utf-8")
    _PAGE.write_text(text.format_map(defaultdict(lambda: "Not measured yet.", marked)), "utf-8")


def _sweep(rows):
    """A row for each entry point, and the losses on their own, worst first."""
    entries = {}
    for row in rows:
        cell = f"{row['lead']} ({row['X']})" if row["lead"] >= 1 else "a loss"
        entries.setdefault(row["entry"], {"entry": row["entry"]})[row["size"]] = cell
    losses = sorted((row for row in rows if row["lead"] < 1), key=lambda row: row["lead"])
    losses = [{name: row[name] for name in row if name != "size"} for row in losses]
    return {
        "sweep": markdown([*entries.values()]),
        "losses": markdown(losses) if losses else "None.",
    }
