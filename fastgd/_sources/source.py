"""What a fit asks of its data: the moments, and the cost and gradient at θ."""

import abc

from fastgd._sources.summary import Summary
from fastgd._types import Floats


class Source(abc.ABC):
    """``m`` weighted rows of ``n`` features X and ``k`` targets y, wherever they are.

    Parameters are (k, 1 + n), and predict ``theta[:, :1] + theta[:, 1:] @ (X - shift).T``.
    A ``shift`` of None is absent.
    """

    m: int
    n: int
    k: int
    threads: int | None = None

    pass_ns: float
    """Roughly the time of one fused pass for one target, on one core."""

    nbytes: int
    """The size of X."""

    precision: Floats | float = 0.0
    """The relative rounding of each of X's columns, or of all, beyond that of float64."""

    weighted = False
    """Whether the rows' weights differ."""

    cheap_width = 0
    """Up to this many columns, the full summary costs no more than the other."""

    @abc.abstractmethod
    def summary(self, full: bool) -> Summary:
        """The moments, with X's covariances if ``full``. OverflowError if one is not finite."""

    @abc.abstractmethod
    def evaluate(
        self, theta: Floats, shift: Floats | None, *, targets: bool = True
    ) -> tuple[Floats, Floats]:
        """Half the mean squared error, and its gradient. Without targets, that is H θ."""

    def cost(self, theta: Floats) -> Floats:
        """The first of those alone, with no shift."""
        return self.evaluate(theta, None)[0]

    def starts_with_ones(self) -> bool:
        """Whether X's first column is all ones."""
        return self.summary(False).starts_with_ones()

    def products_ns(self) -> float:
        """Roughly the time of the full summary, on one core."""
        return 0.0 if self.n <= self.cheap_width else float("inf")
