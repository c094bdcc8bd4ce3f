"""The kernels that read columns by address."""

import numpy as np
import pyarrow as pa
import pytest

from fastgd._data.conversion.labels import factorize
from fastgd._data.sources.frame import Dummies, Frame
from fastgd._data.sources.in_memory import Pass
from fastgd._data.sources.table import Table, TableWithGaps
from fastgd._runtime.addresses import DTYPES
from fastgd._runtime.target import LANES
from tests.cases import assert_close


@pytest.fixture(autouse=True)
def short_strips(monkeypatch):
    for name in ("_PASS_ROWS", "_GRAM_ROWS"):
        monkeypatch.setattr(f"fastgd._data.sources.table.{name}", 2 * LANES)


def frame(m, numbers, categories, fenced):
    """A frame with every type, stride and length of chunk, and the matrix that it stands for."""
    rng = np.random.default_rng(m)
    n = numbers + 2 * categories
    places, X, columns, dummies = rng.permutation(n), np.zeros((m, n)), [], []
    for j, place in enumerate(places[:numbers]):
        dtype = DTYPES[j % len(DTYPES)]
        X[:, place] = values = rng.integers(0 if dtype.kind == "u" else -100, 100, m)
        pieces = np.split(values.astype(dtype), np.unique(rng.integers(1, m + 1, j % 4)))
        step = (1, 1, 2, -1)[j % 4] if j else 1
        stored = [fenced(piece[::-1] if step < 0 else piece.repeat(step)) for piece in pieces]
        columns.append([piece[::step] for piece in stored if len(piece)])
    for own in places[numbers:].reshape(-1, 2):
        codes = rng.integers(0, 3, m, np.int8)
        X[:, own] = codes[:, None] == [0, 2]
        dummies.append(Dummies(fenced(codes), np.array([own[0], -1, own[1]])))
    return Frame((m, n), columns, places[:numbers], dummies), X


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("m", "numbers", "categories"),
    [(1, 1, 0), (LANES - 1, 0, 1), (2 * LANES, 3, 2), (4 * LANES + 1, 11, 3), (21, 14, 0)],
)
def test_the_fused_pass_and_the_gram_matrix(fenced, m, numbers, categories, gaps):
    given, X = frame(m, numbers, categories, fenced)
    rng, n = np.random.default_rng(0), X.shape[1]
    y, w = fenced(rng.normal(size=(2, m))), fenced(rng.random(m))
    used = w.copy()
    if gaps:
        given.complete = fenced(np.arange(m) % 5 != 3)
        used[~given.complete] = 0
        if numbers:
            given.numbers[0][0][-1], used[-1] = np.nan, 0
    source = (TableWithGaps if gaps else Table)(given, y, w, 1)
    theta, shift = rng.normal(size=(2, 1 + n)), rng.normal(size=3 + n)

    residuals = fenced(np.zeros((2, m)))
    r = theta[:, :1] + theta[:, 1:] @ (X - shift[3:]).T - y
    sums = np.column_stack([r**2 @ used, r @ used, (used * r) @ (X - shift[3:])])
    assert_close(source.fused(Pass(theta, shift[3:], y, True, residuals)), sums, 1e-12, scale=1e5)
    assert_close(residuals[:, used > 0], r[:, used > 0], 1e-12, scale=1e3)
    np.testing.assert_array_equal(source.w, used)

    shift *= np.concatenate([[0, 1, 1], source.gapless])
    Z = np.column_stack([np.ones(m), y.T, X]) - shift
    expected = np.triu(Z.T @ (used[:, None] * Z))
    assert_close(np.triu(source.gram(shift, True)[0][: 3 + n, : 3 + n]), expected, 1e-12, scale=1e5)
    source.gram_is_free = False
    head, squares = source.gram(shift, False)
    assert_close(np.triu(head[:3, : 3 + n]), expected[:3], 1e-12, scale=1e5)
    assert_close(squares, expected.diagonal()[3:], 1e-12, scale=1e5)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_text_of_every_length_is_told_apart(monkeypatch, kind):
    monkeypatch.setattr("fastgd._data.conversion.labels._FIRST_ROOM", 2)
    texts = ["a" * length for length in range(18)] + ["é", "\0", None]
    texts += ["a" * j + "b" + "a" * (length - j) for length in (2, 6, 16) for j in range(length)]
    column = pa.chunked_array([pa.array(texts, kind)[3:], [], pa.array(texts[::-1], kind)], kind)
    codes, labels, _ = factorize(column, "text")
    assert [None if code < 0 else labels[code] for code in codes] == column.to_pylist()
    assert len(labels) == len(texts) - 1


def test_no_byte_beyond_a_key_is_read(fenced):
    for width in (1, 2, 3, 5, 8, 9, 17):
        keys = fenced(np.array([b"x" * width, b"y" * width, b"x" * width]))
        assert factorize(keys, "keys").codes.tolist() == [0, 1, 0]
