"""Gradient descent in a Krylov space, where a step costs no pass over the data.

After t steps, θ − θ₀ is a polynomial of degree t in the Hessian, applied to the first gradient.
A polynomial of far lower degree matches it to rounding. So the iterates lie in the span of a few
Lanczos vectors V, in which the Hessian is a tridiagonal matrix T. With ``θ = θ₀ + c V``::

    g = g₀ + T c
    J = J₀ + c · (g₀ + g) / 2

The only part of the true gradient that this leaves out lies along the next Lanczos vector, and its
size is known. When that matters, the oracle asks for another vector.

The ordinary loop runs on the state ``[0, 0, *c]``. As in ``dual.py``, the gradient's second entry
carries a lower bound on the norm that the stopping rule tests.
"""

import math
from typing import NamedTuple

from fastgd._kernels.oracles import has_digits
from fastgd._objective.objective import Point
from fastgd._types import EPS, Floats, Numbers

FIRST = 2  # where c starts in the state

# What the oracle may need from Python, in order of precedence.
NOTHING, EXACT_NORM, VECTOR, EXPANSION = range(4)

_STEP_ERROR = 1e-14  # the error that one step may add to θ, relative to θ
_RESIDUAL_ERROR = 1e-11  # the same, relative to the residuals, which keeps a small cost right
_ROUNDING = 8 * EPS  # the error that a step on the data itself would make


class Targets(NamedTuple):
    """A number for each target."""

    base_cost: Floats  # J₀
    base_size: Floats  # the norm of θ₀'s slopes
    emphasis: Floats  # how much more the next vector matters, for lying in columns of small scale
    cost_at_zero: Floats
    y_variance: Floats
    goal: Floats  # the squared norm of a gradient that has converged, or −1 to test none
    allowed: Floats  # gets how large a part of the gradient may be left out


class ByTridiagonal(NamedTuple):
    """The gradient oracle. Its matrices have a row for each target, laid out as the state is."""

    size: int  # the dimension of the space
    diagonal: Floats
    subdiagonal: Floats  # couples each coordinate to the one before
    base_gradient: Floats  # g₀
    bound: Floats  # ``|bound @ g|`` is at most the norm of the standardised gradient
    targets: Targets
    alpha: float
    curvature: float  # about the Hessian's norm
    need: Numbers  # gets one of the constants above

    def evaluate(self, workspace: None, point: Point) -> bool:
        size, diagonal, subdiagonal, base_gradient, bound, targets, alpha, curvature, _ = self
        c, end = point.theta, FIRST + size
        need, converged = NOTHING, True
        for t in range(len(point.cost)):
            twice_change = square = lower_bound = 0.0
            term_sizes = targets.base_cost[t]
            for j in range(FIRST, end):
                gradient = base_gradient[t, j] + diagonal[t, j] * c[t, j]
                gradient += subdiagonal[t, j] * c[t, j - 1] + subdiagonal[t, j + 1] * c[t, j + 1]
                point.gradient[t, j] = gradient
                twice_change += c[t, j] * (base_gradient[t, j] + gradient)
                term_sizes += c[t, j] * diagonal[t, j] * c[t, j]
                square += c[t, j] * c[t, j]
                lower_bound += bound[t, j] * gradient
            cost = targets.base_cost[t] + twice_change / 2
            point.cost[t] = cost = 0.0 if cost < 0 else cost
            point.gradient[t, 1] = abs(lower_bound)
            converged &= lower_bound * lower_bound <= targets.goal[t]

            theta_size = targets.base_size[t] + math.sqrt(square)
            residual_size = math.sqrt(min(2 * cost, targets.y_variance[t])) * math.sqrt(curvature)
            allowed = min(_STEP_ERROR * theta_size / alpha, _RESIDUAL_ERROR * residual_size)
            targets.allowed[t] = allowed = max(allowed, _ROUNDING * curvature * theta_size)
            left_out = abs(base_gradient[t, end] + subdiagonal[t, end] * c[t, end - 1])
            if not has_digits(cost, term_sizes, targets.cost_at_zero[t]):
                need = EXPANSION
            elif left_out * targets.emphasis[t] > allowed:
                need = max(need, VECTOR)

        if converged:
            need = max(need, EXACT_NORM)
        self.need[0] = need
        return need == NOTHING
