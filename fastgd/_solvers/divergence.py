"""Whether a rise in the cost means that a run diverges."""

import functools

import numpy as np

from fastgd._solvers.eigenvalues import largest_eigenvalue
from fastgd._solvers.options import RunOptions
from fastgd._solvers.problem import Problem
from fastgd._types import Floats

_BLOWN_UP = 1e32  # times the first cost: θ has lost every digit, whatever it does next
_RUINED = 100  # times the first cost: more than the noise of batches explains
_NOISE = 1e-26  # of J at zero: what rounding can add to a cost
_LARGEST = 1e300


class DivergenceTest:
    """The loop stops at a rise above the ``ceiling``, or above the last cost if that is empty.

    A rate that is too large for all the remaining steps is sure to diverge. Batches, and a schedule
    with only some such rates, can be judged only by what becomes of the cost.
    """

    def __init__(
        self, problem: Problem, options: RunOptions, at_start: Floats | None, at_zero: Floats
    ) -> None:
        """J ``at_start`` is needed unless the steps are the textbook's."""
        self._problem = problem
        self._options = options
        at_constant = at_zero
        if problem.layout.intercept:
            variance = problem.statistics.variance[: len(at_zero)]
            at_constant = np.minimum(variance / 2 + _NOISE * at_zero, at_zero)
        self._reference = at_constant if at_start is None else np.maximum(at_start, at_constant)
        self.active = options.stop_on_divergence
        self.ceiling = np.empty(0)
        self._by_outcome = False
        if options.stepping.batch_size:
            self._judge_by_outcome()
        elif options.stepping.momentum:
            assert at_start is not None
            self.ceiling = at_start

    def _judge_by_outcome(self) -> None:
        self._by_outcome = True
        self.ceiling = _BLOWN_UP * np.minimum(self._reference, _LARGEST / _BLOWN_UP)

    def confirms(self, step: int) -> bool:
        """Whether the rise at ``step`` is a divergence. If not, the test is relaxed."""
        alpha, schedule = self._options.alpha, self._options.schedule
        assert alpha is not None
        least = alpha if schedule is None else schedule[step - 1 : self._options.iters].min()
        if self._by_outcome or least > self.limit:
            return True
        if alpha > self.limit:
            self._judge_by_outcome()
        else:
            self.active = False
        return False

    def rejects_end(self, cost: Floats) -> bool:
        """Whether a run that has ended at this J diverged."""
        return self.active and self._by_outcome and not (cost / _RUINED <= self._reference).all()

    @functools.cached_property
    def limit(self) -> float:
        """The largest stable rate, for steps on all the rows."""
        return self._options.stepping.stable_limit(largest_eigenvalue(self._problem))
