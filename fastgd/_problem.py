"""The cost function of a data set, in the coordinates in which it is to be minimised."""

from typing import Any

import numpy as np

from fastgd._inputs.data import Data
from fastgd._inputs.options import Objective
from fastgd._kernels import steps
from fastgd._kernels.compensated import compensated_pass
from fastgd._kernels.products import MEAN, OFFSET, SHIFT, SPREAD, VARIANCE
from fastgd._kernels.steps import Gauge, Point
from fastgd._layout import Layout
from fastgd._sources.summary import Summary
from fastgd._types import Floats


class Problem:
    """J, for predictions ``theta[:, :1] + theta[:, 1:] @ (X - shift).T``.

    With ``standardize``, ``shift`` is the columns' mean if there is an intercept, and
    `rates` turns a step on z-scored columns into a step on X's own. X is never changed.
    """

    def __init__(self, data: Data, objective: Objective, *, full: bool) -> None:
        self.data, self.source, self.l2 = data, data.source, objective.l2
        self.summary = summary = data.summary(full=full)
        head = 1 + self.source.k
        ones = summary.starts_with_ones()
        self.layout = Layout.settle(data.columns, objective.fit_intercept, ones)
        intercept = self.layout.intercept
        if summary.faint:
            self._refuse_faint_columns(objective.standardize and not self.l2)

        moments = summary.moments
        self.shift: Floats | None = None
        self.mean = moments[MEAN, head:]  # of X − shift
        self.variance = moments[VARIANCE, head:]  # about the mean if there is an intercept, else 0
        spread = moments[SPREAD, head:]
        precision = self.source.precision
        self.narrow = isinstance(precision, np.ndarray) or precision > 0  # than float64
        if self.narrow:
            self.size = np.sqrt(self.variance + self.mean**2)
            constant = (self.variance > 0) & (self.variance <= (precision * self.mean) ** 2)
            self.variance = np.where(constant, 0.0, self.variance)
            spread = np.where(constant, self.size, spread)
        if not intercept:
            self.variance = self.variance + self.mean**2
            spread = np.sqrt(np.where(self.variance, self.variance, 1))
        elif objective.standardize:
            self.shift = self.mean
            self.mean = moments[SHIFT, head:] - self.shift + moments[OFFSET, head:]
        self.gauge = Gauge(self.l2, float(intercept), self.mean, spread)
        self.standardize = objective.standardize

    def rates(self, alpha: float) -> Floats:
        """What each parameter's gradient is multiplied by in a step. Zero holds it still."""
        rates = np.empty(1 + self.source.n)
        rates.fill(alpha)
        if self.standardize:
            np.divide(alpha, self.variance, out=rates[1:], where=self.variance > 0)
        if not self.layout.added:
            rates[int(self.layout.own)] = 0
        return rates

    def full_summary(self) -> Summary:
        """The summary with X's covariances, which may take another read."""
        if self.summary.covariance is None:
            self.summary = self.data.summary(full=True)
        return self.summary

    def covariance(self) -> Floats:
        """X's covariances, about zero if there is no intercept. Do not write to them."""
        covariance = self.full_summary().matrix()
        return covariance if self.layout.intercept else covariance + np.outer(self.mean, self.mean)

    def level(self, heights: Floats | None = None) -> tuple[Point, Floats]:
        """The point with these intercepts and no slopes, and the reference for ``tol``."""
        k, summary = self.source.k, self.summary
        shape = k, 1 + self.source.n
        point, sizes = Point(np.zeros(shape), np.empty(k), np.empty(shape)), np.empty(k)
        if heights is not None:
            point.theta[:, 0] = heights
        steps.level(self.gauge, summary.moments, summary.cross, point, sizes)
        return point, sizes

    def evaluate(self, theta: Floats) -> Point:
        """The point at ``theta``, from a pass over the data."""
        return Point(theta, *self.source.evaluate(theta, self.shift))

    def read(self, theta0: Any) -> Floats:
        """The parameters for a start in the caller's units."""
        theta = self.layout.read(theta0, "theta0")
        if np.abs(theta[:, 1:] * self.gauge.spread).max() + np.abs(theta[:, 0]).max() > 1e150:
            raise ValueError("theta0 is so large that its cost overflows. Start nearer to zero.")
        if self.shift is not None:
            theta[:, 0] += np.einsum("tj,j->t", theta[:, 1:], self.shift)
        return theta

    def write(self, theta: Floats) -> Floats:
        """The caller's ``theta`` for parameters on the last two axes."""
        if self.shift is not None:
            theta = theta.copy()
            with np.errstate(all="ignore"):  # a run may have been left to diverge
                theta[..., 0] -= np.einsum("...j,j->...", theta[..., 1:], self.shift)
        return self.layout.write(theta)

    def write_exactly(self, theta: Floats, errors: Floats) -> Floats:
        """The same for ``theta + errors``, where the intercept may be a small difference."""
        if self.shift is not None:
            at_zero = np.eye(1, 1 + self.source.n), np.zeros((len(theta), 1)), np.ones(1)
            intercept = self.compensated_sums(*at_zero, theta)[:, 1] + errors[:, 0]
            theta = theta.copy()
            theta[:, 0] = intercept - np.einsum("tj,j->t", errors[:, 1:], self.shift)
        return self.layout.write(theta)

    def compensated_sums(self, design: Floats, y: Floats, w: Floats, theta: Floats) -> Floats:
        """The sums of a fused pass over ``[1, X]``, as if taken in twice the precision."""
        shift = np.zeros(design.shape[1])
        if self.shift is not None:
            shift[1:] = self.shift
        sums, errors = np.zeros((2, len(theta), 1 + len(shift)))
        compensated_pass(design, shift, y, w, theta, sums, errors)
        return sums + errors

    def _refuse_faint_columns(self, scaled: bool) -> None:
        """Tiny features do no harm unless they are to be scaled up. Tiny targets do."""
        column = self.summary.faint - 1 - self.source.k
        if column < 0 or scaled:
            raise ValueError(
                f"{'y' if column < 0 else f'Column {column} of X'} has values so small (below "
                "about 1e-140) that their squares underflow. Multiply it by a power of ten."
            )
