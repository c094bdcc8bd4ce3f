"""The chart of docs/performance.md."""

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

_STYLES = [{"color": "#1f6fb2", "marker": "o"}, {"color": "#c8553d", "marker": "D", "ms": 4}]


def draw(rows, path):
    """A dot for each row's lead, at each register width."""
    figure = Figure(figsize=(9, 0.3 * len(rows) + 1), layout="constrained")
    ax = figure.subplots()
    widths = [heading for heading in rows[0] if heading.startswith("lead")]
    for heading, style in zip(widths, _STYLES, strict=False):
        leads = [row[heading] for row in rows]
        ax.plot(leads, range(len(rows)), linestyle="", label=heading.split(", ")[-1], **style)
    names = (f"{row['job']}, {row['X']}: {row['best peer']}" for row in rows)
    ax.set_yticks(range(len(rows)), [name.replace("`", "") for name in names], fontsize="small")
    ax.set(xscale="log", ylim=(len(rows) - 0.5, -0.5), xlabel="times as fast as the best peer")
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
    ax.axvline(1, color="gray")
    ax.grid(alpha=0.25)
    if len(widths) > 1:
        ax.legend(loc="lower right")
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=90)
