"""An objective on a data set, in the coordinates in which it is to be minimised."""

import copy
from typing import Any

import numpy as np

from fastgd._data.conversion.arrays import as_numbers
from fastgd._data.dataset import Data
from fastgd._data.sources.r_factor import RFactor
from fastgd._data.sources.statistics import Statistics
from fastgd._data.tsqr import as_r_factor
from fastgd._kernels.compensated import compensated_pass
from fastgd._kernels.statistics import evaluate_constant_model, fill_scaling
from fastgd._objective.layout import Layout
from fastgd._objective.objective import Objective, Point
from fastgd._objective.penalty import Penalty
from fastgd._objective.scaling import Scaling
from fastgd._types import Floats, Numbers

_LARGEST_PREDICTION = 1e150  # the squares of larger ones overflow


class Problem:
    """J, for predictions ``theta[:, :1] + theta[:, 1:] @ (X - shift).T``.

    With ``standardize``, ``shift`` is the columns' mean if there is an intercept, and `rates`
    turns a step on z-scored columns into a step on X's own. X is never changed.

    Creating a problem makes the first pass, which checks the data and gathers its statistics.
    They include X's covariances if ``full``.
    """

    def __init__(self, data: Data, objective: Objective, *, full: bool) -> None:
        self.data = data
        self.source = source = data.source
        self.standardize = objective.standardize
        self.loss = objective.loss
        self.statistics = statistics = data.statistics(full=full)
        self.penalty = objective.penalty.for_columns(
            statistics.variance[source.k :], scaled=objective.scale_penalty
        )
        ones = statistics.starts_with_ones()
        self.layout = Layout.of(
            source.n, source.k, data.columns.flat, objective.fit_intercept, ones
        )
        # Under a plain ridge penalty, the solvers scale by the root of its curvature at least.
        self.refuse_underflow(
            self.standardize and not (self.penalty.l2 and self.penalty.scales is None)
        )

        intercept = self.layout.intercept
        self.scaling = Scaling(float(intercept), *np.empty((3, source.n)))
        self._rates = np.empty(1 + source.n)
        fill_scaling(
            statistics.moments, self.standardize, self.layout.ones_column, self.scaling, self._rates
        )
        self.shift = self.scaling.mean if intercept and self.standardize else None

    def with_penalty(self, penalty: Penalty) -> Problem:
        """The same problem under another penalty, which has been fitted to the columns."""
        problem = copy.copy(self)
        problem.penalty = penalty
        return problem

    def rates(self, alpha: float) -> Floats:
        """The learning rate for each parameter. A rate of zero holds it still."""
        return alpha * self._rates

    def full_statistics(self) -> Statistics:
        """The statistics with X's covariances, which may take another pass."""
        if self.statistics.covariance is None:
            self.statistics = self.data.statistics(full=True)
        return self.statistics

    def covariance(self) -> Floats:
        """X's covariances, about zero if there is no intercept. Do not write to them."""
        covariance, mean = self.full_statistics().matrix(), self.scaling.mean
        return covariance if self.layout.intercept else covariance + np.outer(mean, mean)

    def r_factor(self, columns: Numbers) -> RFactor | None:
        """That of y and these columns, if the source can give one."""
        if len(columns) == self.source.n:
            return as_r_factor(self.source, self.full_statistics())
        part = self.source.of_columns(columns)
        return None if part is None else as_r_factor(part, part.statistics(True))

    def constant_model(self, intercepts: Floats | None = None) -> tuple[Point, Floats]:
        """The point with zero slopes, and the squared gradient that ``tol`` is relative to.

        Both are for squared error, and need no pass. The intercepts are zero by default.
        """
        k, statistics = self.source.k, self.statistics
        shape = k, 1 + self.source.n
        point = Point(np.zeros(shape), np.empty(k), np.empty(shape))
        if intercepts is not None:
            point.theta[:, 0] = intercepts
        reference = np.empty(k)
        evaluate_constant_model(
            self.scaling, statistics.moments, statistics.cross, point, reference
        )
        return point, reference

    def evaluate(self, theta: Floats) -> Point:
        """The point at ``theta``, from a pass over the data."""
        return Point(theta, *self.source.evaluate(theta, self.shift, loss=self.loss))

    def to_parameters(self, theta0: Any) -> Floats:
        """The parameters for the caller's ``theta0``."""
        theta = self.layout.to_parameters(as_numbers(theta0, "theta0"), "theta0")
        sizes = self.statistics.root_mean_square[self.source.k :]
        with np.errstate(over="ignore"):
            terms = np.abs(theta * np.append(1, np.where(sizes > 0, sizes, 1)))
        if terms.max() > _LARGEST_PREDICTION:
            raise ValueError("theta0 is so large that its cost overflows. Start nearer to zero.")
        if self.shift is not None:
            theta[:, 0] += np.einsum("tj,j->t", theta[:, 1:], self.shift)
        return theta

    def to_theta(self, parameters: Floats) -> Floats:
        """The caller's ``theta``, for parameters on the last two axes."""
        if self.shift is not None:
            parameters = parameters.copy()
            with np.errstate(all="ignore"):  # a run may have been left to diverge
                parameters[..., 0] -= np.einsum("...j,j->...", parameters[..., 1:], self.shift)
        return self.layout.to_theta(parameters)

    def to_theta_exactly(self, parameters: Floats, errors: Floats) -> Floats:
        """The same for ``parameters + errors``, in twice the working precision.

        The caller's intercept is the prediction at X = 0, which may be a small difference of large
        terms. So it is computed as the residual of a row of zeros, by the compensated pass.
        """
        if self.shift is not None:
            row_of_zeros = np.eye(1, 1 + self.source.n), np.zeros((len(parameters), 1)), np.ones(1)
            intercept = self.compensated_sums(*row_of_zeros, parameters)[:, 1] + errors[:, 0]
            parameters = parameters.copy()
            parameters[:, 0] = intercept - np.einsum("tj,j->t", errors[:, 1:], self.shift)
        return self.layout.to_theta(parameters)

    def compensated_sums(self, design: Floats, y: Floats, w: Floats, theta: Floats) -> Floats:
        """The sums of a fused pass over ``design = [1, X]``, in twice the working precision."""
        shift = np.zeros(design.shape[1])
        if self.shift is not None:
            shift[1:] = self.shift
        sums, errors = np.zeros((2, len(theta), 1 + len(shift)))
        compensated_pass(design, shift, y, w, theta, sums, errors)
        return sums + errors

    def refuse_underflow(self, scaled_up: bool) -> None:
        """Tiny targets are an error. Tiny features do no harm, unless they are to be scaled up."""
        column = self.statistics.underflow - 1 - self.source.k
        if self.statistics.underflow and (column < 0 or scaled_up):
            raise ValueError(
                f"{'y' if column < 0 else f'Column {column} of X'} has values so small (below "
                "about 1e-140) that their squares underflow. Multiply it by a power of ten."
            )
