"""What a solver can ask of its data."""

import abc
import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

from fastgd._data.sources.reduction import Reduction
from fastgd._data.sources.statistics import Statistics
from fastgd._objective.loss import SQUARED_ERROR, Loss
from fastgd._types import Floats, Numbers


class Rows(NamedTuple):
    """Some rows, as dense arrays."""

    X: Numbers
    y: Numbers  # with a row for each target
    w: Floats | None


class SparseColumns(NamedTuple):
    """Some columns in CSC form, with what it takes to descend on their residuals."""

    starts: Numbers
    rows: Numbers
    values: Numbers
    shares: Floats | None  # each row's weight, over their mean
    residuals: Callable[[Floats, Floats | None, int], Floats]  # for one θ, a shift and a target


class DualOperations(Protocol):
    """What the dual routes need, which have a variable for each row. Z is ``X - shift``."""

    column_major: bool

    def shares(self) -> Floats:
        """Each row's share of the total weight."""

    def residuals(self, theta: Floats, shift: Floats | None) -> Floats:
        """The predictions minus y, with a row for each target."""

    def combine_rows(self, coefficients: Floats, shift: Floats | None) -> Floats:
        """``coefficients @ Z``"""

    def kernel_matrix(self, shift: Floats | None, scale: Floats | None) -> Floats:
        """``Z @ diag(scale) @ Z.T``, from row and column 1 of a matrix padded with zeros."""

    def kernel_matrix_ns(self) -> float:
        """Roughly the time that `kernel_matrix` takes."""

    def kernel_product(self, vectors: Floats, scale: Floats) -> Floats:
        """``vectors @ X @ diag(scale) @ X.T``, from one pass down the columns."""

    def take(self, rows: slice, columns: slice) -> Numbers:
        """``X[rows, columns]``"""


class Source(abc.ABC):
    """``m`` weighted rows of ``n`` features X and ``k`` targets y, wherever they are.

    Every source offers its sufficient statistics, and the cost and gradient at θ. The methods that
    may return None are further abilities, which some routes need.

    Parameters are (k, 1 + n), and predict ``theta[:, :1] + theta[:, 1:] @ (X - shift).T``.
    A ``shift`` of None is zero.
    """

    m: int
    n: int
    k: int
    threads: int | None = None

    nbytes: int
    """The size of X."""

    pass_ns: float
    """Roughly the time of one fused pass for one target, on one core."""

    small = False
    """Whether it is a small array, which is left to the kernels that serve every width."""

    gram_is_free = False
    """Whether the full statistics cost no more than the partial ones."""

    precision: Floats | float = 0.0
    """The relative rounding of each of X's columns, or of all, beyond that of float64."""

    weighted = False
    """Whether the rows' weights differ."""

    dropped_rows = 0
    """How many of the caller's rows have been left out because they lack a value."""

    error = 0.0
    """If the source only stands for the caller's rows, the relative error with which it does."""

    @abc.abstractmethod
    def statistics(self, full: bool) -> Statistics:
        """The moments, with X's covariances if ``full``. OverflowError if one is not finite."""

    @abc.abstractmethod
    def evaluate(
        self,
        theta: Floats,
        shift: Floats | None,
        *,
        targets: bool = True,
        loss: Loss = SQUARED_ERROR,
    ) -> tuple[Floats, Floats]:
        """The mean loss and its gradient. Without ``targets`` y is 0, so the gradient is H θ."""

    def cost(self, theta: Floats, loss: Loss = SQUARED_ERROR) -> Floats:
        """The mean loss alone, with no shift."""
        return self.evaluate(theta, None, loss=loss)[0]

    @abc.abstractmethod
    def costs(
        self, stack: Floats, shift: Floats | None, loss: Loss = SQUARED_ERROR, target: int = 0
    ) -> Floats:
        """One target's mean loss at each of a stack of parameters, from one pass."""

    def starts_with_ones(self) -> bool:
        """Whether X's first column is all ones."""
        return self.statistics(False).starts_with_ones()

    def rows_with_weight(self) -> int:
        return self.m

    def typical_variance(self) -> float:
        """Roughly the columns' mean variance, from a glance at the data, or else 0."""
        return 0.0

    def gram_ns(self) -> float:
        """Roughly the time of the full statistics on one core, or infinity to rule them out."""
        return 0.0 if self.gram_is_free else math.inf

    def single_gram_ns(self) -> float:
        """Roughly the time of `single_covariance`, or infinity if the source has none."""
        return math.inf

    def single_covariance(self, centre: Floats) -> Floats | None:
        """The mean products of ``X - centre``, multiplied in float32. They may overflow."""
        return None

    def compiled_pass(
        self, theta: Floats, shift: Floats | None, loss: Loss
    ) -> tuple[Reduction, float] | None:
        """The fused pass as a job that a compiled loop can repeat, and the total weight.

        The job holds ``theta`` itself, and so follows changes to it.
        """
        return None

    def dual(self) -> DualOperations | None:
        return None

    def of_columns(self, columns: Numbers) -> Source | None:
        """A source for the statistics of some of X's columns, which are in order."""
        return None

    def sparse_columns(self, columns: Numbers) -> SparseColumns | None:
        return None

    def sample(self, rows: slice) -> Rows | None:
        """Those of the caller's rows, if they are at hand."""
        return None
