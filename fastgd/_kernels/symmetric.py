"""A symmetric matrix times a vector, both padded with zeros to whole registers.

``multiply(operands, crew, start)`` writes ``matrix @ vector`` to ``product``, for a vector
that is zero before ``start``. Entries of the product before ``start`` are not to be used.
"""

import math
from typing import Any, NamedTuple

from fastgd._kernels.drivers import add_up
from fastgd._kernels.jit import method
from fastgd._kernels.simd import column_sums, load, load_column, row_sums, store
from fastgd._kernels.target import LANES
from fastgd._types import Floats

multiply = method("multiply")


class Small(NamedTuple):
    """So few entries that plain loops are quicker, to run and to compile."""

    matrix: Floats
    vector: Floats
    product: Floats

    def multiply(self, crew: None, start: int) -> None:
        matrix, vector, product = self
        for i in range(start, len(vector)):
            total = matrix[i, start] * vector[start]
            for j in range(start + 1, len(vector)):
                total += matrix[i, j] * vector[j]
            product[i] = total


class Symmetric(NamedTuple):
    """Reads the lower triangle alone. As a job, its blocks are runs of rows with equal areas."""

    matrix: Floats
    vector: Floats
    product: Floats  # the crew's first sums

    def multiply(self, crew: Any, start: int) -> None:
        add_up(crew, self, len(self.vector))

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
