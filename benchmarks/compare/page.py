"""Write docs/performance.md: the text of ``page.md``, around the tables of one run."""

from pathlib import Path

from benchmarks.compare import chart
from benchmarks.compare.tables import markdown, summary

_DOCS = Path(__file__).parents[2] / "docs"
_SUMMARISED = ("step", "solution", "cached")


def write(results, machine):
    fields = {name: markdown(rows) for name, rows in results.items()}
    for name in _SUMMARISED:
        fields[name] += f"\n\n{summary(results[name])}"
    fields |= _sweep(results["sweep"])
    text = Path(__file__).with_name("page.md").read_text("utf-8")
    (_DOCS / "performance.md").write_text(text.format(machine=machine, **fields), "utf-8")
    chart.draw(results, _DOCS / "performance.png")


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
