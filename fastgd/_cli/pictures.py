"""The files that the command draws."""

import importlib
import os
import sys
import warnings
from argparse import Namespace
from pathlib import Path

from fastgd._cli import interrupt
from fastgd._cli.analysis import Analysis
from fastgd._cli.table import Table
from fastgd._runtime.replace import replacing

_SUFFIXES = {"plot": (".png", ".svg", ".pdf"), "animate": (".gif",)}


def check(options: Namespace) -> bool:
    """Return whether there is anything to draw. Whatever would stop that is an error now."""
    wanted = {name: Path(path) for name in _SUFFIXES if (path := getattr(options, name))}
    for name, path in wanted.items():
        if path.suffix.lower() not in _SUFFIXES[name]:
            raise ValueError(f"--{name} {path} must end in {' or '.join(_SUFFIXES[name])}.")
    if options.animate and options.alpha is None:
        raise ValueError("--animate needs a descent to show. Pass --alpha too.")
    if wanted:
        os.environ["MPLBACKEND"] = "agg"  # this process has no use for a screen
        importlib.import_module("fastgd.plot")
    return bool(wanted)


def draw(options: Namespace, analysis: Analysis, table: Table) -> None:
    from fastgd import plot  # noqa: PLC0415 (needs an extra)
    from fastgd.plot._sample import Excerpt  # noqa: PLC0415

    result, (X, y, weights) = analysis.result, table.drawn
    if table.drawn is not table.data:
        X = Excerpt(X, table.data[0])
    with interrupt.raising(), warnings.catch_warnings(record=True) as caught:
        if options.plot:
            if analysis.validation:
                figure = plot.cross_validation(analysis.validation)
            elif analysis.summary:
                figure = plot.coefficients(analysis.summary).figure
            else:
                figure = plot.overview(result, X, y, sample_weight=weights)
            with replacing(options.plot) as draft:
                figure.savefig(draft, dpi=130)
        if options.animate:
            plot.animate(result, X, y, sample_weight=weights).save(options.animate, dpi=80)
    if any("Glyph" in str(warning.message) for warning in caught):
        print("fastgd: no installed font has all of the names' characters.", file=sys.stderr)
