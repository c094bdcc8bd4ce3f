"""The options that define J, and its value at a point."""

from typing import Literal, NamedTuple

from fastgd._objective.loss import SQUARED_ERROR, Huber, Loss
from fastgd._objective.penalty import Penalty
from fastgd._types import Floats


class Objective(NamedTuple):
    """What defines J apart from the data, and the coordinates in which to descend it."""

    penalty: Penalty  # before it has been fitted to the columns
    fit_intercept: bool | None  # None for "auto"
    standardize: bool
    scale_penalty: bool = False
    huber: float | Literal["auto"] | None = None

    @property
    def loss(self) -> Loss:
        assert self.huber != "auto"
        return SQUARED_ERROR if self.huber is None else Huber(self.huber)

    @property
    def has_plain_penalty(self) -> bool:
        """Whether any penalty is a ridge that is the same for all the slopes."""
        return not (self.penalty.l1 or (self.scale_penalty and self.penalty.l2))


class Point(NamedTuple):
    """Parameters, with the mean loss and its gradient there. The penalty is not included.

    For each of k targets, ``theta`` and ``gradient`` have a row with an intercept and n slopes.
    """

    theta: Floats
    cost: Floats
    gradient: Floats

    def copy(self) -> Point:
        return Point(self.theta.copy(), self.cost.copy(), self.gradient.copy())
