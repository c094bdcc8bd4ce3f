"""Gradient descent for a small problem: the set-up around the one loop, in compiled code."""

from typing import Any, NamedTuple

from fastgd._kernels.loop import NEEDS_PASS, Record, take_steps
from fastgd._kernels.oracles import ByGramMatrix
from fastgd._kernels.small.fit import ADDED, GRAM, NO_INTERCEPT, ONES_COLUMN, VECTORS
from fastgd._kernels.statistics import evaluate_constant_model, fill_scaling
from fastgd._kernels.stopping import StoppingRule
from fastgd._kernels.symmetric import SmallSymmetric
from fastgd._kernels.update import PLAIN, GradientStep, Momentum
from fastgd._objective.objective import Point
from fastgd._objective.penalty import Penalty
from fastgd._objective.scaling import Scaling
from fastgd._runtime.jit import inlined, local_matrix, method, subroutine, view
from fastgd._runtime.target import LANES
from fastgd._types import Floats

_HUGE = 1e280  # a start that costs more is left for the general path to judge

# The rows of ``work`` that stay as they are during a run, and where its state begins.
_MEAN, _SHIFTED_MEAN, _VARIANCE, _RATES, _ZERO, _ZERO_GRADIENT, _NUMBERS, _STATE = range(
    VECTORS, VECTORS + 8
)
_REFERENCE, _COST_AT_ZERO, _CEILING = range(3)  # among the numbers

# The rows of the state, which each step changes.
_THETA, _COST, _GRADIENT, _MOVE, _PRODUCT, _VELOCITY, _STATE_ROWS = range(7)
assert _STATE + _STATE_ROWS <= GRAM

_fill_scaling = inlined(fill_scaling)
_evaluate_constant_model = inlined(evaluate_constant_model)
_take_steps = inlined(take_steps)
_evaluate = method("evaluate")
_oracle = method("oracle")
_penalty_value = method("value")


class Descent(NamedTuple):
    """A solver that takes as many steps as the history has room for, unless it stops early."""

    intercept: int
    l2: float
    alpha: float
    tol: float
    stop_on_convergence: int  # these three are true or false
    stop_on_rise: int
    standardize: int
    start: Floats  # the caller's theta0, or empty for zeros
    schedule: Floats | None = None
    momentum: Momentum = PLAIN

    def oracle(
        self, zero: Point, scaling: Scaling, gram: Floats, work: Floats, state: Floats
    ) -> Any:
        width = 2 + len(scaling.mean)
        covariance = SmallSymmetric(
            gram, view(state, _MOVE, 0, (width,)), view(state, _PRODUCT, 0, (state.shape[1],))
        )
        return ByGramMatrix(zero, covariance, 2, scaling.shifted_mean, scaling.variance, zero.cost)

    def fit(
        self,
        intercept: int,
        moments: Floats,
        gram: Floats,
        work: Floats,
        theta: Floats,
        history: Floats,
    ) -> tuple[int, int, float]:
        n, start = len(theta) - 1, self.start
        scaling, rates, zero, reference = _constants(work, n, intercept)
        _fill_scaling(moments, self.standardize, intercept == ONES_COLUMN, scaling, rates)
        _evaluate_constant_model(scaling, moments, view(gram, 1, 2, (1, n)), zero, reference)

        skipped = 0 if intercept == ADDED else 1  # entries of theta that the caller's lacks
        if len(start) and len(start) != 1 + n - skipped:
            return NEEDS_PASS, 0, 0.0
        for j in range(1 + n):
            rates[j] *= self.alpha
            theta[j] = start[j - skipped] if len(start) and j >= skipped else 0.0
        if intercept == ONES_COLUMN:
            theta[0] = theta[1]
            theta[1] = 0.0
        centred = n if self.standardize and intercept != NO_INTERCEPT else 0  # columns
        for j in range(centred):
            theta[0] += scaling.mean[j] * theta[1 + j]

        if n == 1:  # with a constant width and a local state, the steps stay in registers
            status, steps = _run(
                self, 1, intercept, gram, work, local_matrix(_STATE_ROWS, LANES), theta, history
            )
        else:
            state = view(work, _STATE, 0, (_STATE_ROWS, len(gram)))
            status, steps = _run(self, n, intercept, gram, work, state, theta, history)
        for j in range(centred):
            theta[0] -= scaling.mean[j] * theta[1 + j]
        return status, steps, history[steps]


@subroutine
def _constants(work: Floats, n: int, intercept: int) -> tuple[Scaling, Floats, Point, Floats]:
    """The places in ``work`` of the scaling, the rates, the point at zero and tol's reference."""
    scaling = Scaling(
        0.0 if intercept == NO_INTERCEPT else 1.0,
        view(work, _MEAN, 0, (n,)),
        view(work, _SHIFTED_MEAN, 0, (n,)),
        view(work, _VARIANCE, 0, (n,)),
    )
    zero = Point(
        view(work, _ZERO, 0, (1, 1 + n)),
        view(work, _NUMBERS, _COST_AT_ZERO, (1,)),
        view(work, _ZERO_GRADIENT, 0, (1, 1 + n)),
    )
    return scaling, view(work, _RATES, 0, (1 + n,)), zero, view(work, _NUMBERS, _REFERENCE, (1,))


@subroutine
def _run(
    solver: Descent,
    n: int,
    intercept: int,
    gram: Floats,
    work: Floats,
    state: Floats,
    theta: Floats,
    history: Floats,
) -> tuple[int, int]:
    """Descend from ``theta``, and leave the end there. Return the loop's status and the steps."""
    scaling, rates, zero, reference = _constants(work, n, intercept)
    oracle = _oracle(solver, zero, scaling, gram, work, state)
    penalty = Penalty(solver.l2, 0.0, None)
    point = Point(
        view(state, _THETA, 0, (1, 1 + n)),
        view(state, _COST, 0, (1,)),
        view(state, _GRADIENT, 0, (1, 1 + n)),
    )
    for j in range(1 + n):
        state[_THETA, j] = theta[j]
        state[_VELOCITY, j] = 0.0
    if not (_evaluate(oracle, None, point) and point.cost[0] < _HUGE):
        return NEEDS_PASS, 0

    ceiling = view(work, _NUMBERS, _CEILING, (len(solver.momentum),))  # empty without momentum
    work[_NUMBERS, _CEILING] = point.cost[0]
    for j in range(n):
        work[_NUMBERS, _CEILING] += _penalty_value(penalty, theta[1 + j], j)
    stopping_rule = StoppingRule(
        solver.stop_on_convergence != 0,
        solver.stop_on_rise != 0,
        solver.tol,
        reference,
        zero.cost,
        scaling,
        ceiling,
    )
    record = Record(0, view(history, 0, 0, (len(history), 1)), 0, view(work, 0, 0, (0, 0, 0)))
    status, steps = _take_steps(
        None,
        oracle,
        GradientStep(
            rates, solver.schedule, solver.momentum, view(state, _VELOCITY, 0, (1, 1 + n))
        ),
        stopping_rule,
        penalty,
        record,
        point,
        0,
        len(history) - 1,
    )
    for j in range(1 + n):
        theta[j] = state[_THETA, j]
    return status, steps
