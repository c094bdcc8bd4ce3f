"""What `fit_groups` and `fit_rolling` return."""

import dataclasses
from typing import Any

import numpy as np

from fastgd._api.coding import Coding
from fastgd._api.frozen import Frozen
from fastgd._api.prediction import check_features
from fastgd._api.text import escaped
from fastgd._data.conversion import tables
from fastgd._data.conversion.arrays import counted
from fastgd._data.conversion.labels import encode
from fastgd._data.conversion.matrices import check_lengths, read_features
from fastgd._data.sources.frame import Frame
from fastgd._types import Floats, Numbers

_SHOWN = 3  # fits at each end of the summary
_NUMBERS_AT_ONCE = 1 << 15  # of the coefficients to copy out, so that they stay in the cache


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fits(Frozen):
    """Many fitted models, with a row of each array for each. It is immutable and picklable.

    A model that has no rows with weight, has too few for ``min_rows`` or has diverged is NaN.
    With a 2-D ``y`` of k columns, ``theta``, ``coef``, ``intercept`` and ``cost`` have a last
    axis of k.

    Attributes
    ----------
    keys : ndarray
        The groups' labels, sorted. For windows, the number of the row at which each ends.
    theta, coef, intercept, cost : ndarray
        As in `FitResult`.
    rows : ndarray
        How many rows each has, not counting those of weight 0.
    converged : ndarray
    feature_names : tuple of str or None
    dropped_rows : int
        As in `FitResult`.
    """

    keys: Numbers
    theta: Floats
    coef: Floats
    intercept: Floats
    cost: Floats
    rows: Numbers
    converged: Numbers
    feature_names: tuple[str, ...] | None
    dropped_rows: int
    _coding: Coding

    def __len__(self) -> int:
        return len(self.keys)

    def predict(self, X: Any, groups: Any) -> Floats:
        """Predict each row of X by the model whose key is that row's entry in ``groups``.

        A table's columns are matched by name. A key that has no model is an error.

        >>> import fastgd
        >>> fits = fastgd.fit_groups([1, 2, 1, 2], [3, 5, 0, -1], ["a", "a", "b", "b"])
        >>> fits.predict([3, 3], ["b", "a"]).round(9)
        array([-2.,  7.])
        """
        wanted = self._coding.wanted(self.feature_names)
        features = read_features(X, wanted)
        matrix = features.matrix
        n = self.coef.shape[1]
        if not isinstance(matrix, np.ndarray | Frame):
            raise TypeError("X must be dense, but is sparse. Pass X.toarray().")
        if matrix.ndim == n == 1:
            matrix = matrix[:, None]
        if matrix.shape[1:] != (n,):
            raise ValueError(
                f"X must have shape (rows, {n}), like the X that was fitted, not {matrix.shape}."
            )
        tables.check_pairing(X=X, groups=groups)
        codes, labels, _ = encode(tables.only_column(groups, "groups"), "groups")
        m = matrix.shape[0]
        check_lengths(m, len(codes), names=("groups",))
        models = self._find(labels)

        predictions = np.empty((m, *self.intercept.shape[1:]))
        height = _NUMBERS_AT_ONCE // self.coef[0].size + 1
        with np.errstate(all="ignore"):
            for top in range(0, m, height):
                rows = slice(top, top + height)
                chosen = models[codes[rows]]
                part = matrix[rows].toarray() if isinstance(matrix, Frame) else matrix[rows]
                np.einsum("ij,ij...->i...", part, self.coef[chosen], out=predictions[rows])
                predictions[rows] += self.intercept[chosen]
            finite = np.isfinite(predictions.sum())
        if not finite:
            check_features(features._replace(matrix=matrix), wanted)
        return predictions

    def _find(self, labels: Numbers) -> Numbers:
        """Where each label is among the keys."""
        keys = self.keys
        try:
            if "M" in (kinds := keys.dtype.kind + labels.dtype.kind) and "O" in kinds:
                keys, labels = keys.astype("M8[ns]"), labels.astype("M8[ns]")
            elif kinds in ("iu", "ui"):  # which NumPy would search as floats
                keys, labels = keys.astype(object), labels.astype(object)
            places = np.searchsorted(keys, labels).clip(max=len(self) - 1)
            unknown = labels[keys[places] != labels]
        except TypeError, ValueError:  # they are of types that cannot be compared
            unknown = labels
        if len(unknown):
            raise ValueError(
                f"groups has {listed(unknown, 'key')}, for which there is no model. "
                "Leave those rows out, or fit with them."
            )
        return places if len(labels) else np.empty(0, np.intp)

    def __repr__(self) -> str:
        shown = [*range(len(self))[:_SHOWN], *range(len(self))[_SHOWN:][-_SHOWN:]]
        keys = [escaped(f"{self.keys[i]!s:.30}") for i in shown]
        lines = []
        for key, i in zip(keys, shown, strict=True):
            theta = np.array2string(
                self.theta[i].ravel(), precision=6, threshold=6, max_line_width=1000
            )
            lines.append(f"  {key:{max(map(len, keys))}}  {theta}")
        if len(self) > 2 * _SHOWN:
            lines.insert(_SHOWN, "  ...")
        title = (
            f"Fits: {counted(len(self), 'model')}, {np.count_nonzero(self.converged):,} converged"
        )
        return "\n".join([title, *lines])


def listed(keys: Numbers, noun: str, most: int = 10) -> str:
    """Some keys in words, such as "2 groups ('a', 'b')"."""
    words = [f"{key!r:.40}" if isinstance(key, str) else str(key) for key in _plain(keys[:most])]
    more = ", ..." if len(keys) > most else ""
    return f"{counted(len(keys), noun)} ({', '.join(words)}{more})"


def _plain(keys: Numbers) -> Any:
    return keys.tolist() if keys.dtype.kind == "U" else keys
