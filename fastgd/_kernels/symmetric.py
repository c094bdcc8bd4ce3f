"""A symmetric matrix times a vector, both padded with zeros to whole registers.

``multiply(operands, workspace, start)`` writes ``matrix @ vector`` to ``product``, for a vector
that is zero before ``start``. Entries of the product before ``start`` are not to be used.
"""

import math
from typing import Any, NamedTuple

from fastgd._kernels.drivers import reduce_rows
from fastgd._kernels.simd import column_sums, load, load_column, row_sums, store
from fastgd._runtime.jit import method
from fastgd._runtime.target import LANES
from fastgd._types import Floats

multiply = method("multiply")


class SmallSymmetric(NamedTuple):
    """A matrix narrower than a register, for which plain loops are quicker to run and compile."""

    matrix: Floats
    vector: Floats
    product: Floats

    def multiply(self, workspace: None, start: int) -> None:
        matrix, vector, product = self
        for i in range(start, len(vector)):
            total = matrix[i, start] * vector[start]
            for j in range(start + 1, len(vector)):
                total += matrix[i, j] * vector[j]
            product[i] = total


class Symmetric(NamedTuple):
    """A larger matrix, of which only the lower triangle is read.

    The product is a job over the rows. Its bounds are mapped through a square root, so that
    equal blocks get equal areas of the triangle.
    """

    matrix: Floats
    vector: Floats
    product: Floats  # a view of the workspace's sums

    def multiply(self, workspace: Any, start: int) -> None:
        reduce_rows(workspace, self, len(self.vector))

    def run(self, part: int, parts: int, start: int, stop: int, out: Floats, work: Floats) -> None:
        matrix, vector, _ = self
        top = int(math.sqrt(start * len(vector))) // LANES * LANES
        for i in range(top, int(math.sqrt(stop * len(vector))) // LANES * LANES, LANES):
            factors = load_column(vector, 0, i, LANES)
            sums = load(matrix, i, i, LANES) * load(vector, 0, i, 1)
            for j in range(0, i, LANES):
                block = load(matrix, i, j, LANES)
                sums += block * load(vector, 0, j, 1)
                store(out, 0, j, load(out, 0, j, 1) + column_sums(block * factors))
            store(out, 0, i, row_sums(sums))
