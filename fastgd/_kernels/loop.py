"""The one loop of gradient descent. Every run with an ``alpha`` goes through it.

It has three replaceable parts: the update rule (``update.py``), the stopping rule
(``stopping.py``), and a gradient oracle (``oracles.py``), which gives the cost and gradient at θ.
"""

from typing import Any, NamedTuple

from fastgd._kernels.stopping import StoppingRule, has_converged, has_risen
from fastgd._objective.objective import Point
from fastgd._objective.penalty import Penalty
from fastgd._runtime.jit import kernel, method
from fastgd._types import Floats

# Why the loop returned.
PAUSED, CONVERGED, COST_ROSE, NEEDS_PASS = range(4)

_evaluate = method("evaluate")
_update = method("update")
_penalty_value = method("value")


class Record(NamedTuple):
    """Where the loop writes the cost and the path."""

    first_step: int
    history: Floats  # gets J at each step, from the first on
    every: int  # 0 for no path
    path: Floats  # gets θ at each multiple of ``every`` after the first step


@kernel
def take_steps(
    workspace: Any,
    oracle: Any,
    update_rule: Any,
    stopping_rule: StoppingRule,
    penalty: Penalty,
    record: Record,
    point: Point,
    step: int,
    last_step: int,
) -> tuple[int, int]:
    """Descend from ``point``, which is at ``step``, and return why and at which step that ended.

    After NEEDS_PASS, the oracle could not give the cost and gradient at ``point.theta``. The
    caller fills them in from the data, and calls again.
    """
    theta, history = point.theta, record.history
    targets, parameters = theta.shape
    while True:
        row = step - record.first_step
        # A run of fixed length needs to know whether it has converged only at its end.
        converged = stopping_rule.stop_on_convergence or step == last_step
        rose = False
        for t in range(targets):
            cost = point.cost[t]
            for j in range(1, parameters if penalty.l2 or penalty.l1 else 1):
                cost += _penalty_value(penalty, theta[t, j], j - 1)
            history[row, t] = cost
            if converged:
                converged = has_converged(stopping_rule, penalty, point, t)
            if row > 0 and stopping_rule.stop_on_rise:
                rose |= has_risen(stopping_rule, history[row - 1, t], cost, t)

        if row > 0 and record.every and step % record.every == 0:
            slot = step // record.every - record.first_step // record.every - 1
            for t in range(targets):
                for j in range(parameters):
                    record.path[slot, t, j] = theta[t, j]

        if rose or converged or step == last_step:
            return COST_ROSE if rose else CONVERGED if converged else PAUSED, step

        _update(update_rule, penalty, point, step)
        step += 1
        if not _evaluate(oracle, workspace, point):
            return NEEDS_PASS, step


@kernel
def evaluate(workspace: Any, oracle: Any, point: Point) -> bool:
    """Ask the oracle to fill in the point, and return whether it did."""
    return _evaluate(oracle, workspace, point)
