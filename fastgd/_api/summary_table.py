"""What `summary` returns."""

import dataclasses
import html
from typing import Any

import numpy as np

from fastgd._api.frozen import Frozen
from fastgd._api.result import FitResult
from fastgd._api.text import escaped
from fastgd._data.conversion.matrices import as_source
from fastgd._data.conversion.weights import read_weights
from fastgd._data.pieces import is_dask
from fastgd._solvers.inference import quadratic_form
from fastgd._types import Floats

_WIDEST_NAME = 40  # that the numbers make room for
_ESTIMABLE = 1e-6  # a row that is further than this outside the data's span cannot be predicted


def distributions() -> Any:
    """SciPy's special functions, which have the t and F distributions."""
    try:
        from scipy import special  # noqa: PLC0415 (an extra)
    except ImportError as error:
        raise ImportError("summary needs SciPy: pip install scipy") from error
    return special


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Summary(Frozen):
    """A table of coefficients, which prints as one. It is immutable and picklable.

    A parameter that the data cannot identify, such as that of a copied column, has the value that
    `fit` gives it. Its error, test, interval and covariances are NaN.

    Attributes
    ----------
    names : tuple of str
    theta, stderr, t, p : ndarray
        For each parameter, its estimate, its standard error, and the test of whether it is 0.
    interval : ndarray of shape (parameters, 2)
    identified : ndarray of bool
    covariance : ndarray
    sigma : float
        The standard deviation of the noise in a row of weight 1.
    r2, adjusted_r2 : float
        They are about zero, and not about y's mean, if the columns can make no constant.
    f, f_p : float
        The test of whether all the slopes are 0.
    df : int
        The residuals' degrees of freedom.
    rows : int
    errors, level
        As they were given.
    result : FitResult
    """

    names: tuple[str, ...]
    theta: Floats
    stderr: Floats
    t: Floats
    p: Floats
    interval: Floats
    identified: np.ndarray[Any, np.dtype[np.bool_]]
    covariance: Floats
    sigma: float
    r2: float
    adjusted_r2: float
    f: float
    f_p: float
    df: int
    rows: int
    errors: str
    level: float
    result: FitResult
    _tested: int  # the F test's other degrees of freedom
    # Linear functions of [1, x - shift]. The squares of the first add up to a prediction's
    # variance, and the second are zero wherever the data allows a prediction.
    _shift: Floats
    _root: Floats
    _null: Floats

    @classmethod
    def of(cls, result: FitResult, root: Floats, unidentified: Any, **fields: Any) -> Summary:
        """From a square root of the covariances, and the fields that do not follow from it."""
        special, df, theta = distributions(), fields["df"], result.theta.ravel()
        root = np.where(unidentified, np.nan, root)
        stderr = np.sqrt(np.einsum("ij,ij->j", root, root))
        with np.errstate(all="ignore"):  # a perfect fit has no error
            t = theta / stderr
        reach = special.stdtrit(df, (1 + fields["level"]) / 2) * stderr
        names = list(result.feature_names or (f"x{j + 1}" for j in range(len(result.coef))))
        if len(theta) > len(names):
            names.insert(0, "intercept")
        elif result._objective and result._objective.intercept and not result.feature_names:
            names[0] = "intercept"
        return cls(
            names=tuple(names),
            theta=theta,
            stderr=stderr,
            t=t,
            p=2 * special.stdtr(df, -np.abs(t)),
            interval=np.column_stack([theta - reach, theta + reach]),
            identified=~unidentified,
            covariance=root.T @ root,
            f_p=float(special.fdtrc(fields["_tested"], df, fields["f"])),
            result=result,
            **fields,
        )

    def predict_interval(self, X: Any, sample_weight: Any = None) -> Floats:
        """Return the lower and upper limits for a new observation at each row, at ``level``.

        The new observations have weight 1, unless ``sample_weight`` is given. A row for which the
        data cannot identify a prediction gets NaN. One example alone gives its two limits alone.
        """
        model = self.result._model()
        features, single = model.read(X.compute() if is_dask(X) else X)
        centre = model.predict_features(features, None).ravel()
        source = as_source(features.matrix, np.empty((0, len(centre))), None, None)
        variance = quadratic_form(self._root, self._shift, source)
        noise: Any = self.sigma**2
        with np.errstate(all="ignore"):  # a weight may be 0, and a row may have gaps
            if sample_weight is not None:
                weights = read_weights(sample_weight, source.m)
                noise = noise / weights.unit / weights.values
            variance[quadratic_form(self._null, self._shift, source) > _ESTIMABLE**2] = np.nan
            reach = distributions().stdtrit(self.df, (1 + self.level) / 2) * np.sqrt(
                variance + noise
            )
        limits = np.column_stack([centre - reach, centre + reach])
        return limits[0] if single else limits

    def __repr__(self) -> str:
        title, rows, footer = self._cells()
        full = len(rows[0])  # the row of a parameter that is not identified ends in a remark
        widths = [
            max(len(row[j]) for row in rows if len(row) == full or j < 2) for j in range(full)
        ]
        widths[0] = min(widths[0], _WIDEST_NAME)
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=False)])
            for name, *cells in rows
        ]
        return "\n".join([title, "", *lines, "", *footer])

    def _repr_html_(self) -> str:
        title, (header, *rows), footer = self._cells()
        lines = ["<table>", f"<caption>{_as_html(title)}</caption>"]
        lines.append("<tr>" + "".join(f"<th>{_as_html(cell)}</th>" for cell in header) + "</tr>")
        for name, *cells in rows:
            numbers = "".join(f"<td>{_as_html(cell)}</td>" for cell in cells)
            lines.append(f'<tr><th style="text-align: left">{_as_html(name)}</th>{numbers}</tr>')
        return "\n".join([*lines, "</table>", f"<p>{'<br>'.join(map(_as_html, footer))}</p>"])

    def _cells(self) -> tuple[str, list[list[str]], list[str]]:
        """The title, the table with its header, and the lines below it."""
        dropped = self.result.dropped_rows
        rows = f"{self.rows:,} rows" + (f" ({dropped:,} more dropped)" if dropped else "")
        title = f"Summary: {rows}, {self.df:,} degrees of freedom, {self.errors} errors"
        ends = [f"{100 * (1 + side * self.level) / 2:g}%" for side in (-1, 1)]
        table = [["", "estimate", "std error", "t", "p", *ends]]
        for j, name in enumerate(map(escaped, self.names)):
            low, high = self.interval[j]
            tests = [
                f"{self.stderr[j]:.4g}",
                f"{self.t[j]:.2f}",
                _p_value(self.p[j]),
                f"{low:.5g}",
                f"{high:.5g}",
            ]
            table.append(
                [
                    name,
                    f"{self.theta[j]:.6g}",
                    *(tests if self.identified[j] else ["not identified"]),
                ]
            )
        footer = [f"R^2 {self.r2:.6g}, adjusted {self.adjusted_r2:.6g}; sigma {self.sigma:.6g}"]
        if self._tested:
            footer.append(f"F({self._tested:,}, {self.df:,}) {self.f:.6g}, p {_p_value(self.f_p)}")
        return title, table, footer


def _p_value(p: float) -> str:
    return "<1e-300" if p < 1e-300 else f"{p:.2g}"


def _as_html(text: str) -> str:
    """A notebook would also typeset whatever is between two dollar signs in one element."""
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
