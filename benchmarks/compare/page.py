"""Write the pages on performance: the text of the templates here, around the tables."""

import re
from collections import defaultdict
from pathlib import Path

from benchmarks.compare import chart
from benchmarks.compare.tables import markdown, summary

_DOCS = Path(__file__).parents[2] / "docs"
_PAGES = ("performance.md", "measurements.md")
_SUMMARISED = ("step",)


def write(results, machine):
    """Replace the tables that are in ``results``, and keep the others as they stand."""
    tables = {name: markdown(rows) for name, rows in results.items()}
    for name in results.keys() & _SUMMARISED:
        tables[name] += f"\n\n{summary(results[name])}"
    if "headline" in results:
        chart.draw(results["headline"], _DOCS / "performance.png")
    if "sweep" in results:
        tables |= _sweep(results["sweep"])

    for name in _PAGES:
        page = _DOCS / name
        kept = re.findall(
            r"<!-- (\w+) -->\n(.*?)\n<!-- end -->", page.read_text("utf-8"), re.DOTALL
        )
        fields = dict(kept) | {key: f"{table}\n\n*{machine}.*" for key, table in tables.items()}
        marked = {key: f"<!-- {key} -->\n{text}\n<!-- end -->" for key, text in fields.items()}
        text = Path(__file__).with_name(name).read_text("utf-8")
        page.write_text(text.format_map(defaultdict(lambda: "Not measured yet.", marked)), "utf-8")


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
