"""Arrays of every kind give the result of the same values as float64, or a clear error."""

import datetime
import decimal
import fractions

import numpy as np
import pytest

import fastgd
from tests import reference
from tests.cases import assert_close, assert_textbook, each_method, problem, stable_rate

X, Y = np.array([[1.0, 2], [3, 1], [2, 5], [7, 4]]), np.array([1.0, 4, 2, 8])


@each_method
@pytest.mark.parametrize("shape", [(20, 2), (3000, 2), (400, 14)])
@pytest.mark.parametrize("dtype", ["i8", "i1", "u1", "?", "f2", ">f8", ">i4", "g", "O"])
def test_dtypes(method, shape, dtype):
    X, y = problem(*shape)
    given = np.clip(40 * X + 50, -128 * (dtype != "u1"), 255 if dtype == "u1" else 127)
    given = X > 0 if dtype == "?" else given.astype(dtype)
    values = given.astype(float)
    assert_textbook(values, y, stable_rate(values), 5, method=method, given=given)


VIEWS = {
    "all but the last column": lambda table: table[:, :-1],
    "every other column": lambda table: table[:, ::2],
    "every other row": lambda table: table[::2],
    "reversed": lambda table: table[::-1, ::-1],
    "part of a column-major table": lambda table: np.asfortranarray(table)[5:],
    "one column": lambda table: table[:, 3],
    "one row repeated": lambda table: np.broadcast_to(table[0], table.shape),
}


@each_method
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("n", [4, 30])
def test_views_are_read_and_never_written(method, view, n):
    table, y = problem(9001, n)
    X = VIEWS[view](table)
    y = np.column_stack([y, y])[: len(X), 1]
    X.setflags(write=False)
    before = X.copy()
    result = assert_textbook(X, y, stable_rate(X), 5, method=method)
    assert_close(result.predict(X), reference.design(X) @ result.theta)
    np.testing.assert_array_equal(X, before)


@each_method
def test_a_memory_map(method, tmp_path):
    X, y = problem(5000, 3)
    np.save(tmp_path / "X.npy", X)
    assert_textbook(X, y, 0.1, 5, method=method, given=np.load(tmp_path / "X.npy", mmap_mode="r"))


class Tensor:
    """Like PyTorch's, it converts to an array only once detached."""

    def __init__(self, values, requires_grad):
        self.values, self.requires_grad = values, requires_grad

    def detach(self):
        return Tensor(self.values, False)

    def __array__(self, dtype=None, copy=None):
        assert not self.requires_grad
        return self.values


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.matrix,
        np.ma.masked_array,
        lambda X: Tensor(X, True),
        lambda X: [[decimal.Decimal(a), fractions.Fraction(b)] for a, b in X],
    ],
)
def test_other_containers(convert):
    assert_textbook(X, tuple(Y), 0.01, 5, method="auto", given=convert(X))


@pytest.mark.parametrize("alpha", [None, 0.01])
def test_columns_give_the_same_numbers_as_flat_arrays(alpha):
    flat = fastgd.fit(X, Y, alpha, 9, theta0=[1, 2, 3])
    assert_close(fastgd.fit(X, Y, alpha, 9, theta0=[[1], [2], [3]]).theta, flat.theta)
    column = fastgd.fit(X, Y[:, None], alpha, 9, theta0=[1, 2, 3])
    assert_close(column.theta, flat.theta[:, None])
    assert_close(column.cost_history, flat.cost_history[:, None])
    assert_close(column.predict(X), flat.predict(X)[:, None])


def test_numbers_of_any_type_serve_as_options():
    assert fastgd.fit(X, Y, np.float32(0.01), 1e4, l2=np.int8(1)).n_iter == 10_000
    assert fastgd.fit(X, Y, np.array(0.01), np.int64(3), fit_intercept=np.True_).n_iter == 3


CALLS = {
    "fused": lambda X, y, **more: fastgd.fit(X, y, 1e-3, 3, method="fused", **more),
    "gram": lambda X, y, **more: fastgd.fit(X, y, 1e-3, 3, method="gram", **more),
    "no alpha": fastgd.fit,
    "cost": lambda X, y, **more: fastgd.cost(X, y, np.zeros(X.shape[1] + 1), **more),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("m", "n", "row"), [(5, 2, 0), (90_000, 20, 77_777), (9, 30, 8)])
