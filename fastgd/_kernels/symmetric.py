"""A symmetric matrix times a vector, both padded with zeros to whole registers.

``multiply(operands, workspace, start)`` writes ``matrix @ vector`` to ``product``, for a vector
that is zero before ``start``. Entries of the product before ``start`` are not to be used.
"""

import math
from typing import Any, NamedTuple

from fastgd._kernels.drivers import Closure, reduce_rows
from fastgd._kernels.simd import column_sums, load, load_column, row_sums, store
from fastgd._runtime.jit import method
from fastgd._runtime.target import LANES
from fastgd._types import Floats

multiply = method("multiply")


class SmallSymmetric(NamedTuple):
    """A matrix of a few dozen columns at most, which is read whole and on one thread."""

    matrix: Floats
    vector: Floats  # not padded
    product: Floats

    def multiply(self, workspace: None, start: int) -> None:
        matrix, vector, product = self
        for j in range(0, len(vector), LANES):
            sums = load(matrix, start, j, 1) * vector[start]
            for i in range(start + 1, len(vector)):
                sums += load(matrix, i, j, 1) * vector[i]
            store(product, 0, j, sums)


class Symmetric(NamedTuple):
    """A larger matrix, whose product is a job for the workspace's threads."""

    job: Closure  # of a `SymmetricProduct` with this vector
    vector: Floats
    product: Floats  # a view of the workspace's sums

    def multiply(self, workspace: Any, start: int) -> None:
        reduce_rows(workspace, self.job, len(self.vector))


class SymmetricProduct(NamedTuple):
    """The job, which reads only the lower triangle.

    Its bounds are mapped through a square root, so that equal blocks get equal areas of that.
    """

    matrix: Floats
    vector: Floats

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, work: Floats) -> None:
        matrix, vector = self
        top = int(math.sqrt(start * len(vector))) // LANES * LANES
        for i in range(top, int(math.sqrt(stop * len(vector))) // LANES * LANES, LANES):
            factors = load_column(vector, 0, i, LANES)
            sums = load(matrix, i, i, LANES) * load(vector, 0, i, 1)
            for j in range(0, i, LANES):
                block = load(matrix, i, j, LANES)
                sums += block * load(vector, 0, j, 1)
                store(out, 0, j, load(out, 0, j, 1) + column_sums(block * factors))
            store(out, 0, i, row_sums(sums))
