"""One or several runs, as the pictures that compare them take them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import cbook
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fastgd._api.result import FitResult
from fastgd._data.conversion.arrays import as_numbers
from fastgd._data.sources.source import Source
from fastgd._types import Floats, Numbers
from fastgd.plot._style import RUNS

MOST_MARKED = 60  # steps; a path with no more has a marker at each
_RUN = "run"  # marks the lines of runs, so that a later picture on their axes takes other colours

Runs = FitResult | Sequence[Any] | Mapping[Any, Any] | Floats


class Run(NamedTuple):
    """A result, or only a path."""

    label: str
    result: FitResult | None
    path: Floats | None
    steps: Numbers | None  # at which the path was recorded

    def fit_intercept(self, source: Source) -> Any:
        """The option that a bare path's width implies."""
        assert self.path is not None
        return self.path.shape[1] > source.n or ("auto" if source.starts_with_ones() else False)

    def look(self, width: float, layer: float) -> dict[str, Any]:
        """A run on batches is thin and lies below the others, which its noise would hide."""
        if self.result and self.result._objective and self.result._objective.batch_size:
            return {"linewidth": 0.8, "zorder": layer - 0.1}
        return {"linewidth": width, "zorder": layer}


def as_runs(given: Runs) -> list[Run]:
    """From a result or a path, a list of them, or a mapping of labels to them."""
    if isinstance(given, Mapping):
        runs = [_as_run(value)._replace(label=str(label)) for label, value in given.items()]
    elif isinstance(given, Sequence) and all(
        isinstance(v, FitResult) or np.ndim(v) > 1 for v in given
    ):
        runs = list(map(_as_run, given))
        if len({run.label for run in runs}) < len(runs):
            runs = [run._replace(label=f"{i}: {run.label}") for i, run in enumerate(runs, 1)]
    else:
        runs = [_as_run(given)]
    if not runs:
        raise ValueError("There are no results to draw. Pass at least one.")
    return runs


def _as_run(value: Any) -> Run:
    if isinstance(value, FitResult):
        return Run(value._how(), value, value.path, value.path_steps)
    path = as_numbers(value, "A path").astype(float)
    if path.ndim == 3 and path.shape[2] == 1:  # each θ is a column
        path = path[..., 0]
    if path.ndim != 2 or not path.size:
        raise ValueError(
            f"A path needs a row for each step and a column for each parameter, but its shape is "
            f"{path.shape}. Pass a result, or np.array of the θ after each step."
        )
    return Run("path", None, path, np.arange(len(path)))


def drawn_runs(ax: Axes) -> list[Line2D]:
    return [line for line in ax.lines if line.get_gid() == _RUN]


def draw_run(ax: Any, points: Any, own: dict[str, Any], style: dict[str, Any]) -> Line2D:
    """Draw a run's line in the next colour. The caller's ``style`` overrides our ``own``."""
    colour = RUNS[len(drawn_runs(ax)) % len(RUNS)]
    style = {"color": colour, "gid": _RUN} | own | cbook.normalize_kwargs(style, Line2D)
    return ax.plot(*points, **style)[0]