def test_nan_and_infinity_are_located(call, bad, m, n, row):
    for name, where in [("X", f"row {row}, column 1"), ("y", f"row {row}"), ("w", f"row {row}")]:
        arrays = dict(zip("Xyw", [*problem(m, n), np.ones(m)], strict=True))
        arrays[name][(row, 1) if name == "X" else row] = bad
        w = arrays["w"] if name == "w" else None
        with pytest.raises(
            ValueError, match=rf"^{name.replace('w', 'sample_weight')} .* {where}\."
        ):
            CALLS[call](arrays["X"], arrays["y"], sample_weight=w)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"X": np.ma.masked_equal(X, 5)}, ValueError, "X has a masked entry at row 2, column 1"),
        ({"X": X + 1j}, TypeError, "X .* complex"),
        ({"y": Y.astype(str)}, TypeError, "y .* text"),
        ({"y": np.array([1, 2, "3", 4], object)}, TypeError, "text at row 2: '3'"),
        ({"y": [1, None, 3, 4]}, ValueError, "y has a missing value .*at row 1"),
        ({"y": None}, TypeError, "y .* None"),
        ({"X": np.arange(4).astype("M8[D]")}, TypeError, "dates"),
        ({"X": [datetime.date(2020, 1, 1)] * 4}, TypeError, "a date at row 0"),
        ({"X": np.zeros(4, "f8,f8")}, TypeError, "records"),
        ({"X": {"a": 1}}, TypeError, "not dict"),
        ({"X": [[1, 2], [3]]}, ValueError, "rows of equal length"),
        ({"X": X[..., None]}, ValueError, r"1 or 2 dimensions.*\(4, 2, 1\)"),
        ({"X": X[:0], "y": Y[:0]}, ValueError, "X has no rows"),
        ({"X": X[:, :0]}, ValueError, "X has no columns"),
        ({"y": Y[:3]}, ValueError, "X has 4 rows but y has 3"),
        ({"X": X.T}, ValueError, "transposed"),
        ({"X": X * 1e200}, ValueError, "overflow"),
        ({"X": X * [1, 1e-170], "alpha": None}, ValueError, "Column 1 of X .* underflow"),
        ({"y": Y * 1e-170}, ValueError, "y .* underflow"),
        ({"alpha": 0}, ValueError, "alpha .* more than zero"),
        ({"alpha": np.nan}, ValueError, "alpha .* nan"),
        ({"alpha": "0.1"}, TypeError, "alpha .* '0.1'"),
        ({"alpha": [[0.1, 0.2]]}, ValueError, "alpha .* flat list"),
        ({"iters": -1}, ValueError, "iters .* -1"),
        ({"iters": 2.7}, ValueError, "iters .* whole number.* 2.7"),
        ({"iters": True}, TypeError, "iters"),
        ({"tol": -1}, ValueError, "tol"),
        ({"l2": -1}, ValueError, "l2"),
        ({"threads": 0}, ValueError, "threads"),
        ({"record_every": 0}, ValueError, "record_every"),
        ({"method": "sgd"}, ValueError, "method .* 'gram'"),
        ({"on_divergence": "warn"}, ValueError, "on_divergence"),
        ({"fit_intercept": "no"}, TypeError, "fit_intercept"),
        ({"callback": 3}, TypeError, "callback"),
        ({"theta0": [0, 0]}, ValueError, r"theta0 must have shape \(3,\).*the intercept"),
        ({"theta0": [0, np.nan, 0]}, ValueError, "theta0 must be finite"),
        ({"theta0": [0, 1e200, 0]}, ValueError, "theta0 is so large"),
        ({"sample_weight": [1, -1, 1, 1]}, ValueError, "negative.* row 1"),
        ({"sample_weight": [0, 0, 0, 0]}, ValueError, "zero for all rows"),
        ({"sample_weight": [1, 1]}, ValueError, "each of 4 rows"),
    ],
)
def test_bad_input_names_its_cause(arguments, error, message):
    with pytest.raises(error, match=message):
        fastgd.fit(**{"X": X, "y": Y, "alpha": 0.01, "iters": 5} | arguments)
