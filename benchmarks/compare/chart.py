"""The chart of docs/performance.md."""

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

_STYLES = {
    "best peer": {"color": "#c8553d", "marker": "s"},
    "fastgd": {"color": "#1f6fb2", "marker": "o", "linewidth": 2.5},
    "bare read": {"color": "gray", "linestyle": ":"},
}


def draw(results, path):
    figure = Figure(figsize=(9, 6.4), layout="constrained")
    axes = figure.subplots(2, 2, sharey="row")
    for column, (suffix, threads) in enumerate([("_alone", "one thread"), ("", "all threads")]):
        steps = [row for row in results["step" + suffix] if row["layout"] == "float64 C"]
        reads = {row["_n"]: row["step"] / row["÷ bare read"] for row in steps}
        fits = {row["_n"]: row for row in results["solution" + suffix]}.values()  # the correlated
        _panel(axes[0, column], f"One fused step, {threads}", steps, "step", reads)
        _panel(axes[1, column], f"The solution, {threads}", fits, "whole call", reads)
    axes[0, 0].legend(frameon=False)
    figure.supxlabel("columns in 160 MB of float64 X", fontsize="medium")
    figure.supylabel("milliseconds (less is better)", fontsize="medium")
    figure.savefig(path, dpi=90)


def _panel(ax, title, rows, time, reads):
    lines = {
        "best peer": [row[time] * row["lead"] for row in rows],
        "fastgd": [row[time] for row in rows],
        "bare read": [reads[row["_n"]] for row in rows],
    }
    for name, seconds in lines.items():
        widths = [row["_n"] for row in rows]
        ax.loglog(widths, [1e3 * value for value in seconds], label=name, **_STYLES[name])
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    ax.set_title(title, loc="left", fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
