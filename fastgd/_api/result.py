"""What a fit returns."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, overload

import numpy as np

from fastgd._api import model_file
from fastgd._api.coding import Coding
from fastgd._api.frozen import Frozen
from fastgd._api.prediction import LinearModel
from fastgd._api.text import escaped
from fastgd._data.conversion.arrays import counted
from fastgd._data.conversion.categories import Level
from fastgd._data.dataset import Data
from fastgd._data.products import plain_predictions
from fastgd._types import Floats, PerTarget

_SHOWN = 6  # coefficients in the summary


class FittedOptions(NamedTuple):
    """What defined J and the steps, apart from the data and alpha."""

    intercept: bool  # whether added, or X's own first column
    l2: float
    weighted: bool
    l1: float = 0.0
    scale_penalty: bool = False
    huber: float | Sequence[float] | None = None  # the threshold, or each target's fitted one
    momentum: float = 0.0
    nesterov: bool = False
    batch_size: int = 0


class _Lazy(Protocol):
    def __dask_keys__(self) -> Any: ...


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class FitResult(Frozen, Generic[PerTarget]):  # noqa: UP046 (functions share the variable)
    """A fitted linear model and the run that found it. It is immutable and picklable.

    With a 2-D ``y`` of k columns, each number or array about the targets has a last axis of k.
    To tell a type checker so, annotate the result as ``FitResult[NDArray[np.float64]]``.

    Attributes
    ----------
    theta : ndarray
        The intercept, if one was added, and then an entry for each column of X.
    coef, intercept
        The prediction is always ``X @ coef + intercept``. If X's first column of ones served
        as the intercept, ``theta[0]`` is in ``intercept``, and ``coef[0]`` is 0.
    cost : float
        The final J.
    cost_history : ndarray
        J after each step or, with ``batch_size``, each batch's J before its step.
    n_iter : int
        The steps taken.
    converged : bool
        Whether the ``tol`` test holds for every target, at 1e-8 if ``tol`` was not given.
    alpha : float, ndarray or None
        The rate or rates that were given.
    huber : float or None
        The threshold of Huber's loss, as it was given or fitted.
    method : {"fused", "gram", "krylov"}
        The method that ran.
    path, path_steps : ndarray or None
        ``theta`` at the recorded steps, and those steps.
    feature_names : tuple of str or None
        The name of each entry of ``coef``, such as ``area`` or ``cut[Good]``.
    levels : dict
        The levels of each of X's categories, by the column's name. The baseline comes first.
    dropped_rows : int
        How many rows were left out under ``missing="drop"``.
    """

    # Of the pickled state. Format 1 was a call with the public fields, in order. Format 2 lacks
    # "dropped_rows", "_coding" and some of "_objective".
    _FORMAT: ClassVar[int] = 3

    theta: Floats
    coef: Floats
    intercept: PerTarget
    cost: PerTarget
    cost_history: Floats
    n_iter: int
    converged: bool
    alpha: Any
    method: str
    path: Floats | None
    path_steps: np.ndarray[Any, np.dtype[np.int_]] | None
    feature_names: tuple[str, ...] | None
    dropped_rows: int = dataclasses.field(default=0, kw_only=True)
    _coding: Coding = dataclasses.field(default=Coding(), kw_only=True)
    # Results that were stored in format 1 do not know these.
    _target_names: tuple[str, ...] | None = dataclasses.field(default=None, kw_only=True)
    _objective: FittedOptions | None = dataclasses.field(default=None, kw_only=True)

    @staticmethod
    def _of(fields: dict[str, Any]) -> FitResult[Any]:
        """``FitResult(**fields)``, which by itself would take as long as a small fit."""
        result = object.__new__(FitResult)
        object.__setattr__(result, "__dict__", fields)
        if type(fields["cost"]) is not float:
            result.__post_init__()
        else:
            fields["theta"].setflags(False)
            fields["coef"].setflags(False)
            fields["cost_history"].setflags(False)
        return result

    def __getstate__(self) -> dict[str, Any]:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        plain = {
            "_coding": self._coding.stored(),
            "_objective": self._objective and self._objective._asdict(),
        }
        return {"format": self._FORMAT, **fields, **plain}

    def __setstate__(self, state: dict[str, Any]) -> None:
        known = state["_objective"] and state["format"] <= self._FORMAT
        super().__setstate__(
            state | {"_objective": FittedOptions(**state["_objective"]) if known else None}
        )

    @property
    def levels(self) -> dict[str, tuple[Level, ...]]:
        return self._coding.levels()

    @property
    def huber(self) -> Any:
        threshold = self._objective and self._objective.huber
        return np.array(threshold) if isinstance(threshold, Sequence) else threshold

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as JSON, from which `fastgd.load` restores it to the last bit.

        An older file is replaced only once the new one has been written in full.
        """
        model_file.write(self.__getstate__(), path)

    @overload
    def predict(self, X: _Lazy, *, threads: int | None = None) -> Any: ...
    @overload
    def predict(self, X: float, *, threads: int | None = None) -> PerTarget: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, X: object, *, threads: int | None = None) -> Floats: ...
    def predict(self, X: Any, *, threads: int | None = None) -> Any:
        """Return ``X @ coef + intercept``.

        A table's columns are matched by name. One example alone, as a number or as one flat
        row of several features, gives its prediction alone. A Dask array gives a Dask array, and
        a Dask DataFrame a Dask Series with its index.

        >>> import fastgd
        >>> line = fastgd.fit([10, 20, 30], [25, 45, 65])
        >>> round(line.predict(40), 9), line.predict([0, 1]).round(9)
        (85.0, array([5., 7.]))
        """
        if threads is None and not self._coding.categories:
            predictions = plain_predictions(X, self.coef, self.intercept)
            if predictions is not None:
                return predictions
        return self._model().predict(X, threads)

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, threads: int | None = None
    ) -> PerTarget:
        """Return R² for each target, in the order in which they were fitted.

        R² compares the errors with y's variance about its mean, also if there is no intercept.
        A constant target scores 1 if it is met, and otherwise 0. Tables of features, and of
        several targets, are matched by name. `Moments` need no ``y``. A result that was
        fitted with ``missing="drop"`` leaves out incomplete rows here too.
        """
        return self._model().score(X, y, threads, sample_weight)

    def __repr__(self) -> str:
        names = self.feature_names or [f"x{j + 1}" for j in range(len(self.coef))]
        rows: list[tuple[str, Any]] = [("intercept", self.intercept)]
        rows += zip(map(escaped, names[:_SHOWN]), self.coef, strict=False)
        if len(names) > _SHOWN:
            rows.append((f"and {len(names) - _SHOWN:,} more", None))
        rows.append(("cost", self.cost))
        width = max(len(name) for name, _ in rows)
        steps = counted(self.n_iter, "step")
        state = "converged" if self.converged else "not converged"
        lines: list[str] = [
            f"  {name:{width}}  {_figures(values)}".rstrip() for name, values in rows
        ]
        if self.dropped_rows:
            state += f", {counted(self.dropped_rows, 'row')} dropped"
        return "\n".join([f"FitResult: {self._how()}, {steps}, {state}", *lines])

    def _how(self) -> str:
        """How it was fitted, in a few words."""
        fitted = self._objective or FittedOptions(False, 0.0, False)
        if self.alpha is None:
            return "Huber's loss" if fitted.huber else "lasso" if fitted.l1 else "least squares"
        first, last = np.ravel(self.alpha)[[0, -1]]
        parts = [f"alpha={first:g}" + (f" to {last:g}" if np.ndim(self.alpha) else "")]
        if fitted.momentum:
            parts.append(f"{'Nesterov ' if fitted.nesterov else ''}momentum={fitted.momentum:g}")
        if fitted.batch_size:
            parts.append(f"batch_size={fitted.batch_size}")
        if fitted.huber:
            parts.append(f"huber={fitted.huber:g}")
        return ", ".join(parts)

    def _fit_intercept(self) -> Any:
        """The option that gives a ``theta`` laid out as this one is."""
        added = len(self.theta) > len(self.coef)
        return (
            "auto"
            if not added and (self._objective is None or self._objective.intercept)
            else added
        )

    def _model(self) -> LinearModel:
        wanted = self._coding.wanted(self.feature_names, self._target_names)
        return LinearModel(self.coef, self.intercept, wanted)


def load(path: str | os.PathLike[str]) -> FitResult[Any]:
    """Read a result that `FitResult.save` wrote. Unlike a pickle, the file cannot run code.

    Raises ValueError if it is damaged, is no such file, or comes from a later fastgd.
    """
    return restored(model_file.read(path)[0])


def restored(state: dict[str, Any]) -> FitResult[Any]:
    """The result whose fields were read from a file."""
    result = object.__new__(FitResult)
    result.__setstate__({"format": FitResult._FORMAT, **state})
    return result


def described(data: Data) -> dict[str, Any]:
    """The fields of a result that tell of the data."""
    return {
        "feature_names": data.columns.feature_names,
        "dropped_rows": data.source.dropped_rows,
        "_coding": Coding.of(data),
        "_target_names": data.columns.target_names,
    }


def _figures(values: Any) -> str:
    if values is None:
        return ""
    values = np.atleast_1d(values)
    text = "  ".join(f"{value: .7g}" for value in values[:_SHOWN])
    return f"{text} ..." if len(values) > _SHOWN else text
